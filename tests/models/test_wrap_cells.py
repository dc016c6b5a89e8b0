from types import SimpleNamespace

import pytest
import torch
from contracts import check_contracts
from torch import nn
from torch.testing import assert_close
from user_models import seeded

from nerode import Edit, InputError, Recurrent, trace, wrap


class Leaky(nn.Module):
    """Has only `step`; `expected` is how the tests run it."""

    def __init__(self):
        super().__init__()
        self.table, self.mix, self.out = nn.Embedding(3, 4), nn.Linear(10, 6), nn.Linear(6, 2)

    def advance(self, h, x):
        return 0.5 * h + self.mix(torch.cat([x, h], -1)).tanh()

    def step(self, state, x):
        return self.advance(state, x)

    def first(self, batch):
        return torch.zeros(batch, 6)

    def expected(self, ids):
        h = self.first(len(ids))
        for x in self.table(ids).unbind(1):
            h = self.advance(h, x)
        return self.out(h)


class InputFirst(Leaky):
    def step(self, x, h):
        return self.advance(h, x)


class Nameless(Leaky):
    forward = Leaky.expected

    def step(self, one, other):
        return self.advance(other, one)


class EmbedsItself(Leaky):
    def step(self, token, hidden=None):
        hidden = self.advance(hidden, self.table(token))
        return self.out(hidden), hidden


class ForwardIsTheStep(Leaky):
    step = None

    def forward(self, token, hidden):
        hidden = self.advance(hidden, self.table(token))
        return self.out(hidden).log_softmax(1), hidden


class Declared(Leaky):
    def __init__(self):
        super().__init__()
        self.h0 = nn.Parameter(torch.zeros(6))

    def first(self, batch):
        return self.h0.expand(batch, -1)


class Complete(Leaky):
    def __init__(self):
        super().__init__()
        self.layout = {"fast": 2, "slow": 4}

    def first(self, batch):
        return torch.ones(batch, 6)

    initial = first

    def embed(self, ids):
        return 2 * self.table(ids)

    def step(self, state, x):
        return self.advance(state, x / 2)

    def readout(self, state):
        return self.out(state)


class Pair(nn.Module):
    """One-hot inputs and a tuple for a state."""

    def __init__(self):
        super().__init__()
        self.gates, self.head = nn.Linear(8, 10), nn.Sequential(nn.Dropout(), nn.Linear(5, 1))

    def step(self, x, state):
        h, c = state
        keep, new = self.gates(torch.cat([x, h], 1)).chunk(2, 1)
        c = keep.sigmoid() * c + new.tanh()
        return c.tanh(), c

    def expected(self, ids):
        state = (torch.zeros(len(ids), 5),) * 2
        for x in torch.eye(3)[ids].unbind(1):
            state = Pair.step(self, x, state)
        return self.head(state[0])


class Spread(Pair):
    def step(self, x, h, c):
        return super().step(x, (h, c))


class Inner(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(10, 6), nn.Linear(12, 6)])

    def initial(self, batch):
        return torch.full((2, batch, 6), 0.25)

    def step(self, x, state):
        lower = self.layers[0](torch.cat([x, state[0]], 1)).sin()
        return torch.stack([lower, self.layers[1](torch.cat([lower, state[1]], 1)).sigmoid()])


class Outer(nn.Module):
    """The cell is a part of the model, and its state has the batch on its second axis."""

    def __init__(self):
        super().__init__()
        self.table, self.cell = nn.Embedding(3, 4), Inner()
        self.hidden, self.out = nn.Linear(6, 3), nn.Linear(3, 2)

    def forward(self, ids):
        state = self.cell.initial(len(ids))
        for x in self.table(ids).unbind(1):
            state = self.cell.step(x, state)
        return self.out(self.hidden(state[-1]).tanh())

    expected = forward


def assert_answers(model, module):
    for ids in ([], [1], [2, 0, 1, 1, 0, 2] * 4):
        expected = module.eval().expected(torch.tensor([ids], dtype=torch.long)).detach()
        expected = expected.log_softmax(1) if isinstance(module, ForwardIsTheStep) else expected
        assert_close(model.score([ids]), expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        Leaky,
        InputFirst,
        Nameless,
        EmbedsItself,
        ForwardIsTheStep,
        Declared,
        Complete,
        Pair,
        Spread,
        Outer,
    ],
)
def test_a_custom_cell_needs_only_step(build):
    module = seeded(build)
    model = wrap(module, "abc")

    assert module.training
    assert isinstance(model, Recurrent), model.assumptions
    assert_answers(model, module)
    checked = any("It matches" in note for note in model.assumptions)
    assert checked == (build in (Nameless, Outer, ForwardIsTheStep))
    assert checked != any("checked against nothing" in note for note in model.assumptions)
    if build not in (EmbedsItself,):  # Ids have no derivative.
        check_contracts(model)


