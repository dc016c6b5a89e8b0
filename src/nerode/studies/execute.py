"""One attempt at one run, as it happens in a worker of either back end."""

import os
import shutil
import sys
import time
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nerode.base import (
    InputError,
    Outcome,
    digest,
    json_values,
    remove_drafts,
    software_versions,
    validate,
    write_atomically,
)
from nerode.studies.folder import RECORD, RECORD_FILE, Record
from nerode.studies.step import Job, Step

TRACEBACK_FILE = "traceback.txt"

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)
"""Every worker's environment. The number of threads can change the last digits of a sum."""


@dataclass(frozen=True)
class RunRequest:
    """All that a worker needs for one run. `files` has the digest of each path that it reads."""

    step: Step
    settings: dict[str, Any]
    files: dict[Path, str]
    job: Job


@dataclass(frozen=True)
class RunFailure:
    """Why an attempt did not finish, and whether its worker died, which is worth another try."""

    message: str
    died: bool = False


def execute(request: RunRequest) -> RunFailure | None:
    """Does a run, and writes its record last. A run that raises is reported, not raised."""
    folder = request.job.folder
    if (folder / RECORD_FILE).is_file():
        return None
    began, began_cpu = time.perf_counter(), time.process_time()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_drafts(folder)
        (folder / TRACEBACK_FILE).unlink(missing_ok=True)
        _check_unchanged(request)
        outcome = request.step.run(
            request.step.settings.model_validate(request.settings), request.job
        )
        _check_unchanged(request, spoiled=folder)
        stored = validate(Outcome, json_values(asdict(outcome)), "the run's outcome")
        seconds = time.perf_counter() - began, time.process_time() - began_cpu
        RECORD.save(folder / RECORD_FILE, Record(stored, *seconds, software_versions()))
    except InputError as error:
        return RunFailure(str(error))
    except (Exception, SystemExit) as error:
        write_atomically(folder / TRACEBACK_FILE, traceback.format_exc())
        return RunFailure(f"{type(error).__name__}: {error} (see {TRACEBACK_FILE} in its folder)")
    return None


def keep_stdout_clear() -> None:
    """Sends what a run prints to standard error, since standard output is for the result."""
    os.dup2(2, 1)
    sys.stdout = sys.stderr


def _check_unchanged(request: RunRequest, spoiled: Path | None = None) -> None:
    for path, expected in request.files.items():
        if digest(path) != expected:
            if spoiled:
                shutil.rmtree(spoiled)
            raise InputError(f"{path}: changed while the study ran. Start the study again.")
