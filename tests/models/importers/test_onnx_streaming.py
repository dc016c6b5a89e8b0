"""Graphs that pass their state in and out, against the modules that they were exported from."""

import copy
import json
import wave

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx.helper import make_node
from onnx_graphs import save
from torch import nn
from torch.testing import assert_close
from typer.testing import CliRunner
from user_models import seeded

import nerode
from nerode import InputError, Recurrent
from nerode.cli.app import app
from nerode.models import step_jacobian, with_task

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Leaky(nn.Module):
    def __init__(self, symbols=None):
        super().__init__()
        self.read = nn.Embedding(symbols, 4) if symbols else nn.Linear(3, 4)
        self.mix, self.out = nn.Linear(4, 4), nn.Linear(4, 2)

    def forward(self, x, slow, fast):
        fast = (self.read(x) + 0.3 * self.mix(fast)).tanh()
        slow = 0.8 * slow + 0.2 * fast
        return self.out(slow * fast), slow, fast

    @torch.no_grad()
    def outputs(self, steps):
        found, states = [], torch.zeros(2, 1, 4)
        for x in steps:
            y, *states = self(x[None], *states)
            found.append(y)
        return torch.cat(found)


def exported(module, x, path):
    names = {"input_names": ["x", "slow", "fast"], "output_names": ["y", "slow2", "fast2"]}
    torch.onnx.export(module, (x, torch.zeros(1, 4), torch.ones(1, 4)), path, dynamo=False, **names)
    return path


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    module = seeded(Leaky)
    return module, exported(module, torch.zeros(1, 3), tmp_path_factory.mktemp("g") / "a.onnx")


STEPS = torch.randn(2, 7, 3, generator=torch.Generator().manual_seed(0))


def test_a_streaming_graph_is_recurrent_with_its_own_outputs(leaky, tmp_path):
    module, model = leaky[0], nerode.load(leaky[1])
    wanted = torch.stack([module.outputs(one) for one in STEPS])
    np.save(tmp_path / "x.npy", STEPS)

    ran = CliRunner().invoke(app, ["predict", str(leaky[1]), str(tmp_path / "x.npy"), "--json"])

    assert isinstance(model, Recurrent) and model.sites == {"slow": 4, "fast": 4}
    assert_close(model.logits([STEPS[0], STEPS[1, :3]]), torch.stack([wanted[0, -1], wanted[1, 2]]))
    steps = [it["steps"] for it in json.loads(ran.stdout)["predictions"]]
    assert_close(torch.tensor(steps), wanted)


def test_logits_between_0_and_1_are_not_read_as_probabilities(tmp_path):
    module, ids = seeded(lambda: Leaky(3)), torch.tensor([2, 0, 1])
    module.out.weight.data *= 0.01
    module.out.bias.data.fill_(0.5)

    model = nerode.load(exported(module, ids[:1], tmp_path / "a.onnx"), "abc")

    assert_close(model.logits(["cab"]), module.outputs(ids)[-1:])


def test_the_carried_state_can_be_edited(leaky):
    module, model = leaky[0], nerode.load(leaky[1])
    edits = [nerode.Edit(site, lambda values: values * 0, on="recurrence") for site in model.sites]
    assert_close(model.record([STEPS[0]], edits)[0], module.outputs(STEPS[0, -1:]))


def test_what_needs_derivatives_is_refused_or_left_out(leaky):
    model = nerode.load(leaky[1])
    with pytest.raises(InputError, match="needs derivatives"):
        step_jacobian(model, model.initial(1), STEPS[0, :1], "state")

    result = nerode.dynamics.analyze(nerode.load(leaky[1], max_length=20), list(STEPS))

    assert result.conditions[0].regime == "rest" and result.fixed_points is None
    assert "no derivatives" in result._repr_html_()


def test_a_graph_of_ids_is_fed_its_start_and_end_tokens(tmp_path):
    module = seeded(lambda: Leaky(4))
    path = exported(module, torch.tensor([0]), tmp_path / "a.onnx")

    model = nerode.load(path, "<s>,a,b,</s>")

    assert_close(model.logits(["ba"])[0], module.outputs(torch.tensor([0, 2, 1, 3]))[-1])
    with pytest.raises(InputError, match="reads ids"):
        nerode.load(path)


