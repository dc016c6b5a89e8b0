"""How a `step` method connects to an embedding, a first state and a head."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nerode.base import InputError, user_errors
from nerode.models.importers.comparing import agree
from nerode.models.importers.custom_cell import Wiring, step_with_logits
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.arguments import (
    NO_STATE,
    STATE_NAME,
    LearnedState,
    StateKey,
    first_states,
    state_places,
)
from nerode.models.importers.torch.black_box import conventional_logits
from nerode.models.importers.torch.forward import possible_widths
from nerode.models.importers.torch.heads import head_of_output, heads
from nerode.models.importers.torch.outputs import output_beside
from nerode.models.importers.torch.recording import recording, skips_learned_state
from nerode.models.importers.torch.repeatable import Unrepeatable
from nerode.models.importers.torch.state_shape import StateShape, leaves, tensors
from nerode.models.importers.torch.user_code import precision, required_parameters
from nerode.models.network import no_symbols

_ROWS = 5
_WHOLE = slice(None)
_Call = Callable[[Any, Tensor], Any]


@dataclass(frozen=True)
class StepInput:
    """What `step` is given for each symbol.

    Attributes:
        embed: Turns the user's (batch,) ids into (batch, width) values.
        note: Says what they are.
        as_ids: Whether those values are the ids themselves, for a step that embeds them.
    """

    embed: Callable[[Tensor], Tensor]
    note: str
    as_ids: bool = False


def find_step(module: nn.Module) -> nn.Module | None:
    """Returns the module, or its only part, that has a `step` of an input and a state."""
    owners = [part for part in module.modules() if len(_step_parameters(part)) >= 2]
    return owners[0] if owners and (owners[0] is module or len(owners) == 1) else None


def _step_parameters(module: nn.Module) -> list[str]:
    step = getattr(module, "step", None)
    needs = required_parameters(step) if callable(step) else None
    if step is None or needs is None:
        return []
    return needs if len(needs) >= 2 else list(signature(step).parameters)[:2]


def wirings(
    module: nn.Module,
    tokens: TokenIds | None,
    features: int | None,
    returns: str | None,
    *,
    checked: bool,
) -> Iterator[list[Wiring]]:
    """Yields each way to call `step` that runs, with each head that fits, the usual one first.

    Without `tokens`, a step has `features` values, if that is known.
    Heads of several layers are tried only if they will be `checked` against a forward pass.
    """
    owner = find_step(module)
    assert owner is not None
    subject, names = f"{type(owner).__name__}.step", _step_parameters(owner)
    declared = getattr(module, "layout", getattr(owner, "layout", None))
    failures: list[InputError] = []
    found = False
    for (inputs, x), state_first in product(_inputs(module, tokens, features), _orders(names)):
        call = partial(_call, owner, subject, len(names) > 2, state_first, inputs.as_ids)
        order = "the state, then the input" if state_first else "the input, then the state"
        if not (first := _first_state(module, owner, call, x, failures)):
            continue
        shape, origin = first
        result = call(shape.unflatten(shape.start.expand(len(x), -1)), x)
        for place in _places(shape, result, len(x)):
            both = partial(_flat_step, call, shape, place, subject)
            step = partial(_state_alone, both)
            try:
                states, used = _trial(module, both, shape.start, x, subject)
            except Unrepeatable:
                raise
            except InputError as error:
                failures.insert(0, error)
                continue
            with recording(module) as record:
                after, output = both(states, x)
            layout = shape.layout(declared)
            notes = (f"{subject} takes {order}{_gives(place)}.", inputs.note, origin)
            bare = partial(Wiring, subject, inputs.embed, x.shape[-1], start=shape.start)
            read = heads(module, shape, after, output, record, used, returns, checked=checked)
            own = [bare(step, head=it, layout=layout, notes=notes + it.notes) for it in read]
            if not own:
                head = head_of_output(module, output, record, used, returns, checked=checked)
                joined = partial(step_with_logits, both, head.logits, head.outputs)
                wiring = bare(joined, head=head, layout=layout, notes=notes + head.notes)
                own = [wiring.buffered(conventional_logits(head.outputs))]
            found = True
            yield own
    if not found:
        raise InputError(
            f"{subject} ran on no input and first state that nerode could work out. Give the "
            "module `initial(batch)` and `embed(ids)`, and check the alphabet's size. "
            f"{failures[0] if failures else ''}".strip()
        )


def _orders(names: list[str]) -> list[bool]:
    """Says whether the state comes first; both ways are tried unless the names tell."""
    first, last = (STATE_NAME.search(name) is not None for name in (names[0], names[-1]))
    if first != last or len(names) > 2:
        return [first]
    return [False, True] if re.match(r"x|inp|emb|tok|sym|id", names[0]) else [True, False]


def _inputs(
    module: nn.Module, tokens: TokenIds | None, features: int | None
) -> Iterator[tuple[StepInput, Tensor]]:
    """Yields each kind of input that `step` might take, with a sample."""
    dtype, device = precision(module)
    if tokens is None:
        generator = torch.Generator().manual_seed(0)
        for width in [features] if features else possible_widths(module):
            # Positive, as a step may take the logarithm of a spectrum.
            values = torch.randn(_ROWS, width, generator=generator).abs().to(device, dtype)
            yield (
                StepInput(no_symbols, f"With no alphabet, inputs are {width} real values a step."),
                values,
            )
        return
    kinds = [
        StepInput(part, f"{name!r} is the embedding.")
        for name, part in module.named_modules()
        if isinstance(part, nn.Embedding)
    ]
    one_hot = partial(functional.one_hot, num_classes=tokens.size)
    if not kinds:
        kinds.append(StepInput(lambda ids: one_hot(ids).to(dtype), "Its inputs are one-hot."))
    kinds.append(StepInput(lambda ids: ids[:, None].to(dtype), "It takes ids as they are.", True))
    if callable(own := getattr(module, "embed", None)) and not isinstance(own, nn.Module):
        kinds = [StepInput(own, "Its inputs come from its own embed method.")]
    ids = torch.tensor(tokens.rows, device=device)[torch.arange(_ROWS) % len(tokens.rows)]
    for inputs in kinds:
        with user_errors(f"{type(module).__name__}.embed"):
            x = inputs.embed(ids)
        yield inputs, x


def _first_state(
    module: nn.Module, owner: nn.Module, call: _Call, x: Tensor, failures: list[InputError]
) -> tuple[StateShape, str] | None:
    """Returns the first of `first_states` on which the step runs, and its note."""
    for first in first_states(module, owner):
        if first is NO_STATE:
            if found := _default_state(module, call, x):
                return found
            continue
        try:
            with user_errors(f"Making the first state of {type(module).__name__}"):
                shape = StateShape.of(first.make(2), first.make(3), x)
            result = call(shape.unflatten(shape.start.expand(len(x), -1)), x)
            if _places(shape, result, len(x)):
                return shape, first.note
            raise _wrong_state("It", shape, result, len(x))
        except InputError as error:
            failures.append(error)
    return None


def _default_state(module: nn.Module, call: _Call, x: Tensor) -> tuple[StateShape, str] | None:
    """Many cells make their own first state when given none: zeros, or their `LearnedState`."""
    try:
        few, more, made = (call(None, it) for it in (x[:2], x[:3], x))
    except InputError:
        return None

    def is_default(shape: StateShape) -> bool:
        again = tensors(call(shape.unflatten(shape.start.expand(len(x), -1)), x))
        return len(again) == len(tensors(made)) and all(map(agree, again, tensors(made)))

    learned, is_skipped = LearnedState(module), skips_learned_state(module, lambda: call(None, x))
    for part in _possible_places(made):
        with suppress(InputError):
            two, three = (it if part == _WHOLE else it[part] for it in (few, more))
            shape = StateShape.of(two, three, x)
            zero = replace(shape, start=torch.zeros_like(shape.start))
            if (filled := learned.filling(zero.unflatten(zero.start))) is not None:
                own = replace(shape, start=shape.flatten(filled).to(x))
                if is_default(zero if is_skipped else own):
                    return own, learned.note
            if is_default(zero):
                return zero, "Its first state is zero, as when it is given None."
    raise InputError(
        "Given None, `step` starts from a state that is not zero. Give the module an "
        "`initial(batch)` method that returns that state."
    )


def _possible_places(result: Any) -> list[StateKey]:
    """Unlike a forward pass, a step may return its state and nothing else."""
    return [_WHOLE, *(state_places(result) if isinstance(result, tuple) else ())]


def _places(shape: StateShape, result: Any, rows: int) -> list[StateKey]:
    """Lists where a step's result holds a state of this shape."""
    if shape.fits(result, rows):
        return [_WHOLE]
    return [place for place in _possible_places(result)[1:] if shape.fits(result[place], rows)]


