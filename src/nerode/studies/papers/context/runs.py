"""The kinds of run of the study `context`, and the corpus of its smoke scale."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from nerode.base import Context, NameOrFile, Outcome, Value, stream, write_atomically
from nerode.data import TASKS, TOY_WORDS, FileOptions
from nerode.studies import Job, OnModel, analyzed
from nerode.training import held_out_targets

if TYPE_CHECKING:
    from nerode.core import Scorer
    from nerode.dynamics import Dynamics, Perturbation

PROBES = ("awesome", "awful")
CONTEXTS = ("alone", "extremely", "not")
NEGATORS = ("not", "never", "no", "n't")
STRONGEST = 20
SIDES = {"positive": 1, "negative": -1}

_MOST_TESTED, _TRACED = 5000, 1000
_BLOCKS = 100
_GENERATED = {"train": 400, "dev": 100, "test": 100}


class OnTexts(OnModel):
    """Base of an analysis that takes words from `data`, and is scored on `test`."""

    data: NameOrFile
    test: NameOrFile | None = None
    file_options: FileOptions | None = None
    seed: NonNegativeInt = 0

    def implied_files(self) -> list[Path]:
        return held_out_targets(self.data, None, self.test, self.file_options)


class ProbeSettings(OnTexts):
    """How a network treats modifiers.

    Attributes:
        examples: The most inputs of `data` to run.
        min_r_squared: The test score at which a regression counts as converged.
    """

    examples: PositiveInt = 500
    min_r_squared: float | None = None


class DistillSettings(OnTexts):
    """The six bag-of-words models and their control.

    Attributes:
        rounds: The most rounds of fitting for each.
        shares: Whether to count their right answers by block, for the intervals of their shares.
        dev: Development data, which neither they nor the network were fitted or validated on.
    """

    rounds: PositiveInt = 10
    shares: bool = False
    dev: NameOrFile | None = None


def same_texts(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Passes on a training step's seed, its files and how they are read."""
    shared = {key: source.get(key) for key in ("seed", "test", "file_options")}
    return {**shared, "data": source.get("task")}


def run_probe(settings: ProbeSettings, job: Job) -> Outcome:
    """Analyzes a network's dynamics, and tests it on two probe words and on shuffled inputs."""
    from nerode.dynamics import shuffle_test, word_effects

    model, seed = settings.open(job, "dynamics"), settings.seed
    given: dict[str, Any] = {"examples": settings.examples, "starts": 4, "test": None}
    found = cast("Dynamics", analyzed("dynamics", settings, [model], job.folder, **given))
    assert found.attractor is not None
    metrics: dict[str, Value] = {"attractor_dimension": found.attractor.dimension}
    for context in CONTEXTS:
        after = [] if context == "alone" else [context]
        effects = word_effects(model, found.attractor, PROBES, after)
        metrics |= {f"{word}_{context}": effect for word, effect in effects.items()}
    shuffled = shuffle_test(model, settings.test or settings.data, examples=_MOST_TESTED, seed=seed)
    metrics |= _shuffle_metrics(shuffled) | _modifier_metrics(found) | _factors(model, found)
    details = {
        "modifiers": [it.word for it in found.modifiers[:STRONGEST]],
        "negators": found.ranking.negators[:STRONGEST] if found.ranking else [],
    }
    fit = job.sources[0].outcome.metrics.get("test_r_squared") if job.sources else None
    least = settings.min_r_squared
    converged = least is None or (isinstance(fit, float) and fit >= least)
    return Outcome(metrics, details=details, converged=converged)


def _factors(model: "Scorer", found: "Dynamics") -> dict[str, Value]:
    """Measures each modifier's own valence, and its factor on the strongest words of each sign."""
    from nerode.dynamics import word_effects

    if found.ranking is None or found.attractor is None:
        return {}
    ranking, attractor = found.ranking, found.attractor
    own = word_effects(model, attractor, CONTEXTS[1:])
    metrics: dict[str, Value] = {f"valence_{word}": it for word, it in own.items()}
    for word in own:
        after = np.array([*word_effects(model, attractor, ranking.probes, [word]).values()])
        for side, sign in SIDES.items():
            if (rows := sign * ranking.probe_effects > 0).any():
                metrics[f"{side}_{word}"] = after[rows].sum() / ranking.probe_effects[rows].sum()
    return metrics


def _shuffle_metrics(shuffled: "Perturbation") -> dict[str, Value]:
    outcome = shuffled.outcome
    if not (shuffled.baseline and outcome.accuracy and outcome.accuracy_change):
        return {"shuffle_shift": outcome.shift.value}
    change = {f"shuffle_change_{key}": it for key, it in asdict(outcome.accuracy_change).items()}
    return {"accuracy": shuffled.baseline.value, "shuffled": outcome.accuracy.value, **change}


