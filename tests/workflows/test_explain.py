import json
import pickle
import re
import threading
from dataclasses import replace

import numpy as np
import pytest
import small_networks as small
from known_dynamics import Map, fading_machine
from onnx_graphs import one_node
from provable import HAS_A, acceptor
from seq2seq_models import transducer
from set_weights import black_box, recurrent_model
from typer.testing import CliRunner

import nerode
from nerode import InputError
from nerode.base import Context, LimitReached, Status, Subject, digest
from nerode.capacity.theory.constructions import anbn_lstm
from nerode.cli.app import app
from nerode.data.languages.regular import tomita
from nerode.models.network_model import as_model
from nerode.workflows import Explanation
from nerode.workflows.explanation import run
from nerode.workflows.explanation import steps as steps_module
from nerode.workflows.explanation.subject import subject_of
from nerode.workflows.settings import ExplainSettings

# The queries end each search and the sizes are the smallest, so the machine's speed plays no part.
QUICK = {"max_queries": 30_000}


@pytest.fixture(autouse=True)
def smallest_sizes(monkeypatch):
    monkeypatch.setattr(Subject, "scaled", lambda self, count, most: max(count // 10, 4))


def headlines(explanation):
    return " ".join(finding.headline for finding in explanation.findings)


def accounted_for(explanation):
    assert "failed" not in [one.cause for one in explanation.skipped], explanation.skipped
    names = [one.name for one in (*explanation.ran, *explanation.skipped)]
    return sorted(names) == sorted(step.name for step in steps_module.all_steps())


def test_an_exact_acceptor_is_explained_by_its_automaton_and_reads_back_whole(tmp_path):
    found = nerode.explain(recurrent_model(tomita(4)), against="tomita4", **QUICK)

    assert (found.kind, found.status) == ("acceptor", "complete")
    assert found.analyses["extraction"].automaton == tomita(4)
    assert "follows an automaton of 4 states" in headlines(found)
    assert found.findings[0].headline.startswith("Too little was tested")
    assert len(found.state_neurons) == len(found.state_map.centres) == 4
    assert found.drift is None and accounted_for(found)
    found.save(tmp_path)
    again = Explanation.load(tmp_path)
    assert again == found
    assert again.analyses == found.analyses


def test_an_acceptor_that_can_be_proved_is_said_to_be(quick_proofs, tmp_path):
    found = nerode.explain(acceptor(HAS_A), against=HAS_A, **QUICK)

    assert found.findings[0].headline.startswith("Proved")
    assert "Too little was tested" not in headlines(found)
    found.save(tmp_path)
    assert Explanation.load(tmp_path).analyses["extraction"].proof.certificate is not None


def test_a_counting_lstm_gets_its_counter_and_a_sound_page(tmp_path, open_report):
    found = nerode.explain(anbn_lstm(), seconds=3000, max_queries=300_000)
    nerode.report.write(found, tmp_path / "report.html")

    assert found.analyses["counter"].automaton.kind == "counter" and accounted_for(found)
    assert "is a counter" in headlines(found) or "are counters" in headlines(found)
    visit = open_report(tmp_path / "report.html")
    visit.assert_sound()
    sections = visit.page.locator("main section").evaluate_all("all => all.map(it => it.id)")
    assert (sections[:2], sections[-1]) == (["findings", "extraction-automaton"], "skipped")
    visit.page.fill("#walk-input", "aabb")
    assert "ccept" in visit.page.inner_text("#walk-verdict")


@pytest.mark.parametrize(("words", "kind"), [(70, "classifier"), (2, "acceptor")])
def test_a_sentiment_model_names_the_neurons_that_its_modifiers_set(words, kind):
    found = nerode.explain(fading_machine(words=words), **QUICK)

    assert found.kind == kind and accounted_for(found)
    assert "negator is 'not'" in headlines(found)
    assert set(found.modifier_neurons.neurons) <= {"h[1]", "h[2]"}
    assert found.modifier_neurons.left < found.modifier_neurons.random


def test_a_language_model_gets_a_probabilistic_automaton(tmp_path):
    plain = small.model(outputs=3)
    model = as_model(plain.network, plain.vocabulary, task="language_model")

    found = nerode.explain(model, **QUICK)

    assert found.kind == "language_model"
    found.save(tmp_path)
    assert Explanation.load(tmp_path).analyses["extraction"].automaton.kind == "pdfa"
    assert accounted_for(found)


def test_an_encoder_decoder_is_scored_on_the_users_pairs(tmp_path):
    model, sources = transducer("gru", end_bias=3.0), ["ab", "cab", "bbc", "a", "cc"]
    right = [
        len(one.ids) == 1 for one in model.decode([model.vocabulary.encode(s) for s in sources])
    ]
    (tmp_path / "pairs.tsv").write_text(
        "source\ttarget\n" + "".join(f"{s}\txyxyxy\n" for s in sources)
    )

    found = nerode.explain(model, data=tmp_path / "pairs.tsv", **QUICK)

    assert any(right)  # It stops at once, so it cannot write these targets.
    assert (found.kind, found.analyses["transduction"].accuracy) == ("transducer", 0)
    assert "dynamics" in found.analyses and "extraction" not in found.analyses
    assert accounted_for(found)


def test_the_command_explains_an_onnx_layer_by_its_fixed_points(tmp_path):
    one_node(tmp_path / "layer.onnx", "GRU")
    arguments = ["explain", str(tmp_path / "layer.onnx"), "--out", str(tmp_path / "out"), "--json"]

    ran = CliRunner().invoke(app, [*arguments, "--seconds", "3000"], catch_exceptions=False)

    result = json.loads(ran.stdout)
    assert result["kind"] == "real_valued"
    assert any("fixed point" in finding["headline"] for finding in result["findings"])
    assert (tmp_path / "out/dynamics/result.json").is_file()
    assert (tmp_path / "out/report.html").stat().st_size < 5e6
    assert "measured on random inputs" in result["findings"][0]["headline"]
    page = re.sub(
        r"(?s)<(style|script).*?</\1>|<.*?>", " ", (tmp_path / "out/report.html").read_text()
    )
    shown = page.partition("What was run and skipped")[0].partition("Settings")[0]
    assert not re.findall(r"(?i)\b(?:word|token|sentence|string)s?\b", shown)


def test_several_real_targets_make_a_model_a_regression(monkeypatch):
    only(monkeypatch, "evaluation")
    inputs = np.random.default_rng(0).standard_normal((12, 1, 3)).astype(np.float32)

    found = nerode.explain(Map(lambda h, x: x, 3, read=abs), data=(inputs, abs(inputs[:, 0])))

    assert "mean squared error" in headlines(found)


def test_a_model_whose_task_is_not_known_gets_what_needs_none(monkeypatch):
    only(monkeypatch, "dynamics", "extraction")
    model = Map(lambda h, x: h / 2 + x, 3, {"a": [1, 0, 0], "b": [0, 1, 0], "c": [0, 0, 1]}, abs)

    found = nerode.explain(model, **QUICK)

    assert (found.kind, list(found.analyses)) == ("unknown", ["dynamics"])
    assert "--task" in found.skipped[0].why


def only(monkeypatch, *names, **work):
    """Leaves these steps, and gives some of them other work."""
    steps = {step.name: step for step in steps_module.all_steps()}
    changed = [replace(steps[name], prepare=lambda _, do=do: do) for name, do in work.items()]
    monkeypatch.setattr(run, "all_steps", lambda: [*changed, *map(steps.get, names)])


def never_ends(found, context):
    while True:
        context.check()


def test_an_analysis_that_overruns_is_stopped_in_any_thread_and_is_not_checked(monkeypatch):
    only(monkeypatch, capacity=never_ends)
    results, model = [], black_box(bool, "ab")
    thread = threading.Thread(target=lambda: results.append(nerode.explain(model, seconds=0.1)))

    thread.start()
    thread.join()

    (found,) = results
    assert [(one.name, one.cause) for one in found.skipped] == [("capacity", "time_limit")]
    assert (found.status, found.unchecked) == ("time_limit", ("Capacity",))
    assert "--seconds" in found.remedy
    assert headlines(found) == "Nothing was shown about what this network learned."


def test_counting_that_was_not_checked_is_not_said_to_be_absent(monkeypatch):
    def out_of_time(found, context):
        return nerode.capacity.analyze(anbn_lstm(), seconds=1e-9)

    only(monkeypatch, "counter", capacity=out_of_time)

    found = nerode.explain(anbn_lstm(), **QUICK)

    ((cause, why),) = [(one.cause, one.why) for one in found.skipped]
    assert (cause, why.startswith("Not checked")) == ("time_limit", True)
    assert "No count" not in headlines(found)


def test_what_needs_an_analysis_that_ran_out_of_time_is_not_checked_either(monkeypatch):
    def out_of_time(found, context):
        raise LimitReached(Status.TIME_LIMIT)

    only(monkeypatch, "drift", extraction=out_of_time)

    found = nerode.explain(recurrent_model(tomita(4)), **QUICK)

    assert [one.cause for one in found.skipped] == ["time_limit", "time_limit"]


def test_a_plan_that_fails_does_not_cost_the_other_analyses(monkeypatch):
    steps = {step.name: step for step in steps_module.all_steps()}
    broken = replace(steps["neurons"], prepare=lambda subject: 1 / 0)
    monkeypatch.setattr(run, "all_steps", lambda: [broken, steps["evaluation"]])

    found = nerode.explain(black_box(bool, "01"), against="tomita1", **QUICK)

    assert (found.status, list(found.analyses)) == ("analysis_failed", ["evaluation"])


def test_a_limit_on_queries_alone_sets_no_clock(monkeypatch):
    only(monkeypatch, "extraction")

    found = nerode.explain(black_box(bool, "ab"), **QUICK)

    assert found.analyses["extraction"].settings.seconds is None


def test_an_analysis_that_fails_does_not_cost_the_others(monkeypatch):
    only(monkeypatch, "evaluation", neurons=lambda *_: 1 / 0)

    found = nerode.explain(black_box(bool, "01"), against="tomita1", **QUICK)

    assert (found.status, list(found.analyses)) == ("analysis_failed", ["evaluation"])
    assert "ZeroDivisionError" in found.skipped[0].why


def test_labels_that_do_not_fit_the_model_are_bad_input(tmp_path):
    (tmp_path / "data.tsv").write_text("text\tlabel\n" + "ab\tred\nba\tblue\naa\tgreen\n" * 4)

    with pytest.raises(InputError, match=r"data\.tsv"):
        nerode.explain(black_box(bool, "ab"), data=tmp_path / "data.tsv", **QUICK)


def test_inputs_without_labels_are_not_scored(tmp_path, monkeypatch):
    only(monkeypatch, "evaluation")
    (tmp_path / "data.txt").write_text("ab\nba\naab\n")

    found = nerode.explain(black_box(bool, "ab"), data=tmp_path / "data.txt", **QUICK)

    assert [one.cause for one in found.skipped] == ["does_not_apply"]


def test_a_second_run_leaves_nothing_of_the_first_but_the_users_own_files(tmp_path, monkeypatch):
    out, model = tmp_path / "out", small.model()
    monkeypatch.setenv("NERODE_STORE", str(tmp_path / "store"))
    only(monkeypatch, "neurons")
    nerode.explain(model, data=["ab", "bba", "a"] * 4, **QUICK).save(out)
    (out / "mine.svg").write_text("mine")
    assert (out / "neurons").is_dir() and not (tmp_path / "store").exists()

    nerode.explain(model, **QUICK).save(out, overwrite=True)

    assert {path.name for path in out.rglob("[!.]*")} == {"result.json", "mine.svg"}


def test_ctrl_c_keeps_what_was_found():
    def press(stage):
        if stage == "Extraction":
            raise KeyboardInterrupt

    found = nerode.explain(black_box(bool, "ab"), progress=press, **QUICK)

    assert (found.status, list(found.analyses)) == ("interrupted", ["capacity"])
    assert accounted_for(found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"data": "nowhere.txt"}, "nowhere.txt"), ({"against": "tomita9"}, "tomita1 to tomita7")],
)
def test_bad_input_is_refused_before_any_analysis(arguments, message):
    with pytest.raises(InputError, match=message):
        nerode.explain(black_box(bool, "01"), progress=pytest.fail, **arguments)


