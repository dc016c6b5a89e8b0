import math

import numpy as np
import pytest
import torch
from training_data import delayed, reviews, same_weights, tagged

import nerode
from nerode import InputError
from nerode.base import Context
from nerode.data import read_corpus
from nerode.data.corpus import FileOptions
from nerode.training import Status, describe_corpus
from nerode.training.datasets.files import file_dataset
from nerode.training.datasets.reading import TokenOptions, read_training
from nerode.training.datasets.targets import LONGEST_LINE

LABELLED = FileOptions(format="labelled")
SMALL = {"hidden": 8, "learning_rate": 0.03}


def problem_of(path, kind=None, **options):
    tokens = TokenOptions(None, None, None)
    reading = FileOptions(**options)
    corpus = read_training(path, reading, kind, Context())
    return file_dataset(corpus, (None, None), reading, kind, tokens, Context())


def test_a_classifier_learns_the_word_that_decides_and_its_folder_reads_raw_text(tmp_path):
    labels = ("10", "9", "NA")
    train, test = (reviews(tmp_path / f"{n}.tsv", 240, n, labels=labels) for n in (0, 1))

    result = nerode.train(train, test=test, epochs=8, out=tmp_path / "model", **SMALL)

    assert result.task == "classifier" and result.test.accuracy > 0.95
    model = nerode.load(tmp_path / "model")
    assert model.info.labels == ("9", "10", "NA")
    assert model.logits(["Zzz GREAT word3!", "word1 awful"]).argmax(1).tolist() == [0, 1]
    assert nerode.evaluate(model, test).accuracy == result.test.accuracy


def test_a_word_far_from_the_end_of_a_long_text_is_learned(tmp_path):
    path = reviews(tmp_path / "long.tsv", 300, length=70)

    result = nerode.train(path, epochs=12, word_dropout=0, **SMALL)

    assert result.settings.prefix_loss and result.dev.accuracy > 0.9


def test_strings_of_symbols_with_two_labels_make_an_acceptor(tmp_path):
    words = [f"{number:b}" for number in range(200)]
    rows = [f"{word}\t{'TRUE' if word[-1] == '1' else 'FALSE'}\n" for word in words]
    (tmp_path / "odd.tsv").write_text("".join(rows))

    result = nerode.train(tmp_path / "odd.tsv", epochs=10, **SMALL)

    assert (result.task, result.model.info.labels) == ("acceptor", ("FALSE", "TRUE"))
    assert nerode.evaluate(result.model, "re:[01]*1", max_length=8, examples=20).accuracy > 0.85


def test_only_a_bidirectional_tagger_can_use_the_next_word(tmp_path):
    path = tagged(tmp_path / "tags.tsv")

    both, forward = (
        nerode.train(path, bidirectional=both, epochs=25, **SMALL) for both in (True, False)
    )

    assert both.task == "tagger" and both.dev.accuracy > 0.95 and forward.dev.accuracy < 0.6


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, 50_000)])
def test_regression_reads_and_gives_values_on_their_own_scale(scale, shift, tmp_path):
    path = delayed(tmp_path / "delay.npz", scale=scale, shift=shift)

    result = nerode.train(path, epochs=30, batch_size=32, **SMALL)

    assert result.dev.r_squared > 0.95 and result.dev.accuracy is None
    output = result.model.logits([torch.tensor([[0.0], [1.0], [-1.0]]) * scale + shift])
    assert output.item() == pytest.approx(scale + shift, abs=0.3 * scale)


@pytest.mark.parametrize("task", ["classifier", "regression"])
def test_real_sequences_may_have_one_target_each(task, tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 5, 2)).astype(np.float32)
    total = x[..., 0].sum(1)
    np.savez(
        tmp_path / "sum.npz", x=x, y=(total * 10).round() if task == "regression" else total > 0
    )

    result = nerode.train(tmp_path / "sum.npz", kind=task, epochs=20, **SMALL)

    assert result.task == task and (result.dev.accuracy or result.dev.r_squared) > 0.8


def test_a_text_may_have_a_number_as_its_target(tmp_path):
    path = reviews(tmp_path / "a.tsv", labels=("-2.5", "7.25"))

    result = nerode.train(path, kind="regression", epochs=10, word_dropout=0, **SMALL)

    assert result.model.logits(["word1 word2 great word3"]).item() == pytest.approx(7.25, abs=1.5)


def test_a_language_model_reaches_the_entropy_of_its_source(tmp_path):
    rng = np.random.default_rng(0)
    lines = ["".join(rng.choice(["ax", "by"], 10)) for _ in range(400)]
    (tmp_path / "text.txt").write_text("\n".join(lines))

    result = nerode.train(tmp_path / "text.txt", epochs=12, **SMALL)

    # Ten fair coins in 21 predictions; the end of the line costs a little more.
    floor = 10 * math.log(2) / 21
    assert result.task == "language_model" and floor * 0.97 < result.dev.loss < floor + 0.17
    assert result.dev.perplexity == pytest.approx(math.exp(result.dev.loss))
    assert result.model.info.labels[result.model.logits(["axb"]).argmax()] == "y"


