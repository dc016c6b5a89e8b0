"""Ranking words by how much they change the effect of the word after them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy.stats
import torch
from torch import Tensor

from nerode.base import InputError, Word
from nerode.core import Scorer, TaskKind, evenly_spaced, rows_at_once, symbolic
from nerode.dynamics.arrays import Array, array
from nerode.dynamics.modifiers.system import StateFunction, System
from nerode.dynamics.settings import DynamicsSettings, takes_options
from nerode.dynamics.slow_points.attractor import Attractor
from nerode.training import InputSample, sample_for

WORDS = 2000
FEWEST_TO_REGRESS = 100
_UNSORTED_WORDS = 20_000
_DEGREE, _REFERENCE_WORDS = 5, 900
_PROBES_A_SIDE, _FEWEST_A_SIDE = 100, 4
# A large model gets fewer probes first, and fewer words only when no more probes can be spared.
_PAIRS = WORDS * _PROBES_A_SIDE
_PROJECTIONS = 2
# A strong modifier changes the probes' effect by this share, and stands out from other words.
_STRONG_SHARE, _STRONG_DEVIATIONS = 0.1, 3
# How often any word may stand out by chance.
_FALSE_ALARMS = 0.05
# A probe has at least this share of the largest valence.
_PROBE_VALENCE = 0.1


@dataclass(frozen=True, eq=False)
class Ranking:
    """Every word that was tested: the strong modifiers and then the rest, by absolute gain.

    Attributes:
        gains: What the word adds to the size of the next word's effect on the logit, as a mean
            over the probes: negative for a negator, and positive for an intensifier.
        raw_gains: The same before the part that the word's own valence explains is taken out.
        scores: The paper's score: the Frobenius norm of the change in the input Jacobian. For a
            very large Jacobian, an estimate from random projections.
        valences: The word's own effect on the logit, at the anchor.
        corrected: Whether there were enough words to take valence out of `gains`.
        probes: The words of strongest valence, from the most negative to the most positive.
        probe_effects: The valence of each.
        strong: How many words are strong modifiers.
    """

    words: tuple[str, ...] = field(repr=False)
    gains: Array = field(repr=False)
    raw_gains: Array = field(repr=False)
    scores: Array = field(repr=False)
    valences: Array = field(repr=False)
    corrected: bool
    probes: tuple[str, ...] = field(repr=False)
    probe_effects: Array = field(repr=False)
    strong: int

    @property
    def negators(self) -> tuple[str, ...]:
        """The words of negative gain, strongest first."""
        return tuple(word for word, gain in zip(self.words, self.gains, strict=True) if gain < 0)

    @property
    def intensifiers(self) -> tuple[str, ...]:
        """The words of positive gain, strongest first."""
        return tuple(word for word, gain in zip(self.words, self.gains, strict=True) if gain > 0)


class Probes:
    """Measures gains with some words of known sign.

    Attributes:
        ids: Their ids.
        x: Their inputs.
        signs: The sign of each one's valence.
    """

    def __init__(self, system: System, ids: Sequence[int], effects: Array) -> None:
        self._system, self.ids, self.x = system, ids, system.embed(ids)
        self.signs = torch.tensor(np.sign(effects)).to(self.x)

    @classmethod
    def of(cls, system: System, ranking: Ranking, most: int | None = None) -> "Probes":
        """Takes a ranking's probes, or `most` that are evenly spread among them."""
        count = len(ranking.probes)
        rows = evenly_spaced(range(count), most or count)
        ids = ids_of(system, [ranking.probes[row] for row in rows])
        return cls(system, ids, ranking.probe_effects[rows])

    def gains(self, states: Tensor, baseline: Tensor, change: StateFunction | None = None) -> Array:
        """Returns the raw gain of each state over the one `baseline` state."""
        effects = self._system.effects(torch.cat([baseline, states]), self.x, change)
        sizes = effects @ self.signs / max(len(self.signs), 1)
        return array(sizes[1:] - sizes[0])


def rates_text(task: TaskKind | None, outputs: int) -> bool:
    """Whether a model keeps one running score of a text, which is what a modifier acts on."""
    return outputs <= 2 if task is None else task in ("acceptor", "classifier", "regression")


def ids_of(system: System, words: Sequence[str]) -> list[int]:
    """Looks up symbols that are known to be the model's."""
    ids = symbolic(system.model).ids
    return [ids[word] for word in words]


def beyond_valence(gains: Array, valences: Array) -> Array:
    """Takes out of the gains what a smooth function of the words' own valence explains.

    A strong word moves the state along the attractor, where sensitivity differs too.
    """
    if len(gains) < FEWEST_TO_REGRESS:
        return gains
    scaled = valences.astype(float) / max(np.abs(valences).max(), 1e-30)
    basis = np.polynomial.legendre.legvander(scaled, _DEGREE)
    return (gains - basis @ np.linalg.lstsq(basis, gains)[0]).astype(np.float32)


def with_reference_words(system: System, ranking: Ranking, rows: Array) -> tuple[Tensor, Array]:
    """Returns the state after each of these words and its valence, and then those of others.

    The others are spread over the ranking, and are enough for `beyond_valence`.
    """
    others = np.setdiff1d(np.arange(len(ranking.words)), rows)
    spread = evenly_spaced(range(len(others)), system.scaled(_REFERENCE_WORDS, FEWEST_TO_REGRESS))
    rows = np.concatenate([rows, others[spread]])
    states = system.after(ids_of(system, [ranking.words[row] for row in rows]))
    return states, ranking.valences[rows]


