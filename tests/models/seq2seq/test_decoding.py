"""Decoding, tracing and storing every kind of transducer."""

import itertools
import json

import pytest
import torch
from contracts import check_contracts, close, random_inputs
from plain_seq2seq import PlainEncoderDecoder
from seq2seq_models import KINDS, transducer

import nerode
from nerode import Edit, InputError, Recurrent
from nerode.core.batching import pad_ids
from nerode.core.transducer import step_limit
from nerode.models.seq2seq import model as model_module
from nerode.models.seq2seq.architecture import Blanks, TokenRows, TransducerArchitecture
from nerode.models.seq2seq.networks.base import DecoderStep

every_kind = pytest.mark.parametrize("kind", KINDS)


def log_probability(model, inputs, outputs):
    """Scores each output, its end symbol included if it has one, by teacher forcing."""
    forced = model.forced(inputs, [[i for i in ids if i != model.end] for ids in outputs])
    pairs = zip(forced, outputs, strict=True)
    return [float(logits.log_softmax(1)[range(len(ids)), list(ids)].sum()) for logits, ids in pairs]


@every_kind
def test_the_whole_and_both_parts_keep_their_contracts(kind):
    model = transducer(kind)
    check_contracts(model)
    check_contracts(model.encoder)
    one_way = model.architecture.has_cells and not model.architecture.bidirectional
    assert isinstance(model.encoder, Recurrent) == (one_way and "tape" not in kind)
    if kind == "blank transformer":
        with pytest.raises(InputError, match="no decoder"):
            model.decoder("ab")
    else:
        check_contracts(model.decoder("bca"))
        assert isinstance(model.decoder(""), Recurrent) == model.architecture.has_cells


@every_kind
def test_the_parts_compute_what_the_whole_does(kind):
    model, words = transducer(kind), ["abca", "", "cc"]
    whole, part = (nerode.trace(one, words) for one in (model, model.encoder))
    for site in model.sites:
        close(part[site], whole[site])
    if kind != "blank transformer":
        decoder, written = model.decoder("abca"), "___" if "blank" in kind else "yxy"
        (expected,) = model.forced([[0, 1, 2, 0]], [[1, 0, 1]])
        close(decoder.logits([written[:end] for end in range(4)]), expected)


@every_kind
def test_greedy_decoding_takes_the_best_symbol_at_each_step_whatever_the_batch(kind, monkeypatch):
    model = transducer(kind)
    inputs = random_inputs(model)
    decoded = model.decode(inputs, limit=6, attention=True)
    forced = model.forced(inputs, [model.target.encode(one.symbols) for one in decoded])
    for one, logits in zip(decoded, forced, strict=True):
        assert one.ids == tuple(logits.argmax(1).tolist()[:6])
        assert one.stopped == (one.ids[-1] == model.end)
    monkeypatch.setattr(model_module, "_TOKEN_BYTES", 2**30)
    for one, alone in zip(decoded, model.decode(inputs, limit=6, attention=True), strict=True):
        assert one.ids == alone.ids
        assert one.log_probability == pytest.approx(alone.log_probability, abs=1e-4)
        assert (one.attention is not None) == model.attends
        if model.attends:
            close(one.attention, alone.attention)
            close(one.attention.sum(1), torch.ones(len(one.ids)))
    assert model.decode([]) == []


@every_kind
def test_a_beam_wide_enough_for_everything_is_exhaustive_search(kind):
    model, limit = transducer(kind), 4
    inputs = random_inputs(model)
    outputs = [*itertools.product(range(2), repeat=limit)]
    outputs += [(*ids, 2) for n in range(limit) for ids in itertools.product(range(2), repeat=n)]
    for ids, found in zip(inputs, model.decode(inputs, limit=limit, beam=40), strict=True):
        scores = log_probability(model, [ids] * len(outputs), outputs)
        assert found.ids == outputs[scores.index(max(scores))]
        assert found.log_probability == pytest.approx(max(scores), abs=1e-4)


