import json
import signal
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from set_weights import black_box, recurrent_model, state_dict
from small_networks import network
from typer.testing import CliRunner

import nerode
from nerode import DFA, InputError
from nerode.cli.app import app
from nerode.data.languages.regular import random_dfa, tomita
from nerode.models import ModelOptions, as_model
from nerode.search import floor
from nerode.workflows import Comparison
from nerode.workflows.comparison.pair import open_pair
from nerode.workflows.comparison.result import Difference
from nerode.workflows.comparison.view.page import findings

QUICK = {"seconds": 300, "max_queries": 4000}


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_the_first_difference_is_the_one_that_brute_force_finds(seed):
    first, second = random_dfa(4, 2, seed), random_dfa(4, 2, seed + 1)
    words = (word for size in range(9) for word in product(first.alphabet, repeat=size))
    expected = next(word for word in words if first.accepts(word) != second.accepts(word))

    found = nerode.compare(recurrent_model(first), recurrent_model(second), **QUICK)

    assert found.differences[0].symbols == expected
    assert found.differences[0].first == ("accepts" if first.accepts(expected) else "rejects")
    assert (found.automata.first, found.automata.second) == (first, second)


def test_the_order_of_symbols_and_neurons_makes_no_difference(tmp_path, monkeypatch):
    monkeypatch.setattr(floor, "_STEPPED", (500, 16, 1))
    dfa = tomita(4)
    weights = state_dict(dfa)
    order = torch.arange(len(weights["rnn.bias_ih_l0"])).flip(0)
    turned = {name: values[order] if "rnn" in name else values for name, values in weights.items()}
    for name in ("rnn.weight_hh_l0", "head.weight"):
        turned[name] = turned[name][:, order]
    turned["embed.weight"] = turned["embed.weight"].flip(0)
    other = nerode.wrap(turned, alphabet="1,0", nonlinearity="relu")

    found = nerode.compare(recurrent_model(dfa), other, max_queries=40_000)

    assert (found.status, found.differences) == ("no_difference_found", ())
    assert found.automata.difference is None
    assert len(found.matches) == len(order)
    for match in found.matches:
        assert match.second == f"layer0.h[{order[int(match.first[9:-1])]}]"
        assert match.correlation == pytest.approx(1, abs=1e-4)
    assert found.unrelated < 0.5
    found.save(tmp_path)
    assert Comparison.load(tmp_path) == found


def test_too_short_a_search_is_the_headline_and_chance_matches_are_not_counted():
    model = recurrent_model(tomita(4))

    found = nerode.compare(model, model, **QUICK)

    assert found.status == "undecided"
    assert findings(found)[0].headline.startswith("Too little was tested")
    assert "have a close match" in findings(found)[-1].headline
    assert "different strings" in findings(replace(found, unrelated=0.95))[-1].headline


def test_a_difference_that_only_the_users_data_shows_is_found():
    secret = tuple("abbabaabbbabaabbabbbaaab")
    plain, odd = black_box(lambda word: False, "ab"), black_box(lambda word: word == secret, "ab")

    found = nerode.compare(plain, odd, data=["ab", "".join(secret)], **QUICK)

    assert [one.symbols for one in found.differences] == [secret]
    assert found.on_data.rate == 0.5
    assert "black box" in " ".join(found.notes)


def test_classifiers_differ_where_their_best_classes_do():
    def counts(cap):
        return lambda word: [float(min(word.count("a"), cap) % 3 == it) for it in range(3)]

    first, second = (nerode.wrap(counts(cap), alphabet="a,b") for cap in (99, 4))

    found = nerode.compare(first, second, **QUICK)

    assert vars(found.differences[0]) == {"symbols": ("a",) * 5, "first": "2", "second": "1"}
    assert found.automata is None


@pytest.mark.parametrize("moment", ["Extracting the second automaton", "Matching neurons"])
def test_ctrl_c_between_the_searches_keeps_the_differences(moment):
    def press(stage):
        if stage == moment:
            signal.raise_signal(signal.SIGINT)

    first, second = (recurrent_model(tomita(number)) for number in (1, 4))

    found = nerode.compare(first, second, progress=press, **QUICK)

    assert (found.status, found.matches) == ("interrupted", ())
    assert found.differences or moment != "Matching neurons"  # The last second may find none.


def test_models_with_nothing_in_common_are_refused():
    binary = recurrent_model(tomita(1))
    three = nerode.wrap(lambda word: [0.0, 1.0, 2.0], alphabet="0,1")

    with pytest.raises(InputError, match="no input suits both"):
        nerode.compare(binary, recurrent_model(DFA("ab", [[0, 0]], [0])))
    with pytest.raises(InputError, match="2 answers and the second 3"):
        nerode.compare(binary, three)


