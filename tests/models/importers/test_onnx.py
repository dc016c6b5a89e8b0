from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from contracts import check_contracts
from onnx.helper import make_node
from onnx_graphs import (
    FEATURES,
    HIDDEN,
    IDS,
    WORDS,
    close,
    export,
    graph,
    one_node,
    run,
    save,
    weights,
)
from torch import nn
from user_models import OneHot, seeded

import nerode
from nerode import InputError
from nerode.models.importers.onnx import cells

X = weights(7, 2, FEATURES) * 2


def each_step(model, x=X):
    """Returns the (time, batch, outputs) outputs for a (time, batch, features) input."""
    inputs = list(torch.tensor(x.copy()).unbind(1))
    return model.network.positions(*model.pad(inputs)).transpose(0, 1).numpy()


HARD = {"activation_alpha": [0.25], "activation_beta": [0.4]}
NODES = {
    "tanh": ("RNN", {}),
    "relu": ("RNN", {"activations": ["Relu"]}),
    "sigmoid rnn": ("RNN", {"activations": ["Sigmoid"]}),
    "clipped rnn": ("RNN", {"clip": 0.5}),
    "reset before": ("GRU", {}),
    "reset after": ("GRU", {"linear_before_reset": 1}),
    "hard gru": ("GRU", {"activations": ["HardSigmoid", "Softsign"], **HARD}),
    "clipped gru": ("GRU", {"clip": 0.7, "linear_before_reset": 1}),
    "lstm": ("LSTM", {}),
    "hard lstm": ("LSTM", {"activations": ["HardSigmoid", "Relu", "Softsign"], **HARD}),
    "peepholes": ("LSTM", {"peepholes": True}),
    "coupled": ("LSTM", {"input_forget": 1, "peepholes": True}),
    "clipped lstm": ("LSTM", {"clip": 0.6}),
    "both ways": ("LSTM", {"direction": "bidirectional", "peepholes": True}),
}


@pytest.mark.parametrize("name", NODES)
def test_each_kind_of_node_matches_onnxruntime_and_keeps_the_contracts(tmp_path, name):
    op, attributes = NODES[name]
    path = one_node(tmp_path / "m.onnx", op, **attributes)
    model = nerode.load(path, layer=0)

    close(each_step(model), run(path, x=X)[0].transpose(0, 2, 1, 3).reshape(*X.shape[:2], -1))
    check_contracts(model, features=FEATURES)


def test_the_two_gru_equations_are_kept_apart_and_only_one_takes_the_kernel(tmp_path):
    before, after = (
        nerode.load(one_node(tmp_path / "m.onnx", "GRU", linear_before_reset=flag))
        for flag in (0, 1)
    )

    assert abs(each_step(before) - each_step(after)).max() > 0.1
    assert before.architecture.layers[0].equations.reset_before
    assert after.architecture.layers[0].equations is None


def test_a_backward_direction_can_be_picked_and_reads_reversed_inputs(tmp_path):
    both = one_node(tmp_path / "both.onnx", "GRU", direction="bidirectional")
    reverse = one_node(tmp_path / "reverse.onnx", "GRU", direction="reverse")
    halves = [nerode.load(both, layer=f"rnn:{half}") for half in ("forward", "backward")]

    close(each_step(halves[0]), run(both, x=X)[0][:, 0])
    close(each_step(halves[1], X[::-1])[::-1], run(both, x=X)[0][:, 1])
    close(each_step(nerode.load(reverse, layer=0), X[::-1])[::-1], run(reverse, x=X)[0][:, 0])
    assert isinstance(halves[1], nerode.Recurrent)
    assert any("reversed" in note for note in halves[1].assumptions)
    with pytest.raises(InputError, match="'rnn' reads its input backwards only"):
        nerode.load(reverse)


def test_the_batch_first_layout_gives_what_the_usual_one_does(tmp_path):
    usual = one_node(tmp_path / "usual.onnx", "LSTM", direction="bidirectional")
    flipped = one_node(tmp_path / "flipped.onnx", "LSTM", direction="bidirectional", layout=1)

    expected = run(usual, x=X)[0].transpose(0, 2, 1, 3).reshape(*X.shape[:2], -1)
    close(each_step(nerode.load(flipped)), expected)


