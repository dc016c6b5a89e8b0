"""Tables of numbers are real values: a series in each row, or a step in each row."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from corpus_files import notes, read, refusal, write

from nerode.base import InputError
from nerode.data.corpus import FileOptions
from nerode.data.readers.files import read_corpus, read_inputs

X = np.random.default_rng(0).normal(size=(12, 10)).round(3)
Y = [str(1 + n % 2) for n in range(12)]
VALUES = [n + 0.25 for n in range(40)]
DAYS = [date(2020, 1, 1) + timedelta(n) for n in range(40)]


def table(rows, header=None, separator=","):
    return "".join(
        separator.join(map(str, row)) + "\n" for row in [*[header] * bool(header), *rows]
    )


FIRST, LAST = ([[y, *x][::step] for x, y in zip(X[:, ::step], Y, strict=True)] for step in (1, -1))
ROWS = {
    "ucr.txt": table([[f"{float(it):16.7e}" for it in row] for row in FIRST], separator=""),
    "ucr.tsv": table(FIRST, separator="\t"),
    "last.csv": table(LAST),
    "named.csv": table(LAST, [*(f"t{n}" for n in range(10)), "label"]),
    "numbered.csv": table(FIRST, range(11)),
    "shuffled.csv": table(
        [[*row[5:], *row[:5]] for row in LAST],
        [*map("t{}".format, range(5, 10)), "label", *map("t{}".format, range(5))],
    ),
    "accounts.csv": table([[f"({-it})" if float(it) < 0 else it for it in row] for row in FIRST]),
    "commas.csv": table(FIRST, separator=";").replace(".", ","),
    "packed.csv": table([(f'"{x.tolist()}"', y) for x, y in zip(X, Y, strict=True)], ("x", "y")),
    "a.jsonl": "".join(f'{{"x": {x.tolist()}, "y": {y}}}\n' for x, y in zip(X, Y, strict=True)),
    "a.ts": "# About\n@problemName a\n@classLabel true 1 2\n@data\n"
    + "".join(f"{','.join(map(str, x))}:{y}\n" for x, y in zip(X, Y, strict=True)),
}


@pytest.mark.parametrize("name", ROWS)
def test_a_series_in_each_row(tmp_path, name):
    corpus = read(tmp_path, name, ROWS[name])

    np.testing.assert_allclose(corpus.inputs, X[..., None], rtol=1e-6)
    assert corpus.labels == Y
    np.testing.assert_array_equal(read_inputs(corpus.path, features=1).inputs, corpus.inputs)


def test_rows_without_labels_keep_their_first_value(tmp_path):
    like = read(tmp_path, "train.csv", table(FIRST)).choices

    found = read_inputs(write(tmp_path, "new.csv", table(X)), features=1, like=like)

    np.testing.assert_allclose(found.inputs, X[..., None], rtol=1e-6)


def test_missing_values_are_padding_only_at_the_end_of_a_row(tmp_path):
    short, holed = [*FIRST[0][:-2], "NaN", "NaN"], [*FIRST[0][:-2], "NaN", 0.5]

    assert len(read(tmp_path, "a.csv", table([*FIRST, short])).inputs[-1]) == 8
    assert "line 13:" in refusal(tmp_path, "a.csv", table([*FIRST, holed]))


def test_the_dimensions_of_a_ts_file_are_features(tmp_path):
    corpus = read(tmp_path, "a.ts", "@classLabel true a b\n@data\n1,2,3:4,5,6:a\n7,8:9,0:b\n")

    assert [it.tolist() for it in corpus.inputs] == [[[1, 4], [2, 5], [3, 6]], [[7, 9], [8, 0]]]


def dated(spelling="%Y-%m-%d", values=VALUES):
    return [(day.strftime(spelling), value) for day, value in zip(DAYS, values, strict=True)]


STEPS = {
    "dated.csv": table(dated(), ("date", "value")),
    "bare.csv": table(dated()),
    "newest-first.csv": table(dated()[::-1], ("date", "value")),
    "day-first.csv": table(dated("%d.%m.%Y")[::-1], ("Tag", "Wert"), ";").replace(".25", ",25"),
    "month-first.csv": table(dated("%m/%d/%Y %H:%M")[::-1], ("when", "value")),
    "words.tsv": table(dated("%d %b %Y"), ("when", "value"), "\t"),
    "counted.csv": table(enumerate(VALUES), ("", "value")),
    "column.csv": table(zip(VALUES), ("value",)),
    "column.txt": table(zip(VALUES)),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_in_each_row_gives_windows_and_what_follows_them(tmp_path, name):
    corpus = read(tmp_path, name, STEPS[name], lookback=3, horizon=2)

    assert [it[:, 0].tolist() for it in corpus.inputs] == [VALUES[n : n + 3] for n in range(36)]
    assert corpus.value_targets.tolist() == [VALUES[n + 3 : n + 5] for n in range(36)]
    assert corpus.persistence[0].tolist() == [VALUES[2]] * 2
    assert read(tmp_path, name, STEPS[name]).value_targets[-1].tolist() == VALUES[-1:]


def test_whole_numbers_by_month_are_a_series(tmp_path):
    rows = [(f"{1949 + n // 12}-{n % 12 + 1:02}", 100 + n * n) for n in range(40)]

    corpus = read(tmp_path, "a.csv", table(rows, ("Month", "Passengers")))

    assert corpus.inputs[0][:3, 0].tolist() == [100, 101, 104]
    assert "gap" not in notes(corpus)


def test_inputs_alone_run_to_the_last_step(tmp_path):
    train = read(tmp_path, "a.csv", STEPS["dated.csv"], lookback=3)

    assert (
        read_inputs(train.path, features=1, like=train.choices).inputs[-1][:, 0].tolist()
        == VALUES[-3:]
    )


def test_no_window_spans_two_series(tmp_path):
    rows = [(day, shop, sign * it) for day, it in dated() for shop, sign in (("a", 1), ("b", -1))]

    corpus = read(tmp_path, "a.csv", table(rows, ("date", "shop", "sales")), lookback=3)

    assert corpus.series.tolist() == [0] * 37 + [1] * 37
    assert corpus.inputs[37][:, 0].tolist() == [-it for it in VALUES[:3]]


def test_a_label_column_labels_each_window_by_its_last_step(tmp_path):
    content = table([(it, n % 3) for n, it in enumerate(VALUES)], ("value", "label"))

    corpus = read(tmp_path, "a.csv", content, lookback=5)

    assert corpus.inputs[0].tolist() == [[it] for it in VALUES[:5]]
    assert corpus.labels[:3] == ["1", "2", "0"]
    assert read(tmp_path, "a.csv", content).kind == "real"


def test_series_with_one_label_each_stay_whole(tmp_path):
    rows = [(n, value, Y[n]) for n, x in enumerate(X) for value in x]

    corpus = read(tmp_path, "a.csv", table(rows, ("series_id", "value", "label")))

    np.testing.assert_allclose(corpus.inputs, X[..., None], rtol=1e-6)
    assert corpus.labels == Y


def test_a_named_target_is_forecast_from_every_column(tmp_path):
    content = table([(*row, -row[1]) for row in dated()], ("date", "heat", "load"))

    ahead = read(tmp_path, "a.csv", content, label_column="load", lookback=2)
    now = read(tmp_path, "a.csv", content, label_column="load", lookback=2, horizon=0)

    for corpus in (ahead, now):
        again = read(tmp_path, "dev.csv", content, like=corpus.choices)
        alone = read_inputs(corpus.path, features=corpus.inputs[0].shape[1], like=corpus.choices)
        assert again.inputs[0].tolist() == alone.inputs[0].tolist() == corpus.inputs[0].tolist()
    assert (ahead.inputs[0].shape, ahead.value_targets[0].tolist()) == ((2, 2), [-2.25])
    assert (now.inputs[0].tolist(), now.value_targets[0].tolist()) == ([[0.25], [1.25]], [-1.25])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STEPS["dated.csv"].replace(",5.25", ","), "line 7: column 'value' is missing"),
        (STEPS["dated.csv"].replace(",5.25", ",n/a"), "line 7: column 'value' is 'n/a'"),
        (STEPS["dated.csv"].replace("01-06", "01-05"), "occurs twice"),
        (STEPS["dated.csv"].replace("01-06", "01-66"), "line 7: column 'date' is '2020-01-66'"),
        (STEPS["column.csv"].replace("\n5.25\n", "\n\n"), "line 7: a blank row"),
        (table(dated(values=['"1,250"'] * 40), ("date", "v")), "decimals or thousands"),
        ("d,v\n01/02/2020,1.5\n03/01/2020,2.5\n02/01/2020,0.5\n04/04/2020,1\n", "day or the month"),
        (table([(it, "") for it in VALUES], ("value", "label")), "line 2: the label is empty"),
        ("Month,Passengers\n", "may be a header"),
        (table(X[:, :4]), "--format steps"),
        (table([row[-4:] for row in LAST], ("a", "b", "c", "label")), "--format series"),
        (table(zip(range(100, 1000, 13))), "--format plain"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_damaged_or_unclear_is_refused(tmp_path, content, cause):
    assert cause in refusal(tmp_path, "a.csv", content)


def test_window_options_are_not_ignored_for_other_files(tmp_path):
    assert "--lookback" in refusal(tmp_path, "a.ts", ROWS["a.ts"], lookback=3)


def whole_series(count):
    rows = [(f"s{n}", t, it, Y[n]) for n in range(count) for t, it in enumerate(X[n])]
    return table(rows, ("id", "t", "value", "label"))


@pytest.mark.parametrize("count", [1, 4])
def test_later_files_hold_whole_series_with_classes_if_training_did(tmp_path, count):
    like = read(tmp_path, "train.csv", whole_series(12)).choices

    corpus = read_corpus(write(tmp_path, "test.csv", whole_series(count)), like=like)

    assert [len(it) for it in corpus.inputs] == [10] * count
    assert corpus.labels == Y[:count]


@pytest.mark.parametrize(
    ("header", "moments"),
    [
        (("year", "month"), [(year, month) for year in range(2001, 2011) for month in range(1, 5)]),
        (("on", "at"), [(day, f"{hour}:00") for day in DAYS[:10] for hour in range(4)]),
    ],
)
def test_the_second_part_of_a_time_is_not_taken_for_a_series_id(tmp_path, header, moments):
    content = table([(*at, it) for at, it in zip(moments, VALUES, strict=True)], (*header, "v"))

    assert f"--id-column {header[1]!r}" in refusal(tmp_path, "a.csv", content)
    assert read(tmp_path, "a.csv", content, id_column=header[1]).series.max() == 3


def test_a_measured_index_does_not_cut_a_series_up(tmp_path):
    content = table(zip(DAYS, VALUES, [0, 1] * 20, strict=True), ("date", "heat", "uv_index"))

    assert read(tmp_path, "a.csv", content).series.max() == 0


def test_columns_named_after_fractional_times_keep_their_order(tmp_path):
    corpus = read(tmp_path, "a.csv", table(LAST, [*(f"t{n / 4}" for n in range(10)), "label"]))

    assert np.allclose(np.stack(corpus.inputs)[..., 0], X)


def test_a_list_with_a_missing_value_is_not_read_as_an_empty_series(tmp_path):
    content = ROWS["a.jsonl"] + '{"x": [0.5, NaN, 1.5], "y": 1}\n'

    assert "line 13: 'x' holds a value that is null" in refusal(tmp_path, "a.jsonl", content)


def test_steps_of_several_features_in_one_cell_are_not_run_together(tmp_path):
    rows = [(f'"{x.reshape(5, 2).tolist()}"', y) for x, y in zip(X, Y, strict=True)]

    assert "line 2: each step" in refusal(tmp_path, "a.csv", table(rows, ("x", "y")))


def test_a_file_of_targets_is_not_ignored_beside_parquet(tmp_path):
    pd.DataFrame(X[:, :3], columns=list("abc")).to_parquet(path := tmp_path / "x.parquet")
    options = FileOptions(targets=write(tmp_path, "y.txt", "\n".join(Y)))

    with pytest.raises(InputError, match="--targets"):
        read_corpus(path, options)


def test_rows_are_not_sorted_by_what_may_be_a_duration(tmp_path):
    durations = np.random.default_rng(0).permutation(VALUES)
    content = table(zip(durations, VALUES, strict=True), ("response_time", "load"))

    assert "--time-column 'response_time'" in refusal(tmp_path, "a.csv", content)
    corpus = read(tmp_path, "a.csv", content, text_column=("response_time", "load"))
    assert corpus.inputs[0][:3, 1].tolist() == VALUES[:3]


def test_a_whole_series_with_two_labels_is_refused(tmp_path):
    rows = [[f"s{n // 10}", value, "ab"[n // 20]] for n, value in enumerate(VALUES)]
    path, header = tmp_path / "a.csv", ("id", "value", "label")
    path.write_text(table(rows, header))
    like = read_corpus(path).choices
    rows[13][2] = "b"
    path.write_text(table(rows, header))

    with pytest.raises(InputError, match=r"line 15: the label is 'b'.*'a'"):
        read_corpus(path, like=like)


PARTIAL_TIMES = {
    "months": ("date", [f"{date(2020 + n // 12, n % 12 + 1, 1):%b-%y}" for n in range(40)]),
    "short year first": ("date", [f"{DAYS[20] + timedelta(n):%y-%m-%d}" for n in range(40)]),
    "past midnight": ("time", [f"{(14 + n // 2) % 24}:{n % 2 * 30:02}" for n in range(40)]),
    "past new year": ("week", [(30 + n) % 52 + 1 for n in range(40)]),
}


@pytest.mark.parametrize(("name", "times"), PARTIAL_TIMES.values(), ids=PARTIAL_TIMES)
def test_rows_are_not_reordered_by_a_time_without_its_year(tmp_path, name, times):
    path = tmp_path / "a.csv"
    path.write_text(table(zip(times, VALUES, strict=True), (name, "sales")))

    with pytest.raises(InputError, match="full year"):
        read_corpus(path)


@pytest.mark.parametrize("in_file", [True, False])
def test_labels_of_series_are_checked_wherever_they_come_from(tmp_path, in_file):
    def labeled(*labels):
        path = tmp_path / "a.ts"
        rows = "".join(f"0.5,1.5:{label}\n" for label in labels)
        path.write_text(f"@problemName a\n@classLabel true 1 2\n@data\n{rows}")
        return read_corpus(path if in_file else (np.ones((3, 2, 1)), list(labels))).labels

    assert list(labeled("1", "1.0", "2")) == ["1", "1", "2"]
    with pytest.raises(InputError, match="label is empty"):
        labeled("up", "", "down")
