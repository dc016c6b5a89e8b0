"""Probabilistic DFAs, from language models: the sample, the baseline and the measurements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from nerode.automata import PDFA
from nerode.base import END_OF_LINE, Context, InputError, Status, plural
from nerode.core import Scorer, Symbols
from nerode.extraction.answers import START, Answers, slot_states
from nerode.extraction.kinds.inputs import FEWEST_TO_SPLIT, capped
from nerode.extraction.kinds.pdfa.estimate import Sums, add_rows, sum_rows
from nerode.extraction.kinds.pdfa.measure import KL, TOP_SYMBOL, WITHIN_TOLERANCE, RowModel, Totals
from nerode.extraction.kinds.pdfa.ngram import LONGEST_CONTEXT, ContextRanking, Contexts
from nerode.extraction.kinds.pdfa.queries import draw, read
from nerode.extraction.kinds.pdfa.sample import DistributionSample, divided
from nerode.extraction.result import Fidelity
from nerode.extraction.run import ExtractionRun, Measured
from nerode.extraction.settings import ExtractSettings
from nerode.models import as_predictor
from nerode.search import (
    LONGEST_DRAWN,
    Answer,
    Counterexamples,
    DistributionMetric,
    IdWord,
    Target,
    distribution_oracle,
    next_distributions,
)

TOLERANCE = 0.05
MAX_SYMBOLS = 2**16

# Shares of the budget by which each stage must end. The search has the rest.
_SAMPLE_BY, _RANK_BY, _BASELINE_BY, _ESTIMATE_BY = 0.3, 0.44, 0.82, 0.9
_HELD_OUT_BY, _MEASURE_BY = 0.94, 0.98
# The automaton's table is written out several times, at some ten bytes a cell.
_MOST_CELLS = 2**20
_TESTED_SHARE = 0.1
_FEWEST_TO_MERGE_FROM = 64
# The search holds a distribution for every prefix that it tests. Over more symbols, that is too
# much, and departures come from the shortest prefixes and the samples.
_MOST_SYMBOLS_SEARCHED = 256
_MOST_NOTED = 40
# A network that gives this much probability to start and pad tokens gives every string less.
_NOTABLE, _DROPPED_PREFIXES, _DROPPED_SHARE = 0.01, 200_000, 0.05
SPECIAL = "<special>"


class PDFARun(ExtractionRun[PDFA]):
    """An extraction from a language model.

    Attributes:
        tolerance: How far apart two probabilities may be and still match.
        most: The most states that a learner may build on the way.
        sample: The prefixes that the automaton and the baseline are fitted to.
        validation: The user's words on which to choose the tolerance, unless that is given.
    """

    learn_by = 0.72

    def __init__(
        self,
        model: Scorer,
        settings: ExtractSettings,
        context: Context,
        examples: Sequence[IdWord],
    ) -> None:
        self._predictor = as_predictor(model)
        symbols = len(self._predictor.symbols)
        if symbols > MAX_SYMBOLS:
            raise InputError(
                f"The model has {symbols:,} symbols, and a probabilistic DFA takes "
                f"{MAX_SYMBOLS:,} at most. Wrap a function that predicts a smaller vocabulary."
            )
        _compile_kernels()
        self.tolerance = settings.tolerance or TOLERANCE
        oracle = distribution_oracle(self._predictor, context, self.tolerance)
        self._metric = cast(DistributionMetric, oracle.metric)
        # Asked outside the limits, so that there is always an automaton to return.
        free = oracle.within(Context())
        first = next_distributions(free, free.start)
        free.step(free.start, np.zeros(1, np.int32))  # Compiles before the clock starts.
        super().__init__(oracle, settings, (), searchable=symbols <= _MOST_SYMBOLS_SEARCHED)
        self.examples = examples
        largest = min(self.max_states, _MOST_CELLS // (symbols + 1))
        self.wanted, self._capped = min(self.wanted, largest), largest < self.wanted
        # Merging down from a larger automaton finds a better small one than growing up to it.
        self.most = min(max(2 * self.wanted, _FEWEST_TO_MERGE_FROM), largest)
        self.sample = DistributionSample(oracle, self.most, first)
        self._tested: Sequence[IdWord] = ()
        self._tested_name = "held-out data"
        self.validation: list[Answers] = []
        self._ranking: ContextRanking | None = None
        self._contexts: Contexts | None = None
        self._models: list[RowModel] = []

    def automaton(self, table: Symbols, initial: int, outcome_sums: Sums | None = None) -> PDFA:
        """Gives each state of a bare table the network's mean distribution on the sample."""
        symbols, answers = self.oracle.symbols, self.sample.answers
        rows = _fitted_states(table, initial, answers.symbols)
        sums = sum_rows(rows, answers.values, len(table))
        if outcome_sums is None:
            outcome_sums = np.zeros((len(table), symbols + 1))
        shares = _rounded(self.sample.classes.widen(sums, outcome_sums))
        return PDFA(self.alphabet, table, shares, initial).with_lexicon(self.lexicon())

    def use_tolerance(self, tolerance: float) -> None:
        """Sets the tolerance that a learner has chosen, for the measurements and the search."""
        self.tolerance = tolerance
        self.oracle.metric = replace(self._metric, tolerance=tolerance)

    def prepare(self) -> PDFA:
        fitted, held_out = divided(self.examples, self.rng)
        self._tested = held_out
        with self.context.stage(_SAMPLE_BY):
            self.sample.fill(fitted, self.rng)
        if self.settings.tolerance is None and len(set(self.examples)) >= FEWEST_TO_SPLIT:
            with self.context.stage(_RANK_BY):
                words = capped(held_out, int(_TESTED_SHARE * self.sample.capacity))
                self._leave_out_of_test(words)
                for batch in read(self.oracle, words):
                    self.validation.append(
                        replace(batch, values=self.sample.classes.narrow(batch.values))
                    )
        with self.context.stage(_RANK_BY):  # First, since the learning may take all of its share.
            answers = self.sample.answers
            self._ranking = ContextRanking(answers, self.oracle.symbols, self.wanted, self.context)
            self._ranking.rank()
        return self.automaton(np.zeros((1, self.oracle.symbols), np.int32), 0)

    def choose(self, hypotheses: Sequence[PDFA], alternatives: Sequence[PDFA]) -> PDFA:
        """Fits the baseline to the last one's size. Pooled symbols get their own probabilities."""
        pdfa, symbols, answers = hypotheses[-1], self.oracle.symbols, self.sample.answers
        table, initial = pdfa.table.copy(), pdfa.initial  # A read-only one would compile anew.
        contexts = self._contexts = self._baseline_contexts(pdfa.size)
        sorters: list[tuple[Callable[[Symbols], Any], int]]
        sorters = [(partial(_fitted_states, table, initial), pdfa.size)]
        sorters += [] if contexts is None else [(contexts.of, contexts.size)]
        wide = [np.zeros((size, symbols + 1)) for _, size in sorters]
        if self.sample.classes.pooled:
            with self.context.stage(_ESTIMATE_BY):
                for batch in read(self.oracle, answers.words()):
                    for (row_of, _), sums in zip(sorters, wide, strict=True):
                        add_rows(sums, row_of(batch.symbols).astype(np.int32), batch.values)
            pdfa = self.automaton(table, initial, wide[0])
        shares = pdfa.probabilities.astype(np.float32)
        self._models = [RowModel(partial(slot_states, table, initial), shares)]
        if contexts is not None:
            sums = sum_rows(contexts.of(answers.symbols), answers.values, contexts.size)
            shares = self.sample.classes.widen(sums, wide[1]).astype(np.float32)
            self._models.append(RowModel(contexts.of, shares))
        return pdfa

    def target(self, automaton: PDFA) -> Target:
        shares = automaton.probabilities.astype(np.float32)
        return Target.of_table(
            "the automaton", self.alphabet, automaton.transitions, shares, automaton.initial
        )

    def measure(self, automaton: PDFA, departures: Counterexamples) -> Measured:
        oracle, wanted = self.oracle, int(_TESTED_SHARE * self.sample.capacity) + 1

        def count(inputs: str, found_by: str, share: float, batches: Iterable[Answers]) -> Totals:
            totals = Totals(inputs, self._models, self.tolerance)
            with self.context.stage(share):
                for batch in batches:
                    self.count_tested(batch)
                    departures.add(batch.shortest(totals.add(batch), _MOST_NOTED), found_by)
            return totals

        on_data = read(oracle, capped(self._tested, 2 * wanted))
        both = (
            count(self._tested_name, "data", _HELD_OUT_BY, on_data),
            count(
                "drawn from the network", "sampling", _MEASURE_BY, draw(oracle, wanted, self.rng)
            ),
        )
        with self.context.stage():  # Also where the alphabet is too wide for the search.
            self.search.test_short_words(1 + oracle.symbols)
        counted, fidelity = [it for it in both if it.tested], None
        size = None if self._contexts is None else self._contexts.size
        if counted:
            overall, *parts = (it.score(KL) for it in counted)
            fidelity = Fidelity(
                overall, baseline=_baseline_name(size), measure="KL divergence", parts=tuple(parts)
            )
        fields: dict[str, Any] = {
            "fidelity": fidelity,
            "assumptions": self._predictor.assumptions,
            "tolerance": self.tolerance,
            "top_symbol": tuple(it.score(TOP_SYMBOL) for it in counted),
            "within_tolerance": tuple(it.score(WITHIN_TOLERANCE) for it in counted),
            "baseline_contexts": size,
        }
        warnings = [*self._warnings()]
        if (dropped := self._dropped_shares(automaton)).mean() > _NOTABLE:
            fields["automaton"] = _with_special_symbol(automaton, dropped).with_lexicon(
                self.lexicon()
            )
            warnings.append(
                f"The network gives about {dropped.mean():.0%} of its probability to its start or "
                f"pad token. The automaton keeps that under the symbol {SPECIAL}, so strings have "
                "the network's probabilities. Fidelity and departures leave it out."
            )
        return Measured(fields, warnings)

    def answers(self, network: Any, expected: Any) -> tuple[Answer, Answer]:
        """Keeps the symbol whose probability differs most."""
        widest = int(np.abs(np.subtract(network, expected)).argmax())
        name = (*self.alphabet, END_OF_LINE)[widest]
        return {name: float(f"{network[widest]:.6g}")}, {name: float(f"{expected[widest]:.6g}")}

    def remedy(self, status: Status) -> str | None:
        if status is Status.STATE_LIMIT and self._capped:
            return "For more states, use a model with a smaller vocabulary."
        if status is Status.STATE_LIMIT and self.wanted < self.max_states:
            return f"Raise --states (states={self.settings.states}) for a closer automaton."
        return super().remedy(status)

    def _leave_out_of_test(self, validation: Sequence[IdWord]) -> None:
        """Tests on words that have no part in choosing the tolerance, or says that they have."""
        used = set(validation)
        others = [word for word in self._tested if word not in used]
        if len(set(others)) >= FEWEST_TO_SPLIT:
            self._tested = others
        else:
            self._tested_name = "data that chose the tolerance"

    def _dropped_shares(self, pdfa: PDFA) -> Sums:
        """Returns each state's mean probability of the outputs that are neither symbol nor stop."""
        oracle, metric = self.oracle.within(self.context), self._metric
        others = np.setdiff1d(np.arange(self._predictor.model.outputs), metric.columns)
        sums = np.zeros((pdfa.size, 2))
        if len(others) and SPECIAL not in self.alphabet:
            columns = np.append(metric.columns, others)
            oracle.metric = replace(metric, columns=columns, symbols=len(columns) - 1)
            if oracle.empty_answer is not None:  # It gives the other outputs nothing.
                own = oracle.empty_answer[: len(metric.columns)]
                oracle.empty_answer = np.pad(own, (0, len(others)))
            with self.context.stage(self.context.used + _DROPPED_SHARE):
                for batch in read(oracle, self.sample.answers.head(_DROPPED_PREFIXES).words()):
                    shares = batch.values[:, -len(others) :].sum(1)
                    rows = _fitted_states(pdfa.table.copy(), pdfa.initial, batch.symbols)
                    add_rows(sums, rows, np.stack([shares, np.ones_like(shares)], axis=1))
                    if shares.mean() < _NOTABLE / 2:
                        break
        usual = sums[:, 0].sum() / max(sums[:, 1].sum(), 1)
        return np.where(sums[:, 1] > 0, sums[:, 0] / sums[:, 1].clip(min=1), usual)

    def _baseline_contexts(self, states: int) -> Contexts | None:
        """Returns the best contexts that there is time for."""
        ranking, answers = self._ranking, self.sample.answers
        with self.context.stage(_BASELINE_BY):
            ranking = ranking or ContextRanking(answers, self.oracle.symbols, states, self.context)
            return ranking.best(states)
        return ranking.first(states) if ranking else None

    def _warnings(self) -> Iterator[str]:
        if self._capped:
            yield (
                f"With {self.oracle.symbols:,} symbols, the automaton may have {self.most:,} "
                "states at most, so that its files stay of a usable size."
            )
        if self._predictor.stop is None:
            yield (
                "The model has no output that ends a string, so the automaton never stops. Strings "
                f"were drawn with {LONGEST_DRAWN} symbols. If one of its symbols is an end token, "
                "name it with --end."
            )
        elif self.sample.cut_share > 0.1:
            yield (
                f"{self.sample.cut_share:.0%} of the strings drawn had not ended after "
                f"{LONGEST_DRAWN} symbols, and were cut there. To cover longer ones, pass them "
                "with --data."
            )
        if self.oracle.empty_answer is not None:
            yield (
                "The model cannot predict the first symbol of a string, so the automaton's guess "
                "there says nothing about it. If it has a start token, name it with --start."
            )