class Net(nn.Module):
    def __init__(self, rnn, read, head=None, start=False):
        super().__init__()
        self.embed, self.rnn, self.read = nn.Embedding(3, 4), rnn, read
        self.head = head or nn.Linear(5 * (1 + rnn.bidirectional), 4)
        self.start = nn.Parameter(torch.randn(rnn.num_layers, 1, 5)) if start else None

    def forward(self, ids):
        start = None if self.start is None else self.start.repeat(1, ids.shape[0], 1)
        outputs, h = self.rnn(self.embed(ids), start)
        return self.head(self.read(outputs, h[0] if isinstance(h, tuple) else h))


def rnn(kind, *more, **options):
    return kind(4, 5, *more, **{"batch_first": True} | options)


def mlp():
    norm = nn.BatchNorm1d(6)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(nn.Tanh(), nn.Linear(5, 6), norm, nn.GELU(), nn.Linear(6, 2))


def last(outputs, h):
    return outputs[:, -1]


EXPORTED = {
    "relu rnn": lambda: Net(rnn(nn.RNN, nonlinearity="relu"), last),
    "stacked gru": lambda: Net(rnn(nn.GRU, 2), lambda y, h: h[-1], start=True),
    "no bias": lambda: Net(rnn(nn.LSTM, bias=False), last),
    "both finals": lambda: Net(
        rnn(nn.LSTM, 2, bidirectional=True), lambda y, h: torch.cat([h[-2], h[-1]], 1)
    ),
    "last position": lambda: Net(rnn(nn.GRU, bidirectional=True), last),
    "all layers": lambda: Net(
        rnn(nn.GRU, 2), lambda y, h: h.transpose(0, 1).flatten(1), nn.Linear(10, 2)
    ),
    "leaky relu": lambda: Net(rnn(nn.GRU), lambda y, h: nn.functional.leaky_relu(h[0], 0.3)),
    "one-hot": lambda: OneHot(inside=True),
    "mlp": lambda: Net(rnn(nn.GRU), last, mlp()),
}


@pytest.mark.parametrize(("name", "free"), [*((name, True) for name in EXPORTED), ("mlp", False)])
def test_what_torch_exports_matches_torch_at_any_length(tmp_path, name, free):
    module = seeded(EXPORTED[name])
    path = export(module, tmp_path / "m.onnx", torch.zeros(2, 3, dtype=torch.long), free)
    model = nerode.load(path, "abc")

    close(model.logits(WORDS), module(torch.tensor(IDS)).detach().reshape(len(IDS), -1))
    assert any("only length" in note for note in model.assumptions) != free


class Packed(Net):
    def forward(self, ids):
        lengths = (ids != 0).sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(self.embed(ids), lengths, True, False)
        last = (lengths - 1).view(-1, 1, 1).expand(-1, 1, 5)
        outputs, _ = nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], True)
        return self.head(outputs.gather(1, last).squeeze(1))


def test_a_batch_that_torch_packs_unsorted_and_reads_at_each_length_is_followed(tmp_path):
    module = seeded(lambda: Packed(rnn(nn.LSTM), None))
    ids = torch.tensor([[1, 0, 0], [2, 1, 2], [2, 2, 0]])

    model = nerode.load(export(module, tmp_path / "m.onnx", ids), "<pad>,a,b")

    close(model.logits(["a", "bab", "bb"]), module(ids).detach())


def test_a_time_first_graph_of_an_old_opset_is_read(tmp_path):
    module = seeded(lambda: Net(rnn(nn.GRU, batch_first=False), lambda y, h: y[-1]))
    path = export(module, tmp_path / "m.onnx", torch.tensor(IDS.T), opset_version=9)

    close(nerode.load(path, "abc").logits(WORDS), run(path, ids=IDS.T.copy())[0])


@pytest.mark.parametrize(("outputs", "task"), [(3, None), (7, "tagger")])
def test_probabilities_at_each_step_become_logits_of_the_fitting_task(tmp_path, outputs, task):
    module = seeded(
        lambda: Net(
            rnn(nn.LSTM), lambda y, h: y, nn.Sequential(nn.Linear(5, outputs), nn.Softmax(-1))
        )
    )
    path = export(module, tmp_path / "m.onnx", torch.tensor(IDS))
    model = nerode.load(path, "abc")

    close(model.network.positions(*model.pad(IDS.tolist())).softmax(-1), run(path, ids=IDS)[0])
    assert model.info.task == task
    assert any("final softmax" in note for note in model.assumptions)


