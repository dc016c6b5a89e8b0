import ast
import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from moore_examples import Function
from provable import DESIGNS, HAS_A, acceptor, built, machine_network
from set_weights import black_box
from small_networks import model
from small_networks import network as small_network
from typer.testing import CliRunner

import nerode
from nerode import DFA, InputError
from nerode.automata import Mealy, Moore
from nerode.base import Context
from nerode.cli.app import app
from nerode.models import Layer, as_model, with_network
from nerode.models.activations import ACTIVATIONS
from nerode.verification import Verification, checker
from nerode.verification.claim import FormalClaim
from nerode.verification.proof import Proof, find_proof
from nerode.verification.view import findings

EVEN_AS = DFA("ab", [[1, 0], [0, 1]], [0])
EVERYTHING = DFA("ab", [[0, 0]], [0])
QUICK = {"max_queries": 20_000}


def command(tmp_path, tested, *options):
    tested.save(tmp_path / "model", overwrite=True)
    arguments = ["verify", tmp_path / "model", "--max-queries", 20_000, "--json", *options]
    ran = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return ran.exit_code, json.loads(ran.stdout)


def test_the_command_proves_refutes_and_checks_a_certificate(tmp_path, open_report):
    out, right = tmp_path / "out", ["--against", "re:b*a[ab]*"]

    status, result = command(tmp_path, acceptor(HAS_A), *right, "--out", out)

    assert (status, result["status"], result["errors"]) == (0, "proved", [])
    assert Verification.load(out).to_dict() == result
    visit = open_report(out / "report.html")
    visit.assert_sound()
    assert "Proved" in visit.page.inner_text("#findings")
    again = ["--certificate", out / "certificate.json", "--out", tmp_path / "again", "--overwrite"]
    assert command(tmp_path, acceptor(HAS_A), *right, *again)[0] == 0
    assert command(tmp_path, acceptor(EVEN_AS), *right, *again)[0] == 3
    status, result = command(tmp_path, acceptor(EVEN_AS), *right, "--out", tmp_path / "wrong")
    assert (status, result["status"], result["errors"][0]["symbols"]) == (1, "refuted", [])


def gru_latch(keep):
    """An a sets its unit to 1, and a b keeps the fraction sigmoid(keep) of it."""
    weights = {"weight_ih": [[0, 0], [-30, keep], [9, -9]], "head_weight": [[1]]}
    return built(Layer(cell="gru", hidden=1), weights | {"head_bias": [-0.5]})


def counter(cell, step, **head):
    """Adds `step` to its one unit at each symbol, and accepts while that is below a half."""
    gates = {"lstm": [40, 40, step, 40], "qrnn": [40, 40, step, 40], "rnn_relu": [step]}[cell]
    weights = {"bias_ih": gates, "weight_hh": [[1]] if cell == "rnn_relu" else 0}
    head = {"head_weight": [[-1]], "head_bias": [0.5]} | head
    return built(Layer(cell=cell, hidden=1), weights | head)


def exploding():
    """No weight reads its unit, but that overflows after 70,000 symbols, and the logit is NaN."""
    weights = {"bias_ih": [1], "weight_hh": [[1.001]], "head_bias": [1]}
    return built(Layer(cell="rnn_relu", hidden=1), weights)


def tiny_weight():
    """A weight of 1e-12 pushes a unit off an unstable point, over some 270,000 symbols."""
    weights = {"weight_ih": [[1e-12, 0]], "weight_hh": [[1.0001]], "head_weight": [[-100]]}
    return built(Layer(cell="rnn_tanh", hidden=1), weights | {"head_bias": [1]})


PLANTED = {
    "slow leak": (gru_latch(13), HAS_A, "a" + "b" * 200_000),
    "lstm drift": (counter("lstm", 1e-5), EVERYTHING, "a" * 70_000),
    "qrnn drift": (counter("qrnn", 1e-5), EVERYTHING, "a" * 70_000),
    "relu drift": (counter("rnn_relu", 1e-5), EVERYTHING, "a" * 70_000),
    "tiny weight": (tiny_weight(), EVERYTHING, "a" * 300_000),
    "saturation": (counter("lstm", 1e-4, head_bias=[0.99999]), EVERYTHING, "a" * 70_000),
    "overflow": (exploding(), EVERYTHING, "a" * 100_000),
}


