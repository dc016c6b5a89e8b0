import numpy as np
import pytest
from moore_examples import (
    LIMITS,
    SUM_MOD_4,
    Function,
    black_classifier,
    random_moore,
    recurrent_classifier,
)
from trained_networks import trained

import nerode
from nerode import InputError
from nerode.automata import Mealy, Moore
from nerode.extraction import Status
from nerode.search import all_words

LONG_RUN = ("1",) * 15


def test_a_hand_set_network_gives_its_machine_back():
    machine = random_moore(30, "abc", 5, seed=1)

    result = nerode.extract(recurrent_classifier(machine), against=machine, **LIMITS)

    assert (result.automaton, result.automaton.size) == (machine, 30)
    assert (result.status, result.departures, result.errors) == (Status.SETTLED, (), ())
    assert result.against.same_automaton
    assert result.fidelity.overall.baseline < 0.5 < result.fidelity.overall.automaton == 1


def test_a_plain_function_gives_even_a_class_that_one_word_has():
    def scores(word):
        label = 2 if word == "abbaba" else len(word) % 2
        return [label == it for it in range(3)]

    machine = nerode.extract(nerode.wrap(scores, "ab"), **LIMITS).automaton

    assert machine.size == 9
    assert [machine.output(word) for word in ("abbaba", "abbabb", "abbabaa")] == [2, 0, 1]


def test_a_flaw_on_long_words_is_a_shrunk_departure_and_no_state():
    model = black_classifier(lambda w: 0 if w[-15:] == LONG_RUN else SUM_MOD_4.output(w), "012", 4)

    result = nerode.extract(model, against=SUM_MOD_4, **LIMITS)

    assert result.automaton == SUM_MOD_4
    first = result.errors[0]
    assert (first.symbols, first.network, first.automaton) == (LONG_RUN, 0, 3)
    assert result.departures == result.errors


def test_errors_against_another_machine_are_real_and_shortest_first(tmp_path):
    other = Moore("210", np.roll(SUM_MOD_4.table, 1, axis=0)[:, ::-1], range(4), initial=1)
    other.to_mealy().save(tmp_path / "other.dot")

    result = nerode.extract(
        recurrent_classifier(SUM_MOD_4), against=tmp_path / "other.dot", **LIMITS
    )

    assert result.departures == ()
    assert result.errors[0].symbols == result.against.difference
    for error in result.errors:
        assert error.network == SUM_MOD_4.output(error.symbols)
        assert error.automaton == other.output(error.symbols) != error.network


def test_outputs_that_the_model_lacks_are_refused():
    with pytest.raises(InputError, match="has the outputs 'x'"):
        nerode.extract(recurrent_classifier(SUM_MOD_4), against=Mealy("012", [[0] * 3], ["xxx"]))


def test_a_smaller_machine_is_the_best_of_its_size_and_its_fidelity_is_true():
    def label(word):
        return 2 if word[-3:] == ("a",) * 3 else int(word[-1:] == ("a",))

    result = nerode.extract(black_classifier(label, "ab", 3), states=2, **LIMITS)

    assert result.automaton == Moore("ab", [[1, 0], [1, 0]], [0, 1])
    assert result.departures[0].symbols == ("a",) * 3
    long = next(it for it in result.fidelity.parts if "of 20 symbols" in it.inputs)
    assert long.low < 7 / 8 < long.high
    assert long.baseline > long.automaton  # It sees the last three symbols.


def test_fewer_states_than_the_network_has_drop_its_rarest_ones():
    # No single new state beats a constant, so the machine cannot be grown from one.
    def label(word):
        return 2 if word == tuple("abba") else int(len(word) % 5 == 4)

    result = nerode.extract(black_classifier(label, "ab", 3), states=6, **LIMITS)

    assert result.automaton.size <= 6
    for word in all_words("ab", 9):
        assert result.automaton.output(word) == label(word) or len(word) == 4


def test_the_curve_has_the_sizes_below_the_network_s_own():
    result = nerode.extract(recurrent_classifier(random_moore(12, "ab", 5, seed=0)), **LIMITS)

    assert {1, 4, 5, 6, 12} < {point.states for point in result.curve}


def test_noise_that_fills_the_table_is_no_reason_to_raise_the_limit_on_states(shared_data):
    result = nerode.extract(trained(shared_data, "rand30_gru"), kind="moore", **LIMITS)

    assert (result.automaton.size, result.status, result.remedy) == (30, Status.SETTLED, None)


def test_the_limit_on_states_holds_and_is_named():
    model = recurrent_classifier(random_moore(12, "ab", 5, seed=0))

    result = nerode.extract(model, max_states=2, **LIMITS)

    assert (result.status, result.automaton.size <= 2) == (Status.STATE_LIMIT, True)
    assert "fits poorly" in result.warnings[0]


def test_words_without_an_answer_are_counted_and_not_judged():
    def scores(word):
        return np.eye(5)[len(word) % 2] * (np.nan if len(word) == 20 else 1)

    result = nerode.extract(Function(scores, "ab"), **LIMITS)

    assert (result.automaton.size, result.departures) == (2, ())
    assert "NaN" in result.warnings[0]


def test_a_trained_tagger_gives_its_machine_with_its_own_tags(tmp_path):
    machine = Moore("ab", [[1, 0], [1, 2], [1, 0]], ["O", "B", "I"], tags=True)
    words = np.random.default_rng(0).choice(["a", "b"], (300, 8)).tolist()
    rows = ("".join(map("{}\t{}\n".format, word, machine.run(word))) for word in words)
    (tmp_path / "tags.tsv").write_text("\n".join(rows))
    model = nerode.train(tmp_path / "tags.tsv", hidden=16, epochs=25, learning_rate=0.02).model

    result = nerode.extract(model, against=machine.to_mealy(), **LIMITS)

    assert (result.automaton, result.automaton.size) == (machine, 3)
    assert result.against.same_automaton
    assert result.fidelity.overall.automaton > 0.99


def test_a_machine_to_judge_by_asks_for_a_moore_machine_of_two_classes(tmp_path):
    machine = random_moore(4, "ab", 2, seed=1)
    machine.save(tmp_path / "machine.json")

    model = recurrent_classifier(machine)
    result = nerode.extract(model, against=tmp_path / "machine.json", **LIMITS)

    assert result.automaton == machine and result.against.same_automaton
