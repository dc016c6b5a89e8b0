import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from nerode import InputError, wrap
from nerode.models.importers.alphabet import read_alphabet


def symbols(alphabet):
    return list(read_alphabet(alphabet).values())


@pytest.mark.parametrize(
    ("alphabet", "expected"),
    [
        ("0,1", ["0", "1"]),
        ("0, 1", ["0", "1"]),
        ("01", ["0", "1"]),
        ("01,1,null", ["01", "1", "null"]),
        ("a, ,b", ["a", " ", "b"]),
        (r"a,\,,b", ["a", ",", "b"]),
        ('["a", ",", " "]', ["a", ",", " "]),
        ("[]()", ["[", "]", "(", ")"]),
        ("+-*/", ["+", "-", "*", "/"]),
        ("<s>,</s>,a", ["<s>", "</s>", "a"]),
        ([0, 1], ["0", "1"]),
        ({"z", "x", "y"}, ["x", "y", "z"]),
        ({"z": 1, "x": 0}.keys(), ["z", "x"]),
        ({"b": 1, "a": 0}, ["a", "b"]),
        ({1: "b", 0: "a"}, ["a", "b"]),
    ],
)
def test_an_alphabet_is_read_in_id_order(alphabet, expected):
    assert symbols(alphabet) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocab.txt", "[PAD]\n \né\n"),
        ("vocab", "[PAD] \r\n \r\né\t\r\n\r\n   \r\n"),
        ("vocab.txt", "[PAD], ,é\n"),
        ("vocab.json", '["[PAD]", " ", "é"]'),
        ("vocab.txt", '{"é": 2, "[PAD]": 0, " ": 1}'),
        ("net.json", '{"hidden": 50, "alphabet": ["[PAD]", " ", "é"]}'),
    ],
)
def test_vocabulary_files_read_alike_however_they_were_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert symbols(str(tmp_path / name)) == symbols(tmp_path / name) == ["[PAD]", " ", "é"]


@given(st.lists(st.text(min_size=1), min_size=1, unique=True))
def test_any_symbols_can_be_given_as_a_json_list(listed):
    assert symbols(json.dumps(listed)) == listed


@pytest.mark.parametrize(
    ("alphabet", "message"),
    [
        ("", "empty"),
        ("a,,b", "spare comma"),
        ("a b", "commas"),
        ("a,b,a", "repeats the symbol 'a'"),
        ("vocab.json", "no such file"),
        ("data/symbols", "no such file"),
        ({"a": 0, "b": 0}, "repeats the id 0"),
        ({"a": -1}, "0 or more"),
        (["a", None], "None for id 1"),
        (7, "List the symbols"),
    ],
)
def test_a_doubtful_alphabet_is_refused(alphabet, message):
    with pytest.raises(InputError, match=message):
        read_alphabet(alphabet)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n\nb\n", "line 2: a blank line"), ("a\t5\nb\t3\n", "id or a count"), ("", "empty")],
)
def test_a_doubtful_vocabulary_file_is_refused(tmp_path, text, message):
    (tmp_path / "vocab.txt").write_text(text)
    with pytest.raises(InputError, match=f"vocab.txt.*{message}"):
        read_alphabet(tmp_path / "vocab.txt")


@pytest.mark.parametrize(
    ("alphabet", "options", "message"),
    [
        ("<s>,<bos>,a", {}, "could be the start token"),
        ("a,b", {"pad": "_"}, "pad token '_' is not in the alphabet"),
        (None, {"end": "$"}, "there is none"),
        ("a,b", {"tokenizer": "word"}, "Did you mean 'words'"),
    ],
)
def test_doubtful_tokens_are_refused(alphabet, options, message):
    with pytest.raises(InputError, match=message):
        wrap(len, alphabet, **options)


@pytest.mark.parametrize("saved_as", ["cp1252", "utf-8"])
def test_a_json_alphabet_is_utf_8_or_else_in_the_stated_encoding(tmp_path, saved_as):
    (path := tmp_path / "v.json").write_text('["é", "à"]', encoding=saved_as)

    assert wrap(nn.GRU(2, 3), path, encoding="cp1252").alphabet == ("é", "à")
