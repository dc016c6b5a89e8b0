"""Data that are already in Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from corpus_files import pairs
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    DistributedSampler,
    RandomSampler,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

from nerode.base.errors import InputError
from nerode.data.corpus import FileOptions
from nerode.data.readers.any_targets import read_any
from nerode.data.readers.files import read_corpus, read_inputs

TEXTS, LABELS = ["a fine film", "dull", "so good", "too long"], [1, 0, 1, 0]
FRAME = pd.DataFrame({"text": TEXTS, "label": LABELS})
X = np.arange(24, dtype=np.float32).reshape(4, 3, 2) / 8


class Reviews(Dataset):
    def __len__(self):
        return len(TEXTS)

    def __getitem__(self, index):
        return TEXTS[index], torch.tensor(LABELS[index])


LABELED = {
    "pairs": list(zip(TEXTS, LABELS, strict=True)),
    "lists": (TEXTS, LABELS),
    "arrays": (np.array(TEXTS), np.array(LABELS, float)),
    "columns": (FRAME.text, FRAME.label),
    "frame": FRAME,
    "unnamed": pd.DataFrame(zip(TEXTS, LABELS, strict=True)),
    "dict": FRAME.to_dict("list"),
    "records": FRAME.to_dict("records"),
    "arrow": pa.table(FRAME.to_dict("list")),
    "dataset": Reviews(),
    "loader": DataLoader(Reviews(), batch_size=2),
}


@pytest.mark.parametrize("name", LABELED)
def test_labeled_texts_read_the_same_in_any_container(name):
    assert pairs(read_corpus(LABELED[name])) == list(zip(TEXTS, "1010", strict=True))
    assert list(read_inputs(LABELED[name], alphabet=["dull", "so"]).inputs) == TEXTS


@pytest.mark.parametrize(
    "data",
    [
        (X, LABELS),
        (X, np.eye(2)[LABELS]),
        (X.tolist(), np.array(LABELS)[:, None]),
        list(zip(X, LABELS, strict=True)),
        TensorDataset(torch.tensor(X, requires_grad=True), torch.tensor(LABELS)),
    ],
)
def test_real_sequences_read_the_same_in_any_container(data):
    corpus = read_corpus(data)

    np.testing.assert_array_equal(corpus.inputs, X)
    assert corpus.labels == list("1010")
    np.testing.assert_array_equal(read_inputs(data, features=2).inputs, X)


def test_the_shape_of_real_targets_says_what_they_belong_to():
    assert read_corpus((X, X[..., 0])).step_targets[1].tolist() == X[1, :, :1].tolist()
    assert read_corpus((X, X[:, 0])).value_targets.tolist() == X[:, 0].tolist()


def test_a_pandas_series_is_put_in_order_of_time():
    series = pd.Series(np.arange(20) + 0.5, pd.date_range("2020-01-01", periods=20))

    corpus = read_corpus(series[::-1])

    assert corpus.inputs[0][:, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]
    assert corpus.value_targets[0].tolist() == [5.5]


@pytest.mark.parametrize(
    ("data", "kind", "first"),
    [
        (["ab", "", "b"], "plain", "ab"),
        ([[3, 1, 2], [1]], "plain", ("3", "1", "2")),
        ([("abc", "cba"), ("de", "ed")], "parallel", "abc"),
        ([(["It", "is"], ["PRP", "VBZ"]), (["No"], ["UH"])], "tagged", ("It", "is")),
        ([(["a", "b"], ["b"]), (["a"], ["a", "a"])], "parallel", ("a", "b")),
        ([(["a", "b"], True), (["a"], False)], "labelled", ("a", "b")),
    ],
)
def test_the_kind_follows_from_the_items(data, kind, first):
    corpus = read_corpus(data)

    assert (corpus.kind, corpus.inputs[0]) == (kind, first)


@pytest.mark.parametrize("words", [[("up", "down"), ("up", "up")], (("up", "up"), ("down", "up"))])
def test_words_of_two_symbols_are_not_pairs(words):
    assert read_inputs(words, alphabet=["up", "down"]).inputs == list(words)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "no examples"),
        ((TEXTS, LABELS[:3]), "X has 4 inputs and y has 3"),
        (["a", None], "input 2: the input is None"),
        (FRAME.assign(label=[1, None, 0, 1]), "input 2: 'label' is null"),
        ([X[0], X[0, :, :1]], "input 2: it has 1 feature"),
        ([(["a", "b"], ["b", "a"])], "--format tagged"),
    ],
)
def test_bad_data_are_refused_with_their_place(data, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(data)


def test_data_whose_targets_are_optional_are_read_once():
    asked = []

    class Counted(Reviews):
        def __getitem__(self, index):
            asked.append(index)
            return super().__getitem__(index)

    assert pairs(read_any(Counted(), alphabet=["dull"])) == list(zip(TEXTS, "1010", strict=True))
    assert asked == [0, 1, 2, 3]
    assert read_any([["ab", "ba"], ["b", "ab"]], alphabet="ab").inputs == [
        ("ab", "ba"),
        ("b", "ab"),
    ]
    assert read_any([("ab", None), ("b", 1)], alphabet="ab").inputs == ["ab", "b"]


@pytest.mark.parametrize(
    "how",
    [
        {"sampler": SubsetRandomSampler([1, 2])},
        {"sampler": SubsetRandomSampler(torch.tensor([1, 2])), "batch_size": None},
        {"sampler": [1, 2]},
        {"sampler": WeightedRandomSampler([0, 1, 3, 0], 10)},
        {"batch_sampler": [[1], [2]]},
        {"batch_sampler": BatchSampler(SubsetRandomSampler(np.array([1, 2])), 2, False)},
    ],
)
def test_a_loader_of_part_of_a_dataset_gives_only_that_part(how):
    assert list(read_corpus(DataLoader(Reviews(), **how)).inputs) == TEXTS[1:3]


def test_a_loader_that_shuffles_gives_the_rows_that_it_draws_from():
    assert list(read_corpus(DataLoader(Reviews(), shuffle=True)).inputs) == TEXTS
    assert (
        list(read_corpus(DataLoader(Reviews(), 2, sampler=RandomSampler(range(3)))).inputs)
        == TEXTS[:3]
    )


class Batches:
    def __iter__(self):
        yield [1, 2]


@pytest.mark.parametrize(
    "how", [{"sampler": DistributedSampler(Reviews(), 2, 0)}, {"batch_sampler": Batches()}]
)
def test_a_loader_whose_rows_are_not_known_is_refused(how):
    with pytest.raises(InputError, match=r"which rows.*Subset"):
        read_corpus(DataLoader(Reviews(), **how))


def test_a_target_with_an_exponent_is_a_number():
    assert read_corpus((TEXTS, [5e-5, 0.5, 1.5, 2.5]), regression=True).targets[0] == "5e-05"


@pytest.mark.parametrize("header", [["text", "label"], ["tweet", "mood"]])
def test_a_header_above_pairs_is_not_an_example(header):
    rows = [header, *([text, str(label)] for text, label in zip(TEXTS, LABELS, strict=True))]

    assert pairs(read_corpus(rows)) == list(zip(TEXTS, "1010", strict=True))
    assert pairs(read_corpus([row[::-1] for row in rows])) == pairs(read_corpus(rows))
    assert read_inputs(rows, alphabet=["dull"]).inputs == TEXTS


@pytest.mark.parametrize(
    "rows",
    [
        [("x", "y"), ("xx", "yy"), ("xy", "yx")],
        [("hello", "greet"), ("bye now", "leave"), ("see you", "leave"), ("so long", "leave")],
    ],
)
def test_a_first_pair_that_may_be_data_is_kept(rows):
    assert pairs(read_corpus(rows)) == rows


def test_a_header_that_is_asked_for_is_taken_or_refused():
    header = FileOptions(header=True)

    assert len(read_corpus([("a", "b"), *zip(TEXTS, LABELS, strict=True)], header)) == len(TEXTS)
    for data in (["text", *TEXTS], (["text", *TEXTS], ["label", *"abab"])):
        with pytest.raises(InputError, match="header"):
            read_corpus(data, header)
