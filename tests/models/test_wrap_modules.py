import copy
import random
import threading

import numpy as np
import pytest
import torch
from contracts import check_contracts
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from user_models import EXAMPLES, RECURRENT, TRACEABLE, Net, OneHot, gru, lstm, seeded

from nerode import InputError, Recurrent, Traceable, trace, wrap
from nerode.models.importers.torch import check
from nerode.nn import GRU

WORDS = ["a", "cb", "abcab", "bbbbbbb", "cabbacaabcb" * 3]


def ids(word, first=0):
    return torch.tensor([[first + "abc".index(symbol) for symbol in word]])


def assert_logits(model, module, call=lambda module, x: module(x), encode=ids, slack=1e-4):
    with torch.no_grad():
        expected = torch.cat([call(module.eval(), encode(word)).reshape(1, -1) for word in WORDS])
    assert_close(model.logits(WORDS), expected, atol=slack, rtol=slack, check_dtype=False)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_module_gives_its_own_answers_under_the_strongest_contract(name):
    build, call = EXAMPLES[name]
    module = seeded(build)

    model = wrap(module, "abc")

    assert_logits(model, module, call)
    assert isinstance(model, Recurrent) == (name in RECURRENT), model.assumptions
    assert isinstance(model, Traceable) == (name in RECURRENT | TRACEABLE), model.assumptions
    assert ("black box" in model.assumptions[0]) != isinstance(model, Traceable)
    check_contracts(model)


@settings(max_examples=12)
@given(
    kind=st.sampled_from([nn.RNN, nn.GRU, nn.LSTM]),
    hidden=st.integers(1, 7),
    depth=st.integers(1, 3),
    outputs=st.integers(1, 7),
    seed=st.integers(0, 99),
)
def test_sizes_that_coincide_with_a_batch_or_a_length_confuse_nothing(
    kind, hidden, depth, outputs, seed
):
    module = seeded(
        lambda: Net(rnn=kind(4, hidden, depth, batch_first=True), head=nn.Linear(hidden, outputs)),
        seed,
    )
    model = wrap(module, "abc")
    assert isinstance(model, Recurrent)
    assert_logits(model, module)


def test_a_chaotic_network_is_not_mistaken_for_a_mismatch():
    module = seeded(lambda: Net(rnn=nn.RNN(4, 64, batch_first=True), head=nn.Linear(64, 2)))
    long = ids("abc" * 100)
    assert (module(long) - copy.deepcopy(module).double()(long)).abs().max() > 0.1

    assert isinstance(wrap(module, "abc"), Recurrent)


def test_the_empty_string_is_judged_from_the_start_state():
    module = seeded(RECURRENT["trained_start"][0])
    model, expected = wrap(module, "abc"), module.head(module.h0[-1]).detach()

    assert_close(model.logits(["", "ab"])[:1], expected)
    assert_close(model.score_source([[]]), expected)


def test_score_source_runs_the_forward_pass():
    lengths = []

    def run(net, x):
        lengths.append(x.shape[1])
        return net.head(net.last(x))

    model = wrap(seeded(lambda: Net(run)), "abc")
    lengths.clear()
    model.score([[0, 1]])
    model.score_source([[0, 1, 2], [1], [2, 2, 2]])

    assert sorted(lengths) == [1, 3]


def test_a_black_box_says_why_and_what_it_does_with_the_empty_string():
    pooled = wrap(seeded(EXAMPLES["mean"][0]), "abc")
    bag_module = seeded(EXAMPLES["bag_of_symbols"][0])
    bag = wrap(bag_module, "abc")

    assert "no loop over the steps" in bag.assumptions[0]
    assert "no state was found" in pooled.info.why_not_recurrent.lower()
    assert not pooled.info.judges_empty
    assert pooled.logits([""]).argmax() == 0
    assert any("rejected by convention" in note for note in pooled.assumptions)
    assert bag.info.judges_empty
    assert_close(bag.logits([""])[0], bag_module.head.bias.detach())
    with pytest.raises(InputError, match="Traceable"):
        trace(bag, ["a"])