@pytest.mark.parametrize("name", PLANTED)
def test_an_error_beyond_any_search_is_never_proved_away(name):
    tested, language, word = PLANTED[name]
    assert not tested.logits([word]).item() > 0

    attempt = find_proof(tested, FormalClaim.about(tested, language), Context(), most_values=100)

    assert not isinstance(attempt, Proof)
    assert 5 < attempt.horizon < len(word)


def test_a_count_without_end_is_proved_where_its_sign_decides():
    assert nerode.verify(counter("lstm", -9), EVERYTHING, **QUICK).status == "proved"


@pytest.mark.parametrize("design", [it for it in DESIGNS if it not in ACTIVATIONS or it == "gelu"])
def test_a_threshold_is_proved_only_below_the_least_lead_that_strings_reach(design):
    """Random networks accept everything, by a bias that is just too small, or ample."""
    layers, settings = DESIGNS[design]
    network = small_network(*layers, **settings | {"outputs": 1}).requires_grad_(False)
    if design == "rnn_relu":  # Or its bounds grow without end.
        network.cells["layer0"].weight_hh /= 3
    words = [word for length in range(8) for word in product((0, 1), repeat=length)]
    proved = []
    for room in -1e-4, 9.0:
        least = with_network(model(), network).score_source(words).min()
        network.head[-1].bias += room - least
        tested = with_network(model(), network)
        attempt = find_proof(tested, FormalClaim.about(tested, EVERYTHING), Context(), 400)
        proved.append(isinstance(attempt, Proof))

    assert proved == [False, True]


def test_the_picture_of_a_proof_has_each_hidden_state_in_a_box_of_its_own_state():
    regions = nerode.verify(acceptor(EVEN_AS), EVEN_AS, **QUICK).proof.regions

    def owners(x, y):
        return {it[0] for it in regions.boxes if it[1] <= x <= it[2] and it[3] <= y <= it[4]}

    assert {point[0] for point in regions.points} == {0, 1}
    assert all(state in owners(x, y) for state, x, y in regions.points)


def test_an_unknown_names_the_arc_at_which_the_bounds_fail():
    result = nerode.verify(gru_latch(13), HAS_A, **QUICK)

    assert (result.arc.source, result.arc.symbol, result.arc.target) == (1, "b", 1)
    assert (result.status, result.exit_status(), result.proof) == ("unknown", 3, None)
    assert "Unknown" in findings(result)[0].headline


def test_one_side_is_proved_where_the_other_is_refuted():
    tested = acceptor(DFA.from_regex("a[ab]*", "ab"))

    within = nerode.verify(tested, HAS_A, claim="subset", **QUICK)
    covering = nerode.verify(tested, HAS_A, claim="superset", **QUICK)

    assert "never accepts a string outside" in findings(within)[0].headline
    assert (within.status, covering.status) == ("proved", "refuted")
    assert (covering.errors[0].symbols, covering.errors[0].network) == (("b", "a"), False)
    assert nerode.verify(tested, HAS_A, certificate=within.proof.certificate).status == "unknown"
    assert nerode.verify(tested, "re:ab", claim="superset", **QUICK).status == "proved"


def test_a_classifier_is_judged_by_a_moore_machine():
    table, labels = [[1, 0], [2, 1], [0, 2]], ["none", "one", "two"]
    tested = machine_network(table, [0, 1, 2], 3, labels)

    right = nerode.verify(tested, Moore("ba", np.fliplr(table), labels), **QUICK)
    wrong = nerode.verify(tested, Moore("ab", table, ["none", "one", "one"]), **QUICK)

    assert (right.status, wrong.status) == ("proved", "refuted")
    first = wrong.errors[0]
    assert (first.symbols, first.network, first.automaton) == (("a", "a"), "two", "one")
    with pytest.raises(InputError, match="one or two outputs"):
        nerode.verify(tested, "re:a*")


def test_a_tagger_is_judged_by_a_mealy_machine_and_the_empty_string_is_left_out():
    table, labels = [[1, 0], [0, 1]], ["even", "odd"]
    tested = machine_network(table, [0, 1], 2, labels)
    tested = with_network(tested, tested.network, task="tagger")

    right = nerode.verify(tested, Mealy("ab", table, [labels[::-1], labels]), **QUICK)
    wrong = nerode.verify(tested, Mealy("ab", table, [labels[::-1], ["even"] * 2]), **QUICK)

    assert (right.status, wrong.errors[0].symbols) == ("proved", ("a", "b"))
    assert "any length but 0" in findings(right)[0].detail


