import numpy as np
import pytest
import torch
from moore_examples import LIMITS, SUM_MOD_4, Function, recurrent_classifier

import nerode
from nerode.automata import WFA
from nerode.core import ModelInfo
from nerode.extraction import Status


def random_wfa(states):
    rng = np.random.default_rng(states)
    turns = [np.linalg.qr(rng.normal(size=(states, states)))[0] for _ in "ab"]
    return WFA("ab", rng.normal(size=states), turns, rng.normal(size=states))


def test_a_rational_function_gives_its_rank_and_its_weights_far_beyond_the_block():
    wfa = random_wfa(5)

    result = nerode.extract(Function(wfa.weight, "ab", "regression"), **LIMITS)

    assert (result.automaton.size, result.status, result.departures) == (5, Status.SETTLED, ())
    assert result.singular_values[5] < 1e-5 * result.singular_values[4]
    assert result.by_rank[4].error < 1e-3 * result.by_rank[3].error
    assert result.automaton.weight("abb" * 100) == pytest.approx(wfa.weight("abb" * 100), abs=1e-3)
    assert result.fidelity.overall.automaton < 1e-3 * result.fidelity.overall.baseline


def test_held_out_error_keeps_noise_out_of_the_rank():
    def noisy(word):
        return word.count("a") + 0.01 * np.sin(1e3 * int("0" + "".join(word), 12) ** 0.1)

    result = nerode.extract(Function(noisy, "ab", "regression"), max_queries=20_000, **LIMITS)

    assert result.automaton.size == 2
    assert result.by_rank[-1].rank >= 8


def test_a_number_counts_outputs_even_where_labels_are_digits():
    model = Function(lambda word: [len(word), -1.0, 7.0], "ab", "regression")
    model.info = ModelInfo(task="regression", labels=("1", "2", "3"))

    by_number, by_label = (nerode.extract(model, logit=it, max_queries=20_000) for it in (2, "2"))

    assert by_number.automaton.weight("ab") == pytest.approx(7)
    assert by_label.automaton.weight("ab") == pytest.approx(-1)


def test_any_logit_of_a_classifier_can_be_followed():
    model = recurrent_classifier(SUM_MOD_4)

    result = nerode.extract(model, logit=2, **LIMITS)

    assert (result.automaton.size, result.follows) == (4, "the network's output 2")
    for word in ("", "2", "0121", "1" * 50):
        assert result.automaton.weight(word) == pytest.approx(
            model.logits([word])[0, 2].item(), abs=1e-3
        )


def test_too_few_states_leave_departures_with_both_values():
    wfa = random_wfa(5)
    model = Function(wfa.weight, "ab", "regression")

    result = nerode.extract(model, states=2, max_queries=20_000, **LIMITS)

    assert result.automaton.size <= 2
    assert "fits poorly" in result.warnings[0]
    lengths = [len(one.symbols) for one in result.departures]
    assert lengths == sorted(lengths) != []
    for one in result.departures:
        assert one.network == pytest.approx(wfa.weight(one.symbols), abs=1e-5)
        assert one.automaton == pytest.approx(result.automaton.weight(one.symbols))


@pytest.mark.parametrize("constant", [0.0, -3.0])
def test_a_constant_needs_one_state(constant):
    class Constant(Function):
        def score(self, inputs):
            return torch.full((len(inputs), 1), constant)

    result = nerode.extract(Constant(lambda word: 0, "a", "regression"), **LIMITS)

    assert (result.automaton.size, result.departures, result.warnings) == (1, (), ())
    assert result.automaton.weight("aaa") == pytest.approx(constant)
