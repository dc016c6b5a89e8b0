"""The method `counter`: a one-counter machine or, where none fits, the default method's DFA."""

from collections.abc import Iterator
from dataclasses import replace

from nerode.base import LimitReached, Status
from nerode.extraction.kinds.dfa import DFARun
from nerode.extraction.learner import Hypothesis
from nerode.extraction.learners.counter.machines import MachineSearch
from nerode.extraction.learners.tolerant.learner import TolerantLearner
from nerode.extraction.result import GROWING_WARNING, Extraction
from nerode.search import CountingPattern, find_counting_patterns

_MACHINE_BY = 0.6  # Of the budget. The rest of the learning's share is for the DFA.


class CounterLearner(TolerantLearner):
    """Looks for a machine first. Without one, it goes on as the default learner does."""

    def __init__(self, run: DFARun) -> None:
        super().__init__(run)
        self._machines = MachineSearch(run.oracle, run.rng, run.examples)
        self._patterns: list[CountingPattern] = []
        self._stops: list[Status] = []

    def hypotheses(self) -> Iterator[Hypothesis]:
        with self.run.context.stage(_MACHINE_BY) as self._stops:
            self._patterns = find_counting_patterns(self.run.oracle)
            self._machines.learn(self._patterns)
        if (machine := self._machines.best) is None:
            yield from super().hypotheses()
            return
        self.run.counting_pattern, self.improve = self._machines.pattern, None
        yield Hypothesis(machine)
        if self._stops:
            raise LimitReached(self._stops[0])

    def annotate(self, result: Extraction) -> Extraction:
        if result.automaton.kind == "counter":
            return result
        if self._stops:
            status, said = (
                self._stops[0],
                "The search for a counter was cut short, so there may be one.",
            )
        elif self._patterns:
            status = Status.NO_MACHINE
            said = (
                f"The network counts on the strings {self._patterns[0].text(self.run.alphabet)}, "
                "but no machine was found with one counter that each symbol moves by a fixed step."
            )
        else:
            status = Status.NO_COUNTER
            said = (
                "No counter was found: no verdict kept in step with the length of an earlier run."
            )
        others = (it for it in result.warnings if it != GROWING_WARNING)
        warnings = f"{said} This is the finite automaton of the default method.", *others
        if result.status is Status.INTERRUPTED:
            return replace(result, warnings=warnings)
        return replace(result, status=status, remedy=self.run.remedy(status), warnings=warnings)
