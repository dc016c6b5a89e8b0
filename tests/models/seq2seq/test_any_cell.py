"""A transducer can be made of any cell in the registry."""

from functools import partial

import outside_cells
import pytest
import torch

import nerode
from nerode.core import Vocabulary
from nerode.models.seq2seq.architecture import Blanks, TokenRows, TransducerArchitecture
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import as_transducer

FORMS = {
    "plain": {},
    "attention": {"attention": True, "bidirectional": True},
    "blanks": {"blanks": Blanks(scale=1)},
}
INPUTS = [[0, 1, 2, 1], [2], [1, 1, 0]]


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    outside_cells.install(tmp_path, monkeypatch)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cell", ["qrnn", "ugrnn", "mgu", "outer"])
def test_decoding_step_by_step_agrees_with_one_pass_and_with_the_parts(cell, form):
    sides = {"source": TokenRows(symbols=3), "target": TokenRows(symbols=2)}
    design = TransducerArchitecture(
        cell=cell, hidden=6, embedding_size=5, layers=2, **sides, **FORMS[form]
    )
    network = build_network(design).double()
    if design.blanks is None:
        network.output.bias.data[network.target.end] -= 9
    model = as_transducer(network, Vocabulary.of("abc"), Vocabulary.of("xy"))

    decoded = model.decode(INPUTS, steps=[len(one) for one in INPUTS])

    for source, output in zip(INPUTS, decoded, strict=True):
        (logits,) = model.forced([source], [output.ids])
        chosen = logits[:-1].log_softmax(1)[range(len(source)), output.ids]
        assert float(chosen.sum()) == pytest.approx(output.log_probability)
        word = model.vocabulary.decode(source)
        torch.testing.assert_close(model.decoder(word).score([[]])[0], logits[0])
    whole, part = (nerode.trace(it, ["abcb", "c"]) for it in (model, model.encoder))
    for site in model.sites:
        torch.testing.assert_close(part[site], whole[site])


def test_an_outside_block_trains_and_reopens(tmp_path):
    sizes = {"hidden": 8, "max_length": 3, "examples": 128, "epochs": 3}
    run = nerode.train("identity", cell="outer", alphabet="a,b,c,d,e,f", **sizes)
    run.model.save(tmp_path / "model")

    assert run.curve[-1].train_loss < run.curve[0].train_loss
    assert torch.equal(nerode.load(tmp_path / "model").logits(["ab"]), run.model.logits(["ab"]))


def test_the_neurons_of_a_block_whose_output_is_not_its_state_are_ablated(tmp_path):
    (text := tmp_path / "text.txt").write_text("abab\nba\naabb\nbbba\n" * 5)
    model = nerode.train(text, cell="outer", hidden=4, epochs=1).model

    found = nerode.neurons.analyze(model, text, store=tmp_path / "store")

    assert list(found.sites) == ["layer0.y"]
    intact = found.ablations["variance"].top[0]
    assert intact == pytest.approx(nerode.evaluate(model, text).perplexity, rel=1e-4)


def built(cell, form):
    sides = {"source": TokenRows(symbols=3), "target": TokenRows(symbols=2)}
    return build_network(
        TransducerArchitecture(cell=cell, hidden=6, embedding_size=5, **sides, **FORMS[form])
    )


@pytest.mark.parametrize("form", FORMS)
def test_edits_reach_a_decoders_start_step(form):
    model = as_transducer(built("gru", form), Vocabulary.of("abc"), Vocabulary.of("xy"))

    found = nerode.trace(model.decoder("ab"), [""], edits=[nerode.Edit.clamp("layer0.h", range(6))])

    assert not found.logits[0, :2].any()  # The head's bias is zero.


@pytest.mark.parametrize("form", FORMS)
def test_a_ctrnn_has_noise_on_both_sides_in_training_only(form):
    network = built("ctrnn", form)
    source, lengths = network.pad(INPUTS)

    def repeats(run):
        return torch.equal(run(), run())

    def encoded():
        memory = network.encode(source, lengths)
        return getattr(memory, "state", memory)

    for training in (True, False):
        memory = network.train(training).encode(source, lengths)
        decoded = partial(network.teacher_force, memory, source % 2, lengths)
        assert repeats(encoded) != training
        assert form == "blanks" or repeats(decoded) != training
