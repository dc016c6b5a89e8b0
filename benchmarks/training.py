"""Times `nerode train` with its defaults on IMDB, and shows how it scales with the data.

    python benchmarks/training.py FOLDER [--only imdb|scaling] [--seed N]

FOLDER holds train.jsonl.gz and test.jsonl.gz. Each run is a process of its own, so its time
includes start-up and reading, and its peak memory is its own.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_ACCURACY, TARGET_SECONDS = 0.89, 240


def measure(*arguments: object) -> tuple[dict, float, float, float]:
    """Runs `nerode train`: its result, wall seconds, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "nerode", "train", *map(str, arguments), "--out", out]
        began = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"nerode train ended with status {child.returncode}.")
        result = json.loads(Path(out, "result.json").read_text(encoding="utf-8"))
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return result, wall, usage.ru_utime + usage.ru_stime, megabytes


def imdb(folder: Path, seed: int) -> bool:
    """Prints the test accuracy and the time, and says whether both meet their targets."""
    result, wall, cpu, megabytes = measure(folder, "--cell", "gru", "--seed", seed)
    accuracy = result["test"]["accuracy"]
    print(f"IMDB, seed {seed}: test accuracy {accuracy:.2%} (target {TARGET_ACCURACY:.0%})")
    print(f"  {wall:.0f} s (target {TARGET_SECONDS}), {cpu:.0f} s of CPU, {megabytes:.0f} MB")
    return accuracy >= TARGET_ACCURACY and wall <= TARGET_SECONDS


def scaling(folder: Path, seed: int) -> bool:
    """Trains for one epoch on every tenth review and on all, and compares what they cost."""
    lines = gzip.decompress((folder / "train.jsonl.gz").read_bytes()).splitlines(keepends=True)
    costs = []
    print("reviews   wall s   CPU s   epochs s   peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        for step in (10, 1):
            path = Path(scratch, f"every-{step}.jsonl")
            path.write_bytes(b"".join(lines[::step]))
            result, wall, cpu, megabytes = measure(path, "--epochs", 1, "--seed", seed)
            costs.append((wall, cpu, result["seconds"], megabytes))
            print("{:7,} {:8.1f} {:7.1f} {:10.1f} {:9.0f}".format(len(lines[::step]), *costs[-1]))
    wall, cpu, epochs, memory = (large / small for small, large in zip(*costs, strict=True))
    print(f"  ratio {wall:8.1f} {cpu:7.1f} {epochs:10.1f} {memory:9.1f}")
    return max(wall, cpu, memory) <= 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["imdb", "scaling"])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    cases = [case for case in (imdb, scaling) if given.only in (None, case.__name__)]
    met = [case(given.folder, given.seed) for case in cases]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
