"""What a forward pass takes beside its input: lengths, masks, flags and a state."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nerode.base import InputError
from nerode.models.importers.torch.state_shape import rebuilt, tensors
from nerode.models.importers.torch.user_code import precision, required_parameters

RECURRENT = (nn.RNNBase, nn.RNNCellBase)
STATE_NAME = re.compile(
    r"hid|state|carry|memory|cache|past|hxs|^([hc]x?(n|[_.\d].*)?|s|z|cell|hc|hs|prev\w*)$",
    re.IGNORECASE,
)
BATCH_NAMES = "batch", "batch_size", "bs", "bsz"
_NO_STATE = re.compile(r"^(return|output|use|keep|encoder)_|size|position")
_ASKS_FOR_STATE = re.compile(r"use_cache|return_\w*(hid|state|cache)\w*")
_LENGTHS = re.compile(r"len|size", re.IGNORECASE)
_RESETS = re.compile(r"done|reset|terminal|episode_start|is_first")
_INTERVALS = re.compile(r"time_?(spans?|deltas?|diffs?)|dt|delta_?ts?|elapsed\w*")
_INITIAL_METHOD = re.compile(
    r"initial|_?(get_)?(init(ial(i[sz]e)?)?|zero|begin)_?(hidden|state|hidden_state)s?",
    re.IGNORECASE,
)

_FIRST_STATE = re.compile(r"(^|\.)(([hcs]|hidden|cell|state)_?0|init\w*|start_state|\w+_init)$")
_CELL_STATE = re.compile(r"(^|_)(c[xt]?|cells?|carry|mem|memory)([_\d]|$)", re.IGNORECASE)
_FOR_TRAINING = re.compile(r"y|labels?|targets?|tags?|(is_)?train\w*|teacher\w*")


@dataclass(frozen=True)
class FirstState:
    """Makes the first state of a batch. `note` says where it comes from."""

    make: Callable[[int], Any]
    note: str


NO_STATE = FirstState(lambda rows: None, "It is given None for its first state.")


@dataclass(frozen=True)
class Signature:
    """The parameters of a forward pass.

    Attributes:
        subject: What messages call it.
        required: Those without a default, apart from the input.
        states: Those that take the state, or a part of it each.
        flags: Those that make it return its state.
        data: The one that takes the input, if that is not the first.
        counts: Those that default to a whole number, each with that number.
    """

    subject: str
    required: tuple[str, ...]
    states: tuple[str, ...]
    flags: tuple[str, ...]
    data: str | None = None
    counts: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, module: nn.Module) -> "Signature":
        """Reads it from the parameters' names."""
        required = required_parameters(module.forward)
        every = [] if required is None else [*inspect.signature(module.forward).parameters.values()]
        known = STATE_NAME, _LENGTHS, _RESETS, _INTERVALS, re.compile("mask")
        free = [it for it in required or () if not any(kind.search(it) for kind in known)]
        data = free[0] if free and free[0] != every[0].name else None
        others = [it for it in every if it.name != (data or every[0].name)]
        needed = tuple(it.name for it in others if it.name in (required or ()))
        states = [
            it.name
            for it in others
            if STATE_NAME.search(it.name)
            and not _NO_STATE.search(it.name)
            and it.default in (None, it.empty)
        ]
        return cls(
            f"{type(module).__name__}.forward",
            needed,
            tuple([name for name in states if name in needed] or states),
            tuple(it.name for it in others if _ASKS_FOR_STATE.fullmatch(it.name)),
            data,
            tuple((it.name, it.default) for it in others if type(it.default) is int),
        )

    @property
    def unknown(self) -> list[str]:
        """The required parameters whose names do not say what to pass."""
        others = (it for it in self.required if it not in self.states)
        known = partial(unpadded, rows=1, length=1, like=torch.ones(1))
        return [it for it in others if known(it) is None and not _FOR_TRAINING.fullmatch(it)]

    @property
    def needs_state(self) -> bool:
        """Whether it cannot be called without one."""
        return any(name in self.required for name in self.states)

    def call(
        self, module: nn.Module, x: Any, supply: Callable[[str], Any], state: Any, **more: Any
    ) -> Any:
        """Calls the module with an input, a state, and what `supply` gives for the rest."""
        values = {name: supply(name) for name in self.required if name not in self.states}
        missing = [it for it in values if values[it] is None and not _FOR_TRAINING.fullmatch(it)]
        if missing:
            raise InputError(
                f"{self.subject} needs {missing[0]!r}, and nerode can supply only lengths, a mask "
                "and a first hidden state. Give it a default, or wrap a function."
            )
        if state is None:
            values |= dict.fromkeys(self.states if self.needs_state else ())
        else:
            spread = len(self.states) > 1 and isinstance(state, tuple | list)
            values |= dict(zip(self.states, state if spread else [state], strict=False))
        values |= more
        return module(**values, **{self.data: x}) if self.data else module(x, **values)


