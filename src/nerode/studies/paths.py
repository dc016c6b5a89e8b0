"""Files that settings name: where they are, and their content as a digest."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nerode.base import TOKENIZERS, InputError, file_of
from nerode.data import cache_folder, names_vocabulary_file
from nerode.training import is_name, names_path

DATA = "{data}"


@dataclass(frozen=True)
class StudyFolders:
    """A study's `Places`: the folder of its file, and the one that `{data}` stands for."""

    base: Path
    data: Path | None

    def find(self, text: str) -> Path:
        """Returns the absolute path of an input, which must exist."""
        if not text.startswith(DATA):
            path = self.base / os.path.expanduser(text)  # noqa: PTH111 (it never raises)
            if not _exists(path):
                raise InputError(f"{path}: no such file. Paths are relative to the study's file.")
            return path.absolute()
        root = self.data or cache_folder()
        corpus, _, rest = text.removeprefix(DATA).lstrip("/").partition("/")
        # --data may name the one corpus itself, and not the folder that holds several.
        for path in (root / corpus / rest, *([root / rest] if self.data and rest else [])):
            if _exists(path):
                return path.absolute()
        raise InputError(
            f"{root / corpus / rest}: no such file. Pass --data DIR, where DIR holds {corpus!r}; "
            "`nerode data list` shows the corpora that can be downloaded."
        )

    def names_a_file(self, text: str) -> bool:
        """Tells a file from a built-in name or a pattern."""
        if text in TOKENIZERS and (self.base / text).is_dir():
            return False  # A folder text/ does not change what `tokenizer = "text"` means.
        # What only looks like a path counts too, so that `find` can say that it is missing.
        looks_like_path = ("/" in text or "." in text) and not is_name(text)
        return looks_like_path or names_path(text, self.base)

    def holds(self, text: str) -> bool:
        """Tells a file from a list of symbols."""
        return text.startswith(DATA) or names_vocabulary_file(text, self.base)


def _exists(path: Path) -> bool:
    return os.path.exists(file_of(path))  # noqa: PTH110 (it answers for a name that is too long)


def map_paths(settings: Any, change: Callable[[Path], Any]) -> Any:
    """Returns dumped settings with every path in them changed."""
    if isinstance(settings, Path):
        return change(settings)
    if isinstance(settings, dict):
        return {key: map_paths(value, change) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [map_paths(value, change) for value in settings]
    return settings