def test_a_sigmoid_on_another_output_does_not_make_the_first_a_probability():
    def run(net, x):
        mean = net.head(net.states(x)[:, 0])
        return mean / 100 + 0.5, mean.sigmoid()

    module = seeded(lambda: Net(run, nn.GRU(4, 3, batch_first=True, bidirectional=True)))

    assert_close(wrap(module, "abc").logits(["ab"]), module(torch.tensor([[0, 1]]))[0].detach())


def test_logits_that_happen_to_lie_between_0_and_1_are_not_taken_for_probabilities():
    module = seeded(
        lambda: Net(lambda net, x: net.head(net.states(x).mean(1)), head=nn.Linear(6, 1))
    )
    nn.init.constant_(module.head.weight, 0.01)
    nn.init.constant_(module.head.bias, 0.3)
    assert_logits(wrap(module, "abc"), module)


@pytest.mark.parametrize("name", ["gru", "mean"])
@pytest.mark.parametrize(
    ("alphabet", "options"),
    [
        ("<pad>,<s>,</s>,a,b,c", {}),
        ("[PAD],<BOS>,<EOS>,a,b,c", {}),
        ("_^$abc", {"pad": "_", "start": "^", "end": "$"}),
    ],
)
def test_start_and_end_tokens_frame_every_input(name, alphabet, options):
    module = seeded(lambda: Net(seeded(EXAMPLES[name][0]).run, symbols=6))
    model = wrap(module, alphabet, **options)

    def framed(word):
        return torch.cat([torch.tensor([[1]]), ids(word, 3).long(), torch.tensor([[2]])], 1)

    assert model.alphabet == ("a", "b", "c")
    assert_logits(model, module, encode=framed)
    assert_close(model.logits([""]), module(framed("")).detach())
    assert any("By its name" in note for note in model.assumptions) == (not options)
    check_contracts(model)


def test_tokens_that_the_forward_pass_adds_are_not_fed_twice():
    module = seeded(RECURRENT["frames_itself"][0])
    model = wrap(module, "a,b,c,<s>,</s>")

    assert isinstance(model, Recurrent)
    assert_logits(model, module)
    assert "The forward pass adds the start token itself." in model.assumptions


def test_an_added_end_token_is_seen_over_one_symbol_too():
    def run(net, x):
        return net.head(net.last(nn.functional.pad(x, (0, 1), value=1)))

    module = seeded(lambda: Net(run, symbols=2))
    model = wrap(module, "a,</s>")

    assert isinstance(model, Recurrent)
    assert_close(model.logits(["aa"]), module(ids("aa")).detach())


def test_a_conventional_token_can_be_switched_off():
    module = seeded(lambda: Net(symbols=4))
    assert_logits(wrap(module, "a,b,c,<s>", start=""), module)


def test_an_alphabet_may_leave_out_the_padding_row():
    module = seeded(lambda: Net(embed=nn.Embedding(4, 4, padding_idx=0)))
    assert_logits(wrap(module, "abc"), module, encode=lambda word: ids(word, 1))


@pytest.mark.parametrize("alphabet", ["<pad>,a,b", {"a": 1, "b": 2}])
def test_an_alphabet_with_room_for_padding_is_never_moved_up_to_fit(alphabet):
    with pytest.raises(InputError, match="covers 3 ids"):
        wrap(seeded(lambda: Net(embed=nn.Embedding(4, 4, padding_idx=0))), alphabet)


class Tagger(nn.Module):
    def __init__(self, kind=nn.GRU):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(3, 4), kind(4, 5, batch_first=True)
        self.head = nn.Linear(5, 4)

    def forward(self, x):
        return self.head(self.rnn(self.embed(x))[0])