def unpadded(name: str, rows: int, length: int, like: Tensor) -> Any:
    """Returns the lengths, mask, intervals or batch size that a name asks for, or else None.

    `like` has the shape of a mask.
    """
    name = name.lower()
    if "mask" in name:
        # A padding mask marks what to ignore; any other marks what to keep.
        return torch.full_like(like, "pad" not in name)
    if _INTERVALS.fullmatch(name):
        return torch.ones_like(like, dtype=torch.float32)
    if name == "device":
        return like.device
    if _RESETS.search(name):
        return torch.zeros_like(like, dtype=torch.float32)
    if name in BATCH_NAMES:
        return rows
    return torch.full((rows,), length) if _LENGTHS.search(name) else None


class Fields(dict[str, Any]):
    """A dict or record for input, which makes each field when it is asked for."""

    def __init__(self, x: Tensor, supply: Callable[[str], Any]) -> None:
        super().__init__()
        self._x, self._supply, self._input = x, supply, ""

    def __missing__(self, name: str) -> Any:
        if (value := self._supply(name)) is not None:
            return value
        if self._input not in ("", name):  # Only one field can be the input.
            raise KeyError(name)
        self._input = name
        return self._x

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(Tensor, name):
            raise AttributeError(name)
        return self[name]


def initial_method(module: object) -> Callable[[int], Any] | None:
    """Returns the module's own way to make a batch of first states, if it has one."""
    for name in filter(_INITIAL_METHOD.fullmatch, dir(module)):
        if callable(method := getattr(module, name)) and not isinstance(method, nn.Module):
            needs = required_parameters(method)
            if needs is not None and needs[1:] == ["device"]:
                return lambda rows, method=method: method(rows, precision(module)[1])  # type: ignore[misc]
            if needs == [] and not inspect.signature(method).parameters:
                return lambda rows, method=method: _repeated(method(), rows)  # type: ignore[misc]
            return method
    return None


def _repeated(state: Any, rows: int) -> Any:
    """Gives a batch the first row of a state that was made for another."""
    parts = (
        it if it.ndim < 2 else it[..., :1, :].repeat_interleave(rows, -2) for it in tensors(state)
    )
    return rebuilt(state, parts)


def is_cell_state(name: str) -> bool:
    """Tells whether a tensor is named as an LSTM's c. The names of its owners do not count."""
    own = [part for part in name.split(".") if not part.isdecimal()]
    return bool(own and _CELL_STATE.search(own[-1]))


class LearnedState:
    """The tensors of a module that are named like a first state, as `h0` is.

    Attributes:
        named: Those tensors. An LSTM's c comes after its h.
    """

    def __init__(self, module: nn.Module) -> None:
        plain = {name: value for name, value in vars(module).items() if isinstance(value, Tensor)}
        held = dict(module.named_parameters()) | dict(module.named_buffers()) | plain
        names = sorted(filter(_FIRST_STATE.search, held), key=is_cell_state)
        self.named = {name: held[name] for name in names}

    @property
    def note(self) -> str:
        """Says that they are the first state."""
        return f"Its first state is {' and '.join(map(repr, self.named))}."

    def filling(self, zero: Any) -> Any:
        """Puts them in one input's state of zeros. Returns None unless there are some that fit."""
        parts, count = tensors(zero), len(self.named)
        if not 0 < count <= len(parts):
            return None
        first = int(count < len(parts) and all(map(is_cell_state, self.named)))
        for at, values in enumerate(self.named.values(), first):
            if values.numel() != parts[at].numel():
                return None
            parts[at] = values.reshape(parts[at].shape)
        return rebuilt(zero, iter(parts))