def test_lengths_and_states_that_the_caller_supplies_are_filled_in_and_stated(tmp_path):
    inputs = {"lengths": ["b"], "state": [1, "b", HIDDEN]}
    path = graph(tmp_path / "m.onnx", inputs=inputs, more=inputs)
    model, lengths = nerode.load(path, "abc"), np.array([9, 1, 4, 6], np.int32)

    expected = run(path, ids=IDS, lengths=lengths, state=np.zeros((1, 4, HIDDEN), np.float32))[0]
    close(model.logits([word[:n] for word, n in zip(WORDS, lengths, strict=True)]), expected)
    assert "'lengths' is taken to hold" in " ".join(model.assumptions)
    assert "initial state, which is taken to be zero" in " ".join(model.assumptions)


def test_lengths_that_the_graph_counts_from_padding_need_that_padding_named(tmp_path):
    class Counting(Net):
        def forward(self, ids):
            outputs, last = self.rnn(self.embed(ids))[0], (ids != 0).sum(1) - 1
            return self.head(outputs.gather(1, last[:, None, None].expand(-1, 1, 5))[:, 0])

    module = seeded(lambda: Counting(rnn(nn.GRU), None))
    path = export(module, tmp_path / "m.onnx", torch.tensor(IDS))

    expected = run(path, ids=np.array([[1, 2, 2, 0, 0]]))[0]
    close(nerode.load(path, "<pad>,a,b").logits(["abb"]), expected)
    with pytest.raises(InputError, match="cannot represent"):
        nerode.load(path, "abc")


def test_a_layer_picked_with_an_alphabet_comes_with_what_lies_below_it(tmp_path):
    module = seeded(lambda: Net(rnn(nn.GRU, 2), lambda y, h: y.mean(1)))
    path = export(module, tmp_path / "m.onnx", torch.tensor(IDS))
    finals = module.rnn(module.embed(torch.tensor(IDS)))[1].detach()

    with pytest.raises(InputError, match=r"ReduceMean node .* `all` opens the stack"):
        nerode.load(path, "abc")
    for layer, expected in ((0, finals[0]), (1, finals[1]), ("all", finals[1])):
        close(nerode.load(path, "abc", layer=layer).logits(WORDS), expected)
    assert nerode.load(path, layer=1).architecture.input_size == 5


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda y, h: y[:, 0], "do not give its"),
        (lambda y, h: y[:, -1].flip(1), "do not give its"),
        (lambda y, h: y[:, -1] * y[:, 0], "Mul node .* joins two branches"),
        (lambda y, h: nn.functional.elu(h[0], 0.3), "Elu node .* sets alpha"),
        (lambda y, h: y[:, :50][:, -1], "do not give its"),
    ],
)
def test_a_head_that_is_not_plain_is_refused(tmp_path, read, message):
    path = export(seeded(lambda: Net(rnn(nn.GRU), read)), tmp_path / "m.onnx", torch.tensor(IDS))

    with pytest.raises(InputError, match=message):
        nerode.load(path, "abc")


def test_a_wrong_conversion_is_caught_by_the_check(tmp_path, monkeypatch):
    path = graph(tmp_path / "m.onnx")
    monkeypatch.setitem(cells._CELLS, "GRU", ("gru", (0, 1, 2)))

    with pytest.raises(InputError, match="do not give its 'y'"):
        nerode.load(path, "abc")
    with pytest.raises(InputError, match="does not give what its conversion does"):
        nerode.load(path, layer=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"activations": ["Sigmoid", "ScaledTanh"]},
            "'rnn' has 'scaledtanh' among its activations",
        ),
        ({"direction": "sideways"}, "direction 'sideways'"),
        ({"activations": ["Sigmoid", "Affine"]}, "Affine activation without activation_alpha"),
        ({"more": ["n"], "constants": {"n": np.int32([40] * 4)}}, "constant sequence_lens"),
        ({"novelty": 1}, "attribute 'novelty'"),
        ({"clip": -1.0}, "wrong type or range"),
        ({"constants": {"rnn.R": weights(1, 9, 4)}}, r"R of shape \(1, 9, 4\)"),
        ({"constants": {"rnn.B": np.full((1, 18), np.nan, np.float32)}}, "'rnn' has .* NaN"),
        ({"constants": {"out": np.full((3, 2), np.inf, np.float32)}}, "NaN or infinite"),
        ({"constants": {"table": weights(5, 4)}}, "alphabet covers 3 ids"),
    ],
)
def test_what_cannot_be_represented_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        nerode.load(graph(tmp_path / "m.onnx", **changes), "abc")