def test_a_result_refuses_the_certificate_of_other_weights(certificate, tmp_path):
    nerode.verify(acceptor(HAS_A), HAS_A, **QUICK).save(tmp_path)
    certificate.save(tmp_path / "certificate.json")

    with pytest.raises(InputError, match="other weights"):
        Verification.load(tmp_path)


def test_a_model_that_departs_from_our_copy_is_not_proved(quick_proofs):
    copied = acceptor(HAS_A)
    cut = lambda inputs: copied.score([one[:400] if len(one) < 400 else [] for one in inputs])  # noqa: E731

    tested = as_model(copied.network, copied.vocabulary, source=cut)

    result = nerode.verify(tested, HAS_A, **QUICK)

    assert (result.status, result.proof) == ("refuted", None)
    assert nerode.extract(tested, against=HAS_A, **QUICK).proof is None
    certificate = nerode.verify(copied, HAS_A, **QUICK).proof.certificate
    checked = nerode.verify(tested, HAS_A, certificate=certificate)
    assert (checked.status, checked.proof, checked.errors) == ("refuted", None, result.errors)


def test_a_black_box_and_a_language_that_is_not_regular_can_only_be_refuted():
    assert (
        "built-in cells"
        in nerode.verify(black_box(HAS_A.accepts, "ab"), HAS_A, max_queries=300).reason
    )
    assert nerode.verify(acceptor(HAS_A), HAS_A.accepts, **QUICK).status == "unknown"
    assert nerode.verify(acceptor(HAS_A), "anbn", **QUICK).status == "refuted"


TAMPERINGS = {
    "another automaton": lambda it: {"classes": [0, 1]},
    "no claim on the empty string": lambda it: {"skips_empty": True},
    "symbols swapped": lambda it: {"alphabet": ["b", "a"]},
    "another hash": lambda it: {"sha256": "0" * 64},
    "a box shrunk": lambda it: {"high": [*it.high[:-1], it.low[-1]]},
    "boxes that hold everything": lambda it: {"low": [[-1] * 5] * 3, "high": [[1] * 5] * 3},
    "the start moved": lambda it: {
        "low": [it.low[2], *it.low[1:]],
        "high": [it.high[2], *it.high[1:]],
    },
    "an empty box": lambda it: {"low": it.high, "high": it.low},
    "NaN": lambda it: {"low": [*it.low[:-1], [np.nan] * 5]},
    "endless": lambda it: {"high": [*it.high[:-1], [np.inf] * 5]},
    "an arc moved": lambda it: {"successors": [[1, 2], [1, 1], [1, 2]]},
    "an arc dropped": lambda it: {"successors": [row[:1] for row in it.successors]},
    "a negative arc": lambda it: {"successors": [[-2, -1], [-1, -2], [-2, -1]]},
    "a box relabeled": lambda it: {"states": [0, 0, 0]},
    "a box dropped": lambda it: {key: getattr(it, key)[:2] for key in ("low", "high", "states")},
    "nothing": lambda it: dict.fromkeys(("low", "high", "states", "successors"), ()),
}


@pytest.fixture(scope="module")
def certificate():
    return nerode.verify(acceptor(EVEN_AS), EVEN_AS, **QUICK).proof.certificate


@pytest.mark.parametrize("name", TAMPERINGS)
def test_a_tampered_certificate_proves_nothing(certificate, name):
    tampered = replace(certificate, **TAMPERINGS[name](certificate))

    result = nerode.verify(acceptor(EVEN_AS), EVEN_AS, certificate=tampered)

    assert (result.status, result.proof) == ("unknown", None)
    assert "refused" in result.reason


def test_changed_weights_fail_even_with_their_own_hash(certificate):
    tested = acceptor(EVEN_AS)
    assert nerode.verify(tested, EVEN_AS, certificate=certificate).status == "proved"
    head = tested.network.head[0]

    head.bias.copy_(torch.nextafter(head.bias, head.bias + 1))
    assert "other weights" in nerode.verify(tested, EVEN_AS, certificate=certificate).reason

    head.weight.neg_()
    design = tested.architecture.model_dump(mode="json", exclude_defaults=True)
    weights = {name: it.numpy() for name, it in tested.network.state_dict().items()}
    forged = replace(certificate, sha256=checker.fingerprint(design, weights))
    assert "not certain" in nerode.verify(tested, EVEN_AS, certificate=forged).reason


