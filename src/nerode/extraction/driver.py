"""One extraction of any kind: learn an automaton, measure it, and search for disagreements."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from math import inf
from typing import Any

from nerode.base import Status
from nerode.core import symbolic
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.result import (
    GROWING_WARNING,
    Equivalence,
    Extraction,
    ExtractionProgress,
    LearningStep,
    settings_from,
)
from nerode.extraction.run import ExtractionRun, Measured
from nerode.search import Counterexamples, Floor, IdWord
from nerode.verification import Proof, find_proof

# Shares of the budget by which a departure may send the learner back to work. The first has
# longer, because measuring a slow network takes up to half of the budget.
_FIRST_LOOK_BY, _LATER_LOOKS_BY = 0.6, 0.35
_DEPARTURES_TO_LEARN_FROM = 3
# A search that ends by itself runs these rounds at least. The second has the long pumped strings.
_FEWEST_ROUNDS = 2
# A check with no limit from the user may take this many times the default time to reach the floor.
_OVERRUN = 12

# A quick proof has few boxes, and little of the time.
_PROOF_VALUES, _PROOF_SHARE = 20_000, 0.1


class Driver:
    """Holds everything found so far, so that any limit can end the work with a result."""

    def __init__(
        self, run: ExtractionRun[Any], learner: Learner, *, may_run_over: bool = False
    ) -> None:
        self._run, self._learner, self._may_run_over = run, learner, may_run_over
        self._context, self._search = run.context, run.search
        self._hypotheses: list[Any] = []
        self._history: list[LearningStep] = []
        self._errors = Counterexamples(run.oracle, run.reference) if run.reference else None
        self._departures: Counterexamples | None = None
        self._update_targets()
        self._status = Status.SETTLED
        self._search_stopped_by = Status.COMPLETE
        self._learning_seconds = 0.0
        self._looked_again = self._counts_further = self._tried_proof = False
        self._automaton: Any = None
        self._against: Equivalence | None = None
        self._measured = Measured({})
        self._proof: Proof | None = None

    def extract(self) -> Extraction:
        """Learns and searches until the work or the budget ends, and returns the best automaton."""
        self._context.on_tick = lambda: self._context.progress(self._progress())
        self._keep(Hypothesis(self._run.prepare()))
        self._learn(self._learner.hypotheses())
        while self._examine():
            pass
        result = self._learner.annotate(self._result())
        if self._errors and result.passed is None:
            return replace(result, remedy=_floor_remedy(self._search.floor(self._errors)))
        return result

    def _progress(self) -> ExtractionProgress:
        shortest = (it.shortest if it else None for it in (self._departures, self._errors))
        tested = self._search.tally.total
        return ExtractionProgress(self._context.elapsed, self._run.states, tested, *shortest)

    def _learn(self, hypotheses: Iterator[Hypothesis]) -> None:
        began = self._context.elapsed
        with self._run.context.stage(self._run.learn_by) as stops:
            try:
                for hypothesis in hypotheses:
                    self._keep(hypothesis)
            finally:  # A learner left waiting inside a stage of its own would keep its limit on.
                if isinstance(hypotheses, Generator):
                    hypotheses.close()
        self._learning_seconds += self._context.elapsed - began
        self._status = stops[0] if stops else Status.SETTLED

    def _keep(self, hypothesis: Hypothesis) -> None:
        automaton, word = self._run.canonical(hypothesis.automaton), hypothesis.counterexample
        self._context.check_states(automaton.size)
        if self._hypotheses and word is None and automaton == self._hypotheses[-1]:
            return
        self._hypotheses.append(automaton)
        self._run.states = automaton.size
        symbols = None if word is None else symbolic(self._run.model).decode(word)
        self._history.append(LearningStep(automaton.size, self._context.elapsed, symbols))

    def _examine(self) -> bool:
        """Measures the automaton and searches with it. Says whether that led to a better one."""
        run = self._run
        self._departures, self._counts_further = None, False
        self._update_targets()
        self._automaton = automaton = run.choose(self._hypotheses, self._learner.alternatives)
        run.states, self._against = automaton.size, run.compare(automaton)
        if self._errors and self._against and self._against.same_automaton:
            self._departures = self._errors
        else:
            self._departures = Counterexamples(run.oracle, run.target(automaton))
        self._update_targets()
        self._measured = run.measure(automaton, self._departures)
        if not self._is_growing():
            self._counts_further = run.counts_further(automaton, self._departures)
        if not run.uses_whole_budget and run.context.stops:
            # More states are seldom the first thing to ask for, where another limit struck too.
            self._status = min(run.context.stops, key=lambda stop: stop is Status.STATE_LIMIT)
        self._proof, self._tried_proof = None, False
        with run.context.stage() as stops:
            if self._search_rounds(self._departures):
                return True
        if stops in ([], [Status.QUERY_LIMIT]) and self._is_settled_by_proof(self._departures):
            stops = []  # A proof takes no queries, so it may follow a round that was cut short.
        if stops == [Status.TIME_LIMIT] and self._errors and self._can_reach_floor(self._errors):
            self._context.seconds *= _OVERRUN
            with run.context.stage() as more:
                self._search.run_to_floor(self._errors)
            stops = more or stops
        self._search_stopped_by = stops[0] if stops else Status.COMPLETE
        return False

    def _is_settled_by_proof(self, departures: Counterexamples) -> bool:
        """Tries once to prove the automaton, and says whether nothing is left to search for.

        One round of search comes first, since it refutes most networks sooner than a proof fails.
        """
        if departures.confirmed:
            return False
        if not self._tried_proof and (claim := self._run.claim(self._automaton)) is not None:
            self._tried_proof, quick = True, self._context.child(share=_PROOF_SHARE)
            found = find_proof(self._run.model, claim, quick, _PROOF_VALUES)
            self._proof = found if isinstance(found, Proof) else None
        return self._proof is not None and not self._needs_error_search()

    def _search_rounds(self, departures: Counterexamples) -> bool:
        search, kept, considered = self._search, len(self._hypotheses), inf
        if self._against and self._against.difference is not None:
            # The network contradicts the automaton or the reference there, whatever it answers.
            word = symbolic(self._run.model).encode(self._against.difference)
            search.test_words([tuple(word)], "walk")
        for done in search.rounds() if self._run.searchable else ():
            if done == 1 and self._is_settled_by_proof(departures):
                break
            words = self._learnable(departures)
            if self._may_learn_more() and words and 0 < len(words[0]) < considered:
                considered = len(words[0])
                self._learn_more(words[:_DEPARTURES_TO_LEARN_FROM])
                if len(self._hypotheses) > kept:
                    return True
            may_end = not self._run.uses_whole_budget and done >= _FEWEST_ROUNDS
            if may_end and (not self._errors or search.is_decided(self._errors)):
                break
        return False

    def _needs_error_search(self) -> bool:
        """Says whether a proof of the automaton leaves open that the network has errors."""
        against, errors = self._against, self._errors
        if against is None or errors is None or against.same_automaton:
            return False
        # A difference shows no error if the model cannot read it, as past its longest input.
        shown = bool(errors.confirmed) or errors.has_shorter_suspect
        return against.same_automaton is None or not shown

    def _can_reach_floor(self, errors: Counterexamples) -> bool:
        """Says whether a check is undecided, and fast enough to be decided in a while."""
        floor = self._search.floor(errors)
        in_reach = _OVERRUN * floor.done.queries >= floor.required.queries
        return self._may_run_over and in_reach and not self._search.is_decided(errors)

    def _update_targets(self) -> None:
        self._search.targets = list(dict.fromkeys(filter(None, (self._errors, self._departures))))

    def _may_learn_more(self) -> bool:
        deadline = _LATER_LOOKS_BY if self._looked_again else _FIRST_LOOK_BY
        return self._is_open_to_more() and self._context.used < deadline and not self._is_growing()

    def _is_open_to_more(self) -> bool:
        free = self._learner.improve is not None and self._run.settings.states is None
        return free and self._status is Status.SETTLED

    def _learnable(self, departures: Counterexamples) -> list[IdWord]:
        """Returns the departures that a learner may be given, shortest first.

        One found in the data may be shrunk from a held-out word. The learner has the other data.
        """
        held_out = self._run.follows_data
        found = departures.confirmed.items()
        return [word for word, it in found if not (held_out and it.found_by == "data")]

    def _learn_more(self, departures: list[IdWord]) -> None:
        assert self._learner.improve is not None
        kept, self._looked_again = len(self._hypotheses), True
        self._learn(self._learner.improve(departures))
        if len(self._hypotheses) == kept:  # Running out of time on a second look changes nothing.
            self._status = Status.SETTLED

    def _is_growing(self) -> bool:
        shortest = self._departures.shortest if self._departures else None
        limited = self._status not in (Status.SETTLED, Status.INTERRUPTED)
        last = [step.states for step in self._history[-4:]]
        rising = len(last) == 4 and last == sorted(last) and last[0] < last[-1]
        rising &= not self._run.follows_data  # There, more states are expected to help.
        cut_off = self._run.uses_whole_budget and limited and shortest is not None and rising
        return self._learner.is_growing(shortest) or cut_off or self._counts_further

    def _result(self) -> Extraction:
        run, search, departures, errors = self._run, self._search, self._departures, self._errors
        assert departures is not None
        search.finish()
        status, growing = self._status, self._is_growing()
        if run.context.cut_short is Status.INTERRUPTED or self._context.interrupted:
            status = Status.INTERRUPTED
        elif growing and status is Status.SETTLED:
            status = Status.GROWING
        floor = search.floor(errors or departures)
        against = self._against
        if against and errors:
            against = replace(against, checked_up_to=search.coverage(errors).checked_up_to)
        usual = {"automaton": self._automaton, "assumptions": run.model.assumptions}
        return Extraction(
            status=status,
            remedy=run.remedy(status),
            warnings=tuple(self._warnings(departures, growing)),
            departures=departures.listed(run.answers),
            errors=errors.listed(run.answers) if errors else (),
            against=against,
            proof=None if departures.confirmed else self._proof,
            growing=growing,
            history=tuple(self._history),
            search_stopped_by=run.context.cut_short or self._search_stopped_by,
            seconds=self._context.elapsed,
            learning_seconds=self._learning_seconds,
            white_box=run.oracle.steps,
            settings=settings_from(run.settings.recorded()),
            **vars(replace(search.coverage(departures), floor=floor)),
            **{**usual, **self._measured.fields},
        )

    def _warnings(self, departures: Counterexamples, growing: bool) -> Iterator[str]:
        """Says what a reader must know before trusting the automaton."""
        if growing:
            yield GROWING_WARNING
        fidelity = self._measured.fields["fidelity"]
        if fidelity is None or fidelity.value is None:
            yield "The limits left no room to measure fidelity, so the automaton is untested."
        yield from self._measured.warnings
        words = self._learnable(departures)
        unseen = self._is_open_to_more() and not self._looked_again and words
        if unseen and self._run.explains(self._automaton, len(words[0])):
            yield (
                "A short departure was found too late to learn from, so the automaton may lack a "
                "rule. Raise --seconds, or --max-queries if that is set."
            )
        if self._search.undecided:
            strings = f"{self._search.undecided:,} tested strings"
            yield f"The network's output was NaN or infinite on {strings}."
        if unconfirmed := sum(found.unconfirmed for found in self._search.targets):
            yield (
                f"{unconfirmed:,} disagreements are not listed, because the original model did not "
                "repeat them. Its output is probably within rounding of the boundary there."
            )


def _floor_remedy(floor: Floor) -> str:
    if floor.unanswered:
        return "Find out why the network's output is NaN on long strings."
    return (
        f"To test enough for a pass, run it to the end with --max-queries "
        f"{floor.sufficient_queries} and without --seconds."
    )