def test_a_predicate_that_raises_is_bad_input_and_not_a_failed_analysis(monkeypatch):
    only(monkeypatch, "evaluation")

    with pytest.raises(InputError, match="The predicate <lambda> raised IndexError") as caught:
        nerode.explain(black_box(bool, "01"), against=lambda word: word[3] == "1", **QUICK)

    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_classes_without_names_cost_only_the_evaluation():
    plain = recurrent_model(tomita(4))
    model = as_model(plain.network, plain.vocabulary, task="classifier")
    texts = [format(number, "b") for number in range(1, 21)]

    found = nerode.explain(model, data=(texts, ["calm", "alarm"] * 10), **QUICK)

    assert accounted_for(found) and "extraction" in found.analyses
    assert any("classes are called" in one.why for one in found.skipped)


def test_a_language_model_is_scored_on_texts_given_in_python():
    plain = small.model(outputs=3)
    model = as_model(plain.network, plain.vocabulary, task="language_model")

    texts = [list(model.alphabet[: 1 + number % 2]) * 3 for number in range(8)]

    found = nerode.explain(model, data=texts, **QUICK)

    assert accounted_for(found) and found.analyses["evaluation"].perplexity > 1


def test_a_training_file_stands_in_for_the_data_only_while_it_is_unchanged(tmp_path):
    file, model = tmp_path / "train.npy", Map(lambda h, x: 0.5 * h + x, 1)
    np.save(file, np.zeros((8, 5, 1), np.float32))
    model.info = model.info.replace(training={"data": str(file), "data_sha256": digest(file)})

    def data():
        return subject_of(model, ExplainSettings(), 10, Context())[0].file

    assert data() == file
    np.save(file, np.ones((8, 5, 1), np.float32))
    assert data() is None


