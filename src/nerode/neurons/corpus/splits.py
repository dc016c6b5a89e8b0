"""Which rows train a probe, which choose its penalties, and which score it."""

import numpy as np

from nerode.base import Indices, InputError, plural, stream
from nerode.data import RowGroups, type_ids
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.probe.fit import Split

_HELD_OUT = 0.1
_LEAST_DISTINCT = 30


def split_sentences(sentences: Sentences, seed: int = 0) -> Split:
    """Holds out a random tenth of the sentences for development, and another for the test.

    Copies of a sentence stay together, so that the test is not of sentences already seen, unless
    under 30 are distinct. Under three sentences are cut by their words, in order.
    """
    if sentences.tokens < 3:
        raise InputError(
            f"{sentences.name}: it has {plural(sentences.tokens, 'word')}, and a probe needs "
            "some to train on and some to hold out. Give more data."
        )
    if len(sentences) < 3:
        held = _quota(sentences.tokens)
        parts = np.repeat([0, 1, 2], [sentences.tokens - 2 * held, held, held])
    else:
        groups = RowGroups(_copies(sentences))
        if len(groups.sizes) < _LEAST_DISTINCT:
            groups = RowGroups(np.arange(len(sentences)))
        # Counting copies could leave a part empty, or fill it with one sentence.
        parts = groups.draw_parts(
            [_quota(len(groups.sizes))] * 2,
            stream(seed, "split"),
            largest=int(_HELD_OUT * len(sentences)),
            count_groups=True,
        )[sentences.row_numbers.rows]
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def leak_notes(sentences: Sentences, split: Split) -> list[str]:
    """Says so if the corpus was too small or too repetitive to keep the test sentences unseen."""
    if len(sentences) < 3:
        return ["With under three sentences, the probe was tested on the last tenth of the words."]
    groups = _copies(sentences)[sentences.row_numbers.rows]
    if not (seen := np.isin(groups[split.test], groups[split.train]).mean()):
        return []
    return [
        f"So few sentences are distinct that {seen:.0%} of the probe's test words are in copies of "
        "its training sentences. Its accuracy may be too high."
    ]


def shuffled_held_out(sentences: Sentences, split: Split | None, seed: int) -> list[int]:
    """Lists in random order the sentences that no probe trains on, or all if it leaves none."""
    order = stream(seed, "held out").permutation(len(sentences))
    if split is None or len(sentences) < 3:
        return order.tolist()
    return order[~np.isin(sentences.offsets[order], split.train)].tolist()


def _quota(count: int) -> int:
    return max(1, round(_HELD_OUT * count))


def _copies(sentences: Sentences) -> Indices:
    """Numbers the sentences so that copies share a number."""
    values = sentences.values
    keys = sentences.words if values is None else (hash(one.tobytes()) for one in values)
    return type_ids(keys)
