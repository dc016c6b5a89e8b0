import json

import pytest
import torch
from contracts import check_contracts, check_recurrent, check_scorer, close, random_inputs
from hypothesis import given, settings
from hypothesis import strategies as st
from small_networks import CELLS, layer, model, network

from nerode import InputError, Recurrent, Traceable, trace
from nerode.core import Vocabulary
from nerode.core.stepper import TorchStepper
from nerode.models.architecture import Head
from nerode.models.kernels.stepper import CompiledStepper
from nerode.models.network_model import as_model

MLP = Head(hidden=(5, 3), activations=("tanh", "gelu"), input_activation="sigmoid")


@pytest.mark.parametrize("cell", CELLS)
def test_a_stack_of_each_cell_is_recurrent(cell):
    stack = model(layer(cell, 4, jump=3), layer(cell, 3, jump=2), trained_initial=True)

    assert isinstance(stack, Recurrent)
    check_contracts(stack)


@pytest.mark.parametrize("cell", CELLS)
def test_each_cell_read_both_ways_is_only_traceable(cell):
    both = model(layer(cell, bidirectional=True, window=3), trained_initial=True)

    assert isinstance(both, Traceable)
    assert not isinstance(both, Recurrent)
    assert "backwards" in both.describe()["why_not_recurrent"]
    check_contracts(both)


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        ([layer(bias=False)], {"input": "one_hot", "outputs": 1}),
        ([layer()], {"input": "one_hot", "pad": 0, "start": 1, "end": 3}),
        ([layer("lstm")], {"start": 2, "end": 2, "head": MLP, "trained_initial": True}),
        ([layer("lstm", proj_size=2), layer("qrnn", window=1)], {"dropout": 0.5}),
        ([layer(), layer(hidden=2)], {"head": Head(reads="all_layers")}),
        ([layer(bidirectional=True), layer()], {"start": 0, "end": 3}),
        ([layer(bidirectional=True)], {"head": Head(reads="last_position")}),
        ([layer()], {"input": "real"}),
        ([layer("qrnn")], {"input": "real", "embedding_size": 5}),
    ],
)
def test_every_kind_of_input_and_head_keeps_the_contracts(layers, options):
    check_contracts(model(*layers, **options), features=2)


@settings(max_examples=20)
@given(
    layers=st.lists(
        st.builds(
            layer,
            cell=st.sampled_from(CELLS),
            hidden=st.integers(1, 5),
            bias=st.booleans(),
            window=st.integers(1, 4),
            jump=st.integers(0, 20),
        ),
        min_size=1,
        max_size=3,
    ),
    start=st.sampled_from([None, 0, 2]),
    end=st.sampled_from([None, 0, 1]),
    trained=st.booleans(),
    lengths=st.lists(st.integers(0, 6), min_size=1, max_size=4),
)
def test_any_mixed_stack_gives_the_same_whole_as_by_steps(layers, start, end, trained, lengths):
    mixed = model(*layers, start=start, end=end, trained_initial=trained)
    inputs = random_inputs(mixed, lengths=lengths)

    check_scorer(mixed, inputs)
    check_recurrent(mixed, inputs)


def test_the_compiled_stepper_serves_the_cells_that_it_covers():
    assert isinstance(model(layer(), layer()).stepper(), CompiledStepper)
    assert isinstance(model(layer(), layer("lstm")).stepper(), TorchStepper)


def test_a_projected_lstm_has_a_narrow_h_and_a_wide_c():
    projected = model(layer("lstm", 8, proj_size=2))
    x = projected.embed(torch.tensor([0]))

    jacobian = torch.func.jacfwd(lambda s: projected.step(s[None], x)[0])(torch.zeros(10))

    assert dict(projected.layout) == {"layer0.h": slice(0, 2), "layer0.c": slice(2, 10)}
    assert jacobian.shape == (10, 10)


def test_a_qrnn_window_is_a_buffer_and_not_a_site():
    qrnn = model(layer("qrnn", window=3))

    assert qrnn.layout.buffers == {"layer0.window"}
    assert qrnn.layout["layer0.window"] == slice(8, 14)
    assert "layer0.window" not in qrnn.sites


def test_analysis_ignores_dropout_and_leaves_the_network_as_it_was():
    training = network(layer(), layer(), dropout=0.5).train()
    before = {name: values.clone() for name, values in training.state_dict().items()}

    analyzed = as_model(training, Vocabulary.of("ab"))
    logits = analyzed.logits(["abba"])
    with pytest.raises(InputError):
        trace(analyzed, ["abc"])

    assert all(module.training for module in training.modules())
    assert all(values.requires_grad for values in training.parameters())
    assert all(torch.equal(training.state_dict()[name], before[name]) for name in before)
    close(logits, training.eval()(torch.tensor([[0, 1, 1, 0]]), torch.tensor([4])))


def test_further_training_does_not_reach_a_model():
    source = network()
    frozen = as_model(source, Vocabulary.of("ab"))
    before = frozen.logits(["ab"])

    torch.nn.init.zeros_(source.embedding.weight)

    assert torch.equal(frozen.logits(["ab"]), before)


def test_the_source_answers_for_score_source():
    def lengths(inputs):
        return torch.tensor([[len(ids), 0.0] for ids in inputs])

    converted = as_model(network(), Vocabulary.of("ab"), source=lengths)

    assert converted.score_source([[0, 1, 1]]).tolist() == [[3, 0]]


