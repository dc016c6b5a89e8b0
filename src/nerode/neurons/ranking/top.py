"""The best neurons up close: what they respond to, and their values on some sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np

from nerode.base import Indices, stream
from nerode.core import fitting_in
from nerode.neurons.corpus.concepts import Concept
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.probe.rows import AnyFloats, Reader
from nerode.neurons.ranking.probing import Probing, TagResult
from nerode.neurons.recording.store import Activations

_BEST, _MOST = 12, 30
_SAMPLED_ROWS = 50_000
_SHOWN_WORDS, _SHOWN_SENTENCES, _LONGEST = 1500, 30, 300
_LISTED, _LEAST_COUNT = 6, 3


@dataclass(frozen=True)
class Excerpt:
    """A sentence, or the start of a long one.

    Attributes:
        spaced: Whether a space follows each word.
        more: How many further words the sentence has.
    """

    words: tuple[str, ...]
    tags: tuple[str, ...] | None
    spaced: tuple[bool, ...]
    more: int


@dataclass(frozen=True)
class TopNeuron:
    """One neuron, measured on up to 50,000 words.

    Attributes:
        rank: Its place in the ranking, from 1.
        low: Its 1st percentile, and `high` its 99th; or its extremes, where those are equal.
        salient_for: The tags among whose salient neurons it is, by how early it comes there.
        highest: The words on which its mean is highest, and `lowest` those on which it is lowest.
        values: At each word of the excerpts, in order.
    """

    neuron: int
    name: str
    rank: int
    mean: float
    low: float
    high: float
    salient_for: tuple[str, ...]
    highest: tuple[str, ...]
    lowest: tuple[str, ...]
    values: tuple[float, ...] = field(repr=False)


def top_neurons(
    activations: Activations,
    ranking: Sequence[int],
    concept: Concept | None,
    probing: Probing | None,
    order: Sequence[int],
    seed: int,
) -> tuple[tuple[TopNeuron, ...], tuple[Excerpt, ...]]:
    """Describes the best neurons, on the first few of the sentences in `order`."""
    sentences, tags = activations.sentences, probing.tags if probing else ()
    wanted = [*ranking[:_BEST], *(tag.salient[0] for tag in tags if tag.salient)]
    neurons = sorted(list(dict.fromkeys(wanted))[:_MOST], key=ranking.index)
    reader = Reader(activations.values, np.array(neurons))

    def columns(rows: Indices) -> AnyFloats:
        return np.concatenate([values for _, values in reader.blocks(rows)]).T.astype(np.float64)

    shown = _shown(sentences, order)
    spans = [sentences.row_numbers[at][:_LONGEST] for at in shown]
    rows = np.sort(stream(seed, "top").permutation(sentences.tokens)[:_SAMPLED_ROWS])
    names = list(dict.fromkeys(chain.from_iterable(sentences.words)))
    found = []
    for neuron, sampled, values in zip(
        neurons, columns(rows), columns(np.concatenate(spans)), strict=True
    ):
        low, high = np.percentile(sampled, [1, 99])
        ranked = [names[word] for word in _by_mean(sentences.types[rows], sampled)]
        listed = min(_LISTED, len(ranked) // 2) if sentences.values is None else 0
        found.append(
            TopNeuron(
                neuron=neuron,
                name=activations.layout.unit(neuron),
                rank=ranking.index(neuron) + 1,
                mean=float(sampled.mean()),
                low=float(low if low < high else sampled.min()),
                high=float(high if low < high else sampled.max()),
                salient_for=_salient_for(neuron, tags),
                highest=tuple(ranked[::-1][:listed]),
                lowest=tuple(ranked[:listed]),
                values=tuple(float(f"{value:.5g}") for value in values),
            )
        )
    pairs = zip(shown, spans, strict=True)
    return tuple(found), tuple(_excerpt(sentences, at, own, concept) for at, own in pairs)


def _salient_for(neuron: int, tags: Sequence[TagResult]) -> tuple[str, ...]:
    own = [tag for tag in tags if neuron in tag.salient]
    return tuple(tag.tag for tag in sorted(own, key=lambda tag: tag.salient.index(neuron)))


def _shown(sentences: Sentences, order: Sequence[int]) -> list[int]:
    first = order[:_SHOWN_SENTENCES]
    words = [min(len(sentences.words[at]), _LONGEST) for at in first]
    return sorted(first[: fitting_in(words, _SHOWN_WORDS)])


def _by_mean(types: Indices, values: AnyFloats) -> Indices:
    """Orders the words that are not too rare by their mean activation, lowest first."""
    counts = np.bincount(types)
    common = np.flatnonzero(counts >= min(_LEAST_COUNT, counts.max()))
    return common[np.argsort(np.bincount(types, values)[common] / counts[common], kind="stable")]


def _excerpt(sentences: Sentences, index: int, rows: Indices, concept: Concept | None) -> Excerpt:
    words = sentences.words[index]
    spaced = [not sentences.are_characters] * len(words)
    if not sentences.are_characters and sentences.written is not None:
        spans = sentences.written[index].spans
        spaced[:-1] = [end != start for (_, end), (start, _) in pairwise(spans)]
    tags = None if concept is None else tuple(concept.tags[tag] for tag in concept.ids[rows])
    return Excerpt(words[: len(rows)], tags, tuple(spaced[: len(rows)]), len(words) - len(rows))
