"""Which states of an automaton can hand their arcs to others in one step."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nerode.base import Bools


def removable(order: Iterable[int], heirs: Sequence[list[int]], visited: Bools) -> Iterator[int]:
    """Yields each state that can go, given that those yielded before it do.

    A state's cost was judged with its `heirs` in place. So it stays if one of them has gone, and
    they stay if it goes, unless it is not `visited`.
    """
    gone, needed = np.zeros(len(heirs), bool), np.zeros(len(heirs), bool)
    for state in order:
        if not needed[state] and not gone[heirs[state]].any():
            yield state
            gone[state] = True
            needed[heirs[state]] |= visited[state]
