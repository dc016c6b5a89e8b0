"""Turning inputs of many lengths into padded batches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nerode.base import Context, Indices, InputError

Item = TypeVar("Item")
Encoded = Sequence[int] | Tensor
"""One input as a model reads it: ids, or real values of shape (length, features)."""

# Of the widest array in a batch. Its temporaries take a few times as much. Larger is no faster.
BATCH_BYTES = 2**24
_BYTES_PER_VALUE = 32  # Room for eight float32 arrays of one shape.


def pad_ids(inputs: Sequence[Encoded], symbols: int) -> tuple[Tensor, Tensor]:
    """Returns (batch, longest) ids, padded with 0, and the lengths."""
    rows = [np.asarray(ids.cpu() if isinstance(ids, Tensor) else ids) for ids in inputs]
    for ids in rows:
        if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
            raise InputError(
                f"An input is {ids.dtype} of shape {ids.shape}, but this model reads symbols. "
                "Pass text, a sequence of symbols, or a tensor of integer ids."
            )
    padded = np.zeros((len(rows), max(map(len, rows), default=0)), np.int64)
    for row, ids in zip(padded, rows, strict=True):
        row[: len(ids)] = ids
    check_ids(padded, symbols)
    return torch.from_numpy(padded), _lengths(inputs)


def pad_values(inputs: Sequence[Encoded], features: int) -> tuple[Tensor, Tensor]:
    """Returns (batch, longest, features) real values, padded with 0, and the lengths."""
    rows = [torch.as_tensor(values) for values in inputs]
    for values in rows:
        if values.shape[1:] != (features,) and values.shape != (0,):
            raise InputError(
                f"An input has shape {tuple(values.shape)}, but this model reads real values. "
                f"Pass tensors of shape (length, {features})."
            )
    if not rows:
        return torch.zeros(0, 0, features), _lengths(inputs)
    # Padding takes the first row's type, which must not round the others.
    dtype = torch.float64 if any(row.dtype == torch.float64 for row in rows) else torch.float32
    rows = [values.reshape(len(values), features).to(dtype) for values in rows]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), _lengths(inputs)


def live_positions(lengths: Tensor, padded: Tensor) -> Tensor:
    """Marks the (batch, time) positions of a padded batch that are not padding."""
    return torch.arange(padded.shape[1], device=padded.device) < lengths.to(padded.device)[:, None]


def unmasked_steps(values: Tensor | np.ndarray, mask_value: float) -> Tensor:
    """Marks the steps of (..., features) values that a model with this `mask_value` reads."""
    # The value is a float32, which a float64 such as -9.9 equals only once it is rounded.
    return (torch.as_tensor(values).float() != mask_value).any(-1)


def check_ids(ids: Tensor | np.ndarray, symbols: int, noun: str = "input") -> None:
    """Refuses (batch, time) ids, padded with 0, of which one is no symbol's."""
    wrong = (ids < 0) | (ids >= symbols)
    if wrong.any():
        row, position = torch.as_tensor(wrong).nonzero()[0].tolist()
        raise InputError(
            f"{noun.capitalize()} {row} has the id {int(ids[row, position])} at position "
            f"{position}, but the ids run from 0 to {symbols - 1}. Encode it with this model's "
            "vocabulary."
        )


def checked_lengths(
    batch: Tensor, lengths: Tensor, features: int | None = None, noun: str = "input"
) -> Tensor:
    """Returns the lengths on the CPU, or refuses a padded batch of ids or of `features` values."""
    if features:
        fits, expected = (
            batch.shape[2:] == (features,),
            f"values of shape (batch, time, {features})",
        )
    else:
        fits = batch.ndim == 2 and not batch.is_floating_point()
        expected = "integer ids of shape (batch, time)"
    if not fits:
        raise InputError(
            f"The {noun}s are {batch.dtype} of shape {tuple(batch.shape)}. Pass {expected}."
        )
    lengths = torch.as_tensor(lengths, device="cpu")
    _check_lengths(lengths, len(batch), batch.shape[1], noun)
    return lengths.long()


