import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from training_data import same_weights

import nerode
from nerode import InputError
from nerode.base import Context
from nerode.base.vocabulary import Vocabulary
from nerode.data import resolve_transduction
from nerode.data.corpus import FileOptions
from nerode.data.readers.files import read_corpus
from nerode.data.transductions.chomsky import CHOMSKY
from nerode.data.transductions.transduction import Pairs
from nerode.models.seq2seq.build import build_network
from nerode.training import Status, Training
from nerode.training import run as run_module
from nerode.training.datasets import transductions as pair_tasks
from nerode.training.datasets.pair_files import pair_file_dataset
from nerode.training.datasets.pairs import EncodedPairs
from nerode.training.datasets.reading import TokenOptions
from nerode.training.datasets.transductions import splits_for, transduction_dataset
from nerode.training.settings import TrainSettings
from nerode.training.tasks.seq2seq import Seq2SeqTask
from nerode.training.trainer import Epoch

TINY = {"hidden": 8, "epochs": 1}
SHORT = {"min_length": 3, "max_length": 4, "examples": 64}
WORDS = [a + b + c for a in "abc" for b in "abc" for c in "abc"]


@pytest.fixture(autouse=True)
def few_held_out(monkeypatch):
    monkeypatch.setattr(pair_tasks, "_HELD_OUT", 40)


def write(path, rows):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), encoding="utf-8")
    return path


def translations(path):
    """Each sentence has two translations, and a name that no other has."""
    animals = ["cats", "dogs", "owls"]
    rows = [
        (f"We saw {animals[n % 3]} with name{n}.", f"{we} vu des {animals[n % 3]}x avec nom{n}.")
        for n in range(80)
        for we in ("Nous avons", "On a")
    ]
    return write(path, rows)


def test_a_function_is_learned_and_its_folder_reads_back(tmp_path):
    def swap(word):
        return word.translate(str.maketrans("abcd", "wxyz"))

    sizes = {"max_length": 5, "examples": 400, "hidden": 16, "learning_rate": 0.02, "dropout": 0}
    run = nerode.train(swap, alphabet="a,b,c,d", attention=True, out=tmp_path, epochs=15, **sizes)

    assert run.task == "transducer" and run.test.accuracy > 0.9
    assert nerode.load(tmp_path).transduce(["abcd"]) == ["wxyz"]
    assert Training.load(tmp_path) == run
    # The curve comes from teacher forcing, and the final score from greedy decoding.
    assert run.curve[run.best_epoch - 1].dev_accuracy == run.dev.accuracy


def test_a_function_is_told_from_a_predicate_by_what_it_returns(tmp_path):
    (tmp_path / "mine.py").write_text("def twice(word):\n    return word * 2\n")
    sizes = {"alphabet": "a,b,c", "max_length": 4, "examples": 32, **TINY}
    tasks = (lambda word: word[::-1], f"{tmp_path}/mine.py:twice", lambda word: "a" in word)

    kinds = [nerode.train(task, **sizes).task for task in tasks]

    assert kinds == ["transducer", "transducer", "acceptor"]


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "transformer"},
        {"cell": "cnn"},
        {"cell": "stack"},
        {"cell": "tape"},
        {"cell": "lstm", "layers": 2, "bidirectional": True, "attention": True},
    ],
)
def test_every_kind_of_network_lowers_its_loss(options):
    run = nerode.train("reversal", alphabet="a,b,c,d", **SHORT, hidden=8, epochs=4, **options)

    assert run.curve[-1].dev_loss < run.curve[0].dev_loss