def _modifier_metrics(found: "Dynamics") -> dict[str, Value]:
    negators = found.ranking.negators if found.ranking else ()
    metrics: dict[str, Value] = {
        f"rank_{word}": negators.index(word) + 1 for word in NEGATORS if word in negators
    }
    for modifier in found.modifiers:
        if modifier.word in CONTEXTS[1:]:
            metrics[f"gain_{modifier.word}"] = modifier.gain
            metrics[f"scope_{modifier.word}"] = modifier.scope
    for removal in found.subspace.removals if found.subspace else ():
        if removal.word in CONTEXTS[1:] and removal.gain:
            metrics[f"left_{removal.word}"] = removal.removed / removal.gain
            metrics[f"control_{removal.word}"] = removal.control / removal.gain
    return metrics


def run_distillation(settings: DistillSettings, job: Job) -> Outcome:
    """Fits the six models with a network's modifiers, and keeps them in the run's folder."""
    from nerode.dynamics import DISTILLED_FOLDER, distill, find_attractor
    from nerode.training import read_for

    model, seed = settings.open(job, "dynamics"), settings.seed
    texts = read_for(model, settings.data, settings.file_options).inputs
    rows = stream(seed, "inputs").permutation(len(texts))[:_TRACED]
    attractor = find_attractor(model, [texts[row] for row in rows], seed=seed)
    given: dict[str, Any] = {"test": settings.test, "file_options": settings.file_options}
    found = distill(model, attractor, settings.data, rounds=settings.rounds, seed=seed, **given)
    found.save_models(job.folder / DISTILLED_FOLDER, overwrite=True)
    best = found[found.best]
    metrics: dict[str, Value] = {
        "network": found.network_score,
        **{it.name: it.score for it in found.scores},
        "best": best.name,
        "best_score": best.score,
        **{f"best_gain_{key}": it for key, it in asdict(best.gain).items()},
        "best_share": best.share,
        "penalty": found.models["plain"].info.training["penalty"],
    }
    models = {"network": model, **found.models, "best": found.models[best.name]}
    if control := found.control:
        models |= {"control": control.model, "controlled": found.models[control.fit.name]}
        metrics |= {"control": control.fit.score, "control_shared": control.shared}
        metrics |= {f"advantage_{key}": it for key, it in asdict(control.advantage).items()}
    details: dict[str, Any] = {"scores": [asdict(it) for it in found.scores]}
    for split, file in ("dev", settings.dev), ("test", settings.test):
        if settings.shares and file is not None:
            details[split] = _hits(models, file, settings.file_options, texts)
    return Outcome(metrics, details=details)


def _hits(
    models: "dict[str, Scorer]", file: Any, options: FileOptions | None, training: Sequence[Any]
) -> dict[str, list[int]]:
    """Counts, in blocks, a file's texts that are not in training, and each model's right answers.

    The phrases of a sentence overlap, so they share a block. The blocks are then independent.
    """
    from nerode.core import answers_of, scores
    from nerode.training import class_numbers, encode_for, read_for

    network, seen = models["network"], {str(text).lower() for text in training}
    corpus = read_for(network, file, options)
    corpus = corpus.take([at for at, it in enumerate(corpus.inputs) if str(it).lower() not in seen])
    encoded, truth = encode_for(network, corpus)[0], class_numbers(network, corpus)
    inputs = encoded.tolist()
    blocks = np.array(corpus.lines, int) % _BLOCKS
    hits = {"all": np.bincount(blocks, minlength=_BLOCKS).tolist()}
    for name, model in models.items():
        right = answers_of(scores(model, inputs, Context())).numpy() == truth
        hits[name] = np.bincount(blocks[right], minlength=_BLOCKS).tolist()
    return hits


def generate_reviews(folder: Path) -> None:
    """Writes a treebank of short reviews in the toy language, labeled by the sign of their sum."""
    rng = stream(0, "data")
    for split, count in _GENERATED.items():
        ids, totals = TASKS["toy"].draw(count, 8, rng)
        leaves = np.array([f"(2 {word})" for word in TOY_WORDS])[ids]
        rows = zip(np.where(totals[:, -1, 0] > 0, 4, 0), leaves, strict=True)
        lines = [f"({label} {' '.join(words)})\n" for label, words in rows]
        write_atomically(folder / "reviews" / f"{split}.txt", "".join(lines))
