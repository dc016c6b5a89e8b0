"""The spectral method: fill Hankel blocks, and choose a rank by held-out error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from nerode.base import LimitReached, Status
from nerode.extraction.kinds.wfa import ROUNDING, WFARun, root_mean_square
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.learners.spectral.spectrum import HankelSpectrum
from nerode.extraction.result import AtRank, Extraction
from nerode.search import IdWord, shortest_words

# The suffixes in each round, and how many of them are the shortest words. Prefixes are twice that.
_ROUNDS = ((8, 8), (32, 16), (128, 32))
_LONGEST_PREFIX, _LONGEST_SUFFIX = 24, 8
# A rank is chosen by ratios of errors, which have no scale for a `Price` to be set on.
_AS_GOOD = 1.1
# A trained network's error falls slowly forever, so a much smaller automaton may be a bit worse.
_NEAR_TIMES, _NEAR_SHARE = 3.0, 0.03


@dataclass(frozen=True, eq=False)
class _Choice:
    """The best rank for one block, and the evidence."""

    rank: int
    error: float
    spectrum: HankelSpectrum
    by_rank: tuple[AtRank, ...]


class SpectralLearner(Learner):
    """Yields the smallest automaton that is nearly the best, from ever larger blocks."""

    kind = "wfa"
    run: WFARun
    _best: _Choice | None = None

    def hypotheses(self) -> Iterator[Hypothesis]:
        run, settings = self.run, self.run.settings
        slots = run.check.judged(each_step=False)
        if not len(slots):
            return
        noise = ROUNDING * root_mean_square(run.check.values[slots].astype(float))
        for size, short in _ROUNDS:
            prefixes = self._basis(2 * size, 2 * short, _LONGEST_PREFIX)
            suffixes = self._basis(size, short, _LONGEST_SUFFIX)
            spectrum = HankelSpectrum(run.oracle, run.groups.typical, prefixes, suffixes)
            if (choice := self._choose_rank(spectrum, noise)) is None:
                continue
            if self._best is None or choice.error * _AS_GOOD < self._best.error:
                self._best = choice
                yield Hypothesis(run.automaton(spectrum.automaton(choice.rank)))
            if choice.error <= noise:
                return
        if self._best and settings.states is None and self._best.rank == settings.max_states:
            raise LimitReached(Status.STATE_LIMIT)

    def annotate(self, result: Extraction) -> Extraction:
        if self._best is None:
            return replace(result, hankel_shape=(0, 0))
        spectrum = self._best.spectrum
        return replace(
            result,
            hankel_shape=spectrum.shape,
            singular_values=tuple(spectrum.values.tolist()),
            by_rank=self._best.by_rank,
        )

    def _choose_rank(self, spectrum: HankelSpectrum, noise: float) -> _Choice | None:
        run = self.run
        slots = run.check.judged(each_step=False)
        symbols, values = run.groups.read(run.check.symbols), run.check.values[slots].astype(float)
        most, errors = min(run.wanted, spectrum.rank), {}
        for rank in range(1, most + 1):
            if rank <= 24 or rank % 4 == 0 or rank == most:
                run.context.check()
                predicted = spectrum.automaton(rank).values(symbols)[slots]
                errors[rank] = root_mean_square(predicted - values)
        if not errors:
            return None
        least = min(errors.values())
        near = min(_NEAR_TIMES * least, least + _NEAR_SHARE * values.std())
        rank = min(
            it for it, error in errors.items() if error <= max(_AS_GOOD * least, near, noise)
        )
        return _Choice(rank, errors[rank], spectrum, tuple(AtRank(*it) for it in errors.items()))

    def _basis(self, size: int, short: int, longest: int) -> list[IdWord]:
        """Returns the shortest words, then the starts of usual ones, spelled in typical words."""
        groups, words = self.run.groups, shortest_words(len(self.run.groups), short)
        for word in self.run.inputs.for_learning(4 * size):
            start = word[: self.run.rng.integers(1, longest + 1)]
            words.append(tuple(groups.of[list(start)].tolist()))
        distinct = islice(dict.fromkeys(words), size)
        return [tuple(groups.typical[list(it)].tolist()) for it in distinct]
