"""The same data mean the same to every verb, in whatever form they come."""

import numpy as np
import pandas as pd
import pytest

import nerode
from nerode.data import read_corpus
from nerode.training import class_indices, sample_for

WORDS = [f"{number:b}" for number in range(2, 62)]
SMALL = {"hidden": 4, "epochs": 1}


def test_a_transducer_trains_on_data_frames():
    frame = pd.DataFrame({"input": WORDS, "output": [word[::-1] for word in WORDS]})

    run = nerode.train(frame, dev=frame, test=frame, kind="transducer", **SMALL)

    assert run.examples == len(WORDS)
    assert nerode.evaluate(run.model, frame).data == run.data


def test_labels_may_be_an_array():
    model = nerode.train(WORDS, **SMALL).model
    named = nerode.evaluate(model, WORDS, labels=np.array(model.info.labels))

    assert named.perplexity == nerode.evaluate(model, WORDS).perplexity


def test_float_labels_are_the_same_in_a_frame_and_in_its_csv(tmp_path):
    frame = pd.DataFrame({"text": WORDS, "label": [float(word[-1]) + 1 for word in WORDS]})
    frame.to_csv(path := tmp_path / "frame.csv", index=False)
    model = nerode.train(frame, **SMALL).model

    assert read_corpus(path).targets == ["1", "2"] * 30
    assert nerode.evaluate(model, path).accuracy == nerode.evaluate(model, frame).accuracy


def test_a_stored_class_with_a_point_is_still_matched():
    assert class_indices(["1", "2.0", "01", "1.5"], ["1.0", "2", "1.5"]) == [0, 1, -1, 2]


def test_a_built_in_name_is_never_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reversal").write_text("".join(f"{word}\t{word}\n" for word in WORDS))

    drawn = nerode.train("reversal", examples=90, max_length=7, **SMALL)
    read = nerode.train("./reversal", kind="transducer", **SMALL)

    assert "z" in drawn.model.alphabet and read.model.alphabet == ("0", "1")
    for task in ("./reversal", None):
        assert any("was trained on" in it for it in nerode.evaluate(read.model, task).notes)


@pytest.mark.parametrize("real", [True, False])
def test_without_data_the_inputs_are_the_training_file_s_while_it_is_unchanged(tmp_path, real):
    values = np.arange(120, dtype=np.float32).reshape(40, 3, 1) / 7
    if real:
        np.savez(path := tmp_path / "train.npz", x=values, y=np.arange(40) % 2)
    else:
        (path := tmp_path / "train.tsv").write_text("".join(f"{w}\t{w[-1]}\n" for w in WORDS))
    model = nerode.train(path, **SMALL).model

    assert np.array_equal(sample_for(model, None).given, values if real else WORDS)
    path.write_text("another")
    drawn = sample_for(model, None)
    assert not drawn.given and "has changed" in drawn.notes[0]


def test_compare_reads_the_training_file_and_one_derivative_does_not(tmp_path, monkeypatch):
    (path := tmp_path / "train.tsv").write_text("".join(f"{w}\t{w[-1]}\n" for w in WORDS))
    model = nerode.train(path, **SMALL).model

    found = nerode.compare(model, model, max_queries=5000)
    assert found.on_data is not None and "training file" in " ".join(found.notes)

    monkeypatch.delattr("nerode.training.sample.training_file")
    nerode.dynamics.jacobians(model, model.initial(1))
    nerode.dynamics.linearize(model, model.initial(1)[0])
