"""Reading a study's file: its runs, their identity, and every mistake named before any work."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_steps import plan_of, write

from nerode import InputError
from nerode.studies.study import planned
from nerode.training import what_to_score

USUAL = """
[grid]
task = ["tomita3", "tomita4"]
cell = ["gru", "lstm"]
seed = [0, 1, 2]
method = ["tolerant", "tree"]
[train]
hidden = 8
[evaluate]
[extract]
"""


def ids(folder, text, **options):
    return [run.id for run in plan_of(folder, text, **options).runs]


def test_each_axis_goes_to_the_first_step_that_has_that_setting(tmp_path):
    runs = plan_of(tmp_path, USUAL).runs

    steps = [run.step for run in runs]
    assert [steps.count(name) for name in ("train", "evaluate", "extract")] == [12, 12, 24]
    last = runs[-1]
    assert last.point == {"task": "tomita4", "cell": "lstm", "seed": 2, "method": "tree"}
    assert (last.settings["against"], last.settings["seed"]) == ("tomita4", 2)
    assert last.sources == (runs[11],)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=5, unique=True), st.randoms())
def test_ids_depend_on_neither_the_order_nor_the_rest_of_the_grid(tmp_path_factory, xs, random):
    folder = tmp_path_factory.getbasetemp()
    wider = random.sample([*xs, 99], len(xs) + 1)

    before = dict(zip(xs, ids(folder, f"[square]\ngrid.x = {xs}"), strict=True))
    after = dict(zip(wider, ids(folder, f'[a]\nrun = "square"\ngrid.x = {wider}'), strict=True))

    assert before.items() < after.items()
    assert len(set(after.values())) == len(wider)


def test_writing_a_default_or_a_whole_float_changes_no_id(tmp_path):
    plain = ids(tmp_path, '[train]\ntask = "tomita1"\nclip = 2')

    assert plain == ids(tmp_path, '[train]\nclip = 2.0\ncell = "gru"\ntask = "tomita1"')
    assert plain != ids(tmp_path, '[train]\ntask = "tomita1"\nclip = 3')


def test_a_file_counts_by_its_content_and_so_do_the_runs_after_it(tmp_path):
    study = '[square]\nfile = "{}"\n[total]\non = "square"'
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("same")
    first = ids(tmp_path, study.format("a.txt"))

    assert ids(tmp_path, study.format("b.txt")) == first
    (tmp_path / "a.txt").write_text("edit")
    assert not set(ids(tmp_path, study.format("a.txt"))) & set(first)


def test_paths_are_relative_to_the_file_and_data_may_be_the_corpus_or_its_parent(tmp_path):
    corpus = tmp_path / "corpora" / "tiny"
    corpus.mkdir(parents=True)
    (corpus / "en.txt").write_text("x")
    study = '[square]\ngrid.language = ["en"]\nfile = "{}/tiny/{{language}}.txt"'

    for start, data in (("corpora", None), ("{data}", corpus), ("{data}", corpus.parent)):
        (run,) = plan_of(tmp_path, study.format(start), data=data).runs
        assert run.settings["file"] == corpus / "en.txt"


def test_an_analysis_never_scores_on_the_training_file_unasked(tmp_path):
    for name in ("train.tsv", "test.tsv"):
        (tmp_path / name).write_text("a\t1\n")
    study = '[train]\ntask = "train.tsv"\n{}\n[extract]\n[evaluate]'

    _, extract, evaluate = plan_of(tmp_path, study.format('test = "test.tsv"')).runs

    assert "against" not in extract.settings
    assert evaluate.settings["test"] == tmp_path / "test.tsv"
    with pytest.raises(InputError, match="name a language or a test file"):
        plan_of(tmp_path, study.format(""))


@pytest.mark.parametrize("task", ["reversal", "flipflop"])
def test_a_task_is_passed_on_to_be_scored_but_not_as_a_language(tmp_path, task):
    text = f'[train]\ntask = "{task}"\n[evaluate]\n[explain]\n[capacity]'

    with planned(write(tmp_path, text)) as plan:
        _, evaluate, explain, capacity = (run.written for run in plan.runs)

    assert evaluate["task"] == task
    assert "against" not in explain | capacity


def test_variants_filters_and_gathering(tmp_path):
    study = """
    [square]
    grid.size.small = { x = 1, note = "s" }
    grid.size."very large" = { x = 9 }
    grid.seed = [0, 1, 2]
    [total]
    on = "square"
    across = "seed"
    where.seed = [0, 2]
    [paired]
    run = "total"
    on = ["total", "square"]
    where.size = "small"
    """
    *squares, small, large, paired = plan_of(tmp_path, study).runs

    assert [run.settings["x"] for run in squares] == [1, 1, 1, 9, 9, 9]
    assert (small.point, small.sources) == ({"size": "small"}, (squares[0], squares[2]))
    assert large.sources == (squares[3], squares[5])
    assert paired.sources == (small, *squares[:3])


def test_an_analysis_may_have_an_axis_with_the_name_of_its_sources(tmp_path):
    study = '[train]\ngrid.task = ["tomita1"]\n[evaluate]\ngrid.task = ["tomita2"]'

    evaluate = plan_of(tmp_path, study).runs[1]

    assert evaluate.point == {"task": "tomita1", "evaluate.task": "tomita2"}
    assert evaluate.settings["task"] == "tomita2"


def test_a_scale_replaces_whole_axes_and_can_skip_steps(tmp_path):
    study = """
    [square]
    x = 3
    grid.kind = { a = { seed = 1 }, b = { seed = 2 } }
    [other]
    run = "square"
    [total]
    on = "other"
    [scale.smoke]
    square.grid.kind = { c = { seed = 7 } }
    other.skip = true
    """
    (only,) = plan_of(tmp_path, study, scale="smoke").runs

    assert (only.point, only.settings["x"], only.settings["seed"]) == ({"kind": "c"}, 3, 7)
    assert len(plan_of(tmp_path, study).runs) == 4
    with pytest.raises(InputError, match="Did you mean 'smoke'"):
        plan_of(tmp_path, study, scale="smok")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "w.toml").write_bytes(USUAL.replace("\n", "\r\n").encode(encoding))

    with planned(str(tmp_path / "w.toml")) as plan:
        assert [run.id for run in plan.runs] == ids(tmp_path, USUAL)


TRAIN = '[train]\ntask = "tomita1"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRAIN + "hiden = 8", r"\[train\]: there is no key 'hiden'. Did you mean 'hidden'"),
        (TRAIN + 'cell = "lsmt"', "there is no cell 'lsmt'. Did you mean 'lstm'"),
        (TRAIN + '[grid]\ncell = ["gru", "GRUU"]', "there is no cell 'GRUU'"),
        (TRAIN + "[grid]\nseeds = [0]", r"\[grid\].*'seeds'. Did you mean 'seed'"),
        (TRAIN + "grid.sede = [0]", "Did you mean 'seed'"),
        (TRAIN + "grid.size.a = { hiden = 2 }", "Did you mean 'hidden'"),
        (TRAIN + "file_options.seperator = ','", "Did you mean 'separator'"),
        (TRAIN + "[extrct]", "Did you mean 'extract'"),
        (TRAIN + "[gird]\nseed = [1]", "Did you mean 'grid'"),
        (TRAIN + '[extract]\nmethod = "refinment"', "Did you mean 'refinement'"),
        (TRAIN + '[extract]\non = "trian"', "Did you mean 'train'"),
        (TRAIN + "grid.seed = [0]\n[extract]\nwhere.sed = 0", "Did you mean 'seed'"),
        (TRAIN + "grid.seed = [0]\n[extract]\nwhere.seed = 1", "no run of .* has seed = 1"),
        (TRAIN + "hidden = [8, 16]", "hidden takes one value.*grid"),
        (TRAIN + 'device = "cuda"', "Remove the key, and pass --device"),
        (TRAIN + '[extract]\nload_options.device = "cpu"', "pass --device"),
        (
            'based_on = "chomsky"\n[train]\ntask = "reversal"\n[lengths]\nlongest = 9\nstrings = 9',
            "'reversal' is not a task of .* reverse_string",
        ),
        (TRAIN + "hidden = 0", "hidden is 0"),
        (TRAIN + "hidden = true", "hidden is true. Give a number"),
        (TRAIN + "learning_rate = nan", "learning_rate is nan"),
        (TRAIN + "grid.seed = []", "empty"),
        (TRAIN + "grid.seed = [1, 1]", "has 1 twice"),
        (TRAIN + "seed = 1\ngrid.seed = [2]", "both a setting and an axis"),
        (TRAIN + "seed = 1\n[grid]\nseed = [2]", "would use the axis 'seed'"),
        (TRAIN + 'title = "late"', "title belongs above the first table"),
        (TRAIN + "[resources]\ngpu = 1", "Did you mean 'gpus'"),
        ('titel = "x"\n' + TRAIN, "Did you mean 'title'"),
        ('based_on = "extration"\n' + TRAIN, "Did you mean 'extraction'"),
        ('[train]\ntask = "tomitta3"', "Did you mean 'tomita3'"),
        (TRAIN + '[extract]\nagainst = "tomitta3"', "Did you mean 'tomita3'"),
        (TRAIN + '[extract]\nagainst = "reversal"', "no language or file 'reversal'"),
        ('[train]\ntask = "gone.tsv"', "gone.tsv: no such file"),
        ('[train]\ntask = "{data}/imdb/x.tsv"', "Pass --data DIR"),
        ("[train]\ntask = tomita3", "not valid TOML.*line 2"),
        ("[[train]]\ntask = 'tomita3'", "single brackets"),
        ("[train]", "task is missing"),
        ("[extract]", "no model to analyze"),
        ("", "nothing to run"),
        (f"{TRAIN}grid.seed = {[*range(999)]}\ngrid.epochs = {[*range(1, 999)]}", "997,002 runs"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, monkeypatch, text, message):
    monkeypatch.setenv("NERODE_DATA", str(tmp_path))

    with pytest.raises(InputError, match=f"study.toml.*{message}"), planned(write(tmp_path, text)):
        pass


def test_any_analysis_can_be_a_step_with_any_of_its_options(tmp_path):
    text = (
        TRAIN
        + """
        grid.seed = [0, 1]
        [extract]
        kind = "moore"
        [dynamics]
        starts = 2
        [repair]
        rounds = 1
        [compare]
        across = "seed"
        [explain]
        [neurons]
        data = "study.toml"
    """
    )

    with planned(write(tmp_path, text)) as plan:
        runs = {run.kind: run for run in plan.runs}

    assert runs["extract"].written == {"kind": "moore", "seed": 1, "against": "tomita1"}
    assert runs["repair"].written == {"rounds": 1, "seed": 1, "against": "tomita1"}
    assert len(runs["compare"].sources) == 2
    assert runs.keys() == {
        "train",
        "extract",
        "dynamics",
        "repair",
        "compare",
        "explain",
        "neurons",
    }


def test_a_shared_time_limit_is_the_extractions(tmp_path):
    with planned(write(tmp_path, f"[grid]\nseconds = [1, 2]\n{TRAIN}[extract]")) as plan:
        assert [run.written.get("seconds") for run in plan.runs] == [None, 1, 2]


def test_runs_have_the_ids_under_which_the_first_release_stored_them(tmp_path):
    (tmp_path / "rows.tsv").write_bytes(b"a\t1\nb\t0\n")
    text = """
        [corpus]
        run = "train"
        task = "rows.tsv"
        attention = false
        clip = 1
        file_options = { header = false }
        [train]
        task = "tomita4"
        min_accuracy = 0.9
        [evaluate]
        [capacity]
        [extract]
        max_memory_mb = 2000
        [saved]
        run = "extract"
        model = "rows.tsv"
        alphabet = ["0", "1"]
        load_options = { nonlinearity = "relu" }
    """

    with planned(write(tmp_path, text)) as plan:
        assert [run.id for run in plan.runs] == [
            "train-36e103186eaf",
            "train-da2fda414bd3",
            "evaluate-f2fdded4cbe7",
            "capacity-2606dd3ed880",
            "extract-c0cf14c533a2",
            "extract-0e9e9c0763ca",
        ]


def test_a_dry_run_lists_the_runs_without_torch_and_writes_nothing(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "nerode", "study", write(tmp_path, USUAL)]

    done = subprocess.run([*command, "--dry-run"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0
    assert "pending  extract task=tomita4 cell=lstm seed=2 method=tree" in done.stdout
    assert "48 runs, 48 to do" in done.stdout
    assert " torch\n" not in done.stderr
    assert os.listdir(tmp_path) == ["study.toml"]  # noqa: PTH208


def test_a_number_of_states_is_refused_for_a_counter_before_any_work(tmp_path):
    text = '[train]\ntask = "anbn"\n[extract]\nmethod = "counter"\nstates = 3'

    with pytest.raises(InputError, match="Leave it out"), planned(write(tmp_path, text)):
        pass


def test_the_variants_of_an_axis_can_name_the_models(tmp_path):
    text = "[extract]\n"
    for name in ("small", "large"):
        (tmp_path / name).write_text(name)
        text += f"grid.network.{name} = {{ model = '{name}' }}\n"

    runs = plan_of(tmp_path, text).runs

    assert [run.settings["model"].name for run in runs] == ["small", "large"]


def test_a_step_that_cannot_take_the_axis_of_models_is_refused_before_any_work(tmp_path):
    (tmp_path / "small").write_text("")
    text = "[grid]\nnetwork.small = { model = 'small', starts = 2 }\n[dynamics]\n[extract]"

    with pytest.raises(InputError, match=r"\[extract\]: there is no model to analyze"):
        plan_of(tmp_path, text)


def test_an_alphabet_is_a_file_by_the_rule_of_the_command_line(tmp_path, monkeypatch):
    home, study = tmp_path / "home", '[train]\ntask = "reversal"\nalphabet = "{}"'
    home.mkdir()
    (tmp_path / "ab").mkdir()
    (home / "symbols.txt").write_text("a\nb\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)

    assert [*plan_of(tmp_path, study.format("~/symbols.txt")).runs[0].files] == [
        home / "symbols.txt"
    ]
    assert plan_of(tmp_path, study.format("ab")).runs[0].written["alphabet"] == "ab"
    with pytest.raises(InputError, match=r"symbols\.txt: no such file\. Paths are relative"):
        plan_of(tmp_path, study.format("symbols.txt"))


def test_the_targets_that_a_dev_file_implies_count_in_the_id(tmp_path):
    for name in ("x_train", "y_train", "x_val", "y_val", "y_other"):
        (tmp_path / f"{name}.txt").write_text(name)
    text = '[train]\ntask = "x_train.txt"\ndev = "x_val.txt"\nfile_options.targets = "y_train.txt"'
    (run,) = plan_of(tmp_path, text).runs

    assert sorted(it.stem for it in run.files) == ["x_train", "x_val", "y_train", "y_val"]
    (tmp_path / "y_val.txt").write_text("corrected")
    assert ids(tmp_path, text) != [run.id]


def test_a_file_beside_a_study_does_not_change_what_a_built_in_name_means(tmp_path):
    before = ids(tmp_path, USUAL)
    (tmp_path / "tomita3").write_text("01\t1\n")

    assert ids(tmp_path, USUAL) == before


@pytest.mark.parametrize("task", ["reviews", "./reviews"])
def test_a_folder_of_classes_is_trained_on_and_never_offered_as_the_test(tmp_path, task):
    for name in ("reviews/pos", "reviews/neg", "text"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.txt").write_text("a film")
    study = f'[train]\ntask = "{task}"\ntokenizer = "text"\n'

    (train,) = plan_of(tmp_path, study).runs

    assert (train.settings["task"], train.settings["tokenizer"]) == (tmp_path / "reviews", "text")
    assert what_to_score(train.settings, {}) == {"test": None, "task": None}
