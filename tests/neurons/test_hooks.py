import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from nerode import Edit, InputError, trace, wrap
from nerode.core import Layout
from nerode.neurons import analyze, collect, hook, measure_for, steer

TEXTS = ["abb", "a", "bab", "ba"]


class Mixed(nn.Module):
    """Its submodules return batch first, channels first, packed, flattened, and step by step."""

    def __init__(self):
        super().__init__()
        self.embedding, self.conv = nn.Embedding(3, 3), nn.Conv1d(3, 3, 3, padding=1)
        self.rnn, self.flat = nn.GRU(3, 2, bidirectional=True), nn.Linear(4, 3)
        self.cell, self.head = nn.LSTMCell(3, 5), nn.Linear(5, 2)
        self.drop, self.spare = nn.Dropout(0.5), nn.Linear(1, 1)

    def parts(self, ids):
        embedded = self.drop(self.embedding(ids))
        filtered = self.conv(embedded.transpose(1, 2)).transpose(1, 2)
        packed = pack_padded_sequence(filtered, [ids.shape[1]] * len(ids), batch_first=True)
        read = pad_packed_sequence(self.rnn(packed)[0], batch_first=True)[0]
        flat = self.flat(read.flatten(0, 1)).view(*ids.shape, 3)
        states = [None]
        for x in flat.unbind(1):
            states.append(self.cell(x, states[-1]))
        cell = torch.stack([h for h, _ in states[1:]], 1)
        return {"embedding": embedded, "conv": filtered, "rnn": read, "flat": flat, "cell": cell}

    def forward(self, ids):
        return self.head(self.parts(ids)["cell"][:, -1])


@pytest.fixture
def module():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Mixed()


@pytest.mark.parametrize("names", [["embedding", "conv", "rnn", "cell"], ["flat"]])
def test_each_submodule_gives_its_own_output_at_each_word(module, names):
    found = collect(hook(module, names, "<s>,a,b"), TEXTS)

    assert module.training and not any(part._forward_hooks for part in module.modules())
    assert all(weight.requires_grad for weight in module.parameters())
    fed = [torch.tensor([[0, *(" ab".index(letter) for letter in text)]]) for text in TEXTS]
    parts = [module.eval().parts(ids) for ids in fed]
    expected = torch.cat([torch.cat([one[name][0, 1:] for name in names], 1) for one in parts])
    np.testing.assert_allclose(found.values, expected.detach(), atol=1e-6)


class Bounded(nn.Module):
    """A regression between 0 and 1 at each of at most 20 steps."""

    def __init__(self):
        super().__init__()
        self.mix, self.rnn = nn.Linear(2, 2), nn.GRU(2, 3, batch_first=True)
        self.head, self.offsets = nn.Linear(3, 1), nn.Parameter(torch.zeros(20, 2))

    def forward(self, x):
        return self.head(self.rnn(self.mix(x) + self.offsets[: x.shape[1]])[0]).sigmoid()


def test_a_hooked_regression_is_measured_on_its_own_outputs_at_every_step():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module, x = Bounded(), torch.randn(3, 6, 2)
    model = hook(module, "rnn", task="regression")

    found = measure_for(model, list(x))([Edit.clamp("rnn", range(3))])

    expected = (module(x) - module.head.bias.sigmoid()).square().mean().item()
    assert found == pytest.approx(expected, rel=1e-4) and model.info.max_length == 20


def test_the_experiment_is_described_by_what_an_edit_reaches_and_not_by_the_site_s_name():
    class Cell(nn.Module):
        layout = Layout({"memory": 3})

        def __init__(self):
            super().__init__()
            self.mix, self.head = nn.Linear(5, 3), nn.Linear(3, 1)

        def initial(self, batch):
            return torch.zeros(batch, 3)

        def embed(self, ids):
            return torch.eye(2)[ids]

        def step(self, state, x):
            return self.mix(torch.cat([state, x], 1)).tanh()

        def readout(self, state):
            return self.head(state)

    stepped = wrap(Cell(), "ab")
    said = steer(stepped, TEXTS, "memory[0]", 1, on="recurrence").experiment

    assert "only where later steps read them" in said


@pytest.mark.parametrize("name", ["conv", "rnn", "cell"])
def test_an_edit_reaches_the_rest_of_the_model_at_the_positions_chosen(module, name):
    model = hook(module, name, "<s>,a,b")
    intact = trace(model, ["abb", "bab"])

    edited = trace(model, ["abb", "bab"], edits=[Edit.clamp(name, [1], 9.0, positions=[1])])

    assert edited[name][:, 1, 1].tolist() == [9, 9]
    assert torch.equal(edited[name][:, 0], intact[name][:, 0])
    assert not torch.allclose(edited.logits, intact.logits)
    with pytest.raises(InputError, match="not its recurrence"):
        trace(model, ["a"], edits=[Edit.clamp(name, [1], on="recurrence")])


@pytest.mark.parametrize(
    ("name", "message"),
    [("rn", "Did you mean 'rnn'"), ("head", "before any pooling"), ("spare", "never calls")],
)
def test_a_submodule_with_no_value_for_each_word_is_refused(module, name, message):
    with pytest.raises(InputError, match=message):
        hook(module, name, "<s>,a,b")


def test_the_backward_half_of_a_submodule_is_read_at_a_word_s_first_character(module):
    model = hook(module, "rnn", "<s>,a,b")

    found = collect(model, [["abb", "ba"]])

    states = module.eval().parts(torch.tensor([[0, 1, 2, 2, 2, 1]]))["rnn"][0, 1:].detach()
    expected = torch.cat([states[[2, 4], :2], states[[0, 3], 2:]], 1)
    np.testing.assert_allclose(found.values, expected, atol=1e-6)
    with pytest.raises(InputError, match="Leave out --reach"):
        analyze(model, TEXTS, reach="recurrence")


class NextSymbol(nn.Module):
    def __init__(self, size, order):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(size, 3), nn.GRU(3, 5, batch_first=True)
        self.head, self.order = nn.Linear(5, size), order

    def forward(self, ids):
        return self.head(self.rnn(self.embedding(ids))[0]).permute(self.order)


@pytest.mark.parametrize(
    ("alphabet", "order"),
    [("a,b,c", (0, 1, 2)), ("a,b,<s>,</s>", (0, 2, 1)), ("a,b,<s>,</s>", (1, 0, 2))],
)
def test_a_language_model_s_perplexity_is_that_of_its_own_forward_pass(alphabet, order):
    marks = {"start": "<s>", "end": "</s>"} if "<s>" in alphabet else {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = NextSymbol(len(alphabet.split(",")), order).requires_grad_(False)
    model = hook(module, "rnn", alphabet, task="language_model", **marks)

    module.order, losses = (0, 1, 2), []
    for text in ["abb", "bab", "ba"]:
        ids = torch.tensor([2] * bool(marks) + ["ab".index(it) for it in text] + [3] * bool(marks))
        losses += nn.functional.cross_entropy(module(ids[None, :-1])[0], ids[1:], reduction="none")
    measure = measure_for(model, ["abb", "bab", "ba"])
    assert measure() == pytest.approx(np.exp(np.mean(losses)), rel=1e-5)
    assert measure([Edit.clamp("rnn", [0, 1])]) != measure()
    assert {"a", "b"} <= {shift.output for shift in steer(model, TEXTS, "rnn[0]", 5).shifts}
