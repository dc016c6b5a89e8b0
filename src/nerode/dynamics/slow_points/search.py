"""Fixed points and slow points under a constant input, each with its own verdict."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nerode.base import (
    Context,
    InputError,
    LimitReached,
    RunSettings,
    errors_in,
    option,
    remedy_for,
    takes,
)
from nerode.core import Recurrent, Scorer
from nerode.dynamics.arrays import Array, array
from nerode.dynamics.no_input import Constant, NoInput, choose_no_input, input_width, named_input
from nerode.dynamics.preparation import Setup
from nerode.dynamics.running import DENSE_UP_TO, Runner
from nerode.dynamics.settings import MOST_STARTS
from nerode.dynamics.slow_points.modes import (
    Modes,
    decay_time,
    each_jacobian,
    estimated_modes,
    modes_of,
)
from nerode.dynamics.slow_points.solver import Anderson, Descent
from nerode.training import drawn_sample, sample_for

STARTS = 512
_EIGENVECTOR_BYTES = 2**28
# Eigenvalues this close to modulus 1 cannot be told from it in float32.
_MARGIN = 1e-5
# A step has a kink where a nudge this small changes an entry of its Jacobian by this much.
_NUDGE, _KINK = 1e-4, 0.02
# The rest of a time limit is kept for the eigenvalues.
_SOLVER_SHARE = 0.6


class Verdict(StrEnum):
    """What a search ended at."""

    FIXED = "fixed"
    SLOW = "slow"
    """The state moves there, but barely."""
    FAILED = "failed"
    """The search did not reach a slow point, and the point says nothing about the network."""


class Stability(StrEnum):
    """What the linearized step does to a small deflection."""

    STABLE = "stable"
    MARGINAL = "marginal"
    """No mode grows, and some mode neither grows nor decays."""
    SADDLE = "saddle"
    UNSTABLE = "unstable"
    """Every mode grows."""


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """Where one or more searches ended.

    Attributes:
        speed: |F(h, x) - h|^2 / 2.
        unstable_modes: How many eigenvalues have a modulus above 1.
        timescale: That of the slowest mode, in steps. None if that mode does not decay.
        starts: How many searches ended here.
        state: The whole flat state.
        outputs: The model's outputs there.
    """

    verdict: Verdict
    speed: float
    stability: Stability
    unstable_modes: int
    timescale: float | None
    starts: int
    state: Array = field(repr=False)
    outputs: Array = field(repr=False)
    modes: Modes = field(repr=False)


@dataclass(frozen=True, eq=False)
class FixedPoints:
    """The ends of all searches, duplicates merged and the slowest first.

    Attributes:
        starts: How many searches were made.
        unfinished: How many had not converged at the limit on steps or time.
        remedy: What to try, if no point is fixed or some search is unfinished.
    """

    points: tuple[FixedPoint, ...] = field(repr=False)
    no_input: NoInput
    starts: int
    unfinished: int
    remedy: str | None

    @property
    def fixed(self) -> tuple[FixedPoint, ...]:
        """The points whose verdict is fixed."""
        return tuple(point for point in self.points if point.verdict is Verdict.FIXED)

    @property
    def counts(self) -> Counter[Stability]:
        """How many of the fixed points have each stability."""
        return Counter(point.stability for point in self.fixed)


class SearchSettings(RunSettings):
    """The options of `fixed_points`."""

    starts: Any = option(
        STARTS,
        "States of shape (starts, state), or how many to draw. Half of those drawn are visited on "
        "`data`, and half lie between two such, which is where saddles are.",
        hidden=True,
    )
    data: Any = option(
        None, "A file, a built-in task or inputs. Default: as in `analyze`.", hidden=True
    )
    no_input: Any = option(None, "The constant input. Default: as in `analyze`.", hidden=True)
    tolerance: float = option(1e-10, "A point of at most this speed is fixed.", hidden=True, gt=0)
    slow: float = option(1e-4, "Any other of at most this speed is slow.", hidden=True, ge=0)
    merge: float = option(
        1e-3, "Points this close, as a root mean square over units, are one.", hidden=True, ge=0
    )
    max_steps: int = option(100, "The most solver steps in one search.", hidden=True, ge=0)
    eigenvectors: int | None = option(
        None,
        "For how many modes of each point to keep them. Default: as many as fit in 256 MB.",
        hidden=True,
        ge=0,
    )


@takes(SearchSettings, positional=["starts"], without=["seconds"])
@torch.no_grad()
def fixed_points(
    model: Scorer, settings: SearchSettings, *, context: Context | None = None
) -> FixedPoints:
    """Searches the whole state for points that a constant input leaves where they are.

    Args:
        model: A `Recurrent` model. It is left unchanged.
        context: The limits of the analysis that this is a part of.

    Returns:
        Every distinct end point, those that failed included.

    Raises:
        InputError: If the model is not recurrent, or a start or the input does not fit it.
    """
    starts, data, no_input = settings.starts, settings.data, settings.no_input
    runner = Runner(model, context or Context(seed=settings.seed))
    if not isinstance(starts, int):
        given = checked_states(runner.model, starts, "starts")
        if no_input is not None and (data is None or input_width(runner.model)):
            constant = named_input(runner.model, no_input)
        else:
            constant = choose_no_input(runner, sample_for(model, data), no_input)
        return search(runner, given, constant, settings)
    if not 1 <= starts <= MOST_STARTS:
        raise InputError(f"starts is {starts}. Give a number from 1 to {MOST_STARTS:,}.")
    setup = Setup(runner, sample_for(model, data, settings.seed), no_input, starts)
    return search(runner, drawn_starts(setup, starts), setup.no_input, settings)


def search(
    runner: Runner, starts: Tensor, constant: NoInput, options: SearchSettings
) -> FixedPoints:
    """As `fixed_points`, with everything chosen. At a time limit it keeps the slowest points."""
    x, size, tolerance = constant.like(starts), runner.size, options.tolerance
    # Going past the tolerance brings the searches that end at one point close enough to merge.
    solver = (Descent if size <= DENSE_UP_TO else Anderson)(runner, starts, x, tolerance / 1000)
    with runner.context.stage(_SOLVER_SHARE) as stops:
        solver.run(options.max_steps)
    going = solver.active & (solver.costs > tolerance)
    solver.active &= ~going
    with runner.context.stage(_SOLVER_SHARE):
        solver.run(options.max_steps)
    if not solver.costs.isfinite().all():
        row = int((~solver.costs.isfinite()).nonzero()[0])
        raise InputError(f"The step from start {row} is not finite. Check the model's weights.")

    rows, merged = _distinct(solver.states, solver.costs, options.merge * size**0.5)
    states, speeds, vectors = solver.states[rows], solver.costs[rows].tolist(), options.eigenvectors
    if vectors is None:
        vectors = max(_EIGENVECTOR_BYTES // (16 * size * len(rows)), 1)
    points: list[FixedPoint] = []
    unfinished, outputs = int(going.sum()), array(runner.model.readout(states))
    each = speeds, merged, array(states), outputs, _modes(runner, states, starts, x, vectors)
    try:
        for speed, count, state, output, modes in zip(*each, strict=True):
            verdict = Verdict.SLOW if speed <= options.slow else Verdict.FAILED
            verdict = Verdict.FIXED if speed <= tolerance else verdict
            stability = _stability(modes)
            points.append(FixedPoint(verdict, speed, *stability, count, state, output, modes))
    except LimitReached as reached:
        if not points:
            raise
        unfinished = max(unfinished, sum(merged[len(points) :]))
        stops.append(reached.limit)
    remedy = None
    if unfinished:
        more = remedy_for(stops[-1], "to finish them") if stops else None
        more = more or f"Raise max_steps={options.max_steps}."
        remedy = f"{unfinished:,} searches had not converged. {more}"
    elif speeds[0] > tolerance:
        remedy = "No fixed point was found. Try more starts, or another constant input."
    return FixedPoints(tuple(points), constant, len(starts), unfinished, remedy)


def _modes(
    runner: Runner, states: Tensor, starts: Tensor, x: Tensor, vectors: int
) -> Iterator[Modes]:
    """At a kink, such as a ReLU's, the side of the starts counts if it is the less stable one."""
    nudged = states + _NUDGE * (starts.mean(0) - states).sign()
    if runner.size > DENSE_UP_TO:
        yield from estimated_modes(runner, nudged, x)
        return
    sides = (each_jacobian(runner, it, x) for it in (states, nudged))
    for own, beside in zip(*sides, strict=True):
        found = [modes_of(own, vectors)]
        if np.abs(own - beside).max() > _KINK:
            found.append(modes_of(beside, vectors))
        yield max(found, key=lambda it: abs(it.eigenvalues[0]))


