"""Training on fresh strings with a label on every prefix."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from nerode.base import Bools, Context, Ints
from nerode.core import Scorer, answers_of, by_length, logits_per, steps_between_checks
from nerode.models import Network
from nerode.training import Task, Trainer, TrainingSchedule, losses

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

    def _loss(self, ids: Ints, labels: Bools | Ints) -> Tensor:
        device, lengths = self.network.rows.device, torch.full((len(ids),), ids.shape[1])
        run = self.network.positions if labels.dtype == bool else self.network.prefixes
        logits = run(torch.from_numpy(ids).to(device), lengths).flatten(0, 1)
        return losses(logits, torch.tensor(labels.ravel()).to(device, torch.long)).mean()


def prefix_answers(model: Scorer, ids: Ints) -> Ints:
    """Returns the class of every prefix of each string, the empty one included."""
    groups = by_length([ids.shape[1]] * len(ids), steps_between_checks(model, head=True))
    logits = (torch.stack(logits_per(model, ids[rows].tolist(), "prefix")) for rows in groups)
    return np.vstack([answers_of(part).cpu().numpy() for part in logits])
