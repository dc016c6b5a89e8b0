"""Inputs with the outputs that they should be turned into, and the batches cut from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nerode.base import Bools, Indices, Ragged, Vocabulary, offsets_of
from nerode.core import equal_lengths
from nerode.data import Pairs, ParallelTexts, encode_all
from nerode.models import Blanks
from nerode.training.datasets.examples import Examples

UNWRITABLE = -1


def encode_target(target: Vocabulary, symbols: Iterable[str]) -> list[int]:
    """Returns a target's ids, or `UNWRITABLE`. Unlike an input, it counts only as it is written."""
    return list(map(target.ids.get, symbols, repeat(UNWRITABLE)))


class PairBatch(NamedTuple):
    """What a transducer's network takes."""

    source: Tensor
    source_lengths: Tensor
    target: Tensor
    target_lengths: Tensor


@dataclass(frozen=True, eq=False)
class EncodedPairs:
    """Each side is the inputs of an `Examples`, whose own targets mean nothing.

    Attributes:
        source: The vocabulary of `sources`, and `target` that of `targets`.
        writable: Which targets lack no symbol. The others have the unknown token in its place.
        blanks: Where the output is read at blanks after the input, how many there are.
        fresh: Draws this many new pairs of one length. These pairs are then only a sample.
    """

    sources: Examples
    targets: Examples
    source: Vocabulary
    target: Vocabulary
    writable: Bools
    blanks: Blanks | None = None
    fresh: Callable[[int, np.random.Generator], Pairs] | None = None

    @classmethod
    def of(cls, pairs: Pairs, source: Vocabulary, target: Vocabulary) -> "EncodedPairs":
        """Turns symbols into ids."""
        sources = as_examples(encode_all(pairs.sources, source))
        rows = [encode_target(target, target.tokenize(text)) for text in pairs.targets]
        ids = np.fromiter(chain.from_iterable(rows), np.int32)
        writable = np.array([UNWRITABLE not in row for row in rows], bool)
        if target.unknown is not None:
            ids[ids == UNWRITABLE] = target.ids[target.unknown]
        elif not writable.all():
            encode_all(pairs.targets, target)  # It names the symbol that has no loss.
        targets = as_examples(Ragged(ids, offsets_of(list(map(len, rows)))))
        return cls(sources, targets, source, target, writable)

    @property
    def is_prose(self) -> bool:
        """Whether the outputs are open-ended text."""
        return is_prose(self.target)

    def __len__(self) -> int:
        return len(self.sources)

    def batch(self, rows: Indices, device: torch.device) -> PairBatch:
        """Pads these pairs."""
        source, target = (side.batch(rows, device) for side in (self.sources, self.targets))
        return PairBatch(source.inputs.long(), source.lengths, target.inputs.long(), target.lengths)

    def shuffled_batches(self, size: int, rng: np.random.Generator) -> list[Indices]:
        """Puts every pair into one batch of similar lengths, in random order."""
        return self._longer.shuffled_batches(size, rng)

    def batches_by_length(self, size: int) -> list[Indices]:
        """Cuts batches whose inputs have one length, shortest first."""
        batches = map(np.array, equal_lengths(self.sources, lambda length: size))
        return sorted(batches, key=lambda rows: self.sources.lengths[rows[0]])

    def sorted_batches(self, most_steps: int) -> Iterator[Indices]:
        """Yields every pair, in batches of about this many padded steps at most."""
        return self._longer.sorted_batches(most_steps)

    @property
    def _longer(self) -> Examples:
        return max(self.targets, self.sources, key=lambda side: len(side.values))


def tokenized(corpus: ParallelTexts, source: Vocabulary, target: Vocabulary) -> Pairs:
    """Cuts both sides into symbols, which need not be in the vocabularies."""
    sources = [tuple(source.tokenize(text)) for text in corpus.inputs]
    return Pairs(sources, [tuple(target.tokenize(text)) for text in corpus.targets])


def as_examples(side: Ragged) -> Examples:
    """Returns one side of some pairs."""
    return Examples.of(side, np.zeros(len(side), np.int32), "sequence")


def has_multiword_targets(target: Vocabulary, targets: Iterable[Sequence[str]]) -> bool:
    """Whether some targets are of several words, without which BLEU means nothing."""
    return any(" " in target.join(symbols) for symbols in targets)


def is_prose(target: Vocabulary) -> bool:
    """Whether outputs in this vocabulary are open-ended text, which is seldom matched exactly."""
    return target.unknown is not None and target.tokenizer != "chars"
