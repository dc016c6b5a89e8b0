"""Scoring many inputs, and reading classes off the logits."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from nerode.base import Context, InputError
from nerode.core.batching import Encoded, similar_lengths
from nerode.core.contracts import Scorer, Traceable, require
from nerode.core.cost import steps_between_checks
from nerode.core.edit import Edit

Logits = TypeVar("Logits", Tensor, np.ndarray)

Per = Literal["sequence", "position", "prefix"]
"""What has a target: the whole input, each position, or each prefix from the empty one."""


@torch.no_grad()
def scores(
    model: Scorer, inputs: Sequence[Encoded], context: Context, *, source: bool = False
) -> Tensor:
    """Scores any number of inputs, and checks the context between batches.

    With `source`, the user's own model scores them, where this one is a conversion of it.
    """
    score, found = (
        model.score_source if source else model.score,
        torch.zeros(len(inputs), model.outputs),
    )
    for rows in similar_lengths(inputs, steps_between_checks(model, head=True)):
        context.check()
        logits = score([inputs[row] for row in rows]).cpu()
        found = found.to(torch.promote_types(found.dtype, logits.dtype))
        found[rows] = logits.to(found)
    return found


@torch.no_grad()
def logits_per(
    model: Scorer, inputs: Sequence[Encoded], per: Per, edits: Sequence[Edit] | None = None
) -> list[Tensor]:
    """Runs one batch, and returns each input's logits, a row for each answer.

    With `edits`, even an empty list, the model runs as it does when traced, and so rounds alike.
    """
    traced = None if edits is None else require(model, Traceable, "An edit")

    def whole(batch: Sequence[Encoded]) -> Tensor:
        return traced.record(batch, edits or (), ())[0] if traced else model.score(batch)

    if per == "sequence":
        return list(whole(inputs).split(1))
    rows = traced.position_logits(inputs, edits or ()) if traced else model.position_logits(inputs)
    if per == "position":
        return rows
    first = whole([inputs[0][:0]])
    return [torch.cat([first.to(one), one]) for one in rows]


def answers_of(logits: Logits) -> Logits:
    """Returns the class along the last axis. One logit is positive for the second of two."""
    return (logits[..., 0] > 0) * 1 if logits.shape[-1] == 1 else logits.argmax(-1)


def classes_of(logits: Logits) -> Logits:
    """As `answers_of`, with -1 for a row that has no answer."""
    library: Any = torch if isinstance(logits, Tensor) else np
    return library.where(has_answer(logits, True), answers_of(logits), -1)


def has_answer(outputs: Logits, classifies: bool) -> Logits:
    """Says which rows are finite, but for a logit of minus infinity, which rules a class out."""
    library: Any = torch if isinstance(outputs, Tensor) else np
    if classifies:  # The maximum keeps any NaN.
        return library.isfinite(library.amax(outputs, -1))
    return library.isfinite(outputs).all(-1)


def class_scores(logits: np.ndarray) -> np.ndarray:
    """Gives rows of a single logit the first class that it implies."""
    return np.pad(logits, ((0, 0), (1, 0))) if logits.shape[1] == 1 else logits


def class_probabilities(logits: np.ndarray) -> np.ndarray:
    """Turns (rows, outputs) logits into (rows, classes) probabilities."""
    return torch.from_numpy(class_scores(logits)).softmax(1).numpy()


def class_count(model: Scorer) -> int:
    """Returns how many classes its outputs stand for. One logit has two."""
    return max(model.outputs, 2)


def may_classify(model: Scorer) -> bool:
    """Whether it gives each input a class, or has no known task."""
    return model.info.task in (None, "classifier", "acceptor")


def has_two_classes(model: Scorer) -> bool:
    """Whether the model sorts whole inputs into two classes, as is assumed if it does not say."""
    return class_count(model) == 2 and may_classify(model)


def may_label(model: Scorer) -> bool:
    """Whether its outputs may choose a class: that of the input, or of its last symbol."""
    return may_classify(model) or model.info.task == "tagger"


def gives_verdicts(model: Scorer) -> bool:
    """Whether it reads as an acceptor: it `has_two_classes`, or its last tag is one of two."""
    return class_count(model) == 2 and may_label(model)


def check_acceptor(model: Scorer, remedy: str) -> None:
    """Refuses a model unless it `gives_verdicts`."""
    if not gives_verdicts(model):
        raise InputError(f"{why_no_verdicts(model)} {remedy}")


def why_no_verdicts(model: Scorer) -> str:
    """Says in a sentence what keeps a model from being an acceptor."""
    if may_label(model):
        return f"This model has {model.outputs:,} outputs, and an acceptor has one or two."
    return f"This model's task is {model.info.task}, so it does not accept or reject."


def check_reads_inputs(model: Scorer) -> None:
    """Refuses a model that may read only the empty input, which only `evaluate` can use."""
    if model.info.max_length == 0:
        raise InputError("With --max-length 0 there is no input to try. Raise it, or leave it out.")
