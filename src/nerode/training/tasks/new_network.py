"""What the tasks that train a new network on a dataset have in common."""

import math
from abc import abstractmethod
from dataclasses import asdict
from typing import Any

import psutil
import torch

from nerode.base import Context, InputError
from nerode.training.datasets.dataset import Dataset, DataSplit
from nerode.training.hyperparameters import Hyperparameters
from nerode.training.result import Scores
from nerode.training.sources import data_record
from nerode.training.trainer import B, Task

CONVERGED_LOSS = 2e-3

# An epoch's loss this many times that of guessing means that the steps are far too large.
_DIVERGED_FACTOR = 10
# Weights, gradient, two moments, the average, the best, and a checkpoint's copies of them.
_BYTES_PER_WEIGHT = 4 * 12


class NewNetworkTask(Task[B]):
    """A task that builds its network, and turns it into a model afterward.

    Attributes:
        settings: With the defaults for this dataset filled in.
        outputs: How many logits or values the network gives at once.
        lengths: Of the shortest and the longest training input.
    """

    def __init__(
        self,
        dataset: Dataset[Any, Any],
        settings: Hyperparameters,
        outputs: int,
        lengths: Any,
        device: torch.device,
    ) -> None:
        self.dataset, self.settings, self.outputs, self.device = dataset, settings, outputs, device
        self.lengths = int(lengths.min()), int(lengths.max())
        self.diverged_loss = _DIVERGED_FACTOR * math.log(outputs + 2)

    @abstractmethod
    def fingerprint(self) -> list[Any]:
        """Returns JSON that differs for other training or validation data."""

    @abstractmethod
    def model(self, assumptions: list[str]) -> Any:
        """Returns the finished network as a model, with the record of its training."""

    @abstractmethod
    def score(self, model: Any, split: DataSplit[Any], context: Context) -> Scores:
        """Scores that model on as much of a split as the time allows."""

    def record(self) -> dict[str, Any]:
        """Returns what the model keeps of its training."""
        data = data_record(self.dataset.name, self.dataset.file_options)
        return {**data, "lengths": list(self.lengths), **asdict(self.settings)}


def refuse_too_large(network: torch.nn.Module) -> None:
    """Raises if a network, built on the meta device, could not be trained in memory."""
    size = sum(values.numel() for values in network.parameters())
    remedy = "Lower --hidden, --layers or --embedding."
    check_memory(size * _BYTES_PER_WEIGHT, f"A network of {size:,} weights", remedy)


def check_memory(needed: int, subject: str, remedy: str) -> None:
    """Raises if training needs more bytes than the machine has."""
    if needed > psutil.virtual_memory().total:
        raise InputError(
            f"{subject} needs {needed / 1e9:,.0f} GB to train, which is more than this machine "
            f"has. {remedy}"
        )
