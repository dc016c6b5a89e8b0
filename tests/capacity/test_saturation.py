import copy
from itertools import product

import pytest
import torch
from small_networks import layer, model, network
from torch import nn

import nerode
from nerode import InputError
from nerode.base import Vocabulary
from nerode.capacity import analyze, saturate, to_counter_machine, to_dfa, to_wfa
from nerode.capacity.theory.constructions import anbn_lstm
from nerode.models.architecture import Head
from nerode.models.network_model import as_model

WORDS = ["".join(word) for length in range(7) for word in product("ab", repeat=length)]
LONG = ["a" * 30 + "b" * 29, "ab" * 40 + "bbbbbbbb", "b" * 50]


def scaled(soft, factor=1e9):
    network = copy.deepcopy(soft.network).double()
    for name, values in network.cells.named_parameters():
        values *= 1 if "initial" in name or "weight_hr" in name else factor
    return as_model(network, soft.vocabulary)


def verdicts(scorer, words):
    logits = scorer.logits(words)
    return (logits[:, 1] > logits[:, 0]).tolist()


@pytest.mark.parametrize("tokens", [{}, {"start": 0, "end": 1, "trained_initial": True}])
@pytest.mark.parametrize("cell", ["rnn_tanh", "gru", "ugrnn", "lstm", "qrnn", "qrnn_fo"])
def test_saturation_is_the_limit_of_scaling_the_weights(cell, tokens):
    soft = model(layer(cell), layer(cell), **tokens)
    before = soft.logits(WORDS)

    assert torch.allclose(saturate(soft).logits(WORDS), scaled(soft).logits(WORDS))
    assert saturate(soft).ties(WORDS) == 0
    assert torch.equal(soft.logits(WORDS), before)


class OwnLSTM(nn.Module):
    def __init__(self, squash=torch.tanh):
        super().__init__()
        self.embed, self.gates, self.head = nn.Embedding(2, 3), nn.Linear(7, 16), nn.Linear(4, 2)
        self.squash, generator = squash, torch.Generator().manual_seed(0)
        for values in self.parameters():
            values.data.normal_(generator=generator)

    def initial(self, batch):
        return torch.zeros(batch, 4), torch.zeros(batch, 4)

    def step(self, state, x):
        i, f, z, o = self.gates(torch.cat([x, state[0]], 1)).chunk(4, 1)
        c = torch.sigmoid(f) * state[1] + i.sigmoid() * self.squash(z)
        return o.sigmoid() * c.tanh(), c

    def readout(self, state):
        return self.head(state[0])


def test_a_custom_cell_saturates_but_for_the_tanh_that_has_no_weight():
    own, large = OwnLSTM(), OwnLSTM()
    for values in large.gates.parameters():
        values.data *= 1e6
    wrapped = nerode.wrap(own, "ab")

    expected = nerode.wrap(large, "ab").logits(WORDS)
    assert torch.allclose(saturate(wrapped).logits(WORDS), expected, atol=1e-5)
    assert len(analyze(wrapped).saturation.gates) == 4


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: model(layer("rnn_relu")), "no saturated limit"),
        (lambda: nerode.wrap(OwnLSTM(torch.relu), "ab"), "no saturated limit"),
        (lambda: model(layer(bidirectional=True)), "needs a Recurrent"),
        (lambda: nn.GRU(2, 2), "nerode.wrap"),
    ],
)
def test_what_has_no_limit_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        saturate(build())


def test_a_tie_is_one_half_and_is_reported():
    soft = model(layer("qrnn", window=1))
    cell = soft.network.cells["layer0"]
    cell.weight_ih[0], cell.bias_ih[0] = 0, 0

    assert saturate(soft).ties(["abb", "a"]) == 4
    assert torch.allclose(saturate(soft).logits(WORDS), scaled(soft).logits(WORDS))
    with pytest.raises(InputError, match="exactly 0"):
        to_counter_machine(soft)


@pytest.mark.parametrize("cell", ["rnn_tanh", "gru", "qrnn_fo"])
def test_a_finite_network_converts_to_its_exact_dfa(cell):
    soft = model(layer(cell, hidden=12), start=0)
    dfa = to_dfa(soft)

    assert list(map(dfa.accepts, WORDS + LONG)) == verdicts(scaled(soft), WORDS + LONG)
    with pytest.raises(InputError, match="more than 1 states"):
        to_dfa(soft, max_states=1)


def test_a_counter_converts_to_a_dfa_up_to_its_longest_input():
    soft = anbn_lstm()
    with pytest.raises(InputError, match="more than 500 states"):
        to_dfa(soft, max_states=500)

    bounded = nerode.wrap(soft, max_length=6)
    result = analyze(bounded, convert=True, max_states=500, measure="saturation")

    accepted = filter(result.machines["saturated.json"].accepts, WORDS)
    assert list(accepted) == ["", "ab", "aabb", "aaabbb"]
    assert "at most 6 symbols" in result.notes[0]


@pytest.mark.parametrize("tokens", [{}, {"start": 0, "end": 1}])
@pytest.mark.parametrize("window", [1, 2, 3])
def test_a_qrnn_converts_to_its_counter_machine_and_wfa(window, tokens):
    soft = model(layer("qrnn", hidden=12, window=window), **tokens)
    words, limit = WORDS + LONG, scaled(soft)
    machine, wfa = to_counter_machine(soft), to_wfa(soft)

    cells = nerode.trace(limit, LONG)["layer0.c"]
    assert cells.abs().max() > 1
    for word, row in zip(LONG, cells, strict=True):
        assert list(machine.run(word)[1]) == row[len(word) - 1].tolist()
    assert machine.restriction in ("symbol", "window")
    assert list(map(machine.accepts, words)) == verdicts(limit, words)
    assert list(map(wfa.weight, words)) == pytest.approx(limit.logits(words).diff()[:, 0].tolist())


def test_only_a_one_layer_qrnn_with_a_linear_head_has_a_wfa():
    with pytest.raises(InputError, match="one-layer QRNN"):
        to_wfa(model(layer("lstm")))
    with pytest.raises(InputError, match="not linear"):
        to_wfa(model(layer("qrnn"), head=Head(hidden=(3,), activations=("relu",))))


def test_the_limit_keeps_the_task_and_the_labels():
    soft = model()
    soft.info = soft.info.replace(task="classifier", labels=("no", "yes"))

    info = saturate(soft).info

    assert (info.task, info.labels) == ("classifier", ("no", "yes"))


def test_a_counter_machine_is_kept_where_its_wfa_is_too_large():
    built = network(layer("qrnn", 32), input_size=10)

    result = analyze(
        as_model(built, Vocabulary.of("abcdefghij")), convert=True, measure="saturation"
    )

    assert [it.kind for it in result.machines.values()] == ["counter"]
    assert "too large" in " ".join(result.notes)
