"""The inputs to explain, and running the model on them with parts removed or faded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nerode.attribution.result import Flip, Method, ModifiedWord
from nerode.base import Context, Doubles, InputError
from nerode.core import (
    Encoded,
    Scorer,
    equal_lengths,
    scores,
    steps_per_batch,
)
from nerode.models import FollowedOutput

# What a step takes while its gradient is kept, for a network of some hundred units.
_STEP_BYTES = 2048


@dataclass(eq=False)
class Case:
    """One input, and what has been found about it.

    Attributes:
        x: Its ids, or its (steps, features) values.
        absent: What takes the place of a removed part: a value for each feature, or a token's id.
            None deletes the token.
        steps: Those that may be removed: not masked ones, padding, or start and end tokens.
        followed: The number that is explained.
        favored: The class that a positive contribution speaks for.
        predicted: A classifier's class, and `rival` the class that it is set against.
        contributions: In the shape of `x`.
    """

    index: int
    x: NDArray[Any]
    absent: Any = None
    steps: slice | NDArray[np.intp] = field(default_factory=lambda: slice(None))
    followed: FollowedOutput = field(default_factory=FollowedOutput)
    favored: int = 0
    predicted: int | None = None
    rival: int | None = None
    confidence: float | None = None
    output: float = 0.0
    baseline: float = 0.0
    contributions: Doubles = field(default_factory=lambda: np.zeros(0))
    method: Method = "gradients"
    evaluations: int = 0
    flip: Flip | None = None
    modifiers: tuple[ModifiedWord, ...] = ()

    @property
    def parts(self) -> NDArray[np.intp]:
        """The places in the flat `x` that may be removed."""
        return np.arange(self.x.size).reshape(self.x.shape)[self.steps].reshape(-1)

    def ranked(self, sizes: Doubles) -> NDArray[np.intp]:
        """Orders the parts from the largest size down. `sizes` has the shape of `x`."""
        parts = self.parts
        return parts[np.argsort(-sizes.reshape(-1)[parts], kind="stable")]

    @property
    def side(self) -> int:
        """The sign of the contributions that speak for the prediction."""
        if self.predicted is None:
            return 1 if self.output >= self.baseline else -1
        return 1 if self.predicted == self.favored else -1

    def read(self, logits: Any) -> Any:
        """Picks the explained number from (..., outputs) logits."""
        return self.followed.read(logits)


class Masker:
    """Runs a model on inputs with parts removed or faded, within a context's limits."""

    def __init__(self, model: Scorer, context: Context) -> None:
        self.model, self.context, self.real = model, context, model.vocabulary is None

    def logits(self, inputs: Sequence[NDArray[Any]], *, source: bool = False) -> Doubles:
        """Returns (inputs, outputs) logits, from the user's own model if `source` is set."""
        encoded = [self._encoded(one) for one in inputs]
        return scores(self.model, encoded, self.context, source=source).double().numpy()

    def background(self, case: Case) -> NDArray[Any]:
        """Returns the input with every part replaced."""
        filled = case.x.copy()
        filled[case.steps] = case.absent
        return filled

    def present(self, case: Case, parts: NDArray[np.intp]) -> NDArray[np.intp]:
        """Leaves out the parts that equal what would replace them."""
        if case.absent is None:
            return parts
        return parts[(self.background(case) != case.x).reshape(-1)[parts]]

    def without(self, case: Case, parts: Any) -> NDArray[Any]:
        """Returns the input with some parts removed, which are counted along the flat `x`."""
        if case.absent is None:
            return np.delete(case.x, parts)
        changed = case.x.copy()
        changed.reshape(-1)[parts] = self.background(case).reshape(-1)[parts]
        return changed

    def has_gradients(self, case: Case) -> bool:
        """Tells whether the output can be differentiated by the input."""
        if not self.model.info.differentiable:
            return False
        try:
            self.along_path([(case, 1.0)])
        except (_NoGradient, RuntimeError, TypeError, InputError):  # As when it calls NumPy.
            return False
        return True

    def along_path(self, points: Sequence[tuple[Case, float]]) -> list[tuple[float, Doubles]]:
        """Runs each case at a fraction of the way from its baseline.

        Returns the output there, and its derivative by each part's own fraction.
        """
        found: dict[int, tuple[float, Doubles]] = {}
        inputs: Any = [case.x for case, _ in points]
        most = steps_per_batch(max(_STEP_BYTES, inputs[0][:1].nbytes))
        for batch in equal_lengths(inputs, lambda length: max(most // length, 1)):
            self.context.check()
            found.update(zip(batch, self._slopes([points[at] for at in batch]), strict=True))
        return [found[at] for at in range(len(points))]

    def _slopes(self, points: list[tuple[Case, float]]) -> Iterator[tuple[float, Doubles]]:
        cases = [case for case, _ in points]
        x = torch.from_numpy(np.stack([case.x for case in cases]))
        fractions = torch.tensor([at for _, at in points]).view(-1, *[1] * (x.ndim - 1))
        weights = fractions.expand(x.shape).clone().requires_grad_()
        with torch.enable_grad(), _without_cudnn():
            if self.real:
                start = torch.from_numpy(np.stack([self.background(case) for case in cases]))
                logits: Tensor | None = self.model.score(torch.lerp(start, x, weights).unbind())
            else:
                logits = self.model.score_faded([case.x for case in cases], weights)  # type: ignore[misc]
            if logits is None or not logits.requires_grad:
                raise _NoGradient
            by_output = np.stack([case.followed.weights(logits.shape[1]) for case in cases])
            chosen = torch.from_numpy(by_output).to(logits)
            # Given the weights of the outputs, torch would first take seconds to import SymPy.
            (slopes,) = torch.autograd.grad((logits * chosen).sum(), weights)
        rows = logits.detach().double().cpu().numpy()
        outputs = (float(case.read(row)) for case, row in zip(cases, rows, strict=True))
        return zip(outputs, slopes.double().numpy(), strict=True)

    def _encoded(self, x: NDArray[Any]) -> Encoded:
        return torch.from_numpy(x) if self.real else x.tolist()


class _NoGradient(Exception):
    pass


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """cuDNN refuses to differentiate a recurrent layer in eval mode."""
    enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = enabled
