"""The kinds of run that every study has: train, evaluate, extract and capacity.

Their settings repeat the arguments of those functions, so that a file is checked without the
seconds that importing torch takes. A test keeps the two in step.
"""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from nerode.data._corpus import FileFormat, FileOptions
from nerode.data._language_names import resolve_language
from nerode.data._tasks import TASKS
from nerode.data._transductions_chomsky import CHOMSKY
from nerode.data._transductions_copying import COPYING
from nerode.models._architecture import CellName, TaskKind
from nerode.storage._errors import InputError, did_you_mean
from nerode.studies._paths import DataPath, NameOrPath, Symbols
from nerode.studies._step import MODEL_FOLDER, Curve, Job, Outcome, Settings, Step, Steps, Value

if TYPE_CHECKING:
    from nerode.core._contracts import Scorer
    from nerode.extraction._result import Extraction
    from nerode.training._results import Scores

Method = Literal[
    "tolerant", "counter", "refinement", "quantization", "sampling", "tree", "kmeans", "merging"
]
Share = Annotated[float, Field(ge=0, lt=1)]
Tokenizer = Literal["chars", "words", "text"]

DEFAULT_QUERIES = 10_000_000
# With a limit on queries, the clock only guards against a run that would never end.
_BACKSTOP_SECONDS = 3600.0


class Reading(Settings):
    """How to read a corpus, where that cannot be worked out from the file."""

    format: FileFormat | None = None
    encoding: str | None = None
    separator: str | None = None
    quoting: bool | None = None
    header: bool | None = None
    skip_rows: NonNegativeInt | None = None
    text_column: str | None = None
    label_column: str | None = None
    classes: Literal[2, 5] | None = None
    phrases: bool | None = None
    targets: DataPath | None = None


class TrainSettings(Settings):
    """The arguments of `nerode.train`.

    Attributes:
        min_accuracy: The validation accuracy at which a run counts as converged. Without it, a
            run has converged if it stopped by itself or made no validation error.
    """

    task: NameOrPath
    cell: Literal[CellName, "rnn", "elman", "transformer", "cnn"] = "gru"
    hidden: int | None = Field(default=None, ge=1, le=8192)
    layers: int = Field(default=1, ge=1, le=64)
    bidirectional: bool = False
    attention: bool | None = None
    trained_initial: bool = False
    window: PositiveInt | None = None
    pooling: Literal["ifo", "fo"] | None = None
    memory_size: PositiveInt | None = None
    embedding: NonNegativeInt | None = None
    dropout: Share | None = None
    word_dropout: Share | None = None
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt | None = None
    clip: PositiveFloat | None = None
    weight_decay: float | None = Field(default=None, ge=0, le=1)
    epochs: PositiveInt | None = None
    check_every: PositiveInt | None = None
    patience: PositiveInt | None = None
    recipe: Literal["wang", "deletang"] | None = None
    seed: NonNegativeInt = 0
    alphabet: Symbols | None = None
    min_length: PositiveInt | None = None
    max_length: NonNegativeInt | None = None
    examples: PositiveInt | None = None
    prefixes: bool | None = None
    kind: Literal[TaskKind, "transducer"] | None = None
    dev: DataPath | None = None
    test: DataPath | None = None
    tokenizer: Tokenizer | None = None
    target_tokenizer: Tokenizer | None = None
    min_count: PositiveInt | None = None
    vocabulary_size: PositiveInt | None = None
    file_options: Reading | None = None
    min_accuracy: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_task(self.task)
        return self


class Loading(Settings):
    """The arguments of `nerode.load` that a bare checkpoint may need."""

    tokenizer: Tokenizer | None = None
    pad: str | None = None
    start: str | None = None
    end: str | None = None
    unknown: str | None = None
    nonlinearity: str | None = None
    head_activation: str | None = None


class OnModel(Settings):
    """Base of an analysis that can also take a saved model, in place of another run's."""

    model: DataPath | None = None
    alphabet: Symbols | None = None
    load_options: Loading | None = None

    def open(self, job: Job) -> "Scorer":
        """Loads the model to analyse."""
        from nerode.models._load import load

        if self.model is None:
            return job.model()
        options = (self.load_options or Loading()).model_dump()
        return load(self.model, self.alphabet, **options, device=job.device)


