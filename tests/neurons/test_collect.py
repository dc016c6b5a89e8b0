from dataclasses import replace

import numpy as np
import pytest
import small_networks as small
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from neuron_corpora import NO_SIR, conllu, reader
from set_weights import black_box

from nerode import InputError, trace, wrap
from nerode.neurons import collect, concept, read_sentences
from nerode.neurons.recording.align import readable

BOTH_WAYS = small.layer("lstm", bidirectional=True)
LETTERS = list(" ,.'abcdefghijklmnopqrstuvwxyz")


def alone(model, word, sites):
    traced = trace(model, [word])
    return torch.cat([traced[site][0] for site in sites], 1).numpy()


def test_sentences_of_1_3_and_2_words_give_six_rows_in_corpus_order():
    model = reader(["x1", "x2", "x3"], BOTH_WAYS, BOTH_WAYS, start=0)
    sentences = [["x3"], ["x1", "x2", "x3"], ["x2", "x1"]]

    found = collect(model, sentences)

    assert list(found.sites) == ["layer0.h", "layer0_reverse.h", "layer1.h", "layer1_reverse.h"]
    assert found.sentences.offsets.tolist() == [0, 1, 4, 6]
    expected = np.concatenate([alone(model, words, found.sites) for words in sentences])
    np.testing.assert_allclose(found.values, expected, atol=1e-6)
    assert (found.layout.unit(5), found.locate(5)) == (
        "layer0_reverse.h[1]",
        ("layer0_reverse.h", 1),
    )


@settings(max_examples=12)
@given(
    st.lists(st.text("ab", min_size=1, max_size=7), min_size=1, max_size=6),
    st.sampled_from(["gru", "qrnn", "stack"]),
    st.sampled_from([None, "all"]),
)
def test_each_row_is_what_its_sentence_gives_alone(texts, cell, sites):
    model = small.model(small.layer(cell))

    found = collect(model, texts, sites=sites)

    expected = np.concatenate([alone(model, text, found.sites) for text in texts])
    np.testing.assert_allclose(found.values, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("asked", "sites"),
    [
        ("c", ["layer0.c", "layer0_reverse.c"]),
        ("layer0.f,layer0.h", ["layer0.h", "layer0.f"]),
        ("layer0", ["layer0.h", "layer0_reverse.h"]),
        (["layer0.[io]"], ["layer0.i", "layer0.o"]),
        ("gates", [f"layer0{way}.{gate}" for way in ("", "_reverse") for gate in "ifgo"]),
    ],
)
def test_sites_are_chosen_by_kind_name_layer_or_pattern(asked, sites):
    assert list(collect(small.model(BOTH_WAYS), ["ab"], sites=asked).sites) == sites


def test_a_character_model_reads_the_text_as_written_and_says_which_character_stands(tmp_path):
    (file := tmp_path / "sir.conllu").write_text(NO_SIR)
    model = reader(LETTERS, BOTH_WAYS)
    forward, backward = (
        alone(model, "no, sir.", [site]) for site in ("layer0.h", "layer0_reverse.h")
    )

    last, first, mean = (collect(model, file, pool=pool) for pool in ("last", "first", "mean"))

    starts, ends = [0, 2, 4, 7], [1, 2, 6, 7]
    np.testing.assert_allclose(last.values, np.hstack([forward[ends], backward[starts]]), atol=1e-6)
    np.testing.assert_allclose(
        first.values, np.hstack([forward[starts], backward[ends]]), atol=1e-6
    )
    np.testing.assert_allclose(mean.values[2, :4], forward[4:7].mean(0), atol=1e-6)
    assert "Its last character stands for each word, and its first in a backward" in last.notes[-1]


def test_words_given_in_python_may_come_with_their_text():
    model, words = reader(LETTERS), [["no", ",", "sir", "."]]

    written = collect(model, read_sentences(words, texts=["no, sir."]))
    bare = collect(model, words)

    for found, text, ends in (
        (written, "no, sir.", [1, 2, 6, 7]),
        (bare, "no , sir .", [1, 3, 7, 9]),
    ):
        np.testing.assert_allclose(found.values, alone(model, text, found.sites)[ends], atol=1e-6)
    assert "one space parts the words" in bare.notes[0]
    with pytest.raises(InputError, match=r"sentence 1 .* not all in its text"):
        read_sentences(words, texts=["yes, sir."])


def test_multiword_tokens_are_read_as_written_and_empty_nodes_are_not_words(tmp_path):
    fused = ["# text = du  pain", "1-2 du", "1 de", "2 le", "2.1 ghost", "3 pain"]
    clitic = ["1-2 don't SpaceAfter=No", "1 do", "2 n't", "3 ."]
    (file := tmp_path / "a.conllu").write_text(conllu(fused, clitic))

    assert read_sentences(file).written == [
        ("du  pain", [(0, 2), (0, 2), (4, 8)]),
        ("don't.", [(0, 2), (2, 5), (5, 6)]),
    ]


