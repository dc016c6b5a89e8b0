"""The options of `train` and `evaluate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, ValidationInfo, field_validator, model_validator

from nerode.base import (
    REQUIRED,
    Analysis,
    Evidence,
    FileOrData,
    FilePath,
    InputError,
    InStudy,
    NameOrFile,
    RunSettings,
    Settings,
    SymbolsOrFile,
    did_you_mean,
    option,
    split_at_commas,
)
from nerode.core import TrainedTask
from nerode.data import FileOptions
from nerode.models import CELLS, cell_named, cell_options

TrainedKind = Literal[TrainedTask, "transducer"]
Recipe = Literal["wang", "deletang"]

TRANSDUCER_ONLY_CELLS = ("transformer", "cnn")
_OTHER_CELLS = {name: name for name in TRANSDUCER_ONLY_CELLS} | {"convolutional": "cnn"}
_COUNT: dict[str, Any] = {"ge": 1, "le": 2**31}


def _checked_in_a_study(task: Any, info: ValidationInfo) -> Any:
    """A study refuses a mistyped name before any of its runs starts."""
    if info.context:
        from nerode.training.sources import check_name

        check_name(task, may_be_task=True)
    return task


TaskName = Annotated[NameOrFile, AfterValidator(_checked_in_a_study)]


class TrainSettings(RunSettings):
    """What to train, and how. An option left as None gets a default that suits the data."""

    task: TaskName = option(
        REQUIRED,
        "A language (a name such as tomita3, an automaton file or re:PATTERN), the task toy, "
        "flipflop or decision, a transduction (a name such as reversal, or file.py:name), a "
        "corpus file, a "
        "file of pairs, or a folder with files named train, dev and test.",
        "TASK|FILE",
        argument=True,
    )
    cell: str = option(
        "gru",
        "gru, lstm, rnn_tanh, rnn_relu, ugrnn, ctrnn, qrnn, stack, tape, mingru, lru, mamba, "
        "deltanet, gated_deltanet or slstm. For a transducer, also transformer or cnn.",
        "CELL",
    )
    hidden: int | None = option(None, "Units in each layer and direction.", "N", ge=1, le=8192)
    layers: int | None = option(None, "The number of stacked layers.", "N", ge=1, le=64)
    bidirectional: bool = option(False, "Also read backward. For a transducer, its encoder does.")
    attention: bool = option(False, "For a transducer: attend to the input.")
    trained_initial: bool = option(False, "Train the initial state, which is otherwise zero.")
    window: int | None = option(None, "For a QRNN: the inputs its gates see.", "N", ge=1, le=1024)
    pooling: Literal["ifo", "fo"] | None = option(None, "For a QRNN. Default: ifo.")
    memory_size: int | None = option(None, "For a stack or a tape: its cells.", "N", ge=1, le=2**16)
    negative_eigenvalues: bool = option(
        False, "For mingru, mamba and the DeltaNets: allow eigenvalues down to -1."
    )
    householders: int | None = option(
        None, "For a DeltaNet: its factors for each input, as in DeltaProduct.", "N", ge=1, le=64
    )
    cell_options: Any = option(
        None,
        "The cell's own options, such as state_size for mamba, head_size for a DeltaNet and "
        "convolution for both.",
        "NAME=VALUE,...",
    )
    embedding: int | None = option(
        None, "The embedding size, or 0 for one-hot.", "N", ge=0, le=8192
    )
    dropout: float | None = option(
        None, "Dropout on the embedding and each layer's output.", "P", ge=0, lt=1
    )
    word_dropout: float | None = option(
        None, "The fraction of words replaced by the unknown token.", "P", ge=0, lt=1
    )
    learning_rate: float | None = option(
        None, "For Adam. It is halved when half the patience is used.", "RATE", gt=0, le=1e30
    )
    batch_size: int | None = option(None, "Inputs in one update.", "N", **_COUNT)
    clip: float | None = option(None, "The largest norm of the gradient.", "NORM", gt=0)
    weight_decay: float | None = option(None, "Adam's weight decay.", "RATE", ge=0, le=1)
    epochs: int | None = option(None, "The most passes over the data.", "N", **_COUNT)
    check_every: int | None = option(None, "Validate after every Nth epoch.", "N", **_COUNT)
    patience: int | None = option(
        None, "Stop after this many epochs without a better validation score.", "N", **_COUNT
    )
    recipe: Recipe | None = option(None, "For a transducer: train as that paper does.")
    computation_tokens: int | None = option(
        None,
        "For the tasks of Delétang et al.: extra steps before the output, for each input symbol.",
        "N",
        ge=0,
        le=1024,
    )
    kind: TrainedKind | None = option(
        None,
        "If the file leaves it open: acceptor, classifier, regression, tagger, language_model or "
        "transducer.",
        "KIND",
        flag="--task",
    )
    dev: FileOrData = option(None, "Validation data. Default: part of the corpus.", "FILE")
    test: FileOrData = option(None, "Test data, scored once at the end.", "FILE")
    tokenizer: NameOrFile = option(
        None, "For a corpus: chars, words, text, tokenizer.json or file.py:name.", "NAME"
    )
    target_tokenizer: NameOrFile = option(
        None, "For pairs: that of the outputs, if it differs.", "NAME"
    )
    min_count: int | None = option(None, "Rarer tokens are read as unknown.", "N", **_COUNT)
    vocabulary_size: int | None = option(None, "The most tokens to keep.", "N", ge=2)
    alphabet: SymbolsOrFile = option(
        None, "The symbols of drawn inputs, as in 0,1. A function needs them.", "SYMBOLS"
    )
    min_length: int | None = option(
        None, "For a transduction: the shortest input.", "N", ge=1, le=100_000
    )
    max_length: int | None = option(None, "The longest input to draw.", "N", ge=0, le=100_000)
    examples: int | None = option(None, "How many inputs to draw.", "N", **_COUNT)
    prefixes: bool | None = option(
        None,
        "For a language: label every prefix (the default), or whole strings only.",
        flag="--prefixes/--whole-strings",
    )
    provable: bool = option(
        False, "For a regular language: go on until it is proved right on every string."
    )
    file_options: FileOptions | None = option(None, "How to read a corpus, where that is unclear.")
    device: Any = option("cpu", "cpu, cuda or cuda:N.", "DEVICE")
    min_accuracy: float | None = option(
        None,
        "In a study, the validation accuracy at which a run counts as converged.",
        hidden=True,
        ge=0,
        le=1,
    )

    def implied_files(self) -> list[Path]:
        from nerode.training.held_out_files import held_out_targets

        return held_out_targets(self.task, self.dev, self.test, self.file_options)

    @field_validator("cell")
    @classmethod
    def _known_cell(cls, typed: str) -> str:
        return cell_named(typed, _OTHER_CELLS)

    @field_validator("cell_options", mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if isinstance(given, str):
            pairs = (it.partition("=") for it in split_at_commas(given))
            given = {name.strip(): value.strip() for name, _, value in pairs}
        if not isinstance(given, dict | None):
            raise InputError("Give --cell-options as NAME=VALUE,... or, in Python, as a dict.")
        return given

    @field_validator("kind", mode="before")
    @classmethod
    def _known_kind(cls, typed: Any) -> Any:
        kind = str(typed).replace("-", "_")
        if typed is not None and kind not in (known := get_args(TrainedKind)):
            raise InputError(f"There is no task {typed!r}. {did_you_mean(kind, known)}")
        return typed and kind

    @model_validator(mode="after")
    def _suits_the_cell(self) -> Self:
        cell = self.cell
        # Looking a cell up imports torch, which a study's checks seldom need.
        uses = CELLS[cell].uses if cell in CELLS and (self.window or self.memory_size) else ()
        if (self.pooling and not cell.startswith("qrnn")) or (self.window and "window" not in uses):
            raise InputError(f"--window and --pooling are for a QRNN, not {cell}. Add --cell qrnn.")
        if self.memory_size and "memory_size" not in uses:
            raise InputError(f"--memory-size is for a stack or a tape, not {cell}. Leave it out.")
        if cell == "qrnn_fo" and self.pooling == "ifo":
            raise InputError("--cell qrnn_fo has fo pooling. Write --cell qrnn --pooling ifo.")
        cell_options(cell, dict(self))
        return self


class DecodingSettings(Settings):
    """How a transducer writes, for `evaluate` and `predict`."""

    beam: int | None = option(None, "For a transducer: the beam width. 1 is greedy.", "N", ge=1)


class EvaluateSettings(RunSettings, DecodingSettings):
    """What to score a model on."""

    task: TaskName = option(
        None,
        "A language (a name such as tomita3, an automaton file or re:PATTERN), a corpus, or a "
        "folder with a test file. For a transducer: a task such as reversal, a file of pairs or "
        "file.py:name; by default, what it was trained on.",
        "TASK|FILE",
        argument=True,
    )
    test: FilePath | None = option(
        None, "In a study, a file to score in place of task.", hidden=True
    )
    max_length: int | None = option(
        None,
        "The longest input to draw. Default: four times the longest in training, or twice for a "
        "transducer.",
        "N",
        ge=0,
        le=100_000,
    )
    examples: int | None = option(
        None,
        "Inputs to draw at each length (default: 200). For a file of pairs, the most to score.",
        "N",
        **_COUNT,
    )
    labels: Any = option(
        None, "The file's label for each output, if the model does not record them.", "NAMES"
    )
    file_options: FileOptions | None = option(None, "How to read a file, where that is unclear.")

    def evidence(self) -> Evidence:
        task = self.test or self.task
        return Evidence(task, task, self.file_options, self.labels, is_scored=True)

    def refuse_length_for_file(self, model_limit: int | None) -> None:
        """Raises for `max_length`, unless it is the model's limit: one flag sets both."""
        if self.max_length != model_limit:
            self.refuse("a file", "max_length")

    @field_validator("labels")
    @classmethod
    def _listed(cls, labels: Any) -> Any:
        if isinstance(labels, str):
            return split_at_commas(labels)
        return list(labels) if isinstance(labels, Iterable) else labels

    @model_validator(mode="after")
    def _named_in_a_study(self, info: ValidationInfo) -> Self:
        if info.context and self.task is None and self.test is None:
            raise ValueError('name a language or a test file to score on, as in task = "tomita3".')
        return self


TRAIN = Analysis(
    help="Train a network on a language, a transduction or a corpus.\n\n"
    "Writes a folder that every other command takes as MODEL, with result.json and report.html. "
    "Options that you leave out get defaults that suit the data. A stopped run resumes when you "
    "repeat the command with the same --out. A run that diverges exits with status 1.",
    settings=TrainSettings,
    function="nerode.training:train",
    results=("nerode.training:Training",),
    models=0,
    in_study=InStudy(
        makes_model=True,
        in_every_id={"cell": "gru", "layers": 1, "bidirectional": False, "trained_initial": False},
    ),
)
