"""Two networks that read real values: their outputs and their regimes, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import torch

from nerode.base import Context, Format, InputError, Ragged, Result, Status
from nerode.core import (
    Encoded,
    Recurrent,
    Scorer,
    answers_of,
    check_reads_inputs,
    growing_batches,
    has_answer,
    scores,
)
from nerode.dynamics import Regime, find_regimes
from nerode.models import gives_classes, output_labels
from nerode.training import InputSample, sample_for
from nerode.workflows.comparison.alignment import Alignment
from nerode.workflows.settings import CompareSettings

_INPUTS, _BATCH, _TRACED_STEPS, _TRACED_OUTPUTS = 512, 32, 300, 3
# Outputs that differ by less than this fraction of their size differ only by rounding.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class OutputGap:
    """How one output differs, over the inputs.

    Attributes:
        difference: The root mean square, and `largest` the largest absolute one.
        spread: The standard deviation of the first network's output.
        correlation: None if either is constant.
    """

    name: str
    difference: float
    largest: float
    spread: float
    correlation: float | None


@dataclass(frozen=True)
class Behavior:
    """One network's regime under one constant input."""

    condition: str
    regime: Regime
    period: float | None
    lyapunov: float


@dataclass(frozen=True)
class SeriesComparison(Result):
    """How two real-valued networks differ.

    Attributes:
        status: `different`, `no_difference_found` or `interrupted`.
        inputs: How many were compared.
        not_finite: On how many others either network's outputs are not finite.
        each_step: Whether they answer at each step and were compared there, or after the last.
        agreement: The fraction on which two classifiers give the same class.
        traces: Each network's [step][output] values on the input where they differ most.
        regimes: Each network's, empty if it cannot be stepped.
        within_rounding: Whether the outputs differ only by rounding. None in an older file.
        only_one_finite: Of `not_finite`, those on which an output is finite in only one network.
        traced_from: The step at which `traces` begin.
        traced_outputs: The outputs in `traces`. In an older file it is empty, for the first few.
    """

    names: tuple[str, str]
    data: str
    inputs: int
    not_finite: int
    outputs: tuple[OutputGap, ...]
    agreement: float | None
    traces: tuple[list[list[float]], ...] = field(repr=False)
    regimes: tuple[tuple[Behavior, ...], ...]
    within_rounding: bool | None = None
    only_one_finite: int = 0
    each_step: bool = False
    traced_from: int = field(default=0, repr=False)
    traced_outputs: tuple[int, ...] = field(default=(), repr=False)

    _view = "nerode.workflows.comparison.view.series:report"

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.series_comparison", 1, cls)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the run. The figures are then for the inputs so far."""
        return self.status is Status.INTERRUPTED


