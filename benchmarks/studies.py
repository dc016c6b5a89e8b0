"""Times `nerode study` on 16 equal trainings, with one worker and with two.

Run it on an otherwise idle machine: python benchmarks/studies.py
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.7

# Parity on whole strings is not learned so soon, so every run does all its epochs.
STUDY = """
[train]
task = "tomita5"
prefixes = false
hidden = 32
epochs = {epochs}
patience = {epochs}
grid.seed = {seeds}
"""


def timed(folder: Path, runs: int, epochs: int, workers: int) -> tuple[float, list[dict]]:
    """Returns the wall-clock seconds of the whole command, and its runs."""
    file = folder / "grid.toml"
    file.write_text(STUDY.format(epochs=epochs, seeds=list(range(runs))))
    out = tempfile.mkdtemp(dir=folder)
    command = [sys.executable, "-m", "nerode", "study", file, "--out", out, "--json"]
    began = time.perf_counter()
    done = subprocess.run(
        [*command, "--workers", str(workers), "--fail-on-error"], capture_output=True, check=True
    )
    return time.perf_counter() - began, json.loads(done.stdout)["runs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=40, help="sets the length of each run")
    epochs = parser.parse_args().epochs
    with tempfile.TemporaryDirectory() as scratch:
        timed(Path(scratch), 1, 1, 1)  # Fills the caches of compiled code and fonts.
        (one, alone), (two, paired) = (timed(Path(scratch), 16, epochs, n) for n in (1, 2))
    for workers, seconds, runs in ((1, one, alone), (2, two, paired)):
        typical = sorted(run["seconds"] for run in runs)[len(runs) // 2]
        overhead = seconds - len(runs) * typical / workers
        print(
            f"workers {workers}: {seconds:5.1f} s; a run {typical:.2f} s, the rest {overhead:.1f} s"
        )
    same = [run["metrics"] for run in alone] == [run["metrics"] for run in paired]
    print(f"Two workers are {one / two:.2f} times as fast (target: {TARGET}). Same numbers: {same}")


if __name__ == "__main__":
    main()
