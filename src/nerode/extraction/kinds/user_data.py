"""Samples like the user's strings, for learning a DFA or a Moore machine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nerode.core import BatchSizes
from nerode.extraction.answers import Answers
from nerode.extraction.fidelity.weighted import WeightedSample, certain, equal_weights
from nerode.extraction.kinds.inputs import capped
from nerode.extraction.kinds.resampling import Resampler
from nerode.extraction.run import ExtractionRun
from nerode.search import VERDICTS, IdWord

_CHECK_SHARE = 0.04  # Of the budget.
_FIRST_BATCH, _SYMBOLS_PER_BATCH = 16, 250_000
_BYTES_PER_SYMBOL = 100  # With the arrays that are made along the way.
_MOST_SPLICED = 400_000  # Prefixes. Indexing more for splicing takes seconds, and adds little.
# A verdict counts as less than certain where its margin is a small part of its class's median. A
# few such soft labels say as much about a rare arc as many verdicts.
_LEVELS, _SHARPNESS = 16, 6.0


class UserData:
    """Asks the network about any number of words like the user's."""

    def __init__(self, run: ExtractionRun[Any], own: Sequence[IdWord], classes: int) -> None:
        self._run, self._own, self.classes = run, own, classes
        self._resampler = Resampler(capped(own, _MOST_SPLICED), run.context.rng("resampling"))

    def draw_check(self, symbols: int) -> Answers:
        """Answers up to this many symbols, by which a learner chooses among automata."""
        return self._draw(self._own[::2], self._run.context.used + _CHECK_SHARE, symbols)

    def draw_sample(self, share: float, symbols: int) -> Answers:
        """Answers up to this many symbols to fit automata to. It has the user's other words."""
        return self._draw(self._own[1::2], share, symbols)

    def weighted(self, sample: Answers) -> WeightedSample:
        """Weighs a sample's prefixes by how much each is like a whole word of the user's."""
        run, shares = self._run, certain(self.classes)
        weights = equal_weights(sample, tags=True) if run.tags else self._resampler.weights(sample)
        if run.oracle.metric is VERDICTS:
            sample, accepts = _graded(sample), np.linspace(0, 1, _LEVELS, dtype=np.float32)
            shares = np.stack([1 - accepts, accepts], axis=1)
        return WeightedSample.of(sample, weights, shares)

    def _draw(self, own: Sequence[IdWord], share: float, symbols: int) -> Answers:
        most = min(symbols, self._run.context.max_bytes / _BYTES_PER_SYMBOL)
        return self._run.ask_until(share, self._batches(own, most))

    def _batches(self, own: Sequence[IdWord], symbols: float) -> Iterator[Answers]:
        """Yields some of the user's words among spliced ones, up to this many symbols."""
        sizes = BatchSizes(_FIRST_BATCH, lambda size: size + size // 2 + 1)
        first, length = 0, self._resampler.mean_length + 1
        while symbols > 0:
            size = sizes.next(int(min(symbols, _SYMBOLS_PER_BATCH) / length) + 1)
            real = own[first : first + size // 2]
            batch = Answers.joined([Answers.of(real), self._resampler.draw(size - len(real))])
            yield batch
            first, symbols = first + len(real), symbols - batch.slots


def _graded(sample: Answers) -> Answers:
    """Replaces each margin by a level. The upper half of the levels accept."""
    margins, ends = sample.values, sample.values[sample.judged(each_step=False)]
    accepted, rejected = (
        np.median(it) if len(it) else 1 for it in (ends[ends > 0], -ends[ends < 0])
    )
    scales = np.where(margins > 0, np.float32(accepted), np.float32(rejected))
    with np.errstate(over="ignore"):
        levels = np.ceil(np.tanh(margins / scales * _SHARPNESS) * (_LEVELS // 2)) + (
            _LEVELS // 2 - 1
        )
    return replace(sample, values=levels.clip(min=0))
