"""What happens to a model's answers when its inputs or its state are changed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nerode.base import (
    Context,
    Estimate,
    InputError,
    change_in_fraction,
    fraction_of,
    mean_of,
    without_markers,
)
from nerode.core import (
    Scorer,
    StateChange,
    answers_of,
    checked_model,
    has_answer,
    rows_at_once,
    scores,
)
from nerode.dynamics.arrays import Array, array, distances
from nerode.dynamics.modifiers.system import PADS, System
from nerode.dynamics.settings import DynamicsSettings, takes_options
from nerode.models import gives_classes
from nerode.training import InputSample, sample_for


@dataclass(frozen=True)
class AnswerChanges:
    """How the answers differ from those of the untouched model, input by input.

    Attributes:
        shift: The mean absolute change of an output.
        changed: The share of inputs whose class changes. None for regression.
        accuracy: None without labels.
        accuracy_change: That less the untouched accuracy. Its interval is of paired differences.
    """

    shift: Estimate
    changed: Estimate | None
    accuracy: Estimate | None
    accuracy_change: Estimate | None


@dataclass(frozen=True)
class Perturbation:
    """One experiment.

    Attributes:
        name: `subspace`, `initial`, `pads` or `shuffle`.
        inputs: How many inputs it ran on.
        baseline: The accuracy of the untouched model. None without labels.
        control: The same with a random counterpart, drawn anew for each input. Shuffling is
            random itself, and has none.
    """

    name: str
    inputs: int
    baseline: Estimate | None
    outcome: AnswerChanges
    control: AnswerChanges | None


@takes_options("examples", "seed", "file_options")
@torch.no_grad()
def shuffle_test(model: Scorer, settings: DynamicsSettings) -> Perturbation:
    """Scores any model on inputs whose steps are shuffled, which a bag of words does not notice.

    Padding, and a tokenizer's start and end tokens, stay in place.
    """
    data, seed = settings.data, settings.seed
    checked_model(model, "Dynamics")
    sample = sample_for(model, data, seed, settings.examples, settings.file_options)
    if found := shuffled(model, sample, Context(seed=seed)):
        return found
    raise InputError(
        "The model's outputs become NaN or infinite on these inputs. Give shorter ones."
    )


def shuffled(model: Scorer, sample: InputSample, context: Context) -> Perturbation | None:
    """As `shuffle_test`, but returns None if the outputs overflow."""
    rng = context.rng("shuffle")
    markers = without_markers(model.vocabulary) if model.vocabulary else None

    def shuffle(one: Tensor) -> Tensor:
        order = np.arange(len(one))
        words = order[markers.words_in(one.tolist())] if markers else order.copy()
        order[words] = rng.permutation(words)
        return one[order]

    mixed = InputSample("", list(map(shuffle, sample.inputs)))
    plain, changed = (scores(model, it.encoded, context) for it in (sample, mixed))
    return _Comparison(model, sample, plain).perturbation("shuffle", changed)


def state_perturbations(
    system: System, sample: InputSample, basis: Array | None
) -> list[Perturbation | None]:
    """Projects the state out of the rows of `basis`, if there is one, and appends no input."""
    model, inputs = system.model, sample.inputs
    finals = system.final_states(inputs)
    compare, found = _Comparison(model, sample, model.readout(finals)).perturbation, []
    if basis is not None:
        own = torch.tensor(basis).to(finals).expand(len(inputs), -1, -1)
        bases = own, system.random_bases(len(inputs), len(basis))
        every = torch.arange(len(inputs), device=finals.device)
        changes = [_projection(system, each) for each in bases]
        always = (system.final_states(inputs, change=change) for change in changes)
        found.append(compare("subspace", *map(model.readout, always)))
        if system.attractor.dimension:  # Otherwise deflections are measured from the initial state.
            firsts = (change(model.initial(len(inputs)), every) for change in changes)
            once = (system.final_states(inputs, first) for first in firsts)
            found.append(compare("initial", *map(model.readout, once)))
    padded = system.rest(finals, PADS)
    drawn = torch.from_numpy(system.context.rng("nudges").standard_normal(finals.shape)).to(finals)
    nudges = torch.nn.functional.normalize(drawn, dim=1) * (padded - finals).norm(dim=1)[:, None]
    return [*found, compare("pads", model.readout(padded), model.readout(finals + nudges))]


def _projection(system: System, bases: Tensor) -> StateChange:
    def change(states: Tensor, rows: Tensor) -> Tensor:
        size = rows_at_once(bases[0].numel())
        pairs = zip(states.split(size), rows.split(size), strict=True)
        return torch.cat([system.without(some, bases[own]) for some, own in pairs])

    return change


class _Comparison:
    """Compares outputs with the untouched ones."""

    def __init__(self, model: Scorer, sample: InputSample, plain: Tensor) -> None:
        self._plain, self._truth, self._classes = array(plain), sample.classes, gives_classes(model)
        self._classes |= sample.classes is not None

    def perturbation(
        self, name: str, outputs: Tensor, control: Tensor | None = None
    ) -> Perturbation | None:
        """Returns None if any input has no answer."""
        given = [self._plain, *(array(it) for it in (outputs, control) if it is not None)]
        if not all(has_answer(it, self._classes).all() for it in given):
            return None
        baseline = (
            None if self._truth is None else fraction_of(answers_of(self._plain) == self._truth)
        )
        beside = None if control is None else self._outcome(array(control))
        return Perturbation(name, len(outputs), baseline, self._outcome(array(outputs)), beside)

    def _outcome(self, outputs: Array) -> AnswerChanges:
        shift = mean_of(distances(outputs, self._plain).mean(1, dtype=float), least=0)
        changed = (
            fraction_of(answers_of(outputs) != answers_of(self._plain)) if self._classes else None
        )
        if self._truth is None:
            return AnswerChanges(shift, changed, None, None)
        right, was_right = (answers_of(it) == self._truth for it in (outputs, self._plain))
        return AnswerChanges(
            shift, changed, fraction_of(right), change_in_fraction(right, was_right)
        )
