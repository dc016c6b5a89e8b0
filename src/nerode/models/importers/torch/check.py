"""The trials on which a conversion is checked against the user's own forward pass."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import torch
from torch import Tensor

from nerode.base import InputError
from nerode.core import Encoded
from nerode.models.importers.comparing import (
    Mismatch,
    Tolerance,
    Trial,
    check,
    trial_ids,
    trial_values,
)
from nerode.models.importers.torch.arguments import RECURRENT
from nerode.models.importers.torch.black_box import ModuleSource

LENGTHS = (2, 3, 1, 0, 4, 5, 8, 13, 34, 89, 300)
LONG = 2100
"""Past the lengths at which modules commonly stop reading, such as 400, 512 and 2048."""

_ROWS, _POSITIONS = 8, 8
_MOST_WORK, _FEWEST_STEPS = 2**31, 64  # Steps times weights: about a second for all rows.
TOLERANCE = Tolerance(rounding=5e-5, floor=0.2, chaos=50)

Score = Callable[[Sequence[Encoded]], Tensor]
ByPosition = Callable[[Sequence[Encoded]], list[Tensor]]


def check_forward(
    score: Score,
    nudged: Score,
    source: ModuleSource,
    subject: str,
    tolerance: Tolerance = TOLERANCE,
    longest: int = LONG,
) -> str:
    """Runs `check` on logits, for inputs of up to `longest` steps. `subject` names our side."""

    def scaled(logits: Score) -> Score:
        return lambda inputs: source.scale.from_logits(logits(inputs)).cpu().double()

    return check(
        scaled(score),
        scaled(nudged),
        _trials(source, longest),
        tolerance,
        source=source.forward.subject,
        failure=f"{subject} do not reproduce its forward pass",
    )


def check_positions(
    logits: ByPosition, nudged: ByPosition, source: ModuleSource, subject: str
) -> None:
    """Runs `check` on the logits at every position, where the forward pass gives those.

    Code that decodes or smooths tags may leave the last position as it is.
    """
    if not source.forward.positions:
        return
    inputs = max(_samples(source, _POSITIONS), key=lambda it: len(it[0]))
    if (theirs := source.position_logits(inputs)) is None:
        return

    def scaled(rows: list[Tensor]) -> Tensor:
        return source.scale.from_logits(torch.cat(rows)).cpu().double()

    if (expected := scaled(theirs)).isfinite().all():
        check(
            lambda inputs: scaled(logits(inputs)),
            lambda inputs: scaled(nudged(inputs)),
            [Trial(inputs, expected)],
            TOLERANCE,
            source=source.forward.subject,
            failure=f"{subject} do not reproduce its forward pass before the last position",
        )


def longest_checked(source: ModuleSource) -> int:
    """Returns the length of the longest input to try. Large recurrent layers get a shorter one."""
    layers = (it for it in source.forward.module.modules() if isinstance(it, RECURRENT))
    weights = sum(it.numel() for layer in layers for it in layer.parameters())
    return min(source.longest or LONG, LONG, max(_MOST_WORK // max(weights, 1), _FEWEST_STEPS))


def with_lengths(source: ModuleSource) -> ModuleSource:
    """Finds the lengths that the forward pass takes. A table of positions limits them, for one."""
    forward, tokens = source.forward, source.tokens
    known = forward.shortest - (sum(tokens.fed_frame) if tokens else 0)
    if forward.fixed:
        return replace(source, shortest=known, longest=known)

    def runs(length: int) -> bool:
        try:
            source.returned([[0] * length] if tokens else list(forward.sample(1, length)))
        except InputError:
            return False
        return True

    shortest = 1 if runs(1) else bisect_left(range(known), True, 2, key=runs)
    if runs(most := max(longest_checked(source), known)):
        return replace(source, shortest=shortest)
    longest = bisect_left(range(most), True, known, key=lambda it: not runs(it)) - 1
    return replace(source, shortest=shortest, longest=longest)


def _trials(source: ModuleSource, longest: int) -> Iterator[Trial]:
    for inputs in _samples(source, longest):
        try:
            theirs = source.returned(inputs).cpu().double()
        except InputError as error:
            if (length := len(inputs[0])) < source.shortest:
                continue
            raise Mismatch(
                f"its forward pass fails at length {length}, unlike its layers"
            ) from error
        # Where the forward pass overflows, there is nothing to compare.
        if (finite := theirs.isfinite().all(1)).any():
            yield Trial(list(compress(inputs, finite.tolist())), theirs[finite])


def _samples(source: ModuleSource, longest: int) -> Iterator[list[Encoded]]:
    most = max(min(longest_checked(source), longest), source.shortest)
    lengths = [it for it in LENGTHS if it < most and (it >= source.shortest or not it)]
    for length in [most] if source.forward.fixed else [*lengths, most]:
        if source.tokens is None:
            yield list(trial_values(_ROWS, length, source.forward.width))
        else:
            yield trial_ids(_ROWS, length, len(source.tokens.rows)).tolist()
    if source.tokens is not None and source.forward.batched and source.shortest <= 2:
        ids = torch.arange(min(len(source.tokens.rows), 2048))
        yield torch.stack([ids, ids.flip(0)], 1).tolist()