def test_a_tokenizer_that_lower_cases_and_splits_still_gives_one_row_a_word():
    model = reader(["<unk>", "l", "'", "eau"], tokenizer="text", unknown="<unk>")

    found = collect(model, [["L'", "Eau", "l'inconnu", "\N{NO-BREAK SPACE}"]])

    fed = ["l", "'", "eau", "l", "'", "<unk>", "<unk>"]
    np.testing.assert_allclose(
        found.values, alone(model, fed, found.sites)[[1, 2, 5, 6]], atol=1e-6
    )
    assert found.unknown_rate == 0.5


def test_plain_text_keeps_its_capitals_and_is_fed_as_the_model_cuts_it():
    prose = reader(["<unk>", "do", "n't", "go"], tokenizer="text", unknown="<unk>")
    marked = reader(["a@", "b@"], tokenizer="own", custom=lambda text: [f"{it}@" for it in text])

    assert read_sentences(["Don't GO!"], prose).words == [("Do", "n't", "GO", "!")]
    found = collect(marked, ["abb"])
    np.testing.assert_allclose(found.values, alone(marked, "abb", found.sites), atol=1e-6)


def test_five_words_and_four_tags_are_an_error_that_names_the_sentence(tmp_path):
    with pytest.raises(InputError, match=r"sentence 2 \('a b c d e'\): it has 5 words and 4 tags"):
        read_sentences(["a", "a b c d e"], tags=["X", "X Y X Y"])


def test_a_symbol_that_the_model_lacks_names_its_sentence_or_is_skipped_on_request(tmp_path):
    (file := tmp_path / "a.txt").write_text("ab\n\nabc\nba\n")
    model = small.model()

    with pytest.raises(
        InputError, match=r"line 3, sentence 3 \('abc'\): 'c' is not .*--skip-unread"
    ):
        collect(model, file)
    kept = readable([model], read_sentences(file, model))
    assert kept.texts == ["ab", "ba"] and "Left out 1 sentence" in kept.notes[-1]


def test_real_valued_sequences_give_a_row_for_each_step():
    model = small.model(input="real", input_size=3)
    sequences = [torch.ones(2, 3), -torch.ones(3, 3)]

    found = collect(model, sequences)

    expected = np.concatenate([alone(model, one, found.sites) for one in sequences])
    np.testing.assert_allclose(found.values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: collect(black_box(bool, "ab"), ["ab"]), "--module"),
        (lambda: collect(torch.nn.GRU(1, 1), ["ab"]), "needs a model, not a GRU.*neurons.hook"),
        (lambda: collect(small.model(), ["ab"], sites="layer0.c"), "no site 'layer0.c'"),
        (lambda: collect(small.model(), ["ab"], pool="max"), "last, first or mean"),
        (lambda: collect(small.model(), [""]), "no word"),
        (lambda: collect(small.model(), ["ab", ["a"]]), "Sentence 1"),
        (lambda: collect(small.model(), [torch.ones(2, 2)]), "reads symbols"),
        (
            lambda: collect(reader(["ab", "ba"]), read_sentences(["ab"], rows="chars")),
            "--rows words",
        ),
    ],
)
def test_what_cannot_be_collected_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("custom", "ends"),
    [
        (lambda text: list(text.strip().lower()), [1, 2, 7, 8]),
        (lambda text: list(" ".join(text.lower().split())), [1, 2, 6, 7]),
        (lambda text: list(text.strip().lower().replace(" ", "z")), [1, 2, 7, 8]),
        (lambda text: ["x", *text.lower(), "y"], [2, 3, 8, 9]),
    ],
    ids=["strips", "squeezes", "replaces", "marks"],
)
def test_a_user_s_character_tokenizer_is_given_the_whole_text(custom, ends):
    model, text = reader(LETTERS, BOTH_WAYS, tokenizer="own", custom=custom), "No,  sir."

    found = collect(model, read_sentences([["No", ",", "sir", "."]], texts=[text]))

    np.testing.assert_allclose(
        found.values[:, :4], alone(model, text, ["layer0.h"])[ends], atol=1e-6
    )


@pytest.mark.parametrize("data", [["go home"], [["go", "home"]]])
def test_the_start_and_end_tokens_that_a_tokenizer_adds_are_fed_once_and_get_no_row(data):
    symbols = ["BEGIN", "END", "go", "home"]
    model = reader(symbols, tokenizer="own", custom=lambda it: ["BEGIN", *it.split(), "END"])

    found = collect(model, data)

    np.testing.assert_allclose(found.values, alone(model, "go home", found.sites)[1:3], atol=1e-6)


