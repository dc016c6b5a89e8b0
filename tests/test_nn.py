import copy
import io
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kernel_reference import assert_agree, compiled_nodes, random_tensors, with_gradients
from torch.autograd import forward_ad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.utils.checkpoint import checkpoint

import nerode

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")
every_kind = pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])


def twins(kind, size=3, hidden=5, **options):
    """Our module and torch's, with the same weights."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ours, theirs = (getattr(m, kind)(size, hidden, **options) for m in (nerode.nn, torch.nn))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def flat(result):
    outputs, state = result
    outputs = outputs.data if isinstance(outputs, PackedSequence) else outputs
    return [outputs, *(state if isinstance(state, tuple) else [state])]


def sequences(time=4, batch=2, size=3):
    return random_tensors(0, (time, batch, size))[0]


@pytest.mark.parametrize(
    ("kind", "options"), [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {})]
)
@given(
    settings=st.fixed_dictionaries(
        {"num_layers": st.integers(1, 3)}
        | dict.fromkeys(["bias", "batch_first", "bidirectional"], st.booleans())
    ),
    form=st.sampled_from(["batched", "unbatched", "sorted", "unsorted"]),
    lengths=st.lists(st.integers(2, 5), min_size=1, max_size=5),
    stateful=st.booleans(),
)
def test_results_and_gradients_are_torchs(kind, options, settings, form, lengths, stateful):
    ours, theirs = twins(kind, **options, **settings)
    stacked, batch = ours.num_layers * (1 + ours.bidirectional), len(lengths)
    leaves = random_tensors(1, (5, batch, 6), *[(stacked, batch, 9)] * (1 + (kind == "LSTM")))

    def run(module):
        x, state = leaves[0][..., ::2], [leaf[..., 2:7] for leaf in leaves[1:]]
        if form == "unbatched":
            x, state = x[:, 0], [part[:, 0] for part in state]
        elif form == "batched":
            x = x.transpose(0, 1) if module.batch_first else x
        else:
            order = sorted(lengths, reverse=True) if form == "sorted" else lengths
            x = pack_padded_sequence(x, order, enforce_sorted=form == "sorted")
        result = module(x, (tuple(state) if kind == "LSTM" else state[0]) if stateful else None)
        assert type(result[0]) is type(x)
        return with_gradients(flat(result), [*leaves, *module.parameters()])

    found, expected = run(ours), run(theirs)
    assert compiled_nodes(found[0]) == stacked
    assert found[0].is_contiguous() == expected[0].is_contiguous()
    assert_agree(found, expected)


@every_kind
def test_a_training_sized_batch_agrees_with_torch(kind):
    x = sequences(50, 32, 64)
    found, expected = (
        with_gradients(flat(m(x)), [x, *m.parameters()]) for m in twins(kind, 64, 64)
    )
    assert compiled_nodes(found[0]) == 1
    assert_agree(found, expected)


@every_kind
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_results_without_gradients_are_the_same_bits(kind, mode):
    module, x = twins(kind)[0], sequences()
    with mode():
        found = flat(module(x))
    assert all(map(torch.equal, found, flat(module(x))))


@every_kind
@pytest.mark.parametrize("training", [True, False])
def test_dropout_draws_the_masks_that_torch_draws(kind, training):
    def run(module):
        with torch.random.fork_rng():
            torch.manual_seed(1)
            return flat(module.train(training)(sequences(4, 4)))

    assert_agree(*map(run, twins(kind, num_layers=3, dropout=0.5, batch_first=True)))


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("options", "x"),
    [
        ({"proj_size": 2}, sequences()),
        ({"dtype": torch.float64}, sequences().double()),
        ({}, sequences(time=1)),
        ({}, sequences(batch=0)),
        ({"hidden": 300}, sequences()),
    ],
    ids=["projection", "float64", "one step", "no sequences", "large"],
)
def test_what_the_loop_does_not_cover_is_left_to_torch(options, x):
    found, expected = (flat(module(x)) for module in twins("LSTM", **options))
    assert compiled_nodes(found[0]) == 0
    assert all(map(torch.equal, found, expected))


def test_autocast_is_left_to_torch():
    with torch.autocast("cpu"):
        found, expected = (flat(module(sequences())) for module in twins("GRU"))
    assert all(map(torch.equal, found, expected))


@every_kind
@pytest.mark.parametrize(
    ("x", "state"),
    [
        (torch.ones(4, 2, 7), None),
        (torch.ones(4), None),
        (torch.ones(4, 2, 1, 3), None),
        (torch.ones(0, 2, 3), None),
        (torch.ones(4, 2, 3).double(), None),
        (torch.ones(4, 2, 3), torch.ones(1, 3, 5)),
        (torch.ones(4, 2, 3), torch.ones(2, 5)),
        (torch.ones(4, 3), torch.ones(1, 1, 5)),
        (torch.ones(4, 2, 3), torch.ones(1, 2, 5).double()),
        ([[1.0, 2.0, 3.0]], None),
    ],
)
def test_errors_are_torchs(kind, x, state):
    errors = []
    for module in twins(kind):
        with pytest.raises((RuntimeError, ValueError, AttributeError)) as caught:
            module(x, (state, state) if kind == "LSTM" and state is not None else state)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_a_weight_of_the_wrong_shape_is_an_error():
    module = twins("GRU")[0]
    module.weight_hh_l0 = torch.nn.Parameter(torch.ones(15, 4))
    with pytest.raises(RuntimeError):
        module(sequences())


def test_a_packed_sequence_that_claims_too_many_steps_is_an_error():
    with pytest.raises(RuntimeError):
        twins("GRU")[0](PackedSequence(torch.ones(4, 3), torch.tensor([2, 2, 2])))


def backward_twice(module, x):
    loss = module(x)[0].square().sum()
    return [*torch.autograd.grad(loss, x, retain_graph=True), *torch.autograd.grad(loss, x)]


def double_backward(module, x):
    packed = pack_padded_sequence(x, [2, 4], enforce_sorted=False)
    (slope,) = torch.autograd.grad(module(packed)[0].data.square().sum(), x, create_graph=True)
    return with_gradients([slope], [x, *module.parameters()])


def edit_in_place(module, x):
    results = flat(module(x))
    return with_gradients([result.mul_(2) for result in results], [x, *module.parameters()])


def forward_mode(module, x):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.detach(), torch.ones_like(x))
        return forward_ad.unpack_dual(module(dual)[0])


def batched_gradients(module, x):
    return [torch.autograd.functional.jacobian(lambda x: module(x)[0], x, vectorize=True)]


def checkpointed(module, x):
    outputs = checkpoint(lambda x: module(x)[0], x, use_reentrant=False)
    return with_gradients([outputs], [x, *module.parameters()])


def other_weights(module, x):
    weights = {name: 2 * weight for name, weight in module.named_parameters()}
    return with_gradients(flat(torch.func.functional_call(module, weights, x)), module.parameters())


def weight_norm(module, x):
    torch.nn.utils.parametrizations.weight_norm(module, "weight_hh_l0")
    return with_gradients(flat(module(x)), module.parameters())


@every_kind
@pytest.mark.parametrize(
    "use",
    [
        backward_twice,
        double_backward,
        edit_in_place,
        forward_mode,
        batched_gradients,
        checkpointed,
        other_weights,
        weight_norm,
    ],
)
def test_autograd_behaves_as_with_torchs_module(kind, use, monkeypatch):
    ours, theirs = twins(kind, bidirectional=use is double_backward)
    found = use(ours, sequences())
    # oneDNN's LSTM allows neither forward mode nor edits of its outputs.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_agree(found, use(theirs, sequences()))


def test_changing_a_weight_before_the_backward_pass_is_an_error():
    module = twins("GRU")[0]
    loss = module(sequences())[0].sum()
    module.weight_hh_l0.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@every_kind
def test_torch_func_agrees_with_autograd_on_torchs_module(kind):
    (ours, theirs), x = twins(kind, num_layers=2), sequences()
    jacobian = torch.autograd.functional.jacobian(lambda x: theirs(x)[0], x)

    def outputs(x):
        return ours(x)[0]

    def packed_sum(data):
        return ours(PackedSequence(data, torch.tensor([2] * 4)))[0].data.sum()

    assert_agree([torch.func.jacrev(outputs)(x), torch.func.jacfwd(outputs)(x)], [jacobian] * 2)
    assert_agree([torch.func.vmap(outputs, 1, 1)(x)], [theirs(x)[0]])
    slope = torch.func.grad(packed_sum)(x.flatten(0, 1))
    assert_agree([slope.view_as(x)], [jacobian.sum((0, 1, 2))])


class Tagger(torch.nn.Module):
    def __init__(self, rnn):
        super().__init__()
        self.rnn = rnn

    def forward(self, x):
        return self.rnn(x.sin())[0] * 2


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:The tensor attributes")
@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda model, x: torch.jit.trace(model, x),
        lambda model, x: torch.jit.script(model),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.compile(model, backend="aot_eager"),
        lambda model, x: copy.deepcopy(model),
        lambda model, x: pickle.loads(pickle.dumps(model)),
    ],
    ids=["trace", "script", "export", "compile", "deepcopy", "pickle"],
)
def test_a_converted_model_is_right_on_other_inputs(kind, convert):
    ours, theirs = map(Tagger, twins(kind))
    x = sequences()
    converted = convert(ours, torch.zeros_like(x))
    assert_agree(with_gradients([converted(x)], [x]), with_gradients([theirs(x)], [x]))


@pytest.mark.filterwarnings("ignore")
def test_onnx_export_writes_a_native_node():
    onnx = pytest.importorskip("onnx")
    file = io.BytesIO()
    torch.onnx.export(Tagger(twins("GRU")[0]), (sequences(),), file, dynamo=False)
    assert "GRU" in [node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node]


@every_kind
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_is_left_to_torch(kind):
    assert_agree(*(flat(module.cuda()(sequences().cuda())) for module in twins(kind)))
