"""Finding the scores among all that a forward pass returns."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution

from nerode.models.importers.torch.arguments import StateKey


def main_output(returned: Any, skip: int = 0) -> Any:
    """Picks the scores out of a tuple or a record that also holds states, a loss or the like.

    Where no name tells, they are the first tensor that is no scalar, after `skip` such tensors.
    """
    if isinstance(returned, Distribution):  # A policy's choice of action.
        return returned.logits if hasattr(returned, "logits") else returned.mean
    if isinstance(getattr(returned, "logits", None), Tensor):
        return returned.logits
    if is_dataclass(returned) and not isinstance(returned, Mapping):
        returned = vars(returned)
    if isinstance(returned, Mapping):
        names = [name for name in ("logits", "scores", "output", "probs") if name in returned]
        return returned[names[0]] if names else main_output(list(returned.values()), skip)
    if isinstance(returned, tuple | list):
        if _are_classes(returned):  # As a CRF's decoding gives them.
            return torch.tensor(returned)
        is_packed = (isinstance(it, Distribution) or _are_classes(it) for it in returned)
        items = (
            main_output(it) if own else it for it, own in zip(returned, is_packed, strict=True)
        )
        tensors = [item for item in items if isinstance(item, Tensor)]
        return next(iter(([item for item in tensors if item.ndim] or tensors)[skip:]), None)
    return returned


def output_beside(returned: Any, state: StateKey) -> Any:
    """Picks the scores out of what one step returns beside its state, or else returns None."""
    if not isinstance(returned, tuple | list) or hasattr(returned, "logits"):
        return main_output(returned)
    assert not isinstance(state, str)
    del (rest := list(returned))[state]
    is_plain = len(rest) == 1 and isinstance(rest[0], Tensor)  # A search would slow a small step.
    return rest[0] if is_plain else main_output(tuple(rest))


def _are_classes(values: Any) -> bool:
    if not isinstance(values, list) or not values:
        return False
    return all(map(_is_class, values)) or all(map(_are_classes, values))


def _is_class(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
