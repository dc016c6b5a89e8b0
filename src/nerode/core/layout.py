"""Names for the parts of a flat state."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from nerode.base import InputError, did_you_mean

Shape = int | tuple[int, ...]
"""The width of a vector, or the shape of a part such as a matrix."""

State = tuple[Tensor, ...]
"""A state in parts: one (batch, *shape) tensor for each."""

REVERSE = "_reverse"
"""Ends the name of a layer that reads backwards."""


def site_parts(site: str) -> tuple[str, str]:
    """Returns a site's layer and its kind: `layer0_reverse` and `h` for `layer0_reverse.h`."""
    layer, _, kind = site.rpartition(".")
    return layer, kind


def unit_name(site: str, index: int) -> str:
    """Names one unit of a site, as `Layout.index` reads it."""
    return f"{site}[{index}]"


class Layout(Mapping[str, slice]):
    """Named slices of a state, such as `layer0.h` and `layer0.c`, in order.

    Attributes:
        size: The width of the whole state.
        shapes: The shape of each part. The state holds it flattened, row by row.
        buffers: The parts that merely hold inputs or outputs, such as a QRNN's window.
    """

    def __init__(self, widths: Mapping[str, Shape], buffers: Iterable[str] = ()) -> None:
        self.shapes = {
            name: tuple(shape) if isinstance(shape, Sequence) else (shape,)
            for name, shape in widths.items()
        }
        self._slices: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self._slices[name] = slice(self.size, self.size + math.prod(shape))
            self.size += math.prod(shape)
        self.buffers = frozenset(buffers)
        self._widths = [at.stop - at.start for at in self._slices.values()]
        self._is_flat = all(len(shape) == 1 for shape in self.shapes.values())

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)

    def __repr__(self) -> str:
        return f"Layout({ {name: it if it[1:] else it[0] for name, it in self.shapes.items()} })"

    @property
    def sites(self) -> dict[str, int]:
        """The width of each slice that is not a buffer."""
        return {name: at.stop - at.start for name, at in self.items() if name not in self.buffers}

    def check(self, state: Tensor) -> None:
        """Refuses a state of another size."""
        if state.ndim < 1 or state.shape[-1] != self.size:
            raise InputError(
                f"The state has shape {tuple(state.shape)}; expected (batch, {self.size}). "
                f"Join its parts in this order: {', '.join(self)}."
            )

    def split(self, state: Tensor) -> tuple[Tensor, ...]:
        """Returns views of a flat state's parts, each of shape (batch, *shape)."""
        parts = state.split_with_sizes(self._widths, -1)
        if self._is_flat:
            return parts
        pairs = zip(parts, self.shapes.values(), strict=True)
        return tuple(part.unflatten(-1, shape) for part, shape in pairs)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        """Returns the flat state that has these parts."""
        if not self._is_flat:
            pairs = zip(parts, self.shapes.values(), strict=True)
            parts = [part.flatten(-len(shape)) for part, shape in pairs]
        return torch.cat(list(parts), -1)

    def locate(self, index: int) -> tuple[str, int]:
        """Returns the part that holds one coordinate of the state, and its place in that part."""
        for name, part in self.items():
            if part.start <= index < part.stop:
                return name, index - part.start
        raise InputError(f"There is no unit {index}: the state has units 0 to {self.size - 1}.")

    def unit(self, index: int) -> str:
        """Names one coordinate of the state, as in `layer0.c[5]`."""
        return unit_name(*self.locate(index))

    def index(self, unit: str) -> int:
        """Finds the coordinate that a name such as `layer0.c[5]` stands for."""
        name, _, offset = unit.removesuffix("]").partition("[")
        if name not in self:
            raise InputError(f"The state has no part {name!r}. {did_you_mean(name, self)}")
        part = self[name]
        if not offset.isdecimal() or part.start + int(offset) >= part.stop:
            last = part.stop - part.start - 1
            raise InputError(f"There is no unit {unit!r}. Use {name}[0] to {name}[{last}].")
        return part.start + int(offset)
