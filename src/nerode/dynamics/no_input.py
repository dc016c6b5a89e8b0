"""What stands for "no input": the constant input under which the dynamics are studied."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from nerode.base import InputError, did_you_mean, preview
from nerode.core import Recurrent, has_answer
from nerode.dynamics.arrays import Array, array, distances
from nerode.dynamics.running import Runner
from nerode.models import gives_classes
from nerode.training import InputSample, features_of

Constant = str | float | Sequence[float] | Array | Tensor
"""A symbol, the values of one step's input, or one number for all of them."""

_CANDIDATES, _SNIPPETS, _SNIPPET_LENGTH = 64, 128, 6
# A symbol replaces the usual choice only if it disturbs the outputs this much less.
_CLEARLY_LESS = 0.25
# Zero cannot mean "nothing" for a feature whose values all lie this many deviations from it.
_FAR_FROM_ZERO = 0.5


@dataclass(frozen=True, eq=False)
class NoInput:
    """The constant input.

    Attributes:
        name: It in a few words, such as `the symbol 'the'`.
        reason: Why it was chosen.
        symbol: The symbol, if it is one.
        values: What `step` is given, of shape (input,).
    """

    name: str
    reason: str
    symbol: str | None
    values: Array = field(repr=False)

    def like(self, states: Tensor) -> Tensor:
        """Returns the values with the type and device of `states`."""
        return torch.tensor(self.values).to(states)


def named_input(model: Recurrent, given: Constant, width: int | None = None) -> NoInput:
    """Reads the user's choice. `width` is that of the data, for a model that does not say."""
    vocabulary = model.vocabulary
    if isinstance(given, str) and vocabulary is not None and given in vocabulary.ids:
        return _symbol(model, vocabulary.ids[given], "as asked")
    try:
        parts = given.split(",") if isinstance(given, str) else given
        values = array(parts) if isinstance(parts, Tensor) else np.array(parts, np.float32)
    except (TypeError, ValueError):
        hint = "Give numbers, as in 0,1,0."
        if vocabulary is not None:
            hint = did_you_mean(str(given), vocabulary.symbols)
            hint = hint if len(hint) < 200 else f"Name one, such as {preview(vocabulary.symbols)}."
        raise InputError(f"The constant input {given!r} is not a symbol here. {hint}") from None
    width = input_width(model) or width or values.size
    if values.size not in (1, width) or not np.isfinite(values).all():
        raise InputError(
            f"The constant input is {preview(values.ravel().tolist())}, and the model reads "
            f"{width} values at each step. Give that many finite numbers, or one for all."
        )
    values = np.broadcast_to(values.ravel(), width).copy()
    name = (
        f"the vector ({preview(float(f'{it:.6g}') for it in values)})"
        if values.any()
        else "the zero vector"
    )
    return NoInput(name, "as asked", None, values)


def input_width(model: Recurrent) -> int | None:
    """Returns the width of `step`'s x, where the model says."""
    if model.vocabulary is None:
        return features_of(model)
    return model.embed(torch.zeros(1, dtype=torch.long, device=model.initial(1).device)).shape[1]


def choose_no_input(runner: Runner, sample: InputSample, given: Constant | None) -> NoInput:
    """Takes the user's choice, or else the usual one unless a symbol is clearly more neutral."""
    model = runner.model
    if model.vocabulary is None:
        steps = torch.cat(sample.inputs)
        return (
            _neutral(model, steps) if given is None else named_input(model, given, steps.shape[1])
        )
    if given is not None:
        return named_input(model, given)
    vocabulary = model.vocabulary
    if vocabulary.unknown is not None and model.info.training.get("word_dropout"):
        reason = "which word dropout put in the place of words in training"
        return _symbol(model, vocabulary.ids[vocabulary.unknown], reason)
    usual = _pad(model) or _zero(input_width(model) or 0, "as there is no pad token")
    reason = f"which disturbs the outputs far less than {usual.name} does"
    common = sample.commonest(model, runner.scaled(_CANDIDATES, 2, readout=True))
    symbols = [_symbol(model, int(it), reason) for it in common]
    of_usual, *of_symbols = _disturbances(runner, sample, [usual, *symbols])
    best = int(np.argmin(of_symbols))
    return symbols[best] if of_symbols[best] < _CLEARLY_LESS * of_usual else usual


def _neutral(model: Recurrent, steps: Tensor) -> NoInput:
    """Holds each feature at zero, or at its mean if the data never come near zero."""
    distances = torch.maximum(steps.amin(0), -steps.amax(0))
    far = distances > _FAR_FROM_ZERO * steps.std(0, correction=0)
    if not far.any():
        return _zero(steps.shape[1], "as the inputs are real values")
    reason = "in which a feature that never comes near zero has its mean"
    return replace(named_input(model, steps.mean(0) * far), reason=reason)


def _disturbances(runner: Runner, sample: InputSample, candidates: list[NoInput]) -> list[float]:
    """How far the outputs move when a candidate is read twice before a snippet, or after it."""
    model, count = runner.model, runner.scaled(_SNIPPETS, 8, readout=True)
    snippets = [one[:_SNIPPET_LENGTH] for one in sample.inputs if len(one)][:count]
    first, finals = model.initial(len(snippets)), runner.final_states(snippets)
    plain, found = array(model.readout(finals)), []
    for candidate in candidates:
        x = candidate.like(first)
        before = runner.final_states(snippets, runner.held(first, x, 2))
        moved = [array(model.readout(states)) for states in (before, runner.held(finals, x, 2))]
        is_finite = all(has_answer(it, gives_classes(model)).all() for it in (plain, *moved))
        found.append(
            sum(float(distances(it, plain).mean()) for it in moved) if is_finite else np.inf
        )
    return found


def _symbol(model: Recurrent, index: int, reason: str) -> NoInput:
    symbol = model.alphabet[index]
    values = model.embed(torch.tensor([index], device=model.initial(1).device))[0]
    return NoInput(f"the symbol {symbol!r}", reason, symbol, array(values))


def _zero(width: int, reason: str) -> NoInput:
    return NoInput("the zero vector", reason, None, np.zeros(width, np.float32))


def _pad(model: Recurrent) -> NoInput | None:
    values = model.embed_pad()
    if values is None:
        return None
    return NoInput("the pad token", "as is usual", None, array(values[0]))
