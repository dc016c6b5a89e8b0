"""Weighted automata, which follow one real output of a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nerode.automata import WFA
from nerode.base import Context, InputError, Ints, compiled, preview
from nerode.core import Scorer, Symbols, symbolic
from nerode.extraction.answers import START, Answers
from nerode.extraction.kinds.groups import Groups
from nerode.extraction.kinds.inputs import fresh_sets
from nerode.extraction.kinds.sampled import SampledRun
from nerode.extraction.result import Fidelity, FidelityScore
from nerode.extraction.run import Measured
from nerode.extraction.settings import ExtractSettings
from nerode.models import followed_output, gives_classes, output_labels
from nerode.search import Counterexamples, IdWord, Target, ValueMetric, constant_dfa

Reals = NDArray[np.float64]

ROUNDING = 1e-4
"""An error below this fraction of a value is put down to float32."""

_DEPARTS = 0.1  # A larger error, as a fraction of the standard deviation, is a departure.
_MEASURE_BY, _WORDS, _POOR = 0.95, 3000, 0.5
_HUGE = 1e100  # Stands for any weight beyond it, so that an unstable automaton's error is a number.


@dataclass(frozen=True, eq=False)
class WFAArrays:
    """The arrays of a WFA."""

    initial: Reals
    transitions: Reals
    final: Reals

    @staticmethod
    def constant(value: float, symbols: int) -> "WFAArrays":
        """Builds the automaton of one state that gives every word this weight."""
        return WFAArrays(np.array([float(value)]), np.ones((symbols, 1, 1)), np.ones(1))

    @staticmethod
    def of(wfa: WFA) -> "WFAArrays":
        """Copies an automaton's arrays."""
        return WFAArrays(*(np.array(it, float) for it in (wfa.initial, wfa.transitions, wfa.final)))

    def values(self, symbols: Ints) -> Reals:
        """Returns the weight in each slot of some answers."""
        values = _values(self.initial, self.transitions, self.final, symbols)
        return np.nan_to_num(values, nan=_HUGE).clip(-_HUGE, _HUGE)


class _WeightedTarget(Target):
    """A WFA has no states to steer by, so the search draws its words uniformly."""

    def __init__(self, weights: WFAArrays, groups: Groups, alphabet: Sequence[str]) -> None:
        super().__init__("the automaton", constant_dfa(alphabet), None)
        self._weights, self._groups = weights, groups

    def prefixes(self, ids: Symbols) -> Reals:
        slots = np.hstack([np.full((len(ids), 1), START, np.int32), self._groups.of[ids]])
        return self._weights.values(slots.ravel()).reshape(slots.shape)

    def words(self, words: Sequence[IdWord] | Symbols) -> Reals:
        if isinstance(words, np.ndarray):
            return self.prefixes(words)[:, -1]
        bare = Answers.of(words)
        return self._weights.values(self._groups.read(bare.symbols))[bare.ends]


