"""Contributions summed up over a data set: by word, by feature and by lag."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nerode.attribution.cases import Case
from nerode.attribution.result import WordImportance

# A word is ranked as if it also occurred this often with no effect, so that one use cannot lead.
_PRIOR_COUNT = 3
_MOST_WORDS, _RIVALS = 500, 4


def by_lag_and_feature(cases: Sequence[Case]) -> list[list[float]]:
    """Returns the mean absolute contribution at [lag][feature]. A masked step is no lag."""
    read = (it.contributions[it.steps] if it.x.ndim == 2 else it.contributions for it in cases)
    sizes = [np.abs(it).reshape(len(it), -1)[::-1] for it in read if it.size]
    if not sizes:
        return []
    totals = np.zeros((max(map(len, sizes)), sizes[0].shape[1]))
    for size in sizes:
        totals[: len(size)] += size
    return (totals / len(cases)).tolist()


def by_word(
    cases: Sequence[Case],
    alphabet: Sequence[str],
    names: Sequence[str] | None,
    *,
    exclusive: bool = True,
) -> tuple[WordImportance, ...]:
    """Ranks the words. `names` are the classes or, if not `exclusive`, the labels explained."""
    seen: dict[tuple[int, int], list[float]] = defaultdict(list)
    for case in cases:
        for word, value in zip(case.x.tolist(), case.contributions.tolist(), strict=True):
            seen[word, case.followed.plus].append(value)
    found = []
    for (word, plus), values in seen.items():
        mean, toward = float(np.mean(values)), None
        if names and len(names) == 2 and exclusive:
            mean, toward = abs(mean), names[mean > 0]
        elif names:
            toward = names[plus]
        if toward is None or mean > 0:
            found.append(WordImportance(alphabet[word], toward, len(values), mean))
    found.sort(key=lambda it: -abs(it.mean) * it.count / (it.count + _PRIOR_COUNT))
    return tuple(found[:_MOST_WORDS])


def strongest_words(cases: Sequence[Case], symbols: int) -> dict[int | None, list[int]]:
    """Returns the ids that speak most for each class."""
    totals: dict[int | None, np.ndarray] = defaultdict(lambda: np.zeros(symbols))
    counts = np.full(symbols, _PRIOR_COUNT)
    for case in cases:
        support = case.side * case.contributions
        np.add.at(totals[case.predicted], case.x, support)
        np.add.at(totals[case.rival], case.x, -support)
        np.add.at(counts, case.x, 1)
    return {key: np.argsort(-it / counts)[:_RIVALS].tolist() for key, it in totals.items()}
