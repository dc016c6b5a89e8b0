"""The default learner of DFAs when the user gives enough strings."""

from collections.abc import Iterator

from nerode.automata import DFA
from nerode.base import InputError
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Front
from nerode.extraction.fidelity.price import DATA_PRICE
from nerode.extraction.kinds.dfa import DFARun
from nerode.extraction.kinds.inputs import FEWEST_TO_SPLIT
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.learners.on_data.fitting import NEGLIGIBLE, Fitting
from nerode.extraction.learners.on_data.pruning import compile_kernels
from nerode.extraction.learners.tolerant.learner import TolerantLearner

# Of the budget, for the tolerant learner's first automaton and then for its improvements. Where a
# small automaton fits, that learner is quick.
_FIRST_BY, _TOLERANT_SHARE = 0.4, 0.08
_MOST_TAKEN = 100
# Where the budget allows fewer strings than this, they would let a constant pass for exact.
_FEWEST_TO_JUDGE = 100


class DataLearner(Learner):
    """Tries the tolerant learner, then grows and prunes. Strings like the user's judge both."""

    run: DFARun

    def __init__(self, run: DFARun) -> None:
        if run.data is None:
            raise InputError(
                f"--method data needs at least {FEWEST_TO_SPLIT} distinct strings in --data. Give "
                "more, or leave the method out."
            )
        super().__init__(run)
        compile_kernels()
        self._data = run.data
        self._front = Front()
        self._best: Draft | None = None

    def hypotheses(self) -> Iterator[Hypothesis]:
        run, tolerant = self.run, TolerantLearner(self.run)
        check, found = self._data.weighted(run.check), list[DFA]()
        hypotheses = tolerant.hypotheses()
        if check.words < _FEWEST_TO_JUDGE:
            self.alternatives = tolerant.alternatives
            yield from hypotheses
            return
        with run.context.stage(_FIRST_BY):
            found.append(next(hypotheses).automaton)
        with run.context.stage(run.context.used + _TOLERANT_SHARE):
            for hypothesis in hypotheses:
                found.append(hypothesis.automaton)
        drafts = map(Draft.of, (*run.constants, *found, *tolerant.alternatives[-_MOST_TAKEN:]))
        yield from self._choose([(draft, check.error(draft)) for draft in drafts])
        if min(self._front.errors.values()) <= NEGLIGIBLE and not run.settings.states:
            return
        for judged in Fitting(run, self._data, check).automata():
            yield from self._choose([judged])

    def _choose(self, more: list[tuple[Draft, float]]) -> Iterator[Hypothesis]:
        """Keeps those that beat all smaller ones, and yields the best if it is new."""
        run = self.run
        self._front.add(*more)
        self.alternatives = [draft.dfa(run.alphabet) for draft in self._front.errors]
        best = self._front.best(run.wanted, None if run.settings.states else DATA_PRICE)
        if best is not self._best:
            self._best = best
            yield Hypothesis(best.dfa(run.alphabet))
