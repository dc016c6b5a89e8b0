import gc
import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import small_networks
import torch
from safetensors.torch import save_file
from typer.testing import CliRunner
from user_models import Net, OneHot, seeded

from nerode import DFA, InputError, wrap
from nerode.automata import WFA
from nerode.base import Vocabulary
from nerode.cli.app import app
from nerode.cli.predict.model import FilePredictor
from nerode.data import FileOptions, input_stream
from nerode.models.network_model import as_model
from nerode.training import sample_for

LINES = ["abc", "", "c", "bbaca", ""]


def predict(*arguments, stdin=None):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)], input=stdin)


def answer(*arguments, stdin=None):
    result = predict(*arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def refusal(*arguments, stdin=None):
    result = predict(*arguments, "--json", stdin=stdin)
    assert isinstance(result.exception, InputError), result.exception
    assert result.stdout == ""
    return str(result.exception)


@pytest.fixture
def weights(tmp_path):
    save_file(seeded(Net).state_dict(), tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


def folder(tmp_path, module, **fields):
    model = wrap(module, "abc")
    as_model(model.network, model.vocabulary, **fields).save(tmp_path / "model")
    return tmp_path / "model"


def expected_logits(module, line):
    ids = torch.tensor([["abc".index(symbol) for symbol in line]])
    return (module(ids)[0] if line else module.head.bias).detach().numpy()


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES).encode() + b"\n",
        "".join(f"{line} \t\r\n" for line in LINES).encode("utf-8-sig"),
        "".join(f"{line}\r" for line in LINES).encode("utf-16"),
        gzip.compress("\n".join(LINES).encode() + b"\n", mtime=0),
    ],
)
def test_each_line_gets_the_networks_answer_in_order(weights, tmp_path, content, monkeypatch):
    monkeypatch.setattr(input_stream, "_BATCH_INPUTS", 2)
    (tmp_path / "in.txt").write_bytes(content)
    expected = np.array([expected_logits(seeded(Net), line) for line in LINES])

    for file in (tmp_path / "in.txt", "-"):
        found = answer(weights, file, "--alphabet", "a,b,c", stdin=content)["predictions"]
        assert [one["label"] for one in found] == expected.argmax(1).tolist()
        np.testing.assert_allclose([one["logits"] for one in found], expected, atol=1e-5)


def test_plain_output_has_a_row_for_each_input_and_assumptions_go_to_standard_error(weights):
    result = predict(weights, "-", "--alphabet", "abc", stdin="ab\n\n")
    bias = seeded(Net).head.bias

    assert result.stdout.split("\n")[1:] == [f"{bias.argmax()}\t{bias[0]:.6g} {bias[1]:.6g}", ""]
    assert "class 1 accepts" in result.stderr


def test_an_empty_file_has_no_predictions(weights):
    assert answer(weights, "-", "--alphabet", "abc", stdin="")["predictions"] == []


