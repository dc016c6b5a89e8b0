"""Which rows train a probe, which choose its penalties, and which score it."""

import numpy as np

from nerode.data._readers._source import counted
from nerode.neurons._probe import Split
from nerode.neurons._sentences import Ints, Sentences
from nerode.storage._errors import InputError

_HELD_OUT = 0.1
_LEAST_DISTINCT = 30


def split_sentences(sentences: Sentences, seed: int = 0) -> Split:
    """Holds out a random tenth of the sentences for development, and another for the test.

    Copies of a sentence stay together, so that the test is not of sentences already seen, unless
    the corpus is little but copies. Under three sentences are cut by their words, in order.
    """
    if sentences.tokens < 3:
        raise InputError(
            f"{sentences.name}: it has {counted(sentences.tokens, 'word')}, and a probe needs "
            "some to train on and some to hold out. Give more data."
        )
    if len(sentences) < 3:
        parts = _parts(sentences.tokens)
    else:
        groups = _groups(sentences)
        shuffled = np.random.default_rng([seed, 2]).permutation(_parts(groups.max() + 1))
        parts = np.repeat(shuffled[groups], np.diff(sentences.offsets))
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def shuffled_held_out(sentences: Sentences, split: Split | None, seed: int) -> list[int]:
    """Lists in random order the sentences that no probe trains on, or all if it leaves none."""
    order = np.random.default_rng([seed, 5]).permutation(len(sentences))
    if split is None or len(sentences) < 3:
        return order.tolist()
    return order[~np.isin(sentences.offsets[order], split.train)].tolist()


def _parts(count: int) -> Ints:
    held = max(1, round(_HELD_OUT * count))
    return np.repeat([0, 1, 2], [count - 2 * held, held, held])


def _groups(sentences: Sentences) -> Ints:
    seen: dict[tuple[str, ...], int] = {}
    groups = np.array([seen.setdefault(words, len(seen)) for words in sentences.words])
    # Real-valued sequences of one length have the same stand-in words.
    varied = sentences.values is None and len(seen) >= _LEAST_DISTINCT
    if varied and np.bincount(groups).max() <= _HELD_OUT * len(groups):
        return groups
    return np.arange(len(sentences))
