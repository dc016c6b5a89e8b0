import copy
import json
import signal

import numpy as np
import pytest
import small_networks as small
import torch
from neuron_corpora import planted, reader
from set_weights import recurrent_model

from nerode import DFA, InputError, trace, wrap
from nerode.core import Vocabulary
from nerode.models.network_model import as_model
from nerode.models.seq2seq.architecture import TokenRows, TransducerArchitecture
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import as_transducer
from nerode.neurons import Neurons, Status, analyze, read_sentences, split_sentences
from nerode.neurons.view.findings import findings

PARITY = DFA("01", [[0, 1], [1, 0]], [0])
BITS = [format(number, "b") for number in range(1, 120)]
QUICK = {"ablate": "none", "steer": ()}


def test_planted_neurons_lead_whatever_their_scale_and_one_that_is_always_0_7_is_last(tmp_path):
    values = planted(file := tmp_path / "a.tsv")

    result = analyze(values, file)

    assert set(result.ranking[:3]) == {3, 11, 20} and result.tokens == 1200
    assert all(ranking[-1] == 0 for ranking in result.rankings.values()) and result.constant == 1
    probe = result.probe
    assert result.accuracy > 0.95 > 0.6 > max(probe.majority, probe.control.accuracy)
    assert {tag.tag: tag.salient for tag in probe.tags} == {
        "NOUN": (3,),
        "VERB": (11,),
        "ADJ": (20,),
    }
    assert [kept.share for kept in probe.subsets["probe"]] == [0.1, 0.15, 0.2]
    assert (
        probe.subsets["probe"][0].retrained_top
        > 0.95
        > 0.6
        > probe.subsets["probe"][0].retrained_bottom
    )
    result.save(tmp_path)
    assert "NaN" not in (tmp_path / "result.json").read_text()
    assert Neurons.load(tmp_path).to_dict() == result.to_dict()
    with pytest.raises(InputError, match="--overwrite"):
        result.save(tmp_path)


def test_the_states_of_an_automaton_are_read_from_a_network_that_has_them_and_it_uses_them(
    tmp_path,
):
    rows = [f"{bits},{int(PARITY.accepts(bits))}" for bits in BITS]
    (file := tmp_path / "a.csv").write_text("\n".join(["text,label", *rows]))

    result = analyze(recurrent_model(PARITY), file, PARITY, steer={0: 0, 2: 1})

    assert result.accuracy == 1 > result.probe.untrained
    ablation = result.ablations["probe"]
    assert (ablation.metric, ablation.top[0]) == ("accuracy", 1)
    assert min(ablation.top + ablation.bottom) < 0.9
    assert ablation.bottom and not result.ablations["variance"].bottom
    # Units 0 and 1 mark the initial state, which this network also reads from silence.
    assert [one.changed > 0 for one in result.steering] == [False, True]


def test_several_models_and_no_tags_are_ranked_by_correlation():
    model = reader("01", small.layer("rnn_tanh", 6))
    other = copy.deepcopy(model)
    cell = other.network.cells["layer0"]
    for one in (cell, model.network.cells["layer0"]):
        one.weight_hh[4, :4] = one.weight_hh[4, 5] = 0  # Unit 4 now hears no other unit.
        one.weight_hh[4, 4] = 0.9
    cell.weight_hh[:4].neg_()
    cell.weight_hh[5].neg_()

    result = analyze([model, other], BITS, **QUICK)

    assert (result.ranked_by, result.ranking[0], result.accuracy) == ("max-corr", 4, None)
    assert result.correlation[1].max_corr[4] == pytest.approx(1)
    assert result.rankings["min-corr"] == result.ranking


def test_plain_text_alone_is_ranked_by_variance_and_a_language_model_is_judged_by_perplexity():
    model = reader("01", task="language_model")

    result = analyze(model, BITS, tokens=100, ablate="mean", steer={"layer0.h[2]": 0.5, 3: -1})

    assert result.ranked_by == "variance" and "--tag" in result.remedy
    assert 90 < result.tokens <= 100 and any("--tokens" in note for note in result.notes)
    assert [(name, one.metric) for name, one in result.ablations.items()] == [
        ("mean", "perplexity")
    ]
    assert [(it.unit, it.value) for it in result.steering] == [
        ("layer0.h[2]", 0.5),
        ("layer0.h[3]", -1),
    ]


def test_the_ablation_data_share_only_the_encoding_with_the_corpus(tmp_path):
    model = as_model(small.network(), Vocabulary.of("aé"), task="classifier", labels=["no", "yes"])
    corpus, file = tmp_path / "corpus.csv", tmp_path / "other.tsv"
    corpus.write_text("id,text\n1,aéa\n2,éa\n", encoding="cp1252")
    file.write_text("aé\tyes\néé\tno\naa\tno\n", encoding="cp1252")
    options = {"encoding": "cp1252", "text_column": "text"}

    result = analyze(
        model, corpus, ablation_data=file, ablate="variance", steer=(), file_options=options
    )

    assert result.ablations["variance"].metric == "accuracy"
    assert len(result.interventions) == 3


def test_a_translator_is_read_at_its_source_words_and_judged_by_bleu(tmp_path):
    words = Vocabulary(("<unk>", "go", "home", "now"), "text", "<unk>")
    sizes = {"source": TokenRows(symbols=4), "target": TokenRows(symbols=4), "embedding_size": 3}
    network = build_network(
        TransducerArchitecture(cell="lstm", hidden=3, bidirectional=True, **sizes)
    )
    model = as_transducer(network, words, words)
    (file := tmp_path / "pairs.tsv").write_text("Go home now\tnow go home\nGo now\tnow go\n")

    result = analyze(model, ["Go home", "now"], ablation_data=file, ablate="variance", steer=())

    traced = trace(model, ["go home"])
    site, _, unit = result.top[0].name[:-1].partition("[")
    assert result.top[0].values[:2] == pytest.approx(
        traced[site][0, :, int(unit)].tolist(), abs=1e-4
    )
    assert result.ablations["variance"].metric == "bleu"
    assert result.interventions == ("Go home now", "Go now")