def test_the_parts_of_the_state_are_named():
    assert list(wrap(seeded(Complete), "abc").layout) == ["fast", "slow"]
    assert list(wrap(seeded(Pair), "abc").layout) == ["layer0.h", "layer0.c"]


def test_weights_that_play_no_part_are_named():
    module = seeded(Leaky)
    module.origin = nn.Parameter(torch.ones(6))

    with pytest.raises(InputError, match=r"No step or readout.*'origin'.*initial\(batch\)"):
        wrap(module, "abc")


def test_a_step_that_runs_in_two_ways_is_refused_until_one_is_shown():
    class Square(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.mix, self.out = nn.Embedding(3, 4), nn.Linear(4, 4), nn.Linear(4, 2)

        def step(self, one, other):
            return (self.mix(other) + one).tanh()

    with pytest.raises(InputError, match=r"more than one way.*the state, then the input"):
        wrap(seeded(Square), "abc")


def test_a_wiring_that_nothing_checks_opens_the_report():
    assert (
        "'head', and it reads layer0.h. That is assumed" in wrap(seeded(Pair), "abc").info.reading
    )
    assert wrap(seeded(Complete), "abc").info.reading is None
    assert wrap(seeded(Nameless), "abc").info.reading is None


def test_the_output_that_a_step_returns_is_its_answer():
    class Skips(Leaky):
        def step(self, x, h):
            h = self.advance(h, x)
            return self.out(h) + x[:, :2], h

    module, ids = seeded(Skips), torch.tensor([[2, 0, 1]])
    expected = module.expected(ids) + module.table(ids[:, -1])[:, :2]

    assert_close(wrap(module, "abc").logits(["cab"]), expected.detach())


def test_a_step_whose_own_first_state_is_not_zero_is_not_started_from_zero():
    class Ones(Leaky):
        def step(self, x, h=None):
            return self.advance(torch.ones(len(x), 6) if h is None else h, x)

    with pytest.raises(InputError, match="not zero"):
        wrap(seeded(Ones), "abc")


class Learned(nn.Module):
    """Torch's cells also run from None, but `expected` starts them from `h0` and `c0`."""

    def __init__(self, kind):
        super().__init__()
        self.table, self.cell, self.out = nn.Embedding(3, 4), kind(4, 6), nn.Linear(6, 2)
        self.h0 = nn.Parameter(torch.randn(6))
        self.c0 = nn.Parameter(torch.randn(6)) if kind is nn.LSTMCell else None

    def first(self, batch):
        h = self.h0.expand(batch, -1)
        return h if self.c0 is None else (h, self.c0.expand(batch, -1))

    def run(self, ids, state):
        for x in self.table(ids).unbind(1):
            state = self.cell(x, state)
        return self.out(state if self.c0 is None else state[0]), state

    def expected(self, ids):
        return self.run(ids, self.first(len(ids)))[0]


class LearnedStep(Learned):
    def step(self, x, state):
        return self.cell(x, state)


class LearnedDefault(Learned):
    def step(self, x, state=None):
        return self.cell(x, self.first(len(x)) if state is None else state)


class LearnedForwardStep(Learned):
    def forward(self, ids, state):
        return self.run(ids.reshape(len(ids), 1), state)


class LearnedForward(Learned):
    def forward(self, ids, state):
        return self.run(ids, state)


class LearnedAndSquashed(Learned):
    def first(self, batch):
        first = super().first(batch)
        return first.tanh() if self.c0 is None else (first[0].tanh(), first[1])

    def forward(self, ids, state):
        return self.run(ids, self.first(len(ids)) if state is None else state)


@pytest.mark.parametrize("kind", [nn.GRUCell, nn.LSTMCell])
@pytest.mark.parametrize(
    "build", [LearnedStep, LearnedDefault, LearnedForwardStep, LearnedForward, LearnedAndSquashed]
)
def test_a_cell_starts_from_its_learned_first_state(build, kind):
    module = seeded(lambda: build(kind))
    model = wrap(module, "abc")

    assert isinstance(model, Recurrent)
    for word, ids in (("b", [1]), ("cab", [2, 0, 1])):
        assert_close(model.logits([word]), module.expected(torch.tensor([ids])).detach())


class EmbeddedByItsCaller(nn.Module):
    """Joined to the state, a few ids have the width of one vector."""

    def __init__(self):
        super().__init__()
        self.table, self.mix, self.out = nn.Embedding(3, 4), nn.Linear(10, 6), nn.Linear(6, 2)

    def forward(self, x, h):
        h = self.mix(torch.cat([x, h], 1)).tanh()
        return self.out(h), h

    @torch.no_grad()
    def expected(self, ids):
        h = torch.zeros(len(ids), 6)
        for x in self.table(ids).unbind(1):
            y, h = self(x, h)
        return y


def test_a_step_that_is_given_vectors_is_not_read_as_taking_one_length():
    module = seeded(EmbeddedByItsCaller)
    model = wrap(module, "abc")

    assert isinstance(model, Recurrent)
    assert_close(model.logits(["cab"]), module.expected(torch.tensor([[2, 0, 1]])))


def test_a_step_whose_logits_lie_between_0_and_1_gives_no_probabilities():
    module = seeded(EmbeddedByItsCaller)
    module.out.weight.data *= 0.01
    module.out.bias.data.fill_(0.5)

    assert_close(wrap(module, "abc").logits(["cab"]), module.expected(torch.tensor([[2, 0, 1]])))


def test_a_forward_pass_that_is_one_step_does_not_take_positions_for_a_batch():
    class NextState(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.out = nn.GRUCell(3, 6), nn.Linear(6, 2)

        def forward(self, x, h):
            return self.cell(x, h)

    module, x = seeded(NextState), torch.eye(3)[[2, 0]]
    expected = module.out(module(x[1:], module(x[:1], None))).detach()

    assert_close(wrap(module, "abc").logits(["ca"]), expected)
    assert_close(wrap(module).logits([x]), expected)


def test_a_cell_reads_start_and_end_tokens():
    module = seeded(Leaky)
    model = wrap(module, "<s>,a,</s>")

    assert_close(model.logits(["aa"]), module.expected(torch.tensor([[0, 1, 1, 2]])).detach())
    check_contracts(model)


def test_a_cell_without_an_alphabet_reads_real_values():
    class Real(Pair):
        input_size = 3

    module = seeded(Real).eval()
    model = wrap(module)

    expected = module.expected(torch.tensor([[2, 0]])).detach()
    assert_close(model.logits([torch.eye(3)[[2, 0]]]), expected)
    check_contracts(model, features=3)


def test_a_plain_object_can_be_a_cell():
    parity = SimpleNamespace(
        initial=lambda batch: torch.ones(batch, 1),
        step=lambda state, x: state * (x[:, :1] - x[:, 1:]),
        readout=lambda state: state,
    )
    assert wrap(parity, "01").logits(["", "1", "101"]).flatten().tolist() == [1, -1, 1]


def test_a_step_that_disagrees_with_forward_is_not_trusted():
    class Stale(Nameless):
        def step(self, state, x):
            return 0.9 * self.advance(state, x)

    module = seeded(Stale)
    model = wrap(module, "abc")

    assert "tracing the loop" in model.assumptions[0]
    check_contracts(model)
    assert_answers(model, module)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cell: setattr(cell, "spare", nn.Linear(6, 2)), "'out', 'spare' could be it"),
        (lambda cell: delattr(cell, "out"), "readout"),
        (lambda cell: setattr(cell, "layout", {"h": 5}), "the state has 6 values"),
        (lambda cell: delattr(cell, "mix"), "AttributeError.*test_wrap_cells.py"),
        (lambda cell: setattr(cell, "table", nn.Embedding(7, 4)), "covers 3 ids"),
    ],
)
def test_a_cell_that_cannot_be_wired_says_what_it_lacks(change, message):
    module = seeded(Leaky)
    change(module)
    with pytest.raises(InputError, match=message):
        wrap(module, "abc")


