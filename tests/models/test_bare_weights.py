"""Bare weights: each reading against the module that it stands for, and choosing among them."""

import json
import random
import re

import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.testing import assert_close
from typer.testing import CliRunner
from user_models import Net, gru, seeded

import nerode
from nerode import InputError, load, wrap
from nerode.base import Context, Evidence
from nerode.cli.app import app
from nerode.data import time_limit
from nerode.models import read_as
from nerode.training.evaluation.evidence import settled

RNG = random.Random(0)
WORDS = list(dict.fromkeys("".join(RNG.choices("abc", k=RNG.randint(3, 9))) for _ in range(400)))


def outputs(module, words=WORDS[:20]):
    with torch.no_grad():
        ids = [torch.tensor([["abc".index(it) for it in word]]) for word in words]
        return torch.cat([module.eval()(one) for one in ids])


def assert_same(model, module):
    assert_close(model.logits(WORDS[:20]), outputs(module), atol=1e-4, rtol=1e-4)


def own_labels(module, path):
    """Centers and sharpens the head, as training would, and writes the module's own answers."""
    last = module.head[-1] if isinstance(module.head, nn.Sequential) else module.head
    margins = outputs(module, WORDS).diff()[:, 0]
    with torch.no_grad():
        last.bias[1] -= margins.median() + 1e-4
        for values in last.parameters():
            values *= 4 / margins.std()
    labels = outputs(module, WORDS).argmax(1).tolist()
    path.write_text(
        "".join(f"{word}\t{label}\n" for word, label in zip(WORDS, labels, strict=True))
    )
    return path


def bilstm(read):
    def run(net, x):
        states, (h, _) = net.rnn(net.embed(x))
        return net.head(read(states, h))

    return Net(run, nn.LSTM(4, 6, batch_first=True, bidirectional=True), nn.Linear(12, 2))


WIRINGS = {
    "last": lambda: bilstm(lambda states, h: torch.cat([h[-2], h[-1]], 1)),
    "last-swapped": lambda: bilstm(lambda states, h: torch.cat([h[-1], h[-2]], 1)),
    "last-position": lambda: bilstm(lambda states, h: states[:, -1]),
    "mean": lambda: Net(lambda net, x: net.head(net.states(x).mean(1))),
    "max": lambda: Net(lambda net, x: net.head(net.states(x).amax(1))),
    "relu": lambda: Net(rnn=nn.RNN(4, 6, nonlinearity="relu", batch_first=True)),
    "mlp": lambda: Net(head=nn.Sequential(nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 2))),
    "square": lambda: Net(
        lambda net, x: net.head(net.rnn(net.mix(net.embed(x)))[0][:, -1]),
        gru(4, 4),
        nn.Linear(4, 2),
        mix=nn.Linear(4, 4),
    ),
}


@pytest.mark.parametrize("readout", list(WIRINGS)[:5])
def test_a_declared_readout_gives_the_modules_outputs_and_survives_saving(readout, tmp_path):
    module = seeded(WIRINGS[readout])
    model = wrap(module.state_dict(), "abc", readout=readout)
    model.save(tmp_path)

    assert_same(model, module)
    assert_same(load(tmp_path), module)
    assert model.logits([""]).isfinite().all()


@pytest.mark.parametrize("name", WIRINGS)
def test_labeled_data_settle_the_wiring(name, tmp_path):
    module = seeded(WIRINGS[name])
    data = own_labels(module, tmp_path / "test.tsv")
    model = wrap(module.state_dict(), "abc")
    result = nerode.evaluate(model, data)

    assert result.accuracy == 1
    assert "gives 100.0% accuracy" in result.reading and "assumed" not in result.reading
    assert_same(settled(model, Evidence(data=data)), module)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("last-swapped", r"--readout last\|mean\|max\|last-swapped\|last-position"),
        ("relu", r"--nonlinearity tanh\|relu"),
        ("mlp", "--head-activation"),
        ("square", "'mix.weight'.*file.py:name --weights FILE"),
    ],
)
def test_without_evidence_an_open_wiring_is_refused(name, remedy, tmp_path):
    model = wrap(seeded(WIRINGS[name]).state_dict(), "abc")
    for use in (nerode.extract, lambda it: it.logits(["a"]), lambda it: it.save(tmp_path)):
        with pytest.raises(InputError, match=remedy):
            use(model)


def test_too_few_examples_settle_nothing(tmp_path):
    module = seeded(WIRINGS["last-swapped"])
    data = own_labels(module, tmp_path / "test.tsv")
    data.write_text("".join(data.read_text().splitlines(True)[:6]))
    with pytest.raises(InputError, match=r"None is clearly ahead on 6 inputs.*--readout"):
        nerode.evaluate(wrap(module.state_dict(), "abc"), data)


