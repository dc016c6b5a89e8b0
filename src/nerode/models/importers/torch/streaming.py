"""A step from a forward pass that takes its state and returns the new one."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from nerode.base import InputError
from nerode.core import Layout
from nerode.models.importers.comparing import Mismatch
from nerode.models.importers.custom_cell import Wiring, step_with_logits
from nerode.models.importers.torch.arguments import (
    NO_STATE,
    FirstState,
    Signature,
    StateKey,
    first_states,
    state_places,
    unpadded,
)
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.kept_state import reset
from nerode.models.importers.torch.outputs import main_output, output_beside
from nerode.models.importers.torch.repeatable import Repeatable, keep_where_needed
from nerode.models.importers.torch.state_shape import StateShape, rebuilt, tensors
from nerode.models.importers.torch.vectors import OnVectors

_FRESH = "is first"

_Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def streaming_wirings(source: ModuleSource) -> Iterator[Wiring]:
    """Yields a wiring for each part of what forward returns that it takes back as its state.

    Raises:
        Mismatch: If there is none.
    """
    forward, found = source.forward, False
    vectors = OnVectors.of(forward)
    x = vectors.sample(2, 1)
    two, three, later = (
        vectors.call(vectors.sample(*size), streaming=True) for size in ((2, 2), (3, 2), (2, 5))
    )
    for from_none, place, by_rows in product((False, True), state_places(two), (False, True)):
        if from_none and forward.first.make(2) is not None:
            break
        with suppress(InputError, RuntimeError):
            shape = StateShape.of_batches(two[place], three[place], x)
            if not shape.fits(later[place], 2):
                continue
            given = forward.first.make(2) if forward.signature.needs_state else None
            start = shape.flatten(given)[:1] if shape.fits(given, 2) else 0 * shape.start
            step = partial(_step, vectors, shape, place)
            step = partial(_by_rows, step) if by_rows else step
            step(start.repeat(2, 1), x[:, 0])
            if not isinstance(two[place], Tensor | tuple):  # A cache or a list may be overwritten.
                step = partial(_keeping_history, step)
            names = " and ".join(map(repr, forward.signature.states))
            note = f"A step is {forward.subject} on one position, with its state as {names}."
            found, shapes = True, shape.layout(None).shapes
            if from_none:
                step = partial(_from_none, step, partial(_step, vectors, shape, place, None))
                start, shapes = pad(start, (0, 1), value=1), {**shapes, _FRESH: (1,)}
            joined = partial(step_with_logits, step, source.scale.to_logits, forward.outputs)
            layout = Layout(shapes, [_FRESH] * from_none)
            yield vectors.wiring(source, layout, start, joined, None, note)
    if not found:
        raise Mismatch("its forward pass returns no state of a fixed size that it takes back")


def _step(
    vectors: OnVectors, shape: StateShape, place: StateKey, state: Tensor | None, x: Tensor
) -> tuple[Tensor, Tensor]:
    rows, x = len(x), vectors.forward.paired(x)
    given = None if state is None else shape.unflatten(vectors.forward.paired(state))
    returned = vectors.call(x[:, None], state=given, streaming=True)
    if not shape.fits(returned[place], len(x)):
        raise InputError(f"{vectors.forward.subject} returned a state of another shape.")
    scores = vectors.forward.by_position(returned, len(x), 1)
    return shape.flatten(returned[place])[:rows], scores[:rows, -1]


def _from_none(
    step: _Step, first: Callable[[Tensor], tuple[Tensor, Tensor]], state: Tensor, x: Tensor
) -> tuple[Tensor, Tensor]:
    """For code whose own first state is not zero, a last value marks the rows that start."""
    is_fresh = state[:, -1:] == 1
    pairs = zip(first(x), step(state[:, :-1], x), strict=True)
    state, scores = (own.where(is_fresh, later) for own, later in pairs)
    return pad(state, (0, 1)), scores


def _by_rows(step: _Step, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """For code that streams only a batch of one, as Hugging Face's RWKV does."""
    state, scores = torch.vmap(step)(state[:, None], x[:, None])
    return state[:, 0], scores[:, 0]


