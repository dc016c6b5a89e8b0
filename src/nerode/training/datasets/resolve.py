"""From the options of `train` to its dataset."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nerode.automata import DFA
from nerode.base import Context, InputError, import_name, names_code
from nerode.data import (
    FileOptions,
    Language,
    ParallelTexts,
    Transduction,
    function_transduction,
    is_data,
    names_transduction,
    resolve_language,
    resolve_transduction,
)
from nerode.models import read_alphabet
from nerode.training.datasets.dataset import Dataset
from nerode.training.datasets.files import file_dataset
from nerode.training.datasets.languages import EXAMPLES, MAX_LENGTH, language_dataset
from nerode.training.datasets.pair_files import pair_file_dataset
from nerode.training.datasets.reading import TokenOptions, read_training
from nerode.training.datasets.step_tasks import named_task, task_dataset
from nerode.training.datasets.transductions import transduction_dataset
from nerode.training.settings import (
    TRANSDUCER_ONLY_CELLS,
    TrainedKind,
    TrainSettings,
)
from nerode.training.sources import (
    corpus_path,
    holds_splits,
    refuse_mistyped,
    split_files,
)

_TRIED_LENGTH = 6
_FOR_FILES = "dev test tokenizer min_count vocabulary_size file_options target_tokenizer"


def dataset_for(settings: TrainSettings, context: Context) -> Dataset[Any, Any]:
    """Reads or draws the data, and refuses the options that do not apply to them."""
    task, kind, seed = settings.task, settings.kind, settings.seed
    if kind is None and (settings.attention or settings.recipe or settings.target_tokenizer):
        kind = "transducer"
    path = task if is_data(task) else None if names_code(str(task)) else corpus_path(task)
    if path is not None:
        settings.refuse("a corpus", "computation_tokens")
        settings.refuse("a corpus", "min_length", "max_length", "examples", "alphabet", "prefixes")
        return _from_files(path, settings, kind, context)
    alphabet = settings.alphabet
    symbols = None if alphabet is None else tuple(read_alphabet(alphabet).values())
    if transduction := _transduction(task, symbols, kind):
        _refuse_scorer_options(settings)
        _check_drawn(settings, "transducer", "prefixes", f"the transduction {transduction.name}")
        return transduction_dataset(transduction, settings)
    if steps := named_task(task):
        _check_drawn(
            settings, "regression", "alphabet prefixes min_length", f"the task {steps.name}"
        )
        return task_dataset(steps, settings.max_length, settings.examples, seed)
    language = _language(task, symbols)
    _check_drawn(settings, "acceptor", "min_length", "a language")
    longest = MAX_LENGTH if settings.max_length is None else settings.max_length
    count = settings.examples or EXAMPLES
    return language_dataset(language, longest, count, settings.prefixes is not False, seed)


def _check_drawn(settings: TrainSettings, kind: TrainedKind, unused: str, subject: str) -> None:
    settings.refuse(subject, *f"{_FOR_FILES} {unused}".split(), *["kind"] * (settings.kind != kind))
    if kind != "transducer":
        _refuse_transducer_options(settings, subject)


def _refuse_transducer_options(settings: TrainSettings, subject: str) -> None:
    settings.refuse(subject, *["attention"] * settings.attention, "recipe", "target_tokenizer")
    settings.refuse(subject, "computation_tokens")
    if settings.cell in TRANSDUCER_ONLY_CELLS:
        raise InputError(f"--cell {settings.cell} does not apply to {subject}. Leave it out.")


def _refuse_scorer_options(settings: TrainSettings) -> None:
    given = (name for name in ("trained_initial", "word_dropout") if getattr(settings, name))
    settings.refuse("a transducer", *given)


def _language(task: Any, symbols: tuple[str, ...] | None) -> Language:
    try:
        return resolve_language(task, symbols)
    except InputError:
        refuse_mistyped(task)
        raise


def _transduction(
    task: Any, symbols: tuple[str, ...] | None, kind: TrainedKind | None
) -> Transduction | None:
    """Finds the transduction, if the task is one. A function is told by what it returns."""
    name = os.fspath(task) if isinstance(task, str | os.PathLike) else None
    task = import_name(name) if name and names_code(name) else task
    if names_transduction(task):
        return resolve_transduction(task, symbols)
    if not callable(task) or isinstance(task, DFA | Language):
        return None
    if kind == "transducer":
        return function_transduction(task, name, symbols)
    if kind is None and symbols:
        with suppress(InputError):  # Then it is a predicate, whose own errors come later.
            found = function_transduction(task, name, symbols)
            found((symbols * _TRIED_LENGTH)[:_TRIED_LENGTH])
            return found
    return None


def _from_files(
    path: Any, settings: TrainSettings, kind: TrainedKind | None, context: Context
) -> Dataset[Any, Any]:
    files = path, settings.dev, settings.test
    notes: tuple[str, ...] = ()
    if isinstance(path, Path) and holds_splits(path):
        files = split_files(*files)
        roles = zip(("training", "validation", "test"), files, strict=True)
        named = [f"{Path(it).name} for {role}" for role, it in roles if isinstance(it, str | Path)]
        notes = (f"Using {', '.join(named)}.",)
    options = settings.file_options or FileOptions()
    tokens = TokenOptions(settings.tokenizer, settings.min_count, settings.vocabulary_size)
    corpus = read_training(files[0], options, kind, context)
    dataset: Dataset[Any, Any]
    if isinstance(corpus, ParallelTexts) and kind in (None, "transducer"):
        if settings.recipe == "deletang":
            raise InputError(
                "--recipe deletang is for that paper's tasks, not files. Leave it out."
            )
        _refuse_scorer_options(settings)
        dataset = pair_file_dataset(
            corpus, files[1:], options, tokens, settings.target_tokenizer, context
        )
    elif kind == "transducer":
        raise InputError(
            f"{corpus.path}: it was read as {corpus.kind} data, and a transducer needs pairs of "
            "inputs and outputs. Check --format and the file."
        )
    elif kind is None and settings.cell in TRANSDUCER_ONLY_CELLS:
        raise InputError(
            f"{corpus.path}: it was read as {corpus.kind} data, and --cell {settings.cell} is only "
            "for transducers. Choose another cell, or pass --task transducer if it holds pairs."
        )
    else:
        _refuse_transducer_options(settings, f"the task {kind}")
        dataset = file_dataset(corpus, files[1:], options, kind, tokens, context)
    return replace(dataset, notes=notes + dataset.notes, file_options=corpus.choices)
