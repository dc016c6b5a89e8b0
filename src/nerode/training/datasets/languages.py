"""Training, validation and test strings drawn from a language."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from nerode.base import InputError, Ints, Vocabulary, offsets_of, stream, verdict_text
from nerode.data import Language
from nerode.training.datasets.dataset import Dataset, DataSplit, LabeledDataset
from nerode.training.datasets.examples import Examples

LABELS = ("0", "1")
MAX_LENGTH = 30
EXAMPLES = 4000
EXAMPLES_PER_LENGTH = 200
_MOST_SYMBOLS = 200_000_000
_HELD_OUT = 1000
# A class with fewer unseen strings than this is also tested on strings that training had.
_FEWEST_UNSEEN = 50


def language_dataset(
    language: Language, max_length: int, count: int, prefixes: bool, seed: int
) -> LabeledDataset:
    """Draws `count` training strings, spread over the lengths from 0, and two held-out sets."""
    most = max(count, 4 * _HELD_OUT)
    check_size(most * max_length, f"{most:,} strings of up to {max_length:,} symbols")
    train_rng, dev_rng, test_rng = stream(seed, "data").spawn(3)
    blocks = spread_over_lengths(language, max_length, count, train_rng)
    train = labeled(language, blocks, prefixes)
    if train.targets.min() == train.targets.max():
        verdict = verdict_text(train.targets[0])
        raise InputError(
            f"{language.name} {verdict} all {count:,} strings drawn up to length {max_length}, so "
            "there is nothing to learn. Raise --max-length or --examples, or widen --alphabet."
        )
    words = sorted(word.tobytes() for block in blocks for word in block)

    def trained(word: bytes) -> bool:
        # A prefix that had its own label was trained on too.
        after = words[min(bisect_left(words, word), len(words) - 1)]
        return after.startswith(word) if prefixes else after == word

    dev = _held_out(language, max_length, trained, "training", dev_rng)
    validated = {word.tobytes() for word in dev.examples}

    def used(word: bytes) -> bool:
        return word in validated or trained(word)

    test = _held_out(language, max_length, used, "training or validation", test_rng)
    note = (
        f"Drew {count:,} training strings of lengths 0 to {max_length}, half from each class where "
        f"a length has both, with a label on {'every prefix' if prefixes else 'each whole string'}."
    )
    vocabulary = Vocabulary.of(language.alphabet)
    return Dataset(language.name, "acceptor", vocabulary, LABELS, train, dev, test, (note,))


def check_size(symbols: int, inputs: str) -> None:
    """Refuses to draw `inputs` whose symbols would not fit in memory."""
    if symbols > _MOST_SYMBOLS:
        raise InputError(
            f"{inputs} are too many: the limit is {_MOST_SYMBOLS:,} symbols. Lower --max-length "
            "or --examples."
        )


def labeled(language: Language, blocks: list[Ints], prefixes: bool = False) -> Examples:
    """Labels blocks of strings, each of shape (count, length)."""
    label = language.label_prefixes if prefixes else language.label
    return Examples(
        np.concatenate([block.ravel() for block in blocks]),
        offsets_of(np.concatenate([np.full(len(block), block.shape[1]) for block in blocks])),
        np.concatenate([label(block).ravel() for block in blocks]).astype(np.int32),
        "prefix" if prefixes else "sequence",
    )


def spread_over_lengths(
    language: Language, max_length: int, count: int, rng: np.random.Generator
) -> list[Ints]:
    """Draws `count` strings, as evenly as can be over the lengths from 0. A length is a block."""
    lengths = max_length - np.arange(count) * (max_length + 1) // count
    sizes = enumerate(np.bincount(lengths).tolist())
    return [language.sample(length, size, rng).astype(np.int32) for length, size in sizes if size]


def _held_out(
    language: Language,
    max_length: int,
    seen: Callable[[bytes], bool],
    seen_in: str,
    rng: np.random.Generator,
) -> DataSplit[Examples]:
    """Draws distinct strings of both classes, none of them `seen` if that can be helped."""
    drawn = labeled(language, spread_over_lengths(language, max_length, 4 * _HELD_OUT, rng))
    distinct = {word.tobytes(): index for index, word in enumerate(drawn)}
    rows = np.array(list(distinct.values()))
    unseen = np.array([not seen(word) for word in distinct])
    chosen, notes = [], []
    for target, name in enumerate(("rejected", "accepted")):
        members = drawn.targets[rows] == target
        fresh, stale = (rng.permutation(rows[members & side]) for side in (unseen, ~unseen))
        chosen.append(fresh[: _HELD_OUT // 2])
        if len(fresh) < _FEWEST_UNSEEN and len(stale):
            chosen.append(stale[: _HELD_OUT // 2 - len(fresh)])
            notes.append(
                f"{language.name} has few {name} strings up to length {max_length}: "
                f"{len(chosen[-1]):,} of the {len(fresh) + len(chosen[-1]):,} here also occur in "
                f"{seen_in}."
            )
    notes = notes or [f"None of these strings occurs in {seen_in}."]
    return DataSplit(language.name, drawn.take(np.sort(np.concatenate(chosen))), tuple(notes))
