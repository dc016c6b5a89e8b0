"""Running a model on examples, and how it did on each target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from nerode.base import Indices
from nerode.core import (
    Scorer,
    answers_of,
    full_precision,
    has_answer,
    logits_per,
    steps_per_batch,
)
from nerode.models import Network
from nerode.training.datasets.examples import UNKNOWN_LABEL, Examples
from nerode.training.evaluation.metrics import accuracy
from nerode.training.evaluation.parallel_arrays import ParallelArrays
from nerode.training.evaluation.result import (
    ClassScore,
    LengthScore,
)
from nerode.training.loss import losses, outputs_of

_MOST_LENGTHS = 64
_BINS = 20
# An id in a Python list takes as much room as this many float32 values.
_ID_WIDTH = 10
_NO_ANSWER = -3

Run = Callable[[Indices], Tensor]
"""Gives a row of outputs for each target of these examples, in the order of `Examples.batch`."""


@dataclass(frozen=True, eq=False)
class Predictions(ParallelArrays):
    """How a model did on each target.

    Attributes:
        rows: The input that the target belongs to.
        lengths: The length of the input that the target belongs to.
        losses: NaN where the model has no output for the label.
        finite: Whether the outputs give an answer. Some classes' logits may be minus infinity.
        answers: The class chosen, or `_NO_ANSWER`. None for regression.
    """

    rows: Indices
    lengths: NDArray[np.int64]
    targets: NDArray[Any]
    losses: NDArray[np.float32]
    finite: NDArray[np.bool_]
    answers: NDArray[np.int64] | None

    def accuracy(self, where: Any = slice(None)) -> float | None:
        """The fraction of targets predicted correctly. None for regression, or without any."""
        if self.answers is None or not len(self.answers[where]):
            return None
        return accuracy(self.answers[where], self.targets[where])

    def loss(self, where: Any = slice(None)) -> float | None:
        """The mean loss on the labels that the model knows, or None if it is not finite."""
        chosen = self.losses[where]
        if self.answers is not None:
            chosen = chosen[self.targets[where] != UNKNOWN_LABEL]
        mean = float(chosen.mean(dtype=np.float64)) if len(chosen) else math.nan
        return mean if math.isfinite(mean) and self.finite[where].all() else None

    def target_entropy(self) -> float:
        """The loss of a model that knows only how often each class occurs among the targets."""
        shares = np.unique(self.targets, return_counts=True)[1] / len(self.targets)
        return float(-shares @ np.log(shares))

    def r_squared(self) -> float | None:
        """For regression, the fraction of the targets' variance that the outputs explain."""
        loss = self.loss()
        if self.answers is not None or loss is None:
            return None
        variance = float(self.targets.var(0, dtype=np.float64).mean())
        return 1 - loss / variance if variance else None

    def by_length(self, trained: tuple[int, int] | None) -> tuple[LengthScore, ...]:
        """Scores each length, or where there are many, ranges of about equal size."""
        starts: NDArray[Any] = np.unique(self.lengths)
        if len(starts) > _MOST_LENGTHS:
            starts = np.quantile(self.lengths, np.arange(_BINS) / _BINS, method="lower")
            starts = np.union1d(starts, [trained[0], trained[1] + 1] if trained else starts)
        scores = []
        for low, high in pairwise([*starts, math.inf]):
            where = (self.lengths >= low) & (self.lengths < high)
            if where.any():
                lengths = self.lengths[where]
                first, last = int(lengths.min()), int(lengths.max())
                inside = None if trained is None else trained[0] <= first <= trained[1]
                measures = self.accuracy(where), self.loss(where)
                broken = int(np.count_nonzero(~self.finite[where]))
                scores.append(LengthScore(first, last, len(lengths), *measures, inside, broken))
        return tuple(scores)

    def by_class(self, labels: Sequence[str]) -> tuple[ClassScore, ...]:
        """Scores each class that occurs or is answered."""
        assert self.answers is not None
        right = self.targets[self.answers == self.targets]
        counts = (
            np.bincount(classes[classes >= 0], minlength=len(labels)).tolist()
            for classes in (self.targets, self.answers, right)
        )
        return tuple(
            ClassScore(label, count, _share(hits, count), _share(hits, answered))
            for label, count, answered, hits in zip(labels, *counts, strict=True)
            if count or answered
        )

    def by_label(self, labels: Sequence[str]) -> tuple[ClassScore, ...]:
        """Scores each label of a multi-label model, whose targets go through them in turn."""
        assert self.answers is not None
        true, given = ((it == 1).reshape(-1, len(labels)) for it in (self.targets, self.answers))
        counts = (it.sum(0).tolist() for it in (true, given, true & given))
        return tuple(
            ClassScore(label, count, _share(hits, count), _share(hits, answered))
            for label, count, answered, hits in zip(labels, *counts, strict=True)
        )


