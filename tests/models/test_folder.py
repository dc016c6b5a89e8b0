import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from small_networks import CELLS, layer, model, network
from user_models import Net, seeded

from nerode import InputError, load, wrap
from nerode.core import Vocabulary
from nerode.models.folder import is_model_folder
from nerode.models.loading import load_folder
from nerode.models.network_model import as_model
from nerode.models.next_symbol import as_predictor
from nerode.models.tasks import gives_several_labels

WORDS = ["", "ab", "bba"]
FILES = {"model.json", "weights.safetensors", ".nerode.json"}


@pytest.fixture
def folder(tmp_path):
    model().save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("cell", CELLS)
def test_a_folder_gives_back_the_same_model(cell, tmp_path):
    saved = as_model(
        network(layer(cell), layer(cell, 3), start=0, trained_initial=True),
        Vocabulary(("a", '"é\\'), "text", unknown='"é\\'),
        assumptions=["One thing."],
        task="acceptor",
        labels=["no", "yes"],
        training={"lengths": [0, 15], "rate": 0.01},
    )

    saved.save(tmp_path)
    loaded = load_folder(tmp_path)

    assert is_model_folder(tmp_path)
    assert loaded.describe() == saved.describe()
    assert loaded.vocabulary == saved.vocabulary
    assert torch.equal(loaded.logits(["", "A b, a"]), saved.logits(["", "A b, a"]))


def test_a_real_valued_model_keeps_its_precision(tmp_path):
    saved, x = as_model(network(input="real").double(), None), [torch.ones(3, 2)]

    saved.save(tmp_path)

    torch.testing.assert_close(load_folder(tmp_path).logits(x), saved.logits(x), atol=0, rtol=0)


def test_a_folder_is_two_versioned_files_with_the_same_bytes_each_time(folder, tmp_path):
    model().save(tmp_path / "again")

    assert {path.name for path in folder.iterdir()} == FILES
    for path in folder.iterdir():
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes()
    assert json.loads((folder / "model.json").read_text())["format_version"] == 1
    with safe_open(folder / "weights.safetensors", "pt") as weights:
        assert weights.metadata() == {"nerode.weights.format_version": "1"}


def test_earlier_work_is_replaced_only_when_asked(folder):
    with pytest.raises(InputError, match="overwrite"):
        model(layer("lstm")).save(folder)
    assert load_folder(folder).architecture.layers[0].cell == "gru"

    model(layer("lstm")).save(folder, overwrite=True)
    assert load_folder(folder).architecture.layers[0].cell == "lstm"


@pytest.mark.parametrize(
    ("stopped_at", "survivor"), [("model.json", "gru"), ("weights.safetensors", "lstm")]
)
def test_an_interrupted_save_leaves_a_whole_model(folder, monkeypatch, stopped_at, survivor):
    def interrupted(path, target, move=Path.replace):
        if target == folder / stopped_at:
            raise KeyboardInterrupt
        return move(path, target)

    expected = model(layer(survivor)).logits(WORDS)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model(layer("lstm")).save(folder, overwrite=True)
        assert torch.equal(load_folder(folder).logits(WORDS), expected)

        stopped_at = "model.json"
        with pytest.raises(KeyboardInterrupt):
            model(layer("ugrnn")).save(folder, overwrite=True)
        assert torch.equal(load_folder(folder).logits(WORDS), expected)

    model().save(folder, overwrite=True)
    assert {path.name for path in folder.iterdir()} == FILES


def test_the_users_own_weights_are_never_replaced(tmp_path):
    (tmp_path / "weights.safetensors").write_text("mine")

    with pytest.raises(InputError, match="no earlier result wrote"):
        model().save(tmp_path, overwrite=True)
    assert (tmp_path / "weights.safetensors").read_text() == "mine"


def test_a_wrapped_language_model_keeps_its_ids_when_saved(tmp_path):
    module = seeded(lambda: Net(head=torch.nn.Linear(6, 3)))
    wrapped = wrap(module, "a,</s>,b")

    wrapped.save(tmp_path)

    assert as_predictor(load(tmp_path)).symbols == as_predictor(wrapped).symbols == (0, 2)
    assert load(tmp_path).info.path == str(tmp_path)


def test_a_language_model_that_is_not_fed_its_end_token_opens_again(tmp_path):
    module = seeded(lambda: Net(head=torch.nn.Linear(6, 4), symbols=4))

    wrap(module, "<pad>,a,</s>,b", task="language_model").save(tmp_path)

    torch.testing.assert_close(load(tmp_path).logits(["ab"]), module(torch.tensor([[1, 3]])).data)


