"""What a probe must beat: each word's most common tag, and a probe of tags that mean nothing."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nerode.base import Context, InputError, stream
from nerode.data import type_ids
from nerode.neurons.probe.fit import Probe, Split, fit_probe
from nerode.neurons.probe.rows import Integers, Matrix

Words = Sequence[Hashable] | Integers
"""Each token's word, as text or as an id."""

ControlKind = Literal["word_types", "shuffled"]

# With fewer word types than this, one random tag for each is no task at all.
_LEAST_WORD_TYPES = 50


@dataclass(frozen=True)
class Control:
    """A probe's result on tags that mean nothing (Hewitt and Liang 2019).

    Attributes:
        kind: `word_types` gives every word one random tag. `shuffled` permutes the tokens' tags,
            and stands in where there are under 50 word types.
        selectivity: The real accuracy less this one. Near 0, the probe may only be telling words
            apart.
    """

    kind: ControlKind
    accuracy: float
    selectivity: float


def majority_accuracy(words: Words, tags: Integers, split: Split) -> float:
    """Scores each word's most common training tag on the test rows.

    An unseen word gets the most common tag of all, and a tie goes to the more common tag.
    """
    types, tags = _word_types(words, tags), np.asarray(tags, np.int64)
    overall = np.bincount(tags[split.train])
    codes = types[split.train] * len(overall) + tags[split.train]
    pairs, counts = np.unique(codes, return_counts=True)
    word, tag = np.divmod(pairs, len(overall))
    order = np.lexsort((-overall[tag], -counts, word))
    seen, firsts = np.unique(word[order], return_index=True)
    guesses = np.full(types.max() + 1, overall.argmax())
    guesses[seen] = tag[order][firsts]
    return float((guesses[types[split.test]] == tags[split.test]).mean())


def control_tags(
    words: Words, tags: Integers, split: Split, seed: int = 0
) -> tuple[ControlKind, Integers]:
    """Returns tags that mean nothing, distributed like the real training tags."""
    types, tags = _word_types(words, tags), np.asarray(tags)
    rng = stream(seed, "control")
    if len(np.unique(types[split.train])) >= _LEAST_WORD_TYPES:
        return "word_types", rng.choice(tags[split.train], types.max() + 1)[types]
    shuffled = tags.copy()
    for rows in (split.train, split.dev, split.test):
        shuffled[rows] = rng.permutation(tags[rows])
    return "shuffled", shuffled


def run_control(
    activations: Matrix,
    words: Words,
    tags: Integers,
    split: Split,
    probe: Probe,
    seed: int = 0,
    context: Context | None = None,
) -> Control:
    """Fits a probe with the same neurons and penalties as `probe` to the control task."""
    kind, control = control_tags(words, tags, split, seed)
    fitted = fit_probe(
        activations,
        control,
        split,
        penalties=[probe.penalty],
        neurons=probe.neurons,
        seed=seed,
        context=context,
    )
    return Control(kind, fitted.accuracy, probe.accuracy - fitted.accuracy)


def _word_types(words: Words, tags: Integers) -> Integers:
    if len(words) != len(tags):
        raise InputError(f"There are {len(words):,} words and {len(tags):,} tags. Give one each.")
    return type_ids(words.tolist() if isinstance(words, np.ndarray) else words)
