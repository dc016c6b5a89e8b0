"""The run of the extraction study: extract, then measure the automaton as the paper does."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from nerode.automata import DFA
from nerode.base import Context, Curve, InputError, NameOrFile, Outcome, Value, Vocabulary, stream
from nerode.data import Language, resolve_language
from nerode.extraction import ExtractSettings
from nerode.studies import Job, OnModel, Step, analyzed, id_defaults, same_language

if TYPE_CHECKING:
    from nerode.core import Scorer
    from nerode.extraction import Extraction

LENGTHS = (10, 50, 100, 1000)
DEEPEST = 100


Words = Sequence[Sequence[int]]
Judge = Callable[[Words], np.ndarray]


class MeasureSettings(OnModel, ExtractSettings):
    """An extraction, and how to measure its automaton.

    Attributes:
        order: The order of the alphabet during extraction. 0 sorts it, which puts the brackets
            first as in the authors' code, and any other number is the seed of a shuffle.
        words: How many are drawn at each of the four lengths, and a fifth of that at each length
            up to `max_length`, the longest that training had.
    """

    against: NameOrFile
    order: NonNegativeInt | None = None
    words: PositiveInt = 1000
    max_length: NonNegativeInt = 30


def extract_and_measure(settings: MeasureSettings, job: Job) -> Outcome:
    """Every method that extracts from one network is measured on the same words."""
    model = settings.open(job, "extract")
    shown = model if settings.order is None else in_order(model, settings.order)
    result = cast("Extraction", analyzed("extract", settings, [shown], job.folder))
    language, network = resolve_language(settings.against, model.alphabet), network_judge(model)
    automaton = resolve_language(cast(DFA, result.automaton), model.alphabet).label
    rng, count = stream(settings.seed, "measured strings"), settings.words

    def agreement(words: Words, other: Judge = network) -> float:
        return float(np.mean(automaton(words) == other(words)))

    usual = [
        word
        for length in range(settings.max_length + 1)
        for word in language.sample(length, count // 5 + 1, rng).tolist()
    ]
    exposed = exposed_errors(result, network, language)
    metrics: dict[str, Value] = {
        "training_fidelity": agreement(usual),
        "unminimized_states": result.cells or result.automaton.size,
        "network_test_accuracy": job.sources[0].outcome.metrics.get("test_accuracy")
        if job.sources
        else None,
        "exposed_errors": len(exposed),
        "found_error": bool(result.errors),
    }
    curves = {}
    if settings.against == "parens":
        metrics["depth"] = nesting_depth(automaton, model.alphabet)
        metrics["network_depth"] = nesting_depth(network, model.alphabet)
    else:
        symbols = len(model.alphabet)
        uniform = [rng.integers(symbols, size=(count, length)).tolist() for length in LENGTHS]
        balanced = [language.sample(length, count, rng).tolist() for length in LENGTHS]
        curves = {
            "uniform_fidelity": [agreement(words) for words in uniform],
            "balanced_fidelity": [agreement(words) for words in balanced],
            "balanced_accuracy": [agreement(words, language.label) for words in balanced],
        }
    common = result.outcome()
    return replace(
        common,
        metrics=common.metrics | metrics,
        curves={name: Curve("length", [*LENGTHS], [*values]) for name, values in curves.items()},
        details=common.details | {"exposed": exposed[:3]},
    )


def in_order(model: "Scorer", order: int) -> "Scorer":
    """Returns the same network with its symbols numbered in another order."""
    from nerode.models import as_model, network_of

    symbols = sorted(model.alphabet)
    if order:
        symbols = stream(order, "alphabet").permutation(symbols).tolist()
    network = deepcopy(network_of(model))
    if network is None or network.embedding is None:
        raise InputError("order needs a network of built-in cells with an embedding. Leave it out.")
    weight = network.embedding.weight.detach()
    weight.copy_(weight[[model.alphabet.index(symbol) for symbol in symbols]])
    return as_model(network, Vocabulary.of(symbols), task="acceptor")


def network_judge(model: "Scorer") -> Judge:
    """Returns a function that says which words a network accepts."""
    from nerode.core import answers_of, scores

    return lambda words: answers_of(scores(model, words, Context())).numpy() == 1


def nesting_depth(accepts: Judge, alphabet: Sequence[str]) -> int:
    """Returns how deep k may go with k opening brackets matched by k closing ones, not k ± 1."""
    opening, closing = alphabet.index("("), alphabet.index(")")
    depths = range(1, DEEPEST + 1)
    words = [[opening] * k + [closing] * (k + extra) for k in depths for extra in (-1, 0, 1)]
    right = (accepts(words).reshape(DEEPEST, 3) == [False, True, False]).all(axis=1)
    return DEEPEST if right.all() else int(right.argmin())


def exposed_errors(result: "Extraction", network: Judge, language: Language) -> list[Sequence[str]]:
    """Returns the method's own counterexamples on which the network is wrong, shortest first."""
    from nerode.search import shortlex

    own = (step.counterexample for step in result.history)
    ordered = sorted({word for word in own if word is not None}, key=shortlex)
    ids = [[language.alphabet.index(symbol) for symbol in word] for word in ordered]
    wrong = network(ids) != language.label(ids) if ids else []
    return [word for word, is_wrong in zip(ordered, wrong, strict=True) if is_wrong]


def _inherit(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return same_language(source, given) | {"max_length": source.get("max_length")}


MEASURE = Step(
    MeasureSettings,
    extract_and_measure,
    analysis=True,
    inherit=_inherit,
    id_defaults=partial(id_defaults, "extract"),
)
