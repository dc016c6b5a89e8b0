"""Ablation and steering inside a network."""

import math

import numpy as np
import pytest
import small_networks as small
import torch

import nerode
from nerode import InputError
from nerode.core import Edit, Traceable, Vocabulary
from nerode.models.network_model import as_model
from nerode.models.seq2seq.architecture import TokenRows, TransducerArchitecture
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import as_transducer
from nerode.neurons.ablation.curves import ablate
from nerode.neurons.ablation.measures import measure_for
from nerode.neurons.ablation.outputs import Outputs
from nerode.neurons.ablation.steering import steer

AB = Vocabulary.of("ab")
TEXTS = ["abba", "", "b", "aab", "babab", "bb"]
UNITS = [("layer0.h", index) for index in range(4)]


def language_model(network):
    return as_model(network, AB, task="language_model")


def lstm(**settings):
    return small.network(small.layer("lstm"), outputs=3, **settings)


def perplexity(model):
    """Scores each prefix by itself. The third output ends a line."""
    nats = [
        -model.logits([text[:at]])[0].log_softmax(0)["ab$".index(symbol)].item()
        for text in TEXTS
        for at, symbol in enumerate(text + "$")
    ]
    return math.exp(np.mean(nats))


@pytest.fixture(scope="module")
def last_symbol():
    """Says yes after an a. Only unit 2 takes part."""
    network = small.network(small.layer("rnn_tanh"), input="one_hot", outputs=1)
    with torch.no_grad():
        for weights in network.parameters():
            weights.zero_()
        network.cells["layer0"].weight_ih[2] = torch.tensor([3.0, -3.0])
        network.head[0].weight[0, 2] = 5
    return as_model(network, AB, task="classifier", labels=["no", "yes"])


@pytest.fixture(scope="module")
def translator():
    words = Vocabulary(("u", "v", "w", "x", "<unk>"), "words", "<unk>")
    tokens = TokenRows(symbols=5)
    shape = {"cell": "lstm", "hidden": 4, "embedding_size": 4, "attention": True}
    network = build_network(TransducerArchitecture(source=tokens, target=tokens, **shape))
    with torch.no_grad():
        for weights in network.parameters():
            weights.normal_(0, 1.5, generator=network.generator)
    return as_transducer(network, words, words)


def test_accuracy_falls_only_when_the_unit_in_use_is_reached(last_symbol):
    measure = measure_for(last_symbol, ["a", "ba", "ab", "bba"], [1, 1, 0, 1])

    result = ablate(measure, UNITS, np.array([2, 0, 1, 3]), [1, 3, 4])

    assert (result.metric, result.counts) == ("accuracy", (0, 1, 3, 4))
    assert (result.top, result.bottom) == ((1, 0.25, 0.25, 0.25), (1, 1, 1, 0.25))


def test_without_labels_a_model_is_held_to_its_own_answers(last_symbol):
    measure = measure_for(last_symbol, ["a", ["a", "b"], np.array([1]), [1, 1]])

    result = ablate(measure, UNITS, np.array([2, 0, 1, 3]), [1], bottom=False)

    assert (result.metric, result.top, result.bottom) == ("agreement", (1, 0.75), ())


@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize("on", ["both", "output", "recurrence"])
def test_ablating_a_unit_equals_cutting_the_weights_that_read_it(on, start):
    network = lstm(start=start)
    measure = measure_for(language_model(network), TEXTS)
    intact = perplexity(language_model(network))

    result = ablate(measure, UNITS, np.array([1, 3, 0, 2]), [2], on=on)

    with torch.no_grad():
        if on != "output":
            network.cells["layer0"].weight_hh[:, [1, 3]] = 0
        if on != "recurrence":
            network.head[0].weight[:, [1, 3]] = 0
    cut = perplexity(language_model(network))
    assert result.metric == "perplexity" and abs(cut - intact) > 1e-3
    assert result.top == pytest.approx((intact, cut), rel=1e-5)
    assert ("see their true values" in result.experiment) == (on != "both")


@pytest.mark.parametrize("bias", [1e30, math.inf, math.nan])
def test_a_perplexity_that_overflows_is_still_a_number(bias):
    network = lstm()
    with torch.no_grad():
        network.head[0].bias[0] = bias

    assert 1e300 < measure_for(language_model(network), TEXTS)() < math.inf


def test_the_experiment_says_whether_c_is_clamped_and_that_changes_the_result():
    measure = measure_for(language_model(lstm()), TEXTS)

    free, held = (
        ablate(measure, UNITS, np.arange(4), [2], on="recurrence", cells=cells)
        for cells in (False, True)
    )

    both = [Edit.clamp(site, [0, 1], on="recurrence") for site in ("layer0.h", "layer0.c")]
    assert held.top[1] == measure(both) != free.top[1]
    assert "is not clamped" in free.experiment and "is clamped with it" in held.experiment


def test_a_model_that_only_steps_gets_the_same_logits_prefix_by_prefix():
    outputs, edits = Outputs(language_model(lstm()), TEXTS, ""), [Edit.clamp("layer0.c", [1], 2)]

    for index, logits in outputs.logits(edits):
        (expected,) = Traceable.position_logits(outputs.model, [outputs.inputs[index]], edits)
        assert torch.allclose(logits[1:], expected, atol=1e-6)