def test_the_command_reports_both_automata_and_keeps_names_as_text(tmp_path, open_report):
    paths = [str(tmp_path / name) for name in ("<b>.safetensors", "other.safetensors")]
    for path, number in zip(paths, (1, 4), strict=True):
        save_file({k: v.contiguous() for k, v in state_dict(tomita(number)).items()}, path)
    reading = ["--alphabet", "0,1", "--nonlinearity", "relu", "--out", str(tmp_path / "out")]
    limits = ["--seconds", "300", "--max-queries", "4000", "--json"]

    ran = CliRunner().invoke(app, ["compare", *paths, *reading, *limits], catch_exceptions=False)

    assert json.loads(ran.stdout)["differences"][0] == {
        "symbols": ["0"],
        "first": "rejects",
        "second": "accepts",
    }
    visit = open_report(tmp_path / "out/report.html")
    visit.assert_sound()
    page = visit.page
    assert page.locator("svg.automaton").count() == 2
    assert "<b>.safetensors" in page.inner_text("h1")
    assert (tmp_path / "out/figures/first.pdf").read_bytes().startswith(b"%PDF")


def test_inputs_too_long_for_either_are_not_disagreements():
    def margin(word):
        return word.count("a") - 1.5

    first, second = (nerode.wrap(margin, "ab", max_length=it) for it in (20, 9))
    data = ["ab", "aab", "a" * 12]

    found = nerode.compare(first, second, data=data, seconds=300, max_queries=1500)

    assert (found.on_data.agreed, found.on_data.tested, found.differences) == (2, 2, ())
    assert any("none of that length: 1" in note for note in found.notes)


def test_taggers_do_not_differ_on_the_empty_string():
    ends_in_1 = [[0, 1], [0, 1]]
    machines = DFA("01", ends_in_1, [1]), DFA("01", [*ends_in_1, [0, 1]], [1, 2], 2)
    options = {"alphabet": "01", "nonlinearity": "relu", "task": "tagger"}

    found = nerode.compare(*(nerode.wrap(state_dict(it), **options) for it in machines), **QUICK)

    assert (found.differences, found.automata) == ((), None)


