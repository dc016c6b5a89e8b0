"""What an evaluation returns."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from nerode.base import Curve, Format, Outcome, Result, Value
from nerode.core import TaskKind
from nerode.training.evaluation.output_errors import ErrorKind
from nerode.training.evaluation.output_metrics import Accuracies, TextScores

Scored = Literal["all", "random part", "first part"]


@dataclass(frozen=True)
class LengthScore:
    """The score on inputs of one length, or of a range of lengths.

    Attributes:
        length: The shortest of them.
        up_to: The longest of them.
        count: How many targets they have.
        trained: Whether training had inputs as long as these. None where that is not known.
        not_finite: How many of the targets got outputs that are NaN or infinite.
    """

    length: int
    up_to: int
    count: int
    accuracy: float | None
    loss: float | None
    trained: bool | None
    not_finite: int = 0


@dataclass(frozen=True)
class ClassScore:
    """The score on one class.

    Attributes:
        count: How many targets are of this class.
        accuracy: The fraction of those that the model gets right: its recall.
        precision: Of the model's answers with this class, the fraction that are right.
    """

    label: str
    count: int
    accuracy: float | None
    precision: float | None


@dataclass(frozen=True)
class Mistake:
    """An input that a classifier gets wrong.

    Attributes:
        index: Its place in the data, from 0.
        text: Its first symbols, as the model read them. None for real values.
        confidence: The probability that the model gives its answer.
    """

    index: int
    text: str | None
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class BaselineScore:
    """The score of a rule that learns nothing, on the same targets as the model.

    Attributes:
        name: The rule, such as "repeating the last value".
        accuracy: For classes.
        loss: For regression, the mean squared error.
    """

    name: str
    accuracy: float | None = None
    loss: float | None = None


@dataclass(frozen=True, kw_only=True)
class BaseScores(Result):
    """What the scores of every kind of model hold.

    Attributes:
        data: The language, task or file.
        inputs: How many inputs were scored.
        trained_lengths: The shortest and longest training input, where that is known.
        accuracy_trained: The accuracy on inputs within those lengths, if there are any.
        accuracy_untrained: The accuracy on inputs outside them, if there are any.
        unknown_rate: The fraction of input tokens that the model read as its unknown token.
        seed: What seeded the drawing, or None for a whole file.
        scored: Whether a limit left `all` inputs, a `random part` or the `first part` of a text.
        on_training_data: Whether these inputs are known to be those of training.
    """

    data: str
    inputs: int
    trained_lengths: tuple[int, int] | None
    accuracy_trained: float | None
    accuracy_untrained: float | None
    unknown_rate: float
    seed: int | None = field(repr=False)
    scored: Scored = field(default="all", repr=False)
    on_training_data: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Evaluation(BaseScores):
    """How well a model does on a file, or on strings drawn from a language.

    Attributes:
        task: What the model was scored as.
        count: How many targets they have: one per input, token or step.
        accuracy: The fraction of targets predicted correctly. None for regression.
        loss: The mean cross-entropy in nats or, for regression, the mean squared error. None for
            an automaton, and where it is not finite.
        perplexity: For a language model, e to the power of the loss.
        r_squared: For regression, the fraction of the targets' variance that is explained.
        by_length: Shortest first.
        by_class: In the order of the model's outputs. Empty for regression and language models.
        unknown_labels: How often each label occurs that the model lacks. All count as errors.
        not_finite: How many targets got outputs that are NaN or infinite. All count as errors.
        not_finite_from: The shortest input or prefix on which such outputs were seen.
        mistakes: A classifier's most confident mistakes, the worst first.
        baseline: For real-valued inputs with one target each, the score of a trivial rule.
    """

    task: TaskKind
    count: int
    accuracy: float | None
    loss: float | None
    perplexity: float | None
    r_squared: float | None
    by_length: tuple[LengthScore, ...] = field(repr=False)
    by_class: tuple[ClassScore, ...] = field(repr=False)
    unknown_labels: dict[str, int]
    not_finite: int = 0
    not_finite_from: int | None = None
    mistakes: tuple[Mistake, ...] = field(default=(), repr=False)
    baseline: BaselineScore | None = None

    _view: ClassVar[str] = "nerode.training.view.evaluation:report"

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.evaluation", 1, cls)

    def metrics(self) -> dict[str, Value]:
        """Returns the overall scores that apply to this task."""
        values: dict[str, Value] = {
            "accuracy": self.accuracy,
            "loss": self.loss,
            "perplexity": self.perplexity,
            "r_squared": self.r_squared,
            "not_finite": self.not_finite or None,
            "baseline_accuracy": self.baseline.accuracy if self.baseline else None,
            "baseline_loss": self.baseline.loss if self.baseline else None,
        }
        return {name: value for name, value in values.items() if value is not None}

    def outcome(self) -> Outcome:
        if self.accuracy is None:
            return _outcome_by_length(self, "loss", [row.loss for row in self.by_length])
        return _outcome_by_length(self, "accuracy", [row.accuracy for row in self.by_length])


@dataclass(frozen=True)
class TransducerLengthScore:
    """A transducer's scores on inputs of one length.

    Attributes:
        count: How many there are.
        expected: The accuracy if each of an output's n positions went wrong independently, with
            the measured `symbol_error` e: the mean of (1 - e)^n.
        trained: Whether this is within the training lengths. None where those are not known.
    """

    length: int
    count: int
    accuracy: float
    first_n: float
    overlap: float
    per_token: float
    expected: float
    trained: bool | None
    errors: dict[ErrorKind, int]


@dataclass(frozen=True)
class TransductionScores(BaseScores):
    """How well a transducer does on a file of pairs, or on inputs drawn for a task.

    Attributes:
        accuracy: The fraction of outputs that match their target exactly, from 0 to 1.
        first_n: The mean fraction of an output that comes before its first error.
        overlap: The mean fraction of an output's positions that are right.
        per_token: The fraction of positions that are right at each length, averaged over lengths.
        over_lengths: The scores with the same weight for each length, where those above give it
            to each input. The two agree when all lengths have as many inputs.
        text: BLEU and chrF, where the targets are text.
        symbol_error: The chance of an error at a position when all before it are right. Measured
            within the training lengths if any inputs are, and else on all.
        errors: How many outputs have a first error of each kind.
        by_length: Shortest first.
        beam: How many outputs decoding kept at each step. 1 is greedy.
    """

    accuracy: float
    first_n: float
    overlap: float
    per_token: float
    over_lengths: Accuracies = field(repr=False)
    text: TextScores | None
    symbol_error: float
    errors: dict[ErrorKind, int]
    by_length: tuple[TransducerLengthScore, ...] = field(repr=False)
    beam: int

    _view: ClassVar[str] = "nerode.training.view.transducers:scores_report"

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.transduction_scores", 1, cls)

    def metrics(self) -> dict[str, Value]:
        """Returns the overall scores."""
        return {
            "accuracy": self.accuracy,
            "first_n": self.first_n,
            "overlap": self.overlap,
            "per_token": self.per_token,
            **({"bleu": self.text.bleu, "chrf": self.text.chrf} if self.text else {}),
        }

    def outcome(self) -> Outcome:
        return _outcome_by_length(self, "accuracy", [row.accuracy for row in self.by_length])


def _outcome_by_length(
    scores: Evaluation | TransductionScores, name: str, values: list[float | None]
) -> Outcome:
    metrics = scores.metrics()
    if scores.accuracy_untrained is not None:
        metrics["accuracy_untrained"] = scores.accuracy_untrained
    curve = Curve("length", [row.length for row in scores.by_length], values)
    return scores._outcome(metrics, {name: curve})
