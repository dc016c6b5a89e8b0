"""Other people's encoder-decoders, and a transducer's parts in the other analyses."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from contracts import close
from plain_seq2seq import PlainEncoderDecoder
from safetensors.torch import load_file
from seq2seq_models import transducer
from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from typer.testing import CliRunner

import nerode
from nerode import InputError
from nerode.cli.app import app
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import as_transducer
from nerode.models.weights import untrained

SOURCE, TARGET = "<s>,</s>,a,b,c", "<s>,</s>,x,y"


def plain_weights(kind):
    with torch.random.fork_rng():
        return PlainEncoderDecoder(transducer(kind).network).state_dict()


@pytest.mark.parametrize("kind", ["gru", "deep lstm"])
def test_the_state_dict_of_torch_layers_gives_the_architecture_and_the_outputs(kind):
    original, imported = (
        transducer(kind),
        nerode.encoder_decoder(plain_weights(kind), SOURCE, TARGET),
    )
    assert imported.sites == original.sites
    pairs = [[0, 2, 1], []], [[1], [0, 0]]
    close(torch.cat(imported.forced(*pairs)), torch.cat(original.forced(*pairs)))


@pytest.mark.parametrize(
    ("changes", "target", "message"),
    [
        ({"score.weight": None}, TARGET, "lack 'score.weight'"),
        ({"bridge.weight": torch.ones(1)}, TARGET, "do not use 'bridge.weight'"),
        ({"encoder.rnn.weight_hh_l0": None}, TARGET, "lack 'encoder.rnn.weight_hh_l0'"),
        ({"encoder.rnn.weight_hh_l0": torch.ones(8, 24)}, TARGET, "Transpose"),
        ({"output.bias": torch.full((4,), torch.nan)}, TARGET, "NaN"),
        ({"epoch": "last"}, TARGET, "only the weights"),
        ({}, "<s>,</s>,x", r"call for \(3, 5\)"),
        ({}, "w,x,y,z", "lacks a start or an end"),
    ],
)
def test_weights_that_do_not_fit_are_refused(changes, target, message):
    weights = {k: v for k, v in (plain_weights("gru") | changes).items() if v is not None}
    with pytest.raises(InputError, match=message):
        nerode.encoder_decoder(weights, SOURCE, target)


@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
def test_the_activation_of_elman_cells_is_asked_for_and_never_assumed(nonlinearity):
    weights = {name: it[:8] if ".rnn." in name else it for name, it in plain_weights("gru").items()}
    with pytest.raises(InputError, match=r'nonlinearity="tanh".*nonlinearity="relu"'):
        nerode.encoder_decoder(weights, SOURCE, TARGET)

    model = nerode.encoder_decoder(weights, SOURCE, TARGET, nonlinearity=nonlinearity)

    assert model.network.architecture.cell == f"rnn_{nonlinearity}"
    assert not model.assumptions


def test_a_tokenizer_file_splits_the_text_of_both_sides(tmp_path):
    for name, pieces in ("source", ["a", "##b", "c"]), ("target", ["x", "##y"]):
        ids = {piece: at for at, piece in enumerate(["<s>", "</s>", *pieces])}
        Tokenizer(WordPiece(ids, unk_token=pieces[0])).save(str(tmp_path / f"{name}.json"))

    files = tmp_path / "source.json", tmp_path / "target.json"
    nerode.encoder_decoder(plain_weights("gru"), *files).save(tmp_path / "saved")

    model = nerode.load(tmp_path / "saved")
    assert model.vocabulary.encode("abb") == [0, 1, 1]
    assert model.target.encode("xy") == [0, 1]


def test_an_untrained_encoder_is_drawn_as_a_new_transducer_is():
    model = transducer("transformer")
    fresh = build_network(model.architecture, seed=3)
    expected = as_transducer(fresh, model.vocabulary, model.target).encoder

    close(untrained(model.encoder, seed=3).logits(["abc"]), expected.logits(["abc"]))


def pairs_in(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return zip(*(line.split("\t") for line in lines), strict=True)


@pytest.mark.filterwarnings("ignore:.*cut off before an end symbol")
@pytest.mark.parametrize(
    ("task", "right"), [("identity", 500), ("total_red", 426), ("pseudo_init_cv_red", 995)]
)
def test_wangs_models_give_their_authors_outputs(shared_data, task, right):
    folder = shared_data / "wang" / task
    renames = {"attention.attn": "attention", "attention.v": "score", "fc_out": "output"}
    weights = load_file(folder / "model.safetensors")
    for old, new in renames.items():
        weights = {name.replace(f"decoder.{old}", new): values for name, values in weights.items()}
    symbols = json.loads((folder / "vocab.json").read_text())
    sides = (["<s>", "</s>", "<unk>", *symbols[side]] for side in ("in_vocab", "out_vocab"))
    model = nerode.encoder_decoder(weights, *sides, nonlinearity="tanh")
    published = json.loads((folder / "ModelConfig.json").read_text())
    assert model.describe()["parameters"] == published["param#"]

    inputs, targets = pairs_in(folder / "dev.txt")
    assert sum(map(str.__eq__, model.transduce(inputs, limit=50), targets)) == right
    inputs, predicted = pairs_in(folder / "test_predicted.txt")
    decoded = model.decode([model.vocabulary.encode(word) for word in inputs], limit=50)
    written = ["".join(one.symbols) + "</s>" * one.stopped for one in decoded]
    assert all(map(str.startswith, written, predicted))  # Some of the author's lines are cut off.


def test_the_recipes_in_the_docs_run(shared_data, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "transductions.md").read_text(encoding="utf-8")
    page = page.partition("## Importing an encoder-decoder")[2]
    (tmp_path / "wang").symlink_to(shared_data / "wang")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["model"].transduce(["hello"]) == ["hellohello"]


def test_numpy_arrays_of_a_published_speller_open(shared_data):
    folder = shared_data / "checkpoints" / "g2p_en"
    names = {"fc_w": "output.weight", "fc_b": "output.bias"}
    for short, side in ("enc", "encoder"), ("dec", "decoder"):
        names[f"{short}_emb"] = f"{side}.embedding.weight"
        for path in "ih", "hh":
            names[f"{short}_w_{path}"] = f"{side}.rnn.weight_{path}_l0"
            names[f"{short}_b_{path}"] = f"{side}.rnn.bias_{path}_l0"
    with np.load(folder / "checkpoint20.npz") as arrays:
        weights = {names[name]: values for name, values in arrays.items()}
    symbols = json.loads((folder / "vocab.json").read_text())

    speller = nerode.encoder_decoder(weights, symbols["graphemes"], symbols["phonemes"])

    assert speller.transduce(["network"]) == ["N EH1 T W ER2 K"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("transducer")
    transducer("gru").save(path)
    return path


@pytest.mark.parametrize("part", ["encoder", "decoder:abc"])
def test_dynamics_finds_true_fixed_points_of_either_part(folder, part):
    model = nerode.load(folder, part=part)
    result = nerode.dynamics.analyze(model, no_input=model.alphabet[0], examples=8, starts=4)
    state, x = model.initial(1), model.embed(torch.tensor([0]))
    for _ in range(300):
        state = model.step(state, x)
    found = torch.stack([torch.tensor(point.state) for point in result.fixed_points.points])
    assert (found - state).norm(dim=1).min() < 1e-3


@pytest.mark.parametrize("analysis", ["dynamics", "capacity"])
def test_an_analysis_of_one_network_asks_for_a_part(analysis):
    with pytest.raises(InputError, match="--part encoder or --part decoder:TEXT"):
        getattr(nerode, analysis).analyze(transducer("gru"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "GRU, 1 x 8 units, additive attention"),
        (["--part", "encoder"], "encoder of a transducer"),
        (["--part", "decoder:ab"], "decoder of a transducer"),
    ],
)
def test_inspect_says_which_part_it_describes(folder, options, expected):
    result = CliRunner().invoke(app, ["inspect", str(folder), *options])
    assert (result.exit_code, expected in result.output) == (0, True)


def test_a_part_that_is_not_there_is_refused(folder, tmp_path):
    layers = {"rnn": torch.nn.GRU(2, 3), "head": torch.nn.Linear(3, 2)}
    torch.save(torch.nn.ModuleDict(layers).state_dict(), tmp_path / "other.pt")
    with pytest.raises(InputError, match="no part 'decoder'"):
        nerode.load(folder, part="decoder")
    with pytest.raises(InputError, match="no transducer's folder"):
        nerode.load(tmp_path / "other.pt", alphabet="0,1", part="encoder")


def test_a_target_may_name_its_tokens_sos_and_eos():
    weights = plain_weights("gru")

    bare, usual = (nerode.encoder_decoder(weights, SOURCE, it) for it in ("SOS,EOS,x,y", TARGET))

    assert bare.target == usual.target
    close(bare.logits(["abc"]), usual.logits(["abc"]))


def test_parts_keep_the_declared_limit(tmp_path):
    transducer("gru").save(tmp_path / "m")

    for part in ("encoder", "decoder:ab"):
        assert nerode.load(tmp_path / "m", part=part, max_length=10).info.max_length == 10
