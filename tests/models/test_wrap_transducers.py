"""Users' encoder-decoders and functions write what their own code writes."""

import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from user_models import seeded

from nerode import Edit, InputError, Transducer, trace, wrap

TARGET = ["SOS", "EOS", "x", "y", "z", "v", "w"]
TEXTS = ["a", "abc", "cab", "bbacab"]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(3, 4), nn.LSTM(4, 6)

    def forward(self, src):
        return self.rnn(self.embedding(src))[1]


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.rnn, self.out = nn.Embedding(7, 4), nn.LSTM(4, 6), nn.Linear(6, 7)

    def forward(self, token, hidden, cell):
        output, (hidden, cell) = self.rnn(self.embedding(token[None]), (hidden, cell))
        return 5 * self.out(output[0]), hidden, cell


class Seq2Seq(nn.Module):
    """Time first, with a target for teacher forcing, and an empty first row."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()

    def forward(self, src, trg, teacher_forcing_ratio=0.5):
        outputs, state, token = torch.zeros(*trg.shape, 7), self.encoder(src), trg[0]
        for t in range(1, len(trg)):
            outputs[t], *state = self.decoder(token, *state)
            token = trg[t] if random.random() < teacher_forcing_ratio else outputs[t].argmax(1)
        return outputs


class TenTokens(Seq2Seq):
    def forward(self, src):
        start = torch.zeros(11, len(src), dtype=torch.long)
        return Seq2Seq.forward(self, src.T, start, 0)[1:].transpose(0, 1)


class TeacherForced(Seq2Seq):
    def forward(self, src, tgt):
        states = self.decoder.rnn(self.decoder.embedding(tgt.T), self.encoder(src.T))[0]
        return self.decoder.out(states).transpose(0, 1)


def written(module, text):
    ids = torch.tensor([["abc".index(symbol) for symbol in text]])
    chosen = TenTokens.forward(module, ids)[0].argmax(1).tolist()
    stop = next((at for at, it in enumerate(chosen) if it < 2), None)
    return tuple(TARGET[it] for it in chosen[:stop])


@pytest.mark.parametrize("kind", ["pair", Seq2Seq, TenTokens, TeacherForced])
def test_an_encoder_decoder_writes_what_its_own_loop_writes(kind):
    module = seeded(Seq2Seq if kind == "pair" else kind)
    module.encoder.embedding.weight.data *= 10  # So that the input matters more than the biases.
    module.decoder.out.bias.data.zero_()
    module.decoder.rnn.weight_hh_l0.data *= 4
    given = (module.encoder, module.decoder) if kind == "pair" else module
    model, expected = (
        wrap(given, "abc", target_alphabet=TARGET),
        [written(module, it) for it in TEXTS],
    )
    inputs = [model.vocabulary.encode(text) for text in TEXTS]
    silenced = [Edit.clamp(f"layer0.{part}", range(6)) for part in "hc"]

    assert isinstance(model, Transducer)
    assert len(set(expected)) > 1
    assert [it.symbols for it in model.decode(inputs, limit=10)] == expected
    assert len({it.symbols for it in model.decode(inputs, limit=10, edits=silenced)}) == 1
    assert trace(model, TEXTS)["layer0.h"].shape == (4, 6, 6)

    # With a limit of two steps, a beam as wide as the alphabet tries every output.
    source, firsts = torch.tensor([inputs[1]] * 5), torch.tensor([[0, it] for it in range(2, 7)])
    own = TeacherForced.forward(module, source, firsts).detach()
    own *= 1 if kind is TeacherForced else 5
    own = torch.cat([own[..., 2:], own[..., :2].amax(-1, keepdim=True)], -1)
    first, second = own[0, 0].log_softmax(0), own[:, 1].log_softmax(1).amax(1)
    (found,) = model.decode(inputs[1:2], limit=2, beam=6)

    assert_close(torch.stack(model.forced(source.tolist(), [[it] for it in range(5)])), own)
    best = float(max(*first[:5] + second, first[5]))
    assert found.log_probability == pytest.approx(best, abs=1e-5)


class GivenItsState(Encoder):
    def __init__(self, learned, takes_none):
        super().__init__()
        self.takes_none = takes_none
        if learned:
            self.h0, self.c0 = (nn.Parameter(torch.zeros(1, 1, 6)) for _ in "hc")

    def forward(self, src, hidden):
        return self.rnn(self.embedding(src), hidden if self.takes_none else tuple(hidden))[1]


@pytest.mark.parametrize(("learned", "takes_none"), [(True, True), (True, False), (False, False)])
def test_an_encoder_is_given_its_first_state(learned, takes_none):
    encoder, decoder = seeded(lambda: GivenItsState(learned, takes_none)), seeded(Decoder)
    first = (encoder.h0, encoder.c0) if learned else torch.zeros(2, 1, 1, 6).unbind()
    own = decoder(torch.tensor([0]), *encoder(torch.tensor([[0], [2]]), first))[0].detach()

    model = wrap((encoder, decoder), "abc", target_alphabet=TARGET)

    assert_close(model.logits(["ac"])[:, :5], own[:, 2:])


def test_the_decoders_start_token_does_not_stand_in_for_the_encoders():
    module, symbols = seeded(Seq2Seq), ["<sos>", "<eos>", *"abcde"]
    module.encoder.embedding = module.decoder.embedding
    own = module(torch.tensor([[0], [2], [4], [1]]), torch.zeros(2, 1).long(), 0)[1, 0].detach()

    model = wrap(module, symbols)

    assert_close(model.logits(["ac"])[0, :5], own[2:])


def test_a_shared_alphabet_s_named_tokens_also_start_and_end_the_output():
    module = seeded(Seq2Seq)
    module.encoder.embedding = module.decoder.embedding

    usual = wrap(module, ["<s>", "</s>", *"abcde"])
    named = wrap(module, ["^", "$", *"abcde"], start="^", end="$")

    assert named.target.symbols == tuple("abcde")
    ours, theirs = (it.decode([[0, 2]], limit=5)[0] for it in (named, usual))
    assert (ours.ids, ours.log_probability) == (theirs.ids, theirs.log_probability)


def test_a_module_that_decodes_is_no_classifier_and_asks_for_its_symbols():
    with pytest.raises(InputError, match=r"one of 7 symbols.*--target-alphabet"):
        wrap(seeded(TenTokens), "abc")


def test_a_function_from_string_to_string_is_a_transducer():
    model = wrap(lambda text: text[::-1] + "!", "ab")

    assert model.transduce(["", "aab"]) == ["!", "baa!"]
    assert [it.stopped for it in model.decode([[0, 0], [0]], limit=3)] == [False, True]


def test_a_function_with_few_answers_is_a_transducer_only_if_declared():
    with pytest.raises(InputError, match="--task transducer"):
        wrap(lambda text: text[:1], "ab")
    assert wrap(lambda text: text[:1], "ab", task="transducer").transduce(["ba"]) == ["b"]


def test_a_function_has_no_beam_search():
    with pytest.raises(InputError, match="neither teacher forcing nor a beam search"):
        wrap(lambda text: text[::-1], "ab").transduce(["ab"], beam=2)


@pytest.mark.parametrize("target", [None, "a,b,<unk>"])
def test_a_function_over_characters_and_an_unknown_token_writes_characters(target):
    model = wrap(lambda text: text + text, "a,b,<unk>", target_alphabet=target)

    assert model.target.symbols == ("a", "b", "<unk>")
    assert model.transduce(["abbabab", "az"]) == ["abbabababbabab", "a<unk>a<unk>"]


def test_the_special_tokens_of_a_functions_target_are_no_symbols():
    model = wrap(lambda text: text + text, "ab", target_alphabet="<pad>,<s>,</s>,a,b")

    assert model.target.symbols == ("a", "b")
    assert model.logits(["ba"]).argmax() == 1


def test_the_unknown_token_hides_no_symbol_that_a_function_writes():
    model = wrap(lambda text: text + "!", "a,b", target_alphabet="a,b,<unk>")

    with pytest.raises(InputError, match="wrote 'ab!'"):
        model.transduce(["ab"])


def test_alphabets_may_be_arrays_or_iterators():
    pair = seeded(Encoder), seeded(Decoder)

    for target in (np.array(TARGET), iter(TARGET)):
        assert wrap(pair, iter("abc"), target_alphabet=target).target.symbols == tuple("xyzvw")
    assert wrap(lambda text: text.count("1") % 2, map(str, range(2))).alphabet == ("0", "1")


def test_an_edit_at_no_site_is_refused():
    model = wrap((seeded(Encoder), seeded(Decoder)), "abc", target_alphabet=TARGET)
    edits = [Edit.clamp("layer0.hh", [0])]

    with pytest.raises(InputError, match="has no site"):
        model.decode([[0]], edits=edits)
    with pytest.raises(InputError, match="has no site"):
        model.forced([[0]], [[0]], edits=edits)


def test_the_end_token_that_is_named_wins_over_another_usual_name():
    module = seeded(Seq2Seq)
    module.encoder.embedding = module.decoder.embedding

    model = wrap(module, "[sep],[end],[start],a,b,c,d", end="[end]")

    assert model.target.numbering.end == 1 and model.target.symbols == tuple("abcd")


def test_a_word_is_no_start_token_where_one_has_a_usual_name():
    target = ["GO", "<s>", "</s>", *"wxyz"]

    model = wrap((seeded(Encoder), seeded(Decoder)), "abc", target_alphabet=target)

    assert model.target.symbols == ("GO", *"wxyz")


def test_the_encoder_keeps_the_declared_limit():
    model = wrap((seeded(Encoder), seeded(Decoder)), "abc", target_alphabet=TARGET, max_length=10)

    assert model.encoder.info.max_length == 10
