"""Which answer of the second model is which of the first."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nerode.base import Bools, Indices, InputError, preview, verdict_text
from nerode.core import Scorer, class_count


class Alignment:
    """Two models' answers, which are the same where their names are.

    Attributes:
        names: What each model calls each of its answers.
    """

    def __init__(self, first: Sequence[str], second: Sequence[str]) -> None:
        self.names = tuple(first), tuple(second)
        numbers = {name: number for number, name in enumerate(first)}
        self._numbers = [
            np.array([numbers.get(it, -1) for it in own], np.intp) for own in self.names
        ]

    @staticmethod
    def of(first: Scorer, second: Scorer) -> "Alignment":
        """Goes by their labels or, if they share none, by the order of their outputs."""
        models = first, second
        labels = [_labels(model) for model in models]
        if set(labels[0]) & set(labels[1]):
            return Alignment(*labels)
        counts = [class_count(model) for model in models]
        if counts[0] != counts[1]:
            raise InputError(
                f"The first model has {counts[0]:,} answers and the second {counts[1]:,}, and they "
                "name none alike. Compare two models of one task."
            )
        verdicts = counts[0] == 2 and all(model.info.task != "tagger" for model in models)
        names = (
            labels[0] or labels[1] or [*map(verdict_text if verdicts else str, range(counts[0]))]
        )
        return Alignment(names, names)

    @property
    def is_swapped(self) -> bool:
        """For two answers each: whether the second model has them in the other order."""
        return bool(self.alike(np.array([0, 1]), np.array([1, 0])).any())

    def alike(self, ours: Indices, theirs: Indices) -> Bools:
        """Says where an answer of the first, by its number, is that of the second."""
        return self._numbers[0][ours] == self._numbers[1][theirs]

    def in_first_order(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rearranges the second model's (..., outputs) values. Both must have the same names."""
        if sorted(self.names[0]) != sorted(self.names[1]):
            raise InputError(
                f"The first model's outputs are {preview(self.names[0])} and the second's "
                f"{preview(self.names[1])}. Compare two models with the same labels."
            )
        if values.shape[-1] == 1:  # One logit is positive for the second of two classes.
            return -values if self.is_swapped else values
        ours, theirs = (np.argsort(it, kind="stable") for it in self._numbers)
        return values[..., theirs[ours.argsort()]]


def _labels(model: Scorer) -> Sequence[str]:
    """A lone label names an output, and not the two answers that it gives."""
    labels = model.info.labels or ()
    return labels if len(labels) == class_count(model) else ()
