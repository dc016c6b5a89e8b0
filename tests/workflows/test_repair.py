import json
import math
import runpy
import signal
from itertools import product

import pytest
import torch
from moore_examples import Function
from provable import acceptor
from safetensors.torch import load_file, save_file
from set_weights import black_box, recurrent_model
from torch import nn
from typer.testing import CliRunner

import nerode
from nerode import InputError
from nerode.base import Context
from nerode.cli.app import app
from nerode.data import resolve_language
from nerode.data.languages.regular import tomita
from nerode.models import with_network
from nerode.search import floor
from nerode.workflows import Repair
from nerode.workflows.repairs import on_errors, run
from nerode.workflows.repairs.view import findings
from nerode.workflows.settings import RepairSettings

HAS_A = "re:b*a[ab]*"
WIRING = ["--nonlinearity", "tanh", "--readout", "last"]
QUICK = {"max_queries": 30_000, "prove": False}


class Forgetful(nn.Module):
    """Its first unit remembers an a, and fades."""

    def __init__(self):
        super().__init__()
        self.letters, self.core = nn.Embedding(2, 2), nn.RNN(2, 4, batch_first=True)
        self.verdict = nn.Linear(4, 1)
        generator = torch.Generator().manual_seed(0)
        with torch.no_grad():
            for values in self.parameters():
                values.uniform_(-0.001, 0.001, generator=generator)
            self.letters.weight += torch.eye(2)
            self.core.weight_ih_l0[0, 0], self.core.weight_hh_l0[0, 0] = 3, 0.9
            self.verdict.weight[0, 0], self.verdict.bias[0] = 4, -0.5

    def forward(self, ids):
        return self.verdict(self.core(self.letters(ids))[1][-1])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(on_errors, "_SYMBOLS_AN_UPDATE", 600)
    monkeypatch.setattr(on_errors, "_LONGEST", 60)


@pytest.fixture
def low_floor(monkeypatch):
    monkeypatch.setattr(floor, "_STEPPED", (2000, 64, 2))


def command(tmp_path, against, *options):
    """Repairs a checkpoint, and returns the exit status, the result and the files."""
    source, out = tmp_path / "net.safetensors", tmp_path / "out"
    save_file(Forgetful().state_dict(), source)
    arguments = [
        "repair",
        source,
        "--alphabet",
        "a,b",
        "--against",
        against,
        "--out",
        out,
        "--json",
    ]
    ran = CliRunner().invoke(app, [*map(str, arguments), *WIRING, *options], catch_exceptions=False)
    return ran.exit_code, json.loads(ran.stdout), {path.name for path in out.iterdir()}


def accepts(module, word):
    return module(torch.tensor([["ab".index(symbol) for symbol in word]])).item() > 0


def test_the_command_gives_weights_that_the_users_own_class_loads(tmp_path, open_report, low_floor):
    module, source, out = Forgetful(), tmp_path / "net.safetensors", tmp_path / "out"
    save_file(module.state_dict(), source)
    untouched = source.read_bytes()
    arguments = ["repair", str(source), "--alphabet", "a,b", "--against", HAS_A, "--out", str(out)]
    limits = ["--max-queries", "30000", "--json", "--no-prove"]

    ran = CliRunner().invoke(app, [*arguments, *WIRING, *limits], catch_exceptions=False)

    assert ran.exit_code == 0
    result = json.loads(ran.stdout)
    shortest = next(n + 1 for n in range(99) if not accepts(module, "a" + "b" * n))
    assert result["before"]["shortest_error"] == shortest
    assert (result["status"], result["after"]["shortest_error"]) == ("no_error_found", None)
    assert result["before"]["accuracy"] <= result["after"]["accuracy"] == 1
    assert result["settings"]["check_seed"] > result["settings"]["seed"] + len(result["rounds"])
    module.load_state_dict(load_file(out / "repaired.safetensors"))
    words = ["a" + "b" * 2000, "b" * 2000, *map("".join, product("ab", repeat=6))]
    assert [accepts(module, word) for word in words] == ["a" in word for word in words]
    assert source.read_bytes() == untouched
    assert Repair.load(out).to_dict() == result
    visit = open_report(out / "report.html")
    visit.assert_sound()
    assert "made no error" in visit.page.inner_text("#findings")


