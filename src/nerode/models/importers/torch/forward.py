"""Calling a module's forward pass, however it wants its input and gives its output."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from nerode.base import InputError, user_errors
from nerode.core import steps_per_batch
from nerode.models.importers.torch.arguments import (
    NO_STATE,
    RECURRENT,
    Fields,
    FirstState,
    Signature,
    sizes,
    unpadded,
)
from nerode.models.importers.torch.batch_size import resized
from nerode.models.importers.torch.outputs import main_output
from nerode.models.importers.torch.user_code import precision

_FORMS = {
    "ids": "ids",
    "one-hot": "one-hot vectors",
    "columns": "each symbol's id as one real value",
    "numbers": "ids as real numbers",
    "values": "real values",
    "series": "one real value a step",
}
ORDERS = {
    "batch first": 1,
    "time first": 0,
    "with no batch axis": 1,
    "with time as the last axis": -1,
    "with time after the channels": 2,
}
"""Each order of axes, and where it puts time."""
UNBATCHED = "with no batch axis"
CERTAIN = 20.0
"""The logit of a class or a symbol that the user's code chose."""
PACKINGS = ("", " in a dict", " in a pair with their lengths")
# What a position is taken to hold inside the user's code, beside its input and its outputs.
_HIDDEN_BYTES = 512
_LONGEST_FIXED, _FEW_FEATURES = 2048, 20
_INPUT_SIZES = "input_size", "input_dim", "n_in", "num_inputs", "n_inputs", "n_features", "obs_dim"


