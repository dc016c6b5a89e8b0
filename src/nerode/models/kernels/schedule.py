"""Which rows of a batch are read at which time, so that padding costs nothing."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from nerode.base import Indices, offsets_of


@dataclass(frozen=True, eq=False)
class Schedule:
    """The steps of a batch in the order of a `PackedSequence`: by time, longest sequence first.

    Attributes:
        sizes: How many sequences are running at each time.
        starts: The number of steps before each time, and then of all steps.
        places: For each step, its row in the caller's flattened input and output.
        rows: The number of those rows, padding included.
        direct: Whether the caller's rows are already the steps, in order.
        order: The sequences from longest to shortest.
    """

    sizes: Indices
    starts: Indices
    places: Indices
    rows: int
    direct: bool
    order: Indices

    @staticmethod
    def packed(sizes: Indices, order: Indices | None) -> "Schedule":
        """The schedule of a `PackedSequence`."""
        starts, order = offsets_of(sizes), np.arange(sizes[0]) if order is None else order
        return Schedule(sizes, starts, np.arange(starts[-1]), int(starts[-1]), True, order)

    @staticmethod
    @lru_cache(maxsize=8)
    def full(batch: int, time: int) -> "Schedule":
        """The schedule of (time, batch) rows without padding."""
        return Schedule.packed(np.full(time, batch, np.int64), None)

    @staticmethod
    def padded(lengths: Indices, time: int) -> "Schedule":
        """The schedule of (batch, time) rows, each sequence followed by its padding."""
        return Schedule._of(lengths, np.arange(len(lengths)) * time, len(lengths) * time)

    @staticmethod
    def joined(lengths: Indices) -> "Schedule":
        """The schedule of rows that hold one sequence after another, without padding."""
        return Schedule._of(lengths, lengths.cumsum() - lengths, int(lengths.sum()))

    @staticmethod
    def _of(lengths: Indices, firsts: Indices, rows: int) -> "Schedule":
        order = np.argsort(-lengths, kind="stable")
        times = np.arange(lengths.max(initial=0))[:, None]
        live = times < lengths[order]
        sizes, places = live.sum(1), (firsts[order] + times)[live]
        return Schedule(sizes, offsets_of(sizes), places, rows, False, order)

    def gather(self, rows: Tensor) -> Tensor:
        """Picks the steps out of the caller's rows."""
        return rows if self.direct else rows.index_select(0, _index(self.places, rows))

    def scatter(self, steps: Tensor) -> Tensor:
        """Puts steps into the caller's rows, with zeros on padding."""
        if self.direct:
            return steps
        rows = steps.new_zeros(self.rows, steps.shape[1])
        return rows.index_copy(0, _index(self.places, steps), steps)

    def sort(self, state: Tensor) -> Tensor:
        """Orders a row for each sequence from longest to shortest."""
        return state.index_select(0, _index(self.order, state))

    def unsort(self, state: Tensor) -> Tensor:
        """Undoes `sort`."""
        return state.index_select(0, _index(np.argsort(self.order), state))

    def shares(self, count: int, multiple: int) -> list[tuple[int, int]]:
        """Cuts the sorted sequences into at most `count` ranges of about equal work."""
        batch = len(self.order)
        if count == 1:
            return [(0, batch)]
        cuts = np.append(np.arange(0, batch, multiple), batch)
        work = np.minimum(self.sizes, cuts[:, None]).sum(1)
        goals = np.arange(1, count)[:, None] * (work[-1] / count)
        return list(pairwise(sorted({0, *cuts[abs(work - goals).argmin(1)].tolist(), batch})))


def _index(indices: Indices, like: Tensor) -> Tensor:
    return torch.from_numpy(indices).to(like.device)