@pytest.mark.parametrize("final", [lambda x: x, lambda x: x.softmax(-1)])
def test_positions_past_the_checked_length_come_from_the_module(monkeypatch, final):
    class GivesUp(Tagger):
        def forward(self, x):
            return final(super().forward(x) * (1 if x.shape[1] <= 100 else -1))

    monkeypatch.setattr(check, "_MOST_WORK", 1)  # As for a large layer.
    module, words = seeded(GivesUp), ["abc" * 40, "ab"]
    model = wrap(module, "abc")

    found = model.position_logits([model.vocabulary.encode(word) for word in words])
    for logits, word in zip(found, words, strict=True):
        assert_close(final(logits), module(ids(word))[0])


def test_a_subclass_of_our_own_layer_is_traced_as_torchs_is():
    class Own(GRU):
        def forward(self, x):
            return super().forward(x.tanh())

    module = seeded(lambda: Tagger(Own))
    model = wrap(module, "abc")

    expected = module.rnn(module.embed(ids(WORDS[-1])))[0]
    assert_close(trace(model, WORDS[-1:])["layer0.h"], expected)
    assert model.gate_sites


def test_a_custom_cell_knows_the_vectors_of_tokens_that_it_is_never_fed():
    class Cell(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.mix = nn.Embedding(4, 3), nn.Linear(5, 3)
            self.head = nn.Linear(5, 1)

        def initial(self, batch):
            return torch.zeros(batch, 5)

        def step(self, state, x):
            return (state + torch.cat([x * self.mix(state), x[:, :2]], 1)).tanh()

        def readout(self, state):
            return self.head(state)

    module = seeded(Cell)
    model = wrap(module, "<pad>,a,b,</s>", end="")

    assert model.info.origin == "custom cell"
    assert_close(model.embed_pad(), module.embed.weight[:1])
    assert_close(model.embed_end(), module.embed.weight[3:])


@pytest.mark.parametrize("build", [Net, OneHot, lambda: OneHot(inside=True)])
@pytest.mark.parametrize("alphabet", ["ab", "abcd"])
def test_an_alphabet_of_the_wrong_size_is_refused(build, alphabet):
    with pytest.raises(InputError, match=f"covers {len(alphabet)} ids, but .* has 3"):
        wrap(seeded(build), alphabet)


@pytest.mark.parametrize("build", [Net, lambda: OneHot(inside=True), EXAMPLES["mean"][0]])
def test_without_an_alphabet_text_is_refused_with_the_remedy(build):
    model = wrap(seeded(build))
    with pytest.raises(InputError, match="--alphabet"):
        model.logits(["a"])


def test_real_valued_inputs_need_no_alphabet():
    module = seeded(OneHot)
    model, values = wrap(module), torch.linspace(-2, 2, 12).reshape(4, 3)

    assert isinstance(model, Recurrent)
    assert_close(model.logits([values])[0], module(values[None]).detach())
    check_contracts(model, features=3)


def test_a_projected_lstm_has_a_state_of_two_sizes():
    model = wrap(
        seeded(lambda: Net(rnn=nn.LSTM(4, 8, proj_size=2, batch_first=True), head=nn.Linear(2, 2))),
        "abc",
    )
    x = model.embed(torch.tensor([0]))
    jacobian = torch.func.jacfwd(lambda state: model.step(state[None], x)[0])(model.initial(1)[0])

    assert dict(model.layout) == {"layer0.h": slice(0, 2), "layer0.c": slice(2, 10)}
    assert jacobian.shape == (10, 10)


@pytest.mark.parametrize(
    ("dtype", "slack"), [(torch.float64, 1e-10), (torch.float16, 0.02), (torch.bfloat16, 0.1)]
)
def test_other_precisions_work(dtype, slack):
    module = seeded(Net).to(dtype)
    model = wrap(module, "abc")

    assert isinstance(model, Recurrent)
    assert_logits(model, module, slack=slack)
    assert_close(model.score_source([[0, 1]]), module(ids("ab")).detach(), check_dtype=False)
    assert model.stepper().start.dtype == np.float32


def _fails_on_long_inputs(net, x):
    random.random(), np.random.rand(), torch.rand(1)
    if x.shape[1] > 100:
        raise KeyError("too long")
    return net.head(net.last(x))


@pytest.mark.parametrize("run", [None, _fails_on_long_inputs])
def test_a_module_in_train_mode_is_left_unchanged_even_when_it_raises(run):
    module = seeded(lambda: Net(run, lstm(num_layers=2, dropout=0.5), lock=threading.Lock()))
    module.embed.weight.requires_grad_(False)
    module.head.eval()
    module.cached = module(ids("ab"))  # A tensor with a history cannot be deep-copied.

    def snapshot():
        return (
            [(p.tolist(), p.requires_grad, p.grad) for p in module.parameters()],
            [(m.training, len(m._forward_hooks), sorted(vars(m))) for m in module.modules()],
            (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
            (torch.get_rng_state().tolist(), torch.is_grad_enabled()),
        )

    before = snapshot()
    model = wrap(module, "abc")
    model.score_source([[0, 1]])
    if run:
        with pytest.raises(InputError, match=r"KeyError: 'too long' \(test_wrap_modules.py, line"):
            model.logits(["a" * 101])

    assert snapshot() == before
    assert_logits(model, module)


def test_later_training_does_not_reach_the_model():
    module = seeded(Net)
    model = wrap(module, "abc")
    before = model.score_source([[0, 1]])
    nn.init.zeros_(module.head.weight)

    assert_close(model.score([[0, 1]]), before)
    assert torch.equal(model.score_source([[0, 1]]), before)


class NeedsMore(Net):
    def forward(self, x, temperature):
        return self.head(self.last(x)) / temperature


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Net(lambda net, x: net.head(net.last(x)) + random.random()), "two answers"),
        (lambda: Net(lambda net, x: 1 / 0), "ZeroDivisionError.*test_wrap_modules.py"),
        (lambda: Net(lambda net, x: "yes"), "returned 'yes'"),
        (lambda: nn.ModuleList([nn.Embedding(3, 4), gru()]), "neither a forward nor a step"),
        (NeedsMore, "needs 'temperature'"),
    ],
)
def test_a_module_that_cannot_be_scored_is_refused_with_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        wrap(seeded(build), "abc")