def test_an_affine_activation_that_states_its_alpha_matches_onnxruntime(tmp_path):
    linear = {"activations": ["Sigmoid", "Affine"], "activation_alpha": [1.0]}
    path = graph(tmp_path / "m.onnx", **linear)

    close(nerode.load(path, "abc").logits(WORDS), run(path, ids=IDS)[0])


def reading_ids(path, *first, constants=None):
    """`graph`, with these nodes from the ids to `narrow` or to the `index` of the embedding."""
    model = onnx.load(graph(path, constants=constants))
    model.graph.node[0].input[1] = "index"
    rest = list(model.graph.node)[2 * (first[-1].output == ["narrow"]) :]
    del model.graph.node[:]
    model.graph.node.extend([*first, *rest])
    onnx.save(model, path)
    return path


def test_the_one_hot_of_torchs_default_exporter_is_an_embedding(tmp_path):
    path = reading_ids(
        tmp_path / "m.onnx",
        make_node("Unsqueeze", ["ids", "last"], ["column"]),
        make_node("Equal", ["column", "range"], ["hot"]),
        make_node("Cast", ["hot"], ["narrow"], to=onnx.TensorProto.FLOAT),
        constants={"last": [-1], "range": [0, 1]},
    )

    close(nerode.load(path, "ab").logits(["abba"]), run(path, ids=np.array([[0, 1, 1, 0]]))[0])


def test_nodes_that_change_a_single_id_are_refused(tmp_path):
    path = reading_ids(
        tmp_path / "m.onnx",
        make_node("Equal", ["ids", "rare"], ["is_rare"]),
        make_node("Where", ["is_rare", "one", "ids"], ["index"]),
        constants={"rare": 777, "one": 1, "table": weights(5000, 4)},
    )

    with pytest.raises(InputError, match="Where node 'index' changes the ids"):
        nerode.load(path)


def test_keras_3s_own_export_with_an_embedding_matches_onnxruntime():
    path = Path(__file__).parent / "written" / "keras3_lstm.onnx"

    close(nerode.load(path, "abc").logits(WORDS), run(path, ids=IDS.astype(np.float32))[0])


def test_an_activation_between_layers_is_followed(tmp_path):
    class Between(Net):
        def __init__(self):
            super().__init__(rnn(nn.LSTM), None)
            self.upper = nn.LSTM(5, 5, batch_first=True)

        def forward(self, ids):
            return self.head(self.upper(self.rnn(self.embed(ids))[0].relu())[0][:, -1])

    path = export(module := seeded(Between), tmp_path / "m.onnx", torch.tensor(IDS))

    close(nerode.load(path, "abc").logits(WORDS), module(torch.tensor(IDS)).detach())


def test_a_graph_of_one_length_reads_its_padding(tmp_path):
    path = export(seeded(EXPORTED["no bias"]), tmp_path / "m.onnx", torch.tensor(IDS), free=False)
    model, symbols = nerode.load(path, "<pad>,a,b"), np.array(["<pad>", "a", "b"])

    close(model.logits(symbols[IDS].tolist()), run(path, ids=IDS)[0])
    with pytest.raises(InputError, match="has 2 symbols, but the model takes 9"):
        model.logits(["ab"])
    with pytest.raises(InputError, match="none of under 9 symbols"):
        nerode.extract(model, max_queries=100)


def test_a_float64_graph_is_checked_and_keeps_its_precision(tmp_path):
    module = seeded(EXPORTED["stacked gru"]).double()
    model = nerode.load(export(module, tmp_path / "m.onnx", torch.tensor(IDS)), "abc")

    np.testing.assert_allclose(model.logits(WORDS), module(torch.tensor(IDS)).detach(), atol=1e-12)


