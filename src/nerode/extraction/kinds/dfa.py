"""DFAs and one-counter machines, from acceptors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

from nerode.automata import DFA, CounterMachine, final_states
from nerode.base import Context, InputError, Status
from nerode.core import (
    Scorer,
    check_acceptor,
    evenly_spaced,
    growing_batches,
    may_label,
)
from nerode.data import CounterLanguage, Language, RegularLanguage, resolve_language
from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Curve, size_curve
from nerode.extraction.fidelity.samples import balanced_sample, common_samples, own_samples, reach
from nerode.extraction.fidelity.weighted import compile_kernels
from nerode.extraction.kinds import counter
from nerode.extraction.kinds.baseline import LinearBaseline, acceptor_baseline
from nerode.extraction.kinds.choice import MAX_SYMBOLS
from nerode.extraction.kinds.evaluation_set import EvaluationSet
from nerode.extraction.kinds.groups import Groups
from nerode.extraction.kinds.inputs import InputWords
from nerode.extraction.kinds.user_data import UserData
from nerode.extraction.result import (
    MOSTLY,
    AtDepth,
    CurvePoint,
    Equivalence,
    Fidelity,
    FidelityScore,
    poor_fit,
)
from nerode.extraction.run import ExtractionRun, Measured
from nerode.extraction.settings import ExtractSettings
from nerode.search import (
    FEWEST_STEPS,
    GROUPS,
    LONGEST,
    SHORT,
    Agreement,
    Counterexamples,
    CountingPattern,
    IdWord,
    Kept,
    agreement_by_class,
    check_prefixes_cover_tags,
    constant_dfa,
    find_counting_patterns,
    measure_fidelity,
    on_short_words,
    oracle_for,
    pooled,
    shortlex,
)
from nerode.verification import FormalClaim

Acceptor = DFA | CounterMachine

# Shares of the budget by which each stage must end. The search has the rest.
_CURVE_BY, _MEASURE_BY = 0.8, 0.9
_HELD_OUT_BY, _LEARN_FROM_DATA_BY = 0.3, 0.84
_SYMBOLS_CHECKED, _MOST_COMPARED = 600_000, 200
_MOST_MEASURED = 400
_COUNTING_SHARE = 0.05
_WORDS_PER_BATCH = 1024


class DFARun(ExtractionRun[Acceptor]):
    """An extraction from an acceptor.

    Unlike a `SampledRun`, it takes its fresh words from the search, which the automaton steers so
    that both verdicts are tested at each length.

    Attributes:
        counting_pattern: Set by a learner that yields a one-counter machine: the strings on which
            that machine counts.
        data: The user's words, if there are enough to hold some out.
        check: With those, the answers by which a learner chooses among automata.
        constants: The two automata of one state.
    """

    learn_by, uses_whole_budget = 0.7, True

    def __init__(
        self,
        model: Scorer,
        settings: ExtractSettings,
        context: Context,
        examples: Sequence[IdWord],
    ) -> None:
        _check(model, settings)
        against = settings.against
        self._language = None if against is None else resolve_language(against, model.alphabet)
        compile_kernels()
        distinct = sorted(set(examples), key=shortlex)
        oracle = oracle_for(model, context)
        inputs = InputWords(distinct, oracle, context.rng("held back"), prose=False)
        own = set(inputs.own)
        self._unused_examples = [word for word in distinct if word not in own]
        learned_from = [word for word in distinct if word in own]
        super().__init__(oracle, settings, learned_from, self._language)
        self.constants = [constant_dfa(self.alphabet, it) for it in (False, True)]
        self.data = UserData(self, inputs.own, classes=2) if inputs.held_out else None
        self.check, self._groups = Answers.of([]), Groups.ungrouped(self.oracle.symbols)
        self._held_out_words, self._held_out = inputs.held_out, EvaluationSet()
        self._baseline = LinearBaseline(self._groups, classes=True)
        if self.data:
            self.follows_data = True
            self.learn_by = _LEARN_FROM_DATA_BY if settings.method == "data" else self.learn_by
        self.counting_pattern: CountingPattern | None = None
        self._curve: tuple[CurvePoint, ...] = ()

    def verdicts(self, words: Iterable[IdWord]) -> list[bool]:
        """Asks through the oracle's cache, in batches small enough for the limits to hold."""
        answers: list[bool] = []
        for batch in growing_batches(words, _WORDS_PER_BATCH, _WORDS_PER_BATCH):
            self.context.check()
            answers += self.oracle.verdicts(batch).tolist()
        return answers

    def shortest_refutation(self, dfa: DFA, words: Sequence[IdWord]) -> IdWord | None:
        """Returns the shortest of these words on which the cached verdict contradicts a DFA."""
        wrong = dfa.accepts_state[final_states(dfa, words)] != self.verdicts(words)
        return min(compress(words, wrong.tolist()), key=len, default=None)

    def find_counterexample(self, dfa: DFA) -> IdWord | None:
        """Returns a short word on which the network contradicts a DFA, after a quick search."""
        search = self.search
        if not search.short_words.outputs:
            search.short_words.finish_within(search.scaled(1 << 15))
        return self.shortest_refutation(dfa, search.counterexamples(dfa))

    def prepare(self) -> DFA:
        # This one answer is outside the limits, so that there is always an automaton to return.
        accepts_empty = self.oracle.source_answers([()])[0] > 0
        if self.data:
            self._held_out = EvaluationSet.ask(self, _HELD_OUT_BY, self._held_out_words)
            self.check = self.data.draw_check(_SYMBOLS_CHECKED)
            with self.context.stage(self.learn_by):
                self._baseline.fit(self.check.as_classes(self.oracle.metric), self.context)
        return self.constants[int(accepts_empty)]

    def canonical(self, automaton: Acceptor) -> Acceptor:
        if not isinstance(automaton, DFA):
            return automaton
        return (
            self._draft(automaton).dfa(self.alphabet) if self.skips_empty else automaton.minimize()
        )

    def choose(self, hypotheses: Sequence[Acceptor], alternatives: Sequence[Acceptor]) -> Acceptor:
        last, wanted, self._curve = hypotheses[-1], self.settings.states, ()
        if not isinstance(last, DFA):
            return last
        dfas = [it for it in (*hypotheses, *alternatives) if isinstance(it, DFA)]
        if self._held_out:
            drafts = [self._draft(it) for it in (*evenly_spaced(dfas, _MOST_COMPARED), last)]
            return self._keep_curve(*self._held_out.choose(drafts, self._groups, wanted))
        with self.context.stage(_CURVE_BY):
            samples = common_samples(self.search) + own_samples(self.search, last)
            samples.append(balanced_sample(self.search, last))
            found = (self._draft(it) for it in evenly_spaced(dfas, _MOST_MEASURED))
            chosen, curve = size_curve(Draft.of(last), found, samples, wanted, self.context)
            return self._keep_curve(chosen, curve)
        return [it for it in hypotheses if it.size <= self.wanted][-1]

    def compare(self, automaton: Acceptor) -> Equivalence | None:
        language = self._language
        if language is None:
            return None
        if isinstance(automaton, CounterMachine):
            return counter.compare(self.target(automaton), language, skip_empty=self.skips_empty)
        if language.dfa is None:
            return Equivalence(language.name, None, None)
        difference = automaton.shortest_difference(language.dfa, skip_empty=self.skips_empty)
        return Equivalence(language.name, difference is None, difference)

    def target(self, automaton: Acceptor) -> Language:
        if isinstance(automaton, CounterMachine):
            return CounterLanguage("the automaton", automaton)
        return RegularLanguage("the automaton", automaton)

    def claim(self, automaton: Acceptor) -> FormalClaim | None:
        return FormalClaim.about(self.model, automaton) if isinstance(automaton, DFA) else None

    def measure(self, automaton: Acceptor, departures: Counterexamples) -> Measured:
        search, pattern = self.search, self.counting_pattern
        on_data: list[Agreement] = []
        by_length: list[Agreement] = []
        by_depth: list[AtDepth] = []
        fresh: Kept = {}
        with self.context.stage(
            max(_MEASURE_BY, (1 + 2 * self.context.used) / 3 * self.follows_data)
        ):
            search.test_short_words(search.scaled(1 << 12))
            if search.examples:
                margins = search.example_answers()
                for found in search.targets:
                    search.compare_examples(found)
                search.test_words(self._unused_examples, "data")
                expected = departures.target.words(search.examples)
                rows = [
                    at for at, word in enumerate(search.examples) if word or not self.skips_empty
                ]
                margins, expected = margins[rows], expected[rows]
                on_data += agreement_by_class(margins, expected, margins > 0, exact=True)
            for row in counter.by_depth(search, departures.target, pattern) if pattern else ():
                by_depth.append(row)
            for one in measure_fidelity(search, departures.target, fresh):
                by_length.append(one)
                for found in search.targets:
                    if found.has_shorter_suspect:
                        found.shrink_next(1, self.rng)
        classes = ([row for row in by_length if row.group == group] for group in GROUPS)
        fidelity = Fidelity(
            overall=pooled(by_length) if by_length else None,
            by_class=tuple(pooled(rows, rows[0].group) for rows in classes if rows),
            by_length=tuple(by_length),
            on_data=tuple(on_data),
            baseline=acceptor_baseline(fresh, self.oracle.symbols, self.context.rng("baseline")),
            held_back=self._held_out_score(automaton) if self._held_out else None,
            constant=self._held_out.constant_agreement,
        )
        lexicon = self.lexicon()
        curve = tuple(
            replace(it, automaton=it.automaton and it.automaton.with_lexicon(lexicon))
            for it in self._curve
        )
        fields: dict[str, Any] = {"fidelity": fidelity, "curve": curve}
        fields["automaton"] = automaton.with_lexicon(lexicon)
        if pattern is not None:
            fields["by_depth"], fields["counts_up_to"] = tuple(by_depth), pattern.reach
            fields["counting_pattern"] = pattern.text(self.alphabet)
        return Measured(fields, [*self._warnings(automaton, fidelity)])

    def counts_further(self, automaton: Acceptor, departures: Counterexamples) -> bool:
        """Walks seldom go that deep in a sparse language such as a^n b^n."""
        large = isinstance(automaton, DFA) and automaton.size > FEWEST_STEPS
        if large and self.oracle.steps and self.oracle.longest == LONGEST:
            with self.context.stage(self.context.used + _COUNTING_SHARE):
                for it in find_counting_patterns(self.oracle):
                    words = [it.word(it.reach, m) for m in range(it.falls(it.reach))]
                    if wrong := list(compress(words, departures.fails(words))):
                        departures.suspect(wrong, "pumping")
                        return True
        return False

    def explains(self, automaton: Acceptor, length: int) -> bool:
        return isinstance(automaton, DFA) and length <= reach(automaton)

    def remedy(self, status: Status) -> str | None:
        if status is Status.NO_MACHINE:
            return "To list the units that count, run: nerode capacity MODEL"
        if status is Status.GROWING:
            return (
                "Read the automaton as a description of short strings only, and try "
                "--method counter."
            )
        return super().remedy(status)

    def _keep_curve(self, chosen: Draft, curve: Curve) -> DFA:
        self._curve = tuple(
            CurvePoint(it.size, rate, it.dfa(self.alphabet)) for it, rate in curve.items()
        )
        return chosen.dfa(self.alphabet)

    def _held_out_score(self, automaton: Acceptor) -> FidelityScore:
        held = self._held_out
        verdicts = self.target(automaton).label(held.answers.words())[held.answers.rows[held.slots]]
        return held.scores("held-out strings", verdicts == held.classes, self._baseline)[0]

    def _draft(self, dfa: DFA) -> Draft:
        return self.simplest(Draft.of(dfa.minimize()))

    def _warnings(self, automaton: Acceptor, fidelity: Fidelity) -> Iterator[str]:
        if held := fidelity.held_out:
            yield from poor_fit(held.automaton, held.inputs)
        elif short := on_short_words(fidelity.by_length):
            yield from poor_fit(short.rate, f"fresh strings of up to {SHORT} symbols")
        for row in fidelity.on_data:
            if row.rate < MOSTLY:
                yield (
                    f"The automaton agrees on only {row.agreed:,} of the {row.tested:,} strings in "
                    f"the data that the network has {row.group}."
                )
        if fidelity.overall is not None and isinstance(automaton, DFA) and automaton.size == 1:
            yield (
                "The automaton gives every string the same verdict. If the other class is rare, "
                "pass some of its strings with --data."
            )
        if self.skips_empty:
            yield (
                "The model cannot score the empty string, so the automaton's verdict on it says "
                "nothing about the model."
            )


def _check(model: Scorer, settings: ExtractSettings) -> None:
    kind = "--kind moore" if may_label(model) else "another --kind"
    check_acceptor(model, f"Use {kind}, or wrap a function that gives one verdict.")
    if settings.against is not None:
        check_prefixes_cover_tags(model)
    if len(model.alphabet) > MAX_SYMBOLS:
        raise InputError(
            f"The model has {len(model.alphabet):,} symbols, and a DFA takes {MAX_SYMBOLS:,} at "
            "most. Use --kind moore, which groups them."
        )
