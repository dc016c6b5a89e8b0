"""Reading data for a model: as its training file was read, unless the user says otherwise."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nerode.base import END_OF_LINE, Context, Indices, InputError, validate
from nerode.core import Scorer, TaskKind, Transducer, may_classify, symbolic
from nerode.data import (
    Corpus,
    EncodedTexts,
    FileOptions,
    ParallelTexts,
    RealSequences,
    check_inputs,
    encode_all,
    is_data,
    read_any,
    read_corpus,
    read_inputs,
)
from nerode.training.datasets.dataset import (
    DataSplit,
)
from nerode.training.datasets.examples import Examples
from nerode.training.datasets.targets import split_of
from nerode.training.model_data.class_names import class_names, class_numbers
from nerode.training.model_data.streams import TextStream, read_stream
from nerode.training.sources import is_unchanged, training_targets

# Under a time limit, encoding may take this share of what is left, or a second if that is more.
_ENCODING_SHARE, _ENCODING_SECONDS = 0.4, 1.0
_INPUTS_TIMED = _TARGETS_TESTED = 200


def trained_options(model: Scorer) -> FileOptions:
    """Returns how the model's training file was read. A transducer's data are always pairs."""
    recorded = model.info.training.get("file_options", {})
    options = validate(FileOptions, recorded, "The model's file options")
    return options.replace(format="parallel") if isinstance(model, Transducer) else options


def options_for(
    model: Scorer, data: Any, options: FileOptions | None, *, targets: bool = False
) -> FileOptions:
    """Adds what was said about the training file alone, if `data` is that file unchanged.

    With `targets`, that includes its second file of targets, which must be unchanged too.
    """
    options, trained = options or FileOptions(), trained_options(model)
    own = FileOptions(encoding=trained.encoding, skip_rows=trained.skip_rows, sheet=trained.sheet)
    second = trained.targets if targets and not options.targets else None
    is_file = isinstance(data, str | os.PathLike) and os.path.isfile(data)  # noqa: PTH113
    if not (is_file and (second or own != FileOptions())) or not is_unchanged(model, Path(data)):
        return options
    return options.over(own.replace(targets=second and training_targets(model, second)))


def read_for(
    model: Scorer, data: Any, options: FileOptions | None, context: Context | None = None
) -> Corpus:
    """Reads a file, a folder of classes or data in Python, with their targets."""
    options = options_for(model, data, options, targets=True)
    if isinstance(model, Transducer):  # Targets that look like classes are still strings to it.
        options = options.replace(format=options.format or "parallel")
    is_file = isinstance(data, Path) and not data.is_dir()
    if is_file and (stream := read_stream(model, data, options)):
        return stream
    like, regression = trained_options(model), _gives_values(model)
    return read_corpus(data, options, like=like, regression=regression, context=context)


def read_inputs_for(
    model: Scorer, data: Any, options: FileOptions | None, context: Context | None = None
) -> Corpus:
    """As `read_for`, but the data need no targets, and any that they have are left out."""
    alphabet, features, like = model.vocabulary, model.info.features, trained_options(model)
    options = options_for(model, data, options)
    return read_inputs(
        data, options, alphabet=alphabet, features=features, like=like, context=context
    )


def read_any_for(
    model: Scorer, data: Any, options: FileOptions | None, context: Context | None = None
) -> Corpus:
    """As `read_inputs_for`, with any targets that the inputs have, the model's own or others."""

    def is_own(corpus: Corpus) -> bool:
        if isinstance(corpus, RealSequences):
            return corpus.has_targets
        if isinstance(model, Transducer):
            return _holds_outputs_of(model, corpus)
        return class_numbers(model, corpus) is not None

    # Pairs in Python have no layout to tell a transducer's outputs from labels or tags.
    writes = isinstance(model, Transducer)
    may_be_own = is_data(data) if writes else model.vocabulary is None or may_classify(model)
    try:
        options, lost = options_for(model, data, options, targets=True), None
    except InputError as error:
        options, lost = options_for(model, data, options), str(error)
    corpus = read_any(
        data,
        options,
        alphabet=model.vocabulary,
        features=model.info.features,
        like=trained_options(model),
        regression=_gives_values(model),
        is_own=is_own if may_be_own else None,
        context=context,
    )
    return replace(corpus, notes=(*corpus.notes, lost)) if lost else corpus


def _holds_outputs_of(model: Transducer, corpus: Corpus) -> bool:
    """Whether it holds pairs, and the model can write most symbols of their first targets."""
    if not isinstance(corpus, ParallelTexts):
        return False
    targets = map(model.target.tokenize, corpus.targets[:_TARGETS_TESTED])
    known = [symbol in model.target.ids for target in targets for symbol in target]
    return 2 * sum(known) >= len(known)


def _gives_values(model: Scorer) -> bool:
    return model.info.task in ("regression", "multilabel")


def encode_for(
    model: Scorer, corpus: Corpus, context: Context | None = None
) -> tuple[EncodedTexts, tuple[str, ...]]:
    """Returns the ids of a corpus's inputs, and the notes on its reading and its unknown tokens."""
    encoded = encode_all(corpus.inputs, symbolic(model), corpus.place, context=context)
    unknown = encoded.unknown
    return encoded, (*corpus.notes, *[unknown.note()] * bool(unknown.rate))


def rows_in_time(model: Scorer, corpus: Corpus, context: Context | None) -> Indices | None:
    """Returns a random part of the rows, if encoding them all would use up the time limit."""
    if context is None or model.vocabulary is None or len(corpus) <= _INPUTS_TIMED:
        return None
    if context.seconds_left == math.inf or isinstance(corpus, TextStream | RealSequences):
        return None
    order, began = context.rng("reading").permutation(len(corpus)), context.elapsed
    for row in order[:_INPUTS_TIMED].tolist():
        model.vocabulary.tokenize(corpus.inputs[row])
    # Looking the tokens up takes about as long again.
    each = 2 * max(context.elapsed - began, 1e-6) / _INPUTS_TIMED
    count = int(max(_ENCODING_SHARE * context.seconds_left, _ENCODING_SECONDS) / each)
    return np.sort(order[: max(count, _INPUTS_TIMED)]) if count < len(corpus) else None


def split_for(
    model: Scorer,
    corpus: Corpus,
    kind: TaskKind,
    labels: Sequence[str] | None,
    rows: Indices | None = None,
) -> tuple[DataSplit[Examples], Sequence[str] | None]:
    """Encodes a corpus, or these rows of it, for a model. Also returns the label of each output."""
    names, notes = class_names(model, corpus, kind, labels)
    real = model.vocabulary is None and (isinstance(corpus, RealSequences) or model.info.features)
    used = names
    if names and isinstance(corpus, TextStream):  # Its pieces end, but the text goes on.
        used = ["" if name == END_OF_LINE else name for name in names]
    check_inputs(
        corpus,
        symbols=False,
        features=model.info.features if isinstance(corpus, RealSequences) else None,
    )
    part = corpus if rows is None else corpus.take(rows.tolist())
    split = split_of(part, kind, None if real else symbolic(model), used)
    check_targets(model, split)
    return replace(
        split, notes=split.notes + notes, rows=rows, left_out=len(corpus) - len(part)
    ), names


def check_targets(model: Scorer, split: DataSplit[Examples]) -> None:
    """Refuses real-valued targets of another width than the outputs."""
    examples = split.examples
    if examples.regression and examples.targets.shape[1] != model.outputs:
        raise InputError(
            f"{split.name}: its targets have {examples.targets.shape[1]} values, and the model "
            f"gives {model.outputs}. Use a file like the one that it was trained on."
        )