def test_the_recipe_of_wang_takes_the_steps_of_a_plain_training_loop():
    run = nerode.train(
        "reduplication", attention=True, recipe="wang", hidden=8, embedding=4, epochs=3, **SHORT
    )
    model, task = run.model, resolve_transduction("reduplication")
    network = build_network(model.architecture, seed=0)
    optimizer = torch.optim.Adam(network.parameters(), 5e-4, weight_decay=1e-5)
    pairs = splits_for(task, SHORT, "wang", 0).train
    for rows in 3 * [slice(0, 32), slice(32, 64)]:
        source, target = (
            torch.tensor([model.vocabulary.encode(word) for word in side[rows]])
            for side in (pairs.sources, pairs.targets)
        )
        lengths = torch.full((32,), source.shape[1])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(*network(source, lengths, target, 2 * lengths)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

    torch.testing.assert_close(model.network.state_dict(), network.state_dict(), atol=2e-5, rtol=0)
    assert run.dev.inputs == 64


def test_validation_comes_every_tenth_epoch_and_after_the_last():
    run = nerode.train("identity", recipe="wang", hidden=4, embedding=4, epochs=23, **SHORT)

    assert [epoch.epoch for epoch in run.curve] == [10, 20, 23]
    assert (run.status, run.epochs, run.best_epoch) == (Status.EPOCH_LIMIT, 23, 23)


@pytest.mark.parametrize(
    ("dev", "train", "stops"),
    [(1.0, 0.5, True), (0.995, 1.0, True), (0.995, 0.999, False), (0.994, 1.0, False)],
)
def test_the_recipe_of_wang_stops_by_its_rule(dev, train, stops, monkeypatch):
    asked = {"cell": "gru", "recipe": "wang", "hidden": 4, "seed": 0}
    options = TrainSettings(task="identity", **asked, **SHORT)
    dataset = transduction_dataset(resolve_transduction("identity"), options)
    task = Seq2SeqTask(dataset, asked, torch.device("cpu"))
    monkeypatch.setattr(
        task, "_teacher_forced", lambda pairs: (1.0, np.arange(1000) < 1000 * train)
    )

    assert task.is_learned(Epoch(10, 1.0, 1.0, dev, 0.1, 0.0)) is stops


@pytest.mark.parametrize("name", CHOMSKY)
def test_each_task_of_deletang_has_its_blanks_and_is_tested_on_longer_inputs(name):
    run = nerode.train(name, max_length=5, examples=16, batch_size=8, **TINY)

    blanks, lengths = run.model.architecture.blanks, CHOMSKY[name].lengths(1, 50)
    assert [*map(blanks.count, lengths)] == [*map(CHOMSKY[name].output_length, lengths)]
    assert run.test.by_length[0].length > 5 and run.test.accuracy_trained is None


def test_computation_tokens_come_before_the_blanks_and_the_tape_has_room_for_them():
    options = {"cell": "tape", "max_length": 2, "examples": 8, "batch_size": 8}
    plain, waiting = (
        nerode.train("odds_first", computation_tokens=count, **TINY | options).model.architecture
        for count in (None, 3)
    )

    assert (plain.blanks.computation, waiting.blanks.computation) == (0, 3)
    assert waiting.memory_size == plain.memory_size + 3 * 5  # The longest test input has 5 symbols.


@pytest.mark.parametrize(
    "options",
    [
        {"task": "reversal", "attention": True, "dropout": 0.2, "check_every": 2, "min_length": 3},
        {"task": "reverse_string", "cell": "stack"},
    ],
)
def test_a_transducer_resumes_from_any_update_to_the_same_weights(options, tmp_path, monkeypatch):
    monkeypatch.setattr(run_module, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run_module, "_CHECKPOINT_SHARE", float("inf"))
    options = options | {"hidden": 4, "epochs": 2, "max_length": 4, "examples": 16, "batch_size": 8}
    copies = []

    def copy(progress):
        copies.append(shutil.copytree(tmp_path / "whole", tmp_path / str(len(copies))))

    whole = nerode.train(**options, out=tmp_path / "whole", progress=copy)

    assert len(copies) == 4
    for folder in copies:
        resumed = nerode.train(**options, out=folder)
        assert same_weights(resumed, whole) and "Resumed" in resumed.notes[-1]


def test_a_transducer_that_diverges_says_so():
    run = nerode.train("identity", learning_rate=1e6, **SHORT, **TINY)

    assert run.status is Status.DIVERGED and "diverged" in run.model.assumptions[0]


def test_a_second_run_is_locked_out_of_a_folder_in_use(tmp_path):
    refusals = []

    def intrude(progress):
        with pytest.raises(InputError, match="another run is writing") as refusal:
            nerode.train("identity", out=tmp_path, overwrite=True, **SHORT, **TINY)
        refusals.append(refusal)

    nerode.train("reversal", out=tmp_path, progress=intrude, **SHORT, **TINY)

    assert refusals and Training.load(tmp_path).data == "reversal"


def test_held_out_sentences_reach_neither_the_training_pairs_nor_the_vocabulary(tmp_path):
    corpus = read_corpus(translations(tmp_path / "pairs.tsv"), FileOptions(format="parallel"))
    tokens = TokenOptions("text", 1, None)

    dataset = pair_file_dataset(corpus, (None, None), FileOptions(), tokens, None, Context())

    names = {source[-2] for source in dataset.dev.examples.sources}
    assert (len(names), len(dataset.dev.examples), len(dataset.train)) == (8, 16, 144)
    assert not names & set(dataset.vocabulary.symbols)
    assert not {target[-2] for target in dataset.dev.examples.targets} & set(
        dataset.train.target.symbols
    )


def test_a_translation_is_scored_by_bleu_and_reports_its_unknown_words(tmp_path):
    path = translations(tmp_path / "pairs.tsv")

    run = nerode.train(
        path,
        attention=True,
        vocabulary_size=20,
        hidden=16,
        embedding=8,
        learning_rate=0.03,
        epochs=5,
    )

    assert len(run.model.vocabulary.symbols) == len(run.model.target.symbols) == 20
    assert run.dev.unknown_rate == pytest.approx(1 / 6)
    assert run.dev.text.bleu > 10 and run.dev.text.chrf > 10
    assert run.best_epoch == min(run.curve, key=lambda epoch: epoch.dev_loss).epoch
    assert run.dev.accuracy == run.curve[-1].dev_accuracy == 0


def test_each_side_has_its_own_tokenizer_and_files_can_be_named(tmp_path):
    rows = [(word, " ".join(f"{letter.upper()}1" for letter in word)) for word in WORDS]
    files = {
        "dev": write(tmp_path / "d.tsv", rows[:4]),
        "test": write(tmp_path / "t.tsv", [("ab", "Z9")]),
    }

    run = nerode.train(
        write(tmp_path / "a.tsv", rows[2:]),
        tokenizer="chars",
        target_tokenizer="words",
        **files,
        **TINY,
    )

    assert (run.model.alphabet, run.model.target.symbols) == (("a", "b", "c"), ("A1", "B1", "C1"))
    assert "2 of these 4 inputs also occur" in run.dev.notes[-1]
    assert run.test.accuracy == 0 and "cannot write" in run.test.notes[-1]


def test_a_third_column_of_classes_is_not_taken_for_the_outputs(tmp_path):
    rows = [(word, f"{word}d\t{'PAST' if 'a' in word else 'PERFECT'}") for word in WORDS]
    swapped = [(word, "\t".join(rest.split("\t")[::-1])) for word, rest in rows]

    run = nerode.train(write(tmp_path / "a.tsv", rows), attention=True, **TINY)

    assert run.model.target.symbols == ("a", "b", "c", "d")
    with pytest.raises(InputError, match="--label-column"):
        nerode.train(write(tmp_path / "b.tsv", swapped), attention=True, **TINY)


def test_phonemes_keep_their_capitals(tmp_path):
    rows = [(word, f"AH{n} EH{n} IY{n} " * 2) for n, word in enumerate(WORDS)]

    assert "AH0" in nerode.train(write(tmp_path / "a.tsv", rows), **TINY).model.target.symbols


def test_a_cell_alone_does_not_turn_classes_into_strings(tmp_path):
    path = write(tmp_path / "a.tsv", [(word, "yes" if "a" in word else "no") for word in WORDS])

    with pytest.raises(InputError, match="--cell cnn is only for transducers"):
        nerode.train(path, cell="cnn", **TINY)


def test_a_function_is_not_later_taken_for_the_built_in_task_of_its_name():
    def reduplication(word):
        return word[:2] + word

    run = nerode.train(reduplication, alphabet="a,b,c,d", **SHORT, **TINY)

    with pytest.raises(InputError, match="or a function"):
        nerode.evaluate(run.model)


def test_a_training_file_that_has_changed_is_scored_only_when_named(tmp_path):
    path = write(tmp_path / "a.tsv", [(word, word[::-1]) for word in WORDS])
    model = nerode.train(path, **TINY).model
    assert nerode.evaluate(model).inputs == len(WORDS)

    write(path, [(word, word) for word in WORDS])

    with pytest.raises(InputError, match="has changed since"):
        nerode.evaluate(model)
    assert nerode.evaluate(model, path).inputs == len(WORDS)


@pytest.mark.parametrize("side", ["tokenizer", "target_tokenizer"])
def test_a_users_tokenizer_is_given_back_to_the_sides_that_it_cut(side, tmp_path):
    def halves(text):
        return [text[:1], text[1:]]

    path = write(tmp_path / "a.tsv", [(word, word[::-1]) for word in WORDS])
    run = nerode.train(path, out=tmp_path / "model", **{side: halves}, **TINY)

    loaded = nerode.load(tmp_path / "model", tokenizer=halves)

    assert nerode.evaluate(loaded, path) == nerode.evaluate(run.model, path)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("reversl", {}, "Did you mean 'reversal'"),
        ("parity-check", {"attention": True}, "Did you mean 'parity_check'"),
        ("flipflp", {}, "Did you mean 'flipflop'"),
        ("tomita9", {}, "tomita1 to tomita7"),
        ("tomita3", {"attention": True}, "--attention .* does not apply to a language"),
        ("tomita3", {"cell": "cnn"}, "--cell cnn does not apply"),
        ("toy", {"recipe": "wang"}, "--recipe .* does not apply"),
        ("reversal", {"cell": "stack", "attention": True}, "a stack has no attention"),
        ("reversal", {"cell": "transformer", "hidden": 7}, "multiple of its 4 heads"),
        ("reversal", {"recipe": "deletang"}, "reversal is not one"),
        ("reversal", {"recipe": "wong"}, "Did you mean 'wang'"),
        ("reversal", {"dev": "dev.tsv"}, "--dev .* does not apply"),
        ("reversal", {"embedding": 0}, "no one-hot input"),
        ("reversal", {"min_length": 9}, "no inputs of lengths 9 to 4"),
        ("reversal", {"alphabet": "a"}, "too few inputs"),
        ("quadratic", {"max_length": 5000}, "too many"),
        ("odds_first", {"recipe": "deletang", "attention": True}, "no decoder"),
        ("reversal", {"computation_tokens": 1}, "computation.tokens.* does not apply"),
        ("tomita1", {"computation_tokens": 1}, "computation.tokens.* does not apply"),
        (lambda word: "", {"alphabet": "a,b,c"}, "nothing to learn"),
        (lambda word: 1 / 0, {"alphabet": "a,b", "attention": True}, "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(task, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        nerode.train(task, **{"max_length": 4, "examples": 32} | options, out=tmp_path / "out")

    assert not (tmp_path / "out").exists()


def test_a_pair_that_could_not_fit_in_memory_is_refused(tmp_path):
    path = write(tmp_path / "a.tsv", [("ab" * 50_000, "ba" * 50_000), ("ab", "ba")])

    with pytest.raises(InputError, match="input of 100,000 symbols"):
        nerode.train(path, attention=True)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.text("ab", max_size=4), st.text("ab", max_size=4)), min_size=1))