def test_without_a_source_no_compiled_kernel_confirms_a_score(monkeypatch):
    gru = model()
    expected = gru.score([[0, 1]])
    monkeypatch.setattr("nerode.models.cells.affine.run_layer", None)

    close(gru.score_source([[0, 1]]), expected)


def test_inputs_scored_in_several_batches_keep_their_order(monkeypatch):
    gru = model()
    inputs = random_inputs(gru, lengths=(2, 9, 0, 30, 1, 9, 4))
    expected = gru.score(inputs)
    monkeypatch.setattr("nerode.core.batching.BATCH_BYTES", 320)

    close(gru.score(inputs), expected)


def test_numpy_arrays_read_as_tensors_do():
    values = torch.linspace(-1, 1, 6).reshape(3, 2)
    real = model(input="real")

    close(real.logits([values.double().numpy()[::-1]]), real.logits([values.flip(0)]))
    close(model().logits([torch.tensor([0, 1]).numpy()]), model().logits(["ab"]))


def test_a_model_describes_itself_in_json():
    described = as_model(network(), Vocabulary.of("ab"), task="acceptor", labels="ny").describe()

    assert json.loads(json.dumps(described)) == described
    assert described["contract"] == "Recurrent"
    assert described["state"] == {"layer0.h": 4}
    assert described["labels"] == ["n", "y"]
    assert described["parameters"] == 2 * 3 + 3 * 4 * (3 + 4 + 2) + 2 * (4 + 1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: as_model(network(), Vocabulary.of("abc")), "3 symbols, but the network reads 2"),
        (lambda: as_model(network(), None, labels="xyz"), "3 labels for 2 outputs"),
        (lambda: as_model(network(), None).logits(["ab"]), "--alphabet"),
        (lambda: model().logits("ab"), "list of inputs"),
        (lambda: model().score([[0, 2]]), "id 2"),
        (lambda: model().score([[-1]]), "id -1"),
        (lambda: model().logits([torch.ones(3, 2)]), "reads symbols"),
        (lambda: model(input="real").logits([torch.ones(3, 5)]), r"\(length, 2\)"),
        (lambda: model(input="real").embed(torch.tensor([0])), "real values"),
        (lambda: model(layer("lstm")).readout(torch.zeros(1, 4)), "layer0.h, layer0.c"),
        (lambda: model().with_memory(9), "no stack or tape"),
        (lambda: model(layer("stack")).with_memory(0), "memory_size"),
    ],
)
def test_misuse_is_refused_with_its_cause(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("cell", ["gru", "lstm", "qrnn", "tape"])
def test_a_gpu_gives_the_same_logits_and_jacobians_as_the_cpu(cell):
    source = network(layer(cell, 32, jump=3), layer(cell, 32, jump=3), dropout=0.5, start=0, end=1)
    results = []
    for device in ("cpu", "cuda"):
        placed = as_model(source.to(device), Vocabulary.of("ab"))
        point = placed.initial(1), placed.embed(torch.tensor([1]))
        jacobian = torch.autograd.functional.jacobian(placed.step, point)[0]
        words = ["", "abba", "b"]
        results.append([placed.logits(words), trace(placed, words)["layer1.h"], jacobian])

    for on_cpu, on_gpu in zip(*results, strict=True):
        close(on_gpu.cpu(), on_cpu)


@pytest.mark.parametrize("cell", CELLS)
def test_a_long_input_is_scored_in_pieces_of_bounded_size(cell, monkeypatch):
    settings = {"jump": 3, "window": 3, "memory_size": 64}
    stack = model(layer(cell, **settings), layer(cell, **settings), start=0, end=1)
    inputs = random_inputs(stack, lengths=(2, 41, 0))
    expected, block = stack.score(inputs), stack.network.cells["layer0"]
    run, widths = block.run, []
    monkeypatch.setattr(block, "run", lambda x, *rest: widths.append(x.shape[1]) or run(x, *rest))
    monkeypatch.setattr("nerode.core.batching.BATCH_BYTES", 160)

    close(stack.score(inputs), expected)
    assert max(widths) <= 10


def test_a_long_input_has_the_same_logits_at_each_position(monkeypatch):
    gru = model(start=0)
    inputs = random_inputs(gru, lengths=(41, 0, 2))
    expected = [gru.score([one[: end + 1] for end in range(len(one))]) for one in inputs]
    monkeypatch.setattr("nerode.core.batching.BATCH_BYTES", 160)

    for found, wanted in zip(gru.position_logits(inputs), expected, strict=True):
        close(found, wanted)


def test_the_positions_of_a_long_input_keep_their_type_and_warn_of_overflow(monkeypatch):
    stack = as_model(network(layer("stack", memory_size=2)).double(), None)
    with pytest.warns(RuntimeWarning, match="overflows"):
        expected = stack.position_logits([[0, 1] * 20])
    monkeypatch.setattr("nerode.core.batching.BATCH_BYTES", 160)

    with pytest.warns(RuntimeWarning, match="overflows"):
        torch.testing.assert_close(stack.position_logits([[0, 1] * 20]), expected)


def test_a_model_declares_its_facts_and_shows_them():
    stack = network(layer(), layer("rnn_relu", 3), input="real")
    real = as_model(stack, None, task="regression")

    assert (real.info.features, real.info.origin, real.info.max_length) == (2, "network", None)
    assert repr(real) == (
        "<Recurrent (network): regression, 2 features, GRU of 4 units, Elman (ReLU) of 3 units, "
        f"2 outputs, {3 * 4 * (2 + 4 + 2) + 3 * (4 + 3 + 2) + 2 * 4} parameters>"
    )