class EvaluateSettings(OnModel):
    """The arguments of `nerode.evaluate`. `test`, where there is one, is scored and not `task`."""

    task: NameOrPath | None = None
    test: DataPath | None = None
    max_length: NonNegativeInt | None = None
    examples: PositiveInt | None = None
    seed: NonNegativeInt = 0
    labels: list[str] | None = None
    beam: PositiveInt | None = None
    file_options: Reading | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.task is None and self.test is None:
            raise ValueError('name a language or a test file to score on, as in task = "tomita3".')
        check_task(self.task)
        return self


class ExtractSettings(OnModel):
    """The arguments of `nerode.extract` for the kind `dfa`."""

    against: NameOrPath | None = None
    data: DataPath | None = None
    method: Method = "tolerant"
    seconds: PositiveFloat | None = None
    max_queries: PositiveInt | None = None
    seed: NonNegativeInt = 0
    states: PositiveInt | None = None
    max_states: PositiveInt | None = None
    max_memory_mb: PositiveInt | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method == "counter" and self.states:
            raise ValueError("states picks among finite automata. Leave it out for a counter.")
        check_language(self.against)
        return self


class CapacitySettings(OnModel):
    """The arguments of `nerode.capacity.analyze`."""

    against: NameOrPath | None = None
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_language(self.against)
        return self


def check_language(name: str | Path | None) -> None:
    """Refuses a mistyped name. A pattern can only be read with its model's alphabet."""
    if isinstance(name, str) and not name.startswith("re:") and name not in TASKS:
        resolve_language(name)


def check_task(name: str | Path | None) -> None:
    """As `check_language`, where a transduction will also do."""
    transductions = (*COPYING, *CHOMSKY)
    if isinstance(name, str) and name not in transductions:
        try:
            check_language(name)
        except InputError:
            if not get_close_matches(name, transductions, cutoff=0.75):
                raise
            hint = did_you_mean(name, transductions)
            raise InputError(f"There is no task or file {name!r}. {hint}") from None


def run_training(settings: TrainSettings, job: Job) -> Outcome:
    """Trains a model into the run's folder, from its checkpoint if there is one."""
    from nerode.training._results import Status
    from nerode.training._train import train

    arguments = _arguments(settings, without={"min_accuracy"})
    result = train(**arguments, out=job.folder / MODEL_FOLDER, overwrite=True, device=job.device)
    metrics: dict[str, Value] = {
        "stopped": result.status.value,
        "epochs_run": result.epochs,
        "parameters": result.parameters,
        **_scores(result.dev, "dev_"),
        **(_scores(result.test, "test_") if result.test else {}),
    }
    epochs = [epoch.epoch for epoch in result.curve]
    curves = {"dev_loss": Curve("epoch", [*epochs], [epoch.dev_loss for epoch in result.curve])}
    accuracy = result.dev.accuracy or 0
    converged = result.status in (Status.CONVERGED, Status.EARLY_STOPPED) or accuracy == 1
    if settings.min_accuracy is not None:
        converged = accuracy >= settings.min_accuracy
    return Outcome(metrics, curves, {"notes": result.notes}, converged)


def run_evaluation(settings: EvaluateSettings, job: Job) -> Outcome:
    """Scores a model, overall and by length."""
    from nerode.training._evaluate import evaluate

    arguments = _arguments(settings, without={*OnModel.model_fields, "task", "test"})
    task = settings.test or settings.task
    assert task is not None
    result = evaluate(settings.open(job), task, **arguments)
    result.save(job.folder, overwrite=True)
    metrics = _scores(result)
    if result.accuracy_untrained is not None:
        metrics["accuracy_untrained"] = result.accuracy_untrained
    name = "loss" if result.accuracy is None else "accuracy"
    rows = result.by_length
    curve = Curve("length", [row.length for row in rows], [getattr(row, name) for row in rows])
    return Outcome(metrics, {name: curve}, {"notes": result.notes})


def extracted(settings: ExtractSettings, model: "Scorer", folder: Path) -> "Extraction":
    """Extracts and saves. Unless `seconds` is given, queries are limited and not time."""
    from nerode.data._corpus_files import read_inputs
    from nerode.extraction._extract import extract_dfa

    own = ExtractSettings.model_fields.keys() - OnModel.model_fields.keys()
    arguments = _arguments(settings, only=own)
    if settings.seconds is None:
        arguments = {"max_queries": DEFAULT_QUERIES, "seconds": _BACKSTOP_SECONDS, **arguments}
    if settings.data:
        arguments["data"] = read_inputs(settings.data, alphabet=model.alphabet).inputs
    result = extract_dfa(model, **arguments)
    result.save(folder, overwrite=True)
    return result


