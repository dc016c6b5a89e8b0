"""Inputs and targets in flat arrays, and the batches that are cut from them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nerode.base import Indices, Ragged
from nerode.core import Per, by_length

UNKNOWN_LABEL = -1
"""The target for a label that the model has no output for. It is always answered wrongly."""
NO_TARGET = -2


class Batch(NamedTuple):
    """Padded inputs, and the targets of the outputs that count.

    Attributes:
        targets: One row for each output that counts, in the order of `chosen`.
        chosen: Marks those among the (batch, time) outputs. None if targets are per sequence.
    """

    inputs: Tensor
    lengths: Tensor
    targets: Tensor
    chosen: Tensor | None


@dataclass(frozen=True, eq=False)
class Examples(Ragged):
    """Many inputs, which are ids or float32 values, with their targets.

    Attributes:
        targets: Class numbers of shape (n,), or float32 values of shape (n, outputs).
        per: What each target belongs to.
    """

    targets: NDArray[Any]
    per: Per

    @classmethod
    def of(cls, inputs: Ragged, targets: NDArray[Any], per: Per) -> "Examples":
        """Gives these inputs their targets."""
        return cls(inputs.values, inputs.offsets, targets, per)

    @cached_property
    def targets_by_input(self) -> Ragged:
        """The targets of each input."""
        each = np.arange(len(self.offsets))
        offsets = {"sequence": each, "position": self.offsets, "prefix": self.offsets + each}
        return Ragged(self.targets, offsets[self.per])

    @property
    def regression(self) -> bool:
        """Whether the targets are real values, and not classes."""
        return self.targets.ndim == 2

    def take(self, rows: Indices) -> "Examples":
        """Returns these examples only."""
        return Examples.of(super().take(rows), self.targets_by_input.take(rows).values, self.per)

    def batch(self, rows: Indices, device: torch.device) -> Batch:
        """Pads these examples. The padding holds whatever follows them."""
        lengths = self.lengths[rows]
        longest = int(lengths.max())
        inputs = self.padded(rows, longest)
        if self.per == "sequence":
            targets, chosen = self.targets[rows], None
        else:
            extra = self.per == "prefix"
            padded = self.targets_by_input.padded(rows, longest + extra)
            counts = np.arange(longest + extra) < lengths[:, None] + extra
            if not self.regression:
                counts &= padded != NO_TARGET
            targets, chosen = padded[counts], torch.from_numpy(counts).to(device)
        return Batch(
            torch.from_numpy(inputs).to(device),
            torch.from_numpy(lengths),
            torch.from_numpy(targets).to(device, torch.float32 if self.regression else torch.long),
            chosen,
        )

    def shuffled_batches(self, size: int, rng: np.random.Generator) -> list[Indices]:
        """Puts every example into one batch of similar lengths, in random order."""
        order = rng.permutation(len(self))
        # Short inputs waste little on padding, and learn faster from batches of mixed lengths.
        pool = size * int(np.clip(self.lengths.mean() // 4, 2, 64))
        order = order[np.lexsort((self.lengths[order], np.arange(len(order)) // pool))]
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def sorted_batches(self, most_steps: int) -> Iterator[Indices]:
        """Yields every example, longest first, in batches of at most this many padded steps."""
        return by_length(self.lengths, most_steps, 1)

    def contents(self) -> list[bytes]:
        """Returns a key for each input, which is the same for equal inputs."""
        return [hashlib.sha256(one.tobytes()).digest() for one in self]

    def fingerprint(self) -> str:
        """Returns a hash of all inputs and targets."""
        digest = hashlib.sha256()
        for values in (self.values, self.offsets, self.targets):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()
