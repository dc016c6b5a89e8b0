"""Running torch's recurrent layers and cells step by step, wherever a forward pass calls them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nerode.base import InputError
from nerode.core import FUSED_LAYERS, REVERSE, Path, State
from nerode.models.cell_names import CELLS
from nerode.models.cells.affine import fused_step
from nerode.models.importers.torch.arguments import RECURRENT
from nerode.models.options import flag

SiteTap = Callable[[str, Tensor, Path, int], Tensor]
"""Gets a site, its (batch, width) values, who sees them, and the step."""


Passes = Callable[[int, int], tuple[int, int]]
"""For a cell that reads an input several times: from a call and the length, its pass and step."""


def _one_after_another(call: int, length: int) -> tuple[int, int]:
    return divmod(call, length)


def _in_turns(passes: int, call: int, length: int) -> tuple[int, int]:
    return call % passes, call // passes


class Unrolling(TorchFunctionMode):
    """Passes every gate and state through `tap`. Layers are numbered as they are first called.

    Attributes:
        owners: The submodule that each layer belongs to.
        cell_calls: For each cell, the h that each call was handed and the h that it made.
    """

    def __init__(
        self,
        module: nn.Module,
        tap: SiteTap,
        length: int = 0,
        *,
        two_paths: bool = False,
        passes: Mapping[str, Passes] | None = None,
    ) -> None:
        """`length` counts the positions of an input that a layer may read in parts."""
        super().__init__()
        self._tap, self._length, self._two_paths = tap, length, two_paths
        self._parts = {name: it for name, it in module.named_modules() if isinstance(it, RECURRENT)}
        self._numbers: dict[tuple[str, int, int], int] = {}
        self._calls: dict[str, int] = {}
        self._stops: dict[str, tuple[int, int, Tensor]] = {}
        self._carried: dict[str, tuple[State, State]] = {}
        self._passes = passes or {}
        self.owners: dict[str, str] = {}
        self.cell_calls: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in FUSED_LAYERS:
            return self._layers(name, *args)
        if name.removesuffix("_cell") in FUSED_LAYERS:
            return self._cell(name.removesuffix("_cell"), *args)
        if name in ("sort", "argsort") and args:  # Packing then leaves equal lengths in order.
            named = dict(zip(("dim", "descending"), args[1:], strict=False)) | (kwargs or {})
            return func(args[0], **named | {"stable": True})
        return func(*args, **(kwargs or {}))

    def _owner(self, weights: Sequence[Tensor | None]) -> tuple[str, int]:
        """Returns the submodule that has these weights, and how often it was called before."""
        given = {id(weight) for weight in weights if weight is not None}
        name = next(
            (
                name
                for name, part in self._parts.items()
                if given & set(map(id, (*part.parameters(), *getattr(part, "_flat_weights", ()))))
            ),
            str(id(weights[1])),
        )
        self._calls[name] = self._calls.get(name, -1) + 1
        return name, self._calls[name]

    def _name(self, owner: str, depth: int, call: int) -> str:
        name = f"layer{self._numbers.setdefault((owner, depth, call), len(self._numbers))}"
        self.owners[name] = owner
        return name

    def _cell(self, kind: str, x: Tensor, state: Any, *weights: Tensor | None) -> Any:
        owner, call = self._owner(weights)
        passes = self._passes.get(owner)
        turn, time = passes(call, self._length) if passes else (0, call)
        state = tuple(state) if kind == "lstm" else (state,)
        own = [*weights, None, None][:4]
        shown = self._advance(kind, self._name(owner, 0, turn), own, x, state, time)
        self.cell_calls[owner].append((state[0], shown[0]))
        return shown if kind == "lstm" else shown[0]

    def _layers(self, kind: str, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        packed = not isinstance(rest[2], bool)
        if packed:
            rows, *rest = rest  # type: ignore[assignment]
            if rows[0] != rows[-1]:
                raise InputError(
                    "The module packs inputs of one length to different lengths, so it takes some "
                    f"symbol for padding. Name that symbol with {flag('pad')}."
                )
            x = x.reshape(len(rows), -1, x.shape[-1])
        first, weights, biased, depths, _, _, both = rest[:7]
        batch_first, ways = not packed and rest[7], 1 + both
        owner, call = self._owner(weights)
        size, finals = len(weights) // (depths * ways), []
        steps = list(x.unbind(int(batch_first)))
        first = first if kind == "lstm" else [first]
        call, done = (call, 0) if both else self._resumed(owner, call, first[0], len(steps))
        for depth in range(depths):
            outputs = []
            for way in range(ways):
                name, at = self._name(owner, depth, call) + REVERSE * way, depth * ways + way
                own = list(weights[at * size : (at + 1) * size])
                own[2:2] = [] if biased else [None, None]
                state, made = tuple(part[at] for part in first), list(steps)
                for time in range(len(steps))[:: -1 if way else 1]:
                    state = self._advance(kind, name, own, steps[time], state, done + time)
                    made[time] = state[0]
                outputs.append(made)
                finals.append(state)
            steps = [torch.cat(pair, 1) for pair in zip(*outputs, strict=True)] if both else made
        y = torch.cat(steps) if packed else torch.stack(steps, int(batch_first))
        last = [torch.stack(parts) for parts in zip(*finals, strict=True)]
        self._stops[owner] = call, done + len(steps), last[0]
        return y, *last

    def _resumed(self, owner: str, call: int, h: Tensor, steps: int) -> tuple[int, int]:
        """Returns the call that this one goes on from, or else itself, and the steps taken so far.

        A layer that is handed its state for one step, or for a further part of the input, goes on.
        """
        if owner not in self._stops:
            return call, 0
        began, done, last = self._stops[owner]
        is_next_part = done + steps <= self._length and torch.equal(h, last)
        return (began, done) if is_next_part or (steps == 1 and h.any()) else (call, 0)

    def _advance(
        self, kind: str, name: str, weights: Sequence[Any], x: Tensor, state: State, time: int
    ) -> State:
        """Returns the state as the rest of the module sees it, and keeps the next step's apart."""

        def tap(path: Path, site: str, values: Tensor) -> Tensor:
            return self._tap(f"{name}.{site}", values, path, time)

        if name in self._carried:  # What is handed back unchanged is the recurrence.
            parts = zip(state, *self._carried[name], strict=True)
            state = tuple(new if torch.equal(it, old) else it for it, old, new in parts)
        kernel = CELLS[kind].kernel
        shown = fused_step(kernel, weights, x, state, partial(tap, "output"))
        if self._two_paths:
            self._carried[name] = (
                shown,
                fused_step(kernel, weights, x, state, partial(tap, "recurrence")),
            )
        return shown


def repeated_passes(one: Unrolling, other: Unrolling, length: int) -> dict[str, Passes | None]:
    """Finds the cells that start afresh and read again, as one that serves both directions does.

    It compares runs on two inputs of one length. None stands for passes that fit no pattern.
    """
    found: dict[str, Passes | None] = {}
    for owner, calls in one.cell_calls.items():
        twins = other.cell_calls[owner]
        if len(calls) <= length or len(calls) != len(twins):
            continue
        # The last h depended on the input, and the one that it is handed does not.
        fresh = [
            at
            for at in range(1, len(calls))
            if torch.equal(calls[at][0], twins[at][0])
            and not torch.equal(calls[at - 1][1], twins[at - 1][1])
        ]
        each, rest = divmod(len(calls), length)
        if fresh[:1] == [length]:
            found[owner] = _one_after_another
        elif fresh and (rest or any(at % each for at in fresh)):  # Not a loop within a position.
            takes_turns = not rest and fresh[-1] < 2 * each  # The first steps may read tokens.
            found[owner] = partial(_in_turns, each) if takes_turns else None
    return found
