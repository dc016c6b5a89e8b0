"""One extraction under way: what its learner is given, and what its kind does for the driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from nerode.automata import Lexicon, length_groups
from nerode.base import Effort, Status, remedy_for
from nerode.core import symbolic
from nerode.data import Language
from nerode.extraction.answers import Answers, ask
from nerode.extraction.draft import Draft
from nerode.extraction.result import Equivalence
from nerode.extraction.settings import ExtractSettings
from nerode.search import (
    Answer,
    Counterexamples,
    CounterexampleSearch,
    IdWord,
    Oracle,
    Target,
    choose_effort,
    shortlex,
)
from nerode.verification import FormalClaim

A = TypeVar("A")

# For a kind whose run ends by itself, unless it is checked against another.
_BRIEF_EFFORT = Effort(1 / 8)


@dataclass(frozen=True)
class Measured:
    """The kind's own fields of the result, and what limits their meaning."""

    fields: dict[str, Any]
    warnings: Sequence[str] = ()


class ExtractionRun(ABC, Generic[A]):
    """The network, the limits and the search. A subclass adds one kind of automaton `A`.

    Its constructor takes the model, the settings, the context and the examples.

    Attributes:
        follows_data: Whether the user's words decide which automaton is best.
        learn_by: The share of the budget by which the learning must end.
        uses_whole_budget: Whether the search goes on until a limit, or ends by itself.
        settings: With the defaults of the kind filled in.
        max_states: No larger automaton is built.
        wanted: The most states that the result may have.
        examples: The user's own words.
        reference: What the network should do, if the user said.
        tags: Whether the network answers for each symbol.
        searchable: Whether the search for departures suits the alphabet.
        states: The size of the automaton being worked on, for progress.
    """

    learn_by: float
    follows_data = tags = False
    uses_whole_budget: ClassVar[bool] = False

    def __init__(
        self,
        oracle: Oracle,
        settings: ExtractSettings,
        examples: Sequence[IdWord],
        reference: Target | Language | None = None,
        *,
        searchable: bool = True,
    ) -> None:
        self.oracle, self.context, self.model = oracle, oracle.context, oracle.model
        self.alphabet, self.settings, self.examples = oracle.model.alphabet, settings, examples
        assert settings.max_states is not None
        self.max_states = settings.max_states
        self.wanted = min(settings.states or self.max_states, self.max_states)
        self.reference, self.searchable = reference, searchable
        self.skips_empty = oracle.skips_empty
        self.rng = self.context.rng("")  # The learner and the search share the seed's main stream.
        effort = choose_effort(oracle) if searchable else _BRIEF_EFFORT
        if not self.uses_whole_budget and reference is None:
            effort = min(effort, _BRIEF_EFFORT)
        distinct = sorted(set(examples), key=shortlex)
        self.search = CounterexampleSearch(oracle, self.rng, distinct, effort)
        self.states = 1

    def simplest(self, draft: Draft) -> Draft:
        """Spends no state on the empty word, if its answer means nothing."""
        return draft.with_free_start() if self.skips_empty else draft

    def ask(self, slots: Answers) -> Answers:
        """Answers every word, or lets a limit pass."""
        answers = ask(self.oracle, slots)
        readable = slots.lengths - 1 <= self.oracle.readable
        answered = self.oracle.metric.answered(answers.values[slots.ends])
        self.search.count_unanswered(readable & ~answered)
        if self.skips_empty:
            answers.values[slots.starts] = np.nan
        return answers

    def ask_until(self, share: float, batches: Iterable[Answers]) -> Answers:
        """Answers the first batches, as many as fit in a stage."""
        asked = []
        with self.context.stage(share):
            for batch in batches:
                asked.append(self.ask(batch))
        return Answers.joined(asked)

    def count_tested(self, sample: Answers) -> None:
        """Adds the answered prefixes of a sample that was compared to the search's tally."""
        answered = self.oracle.metric.answered(sample.values)
        for rows in length_groups(sample.lengths):
            ids, places, inside = sample.padded_ids(rows)
            self.search.count_tested(ids, answered.take(places, mode="clip") & inside)

    def lexicon(self) -> Lexicon:
        """Returns how the model reads text, for an automaton that must read it alike."""
        vocabulary = symbolic(self.model)
        return Lexicon(vocabulary.tokenizer, vocabulary.unknown)

    # What a kind supplies, in the order in which the driver calls it. Each sets its own stages.

    @abstractmethod
    def prepare(self) -> A:
        """Gathers what every learner needs, and returns an automaton of one state."""

    def canonical(self, automaton: A) -> A:
        """Returns a hypothesis in the form in which it is kept."""
        return automaton

    @abstractmethod
    def choose(self, hypotheses: Sequence[A], alternatives: Sequence[A]) -> A:
        """Returns the automaton to report, which is usually the last hypothesis."""

    def compare(self, automaton: A) -> Equivalence | None:
        """Compares the automaton with the reference, if there is one."""
        return None

    @abstractmethod
    def target(self, automaton: A) -> Target | Language:
        """Returns what the search should expect of the network."""

    @abstractmethod
    def measure(self, automaton: A, departures: Counterexamples) -> Measured:
        """Measures fidelity on fresh words, and notes the departures among them."""

    def claim(self, automaton: A) -> FormalClaim | None:
        """Returns the claim that the network follows the automaton, if that could be proved."""
        return None

    def counts_further(self, automaton: A, departures: Counterexamples) -> bool:
        """Says whether the network counts exactly past where the automaton stops following it."""
        return False

    def explains(self, automaton: A, length: int) -> bool:
        """Says whether a departure of this length is short enough to be a missing rule."""
        return False

    def answers(self, network: Any, expected: Any) -> tuple[Answer, Answer]:
        """Writes two outputs that differ as the result stores them."""
        return network, expected

    def remedy(self, status: Status) -> str | None:
        """Names the option to change, where the learning fell short."""
        return remedy_for(status, "for a fuller result", self.settings)
