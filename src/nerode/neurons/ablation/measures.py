"""One number for how well a model does under edits, of the kind that fits the model.

The metrics are those of `nerode.evaluate`, except for `squared_change`. This module runs the model
under edits and, where there are no targets, takes the intact model's answers for them. Every run
gives a point of a curve, so an overflow is scored too.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from typing import Any, Literal

import numpy as np
import torch

from nerode.base import Context, InputError, Ragged
from nerode.core import Edit, Scorer, Traceable, Transducer
from nerode.models import NextSymbolPredictor
from nerode.neurons.ablation.outputs import Inputs, Outputs, Transcripts
from nerode.training import (
    NO_TARGET,
    accuracy,
    has_multiword_targets,
    is_prose,
    losses,
    match_ids,
    next_symbols,
    perplexity,
    target_ids,
    text_scores,
)

Metric = Literal["accuracy", "perplexity", "bleu", "agreement", "squared_change"]
Score = Callable[[Sequence[Edit]], float]


@dataclass(frozen=True, eq=False)
class Measure:
    """Scores one model on fixed inputs, under any edits.

    Attributes:
        name: `agreement` is the fraction of answers that stay the intact model's, and stands in for
            accuracy where there are no labels. `squared_change` does so for regression.
    """

    name: Metric
    model: Traceable
    score: Score

    def __call__(self, edits: Sequence[Edit] = ()) -> float:
        return self.score(edits)

    @cached_property
    def intact(self) -> float:
        """The score without any edit."""
        return self.score(())


def rises_with_damage(metric: str) -> bool:
    """Says whether a higher value of a metric is a worse one."""
    return metric in ("perplexity", "squared_change")


def measure_for(
    model: Scorer,
    inputs: Inputs,
    targets: Sequence[Any] | None = None,
    *,
    cut: Collection[int] = (),
    context: Context | None = None,
) -> Measure:
    """Chooses perplexity for a language model, BLEU for a translator, and otherwise accuracy.

    Args:
        model: A `Traceable` model. It is left unchanged.
        inputs: Texts, sequences of symbols, or encoded inputs.
        targets: For each input: the number of its class; those of its tags; or a transducer's
            right output as text, or a list of several. A language model and a regression use
            none. Without them, any other model is compared with its own intact answers.
        cut: The indices of inputs whose text goes on, so that no end token is due after them.
        context: The limits of the analysis that this is a part of.
    """
    outputs = Outputs(model, inputs, "Ablation", context)
    if targets is not None and len(targets) != len(inputs):
        raise InputError(f"There are {len(inputs):,} inputs and {len(targets):,} targets.")
    if isinstance(model, Transducer):
        name, score = _of_transducer(model, outputs, targets)
    elif outputs.predictor is not None:
        name, score = "perplexity", _of_language_model(outputs, outputs.predictor, cut)
    elif outputs.regression and (targets is None or model.info.task):
        name, score = "squared_change", _squared_change(outputs)
    else:
        name = "agreement" if targets is None else "accuracy"
        score = _of_classifier(outputs, targets)
    return Measure(name, outputs.model, score)


def _of_classifier(outputs: Outputs, targets: Sequence[Any] | None) -> Score:
    right: Sequence[Any] = (
        outputs.answers(()) if targets is None else [np.atleast_1d(it) for it in targets]
    )
    for number, (one, classes) in enumerate(zip(outputs.inputs, right, strict=True), 1):
        count = 1 if outputs.per == "sequence" else len(one)
        if len(classes) != count or (count and np.asarray(classes).dtype.kind not in "iub"):
            raise InputError(
                f"Input {number} needs the numbers of {count:,} classes, and has "
                f"{np.asarray(classes).tolist()!r:.60}. Number them as the model's outputs."
            )
    wanted = np.concatenate(right).astype(float)
    wanted[wanted < 0] = np.nan  # It equals nothing, so that no answer is never right.
    return lambda edits: accuracy(list(chain(*outputs.answers(edits))), wanted)


def _of_language_model(
    outputs: Outputs, predictor: NextSymbolPredictor, cut: Collection[int]
) -> Score:
    """Has the targets of `evaluate`. Each line starts afresh, even where that joins them."""
    lines = Ragged.from_arrays([np.array(one, np.int32) for one in outputs.inputs])
    pieces = next_symbols(lines, predictor.symbols, predictor.stop, cut)
    if len(pieces) > len(lines):
        outputs = Outputs(outputs.model, pieces.tolist(), "Ablation", outputs.context)
    rows = (row[outputs.per != "prefix" :] for row in pieces.targets_by_input)
    targets = [torch.tensor(row[row != NO_TARGET], dtype=torch.long) for row in rows]

    def score(edits: Sequence[Edit]) -> float:
        nats, count = 0.0, 0
        for index, logits in outputs.logits(edits):
            wanted = targets[index]
            nats += float(losses(logits[: len(wanted)], wanted).sum())
            count += len(wanted)
        if not count:
            raise InputError("The inputs leave no token to predict. Give longer ones.")
        return perplexity(nats / count)

    return score


def _squared_change(outputs: Outputs) -> Score:
    intact = dict(outputs.logits(()))

    def score(edits: Sequence[Edit]) -> float:
        changes = [logits - intact[index] for index, logits in outputs.logits(edits)]
        return float(torch.cat(changes).double().square().mean())

    return score


def _of_transducer(
    model: Transducer, outputs: Outputs, targets: Sequence[Any] | None
) -> tuple[Metric, Score]:
    write = Transcripts(model, outputs.inputs, outputs.context)
    target, right = model.target, [[symbols] for symbols in write.intact]
    if targets is not None:
        several = ([one] if isinstance(one, str) else one for one in targets)
        right = [[tuple(target.tokenize(text)) for text in texts] for texts in several]
    if not all(right):
        raise InputError(f"Input {right.index([]) + 1} has no target. Give it at least one.")
    references = [[target.join(symbols) for symbols in allowed] for allowed in right]
    wanted = [target_ids(model, symbols) for symbols in chain(*right)]
    owners = [at for at, allowed in enumerate(right) for _ in allowed]
    lengths = [len(outputs.inputs[at]) for at in owners]
    groups = [list(rows) for _, rows in groupby(range(len(owners)), owners.__getitem__)]

    def exact(edits: Sequence[Edit]) -> float:
        written = [target_ids(model, symbols) for symbols in write(edits)]
        matches = match_ids(model, [written[at] for at in owners], wanted, lengths)
        return matches[[matches.nearest(rows) for rows in groups]].over_examples().full_sequence

    def bleu(edits: Sequence[Edit]) -> float:
        return text_scores([target.join(symbols) for symbols in write(edits)], references).bleu

    if targets is None:
        return "agreement", exact
    # An evaluation gives both. A curve has one, and exact match says more unless it is rare.
    by_bleu = has_multiword_targets(target, chain(*right)) and is_prose(target)
    return ("bleu", bleu) if by_bleu else ("accuracy", exact)