def test_a_model_that_runs_the_users_code_says_how_to_keep_it(tmp_path):
    with pytest.raises(InputError, match=r"black box cannot be saved.*file\.py:name"):
        wrap(lambda word: "a" in word, "ab").save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("value", [float("nan"), object()])
def test_settings_that_json_cannot_hold_are_refused_before_any_write(tmp_path, value):
    with pytest.raises(InputError, match="training"):
        as_model(network(), None, training={"loss": value}).save(tmp_path)

    assert not list(tmp_path.iterdir())


def test_a_custom_tokenizer_is_named_but_never_run_unasked(tmp_path):
    code = tmp_path / "cut.py"
    code.write_text("raise SystemExit('was run')")
    vocabulary = Vocabulary(("a", "b"), f"{code}:cut", custom=lambda text: text.split("-"))
    saved = as_model(network(), vocabulary)
    saved.save(tmp_path / "model")

    unasked = load_folder(tmp_path / "model")
    asked = load(tmp_path / "model", tokenizer=vocabulary.custom)

    with pytest.raises(InputError, match=r"cut\.py:cut.*--tokenizer"):
        unasked.logits(["a-b"])
    assert torch.equal(unasked.logits([["a", "b"]]), saved.logits(["a-b"]))
    assert torch.equal(asked.logits(["a-b"]), saved.logits(["a-b"]))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", None, "there is no model.json"),
        ("model.json", lambda data: data[:-9], "model.json, line .* not valid JSON"),
        ("weights.safetensors", None, "weights.safetensors: no such file"),
        ("weights.safetensors", lambda data: data[:-9], "weights.safetensors: damaged"),
        ("weights.safetensors", lambda data: data[:-1] + b"\0", "weights.safetensors: damaged"),
    ],
)
def test_a_damaged_file_is_named(folder, name, damage, message):
    path = folder / name
    if damage is None:
        path.unlink()
    else:
        path.write_bytes(damage(path.read_bytes()))

    with pytest.raises(InputError, match=message):
        load_folder(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "Upgrade nerode"),
        ('"gru"', '"transformer"', "architecture.layers.0.*no cell 'transformer'"),
        ('"gru"', '"lstm"', "does not fit.*cells.layer0"),
        ('"hidden": 4', '"hidden": 10000000', "does not fit"),
        ('"hidden": 4', f'"hidden": {10**30}', "architecture.layers.0.hidden"),
        ('"input_size": 2', '"input_size": 10000000', "does not fit"),
        ('"trained_initial": false', '"trained_initial": true', "initial_h"),
        ('["a", "b"]', '["a"]', "alphabet has 1 symbols"),
        ('["a", "b"]', '["a", "a"]', "repeats 'a'"),
    ],
)
def test_settings_that_do_not_fit_the_weights_are_refused(folder, old, new, message):
    path = folder / "model.json"
    path.write_text(path.read_text().replace(old, new))

    with pytest.raises(InputError, match=f"model.json.*{message}"):
        load_folder(folder)


def test_settings_saved_again_by_a_windows_editor_still_load(folder):
    path = folder / "model.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")

    assert torch.equal(load_folder(folder).logits(WORDS), model().logits(WORDS))


def test_opening_a_folder_does_not_wait_for_torch_to_import_its_compiler(folder):
    script = (
        "import pathlib, sys; from nerode.models.loading import load_folder; "
        "load_folder(pathlib.Path(sys.argv[1])); sys.exit('torch._dynamo' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 0


class _TwoWayLabeler(torch.nn.Module):
    """Gives all three of its labels to every input, and cannot read the empty one."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(2, 3)
        self.rnn = torch.nn.GRU(3, 4, batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(8, 3)
        torch.nn.init.constant_(self.head.bias, 4)

    def forward(self, ids):
        return self.head(self.rnn(self.embedding(ids))[0][:, -1]).sigmoid()


def test_a_folder_keeps_what_only_the_users_module_showed(tmp_path):
    wrapped = wrap(_TwoWayLabeler(), "ab")

    wrapped.save(tmp_path)

    for one in (wrapped, load(tmp_path)):
        assert gives_several_labels(one)
        assert not one.info.judges_empty


def test_a_folder_keeps_which_symbol_is_padding(tmp_path):
    as_model(network(), Vocabulary(("_", "a"), "chars", padding="_")).save(tmp_path)

    assert load_folder(tmp_path).vocabulary.padding == "_"