def test_weights_that_are_not_finite_are_named():
    module = seeded(Net)
    module.head.bias.data[0] = torch.nan
    with pytest.raises(InputError, match=r"'head\.bias'.*diverged"):
        wrap(module, "abc")


def test_wrappers_for_parallel_training_are_looked_through():
    module = seeded(Net)
    assert isinstance(wrap(nn.DataParallel(module), "abc"), Recurrent)


def test_a_model_is_returned_as_it_is():
    model = wrap(seeded(Net), "abc")
    assert wrap(model) is model


@pytest.mark.parametrize(
    ("thing", "message"), [(Net, "is a class"), (3, "cannot be wrapped"), ("a.pt", "nerode.load")]
)
def test_what_is_no_model_is_refused(thing, message):
    with pytest.raises(InputError, match=message):
        wrap(thing, "abc")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_copy_can_run_on_another_device():
    module = seeded(Net)
    logits = wrap(module, "abc", device="cuda").logits(["abc"])

    assert logits.is_cuda
    assert_close(logits.cpu(), module(ids("abc")).detach(), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "mask",
    [
        lambda h: h.bernoulli(0.25),
        lambda h: torch.bernoulli(h, p=0.25),
        lambda h: torch.bernoulli(torch.full_like(h, 0.25)),
    ],
)
def test_a_bernoulli_draw_is_held_at_its_probability(mask):
    module = seeded(lambda: Net(lambda net, x: net.head((h := net.last(x)) * mask(h))))
    expected = module.head(module.last(ids("abc")) / 4).detach()

    assert_close(wrap(module, "abc").logits(["abc"]), expected)


