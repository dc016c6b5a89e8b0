"""Learning Moore machines from queries and by local search, and choosing one by size and error."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Front
from nerode.extraction.fidelity.folding import LARGEST_FOLDED, folded
from nerode.extraction.fidelity.price import DATA_PRICE, GROUPED_PRICE, MOORE_PRICE
from nerode.extraction.fidelity.weighted import WeightedSample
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
        fold = self._fold(fit) if wanted else None
        if fold is not None:
            self._enter(fold)
            yield self._hypothesis(self._best())
            self._enter(local.improved(fold))
        if run.grouped or wanted or error > _NOISE:
            # Beyond a few states, a fold is closer than what can be grown.
            yield from self._grow(local, patient=wanted is not None and fold is None)
        if run.grouped:
            yield self._hypothesis(self._enter(local.simplified(self._best()))[0])

    def _hypothesis(self, draft: Draft) -> Hypothesis:
        self.alternatives = [*map(self._machine, self._front.errors)]
        return Hypothesis(self._machine(draft))

    def _query(self) -> Iterator[Hypothesis]:
        run = self.run
        short = Answers.of(shortest_words(len(run.groups), _SHORT_WORDS))
        known = [run.check, run.sample, run.ask(short)]
        for draft, refuted_at in queried_machines(run, known, self._is_noise):
            if refuted_at == 0:
                entered, _ = self._enter(draft)
                yield self._hypothesis(self._best())
            elif refuted_at is None:
                self._flawless = entered
            else:
                self._refuted_at[entered] = refuted_at
                if refuted_at > LONGEST_RULE and draft.size > 2 * self._cheapest().size + 8:
                    return
                if self._is_outsized(draft):
                    return

    def _cheapest(self) -> Draft:
        return self._front.best(self.run.max_states, self._price)

    def _is_outsized(self, draft: Draft) -> bool:
        return draft.size > 4 * self._cheapest().size + 64

    def _is_noise(self, draft: Draft) -> bool:
        """Says whether a far smaller machine leaves this one little to explain."""
        return self._is_outsized(draft) and self._front.errors[self._cheapest()] <= _NOISE

    def _fold(self, fit: WeightedSample) -> Draft | None:
        """Folds the smallest machine that is too large down to the wanted size."""
        run = self.run
        large = next((it for it in self._front.errors if it.size > run.wanted), None)
        if large is None or large.size > LARGEST_FOLDED:
            return None
        folds = (Draft.minimal(it.table, it.classes) for it in folded(large, [fit], run.context))
        return next(it for it in folds if it.size <= run.wanted)

    def _grow(self, local: LocalSearch, *, patient: bool) -> Iterator[Hypothesis]:
        most_states = min(self.run.settings.states or _USUAL_STATES, _MOST_GROWN)
        lowest, misses = math.inf, 0
        for draft in local.machines(min(most_states, self.run.max_states)):
            entered, error = self._enter(draft)
            price = self._price.cost(entered.size, error)
            yield self._hypothesis(self._best())
            lowest, misses = min(lowest, price), 0 if price < lowest else misses + 1
            if misses == _PATIENCE and not patient:
                return

    def _enter(self, draft: Draft) -> tuple[Draft, float]:
        draft = self.run.simplest(draft)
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
