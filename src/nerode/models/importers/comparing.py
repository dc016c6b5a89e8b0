"""Telling whether two runs, or a model and its conversion, gave one answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_MAY_OVERFLOW = 30  # From this length on, a ReLU network's outputs need not be finite.


def agree(first: Tensor, second: Tensor, rounding: float = 2e-5) -> bool:
    """Compares results up to `rounding`, as a fraction of their largest value or of 1.

    Half precision is allowed its own coarser rounding, and whole numbers none. NaN equals NaN.
    """
    if first.shape != second.shape:
        return False
    if not first.is_floating_point() or not first.numel():
        return bool((first == second).all())
    slack = max(rounding, 4 * torch.finfo(first.dtype).eps)
    first, second = first.detach().double(), second.detach().double()
    scale = float(first.nan_to_num(0, 0, 0).abs().max().clamp(min=1))
    return torch.allclose(first, second, slack, slack * scale, equal_nan=True)


@dataclass(frozen=True)
class Tolerance:
    """How far a conversion's outputs may lie from those of its source.

    Unlike `agree`, it allows for a chaotic network, which amplifies rounding errors.

    Attributes:
        rounding: The fraction of the outputs' `size` that is always allowed.
        floor: The least size that outputs count as.
        chaos: The multiple of the drift that is allowed besides.
        limit: If given, a trial is left out where more than this fraction would be allowed.
    """

    rounding: float
    floor: float
    chaos: float
    limit: float | None = None

    def size(self, outputs: Tensor) -> Tensor:
        """Returns the largest magnitude along the last axis, or the floor."""
        return outputs.abs().amax(-1).clamp(min=self.floor)

    def allowed(self, outputs: Tensor, drift: Tensor | None = None) -> Tensor:
        """Returns each row's largest gap. `drift` is how other rounding moves the conversion."""
        amplified = 0 if drift is None else self.chaos * drift.abs().max()
        return self.rounding * self.size(outputs) + amplified

    def is_too_loose(self, outputs: Tensor, drift: Tensor) -> bool:
        """Tells whether the drift allows so much that agreement would show nothing."""
        if self.limit is None:
            return False
        return not (self.allowed(outputs, drift) <= self.limit * self.size(outputs)).all()


@dataclass(frozen=True)
class Trial:
    """A batch of equally long inputs, and what the source gives for it.

    Attributes:
        inputs: As the conversion takes them.
        expected: A row for each input, or one for the batch. Each is judged by its own size.
    """

    inputs: Any
    expected: Tensor

    @property
    def length(self) -> int:
        """The number of steps in each input."""
        return len(self.inputs[0])


def trial_values(rows: int, length: int, features: int) -> Tensor:
    """Draws repeatable real-valued inputs for a `Trial`. There must be at least two rows."""
    values = torch.randn(rows, length, features, generator=torch.Generator().manual_seed(length))
    # Some models take steps of zeros for padding.
    values[0, (length + 1) // 2 :], values[1, : length // 2] = 0, 0
    return values


def trial_ids(rows: int, length: int, symbols: int) -> Tensor:
    """As `trial_values`, for at least three rows of ids."""
    ids = torch.randint(symbols, (rows, length), generator=torch.Generator().manual_seed(length))
    # A model that treats an id specially, as in x != 0, picks one of the first or the last.
    ids[0], ids[1], ids[2] = 0, symbols - 1, ids[2] % 4
    return ids


class Mismatch(Exception):
    """Our conversion does not reproduce its source. The message follows 'because'.

    Attributes:
        length: That of the inputs on which their values differ, or else 0.
    """

    def __init__(self, message: str, length: int = 0) -> None:
        super().__init__(message)
        self.length = length


def check(
    run: Callable[[Any], Tensor],
    nudged: Callable[[Any], Tensor],
    trials: Iterable[Trial],
    tolerance: Tolerance,
    *,
    source: str,
    failure: str,
) -> str:
    """Compares a conversion with its source, and says what was compared.

    Args:
        run: Our conversion, which gives rows like those that are expected.
        nudged: The same with other rounding, which shows how much a network amplifies that.
        trials: The inputs, with the source's answers.
        tolerance: How far they may differ.
        source: What messages call the source.
        failure: How the message of a mismatch starts.

    Raises:
        Mismatch: If they differ by more than rounding explains, or nothing could be compared.
    """
    count, reached = 0, 0
    for trial in trials:
        ours, theirs, length = run(trial.inputs), trial.expected, trial.length
        if ours.shape != theirs.shape:
            raise Mismatch(f"{failure} ({ours.shape[1]} outputs against {theirs.shape[1]})")
        kept = ours.isfinite().all(1) | (length < _MAY_OVERFLOW)
        if not kept.any():
            continue
        ours, theirs = ours[kept], theirs[kept]
        gap, allowed = (ours - theirs).abs().amax(1), tolerance.allowed(theirs)
        if tolerance.limit or not (gap < allowed).all():
            drift = nudged(trial.inputs)[kept] - ours
            if tolerance.is_too_loose(ours, drift):
                continue
            allowed = tolerance.allowed(theirs, drift)
        if not (gap < allowed).all():  # Strictly less, so that an infinite gap never passes.
            raise Mismatch(f"{failure} (they differ by {gap.max():.2g} at length {length})", length)
        count, reached = count + len(trial.inputs) - int((~kept).sum()), max(reached, length)
    if not count:
        raise Mismatch(f"{source} gave no finite and stable output to compare with")
    return f"It matches {source} on {count} inputs of up to {reached} steps."