def test_errors_that_no_weights_can_mend_are_reported_and_the_original_is_untouched():
    module = Forgetful()
    model = nerode.wrap(module, alphabet="a,b")
    before = model.logits(["ab", "abbbb"])

    result = nerode.repair(model, "anbn", rounds=1, **QUICK)

    assert result.status == "errors_remain"
    assert "--seconds" in result.remedy
    error = "".join(result.after.errors[0].symbols)
    member = error == "a" * (len(error) // 2) + "b" * (len(error) // 2)
    assert (result.model.logits([error]).item() > 0) != member
    assert torch.equal(model.logits(["ab", "abbbb"]), before)
    assert torch.equal(module.core.weight_hh_l0, Forgetful().core.weight_hh_l0)


def test_a_network_with_no_error_is_left_as_it_is(low_floor):
    model = recurrent_model(tomita(4))

    result = nerode.repair(model, "tomita4", max_queries=200_000, prove=False)

    assert (result.status, result.kept_round, len(result.rounds)) == ("no_error_found", 0, 1)
    assert torch.equal(result.model.logits(["0100"]), model.logits(["0100"]))


def test_ctrl_c_while_tuning_keeps_the_last_weights_that_were_searched():
    def press(stage):
        if stage.startswith("Fine-tuning"):
            raise KeyboardInterrupt

    model = nerode.wrap(Forgetful(), alphabet="a,b")

    result = nerode.repair(model, HAS_A, progress=press, **QUICK)

    assert (result.status, result.kept_round) == ("interrupted", 0)
    assert result.after == result.before


def test_a_repair_that_leaves_errors_fails_and_writes_no_repaired_file(tmp_path):
    status, result, files = command(tmp_path, "anbn", "--rounds", "1", "--max-queries", "30000")

    assert (status, result["status"]) == (1, "errors_remain")
    assert "repaired.safetensors" not in files


def test_ctrl_c_in_the_first_round_writes_no_repaired_file(tmp_path, monkeypatch):
    learn = on_errors.ErrorTraining.learn
    monkeypatch.setattr(
        on_errors.ErrorTraining,
        "learn",
        lambda *given: signal.raise_signal(signal.SIGINT) or learn(*given),
    )

    status, result, files = command(tmp_path, HAS_A, "--max-queries", "30000", "--no-prove")

    assert (status, result["kept_round"]) == (130, 0)
    assert "repaired.safetensors" not in files


def test_a_check_below_the_floor_of_work_is_no_pass():
    result = nerode.repair(recurrent_model(tomita(4)), "tomita4", **QUICK)

    assert (result.status, result.exit_status()) == ("undecided", 3)
    assert "Too little was tested" in findings(result)[0].headline


FADING = """
import torch
from torch import nn


class Fading(nn.Module):
    def __init__(self):
        super().__init__()
        self.write = nn.Parameter(torch.tensor([[2.0, 0.1], [0.0, 0.1]]))
        self.keep = nn.Parameter(torch.tensor([[0.0, 0.0], [1.5, 0.0]]))
        self.out = nn.Linear(2, 1)
        self.out.weight.data, self.out.bias.data = torch.tensor([[4.0, 0]]), torch.tensor([-1.0])

    def forward(self, ids):
        states = [torch.zeros(len(ids), 2)]
        for x in ids.unbind(1):
            keep = (self.keep[x] + states[-1].square()).sigmoid()
            states.append(keep * states[-1] + (1 - keep) * self.write[x].tanh())
        return self.out(%s)
"""


@pytest.mark.parametrize("read", ["states[-1]", "torch.stack(states[1:], 1)"])
def test_a_module_with_its_own_loop_is_repaired_through_its_forward(tmp_path, monkeypatch, read):
    monkeypatch.setattr(on_errors, "_RATE", 0.3)
    monkeypatch.setattr(run, "_FIRST_UPDATES", 30)
    code, out = tmp_path / "fading.py", tmp_path / "out"
    code.write_text(FADING % read)
    arguments = ["repair", f"{code}:Fading", "--alphabet", "a,b", "--against", HAS_A]
    limits = ["--max-queries", "10000", "--max-length", "9", "--rounds", "1", "--json"]

    ran = CliRunner().invoke(app, [*arguments, *limits, "--out", str(out)], catch_exceptions=False)

    result = json.loads(ran.stdout)
    assert (ran.exit_code, result["after"]["shortest_error"]) == (0, None)
    assert result["before"]["shortest_error"] > 1 and not result["proved"]
    module = runpy.run_path(str(code))["Fading"]()
    module.load_state_dict(load_file(out / "repaired.safetensors"))
    words = ["a" + "b" * 8, "b" * 9, *map("".join, product("ab", repeat=5))]
    ids = [torch.tensor([["ab".index(symbol) for symbol in word]]) for word in words]
    assert [module(it).flatten()[-1] > 0 for it in ids] == ["a" in word for word in words]
    reopened = nerode.load(f"{code}:Fading", alphabet="a,b", weights=out / "model")
    assert torch.equal(reopened.logits(words[:1]).flatten(), module(ids[0]).flatten()[-1:])
    assert Repair.load(out).to_dict() == result


def test_a_black_box_is_refused():
    with pytest.raises(InputError, match="weights it can train"):
        nerode.repair(black_box(bool, "ab"), HAS_A)


def test_a_bare_module_and_a_regression_are_refused():
    with pytest.raises(InputError, match=r"nerode\.wrap"):
        nerode.repair(Forgetful(), HAS_A)
    with pytest.raises(InputError, match="regression"):
        nerode.repair(nerode.wrap(Forgetful(), "ab", task="regression"), HAS_A, **QUICK)


def test_a_string_without_an_answer_lowers_the_accuracy():
    language = resolve_language(HAS_A, "ab")
    model = Function(lambda word: math.nan if len(word) == 20 else ("a" in word) - 0.5, "ab")

    rates = {row.length: row.rate for row in run._sample(model, language, Context())[0]}

    assert (rates[10], rates[20], rates[50]) == (1, 0, 1)


def test_a_repaired_tagger_is_still_a_tagger(low_floor):
    right = acceptor(resolve_language(HAS_A, "ab").dfa)
    tagger = with_network(right, right.network, task="tagger")

    proved = nerode.repair(tagger, HAS_A, max_queries=30_000)
    tuned = nerode.repair(tagger, "re:[ab]*a", rounds=1, **QUICK)

    assert proved.model.info.task == tuned.model.info.task == "tagger"
    assert nerode.verify(proved.model, HAS_A, certificate=proved.proof.certificate).proof
    with pytest.raises(InputError, match="only the last tag"):
        nerode.repair(Function(lambda word: [0, 1], "ab", "tagger"), HAS_A)


def test_an_error_that_only_the_sample_finds_is_shrunk_and_listed(monkeypatch):
    model = black_box(lambda word: "a" in word and len(word) < 200, "ab")
    blind = nerode.extract(
        black_box(lambda word: "a" in word, "ab"), against=HAS_A, max_queries=999
    )
    monkeypatch.setattr(run._Repairer, "_search", lambda *_: blind)
    work = run._Repairer(acceptor(tomita(1)), RepairSettings(against=HAS_A), Context())

    check = work._check(model, "Checking")

    assert (check.shortest_error, check.errors[0].found_by) == (200, "sampling")
