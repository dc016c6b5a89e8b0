"""Stepping a model within a budget, and how much work its size allows."""

import copy
from collections.abc import Sequence
from typing import Literal, Self

import torch
from torch import Tensor

from nerode.base import Context, Effort
from nerode.core import (
    Recurrent,
    Scorer,
    StateChange,
    check_reads_inputs,
    checked_model,
    require,
    step_cost,
    walk,
    walk_to_end,
)
from nerode.models import jacobian_product, step_jacobian

_FULL_EFFORT_UP_TO = 700_000  # The `step_cost` of one layer of 256 units, with some to spare.

DENSE_UP_TO = 512
"""Factoring a Jacobian costs the cube of the state's size. Past this, only products are used."""

OVERFLOW = 1e15
"""A value past this counts as overflowed. Sums of its squares still fit in float32."""


def bounded(states: Tensor) -> Tensor:
    """Marks the states that have not overflowed."""
    return (states.abs().float() < OVERFLOW).all(-1)


def effort_for(model: Recurrent, *, readout: bool = False) -> Effort:
    """Returns the share of the default work to do. `readout`: each step needs all outputs."""
    stepping = Effort.at_cost(step_cost(model, head=readout), _FULL_EFFORT_UP_TO)
    # The states that a run keeps are also factored, however cheap the steps to them were.
    return min(stepping, Effort.at_cost(model.layout.size**2, DENSE_UP_TO**2))


class Runner:
    """A recurrent model, every step of which checks the context.

    Attributes:
        size: How many values the state has.
    """

    def __init__(self, model: Scorer, context: Context | None = None) -> None:
        self.model = require(checked_model(model, "Dynamics"), Recurrent, "Dynamics")
        check_reads_inputs(model)
        self.context, self.size = context or Context(), self.model.layout.size

    def within(self, context: Context) -> Self:
        """Returns the same, under the limits of another context."""
        other = copy.copy(self)
        other.context = context
        return other

    def scaled(self, count: int, least: int, *, readout: bool = False) -> int:
        """Scales an amount of work that suits a small model, as `effort_for` has it."""
        return effort_for(self.model, readout=readout).scaled(count, least)

    def rows(self, count: int, least: int, *, readout: bool = False) -> int:
        """As `scaled`, for runs side by side. A step without derivatives is a whole graph."""
        cheap = self.model.info.differentiable
        return self.scaled(count, least, readout=readout) if cheap else least

    def step(self, states: Tensor, x: Tensor) -> Tensor:
        """Takes one step. `x` has a row for each state, or is one input for all."""
        self.context.check()
        return self.model.step(states, x.expand(len(states), -1))

    def held(self, states: Tensor, x: Tensor, steps: int = 1) -> Tensor:
        """Returns the states after `steps` steps on the one input `x`."""
        for _ in range(steps):
            states = self.step(states, x)
        return states

    def jacobians(self, states: Tensor, x: Tensor, side: Literal["state", "input"]) -> Tensor:
        """Returns the step's Jacobian at each state, by the state or by the input."""
        self.context.check()
        return step_jacobian(self.model, states, x.expand(len(states), -1), side)

    def pulled_back(self, states: Tensor, x: Tensor, vectors: Tensor) -> Tensor:
        """Returns each vector times the recurrent Jacobian at its own state."""
        self.context.check()
        x = x.expand(len(states), -1)
        found = jacobian_product(self.model, states, x, "state", vectors, left=True)
        return found.nan_to_num(0, 0, 0)

    def final_states(
        self,
        inputs: Sequence[Tensor],
        first: Tensor | None = None,
        change: StateChange | None = None,
    ) -> Tensor:
        """Returns the state after each whole input."""
        return walk_to_end(self.model, inputs, first, change, self.context)

    def trajectories(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Returns each input's (steps + 1, state) states, from the initial one."""
        paths = [[first] for first in self.model.initial(len(inputs))]
        for rows, states in walk(self.model, inputs, context=self.context):
            for row, state in zip(rows.tolist(), states, strict=True):
                paths[row].append(state)
        return [torch.stack(path) for path in paths]

    def visited_states(self, inputs: Sequence[Tensor], count: int) -> Tensor:
        """Returns up to `count` of the states that these inputs lead through, in random order."""
        rng = self.context.rng("visited states")
        wanted = torch.from_numpy(rng.permutation(sum(map(len, inputs))) < count)
        kept, done = [], 0
        for rows, states in walk(self.model, inputs, context=self.context):
            kept.append(states[wanted[done : done + len(rows)].to(states.device)])
            done += len(rows)
        states = torch.cat(kept)
        return states[rng.permutation(len(states))]
