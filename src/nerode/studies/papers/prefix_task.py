"""Training on fresh strings with a label on every prefix."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from nerode.base import Bools, Context, Ints
from nerode.core import Scorer, answers_of, by_length, steps_between_checks
from nerode.models import Network
from nerode.training import Task, Trainer, TrainingSchedule

_VALIDATION_STRINGS = 256

Batch = tuple[Ints, Bools | Ints]
"""Strings, with a verdict on each prefix but the empty one, or with a class for each prefix."""


class PrefixTask(Task[Batch]):
    """Takes `total` updates, at a rate that falls along a cosine. `draw` gives labeled strings.

    It takes their number, and the fraction of the training that is done.
    """

    updates = 100

    def __init__(
        self, network: Network, draw: Callable[[int, float], Batch], batch_size: int, total: int
    ) -> None:
        self.network, self._draw, self._batch_size, self._total = network, draw, batch_size, total
        self._validation = draw(_VALIDATION_STRINGS, 1)

    def train(self, rate: float, context: Context, weight_decay: float = 0.0) -> float:
        """Keeps the weights of the lowest validation loss, and returns that loss."""
        epochs = math.ceil(self._total / self.updates)
        trainer = Trainer(
            self, TrainingSchedule(learning_rate=rate, weight_decay=weight_decay, epochs=epochs)
        )
        trainer.run(context)
        trainer.keep_best()
        self.network.requires_grad_(False)
        return min((epoch.dev_loss for epoch in trainer.position.curve), default=math.inf)

    def batches(self, epoch: int) -> Iterable[Batch]:
        count = min(self.updates, self._total - epoch * self.updates)
        ids, labels = self._draw(count * self._batch_size, epoch * self.updates / self._total)
        return zip(np.split(ids, count), np.split(labels, count), strict=True)  # type: ignore[arg-type]

    def backward(self, batch: Batch) -> float:
        loss = self._loss(*batch)
        loss.backward()
        return loss.item()

    def rate_factor(self, epoch: int, update: int) -> float:
        return (1 + math.cos(math.pi * epoch * self.updates / self._total)) / 2

    @torch.no_grad()
    def validate(self, context: Context) -> tuple[float, None]:
        return self._loss(*self._validation).item(), None

    def answers(self, model: Scorer, ids: Ints) -> Ints:
        """Returns the class of every prefix, in batches sized for `model`, the network's own."""
        groups = by_length([ids.shape[1]] * len(ids), steps_between_checks(model, head=True))
        logits = (self.network.prefixes(*self._padded(ids[rows])) for rows in groups)
        return np.vstack([answers_of(part).cpu().numpy() for part in logits])

    def _padded(self, ids: Ints) -> tuple[Tensor, Tensor]:
        lengths = torch.full((len(ids),), ids.shape[1])
        return torch.from_numpy(ids).to(self.network.rows.device), lengths

    def _loss(self, ids: Ints, labels: Bools | Ints) -> Tensor:
        """The mean of training's `losses` rounds otherwise, and would change published figures."""
        if labels.dtype != bool:
            logits = self.network.prefixes(*self._padded(ids)).flatten(0, 1)
            return cross_entropy(logits, torch.tensor(labels.ravel()).long().to(logits.device))
        logits = self.network.positions(*self._padded(ids))[..., 0]
        return binary_cross_entropy_with_logits(logits, logits.new_tensor(labels))
