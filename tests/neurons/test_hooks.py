import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from nerode import Edit, InputError, trace
from nerode.neurons import analyze, collect, hook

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