def test_each_way_of_batching_gives_every_pair_once(rows):
    symbols = Vocabulary.of("ab")
    pairs = EncodedPairs.of(Pairs(*zip(*rows, strict=True)), symbols, symbols)

    def written(ids, lengths):
        return ["".join(symbols.decode(row[:n])) for row, n in zip(ids, lengths, strict=True)]

    for batches in (
        pairs.shuffled_batches(3, np.random.default_rng(0)),
        pairs.batches_by_length(3),
    ):
        padded = [pairs.batch(batch, torch.device("cpu")) for batch in batches]
        found = [zip(written(*it[:2]), written(*it[2:]), strict=True) for it in padded]
        assert sorted(pair for batch in found for pair in batch) == sorted(rows)


def test_the_only_rare_word_may_be_in_a_pair_that_is_held_out():
    def dataset(targets):
        options, tokens = FileOptions(format="parallel"), TokenOptions(None, None, None)
        corpus = read_corpus((sources, targets), options)
        return pair_file_dataset(corpus, (None, None), options, tokens, None, Context())

    sources = [f"{n:06b}" for n in range(64)]
    held = "".join(dataset(["up down"] * 64).dev.examples.sources[0])

    found = dataset(["up rare" if it == held else "up down" for it in sources])

    assert found.train.target.encode(("rare",)) == [0]