def test_the_top_neurons_values_are_those_at_the_words_shown():
    sentences = read_sentences([[str(7 * row + at) for at in range(7)] for row in range(50)])
    values = np.arange(350.0)[:, None] * [1, -3]

    result = analyze(values, sentences)

    shown = [int(word) for excerpt in result.excerpts for word in excerpt.words]
    assert result.top[0].values == tuple(-3 * word for word in shown)
    assert (result.top[0].highest[0], result.top[0].lowest[0]) == ("0", "349")


def test_a_run_from_the_store_gives_the_same_result_and_leaves_the_generators_alone(tmp_path):
    generator, said = torch.get_rng_state(), []

    runs = [
        analyze(reader("01"), BITS[:30], store=tmp_path, ablate="random", progress=said.append)
        for _ in range(2)
    ]

    first, second = (json.dumps(run.to_dict() | {"seconds": 0}) for run in runs)
    assert first == second and sum(str(line).startswith("Reusing") for line in said) == 1
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize(
    ("texts", "hidden"), [(["1", "010", "10"], 4), (["0110" * 150], 1)], ids=["tiny", "one line"]
)
def test_any_corpus_is_used_whole_and_its_findings_can_be_stated(texts, hidden):
    result = analyze(reader("01", small.layer(hidden=hidden)), texts, "re:1", seconds=1e-9)

    assert result.tokens == sum(map(len, texts)) == sum(result.probe.split.values())
    assert "too few for a firm figure" in findings(result)[0].detail


def test_ctrl_c_or_the_time_limit_keeps_the_ranking_and_the_tests_so_far():
    def press(stage):
        if str(stage).startswith("Masking"):
            signal.raise_signal(signal.SIGINT)

    stopped = analyze(reader("01"), BITS[:30], "re:1", progress=press)
    late = analyze(reader("01"), BITS[:30], "re:1", seconds=1e-9)

    assert (stopped.status, late.status) == (Status.INTERRUPTED, Status.TIME_LIMIT)
    assert stopped.probe.control and not stopped.ablations and late.probe.control is None
    assert stopped.ranking == late.ranking and "--seconds" in late.remedy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rank_by": "probe"}, "needs a concept"),
        ({"ablate": "max-corr"}, "needs several models"),
        ({"ablate": "varience"}, "Did you mean 'variance'"),
        ({"steer": {"layer0.z[0]": 1}}, "Add --site layer0.z"),
        ({"steer": {4: 1}}, "no unit 4"),
        ({"steer": {0: float("nan")}}, "finite"),
        ({"cells": True}, "LSTM"),
        ({"mass": 2}, "--mass"),
        ({"tokens": 0}, "--tokens"),
        ({"tag": "pos"}, "no tags for its words"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_collected(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        analyze(reader("01"), BITS, store=tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_a_test_that_cannot_be_done_does_not_cost_the_others(monkeypatch):
    def fail(model, seed):
        raise InputError("The disk is full.")

    monkeypatch.setattr("nerode.neurons.run.untrained", fail)
    monkeypatch.setattr("nerode.neurons.run.score_subsets", lambda *given, **named: ())

    result = analyze(reader("01"), BITS[:30], "re:1", ablate="none")

    assert result.status is Status.TEST_FAILED and result.steering
    assert "Probing an untrained network failed. The disk is full." in result.notes


def test_a_constant_neuron_comes_after_one_that_varies_only_in_held_out_rows():
    sentences = read_sentences([f"w{at} x" for at in range(40)], tags=["A B"] * 40)
    values = np.c_[np.full(80, 0.7), np.zeros(80), np.arange(80) % 2]
    values[split_sentences(sentences).test[0], 1] = 1

    result = analyze(values, sentences, seconds=1e-9)

    assert [ranking[-1] for ranking in result.rankings.values()] == [0] * 5


def test_a_classifier_with_as_many_classes_as_symbols_is_judged_by_its_labels(tmp_path):
    (file := tmp_path / "a.csv").write_text("text,label\nab,0\nbc,1\nca,2\n")
    model = reader("abc", outputs=3)

    result = analyze(model, file, ablate="variance", steer=())

    right = (model.logits(["ab", "bc", "ca"]).argmax(1) == torch.arange(3)).double().mean()
    ablation = result.ablations["variance"]
    assert (ablation.metric, ablation.top[0]) == ("accuracy", right)


def test_a_report_on_real_values_speaks_of_steps():
    torch.manual_seed(0)
    model = wrap(torch.nn.GRU(2, 4, batch_first=True))

    result = analyze(model, list(torch.randn(30, 6, 2)), "position", **QUICK)

    said = " ".join(f"{it.headline} {it.detail}" for it in findings(result))
    assert "ranked on 180 steps" in said and "word" not in said


@pytest.mark.parametrize("early", ["AB", "AA"])
def test_a_tag_that_occurs_only_after_recording_stopped_is_left_out(early, monkeypatch):
    monkeypatch.setattr("nerode.neurons.recording.collection.steps_between_checks", lambda _: 1)
    tags = [list(early)] * 1500 + [["Z", "Z"]]
    words = [[f"w{at % 7}", f"w{at % 11}"] for at in range(len(tags))]
    model = reader([f"w{at}" for at in range(11)])

    result = analyze(model, read_sentences(words, tags=tags), seconds=1e-9)

    assert result.tokens < 3000 and {it.tag for it in result.probe.tags} == set(early)
    assert findings(result)