class WFARun(SampledRun[WFA]):
    """An extraction from a model with a real output."""

    learn_by = 0.8

    def __init__(
        self,
        model: Scorer,
        settings: ExtractSettings,
        context: Context,
        examples: Sequence[IdWord],
    ) -> None:
        self._metric, self._follows = _output(model, settings.logit)
        WFAArrays.constant(0, 1).values(np.zeros(1, np.int32))  # Compiles before the clock starts.
        super().__init__(model, settings, context, examples, self._metric)

    def automaton(self, weights: WFAArrays) -> WFA:
        """Gives bare arrays the names of their symbols."""
        alphabet, lexicon = self.groups.named(symbolic(self.model))
        wfa = WFA(alphabet, weights.initial, weights.transitions, weights.final)
        return wfa.with_lexicon(lexicon or self.lexicon())

    def prepare(self) -> WFA:
        self._baseline = self._gather(_WORDS, classes=False)
        known = self.check.values[self.check.judged(each_step=False)].astype(float)
        return self.automaton(
            WFAArrays.constant(known.mean() if len(known) else 0, len(self.groups))
        )

    def choose(self, hypotheses: Sequence[WFA], alternatives: Sequence[WFA]) -> WFA:
        return hypotheses[-1]

    def target(self, automaton: WFA) -> Target:
        return _WeightedTarget(WFAArrays.of(automaton), self.groups, self.alphabet)

    def measure(self, automaton: WFA, departures: Counterexamples) -> Measured:
        fresh = self._ask_sets(_MEASURE_BY, fresh_sets(self.inputs))
        if not fresh:
            self.searchable = False  # Without a spread, nothing says what a departure is.
            return Measured({"fidelity": None, "follows": self._follows}, self._data_warnings())
        first, weights, scores = next(iter(fresh.values())), WFAArrays.of(automaton), []
        values = first.values[first.judged(each_step=False)].astype(float)
        spread = float(values.std())
        limit = max(_DEPARTS * spread, ROUNDING * root_mean_square(values), 1e-12)
        departures.metric = metric = replace(self._metric, tolerance=limit, rounding=ROUNDING)
        for name, sample in fresh.items():
            own, slots = (
                weights.values(self.groups.read(sample.symbols)),
                sample.judged(each_step=False),
            )
            network, baseline = sample.values[slots], self._baseline.predict(sample)
            other = None if baseline is None else root_mean_square(baseline - network)
            scores.append(
                FidelityScore(name, len(slots), root_mean_square(own[slots] - network), other)
            )
            self._note(departures, name, sample, metric.differs(sample.values, own))
        fidelity = Fidelity(
            scores[0],
            baseline=self._baseline.name,
            measure="root-mean-square error",
            parts=tuple(scores[1:]),
        )
        fields = {"fidelity": fidelity, "follows": self._follows, "spread": spread}
        return Measured(fields, [*_warnings(scores, spread), *self._data_warnings()])


def root_mean_square(values: Reals) -> float:
    """Returns the size of some errors, or of some values."""
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def _output(model: Scorer, logit: int | str | None) -> tuple[ValueMetric, str]:
    """Returns what reads the chosen value from the logits, and its name."""
    outputs, labels, classes = model.outputs, output_labels(model), gives_classes(model)
    named = bool(model.info.labels)
    if (followed := followed_output(model, logit, classes=classes)) is None:
        raise InputError(
            f"A weighted automaton follows one value, and this model has {outputs:,} outputs. Pass "
            f"--logit with a number from 0 to {outputs - 1}"
            f"{f', or one of {preview(labels)}' if named else ''}."
        )
    name = followed.name(labels[-outputs:], classes=classes and named)
    return ValueMetric(followed), f"the network's {name.removeprefix('the ')}"


def _warnings(scores: Sequence[FidelityScore], spread: float) -> Iterator[str]:
    if spread and scores[0].automaton > _POOR * spread:
        yield (
            "The automaton fits poorly: its error is over half of the network's own spread. The "
            "network's function may not be rational."
        )
    for score in scores[1:]:
        if score.baseline and score.automaton > 10 * max(score.baseline, spread):
            yield f"The automaton is unstable: it errs by {score.automaton:.3g} on {score.inputs}."


@compiled
def _values(initial: Reals, transitions: Reals, final: Reals, symbols: Ints) -> Reals:
    values, vector, moved = np.empty(len(symbols)), initial.copy(), initial.copy()
    for slot in range(len(symbols)):
        for target in range(len(final)):
            moved[target] = initial[target] if symbols[slot] < 0 else 0.0
        if symbols[slot] >= 0:
            for source in range(len(final)):
                for target in range(len(final)):
                    moved[target] += vector[source] * transitions[symbols[slot], source, target]
        vector, moved, values[slot] = moved, vector, 0.0
        for state in range(len(final)):
            values[slot] += vector[state] * final[state]
    return values