def run_network(network: Network, examples: Examples, check: Callable[[], None]) -> Predictions:
    """Runs a network in training, which is in eval mode, and calls `check` before each batch."""
    architecture, device = network.architecture, network.rows.device
    width = max(
        architecture.embedding_size or architecture.input_size,
        architecture.outputs,
        *(layer.width for layer in architecture.layers),
    )

    def run(rows: Indices) -> Tensor:
        check()
        return outputs_of(network, examples.batch(rows, device), examples.per)

    with full_precision(device):
        return predict(run, examples, width)


def run_model(model: Scorer, examples: Examples, scales: Sequence[float] = ()) -> Predictions:
    """Runs any model. With `scales`, each loss is a row: that of the outputs times each scale."""

    def run(rows: Indices) -> Tensor:
        inputs = model_inputs(examples, rows)
        chosen = examples.batch(rows, torch.device("cpu")).chosen
        if chosen is None:
            return model.score(inputs)
        return pad_sequence(logits_per(model, inputs, examples.per), batch_first=True).cpu()[chosen]

    # The model sizes its own batches. These bound the inputs and outputs that are held here.
    outputs = 0 if examples.per == "sequence" else model.outputs
    width = max(outputs, model.info.features or 0, _ID_WIDTH)
    return predict(run, examples, width, scales, by_label=model.info.task == "multilabel")


def model_inputs(examples: Examples, rows: Indices) -> list[Any]:
    """Returns these inputs as `score` reads them."""
    if examples.values.ndim == 2:
        return [torch.tensor(examples[row]) for row in rows]
    return examples.take(rows).tolist()


@torch.no_grad()
def predict(
    run: Run,
    examples: Examples,
    width: int,
    scales: Sequence[float] = (),
    *,
    by_label: bool = False,
) -> Predictions:
    """Runs a model over the examples, in batches sized for activations of this width.

    With `by_label`, each output is a verdict with a target of its own.
    """
    parts, classifies = [], by_label or not examples.regression
    for rows in examples.sorted_batches(steps_per_batch(4 * width)):
        _, _, targets, chosen = examples.batch(rows, torch.device("cpu"))
        outputs = run(rows).to("cpu", torch.float32)
        owners = rows if chosen is None else rows.repeat(chosen.sum(1).numpy())
        if by_label:
            owners = owners.repeat(outputs.shape[1])
            outputs, targets = outputs.reshape(-1, 1), targets.flatten().long()
        finite, answers = has_answer(outputs, classifies), None
        if classifies:
            best = answers_of(outputs)
            answers = best.where(finite, _NO_ANSWER).numpy()
        scaled = [_losses(outputs * scale, targets) for scale in scales]
        each = torch.stack(scaled, 1) if scaled else _losses(outputs, targets)
        lengths = examples.lengths[owners]
        parts.append(
            Predictions(owners, lengths, targets.numpy(), each.numpy(), finite.numpy(), answers)
        )
    return Predictions.joined(parts)


def _losses(outputs: Tensor, targets: Tensor) -> Tensor:
    if targets.is_floating_point():
        return losses(outputs, targets)
    return losses(outputs, targets.clamp(min=0)).where(targets != UNKNOWN_LABEL, math.nan)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
