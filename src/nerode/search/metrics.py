"""What a network's logits mean for each kind of automaton, and when two answers differ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nerode.base import Bools, Ints
from nerode.core import Floats, answers_of, has_answer
from nerode.models import FollowedOutput

Logits = TypeVar("Logits", Tensor, np.ndarray)
Outputs = NDArray[Any]
"""Answers as an automaton gives them: verdicts, class numbers, values or distributions."""

# The margin where one class is ruled out. It is finite, so that sums and fits of margins are too.
_CERTAIN = 1e6


def to_margins(logits: Logits) -> Logits:
    """Reduces one or two logits to one number that is positive where the network accepts."""
    if logits.shape[-1] == 1:
        return logits[..., 0]
    with np.errstate(invalid="ignore"):
        return logits[..., 1] - logits[..., 0]


def contradicts(margins: Floats, expected: Bools) -> Bools:
    """Says where there is a verdict, and it is not the one expected."""
    return np.where(expected, margins <= 0, margins > 0)


def _where_answered(logits: Floats, answers: Floats) -> Floats:
    return np.where(has_answer(logits, True), answers, np.float32(np.nan))


class Metric(ABC):
    """Reads answers from logits, and compares them with an automaton's.

    An answer is finite exactly where the outputs that it is read from pass `has_answer`.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one answer."""
        return ()

    @abstractmethod
    def read(self, logits: Floats) -> Floats:
        """Turns (..., outputs) logits into (..., *shape) answers."""

    @abstractmethod
    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        """Says where an answer, or its `outputs`, contradicts the expected output."""

    @abstractmethod
    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        """Says how far each row of logits is from contradicting its expected output."""

    def outputs(self, answers: Floats) -> Outputs:
        """Drops what an automaton does not give, such as the size of a margin."""
        return answers

    def answered(self, answers: Floats) -> Bools:
        """Says where there is an answer."""
        return np.isfinite(answers[..., 0] if self.shape else answers)

    def placeholder(self) -> Any:
        """Returns the answer to the empty word, for a model that cannot score it."""
        return -1.0


class VerdictMetric(Metric):
    """For acceptors. An answer is a margin, and an output says whether it is positive."""

    def read(self, logits: Floats) -> Floats:
        margins = to_margins(logits)
        if np.isfinite(margins).all():
            return margins
        return _where_answered(logits, np.nan_to_num(margins, posinf=_CERTAIN, neginf=-_CERTAIN))

    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        return answers != expected if answers.dtype == np.bool_ else contradicts(answers, expected)

    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        return to_margins(logits) * np.where(expected, 1, -1).astype(np.float32)

    def outputs(self, answers: Floats) -> Outputs:
        return answers > 0


class ClassMetric(Metric):
    """For classifiers and taggers. An answer is the number of a class. As an output, NaN is -1."""

    def read(self, logits: Floats) -> Floats:
        classes = answers_of(logits).astype(np.float32)
        return classes if np.isfinite(logits).all() else _where_answered(logits, classes)

    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        return (answers >= 0) & (answers != expected)

    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        if logits.shape[-1] <= 2:
            return VERDICTS.slack(logits, expected > 0)
        own = np.arange(logits.shape[-1]) == expected[:, None]
        with np.errstate(invalid="ignore"):
            return logits[own] - np.where(own, -np.inf, logits).max(-1)

    def outputs(self, answers: Floats) -> Outputs:
        return np.nan_to_num(answers, nan=-1).astype(np.int32)


@dataclass(frozen=True)
class ValueMetric(Metric):
    """For one real output.

    Attributes:
        followed: The value that is read.
        tolerance: How far apart two values may be and still match.
        rounding: So may they by this fraction of the network's value.
    """

    followed: FollowedOutput
    tolerance: float = np.inf
    rounding: float = 0.0

    def read(self, logits: Floats) -> Floats:
        return self.followed.read(logits)

    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        with np.errstate(invalid="ignore"):
            allowed = np.maximum(self.tolerance, self.rounding * np.abs(answers))
            return self.answered(answers) & (np.abs(answers - expected) > allowed)

    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        return (self.tolerance - np.abs(self.read(logits) - expected)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class DistributionMetric(Metric):
    """For language models. An answer gives the probability of each symbol, and last of stopping.

    Attributes:
        columns: The logit of each symbol, then that of stopping if there is one.
        tolerance: How far apart two probabilities may be and still match.
    """

    columns: Ints
    symbols: int
    tolerance: float

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.symbols + 1,)

    def read(self, logits: Floats) -> Floats:
        logits = logits.take(self.columns, -1)
        highest = logits.max(-1, keepdims=True)
        # The clip keeps clear of subnormal numbers, on which arithmetic is many times slower.
        with np.errstate(invalid="ignore"):
            shares = np.exp(np.maximum(logits - highest, -40))
        shares /= shares.sum(-1, keepdims=True)
        if len(self.columns) > self.symbols:
            return shares
        return np.concatenate([shares, np.zeros_like(highest)], axis=-1)

    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        return np.abs(answers - expected).max(-1) > self.tolerance

    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        return self.tolerance - np.abs(self.read(logits) - expected).max(-1)

    def placeholder(self) -> Any:
        return self.read(np.zeros(self.columns.max() + 1, np.float32))


VERDICTS = VerdictMetric()