@torch.no_grad()
def jacobians(
    model: Scorer, states: Tensor | Array, no_input: Constant | None = None
) -> tuple[Tensor, Tensor]:
    """Differentiates one step at each of (batch, state) states, under a constant input.

    By default that is chosen without data. For a search's own, pass its `no_input.values`.

    Returns:
        The recurrent Jacobians, (batch, state, state), and the input ones, (batch, state, input).
    """
    runner = Runner(model)
    states = checked_states(runner.model, states, "states")
    x = _constant(runner, no_input).like(states)
    return runner.jacobians(states, x, "state"), runner.jacobians(states, x, "input")


@torch.no_grad()
def linearize(model: Scorer, state: Tensor | Array, no_input: Constant | None = None) -> Modes:
    """Returns every eigenmode of the step at one state, under a constant input.

    That is as for `jacobians`.
    """
    runner = Runner(model)
    states = checked_states(runner.model, _tensor(state, "state")[None], "state")
    return modes_of(next(each_jacobian(runner, states, _constant(runner, no_input).like(states))))


def checked_states(model: Recurrent, given: Any, name: str) -> Tensor:
    """Returns states with the model's type and device, or names what is wrong with them."""
    states = _tensor(given, name).to(model.initial(1))
    with errors_in(name):
        model.layout.check(states)
    if states.ndim != 2 or not len(states):
        raise InputError(
            f"{name} has shape {tuple(states.shape)}. Give (batch, state), with at least one row."
        )
    if not states.isfinite().all():
        row, unit = (~states.isfinite()).nonzero()[0].tolist()
        raise InputError(
            f"Row {row} of {name} is {float(states[row, unit])} at {model.layout.unit(unit)}. "
            "Correct the row, or leave it out."
        )
    return states


