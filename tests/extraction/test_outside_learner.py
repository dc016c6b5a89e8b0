"""A learner from another package, found through its entry point."""

import pytest
from outside_analysis import LastSymbol
from set_weights import black_box
from typer.testing import CliRunner

import nerode
from nerode import DFA
from nerode.automata import Moore
from nerode.cli.app import app
from nerode.extraction import Extraction, Hypothesis

ENDS_IN_1 = DFA.from_regex(".*1", "01")


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (record := tmp_path / "last_symbol-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: last-symbol\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[nerode.learners]\nlast = outside_analysis:LastSymbol\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_its_hypothesis_is_measured_and_searched_like_any_other():
    network = ENDS_IN_1 - DFA.from_regex("0001", "01")

    result = nerode.extract(black_box(network.accepts, "01"), method="last", max_queries=3000)

    assert (result.automaton, result.automaton.size) == (ENDS_IN_1, 2)
    assert [found.symbols for found in result.departures] == [tuple("0001")]


def test_an_alternative_may_start_in_any_state(monkeypatch):
    def hypotheses(learner):
        learner.alternatives.append(DFA("01", [[0, 0], [1, 2], [1, 2]], [2], initial=1))
        yield Hypothesis(DFA.from_regex(".*111", "01"))

    monkeypatch.setattr(LastSymbol, "hypotheses", hypotheses)

    result = nerode.extract(
        black_box(ENDS_IN_1.accepts, "01"), method="last", states=3, max_queries=100_000
    )

    assert result.automaton == ENDS_IN_1


def test_states_holds_for_its_moore_machines_too(monkeypatch):
    def hypotheses(learner):
        yield Hypothesis(Moore("01", ENDS_IN_1.table, [0, 1]))

    monkeypatch.setattr(LastSymbol, "hypotheses", hypotheses)
    monkeypatch.setattr(LastSymbol, "kind", "moore")

    result = nerode.extract(
        black_box(ENDS_IN_1.accepts, "01"), method="last", states=1, max_queries=100_000
    )

    assert result.automaton.size == 1
    assert [(it.states, it.fidelity == 1) for it in result.curve] == [(1, False), (2, True)]


def test_the_command_takes_it_as_a_method(tmp_path):
    ENDS_IN_1.save(tmp_path / "model.json")
    options = ["--method", "last", "--max-queries", "100", "--out", str(tmp_path / "out")]

    done = CliRunner().invoke(app, ["extract", str(tmp_path / "model.json"), *options])

    assert done.exit_code == 0, done.exception
    assert Extraction.load(tmp_path / "out").settings.method == "last"
