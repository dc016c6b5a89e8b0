"""Sentences shaded by the value of a neuron that the reader chooses."""

from nerode.base import label
from nerode.neurons.ranking.top import Excerpt, TopNeuron
from nerode.neurons.result import Neurons
from nerode.report import Html, Passage, Shading, Token, shaded


def shaded_text(result: Neurons) -> Html:
    """Returns the menu of neurons, and the excerpts."""
    passage = Passage([(_tokens(excerpt), excerpt.more) for excerpt in result.excerpts])
    return shaded("neuron", [_shading(neuron, passage) for neuron in result.top])


def _tokens(excerpt: Excerpt) -> list[Token]:
    return [*map(Token, excerpt.words, excerpt.tags or [""] * len(excerpt.words), excerpt.spaced)]


def _shading(neuron: TopNeuron, passage: Passage) -> Shading:
    facts = [f"Rank {neuron.rank:,}, index {neuron.neuron}."]
    for lead, listed in (
        ("Salient for", neuron.salient_for),
        ("Highest on", neuron.highest),
        ("Lowest on", neuron.lowest),
    ):
        if listed:
            shown = " · ".join(map(label, listed[:8])) + " ..." * (len(listed) > 8)
            facts.append(f"{lead}: {shown}")
    name = f"{neuron.rank:,}. {label(neuron.name, 60)}"
    if neuron.salient_for:
        name += f" ({', '.join(map(label, neuron.salient_for[:2]))})"
    reach = max(neuron.high - neuron.mean, neuron.mean - neuron.low) * (neuron.low < neuron.high)
    return Shading(name, passage, neuron.values, neuron.mean, reach, facts)
