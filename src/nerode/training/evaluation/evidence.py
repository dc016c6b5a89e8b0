"""Settling the task, wiring and class names of a model on what an analysis is given."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from nerode.base import Context, Evidence, InputError, LimitReached, stream
from nerode.core import Scorer, TaskKind, Transducer, class_count
from nerode.data import (
    Corpus,
    LabeledTexts,
    ParallelTexts,
    RealSequences,
    TaggedSentences,
    flags_in,
    is_overdue,
)
from nerode.models import (
    could_predict_symbols,
    gives_several_labels,
    picks_classes,
    read_as,
    with_task,
)
from nerode.training.datasets.step_tasks import named_task
from nerode.training.datasets.targets import kinds_for, number_in, written_labels
from nerode.training.evaluation.naming import with_class_names
from nerode.training.evaluation.predictions import run_model
from nerode.training.evaluation.wiring import MOST_INPUTS, random_part, thinned, with_reading
from nerode.training.model_data.reading import read_for, split_for
from nerode.training.sources import scored_data


def settled(model: Any, evidence: Evidence, context: Context | None = None) -> Any:
    """Returns the model with the task, the reading and the class names that the evidence shows.

    Past the time limit, the readings are tested on a small part of the evidence.

    Raises:
        InputError: If the reading of bare weights stays open, or none does better than chance.
    """
    if not isinstance(model, Scorer) or isinstance(model, Transducer):
        return model
    # A score on the labels that named the classes would be the best of all their orders.
    may_name = evidence.are_targets and not evidence.is_scored and model.info.labels is None
    may_name &= model.info.task in (None, "classifier", "tagger")
    if model.info.task is not None and not model.info.readings and not may_name:
        return model
    corpus = _corpus(model, evidence, context)
    if model.info.task is None and (task := _evident_task(model, corpus, evidence, context)):
        model = with_task(model, task)
    if evidence.against is None and gives_several_labels(model):
        model = with_task(model, "multilabel")
    if model.info.readings:
        model = with_reading(model, corpus, evidence, context)
    if may_name and corpus is not None:
        with suppress(InputError):
            return with_class_names(model, corpus)
    return model


def task_to_score(model: Scorer, corpus: Corpus) -> TaskKind:
    """Returns the model's task or, where `settled` left that open, the one that the data pose."""
    if model.info.task is not None:
        return model.info.task
    kind = kinds_for(corpus)[0]
    if kind == "language_model" and could_predict_symbols(model) and picks_classes(model):
        raise InputError(
            f"{corpus.path}: it has no labels, and the model seems to pick classes, since it is "
            "all but certain on random strings. Give a labeled file, or pass --task language_model."
        )
    if kind == "language_model" and model.outputs == 1:
        return "classifier"  # Encoding the corpus then says that it has no labels.
    return kind


def _corpus(model: Scorer, evidence: Evidence, context: Context | None) -> Corpus | None:
    """Returns the data, or as many of their texts as are used."""
    if isinstance(evidence.data, Iterator):  # It can be read only once.
        return None
    try:
        if (data := scored_data(evidence.data)) is None:
            return None
        corpus = read_for(model, data, evidence.file_options, context)
    except LimitReached:
        raise
    except InputError:  # The analysis reads the data too, and says what is wrong with them.
        return None
    if isinstance(corpus, RealSequences) or len(corpus) <= MOST_INPUTS:
        return corpus
    rows = stream(0, "evidence").permutation(len(corpus))[:MOST_INPUTS].tolist()
    if isinstance(corpus, LabeledTexts | TaggedSentences):
        # The number of classes shows the task, so a rare one must stay.
        tags = corpus.targets if corpus.kind == "tagged" else zip(corpus.targets)
        rows += {tag: row for row, some in enumerate(tags) for tag in some}.values()
    return corpus.take(sorted(set(rows)))


def _evident_task(
    model: Scorer, corpus: Corpus | None, evidence: Evidence, context: Context | None
) -> TaskKind | None:
    if corpus is None:
        return "regression" if named_task(evidence.data) else None
    if corpus.has_targets and not isinstance(corpus, ParallelTexts):
        with suppress(InputError):
            if task := _task_of_targets(model, corpus, evidence.are_targets):
                return task
    if corpus.has_targets or not could_predict_symbols(model):
        return None
    with suppress(InputError):
        predictor = with_task(model, "language_model")
        examples = random_part(
            predictor, split_for(predictor, corpus, "language_model", None)[0].examples
        )
        readings = [it for it in model.info.readings if it.readout == "last"]
        for one in [read_as(predictor, it) for it in readings] or [predictor]:
            loss = run_model(one, thinned(examples) if is_overdue(context) else examples).loss()
            if (loss or math.inf) < math.log(model.outputs):
                return "language_model"
    return None


def _task_of_targets(model: Scorer, corpus: Corpus, are_targets: bool) -> TaskKind | None:
    """Returns the task whose targets these are, if they fit the model's outputs."""
    steps = corpus.step_targets if isinstance(corpus, RealSequences) else None
    if steps is not None and steps[0].shape[1] == model.outputs:
        return "regression"
    values = corpus.value_targets if isinstance(corpus, RealSequences) else None
    if values is not None and values.shape[1] == model.outputs > 1 and are_targets:
        return "regression"
    labels, classes = set(written_labels(corpus)), class_count(model)
    if all(len(flags_in(label) or ()) == model.outputs for label in labels) and labels:
        return "multilabel"
    if model.outputs == 1 and None not in (numbers := set(map(number_in, labels))):
        are_classes = len(numbers) <= 2 and all(it is not None and it % 1 == 0 for it in numbers)
        if not are_classes:
            return "regression" if are_targets else None
    may_be_fewer = are_targets and not could_predict_symbols(model)
    if len(labels) != classes and not (may_be_fewer and len(labels) < classes):
        return None
    if steps is not None or isinstance(corpus, TaggedSentences):
        # Tags that are probed for are seldom those that the model gives.
        return "tagger" if are_targets or classes > 2 else None
    return "classifier"
