"""Turning what a model returns (logits, probabilities or verdicts) into logits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nerode.base import InputError
from nerode.core import Scorer
from nerode.models.importers.options import choice
from nerode.models.options import ModelOptions, flag

SCALES = ("logits", "probabilities", "log-probabilities")
TO_PROBABILITIES = frozenset({"sigmoid", "sigmoid_", "softmax", "exp", "special_expit"})
TO_LOGS = frozenset({"log_softmax", "log_sigmoid", "log"})
_SLACK = 1e-4


@dataclass(frozen=True)
class Scale:
    """What the numbers that a model returns mean.

    Attributes:
        kind: One of `SCALES`, or verdicts.
        joint: Whether several outputs are the classes of one distribution.
    """

    kind: str
    joint: bool = False

    @classmethod
    def of(cls, kind: str, values: Tensor) -> "Scale":
        """Returns the scale of this kind that fits sample (n, outputs) values."""
        totals = (values.exp() if kind == "log-probabilities" else values).double().sum(-1)
        return cls(kind, values.shape[1] > 1 and bool(((totals - 1).abs() < 0.02).all()))

    @property
    def note(self) -> str:
        """Says how outputs are read."""
        if self.kind == "verdicts":
            return "It returns verdicts, so true is read as a logit of 1, and false as -1."
        if self.kind == "logits":
            return f"Its outputs are taken as they are. For probabilities, pass {flag('returns')}."
        return f"Its outputs are read as {self.kind}. If not, pass {flag('returns')}."

    def to_logits(self, values: Tensor, subject: str | None = None) -> Tensor:
        """Returns logits. A certainty becomes the largest logit that the precision can tell.

        Given the `subject` that returned them, it refuses values that do not fit the scale.
        """
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        if self.kind == "logits":
            return values
        if self.kind == "log-probabilities" and self.joint:
            return values.clamp(min=-1e4)
        shares = values.exp() if self.kind == "log-probabilities" else values
        if subject and (outside := (shares < -_SLACK) | (shares > 1 + _SLACK)).any():
            raise InputError(
                f"{subject} returned {values[outside][0]:g}, but its outputs were taken to be "
                f"{self.kind}. If they are logits, pass {flag('returns', 'logits')}."
            )
        if self.kind == "verdicts":
            return 2 * shares - 1
        limits = torch.finfo(shares.dtype)
        shares = shares.clamp(limits.tiny, 1 - limits.eps / 2)
        return shares.log() if self.joint else shares.log() - (-shares).log1p()

    def from_logits(self, logits: Tensor) -> Tensor:
        """Returns what the user's model would, given its logits."""
        if self.kind == "probabilities":
            return logits.softmax(-1) if self.joint else logits.sigmoid()
        if self.kind == "log-probabilities":
            return logits.log_softmax(-1) if self.joint else functional.logsigmoid(logits)
        return (logits > 0).to(logits.dtype) if self.kind == "verdicts" else logits


FINAL_SCALES = {
    "sigmoid": Scale("probabilities"),
    "softmax": Scale("probabilities", joint=True),
    "log_softmax": Scale("log-probabilities", joint=True),
}
"""What each last step of a graph makes of logits."""


def for_task(options: ModelOptions) -> ModelOptions:
    """A regression's outputs are taken as they are, even if they look like probabilities."""
    is_plain = options.task == "regression" and options.returns is None
    return options.replace(returns="logits") if is_plain else options


def record_scale(
    model: Scorer, scale: Scale, options: ModelOptions, reopen: Callable[[ModelOptions], Any]
) -> None:
    """Notes in `info` that outputs were turned into logits, which a regression must undo."""
    if scale.kind != "logits":
        unscaled = partial(reopen, options.replace(task="regression"))
        model.info = model.info.replace(
            unscaled=unscaled if options.returns is None else None,
            sigmoids=not scale.joint and model.outputs > 1,
        )


def guess_scale(values: Tensor, returns: str | None, operations: set[str] | None = None) -> Scale:
    """Judges sample outputs by their range and, if known, by the operations that made them."""
    if values.dtype == torch.bool:
        return Scale("verdicts")
    if returns is not None:
        return Scale.of(choice("returns", returns, SCALES), values)
    values = values[~values.isnan().any(-1)]
    unit = bool(((values >= 0) & (values <= 1)).all())
    if unit and not values.is_floating_point():
        return Scale("verdicts")
    if operations is None:
        return Scale.of("probabilities" if unit else "logits", values)
    if unit and operations & TO_PROBABILITIES:
        return Scale.of("probabilities", values)
    if (values <= 0).all() and operations & TO_LOGS:
        return Scale.of("log-probabilities", values)
    return Scale("logits")
