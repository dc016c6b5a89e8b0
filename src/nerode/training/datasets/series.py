"""Holding out part of a series, and the trivial baseline that a score on real values must beat."""

import numpy as np

from nerode.base import Indices, stream
from nerode.data import Corpus, RealSequences, RowGroups, Windows
from nerode.training.datasets.dataset import TrivialBaseline

_HELD_SHARE = 0.15
# With fewer series, those held out would be too few to stand for new ones.
_MANY_SERIES = 10
_FEWEST_WINDOWS = 7


def split_windows(windows: Windows, seed: int) -> tuple[Indices, Indices, str]:
    """Returns the rows for training and for validation, which share no target, and a note."""
    series, rows = windows.series, np.arange(len(windows))
    names, firsts, sizes = np.unique(series, return_index=True, return_counts=True)
    short = len(names) > 1 and np.median(sizes) < _FEWEST_WINDOWS
    if short or (windows.persistence is None and len(names) >= _MANY_SERIES):
        count = max(round(_HELD_SHARE * len(names)), 1)
        groups, rng = RowGroups(series), stream(seed, "data")
        held = groups.draw_parts([count], rng, largest=len(series), count_groups=True) > 0
        note = f"Held out {count:,} of the {len(names):,} series for validation, whole."
        return rows[~held], rows[held], note
    place = rows - firsts.repeat(sizes)
    cut = (sizes - np.round(_HELD_SHARE * sizes).astype(int)).repeat(sizes)
    # The last windows before the cut forecast steps that those after it are scored on.
    overlap = max((windows.choices.horizon or 0) - 1, 0)
    kept, held = rows[place < cut - overlap], rows[place >= cut]
    note = (
        f"Held out the latest {len(held):,} of the {len(rows):,} windows for validation; training "
        "and its scaling see only what comes before."
    )
    return kept, held, note


def baseline_for(corpus: Corpus, targets: np.ndarray) -> TrivialBaseline | None:
    """Returns a rule that learns nothing, for real-valued inputs with one target each."""
    if not isinstance(corpus, RealSequences) or corpus.step_targets is not None:
        return None
    if isinstance(corpus, Windows) and corpus.persistence is not None:
        return TrivialBaseline("repeating the last value", corpus.persistence)
    return TrivialBaseline("the mean target" if targets.ndim == 2 else "the most common class")
