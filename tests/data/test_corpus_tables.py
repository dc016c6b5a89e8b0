import csv
import gzip
import io
import json
import unicodedata

import pytest
from corpus_files import notes, pairs, read, refusal, write
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from nerode.base.errors import InputError
from nerode.data.corpus import FileOptions
from nerode.data.readers import source
from nerode.data.readers.files import read_corpus, read_inputs

ROWS = [
    ("Un très bon film, vraiment", "pos"),
    ("Dull and far too long", "neg"),
    ('The "best" of the year', "pos"),
    ("Déçu par cette comédie", "neg"),
]


def table(rows=ROWS, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


RECORDS = [{"text": text, "label": label} for text, label in ROWS]
SAME_DATA = {
    "clean.csv": table(),
    "named-otherwise.txt": table(),
    "gzipped.csv.gz": gzip.compress(table().encode()),
    "marked.csv": table().encode("utf-8-sig"),
    "wide.csv": table().encode("utf-16"),
    "windows.csv": table().replace("\n", "\r\n"),
    "old-mac.csv": table().replace("\n", "\r"),
    "decomposed.csv": unicodedata.normalize("NFD", table()),
    "semicolons.csv": table(delimiter=";"),
    "bars.txt": table(delimiter="|", header=None),
    "tabs.tsv": table(delimiter="\t"),
    "raw-tabs.txt": "".join(f"{text}\t{label}\n" for text, label in ROWS),
    "all-quoted.tsv": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "no-header.csv": table(header=None),
    "label-first.csv": table([row[::-1] for row in ROWS], header=None),
    "odd-names.csv": table(header=("Kommentar", "Urteil")),
    "capitals.CSV": table(header=(" Review ", "SENTIMENT")),
    "pandas.csv": table([(i, *row) for i, row in enumerate(ROWS)], header=("", "text", "label")),
    "counted.csv": table([(i, *row) for i, row in enumerate(ROWS, 1)], header=None),
    "rated.csv": table([(7, *row) for row in ROWS], header=("rating", "text", "label")),
    "titled.csv": "Film reviews,\n,\n" + table(),
    "titled-no-header.csv": "Film reviews\n\n" + table(header=None),
    "details.csv": "# Exported: today\n# By: a script\n" + table(header=None),
    "excel-hint.csv": "sep=;\n" + table(delimiter=";"),
    "fenced.txt": "```csv\n" + table() + "```\n",
    "gaps.csv": table().replace("neg\n", "neg\n  \n,\n"),
    "trailing-separator.csv": table().replace("\n", ",\n"),
    "spaced.csv": table().replace(",pos", ", pos "),
    "joined.csv": table(ROWS[:2]) + table(ROWS[2:]),
    "fasttext.txt": "".join(f"{label} {text}\n" for text, label in ROWS),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "lines.txt": "\n\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "rows.json": json.dumps(ROWS),
}


@pytest.mark.parametrize("name", SAME_DATA)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    corpus = read(tmp_path, name, SAME_DATA[name])

    assert corpus.kind == "labelled"
    assert pairs(corpus) == ROWS
    assert [unicodedata.normalize("NFC", it) for it in read_inputs(corpus.path).inputs] == [
        text for text, _ in ROWS
    ]


TEXTS = st.text('ab 0,;"\n\t\x85é', max_size=8).map(lambda text: f"x{text}y")


@given(
    rows=st.lists(st.tuples(TEXTS, st.sampled_from(["0", "1"])), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter, quoting):
    content = table(rows, delimiter=delimiter, quoting=quoting)

    assert pairs(read(tmp_path_factory.mktemp("csv"), "data.csv", content)) == rows


@given(
    content=st.text('ab01 ,;"\n\t#{}[]():', max_size=40),
    name=st.sampled_from(["f.csv", "f.tsv", "f.txt", "f.json", "f.conllu", "f.conll"]),
)
def test_any_text_is_either_read_or_refused_by_name(tmp_path_factory, content, name):
    folder = tmp_path_factory.mktemp("any")
    for reader in (lambda: read(folder, name, content), lambda: read_inputs(folder / name)):
        try:
            corpus = reader()
        except InputError as error:
            assert name in str(error)
        else:
            assert len(corpus.lines) == len(corpus) > 0


def test_a_long_table_shows_its_header_and_its_columns_without_known_names(tmp_path):
    rows = [(f"story, number {n}", ["World news", "Sport"][n % 2]) for n in range(30)]
    counted = [(n, *row[::-1]) for n, row in enumerate(rows)]
    translations = [(f"line {n}", f"Zeile {n}") for n in range(30)]

    assert pairs(read(tmp_path, "a.txt", table(rows, header=("Meldung", "Ressort")))) == rows
    assert pairs(read(tmp_path, "b.txt", table(counted, header=None))) == rows
    assert "--header" in refusal(tmp_path, "c.csv", table(translations, header=("Von", "Nach")))


def test_notes_say_what_was_found_and_left_out(tmp_path):
    rows = [(*row, 7) for row in ROWS]
    content = "Reviews\n\n" + table(rows, ("text", "label", "rating"), delimiter=";")

    said = notes(read(tmp_path, "a.csv", content.encode("cp1252"), encoding="cp1252"))

    for part in (
        "4 labeled texts",
        "cp1252",
        "semicolon",
        "line 3",
        "'Reviews'",
        "used: 'rating'",
    ):
        assert part in said


def test_quotes_in_a_tsv_are_tokens(tmp_path):
    corpus = read(tmp_path, "a.tsv", '"\tPUNCT\nhi\tINTJ\n"\tPUNCT\nbye\tINTJ\n')

    assert corpus.inputs == ['"', "hi", '"', "bye"]


def test_unbalanced_quotes_in_a_tsv_do_not_join_rows(tmp_path):
    corpus = read(tmp_path, "a.tsv", '"It was bad\t0\nfine by me\t1\nor so they say"\t0\n')

    assert corpus.inputs == ['"It was bad', "fine by me", 'or so they say"']


@pytest.mark.parametrize("separator", [",", "\t"])
def test_what_looks_like_a_number_or_a_missing_value_is_text(tmp_path, separator):
    values = ["null", "NA", "0011", "011"]
    texts = "".join(f"{it}{separator}{i % 2}\n" for i, it in enumerate(values))
    labels = table([(f"a {it}", it) for it in values], delimiter=separator)

    assert read(tmp_path, "a.txt", texts).inputs == values
    assert read(tmp_path, "b.txt", labels).targets == values


@pytest.mark.parametrize(
    "content", ["\t1\n0\t0\n11\t1\n", '"",1\n0,0\n11,1\n', "1,\n0,0\n1,11\n", " 1\n0 0\n11 1\n"]
)
def test_an_empty_field_is_the_empty_string(tmp_path, content):
    corpus = read(tmp_path, "a.txt", content)

    assert pairs(corpus) == [("", "1"), ("0", "0"), ("11", "1")]


@pytest.mark.parametrize("word", ["[[]]", "{}", "(())", "#a#"])
def test_strings_of_brackets_are_not_taken_for_json_or_trees(tmp_path, word):
    assert read(tmp_path, "a.txt", f"{word}\t1\n{word[0]}\t0\n").inputs == [word, word[0]]


@pytest.mark.parametrize("delimiter", ",\t")
def test_lines_are_counted_through_fields_that_span_them(tmp_path, delimiter):
    rows = [("one\ntwo\nthree", "a"), ("x " * 100_000 + "y", "b")]
    limit = csv.field_size_limit()

    corpus = read(tmp_path, "a.csv", table(rows, delimiter=delimiter))

    assert pairs(corpus) == rows
    assert corpus.place(1) == f"{corpus.path}, line 5"
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.tsv", "ab\t1\nba\nbb\t0\n", 2, "1 column"),
        ("a.txt", "ba\nab\t1\nbb\t0\n", 1, "1 column"),
        ("a.txt", "good,1\nbad, sadly,0\nfine,1\n", 2, "double quotes"),
        ("a.csv", 'text,label\nok,1\n"never closed,0\nfine,1\n', 3, "--no-quoting"),
        ("a.csv", "text,label\nok,1\nbad,\n", 3, "empty"),
        ("a.csv", "text,label\na,pos\nb,pos\nc,Pos\n", 4, "'Pos'"),
        ("a.csv", "text,label\na,1\nb,1\nc,1.0\n", 4, "'1.0'"),
        ("a.csv", "text,label\na,1\nb,0\nc,NaN\nd,1\n", 4, "'NaN'"),
        ("a.csv", "id,text,label\n1,a,1\n2,b,1\nTotal,,2\n", 4, "totals"),
        ("a.csv", "text,label,price\na,1,$1.50\nb,1,$2\nTotal,2,$3.50\n", 4, "totals"),
        ("a.tsv", "a b\t0.25\nb c\t0.5\n", 1, "real numbers"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"', 2, "not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"}', 2, "missing"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": null, "label": 1}', 2, "null"),
        ("a.jsonl", '{"text": "\\ud83d", "label": 1}', 1, "half a character"),
        ("a.json", '[\n{"text": "a", "label": 1},\n{"text": "b", "label": {}}]', 3, "nested"),
        ("a.json", '[\n{"text": "a", "label": 1},\n', 2, "not closed"),
    ],
)
def test_a_damaged_row_is_refused_with_its_line(tmp_path, name, content, line, cause):
    message = refusal(tmp_path, name, content)

    assert f"line {line}:" in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "flag", "options", "first"),
    [
        ("a b,x,1\nb c,y,0\nc d,x,0\nd e,y,0\n", "--label-column", {"label_column": "3"}, "1"),
        ("p,q,label\na b,c d,1\ne f,g h,0\n", "--text-column", {"text_column": "Q"}, "1"),
        ("hm,odd\na b,p\nb c,p\nc d,q\nd e,q\n", "--no-header", {"header": False}, "odd"),
        ('"So" good,1\nbad,0\n', "--no-quoting", {"quoting": False}, "1"),
        ("ab~1\nba~0\n", "--separator", {"separator": "~"}, "1"),
        ("Title\nab,1\nba,0\n", "--skip-rows", {"skip_rows": 1}, "1"),
        ("a,0\nb,1\n\nb,1\na,0\n\nc,1\na,0\n", "--format", {"format": "labelled"}, "0"),
        ("é,1\nb,0\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "1"),
        ("a,1\nb,0\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, "1"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    tmp_path, content, flag, options, first
):
    assert flag in refusal(tmp_path, "a.csv", content)
    assert read(tmp_path, "a.csv", content, **options).targets[0] == first


@pytest.mark.parametrize(
    "content", ["", "\n \n", "text,label\n", ",\n,\n", "a,\n,\nb,\n", "id,label\n1,a\n2,b\n"]
)
def test_a_file_without_examples_is_refused(tmp_path, content):
    assert refusal(tmp_path, "a.csv", content)


def test_a_wrong_column_lists_the_right_ones(tmp_path):
    assert "'text', 'label'" in refusal(tmp_path, "a.csv", table(), text_column="txt")


def test_a_label_seen_once_is_kept_and_reported(tmp_path):
    corpus = read(tmp_path, "a.csv", table([*ROWS, ("So so", "mixed")]))

    assert corpus.targets[-1] == "mixed"
    assert "seen only once, the first at line 6" in notes(corpus)


def test_true_is_one_class_in_any_letter_case(tmp_path):
    corpus = read(tmp_path, "a.tsv", "ab\tTRUE\nb\tFALSE\naab\tTRUE\na\ttrue\n")

    assert corpus.targets == ["TRUE", "FALSE", "TRUE", "TRUE"]
    assert "Read the label 'true' as 'TRUE'" in notes(corpus)


def test_json_labels_keep_their_spelling_and_texts_their_spaces(tmp_path):
    content = '{"text": " a ", "label": true}\n{"text": 1.50, "label": 10}\n'

    assert pairs(read(tmp_path, "a.jsonl", content)) == [(" a ", "true"), ("1.50", "10")]


def test_a_dev_file_follows_the_stored_choices_of_its_training_file(tmp_path):
    train = read(tmp_path, "train.csv", "p,q,r\na b,c d,x\n", text_column="q", label_column="r")
    adapter = TypeAdapter(FileOptions)
    like = adapter.validate_json(adapter.dump_json(train.choices))

    dev = read(tmp_path, "dev.tsv", "r\tp\tq\nx\te f\tg\n", like=like)

    assert pairs(dev) == [("g", "x")]


def test_a_tiny_dev_file_is_of_the_same_kind_as_its_training_file(tmp_path):
    train = read(tmp_path, "train.tsv", "".join(f"{'a' * n}\t{'b' * n}\n" for n in range(1, 30)))

    assert read(tmp_path, "dev.tsv", "aaaa\tb\naaa\tb\n", like=train.choices).kind == "parallel"
    assert "one column" in refusal(tmp_path, "dev.txt", "aa\nab\n", like=train.choices)


def test_too_many_lines_or_columns_are_refused(tmp_path, monkeypatch):
    assert "1,000 columns" in refusal(tmp_path, "a.tsv", "a\t" * 1001 + "a\n")
    monkeypatch.setattr(source, "MAX_LINES", 3)
    assert "limit of 3 lines" in refusal(tmp_path, "a.csv", table())


@pytest.mark.parametrize(
    ("name", "content", "alphabet", "inputs"),
    [
        ("a.txt", "0011\n\n011 \n", "01", ["0011", "", "011"]),
        ("a.txt", "a,b\nb,b\na,b\nb,b\n", "ab,", ["a,b", "b,b", "a,b", "b,b"]),
        ("a.txt", "0 1\n1 1\n", "01", ["0 1", "1 1"]),
        ("a.tsv", "0011\t1\n\t1\n1\t0\n", "01", ["0011", "", "1"]),
        ("a.tsv", "xyz\tab\nyyyy\tb\n", "ab", ["ab", "b"]),
        ("a.csv", 'text\n"Good, really"\nBad\n', None, ["Good, really", "Bad"]),
        ("a.csv", "text,label\nGood,\nBad,\n", None, ["Good", "Bad"]),
        ("a.txt", "Good, really.\nBad, I fear.\n", None, ["Good, really.", "Bad, I fear."]),
        ("a.jsonl", '{"text": "ab"}\n{"text": ""}\n', None, ["ab", ""]),
        ("a.tsv", "It\tPRP\nis\tVBZ\n\nNo\tUH\n", None, [("It", "is"), ("No",)]),
    ],
)
def test_inputs_alone_come_from_labelled_and_unlabelled_files(
    tmp_path, name, content, alphabet, inputs
):
    symbols = alphabet and tuple(alphabet)

    assert list(read_inputs(write(tmp_path, name, content), alphabet=symbols).inputs) == inputs


@pytest.mark.parametrize("texts", ["one more story {}", "{:b}"])
def test_an_unusual_header_above_a_few_rows_is_not_taken_for_data(texts, tmp_path):
    rows = [(texts.format(n), topic) for n, topic in enumerate(["Sport", "Welt"] * 2 + ["Kunst"])]
    content = table(rows, header=("Meldung", "Ressort"))

    assert "--header" in refusal(tmp_path, "a.csv", content)
    assert pairs(read(tmp_path, "a.csv", content, header=True)) == rows
    assert pairs(read(tmp_path, "b.csv", table(rows, header=None))) == rows


def test_a_first_word_that_alone_has_its_tag_is_no_repeated_header(tmp_path):
    sentence = "good\tADJ\ndogs\tNOUN\nsee\tVERB\ncats\tNOUN\n\n"

    corpus = read(tmp_path, "tagged.tsv", sentence * 10)

    assert [list(words) for words in corpus.inputs] == [["good", "dogs", "see", "cats"]] * 10


def test_joined_files_that_each_have_a_byte_order_mark_have_one_header(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(2 * "text,label\na fine film,good\ntoo long,bad\n".encode("utf-8-sig"))

    assert list(read_corpus(path).targets) == ["good", "bad"] * 2


def test_json_rows_that_are_lists_may_have_a_header(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(
        json.dumps([["text", "label"], *[["a fine film", "good"], ["too long", "bad"]] * 2])
    )

    assert list(read_corpus(path).targets) == ["good", "bad"] * 2


@pytest.mark.parametrize(
    "written, read",
    [
        (["1", "1.0", "2.5"], ["1", "1", "2.5"]),
        (["1,5", "3,25", "-2"], ["1.5", "3.25", "-2"]),
        (["1,0", "0,1", "1,1"], ["1,0", "0,1", "1,1"]),
    ],
)
def test_values_beside_texts_are_read_as_in_a_table_of_numbers(tmp_path, written, read):
    rows = [f"text number {row};{value}" for row, value in enumerate(written)]
    (path := tmp_path / "scores.csv").write_text("\n".join(["text;score", *rows]))

    assert list(read_corpus(path, regression=True).targets) == read
