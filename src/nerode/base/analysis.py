"""The record by which the command line, `explain` and studies know an analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pkgutil import resolve_name
from typing import Any, Literal

from nerode.base.context import Context
from nerode.base.effort import Effort
from nerode.base.registry import Registry
from nerode.base.result import Result
from nerode.base.settings import RunSettings, Settings


class NotApplicable(Exception):
    """Says in a sentence why an analysis has nothing to report on a model."""


class Kind(StrEnum):
    """What `explain` takes a model for, which decides the analyses that apply.

    It is inferred from the inputs, the outputs and any declared `TaskKind`. A declared classifier
    may be an acceptor here, or real-valued.
    """

    ACCEPTOR = "acceptor"
    CLASSIFIER = "classifier"
    LANGUAGE_MODEL = "language_model"
    REGRESSION = "regression"
    TRANSDUCER = "transducer"
    REAL_VALUED = "real_valued"
    """It reads real values, not symbols."""
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Subject:
    """What `explain` was given, checked.

    Attributes:
        model: A `Scorer`.
        against: The language that it should accept, if known.
        seconds: The time for all analyses, which scales work that is fixed in advance.
        file: The data, where they are a file, or a corpus that was given in Python.
        file_options: How to read that.
        labeled: Whether that file has targets, or is text for a language model.
        words: The data's inputs, or a random part of them in their order.
    """

    model: Any
    kind: Kind
    against: Any
    seconds: float
    max_queries: int | None = None
    file: Any = None
    file_options: Any = None
    labeled: bool = False
    words: list[tuple[str, ...]] = field(default_factory=list)
    seed: int = 0

    def scaled(self, count: int, most: int) -> int:
        """Scales a size that suits the default budget, in which the analyses get 36 seconds."""
        return Effort(self.seconds, 36).scaled(count, 2, most=most)


@dataclass(frozen=True)
class Plan:
    """How `explain` runs an analysis: the model or a part of it, and the options."""

    model: Any
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Chapter:
    """An analysis's part in `explain`.

    Attributes:
        name: Its key in the result, and its folder.
        title: Its heading in the report.
        weight: Its share of the time, beside those of the other chapters that apply.
        plan: `module:function` from a `Subject` to a `Plan`, in the package's `chapter.py`. It
            raises `NotApplicable`. Without one, the analysis runs with its defaults on any model
            that has its contract.
        search: It uses all the time that it gets, so it runs after those whose work is fixed.
        scores: It compares the model with the user's data, so data that it refuses are bad input.
        needs_task: It is skipped if the model's task is not known.
    """

    name: str
    title: str
    weight: float = 1.0
    plan: str | None = None
    search: bool = False
    scores: bool = False
    needs_task: bool = True


@dataclass(frozen=True)
class InStudy:
    """How an analysis's runs in a study differ from its command. Most need none of this.

    Attributes:
        makes_model: Its result is a model's folder, made on the run's device for later runs.
        inherit: `module:function` from the settings of the run that it uses, and those written for
            it, to defaults for its own. It always gets the seed and, as `against`, the language.
        own_axes: An axis of the study's grid with one of these names goes to no other analysis.
        max_queries: The limit where none is given, so that its numbers repeat on any machine.
        in_every_id: Defaults that count in a run's id, as they do in stored study folders.
    """

    makes_model: bool = False
    inherit: str | None = None
    own_axes: tuple[str, ...] = ()
    max_queries: int | None = None
    in_every_id: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Analysis:
    """One analysis. Code is named as `module:name`, so that listing analyses imports no torch.

    Attributes:
        help: The command's help. Its first paragraph is the summary.
        function: The function that `verb` made of it.
        results: The classes that it can return.
        contract: The weakest contract that it needs.
        models: How many MODEL arguments it takes.
        optional_model: It also runs without one, and then gets None.
        opener: A function from paths and `ModelOptions` to models, for commands and studies.
        model_options: What the opener takes, if a subclass of `ModelOptions` with more options.
        command: Whether the command line offers it.
        chapter: Its part in `explain`, if it has one.
        in_study: What is special about its runs in a study.
    """

    help: str
    settings: type[RunSettings]
    function: str
    results: tuple[str, ...]
    contract: Literal["Scorer", "Traceable", "Recurrent", "Transducer"] = "Scorer"
    models: int | Literal["many"] = 1
    optional_model: bool = False
    opener: str = "nerode.models:open_models"
    model_options: type[Settings] | None = None
    command: bool = True
    chapter: Chapter | None = None
    in_study: InStudy = InStudy()

    def open(self, paths: Sequence[str], options: Settings) -> list[Any]:
        """Opens its models."""
        return resolve_name(self.opener)(paths, options)

    def run(self, models: list[Any], settings: RunSettings, context: Context) -> Result:
        """Runs it within the limits of `context`. Many models are passed on as one list."""
        absent = [None] if self.optional_model else []
        subjects = [models] if self.models == "many" else models or absent
        return resolve_name(self.function).run(*subjects, settings, context)

    def result_classes(self) -> list[type[Result]]:
        """Imports the classes that it can return."""
        return [resolve_name(name) for name in self.results]


ANALYSES: Registry[Analysis] = Registry(
    "analysis",
    "nerode.analyses",
    {
        "explain": "nerode.workflows:EXPLAIN",
        "extract": "nerode.extraction:EXTRACT",
        "verify": "nerode.verification:VERIFY",
        "capacity": "nerode.capacity:CAPACITY",
        "evaluate": "nerode.transduction:EVALUATE",
        "transduction": "nerode.transduction:TRANSDUCTION",
        "attribute": "nerode.attribution:ATTRIBUTE",
        "dynamics": "nerode.dynamics:DYNAMICS",
        "neurons": "nerode.neurons:NEURONS",
        "compare": "nerode.workflows:COMPARE",
        "repair": "nerode.workflows:REPAIR",
        "train": "nerode.training:TRAIN",
    },
)
"""By the name of its command, which is also its table in a study file."""