def test_rounding_in_a_chaotic_network_is_not_taken_for_a_wrong_reading(tmp_path):
    module = seeded(lambda: Net(nn.RNN(4, 64, batch_first=True), last, nn.Linear(64, 2)))
    module.rnn.weight_hh_l0.data *= 16
    path = export(module, tmp_path / "m.onnx", torch.tensor(IDS))

    close(nerode.load(path, "abc").logits(["ab"]), run(path, ids=np.array([[0, 1]]))[0])


@pytest.mark.parametrize("activation", [nn.GELU(), nn.SiLU()], ids=str)
def test_an_activation_that_is_written_out_in_several_nodes_is_read(activation, tmp_path):
    head = nn.Sequential(nn.Linear(5, 4), activation, nn.Linear(4, 2))
    module, ids = seeded(lambda: Net(nn.GRU(4, 5, batch_first=True), last, head)), torch.tensor(IDS)
    export(module, tmp_path / "m.onnx", ids, opset_version=14)

    close(nerode.load(tmp_path / "m.onnx", "abc").logits(WORDS), module(ids).detach())


def test_an_imported_variant_survives_saving_and_is_not_saturated_as_a_plain_cell(tmp_path):
    from nerode.capacity import saturate

    hard = {"activations": ["HardSigmoid", "Tanh"]}
    model = nerode.load(graph(tmp_path / "m.onnx", **hard), "abc")
    model.save(tmp_path / "saved")

    check_contracts(model)
    close(nerode.load(tmp_path / "saved").logits(WORDS), model.logits(WORDS))
    with pytest.raises(InputError, match="hard sigmoid"):
        saturate(model)


def test_options_are_refused_where_they_mean_nothing(tmp_path):
    path = graph(tmp_path / "m.onnx")
    torch.save(seeded(EXPORTED["no bias"]).state_dict(), tmp_path / "m.pt")

    for file, options, message in (
        (path, {"layer": "gru"}, "no recurrent layer 'gru'.* 0 to 0, or one of 'rnn'"),
        (path, {"layer": "0:backward"}, "only one direction"),
        (path, {"nonlinearity": "relu"}, "does not apply"),
        (tmp_path / "m.pt", {"layer": 0}, "--layer .* does not apply"),
    ):
        with pytest.raises(InputError, match=message):
            nerode.load(file, **options)


def test_dtln_streams_as_onnxruntime_does_with_its_state_fed_back(shared_data):
    path, frames = shared_data / "checkpoints/dtln/model_1.onnx", abs(weights(6, 1, 257))
    state, expected = np.zeros((1, 2, 128, 2), np.float32), []
    for frame in frames:
        mask, state = run(path, input_2=frame[None], input_3=state)
        expected.append(mask[0])

    close(torch.tensor(each_step(nerode.load(path), frames)), expected)


@pytest.mark.parametrize("layer", ["GRU_153", "GRU_700", "GRU_957"])
def test_a_layer_of_gtcrn_matches_its_node_in_onnxruntime(shared_data, tmp_path, layer):
    path = shared_data / "checkpoints/gtcrn/gtcrn_simple.onnx"
    whole, x = onnx.load(path).graph, weights(7, 2, 8)
    node = next(node for node in whole.node if node.name == layer)
    del node.input[4:]
    node.input[0], node.output[0] = "x", "y"
    held = {it.name: onnx.numpy_helper.to_array(it) for it in whole.initializer}
    constants = {name: held[name] for name in node.input[1:]}
    alone = save(tmp_path / "m.onnx", [node], constants, {"x": x.shape}, opset=11)

    expected = run(alone, x=x)[0].transpose(0, 2, 1, 3).reshape(7, 2, -1)
    close(each_step(nerode.load(path, layer=layer), x), expected)


class PackedValues(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.GRU(3, 5, batch_first=True), nn.Linear(5, 2)

    def forward(self, x):
        lengths = (x[:, :, 0] != 0).sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, False)
        outputs, _ = nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], True)
        return self.head(outputs.gather(1, (lengths - 1).view(-1, 1, 1).expand(-1, 1, 5))[:, 0])


@pytest.mark.parametrize(("batch", "free"), [(2, True), (1, False)])
def test_a_graph_that_takes_zeros_for_padding_is_not_read_as_a_plain_one(tmp_path, batch, free):
    path = export(seeded(PackedValues), tmp_path / "m.onnx", torch.ones(batch, 4, 3), free)

    with pytest.raises(InputError, match=r"do not give.*--layer"):
        nerode.load(path)