class TorchStack(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.table, self.out = nn.Embedding(4, 3), nn.Linear(5, 2)
        self.rnn = kind(3, 5, 2, batch_first=True)

    def forward(self, ids):
        return self.out(self.rnn(self.table(ids))[0][:, -1])


class StackedByHand(nn.Module):
    """The weights of a `TorchStack` of GRUs or LSTMs, in a step of its own."""

    def __init__(self, source, fused=False):
        super().__init__()
        self.table, self.out, self.rnn, self.fused = source.table, source.out, source.rnn, fused
        self.parts = "hc" if isinstance(self.rnn, nn.LSTM) else "h"
        self.layout = {f"layer{depth}.{part}": 5 for depth in range(2) for part in self.parts}

    def step(self, state, x):
        if self.fused:
            h = state.unflatten(1, (2, 5)).transpose(0, 1).contiguous()
            return self.rnn(x[:, None], h)[1].transpose(0, 1).flatten(1)
        new = []
        for own, weights in zip(state.chunk(2, 1), self.rnn.all_weights, strict=True):
            if self.parts == "h":
                new += [x := torch.gru_cell(x, own, *weights)]
                continue
            (h, c), (w, u, b, d) = own.chunk(2, 1), weights
            i, f, g, o = (x @ w.T + b + h @ u.T + d).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            new += [x := o.sigmoid() * c.tanh(), c]
        return torch.cat(new, 1)

    def readout(self, state):
        return self.out(state.chunk(2, 1)[1][:, :5])


@pytest.mark.parametrize("on", ["both", "output", "recurrence"])
@pytest.mark.parametrize(
    ("kind", "sites"),
    [
        (nn.GRU, ["layer0.h"]),
        (nn.GRU, ["layer0.h", "layer1.h"]),
        (nn.LSTM, ["layer0.c"]),
        (nn.LSTM, ["layer0.h", "layer1.c"]),
    ],
)
def test_an_edit_in_a_stacked_custom_cell_equals_that_in_torchs_layers(kind, sites, on):
    source, words = seeded(lambda: TorchStack(kind)), ["abba", "b", ""]
    built_in, custom = (wrap(it, "<s>,a,b,</s>") for it in (source, StackedByHand(source)))
    edits = [Edit.clamp(site, [0, 3], 0.7, on=on) for site in sites]

    expected, found = (trace(it, words, edits=edits) for it in (built_in, custom))

    assert (built_in.info.origin, custom.info.origin) == ("network", "custom cell")
    assert_close(found.logits, expected.logits)
    assert_close(found["layer1.h"], expected["layer1.h"])


def test_an_edit_between_layers_that_run_out_of_sight_is_refused():
    custom = wrap(StackedByHand(seeded(lambda: TorchStack(nn.GRU)), fused=True), "<s>,a,b,</s>")

    with pytest.raises(InputError, match=r"layer0\.h cannot act inside"):
        trace(custom, ["ab"], edits=[Edit.clamp("layer0.h", [0])])


def test_options_for_a_finished_model_are_applied_or_refused():
    finished = wrap(seeded(Leaky), "abc")

    assert wrap(finished) is wrap(finished, "a,b,c") is finished
    assert_close(wrap(finished, tokenizer="words").logits(["a  b"]), finished.logits(["ab"]))
    assert finished.vocabulary.tokenizer == "chars"
    for options in ({"alphabet": "xyz"}, {"start": "a"}, {"returns": "logits"}, {"device": "cpu"}):
        with pytest.raises(InputError, match=f"--{next(iter(options))}.*already wrapped"):
            wrap(finished, **options)


class ActorCritic(Leaky):
    def __init__(self):
        super().__init__()
        self.value = nn.Linear(6, 1)

    def step(self, token, hidden):
        hidden = self.advance(hidden, self.table(token))
        return hidden, self.out(hidden), self.value(hidden)


class ForwardActorCritic(ActorCritic):
    step, forward = None, ActorCritic.step


@pytest.mark.parametrize("kind", [ActorCritic, ForwardActorCritic])
def test_the_first_output_beside_the_state_is_read_whatever_the_step_is_called(kind):
    module = seeded(kind)

    assert_close(wrap(module, "abc").logits(["abc"]), module.expected(torch.tensor([[0, 1, 2]])))


class Joined(nn.Module):
    """No weight has the width of its input."""

    def __init__(self):
        super().__init__()
        self.mix, self.out = nn.Linear(3 + 8, 8), nn.Linear(8, 2)

    def step(self, x, h):
        return self.mix(torch.cat([x, h], 1)).tanh()


class Sliced(Joined):
    def step(self, x, h):
        return super().step(x[:, -3:], h)


@pytest.mark.parametrize(("kind", "features"), [(Joined, None), (Joined, 3), (Sliced, 7)])
def test_a_step_gets_the_width_that_is_given_or_that_its_state_leaves(kind, features):
    module, h = seeded(kind), torch.zeros(1, 8)
    x = torch.randn(4, features or 3, generator=torch.Generator().manual_seed(0))
    for one in x:
        h = module.step(one[None], h)

    assert_close(wrap(module, features=features).logits([x]), module.out(h))


class ReadsItsInput(Leaky):
    def step(self, token, hidden):
        x = self.table(token)
        hidden = self.advance(hidden, x)
        return self.out(hidden) + x[:, :2], hidden


def test_a_cell_whose_output_needs_a_step_judges_the_empty_string_only_by_a_token():
    module = seeded(ReadsItsInput)
    ended = wrap(module, "a,b,<eos>")

    assert ended.info.judges_empty
    assert not ended.without_end().info.judges_empty
    assert not wrap(module, "abc").info.judges_empty


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.out = nn.Embedding(3, 4), nn.Linear(10, 2)
        self.rnn = nn.GRU(4, 5, batch_first=True, bidirectional=True)

    def forward(self, ids):
        return self.out(self.rnn(self.table(ids))[0].mean(1))


def test_edits_reach_the_end_token_of_the_empty_input():
    module = seeded(Pooled)
    model = wrap(module, "a,b,<eos>")
    edits = [Edit.clamp(site, range(5)) for site in model.output_sites]

    assert_close(trace(model, [""], edits=edits).logits[0], module.out.bias)
