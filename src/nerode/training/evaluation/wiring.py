"""Choosing among the readings of bare weights, by how well each fits the evidence."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nerode.base import (
    Context,
    Evidence,
    InputError,
    errors_above_chance,
    is_real_gain,
    plural,
    stream,
)
from nerode.core import Scorer, TaskKind, WeightReading, enough_for, has_answer, has_two_classes
from nerode.data import (
    Corpus,
    is_data,
    is_overdue,
    resolve_language,
)
from nerode.models import (
    assumed,
    described,
    gives_classes,
    question,
    read_as,
    usual_reading,
)
from nerode.search import is_reference
from nerode.training.datasets.examples import UNKNOWN_LABEL, Examples
from nerode.training.datasets.languages import labeled
from nerode.training.datasets.step_tasks import named_task, task_split_for
from nerode.training.evaluation.metrics import perplexity
from nerode.training.evaluation.predictions import Predictions, run_model
from nerode.training.model_data.reading import split_for
from nerode.training.sources import corpus_path

# Short strings, on which even a network that fails to generalize is right.
_LONGEST, _EACH_LENGTH = 12, 64
MOST_INPUTS, _MOST_STEPS, _MOST_OUTPUTS = 3000, 100_000, 10**8
# Past the time limit: the fraction of the inputs that is kept, and the fewest targets.
_SHARE_OVERDUE, _FEWEST_OVERDUE = 1 / 16, 200
_SCALES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
# A real lead is clear if it is also a tenth of the loss.
_CLEAR, _SMALLEST_LEAD = 0.1, 0.01
# A reading that fits a formal language no better than this explains too little to be believed.
_FITS_LANGUAGE = 0.9
_ABOVE_CHANCE, _FEWEST_FOR_CHANCE = 2.0, 40
_AT_EACH_POSITION = ("last", "last-sigmoid")
_WORST_LOSS, _OVERFLOWS_BY = 1e6, 256


@dataclass(frozen=True)
class _TestData:
    name: str
    task: TaskKind
    examples: Examples


@dataclass(frozen=True, eq=False)
class _Fit:
    """How one reading does on a sample.

    Attributes:
        losses: One for each target.
        errors: 1 for each class that it got wrong. Empty for other tasks.
        score: Its accuracy, its R², or a language model's perplexity.
        at_chance: The sample is large enough to tell, and shows no skill.
    """

    reading: WeightReading
    losses: NDArray[Any]
    errors: NDArray[Any]
    score: float
    at_chance: bool

    def lead_of(self, other: "_Fit") -> float:
        """The fraction of its loss or its errors that `other` saves, or 0 if that could be luck."""
        # Where both are right equally often, a loss near zero says nothing of the reading.
        scale = 1 if self.score == other.score else min(1, self.losses.mean() * 10)
        by_loss = _saved(self.losses, other.losses, _SMALLEST_LEAD * scale)
        return max(by_loss, _saved(self.errors, other.errors, 0))


def _saved(own: NDArray[Any], other: NDArray[Any], smallest: float) -> float:
    gaps = own - other
    return float(gaps.mean() / own.mean()) if is_real_gain(gaps, smallest) else 0.0


def _sample(model: Scorer, corpus: Corpus | None, evidence: Evidence) -> _TestData | None:
    task, against = model.info.task, evidence.against
    if steps := named_task(evidence.data):
        examples = task_split_for(model, steps, 0, None, None).examples
        if examples.targets.shape[1:] == (model.outputs,):
            return _TestData(f"the task {steps.name}", "regression", random_part(model, examples))
        return None
    judges = model.vocabulary and has_two_classes(model)
    is_language = not (against is None or is_data(against) or corpus_path(against))
    if judges and is_language and not is_reference(against):
        language, rng = resolve_language(against, model.alphabet), stream(0, "evidence")
        lengths = range(1, max(model.info.bounded(_LONGEST), 1) + 1)
        blocks = [np.unique(language.sample(it, _EACH_LENGTH, rng), axis=0) for it in lengths]
        return _TestData(language.name, "acceptor", labeled(language, blocks))
    if corpus is not None and task is not None:
        with suppress(InputError):
            split = split_for(model, corpus, task, evidence.labels)[0]
            return _TestData(Path(corpus.path).name, task, random_part(model, split.examples))
    return None


def random_part(model: Scorer, examples: Examples) -> Examples:
    """Returns as many examples as a reading is tested on."""
    order = stream(0, "evidence").permutation(len(examples))[:MOST_INPUTS]
    steps = _MOST_STEPS if examples.per == "sequence" else _MOST_OUTPUTS // model.outputs
    kept = enough_for(examples.lengths[order], min(steps, _MOST_STEPS))
    return examples.take(order[:kept])


def thinned(examples: Examples) -> Examples:
    """Returns the part of them that a reading is tested on once time has run out."""
    share = max(_SHARE_OVERDUE, _FEWEST_OVERDUE / max(len(examples.targets), 1))
    order = stream(0, "evidence").permutation(len(examples))
    return examples.take(order[: math.ceil(share * len(examples))])


def with_reading(
    model: Scorer, corpus: Corpus | None, evidence: Evidence, context: Context | None
) -> Scorer:
    """Returns the model under the reading that is clearly best, or the usual one, or asks."""
    sample = _sample(model, corpus, evidence)
    readings: Sequence[WeightReading] = model.info.readings
    if model.info.task != "language_model":
        readings = [it for it in readings if it.readout != "last-sigmoid"] or readings
    if model.info.task in ("tagger", "language_model") or (
        sample and sample.examples.per != "sequence"
    ):
        readings = [it for it in readings if it.readout in _AT_EACH_POSITION] or readings
        if len(readings) == 1 and sample is None:
            return read_as(model, readings[0])  # Its head reads each position, so nothing is open.
    if sample is None:
        if (usual := usual_reading(model, readings)) is None:
            raise question(model, readings)
        return read_as(model, usual, assumed(usual))

    sample, fits = _fits(model, readings, sample, context)
    fits.sort(key=lambda fit: fit.losses.mean())
    best, on = fits[0], f"on {plural(len(sample.examples), 'input')} of {sample.name}"
    are_targets = evidence.are_targets or sample.task == "language_model"
    if all(fit.at_chance for fit in fits) and are_targets and not _overflows(model):
        usual = usual_reading(model, readings)
        # A perplexity is itself the answer to whether a model beats chance.
        if usual is None or not (evidence.is_scored and sample.task == "language_model"):
            raise _no_better_than_chance(model, sample, best, on)
        said = assumed(usual, f"{on} it does no better than chance")
        return read_as(model, usual, f"{said} Were they trained with this order of symbols?")
    believed = not best.at_chance and (sample.task != "acceptor" or best.score >= _FITS_LANGUAGE)
    close = [fit for fit in fits if not believed or fit.lead_of(best) < _CLEAR]
    if len(close) == 1:
        why = f"The weights are read with {described(best.reading)}. That gives "
        why += f"{_said(sample, best)} {on}"
        if fits[1:]:
            why += f", and the next best of {len(fits)} readings gives {_said(sample, fits[1])}"
        return read_as(model, best.reading, f"{why}.")
    usual = usual_reading(model, [fit.reading for fit in close])
    for fit in close:
        if fit.reading is usual and not (believed and fit.lead_of(best)):
            tested = f"{on} it gives {_said(sample, fit)}, which does not settle it"
            return read_as(model, fit.reading, assumed(fit.reading, tested))
    scores = "; ".join(f"{described(it.reading)} gives {_said(sample, it)}" for it in close[:3])
    tested = f"None is clearly ahead {on}: {scores}. "
    raise question(model, [fit.reading for fit in close], tested)


def _fits(
    model: Scorer, readings: Sequence[WeightReading], sample: _TestData, context: Context | None
) -> tuple[_TestData, list[_Fit]]:
    """Tests all readings on one sample: this one or, if time runs out, a thinned one."""
    scales, fits = _scales(sample, readings), list[_Fit]()
    for reading in readings:
        if is_overdue(context):
            few, left = thinned(sample.examples), len(readings) - len(fits)
            if len(few) * len(readings) < len(sample.examples) * left:
                name = f"{sample.name}, as time ran out"
                return _fits(model, readings, _TestData(name, sample.task, few), None)
        fits.append(_fit(model, reading, sample, scales))
    return sample, fits


def _scales(sample: _TestData, readings: Sequence[WeightReading]) -> tuple[float, ...]:
    """Pooling and a sigmoid shrink logits, which would flatter a model that is too sure."""
    is_plain = sample.task == "language_model" and all(it.readout == "last" for it in readings)
    return (1.0,) if is_plain or sample.task == "regression" else _SCALES


def _fit(
    model: Scorer, reading: WeightReading, sample: _TestData, scales: tuple[float, ...]
) -> _Fit:
    examples = sample.examples
    scales = (1.0,) if reading.readout == "last-sigmoid" else scales
    found = run_model(read_as(model, reading), examples, scales)
    known = slice(None) if examples.regression else found.targets != UNKNOWN_LABEL
    losses = np.nan_to_num(found.losses[known].astype(float), nan=_WORST_LOSS, posinf=_WORST_LOSS)
    unscaled = losses[:, scales.index(1.0)].mean()
    losses, errors = losses[:, losses.mean(0).argmin()], np.zeros(0)
    if sample.task == "language_model":
        score = perplexity(unscaled)
        beats_chance = _predicts_text(found, unscaled, model.outputs)
    elif found.answers is None:
        score = replace(found, losses=found.losses[:, 0]).r_squared() or 0.0
        beats_chance = score > 0
    else:
        score, errors = found.accuracy() or 0.0, (found.answers != found.targets) * 1.0
        beats_chance = errors_above_chance(found.answers, found.targets) > _ABOVE_CHANCE
    can_tell = len(losses) >= _FEWEST_FOR_CHANCE and np.ptp(found.targets)
    return _Fit(reading, losses, errors, score, bool(can_tell and not beats_chance))


def _predicts_text(found: Predictions, loss: float, outputs: int) -> bool:
    """On unfamiliar text a model may lose to that text's own frequencies, yet follow its order."""
    assert found.answers is not None
    if loss < found.target_entropy() - _SMALLEST_LEAD:
        return True
    follows_order = errors_above_chance(found.answers, found.targets) > _ABOVE_CHANCE
    return loss < math.log(outputs) and follows_order


