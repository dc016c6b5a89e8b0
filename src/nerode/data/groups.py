"""Holding out rows at random, with those that belong together kept on one side."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from nerode.base import Indices

Item = TypeVar("Item")


def type_ids(items: Iterable[Hashable]) -> NDArray[np.int64]:
    """Gives equal items the same number, counting from 0 in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.fromiter((seen.setdefault(item, len(seen)) for item in items), np.int64)


class RowGroups:
    """Rows grouped by equal keys, such as the copies of one input.

    Attributes:
        sizes: The number of rows in each group.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._groups = np.unique(keys, return_inverse=True)[1]
        self.sizes = np.bincount(self._groups)

    def draw_parts(
        self,
        quotas: Sequence[int],
        rng: np.random.Generator,
        *,
        largest: int,
        kept: Indices | None = None,
        count_groups: bool = False,
    ) -> Indices:
        """Fills each held-out part with whole groups, drawn at random.

        Args:
            quotas: How many rows each part is to hold.
            rng: Orders the groups.
            largest: A group of more rows would swamp a part, and is never drawn. One row may be.
            kept: Rows whose groups are never drawn.
            count_groups: Whether the quotas count groups instead of rows.

        Returns:
            The part of each row: 0 for training, and from 1 in the order of the quotas.
        """
        free = self.sizes <= max(largest, 1)
        if kept is not None:
            free[self._groups[kept]] = False
        order = rng.permutation(np.flatnonzero(free))
        return self._parts(order, quotas, count_groups=count_groups)

    def split(
        self, rows: Sequence[Item], counts: Sequence[int], rng: np.random.Generator | None
    ) -> list[list[Item]]:
        """Lists the rows for training, then those of each held-out part of `counts` groups.

        Each list has its groups in the order drawn. Without `rng` that is the order of the keys,
        which suits hashes: no seed then changes the parts.
        """
        order = np.arange(len(self.sizes)) if rng is None else rng.permutation(len(self.sizes))
        drawn = order.argsort()[self._groups].argsort(kind="stable")
        parts = self._parts(order, counts, count_groups=True)[drawn]
        return [[rows[at] for at in drawn[parts == part]] for part in range(len(counts) + 1)]

    def _parts(self, order: Indices, quotas: Sequence[int], *, count_groups: bool) -> Indices:
        filled = np.arange(1, len(order) + 1) if count_groups else np.cumsum(self.sizes[order])
        drawn = 1 + np.searchsorted(np.cumsum(quotas), filled)
        parts = np.zeros(len(self.sizes), np.intp)
        parts[order] = np.where(drawn <= len(quotas), drawn, 0)
        return parts[self._groups]