@torch.no_grad()
def compare_series(
    models: tuple[Scorer, Scorer], names: tuple[str, str], given: CompareSettings, context: Context
) -> SeriesComparison:
    """Runs both on the same inputs, and holds the same constant inputs."""
    first, second = models
    for model in models:
        check_reads_inputs(model)
    widths = {it.info.features for it in models} - {None}
    if len(widths) > 1 or first.outputs != second.outputs:
        shapes = [f"{it.info.features} features to {it.outputs} outputs" for it in models]
        raise InputError(f"One maps {shapes[0]}, and the other {shapes[1]}. Give two of one task.")
    data = None if isinstance(given.data, tuple) and not given.data else given.data
    sample = sample_for(first, data, given.seed, _INPUTS, given.file_options, context)
    longest = second.info.bounded(first.info.bounded(max(map(len, sample.inputs))))
    inputs = [it[-longest:] for it in sample.inputs]
    aligned = Alignment.of(first, second).in_first_order
    each_step = all(it.info.has_step_outputs for it in models)
    answers = _outputs(models, inputs, each_step, context)
    both = np.stack([answers.values[:, 0], aligned(answers.values[:, 1])])
    classes = all(map(gives_classes, models))
    unanswered = ~has_answer(both, classes).all(0)
    not_finite = np.unique(answers.rows[unanswered])
    kept = np.flatnonzero(~np.isin(answers.rows, not_finite))
    if not len(kept):
        raise InputError("An output is not finite on every input. Check the weights and the data.")
    # A class that is ruled out counts as just below every other, which keeps the gaps finite.
    lowest = float(both[np.isfinite(both)].min()) - 1
    one, other = both[:, kept].clip(min=lowest)
    lopsided = unanswered & (np.isfinite(both[0]) != np.isfinite(both[1])).any(1)
    only_one_finite = len(np.unique(answers.rows[lopsided]))
    gaps = np.abs(one - other)
    row = gaps.max(1).argmax()
    worst = inputs[answers.rows[kept[row]]]
    traced_from = _traced_from(worst, answers.positions[kept[row]] if each_step else len(worst))
    traced = sorted(np.argsort(-gaps[row], kind="stable")[:_TRACED_OUTPUTS].tolist())
    ours, theirs = (_trace(it, worst, traced_from, lowest) for it in models)
    regimes = [
        context.attempt(f"Finding the regimes of {name}", partial(_regimes, it, sample), share=part)
        for name, it, part in zip(names, models, (0.5, 1.0), strict=True)
    ]
    # An output near zero is as exact as the others, but a large one excuses no small one.
    sizes = np.abs(one).mean(0).clip(min=1).clip(max=np.abs(one).mean())
    same = not only_one_finite and (gaps <= _ROUNDING * (sizes + np.abs(other))).all()
    labels = output_labels(first)[-first.outputs :]
    verdict = Status.NO_DIFFERENCE_FOUND if same else Status.DIFFERENT
    return SeriesComparison(
        status=Status.INTERRUPTED if context.interrupted else verdict,
        names=names,
        data=sample.name,
        inputs=len(answers) - len(not_finite),
        not_finite=len(not_finite),
        outputs=tuple(map(_gap, labels, one.T, other.T)),
        agreement=float((answers_of(one) == answers_of(other)).mean()) if classes else None,
        traces=tuple(it[:, traced].tolist() for it in (ours, aligned(theirs))),
        regimes=tuple(it or () for it in regimes),
        within_rounding=bool(same),
        only_one_finite=only_one_finite,
        each_step=each_step,
        traced_from=traced_from,
        traced_outputs=tuple(traced),
        notes=sample.notes,
    )


def _outputs(
    models: Sequence[Scorer], inputs: Sequence[Encoded], each_step: bool, context: Context
) -> Ragged:
    """Returns each input's (answers, models, outputs) values. A limit leaves the first batch."""

    def answered(model: Scorer, batch: Sequence[Encoded], part: Context) -> Sequence[torch.Tensor]:
        part.check()
        if each_step:
            return model.source_position_logits(batch)
        return scores(model, batch, part, source=True).split(1)

    def scored(batch: Sequence[Encoded], part: Context) -> list[np.ndarray]:
        found = zip(*(answered(it, batch, part) for it in models), strict=True)
        return [np.stack([it.cpu().double() for it in both], 1) for both in found]

    batches = growing_batches(inputs, _BATCH, _BATCH)
    parts = [scored(next(batches), Context())]
    title = "Comparing on all the inputs"
    context.attempt(title, lambda part: parts.extend(scored(it, part) for it in batches), share=0.4)
    return Ragged.from_arrays([one for part in parts for one in part])


def _traced_from(values: Encoded, step: int) -> int:
    """Returns the first of the traced steps, which lie around this one."""
    return max(min(int(step) - _TRACED_STEPS // 2, len(values) - _TRACED_STEPS), 0)


def _trace(model: Scorer, values: Encoded, first: int, lowest: float) -> np.ndarray:
    """Returns the outputs from step `first` on, having read the input from its start."""
    steps = range(len(values))[first : first + _TRACED_STEPS]
    if isinstance(model, Recurrent) or model.info.has_step_outputs:
        found = model.position_logits([values])[0][steps.start : steps.stop]
    else:  # Its `position_logits` may look ahead, and then does not end in its answer.
        found = model.score([values[: end + 1] for end in steps])
    return found.nan_to_num(neginf=lowest).cpu().double().numpy()


def _gap(name: str, one: np.ndarray, other: np.ndarray) -> OutputGap:
    gaps = np.abs(one - other)
    correlation = float(np.corrcoef(one, other)[0, 1]) if one.std() and other.std() else None
    mean = float(np.sqrt(np.square(gaps).mean()))
    return OutputGap(name, mean, float(gaps.max()), float(one.std()), correlation)


def _regimes(model: Scorer, sample: InputSample, context: Context) -> tuple[Behavior, ...]:
    found = find_regimes(model, sample, context) if isinstance(model, Recurrent) else ()
    return tuple(Behavior(it.name, it.regime, it.period, it.lyapunov) for it in found)