@pytest.mark.parametrize("beam", [1, 2, 3])
def test_a_narrow_beam_is_that_of_a_search_written_with_lists(beam):
    model = transducer("deep lstm")
    inputs = random_inputs(model)
    with torch.random.fork_rng():
        plain = PlainEncoderDecoder(model.network)
    decoded = model.decode(inputs, limit=6, beam=beam, attention=True)
    for ids, found in zip(inputs, decoded, strict=True):
        kept = [()]
        for _ in range(6):
            longer = [(*old, new) for old in kept if 2 not in old for new in range(3)]
            longer += [old for old in kept if 2 in old]
            scores = log_probability(model, [ids] * len(longer), longer)
            kept = [one for _, one in sorted(zip(scores, longer, strict=True), reverse=True)[:beam]]
        rivals = [kept[0], model.decode([ids], limit=6)[0].ids]
        scores = log_probability(model, [ids] * 2, rivals)
        assert found.ids == rivals[scores[1] > scores[0]]
        plain(*pad_ids([ids], 3), *pad_ids([model.target.encode(found.symbols)], 2))
        close(found.attention, torch.cat(plain.weights)[: len(found.ids)])


def test_a_beam_that_loses_the_greedy_output_still_gives_it(monkeypatch):
    model = transducer("gru")
    # The chances of x, y and the end, after no symbol or after x, and then y, at each step. Both
    # ways on from y beat those from x, and lead nowhere.
    chances = torch.tensor([[[0.5, 0.49, 0.01]] * 2, [[0.33, 0.33, 0.34], [0.5, 0.5, 0.0]]])
    chances = torch.cat([chances, torch.tensor([[[0.3, 0.3, 0.4]] * 2])])

    def advance(memory, inputs, state, previous, time):
        logits = torch.zeros(len(inputs), 4)
        after_y = (previous == model.network.classes[1]).long()
        logits[:, model.network.classes] = chances[min(time, 2), after_y].log()
        return DecoderStep(logits, state)

    monkeypatch.setattr(model.network, "advance", advance)

    assert model.transduce(["a"], beam=2) == ["x"]


def test_a_model_that_never_stops_is_cut_off_with_a_warning():
    model = transducer("gru", end_bias=-50)
    decoded = model.decode([[], [0] * 5])
    assert [len(one.ids) for one in decoded] == [step_limit(0), step_limit(5)]
    assert not any(one.stopped for one in decoded)
    with pytest.warns(RuntimeWarning, match="1 of 1 outputs were cut off"):
        assert len(model.transduce(["ab"], limit=7)[0]) == 7


@pytest.mark.parametrize("beam", [1, 2])
def test_a_fixed_number_of_steps_goes_on_past_the_end_symbol(beam):
    model = transducer("gru", end_bias=50)
    decoded = model.decode([[0], [1, 1]], steps=[3, 1], beam=beam)
    assert [(one.ids, one.symbols) for one in decoded] == [((2, 2, 2), ()), ((2,), ())]


@every_kind
def test_an_edit_at_any_site_changes_the_decoding_and_an_idle_one_does_not(kind):
    model = transducer(kind)
    inputs = random_inputs(model)

    def scores(*edits):
        decoded = model.decode(inputs, steps=4, edits=edits)
        return torch.tensor([one.log_probability for one in decoded], dtype=torch.float32)

    plain = scores()
    close(scores(*(Edit(site, lambda values: values) for site in model.sites)), plain)
    for site, width in model.sites.items():
        assert (scores(Edit.clamp(site, range(width), 0.9)) - plain).abs().max() > 1e-5, site


def test_an_encoder_held_at_zero_tells_the_decoder_nothing():
    model = transducer("deep lstm")
    edits = [Edit.clamp(site, range(n)) for site, n in model.sites.items() if site[-1] in "hc"]
    first, second = model.forced([[0, 1, 2], [2]], [[1, 0]] * 2, edits=edits)
    close(first, second)


