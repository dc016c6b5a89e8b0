"""Running a model step by step under edits, also where only `step` and `layout` are known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nerode.base import InputError
from nerode.core.batching import Encoded, pad_ids, pad_values
from nerode.core.edit import Edit, apply_edits
from nerode.core.layout import State, site_parts
from nerode.core.reach import Path
from nerode.core.stepper import Steps
from nerode.core.time_loop import masked_steps

_Origin = tuple[int, int]
"""Which torch operation of a step makes a value, and which of its results that is."""

FUSED_LAYERS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
"""Torch's operations that run whole recurrent layers. With `_cell` added, each takes one step."""

# They make several parts of a state out of sight, so an edit of their results can come too late.
_FUSED = (*FUSED_LAYERS, "lstm_cell")
_JOINING = ("cat", "concat", "concatenate", "stack", "hstack")


@dataclass(frozen=True)
class TokenSteps:
    """The steps that a model's `initial` and `readout` take, which edits must reach too.

    Attributes:
        first: The state before the start token, shape (1, state).
        start: The start token's x, shape (1, input), if there is one.
        end: Likewise the end token's.
        head: Reads a state out after the end token.
        symbols: How many ids it reads, or 0 for real values.
    """

    first: Tensor
    start: Tensor | None
    end: Tensor | None
    head: Callable[[Tensor], Tensor]
    symbols: int


def read_by_steps(
    model: Steps,
    tokens: TokenSteps,
    inputs: Sequence[Encoded],
    edits: Sequence[Edit] = (),
    see: Callable[[Tensor], None] | None = None,
) -> Tensor:
    """Returns the logits of one batch. `see` gets the states after each position."""
    batch, first = len(inputs), tokens.first.repeat(len(inputs), 1)
    padded, lengths = _pad(model, tokens, inputs)
    step, on_token = _EditedStep(model, edits if batch else ()), torch.full_like(lengths, -1)

    def read(time: int, states: State) -> State:
        x = padded[:, time] if padded.ndim == 3 else model.embed(padded[:, time])
        states = step(states[-1], x, torch.full_like(lengths, time))
        if see is not None:
            see(states[0])
        return states

    states: State = (first,) * (1 + bool(step.split_layers))
    if tokens.start is not None:
        states = step(first, tokens.start.expand(batch, -1), on_token)
    shortest = min(map(len, inputs), default=0)
    states = masked_steps(read, states, padded.shape[1], lengths, shortest=shortest)
    if tokens.end is not None:
        states = step(states[-1], tokens.end.expand(batch, -1), on_token)
    return tokens.head(states[0])