def _overflows(model: Scorer) -> bool:
    """A network that diverges under its usual reading has a fault of its own, to be reported."""
    if model.info.reading is None or model.vocabulary is None:
        return False
    size = _EACH_LENGTH, model.info.bounded(_OVERFLOWS_BY)
    ids = stream(0, "evidence").integers(len(model.alphabet), size=size)
    return not has_answer(model.score(ids.tolist()), gives_classes(model)).all()


def _said(sample: _TestData, fit: _Fit) -> str:
    if sample.task == "language_model":
        return f"a perplexity of {fit.score:{',.1f' if fit.score < 1e9 else '.1e'}}"
    return (
        f"an R² of {fit.score:.2f}" if sample.task == "regression" else f"{fit.score:.1%} accuracy"
    )


def _no_better_than_chance(model: Scorer, sample: _TestData, best: _Fit, on: str) -> InputError:
    place = f"{model.info.path}: " if model.info.path else ""
    return InputError(
        f"{place}No reading of these weights does better than chance {on}. The best gives "
        f"{_said(sample, best)}. Were they trained on this, with this order of symbols and labels? "
        f"If the wiring is unusual, {best.reading.remedy}. To go on all the same, declare the "
        f"reading, as in {' '.join(model.info.readings[0].options)}."
    )
