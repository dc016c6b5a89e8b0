"""Asking a language model what follows a prefix, and drawing strings from it."""

from collections.abc import Iterator, Sequence

import numpy as np

from nerode.automata import pad
from nerode.base import Context, Indices, InputError
from nerode.core import Floats, Recurrent, Symbols
from nerode.models import NextSymbolPredictor
from nerode.search.metrics import DistributionMetric
from nerode.search.oracle import LONGEST, Cursors, Oracle, oracle_for
from nerode.search.words import IdWord

LONGEST_DRAWN = 128


def distribution_oracle(
    predictor: NextSymbolPredictor, context: Context, tolerance: float = np.inf
) -> Oracle:
    """Returns an oracle whose answers are distributions, without pad and start tokens."""
    stop = () if predictor.stop is None else (predictor.stop,)
    columns, model = np.array([*predictor.symbols, *stop]), predictor.model
    metric = DistributionMetric(columns, len(predictor.symbols), tolerance)
    # A black box may have a table of positions that it does not declare.
    longest = LONGEST if isinstance(model, Recurrent) else LONGEST_DRAWN
    return oracle_for(model, context, metric, longest)


def next_distributions(oracle: Oracle, cursors: Cursors) -> Floats:
    """Returns the (cursors, symbols + 1) probabilities of what follows."""
    oracle.context.check()
    shares = oracle.answers(cursors)
    if not oracle.metric.answered(shares).all():
        raise InputError(
            "After some prefix, the model's logits of the next symbol are NaN or infinite. Check "
            "its weights, and that its state stays finite on long inputs."
        )
    return shares


def by_position(
    oracle: Oracle,
    count: int,
    source: Sequence[IdWord] | np.random.Generator,
    longest: int = LONGEST_DRAWN,
) -> Iterator[tuple[Indices, Symbols, Floats]]:
    """Reads `count` strings side by side: given ones, or ones drawn up to `longest` symbols.

    It goes a symbol at a time, so that a slow black box still answers the first prefixes of each.

    Yields:
        For each length from 0: which strings reach it, their last symbols (-1 for none), and the
        distributions of what follows.
    """
    live, ids = np.arange(count), np.full(count, -1, np.int32)
    prefixes = np.repeat(oracle.start, count, axis=0)
    if not isinstance(source, np.random.Generator):
        given = pad([(*word, oracle.symbols) for word in source])[0]
        longest = given.shape[1] - 1
    for position in range(oracle.model.info.bounded(longest) + 1):
        if position:
            prefixes = oracle.step(prefixes, ids)
        yield live, ids, (shares := next_distributions(oracle, prefixes))
        if isinstance(source, np.random.Generator):
            ids = _choose(shares, source)
        else:
            ids = given[live, position]
        goes_on = ids < oracle.symbols
        live, ids, prefixes = live[goes_on], ids[goes_on], prefixes[goes_on]
        if not len(live):
            return


def drawn_words(oracle: Oracle, count: int, longest: int, rng: np.random.Generator) -> list[IdWord]:
    """Draws strings, and cuts those that have not ended after `longest` symbols."""
    words: list[list[int]] = [[] for _ in range(count)]
    for live, ids, _ in by_position(oracle, count, rng, longest):
        for row, symbol in zip(live.tolist(), ids.tolist(), strict=True):
            words[row].append(symbol)
    return [tuple(word[1:]) for word in words]


def _choose(shares: Floats, rng: np.random.Generator) -> Symbols:
    bounds = shares.cumsum(1)
    drawn = rng.random((len(shares), 1), np.float32) * bounds[:, -1:]
    return (bounds <= drawn).sum(1, dtype=np.int32)
