"""The options that a study's own training shares with `train`."""

from dataclasses import asdict
from typing import Any

from nerode.base import REQUIRED, option
from nerode.training import TrainSettings


def as_in_train(name: str, default: Any = REQUIRED) -> Any:
    """Declares an option of `train` with its bounds. The study's default counts in a run's id."""
    field = TrainSettings.model_fields[name]
    bounds = {key: value for bound in field.metadata for key, value in asdict(bound).items()}
    return option(default, str(field.description), **bounds)