def test_bad_input_is_named_and_leaves_no_half_result(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(input_stream, "_BATCH_INPUTS", 2)
    monkeypatch.setattr(input_stream, "MAX_LINE", 10)
    (file := tmp_path / "in.txt").write_text("a\nb\nc\nabx\n")

    assert "in.txt, line 4: 'x' (symbol 3)" in refusal(weights, file, "--alphabet", "abc")
    assert "--alphabet" in refusal(weights, file)
    assert "no such file" in refusal(weights, tmp_path / "none", "--alphabet", "abc")
    assert "line 1: longer" in refusal(weights, "-", "--alphabet", "abc", stdin="a" * 11)


def test_the_rate_of_unknown_words_is_reported(weights):
    arguments = weights, "-", "--alphabet", "<unk>,good,bad"
    text = "good film\nbad bad\n"

    assert answer(*arguments, stdin=text)["unknown_rate"] == 0.25
    assert "25.0% of the tokens were unknown" in predict(*arguments, stdin=text).stderr


def test_a_model_with_label_names_gives_the_name(tmp_path):
    module = seeded(lambda: Net(head=torch.nn.Linear(6, 1)))
    model = folder(tmp_path, module, task="classifier", labels=["no", "yes"])
    lines = [a + b + c for a in "abc" for b in "abc" for c in "abc"]
    expected = ["yes" if expected_logits(module, line) > 0 else "no" for line in lines]

    found = answer(model, "-", stdin="\n".join(lines))["predictions"]
    assert [one["label"] for one in found] == expected


def test_a_tagger_labels_each_token(tmp_path):
    module = seeded(Net)
    model = folder(tmp_path, module, task="tagger", labels=["X", "Y"])
    expected = [
        ["XY"[expected_logits(module, line[: end + 1]).argmax()] for end in range(len(line))]
        for line in LINES
    ]

    found = answer(model, "-", stdin="\n".join(LINES) + "\n")["predictions"]
    assert [one["label"] for one in found] == expected


def test_a_regression_gives_its_values_at_the_end_and_at_each_step(tmp_path):
    module = seeded(Net)
    (found,) = answer(folder(tmp_path, module, task="regression"), "-", stdin="cab")["predictions"]
    expected = [expected_logits(module, prefix) for prefix in ("c", "ca", "cab")]

    assert found["label"] is None
    np.testing.assert_allclose(found["steps"], expected, atol=1e-5)
    np.testing.assert_allclose(found["logits"], expected[-1], atol=1e-5)


def test_a_real_valued_model_reads_an_array(tmp_path):
    module, model, file = seeded(OneHot), tmp_path / "real.pt", tmp_path / "in.npy"
    torch.save(module.state_dict(), model)
    values = np.random.default_rng(0).normal(size=(2, 5, 3))
    np.save(file, values)

    found = [one["logits"][0] for one in answer(model, file)["predictions"]]
    np.testing.assert_allclose(found, module(torch.tensor(values).float()).detach(), atol=1e-5)
    assert ".npy file of shape (inputs, length, 3)" in refusal(model, "-", stdin="a")
    values[1, 2, 0] = np.nan
    np.save(file, values)
    assert "in.npy, sequence 2" in refusal(model, file)
    np.save(file, values[..., :2])
    assert "shape (2, 5, 2)" in refusal(model, file)


def test_what_the_users_code_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "f.py").write_text("print(1)\ndef f(word):\n    print(2)\n    return 'b' in word\n")
    found = answer(f"{tmp_path}/f.py:f", "-", "--alphabet", "ab", stdin="ab\na\n")["predictions"]
    assert [one["label"] for one in found] == [1, 0]


def test_an_automaton_predicts_without_torch(tmp_path):
    DFA.from_regex("(ab)*", "ab").save(path := tmp_path / "a.dot")
    code = (
        "import sys; from nerode.cli.app import app\n"
        f"app(['predict', {str(path)!r}, '-'], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], input="abab\n\naba\n", text=True, capture_output=True
    )

    assert (result.returncode, result.stdout) == (0, "1\n1\n0\n"), result.stderr
    assert "Standard input, line 2: 'c'" in refusal(path, "-", stdin="ab\nc\n")


def test_one_array_of_steps_and_features_is_one_input(tmp_path):
    module, values = seeded(OneHot), np.random.default_rng(0).normal(size=(5, 3))
    torch.save(module.state_dict(), tmp_path / "real.pt")
    np.save(tmp_path / "in.npy", values)

    (found,) = answer(tmp_path / "real.pt", tmp_path / "in.npy")["predictions"]
    expected = module(torch.tensor(values[None]).float()).item()
    assert found["logits"] == pytest.approx([expected], abs=1e-5)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_outputs_that_overflow_are_no_prediction(tmp_path):
    doubling = small_networks.network(small_networks.layer("rnn_relu", 1), outputs=1)
    for values in doubling.parameters():
        torch.nn.init.constant_(values, 2)
    as_model(doubling, Vocabulary.of("ab")).save(tmp_path / "model")
    wfa = WFA(alphabet=["a"], initial=[1.0], transitions=[[[1e30]]], final=[1.0])
    wfa.save(tmp_path / "wfa.json")

    for model in (tmp_path / "model", tmp_path / "wfa.json"):
        assert re.search("line 2: .* overflow", refusal(model, "-", stdin="a\n" + "a" * 200))
    gc.collect()  # The reader that the error left open must close quietly.


