"""Distilling a network into bags of words."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import nerode
from nerode import InputError
from nerode.base import Context
from nerode.cli.app import app
from nerode.core import Layout, Vocabulary
from nerode.data import FileOptions
from nerode.dynamics import Dynamics, analyze, distill, find_attractor
from nerode.dynamics.distillation.data import read_texts
from nerode.dynamics.distillation.fit import designs
from nerode.dynamics.view import distillation as shown
from nerode.report import Report
from nerode.report.page import render
from nerode.training import TrainSettings
from nerode.training.datasets.resolve import dataset_for
from nerode.training.sources import training_file

WORDS = ("the", "good", "bad", "<b>not</b>")
NOT = WORDS[-1]


class Negator(nerode.Recurrent):
    """Sums valences, and with `flip` = 2 reverses the word after a negator."""

    def __init__(self, flip=2.0):
        self.flip, self.vocabulary, self.outputs = flip, Vocabulary.of(WORDS), 1
        self.layout = Layout({"layer0.h": 2})
        self.sites = self.layout.sites

    def initial(self, batch):
        return torch.zeros(batch, 2)

    def embed(self, ids):
        return torch.tensor([[0.0, 0], [1, 0], [-1, 0], [0, 1]])[ids]

    def step(self, state, x):
        total = state[:, 0] + x[:, 0] * (1 - self.flip * state[:, 1])
        return torch.stack([total, x[:, 1]], 1)

    def readout(self, state):
        return state[:, :1] + 0.5

    def score(self, inputs):
        totals = []
        for ids in map(np.array, inputs):
            pushes = np.array([0.0, 1, -1, 0])[ids]
            totals.append(pushes.sum() - self.flip * pushes[1:] @ (ids[:-1] == 3) + 0.5)
        return torch.tensor(totals, dtype=torch.float32)[:, None]


def sentences(count, seed=0):
    ids = np.random.default_rng(seed).integers(4, size=(count, 8))
    return [" ".join(row) for row in np.array(WORDS)[ids]]


def labeled(path, count, seed=0, flipped=False):
    lines = sentences(count, seed)
    labels = (Negator().logits(lines)[:, 0] > 0) ^ flipped
    rows = [{"text": a, "label": int(b)} for a, b in zip(lines, labels, strict=True)]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def quickly(model, data, test=None, rounds=1):
    return distill(model, find_attractor(model, sentences(20)), data, test=test, rounds=rounds)


@pytest.fixture
def hurried(monkeypatch):
    """For tests that do not need a good fit."""
    monkeypatch.setattr("nerode.training.bag_fit._FEWEST_UPDATES", 5)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviews")
    return labeled(folder / "train.jsonl", 1000), labeled(folder / "test.jsonl", 300, seed=1)


@pytest.fixture(scope="module")
def found(files):
    return quickly(Negator(), *files, rounds=2)


def test_the_six_models_have_the_published_numbers_of_parameters():
    words, modifiers, parts = 1000, 400, 3
    augmented = designs(tuple(map(str, range(modifiers))))

    sizes = {
        name: sum(map(np.prod, design.shapes(words).values())) for name, design in augmented.items()
    }

    assert sizes == {
        "edges-shared": words + 5,
        "edges-own": (1 + parts) * words + 1 + 2 * 2 * parts,
        "modifiers-shared": words + 1 + 2 * modifiers,
        "modifiers-own": (1 + parts) * words + 1 + 2 * modifiers * parts,
        "both-own": (1 + parts) * words + 1 + 2 * (modifiers + 2) * parts,
    }


def test_the_networks_modifier_recovers_its_gain_and_the_edges_do_not(found):
    assert (found.targets, found.network_score, found["plain"].parameters) == ("labels", 1, 5)
    assert found.models["modifiers-shared"].design.modifiers == (NOT,)
    assert found[found.best].share > 0.7 > 0.2 > found["edges-own"].share
    assert found.modifiers[0].strength < -0.5 and found.modifiers[0].network_gain == pytest.approx(
        -2
    )
    assert [word for word, _ in found.valences][::3] == ["bad", "good"]
    assert {it.word for it in found.changes if it.alone * it.after < -1} == {"good", "bad"}


def test_the_control_takes_the_commonest_word_and_gains_nothing_where_that_is_no_modifier():
    ids = np.random.default_rng(0).choice(4, size=(1000, 8), p=[0.3, 0.25, 0.25, 0.2])

    result = quickly(Negator(), [" ".join(row) for row in np.array(WORDS)[ids]])

    control, best = result.control, result[result.best]
    assert (control.model.design.modifiers, control.shared) == (("the",), 0)
    assert (control.fit.name, control.fit.parameters) == (best.name, best.parameters)
    assert control.advantage.value == pytest.approx(best.score - control.fit.score)
    assert control.advantage.low > 0 and control.fit.share < 0.3
    assert "control: the commonest words" in render(
        Report("", "", sections=[shown.section(result)])
    )


def test_scores_are_those_that_evaluate_gives(found, files):
    for name, model in found.models.items():
        assert nerode.evaluate(model, files[1]).accuracy == pytest.approx(found[name].score)


@pytest.mark.usefixtures("hurried")
def test_the_test_file_chooses_nothing_and_a_network_with_no_gain_gives_no_share(files, tmp_path):
    flipped = labeled(tmp_path / "test.jsonl", 300, seed=1, flipped=True)

    right, wrong = (quickly(Negator(), files[0], test) for test in (files[1], flipped))

    assert right.best == wrong.best
    for name, model in right.models.items():
        assert np.array_equal(
            model.parameters["valences"], wrong.models[name].parameters["valences"]
        )
        assert wrong[name].score == pytest.approx(1 - right[name].score)
        assert wrong[name].share is None
    assert "no clear gain" in shown.finding(wrong).headline


def test_a_regression_without_modifiers_is_fitted_to_its_own_logit():
    model = Negator(flip=0)
    model.info = model.info.replace(task="regression")

    result = quickly(model, sentences(500))

    assert (result.targets, result.measure, result.modifiers) == ("logit", "r_squared", ())
    assert result.control is None
    assert dict(result.valences)["good"] - dict(result.valences)["the"] == pytest.approx(1, abs=0.3)
    assert "distilled-filters" not in Report("", "", sections=[shown.section(result)]).charts()


def test_held_out_inputs_are_the_trainers_validation_inputs(files):
    model = nerode.train(files[0], hidden=2, epochs=1, seed=3).model
    problem = dataset_for(TrainSettings(task=files[0]), Context(seed=3))

    texts = read_texts(model, files[0], None, Context(), None)

    assert texts.test.fingerprint() == problem.dev.examples.fingerprint()
    train, dev, test = (set(it.contents()) for it in (texts.train, texts.dev, texts.test))
    assert not (train & dev or train & test or dev & test)
    assert "pass --test" in texts.notes[0]


def test_bad_input_is_refused_before_any_fitting(files, tmp_path):
    real = nerode.wrap(torch.nn.GRU(2, 3))
    (plain := tmp_path / "plain.txt").write_text("\n".join(sentences(5)))
    for model, arguments, message in [
        (Negator(), {"data": sentences(99), "distill": True}, "at least 100 inputs"),
        (Negator(), {"data": ["good"] * 200, "distill": True}, "too few of its inputs differ"),
        (Negator(), {"data": files[0], "test": plain, "distill": True}, "no labels"),
        (Negator(), {"test": files[1]}, "Add --distill"),
        (real, {"distill": True}, "reads symbols"),
    ]:
        with pytest.raises(InputError, match=message):
            analyze(model, **arguments)


@pytest.mark.usefixtures("hurried")
def test_the_command_writes_models_that_predict_and_a_sound_report(tmp_path, open_report):
    data, out = labeled(tmp_path / "train.jsonl", 150), tmp_path / "out"
    nerode.train(data, hidden=4, epochs=2, out=tmp_path / "model")
    command = ["dynamics", tmp_path / "model", "--data", data, "--distill", "--starts", 2]

    run = CliRunner().invoke(app, [*map(str, command), "--out", str(out), "--json"])

    assert run.exit_code == 0, run.output
    scores = json.loads(run.stdout)["distillation"]["scores"]
    sizes = {it["name"]: it["parameters"] for it in scores}
    assert sizes == {it.name: nerode.load(it).size for it in (out / "distilled").iterdir()}
    assert len(sizes) == 6
    result = Dynamics.load(out)
    assert result.distillation["plain"].score == scores[0]["score"]
    page = (out / "report.html").read_text()
    assert "Distilled bags of words" in page and NOT not in page
    open_report(out / "report.html").assert_sound()
    assert "Distilled" not in replace(result, distillation=None)._repr_html_()


def test_the_targets_of_a_test_file_are_found_by_name(tmp_path):
    texts = [" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (230, 8))]
    for role, part in (("train", texts[:200]), ("test", texts[200:])):
        (tmp_path / f"x_{role}.txt").write_text("".join(f"{text}\n" for text in part))
        (tmp_path / f"y_{role}.txt").write_text("".join(f"{len(text) % 2}\n" for text in part))
    options = FileOptions(targets=tmp_path / "y_train.txt")
    train, test = tmp_path / "x_train.txt", tmp_path / "x_test.txt"
    model = nerode.train(train, file_options=options, hidden=2, epochs=1).model

    found = read_texts(model, train, test, Context(), options)

    assert found.test.targets.tolist() == [len(text) % 2 for text in texts[200:]]


@pytest.mark.parametrize("is_file", [True, False])
def test_a_bag_records_its_data_as_a_trained_network_does(tmp_path, is_file):
    rows = np.random.default_rng(0).choice(WORDS, (150, 5))
    (path := tmp_path / "a.txt").write_text("".join(" ".join(it) + "\n" for it in rows))
    model = Negator()

    found = distill(model, find_attractor(model), path if is_file else None, rounds=1)

    bag = found.models["plain"]
    assert bag.info.trained_on_file == is_file
    assert training_file(bag) == (path if is_file else None)
