"""The prefixes that an automaton and its baseline are fitted to, and those held out."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nerode.core import Floats
from nerode.data import RowGroups, type_ids
from nerode.extraction.answers import START, Answers
from nerode.extraction.kinds.inputs import capped
from nerode.extraction.kinds.pdfa.classes import MOST_CLASSES, Classes
from nerode.extraction.kinds.pdfa.queries import draw, read
from nerode.search import LONGEST_DRAWN, IdWord, Oracle

_LONGEST_READ = 512

_MOST_PREFIXES, _FEWEST_PREFIXES, _MOST_OF_A_BLACK_BOX = 1_000_000, 100_000, 200_000
_PREFIXES_PER_STATE, _PREFIXES_PER_SYMBOL = 2000, 20_000
_MOST_STORED, _MOST_COMPUTED = 2**26, 10**9
_DATA_SHARE, _HELD_OUT = 0.8, 0.1


class DistributionSample:
    """Gathers the network's distributions, over classes, until it is full or a limit stops it.

    Attributes:
        from_data: How many of the prefixes are the user's. They come first.
        classes: Chosen on the first batch.
    """

    def __init__(self, oracle: Oracle, states: int, first: Floats) -> None:
        """Until a batch arrives, the sample is `first`: the distribution of the first symbol."""
        outcomes = oracle.symbols + 1
        width = min(outcomes, MOST_CLASSES)
        wanted = min(_PREFIXES_PER_STATE * states, _PREFIXES_PER_SYMBOL * outcomes)
        self.capacity = min(
            max(wanted, _FEWEST_PREFIXES),
            _MOST_PREFIXES if oracle.steps else _MOST_OF_A_BLACK_BOX,
            _MOST_COMPUTED // outcomes,
            _MOST_STORED // width,
            int(oracle.context.max_bytes / 3) // (4 * width + 32),
        )
        self._oracle, self._size, self.from_data = oracle, 0, 0
        self.classes = Classes.alike(first)
        self._symbols, self._shares = np.array([START], np.int32), self.classes.narrow(first)

    @property
    def answers(self) -> Answers:
        """What has been gathered."""
        slots = max(self._size, 1)
        return Answers.of_slots(self._symbols[:slots], self._shares[:slots])

    @property
    def cut_share(self) -> float:
        """The share of the strings drawn that were as long as they may be."""
        lengths = self.answers.positions[self.from_data :]
        return float((lengths == LONGEST_DRAWN).sum() / max((lengths == 0).sum(), 1))

    def fill(self, words: Sequence[IdWord], rng: np.random.Generator) -> None:
        """Reads the user's words, then draws from the network, which covers what they lack."""
        for answers in read(self._oracle, capped(words, int(_DATA_SHARE * self.capacity))):
            self._add(answers)
            self.from_data = self._size
        room = self.capacity - self._size
        wanted = min(room, max(self._size, _FEWEST_PREFIXES)) if words else room
        for answers in draw(self._oracle, wanted, rng):
            self._add(answers)

    def _add(self, answers: Answers) -> None:
        if not self._size:
            self.classes = Classes.alike(answers.values)
            self._symbols = np.empty(self.capacity, np.int32)
            self._shares = np.empty((self.capacity, self.classes.count), np.float32)
        answers = answers.head(self.capacity - self._size)
        rows = slice(self._size, self._size + answers.slots)
        self._symbols[rows] = answers.symbols
        self._shares[rows] = self.classes.narrow(answers.values)
        self._size = rows.stop


def divided(words: Iterable[IdWord], rng: np.random.Generator) -> tuple[list[IdWord], list[IdWord]]:
    """Shuffles words into those to fit and those to test on.

    Copies are kept, all on one side, since a language model is judged by how often words occur.
    """
    pieces = [piece for word in words for piece in _pieces(word)]
    copies = RowGroups(type_ids(pieces))
    held = set(copies.split(pieces, [math.ceil(_HELD_OUT * len(copies.sizes))], rng)[1])
    mixed = [pieces[at] for at in rng.permutation(len(pieces))]
    return [it for it in mixed if it not in held], [it for it in mixed if it in held]


def _pieces(word: IdWord) -> Iterator[IdWord]:
    return (
        word[first : first + _LONGEST_READ] for first in range(0, len(word) or 1, _LONGEST_READ)
    )