def _chance_gains(gains: Array) -> Array:
    """Returns the gain that each word, from the commonest on, must pass to stand out.

    A word that training hardly touched has a random gain, and among thousands some are large. So
    the k-th commonest gets a 1/k part of the false alarms, against the spread of words as rare.
    """
    if len(gains) < FEWEST_TO_REGRESS:
        return np.zeros(len(gains))
    parts = 1 / np.arange(1, len(gains) + 1)
    needed = scipy.stats.norm.isf(_FALSE_ALARMS / 2 * parts / parts.sum())
    spread, first = np.zeros(len(gains)), 0
    while first + FEWEST_TO_REGRESS <= len(gains):
        deviation = scipy.stats.median_abs_deviation(gains[first:], scale="normal")
        spread[first:], first = max(spread[first], deviation), max(2 * first, FEWEST_TO_REGRESS)
    return np.maximum(needed, _STRONG_DEVIATIONS) * spread


@takes_options("words")
@torch.no_grad()
def rank_modifiers(model: Scorer, attractor: Attractor, settings: DynamicsSettings) -> Ranking:
    """Tests each common word for what it does to the effect of the next.

    The data, by default the unchanged training file, say which words are common. Without any, the
    first in the vocabulary are: 2,000 if `nerode train` made the model, or else up to 20,000.

    Args:
        model: A `Recurrent` model that reads symbols.
        attractor: From `find_attractor`.

    Returns:
        The words, with their gains and the paper's scores.
    """
    return rank_words(System(model, attractor), sample_for(model, settings.data), settings.words)


def rank_words(system: System, sample: InputSample, words: int | None = None) -> Ranking:
    """As `rank_modifiers`, with the data read."""
    model, symbols = system.model, symbolic(system.model).symbols
    a_side = system.scaled(_PROBES_A_SIDE, _FEWEST_A_SIDE)
    if words is None:
        words = WORDS if sample.counts is not None or model.info.training else _UNSORTED_WORDS
        if a_side < _PROBES_A_SIDE:
            words = min(words, max(system.scaled(_PAIRS, 0) // a_side, FEWEST_TO_REGRESS))
    ids = sample.commonest(model, words)
    batches = np.array_split(ids, -(-len(ids) // rows_at_once(len(system.x))))
    states = torch.cat([system.after(batch) for batch in batches])
    baseline = system.rest(system.anchor)
    valences = array(system.logit(states) - system.logit(baseline))

    order, least = np.argsort(valences, kind="stable"), _PROBE_VALENCE * np.abs(valences).max()
    negative, positive = order[valences[order] < -least], order[valences[order] > least]
    probes = np.concatenate([negative[:a_side], positive[-a_side:]])
    raw = Probes(system, ids[probes].tolist(), valences[probes]).gains(states, baseline)
    gains = beyond_valence(raw, valences)
    effect = np.abs(valences[probes]).sum() / max(len(probes), 1)
    strong = np.abs(gains) > np.maximum(_chance_gains(gains), _STRONG_SHARE * effect)
    order = np.lexsort((-np.abs(gains), ~strong))
    return Ranking(
        words=tuple(symbols[index] for index in ids[order]),
        gains=gains[order],
        raw_gains=raw[order],
        scores=array(_scores(system, states, baseline))[order],
        valences=valences[order],
        corrected=len(ids) >= FEWEST_TO_REGRESS,
        probes=tuple(symbols[index] for index in ids[probes]),
        probe_effects=valences[probes],
        strong=int(strong.sum()),
    )


def _scores(system: System, states: Tensor, baseline: Tensor) -> Tensor:
    if system.dense:
        at_rest = system.input_jacobians(baseline)
        chunks = states.split(rows_at_once(at_rest.numel()))
        return torch.cat([(system.input_jacobians(it) - at_rest).norm(dim=(1, 2)) for it in chunks])
    # For random signs v, the mean of |v @ A|^2 is the squared Frobenius norm of A.
    signs = system.context.rng("projections").choice([-1.0, 1.0], (_PROJECTIONS, system.size))
    chunks, squares = torch.cat([baseline, states]).split(rows_at_once(system.size)), []
    for vector in torch.from_numpy(signs).to(states):
        rows = torch.cat([system.input_gradients(it, vector.mul) for it in chunks])
        squares.append((rows[1:] - rows[0]).square().sum(1))
    return torch.stack(squares).mean(0).sqrt()


@torch.no_grad()
def word_effects(
    model: Scorer, attractor: Attractor, words: Sequence[str], after: Word = ""
) -> dict[str, float]:
    """Measures what each word adds to the logit, at the anchor or after some other words.

    Args:
        model: A `Recurrent` model that reads symbols.
        attractor: From `find_attractor`.
        words: Symbols, such as `["awesome", "awful"]`.
        after: What is read first, such as `"not"` or `"not the the"`.

    Returns:
        For each word, the logit after it less the logit after no input in its place.

    Raises:
        InputError: If a word is not in the vocabulary, even one that has an unknown token.
    """
    system, vocabulary = System(model, attractor), symbolic(model)
    if isinstance(words, str):
        raise InputError(f"word_effects takes a list of words. For one, pass [{words!r}].")
    context = list(vocabulary.tokenize(after))
    for word in (*words, *context):
        if word not in vocabulary.ids:
            raise InputError(f"{word!r} is not in the model's vocabulary. Use a word that is.")
    read = torch.tensor(ids_of(system, context), dtype=torch.long)
    state = system.final_states([read], system.anchor)
    effects = system.effects(state, system.embed(ids_of(system, words)))[0]
    return dict(zip(words, effects.tolist(), strict=True))