def test_a_model_trained_on_two_files_is_scored_on_both(tmp_path):
    sources, targets, other = (tmp_path / name for name in ("src.txt", "tgt.txt", "other.txt"))
    sources.write_text("".join(" ".join(word) + "\n" for word in WORDS))
    targets.write_text("".join(" ".join(word[::-1]) + "\n" for word in WORDS))
    other.write_text("a b c\nc b a\nb b a\n")
    both = FileOptions(targets=targets)
    nerode.train(sources, kind="transducer", file_options=both, out=tmp_path / "model", **TINY)
    model = nerode.load(tmp_path / "model")

    scores = nerode.evaluate(model)

    assert [(it.length, it.count) for it in scores.by_length] == [(3, len(WORDS))]
    with pytest.raises(InputError, match="--targets"):
        nerode.evaluate(model, other)
    targets.write_text("a\n" * len(WORDS))
    with pytest.raises(InputError, match=r"tgt\.txt, which is not there or has changed"):
        nerode.evaluate(model)


def test_a_tape_too_short_for_the_input_and_the_output_together_is_noted():
    model = nerode.train("reversal", cell="tape", **SHORT, **TINY).model

    def notes(length):
        return " ".join(nerode.evaluate(model, max_length=length, examples=2).notes)

    # Both sides, a start and an end of the input, and an end of the output.
    assert model.memory_size == 4 + 4 + 3 and "cells" not in notes(4)
    assert "need 19 cells" in notes(8)


def test_any_one_of_an_inputs_targets_is_right_in_training_too(tmp_path):
    rows = [("a", "x"), ("a", "y"), ("b", "z"), ("c", "xy")]
    train, dev = write(tmp_path / "train.tsv", rows * 8), write(tmp_path / "dev.tsv", rows)

    run = nerode.train(train, dev=dev, kind="transducer", hidden=16, dropout=0, learning_rate=0.05)

    assert run.curve[-1].dev_accuracy == run.dev.accuracy == 1
    assert run.status is Status.CONVERGED


def test_the_curve_and_the_score_agree_on_targets_in_another_case(tmp_path):
    rows = [("ab", "yes sir"), ("ba", "no sir")]
    train = write(tmp_path / "a.tsv", rows * 60 + [("aa", "rare")])
    dev = write(tmp_path / "b.tsv", [rows[0], ("ba", "No sir")])
    how = {"target_tokenizer": "words", "hidden": 16, "epochs": 15, "learning_rate": 0.03}

    result = nerode.train(train, kind="transducer", dev=dev, **how)

    assert max(epoch.dev_accuracy for epoch in result.curve) == 0.5
