"""Choosing and scoring DFAs and Moore machines, on words that no learner saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nerode.base import Bools
from nerode.extraction.answers import Answers, in_batches
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Curve, plotted
from nerode.extraction.kinds.baseline import LinearBaseline
from nerode.extraction.kinds.groups import Groups
from nerode.extraction.result import FidelityScore, agreement_score
from nerode.extraction.run import ExtractionRun
from nerode.search import IdWord

_MOST_CLASSES_LISTED = 20


class EvaluationSet:
    """The network's classes on some words. An acceptor's verdicts are the classes 0 and 1.

    Attributes:
        slots: Where automata are judged: after each answered word or, for a tagger, each symbol.
        classes: The network's class in each of those slots.
    """

    def __init__(self, answers: Answers | None = None, *, tags: bool = False) -> None:
        self.answers, self._tags = Answers.of([]) if answers is None else answers, tags
        self.slots = self.answers.judged(each_step=tags)
        self.classes = self.answers.values[self.slots].astype(int)

    @staticmethod
    def ask(run: ExtractionRun[Any], share: float, words: Sequence[IdWord]) -> "EvaluationSet":
        """Asks about the first words, as many as fit in a stage."""
        answers = run.ask_until(share, in_batches(words))
        return EvaluationSet(answers.as_classes(run.oracle.metric), tags=run.tags)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def constant_agreement(self) -> float | None:
        """The agreement of always giving the commonest class, or None if the set is empty."""
        return float(np.bincount(self.classes).max() / len(self)) if self else None

    def choose(
        self, drafts: Sequence[Draft], groups: Groups, wanted: int | None
    ) -> tuple[Draft, Curve]:
        """Chooses the last automaton, unless one with no more states agrees more often.

        The best constant also competes. The words are often few, and a tiny automaton may win by
        luck. So the last one's place goes to the nearest in size that no smaller one beats.

        Returns:
            The chosen one, and the curve: the agreement of it, of the largest, and of those that
            beat all smaller ones.
        """
        commonest = np.array([np.bincount(self.classes).argmax()], np.int32)
        drafts = [Draft(np.zeros((1, len(groups)), np.int32), commonest), *drafts]
        symbols, slots = groups.read(self.answers.symbols), self.slots
        rates = {it: float(np.mean(it.answers(symbols)[slots] == self.classes)) for it in drafts}
        # Unlike a `Front`, this keeps one that only ties with a smaller one, for that reason.
        unbeaten = (
            it
            for it in reversed(drafts)
            if it.size <= (wanted or np.inf)
            and rates[it] == max(rates[other] for other in drafts if other.size <= it.size)
        )
        chosen = min(unbeaten, key=lambda it: abs(np.log(it.size / drafts[-1].size)))
        return chosen, plotted(rates, chosen)

    def scores(
        self, name: str, agreed: Bools, baseline: LinearBaseline, labels: Sequence[object] = ()
    ) -> list[FidelityScore]:
        """Scores an automaton and the baseline: overall, then on the commonest classes.

        Args:
            name: What the words are.
            agreed: For each of `slots`, whether the automaton gives the network's class.
            baseline: Fitted to other words.
            labels: The name of each class. Without them, there is only the overall score.
        """
        parts = {f"tags of {name}" if self._tags else name: np.ones(len(self), bool)}
        if labels:
            numbers, counts = np.unique(self.classes, return_counts=True)
            for number in np.sort(numbers[np.argsort(-counts)[:_MOST_CLASSES_LISTED]]):
                parts[f"those that the network calls {labels[number]}"] = self.classes == number
        guesses, scores = baseline.predict(self.answers), []
        for inputs, rows in parts.items():
            guessed = None if guesses is None else (guesses == self.classes)[rows]
            score = agreement_score(inputs, agreed[rows], guessed)
            # The tags of one input are not independent, so they give no such interval.
            scores.append(replace(score, low=None, high=None) if self._tags else score)
        return scores
