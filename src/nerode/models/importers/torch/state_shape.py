"""Turning a custom cell's state, which may be nested, into one flat row and back."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import torch
from torch import Tensor

from nerode.base import InputError
from nerode.core import Layout


def leaves(state: Any) -> list[Any]:
    """Lists what a nest of tuples, lists and dicts holds, in order."""
    if isinstance(state, Mapping):
        state = list(state.values())
    if isinstance(state, tuple | list):
        return [leaf for part in state for leaf in leaves(part)]
    return [state]


def tensors(state: Any) -> list[Tensor]:
    """Lists the tensors in a nest, also among the attributes of an object such as a cache."""
    found = (tensors(vars(it)) if _is_record(it) else [it] for it in leaves(state))
    return [leaf for part in found for leaf in part if isinstance(leaf, Tensor)]


def rebuilt(like: Any, parts: Iterator[Tensor]) -> Any:
    """Returns a nest of the same form as `like` whose tensors are `parts`."""
    if isinstance(like, Mapping):
        return {name: rebuilt(value, parts) for name, value in like.items()}
    if isinstance(like, tuple | list):
        items = [rebuilt(value, parts) for value in like]
        return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)
    if _is_record(like) and tensors(like):
        twin = copy.copy(like)
        vars(twin).update(rebuilt(vars(like), parts))
        return twin
    return next(parts) if isinstance(like, Tensor) else like


def grown_axes(shape: torch.Size, other: torch.Size) -> list[int]:
    """Lists the axes of a tensor that changed with the size of the batch, or with the length."""
    return [axis for axis, pair in enumerate(zip(shape, other, strict=False)) if len(set(pair)) > 1]


def _is_record(value: Any) -> bool:
    return hasattr(value, "__dict__") and not (isinstance(value, Tensor | Enum) or callable(value))


@dataclass(frozen=True)
class StateShape:
    """The form of a state.

    Attributes:
        like: A nest of the right form.
        shapes: Each tensor's shape without its batch axis.
        axes: Each tensor's batch axis.
        start: The first state, flat: shape (1, state).
        shared: The tensors that are no part of a row, such as a cache's count of steps, by index.
    """

    like: Any
    shapes: tuple[torch.Size, ...]
    axes: tuple[int, ...]
    start: Tensor
    shared: Mapping[int, Tensor] = field(default_factory=dict)

    @classmethod
    def of_batches(cls, two: Any, three: Any, like: Tensor) -> "StateShape":
        """Works it out from the states that a module returned for batches of two and three."""
        pairs = list(zip(tensors(two), tensors(three), strict=True))
        shared = {at: it for at, (it, other) in enumerate(pairs) if it.shape == other.shape}
        if not (own := [pair for at, pair in enumerate(pairs) if at not in shared]):
            raise InputError("The state holds no tensor with a batch axis.")
        small, large = zip(*own, strict=True)
        return replace(cls.of(small, large, like), like=two, shared=shared)

    @classmethod
    def of(cls, two: Any, three: Any, like: Tensor) -> "StateShape":
        """Works it out from the first states of batches of two and three."""
        if not all(isinstance(leaf, Tensor) for leaf in leaves(two)):
            raise InputError(
                f"The first state is {two!r:.60}. Make it a tensor, or a tuple of them."
            )
        rows, axes = [], []
        for small, large in zip(leaves(two), leaves(three), strict=True):
            grown = grown_axes(small.shape, large.shape)
            # With no axis that grows, it is one state for the whole batch to start from.
            axis = grown[0] if grown else max(small.ndim - 2, 0)
            rows.append(small.select(axis, 0) if grown or small.ndim > 1 else small)
            axes.append(axis)
        start = torch.cat([row.detach().reshape(1, -1).to(like) for row in rows], 1)
        return cls(two, tuple(row.shape for row in rows), tuple(axes), start)

    @property
    def widths(self) -> list[int]:
        """How many values each tensor has for one input."""
        return [shape.numel() for shape in self.shapes]

    def fits(self, state: Any, rows: int) -> bool:
        """Tells whether a state has this form."""
        found = [leaf.shape for leaf in self._own(state)]
        pairs = zip(self.shapes, self.axes, strict=True)
        return found == [(*shape[:axis], rows, *shape[axis:]) for shape, axis in pairs]

    def flatten(self, state: Any) -> Tensor:
        """Returns (batch, state) rows."""
        parts = zip(self._own(state), self.axes, self.widths, strict=True)
        return torch.cat([leaf.movedim(at, 0).reshape(-1, width) for leaf, at, width in parts], 1)

    def unflatten(self, rows: Tensor) -> Any:
        """Returns the cell's own form, as copies that its step may overwrite."""
        parts = zip(rows.split(self.widths, 1), self.shapes, self.axes, strict=True)
        made = [part.reshape(len(rows), *shape).movedim(0, at) for part, shape, at in parts]
        for index, tensor in self.shared.items():
            made.insert(index, tensor)
        return rebuilt(self.like, (it.clone(memory_format=torch.contiguous_format) for it in made))

    def layout(self, declared: object) -> Layout:
        """Returns the layout that the cell declares, or else one part for each tensor."""
        if declared is None:
            return Layout(dict(zip(self._names(), self.widths, strict=True)))
        widths = declared if isinstance(declared, Mapping) else {}
        if widths and all(isinstance(width, int) and width > 0 for width in widths.values()):
            declared = Layout(widths)
        if not isinstance(declared, Layout) or declared.size != sum(self.widths):
            raise InputError(
                f"The layout is {declared!r:.80}, but the state has {sum(self.widths)} values. "
                "Make it a dict from each part's name to its width, in order."
            )
        return declared

    def _own(self, state: Any) -> list[Tensor]:
        return [leaf for at, leaf in enumerate(tensors(state)) if at not in self.shared]

    def _names(self) -> list[str]:
        count = len(self.shapes)
        fields = (
            list(self.like) if isinstance(self.like, Mapping) else getattr(self.like, "_fields", ())
        )
        if len(fields) == count:
            return [f"layer0.{name}" for name in fields]
        if count == 1 or (count == 2 and isinstance(self.like, tuple)):
            return ["layer0.h", "layer0.c"][:count]
        return [f"state{index}" for index in range(count)]
