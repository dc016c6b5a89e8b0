"""A command's output folder, which bad input must not leave behind empty."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nerode.cli._shared import DEFAULT_OUT, output_folder
from nerode.storage._errors import InputError


@contextmanager
def claimed_folder(
    out: Path | None, name: str, files: Iterable[str], *, overwrite: bool
) -> Iterator[Path]:
    """As `output_folder`, and takes back the folders it made if nothing is written there."""
    wanted = out or DEFAULT_OUT
    made = [path for path in (wanted, *wanted.parents) if not os.path.lexists(path)]
    folder = output_folder(out, name, files, overwrite=overwrite)
    try:
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{folder}: this folder cannot be written. Name another with --out.")
        yield folder
    finally:
        for path in made if out else [folder, *made]:
            with suppress(OSError):  # It is not empty.
                path.rmdir()
