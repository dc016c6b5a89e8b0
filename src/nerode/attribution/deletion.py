"""What deleting parts of an input shows: whether the contributions are faithful, and modifiers."""

import math
from collections.abc import Sequence

import numpy as np

from nerode.attribution.cases import Case, Masker
from nerode.attribution.result import DeletionCheck, ModifiedWord
from nerode.base import mean_of

_FRACTIONS = (0.05, 0.1, 0.2, 0.35, 0.5)
_FEWEST_INPUTS = 10

# The words with the largest contributions are each paired with the few before them.
_WORDS, _REACH, _LISTED = 10, 3, 3
# Doubling an effect changes it by half of the larger value.
_RELATIVE_CHANGE = 0.4


def deletion_falls(masker: Masker, case: Case) -> np.ndarray:
    """Returns how far the output falls back at each fraction: top parts first, then at random."""
    side = case.side
    # Random deletions that change nothing would make any order look faithful.
    top = masker.present(case, case.ranked(side * case.contributions))
    shuffled = masker.context.rng(f"deletions of input {case.index}").permutation(np.sort(top))
    counts = [math.ceil(fraction * len(top)) for fraction in _FRACTIONS]
    inputs = [masker.without(case, order[:count]) for order in (top, shuffled) for count in counts]
    return side * (case.output - case.read(masker.logits(inputs))).reshape(2, -1)


def deletion_check(falls: Sequence[np.ndarray]) -> DeletionCheck | None:
    """Sums up `deletion_falls` over the inputs."""
    if not (finite := [it for it in falls if np.isfinite(it).all()]):
        return None
    top, random = np.stack(finite, 1)
    lead, faithful = (top - random).mean(1), None
    if len(lead) >= _FEWEST_INPUTS:
        faithful = (mean_of(lead).low or 0) > 0
    means = (tuple(it.mean(0).tolist()) for it in (top, random))
    return DeletionCheck(len(lead), _FRACTIONS, *means, faithful)  # type: ignore[call-arg, arg-type]


def find_modifiers(masker: Masker, case: Case, least: float) -> tuple[ModifiedWord, ...]:
    """Finds words whose deletion changes a later word's effect by `least` or more."""
    words = case.ranked(np.abs(case.contributions))[:_WORDS].tolist()
    first = min(case.parts.tolist(), default=0)
    pairs = [(at, word) for word in words for at in range(max(word - _REACH, first), word)]
    if len(case.x) < 3 and not masker.model.info.judges_empty:
        return ()
    removals = [*{(at,) for pair in pairs for at in pair}, *pairs]
    outputs = case.read(masker.logits([masker.without(case, list(it)) for it in removals]))
    after, found = dict(zip(removals, outputs.tolist(), strict=True)), []
    for at, word in pairs:
        effect, alone = case.output - after[word,], after[at,] - after[at, word]
        own, change = after[word,] - after[at, word], abs(effect - alone)
        large = change >= max(least, _RELATIVE_CHANGE * max(abs(effect), abs(alone)))
        # Two strong words weaken each other where the output saturates. Neither is a modifier.
        if large and abs(own) < change / 2 and abs(alone) > change / 4:
            found.append(ModifiedWord(at, word, effect, alone))
    found.sort(key=lambda it: -abs(it.effect - it.effect_without))
    return tuple(found[:_LISTED])