def test_a_taggers_training_file_serves_as_given_data_do_but_is_not_scored(tmp_path):
    (file := tmp_path / "train.txt").write_text("aba\nbba\n")
    model = small.model(small.layer(), outputs=3)
    model.info = model.info.replace(
        task="tagger", training={"data": str(file), "data_sha256": digest(file)}
    )

    subject = subject_of(model, ExplainSettings(), 10, Context())[0]

    assert subject.words == [tuple("aba"), tuple("bba")] and not subject.labeled


@pytest.mark.parametrize(
    "analyze",
    [
        nerode.explain,
        nerode.extract,
        nerode.dynamics.analyze,
        nerode.dynamics.shuffle_test,
        nerode.capacity.analyze,
        lambda model: nerode.attribute(model, ["ab"]),
        lambda model: nerode.neurons.analyze(model, ["ab"]),
        lambda model: nerode.compare(model, model),
        lambda model: nerode.verify(model, "re:a*"),
        lambda model: nerode.repair(model, "re:a*"),
    ],
)
def test_an_analysis_refuses_a_model_that_may_read_no_symbol(analyze):
    model = small.model(small.layer(), outputs=1)
    model.info = model.info.replace(max_length=0)

    with pytest.raises(InputError, match="--max-length 0"):
        analyze(model)


def test_a_model_too_short_to_count_did_not_run_out_of_time(monkeypatch):
    only(monkeypatch, "capacity", "counter")

    found = nerode.explain(nerode.wrap(lambda word: "a" in word, "ab", max_length=10), **QUICK)

    assert (found.status, found.remedy) == ("complete", None)
    assert [(one.name, one.cause) for one in found.skipped] == [("counter", "does_not_apply")]


def test_a_part_whose_test_failed_did_not_run_out_of_time(monkeypatch):
    ended = {"status": Status.TEST_FAILED, "unchecked": ("Ablating",), "remedy": "Mend the test."}
    result = replace(nerode.capacity.place("gru"), **ended)
    only(monkeypatch, capacity=lambda *_: result)

    found = nerode.explain(black_box(bool, "ab"), **QUICK)

    assert (found.status, found.remedy) == ("test_failed", "Mend the test.")
