import zlib

import pytest
from set_weights import black_box, recurrent_model
from small_networks import layer, model
from trained_networks import trained

import nerode
from nerode import DFA, InputError
from nerode.base import Context
from nerode.capacity import Capacity, Status, analyze, find_counters
from nerode.capacity.result import Attack
from nerode.capacity.theory import constructions
from nerode.capacity.view.findings import findings
from nerode.core.stepper import TorchStepper
from nerode.search.counting import find_counting_patterns
from nerode.search.oracle import oracle_for


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("anbn_lstm", "layer0.c[0]"),
        ("anbn_qrnn_d2", "layer0.c[0]"),
        ("prefix_two_qrnns", "layer1.c[0]"),
    ],
)
def test_only_the_cell_whose_value_is_read_is_a_counter(name, unit):
    (counter,) = find_counters(getattr(constructions, name)())

    assert (counter.unit, counter.increments) == (unit, {"a": 1, "b": -1})
    assert counter.clamped_changes > 0.4


def test_a_network_with_hard_gates_equals_its_limit(tmp_path):
    result = analyze(constructions.anbn_lstm(), against="anbn")

    assert (result.space, result.rational, result.status) == ("logarithmic", False, "complete")
    assert {gate.saturated for gate in result.saturation.gates} == {1}
    assert {row.rate for row in (*result.saturation.agreement, *result.against.accuracy)} == {1}
    assert result.against.first_error_length is None
    assert result.growing == ("layer0.c[1]", "layer0.c[2]")
    result.save(tmp_path)
    assert Capacity.load(tmp_path) == result


def test_the_suffix_attack_fools_one_qrnn_layer_and_not_two():
    one = analyze(constructions.anbn_qrnn_d2(), against="anbn_prefix")
    two = analyze(constructions.prefix_two_qrnns())

    assert {(it.saturated_same, it.language) for it in one.attacks} == {(True, (True, False))}
    assert {(it.saturated_same, it.network) for it in two.attacks} == {(False, (True, False))}
    assert one.against.first_error_length == 0


def test_the_parens_lstm_counts_brackets_and_not_letters(shared_data):
    network = trained(shared_data, "parens_lstm")
    result = analyze(network, against="parens")

    assert result.counters
    for counter in result.counters:
        steps = dict(counter.increments)
        assert steps.pop("(") * steps.pop(")") < -0.6
        assert max(map(abs, steps.values())) < 0.3
    error = result.against.errors[0]
    assert (network.logits([error.symbols]).argmax() == 1) == error.network
    assert result.ranks.counts[-1] > result.ranks.counts[-2]


def test_cells_that_grow_but_decide_nothing_are_no_counters(shared_data):
    result = analyze(trained(shared_data, "tomita4_lstm"))

    assert result.growing
    assert (result.counters, result.counting, result.ranks.counts[-1]) == ((), None, 3)


@pytest.mark.parametrize(
    "name", ["tomita3_gru", "tomita3_flawed_gru", "tomita7_gru", "rand10_gru", "rand30_gru"]
)
def test_a_network_for_a_regular_language_has_no_staircase(shared_data, name):
    assert find_counting_patterns(oracle_for(trained(shared_data, name), Context())) == []


def test_parity_that_fails_on_long_strings_is_not_counting():
    def parity(word):
        return bool(len(word) % 2 if len(word) < 45 else zlib.crc32("".join(word).encode()) % 2)

    assert analyze(black_box(parity, "ab")).counts is False


def test_counting_modulo_a_large_number_is_not_counting():
    cycle = DFA("ab", [[(state + 1) % 13, (state - 1) % 13] for state in range(13)], [0])

    assert find_counting_patterns(oracle_for(recurrent_model(cycle), Context())) == []


