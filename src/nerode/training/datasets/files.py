"""Training, validation and test examples read from the user's files."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nerode.base import END_OF_LINE, Context, InputError, Vocabulary
from nerode.core import TrainedTask
from nerode.data import (
    Corpus,
    FileOptions,
    RealSequences,
    Windows,
    may_be_values,
    read_corpus,
)
from nerode.training.datasets.dataset import (
    Dataset,
    DataSplit,
    LabeledDataset,
)
from nerode.training.datasets.examples import Examples
from nerode.training.datasets.held_out import HeldOutRows, hold_out, repeats_note
from nerode.training.datasets.reading import TokenOptions, vocabulary_of
from nerode.training.datasets.series import split_windows
from nerode.training.datasets.targets import (
    check_kind,
    kinds_for,
    number_in,
    ordered_labels,
    split_of,
    written_labels,
)
from nerode.training.held_out_files import with_own_options


def file_dataset(
    corpus: Corpus,
    files: tuple[Any, Any],
    options: FileOptions,
    kind: TrainedTask | None,
    tokens: TokenOptions,
    context: Context,
) -> LabeledDataset:
    """Takes the examples of a training file, and reads any dev and test file."""
    asked, kind = kind, kind or _usual_kind(corpus)
    check_kind(corpus, kind)
    vocabulary, notes = None, corpus.notes
    if not isinstance(corpus, RealSequences):
        # Of the whole file: a word that only held-out rows have keeps a vector near zero.
        vocabulary, note = vocabulary_of(corpus.inputs, tokens, context)
    elif tokens != TokenOptions(None, None, None):
        raise InputError(f"{corpus.path}: it holds real values. Leave out the options for tokens.")
    labels = _labels(corpus, kind, vocabulary)
    closed = vocabulary is not None and vocabulary.unknown is None
    if asked is None and kind == "classifier" and closed and len(labels or ()) == 2:
        kind = "acceptor"
    whole = split_of(corpus, kind, vocabulary, labels, context)
    train, notes = whole.examples, whole.notes + (() if vocabulary is None else (note,))
    if not len(train.values):
        raise InputError(f"{corpus.path}: every input is empty. Check the file.")

    contents = train.contents()

    def from_file(path: Any) -> DataSplit[Examples] | None:
        if path is None:
            return None
        other = read_held_out(path, corpus, options, context, regression=kind == "regression")
        split = split_of(other, kind, vocabulary, labels, context)
        _check_shapes(split, train)
        return replace(split, notes=split.notes + repeats_note(split.examples, contents))

    dev, test = map(from_file, files)
    if dev is None:
        if isinstance(corpus, Windows):
            part = HeldOutRows.of(len(train), *split_windows(corpus, context.seed))
        else:
            lines = corpus.lines if options.phrases and len(train) == len(corpus) else None
            # A language model that met no copy of a common line would learn that it never occurs.
            part = hold_out(train, None if kind == "language_model" else contents, context, lines)
        baseline = whole.baseline and whole.baseline.take(part.held)
        dev = replace(part.split(whole.name, train.take(part.held)), baseline=baseline)
        train, notes = train.take(part.kept), notes + dev.notes
    return Dataset(str(corpus.path), kind, vocabulary, labels, train, dev, test, notes)


def _usual_kind(corpus: Corpus) -> TrainedTask:
    kind = kinds_for(corpus)[0]
    if kind != "classifier":
        return kind
    written = written_labels(corpus)
    numbers = [number_in(label) for label in set(written)]
    fractional = None not in numbers and any(number % 1 for number in numbers if number)
    if fractional and isinstance(corpus, RealSequences):
        return "regression"
    if may_be_values(written):
        raise InputError(
            f"{corpus.path}: its labels are {len(numbers):,} different numbers, which may be "
            "values or classes. Pass --task regression or --task classifier."
        )
    return kind


def _labels(
    corpus: Corpus, kind: TrainedTask, vocabulary: Vocabulary | None
) -> tuple[str, ...] | None:
    if kind == "regression":
        return None
    if kind == "language_model" and vocabulary is not None:
        return (*vocabulary.symbols, END_OF_LINE)
    labels = ordered_labels(written_labels(corpus))
    if len(labels) < 2:
        raise InputError(
            f"{corpus.path}: every label is {labels[0]!r}, so there is nothing to learn. "
            "Add examples of another class, or check --label-column."
        )
    if kind == "acceptor" and len(labels) > 2:
        raise InputError(
            f"{corpus.path}: an acceptor has two classes, and this file has {len(labels):,}. "
            "Use --task classifier."
        )
    return labels


def _check_shapes(split: DataSplit[Examples], train: Examples) -> None:
    found, wanted = (
        f"{it.values.shape[1:] or 'symbols'} in and {it.targets.shape[1:] or 'a class'} out for "
        f"each {it.per}"
        for it in (split.examples, train)
    )
    if found != wanted:
        raise InputError(
            f"{split.name}: it has {found}, but the training file has {wanted}. "
            "Use files of the same layout."
        )


def read_held_out(
    data: Any, training: Corpus, options: FileOptions, context: Context, *, regression: bool = False
) -> Corpus:
    """Reads dev or test data as the training data were read."""
    read = partial(read_corpus, data, like=training.choices, regression=regression, context=context)
    if not isinstance(data, str | os.PathLike) or not isinstance(training.path, Path):
        options = FileOptions(encoding=options.encoding)  # The rest is in `like`.
    return with_own_options(read, data, training.path, options)
