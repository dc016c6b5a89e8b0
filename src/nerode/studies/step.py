"""A kind of run: its settings, what it is given and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nerode.base import MODEL_FOLDER, Outcome, Settings, Value

if TYPE_CHECKING:
    from nerode.core import Scorer


Point = dict[str, Value]
"""A run's place in the grid: its value on each axis, those of the runs that it uses included."""


@dataclass(frozen=True)
class Source:
    """A finished run that another uses. Its folder is for reading only."""

    step: str
    point: Point
    folder: Path
    outcome: Outcome

    def model(self, device: str = "cpu") -> "Scorer":
        """Loads the model that it trained."""
        from nerode.models import load

        return load(self.folder / MODEL_FOLDER, device=device)


@dataclass(frozen=True)
class Job:
    """Where one run works.

    Attributes:
        folder: Its own. It holds whatever an interrupted attempt left, and is kept for the runs
            that use this one. Scratch files belong elsewhere, since Ray copies all of it.
        sources: The runs that it uses, in the order of the study's grid.
    """

    folder: Path
    sources: tuple[Source, ...]
    device: str

    def model(self) -> "Scorer":
        """Loads the model of the first source."""
        return self.sources[0].model(self.device)


@dataclass(frozen=True)
class Step:
    """A kind of run.

    Attributes:
        settings: Checked before any work starts, so its module should not import torch. A `Path`
            among them is an input, and counts by its content.
        run: Takes the settings and a `Job`, in a worker process.
        analysis: Whether it needs another run's model, unless its setting `model` names one.
        inherit: Takes the first source's settings and those written for this step, and returns
            defaults for this step's.
        optional_model: It also runs where there is no model.
        makes_model: An analysis that names no other step runs on the last such step's models.
        not_shared: The settings that it does not take from an axis of the study's own grid.
        id_defaults: Returns the values that count in a run's id where they are not written.
    """

    settings: type[Settings]
    run: Callable[[Any, Job], Outcome]
    analysis: bool = False
    inherit: Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]] | None = None
    optional_model: bool = False
    makes_model: bool = False
    not_shared: frozenset[str] = frozenset()
    id_defaults: Callable[[Settings], dict[str, Any]] = Settings.model_dump


Steps = Mapping[str, Step]
