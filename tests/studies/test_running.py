"""Doing a study's runs with cheap steps: resuming, failing, and what is written."""

import csv
import json
import threading
from dataclasses import replace

import pytest
from toy_steps import STEPS, plan_of, run

from nerode import InputError, explain, wrap
from nerode.base import Status, claim
from nerode.capacity.theory.constructions import anbn_lstm
from nerode.data import resolve_language
from nerode.models import DFAModel
from nerode.report import Table, report_of
from nerode.studies.backends.transfer import Snapshots, pack, recover, replace_folder
from nerode.studies.execute import RunRequest, execute
from nerode.studies.folder import finished_record, run_folder
from nerode.studies.gathering import gather
from nerode.studies.schedule import RunStates
from nerode.studies.settings import Machines
from nerode.studies.step import Job
from nerode.studies.steps import step_for
from nerode.studies.summary import Study, StudyResult, Summary, judge

HOSTILE = '=1+1,"<script>alert(1)</script>" [red]$x$\nnext'


def table(folder, name):
    with (folder / "out" / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_grid_that_gains_a_value_does_only_the_new_runs(tmp_path):
    study = '[square]\ngrid.x = {}\n[total]\non = "square"\nacross = "x"'
    first = run(tmp_path, study.format([1, 2]))

    second = run(tmp_path, study.format([1, 3, 2]), machines=Machines(workers=2))

    assert [it.reused for it in second.runs] == [True, False, True, False]
    assert second.runs[2].seconds == first.runs[1].seconds
    assert [result.runs[-1].metrics["total"] for result in (first, second)] == [5, 14]
    assert second.runs[1].details["threads"] == "1"


def test_runs_that_fail_or_lose_their_worker_do_not_stop_the_rest(tmp_path):
    study = """
    [square]
    grid.trouble = ["raises", "dies", "dies_once", "exits", "none"]
    [total]
    on = "square"
    """
    said = []

    result = run(
        tmp_path,
        study,
        machines=Machines(workers=2),
        progress=lambda event: said.append(str(event)),
    )

    assert [it.status for it in result.runs[:5]] == ["failed", "failed", "done", "failed", "done"]
    assert [it.status for it in result.runs[5:8]] == ["skipped", "skipped", "done"]
    raised, died = result.runs[:2]
    assert "ZeroDivisionError" in (tmp_path / "out/runs" / raised.id / "traceback.txt").read_text()
    assert "died" in died.error
    assert sum("Trying again" in line for line in said) == 3
    assert result.status == "incomplete"
    assert "&lt;b&gt;no luck" in (tmp_path / "out/report.html").read_text()


def test_a_file_that_changes_under_a_study_fails_its_run_and_keeps_nothing(tmp_path):
    (tmp_path / "in.txt").write_text("planned")

    def edit(event):
        (tmp_path / "in.txt").write_text("changed")

    (spoiled,) = run(tmp_path, '[square]\nfile = "in.txt"', progress=edit).runs
    (tmp_path / "in.txt").write_text("planned")
    (again,) = run(tmp_path, '[square]\nfile = "in.txt"').runs

    assert "changed while the study ran" in spoiled.error
    assert (again.id, again.metrics["text"]) == (spoiled.id, "planned")


def test_a_second_study_on_a_folder_waits_for_the_first(tmp_path):
    waiting, results = threading.Event(), []

    def progress(event):
        if "Another process" in str(event):
            waiting.set()

    second = threading.Thread(
        target=lambda: results.append(run(tmp_path, "[square]", progress=progress))
    )

    with claim(tmp_path / "out", [], ["result.json"], overwrite=False):
        second.start()
        assert waiting.wait(60)
        assert not list((tmp_path / "out/runs").glob("square-*"))
    second.join()

    assert results[0].status == "complete"


def test_the_results_of_another_command_are_not_replaced_unasked(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/result.json").write_text("mine")

    with pytest.raises(InputError, match="which no earlier result wrote"):
        run(tmp_path, "[square]")

    assert (tmp_path / "out/result.json").read_text() == "mine"
    (tmp_path / "out/result.json").unlink()
    (done,) = run(tmp_path, "[square]").runs
    (tmp_path / "out/runs" / done.id / "run.json").write_text("{")
    with pytest.raises(InputError, match=f"delete .*{done.id}"):
        run(tmp_path, "[square]")


def test_a_saved_checkpoint_is_analyzed_without_training(tmp_path, shared_data, no_workers):
    (tmp_path / "symbols.txt").write_text("0\n1\n")
    study = f"""
    [extract]
    model = {json.dumps(str(shared_data / "networks/tomita4_lstm.safetensors"))}
    alphabet = "symbols.txt"
    against = "tomita4"
    max_queries = 100_000
    """
    (planned,) = plan_of(tmp_path, study).runs
    job = Job(run_folder(tmp_path, planned.id), (), "cpu")

    assert execute(RunRequest(step_for("extract"), planned.written, planned.files, job)) is None

    metrics = finished_record(tmp_path, planned.id).outcome.metrics
    assert (metrics["automaton_states"], metrics["same_automaton"]) == (4, True)
    assert tmp_path / "symbols.txt" in planned.files


def outcome_of(folder, study):
    (planned,) = plan_of(folder, study).runs
    job = Job(run_folder(folder, planned.id), (), "cpu")
    assert execute(RunRequest(step_for(planned.kind), planned.written, planned.files, job)) is None
    return planned, finished_record(folder, planned.id).outcome


def test_a_step_opens_what_its_command_opens(tmp_path, no_workers):
    resolve_language("tomita4").dfa.save(tmp_path / "dfa.json")

    _, outcome = outcome_of(tmp_path, '[evaluate]\nmodel = "dfa.json"\ntask = "tomita4"')

    assert outcome.metrics["accuracy"] == 1
    with_module = '[neurons]\nmodel = "hf:a/b"\ndata = "dfa.json"\nload_options.modules = ["h"]'
    assert plan_of(tmp_path, with_module).runs[0].written["model"] == "hf:a/b"


def test_code_is_named_as_on_the_command_line_and_counts_by_its_content_and_name(tmp_path):
    code = "def even(word): return len(word) % 2 == 0\ndef Even(word): return not even(word)\n"
    (tmp_path / "mine.py").write_text(code)
    study = '[evaluate]\nmodel = "mine.py:{}"\nalphabet = "a,b"\ntask = "re:(..)*"\nexamples = 5'

    (right, scored), (wrong, missed) = (
        outcome_of(tmp_path, study.format(it)) for it in ("even", "Even")
    )
    (tmp_path / "mine.py").write_text(code + "# Edited.")

    assert (scored.metrics["accuracy"], missed.metrics["accuracy"]) == (1, 0)
    assert len({right.id, wrong.id, plan_of(tmp_path, study.format("even")).runs[0].id}) == 3


def test_a_tokenizer_lies_beside_the_study_and_counts_by_its_content(tmp_path):
    rows = "".join(f"{'a-' * (1 + at % 7)}{'bc'[at % 2]}\t{at % 2}\n" for at in range(40))
    (tmp_path / "data.tsv").write_text(rows)
    (tmp_path / "cut.py").write_text("def cut(text): return text.split('-')\n")
    study = '[train]\ntask = "data.tsv"\ntokenizer = "cut.py:cut"\nepochs = 1\nmin_count = 1'

    first, _ = outcome_of(tmp_path, study)
    (model,) = tmp_path.rglob("model.json")
    (tmp_path / "cut.py").write_text("def cut(text): return list(text)\n")

    assert {*json.loads(model.read_text())["vocabulary"]["symbols"]} - {"<unk>"} == {*"abc"}
    assert plan_of(tmp_path, study).runs[0].id != first.id


def summarize(runs):
    def claim(name, holds, group):
        return judge(name, holds, [group], test="a test", ours=group.text("value"), published="4")

    squares = runs.step("square")
    two = squares.where(x=2)
    claims = [
        claim("holds", two.mean("value") == 5, two),
        claim("fails", two.mean("value") == 4, two),
        claim("rests on an unconverged source", True, runs.step("total")),
        claim("rests on a failure", True, runs.where(trouble="raises")),
        claim("rests on nothing", True, squares.where(x=99)),
    ]
    table = Table("own", ["note", "mean"], [[HOSTILE, two.mean("value")]], title="Own table")
    return Summary(claims, [table])


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("judged")
    study = f"""
    title = {json.dumps(HOSTILE)}
    differences = ["Ours is smaller."]
    [square]
    grid = {{ note = [{json.dumps(HOSTILE)}], x = [2, -3], seed = [0, 1, 2] }}
    [odd]
    run = "square"
    grid.trouble = ["unconverged", "raises"]
    [total]
    on = "odd"
    where.trouble = "unconverged"
    """
    run(folder, study, study=Study(summarize, STEPS))
    return folder


def test_claims_hold_fail_or_are_inconclusive(judged):
    fields = json.loads((judged / "out/result.json").read_text())

    assert (fields["format"], fields["format_version"]) == ("nerode.study", 1)
    assert [claim["holds"] for claim in fields["claims"]] == [True, False, None, None, None]
    assert (fields["claims"][0]["ours"], fields["claims"][0]["published"]) == ("5 ± 1", "4")
    assert {"id", "status", "metrics", "seconds"} <= fields["runs"][0].keys()
    assert fields["runs"][0]["metrics"] == {"value": 4, "note": HOSTILE, "nan": None}


def test_a_stored_study_gives_its_own_tables_like_any_result(judged):
    fields = json.loads((judged / "out" / "result.json").read_text("utf-8"))
    assert {*fields["tables"][0]} == {"name", "title", "head", "rows", "note"}
    assert StudyResult.load(judged / "out").tables()["own"].title == "Own table"

    del fields["tables"][0]["name"]  # As the first release wrote it.
    old = StudyResult.parse(fields, judged).tables()["Own table"]
    assert old.to_frame()["mean"].tolist() == [fields["tables"][0]["rows"][0][1]]


def test_the_tables_are_tidy_and_text_stays_text(judged):
    runs, curves = table(judged, "runs.csv"), table(judged, "curves.csv")
    summary = [row for row in table(judged, "summary.csv") if row["step"] == "square"]

    assert len(runs) == 9
    assert (runs[3]["grid.x"], runs[3]["metric.value"]) == ("-3", "9")
    assert runs[3]["note"] == f"'{HOSTILE}"
    assert [(row["x"], row["value"]) for row in curves[:2]] == [("1", "4.0"), ("2", "4.5")]
    spreads = [(row["runs"], row["mean"], row["sd"], row["max"]) for row in summary]
    assert spreads == [("3", "5.0", "1.0", "6.0"), ("3", "10.0", "1.0", "11.0")]


def test_the_report_shows_verdicts_means_and_every_run(judged, open_report):
    seen = open_report(judged / "out/report.html")

    seen.assert_sound()
    text = seen.page.text_content("main")
    for expected in (
        "Holds: holds",
        "Fails: fails",
        "Inconclusive: rests",
        "10 ± 1",
        HOSTILE.replace("\n", r"\n"),
    ):
        assert expected in text
    assert "Ours is smaller." in text
    charts = seen.page.locator("svg.chart").count()
    assert len(list(judged.glob("out/figures/*.pdf"))) == charts > 0
    assert all(row["id"] in text for row in table(judged, "runs.csv"))
    assert seen.page.locator("script").count() == 0


def test_a_folder_that_was_being_replaced_is_recovered_whole(tmp_path):
    folder = tmp_path / "run"
    replace_folder({"model/a": b"1", "gone": b"x"}, folder)
    snapshots = Snapshots(folder)
    assert snapshots.take() is None
    replace_folder({"model/a": b"22"}, folder)
    assert snapshots.take() == {"model/a": b"22"}

    folder.rename(tmp_path / ".run.old")  # As a kill between the two renames leaves it.
    (tmp_path / ".run.new").mkdir()
    recover(folder)

    assert pack(tmp_path) == {"run/model/a": b"22"}


def test_a_network_that_counts_is_measured_and_gives_its_counter_machine(tmp_path, no_workers):
    anbn_lstm().save(tmp_path / "anbn-lstm")
    given = {"model": tmp_path / "anbn-lstm", "against": "anbn"}

    def outcome(kind, **own):
        (tmp_path / kind).mkdir()
        step = step_for(kind)
        return step.run(step.settings(**given, **own), Job(tmp_path / kind, (), "cpu"))

    measured = outcome("capacity")
    extracted = outcome("extract", method="counter", max_queries=1_000_000)

    assert (measured.metrics["counters"], measured.metrics["counts_up_to"]) == (1, 64)
    assert measured.metrics["saturated_agreement"] == 1
    assert set(measured.curves["accuracy"].y) == {1}
    assert extracted.metrics["shortest_error"] is None
    saved = json.loads((tmp_path / "extract/result.json").read_text())
    assert saved["automaton"]["kind"] == "counter"


@pytest.mark.parametrize(
    ("against", "check", "status"), [("anbn", True, 3), ("re:a*", True, 1), ("re:a*", False, 0)]
)
def test_a_check_in_a_run_decides_the_status_of_the_study(
    tmp_path, against, check, status, no_workers
):
    anbn_lstm().save(tmp_path / "model")
    study = f"""
    [extract]
    model = "model"
    against = "{against}"
    fail_on_error = {str(check).lower()}
    max_queries = 20_000
    """
    plan = plan_of(tmp_path, study)
    (planned,) = plan.runs
    job = Job(run_folder(tmp_path, planned.id), (), "cpu")
    assert execute(RunRequest(step_for("extract"), planned.written, planned.files, job)) is None

    result = gather(plan.file, plan.study, plan.runs, RunStates.read(plan.runs, tmp_path))

    assert (result.status, result.exit_status(), result.exit_status(as_check=True)) == (
        "complete",
        0,
        status,
    )
    assert bool(result.warnings) is check


def test_a_failed_run_fails_the_study_only_as_a_check(judged):
    result = StudyResult.load(judged / "out")

    assert (result.exit_status(), result.exit_status(as_check=True)) == (0, 1)


def test_the_smoke_scale_says_first_that_it_is_no_evidence(judged):
    result = StudyResult.load(judged / "out")

    assert report_of(result).findings[0].headline == "Holds: holds"
    assert "too small" in report_of(replace(result, scale="smoke")).findings[0].headline


def test_a_run_that_was_killed_while_saving_a_result_is_done_again(tmp_path):
    (planned,) = plan_of(tmp_path, "[total]").runs
    job = Job(run_folder(tmp_path, planned.id), (), "cpu")
    (job.folder / "model" / ".nerode.part").mkdir(parents=True)

    assert execute(RunRequest(STEPS["total"], planned.written, planned.files, job)) is None


def test_an_explanation_is_clock_limited_if_one_of_its_analyses_is():
    model = resolve_language("tomita4").dfa
    found = explain(wrap(DFAModel(model)), max_queries=2000)
    late = replace(found.analyses["extraction"], status=Status.TIME_LIMIT)

    assert "clock_limited" not in found.outcome().metrics
    assert replace(found, analyses={"extraction": late}).outcome().metrics["clock_limited"]