def _keeping_history(step: _Step, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Lets autograd keep copies of what the step goes on to overwrite."""
    if not torch.is_grad_enabled() or not (state.requires_grad or x.requires_grad):
        return step(state, x)

    def kept(values: Tensor) -> Tensor:
        return values if isinstance(values._base, nn.Parameter) else values.detach().clone()

    with torch.autograd.graph.saved_tensors_hooks(kept, lambda values: values):
        return step(state, x)


class Looped(nn.Module):
    """Runs a module whose forward pass is one step, as in forward(x, hidden), over a sequence.

    Unlike a `step` method, which `wirings` checks against forward, this is the source itself.

    Attributes:
        first: Makes the first state.
        how: `batched`; `column` for masks of shape (batch, 1); `paired` for forward((x, hidden));
            or `alone` for code without a batch axis.
    """

    def __init__(self, cell: nn.Module, first: FirstState, place: StateKey, how: str) -> None:
        super().__init__()
        self.cell, self.first, self._place, self.how = cell, first, place, how
        self._signature = Signature.of(cell)

    @property
    def notes(self) -> list[str]:
        """Says how the user's module is called."""
        return [
            f"{self._signature.subject} is run in eval mode, once a step, with no mask or reset. "
            "Of what it returns beside its state, the first tensor or distribution is read.",
            self.first.note,
        ]

    def starting_from(self, first: FirstState) -> "Looped":
        """Returns the same loop with another first state."""
        loop = copy.copy(self)
        loop.first = first
        return loop

    def forward(self, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        if self.how != "alone":
            return self._loop(x.unbind(1), self.first.make(len(x)) if state is None else state)
        states = [
            state and rebuilt(state, (it[row] for it in tensors(state))) for row in range(len(x))
        ]
        outputs, finals = zip(*map(self._alone, x, states), strict=True)
        stacked = map(torch.stack, zip(*map(tensors, finals), strict=True))
        return torch.cat(outputs), [rebuilt(finals[0], stacked)]

    def _alone(self, x: Tensor, held: list[Any] | None) -> tuple[Tensor, Any]:
        return self._loop(x.unbind(), held[0] if held else self.first.make(1))

    def _loop(self, steps: Sequence[Tensor], state: Any) -> tuple[Tensor, Any]:
        rows, outputs = 1 if self.how == "alone" else len(steps[0]), []
        like = torch.ones((rows, 1) if self.how == "column" else rows, device=steps[0].device)
        supply = partial(unpadded, rows=rows, length=1, like=like)
        for one in steps:
            if self.how == "paired":
                returned = self.cell((one, state))
            else:
                returned = self._signature.call(self.cell, one, supply, state)
            state, output = returned[self._place], output_beside(returned, self._place)
            outputs.append(main_output(returned) if output is None else output)
        return torch.stack([output.reshape(rows, -1) for output in outputs], 1), state


class _Stateful(Looped):
    """For a forward pass that takes one step, and keeps its state in the module's attributes."""

    def __init__(self, cell: nn.Module) -> None:
        super().__init__(cell, NO_STATE, 0, "batched")
        vars(self)["forward"] = Repeatable(self, self.forward)

    @property
    def notes(self) -> list[str]:
        once = f"{self._signature.subject} is run in eval mode, once a step, and keeps its state."
        return [once, *keep_where_needed(self)]

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        reset(self.cell, len(x))
        step = partial(type(self.cell).forward, self.cell)  # Our copy's own would reset each call.
        return torch.stack([main_output(step(it)).reshape(len(x), -1) for it in x.unbind(1)], 1)


def looped(module: nn.Module) -> Iterator[nn.Module]:
    """Yields each way to loop over a forward pass that takes one step."""
    signature, name = Signature.of(module), type(module).__name__
    named = type(name, (Looped,), {})  # Messages name the user's class.
    if not signature.states:
        yield type(name, (_Stateful,), {})(module)
        has_cell = any(isinstance(it, nn.RNNCellBase) for it in module.modules())
        firsts = islice(first_states(module), 3 if has_cell else 0)
        yield from (named(module, first, -1, "paired") for first in firsts)
        return
    # Nothing has run yet, so the signature stands in for what `state_places` is shown.
    places: list[StateKey] = [slice(-len(signature.states), None)] if signature.states[1:] else []
    masked = len(signature.required) > len(signature.states)
    for place, first in product([*places, -1, 0], first_states(module)):
        yield from (named(module, first, place, it) for it in ["column"] * masked + ["batched"])
    yield named(module, next(first_states(module)), -1, "alone")
