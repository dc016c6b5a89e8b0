"""Graphs whose steps are in a Loop node, or are written out one by one."""

import onnx
import pytest
import torch
from onnx_graphs import IDS, WORDS, close, export
from torch import nn
from user_models import seeded

import nerode
from nerode import InputError


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(3, 4), nn.Linear(4, 4)

    def forward(self, ids):
        x = self.embed(ids)
        h = torch.zeros_like(x[:, 0])
        for time in range(x.size(1)):
            h = (x[:, time] + self.mix(h)).tanh()
        return h


def test_a_graph_with_a_loop_node_is_a_black_box_of_any_length(tmp_path):
    module, path = seeded(Looping), tmp_path / "m.onnx"
    export(torch.jit.script(module), path, torch.tensor(IDS))

    model = nerode.load(path, "abc")

    close(model.logits(["cab"]), module(torch.tensor([[2, 0, 1]])).detach())
    assert "Loop" in model.info.why_not_recurrent
    with pytest.raises(InputError, match="covers 2 ids"):
        nerode.load(path, "ab")


class WithHead(nn.Module):
    def __init__(self, squashes):
        super().__init__()
        self.body, self.out = Looping(), nn.Linear(4, 1)
        self.last = nn.Sigmoid() if squashes else nn.Identity()

    def forward(self, ids):
        return self.last(self.out(self.body(ids)))


@pytest.mark.parametrize("squashes", [False, True])
def test_only_a_final_sigmoid_makes_a_looping_graph_give_probabilities(squashes, tmp_path):
    module = seeded(lambda: WithHead(squashes))
    module.out.weight.data *= 0.01  # The logits lie between 0 and 1 too.
    module.out.bias.data.fill_(0.5)
    path = export(torch.jit.script(module), tmp_path / "m.onnx", torch.tensor(IDS))

    logits = module.out(module.body(torch.tensor(IDS))).detach()
    close(nerode.load(path, "abc").logits(WORDS), logits)


def test_external_data_inside_a_loop_is_read_only_from_inside_the_folder(tmp_path):
    module, path = seeded(Looping), tmp_path / "inner" / "m.onnx"
    path.parent.mkdir()
    whole = onnx.load(export(torch.jit.script(module), path, torch.tensor(IDS)))
    body = next(it for it in whole.graph.node if it.op_type == "Loop").attribute[0].g
    body.initializer.append(bias := whole.graph.initializer.pop())
    (path.parent / "m.data").write_bytes(bias.raw_data)
    onnx.external_data_helper.set_external_data(body.initializer[0], "m.data")
    body.initializer[0].ClearField("raw_data")
    path.write_bytes(whole.SerializeToString())

    close(nerode.load(path, "abc").logits(WORDS), module(torch.tensor(IDS)).detach())
    (path.parent / "m.data").rename(tmp_path / "m.data")
    (path.parent / "m.data").symlink_to(tmp_path / "m.data")
    with pytest.raises(InputError, match="leads out of the model's folder"):
        nerode.load(path, "abc")


def test_an_unrolled_rnn_is_refused_with_the_way_out(tmp_path):
    class Unrolled(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.mix = nn.Embedding(3, 4), nn.Linear(4, 4)

        def forward(self, ids):
            h = self.embed(ids[:, 0])
            for time in range(1, 3):
                h = (self.embed(ids[:, time]) + self.mix(h)).tanh()
            return h

    path = export(seeded(Unrolled), tmp_path / "m.onnx", torch.tensor(IDS))

    with pytest.raises(InputError, match=r"no RNN, GRU or LSTM node.*unrolled.*dynamo=False"):
        nerode.load(path, "abc")