def test_a_class_that_is_ruled_out_is_no_overflow(tmp_path):
    code = "def masked(word):\n    return [float('-inf'), -2.0, 3.0]\n"
    (tmp_path / "ruling.py").write_text(code)

    found = answer(f"{tmp_path / 'ruling.py'}:masked", "-", "--alphabet", "a,b", stdin="ab")

    assert found["predictions"] == [{"label": 2, "logits": [None, -2.0, 3.0]}]


def test_a_vocabulary_file_is_read_in_the_stated_encoding(weights, tmp_path):
    (tmp_path / "vocab.txt").write_bytes("a\nñ\nc\n".encode("cp1252"))
    arguments = weights, "-", "--alphabet", tmp_path / "vocab.txt"

    assert re.search("vocab.txt, line 2.*--encoding", refusal(*arguments, stdin="a"))
    found = answer(*arguments, "--encoding", "cp1252", stdin="añ".encode("cp1252"))["predictions"]
    np.testing.assert_allclose(found[0]["logits"], expected_logits(seeded(Net), "ab"), atol=1e-5)


def trained_on(tmp_path, **options):
    record = {"file_options": {"format": "labelled", **options}}
    return folder(tmp_path, seeded(Net), task="classifier", training=record)


def test_a_table_is_read_from_the_column_of_training(tmp_path):
    model = trained_on(tmp_path, text_column="title")
    (tmp_path / "in.csv").write_text("text,title\naaa,cb\n")

    (found,) = answer(model, tmp_path / "in.csv")["predictions"]

    np.testing.assert_allclose(found["logits"], expected_logits(seeded(Net), "cb"), atol=1e-5)


def test_a_column_that_training_knew_only_by_its_number_yields_to_ids_and_labels(tmp_path):
    model, file = trained_on(tmp_path, text_column="1"), tmp_path / "in.tsv"
    expected = answer(model, "-", stdin="ab\ncb\nba\n")["predictions"]

    for rows in ("1\tab\n2\tcb\n3\tba\n", "ab\tcc\ncb\taa\nba\tbb\n"):
        file.write_text(rows)
        assert answer(model, file)["predictions"] == expected
    file.write_text("x1\tab\nx2\tcb\nx3\tba\n")
    assert "--text-column 2" in refusal(model, file)


def test_the_json_files_of_a_model_are_no_automaton(tmp_path, weights):
    model = folder(tmp_path, seeded(Net))
    index = tmp_path / "model.safetensors.index.json"
    names = dict.fromkeys(seeded(Net).state_dict(), weights.name)
    index.write_text(json.dumps({"weight_map": names}))

    for path in (model / "model.json", index):
        (found,) = answer(path, "-", "--alphabet", "a,b,c", stdin="ab")["predictions"]
        np.testing.assert_allclose(found["logits"], expected_logits(seeded(Net), "ab"), atol=1e-5)


@pytest.mark.parametrize("line", ["(3 (2 a) (3 b))", '{"text": "a b", "label": 1}'])
def test_records_in_a_text_file_are_not_scored_as_raw_lines(line, weights, tmp_path):
    (tmp_path / "dev.txt").write_text(f"{line}\n" * 3)
    options = "--alphabet", "a,b,<unk>", "--tokenizer", "words"

    found = answer(weights, tmp_path / "dev.txt", *options)

    assert found["predictions"] == answer(weights, "-", *options, stdin="a b\n" * 3)["predictions"]


@pytest.mark.parametrize("text", ["ab\n\n", " ab \nc\n \n\n", "```\nab\n\n```\n\n"])
@pytest.mark.parametrize("tokenizer", [None, lambda text: list(text.replace(" ", "c"))])
def test_an_analysis_reads_the_lines_that_predict_does(tmp_path, text, tokenizer):
    model, path = wrap(seeded(Net), "abc", tokenizer=tokenizer), tmp_path / "inputs.txt"
    path.write_text(text)
    lines = ["ab", ""] if "`" in text else text.splitlines()
    expected = [list(line.replace(" ", "c" if tokenizer else "")) for line in lines]
    file = input_stream.InputFile(str(path), FileOptions(), lambda note: None)

    found = [it["logits"] for it in FilePredictor(model).predictions(file)]

    assert np.allclose(found, model.logits(expected), atol=1e-6)
    assert sample_for(model, path).encoded == list(map(model.vocabulary.encode, expected))
