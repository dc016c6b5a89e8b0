"""The training loop. Its whole state can be saved and restored between any two updates."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nerode.models._network import Network
from nerode.training._examples import Batch, Examples
from nerode.training._noise import descend_with_adversary, without_words
from nerode.training._objective import loss_with_prefixes, losses, outputs_of
from nerode.training._optimizer import Optimizer
from nerode.training._results import Epoch, Status
from nerode.training._scores import judge_network
from nerode.training._settings import Settings

_CONVERGED_LOSS = 2e-3
_CONVERGED_ERROR = 1e-4
# An epoch's loss this many times that of guessing means that the steps are far too large.
_BLOWN_UP = 10
_REAL_GAIN = 0.999


@dataclass
class Position:
    """How far a run has come.

    Attributes:
        updates: Those done in the epoch in hand.
        loss_sum: The sum of their losses.
        stale: The epochs since the validation score last improved.
        status: None until the run has ended.
    """

    rate: float
    curve: list[Epoch] = field(default_factory=list)
    updates: int = 0
    loss_sum: float = 0.0
    best_epoch: int = 0
    stale: int = 0
    seconds: float = 0.0
    status: Status | None = None


class Trainer:
    """Trains a network in place, from whatever weights it has.

    Attributes:
        position: With `tensors()`, all that a checkpoint needs.
        updates: How many make an epoch.
    """

    def __init__(
        self,
        network: Network,
        train: Examples,
        dev: Examples,
        settings: Settings,
        unknown: int | None = None,
    ) -> None:
        """`unknown` is the id that word dropout writes."""
        self.network, self.position = network, Position(settings.learning_rate)
        self.updates = math.ceil(len(train) / settings.batch_size)
        self._train, self._dev, self._settings, self._unknown = train, dev, settings, unknown
        self._optimizer = Optimizer(network, settings.clip, settings.average * self.updates)
        self._best = self._optimizer.weights.clone()

    def tensors(self) -> dict[str, Tensor]:
        """Returns the weights, the optimiser's state and the state of the dropout generator."""
        generator = self.network.generator.get_state()
        return self._optimizer.tensors | {"best": self._best, "generator": generator}

    def restore(self, position: Position, tensors: dict[str, Tensor]) -> None:
        """Returns to where `position` and `tensors()` were taken."""
        self.position = position
        for name, values in self.tensors().items():
            values.copy_(tensors[name])
        self.network.generator.set_state(tensors["generator"])

    def run(self) -> Iterator[None]:
        """Trains until `position.status` is set, and yields wherever a checkpoint may be taken."""
        position, settings = self.position, self._settings
        began = time.perf_counter() - position.seconds
        self.network.train()
        while position.status is None:
            # Drawn afresh from the epoch's number, so that a resumed run sees the same batches.
            rng = np.random.default_rng([settings.seed, 1, len(position.curve)])
            for rows in self._train.shuffled_batches(settings.batch_size, rng)[position.updates :]:
                yield
                if not self._update(self._train.batch(rows, self._best.device)):
                    position.status = Status.DIVERGED
                    return
                position.seconds = time.perf_counter() - began
            position.status = self._end_epoch()

    def keep_best(self) -> None:
        """Puts the best epoch's weights into the network, which ends the training."""
        self._optimizer.weights.copy_(self._best)
        self.network.eval()

    @torch.enable_grad()
    def _update(self, batch: Batch) -> bool:
        settings, generator = self._settings, self.network.generator
        if settings.word_dropout and self._unknown is not None:
            batch = without_words(batch, settings.word_dropout, self._unknown, generator)
        if len(batch.targets):
            value = self._backward(batch).item()
            if not (math.isfinite(value) and self._optimizer.step(self.position.rate)):
                return False
            self.position.loss_sum += value
        self.position.updates += 1
        return True

    def _backward(self, batch: Batch) -> Tensor:
        network, settings = self.network, self._settings

        def loss_of() -> Tensor:
            if settings.prefix_loss and batch.lengths.all():
                return loss_with_prefixes(network, batch)
            return losses(outputs_of(network, batch, self._train.per), batch.targets).mean()

        if settings.adversarial and network.embedding is not None and batch.lengths.any():
            return descend_with_adversary(network.embedding, loss_of, settings.adversarial)
        loss = loss_of()
        loss.backward()
        return loss

    def _end_epoch(self) -> Status | None:
        position, settings = self.position, self._settings
        with self._averaged():
            outcomes = judge_network(self.network, self._dev)
        train_loss, dev_loss = position.loss_sum / self.updates, outcomes.loss()
        position.updates, position.loss_sum = 0, 0.0
        if dev_loss is None:
            return Status.DIVERGED
        earlier, number = list(position.curve), len(position.curve) + 1
        epoch = Epoch(
            number, train_loss, dev_loss, outcomes.accuracy(), position.rate, position.seconds
        )
        position.curve.append(epoch)
        if train_loss > _BLOWN_UP * math.log(self.network.architecture.outputs + 2):
            return Status.DIVERGED

        near_zero = _CONVERGED_ERROR if self._train.regression else _CONVERGED_LOSS
        converged = max(train_loss, dev_loss) < near_zero and epoch.dev_accuracy in (None, 1)
        better = all(self._merit(epoch) > self._merit(other) for other in earlier)
        if better or converged:
            position.best_epoch = number
            self._best.copy_(self._optimizer.averaged)
        gained = all(dev_loss < _REAL_GAIN * other.dev_loss for other in earlier) or all(
            (epoch.dev_accuracy or 0) > (other.dev_accuracy or 0) for other in earlier
        )
        position.stale = 0 if gained else position.stale + 1
        if converged:
            return Status.CONVERGED
        if position.stale >= settings.patience:
            return Status.EARLY_STOPPED
        if position.stale == math.ceil(settings.patience / 2):
            position.rate /= 2
        return Status.EPOCH_LIMIT if number >= settings.epochs else None

    def _merit(self, epoch: Epoch) -> tuple[float, float]:
        # A language model's best guess says little about its probabilities.
        by_accuracy = self._dev.per != "prefix"
        return (epoch.dev_accuracy or 0) * by_accuracy, -epoch.dev_loss

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        weights = self._optimizer.weights
        latest = weights.clone()
        weights.copy_(self._optimizer.averaged)
        self.network.eval()
        try:
            yield
        finally:
            weights.copy_(latest)
            self.network.train()