def test_weights_at_chance_stop_the_run_until_the_reading_is_declared(tmp_path):
    weights, data = seeded(Net).state_dict(), tmp_path / "test.tsv"
    data.write_text("".join(f"{word}\t{at % 2}\n" for at, word in enumerate(WORDS)))

    with pytest.raises(InputError, match=r"better than chance.*\?.*--readout last"):
        nerode.evaluate(wrap(weights, "abc"), data)
    assert nerode.evaluate(wrap(weights, "abc", readout="last"), data).accuracy < 0.6


@pytest.mark.parametrize("options", [{}, {"task": "language_model"}])
def test_a_language_model_at_chance_stops_the_run(options, tmp_path):
    """Each of its symbols predicts the next in id order, and beats a uniform guess on any text."""
    weights = {
        "rnn.weight_ih_l0": torch.eye(12, 4).roll(8, 0),
        "rnn.weight_hh_l0": torch.zeros(12, 4),
    }
    weights |= {"fc.weight": torch.eye(4).roll(1, 0), "fc.bias": torch.tensor([0, 0, 0, -5.0])}
    weights["fc.weight"][0] = torch.eye(4)[2]
    (data := tmp_path / "test.txt").write_text("abc" * 100)
    (noise := tmp_path / "noise.txt").write_text("".join(WORDS[:100]))

    assert nerode.evaluate(wrap(weights, [*"abc\n"], **options), data).perplexity < 2.9
    for alphabet, file in (([*"bac\n"], data), ([*"abc\n"], noise)):
        model = wrap(weights, alphabet, **options)
        with pytest.raises(InputError, match=r"better than chance.*perplexity.*--readout last"):
            nerode.extract(model, data=file, max_queries=100)
        assert "no better than chance" in nerode.evaluate(model, file).reading
    declared = wrap(weights, [*"abc\n"], readout="last", **options)
    assert settled(declared, Evidence(data=noise)) is declared


def test_text_shows_a_sigmoid_before_a_language_models_softmax(tmp_path):
    weights = {
        "rnn.weight_ih_l0": 5 * torch.eye(9, 3).roll(6, 0),
        "rnn.weight_hh_l0": torch.zeros(9, 3),
    }
    weights |= {"fc.weight": 60 * torch.eye(3), "fc.bias": torch.full((3,), -25.0)}
    weights["rnn.weight_ih_l0"][3:6] = -20  # The state is the last symbol, which tends to repeat.
    text, rng = "a", random.Random(0)
    for _ in range(1500):
        text += rng.choices("abc", [np.e if it == text[-1] else 1 for it in "abc"])[0]
    (data := tmp_path / "test.txt").write_text(text)
    model, repeats = wrap(weights, "abc", task="language_model"), np.e / (np.e + 2)

    result = nerode.evaluate(model, data)

    assert "sigmoid before the softmax" in result.reading
    assert result.loss == pytest.approx(np.log(np.e + 2) - repeats, abs=0.03)
    assert "assumed" in settled(model, Evidence()).info.reading


def test_past_the_time_limit_the_readings_are_tested_on_fewer_inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(time_limit, "LEAST_SECONDS", 0)
    module = seeded(WIRINGS["mean"])
    evidence = Evidence(data=own_labels(module, tmp_path / "test.tsv"))
    model = wrap(module.state_dict(), "abc")

    in_time, late = (settled(model, evidence, Context(seconds)) for seconds in (None, 1e-9))

    assert f"on {len(WORDS)} inputs of test.tsv, and" in in_time.info.reading
    assert "on 200 inputs of test.tsv, as time ran out" in late.info.reading
    assert_same(late, module)


def test_a_head_that_is_read_as_relu_may_be_leaky_and_says_so():
    head = nn.Sequential(nn.Linear(6, 5), nn.LeakyReLU(), nn.Linear(5, 2))
    model = wrap(seeded(lambda: Net(head=head)).state_dict(), "abc")

    said = {it.options[0]: read_as(model, it, "Tested.").info.reading for it in model.info.readings}

    assert "--head-activation leaky_relu" in said["--head-activation relu"]
    assert said["--head-activation tanh"] == "Tested."


def test_a_gelu_head_is_never_read_as_relu(tmp_path):
    module = seeded(lambda: Net(head=nn.Sequential(nn.Linear(6, 5), nn.GELU(), nn.Linear(5, 2))))
    data, model = own_labels(module, tmp_path / "test.tsv"), wrap(module.state_dict(), "abc")
    try:
        assert_same(settled(model, Evidence(data=data)), module)
    except InputError as refusal:
        assert re.search(r"--head-activation \S*gelu", str(refusal))


