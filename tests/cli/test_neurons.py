import json
from pathlib import Path

import numpy as np
import pytest
from neuron_corpora import planted
from typer.testing import CliRunner

from nerode import InputError
from nerode.cli.app import app
from nerode.neurons.opening import open_traceables
from nerode.neurons.settings import NeuronsModelOptions

HOSTILE = "</span><script>$x^$</script>[red]"
MODELS = """
import small_networks as small
import torch
from neuron_corpora import reader

words = reader(["<unk>", "w1", "w2", "w3"], small.layer("lstm"), unknown="<unk>")
letters = reader(["<unk>", *" w0123"], unknown="<unk>")
real = small.model(input="real", input_size=2)


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = torch.nn.Embedding(2, 3), torch.nn.Linear(3, 2)

    def forward(self, ids):
        return self.head(self.embedding(ids).mean(1))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MODELS)


def neurons(line):
    return CliRunner().invoke(app, ["neurons", *line.split(), "--json", "--out", "o"])


def result_of(line):
    ran = neurons(line)
    assert ran.exit_code == 0, ran.exception
    printed = json.loads(ran.stdout)
    assert printed == json.loads(Path("o/result.json").read_text())
    return printed


def test_an_array_and_a_tagged_file_give_tokens_ranking_and_accuracy():
    np.save("a.npy", planted(Path("a.tsv")))

    printed = result_of("--activations a.npy --data a.tsv --seconds 1e-9")

    assert printed["tokens"] == 1200 and printed["accuracy"] > 0.95
    assert set(printed["ranking"][:3]) == {3, 11, 20} and printed["ranking"][-1] == 0
    assert Path("o/figures/baselines.pdf").is_file()


def test_the_reader_switches_between_neurons_on_a_sound_page_where_text_stays_text(open_report):
    planted(file := Path("a.tsv"), sentences=12)
    file.write_text(file.read_text().replace("w1", HOSTILE).replace("VERB", HOSTILE))

    printed = result_of("mine.py:words mine.py:letters --data a.tsv --steer layer0.h[1]=2")

    seen = open_report(Path("o/report.html"))
    page, shades = seen.page, []
    seen.assert_sound()
    assert page.locator("script").count() == 1 and page.locator("svg.chart").count() == 6
    assert HOSTILE in page.locator(".panel").inner_text()
    for neuron in printed["top"][:2]:
        assert neuron["name"] in page.locator(".shaded option:checked").inner_text()
        levels = page.locator(".tokens span").evaluate_all(
            "all => all.map(it => +it.dataset.level)"
        )
        assert np.corrcoef(levels, neuron["values"])[0, 1] > 0.95
        shades.append(levels)
        page.click("[data-by='1']")
    assert shades[0] != shades[1]
    page.locator(".tokens span").first.hover()
    value = float(page.locator(".reading").inner_text().split()[0])
    assert value == pytest.approx(printed["top"][2]["values"][0], rel=0.01)


def test_real_valued_sequences_come_from_an_npz_with_a_tag_for_each_step():
    inputs = np.random.default_rng(0).normal(size=(20, 6, 2))
    np.savez("a.npz", inputs=inputs, targets=inputs[..., 0] > 0, lengths=[6] * 19 + [2])

    printed = result_of("mine.py:real --data a.npz --seconds 1e-9")

    assert printed["tokens"] == 116
    assert {tag["tag"] for tag in printed["probe"]["tags"]} == {"0", "1"}


def test_a_black_box_is_opened_by_naming_a_submodule():
    Path("a.txt").write_text("ab\nba\nabb\n")
    line = "mine.py:Pooled --alphabet a,b --data a.txt --ablate none"

    assert "--module" in str(neurons(line).exception)
    assert result_of(f"{line} --module embedding")["sites"] == {"embedding": 3}


def test_naming_a_submodule_keeps_the_note_that_the_weights_are_random():
    options = NeuronsModelOptions(alphabet="a,b", modules=["embedding"])

    (model,) = open_traceables(["mine.py:Pooled"], options)

    assert "they are random" in model.assumptions[0]


@pytest.mark.parametrize("option", ["--layer 0", "--part encoder", "--readout mean"])
def test_an_option_that_a_submodule_would_ignore_is_refused(option):
    Path("a.txt").write_text("ab\nba\nabb\n")

    ran = neurons(f"mine.py:Pooled --alphabet a,b --data a.txt --module embedding {option}")

    assert option.split()[0] in str(ran.exception) and "does not apply" in str(ran.exception)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give a MODEL, or --activations"),
        ("a.npy", "Pass it with --activations"),
        ("--activations a.npy --steer 0=1", "need the model itself"),
        ("--activations a.npy --alphabet a,b", "--alphabet (alphabet in Python) needs a MODEL"),
        ("mine.py:words --steer layer0.h[1]", "a neuron and a number"),
        ("weights.pt --module rnn", "needs the model's code"),
        ("--activations a.npy --format tagged --targets tags.txt", r"sentence 2, 'a b c d e'"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(line, message):
    np.save("a.npy", np.ones((6, 2)))
    Path("a.txt").write_text("a\na b c d e\n")
    Path("tags.txt").write_text("X\nX Y X Y\n")

    error = neurons(f"{line} --data a.txt").exception

    assert isinstance(error, InputError) and message in str(error)
    assert not Path("o").exists()
