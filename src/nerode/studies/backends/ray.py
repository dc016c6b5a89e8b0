"""The Ray back end. Inputs, checkpoints and results all travel through Ray's object store."""

import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path
from typing import Any

import ray

from nerode.studies.backends.transfer import (
    Files,
    Snapshots,
    pack,
    recover,
    replace_folder,
    unpack,
)
from nerode.studies.execute import ONE_THREAD, RunFailure, RunRequest, execute
from nerode.studies.folder import run_lock
from nerode.studies.paths import map_paths
from nerode.studies.plan import PlannedRun

_SNAPSHOT_SECONDS = 1.0
# Runs beyond the cluster's room wait in Ray's queue, where an autoscaler sees them.
_QUEUED_PER_CPU = 2


@dataclass(frozen=True)
class _Message:
    """A run's folder so far or, if `last`, at its end."""

    files: Files
    last: bool = False
    failure: RunFailure | None = None


@dataclass(frozen=True)
class _Attempt:
    run: PlannedRun
    folder: Path


class RayBackend:
    """Streams each run's folder back as it changes, so that a lost worker loses little."""

    def __init__(self, workers: int | None) -> None:
        self._workers = workers
        self._attempts: dict[Any, _Attempt] = {}
        self._inputs: dict[Path, Any] = {}
        self._remote = ray.remote(_attempt)

    def has_room(self) -> bool:
        room = self._workers or _QUEUED_PER_CPU * math.ceil(ray.cluster_resources().get("CPU", 1))
        return len(self._attempts) < room

    def start(self, run: PlannedRun, request: RunRequest) -> None:
        folder = request.job.folder
        with run_lock(folder):
            recover(folder)
            own = ray.put(pack(folder))
        for path in request.files.keys() - self._inputs.keys():
            self._inputs[path] = ray.put(pack(path) if path.is_dir() else path.read_bytes())
        inputs = {path: self._inputs[path] for path in request.files}
        sources = [ray.put(pack(source.folder)) for source in request.job.sources]
        stream = self._remote.options(
            name=run.id,
            num_cpus=run.resources.cpus,
            num_gpus=run.resources.gpus,
            max_retries=0,  # Ray would start again from the beginning, and not from a checkpoint.
            runtime_env={"env_vars": ONE_THREAD},
        ).remote(request, own, inputs, sources, "cuda" if run.resources.gpus else "cpu")
        self._attempts[stream] = _Attempt(run, folder)

    def wait(self) -> tuple[PlannedRun, RunFailure | None]:
        while True:
            # With a timeout, Ctrl-C is noticed.
            for stream in ray.wait(list(self._attempts), timeout=0.5)[0]:
                attempt = self._attempts[stream]
                try:
                    message: _Message = ray.get(next(stream))
                except (ray.exceptions.RayError, StopIteration) as error:
                    del self._attempts[stream]
                    return attempt.run, _failure(error)
                replace_folder(message.files, attempt.folder)
                if message.last:
                    del self._attempts[stream]
                    return attempt.run, message.failure

    def close(self) -> None:
        ray.shutdown()  # Ray ends the tasks of a driver that has left.


def _failure(error: Exception) -> RunFailure:
    if isinstance(error, ray.exceptions.RayTaskError):
        return RunFailure(
            f"It could not be set up on its node ({error.cause!r:.300}). Every node needs the same "
            "version of nerode."
        )
    return RunFailure(f"Its worker process died ({type(error).__name__}).", died=True)


def _attempt(
    request: RunRequest, own: Files, inputs: dict[Path, Any], sources: list[Any], device: str
) -> Iterator[_Message]:
    with tempfile.TemporaryDirectory(prefix="nerode-run-") as scratch:
        request = _moved(request, Path(scratch), own, inputs, sources, device)
        snapshots = Snapshots(request.job.folder)
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(execute, request)
            while not wait([work], _SNAPSHOT_SECONDS).done:
                if files := snapshots.take():
                    yield _Message(files)
        yield _Message(pack(request.job.folder), last=True, failure=work.result())


def _moved(
    request: RunRequest,
    scratch: Path,
    own: Files,
    inputs: dict[Path, Any],
    sources: list[Any],
    device: str,
) -> RunRequest:
    """Unpacks all that a run reads, and returns the request with its paths leading there."""

    def placed(path: Path) -> Path:
        """Keeps files where they are to each other, since a run may find one beside another."""
        return scratch.joinpath("inputs", *Path(normpath(path)).parts[1:])

    for path in inputs:
        place = placed(path)
        content = ray.get(inputs[path])
        if isinstance(content, bytes):
            unpack({place.name: content}, place.parent)
        else:
            unpack(content, place)
    moved = [replace(it, folder=scratch / f"source{n}") for n, it in enumerate(request.job.sources)]
    for source, files in zip(moved, sources, strict=True):
        unpack(ray.get(files), source.folder)
    unpack(own, scratch / "run")
    return replace(
        request,
        settings=map_paths(request.settings, placed),
        files={placed(path): code for path, code in request.files.items()},
        job=replace(request.job, folder=scratch / "run", sources=tuple(moved), device=device),
    )
