"""The neurons that two networks have in common."""

from collections.abc import Sequence

import numpy as np
import torch

from nerode.base import Context
from nerode.core import Floats, Traceable, batches, unit_name
from nerode.neurons import correlate
from nerode.search import IdWord
from nerode.workflows.comparison.pair import Side
from nerode.workflows.comparison.result import Match

_STEP_BYTES = 2**13  # At least, so that a slow model's batches leave time to check the limits.


def matching_neurons(
    first: Side, second: Side, words: Sequence[IdWord], context: Context
) -> tuple[tuple[Match, ...], float | None]:
    """Matches each neuron of the first with one of the second, over these words.

    Returns:
        The matches, closest first; and their median size if the two read different words of like
        length instead.
    """
    words = sorted(words, key=len)
    (our_names, ours), (their_names, theirs) = (
        _neurons(side, words, context) for side in (first, second)
    )
    found = correlate([ours, theirs], context=context)[0]
    rows = [row for row in found.ranking() if found.match_neuron[row] >= 0]
    matches = []
    for row in rows:
        partner = found.match_neuron[row]
        sign = np.sign(np.cov(ours[:, row], theirs[:, partner])[0, 1])
        size = float(sign * found.max_corr[row])
        matches.append(Match(our_names[row], their_names[partner], size))
    shifted = np.roll(theirs, len(words[len(words) // 2]), axis=0)
    chance = correlate([ours, shifted], context=context)[0].max_corr[rows]
    return tuple(matches), float(np.median(chance)) if rows else None


@torch.no_grad()
def _neurons(side: Side, words: Sequence[IdWord], context: Context) -> tuple[list[str], Floats]:
    """Returns the names of a model's outputs at each layer, and their (positions, units) values."""
    model = side.model
    assert isinstance(model, Traceable)
    sites = list(model.output_sites)
    names = [unit_name(site, unit) for site in sites for unit in range(model.sites[site])]
    rows: dict[int, Floats] = {}
    for group in batches(words, max(_STEP_BYTES, 8 * len(names)), context=context):
        traced = model.record(side.own([words[at] for at in group]), sites=sites)[1]
        values = torch.cat([traced[site] for site in sites], -1).float().cpu().numpy()
        rows |= {at: one[: len(words[at])] for at, one in zip(group, values, strict=True)}
    return names, np.concatenate([rows[at] for at in range(len(words))])
