"""Vocabulary files, and tokens that a model knows in another form."""

import unicodedata
from pathlib import Path

import pytest
import torch
from corpus_files import write
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import nerode
from nerode.base.errors import InputError
from nerode.base.vocabulary import Vocabulary
from nerode.data.tokenize import build_vocabulary, encode_all
from nerode.models import read_alphabet


@pytest.mark.parametrize(
    "content",
    [
        'token,id\nb,1\na,0\n",",2\n',
        "0\ta\n1\tb\n2\t,\n",
        "a 0\nb 1\n, 2\n",
        "index;word\n2;,\n0;a\n1;b\n",
        'My words,\n\n,token,id,count\n0,a,0,9\n1,b,1,4\n,,,\n2,",",2,1\n',
        '"id"\t"token"\t\n"0"\t"a"\t\n"1"\t"b"\t\n"2"\t","\t\n',
    ],
)
def test_two_columns_are_symbols_and_ids(tmp_path, content):
    assert read_alphabet(write(tmp_path, "v.txt", content)) == {0: "a", 1: "b", 2: ","}


def test_a_space_and_a_quote_are_symbols_of_a_table(tmp_path):
    content = 'token,id\n ,0\n"""",1\na,2\n'
    assert read_alphabet(write(tmp_path, "v.csv", content)) == {0: " ", 1: '"', 2: "a"}


@pytest.mark.parametrize("content", ["a 3\nb 2\nc 1\n", "word,count\na,1\nb,0\n", "0\t1\n1\t0\n"])
def test_numbers_that_may_not_be_ids_are_refused(tmp_path, content):
    with pytest.raises(InputError, match="an id or a count"):
        read_alphabet(write(tmp_path, "v.txt", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("All my words\n0\ta\n1\tb\n2\tc\n", "line 1: this looks like a table"),
        ("0\ta\n1\tb\n2\n3\td\n", "line 3: this looks like a table"),
        ("token,id\na,0\nb,one\n", "line 3: it does not have the header's 2 columns"),
        ("#REF!\ta\n1\tb\n2\tc\n", "Name the columns"),
    ],
)
def test_a_table_with_an_odd_line_is_not_read_as_a_list(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_alphabet(write(tmp_path, "v.txt", content))


def test_a_tokenizer_file_is_both_vocabulary_and_tokenizer(tmp_path):
    ids = {"[UNK]": 0, "play": 1, "##ing": 2, "!": 3}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(path := str(tmp_path / "tokenizer.json"))
    layers = {
        "embed": torch.nn.Embedding(4, 3),
        "rnn": torch.nn.GRU(3, 5),
        "out": torch.nn.Linear(5, 1),
    }

    model = nerode.wrap(torch.nn.ModuleDict(layers).state_dict(), alphabet=path)

    assert (
        model.vocabulary.encode("Playing golf!")
        == tokenizer.encode("Playing golf!").ids
        == [1, 2, 0, 3]
    )
    model = nerode.wrap(torch.nn.ModuleDict(layers).state_dict(), alphabet=path, readout="last")
    model.save(tmp_path / "model")
    Path(path).unlink()
    nerode.load(tmp_path / "model").save(tmp_path / "again")
    assert nerode.load(tmp_path / "again").vocabulary.encode("Playing golf!") == [1, 2, 0, 3]


def test_a_literal_unknown_token_is_one_token_and_counts_as_unknown():
    texts = [f"the <unk> saw w{n} w{n}" for n in range(80)]

    vocabulary, _ = build_vocabulary(texts)

    assert vocabulary.tokenize("The <unk> saw") == ["the", "<unk>", "saw"]
    assert encode_all(texts, vocabulary).unknown.rate == pytest.approx(0.2)


@pytest.mark.parametrize("tokenizer", ["text", "chars"])
def test_markers_of_the_vocabulary_stay_whole(tokenizer):
    vocabulary = Vocabulary(("a", "[SEP]", "</s>"), tokenizer)

    assert vocabulary.tokenize("a[SEP]a</s>") == ["a", "[SEP]", "a", "</s>"]


def test_inputs_match_a_lower_case_vocabulary_and_unknown_words_are_named():
    symbols = ("<unk>", "this", "film", "is", "great", "!")
    lower, cased = (Vocabulary(it, "words", "<unk>") for it in (symbols, (*symbols, "Ann")))

    encoded = encode_all(["This film is Great!"], lower)

    assert lower.decode(encoded[0]) == ("this", "film", "is", "<unk>")
    assert "'Great!'" in encoded.unknown.note()
    assert "--tokenizer text" in encoded.unknown.note()
    assert encode_all(["This is Great"], lower)[0].tolist() == [1, 3, 4]
    assert cased.unknown_in("This film") == ["This"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_alphabet_may_have_some_letters_composed_and_others_not(form):
    letters = Vocabulary.of(["\xe9", "n", "\u0303"])
    words = Vocabulary.of(["caf\xe9", "nin\u0303o"])

    assert letters.encode(unicodedata.normalize(form, "\xe9\xf1")) == [0, 1, 2]
    assert words.encode(unicodedata.normalize(form, "caf\xe9 ni\xf1o")) == [0, 1]
    assert words.encode(unicodedata.normalize(form, "caf\xe9 ni\xf1o").split()) == [0, 1]
