"""Languages that one counter decides: that of any such machine, L5, and a^n b^n then anything."""

import numpy as np

from nerode.automata import DFA, CounterMachine, UniformWords, unrolled
from nerode.base import Bools, Ints
from nerode.data.languages.language import Ids, Language

_GUIDE_BOUND = 32
_BAND = 5


class CounterLanguage(Language):
    """The words that a one-counter machine accepts. Samples keep the counter within 32."""

    def __init__(self, name: str, machine: CounterMachine) -> None:
        super().__init__(name, unrolled(machine, _GUIDE_BOUND))
        self.machine = machine

    def label_prefixes(self, ids: Ids) -> Bools:
        return self.machine.prefix_verdicts(ids)

    def _draw(self, accepted: bool, length: int, count: int, rng: np.random.Generator) -> Ints:
        words = UniformWords(self.guide, self.guide.accepts_state == accepted)
        drawn = words.draw(length, count, rng)
        return drawn[self.label(drawn) == accepted]


class Band(Language):
    """L5: the numbers of a and of b differ by less than 5."""

    def __init__(self) -> None:
        # The guide's states are the differences from -32 to 32, and it stays put at either end.
        places = np.arange(2 * _GUIDE_BOUND + 1)
        table = np.clip(places[:, None] + [1, -1], 0, places[-1])
        near = np.flatnonzero(np.abs(places - _GUIDE_BOUND) < _BAND)
        super().__init__("l5", DFA("ab", table, near, _GUIDE_BOUND).minimize())

    def label_prefixes(self, ids: Ids) -> Bools:
        return np.abs(_differences(ids)) < _BAND


class MatchedPrefix(Language):
    """a^n b^n for some n from 1, followed by anything."""

    def __init__(self) -> None:
        rising, falling, matched, dead = range(4)
        moves = [
            [[rising, dead], [rising, falling]],
            [[matched, matched], [dead, falling]],
            [[matched, matched]] * 2,
            [[dead, dead]] * 2,
        ]
        still = [["+0"], ["+0"]]
        updates = [[[["+1"], ["+0"]], [["+1"], ["-1"]]], [still, [["+0"], ["-1"]]]]
        accepting = [[False, False], [True, False], [True, True], [False, False]]
        machine = CounterMachine(
            "ab", moves, updates + [[still] * 2] * 2, tested=[0], accepting=accepting
        )
        super().__init__("anbn_prefix", unrolled(machine, _GUIDE_BOUND))

    def label_prefixes(self, ids: Ids) -> Bools:
        # The machine gives the same verdicts, but with a loop over the positions.
        ordered = np.ones((len(ids), ids.shape[1] + 1), bool)
        ordered[:, 2:] = np.logical_and.accumulate(ids[:, 1:] >= ids[:, :-1], axis=1)
        matched = ordered & (_differences(ids) == 0)
        matched[:, 0] = False
        return np.logical_or.accumulate(matched, axis=1)

    def _draw(self, accepted: bool, length: int, count: int, rng: np.random.Generator) -> Ints:
        # Uniform words all but never start with a long run, which is what a network has to count.
        runs = rng.integers(1, max(length // 2, 1) + 1, (2 * count, 1))
        short = 0 if accepted else rng.geometric(0.5, runs.shape)
        words = with_runs(rng.integers(2, size=(2 * count, length)), runs, runs - short)
        uniform = super()._draw(accepted, length, count // 2, rng)
        return rng.permutation(np.vstack([words[self.label(words) == accepted], uniform]))[:count]


def with_runs(words: Ids, first: Ids, second: Ids) -> Ints:
    """Overwrites the start of each row with a^first b^second. Both have the shape (rows, 1)."""
    places = np.arange(words.shape[1])
    return np.select([places < first, places < first + second], [0, 1], words).astype(np.int32)


def _differences(ids: Ids) -> Ints:
    """Returns #a - #b for each prefix, the empty one first."""
    return np.pad(np.cumsum(1 - 2 * ids.astype(np.int32), axis=1), ((0, 0), (1, 0)))