def first_states(module: nn.Module, owner: nn.Module | None = None) -> Iterator[FirstState]:
    """Yields each first state that a module, or the part that is `owner` of a step, may take.

    They are its own, none, a tensor named like `h0`, and then zeros.
    """
    if own := initial_method(module) or initial_method(owner):
        yield FirstState(own, "Its first state comes from its own method.")
    yield NO_STATE
    yield from learned_states(module)
    for zero in _placed_zeros(module):
        yield FirstState(partial(_repeated, zero), "Its first state is zero.")


def learned_states(module: nn.Module) -> Iterator[FirstState]:
    """Yields the module's `LearnedState` in each form of state that it fits."""
    learned = LearnedState(module)
    for zero in _placed_zeros(module):
        if (filled := learned.filling(zero)) is not None:
            yield FirstState(partial(_repeated, filled), learned.note)


def _placed_zeros(module: nn.Module) -> Iterator[Any]:
    dtype, device = precision(module)
    for like in _zero_states(module):
        yield rebuilt(like, (it.to(device, dtype) for it in tensors(like)))


def _zero_states(module: nn.Module) -> Iterator[Any]:
    """Yields the state of one input in each form that the module's sizes suggest."""

    def zeros(count: int, *shape: int) -> Any:
        return torch.zeros(shape) if count == 1 else (torch.zeros(shape),) * count

    if isinstance(declared := getattr(module, "layout", None), Mapping):
        widths = [at.stop - at.start if isinstance(at, slice) else at for at in declared.values()]
        if all(type(width) is int and width > 0 for width in widths):
            yield zeros(1, 1, sum(widths))
            yield tuple(zeros(1, 1, width) for width in widths)
    forms: list[tuple[int, ...]] = []
    layers = [part for part in module.modules() if isinstance(part, RECURRENT)]
    own: list[Any] = []
    for part in layers:
        count, stacked = 1 + isinstance(part, nn.LSTM | nn.LSTMCell), isinstance(part, nn.RNNBase)
        depth = [part.num_layers * (1 + part.bidirectional)] if stacked else []  # type: ignore[operator]
        own.append((count, *depth, 1, part.hidden_size))
        forms += [own[-1], (count, 1, part.hidden_size)]
    widths = sizes(module, "state_size", "hidden_size", "hidden_dim", "hidden", "units")
    widths = [part.hidden_size for part in layers] or widths
    forms += [(count, 1, width) for width in widths[:6] for count in (1, 2) if not layers]
    # A flat state may hold h and c, and an sLSTM's has four parts.
    forms += [form for it in widths[:2] for form in ((1, 1, 2 * it), (3, 1, it), (4, 1, it))]
    yield from (zeros(*form) for form in dict.fromkeys(forms))
    if layers[1:]:
        yield [zeros(*form) for form in own]


def sizes(module: nn.Module, *attributes: str) -> list[int]:
    """Returns the sizes that the module declares, then those of its weights."""
    declared = [getattr(part, name, None) for part in module.modules() for name in attributes]
    held = [size for tensor in (*module.parameters(), *module.buffers()) for size in tensor.shape]
    return list(dict.fromkeys(size for size in (*declared, *held) if type(size) is int and size))


StateKey = int | str | slice
"""Where the new state is in what a forward pass or a step returns."""


def state_places(returned: Any) -> list[StateKey]:
    """Lists where the new state may be, likeliest first."""
    if isinstance(returned, Mapping):
        return [name for name in returned if STATE_NAME.search(name)]
    if not isinstance(returned, tuple | list) or len(returned) < 2:
        return []
    tails = [slice(at, None) for at in range(1, len(returned) - 1)]
    leading = [slice(-1)] * (len(returned) > 2)
    return [len(returned) - 1, *tails, *range(len(returned) - 2, -1, -1), *leading]
