"""Smaller automata from a large one, by folding away the states that matter least.

Folding needs only the automaton. Pruning, in `learners.on_data`, also moves single arcs, for which
it needs the network's profile of each.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nerode.base import Context
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.samples import weighted_error
from nerode.extraction.fidelity.weighted import WeightedSample

_DISCOUNT = 0.7
_LOOK_AHEAD = 8

LARGEST_FOLDED = 200
"""Folding a larger automaton only to offer other sizes takes too long."""


def folded(draft: Draft, samples: Sequence[WeightedSample], context: Context) -> Iterator[Draft]:
    """Yields drafts with ever fewer states in use, numbered as in the minimal `draft`.

    To fold a state is to send its incoming arcs to the state that behaves most like it. States go
    in the order of the harm that folding each alone does on the samples.
    """
    unlike = _unlikeness(draft, context)
    harm = np.full(draft.size, np.inf)
    for state in range(1, draft.size):
        context.check()
        harm[state] = weighted_error(_redirected(draft, state, unlike[state].argmin()), samples)
    # Among equals the deepest goes first, as its word is the one most likely to be noise.
    for state in np.lexsort((-np.arange(draft.size), harm))[:-1]:
        context.check()
        unlike[:, state] = np.inf
        yield (draft := _redirected(draft, state, unlike[state].argmin()))


def _redirected(draft: Draft, state: int, target: np.integer) -> Draft:
    return Draft(np.where(draft.table == state, np.int32(target), draft.table), draft.classes)


def _unlikeness(draft: Draft, context: Context) -> NDArray[np.float32]:
    """The discounted chance that two states disagree along a random word."""
    columns = np.unique(draft.table, axis=1).T
    now = (draft.classes[:, None] != draft.classes).astype(np.float32)
    unlike = now
    for _ in range(_LOOK_AHEAD):
        later = np.zeros_like(now)
        for column in columns:
            context.check()
            later += unlike[column][:, column]
        unlike = now + later * np.float32(_DISCOUNT / len(columns))
    np.fill_diagonal(unlike, np.inf)
    return unlike
