"""Extraction as a check, and the search that every kind gets."""

import numpy as np
import pytest
from moore_examples import SUM_MOD_4, Function, black_classifier
from provable import HAS_A, acceptor
from set_weights import black_box, recurrent_model

import nerode
from nerode import DFA
from nerode.base import ExitStatus, context
from nerode.data import resolve_language
from nerode.extraction import Extraction, Status
from nerode.report import report_of

TOMITA4 = resolve_language("tomita4").dfa


def check(model, against=TOMITA4, **options):
    return nerode.extract(model, against=against, fail_on_error=True, **options)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when it is read, or when a test adds to it."""
    now = [0.0]

    def perf_counter():
        now[0] += 1e-6
        return now[0]

    monkeypatch.setattr(context.time, "perf_counter", perf_counter)
    return now


def slow(accepts, seconds, clock):
    def timed(word):
        clock[0] += seconds
        return accepts(word)

    return black_box(timed, "01")


def test_a_right_network_passes_with_the_queries_that_a_short_check_suggests(tmp_path):
    model = recurrent_model(TOMITA4)
    short = check(model, max_queries=1000)
    assert (short.passed, short.exit_status()) == (None, ExitStatus.UNDECIDED)
    assert f"--max-queries {short.floor.sufficient_queries}" in short.remedy

    full = check(model, max_queries=short.floor.sufficient_queries)
    full.save(tmp_path)

    assert (full.passed, full.exit_status(), full.remedy) == (True, ExitStatus.OK, None)
    assert Extraction.load(tmp_path).passed


def test_an_error_fails_a_check_below_the_floor():
    result = check(recurrent_model(TOMITA4), "tomita3", max_queries=3000)

    assert not result.floor.reached
    assert (result.passed, result.exit_status()) == (False, ExitStatus.FAILED)


def test_a_limit_on_queries_alone_means_no_clock(clock):
    result = nerode.extract(slow(TOMITA4.accepts, 1.0, clock), max_queries=2000)

    assert result.settings.seconds is None and result.seconds > 100
    assert result.search_stopped_by is Status.QUERY_LIMIT


def test_a_check_without_limits_runs_past_the_default_time_to_reach_the_floor(clock):
    model = slow(TOMITA4.accepts, 1e-3, clock)

    own_limit, default = check(model, seconds=10), check(model)

    assert own_limit.passed is None and own_limit.seconds < 11
    assert default.passed and 11 < default.seconds < 121


def test_a_slow_black_box_that_guesses_on_long_strings_gets_no_verdict(clock):
    def parity_up_to_five(word):
        return (word.count("1") if len(word) <= 5 else hash(tuple(map(ord, word))) // 7) % 2 == 0

    result = check(slow(parity_up_to_five, 0.15, clock), "re:0*(10*10*)*")

    assert result.passed is not True and result.seconds < 12
    assert report_of(result).findings[0].headline.startswith("Too little was tested")


def test_a_moore_machine_is_checked_against_the_same_floor():
    model = black_classifier(SUM_MOD_4.output, "012", 4)

    assert check(model, SUM_MOD_4, max_queries=10_000).passed is None
    assert check(model, SUM_MOD_4, max_queries=200_000).passed


def drifted(word):
    return word[-40:] == ("a",) * 40


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("moore", lambda word: 8 * np.eye(5)[4 if drifted(word) else len(word) % 2]),
        ("wfa", lambda word: word.count("b") + 9.0 * drifted(word)),
        ("pdfa", lambda word: np.log([0.1, 0.8, 0.1] if drifted(word) else [0.4, 0.4, 0.2])),
    ],
)
def test_every_kind_finds_and_shrinks_a_drift_that_sampling_misses(kind, function):
    result = nerode.extract(Function(function, "ab"), kind=kind, max_queries=60_000)

    first = result.departures[0]
    assert (first.symbols, first.found_by) == (("a",) * 40, "pumping")
    assert first.network != first.automaton
    assert result.checked_up_to >= 8


def test_data_may_be_a_path(tmp_path):
    word = "0110" * 10
    (tmp_path / "mine.txt").write_text(f"01\n{word}\n")
    model = recurrent_model(TOMITA4 - DFA.from_regex(word, "01"))

    for path in (tmp_path / "mine.txt", str(tmp_path / "mine.txt")):
        result = check(model, data=path, max_queries=5000)
        assert "".join(result.errors[0].symbols) == word


def test_a_model_with_a_longest_input_is_measured_and_searched_up_to_that():
    model = nerode.wrap(lambda word: TOMITA4.accepts(word) - 0.5, "01", max_length=30)

    result = nerode.extract(model, max_queries=100_000)

    assert result.longest_tested == 30
    assert report_of(result).findings[0].headline.startswith("The network follows an automaton")


def test_an_empty_string_that_the_model_cannot_score_does_not_decide_a_proved_check(quick_proofs):
    model = acceptor(HAS_A)
    model.info = model.info.replace(judges_empty=False)

    result = check(model, "re:(b*a[ab]*)?", max_queries=10_000_000)

    assert result.proof and result.against.same_automaton
    assert result.passed