def relu_weights():
    """Accepts the strings with no b. Under tanh, one b does not outweigh the bias."""
    rnn = {"weight_ih_l0": [[0.0, 2.0]], "weight_hh_l0": [[1.0]]}
    weights = {f"rnn.{name}": it for name, it in rnn.items()}
    weights |= {"fc.weight": [[-8.0]], "fc.bias": [12.0]}
    return {name: torch.tensor(it) for name, it in weights.items()}


def test_a_language_settles_the_wiring_and_the_report_opens_with_it(tmp_path):
    save_file(relu_weights(), tmp_path / "net.safetensors")
    (tmp_path / "mine.py").write_text("def no_b(word): return 'b' not in word\n")
    model, out = str(tmp_path / "net.safetensors"), tmp_path / "out"
    options = ["--alphabet", "ab", "--against", f"{tmp_path}/mine.py:no_b", "--out", str(out)]

    ran = CliRunner().invoke(app, ["extract", model, *options, "--max-queries", "2000"])

    assert ran.exit_code == 0, ran.output
    result = json.loads((out / "result.json").read_text())
    assert "relu cells and the head on the last state" in result["reading"]
    assert not result["errors"]
    header = (out / "report.html").read_text().partition("<header>")[2].partition("</header>")[0]
    assert "relu cells" in header


def test_the_usual_reading_is_named_as_assumed():
    result = nerode.extract(wrap(seeded(Net).state_dict(), "abc"), max_queries=200)
    assert "last state. That is assumed" in result.to_dict()["reading"]
    assert nerode.extract(wrap(seeded(Net), "abc"), max_queries=200).reading is None


@pytest.mark.parametrize("name", ["parens_gru", "parens_lstm", "tomita3_flawed_gru", "tomita7_gru"])
def test_a_flawed_network_is_not_taken_for_a_wrong_reading(shared_data, name):
    path = shared_data / "networks" / name
    model = load(path.with_suffix(".safetensors"), path.with_suffix(".json"))
    found = settled(model, Evidence(against=name.partition("_")[0]))
    assert isinstance(found, nerode.Recurrent) and "last state" in found.info.reading


def test_a_linear_layer_before_real_valued_inputs_is_found(tmp_path):
    build = lambda: nn.ModuleDict({"a": nn.Linear(3, 4), "rnn": gru(), "b": nn.Linear(6, 1)})  # noqa: E731
    net, x = seeded(build), torch.randn(60, 5, 3, generator=torch.Generator().manual_seed(0))
    y = net.b(net.rnn(net.a(x).tanh())[0]).detach()
    np.savez(tmp_path / "test.npz", x=x, y=y)

    result = nerode.evaluate(wrap(net.state_dict()), tmp_path / "test.npz")

    assert result.r_squared == pytest.approx(1) and "tanh after 'a.weight'" in result.reading


