"""Scoring a model on examples: overall, by length and by class."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from nerode.base import Context, Indices, InputError, software_versions
from nerode.core import (
    Recurrent,
    Rounds,
    Scorer,
    TaskKind,
    class_probabilities,
    has_answer,
)
from nerode.data import UnknownTokens
from nerode.training.datasets.dataset import DataSplit, TrivialBaseline
from nerode.training.datasets.examples import NO_TARGET, Examples
from nerode.training.evaluation.metrics import MAX_LOSS, perplexity
from nerode.training.evaluation.predictions import (
    Predictions,
    model_inputs,
    run_model,
)
from nerode.training.evaluation.result import (
    BaselineScore,
    Evaluation,
    Mistake,
)
from nerode.training.evaluation.rounds import LEAST_SAMPLE, ending
from nerode.training.evaluation.streams import StreamReader

# The prefixes of this many inputs are searched for where the outputs stop being finite.
_OVERFLOWS_SEARCHED = 16
_MISTAKES, _SYMBOLS_KEPT = 10, 200
_FIRST_UNSCORED = "The model cannot read an empty input, so no input's first token is scored."


def score_split(
    model: Scorer,
    split: DataSplit[Examples],
    kind: TaskKind,
    labels: Sequence[str] | None,
    context: Context,
    *,
    announce: bool = True,
    is_stream: bool = False,
) -> Evaluation:
    """Scores a model on a split, or on a random part of it if a limit is reached.

    The inputs of a stream are its pieces, or its lines. A `Recurrent` model reads them in order,
    without a reset.
    """
    examples, parts = split.examples, []
    order = context.rng("scoring").permutation(len(examples))
    run: Callable[[Examples], Predictions] = partial(run_model, model)
    if is_stream and isinstance(model, Recurrent):
        order, run = np.arange(len(examples)), StreamReader(model).read
    elif kind == "language_model" and not model.info.judges_empty:
        examples = _without_first_targets(examples)
        split = replace(split, notes=(*split.notes, _FIRST_UNSCORED))
    rounds = Rounds(len(examples), LEAST_SAMPLE, context, announce=announce)
    for span in rounds:
        rows = order[span.start : span.stop]
        part = run(examples.take(rows))
        parts.append(replace(part, rows=rows[part.rows]))
    found, trained = Predictions.joined(parts), model.info.trained_lengths
    if model.info.origin == "automaton":  # Its logits are no probabilities.
        found = replace(found, losses=np.full_like(found.losses, np.nan))
    loss, predicts_text = found.loss(), kind == "language_model"
    within = beyond = None
    if trained is not None:
        inside = found.within(trained)
        within, beyond = found.accuracy(inside), found.accuracy(~inside)
    vocabulary = model.vocabulary
    unknown = vocabulary and UnknownTokens(vocabulary).add(examples)
    by_class = found.by_label if kind == "multilabel" else found.by_class
    mistakes = _mistakes(model, examples, found, labels) if labels and kind != "multilabel" else ()
    if split.rows is not None:
        mistakes = tuple(replace(it, index=int(split.rows[it.index])) for it in mistakes)
    return Evaluation(
        data=split.name,
        task=kind,
        inputs=rounds.done,
        count=len(found.targets),
        accuracy=found.accuracy(),
        loss=loss,
        perplexity=perplexity(loss)
        if predicts_text and loss is not None and loss < MAX_LOSS
        else None,
        r_squared=found.r_squared(),
        trained_lengths=trained,
        accuracy_trained=within,
        accuracy_untrained=beyond,
        by_length=found.by_length(trained),
        by_class=() if labels is None or predicts_text else by_class(labels),
        unknown_rate=unknown.rate if unknown else 0.0,
        unknown_labels=dict(split.unknown_labels),
        seed=None,
        not_finite=int(np.count_nonzero(~found.finite)),
        not_finite_from=_first_overflow(model, examples, np.unique(found.rows[~found.finite])),
        mistakes=mistakes,
        on_training_data=split.is_training,
        baseline=_baseline_score(split.baseline, found) if split.baseline else None,
        notes=split.notes,
        versions=software_versions(),
        **ending(
            rounds, in_order=is_stream and isinstance(model, Recurrent), left_out=split.left_out
        ),
    )


def _without_first_targets(examples: Examples) -> Examples:
    targets = examples.targets.copy()
    targets[examples.targets_by_input.offsets[:-1]] = NO_TARGET
    if (targets == NO_TARGET).all():
        raise InputError("The inputs leave no token to predict. Give longer ones.")
    return replace(examples, targets=targets)


def _baseline_score(baseline: TrivialBaseline, found: Predictions) -> BaselineScore:
    """A constant answer is the best one for the scored targets, which favors the baseline."""
    targets = found.targets
    if found.answers is not None:
        most = np.bincount(targets[targets >= 0], minlength=1).max()
        return BaselineScore(baseline.name, accuracy=float(most / len(targets)))
    answers = targets.mean(0) if baseline.answers is None else baseline.answers[found.rows]
    errors = np.square(targets - answers, dtype=np.float64)
    return BaselineScore(baseline.name, loss=float(errors.mean()))


def _first_overflow(model: Scorer, examples: Examples, rows: Indices) -> int | None:
    """Bisects the shortest of these inputs for a prefix whose outputs are not finite."""
    if not len(rows):
        return None
    rows = rows[np.argsort(examples.lengths[rows], kind="stable")[:_OVERFLOWS_SEARCHED]]
    inputs = model_inputs(examples, rows)

    def overflows(length: int) -> bool:
        outputs = model.score([one[:length] for one in inputs]).float()
        return not has_answer(outputs, not examples.regression).all()

    shortest = len(inputs[0])
    return bisect_left(range(shortest), True, lo=min(1, shortest), key=overflows)


@torch.no_grad()
def _mistakes(
    model: Scorer, examples: Examples, found: Predictions, labels: Sequence[str]
) -> tuple[Mistake, ...]:
    """Returns the distinct whole inputs that were answered wrongly with the highest loss."""
    if found.answers is None or examples.per != "sequence":
        return ()
    wrong = np.flatnonzero((found.answers != found.targets) & ~np.isnan(found.losses))
    wrong = wrong[found.finite[wrong]]
    distinct: dict[bytes, int] = {}
    for at in wrong[np.argsort(-found.losses[wrong], kind="stable")]:
        distinct.setdefault(examples[found.rows[at]].tobytes(), at)
        if len(distinct) == _MISTAKES:
            break
    if not (worst := list(distinct.values())):
        return ()
    inputs, words = model_inputs(examples, found.rows[worst]), model.vocabulary
    likeliest = class_probabilities(model.score(inputs).cpu().double().numpy()).max(1)
    chances = np.nan_to_num(likeliest, nan=1).tolist()
    return tuple(
        Mistake(
            int(found.rows[at]),
            words.join(words.decode(one[:_SYMBOLS_KEPT])) if words else None,
            labels[found.targets[at]],
            labels[found.answers[at]],
            chance,
        )
        for at, one, chance in zip(worst, inputs, chances, strict=True)
    )