def test_noise_is_switched_off_only_in_the_thread_that_runs_the_module():
    elsewhere = []

    def run(net, x):
        thread = threading.Thread(target=lambda: elsewhere.append(np.random.normal()))
        thread.start()
        thread.join()
        return net.head(net.last(x)) + float(np.random.normal())

    own = np.random.normal
    model = wrap(seeded(lambda: Net(run)), "abc")

    assert any("noise is switched off" in note for note in model.assumptions)
    assert elsewhere
    assert all(elsewhere)
    assert np.random.normal is own


class WritesAfterReading(nn.Module):
    """As in a neural Turing machine, where it writes reaches the output only a step later."""

    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Embedding(3, 4), nn.Linear(4, 2)

    def forward(self, x):
        memory = place = torch.zeros(len(x), 4)
        for one in self.embed(x).unbind(1):
            read = (memory * one).tanh()
            place = (place + read + one).softmax(1)
            memory = memory * (1 - place) + place * one
        return self.out(read)


def test_a_part_of_the_state_that_only_later_outputs_show_is_found():
    module = seeded(WritesAfterReading)
    model = wrap(module, "abc")

    assert isinstance(model, Recurrent)
    assert {"state0", "state1"} <= set(model.layout)
    assert_logits(model, module)


class ClipsItsInput(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.out = nn.GRU(2, 4, batch_first=True), nn.Linear(4, 2)

    def forward(self, x):
        return self.out(self.rnn(x.clamp(-10, 10))[0][:, -1])


def test_a_clip_that_only_large_values_reach_is_kept():
    module = seeded(ClipsItsInput)
    x = 40 * torch.randn(3, 5, 2, generator=torch.Generator().manual_seed(0))

    model = wrap(module)

    assert isinstance(model, Recurrent)
    assert_close(model.logits(list(x)), module(x))


@pytest.mark.parametrize("alphabet", ["<pad>,<s>,</s>,a,b", "<pad>,<s>,a,b,</s>"])
def test_the_end_token_keeps_its_vector_beside_tokens_that_are_never_fed(alphabet):
    module = nn.ModuleDict(
        {"embed": nn.Embedding(5, 3), "rnn": nn.GRU(3, 4), "out": nn.Linear(4, 5)}
    )
    vector = module.embed.weight[[alphabet.split(",").index("</s>")]]

    model = wrap(module.state_dict(), alphabet, start="")

    assert_close(model.embed_end(), vector)
    assert_close(model.without_end().embed_end(), vector)
    assert wrap(module.state_dict(), alphabet, end="").embed_end() is None


def test_a_module_that_finds_lengths_from_zero_padding_keeps_its_answers():
    class Padded(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = nn.GRU(3, 5, batch_first=True), nn.Linear(5, 4)

        def forward(self, x):
            last = x.ne(0).any(-1).sum(1) - 1
            return self.head(self.rnn(x)[0][torch.arange(len(x)), last])

    torch.manual_seed(0)
    module, x = Padded(), torch.randn(3, 9, 3)
    x[:, 5:] = 0

    torch.testing.assert_close(wrap(module).score(list(x)), module(x).detach())


@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_tagger_that_changes_all_but_its_last_scores_keeps_its_tags(bidirectional):
    def run(net, x):
        scores = net.head(net.states(x))
        return scores + nn.functional.pad(scores[:, 1:], (0, 0, 0, 1))

    def build():
        rnn = nn.GRU(4, 6 // (1 + bidirectional), batch_first=True, bidirectional=bidirectional)
        return Net(run, rnn)

    module = seeded(build)

    (logits,) = wrap(module, "abc", task="tagger").position_logits([[0, 1, 2, 0]])

    assert_close(logits, module(ids("abca"))[0])
