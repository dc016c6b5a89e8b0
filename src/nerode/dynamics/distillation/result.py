"""What distillation returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from nerode.base import BAG_FORMAT, Estimate, claim
from nerode.models import SETTINGS_FILE

DISTILLED_FOLDER = "distilled"


@dataclass(frozen=True)
class Distilled:
    """How one bag-of-words model did.

    Attributes:
        name: `plain`, `edges-shared`, `edges-own`, `modifiers-shared`, `modifiers-own` or
            `both-own`.
        dev_loss: On the validation inputs. So too `dev_score`.
        score: On the held-out inputs.
        gain: That less the plain model's score, with the interval of the paired differences.
        share: The gain over the network's. None if the network has no clear gain.
    """

    name: str
    parameters: int
    dev_loss: float
    dev_score: float
    score: float
    gain: Estimate
    share: float | None


@dataclass(frozen=True)
class ControlFit:
    """The best model with modifiers, fitted again with as many of the commonest words instead.

    Attributes:
        fit: How it did. Its `name` is that of the model that it is a control for.
        advantage: That model's score less this one's: what the network's choice of words adds.
        shared: How many words are modifiers in both.
        model: None once a result is loaded.
    """

    fit: Distilled
    advantage: Estimate
    shared: int
    model: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Filter:
    """A modifier multiplies a word's weight by 1 + strength * exp(-words between / timescale).

    Attributes:
        word: The modifier; or `beginning` or `end`, among the edges.
        count: How often it occurs in the texts fitted to.
        network_gain: Its gain in the network. None for an edge.
    """

    word: str
    strength: float
    timescale: float
    count: int
    network_gain: float | None


@dataclass(frozen=True)
class WordPair:
    """A word's weight alone, and straight after a modifier, in a pair that the texts hold."""

    modifier: str
    word: str
    alone: float
    after: float
    count: int


@dataclass(frozen=True, eq=False)
class Distillation:
    """Six bag-of-words models beside their network.

    Attributes:
        targets: What they were fitted to and scored against: the data's `labels`, or else the
            network's own `classes` or its `logit`, on which the network scores 1.
        measure: What every score is.
        scored_on: Where the held-out inputs came from.
        inputs: How many were fitted to, validated on and scored on.
        network_gain: The network's score less the plain model's.
        scores: The plain model first.
        best: The augmented model of least validation loss.
        valences: The plain model's most negative and most positive words, in rising order.
        modifiers: The filters of `modifiers-shared`, the most influential first.
        edges: The filters of `edges-shared`.
        changes: The pairs of words that matter most to `modifiers-own`.
        control: None if the network's modifiers are the commonest words, or it has none.
        models: Each model by its name. Empty once a result is loaded: open those with `load`.
    """

    targets: Literal["labels", "classes", "logit"]
    measure: Literal["accuracy", "r_squared"]
    scored_on: str
    inputs: tuple[int, int, int]
    network_score: float
    network_gain: Estimate
    scores: tuple[Distilled, ...]
    best: str
    valences: tuple[tuple[str, float], ...] = field(repr=False)
    modifiers: tuple[Filter, ...] = field(repr=False)
    edges: tuple[Filter, ...] = field(repr=False)
    changes: tuple[WordPair, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    control: ControlFit | None = field(default=None, repr=False)
    models: Annotated[dict[str, Any], Field(exclude=True)] = field(default_factory=dict, repr=False)

    def __getitem__(self, name: str) -> Distilled:
        return {it.name: it for it in self.scores}[name]

    def save_models(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes each model into `folder`/NAME, where every command can open it."""
        files = [f"{name}/{SETTINGS_FILE}" for name in self.models] or [SETTINGS_FILE]
        with claim(Path(folder), [BAG_FORMAT], files, overwrite=overwrite) as output:
            self.write_into(output.staging)
            output.publish(BAG_FORMAT)

    def write_into(self, folder: Path) -> None:
        """As `save_models`, with no check on what the folder holds."""
        for name, model in self.models.items():
            model.write_into(folder / name)
