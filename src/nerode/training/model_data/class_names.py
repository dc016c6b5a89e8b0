"""Which label in the data each output of a model stands for."""

from collections.abc import Sequence
from typing import Any

from nerode.base import END_OF_LINE, InputError, preview
from nerode.core import Scorer, TaskKind, class_count, may_classify
from nerode.data import (
    Corpus,
    LabeledTexts,
    RealSequences,
)
from nerode.models import (
    as_predictor,
)
from nerode.training.datasets.examples import UNKNOWN_LABEL
from nerode.training.datasets.languages import LABELS
from nerode.training.datasets.targets import (
    class_indices,
    kinds_for,
    ordered_labels,
    truth,
    written_labels,
)


class UnnamedClasses(InputError):
    """The data may well fit the model, but nothing says which label is which output."""


def class_names(
    model: Scorer, corpus: Corpus, kind: TaskKind, given: Sequence[str] | None
) -> tuple[Sequence[str] | None, tuple[str, ...]]:
    """Returns the label that each output has in this file, and a note on any assumption."""
    classes = class_count(model)
    if kind == "regression":
        if given is not None:
            raise InputError("--labels does not apply to regression. Leave it out.")
        return None, ()
    if given is not None:
        if not len(given) == len(set(given)) == classes:
            raise InputError(
                f"--labels names {preview(given)}, and the model has {classes:,} classes. "
                "Name each once, in the order of its outputs."
            )
        if kind != "language_model":
            return [str(label) for label in given], ()
    own = model.info.labels
    if kind == "multilabel":
        return own or [str(number) for number in range(classes)], ()
    if kind == "language_model":
        return (own, ()) if own and not given else (_next_symbol_names(model, given), ())
    if kind not in kinds_for(corpus):
        return own, ()
    found = ordered_labels(written_labels(corpus))
    if own is not None and (kind != "acceptor" or set(found) & set(own)):
        return own, ()
    verdicts = {truth(label): label for label in found}
    yes_or_no = classes == 2 and list(map(truth, own or LABELS)) == [False, True]
    if yes_or_no and None not in verdicts and len(verdicts) == len(found):
        names = [verdicts.get(False, "0"), verdicts.get(True, "1")]
        return names, (f"Read {names[1]!r} as accepted, and {names[0]!r} as rejected.",)
    if own is not None:
        return own, ()
    numbers = [str(number) for number in range(classes)]
    symbols = model.vocabulary.symbols if model.vocabulary else ()
    if len(symbols) == classes and set(found) <= set(symbols) and not set(found) <= set(numbers):
        return symbols, ("Read each label as a symbol, with the outputs in the alphabet's order.",)
    if len(found) > classes:
        raise InputError(
            f"{corpus.path} has {len(found):,} labels ({preview(found)}), and the model has "
            f"{classes:,} classes. Check that the file and its label column belong to this model."
        )
    if not set(found) <= set(numbers):
        raise _unnamed(corpus, classes)
    return numbers, ("Read each label as the number of an output, from 0.",)


def _next_symbol_names(model: Scorer, given: Sequence[str] | None) -> list[str]:
    """Names each output after its symbol, or as the end of a line. Any others are never right."""
    predictor = as_predictor(model)
    if not given:
        own = predictor.names
        return [own.get(at, "") for at in range(model.outputs)]
    names = list(map(str, given))
    if predictor.stop is not None and names[predictor.stop] not in model.alphabet:
        names[predictor.stop] = END_OF_LINE
    return names


def class_numbers(model: Scorer, corpus: Corpus) -> list[int] | None:
    """Returns each example's class, if the model classifies and the labels are its classes."""
    kind: Any = model.info.task or "classifier"
    whole = isinstance(corpus, LabeledTexts) or (
        isinstance(corpus, RealSequences) and corpus.labels
    )
    if not whole or not may_classify(model):
        return None
    labels = written_labels(corpus)
    numbers = class_indices(labels, model.info.labels or ())
    if UNKNOWN_LABEL in numbers:
        try:
            numbers = class_indices(labels, class_names(model, corpus, kind, None)[0] or ())
        except InputError:
            return None
    return None if UNKNOWN_LABEL in numbers else numbers


def _unnamed(corpus: Corpus, classes: int) -> InputError:
    return UnnamedClasses(
        f"{corpus.path}: the model does not record what its {classes:,} classes are called, and "
        "the file does not settle it. List them in the order of its outputs with --labels."
    )
