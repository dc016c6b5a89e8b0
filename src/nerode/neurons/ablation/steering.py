"""Steering: holding one neuron at a chosen value, and seeing what changes in the output."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import isclose

import torch

from nerode.base import Context
from nerode.core import (
    Edit,
    Layout,
    Reach,
    Scorer,
    Transducer,
    answers_of,
    class_probabilities,
    unit_name,
)
from nerode.models import class_labels, output_labels
from nerode.neurons.ablation.curves import Unit, clamps, experiment
from nerode.neurons.ablation.outputs import Inputs, Outputs, Transcripts

_MOST_SHIFTS = 10
_MOST_CHANGES = 10
_ROUNDING = 1e-5  # An edited run takes another path through the network than an intact one.

_Answers = list[tuple[str, ...]]
_Shares = dict[str, float]


@dataclass(frozen=True)
class Shift:
    """How much weight one output had, intact and steered.

    That is a class's mean probability, a symbol's share of all that a transducer wrote, or a
    regression output's mean.
    """

    output: str
    before: float
    after: float


@dataclass(frozen=True)
class ChangedAnswer:
    """One input, by its index, with the model's answers intact and steered."""

    index: int
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True)
class Steering:
    """What holding one neuron at a value did.

    An answer is a class, a tag for each position, a language model's likeliest next token after
    each prefix, a transducer's output, or a regression's last values to three digits.

    Attributes:
        unit: The neuron, as in `layer0.h[5]`.
        experiment: A sentence that says who saw the value.
        inputs: How many were run.
        changed: The fraction of them with any change in the answer.
        shifts: The ten outputs that moved most, largest move first.
        examples: Up to ten inputs that changed, shortest first.
    """

    unit: str
    value: float
    experiment: str
    inputs: int
    changed: float
    shifts: tuple[Shift, ...]
    examples: tuple[ChangedAnswer, ...]


def steer(
    model: Scorer,
    inputs: Inputs,
    unit: str | Unit,
    value: float,
    *,
    on: Reach = "both",
    context: Context | None = None,
) -> Steering:
    """Runs a model with one neuron held at `value`, and compares it with the intact model.

    Args:
        model: A `Traceable` model. It is left unchanged.
        inputs: Texts, sequences of symbols, or encoded inputs.
        unit: A name such as `layer0.h[5]`, or a site and an index.
        value: What to hold it at, at every position.
        on: Who sees that: later steps (`recurrence`), the layers above (`output`) or `both`.
        context: The limits of the analysis that this is a part of.

    Raises:
        InputError: If the model is a black box, or has no such unit.
    """
    outputs = Outputs(model, inputs, "Steering", context)
    sites = outputs.model.sites
    if isinstance(unit, str):
        layout = Layout(sites)
        unit = layout.locate(layout.index(unit))
    said, edits = experiment(outputs.model, [unit], value, on), clamps(sites, [unit], value, on)
    if isinstance(model, Transducer):
        write = Transcripts(model, outputs.inputs, context)
        runs = [(written, _symbol_shares(written)) for written in (write(()), write(edits))]
    else:
        runs = [_classified(outputs, ()), _classified(outputs, edits)]
    (before, had), (after, has) = runs
    moved = (Shift(name, had.get(name, 0.0), has.get(name, 0.0)) for name in had | has)
    shifts = sorted(moved, key=lambda shift: -abs(shift.after - shift.before))[:_MOST_SHIFTS]
    changed = [index for index in range(len(before)) if before[index] != after[index]]
    shortest = sorted(changed, key=lambda index: len(outputs.inputs[index]))[:_MOST_CHANGES]
    return Steering(
        unit=unit_name(*unit),
        value=float(value),
        experiment=said,
        inputs=len(before),
        changed=len(changed) / len(before),
        shifts=tuple(
            shift for shift in shifts if not isclose(shift.after, shift.before, rel_tol=_ROUNDING)
        ),
        examples=tuple(ChangedAnswer(index, before[index], after[index]) for index in shortest),
    )


def _symbol_shares(written: _Answers) -> _Shares:
    counts = Counter(chain.from_iterable(written))
    total = counts.total()
    return {symbol: count / total for symbol, count in counts.items()}


def _classified(outputs: Outputs, edits: Sequence[Edit]) -> tuple[_Answers, _Shares]:
    model, predictor = outputs.model, outputs.predictor
    names = (
        output_labels(model) if outputs.regression else [*map(str, class_labels(model, predictor))]
    )
    answers: _Answers = [()] * len(outputs.inputs)
    total, rows = torch.zeros(len(names), dtype=torch.float64), 0
    for index, logits in outputs.logits(edits):
        if outputs.regression:
            last = logits[-1:].flatten().tolist()
            answers[index], weights = tuple(f"{it:.3g}" for it in last), logits
        else:
            answers[index] = tuple(names[answer] for answer in answers_of(logits).tolist())
            weights = torch.from_numpy(class_probabilities(logits.numpy()))
        total, rows = total + weights.sum(0), rows + len(logits)
    return answers, dict(zip(names, (total / max(rows, 1)).tolist(), strict=True))
