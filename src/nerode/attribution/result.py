"""What `attribute` returns."""

from dataclasses import dataclass, field
from typing import Literal, Self

from nerode.base import Format, Outcome, Result, Value

Method = Literal["gradients", "shapley"]


@dataclass(frozen=True)
class Replacement:
    """One step of an edit.

    Attributes:
        position: From 0.
        feature: From 0. None for a token.
        new: The token or value that takes its place. None deletes the token.
    """

    position: int
    feature: int | None
    new: str | float | None


@dataclass(frozen=True)
class Flip:
    """The smallest edit found after which the user's own model predicts another class."""

    changes: tuple[Replacement, ...]
    predicted: str


@dataclass(frozen=True)
class ModifiedWord:
    """A word whose effect an earlier one changed. An effect is what deleting a word takes away.

    Attributes:
        position: Of the modifier.
        word: The position of the later word.
        effect: That word's effect in the input.
        effect_without: Its effect once the modifier is deleted.
    """

    position: int
    word: int
    effect: float
    effect_without: float


@dataclass(frozen=True)
class Attribution:
    """One input's output, split among its parts.

    Attributes:
        index: The input's place in the data, from 0.
        output: The number that is explained.
        baseline: That number for the baseline input.
        contributions: One for each token, or [step][feature]. They sum to `output - baseline`.
        target: What `output` is, in words.
        side: The sign of the contributions that speak for the prediction.
        evaluations: How often the model ran for the contributions.
        tokens: As written, even where the model does not know them.
        unknown: The positions of the tokens that it does not know.
        values: The real values, for the inputs that the report shows.
        predicted: A classifier's class, and `confidence` its probability.
        label: The right class, where the data say.
        flip: None if no edit was found.
    """

    index: int
    output: float
    baseline: float
    contributions: list[float] | list[list[float]] = field(repr=False)
    target: str
    side: int
    method: Method
    evaluations: int
    tokens: tuple[str, ...] | None = field(default=None, repr=False)
    unknown: tuple[int, ...] = field(default=(), repr=False)
    values: list[list[float]] | None = field(default=None, repr=False)
    predicted: str | None = None
    confidence: float | None = None
    label: str | None = None
    flip: Flip | None = None
    modifiers: tuple[ModifiedWord, ...] = ()


@dataclass(frozen=True)
class WordImportance:
    """A word's mean contribution over its `count` occurrences, toward the class `toward`."""

    word: str
    toward: str | None
    count: int
    mean: float


@dataclass(frozen=True)
class DeletionCheck:
    """How far the output falls back, on average, when fractions of each input are removed.

    Attributes:
        top: When the largest contributors go first.
        random: In a random order.
        faithful: Whether the 95% interval of `top`'s lead is above 0. None with too few inputs.
    """

    inputs: int
    fractions: tuple[float, ...]
    top: tuple[float, ...]
    random: tuple[float, ...]
    faithful: bool | None


@dataclass(frozen=True)
class Attributions(Result):
    """Why a model gave its outputs on some data.

    Attributes:
        inputs: How many the data hold.
        attributions: One for each input explained, in the order of the data.
        baselines: The baseline input of each method that was used, in words.
        shown: The `index` of each input that the report shows.
        mistakes: That of the most confident mistakes, the worst first.
        scored: How many labeled inputs were searched for mistakes, and `wrong` how many were.
        searched: How many inputs were searched for an edit that flips them.
        words: The most important first.
        features: The name of each real-valued feature.
        importance: The mean absolute contribution at [lag][feature]. Lag 0 is the last step.
            Text has one feature.
        conditions: Each feature's mean absolute contribution, under each condition in the data.
    """

    data: str
    inputs: int
    attributions: tuple[Attribution, ...] = field(repr=False)
    baselines: dict[Method, str] = field(repr=False)
    shown: tuple[int, ...] = field(repr=False)
    mistakes: tuple[int, ...]
    scored: int
    wrong: int
    searched: int
    words: tuple[WordImportance, ...] = field(repr=False)
    features: tuple[str, ...] = field(repr=False)
    importance: list[list[float]] = field(repr=False)
    deletion: DeletionCheck | None = field(repr=False)
    conditions: dict[str, list[float]] = field(default_factory=dict, repr=False)

    _view = "nerode.attribution.view.page:report"

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.attribution", 1, cls)

    @property
    def by_lag(self) -> list[float]:
        """The mean absolute contribution of each lag."""
        return [sum(row) for row in self.importance]

    @property
    def by_feature(self) -> dict[str, float]:
        """The mean absolute contribution of each real-valued feature."""
        columns = zip(*self.importance, strict=True)
        return {name: sum(it) for name, it in zip(self.features, columns, strict=False)}

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {"explained": len(self.attributions)}
        if self.searched:
            flipped = sum(it.flip is not None for it in self.attributions)
            metrics["flipped"] = flipped / self.searched
        if self.deletion:
            metrics["faithful"] = self.deletion.faithful
        return self._outcome(metrics)