def extraction_outcome(result: "Extraction") -> Outcome:
    """Returns the metrics that every extraction reports."""
    overall = result.fidelity.overall
    metrics: dict[str, Value] = {
        "stopped": result.status.value,
        "automaton_states": result.automaton.size,
        "fidelity": overall.rate if overall else None,
        "shortest_departure": len(result.departures[0].symbols) if result.departures else None,
        "clock_limited": "time_limit" in (result.status, result.search_stopped_by),
    }
    details = {}
    if result.against is not None:
        metrics["same_automaton"] = result.against.same_automaton
        metrics["shortest_error"] = len(result.errors[0].symbols) if result.errors else None
        details["errors"] = [vars(error) for error in result.errors[:3]]
    return Outcome(metrics, details=details)


def run_extraction(settings: ExtractSettings, job: Job) -> Outcome:
    """Extracts an automaton, and searches for errors where the language is known."""
    return extraction_outcome(extracted(settings, settings.open(job), job.folder))


def run_capacity(settings: CapacitySettings, job: Job) -> Outcome:
    """Measures whether a model counts, and how near it is to its saturated limit."""
    from nerode.capacity._analyze import analyze
    from nerode.search._fidelity import pooled

    result = analyze(settings.open(job), against=settings.against, seed=settings.seed)
    result.save(job.folder, overwrite=True)
    metrics: dict[str, Value] = {}
    curves = {}
    if result.ranks:
        metrics["counts_up_to"] = result.counting.reach if result.counting else 0
        metrics["hankel_rank"] = result.ranks.counts[-1]
    if result.ranks and result.configurations:
        metrics["counters"] = len(result.counters)
    if result.saturation:
        metrics["saturated_agreement"] = pooled(result.saturation.agreement).rate
    if result.against:
        metrics["shortest_error"] = result.against.first_error_length
        rows = result.against.accuracy
        lengths = [row.length or 0 for row in rows]
        curves["accuracy"] = Curve("length", [*lengths], [row.rate for row in rows])
    return Outcome(metrics, curves, {"notes": result.warnings})


def _arguments(
    settings: Settings, only: set[str] | None = None, without: set[str] | None = None
) -> dict[str, Any]:
    given = settings.model_dump(include=only, exclude=without, exclude_none=True)
    if "file_options" in given:
        given["file_options"] = FileOptions(**given["file_options"])
    return given


def _scores(result: "Scores", prefix: str = "") -> dict[str, Value]:
    names = ("accuracy", "loss", "perplexity", "r_squared", "first_n", "overlap", "per_token")
    scores = {name: getattr(result, name, None) for name in names}
    if text := getattr(result, "text", None):
        scores |= {"bleu": text.bleu, "chrf": text.chrf}
    return {prefix + name: value for name, value in scores.items() if value is not None}


def same_seed(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Passes a source's seed on."""
    return {"seed": source.get("seed")}


def _what_to_score(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Offers the source's test file, or else its language, but never its training file."""
    task, named = source.get("task"), "task" in given or "test" in given
    has_tests = isinstance(task, Path) and task.is_dir()
    inherited = {"test": source.get("test"), "task": task if has_tests else _language(task)}
    return {**same_seed(source, given), **({} if named else inherited)}


def same_language(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Passes on the seed, and as `against` the language that the source was trained on."""
    return {**same_seed(source, given), "against": _language(source.get("task"))}


def _language(task: str | Path | None) -> str | Path | None:
    if not isinstance(task, Path):
        return task
    from nerode.automata._formats import has_automaton_suffix

    if task.is_dir() or not has_automaton_suffix(task):
        return None
    from nerode.training._sources import is_automaton_file

    return task if is_automaton_file(task) else None


STEPS: Steps = {
    "train": Step(TrainSettings, run_training),
    "evaluate": Step(EvaluateSettings, run_evaluation, analysis=True, inherit=_what_to_score),
    "extract": Step(ExtractSettings, run_extraction, analysis=True, inherit=same_language),
    "capacity": Step(CapacitySettings, run_capacity, analysis=True, inherit=same_language),
}