def test_states_are_paired_by_name_where_their_orders_differ(leaky, tmp_path):
    graph = onnx.load(leaky[1])
    for node in graph.graph.node:
        for names in (node.input, node.output):
            names[:] = [
                it.replace("slow2", "slow_out").replace("fast2", "new_fast") for it in names
            ]
    graph.graph.output[1].name, graph.graph.output[2].name = "new_fast", "slow_out"
    onnx.save(graph, tmp_path / "m.onnx")

    model = nerode.load(tmp_path / "m.onnx")

    assert_close(model.logits([STEPS[0]])[0], leaky[0].outputs(STEPS[0])[-1])


def test_a_regression_on_ids_keeps_outputs_that_look_like_probabilities(tmp_path):
    module = seeded(lambda: Leaky(2))
    module.out = nn.Sequential(module.out, nn.Sigmoid())

    model = nerode.load(
        exported(module, torch.tensor([0]), tmp_path / "m.onnx"), "ab", task="regression"
    )

    assert_close(model.logits(["ba"])[0], module.outputs(torch.tensor([1, 0]))[-1])


@pytest.mark.parametrize(
    ("returns", "message"), [("odds", "cannot be 'odds'"), ("probabilities", "If they are logits")]
)
def test_a_wrong_scale_is_named(leaky, returns, message):
    with pytest.raises(InputError, match=message):
        nerode.load(leaky[1], returns=returns).logits(list(STEPS))


def test_an_alphabet_must_fit_the_embedding(tmp_path):
    path = exported(seeded(lambda: Leaky(4)), torch.tensor([0]), tmp_path / "a.onnx")

    with pytest.raises(InputError, match="covers 2 ids, but the embedding has 4"):
        nerode.load(path, "ab")


def summing(path, last):
    """Adds the logarithm of x to a state of shape (2, batch), and gives `last` of that."""
    nodes = [
        make_node("Log", ["x"], ["read"]),
        make_node("Transpose", ["read"], ["columns"]),
        make_node("Add", ["columns", "state"], ["next"]),
        make_node(last, ["next"], ["y"]),
    ]
    return save(path, nodes, {}, {"x": ["b", 2], "state": [2, "b"]}, ["y", "next"])


@pytest.mark.parametrize("last", ["Transpose", "Identity"])
def test_rows_keep_apart_wherever_the_batch_axis_lies(tmp_path, last):
    model, x = nerode.load(summing(tmp_path / "m.onnx", last)), STEPS[..., :2].abs()

    assert_close(copy.deepcopy(model).logits(list(x)), x.log().sum(1))


def test_a_graph_whose_output_ignores_its_state_is_refused(tmp_path):
    nodes = [make_node("Neg", ["x"], ["y"]), make_node("Add", ["x", "state"], ["next"])]
    path = save(tmp_path / "m.onnx", nodes, {}, {"x": [1, 2], "state": [1, 2]}, ["y", "next"])

    with pytest.raises(InputError, match="no RNN, GRU or LSTM node"):
        nerode.load(path)


@pytest.mark.parametrize(("rate", "width", "given"), [(16000, 576, None), (8000, 288, "sr=8000")])
def test_silero_streams_as_onnxruntime_does(shared_data, rate, width, given):
    folder = shared_data / "checkpoints/silero_vad"
    with wave.open(str(folder / "test.wav")) as file:
        frames = np.frombuffer(file.readframes(12 * width), np.int16).reshape(12, -1) / 2**15
    frames, state = frames.astype(np.float32), np.zeros((2, 1, 128), np.float32)
    session = onnxruntime.InferenceSession(folder / "silero_vad.onnx")
    for frame in frames:
        wanted, state = session.run(
            None, {"input": frame[None], "state": state, "sr": np.array(rate)}
        )

    model = nerode.load(folder / "silero_vad.onnx", graph_inputs=given)

    np.testing.assert_allclose(model.logits([frames]), wanted, atol=1e-5)


def test_a_graph_of_ids_that_its_data_show_to_be_a_regression_keeps_its_sigmoid(tmp_path):
    module, ids = seeded(lambda: Leaky(3)), torch.tensor([2, 0, 1])
    module.out = nn.Sequential(module.out, nn.Sigmoid())

    model = with_task(
        nerode.load(exported(module, ids[:1], tmp_path / "a.onnx"), "abc"), "regression"
    )

    assert_close(model.logits(["cab"]), module.outputs(ids)[-1:])
