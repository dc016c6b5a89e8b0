"""Scoring trained transducers for the studies `transduction` and `chomsky`."""

from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, field_validator

from nerode.base import Curve, Outcome, Settings, Value, stream
from nerode.data import CHOMSKY, resolve_transduction
from nerode.report import length_axis, percent_axis
from nerode.studies import Job, Runs, Step, draw_curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nerode.models import TransducerModel

_SIZES = {"min_length", "max_length", "examples"}


class SplitsSettings(Settings):
    """Scores on the splits of Wang (2023). All but the last four come from the training step.

    Attributes:
        test: How many inputs of each trained length to test on.
        gen: How many of every other length, from 1 to twice the longest trained.
        against: Another task, whose outputs are the targets for the same test inputs.
        shortest: Shorter trained inputs count in the curve, but not in Train and Test.
    """

    task: str
    min_length: PositiveInt | None = None
    max_length: PositiveInt | None = None
    examples: PositiveInt | None = None
    recipe: Literal["wang"] | None = None
    seed: NonNegativeInt = 0
    test: PositiveInt
    gen: PositiveInt
    against: str | None = None
    shortest: PositiveInt | None = None


class LengthsSettings(Settings):
    """Accuracy per token on `strings` inputs of each length up to `longest`."""

    task: str
    longest: PositiveInt
    strings: PositiveInt

    @field_validator("task")
    @classmethod
    def _has_a_level(cls, task: str) -> str:
        if task not in CHOMSKY:
            raise ValueError(
                f"{task!r} is not a task of Delétang et al. Use one of: {', '.join(CHOMSKY)}."
            )
        return task


def score_splits(settings: SplitsSettings, job: Job) -> Outcome:
    """Averages within each length and then across lengths, as the paper does."""
    from nerode.training import match_pairs, splits_for

    model = cast("TransducerModel", job.model())
    task = resolve_transduction(settings.task, model.alphabet)
    sizes = settings.model_dump(include=_SIZES, exclude_none=True)
    drawing = task, sizes, settings.recipe, settings.seed
    used, wider = splits_for(*drawing), splits_for(*drawing, test=settings.test, gen=settings.gen)
    # Where inputs are scarce, a larger test set takes some from the other splits.
    seen = {*used.train.sources, *used.dev.sources}
    sources = {"test": [one for one in wider.test.sources if one not in seen]}
    sources["gen"] = list(wider.gen.sources)
    if settings.against is None:
        sources["train"] = list(used.train.sources)
    else:
        task = resolve_transduction(settings.against, model.alphabet)
    matches = {name: match_pairs(model, task.pairs(inputs)) for name, inputs in sources.items()}
    by_length = sorted((matches["test"].by_length() | matches["gen"].by_length()).items())
    shortest = settings.shortest or 0
    for name in matches.keys() - {"gen"}:
        matches[name] = matches[name][matches[name].lengths >= shortest]

    metrics = _selection(job)
    for name, found in matches.items():
        mean = found.over_lengths()
        metrics |= {name: mean.full_sequence, f"{name}_first_n": mean.first_n}
        metrics[f"{name}_overlap"] = mean.overlap
    test, gen = matches["test"], matches["gen"]
    if settings.against is not None:
        # What a model scores that writes the trained task's output, and then stops.
        scored = [one for one in sources["test"] if len(one) >= shortest]
        own = resolve_transduction(settings.task, model.alphabet).pairs(scored)
        metrics["stopping"] = float(np.mean([*map(len, own.targets)] / test.scored))
        return _outcome(metrics, {}, model, job)
    metrics["longer"] = gen[gen.lengths > test.lengths.max()].over_lengths().full_sequence
    metrics["gen_expected"] = float(np.mean((1 - test.symbol_error()) ** gen.scored))
    return _outcome(metrics, {length: it.full_sequence for length, it in by_length}, model, job)


def score_lengths(settings: LengthsSettings, job: Job) -> Outcome:
    """Every network of a task is tested on the same inputs."""
    from nerode.training import match_pairs

    model, task = cast("TransducerModel", job.model()), CHOMSKY[settings.task]
    architecture, trained = model.architecture, _trained_lengths(model)[1]
    if architecture.has_memory:
        size = model.memory_needed(settings.longest, 0)
        model = model.with_memory(max(size, architecture.memory_size))
    accuracies = {}
    for length in task.lengths(1, settings.longest):
        pairs = task.sample(length, settings.strings, stream(0, "test strings", length))
        accuracies[length] = match_pairs(model, pairs).over_examples().per_token
    metrics = _selection(job)
    for name, longer in ("trained", False), ("longer", True):
        scores = [score for length, score in accuracies.items() if (length > trained) == longer]
        metrics[name] = float(np.mean(scores)) if scores else None
    return _outcome(metrics, accuracies, model, job)


def best_on_dev(runs: Runs) -> Runs:
    """Picks the run with the best validation accuracy, ties going to the lower loss."""
    ranked = sorted(runs.each(), key=lambda one: (-one.mean("dev"), one.mean("dev_loss")))
    return ranked[0] if ranked else Runs([])


def draw_by_length(figure: "Figure", groups: dict[str, Runs], measure: str) -> None:
    """Draws the curve of each group's best run, over a band for the trained lengths."""
    axes = figure.subplots()
    lines = {name: best_on_dev(group) for name, group in groups.items()}
    draw_curves(axes, lines, "accuracy", each=False)
    shown = Runs([run for line in lines.values() for run in line])
    trained = shown.all[0].details["trained"]
    length_axis(axes, [*trained, *shown.curve("accuracy")[0]], trained)
    percent_axis(axes, measure, 0)
    figure.legend(loc="outside upper center", ncols=3)


def _selection(job: Job) -> dict[str, Value]:
    training = job.sources[0].outcome
    losses = [loss for loss in training.curves["dev_loss"].y if loss is not None]
    return {
        "dev": training.metrics["dev_accuracy"],
        "dev_loss": min(losses, default=None),
        "parameters": training.metrics["parameters"],
    }


def _outcome(
    metrics: dict[str, Value], by_length: dict[int, float], model: "TransducerModel", job: Job
) -> Outcome:
    """A network that fails to fit its task is a result here. One that diverged is not."""
    curves = {"accuracy": Curve("length", [*by_length], [*by_length.values()])} if by_length else {}
    diverged = job.sources[0].outcome.metrics["stopped"] == "diverged"
    return Outcome(metrics, curves, {"trained": _trained_lengths(model)}, converged=not diverged)


def _trained_lengths(model: "TransducerModel") -> list[int]:
    return list(model.info.trained_lengths or ())


def _as_trained(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return {name: source.get(name) for name in (*_SIZES, "task", "recipe", "seed")}


SPLITS = Step(SplitsSettings, score_splits, analysis=True, inherit=_as_trained)
LENGTHS = Step(
    LengthsSettings,
    score_lengths,
    analysis=True,
    inherit=lambda source, _: {"task": source.get("task")},
)