def test_a_misplaced_range_or_a_final_sigma_does_not_shift_the_words(tmp_path):
    misplaced, greek = ["2-3 bc", "1 a", "2 b", "3 c"], ["1 ΩΣ SpaceAfter=No", "2 Δ"]
    (file := tmp_path / "a.conllu").write_text(conllu(misplaced, greek), "utf-8")

    assert [one.spans for one in read_sentences(file).written] == [
        [(0, 1), (2, 3), (4, 5)],
        [(0, 2), (2, 3)],
    ]


def test_a_model_of_a_fixed_length_reads_padded_sentences_and_no_others():
    model, padded = reader(["pad", "x1", "x2"]), ["x1 x2 pad", "x2 pad pad"]
    expected = collect(model, padded).values
    model.vocabulary = replace(model.vocabulary, length=3)

    np.testing.assert_allclose(collect(model, padded).values, expected)
    with pytest.raises(InputError, match="has 2 symbols, but the model takes 3"):
        collect(model, ["x1 x2"])


@pytest.mark.parametrize("unknown", [None, "unk"])
@pytest.mark.parametrize("cut", [str, str.split])
def test_padding_that_the_model_skips_gets_no_row(unknown, cut):
    model = reader(["unk", "x1", "x2"], unknown=unknown)
    model.vocabulary = replace(model.vocabulary, skipped="pad")

    found = collect(model, [cut("pad x1 x2"), cut("pad pad x2")])

    np.testing.assert_allclose(found.values, collect(model, ["x1 x2", "x2"]).values)


@pytest.mark.parametrize(
    ("name", "text", "tag", "tags"),
    [
        ("a.tsv", "pad\tO\nx1\tA\nx2\tB\n\npad\tO\n\nx2\tB\npad\tO\n", None, ["A", "B", "B"]),
        ("a.conllu", conllu(["1 pad", "2 x1", "3 x2"], ["1 x2", "2 pad"]), "id", ["2", "3", "1"]),
    ],
)
def test_padding_that_the_model_skips_is_dropped_with_its_tag(tmp_path, name, text, tag, tags):
    model = reader(["unk", "x1", "x2"], unknown="unk")
    model.vocabulary = replace(model.vocabulary, skipped="pad")
    (path := tmp_path / name).write_text(text)

    found = collect(model, path)

    np.testing.assert_allclose(found.values, collect(model, ["x1 x2", "x2"]).values)
    marks = concept(found.sentences, tag)
    assert [marks.tags[at] for at in marks.ids] == tags and found.sentences.written is None


@pytest.mark.parametrize("padded", [str.ljust, str.rjust])
def test_words_are_found_between_markers_and_padding(padded):
    model, plain = reader(list("_^$ab")), reader(list("_^$ab"))
    model.vocabulary = replace(
        model.vocabulary, tokenizer="own", custom=lambda it: [*padded(f"^{it}$", 6, "_")], length=6
    )
    whole = padded("^ab$", 6, "_")
    expected = collect(plain, [list(whole)]).values[whole.index("a") :][:2]

    np.testing.assert_allclose(collect(model, ["ab"]).values, expected)


@pytest.mark.parametrize(
    ("cell", "gates"),
    [("mamba", ["delta"]), ("mingru", ["z"]), ("deltanet", ["beta"]), ("ugrnn", ["g", "c"])],
)
def test_gates_are_those_that_the_cell_declares(cell, gates):
    found = collect(small.model(small.layer(cell)), ["ab"], sites="gates")

    assert list(found.sites) == [f"layer0.{gate}" for gate in gates]


def test_a_memory_is_no_gate():
    with pytest.raises(InputError, match="no site 'gates'"):
        collect(small.model(small.layer("lru")), ["ab"], sites="gates")


def test_the_gates_of_a_layer_inside_a_forward_pass_are_found():
    class Pooled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = torch.nn.Embedding(2, 3)
            self.rnn = torch.nn.LSTM(3, 2, batch_first=True)

        def forward(self, ids):
            return self.rnn(self.embedding(ids))[0].median(1).values

    found = collect(wrap(Pooled(), "ab"), ["ab"], sites="gates")

    assert set(found.sites) == {f"layer0.{gate}" for gate in "ifgo"}


def test_steps_that_the_model_masks_have_no_rows(tmp_path):
    model = small.model(input="real", input_size=2, mask_value=0.0)
    values = np.random.default_rng(0).normal(size=(3, 4, 2)).astype(np.float32)
    values[0, 2:] = values[1, 0] = values[2] = 0
    np.save(tmp_path / "x.npy", values)

    found = collect(model, tmp_path / "x.npy")

    assert list(found.sentences.words) == [("1", "2"), ("2", "3", "4")]
    assert np.allclose(found.values[:], collect(model, [values[0, :2], values[1, 1:]]).values[:])
