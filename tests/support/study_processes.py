"""A real study, and ways to start `nerode study` and catch it half-way."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import psutil
import safetensors

from nerode.cli import app
from nerode.studies import study
from nerode.studies.step import Step
from nerode.studies.steps import standard_steps, step_for
from nerode.training import TrainSettings

REAL = """
[train]
task = "tomita5"
hidden = 4
examples = 640
max_length = 8
learning_rate = 0.001
epochs = 25
patience = 25
[evaluate]
examples = 20
[extract]
max_queries = 30_000
max_states = 8
"""


HOLD = "STUDY_TEST_HOLD"


def held_training(settings, job):
    """Stands still after its second epoch's checkpoint, for as long as the file `hold` exists.

    The whole run takes under a second, so a test that raced it could miss every checkpoint.
    """
    from nerode.training import checkpoint
    from nerode.training import run as run_module

    hold, save = Path(os.environ[HOLD]), checkpoint.Checkpoint.save
    if not hold.exists():
        return step_for("train").run(settings, job)

    def save_and_wait(folder, trainer):
        save(folder, trainer)
        while len(trainer.position.curve) >= 2 and hold.exists():
            time.sleep(0.01)

    with (
        patch.object(checkpoint.Checkpoint, "save", save_and_wait),
        patch.multiple(run_module, CHECKPOINT_SECONDS=0, _CHECKPOINT_SHARE=math.inf),
    ):
        return step_for("train").run(settings, job)


def main():
    defaults = step_for("train").id_defaults
    held = {"train": Step(TrainSettings, held_training, makes_model=True, id_defaults=defaults)}
    with patch.object(study, "standard_steps", lambda: standard_steps() | held):
        app.main()


def start(folder, *options):
    """Starts the command in a process group of its own, as a shell would."""
    code = "import study_processes; study_processes.main()"
    arguments = ["study", "study.toml", "--out", "out", "--json", *options]
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent), HOLD: str(folder / "hold")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def start_held(folder, *options):
    """Starts the command, and returns once its first training stands still half-way."""
    (folder / "hold").touch()
    process = start(folder, *options)
    until(lambda: epochs_saved(folder) >= 2 or process.poll() is not None)
    assert process.returncode is None, process.communicate()[1]
    return process


def release(folder):
    (folder / "hold").unlink()


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return json.loads(output)


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def epochs_saved(folder):
    for path in folder.glob("out/runs/train-*/model/checkpoint.safetensors"):
        try:
            with safetensors.safe_open(path, "np") as file:
                return len(json.loads(file.metadata()["nerode.checkpoint"])["position"]["curve"])
        except OSError:  # It is being replaced.
            pass
    return 0


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def numbers(runs):
    return [(run["id"], run["status"], run["metrics"], run["curves"]) for run in runs]
