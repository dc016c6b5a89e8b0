import re
from itertools import product

import numpy as np
import pytest
from moore_examples import Function
from set_weights import black_box
from trained_networks import trained

import nerode
from nerode.automata import DFA, CounterMachine
from nerode.base import Context
from nerode.capacity.theory import constructions
from nerode.extraction import Extraction, Status
from nerode.extraction.learners.counter import learner
from nerode.extraction.learners.counter.machines import MachineSearch
from nerode.report.page import render, report_of
from nerode.search.counting import CountingPattern, find_counting_patterns
from nerode.search.oracle import oracle_for

LIMITS = {"method": "counter", "max_queries": 1_000_000, "seconds": 600}


def words(alphabet, longest):
    short = ["".join(w) for length in range(longest + 1) for w in product(alphabet, repeat=length)]
    pairs = product(alphabet, alphabet, (99, 100, 101, 105, 200), ("", alphabet[0]))
    return short + [x * 100 + y * falls + tail for x, y, falls, tail in pairs]


def d(word):
    return word.count("a") - word.count("b")


def anbn(word):
    return word == "a" * (len(word) // 2) + "b" * (len(word) // 2)


def balanced(word):
    word = re.sub("[a-z]", "", word)
    while "()" in word:
        word = word.replace("()", "")
    return not word


@pytest.mark.parametrize(
    ("member", "states"),
    [
        (anbn, 3),
        (lambda word: d(word) == 0, 1),
        (lambda word: d(word) <= 0, 3),
        (lambda word: word.count("a") == 2 * word.count("b"), 5),
        (lambda word: word == "a" * (len(word) // 3) + "bb" * (len(word) // 3), 6),
        (lambda word: any(word.startswith("a" * n + "b" * n) for n in range(1, len(word))), 4),
    ],
)
def test_one_counter_languages_are_learned_from_verdicts_alone(member, states):
    oracle = oracle_for(black_box(lambda word: member("".join(word)), "ab"), Context())
    search = MachineSearch(oracle, np.random.default_rng(0), ())
    search.learn(find_counting_patterns(oracle))

    tested = words("ab", 8)
    assert list(map(search.best.accepts, tested)) == list(map(member, tested))
    assert search.best.size <= states


def test_the_parens_lstm_gives_the_bracket_machine_and_departs_from_it(shared_data, tmp_path):
    network = trained(shared_data, "parens_lstm")
    result = nerode.extract(network, against="parens", **LIMITS)

    tested = words("()q", 6)
    assert list(map(result.automaton.accepts, tested)) == list(map(balanced, tested))
    assert (result.status, result.automaton.size) == (Status.SETTLED, 2)
    assert result.departures and result.errors
    for found in result.departures:
        verdict = bool(network.logits([found.symbols]).argmax())
        assert found.network == verdict != result.automaton.accepts(found.symbols)
    rates = {
        it.depth: it.agreement.rate for it in result.by_depth if it.agreement.group == "accepted"
    }
    assert rates[8] > 0.9 > 0.1 > rates[256]
    assert "Fidelity by depth" in render(report_of(result))
    result.save(tmp_path)
    assert Extraction.load(tmp_path).to_dict() == result.to_dict()
    assert result.to_dict()["automaton"]["kind"] == "counter"
    assert CounterMachine.load(tmp_path / "result.json").accepts("(a)")


def test_an_lstm_trained_on_anbn_gives_its_machine():
    network = nerode.train("anbn", cell="lstm", hidden=16, examples=2000, epochs=25).model
    result = nerode.extract(network, against="re:a*b*", **LIMITS)

    tested = words("ab", 8)
    assert list(map(result.automaton.accepts, tested)) == list(map(anbn, tested))
    assert (result.against.same_automaton, result.against.difference) == (False, ("a",))
    ordinary = nerode.extract(network, **LIMITS | {"method": "tolerant"})
    assert ordinary.growing and ordinary.departures
    assert "--method counter" in ordinary.warnings[0]


def test_a_machine_cuts_text_as_its_model_does():
    model = nerode.wrap(lambda word: d(word) == 0, alphabet="a,b", tokenizer="words")

    machine = nerode.extract(model, **LIMITS | {"max_queries": 200_000}).automaton

    assert machine.kind == "counter"
    assert machine.accepts("a b b a") and not machine.accepts("a b a")


def test_an_exact_counter_has_no_departure_at_any_depth():
    result = nerode.extract(constructions.anbn_lstm(), **LIMITS)

    assert (result.departures, result.fidelity.overall.rate, result.counts_up_to) == ((), 1, 64)
    assert {row.agreement.rate for row in result.by_depth} == {1}


def test_a_tomita_network_has_no_counter_and_gives_its_dfa(shared_data):
    result = nerode.extract(trained(shared_data, "tomita4_lstm"), against="tomita4", **LIMITS)

    assert (result.status, result.settings.method) == (Status.NO_COUNTER, "counter")
    assert isinstance(result.automaton, DFA) and result.against.same_automaton
    assert result.warnings[0].startswith("No counter was found")


def test_counting_that_needs_two_counters_is_not_called_no_counter():
    model = black_box(lambda word: word == tuple(sorted("abc" * (len(word) // 3))), "abc")
    result = nerode.extract(model, **LIMITS | {"max_queries": 50_000})

    assert result.status is Status.NO_MACHINE


def test_a_search_that_is_cut_short_does_not_deny_a_counter():
    result = nerode.extract(constructions.anbn_lstm(), **LIMITS | {"max_queries": 50})

    assert result.status is Status.QUERY_LIMIT
    assert "there may be one" in result.warnings[0]


def test_the_ordinary_report_on_a_counting_network_points_to_this_method(shared_data):
    limits = LIMITS | {"method": "tolerant", "max_queries": 3_000_000}
    page = render(report_of(nerode.extract(trained(shared_data, "parens_lstm"), **limits)))

    assert "no finite automaton fits" in page
    assert "--method counter" in page


def test_a_machine_from_a_later_pattern_reports_and_tests_that_pattern(monkeypatch):
    def after_a_useless_one(oracle):
        return [CountingPattern((1,), (1,), reach=3), *find_counting_patterns(oracle)]

    monkeypatch.setattr(learner, "find_counting_patterns", after_a_useless_one)

    result = nerode.extract(constructions.anbn_lstm(), **LIMITS | {"max_queries": 300_000})

    assert (result.counting_pattern, result.counts_up_to) == ("'a'^n 'b'^m", 64)
    assert "accepted" in {row.agreement.group for row in result.by_depth}


def test_a_string_with_no_answer_is_left_out_of_the_fidelity_by_depth():
    def logit(word):
        return np.nan if len(word) > 100 else 1.0 if anbn("".join(word)) else -1.0

    result = nerode.extract(Function(logit, "ab"), **LIMITS | {"max_queries": 60_000})

    assert {row.agreement.rate for row in result.by_depth} == {1}
    assert max(row.depth for row in result.by_depth) < 256
