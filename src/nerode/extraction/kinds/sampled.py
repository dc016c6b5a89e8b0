"""What Moore and weighted extraction share: groups of words, samples, and the baseline."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TypeVar

import numpy as np

from nerode.base import Bools, Context, InputError
from nerode.core import Recurrent, Scorer
from nerode.extraction.answers import Answers, in_batches
from nerode.extraction.kinds.baseline import LinearBaseline
from nerode.extraction.kinds.choice import MAX_SYMBOLS, needs_groups
from nerode.extraction.kinds.groups import Groups, find_groups
from nerode.extraction.kinds.inputs import HELD_OUT, InputWords
from nerode.extraction.run import ExtractionRun
from nerode.extraction.settings import ExtractSettings
from nerode.search import (
    LONGEST,
    Counterexamples,
    IdWord,
    Metric,
    Target,
    oracle_for,
)

A = TypeVar("A")

_CHECK_SHARE, _SAMPLE_SHARE = 0.05, 0.15
# A black box may have a table of positions that it does not declare. Only a check needs more.
_LONGEST_FOR_A_BLACK_BOX = 200
_MOST_NOTED = 200


class SampledRun(ExtractionRun[A]):
    """An extraction whose automaton gives one number after each prefix.

    Attributes:
        grouped: Whether the automaton reads groups of words, and not the model's own symbols.
        groups: The automaton's symbols.
        inputs: Draws words to learn from, and holds some of the user's out.
        check: The answers by which a learner chooses among automata.
        sample: Those that small automata, and the baseline, are fitted to.
    """

    def __init__(
        self,
        model: Scorer,
        settings: ExtractSettings,
        context: Context,
        examples: Sequence[IdWord],
        metric: Metric,
        reference: Target | None = None,
    ) -> None:
        if (settings.groups or 0) > MAX_SYMBOLS:
            raise InputError(f"groups is {settings.groups}. Give at most {MAX_SYMBOLS:,}.")
        self.grouped = settings.groups is not None or needs_groups(model)
        if self.grouped:
            import_module("sklearn.cluster")  # It is slow, and belongs to start-up.
        brief = reference is None and not isinstance(model, Recurrent)
        oracle = oracle_for(model, context, metric, _LONGEST_FOR_A_BLACK_BOX if brief else LONGEST)
        super().__init__(oracle, settings, examples, reference, searchable=not self.grouped)
        self.inputs = InputWords(examples, oracle, self.rng, prose=needs_groups(model))
        self.groups = Groups.ungrouped(oracle.symbols)
        self.check = self.sample = Answers.of([])

    def _gather(self, words: int, *, classes: bool) -> LinearBaseline:
        """Finds the groups, draws both samples, and fits the baseline."""
        if self.grouped:
            self.groups = find_groups(self, self.inputs, classes=classes)
        drawn, done = self.inputs.for_learning(words), self.context.used
        self.check = self.ask_until(done + _CHECK_SHARE, in_batches(drawn[: len(drawn) // 3]))
        self.sample = self.ask_until(done + _SAMPLE_SHARE, in_batches(drawn[len(drawn) // 3 :]))
        baseline = LinearBaseline(self.groups, classes=classes, tags=self.tags)
        with self.context.stage(self.learn_by):  # First, as the learning may take all of its share.
            baseline.fit(self.sample, self.context)
        return baseline

    def _ask_sets(self, share: float, sets: Mapping[str, Sequence[IdWord]]) -> dict[str, Answers]:
        """Answers sets of words in turn, and leaves out those that the stage had no room for."""
        asked = {name: self.ask_until(share, in_batches(words)) for name, words in sets.items()}
        return {name: it for name, it in asked.items() if len(it.judged(each_step=self.tags))}

    def _note(self, departures: Counterexamples, name: str, sample: Answers, wrong: Bools) -> None:
        """Passes on a sample's departures. Real text is left whole, as a reader needs all of it."""
        self.count_tested(sample)
        origin = "data" if name == HELD_OUT else "sampling"
        if self.grouped and not self.tags:
            wrong = wrong & np.isin(np.arange(len(wrong)), sample.ends)
        words = sample.shortest(sample.earliest(wrong), _MOST_NOTED)
        (departures.add if self.grouped else departures.suspect)(words, origin)

    def _data_warnings(self) -> list[str]:
        """Says when a large vocabulary was studied on made-up text."""
        if self.inputs.held_out or not needs_groups(self.model):
            return []
        return [
            f"With {'too little' if self.examples else 'no'} real text, words were drawn at "
            "random, and those early in the vocabulary taken to be the commonest. Pass --data FILE "
            "for an automaton, and figures, that hold on real inputs."
        ]
