"""How often a network agrees with an automaton on fresh words, with confidence bounds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from nerode.automata import UniformWords, distances_to
from nerode.base import Bools, Estimate, proportion_interval
from nerode.core import Floats, Symbols
from nerode.data import Language
from nerode.search.counterexample_search import CounterexampleSearch
from nerode.search.metrics import VERDICTS, contradicts
from nerode.search.targets import Target
from nerode.search.words import IdWord, as_words

Group = Literal["accepted", "rejected", "near_miss"]
GROUPS: tuple[Group, ...] = ("accepted", "rejected", "near_miss")

SHORT = 20
"""Words up to this length are also reported apart, since a network is at its best on them."""

_WORDS_BY_LENGTH = {5: 1000, 10: 1000, 20: 1000, 50: 1000, 100: 300, 200: 200, 500: 100, 1000: 60}
_MOST_COUNTS = 1 << 24  # Drawing uniformly takes one for each state and length.


class Verdicts(NamedTuple):
    """Whether each accepts a word."""

    network: bool
    automaton: bool


Kept = dict[IdWord, Verdicts]


@dataclass(frozen=True)
class Agreement:
    """How many words the network and the automaton gave the same verdict.

    Attributes:
        rate: `agreed / tested`.
        low: The lower end of a 95% Clopper-Pearson interval, or the rate if every word of the
            group was tested.
        high: Its upper end.
        group: The automaton's verdict on the words, or None for all groups together. A near miss
            is a rejected word that differs from an accepted one in one symbol.
        length: The length of the words, or None for all lengths together.
    """

    tested: int
    agreed: int
    rate: float
    low: float
    high: float
    group: Group | None = None
    length: int | None = None

    @property
    def estimate(self) -> Estimate:
        """The rate with its interval."""
        return Estimate(self.rate, self.low, self.high)


def agreement(
    agreed: int,
    tested: int,
    group: Group | None = None,
    length: int | None = None,
    *,
    exact: bool = False,
) -> Agreement:
    """Puts bounds on a count."""
    rate = agreed / tested
    low, high = proportion_interval(agreed, tested)
    return Agreement(tested, agreed, rate, *((rate, rate) if exact else (low, high)), group, length)


def verdict_agreement(
    margins: Floats,
    expected: Bools | bool,
    group: Group | None = None,
    length: int | None = None,
    *,
    exact: bool = False,
) -> Agreement | None:
    """Counts the margins that give the expected verdict, of those that give any.

    NaN is no answer, and so no disagreement: a search counts it apart. With only NaN, it is None.
    """
    tested = int(VERDICTS.answered(margins).sum())
    agreed = tested - int(contradicts(margins, np.asarray(expected)).sum())
    return agreement(agreed, tested, group, length, exact=exact) if tested else None


def agreement_by_length(
    blocks: Iterable[Symbols],
    ask: Callable[[list[IdWord]], Floats],
    expect: Callable[[Symbols], Bools],
) -> Iterator[Agreement]:
    """Yields, for each block of (n, length) words, how often a network is as expected."""
    for ids in blocks:
        if row := verdict_agreement(ask(as_words(ids)), expect(ids), length=ids.shape[1]):
            yield row


def accuracy_by_length(
    search: CounterexampleSearch,
    language: Language,
    counts: Mapping[int, int],
    rng: np.random.Generator,
) -> Iterator[Agreement]:
    """Scores so many of a language's samples of each length. The search gets their errors.

    NaN is an error here, as in `evaluate`.
    """
    for length, count in counts.items():
        ids = language.sample(length, count, rng)
        margins = search.test_words(as_words(ids), "sampling")
        right = VERDICTS.answered(margins) & ~contradicts(margins, language.label(ids))
        yield agreement(int(right.sum()), len(ids), length=ids.shape[1])


def agreement_by_class(
    margins: Floats,
    expected: Bools,
    accepted: Bools,
    length: int | None = None,
    *,
    exact: bool = False,
) -> list[Agreement]:
    """Counts the agreement among the accepted words, and among the rejected ones."""
    classes = (GROUPS[0], accepted), (GROUPS[1], ~accepted)
    found = (
        verdict_agreement(margins[rows], expected[rows], group, length, exact=exact)
        for group, rows in classes
    )
    return [row for row in found if row]


def pooled(rows: Sequence[Agreement], group: Group | None = None) -> Agreement:
    """Adds up measurements."""
    return agreement(sum(row.agreed for row in rows), sum(row.tested for row in rows), group)


def on_short_words(rows: Sequence[Agreement]) -> Agreement | None:
    """Adds up the measurements on `SHORT` words, if there are any."""
    short = [row for row in rows if (row.length or 0) <= SHORT]
    return pooled(short) if short else None


def longest_measured(longest: int) -> int:
    """Returns the last of the usual lengths of `measure_fidelity` that is within a limit."""
    return max((length for length in _WORDS_BY_LENGTH if length <= longest), default=0)


def measure_fidelity(
    search: CounterexampleSearch, target: Target, kept: Kept
) -> Iterator[Agreement]:
    """Yields a measurement for each length and group, short lengths first.

    Words are drawn uniformly within their group. A group that has no word of a usual length, such
    as an odd length in (10)*, is measured at the next length that has one. The short words
    are added to `kept`, for a baseline. A huge automaton is measured on shorter words only.

    A target that is not `exact`, such as a counter machine, is measured on the words that its guide
    has in the right group.
    """
    dfa = target.guide
    masks: dict[Group, np.ndarray] = {"accepted": dfa.accepts_state, "rejected": ~dfa.accepts_state}
    samplers = {group: UniformWords(dfa, mask) for group, mask in masks.items()}
    shortest = {group: int(distances_to(dfa, mask)[dfa.initial]) for group, mask in masks.items()}
    usual, longest = list(_WORDS_BY_LENGTH), min(search.oracle.longest, _MOST_COUNTS // dfa.size)
    least = int(search.oracle.skips_empty)
    for wanted, until in zip(usual, [*usual[1:], usual[-1] + 1], strict=True):
        count = search.scaled(_WORDS_BY_LENGTH[wanted])
        for group, sampler in samplers.items():
            lengths = [*range(wanted, min(until, longest + 1))]
            if wanted == usual[0] and least <= shortest[group] < wanted:
                lengths.append(shortest[group])
            for length in lengths:
                search.oracle.context.check()
                if sampler.log_count(length) > -np.inf:
                    yield from _measure_group(search, target, sampler, group, length, count, kept)
                    break


def _measure_group(
    search: CounterexampleSearch,
    target: Target,
    sampler: UniformWords,
    group: Group,
    length: int,
    count: int,
    kept: Kept,
) -> Iterator[Agreement]:
    ids = sampler.draw(length, count, search.rng)
    few = sampler.log_count(length) <= np.log(count)
    distinct = np.unique(ids, axis=0) if few and length else ids[:1]
    every = few and len(distinct) == round(np.exp(sampler.log_count(length)))
    drawn = distinct if every else ids
    if not target.exact:
        drawn = drawn[target.words(drawn) == (group == "accepted")]
    if len(drawn):
        yield from _measure_words(
            search, as_words(drawn), group, kept, exact=every and target.exact
        )
    symbols = search.oracle.symbols
    if group == "accepted" and length and symbols > 1:
        changed = _with_one_change(ids, symbols, search.rng)
        if misses := as_words(changed[~target.words(changed)]):
            yield from _measure_words(search, misses, "near_miss", kept)


def _with_one_change(ids: Symbols, symbols: int, rng: np.random.Generator) -> Symbols:
    """Returns (n, length) words with one symbol of each replaced by another."""
    changed, at = ids.copy(), (np.arange(len(ids)), rng.integers(ids.shape[1], size=len(ids)))
    changed[at] = (ids[at] + rng.integers(1, symbols, len(ids))) % symbols
    return changed


def _measure_words(
    search: CounterexampleSearch,
    words: Sequence[IdWord],
    group: Group,
    kept: Kept,
    *,
    exact: bool = False,
) -> Iterator[Agreement]:
    """Tests one group's words of one length, and adds them to `kept` if they are short."""
    margins, accepted = search.test_words(words, "sampling"), group == "accepted"
    if len(words[0]) <= SHORT:
        both = [Verdicts(network, accepted) for network in (False, True)]
        pairs = zip(words, (both[it] for it in (margins > 0).tolist()), strict=True)
        kept.update(compress(pairs, VERDICTS.answered(margins).tolist()))
    if row := verdict_agreement(margins, accepted, group, len(words[0]), exact=exact):
        yield row
