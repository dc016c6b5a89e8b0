"""The one number, called the logit, by which a model's outputs are followed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from nerode.base import InputError
from nerode.core import Recurrent
from nerode.dynamics.arrays import Array, array
from nerode.dynamics.components import Components
from nerode.dynamics.running import Runner
from nerode.models import followed_output, gives_classes, output_labels, weighted_readout

_STATES_FOR_COMPONENT, _FEWEST_STATES = 512, 64


@dataclass(frozen=True, eq=False)
class Logit:
    """A weighted sum of the outputs.

    Attributes:
        name: It in a few words.
        weights: One for each output.
        noun: What a report calls it.
    """

    name: str
    weights: Array = field(repr=False)
    noun: str = "logit"

    def reader(self, model: Recurrent) -> Callable[[Tensor], Tensor]:
        """Returns the function from (batch, state) states to (batch,) logits."""
        return weighted_readout(model, torch.tensor(self.weights).to(model.initial(1)))


def choose_logit(runner: Runner, visited: Tensor, output: int | str | None) -> Logit:
    """Follows the output that the user names, or else the direction in which they vary most."""
    model, found = runner.model, _weighted(runner, visited, output)
    return found if model.vocabulary or gives_classes(model) else replace(found, noun="output")


def _weighted(runner: Runner, visited: Tensor, output: int | str | None) -> Logit:
    model = runner.model
    count, classes, labels = model.outputs, gives_classes(model), output_labels(model)
    rows = runner.scaled(_STATES_FOR_COMPONENT, _FEWEST_STATES, readout=True)
    outputs = array(model.readout(visited[:rows]))
    # Minus infinity rules a class out.
    is_scored = np.asarray(~np.isneginf(outputs).any(0) | (not classes))
    scored = np.flatnonzero(is_scored).tolist()
    if followed := followed_output(model, output, classes=classes):
        if not is_scored[followed.plus]:
            raise InputError(
                f"The model rules out the class {labels[-count:][followed.plus]!r} with a score of "
                "minus infinity, so that cannot be followed. Name another with --output."
            )
        if classes:  # Adding one number to every score changes no probability.
            followed = replace(followed, minus=tuple(it for it in scored if it != followed.plus))
        return Logit(followed.name(labels[-count:], classes=classes), followed.weights(count))
    if not scored:
        raise InputError(
            "The model rules out each class in some state, with a score of minus infinity, so "
            "there is no score to follow. Give it without that mask."
        )
    outputs = outputs.compress(is_scored, 1)
    if classes:
        outputs -= outputs.mean(1, keepdims=True)
    axis = Components.of(outputs, 1).axes[0]
    weights = np.zeros(count, axis.dtype)
    weights[scored] = axis * np.sign(axis[np.abs(axis).argmax()])
    return Logit(f"the first principal component of the {len(scored):,} outputs", weights)