def _tensor(given: Any, name: str) -> Tensor:
    try:
        return given.detach() if isinstance(given, Tensor) else torch.tensor(np.array(given, float))
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers. Pass a tensor.") from None


def _constant(runner: Runner, given: Constant | None) -> NoInput:
    """Chooses on drawn inputs, since reading a training file would cost far more than one step."""
    if given is not None:
        return named_input(runner.model, given)
    return choose_no_input(runner, drawn_sample(runner.model), None)


def drawn_starts(setup: Setup, count: int) -> Tensor:
    """Takes visited states and, for every other start, a point between two of them."""
    visited, rng = setup.visited, setup.context.rng("starts")
    one, other = visited[np.arange(count) % len(visited)], rng.integers(len(visited), size=count)
    shares = rng.uniform(0.3, 0.7, count) * (np.arange(count) % 2)
    return one.lerp(visited[other], torch.from_numpy(shares).to(visited)[:, None])


def _distinct(states: Tensor, speeds: Tensor, within: float) -> tuple[list[int], list[int]]:
    """Keeps the slowest of each cluster. Returns those rows, and the size of each cluster."""
    rows, sizes = [], []
    left = speeds.argsort(stable=True)
    rest = states[left].double()
    lengths, open_ = rest.square().sum(1), torch.ones_like(left, dtype=torch.bool)
    for at, row in enumerate(left.tolist()):
        if open_[at]:
            squares = lengths[at:] + lengths[at] - 2 * rest[at:] @ rest[at]
            near = open_[at:] & (squares <= within**2 + 1e-14 * lengths[at])
            open_[at:] &= ~near
            rows.append(row)
            sizes.append(int(near.sum()))
    return rows, sizes


def _stability(modes: Modes) -> tuple[Stability, int, float | None]:
    moduli = np.abs(modes.eigenvalues)
    growing = int((moduli > 1 + _MARGIN).sum())
    if growing:
        every = modes.complete and growing == len(moduli)
        return Stability.UNSTABLE if every else Stability.SADDLE, growing, None
    if moduli[0] >= 1 - _MARGIN:
        return Stability.MARGINAL, 0, None
    return Stability.STABLE, 0, decay_time(float(moduli[0]))
