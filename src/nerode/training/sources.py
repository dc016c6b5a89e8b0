"""Telling a language from a corpus, and finding the files in a corpus's folder."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nerode.base import InputError, did_you_mean, digest, names_code, preview
from nerode.data import (
    NAMES,
    SPLIT_NAMES,
    TASKS,
    TRANSDUCTIONS,
    FileOptions,
    LanguageSpec,
    file_kind,
    folder_entries,
    has_class_folders,
    is_built_in,
    is_data,
    resolve_language,
)

if TYPE_CHECKING:
    from nerode.core import Scorer

TRAINING_FILE = "This is the file that the model was trained on, so new data may score lower."


def is_name(task: object) -> bool:
    """Whether this is a built-in name or a pattern, which it is whatever the folder holds.

    So `--out tomita3` cannot change what the name means. A file of that name is `./tomita3`.
    """
    is_language = isinstance(task, str) and (is_built_in(task) or task.startswith("re:"))
    return is_language or names_task(task)


def names_path(text: str | os.PathLike[str], folder: str | Path = "") -> bool:
    """Whether this names a file or folder that is there, and nothing built in."""
    # Unlike Path.exists, this answers for a text that is too long to be a path.
    return bool(text) and not is_name(text) and os.path.exists(Path(folder, text))  # noqa: PTH110


def corpus_path(task: LanguageSpec) -> Path | None:
    """Returns the path if `task` is a corpus file or folder, and None if it is a language."""
    if not isinstance(task, str | os.PathLike) or not names_path(task):
        return None
    path = Path(task)
    return path if path.is_dir() or file_kind(path) != "automaton" else None


def scored_data(task: Any) -> Any:
    """Returns the data that `task` is or names: of a folder, its test file. None for a language."""
    if is_data(task):
        return task
    path = corpus_path(task)
    return _required_file(path, "test") if path and holds_splits(path) else path


def refuse_mistyped(task: object) -> None:
    """Raises for a name that is not a language's, unless it is nearest to one."""
    if not isinstance(task, str) or not re.fullmatch(r"[\w-]+", task) or corpus_path(task):
        return
    typed, known = task.lower(), (*NAMES, *TASKS, *TRANSDUCTIONS)
    nearest = get_close_matches(typed, known, n=1)
    if not set(nearest) & set(NAMES):
        raise InputError(
            f"There is no task, language or file {task!r}. {did_you_mean(typed, known)}"
        )


def names_task(name: object) -> bool:
    """Whether this is the name of a built-in task or transduction, and so of no language."""
    return isinstance(name, str) and name in (*TASKS, *TRANSDUCTIONS)


def language_in(task: str | Path | None) -> str | Path | None:
    """Returns a study's task if it is a language: a name, a pattern or an automaton's file."""
    if isinstance(task, Path):
        return task if file_kind(task) == "automaton" else None
    return None if names_task(task) else task


def what_to_score(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Offers a run's test file, or else its task or language, but never its training file."""
    if "task" in given or "test" in given:
        return {}
    task = source.get("task", source.get("against"))
    is_scorable = names_task(task) or (isinstance(task, Path) and holds_splits(task))
    return {"test": source.get("test"), "task": task if is_scorable else language_in(task)}


def check_name(name: object, *, may_be_task: bool) -> None:
    """Raises for a name that nothing built in has. Patterns and code need an alphabet, and pass."""
    if not isinstance(name, str) or name.startswith("re:") or names_code(name):
        return
    if may_be_task and names_task(name):
        return
    try:
        resolve_language(name)
    except InputError:
        if may_be_task:
            refuse_mistyped(name)
        raise


def data_record(name: str, options: FileOptions | None) -> dict[str, Any]:
    """Returns what a model keeps of its data. `options` are None if those were drawn, not read."""
    record: dict[str, Any] = {"data": name}
    if options is not None:
        record["file_options"] = options.model_dump(mode="json")
        if (path := Path(name)).is_file():
            record["data_sha256"] = digest(path)
        if options.targets and options.targets.is_file():
            record["targets_sha256"] = digest(options.targets)
    return record


def is_training_file(model: "Scorer", path: object) -> bool:
    """Whether it was trained on this file: by the recorded contents, or else by name."""
    data, recorded = model.info.trained_on, model.info.training.get("data_sha256")
    if not isinstance(data, str) or not isinstance(path, Path):
        return False
    if recorded is None:
        return os.path.realpath(data) == os.path.realpath(path)
    return path.is_file() and digest(path) == recorded


def is_unchanged(model: "Scorer", path: Path) -> bool:
    """Whether this is its training file by the recorded contents, and not only by name."""
    return bool(model.info.training.get("data_sha256")) and is_training_file(model, path)


def training_task(model: "Scorer") -> str | None:
    """Returns the language or task that it was trained on. A file of the same name is neither."""
    return None if model.info.trained_on_file else model.info.trained_on


def training_file(model: "Scorer") -> Path | None:
    """Returns the file that it was trained on, if that is there and can be shown to be unchanged.

    A model's record is not trusted to name a file, unless it knows what the file holds.
    """
    path = Path(str(model.info.trained_on))
    return path if is_unchanged(model, path) else None


def training_targets(model: "Scorer", path: Path) -> Path:
    """Returns the second file that it was trained with, which must be unchanged."""
    if not (path.is_file() and digest(path) == model.info.training.get("targets_sha256")):
        raise InputError(
            f"The model was trained with the targets in {path}, which is not there or has "
            "changed since. Name a file of targets with --targets."
        )
    return path


def lost_file_note(model: "Scorer") -> str:
    """Says why there is no `training_file`."""
    is_hashed = model.info.training.get("data_sha256")
    why = "is not there or has changed since" if is_hashed else "cannot be shown to be unchanged"
    name = model.info.trained_on
    return f"The model was trained on {name}, which {why}. Only an unchanged file is read unasked."


def holds_splits(path: Path) -> bool:
    """Whether this is a folder of training and test files, and not itself a corpus of classes."""
    named = path.is_dir() and any(_named(path, role) for role in SPLIT_NAMES)
    return named or (path.is_dir() and not has_class_folders(path))


def split_files(folder: Path, dev: Any, test: Any) -> tuple[Path, Any, Any]:
    """Returns a folder's training file, and its dev and test files where none are given."""
    dev = _find_file(folder, "dev") if dev is None else dev
    test = _find_file(folder, "test") if test is None else test
    return _required_file(folder, "train"), dev, test


def _find_file(folder: Path, role: str) -> Path | None:
    """Returns the one file whose name has the word dev or test in it, if there is one."""
    training = _named(folder, "train")  # A name such as train_val has both words.
    found = [path for path in _named(folder, role) if path not in training]
    if len(found) > 1:
        raise InputError(
            f"{folder}: several files could be the {role} file: "
            f"{preview(path.name for path in found)}. Name one with --{role}."
        )
    return found[0] if found else None


def _required_file(folder: Path, role: str) -> Path:
    """As `_find_file`, for a folder that was given in place of the file."""
    found = _named(folder, role)
    if len(found) != 1:
        names = preview(path.name for path in found)
        problem = f"several files have ({names})" if found else "no file has"
        raise InputError(f"{folder}: {problem} {role!r} in the name. Name the file itself.")
    return found[0]


def _named(folder: Path, role: str) -> list[Path]:
    word = re.compile(rf"(?<![a-z])({SPLIT_NAMES[role]})(?![a-z])")
    named = [path for path in folder_entries(folder) if word.search(path.name.lower())]
    return [path for path in named if path.is_file() or has_class_folders(path)]
