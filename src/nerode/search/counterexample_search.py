"""The search for words on which a network contradicts an automaton of any kind, or a language."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, count, permutations

import numpy as np

from nerode.automata import DFA, pad, padded_groups
from nerode.base import Bools, Context, Effort, LimitReached, stream
from nerode.core import Floats, Symbols
from nerode.data import Language
from nerode.search.beam import margin_search
from nerode.search.counterexamples import MOST_LISTED, Counterexamples, Coverage
from nerode.search.exhaustive import ShortWords
from nerode.search.floor import (
    Floor,
    SearchWork,
    floor_of,
    pump_count,
    required_pumps,
    required_work,
)
from nerode.search.guide import Guide, Lengths, plain_pumps
from nerode.search.metrics import Metric, Outputs
from nerode.search.oracle import Oracle
from nerode.search.tally import Tally
from nerode.search.targets import Target, constant_dfa
from nerode.search.words import IdWord, shortest_spans, shortlex

_TALLY_BYTES = 1 << 25
_FOUND_PER_BATCH = 16
_ENUMERATED = 4  # Words in a round, for each step of the other searches.
_SHRINKING_SHARE = 0.04  # Of all queries. Shrinking a word that sets no record can wait.
_WIDEST_BEAM = 1024  # Each step of the beam tries every symbol.


class CounterexampleSearch:
    """Tests a network against all of `targets` at once.

    Attributes:
        effort: Scales every batch, from 1 for a quick network down to 1/64 for a slow one.
        targets: They are told of the disagreements that any test turns up.
    """

    def __init__(
        self,
        oracle: Oracle,
        rng: np.random.Generator,
        examples: Sequence[IdWord],
        effort: Effort,
    ) -> None:
        self.oracle, self.rng, self.examples, self.effort = oracle, rng, examples, effort
        self.tally = Tally(int(min(_TALLY_BYTES, oracle.context.max_bytes / 8)))
        self.short_words = ShortWords(oracle, self.tally)
        self.targets: list[Counterexamples] = []
        self._unanswered = 0
        self._example_answers: Floats | None = None

    @property
    def undecided(self) -> int:
        """How many tested words had NaN for an answer."""
        return self._unanswered + self.short_words.unanswered

    def count_unanswered(self, unanswered: Bools) -> None:
        """Adds the marked words to `undecided`."""
        self._unanswered += int(unanswered.sum())

    def count_tested(self, ids: Symbols, answered: Bools) -> None:
        """Adds the marked prefixes to the tally, whose longest is then one that had an answer."""
        if len(lengths := np.flatnonzero(answered.any(axis=0))):
            self.tally.add_prefixes(ids[:, : lengths[-1]], answered[:, : lengths[-1] + 1])

    def scaled(self, count: int) -> int:
        """Scales the size of a batch to the speed of the network."""
        return self.effort.scaled(count, 4)

    def add_target(self, target: Target | Language) -> Counterexamples:
        """Compares every later test with a target too, and returns what is found against it."""
        self.targets.append(found := Counterexamples(self.oracle, target))
        return found

    def floor(self, found: Counterexamples) -> Floor:
        """Says whether enough was compared with a target for finding nothing to be a pass."""
        done = SearchWork(found.compared, found.checked_up_to, found.pumped)
        return floor_of(self.oracle, done, self.undecided)

    def coverage(self, found: Counterexamples) -> Coverage:
        """Says what has been tested against a target."""
        # A word without an answer contradicts nothing, but was not checked either.
        in_full = found.checked_up_to >= 0 and not self.short_words.unanswered
        return Coverage(
            checked_up_to=found.checked_up_to if in_full else None,
            longest_tested=self.tally.longest,
            prefixes_tested=self.tally.total,
            floor=self.floor(found),
        )

    def is_decided(self, found: Counterexamples) -> bool:
        """Says whether there is a counterexample, or more work cannot change `floor`."""
        return bool(found.confirmed or self.undecided or self.floor(found).reached)

    def rounds(self, *targets: Counterexamples) -> Iterator[int]:
        """Searches in rounds until a limit, and yields the number done after each.

        A round aims at each of `targets` in turn, by default all. The caller decides when to stop.
        """
        for number in count():
            for found in targets or self.targets:
                self._run_round(found, number)
            yield number + 1

    def run_to_floor(self, found: Counterexamples, fewest_rounds: int = 2) -> None:
        """Searches until `is_decided`."""
        for done in self.rounds(found):
            if self.is_decided(found) and done >= fewest_rounds:
                return

    def test(self, ids: Symbols, origin: str, lengths: Lengths | None = None) -> Floats:
        """Compares all prefixes of (n, length) words with the targets, and returns the answers.

        With `lengths` the words are padded, and their prefixes are answered only if that is free.
        """
        ends = np.full(len(ids), ids.shape[1]) if lengths is None else lengths
        if lengths is None:
            answers = self.oracle.prefix_answers(ids)
        else:
            answers = self.oracle.free_answers(ids, lengths)
            answers[np.arange(answers.shape[1]) > lengths[:, None]] = np.nan
        answers[:, self.oracle.model.info.bounded(ids.shape[1]) + 1 :] = np.nan
        answered, readable = self.oracle.metric.answered(answers), ends <= self.oracle.readable
        self.count_unanswered(readable & ~answered[np.arange(len(ids)), ends])
        self.count_tested(ids, answered)
        for found in self.targets:
            wrong = first_disagreements(ids, answers, found.target, found.metric, found.skips_empty)
            found.suspect(wrong, origin)
            found.compared += int(np.count_nonzero(answered))
        return answers

    def test_words(self, words: Sequence[IdWord], origin: str) -> Floats:
        """Compares words of any lengths with the targets, and returns their answers.

        Their prefixes are compared too where that is free.
        """
        answers = np.empty((len(words), *self.oracle.metric.shape), np.float32)
        for rows, ids, lengths in padded_groups(words):
            if self.oracle.steps:
                answers[rows] = self.test(ids, origin, lengths)[np.arange(len(ids)), lengths]
                continue
            group = [words[row] for row in rows]
            answers[rows] = given = self.oracle.word_answers(group)
            answered = self.oracle.metric.answered(given)
            self.count_unanswered((lengths <= self.oracle.readable) & ~answered)
            ends = np.arange(ids.shape[1] + 1) == lengths[:, None]
            self.count_tested(ids, ends & answered[:, None])
            for found in self.targets:
                wrong = found.metric.differs(given, found.target.words(group))
                found.suspect(compress(group, wrong), origin)
                found.compared += int(np.count_nonzero(answered))
        return answers

    def example_answers(self) -> Floats:
        """Returns the network's answers to the user's own words: NaN where it has none."""
        if self._example_answers is None:
            self._example_answers = self.test_words(self.examples, "data")
        return self._example_answers

    def example_outputs(self) -> tuple[Outputs, Bools]:
        """Returns those answers as outputs, such as verdicts, and which of them were given."""
        metric, answers = self.oracle.metric, self.example_answers()
        return metric.outputs(answers), metric.answered(answers)

    def counterexamples(self, dfa: DFA) -> list[IdWord]:
        """Takes a quick look for words that contradict a hypothesis. Shortest first."""
        target, guide = Target("hypothesis", dfa, dfa.accepts_state), Guide(dfa)
        metric = self.oracle.metric
        words = self._wrong_examples(target, metric)
        for length in range(len(self.short_words.outputs)):
            words += self.short_words.disagreements(target, metric, length, _FOUND_PER_BATCH // 4)
            if len(words) >= _FOUND_PER_BATCH or self.oracle.symbols**length > 1 << 17:
                break
        cases = pad(guide.boundary_cases(self.scaled(512), self.rng))[0]
        for ids in (cases, guide.walks(self.scaled(128), 32, self.rng)):
            words += first_disagreements(ids, self.test(ids, "walk"), target, metric)
        return sorted(set(words), key=shortlex)

    def shrink_next(self, found: Counterexamples) -> None:
        """Shrinks the next suspect, unless shrinking has had its share and it sets no record."""
        within_share = found.queries_spent < _SHRINKING_SHARE * self.oracle.context.queries
        if within_share or found.has_shorter_suspect:
            found.shrink_next(1, self.rng)

    def share(self) -> None:
        """Checks each target's counterexamples against the others."""
        for source, other in permutations(self.targets, 2):
            other.adopt(source)

    def finish(self) -> None:
        """Confirms the suspects that a limit left waiting, even with no room to shrink them."""
        for found in self.targets:
            while found.has_shorter_suspect:
                with suppress(LimitReached):
                    found.shrink_next(1, self.rng)
        self.share()

    def compare_examples(self, found: Counterexamples) -> None:
        """Compares a target with the user's own words."""
        found.suspect(self._wrong_examples(found.target, found.metric), "data")

    def test_short_words(self, most: int) -> None:
        """Compares the targets with each next length that fits in full within `most` words."""
        self.short_words.finish_within(most)
        for found in self.targets:
            self._compare_short_words(found)

    def _compare_short_words(self, found: Counterexamples) -> None:
        """Compares a target with each length that has been enumerated since last time."""
        for length in range(found.checked_up_to + 1, len(self.short_words.outputs)):
            if sum(len(word) < length for word in found.confirmed) < MOST_LISTED:
                wrong = self.short_words.disagreements(
                    found.target, found.metric, length, MOST_LISTED
                )
                if found.metric.shape:  # Distributions drift apart, so each such word is a finding.
                    found.add(wrong, "exhaustive")
                else:
                    found.suspect(wrong, "exhaustive")
                    found.shrink_next(len(wrong), self.rng)
            found.checked_up_to = length
            found.compared += self.oracle.symbols**length

    def _run_round(self, found: Counterexamples, round_number: int) -> None:
        """Runs each search once. Later rounds are larger, and no two draw the same words."""
        steps = self.scaled(1 << min(15 + round_number, 18))
        if not self.oracle.steps:
            steps //= 4
        self.share()
        if round_number == 0:
            self.compare_examples(found)
        self._pump_plainly(found, round_number)
        enumerated = self.short_words.words_for(_ENUMERATED * steps)
        self._enumerate(found, enumerated)

        def sample() -> None:
            for search in (self._pump, self._walk, self._follow_margin, self._probe_boundary):
                search(found, self._length_to_try(found, round_number), steps)
                self.shrink_next(found)

        self.short_words.work_ahead(2 * enumerated, sample)

    def _pump_plainly(self, found: Counterexamples, round_number: int) -> None:
        """Tests `u v v v ...`: short, then long, then any of the floor's that are left."""
        oracle, most = self.oracle, self.scaled(512)
        if round_number < 2:
            length = oracle.longest if round_number else min(128, oracle.longest)
            self.test(plain_pumps(oracle.symbols, length, most), "pumping")
            if round_number and most >= pump_count(oracle):
                for target in self.targets:
                    target.pumped = required_work(oracle).pumped
            self.shrink_next(found)
        elif not found.confirmed and oracle.context.max_queries >= required_work(oracle).queries:
            rows = required_pumps(oracle)[found.pumped : found.pumped + most]
            if len(rows):
                self.test(rows, "pumping")
                found.pumped += len(rows)
                self.shrink_next(found)

    def _enumerate(self, found: Counterexamples, words: int) -> None:
        self._compare_short_words(found)
        self.short_words.extend(words)
        expected = [(it.target, it.metric) for it in self.targets]
        latest = self.short_words.latest_disagreements(expected, MOST_LISTED)
        for target, wrong in zip(self.targets, latest, strict=True):
            target.suspect(wrong, "exhaustive")
        self._compare_short_words(found)

    def _length_to_try(self, found: Counterexamples, round_number: int) -> int:
        """Looks mostly below the shortest counterexample and, without one, at every scale."""
        if found.shortest is not None and found.shortest > found.checked_up_to + 1:
            return min(found.shortest, self.oracle.longest)
        longest = min(64 << min(round_number, 8), self.oracle.longest)
        return min(int(24 * (longest / 24) ** self.rng.random() ** 0.7), longest)

    def _pump(self, found: Counterexamples, length: int, steps: int) -> None:
        self.test(found.guide.pumped(max(2, steps // length), length, self.rng), "pumping")

    def _walk(self, found: Counterexamples, length: int, steps: int) -> None:
        bias = self.rng.choice([0.0, 1.0, 2.0])
        self.test(found.guide.walks(max(2, steps // length), length, self.rng, bias=bias), "walk")

    def _follow_margin(self, found: Counterexamples, length: int, steps: int) -> None:
        if found.target.outputs is None or self.oracle.symbols > _WIDEST_BEAM:
            return
        width = max(4, 2 * steps // (length * self.oracle.symbols))
        words = margin_search(self.oracle, found.target, width, length, self.rng, self.tally)
        if words:  # The guide may be only an approximation of the target.
            self.test_words(words, "margin")

    def _probe_boundary(self, found: Counterexamples, _length: int, steps: int) -> None:
        ids = pad(found.guide.boundary_cases(max(4, steps // 512), self.rng))[0]
        self.test(np.ascontiguousarray(ids[:, : self.oracle.longest]), "walk")

    def _wrong_examples(self, target: Target, metric: Metric) -> list[IdWord]:
        if not self.examples:
            return []
        wrong = np.flatnonzero(metric.differs(self.example_answers(), target.words(self.examples)))
        return [self.examples[row] for row in wrong[:_FOUND_PER_BATCH]]


def first_disagreements(
    ids: Symbols, answers: Floats, target: Target, metric: Metric, skips_empty: bool = False
) -> list[IdWord]:
    """Returns the shortest few prefixes on which the answers first contradict a target."""
    wrong = metric.differs(answers, target.prefixes(ids))
    if skips_empty:  # It would come first in every word, and hide all others.
        wrong[:, 0] = False
    rows = np.flatnonzero(wrong.any(axis=1))
    ends = wrong[rows].argmax(axis=1)
    starts = rows * ids.shape[1]
    return shortest_spans(ids.ravel(), starts, ends, _FOUND_PER_BATCH, 16 * _FOUND_PER_BATCH)


def choose_effort(oracle: Oracle) -> Effort:
    """Returns the `CounterexampleSearch.effort` at which a search fits the oracle's limits.

    With a time limit it times the network. There are only three levels, so that the noise of timing
    seldom changes a result. This also compiles the searches, so restart the clock afterward.
    """
    seconds, affordable = oracle.context.seconds, oracle.context.max_queries
    everything = Guide(constant_dfa(oracle.model.alphabet))
    ids = everything.walks(64, min(16, oracle.longest), stream(0, "timing"))
    Tally(8)
    free = oracle.within(Context())
    free.answers(free.step(free.start, ids[0, :1]))
    if oracle.symbols <= _WIDEST_BEAM:
        free.expand(free.start)
    rate, rows = 0.0, 1
    for _ in range(6 if seconds < math.inf else 0):
        timed = oracle.within(Context())
        timed.prefix_answers(ids[:rows])
        took = timed.context.elapsed
        rate, rows = max(rate, timed.context.queries / took), 8 * rows
        if took > seconds / 200:
            break
    affordable = min(rate * seconds, affordable) if rate else affordable
    return Effort(1.0 if affordable >= 2e6 else 1 / 8 if affordable >= 2e5 else 1 / 64)