def test_a_long_line_is_cut_into_pieces_and_ends_only_once(tmp_path):
    (tmp_path / "line.txt").write_text("abc" * LONGEST_LINE + "a")

    examples = problem_of(tmp_path / "line.txt").train

    targets = examples.batch(np.arange(len(examples)), torch.device("cpu")).targets
    assert targets.tolist() == [0, 1, 2] * LONGEST_LINE + [0, 3]


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    train, contrary = reviews(tmp_path / "a.tsv"), reviews(tmp_path / "b.tsv", flipped=True)

    result = nerode.train(train, dev=contrary, patience=3, epochs=50, **SMALL)

    assert result.status is Status.EARLY_STOPPED and result.best_epoch < len(result.curve) < 10
    assert result.dev.loss == pytest.approx(result.curve[result.best_epoch - 1].dev_loss)
    assert result.dev.accuracy == max(epoch.dev_accuracy for epoch in result.curve)


def test_the_test_file_steers_nothing(tmp_path):
    train = reviews(tmp_path / "a.tsv")
    contrary = reviews(tmp_path / "b.tsv", flipped=True, length=9)

    with_test, without = (nerode.train(train, test=it, epochs=3) for it in (contrary, None))

    assert same_weights(with_test, without) and without.test is None


def test_no_input_is_in_both_training_and_a_carved_validation_set(tmp_path):
    rows = reviews(tmp_path / "a.tsv", 100).read_text().splitlines()[1:]
    shouted = [row.replace("word", "WORD") for row in rows]
    (tmp_path / "a.tsv").write_text("\n".join(rows + shouted + rows + ["word1 word2\trare"]))

    problem = problem_of(tmp_path / "a.tsv")

    assert not set(problem.train.contents()) & set(problem.dev.examples.contents())
    assert (len(problem.train), len(problem.dev.examples)) == (271, 30)
    assert problem.labels.index("rare") in problem.train.targets


def test_phrases_of_one_sentence_stay_on_one_side(tmp_path):
    trees = [f"(3 (1 (2 a{n}) (2 b{n})) (4 (2 the) (3 c{n})))" for n in range(60)]
    (tmp_path / "trees.txt").write_text("\n".join(trees))

    problem = problem_of(tmp_path / "trees.txt", phrases=True)

    shared = set(problem.train.values) & set(problem.dev.examples.values)
    assert problem.vocabulary.decode(shared) == ("the",)


def test_a_tiny_file_trains_and_admits_that_nothing_was_held_out(tmp_path):
    result = nerode.train(reviews(tmp_path / "a.tsv", 6), epochs=2)

    assert result.examples == 6 and "too few distinct inputs" in result.dev.notes[0]


def test_a_folder_is_searched_for_its_files_by_name(tmp_path):
    for seed, name in enumerate(("x-train.tsv", "x-valid.tsv", "x_Test.tsv", "latest.tsv")):
        reviews(tmp_path / name, 40 + seed, seed)

    result = nerode.train(tmp_path, epochs=1)

    assert (result.examples, result.dev.inputs, result.test.inputs) == (40, 41, 42)
    reviews(tmp_path / "test2.tsv")
    with pytest.raises(InputError, match=r"several files could be the test file.*--test"):
        nerode.train(tmp_path)


def test_a_test_label_that_training_lacked_is_an_error_and_is_listed(tmp_path):
    test = reviews(tmp_path / "b.tsv", 30, labels=("neg", "pos", "meh"))

    result = nerode.train(reviews(tmp_path / "a.tsv"), test=test, epochs=6, **SMALL)

    assert result.test.unknown_labels == {"meh": 10}
    assert 0.5 < result.test.accuracy <= 2 / 3


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (
            [f"we saw {n} cats\tnous avons vu {n} chats" for n in range(40)],
            {"kind": "tagger"},
            "encoder-decoder",
        ),
        (
            [f"text number {n}\t{n * 7}" for n in range(40)],
            {"file_options": LABELLED},
            "--task reg",
        ),
        ([f"text number {n}\t{n % 3}" for n in range(40)], {"kind": "acceptor"}, "two classes"),
        ([f"text number {n}\t{n % 2}" for n in range(40)], {"kind": "tagger"}, "not tagger"),
        ([f"text number {n}\t{n % 2}" for n in range(40)], {"max_length": 3}, "does not apply"),
        ([f"a text {n}\t{'xy'[n % 2]}" for n in range(9)], {"kind": "regression"}, "line 1: "),
        (["some plain text"] * 9, {"bidirectional": True}, "must not see"),
    ],
)
def test_a_file_that_does_not_suit_is_refused_with_the_way_out(rows, settings, message, tmp_path):
    (tmp_path / "data.txt").write_text("\n".join(rows))

    with pytest.raises(InputError, match=message):
        nerode.train(tmp_path / "data.txt", **settings)