def _pad(model: Steps, tokens: TokenSteps, inputs: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
    like = tokens.first
    if tokens.symbols:
        padded, lengths = pad_ids(inputs, tokens.symbols)
        return padded.to(like.device), lengths.to(like.device)
    shapes = [torch.as_tensor(values).shape for values in inputs]
    shapes = [shape for shape in shapes if shape != (0,)]
    if any(len(shape) != 2 for shape in shapes):
        raise InputError("This model reads real values. Pass tensors of shape (length, features).")
    padded, lengths = pad_values(inputs, model.info.features or (shapes[0][1] if shapes else 0))
    return padded.to(like), lengths.to(like.device)


class _EditedStep:
    """Edits each part of the state where the step makes it, so that what is made from it follows.

    Parts whose names agree up to the last dot, such as `layer0.h` and `layer0.c`, are one layer.

    Attributes:
        split_layers: Those whose next step sees other edits than the layers above do.
    """

    def __init__(self, model: Steps, edits: Sequence[Edit]) -> None:
        self._model, self._edits = model, edits
        self._sites = list(dict.fromkeys(edit.site for edit in edits))
        self.split_layers = {_layer_of(edit.site) for edit in edits if edit.on != "both"}
        self._origins: dict[str, _Origin] | None = None

    def __call__(self, state: Tensor, x: Tensor, positions: Tensor) -> State:
        """Returns the state that `readout` gets and, if it may differ, the next step's."""
        if not self._edits:
            return (self._model.step(state, x),)
        if self._origins is None:
            self._origins = self._find_origins(state, x)
        shown = self._step(state, x, positions, None)
        if not self.split_layers:
            return (shown,)
        carried = shown.clone()
        for layer in self.split_layers:
            own = self._step(state, x, positions, layer)
            for name, at in self._model.layout.items():
                if _layer_of(name) == layer:
                    carried[:, at] = own[:, at]
        return shown, carried

    def _step(self, state: Tensor, x: Tensor, positions: Tensor, layer: str | None) -> Tensor:
        """Steps with the edits that `layer` sees on its recurrence, and the others' outputs."""
        origins, layout = self._origins or {}, self._model.layout
        made: dict[str, Tensor] = {}

        def edited(site: str, values: Tensor) -> Tensor:
            path: Path = "recurrence" if _layer_of(site) == layer else "output"
            made[site] = apply_edits(self._edits, site, values.reshape(len(x), -1), path, positions)
            return made[site].reshape(values.shape)

        with _Results({at: site for site, at in origins.items()}, edited):
            stepped = self._model.step(state, x)
        stepped = stepped.clone()
        for site in self._sites:
            values = stepped[:, layout[site]]
            if site not in origins:
                values.copy_(edited(site, values.clone()))
            elif site not in made or not _same(made[site], values):
                raise _out_of_reach(site)  # The step took another branch than when it was probed.
        return stepped

    def _find_origins(self, like: Tensor, x: Tensor) -> dict[str, _Origin]:
        """Steps from a random state, where no two values agree by chance, and finds each part."""
        layout = self._model.layout
        if len(layout) == 1:
            return {}
        state = torch.rand(like.shape, generator=torch.Generator().manual_seed(0)).to(like) / 2
        with _Results({}, None) as seen:
            stepped = self._model.step(state, x)
        origins = {}
        for site in self._sites:
            origin, name = seen.first(stepped[:, layout[site]])
            # Of a fused layer's results, nothing else is made from the first: its top h.
            if origin and not (name in _FUSED and origin[1]):
                origins[site] = origin
                continue
            whole, name = seen.first(stepped)
            at_once = whole is not None and name not in _JOINING and not seen.hides_layers
            if not at_once and any(it.site == site and it.on != "recurrence" for it in self._edits):
                raise _out_of_reach(site)
        return origins


class _Results(TorchFunctionMode):
    """Passes the results at `origins` through `change`. Without one, keeps every result."""

    def __init__(
        self, origins: Mapping[_Origin, str], change: Callable[[str, Tensor], Tensor] | None
    ) -> None:
        super().__init__()
        self._origins, self._change, self._count = origins, change, 0
        self._seen: list[tuple[_Origin, str, Tensor]] = []

    @property
    def hides_layers(self) -> bool:
        return any(name in _FUSED for _, name, _ in self._seen)

    def first(self, values: Tensor) -> tuple[_Origin | None, str]:
        """Returns where these values were first made, and the name of that operation."""
        found = ((origin, name) for origin, name, made in self._seen if _same(made, values))
        return next(found, (None, ""))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        returned = func(*args, **(kwargs or {}))
        results = list(returned) if type(returned) is tuple else [returned]
        self._count += 1
        for index, values in enumerate(results):
            if not isinstance(values, Tensor):
                continue
            if self._change is None:
                name = getattr(func, "__name__", "")
                self._seen.append(((self._count, index), name, values.clone()))
            elif site := self._origins.get((self._count, index)):
                changed = self._change(site, values)
                in_place = args and values is args[0]
                results[index] = values.copy_(changed) if in_place else changed
        return tuple(results) if type(returned) is tuple else results[0]


def _same(made: Tensor, values: Tensor) -> bool:
    if made.numel() != values.numel() or made.dtype != values.dtype:
        return False
    return torch.allclose(made.reshape(values.shape), values, 0, 0, equal_nan=True)


def _layer_of(site: str) -> str:
    return site_parts(site)[0]


def _out_of_reach(site: str) -> InputError:
    return InputError(
        f"An edit at {site} cannot act inside this model's step, so the rest of that step would "
        "not see it. Edit with on='recurrence', or write the step so that it computes each part "
        "of the state as a tensor of its own."
    )