class TwoWayTagger(torch.nn.Module):
    """With `sign` 1 or -1, the two differ only on a symbol that has a b somewhere after it."""

    def __init__(self, sign):
        super().__init__()
        self.embed = torch.nn.Embedding.from_pretrained(torch.tensor([[0.0], [1.0]]))
        self.rnn = torch.nn.RNN(1, 2, nonlinearity="relu", batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(4, 2)
        for values in (*self.rnn.parameters(), *self.head.parameters()):
            values.data.zero_()
        self.rnn.weight_ih_l0_reverse.data[0] = self.rnn.weight_hh_l0_reverse.data[:, 0] = 1
        self.head.weight.data[1, 3], self.head.bias.data[0] = sign, 0.5

    def forward(self, ids):
        return self.head(self.rnn(self.embed(ids))[0])


def test_bidirectional_taggers_are_compared_at_every_position():
    first, second = (nerode.wrap(TwoWayTagger(it), "ab", task="tagger") for it in (1, -1))

    found = nerode.compare(first, second, data=["aa", "ba", "aba", "bba"], **QUICK)

    assert found.status == "different"
    assert found.differences[0] == Difference(("a", "b"), "1 0", "0 0")
    assert (found.on_data.agreed, found.on_data.tested) == (2, 4)
    assert nerode.compare(first, first, **QUICK).differences == ()


def test_a_large_output_does_not_pass_off_a_small_ones_difference_as_rounding():
    class Readout(torch.nn.Module):
        def __init__(self, shift):
            super().__init__()
            torch.manual_seed(0)
            self.rnn, self.head = torch.nn.RNN(3, 4, batch_first=True), torch.nn.Linear(4, 2)
            self.head.bias.data = torch.tensor([1e5, shift])

        def forward(self, x):
            return self.head(self.rnn(x)[0][:, -1])

    first, second = (nerode.wrap(Readout(it), task="regression") for it in (0.0, 1.0))

    assert nerode.compare(first, second, seconds=0.3).status == "different"


class Successor(torch.nn.Module):
    """Predicts `following[symbol]` after each symbol, whatever the order of its alphabet."""

    def __init__(self, alphabet, following):
        super().__init__()
        self.embed = torch.nn.Embedding.from_pretrained(torch.eye(3))
        self.rnn = torch.nn.RNN(3, 3, batch_first=True, bias=False)
        self.head = torch.nn.Linear(3, 3)
        self.rnn.weight_ih_l0.data, self.rnn.weight_hh_l0.data = torch.eye(3), torch.zeros(3, 3)
        self.head.weight.data = torch.eye(3)[:, [alphabet.index(following[it]) for it in alphabet]]
        self.head.bias.data = torch.eye(3)[alphabet.index("a")] / 4

    def forward(self, ids):
        return self.head(self.rnn(self.embed(ids))[0])


def test_language_models_are_compared_by_symbol_and_not_by_output():
    cycle = {"a": "b", "b": "c", "c": "a"}
    first, reordered, other = (
        nerode.wrap(Successor(alphabet, following), alphabet, task="language_model")
        for alphabet, following in [("abc", cycle), ("cab", cycle), ("cab", cycle | {"c": "c"})]
    )

    assert nerode.compare(first, reordered, **QUICK).differences == ()
    assert nerode.compare(first, other, **QUICK).differences == (Difference(("c",), "a", "c"),)


def labeled(model, *labels):
    model.info = model.info.replace(task="classifier", labels=labels)
    return model


def test_labels_in_the_other_order_give_the_same_automaton():
    first = labeled(recurrent_model(tomita(4)), "neg", "pos")
    second = labeled(recurrent_model(~tomita(4)), "pos", "neg")

    found = nerode.compare(first, second, **QUICK)

    assert (found.differences, found.automata.difference) == ((), None)


@pytest.mark.parametrize("order", [[1, 0], [1, 2, 0]])
def test_the_outputs_of_real_valued_classifiers_are_matched_by_label(order):
    outputs = len(order) if len(order) > 2 else 1
    built, names = network(input="real", outputs=outputs), "abc"[: len(order)]
    first = labeled(as_model(built, None), *names)
    for values in built.head[-1].parameters():
        values.data = values.data[order] if outputs > 1 else -values.data
    second = labeled(as_model(built, None), *(names[at] for at in order))

    found = nerode.compare(first, second, seconds=0.3)

    assert (found.status, found.agreement) == ("no_difference_found", 1)
    assert np.allclose(*found.traces, atol=1e-5)


def test_regressions_with_an_output_at_each_step_are_compared_at_each():
    class TwoWay(torch.nn.Module):
        def __init__(self, scale):
            super().__init__()
            torch.manual_seed(0)
            self.rnn = torch.nn.RNN(3, 4, batch_first=True, bidirectional=True)
            self.head = torch.nn.Linear(8, 1)
            self.rnn.weight_hh_l0_reverse.data *= scale

        def forward(self, x):
            return self.head(self.rnn(x)[0])

    first, second = (nerode.wrap(TwoWay(it), task="regression") for it in (1.0, -1.0))

    found = nerode.compare(first, second, seconds=0.3)

    assert (found.status, found.each_step) == ("different", True)
    assert np.abs(np.subtract(*found.traces)).max() == pytest.approx(found.outputs[0].largest, 1e-3)
    assert nerode.compare(first, first, seconds=0.3).status == "no_difference_found"


def test_a_model_that_reads_no_short_strings_is_refused_as_in_any_search():
    free, fixed = (nerode.wrap(lambda word: word.count("a") - 1.5, "ab") for _ in range(2))
    fixed.info = fixed.info.replace(min_length=6, max_length=6, task="classifier")
    free.vocabulary = nerode.base.Vocabulary.of("abc")  # So that no automaton is extracted.

    with pytest.raises(InputError, match="none of under 6 symbols"):
        nerode.compare(free, fixed, **QUICK)


def test_only_a_folder_that_records_its_alphabet_goes_without_the_given_one(tmp_path):
    (bare := tmp_path / "bare").mkdir()
    for path in (tmp_path / "a.safetensors", bare / "model.safetensors"):
        save_file(state_dict(tomita(4)), path)
    recurrent_model(tomita(4)).save(tmp_path / "stored")
    options = ModelOptions(alphabet="x,y", nonlinearity="relu")

    def alphabet(other):
        return open_pair([str(tmp_path / "a.safetensors"), str(other)], options)[1].alphabet

    assert alphabet(bare) == ("x", "y")
    assert alphabet(tmp_path / "stored") == alphabet(tmp_path / "stored/model.json") == ("0", "1")


def test_differences_in_tags_are_confirmed_on_the_users_own_models():
    first, second = (nerode.wrap(TwoWayTagger(1), "ab", task="tagger") for _ in range(2))
    second.network.head[-1].weight.neg_()  # As if the conversion were wrong.

    assert nerode.compare(first, second, **QUICK).differences == ()


def test_a_class_that_is_ruled_out_is_no_overflow():
    def classifier(third):
        built = network(input="real", input_size=2, outputs=3)
        built.head[-1].bias.data[2] = third
        return as_model(built, None, task="classifier")

    ruled_out, data = classifier(-np.inf), list(np.ones((4, 5, 2), np.float32))

    same, other = (nerode.compare(ruled_out, it, data=data) for it in (ruled_out, classifier(50)))

    assert (same.status, same.inputs, same.agreement) == ("no_difference_found", 4, 1)
    assert (other.status, other.not_finite, other.agreement) == ("different", 0, 0)


@pytest.mark.parametrize("more", [[], [-np.inf]])
def test_functions_that_rule_out_each_others_class_differ(more):
    first = nerode.wrap(lambda word: [0, -np.inf, *more], "ab")
    second = nerode.wrap(lambda word: [-np.inf, 0, *more], "ab")

    found = nerode.compare(first, second, **QUICK)

    assert (found.status, found.differences[0].symbols) == ("different", ())


def test_a_study_rests_nothing_on_an_undecided_comparison():
    found = nerode.compare(black_box(bool, "ab"), black_box(bool, "ab"), max_queries=200)

    assert found.status == "undecided" and not found.outcome().converged
