"""The study `neurons`: its held-out sentences, its BLEU and its published figures."""

from types import SimpleNamespace

import pytest

from nerode import InputError
from nerode.base.tokenizers import split_prose
from nerode.studies import Runs
from nerode.studies.papers.neurons import published
from nerode.studies.papers.neurons.claims import PairedScores, judge_cases, most
from nerode.studies.papers.neurons.subwords import CAPITAL, Subwords, learn_merges
from nerode.studies.papers.neurons.training import NetworkSettings, detokenized, split_pairs


def test_a_held_out_english_sentence_takes_all_its_translations_and_spellings(tmp_path):
    lines = [f"Go {n}{mark}\tVa {n} {mark} {k}" for n in range(30) for mark in ".!" for k in "ab"]
    (tmp_path / "pairs.tsv").write_text("\n".join(lines))

    parts = split_pairs(tmp_path / "pairs.tsv", 5)

    sentences = [{english[:-1] for english, _ in parts[it]} for it in ("dev", "test", "train")]
    assert list(map(len, sentences)) == [5, 5, 20] and len(set().union(*sentences)) == 30
    assert sum(map(len, parts.values())) == len(lines)
    with pytest.raises(InputError, match="leave none to train on"):
        split_pairs(tmp_path / "pairs.tsv", 15)


@pytest.mark.parametrize("text", ["qu'est-ce que c'est ?", "i don't know if he's twenty-one ."])
def test_bleu_sees_words_whole_and_not_the_tokeniser_s_pieces(text):
    assert len(split_prose(text)) > len(text.split())
    assert detokenized(split_prose(text), "<unk>") == text


def test_the_published_counts_in_the_claims_follow_from_the_published_tables():
    probe, (masked, retrained) = published.PROBE, published.KEPT.values()
    cells = [(key, at) for key in probe for at in (0, 2, 4)]

    assert sum(score > published.MAJORITY[key[1:]] for key, score in probe.items()) == 10
    assert sum(probe["NMT", *key] > probe["NLM", *key] for key in published.MAJORITY) == 5
    assert len(cells) == 36
    for key, at in cells:
        assert masked[key][at] > masked[key][at + 1] < retrained[key][at + 1] < retrained[key][at]


def test_the_commonest_pair_is_merged_first_and_counted_again_after_each_merge():
    merges = learn_merges({"abc": 3, "bc": 2, "abd": 1}, 10)

    # a b is in four words until b c, which is in five, takes three of them.
    assert merges == [("b@@", "c"), ("a@@", "bc"), ("a@@", "b@@"), ("ab@@", "d")]
    assert learn_merges({"abc": 3, "bc": 2, "abd": 1}, 1) == merges[:1]


def test_a_new_word_is_cut_into_known_pieces_and_a_capital_is_marked():
    cut = Subwords(learn_merges({"walked": 2, "used": 1, "jump": 2}, 100))

    assert cut("Walked l'Est") == [CAPITAL, "walked", "l", "'", CAPITAL, "e@@", "s@@", "t"]
    assert cut("jumped")[-1] == "ed" and "".join(cut("jumped")).replace("@@", "") == "jumped"


def test_a_word_is_cut_alike_in_a_sentence_and_alone_as_a_treebank_gives_it():
    cut = Subwords(learn_merges({"do": 2, "n't": 2, "go": 1}, 100))

    assert cut("Don't go, Tom!") == [
        piece for word in ["Do", "n't", "go", ",", "Tom", "!"] for piece in cut(word)
    ]


WON, LOST, NARROW, SPLIT = [(9, 1)], [(1, 9)], [(5.5, 5)], [(9, 1), (1, 2), (9, 1)]


@pytest.mark.parametrize(
    ("rule", "cases", "holds"),
    [
        (all, [WON, NARROW], None),
        (all, [WON, NARROW * 3], True),
        (all, [WON, SPLIT], None),
        (all, [LOST, NARROW], False),
        (most, [WON, WON, NARROW], True),
        (most, [WON, LOST, NARROW], None),
    ],
)
def test_a_claim_is_inconclusive_only_if_its_close_cases_decide_it(rule, cases, holds):
    done = Runs([SimpleNamespace(id="a", status="done", converged=True)])

    claim = judge_cases(
        "", [PairedScores(it, 1) for it in cases], rule, [done], test="", published=None
    )

    assert claim.holds is holds and (claim.doubt is None) == (holds is not None)


def test_a_network_s_settings_have_the_bounds_of_train():
    given = dict.fromkeys(("hidden", "embedding", "merges", "batch_size", "epochs"), 2)
    given |= {"pairs": "pairs.tsv", "reads": "english", "learning_rate": 0.1}

    assert NetworkSettings.of(**given).dropout == 0
    with pytest.raises(InputError, match="vocabulary_size"):
        NetworkSettings.of(**given, vocabulary_size=1)
