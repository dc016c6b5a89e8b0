"""Writing files whole or not at all, their hashes, and the versioned JSON of stored objects."""

import hashlib
import json
import math
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from nerode.base.errors import InputError
from nerode.base.text import read_errors_named, read_text
from nerode.base.validation import adapter_for, validate

T = TypeVar("T")

# What every analysis writes into its folder.
RESULT_FILE, REPORT_FILE, FIGURES_FOLDER = "result.json", "report.html", "figures"
MODEL_FOLDER = "model"
"""Where a result that holds a model keeps it."""

# The formats of `model.json`, which are also needed where torch is not loaded.
NETWORK_FORMAT = "nerode.model"
TRANSDUCER_FORMAT = "nerode.transducer"
BAG_FORMAT = "nerode.bag_of_words"
MODEL_FORMATS = (NETWORK_FORMAT, TRANSDUCER_FORMAT, BAG_FORMAT)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Writes a file so that a reader, or a crash, sees the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Choose another place."
        ) from None


def remove_drafts(folder: Path, name: str | None = None) -> None:
    """Removes what a kill left of `write_atomically`: for one file, or for all under a folder."""
    for draft in folder.glob(f".{name}.*.part" if name else "**/.*.*.part"):
        draft.unlink(missing_ok=True)


def refuse_existing(files: Iterable[Path]) -> None:
    """Raises if any of these files is there already. A result's folder is guarded by `claim`."""
    for path in filter(os.path.lexists, files):
        raise InputError(
            f"{path.parent}: it already holds {path.name!r}. Name another place, or pass "
            "--overwrite (overwrite=True in Python) to replace that."
        )


def check_target(path: Path, usual_name: str, *, overwrite: bool) -> None:
    """Refuses a path for one file that is a folder or, without `overwrite`, is there already."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file, such as {path / usual_name}.")
    if not overwrite:
        refuse_existing([path])


def files_under(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yields each file in a folder with its relative name, in a fixed order."""
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            yield path.relative_to(folder).as_posix(), path


def digest(path: Path, appended: bytes = b"") -> str:
    """Returns the SHA-256 of a file, or of the names and contents of a folder's files.

    Any `appended` bytes are hashed after those.
    """
    with read_errors_named(path):
        if path.is_dir():
            listing = [(name, digest(file)) for name, file in files_under(path)]
            total = hashlib.sha256(repr(listing).encode())
        else:
            with path.open("rb") as file:
                total = hashlib.file_digest(file, "sha256")
    total.update(appended)
    return total.hexdigest()


def read_verified(path: Path, sha256: object) -> bytes | None:
    """Returns a file's bytes, or None if it is missing or does not have this SHA-256."""
    with read_errors_named(path):
        if not path.is_file():
            return None
        data = path.read_bytes()
    return data if hashlib.sha256(data).hexdigest() == sha256 else None


def read_json(path: Path, *, encoding: str = "utf-8") -> Any:
    """Parses a JSON file, and names the line and column of a mistake."""
    try:
        return json.loads(read_text(path, encoding=encoding))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Correct the file, or save it again."
        ) from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply. Check the file.") from None


def format_name(fields: Any) -> str | None:
    """Returns the format that parsed JSON is stamped with, if any."""
    found = fields.get("format") if isinstance(fields, dict) else None
    return found if isinstance(found, str) else None


@dataclass(frozen=True)
class Format(Generic[T]):
    """A kind of stored JSON file: its name, the version written today, and its schema."""

    name: str
    version: int
    schema: type[T]

    def stamp(self, value: T) -> dict[str, Any]:
        """Returns the JSON fields of `value`, led by the format's name and version."""
        return self.stamped(adapter_for(self.schema).dump_python(value, mode="json", by_alias=True))

    def stamped(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """As `stamp`, for fields that are JSON already."""
        return {"format": self.name, "format_version": self.version, **fields}

    def save(self, path: Path, value: T) -> None:
        """Writes `value` atomically."""
        write_atomically(path, to_json(self.stamp(value)))

    def load(self, path: Path) -> T:
        """Reads a file that `save` wrote."""
        return self.parse(read_json(path), path)

    def parse(self, fields: Any, where: object) -> T:
        """Checks the stamp on parsed JSON, then validates the rest."""
        found = format_name(fields)
        if found != self.name:
            holds = f"a {found} file" if found else "JSON with no 'format' field"
            raise InputError(
                f"{where}: expected a {self.name} file, found {holds}. Check the path."
            )
        version = fields.get("format_version")
        if type(version) is not int or version < 1:
            found = f"its format_version is {version!r}"
            raise InputError(
                f"{where}: {found if 'format_version' in fields else 'it has no format_version'}. "
                f"It must be a whole number from 1, without quotes, such as {self.version}. "
                "Correct it, or save the file again."
            )
        if version > self.version:
            raise InputError(
                f"{where}: its format_version is {version!r}, and this nerode reads "
                f"{self.name} files up to version {self.version}. Upgrade nerode."
            )
        body = {key: fields[key] for key in fields if key not in ("format", "format_version")}
        return validate(self.schema, body, where)


def json_values(value: Any) -> Any:
    """Turns arrays and their numbers into Python's own, and what is not finite into None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [json_values(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(fields: Mapping[str, Any]) -> str:
    """Returns strict JSON with one top-level field a line, which keeps tables compact."""
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False)}"
        for key, value in fields.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