STORED_IN_PIECES = {
    "old weight norm": lambda net: nn.utils.weight_norm(net.rnn, "weight_hh_l0"),
    "weight norm": lambda net: parametrizations.weight_norm(net.rnn, "weight_hh_l0", dim=1),
    "whole weight norm": lambda net: parametrizations.weight_norm(net.head, dim=None),
    "old spectral norm": lambda net: nn.utils.spectral_norm(net.head),
    "spectral norm": lambda net: parametrizations.spectral_norm(net.head),
    "orthogonal": lambda net: parametrizations.orthogonal(net.head),
    "pruning": lambda net: prune.l1_unstructured(net.head, "weight", 0.5),
    "loss": lambda net: net.add_module("criterion", nn.CrossEntropyLoss(torch.ones(2))),
    "average": lambda net: net.add_module("ema_model", Net()),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", STORED_IN_PIECES)
def test_weights_are_folded_and_extras_set_aside(name, tmp_path):
    def build():
        STORED_IN_PIECES[name](net := Net())
        return net

    module = seeded(build)
    if name == "orthogonal":  # Its diagonal holds signs, which random weights would spoil.
        module.head.weight = torch.eye(6)[:2].roll(1, 1)
    torch.save(module.state_dict(), tmp_path / "net.pt")
    (tmp_path / "net.py").write_text("from user_models import Net\n")

    assert_same(load(tmp_path / "net.pt", "abc"), module)
    assert_same(load(f"{tmp_path}/net.py:Net", "abc", weights=tmp_path / "net.pt"), module)


def test_a_parametrization_of_the_users_own_is_refused():
    module = seeded(Net)
    nn.utils.parametrize.register_parametrization(module.head, "weight", nn.Softplus())
    with pytest.raises(InputError, match=r"'head.weight' is stored as.*--weights"):
        wrap(module.state_dict(), "abc")


CODE = """
from torch import nn
class Tied(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.encoder, self.decoder = nn.Embedding(3, width), nn.Linear(width, 3)
        self.rnn = nn.GRU(width, width, batch_first=True)
        self.decoder.weight = self.encoder.weight
    def forward(self, ids):
        return self.decoder(self.rnn(self.encoder(ids))[0][:, -1])
def wide(): return Tied(7)
"""


@pytest.fixture
def tied(tmp_path):
    (tmp_path / "net.py").write_text(CODE)
    exec(CODE, names := {})
    return seeded(lambda: names["Tied"](5))


def test_a_saved_folder_opens_alone_and_builds_its_class(tied, tmp_path):
    save_model(tied, str(tmp_path / "model.safetensors"))
    (tmp_path / "config.json").write_text('{"width": 5}')

    assert_same(load(tmp_path, "abc"), tied)
    assert_same(load(f"{tmp_path}/net.py:Tied", "abc", weights=tmp_path), tied)
    with pytest.raises(InputError, match=r"has shape \(3, 5\) in the file, and \(3, 7\)"):
        load(f"{tmp_path}/net.py:wide", "abc", weights=tmp_path)


def test_a_lightning_checkpoint_builds_its_class_and_must_be_whole(tied, tmp_path):
    weights = {f"model.{name}": it for name, it in tied.state_dict().items()}
    held = {"state_dict": weights, "hyper_parameters": {"width": 5, "lr": 1}, "itos": [*"abc"]}
    torch.save(held, path := tmp_path / "net.ckpt")
    assert_same(load(f"{tmp_path}/net.py:Tied", weights=path), tied)

    weights["model.extra"] = weights.pop("model.decoder.bias")
    torch.save(held, path)
    with pytest.raises(InputError, match=r"lacks 'decoder.bias'.*no place for 'extra'"):
        load(f"{tmp_path}/net.py:Tied", weights=path)
    with pytest.raises(InputError, match=r"--weights .* does not apply"):
        load(path, weights=path)


def test_shards_open_from_their_folder_and_a_missing_one_is_named(tmp_path):
    module = seeded(Net)
    places = {name: f"{name[0]}.safetensors" for name in module.state_dict()}
    for shard in set(places.values()):
        own = {name: it for name, it in module.state_dict().items() if places[name] == shard}
        save_file(own, tmp_path / shard)
    (index := tmp_path / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": places})
    )

    assert_same(load(tmp_path, "abc"), module)
    assert_same(load(index, "abc"), module)
    (tmp_path / "h.safetensors").unlink()
    with pytest.raises(InputError, match=r"h\.safetensors: no such file"):
        load(tmp_path, "abc")


def test_a_transformers_folder_opens_with_its_tokenizer_and_task(tmp_path):
    import tokenizers
    import transformers

    config = transformers.GPT2Config(vocab_size=6, n_positions=16, n_embd=4, n_layer=1, n_head=1)
    module = seeded(lambda: transformers.GPT2LMHeadModel(config)).eval()
    module.save_pretrained(tmp_path)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"END": 0, "a": 1, "b": 2}, "END"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="END")
    fast.save_pretrained(tmp_path)

    model = load(tmp_path)

    assert model.info.task == "language_model" and 15 <= model.info.max_length <= 16
    assert_close(model.logits(["b a"]), module(torch.tensor([[2, 1]])).logits[:, -1].detach())


def test_an_initial_h_is_not_taken_for_c_because_its_owner_is_called_cell():
    def opened(name):
        layers = nn.ModuleDict({"cell": nn.LSTMCell(2, 5), "out": nn.Linear(5, 1)})
        weights = seeded(lambda: layers).state_dict() | {name: torch.ones(5)}
        return wrap(weights, "ab", readout="last")

    assert_close(opened("cell.h0").initial(1), opened("h0").initial(1))


@pytest.mark.parametrize(("outputs", "could_predict"), [(3, True), (5, False)])
def test_only_a_language_models_outputs_may_follow_a_sigmoid(outputs, could_predict):
    weights = nn.ModuleDict({"rnn": nn.GRU(2, 4), "fc": nn.Linear(4, outputs)}).state_dict()

    readouts = {it.readout for it in wrap(weights, "ab").info.readings}

    assert ("last-sigmoid" in readouts) == could_predict
