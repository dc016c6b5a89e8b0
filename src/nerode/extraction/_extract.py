"""The entry point of extraction: checks the arguments, then runs an extractor."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from threadpoolctl import threadpool_limits

from nerode.automata._dfa import DFA
from nerode.core._contracts import Recurrent, Scorer, require, symbolic
from nerode.core._vocabulary import Word
from nerode.data._language_names import resolve_language
from nerode.extraction._counter_extractor import CounterExtractor
from nerode.extraction._evidence import compile_kernel
from nerode.extraction._extractor import Extractor
from nerode.extraction._methods import CLASSIC, COUNTER, DEFAULT, NEED_STATE, load_classic
from nerode.extraction._result import Extraction, Progress, Settings
from nerode.search._hunt import choose_effort
from nerode.search._oracle import IdWord, oracle_for
from nerode.search._pacing import PacedLanguage
from nerode.search._shrink import shortlex
from nerode.storage._errors import InputError, did_you_mean
from nerode.storage._limits import Budget

MAX_SYMBOLS = 1024


def extract(
    model: Scorer,
    *,
    against: str | os.PathLike[str] | DFA | Callable[[Any], object] | None = None,
    data: Iterable[Word] = (),
    method: str = DEFAULT,
    seconds: float = 10.0,
    seed: int = 0,
    states: int | None = None,
    max_states: int = 1000,
    max_memory_mb: int = 2000,
    max_queries: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Extraction:
    """Finds the automaton that an acceptor mostly follows, and the words on which it does not.

    The search goes on until a limit, usually `seconds`. Ctrl-C returns the best result so far.

    Args:
        model: From `nerode.wrap` or `nerode.load`, with one or two logits.
        against: What the network should accept: a built-in name such as `tomita3`, an automaton
            or its file, `re:PATTERN`, or a predicate on a word. It is used to find errors, and
            never to learn the automaton.
        data: Words of your own to test and learn from, as text or as sequences of symbols.
        method: `tolerant`; `counter`, for a one-counter machine; or a published method:
            `refinement`, `quantization`,
            `sampling`, `tree`, `kmeans` or `merging`.
        seconds: The time for learning and search together.
        seed: Seeds everything random.
        states: Picks the best automaton of at most this size from the curve.
        max_states: No larger automaton is built.
        max_memory_mb: How much the process may grow.
        max_queries: Most steps of the network, or words for a black box. Where this ends the run
            before `seconds` does, one seed gives the same result on a busy or an idle machine.
        progress: Called several times a second.

    Returns:
        The automaton and the evidence. Finding no disagreement does not prove that there is none.

    Raises:
        InputError: If the model is no acceptor, or an argument does not suit it.
    """
    _check_model(model, method)
    counts = {"states": states, "max_states": max_states, "max_memory_mb": max_memory_mb}
    _check_numbers(seconds, seed, {**counts, "max_queries": max_queries})
    if method == COUNTER and states is not None:
        raise InputError("--states picks among finite automata. Leave it out of --method counter.")
    # NumPy's numbers pass the checks, but a result that held them could not be saved.
    seed, max_states, max_memory_mb = int(seed), int(max_states), int(max_memory_mb)
    states, max_queries = (None if n is None else int(n) for n in (states, max_queries))
    seconds = float(seconds)
    settings = Settings(method, seed, seconds, states, max_states, max_memory_mb, max_queries)
    language = None if against is None else resolve_language(against, model.alphabet)
    examples = _encoded(model, data)
    oracle = oracle_for(model)
    if method in CLASSIC:
        load_classic(method)  # Its imports belong to start-up, not to its time or memory.
    # The matrices are small, and a pool of threads would spend longer waking than working.
    with threadpool_limits(1, "blas"):
        compile_kernel()
        effort = choose_effort(oracle, seconds, max_queries)
        oracle.budget = budget = Budget(
            seconds, max_queries=max_queries, max_states=max_states, max_bytes=max_memory_mb * 1e6
        )
        if callable(against) and language is not None:
            language = PacedLanguage(language, budget)
        kind = CounterExtractor if method == COUNTER else Extractor
        extractor = kind(oracle, settings, language, examples, effort)
        if progress is not None:
            budget.on_tick = lambda: progress(extractor.progress())
        with budget.catching_interrupts():
            return extractor.run()


def _check_model(model: Scorer, method: str) -> None:
    if not isinstance(model, Scorer):
        raise InputError(
            f"extract needs a model, not a {type(model).__name__}. Pass "
            "nerode.wrap(module, alphabet=...) or nerode.load(path, alphabet=...)."
        )
    if len(model.alphabet) > MAX_SYMBOLS:
        raise InputError(
            f"The model has {len(model.alphabet):,} symbols, and extraction takes {MAX_SYMBOLS:,} "
            "at most. Wrap a function that feeds it a smaller alphabet."
        )
    if method not in (DEFAULT, COUNTER, *CLASSIC):
        raise InputError(
            f"There is no method {method!r}. {did_you_mean(method, [DEFAULT, COUNTER, *CLASSIC])}"
        )
    if method in NEED_STATE:
        require(model, Recurrent, f"The method {method!r}, unlike {DEFAULT!r},")


def _check_numbers(seconds: float, seed: int, counts: dict[str, int | None]) -> None:
    if not isinstance(seconds, Real) or not 0 < seconds < math.inf:
        raise InputError(f"seconds is {seconds!r}. Give a finite number above 0.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    for name, value in counts.items():
        if value is not None and (not isinstance(value, Integral) or value < 1):
            raise InputError(f"{name} is {value!r}. Give a whole number, 1 or more.")


def _encoded(model: Scorer, data: Iterable[Word]) -> Sequence[IdWord]:
    if isinstance(data, str | os.PathLike):
        raise InputError(f"data takes a list of words. For one word, pass [{data!r}].")
    vocabulary, words = symbolic(model), set()
    for index, word in enumerate(data):
        try:
            words.add(tuple(vocabulary.encode(word)))
        except InputError as error:
            raise InputError(f"data[{index}]: {error}") from None
    return sorted(words, key=shortlex)