def _gives(state: StateKey) -> str:
    if state == _WHOLE:
        return ""
    first = "its state" if state in (0, slice(-1)) else "an output"
    return f", and returns {first} first"


def _call(
    owner: Any, subject: str, spread: bool, state_first: bool, as_ids: bool, state: Any, x: Tensor
) -> Any:
    """Unlike `Signature.call`, it passes by position, since a step's names may tell nothing."""
    x = x[:, 0].long() if as_ids else x.clone()
    parts = tuple(state) if spread and isinstance(state, tuple | list) else (state,)
    with user_errors(subject):
        return owner.step(*parts, x) if state_first else owner.step(x, *parts)


def _flat_step(
    call: _Call,
    shape: StateShape,
    place: StateKey,
    subject: str,
    state: Tensor,
    x: Tensor,
) -> tuple[Tensor, Any]:
    """Returns the next flat state, and the step's own output if it gives one."""
    result = call(shape.unflatten(state), x)
    after = result if place == _WHOLE else result[place]
    if not shape.fits(after, len(state)):
        raise _wrong_state(subject, shape, result, len(state))
    return shape.flatten(after), None if after is result else output_beside(result, place)


def _state_alone(step: _Call, state: Tensor, x: Tensor) -> Tensor:
    return step(state, x)[0]


