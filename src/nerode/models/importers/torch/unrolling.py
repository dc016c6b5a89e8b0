"""Running torch's recurrent layers and cells step by step, wherever a forward pass calls them."""

from collections.abc import Callable, Sequence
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

SiteTap = Callable[[str, Tensor, Path, int], Tensor]
"""Gets a site, its (batch, width) values, who sees them, and the step."""


def use_torchs_layers(module: nn.Module) -> None:
    """Turns nerode.nn's layers in our copy into torch's, whose calls can be seen."""
    for part in module.modules():
        if isinstance(part, RECURRENT) and type(part).__module__.startswith("nerode."):
            part.__class__ = getattr(nn, type(part).__name__)


class Unrolling(TorchFunctionMode):
    """Passes every gate and state through `tap`. Layers are numbered as they are first called.

    Attributes:
        owners: The submodule that each layer belongs to.
    """

    def __init__(
        self, module: nn.Module, tap: SiteTap, length: int = 0, *, two_paths: bool = False
    ) -> None:
        """`length` counts the positions of an input that a layer may read in parts."""
        super().__init__()
        self._tap, self._length, self._two_paths = tap, length, two_paths
        self._parts = {name: it for name, it in module.named_modules() if isinstance(it, RECURRENT)}
        self._numbers: dict[tuple[str, int, int], int] = {}
        self._calls: dict[str, int] = {}
        self._stops: dict[str, tuple[int, int, Tensor]] = {}
        self._carried: dict[str, tuple[State, State]] = {}
        self.owners: dict[str, str] = {}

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
        owner, time = self._owner(weights)
        state = tuple(state) if kind == "lstm" else (state,)
        own = [*weights, None, None][:4]
        shown = self._advance(kind, self._name(owner, 0, 0), own, x, state, time)
        return shown if kind == "lstm" else shown[0]

    def _layers(self, kind: str, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        packed = not isinstance(rest[2], bool)
        if packed:
            rows, *rest = rest  # type: ignore[assignment]
            if rows[0] != rows[-1]:
                raise InputError(
                    "The module packs inputs of one length to different lengths, so it takes some "
                    "symbol for padding. Name that symbol with --pad (pad=... in Python)."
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
