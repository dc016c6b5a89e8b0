"""Naming a model's classes after the labels of the inputs that it puts in them."""

from copy import copy

import numpy as np

from nerode.base import InputError, errors_above_chance, plural, preview, stream
from nerode.core import Scorer, class_count
from nerode.data import Corpus, RealSequences
from nerode.models import class_labels
from nerode.training.datasets.targets import ordered_labels, written_labels
from nerode.training.evaluation.predictions import run_model
from nerode.training.evaluation.wiring import random_part
from nerode.training.model_data.class_names import UnnamedClasses, class_names
from nerode.training.model_data.reading import split_for
from nerode.training.sample import InputSample

_MOST_TEXTS = 500
# The labels that are matched must cover this much of the targets, and the match must beat chance by
# this many standard errors.
_COVERED, _CLEAR = 0.95, 4


def with_class_names(model: Scorer, corpus: Corpus) -> Scorer:
    """Returns the model with names for its classes, where only its answers show them.

    An output takes a label's name if most inputs of either have the other.
    """
    task, classes = model.info.task, class_count(model)
    if task not in ("classifier", "tagger") or not corpus.has_targets:
        return model
    try:
        class_names(model, corpus, task, None)
    except UnnamedClasses:
        labels = ordered_labels(written_labels(corpus))
    except InputError:
        return model
    else:
        return model
    if len(labels) > classes:
        return model
    if not isinstance(corpus, RealSequences):
        corpus = corpus.take(stream(0, "evidence").permutation(len(corpus))[:_MOST_TEXTS].tolist())
    unnamed = [f"output {at}" for at in range(classes)]
    split = split_for(model, corpus, task, [*labels, *unnamed[len(labels) :]])[0]
    examples = random_part(model, split.examples)
    found = run_model(model, examples)
    assert found.answers is not None
    table = np.zeros((classes, classes))
    np.add.at(
        table, (found.targets[found.finite], found.answers[found.finite]), 1 / len(found.targets)
    )
    true, given = table.sum(1), table.sum(0)
    rows, outputs = np.nonzero(2 * table > np.maximum.outer(true, given))
    # An output without a match gives a class of its own, which no target has.
    matched = np.full(classes, classes)
    matched[outputs] = rows
    answers = np.where(found.finite, matched[found.answers.clip(min=0)], classes)
    if true[rows].sum() < _COVERED or errors_above_chance(answers, found.targets) <= _CLEAR:
        return model
    own = dict(zip(outputs.tolist(), (labels[row] for row in rows), strict=True))
    names = tuple(own.get(at, it) for at, it in enumerate(unnamed))
    note = (
        f"Its classes are taken to be {preview(names)}: on {plural(len(examples), 'input')}, those "
        "are the labels of most of what it puts in each."
    )
    return _named(model, names, note)


def with_labels_of(model: Scorer, sample: InputSample) -> Scorer:
    """Returns the model with names for its classes, where reading a sample's labels gave some."""
    if model.info.labels or not sample.class_names:
        return model
    own = enumerate(map(str, class_labels(model)))
    return _named(model, tuple(sample.class_names.get(at, it) for at, it in own))


def _named(model: Scorer, names: tuple[str, ...], *notes: str) -> Scorer:
    named = copy(model)
    named.info = model.info.replace(labels=names, assumptions=(*model.assumptions, *notes))
    return named
