"""One file, read for a model with labels if it has them."""

import os

import numpy as np
import pytest

import nerode
from nerode.base import InputError, Vocabulary
from nerode.core import ModelInfo, Scorer
from nerode.data import FileOptions, InputFile, text_batches
from nerode.neurons import read_sentences
from nerode.training import read_any_for, read_for, sample_for


def trained(symbols=None, task="classifier", features=None, **file_options):
    class Model(Scorer):
        vocabulary, outputs = symbols and Vocabulary.of(symbols), 2
        labels = ("neg", "pos") if task == "classifier" else None
        info = ModelInfo(task, labels, features, training={"file_options": file_options})

        def score(self, inputs):
            raise AssertionError("Reading does not run the model.")

    return Model()


def write(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    return path


@pytest.mark.parametrize(
    "name, text, labels",
    [
        ("own.csv", "text,label\nab,pos\nba,neg\n", ["pos", "neg"]),
        ("other.csv", "text,label\nab,red\nba,blue\n", ["red", "blue"]),
        ("lines.txt", "ab\nba\n", None),
        ("column.csv", "text\nab\nba\n", None),
        ("gap.csv", "text,label\nab,pos\nba,\n", None),
    ],
)
def test_every_analysis_reads_the_same_inputs(tmp_path, name, text, labels):
    model, path = trained("ab", format="labelled"), write(tmp_path, name, text)

    corpus = read_any_for(model, path, None)

    assert corpus.any_targets == labels
    assert corpus.inputs == sample_for(model, path).given == ["ab", "ba"]
    assert read_sentences(path, model).texts == ["ab", "ba"]


def test_labels_that_cannot_be_read_are_noted_unless_they_were_asked_for(tmp_path):
    model, path = trained("ab"), write(tmp_path, "gap.csv", "text,label\nab,pos\nba,\n")

    assert "line 3: the label is empty" in read_any_for(model, path, None).notes[-1]
    with pytest.raises(InputError, match="line 3: the label is empty"):
        read_any_for(model, path, FileOptions(label_column="label"))


def test_a_comma_of_the_alphabet_is_no_separator(tmp_path):
    lines = ["00,1", "10,0", "11,1", "010,0"]
    path = write(tmp_path, "sums.txt", "\n".join(lines))

    assert read_sentences(path, trained("01,", "language_model")).texts == lines


def test_tagged_words_stay_sentences_for_a_model_of_labeled_texts(tmp_path):
    path = write(tmp_path, "tags.tsv", "the\tDET\ncat\tNOUN\nsat\tVERB\n\n" * 4)

    corpus = read_any_for(trained(["the", "cat", "sat"], format="labelled"), path, None)

    assert corpus.inputs == [("the", "cat", "sat")] * 4 and corpus.kind == "tagged"


def test_neurons_cut_a_series_as_training_did(tmp_path):
    path = write(tmp_path, "series.csv", "level\n" + "\n".join(map(str, np.arange(60) + 0.5)))
    model = trained(None, "regression", 1, format="steps", lookback=5, horizon=1)

    assert {len(one) for one in read_sentences(path, model).values} == {5}


@pytest.mark.parametrize(
    "text, labels",
    [("ab\nba\n", None), ("text,label\nab,red\nba,blue\n", ["red", "blue"])],
)
def test_a_pipe_is_read_once_however_many_readings_are_tried(text, labels):
    out, into = os.pipe()
    with os.fdopen(into, "w") as file:
        file.write(text)

    with os.fdopen(out):
        corpus = read_any_for(trained("ab"), f"/dev/fd/{out}", None)

    assert corpus.inputs == ["ab", "ba"] and corpus.any_targets == labels


@pytest.mark.parametrize("column, tags", [("upos", ("NOUN",)), ("xpos", ("NN",))])
def test_a_tagger_gets_the_column_of_tags_that_it_was_trained_on(tmp_path, column, tags):
    path = write(tmp_path, "one.conllu", "1\tcat\tcat\tNOUN\tNN\t_\t0\troot\t_\t_\n")
    model = trained(["cat"], "tagger", format="conllu", label_column=column)

    assert read_any_for(model, path, None).targets == [tags]


@pytest.fixture(scope="module")
def transducer():
    sizes = {"hidden": 4, "epochs": 1, "examples": 20, "max_length": 6}
    return nerode.train("reversal", alphabet="a,b", **sizes).model


@pytest.mark.parametrize(
    "pairs, kind",
    [
        ([("ab", "a"), ("bb", "b"), ("aa", "a"), ("ba", "b")], "parallel"),
        ([("ab", "b"), ("aa", ""), ("ba", "b"), ("bb", "bb")], "parallel"),
        ([(["a", "b"], ["b", "a"]), (["a"], ["a"])], "parallel"),
        ([(["a", "b"], ["DET", "NOUN"]), (["a"], ["DET"])], "tagged"),
    ],
)
def test_targets_that_a_transducer_can_write_are_its_outputs(transducer, pairs, kind):
    assert read_any_for(transducer, pairs, None).kind == kind


def test_a_stream_that_looks_like_a_damaged_table_is_text_to_every_analysis(tmp_path):
    text = "#define A\t1\n#define BB\t2\n#define C\t\t3\n#define D\t1\n" * 9
    model, path = trained(sorted(set(text)), "language_model"), write(tmp_path, "a.txt", text)

    assert read_for(model, path, None).inputs == [tuple(text)]
    assert read_sentences(path, model).stream == tuple(text)
    assert sample_for(model, path).given == text.splitlines()


def test_the_training_file_alone_is_read_again_with_its_own_options(tmp_path):
    rows = [("é" * n + "a", "odd" if n % 2 else "even") for n in range(1, 41)]
    texts, labels = map(list, zip(*rows, strict=True))
    x, y = tmp_path / "x.txt", tmp_path / "y.txt"
    for path, lines in (x, texts), (y, labels):
        path.write_text("\n".join(["title", *lines]), encoding="cp1252")
    options = FileOptions(encoding="cp1252", skip_rows=1, targets=y)
    model = nerode.train(x, file_options=options, hidden=2, epochs=1).model

    for read in read_for, read_any_for:
        corpus = read(model, x, None)
        assert (list(corpus.inputs), list(corpus.targets)) == (texts, labels)
    assert sample_for(model, None).given[0] in texts
    (other := tmp_path / "other.txt").write_text("éa\naé\n", encoding="utf-8")
    assert read_any_for(model, other, None).inputs == ["éa", "aé"]
    y.write_text("changed")
    corpus = read_any_for(model, x, None)
    assert corpus.inputs == texts and "changed since" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [("ab\t0\nba\t1\nbb\t0\n", ["ab", "ba", "bb"]), ("a\tb\nb\t\ta\nb\tb\n", None)],
)
def test_predict_and_analyses_agree_on_tabs_that_may_be_symbols(tmp_path, text, inputs):
    model, path = trained("ab\t", None), write(tmp_path, "a.txt", text)

    (batch,) = text_batches(InputFile(str(path), FileOptions(), print), model.vocabulary)

    assert list(batch.inputs) == sample_for(model, path).given == (inputs or text.splitlines())