def test_a_bidirectional_tagger_is_scored_at_each_position():
    network = small.network(small.layer(bidirectional=True), small.layer(bidirectional=True))
    model = as_model(network, AB, task="tagger")
    guesses = network.positions(*model.pad([AB.encode(text) for text in TEXTS])).argmax(-1)
    tags = [row[: len(text)].tolist() for row, text in zip(guesses, TEXTS, strict=True)]
    tags[0][0] ^= 1

    assert measure_for(model, TEXTS, tags)() == 14 / 15
    with pytest.raises(InputError, match="Input 1 needs the numbers of 4 classes"):
        measure_for(model, TEXTS, [[0], *tags[1:]])


def test_a_regression_is_measured_by_how_far_its_outputs_move():
    network = small.network(input="real", input_size=3)
    model = as_model(network, None, task="regression", targets_per="sequence")
    inputs = [torch.ones(2, 3), torch.zeros(5, 3)]

    result = ablate(measure_for(model, inputs), UNITS, np.arange(4), [4])

    moved = (model.logits(inputs) - model.network.head[0].bias).square().mean().item()
    assert result.metric == "squared_change" and result.top == pytest.approx((0, moved))


def test_a_regression_that_answers_at_every_step_is_measured_at_every_step():
    network = small.network(input="real", input_size=3)
    model = as_model(network, None, task="regression", targets_per="position")
    inputs = [torch.ones(2, 3), torch.zeros(5, 3)]
    steps = torch.cat(model.position_logits(inputs))

    result = ablate(measure_for(model, inputs), UNITS, np.arange(4), [4])
    steered = steer(model, inputs, UNITS[0], 1.0)

    moved = (steps - network.head[0].bias).square().mean().item()
    assert result.top == pytest.approx((0, moved))
    means = sorted(shift.before for shift in steered.shifts)
    assert means == pytest.approx(sorted(steps.mean(0).tolist()), abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*cut off")
def test_a_translator_is_measured_by_bleu_against_any_of_its_references(translator):
    sources = ["u v w", "x", "w w u x", "v u"]
    references = [["x", written] for written in translator.transduce(sources)]

    result = ablate(measure_for(translator, sources, references), UNITS, np.arange(4), [4])
    steered = steer(translator, sources, "layer0.c[0]", 9)

    assert result.metric == "bleu" and result.top[0] == pytest.approx(100) and result.top[1] < 90
    change = steered.examples[0]
    assert " ".join(change.before) == references[change.index][1] != " ".join(change.after)


@pytest.mark.filterwarnings("ignore:.*cut off")
def test_an_exact_match_is_the_whole_of_any_one_target(translator, monkeypatch):
    monkeypatch.setattr("nerode.neurons.ablation.measures.is_prose", lambda _: False)
    sources = ["u v w", "x", "w w u x", "v u"]
    first, second, third, fourth = translator.transduce(sources)
    targets = [first, [f"{second} u", second], f"{third} u", f"z {fourth}"]

    assert measure_for(translator, sources, targets)() == 0.5
    assert measure_for(translator, sources)() == 1
    with pytest.raises(InputError, match="Input 2 has no target"):
        measure_for(translator, sources, [first, [], third, fourth])


def test_steering_reports_the_answers_and_the_probability_that_moved(last_symbol):
    result = steer(last_symbol, ["aab", "a", "b", "ba"], "layer0.h[2]", 1)

    assert (result.unit, result.inputs, result.changed) == ("layer0.h[2]", 4, 0.5)
    assert [vars(change) for change in result.examples] == [
        {"index": index, "before": ("no",), "after": ("yes",)} for index in (2, 0)
    ]
    yes = next(shift for shift in result.shifts if shift.output == "yes")
    assert (yes.before, yes.after) == pytest.approx((0.5, 1 / (1 + math.exp(-5))))


def test_steering_a_unit_that_nothing_reads_changes_nothing(last_symbol):
    result = steer(last_symbol, ["ab", "a"], ("layer0.h", 1), 100)

    assert (result.changed, result.shifts, result.examples) == (0, (), ())


def test_what_cannot_be_ablated_or_steered_is_refused(last_symbol):
    measure = measure_for(last_symbol, ["a"])
    black_box = nerode.wrap(lambda words: [0.0] * len(words), alphabet="ab")
    refusals = {
        r"layer0.h\[0\] to layer0.h\[3\]": lambda: steer(last_symbol, ["a"], "layer0.h[4]", 1),
        "finite number": lambda: steer(last_symbol, ["a"], "layer0.h[0]", math.nan),
        "at least one input": lambda: steer(last_symbol, [], "layer0.h[0]", 1),
        "Traceable": lambda: measure_for(black_box, ["a"]),
        "4 neurons": lambda: ablate(measure, UNITS, np.arange(4), [5]),
        "Leave out cells": lambda: ablate(measure, UNITS, np.arange(4), cells=True),
    }

    for message, attempt in refusals.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_the_intact_perplexity_of_long_lines_is_that_of_evaluate():
    model, texts = language_model(lstm(start=True)), ["ab" * 256 + "a", "b" * 1030, "", "ba"]
    expected = nerode.evaluate(model, texts).perplexity

    assert measure_for(model, texts)() == pytest.approx(expected, rel=1e-6)


@pytest.mark.filterwarnings("ignore:.*cut off")
def test_targets_of_one_word_are_not_measured_by_bleu_which_would_always_be_zero(translator):
    assert measure_for(translator, ["u v", "x"], ["w", "u"]).name == "accuracy"


@pytest.mark.parametrize("targets", [None, [0, 0]])
def test_an_overflowed_output_is_never_right(targets):
    network = small.model(small.layer(), outputs=3)
    network.info = network.info.replace(task="classifier")
    network.network.head[-1].bias.data[:] = torch.nan

    assert measure_for(network, ["ab", "ba"], targets).score(()) == 0
