"""Real trainings under `nerode study`: killed, interrupted, doubled, and moved to Ray."""

import json
import os
import secrets
import signal
from pathlib import Path

import psutil
import pytest
import toy_steps
from study_processes import REAL, finish, is_gone, numbers, release, start, start_held, until

from nerode import InputError
from nerode.studies.backends.ray_cluster import LOOPBACK_ONLY
from nerode.studies.settings import Machines

TOKEN = secrets.token_hex(16)  # One for all tests, since Ray reads it once in a process.


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The real study, started twice at once on one folder."""
    folder = tmp_path_factory.mktemp("undisturbed")
    toy_steps.write(folder, REAL)
    return [finish(process) for process in [start(folder, "--workers", "1") for _ in range(2)]]


def was_resumed(result):
    return any(note.startswith("Resumed") for note in result["runs"][0]["details"]["notes"])


def test_two_processes_on_one_folder_do_each_run_once(undisturbed):
    first, second = (result["runs"] for result in undisturbed)

    assert [run["status"] for run in first] == ["done"] * 3
    assert numbers(first) == numbers(second)
    assert [run["reused"] for run in first] == [not run["reused"] for run in second]


def test_after_sigkill_a_half_trained_run_resumes_to_the_same_numbers(tmp_path, undisturbed):
    toy_steps.write(tmp_path, REAL)
    killed = start_held(tmp_path, "--workers", "1")
    orphans = psutil.Process(killed.pid).children(recursive=True)

    killed.kill()
    killed.communicate()
    until(lambda: all(map(is_gone, orphans)))
    release(tmp_path)
    result = finish(start(tmp_path, "--workers", "1"))

    assert was_resumed(result)
    assert numbers(result["runs"]) == numbers(undisturbed[0]["runs"])


def test_ctrl_c_writes_what_there_is_and_records_no_half_done_run(tmp_path):
    toy_steps.write(tmp_path, REAL.replace("= 25", "= 100_000"))
    interrupted = start_held(tmp_path, "--workers", "1")
    release(tmp_path)
    workers = psutil.Process(interrupted.pid).children(recursive=True)

    os.killpg(interrupted.pid, signal.SIGINT)
    output, errors = interrupted.communicate(timeout=300)

    assert interrupted.returncode == 130
    assert "Traceback" not in errors
    assert [run["status"] for run in json.loads(output)["runs"]] == ["pending"] * 3
    assert "interrupted" in (tmp_path / "out/report.html").read_text()
    assert not list(tmp_path.glob("out/runs/*/run.json"))
    until(lambda: all(map(is_gone, workers)))


@pytest.fixture
def private_ray(monkeypatch):
    """Keeps Ray from joining any cluster, and from writing a token into the home folder."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    monkeypatch.setenv("PYTHONPATH", str(Path(toy_steps.__file__).parent), prepend=os.pathsep)
    for name, value in LOOPBACK_ONLY.items():
        monkeypatch.setenv(name, value)  # So that it is restored afterwards.


def test_ray_gives_the_same_numbers_though_a_worker_is_killed(tmp_path, undisturbed, private_ray):
    toy_steps.write(tmp_path, REAL)
    study = start_held(tmp_path, "--backend", "ray", "--workers", "1")
    cluster = psutil.Process(study.pid).children(recursive=True)
    titles = {process: " ".join(process.cmdline()) for process in cluster if not is_gone(process)}
    (worker,) = [process for process, title in titles.items() if title.startswith("ray::train-")]

    worker.kill()
    others = [process for process in titles if process != worker]
    ends = {
        end.ip for it in others for link in links(it) for end in (link.laddr, link.raddr) if end
    }
    release(tmp_path)
    result = finish(study)

    assert was_resumed(result)
    assert numbers(result["runs"]) == numbers(undisturbed[0]["runs"])
    assert ends and ends <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any("dashboard.py" in title for title in titles.values())


def links(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def test_ray_carries_inputs_and_sources_and_reports_failures(tmp_path, private_ray):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/inner.txt").write_text("in a folder")
    (tmp_path / "one.txt").write_text("in a file")
    study = """
    [square]
    x = 3
    grid.file = ["one.txt", "corpus"]
    [total]
    on = "square"
    across = "file"
    [broken]
    run = "square"
    trouble = "raises"
    """

    file, folder, total, broken = toy_steps.run(
        tmp_path, study, machines=Machines(backend="ray")
    ).runs

    assert (file.metrics["text"], folder.metrics["text"]) == ("in a file", "in a folder")
    assert not any(path.startswith(str(tmp_path)) for path in file.details.values())
    assert total.metrics["total"] == 18
    assert (tmp_path / "out/runs" / file.id / "value").read_text() == "9"
    assert (tmp_path / "out/runs" / broken.id / "traceback.txt").is_file()


def test_a_run_that_no_node_can_hold_is_refused_and_does_not_hang(tmp_path, private_ray):
    with pytest.raises(InputError, match="No node has the 1 CPUs and 99 GPUs"):
        toy_steps.run(tmp_path, "[square]\nresources.gpus = 99", machines=Machines(backend="ray"))


def test_ray_carries_the_targets_that_a_dev_file_implies(tmp_path, private_ray):
    for role in ("train", "val"):
        (tmp_path / f"x_{role}.txt").write_text("".join(f"{n:b}\n" for n in range(30)))
        (tmp_path / f"y_{role}.txt").write_text("".join(f"{n % 2}\n" for n in range(30)))
    study = """
    [train]
    task = "x_train.txt"
    dev = "x_val.txt"
    file_options.targets = "y_train.txt"
    epochs = 1
    """

    (run,) = toy_steps.run(tmp_path, study, machines=Machines(backend="ray")).runs

    assert run.status == "done", run.error