def lengths_array(lengths: Tensor | None, rows: int, time: int) -> Indices:
    """As `checked_lengths`, for a compiled loop. Without `lengths` there is no padding."""
    if lengths is None:
        return np.full(rows, time, np.int64)
    _check_lengths(counts := lengths.numpy(force=True), rows, time, "sequence")
    return counts.astype(np.int64)


def _check_lengths(lengths: Tensor | np.ndarray, rows: int, time: int, noun: str) -> None:
    if lengths.shape != (rows,) or (lengths % 1).any():
        raise InputError(
            f"The tensor of lengths has shape {tuple(lengths.shape)} and type {lengths.dtype}. "
            f"Pass one whole number for each of the {rows} {noun}s."
        )
    if rows and not 0 <= lengths.min() <= lengths.max() <= time:
        row = next(row for row, it in enumerate(lengths.tolist()) if not 0 <= it <= time)
        raise InputError(
            f"{noun.capitalize()} {row} is given the length {int(lengths[row])}, but the batch has "
            f"{time} steps. Pass lengths from 0 to {time}."
        )


def by_length(lengths: ArrayLike, most_steps: int, extra_steps: int = 0) -> Iterator[Indices]:
    """Groups the indices of these lengths, longest first, so that no batch passes `most_steps`.

    Each input counts as `extra_steps` longer than the longest of its batch.
    """
    lengths = np.asarray(lengths)
    order, first = np.argsort(-lengths, kind="stable"), 0
    while first < len(order):
        count = max(1, most_steps // max(1, int(lengths[order[first]]) + extra_steps))
        yield order[first : first + count]
        first += count


def similar_lengths(
    inputs: Sequence[Encoded], most_steps: int, extra_steps: int = 0
) -> Iterator[list[int]]:
    """As `by_length`, given the inputs."""
    groups = by_length([len(one) for one in inputs], most_steps, extra_steps)
    return (group.tolist() for group in groups)


def batches(
    inputs: Sequence[Encoded], step_bytes: int, state_bytes: int = 0, context: Context | None = None
) -> Iterator[list[int]]:
    """As `similar_lengths`, for work that holds so many bytes for each step and for each input.

    The limits of any `context` are checked before each batch.
    """
    for group in similar_lengths(inputs, steps_per_batch(step_bytes), state_bytes // step_bytes):
        if context is not None:
            context.check()
        yield group


def equal_lengths(
    inputs: Iterable[Sized], most_rows: Callable[[int], int] | None = None
) -> Iterator[list[int]]:
    """Groups the indices of inputs that need no padding, at most `most_rows(length)` together."""
    groups = defaultdict(list)
    for row, one in enumerate(inputs):
        groups[len(one)].append(row)
    for length, rows in groups.items():
        size = most_rows(length) if most_rows else len(rows)
        yield from (rows[first : first + size] for first in range(0, len(rows), size))


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    """Returns up to `most` of the items, the first and the last among them."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def enough_for(sizes: ArrayLike, total: float) -> int:
    """Counts the first sizes that it takes to reach a total, or one more than there are."""
    return int(np.searchsorted(np.cumsum(sizes), total)) + 1


def fitting_in(sizes: ArrayLike, total: float) -> int:
    """Counts the first sizes that together do not pass a total."""
    return int(np.searchsorted(np.cumsum(sizes), total, "right"))


def steps_per_batch(step_bytes: int) -> int:
    """Returns how many steps of this size fit in one batch."""
    return max(1, BATCH_BYTES // step_bytes)


def rows_at_once(width: int) -> int:
    """As `steps_per_batch`, for arithmetic on rows of this many values."""
    return steps_per_batch(_BYTES_PER_VALUE * width)


def _lengths(inputs: Sequence[Encoded]) -> Tensor:
    return torch.tensor([len(one) for one in inputs], dtype=torch.long)