@every_kind
def test_a_saved_model_decodes_as_before(kind, tmp_path):
    model = transducer(kind)
    model.save(tmp_path / "model")
    loaded, inputs = nerode.load(tmp_path / "model"), random_inputs(model)
    assert loaded.describe() == model.describe()
    assert torch.equal(loaded.score(inputs), model.score(inputs))
    with pytest.raises(InputError, match=r"not empty|already"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(("field", "value"), [("hidden", 2**24), ("layers", 2), ("cell", "lstm")])
def test_a_folder_whose_sizes_do_not_fit_its_weights_is_refused(field, value, tmp_path):
    transducer("gru").save(tmp_path)
    settings = json.loads((tmp_path / "model.json").read_text())
    settings["architecture"][field] = value
    (tmp_path / "model.json").write_text(json.dumps(settings))
    with pytest.raises(InputError, match="does not fit"):
        nerode.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "beam is 0"),
        ({"steps": 0}, "at least 1"),
        ({"limit": 2.5}, "whole number"),
        ({"steps": [1, 2]}, "each of the 1 inputs"),
        ({"steps": 1, "limit": 1}, "Leave one out"),
        ({"edits": [Edit.clamp("layer9.h", [0])]}, "no site"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        transducer("gru").decode([[0]], **options)


def test_outputs_are_read_at_the_blanks_of_a_one_hot_lstm():
    model = transducer("blank lstm")
    cell = model.network.encoder.cells["layer0"]
    with torch.random.fork_rng():
        peer = torch.nn.LSTM(5, cell.layer.hidden)
    peer.load_state_dict({f"{name}_l0": values for name, values in cell.state_dict().items()})
    computation, blank = 3, 4
    outputs, _ = peer(torch.eye(5)[[2, 0, computation, computation, *[blank] * 4]])
    expected = model.network.output(outputs[4:].relu())
    for target in [0, 0, 0, 0], [1, 0, 1, 1]:
        close(model.forced([[2, 0]], [target])[0][:4, :2], expected)
    assert model.decode([[2, 0]])[0].ids == (*expected.argmax(1).tolist(), model.end)
    with pytest.raises(InputError, match="output of 3, but the blanks are for 4"):
        model.network(*pad_ids([[2, 0]], 3), *pad_ids([[0, 0, 0]], 2))


def test_a_memory_too_small_warns_and_can_be_enlarged():
    model = transducer("blank stack")
    with pytest.warns(RuntimeWarning, match="with_memory"):
        model.transduce(["ab" * 20])
    larger = model.with_memory(128)
    assert len(larger.transduce(["ab" * 20])[0]) == 40
    close(larger.logits(["abc"]), model.logits(["abc"]))


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "transformer", "hidden": 10},
        {"cell": "stack", "attention": True},
        {"cell": "convolutional", "blanks": Blanks(scale=1)},
        {"cell": "gru", "blanks": Blanks(scale=1), "bidirectional": True},
    ],
)
def test_architectures_that_cannot_work_are_refused(options):
    with pytest.raises(ValueError, match=r"heads|one way|cannot reach"):
        TransducerArchitecture(source=TokenRows(symbols=2), target=TokenRows(symbols=2), **options)


def test_an_edit_on_a_recurrence_that_a_transformer_lacks_is_refused():
    model = transducer("transformer")
    edit = Edit.clamp(next(iter(model.sites)), [0], on="recurrence")

    assert not model.edits_recurrence and not model.encoder.edits_recurrence
    with pytest.raises(InputError, match="not its recurrence"):
        model.decode([[0, 1]], edits=[edit])


def test_a_larger_memory_keeps_the_declared_limit():
    kind = next(it for it in KINDS if "stack" in it)

    assert nerode.wrap(transducer(kind), max_length=10).with_memory(64).info.max_length == 10