def test_the_checker_imports_only_numpy_and_the_standard_library():
    nodes = ast.walk(ast.parse(Path(checker.__file__).read_text(encoding="utf-8")))
    imports = [it for it in nodes if isinstance(it, ast.Import | ast.ImportFrom)]

    names = {vars(it).get("module") or it.names[0].name for it in imports}

    assert names == {"hashlib", "json", "math", "typing", "numpy"}


def test_nothing_is_claimed_of_the_earlier_tags_of_a_tagger_that_may_look_ahead():
    tested = Function(lambda word: np.eye(2)[len(word) % 2], "ab", "tagger")

    result = nerode.verify(tested, Moore("ab", [[1, 1], [0, 0]], [0, 1]), max_queries=2000)

    assert (result.status, result.right_up_to) == ("unknown", None)
    assert "last symbol" in result.notes[0]


def tagger(table, classes):
    tested = machine_network(table, classes, 2)
    return with_network(tested, tested.network, task="tagger")


def test_no_command_blames_a_tagger_for_the_empty_string():
    tested, ends_in_a = tagger([[1, 2]] * 3, [1, 1, 0]), "re:[ab]*a"

    extracted = nerode.extract(tested, kind="dfa", against=ends_in_a, **QUICK)
    measured = nerode.capacity.analyze(tested, against=ends_in_a)

    assert nerode.verify(tested, ends_in_a, **QUICK).status == "proved"
    assert extracted.errors == measured.against.errors == ()
    assert extracted.against.same_automaton


@pytest.mark.parametrize("start", [0, 1])
def test_a_taggers_certificate_holds_whichever_state_starts(start, quick_proofs):
    table = [[1, 0], [1, 0]]
    tested, last_symbol = tagger(table, [0, 1]), Moore("ab", table, [0, 1], start, tags=True)
    given = {"certificate": nerode.extract(tested, against=last_symbol, **QUICK).proof.certificate}

    assert nerode.verify(tested, last_symbol, **given).status == "proved"
    assert nerode.verify(tested, Moore("ab", table, [1, 0], start), **given).status == "unknown"


def test_an_output_that_has_overflowed_refutes_nothing():
    tested = Function(lambda word: [np.inf, 0] if len(word) == 3 else [0, 1], "ab")

    result = nerode.verify(tested, EVERYTHING, max_queries=2000)

    assert (result.status, result.errors, result.right_up_to) == ("unknown", (), None)


def test_a_logit_of_minus_infinity_rules_a_class_out():
    tested = Function(lambda word: [-np.inf, 0] if "a" in word else [0, -np.inf], "ab")
    data = ["".join(word) for word in product("ab", repeat=6)]

    result = nerode.extract(tested, against=HAS_A, data=data, **QUICK)

    assert result.automaton == HAS_A and result.floor.unanswered == 0
    assert "NaN" not in " ".join(result.warnings)


def test_a_machines_file_may_have_any_name(tmp_path):
    Moore("ab", HAS_A.table, [0, 1]).save(tmp_path / "machine.json")
    path = (tmp_path / "machine.json").rename(tmp_path / "machine.txt")

    assert nerode.verify(acceptor(HAS_A), path, **QUICK).status == "proved"


def test_a_refutation_says_whether_it_is_the_shortest():
    (found,) = findings(nerode.verify(acceptor(HAS_A), "re:b*a[ab]?", **QUICK))

    assert found.headline == "Refuted: the shortest error has length 3."
    assert "Proved shortest" in found.detail


def test_no_search_counts_a_string_without_an_answer_as_checked():
    def overflowing_at(length):
        return Function(lambda word: [np.nan, 0] if len(word) == length else [0, 1], "ab")

    short, long = overflowing_at(3), overflowing_at(100)

    found = nerode.extract(short, against=EVERYTHING, max_queries=5000)
    assert (found.checked_up_to, found.against.checked_up_to) == (None, None)
    assert nerode.compare(short, long, max_queries=5000).checked_up_to is None
    assert nerode.capacity.analyze(short, against=EVERYTHING).against.checked_up_to is None
    assert nerode.extract(long, against=EVERYTHING, max_queries=20_000).checked_up_to > 3
