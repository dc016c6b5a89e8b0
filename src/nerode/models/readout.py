"""Choosing among a model's outputs, and following one weighted sum of them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from nerode.base import InputError, preview
from nerode.core import Floats, Recurrent, Scorer, class_count
from nerode.models.network_model import RecurrentNetworkModel
from nerode.models.next_symbol import NextSymbolPredictor, as_predictor

_MANY_OUTPUTS = 16


@dataclass(frozen=True)
class FollowedOutput:
    """The one number that an analysis follows: the output `plus`, less the mean of any `minus`."""

    plus: int = 0
    minus: tuple[int, ...] = ()

    def read(self, logits: np.ndarray) -> np.ndarray:
        """Picks it from (..., outputs) logits."""
        if not self.minus:
            return logits[..., self.plus]
        with np.errstate(invalid="ignore"):
            return logits[..., self.plus] - logits.take(self.minus, -1).mean(-1)

    def weights(self, outputs: int) -> Floats:
        """Returns it as a weight for each output."""
        weights = np.eye(1, outputs, self.plus, np.float32)[0]
        weights[list(self.minus)] = -1 / max(len(self.minus), 1)
        return weights

    def name(self, labels: Sequence[str], *, classes: bool) -> str:
        """Says what it is, given a label for each output."""
        if len(labels) == 1:
            return "the output"
        if not classes:
            return " less ".join(f"output {labels[at]}" for at in (self.plus, *self.minus))
        own = f"the score of {labels[self.plus]!r}"
        if len(self.minus) > 1:
            return f"{own} less the mean of the others"
        return f"{own} less that of {labels[self.minus[0]]!r}" if self.minus else own


def followed_output(
    model: Scorer, output: int | str | None, *, classes: bool
) -> FollowedOutput | None:
    """Returns the output named, or else the only one, or the second of two classes less the first.

    None leaves the choice among more outputs to the analysis.
    """
    if output is not None:
        return FollowedOutput(output_index(model, output))
    if model.outputs == 1:
        return FollowedOutput()
    return FollowedOutput(1, (0,)) if classes and model.outputs == 2 else None


def gives_classes(model: Scorer) -> bool:
    """Whether the outputs are scores of classes, as is assumed of a model that reads symbols."""
    if model.info.task is None:
        return model.vocabulary is not None or model.info.labels is not None
    return model.info.task not in ("regression", "multilabel")


def output_index(model: Scorer, output: int | str) -> int:
    """Finds an output by its label or its number."""
    count, labels = model.outputs, _names(model)
    if isinstance(output, str) and output in labels and len(labels) == count:
        return labels.index(output)
    if str(output) not in map(str, range(count)):
        raise InputError(
            f"There is no output {output!r}. Give a number from 0 to {count - 1}, or one of "
            f"the labels {preview(output_labels(model)[-count:])}."
        )
    return int(output)


def output_labels(model: Scorer) -> list[str]:
    """Returns the name of each output as text, or of both classes if one logit has two labels."""
    return [*map(str, _names(model))]


def class_labels(model: Scorer, predictor: NextSymbolPredictor | None = None) -> list[str | int]:
    """Returns the name of each class, as `nerode predict` gives it. One logit has two.

    Pass the `predictor` of a model that is taken for a language model without saying so itself.
    """
    if model.outputs == 1 and not model.info.labels:
        return [0, 1]
    names = _names(model, predictor)
    return [names[min(at, len(names) - 1)] for at in range(class_count(model))]


def _names(model: Scorer, predictor: NextSymbolPredictor | None = None) -> list[str | int]:
    """An output goes by its label, or else by the symbol that it predicts, or else its number."""
    if model.info.labels:
        return [*model.info.labels]
    if predictor is None and model.info.task == "language_model" and model.vocabulary:
        predictor = as_predictor(model)
    symbols = predictor.names if predictor else {}
    return [symbols.get(at, at) for at in range(model.outputs)]


def weighted_readout(model: Recurrent, weights: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns the function `model.readout(states) @ weights`.

    An output of weight zero is left out, as it may be a class that minus infinity rules out.
    """
    used = slice(None) if weights.all() else weights.nonzero()[:, 0]
    weights = weights[used]
    if model.outputs < _MANY_OUTPUTS or not isinstance(model, RecurrentNetworkModel):
        return lambda states: model.readout(states)[:, used].to(weights) @ weights
    # A language model's head costs far more than its step, so the weights are folded into it.
    folded, shared = copy.copy(model), {id(it): it for it in model.network.parameters()}
    folded.network = copy.deepcopy(model.network, shared)
    last = folded.network.head[-1]
    for name, values in list(last.named_parameters()):
        setattr(last, name, nn.Parameter(weights[None] @ values[used], requires_grad=False))
    return lambda states: folded.readout(states)[:, 0]
