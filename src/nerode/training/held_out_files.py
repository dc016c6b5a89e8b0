"""What the options for reading a training file mean for its dev and test files."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from nerode.base import InputError, read_bytes
from nerode.data import FileOptions
from nerode.training.sources import holds_splits, split_files

T = TypeVar("T")


def with_own_options(
    read: Callable[[FileOptions], T], data: Any, training: Any, options: FileOptions
) -> T:
    """Reads whole sentences of held-out data, with their own targets, and skips none of their rows.

    Args:
        read: Reads `data` with the options that it is given.
        data: The dev or test data.
        training: The data that `options` were given for.
        options: What the user said about those.
    """
    if not isinstance(data, str | os.PathLike) or not isinstance(training, str | os.PathLike):
        return read(options.replace(targets=None, phrases=None))
    path, training = Path(data), Path(training)
    targets = options.targets and _targets_for(path, training, options.targets)
    options = options.replace(targets=targets, phrases=None)
    skipped = options.skip_rows or 0
    if skipped and _top(path, skipped) != _top(training, skipped):
        with suppress(InputError):  # Then it has a title of its own.
            return read(options.replace(skip_rows=None))
    return read(options)


def held_out_targets(training: Any, dev: Any, test: Any, options: FileOptions | None) -> list[Path]:
    """Lists the files of targets that `with_own_options` will find by their names."""
    if options is None or options.targets is None or not isinstance(training, Path):
        return []
    found = []
    with suppress(InputError):  # The run stops there too, and says why.
        if holds_splits(training):
            training, dev, test = split_files(training, dev, test)
        for path in (dev, test):
            if isinstance(path, Path) and (own := _targets_for(path, training, options.targets)):
                found.append(own)
    return found


def _top(path: Path, count: int) -> list[bytes]:
    return [line.strip() for line in read_bytes(path).split(b"\n", count)[:count]]


def _targets_for(path: Path, training: Path, targets: Path) -> Path | None:
    """Renames the training targets as `path` renames their inputs: y_train.npy to y_val.npy."""
    ours, theirs = (_pieces(it.name) for it in (training, path))
    renamed = dict(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else {}
    beside = targets.resolve().parent == training.resolve().parent
    name = "".join(renamed.get(piece, piece) for piece in _pieces(targets.name))
    found = (path.parent if beside else targets.parent) / name
    own = path.resolve() == training.resolve() or found.resolve() != targets.resolve()
    if own and found.is_file():
        return found
    if path.suffixes != training.suffixes:
        return None  # Another kind of file, which may hold both.
    remedy = f"Save them as {found}" if own else "Name the files as x_train, y_train, x_dev, y_dev"
    raise InputError(
        f"{path}: found no targets for it, and {targets} holds those of the training file. "
        f"{remedy}, or give one file with both inputs and targets."
    )


def _pieces(name: str) -> list[str]:
    return re.split(r"([\W_]+)", name)
