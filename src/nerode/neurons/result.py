"""What the analysis of neurons returns, and its stored form."""

from dataclasses import dataclass, field
from typing import Literal, Self

from nerode.base import Curve, Format, Outcome, Result, Value
from nerode.core import Layout
from nerode.neurons.ablation.curves import Ablation
from nerode.neurons.ablation.steering import Steering
from nerode.neurons.ranking.probing import Probing
from nerode.neurons.ranking.top import Excerpt, TopNeuron


@dataclass(frozen=True)
class BestMatches:
    """How well each neuron of one model is matched in the others, by absolute correlation.

    Attributes:
        max_corr: Its best match in any other model.
        min_corr: Its best match in the model that matches it worst.
        match_model: The index in `models` of the one with its best match, or -1 for none.
        match_neuron: That match, or -1.
    """

    max_corr: tuple[float, ...]
    min_corr: tuple[float, ...]
    match_model: tuple[int, ...]
    match_neuron: tuple[int, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Neurons(Result):
    """The neurons of the first model in order of importance, and the tests of that order.

    A part that does not apply is None or empty, and `notes` says why. The status is `complete`,
    `test_failed`, or the limit that stopped the parts in `unchecked`.

    Attributes:
        data: The corpus.
        models: Their names. The others serve for correlation.
        tokens: How many words were used.
        sites: The width of each site. A neuron's index counts through them in order.
        constant: How many neurons never vary. They end every ranking.
        unknown_rate: The fraction of words that the model read as unknown.
        ranked_by: Which of `rankings` is `ranking`.
        ranking: All the neurons, best first.
        accuracy: The probe's, on held-out sentences. None without a concept.
        correlation: One for each model, if there are several.
        ablations: Along each ranking that was tested.
        interventions: The sentences that ablation and steering ran on.
        top: The best neurons, and the most salient for each common tag.
        excerpts: The sentences on which `top` gives activations.
        row: What each row of activations is for. Real-valued sequences have steps.
    """

    data: str
    models: tuple[str, ...]
    tokens: int
    sentences: int
    sites: dict[str, int]
    constant: int
    unknown_rate: float
    ranked_by: str
    ranking: tuple[int, ...] = field(repr=False)
    accuracy: float | None
    probe: Probing | None = field(repr=False)
    rankings: dict[str, tuple[int, ...]] = field(repr=False)
    correlation: tuple[BestMatches, ...] = field(repr=False)
    ablations: dict[str, Ablation] = field(repr=False)
    steering: tuple[Steering, ...] = field(repr=False)
    interventions: tuple[str, ...] = field(repr=False)
    top: tuple[TopNeuron, ...] = field(repr=False)
    excerpts: tuple[Excerpt, ...] = field(repr=False)
    seconds: float
    row: Literal["word", "step"] = "word"

    _view = "nerode.neurons.view.page:report"

    def name(self, neuron: int) -> str:
        """Names a neuron of the first model, as in `layer0.h[5]`."""
        return Layout(self.sites).unit(neuron)

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.neurons", 1, cls)

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {"tokens": self.tokens, "constant": self.constant}
        if probe := self.probe:
            metrics |= {"accuracy": probe.accuracy, "majority": probe.majority}
            metrics["selectivity"] = probe.control.selectivity if probe.control else None
            metrics["untrained"] = probe.untrained
        curves = {
            f"{one.metric}_{name}_{end}": Curve("neurons zeroed", [*one.counts], [*scores])
            for name, one in self.ablations.items()
            for end, scores in (("top", one.top), ("bottom", one.bottom))
            if scores
        }
        return self._outcome(metrics, curves)