def test_a_black_box_is_measured_by_its_verdicts_alone():
    result = analyze(black_box(lambda w: w == tuple(sorted("abc" * (len(w) // 3))), "abc"))

    assert (result.status, result.space, result.saturation) == (Status.PARTIAL, None, None)
    assert (result.counting.pattern, result.counting.reach) == ("'a'^n 'b'^n 'c'^m", 64)
    assert "cannot be stepped" in result.warnings[0]


def test_a_classifier_is_measured_for_saturation_alone():
    result = analyze(model(layer("gru"), outputs=3))

    assert (result.status, result.space, result.ranks) == (Status.PARTIAL, "constant", None)
    assert result.saturation.finite
    assert "3 outputs" in result._repr_html_()


def test_one_seed_gives_one_result():
    network = model(layer("lstm"))

    assert analyze(network, seed=3) == analyze(network, seed=3)


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (lambda: model(input="real"), {}, "no alphabet"),
        (lambda: model(layer("rnn_relu"), outputs=3), {}, "3 outputs"),
        (model, {"against": "tomita1"}, "alphabets differ"),
        (model, {"seed": -1}, "seed"),
        (lambda: nerode.nn.GRU(2, 2), {}, "nerode.wrap"),
    ],
)
def test_what_cannot_be_analyzed_is_refused(build, arguments, message):
    with pytest.raises(InputError, match=message):
        analyze(build(), **arguments)


@pytest.mark.parametrize(("symbols", "said"), [(28, False), (29, True)])
def test_no_counter_says_when_some_symbols_were_not_tried(symbols, said):
    alphabet = tuple(map(str, range(symbols)))
    result = Capacity("unknown", None, None, alphabet=alphabet, counts=False)

    assert ("ends of its alphabet" in findings(result)[1].detail) == said


def test_an_attack_that_the_language_ignores_says_so_even_if_the_network_errs():
    attack = Attack(("(", ")"), 32, (False, False), (True, True), None)

    detail = findings(Capacity("unknown", None, None, attacks=(attack,)))[1].detail

    assert "Nor does the language. The network is wrong" in detail


@pytest.mark.parametrize(("longest", "reach"), [(6, None), (19, 9), (40, 20)])
def test_a_network_is_not_stepped_past_its_longest_input(monkeypatch, longest, reach):
    decoder = dict.fromkeys(constructions._FAULTS, -1.0) | {"1": 0.5}
    units = {**constructions._LSTM, "clock": {}}
    network = constructions._build("lstm", [units], decoder, constructions.SCALE)
    network.info = network.info.replace(max_length=longest)
    step, lengths = network.step, set()

    def timed(states, x):
        states = step(states, x)
        lengths.update(states[:, network.layout["layer0.c"]][:, -1].round().tolist())
        return states

    monkeypatch.setattr(network, "step", timed)
    # The test for counters pushes each growing unit, which must not put the clock forward.
    monkeypatch.setattr("nerode.search.counter_units._DISPLACEMENT", -4)
    monkeypatch.setattr(network, "stepper", lambda: TorchStepper(network))

    result = analyze(network, against="anbn")

    assert max(lengths) == longest
    if reach is None:
        assert result.counts is None and "at most 6 symbols" in result.warnings[0]
    else:
        assert result.counting.reach == result.counting.tried == reach
        assert [it.unit for it in result.counters] == ["layer0.c[0]"]


@pytest.mark.parametrize("steps", [False, True])
def test_a_model_too_short_for_a_prefix_and_a_suffix_gets_no_hankel_rank(steps):
    network = constructions.anbn_lstm() if steps else nerode.wrap(lambda word: "b" in word, "ab")
    network.info = network.info.replace(max_length=1)

    result = analyze(network)

    assert result.ranks is None
    assert "hankel_rank" not in result.outcome().metrics
    assert "too few to show counting" in result.warnings[-1]
    assert findings(result)


@pytest.mark.parametrize("cell", ["mamba", "deltanet"])
def test_a_linear_cell_has_a_spectrum_whatever_its_outputs(cell):
    result = analyze(model(layer(cell), outputs=3))

    assert len(result.spectra) == 1 and "need an acceptor" in " ".join(result.warnings)


def test_a_regression_has_no_language_to_rank():
    tested = model(outputs=1)
    tested.info = tested.info.replace(task="regression")

    result = analyze(tested)

    assert result.ranks is None and result.saturation


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_longest_input_of_zero_is_not_taken_for_no_limit(outputs):
    tested = model(outputs=outputs)
    tested.info = tested.info.replace(max_length=0)

    with pytest.raises(InputError, match="--max-length 0"):
        analyze(tested)


def test_typical_inputs_may_be_a_data_frame():
    pandas = pytest.importorskip("pandas")
    words = [f"{number:b}".replace("0", "a").replace("1", "b") * 8 for number in range(64, 164)]

    listed, framed = (
        analyze(constructions.anbn_lstm(), measure="saturation", inputs=it)
        for it in (words, pandas.DataFrame({"text": words}))
    )

    assert "Saturation was measured on the beginnings of your inputs." in framed.notes
    assert framed.saturation == listed.saturation


def test_a_tagger_that_looks_ahead_is_not_judged_by_its_last_tags():
    tagger = model(layer(bidirectional=True))
    tagger.info = tagger.info.replace(task="tagger")

    with pytest.raises(InputError, match="only the last tag"):
        analyze(tagger, against="re:[ab]*a")


@pytest.mark.parametrize(
    ("change", "covered"),
    [
        ({"equations": {"reset_before": True}}, True),
        ({"equations": {"clip": 1.0}}, False),
        ({"input_activation": "relu"}, False),
    ],
)
def test_the_hierarchy_and_the_verdict_cover_the_same_cells(change, covered):
    result = analyze(model(layer(**change)), against="re:[ab]*a", measure="nothing")

    assert (result.space is not None, result.possible is not None) == (covered, covered)