def test_a_real_treebank_trains_a_tagger(shared_data):
    path = shared_data / "ud" / "fr_sequoia-ud-dev.conllu.gz"

    result = nerode.train(path, hidden=16, epochs=5, learning_rate=0.03)

    assert result.task == "tagger" and result.dev.accuracy > 0.7


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fractional_target_for_each_sequence_is_regression(dtype, tmp_path):
    x = np.random.default_rng(0).normal(size=(12, 3, 1))
    y = (x.sum((1, 2)) * 1e5).astype(dtype)
    np.savez(tmp_path / "sums.npz", x=x, y=y)

    problem = problem_of(tmp_path / "sums.npz")

    assert (problem.kind, problem.train.per) == ("regression", "sequence")
    np.testing.assert_allclose(problem.train.targets[:, 0], y, rtol=1e-7)


def dev_of(train, dev, **options):
    tokens = TokenOptions(None, None, None)
    reading = FileOptions(**options)
    corpus = read_training(train, reading, None, Context())
    return file_dataset(corpus, (dev, None), reading, None, tokens, Context()).dev.examples


@pytest.mark.parametrize("name", ["{0}_{1}.npy", "{1}/{0}.npy", "{1}.{0}.npy"])
def test_the_targets_of_a_dev_file_are_found_by_name(name, tmp_path):
    def save(part, role, values):
        path = tmp_path / name.format(part, role)
        path.parent.mkdir(exist_ok=True)
        np.save(path, values)
        return path

    train, dev = (save("x", role, np.ones((4, 3, 2))) for role in ("train", "val"))
    targets = save("y", "train", [0, 0, 1, 1])
    with pytest.raises(InputError, match=name.format("y", "val")):
        dev_of(train, dev, targets=targets)
    save("y", "val", [1, 0, 1, 0])

    assert dev_of(train, dev, targets=targets).targets.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("top", ["", "Export\tv2\n", "Other export\tof\tMay\n"])
def test_rows_skipped_in_training_cost_a_dev_file_no_data(top, tmp_path):
    rows = "".join(f"{number:b}\t{number % 2}\n" for number in range(2, 10))
    (tmp_path / "train.tsv").write_text("Export\tv2\n" + rows)
    (tmp_path / "dev.tsv").write_text(top + rows)

    assert len(dev_of(tmp_path / "train.tsv", tmp_path / "dev.tsv", skip_rows=1)) == 8


def test_a_dev_treebank_is_scored_on_whole_sentences(tmp_path):
    path = tmp_path / "trees.txt"
    path.write_text("(4 (3 good) (2 film))\n(0 (1 bad) (2 film))\n")

    assert dev_of(path, path, phrases=True).lengths.tolist() == [2, 2]


def test_a_language_model_learns_how_common_each_line_is(tmp_path):
    lines = ["", "ab" * 20, "ab" * 20, "ab" * 20] * 100
    (tmp_path / "text.txt").write_text("a\n" + "\n".join(lines))

    result = nerode.train(tmp_path / "text.txt", epochs=15, batch_size=16, **SMALL)

    assert result.model.logits([""]).softmax(1)[0, -1] == pytest.approx(0.25, abs=0.08)


def test_a_folders_training_file_is_not_also_its_validation_file(tmp_path):
    reviews(tmp_path / "train_val.tsv", 60)

    result = nerode.train(tmp_path, epochs=1)

    assert result.examples + result.dev.inputs == 60


def test_one_answer_settles_that_numbers_are_classes(tmp_path):
    path = tmp_path / "texts.tsv"
    path.write_text("".join(f"this is text {n}\t{n % 100}\n" for n in range(150)))

    with pytest.raises(InputError, match="--format labelled --task classifier"):
        problem_of(path)
    for options in ({}, {"format": "labelled"}):
        assert len(problem_of(path, "classifier", **options).labels) == 100


def test_inspect_describes_the_vocabulary_that_training_builds(tmp_path):
    path = tmp_path / "names.tsv"
    names = [chr(0x4E00 + n) + chr(0x4E00 + n // 2) for n in range(80)]
    path.write_text("".join(f"{it}\t{n % 2}\n" for n, it in enumerate(names)), encoding="utf-8")

    note = describe_corpus(read_corpus(path))["notes"][-1]

    assert "<unk>" in note and note in problem_of(path).notes
