"""The eight separations of Merrill et al. 2020, and its witness functions, as runs."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from nerode.base import Curve, Ints, Outcome, Settings
from nerode.data import resolve_language, with_runs
from nerode.models import Architecture, Layer
from nerode.studies import Job

if TYPE_CHECKING:
    from nerode.capacity import Saturated

Built = Literal[
    "anbn_wfa", "anbn_lstm", "anbn_two_qrnns", "anbn_qrnn_d2", "prefix_lstm", "prefix_two_qrnns"
]
Function = Literal[
    "difference", "binary", "anbn", "rectified", "floor", "unequal", "no_surplus", "stack"
]


class Construction(Settings):
    """A positive result, checked on every string up to `up_to` and on near misses of each run."""

    construction: Built
    up_to: int = Field(default=12, ge=0, le=16)
    runs: list[PositiveInt]


class Argument(Settings):
    """A negative result, whose argument is run on random saturated QRNNs of windows 1 to 4."""

    argument: Literal["midpoint", "suffix"]
    networks: PositiveInt
    hidden: PositiveInt = 8
    seed: NonNegativeInt = 0


class Ranks(Settings):
    """A function whose exact Hankel ranks are computed."""

    witness: Function


def run_construction(settings: Construction, _: Job) -> Outcome:
    """Counts the errors of the network as built, and of its saturated limit."""
    from nerode.automata import WFA
    from nerode.capacity import construction, saturate
    from nerode.core import answers_of
    from nerode.search import all_words

    language = resolve_language("anbn" if "anbn" in settings.construction else "anbn_prefix")
    short = all_words((0, 1), settings.up_to)
    words = short + [tuple(row) for run in settings.runs for row in _near_misses(run)]
    labels = language.label(words)
    built = construction(settings.construction)
    if isinstance(built, WFA):
        # Its weights are small multiples of 1/2, which floats hold exactly.
        wfa = WFA(built.alphabet, built.initial, built.transitions, built.final)
        verdicts = [np.array([wfa.accepts("ab"[symbol] for symbol in word) for word in words])]
    else:
        verdicts = [answers_of(model.score(words)).numpy() for model in (built, saturate(built))]
    wrong = np.logical_or.reduce([found != labels for found in verdicts])
    return Outcome(
        {
            "short_strings": len(short),
            "long_strings": len(words) - len(short),
            "longest": max(map(len, words)),
            "errors": int(wrong.sum()),
        }
    )


def run_argument(settings: Argument, _: Job) -> Outcome:
    """Counts the networks in which the identity behind the argument fails."""
    from nerode.capacity import attack_words

    failures = counting = 0
    for index in range(settings.networks):
        window = 1 + index % 4
        hard = _random_qrnn(window, settings.hidden, settings.seed * settings.networks + index)
        run = window + 2
        if settings.argument == "midpoint":
            states = hard.last_states([(0,) * run + (1,) * (run + by) for by in (1, 0, -1)])
            failures += not (states[0] + states[2]).equal(2 * states[1])
        else:
            states = hard.last_states(attack_words(0, 1, run))
            failures += not states[0].equal(states[1])
        counting += bool(states.abs().max() > 1)
    return Outcome({"networks": settings.networks, "counting": counting, "failures": failures})


def run_ranks(settings: Ranks, _: Job) -> Outcome:
    """Computes the ranks, by the longest prefix and suffix."""
    from nerode.capacity import witness

    found = witness(settings.witness)
    ranks = found.ranks()
    curve = Curve("longest prefix and suffix", [*range(1, len(ranks) + 1)], [*ranks])
    return Outcome({}, {"rank": curve}, {"function": found.function})


def _near_misses(run: int) -> list[list[int]]:
    """Returns a^n b^m for m near n, bare and with each of three endings."""
    falls = np.arange(run - 2, run + 3).clip(0)[:, None]
    rows: Ints = with_runs(np.zeros((5, 2 * run + 2), np.int32), np.full((5, 1), run), falls)
    stems = [row[: run + fall] for row, fall in zip(rows.tolist(), falls[:, 0], strict=True)]
    return [stem + ending for stem in stems for ending in ([], [0], [0, 1], [0, 1, 1])]


def _random_qrnn(window: int, hidden: int, seed: int) -> "Saturated":
    from nerode.base import Vocabulary
    from nerode.capacity import saturate
    from nerode.models import Network, as_model

    layer = Layer(cell="qrnn", hidden=hidden, window=window)
    architecture = Architecture(input="one_hot", input_size=2, layers=(layer,), outputs=1)
    return saturate(as_model(Network(architecture, seed=seed), Vocabulary.of("ab")))
