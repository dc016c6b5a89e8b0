"""Distilling a network into bag-of-words models that use its modifiers."""

from dataclasses import replace

import numpy as np
import torch

from nerode.base import Context, mean_of
from nerode.core import Scorer, has_two_classes, symbolic
from nerode.dynamics.arrays import Array
from nerode.dynamics.distillation.data import DistillationData, answers, read_texts
from nerode.dynamics.distillation.result import ControlFit, Distillation, Distilled
from nerode.dynamics.distillation.weights import (
    edge_filters,
    extreme_words,
    largest_changes,
    word_filters,
)
from nerode.dynamics.logit import Logit
from nerode.dynamics.modifiers.ranking import Ranking, rank_words
from nerode.dynamics.modifiers.system import System
from nerode.dynamics.settings import DynamicsSettings, takes_options
from nerode.dynamics.slow_points.attractor import Attractor
from nerode.models import BagDesign, BagModel
from nerode.training import (
    ROUNDS,
    BagDataset,
    Data,
    Examples,
    InputSample,
    data_record,
    fit_bag,
    fit_baseline,
)

MODIFIERS, COMPONENTS = 400, 3
# In a tiny vocabulary, a modifier has at least this share of the largest gain.
_LEAST_GAIN = 0.1
_ONE_OUTPUT = Logit("its output", np.ones(1, np.float32))


@takes_options("seed", "file_options")
def distill(
    model: Scorer,
    attractor: Attractor,
    settings: DynamicsSettings,
    *,
    test: Data = None,
    rounds: int = ROUNDS,
) -> Distillation:
    """Fits six bag-of-words models, plain and with the network's modifiers, and scores them.

    They learn the labels of the data if those name two classes, or else the network's answers.
    As a control, one more takes the commonest words as its modifiers.

    Args:
        model: A `Recurrent` model that reads symbols. It is left unchanged.
        attractor: From `find_attractor`.
        test: Inputs for scoring alone. By default a tenth of the data is held out.
        rounds: The most rounds of fitting for each model.

    Returns:
        The models, their scores beside the network's, and the weights worth reading.

    Raises:
        InputError: If the model reads real values, or the data are too few or do not fit it.
    """
    system = System(model, attractor, Context(seed=settings.seed))
    texts = read_texts(model, settings.data, test, system.context, settings.file_options)
    with torch.no_grad():
        return distilled(system, ranking_on(system, texts), texts, rounds)


def ranking_on(system: System, texts: DistillationData) -> Ranking:
    """Ranks the words that are commonest in the texts to be fitted to."""
    counts = np.bincount(texts.train.values, minlength=len(system.model.alphabet))
    return rank_words(system, InputSample(texts.source, [], counts=counts))


def distilled(
    system: System, ranking: Ranking, texts: DistillationData, rounds: int = ROUNDS
) -> Distillation:
    """Does the work of `distill`. The held-out texts are not looked at until all is chosen."""
    model, attractor, context = system.model, system.attractor, system.context
    logit = None if has_two_classes(model) else attractor.logit
    train, dev, test = (
        it if texts.labeled else replace(it, targets=answers(model, it, logit, context))
        for it in (texts.train, texts.dev, texts.test)
    )
    task = "regression" if logit else model.info.task or "classifier"
    labels = None if logit else model.info.labels
    dataset = BagDataset(symbolic(model), task, labels, train, dev)  # type: ignore[arg-type]
    context.progress("Fitting the bag of words 'plain'")
    models = {"plain": fit_baseline(dataset, context, rounds)}
    penalty, modifiers = models["plain"].penalty, _modifiers(ranking, dataset)
    for name, design in designs(modifiers).items():
        context.progress(f"Fitting the bag of words {name!r}")
        models[name] = fit_bag(dataset, design, penalty, context, rounds)
    source = data_record(texts.source, texts.file_options)
    for bag in models.values():
        bag.info = bag.info.replace(training={**bag.info.training, **source})
    by_loss = sorted(list(models)[1:], key=lambda name: models[name].dev_loss)

    def merits(bag: BagModel, examples: Examples) -> Array:
        return _merits(answers(bag, examples, logit and _ONE_OUTPUT, context), examples)

    own = (
        _merits(answers(model, test, None, context), test) if texts.labeled else np.ones(len(test))
    )
    plain = merits(models["plain"], test)
    whole = mean_of(own - plain)

    def scored(name: str, bag: BagModel) -> Distilled:
        held = merits(bag, test)
        gain, validated = mean_of(held - plain), float(merits(bag, dev).mean())
        share = gain.value / whole.value if (whole.low or 0) > 0 else None
        loss = bag.dev_loss
        return Distilled(name, bag.size, loss, validated, float(held.mean()), gain, share)

    control, common = None, _commonest(dataset, len(modifiers))
    if (shared := len(set(common) & set(modifiers))) < len(modifiers):
        context.progress("Fitting the bag of words with the commonest words as modifiers")
        name = next(it for it in by_loss if models[it].design.modifiers)
        bag = fit_bag(dataset, designs(common)[name], penalty, context, rounds)
        advantage = mean_of(merits(models[name], test) - merits(bag, test))
        control = ControlFit(scored(name, bag), advantage, shared, bag)
    return Distillation(
        targets="labels" if texts.labeled else "logit" if logit else "classes",
        measure="r_squared" if logit else "accuracy",
        scored_on=texts.scored_on,
        inputs=(len(train), len(dev), len(test)),
        network_score=float(own.mean()),
        network_gain=whole,
        scores=tuple(scored(*named) for named in models.items()),
        best=by_loss[0],
        valences=extreme_words(models["plain"]),
        modifiers=word_filters(models["modifiers-shared"], dataset, ranking),
        edges=edge_filters(models["edges-shared"], dataset),
        changes=largest_changes(models["modifiers-own"], dataset),
        notes=texts.notes if texts.labeled else (),
        control=control,
        models=models,
    )


def designs(modifiers: tuple[str, ...]) -> dict[str, BagDesign]:
    """Describes the five augmented models."""
    return {
        "edges-shared": BagDesign(edges=True),
        "edges-own": BagDesign(edges=True, components=COMPONENTS),
        "modifiers-shared": BagDesign(modifiers=modifiers),
        "modifiers-own": BagDesign(modifiers=modifiers, components=COMPONENTS),
        "both-own": BagDesign(modifiers=modifiers, edges=True, components=COMPONENTS),
    }


def _modifiers(ranking: Ranking, dataset: BagDataset) -> tuple[str, ...]:
    """Chooses the words whose gains, squared and summed over the texts, are largest."""
    sizes = np.abs(ranking.gains)
    if not ranking.corrected:
        sizes = np.where(sizes >= _LEAST_GAIN * sizes.max(), sizes, 0)
    influence = sizes**2 * dataset.counts[[dataset.vocabulary.ids[it] for it in ranking.words]]
    order = np.argsort(-influence, kind="stable")[:MODIFIERS]
    return tuple(ranking.words[at] for at in order if influence[at] > 0)


def _commonest(dataset: BagDataset, count: int) -> tuple[str, ...]:
    order = np.argsort(-dataset.counts, kind="stable")[:count]
    return tuple(dataset.vocabulary.symbols[at] for at in order)


def _merits(given: Array, examples: Examples) -> Array:
    """Returns a number for each input, whose mean is the accuracy or R squared."""
    if not examples.regression:
        return (given == examples.targets).astype(float)
    targets = examples.targets[:, 0].astype(float)
    return 1 - (given[:, 0] - targets) ** 2 / (targets.var() or 1)