def _wrong_state(subject: str, shape: StateShape, result: Any, rows: int) -> InputError:
    found = [tuple(getattr(leaf, "shape", ())) for leaf in leaves(result)]
    return InputError(
        f"{subject} returned shapes {found} for {rows} states of widths {shape.widths}. "
        "Make it return the next state, in the form in which it takes one."
    )


def _trial(
    module: nn.Module, step: _Call, start: Tensor, x: Tensor, subject: str
) -> tuple[Tensor, set[nn.Module]]:
    """Takes a few steps, and returns the states and the modules that had a part in them."""
    used: set[nn.Module] = set()
    with ExitStack() as stack:
        for part in module.modules():
            stack.callback(part.register_forward_pre_hook(lambda part, _: used.add(part)).remove)
        before = step(start.expand(len(x), -1), x.flip(0))[0]
        after, output = step(before, x)
    if after.isfinite().all() and not agree(after, step(before, x)[0]):
        raise Unrepeatable(f"{subject} gave two answers for one state and input. Remove its noise.")
    alone, own = step(before[-1:], x[-1:])
    pairs = [(after[-1:], alone)]
    if isinstance(output, Tensor) and output.numel() == len(x) * own.numel():
        pairs.append((output.reshape(len(x), -1)[-1], own.flatten()))
    if after[-1].isnan().any() or not all(agree(*pair) for pair in pairs):
        raise InputError(
            f"{subject} gave NaN, or another answer in a batch than alone. Remove what the rows of "
            "a batch share."
        )
    return after, used
