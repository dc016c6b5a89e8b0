"""What is known of a model, apart from how to run it. Needs no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

from nerode.base import validate

TrainedTask = Literal["acceptor", "classifier", "tagger", "regression", "language_model"]
"""The tasks that nerode's own trainer has."""

TaskKind = Literal[TrainedTask, "multilabel"]

Origin = Literal[
    "network",
    "graph",
    "transducer",
    "bag of words",
    "custom cell",
    "module",
    "black box",
    "automaton",
    "model",
]


class LayerInfo(Protocol):
    """What every description of a recurrent layer offers. As text it is "GRU of 16 units"."""

    @property
    def cell(self) -> str: ...

    @property
    def hidden(self) -> int: ...

    @property
    def bidirectional(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class WeightReading:
    """One way to wire bare weights.

    Attributes:
        wiring: Each choice that the weights leave open, apart from the readout, in a few words.
        readout: What the head reads, as `--readout` names it.
        options: The flags that declare this reading, as far as any can.
        build: Returns the model.
        remedy: How the user can show the whole wiring.
    """

    wiring: tuple[str, ...]
    readout: str
    options: tuple[str, ...]
    build: Callable[[], Any]
    remedy: str = "give the code too, as file.py:name --weights FILE"


@dataclass(frozen=True)
class ModelInfo:
    """The facts that a model declares about itself. None or empty means "not known".

    Attributes:
        task: What it was trained to do.
        labels: The name of each output, or of both classes if there is one logit.
        features: How many real values it reads at each step. None if it reads symbols.
        max_length: The longest input that it can read.
        min_length: The shortest, apart from the empty one. A convolution needs a few steps.
        targets_per: For regression, whether it answers at each position or for whole sequences.
        origin: What runs it: built-in layers (`network`), the user's `step`, and so on.
        path: The file, folder or `file.py:name` that it was loaded from.
        assumptions: What was assumed in reading it, one sentence each.
        training: The settings that it was trained with, as JSON values.
        layers: Its recurrent layers, from the input up.
        parameters: The number of its weights.
        mask_value: A step whose real values all equal this is skipped, except by `step`.
        judges_empty: False if its output for the empty input is a convention of ours.
        why_not_recurrent: Why it cannot be stepped, in a sentence.
        contents: For an ONNX or Keras file, what the file holds, as JSON values.
        reading: For bare weights, how they were wired and on what evidence.
        readings: The wirings that fit them and have not been tested on evidence.
        differentiable: Whether autograd can pass through it.
        unscaled: Where its outputs were turned into logits, returns the model that keeps them.
        trainable: For a user's module, returns a copy of it to train.
        sigmoids: Whether each of several outputs goes through a sigmoid of its own.
        reopen: For a cell that was read from a user's module, opens the module that a given
            function makes of it. The function must leave its argument unchanged. Unlike
            `trainable`, it needs neither a forward pass nor gradients.
        reads_backwards: Whether what it computes at a position can depend on later ones.
    """

    task: TaskKind | None = None
    labels: tuple[str, ...] | None = None
    features: int | None = None
    max_length: int | None = None
    origin: Origin = "model"
    path: str | None = None
    assumptions: tuple[str, ...] = ()
    training: Mapping[str, Any] = field(default_factory=dict)
    layers: tuple[LayerInfo, ...] = ()
    parameters: int | None = None
    mask_value: float | None = None
    judges_empty: bool = True
    why_not_recurrent: str | None = None
    contents: Mapping[str, Any] = field(default_factory=dict)
    reading: str | None = None
    readings: tuple[WeightReading, ...] = field(default=(), repr=False)
    differentiable: bool = True
    min_length: int = 0
    targets_per: Literal["position", "sequence"] | None = None
    unscaled: Callable[[], Any] | None = field(default=None, repr=False)
    trainable: Callable[[], Any] | None = field(default=None, repr=False)
    sigmoids: bool = False
    reopen: Callable[[Callable[[Any], Any]], Any] | None = field(default=None, repr=False)
    reads_backwards: bool = False

    @property
    def has_step_outputs(self) -> bool:
        """Whether its answer is a tag, a value or some labels for each position of an input."""
        by_position = self.task in ("regression", "multilabel") and self.targets_per == "position"
        return by_position or self.task == "tagger"

    @property
    def answers_empty(self) -> bool:
        """Whether the empty input counts in a check. A tagger may score it, but tags nothing."""
        return self.judges_empty and self.task != "tagger"

    @property
    def trained_on(self) -> str | None:
        """The file, language or task of its training."""
        return self.training.get("data")

    @property
    def trained_on_file(self) -> bool:
        """Whether its training data were read, and not drawn for a task of the same name."""
        return "file_options" in self.training

    @property
    def trained_lengths(self) -> tuple[int, int] | None:
        """The lengths of its shortest and its longest training input."""
        recorded = self.training.get("lengths")
        return validate(tuple[int, int] | None, recorded, "The model's lengths")  # type: ignore[arg-type]

    def bounded(self, length: int) -> int:
        """Returns the length nearest to this one that it can read."""
        length = max(length, self.min_length)
        return length if self.max_length is None else min(length, self.max_length)

    def within(self, shortest: int, longest: int | None) -> Self:
        """Returns a copy whose inputs also keep to these lengths."""
        limits = [it for it in (self.max_length, longest) if it is not None]
        shortest = max(self.min_length, shortest)
        return replace(self, min_length=shortest, max_length=min(limits, default=None))

    def inheriting(self, old: "ModelInfo", **facts: Any) -> Self:
        """For a model built from another: adds what was declared of that, and then `facts`."""
        told = {"path": old.path, "labels": old.labels, "training": old.training}
        return self.within(old.min_length, old.max_length).replace(**told | facts)

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some facts changed."""
        return replace(self, **changes)