def _compile_kernels() -> None:
    """Compiles or loads the loops, which would otherwise count against the time limit."""
    table = np.zeros((1, 1), np.int32)
    sum_rows(slot_states(table, 0, table[0]), np.zeros((1, 1), np.float32), 1)


def _fitted_states(table: Symbols, initial: int, last: Symbols) -> Symbols:
    """Returns the state whose probabilities each prefix counts toward, or -1 for none.

    The start state is a factor in every string's probability. So where it mostly stands for the
    empty prefix, the few others that reach it do not move it.
    """
    states, empty = slot_states(table, initial, last), last == START
    others = (states == initial) & ~empty
    if others.sum() < empty.sum():
        states[others] = -1
    return states


def _with_special_symbol(pdfa: PDFA, dropped: Sums) -> PDFA:
    """Adds a symbol that has the dropped probability, and leaves each state as it is."""
    table = np.column_stack([pdfa.transitions, np.arange(pdfa.size)])
    shares = np.insert(pdfa.probabilities * (1 - dropped[:, None]), -1, dropped, axis=1)
    return PDFA((*pdfa.alphabet, SPECIAL), table, _rounded(shares), pdfa.initial)


def _baseline_name(contexts: int | None) -> str:
    if contexts is None:
        return "missing, because a limit left no room to fit it"
    return (
        f"an n-gram model with {plural(contexts, 'context')} of any length up to "
        f"{LONGEST_CONTEXT}, chosen to cut the divergence and fitted to the same sample"
    )


def _rounded(shares: Sums) -> Sums:
    """Keeps six digits, which is all that the network's precision gives, for smaller files."""
    scale = 10.0 ** (5 - np.floor(np.log10(np.maximum(shares, 1e-17))))
    return np.round(shares * scale) / scale
