"""Learning Moore machines from queries and by local search, and choosing one by size and error."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Front
from nerode.extraction.fidelity.price import DATA_PRICE, GROUPED_PRICE, MOORE_PRICE
from nerode.extraction.kinds.moore import MooreRun
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.learners.moore.local_search import LocalSearch
from nerode.extraction.learners.moore.queries import queried_machines
from nerode.extraction.learners.on_data.fitting import NEGLIGIBLE, Fitting
from nerode.extraction.learners.on_data.pruning import compile_kernels
from nerode.extraction.learners.tolerant.selection import LONGEST_RULE
from nerode.search import shortest_words

_QUERIES_BY = 0.6  # Of the budget. The rest of the learning's share is for the local search.
_QUERIES_WITH_DATA, _SYMBOLS_CHECKED = 0.15, 300_000
_SHORT_WORDS = 1000
_USUAL_STATES, _MOST_GROWN, _PATIENCE = 12, 32, 3
_NOISE = 0.02  # A machine with no more error than this needs no local search.


class MooreLearner(Learner):
    """Keeps the machines that beat all smaller ones, and yields whichever is then the best."""

    kind = "moore"
    run: MooreRun

    def __init__(self, run: MooreRun) -> None:
        super().__init__(run)
        self._price = DATA_PRICE if run.data else GROUPED_PRICE if run.grouped else MOORE_PRICE
        self._front, self._machine = Front(), cache(run.machine)
        # Of the machines from queries: each one's shortest counterexample, and one that has none.
        self._refuted_at: dict[Draft, int] = {}
        self._flawless: Draft | None = None
        if run.data:
            compile_kernels()

    def hypotheses(self) -> Iterator[Hypothesis]:
        run, wanted = self.run, self.run.settings.states
        self._check, fit = run.weighted(run.check), run.weighted(run.sample)
        if run.data:
            self._check = run.data.weighted(run.data.draw_check(_SYMBOLS_CHECKED))
        self._enter(fit.labeled(np.zeros((1, len(run.groups)), np.int32)))
        if not run.grouped:
            with run.context.stage(
                run.context.used + _QUERIES_WITH_DATA if run.data else _QUERIES_BY
            ):
                yield from self._query()
        yield self._hypothesis(best := self._best())
        error = self._check.error(best)
        if run.data:
            if error > NEGLIGIBLE:
                for draft, _ in Fitting(run, run.data, self._check).automata():
                    self._enter(draft)
                    yield self._hypothesis(self._best())
            return
        if best is self._flawless or not fit.slots:
            return
        local = LocalSearch(fit, len(run.groups), run.context)
        if run.grouped or wanted or error > _NOISE:
            yield from self._grow(local, min(wanted or _USUAL_STATES, _MOST_GROWN))
        if run.grouped:
            yield self._hypothesis(self._enter(local.simplified(self._best()))[0])

    def _hypothesis(self, draft: Draft) -> Hypothesis:
        self.alternatives = [*map(self._machine, self._front.errors)]
        return Hypothesis(self._machine(draft))

    def _query(self) -> Iterator[Hypothesis]:
        run = self.run
        short = Answers.of(shortest_words(len(run.groups), _SHORT_WORDS))
        known = [run.check, run.sample, run.ask(short)]
        for draft, refuted_at in queried_machines(run, known):
            if refuted_at == 0:
                entered, _ = self._enter(draft)
                yield self._hypothesis(self._best())
            elif refuted_at is None:
                self._flawless = entered
            else:
                self._refuted_at[entered] = refuted_at
                cheapest = self._front.best(run.max_states, self._price).size
                if refuted_at > LONGEST_RULE and draft.size > 2 * cheapest + 8:
                    return
                if draft.size > 4 * cheapest + 64:
                    return

    def _grow(self, local: LocalSearch, most_states: int) -> Iterator[Hypothesis]:
        lowest, misses = math.inf, 0
        for draft in local.machines(min(most_states, self.run.max_states)):
            entered, error = self._enter(draft)
            price = self._price.cost(entered.size, error)
            yield self._hypothesis(self._best())
            lowest, misses = min(lowest, price), 0 if price < lowest else misses + 1
            if misses == _PATIENCE and not self.run.settings.states:
                return

    def _enter(self, draft: Draft) -> tuple[Draft, float]:
        draft = draft.with_free_start() if self.run.skips_empty else draft
        self._front.add(judged := (draft, self._check.error(draft)))
        return judged

    def _best(self) -> Draft:
        """Prefers a machine that made no mistake, unless a smaller one errs only on long words."""
        run, flawless = self.run, self._flawless
        best = self._front.best(run.wanted, None if run.settings.states else self._price)
        if flawless is None or flawless.size > run.wanted:
            return best
        only_noise = self._refuted_at.get(best, 0) > LONGEST_RULE
        return best if only_noise and not run.settings.states else flawless
