import json
import signal
import sys

import numpy as np
import pytest

from nerode import InputError
from nerode.neurons import analyze, read_activations
from nerode.neurons.recording import sources

TEXTS = ["one", "two three four", "five six"]
VALUES = np.arange(24, dtype=np.float32).reshape(6, 4)


def neurox(path, texts, lengths=None):
    """Writes what NeuroX does, and returns the rows that it stands for."""
    h5py, rows, index = pytest.importorskip("h5py"), [], {}
    with h5py.File(path, "w") as file:
        for number, text in enumerate(texts):
            length = lengths[number] if lengths else len(text.split())
            file[str(number)] = layers = np.random.default_rng(number).normal(size=(2, length, 3))
            rows.append(np.hstack(list(layers)))
            index[f"{text} (Occurrence 2)" if text in index else text] = str(number)
        file.create_dataset(
            "sentence_to_index", data=[json.dumps(index)], dtype=h5py.string_dtype()
        )
    return np.concatenate(rows)


@pytest.mark.parametrize(
    "saved", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f8"), VALUES.astype(np.int16)]
)
def test_an_array_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, saved):
    monkeypatch.setattr(sources, "_MOST_HELD_BYTES", 0)
    np.save(file := tmp_path / "a.npy", saved)

    found = read_activations(file, TEXTS)

    np.testing.assert_array_equal(found.values, VALUES)
    assert isinstance(found.values, np.memmap) and found.layout.unit(3) == "neuron[3]"


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (VALUES[:3], r"3 rows for 6 words. The rows run out at .*sentence 2 \('two three four'\)"),
        (np.ones((9, 4)), r"3 are left after .*sentence 3 .*start and end tokens"),
        (VALUES.T, "Transpose"),
        (np.where(VALUES == 18, np.nan, VALUES), r"sentence 3 .*neuron\[2\] is nan"),
        (np.ones((3, 3, 4)), "without padding"),
        (np.array([VALUES, None], object), "never loaded"),
    ],
)
def test_an_array_that_does_not_fit_the_words_is_refused(tmp_path, saved, message):
    np.save(file := tmp_path / "a.npy", saved)

    with pytest.raises(InputError, match=message):
        read_activations(file, TEXTS)


@pytest.mark.parametrize("kept", [0, 8, 40, -5])
def test_a_file_that_was_cut_short_is_refused(tmp_path, kept):
    np.save(file := tmp_path / "a.npy", VALUES)
    file.write_bytes(file.read_bytes()[:kept])

    with pytest.raises(InputError, match=r"a\.npy"):
        read_activations(file, TEXTS)


def test_a_neurox_file_is_read_in_corpus_order_with_its_layers_side_by_side(tmp_path):
    texts = [f"word{number} " * (1 + number % 3) + "end" for number in range(12)] + ["word0 end"]
    expected = neurox(file := tmp_path / "a.hdf5", texts)

    found = read_activations(file, texts, store=tmp_path)

    np.testing.assert_allclose(found.values, expected, rtol=1e-6)
    assert found.sites == {"layer0": 3, "layer1": 3} and found.notes == ()
    assert read_activations(file, texts, store=tmp_path).reused


@pytest.mark.parametrize(
    ("texts", "lengths", "message"),
    [
        (TEXTS, [1, 4, 1], r"sentence 2 \('two three four'\): it has 3 words, and .* 4 rows"),
        (TEXTS[:2], None, r"first without any is .*sentence 3"),
        ([*TEXTS, "more"], None, "for 4 sentences, not 3"),
        (
            ["one", "five six", "two three four"],
            [1, 3, 2],
            r"sentence 2 .* 'five six' in its place",
        ),
        (["a", "b c d", "e f"], None, r"sentence 1 .* 'a' in its place"),
    ],
)
def test_a_neurox_file_of_other_sentences_is_refused(tmp_path, texts, lengths, message):
    neurox(file := tmp_path / "a.hdf5", texts, lengths)

    with pytest.raises(InputError, match=message):
        read_activations(file, TEXTS)


def test_a_tokenizer_s_marks_and_unknown_words_in_a_neurox_file_are_no_mismatch(tmp_path):
    neurox(file := tmp_path / "a.hdf5", ["o##ne", "Two Ġthree Ġfour", "five [UNK]"])

    assert "spells 1 sentence otherwise" in read_activations(file, TEXTS).notes[0]


def test_without_h5py_the_error_names_what_to_install(tmp_path, monkeypatch):
    (file := tmp_path / "a.hdf5").write_bytes(b"\x89HDF\r\n\x1a\n")
    monkeypatch.setitem(sys.modules, "h5py", None)

    with pytest.raises(InputError, match=r"\[hdf5\]"):
        read_activations(file, TEXTS)


def test_fortran_order_keeps_the_precision_of_float64(tmp_path):
    fine = 1e9 + VALUES.astype(np.float64)
    np.save(file := tmp_path / "a.npy", np.asfortranarray(fine))

    np.testing.assert_array_equal(read_activations(file, TEXTS).values, fine)


def test_copying_stops_at_a_limit_and_keeps_the_sentences_so_far(tmp_path, monkeypatch):
    texts = [f"word{at} and another" for at in range(40)]
    neurox(file := tmp_path / "a.hdf5", texts)
    monkeypatch.setattr(sources, "VALUES_PER_BLOCK", 6 * 30)

    def interrupt(title):
        if title.startswith("Collecting"):
            signal.raise_signal(signal.SIGINT)

    found = analyze(file, texts, store=tmp_path / "store", progress=interrupt)

    assert (found.status, found.sentences) == ("interrupted", 10)