@dataclass(frozen=True)
class SplitIds:
    """Ids that go in as two arguments, as do a question and its answer in knowledge tracing.

    Attributes:
        name: The second argument.
        base: Each id is divided by this.
        low_first: Whether the first argument gets the remainder, and the second the quotient.
    """

    name: str
    base: int
    low_first: bool

    def __call__(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        low, high = ids % self.base, ids // self.base
        return (low, high) if self.low_first else (high, low)

    @property
    def note(self) -> str:
        """Says what each argument gets."""
        first, second = ("%", "//") if self.low_first else ("//", "%")
        return (
            f"Each symbol is a row of its embedding: the input gets id {first} {self.base}, and "
            f"{self.name} gets id {second} {self.base}."
        )


@dataclass(frozen=True)
class Forward:
    """One way to call a module on inputs of equal length, which therefore need no padding.

    Attributes:
        module: Our private copy.
        form: A key of `_FORMS`.
        width: How many ids there are, or how many real values a step.
        order: One of `ORDERS`.
        probes: The ids to try it on, which leave out padding.
        outputs: How many numbers it gives for an input.
        positions: The order of batch, time and class in outputs for every position, if so given.
        batched: Whether inputs can go together, without changing each other's answers.
        pairs: Whether a batch of one fails, as it does after a careless `squeeze()`.
        skip: How many tensors come before the scores in the tuple that it returns.
        packing: One of `PACKINGS`.
        first: Makes the first state, if it needs to be given one.
        shortest: The length from which it was found to run. Convolutions need a few steps.
        fixed: Whether it takes no other length.
        frame: The shape of one step, if that has channels.
        masks: The type of the masks that it is given.
        listed: Whether it returns a list with a tensor for each step.
        classes: How many classes there are, if it returns their numbers and no scores.
        mixes_steps: Whether inputs of one step affect each other, so that they must go alone.
        split: How ids are shared between two arguments, if they are.
        length_argument: An optional argument that must be told the number of steps.
        resizes: Whether the batch size that the module holds is set for each call.
        trains: Whether the weights' gradients are wanted.
    """

    module: nn.Module
    form: str
    width: int
    order: str
    probes: tuple[int, ...] = ()
    outputs: int = 0
    positions: str | None = None
    batched: bool = True
    pairs: bool = False
    skip: int = 0
    packing: str = PACKINGS[0]
    first: FirstState = NO_STATE
    shortest: int = 5
    fixed: bool = False
    frame: tuple[int, ...] = ()
    masks: torch.dtype = torch.bool
    listed: bool = False
    classes: int = 0
    mixes_steps: bool = False
    split: SplitIds | None = None
    length_argument: str | None = None
    resizes: bool = False
    trains: bool = False

    @cached_property
    def signature(self) -> Signature:
        """What it takes beside its input."""
        return Signature.of(self.module)

    @property
    def subject(self) -> str:
        """What messages call it."""
        return self.signature.subject

    @property
    def longer(self) -> int:
        """A second length to try it on, where it takes one."""
        return self.shortest if self.fixed else self.shortest + 2

    @property
    def reads_values(self) -> bool:
        """Whether its inputs are real values rather than symbols."""
        return self.form in ("values", "series")

    @property
    def notes(self) -> list[str]:
        """Says how it is called."""
        said = *self.signature.states, self.split and self.split.name
        extras = [it for it in self.signature.required if it not in said]
        extras += [self.length_argument] if self.length_argument else []
        also = (
            f", and given {' and '.join(extras)} for unpadded, evenly spaced inputs"
            if extras
            else ""
        )
        frames = f" in frames of shape {self.frame}" if self.reads_values else " as one sentence"
        inputs = _FORMS[self.form] + frames * bool(self.frame) + self.packing
        notes = [f"{self.subject} is run in eval mode on {inputs}, {self.order}{also}."]
        if self.split:
            notes.append(self.split.note)
        if self.signature.needs_state:
            notes.append(self.first.note)
        if self.skip:
            notes.append(f"Its scores are tensor {self.skip + 1} of those that it returns.")
        if self.positions:
            notes.append("It scores every position, so the last one gives its answer.")
        if self.classes:
            notes.append(f"It returns one of {self.classes:,} classes, which is taken as certain.")
        if not self.batched and self.order != UNBATCHED:
            notes.append("A batch fails or changes its answers, so inputs go one at a time.")
        return notes

    def __call__(self, inputs: Tensor) -> Tensor:
        """Turns (n, length) ids or (n, length, width) values into (n, outputs), as returned."""
        parts = inputs.split(self.most_rows(inputs.shape[1]))
        return torch.cat([self.every_position(part)[:, -1] for part in parts])

    def most_rows(self, length: int) -> int:
        """How many inputs of this length go into one call."""
        if length == 1 and self.mixes_steps:
            return 1
        values = self.width * (self.form in ("one-hot", "values")) + self.outputs * bool(
            self.positions
        )
        return steps_per_batch(max(length, 1) * (_HIDDEN_BYTES + 4 * values)) if self.batched else 1

    def sample(self, rows: int, length: int, seed: int = 0) -> Tensor:
        """Returns repeatable random inputs."""
        generator = torch.Generator().manual_seed(length + 10_000 * seed)
        if self.reads_values:
            return torch.randn(rows, length, self.width, generator=generator)
        chosen = torch.randint(len(self.probes), (rows, length), generator=generator)
        return torch.tensor(self.probes)[chosen]

    def every_position(self, inputs: Tensor) -> Tensor:
        """Calls it once, and returns (n, positions, outputs). One position is the whole input."""
        given = self.paired(inputs)
        return self.by_position(self.returned(given), *given.shape[:2])[: len(inputs)]

    def paired(self, batch: Tensor) -> Tensor:
        """Returns a batch that it can take: a single row goes twice if it fails alone."""
        return torch.cat([batch, batch]) if self.pairs and len(batch) == 1 else batch

    def by_position(self, everything: Any, rows: int, length: int) -> Tensor:
        """Picks the (rows, positions, outputs) scores out of what it returned."""
        returned = self._scores(everything)
        size, count = rows * self.outputs, returned.numel()
        if (count % size or not count) if self.positions else count != size:
            raise InputError(
                f"{self.subject} returned shape {tuple(returned.shape)} for {rows} inputs of "
                f"length {length}, after {self.outputs} outputs each for others. Make it "
                "return shape (batch, outputs)."
            )
        if self.positions == "TBC":
            return returned.reshape(-1, rows, self.outputs).transpose(0, 1)
        if self.positions == "BCT":
            return returned.reshape(rows, self.outputs, -1).transpose(1, 2)
        return returned.reshape(rows, -1, self.outputs)

    def raw(self, inputs: Tensor) -> Tensor:
        """Returns the scores in whatever shape the module gives them."""
        return self._scores(self.returned(inputs))

    def call(self, x: Tensor, *, state: Any = None, streaming: bool = False) -> Any:
        """Calls it on a batch in its own form, batch first, and returns all that it does.

        With `streaming`, it is asked to return its state.
        """
        rows, length, signature = *x.shape[:2], self.signature
        like = torch.ones(rows, length, dtype=self.masks, device=x.device)
        like = like if self.frame else self._ordered(like)
        x = x.reshape(rows, length, *self.frame) if self.frame else x
        more: dict[str, Tensor] = {}

        def supply(name: str) -> Any:
            return more[name] if name in more else unpadded(name, rows, length, like)

        # A copy, in case the forward pass changes its argument in place.
        given: Any = self._ordered(x).clone(memory_format=torch.contiguous_format)
        if self.split:
            given, more[self.split.name] = self.split(given)
        if self.packing:
            given = Fields(given, supply) if self.packing == PACKINGS[1] else (given, supply("len"))
        sized = resized(self.module, rows) if self.resizes else nullcontext()
        with user_errors(self.subject), sized:
            state = self.first.make(rows) if state is None else state
            optional: dict[str, int] = dict.fromkeys(signature.flags if streaming else (), True)
            optional |= {self.length_argument: length} if self.length_argument else {}
            return signature.call(self.module, given, supply, state, **optional)

    def returned(self, inputs: Tensor) -> Any:
        """Returns all that it gives for (n, length) ids or (n, length, width) values."""
        dtype, device = precision(self.module)
        x = inputs.to(device)
        if self.form == "one-hot":
            x = torch.zeros(*x.shape, self.width, device=device).scatter_(-1, x[..., None], 1)
        elif self.form in ("columns", "series"):
            x = x[..., None] if self.form == "columns" else x[..., 0]
        with torch.set_grad_enabled(x.requires_grad or self.trains):
            return self.call(x if self.form == "ids" else x.to(dtype))

    def _scores(self, everything: Any) -> Tensor:
        if self.listed and (steps := step_list(everything)):
            return torch.stack(steps)
        if not isinstance(returned := main_output(everything, self.skip), Tensor):
            raise InputError(
                f"{self.subject} returned {everything!r:.60}. Make it return a tensor of logits."
            )
        return CERTAIN * one_hot(returned.long(), self.classes) if self.classes else returned

    def _ordered(self, x: Tensor) -> Tensor:
        return x[0] if self.order == UNBATCHED else x.movedim(1, ORDERS[self.order])


def step_list(returned: Any) -> list[Tensor]:
    """Returns the list of tensors of one shape that a forward pass gives first, if it does."""
    first = returned[0] if isinstance(returned, tuple) and returned else returned
    if not isinstance(first, list) or not all(isinstance(it, Tensor) for it in first):
        return []
    return first if len({it.shape for it in first}) == 1 else []


def has_forward(module: nn.Module) -> bool:
    """Tells whether a module defines a forward pass that does more than refuse to run."""
    function = getattr(module.forward, "__func__", None)
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    return function is not nn.Module.forward and names != ("NotImplementedError",)


def input_widths(module: nn.Module) -> list[int]:
    """Returns how many values a step the module's layers might read, likeliest first."""
    widths = [part.input_size for part in module.modules() if isinstance(part, RECURRENT)]
    for part in module.modules():
        width = getattr(part, "in_features", getattr(part, "in_channels", None))
        widths += [width] if isinstance(width, int) else []
    return list(dict.fromkeys(widths))


def possible_widths(module: nn.Module) -> list[int]:
    """As `input_widths`, then any size in the module, and what a state may leave of a layer's."""
    widths, held = input_widths(module), sizes(module, *_INPUT_SIZES)
    left = [width - size for width in widths[:2] for size in held[:6] if size < width]
    return list(dict.fromkeys([*widths, *held[:8], *left]))


def other_widths(module: nn.Module) -> tuple[int, ...]:
    """Returns the widths to try on a module that slices its input before any layer reads it."""
    widths = input_widths(module)[:3]
    layers = [it for it in module.modules() if isinstance(it, nn.Linear)][:3]
    embedded = [width - it.out_features + it.in_features for width in widths for it in layers]
    chunked = [width * count for width in widths for count in (2, 3, 4)]
    found = dict.fromkeys(
        [*range(1, _FEW_FEATURES), *embedded, *chunked, *possible_lengths(module)]
    )
    tried = possible_widths(module)
    return tuple(it for it in found if it > 0 and it not in tried)


def possible_bands(module: nn.Module) -> list[int]:
    """Returns the fewest bands that its convolutions turn into a recurrent layer's input.

    There is one answer for each axis along which the bands may lie.
    """
    parts = list(module.modules())
    windows = [it for it in parts if isinstance(it, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d)]
    channels = [it.out_channels for it in windows if isinstance(it, nn.Conv2d)]
    widths = [it.input_size for it in parts if isinstance(it, RECURRENT)]
    if not channels or not widths:
        return []
    found = []
    for axis in (0, 1):
        bands = widths[0] // channels[-1]
        for part in reversed(windows):
            if part.padding == "same":
                continue
            padding = 0 if part.padding == "valid" else part.padding
            given: Any = part.kernel_size, part.stride, padding, getattr(part, "dilation", 1)
            size, stride, pad, gap = (it if isinstance(it, int) else it[axis] for it in given)
            bands = (bands - 1) * stride + gap * (size - 1) + 1 - 2 * pad
        found += [bands] * (bands > 0)
    return found


def possible_lengths(module: nn.Module) -> list[int]:
    """Returns the lengths that a module may need: its own numbers, or a flattened layer's steps."""
    held = [it for part in module.modules() for it in vars(part).values() if type(it) is int]
    parts = [it for it in module.modules() if isinstance(it, nn.Linear | nn.Conv1d)]
    reads = [it.weight.shape[1] for it in parts]
    widths = [size * ways for size in sizes(module, "hidden_size") for ways in (1, 2)]
    steps = [total // it for total in reads for it in widths if not total % it]
    return list(dict.fromkeys(it for it in (*held, *steps, *reads) if 2 < it <= _LONGEST_FIXED))
