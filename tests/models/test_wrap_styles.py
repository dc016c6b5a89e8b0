"""Other people's modules open with no glue, and give their own outputs."""

import pytest
import torch
from contracts import check_contracts
from module_styles import (
    RECURRENT_STYLES,
    TRACEABLE_STYLES,
    ConvolutionFirst,
    KnowledgeTracing,
    OneHotBuffer,
    ScanOnly,
    TutorialBiLSTM,
)
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close
from user_models import Net, gru, lstm, seeded

from nerode import Edit, InputError, Recurrent, Traceable, trace, wrap
from nerode.models import jacobian_product


@pytest.fixture(autouse=True)
def _short_checks(monkeypatch):
    monkeypatch.setattr("nerode.models.importers.torch.routes._CELL_STEPS", 20)


def stepped(model, x):
    state = model.initial(len(x))
    for column in x.unbind(1):
        state = model.step(state, column if model.info.features else model.embed(column))
    return model.readout(state)


@pytest.mark.parametrize("style", RECURRENT_STYLES + TRACEABLE_STYLES)
def test_a_module_opens_with_its_own_outputs_and_its_narrowest_state(style):
    module, generator = seeded(style), torch.Generator().manual_seed(1)
    model = wrap(module, None if style.features else "abc")
    x = torch.randint(3, (2, 40), generator=generator)
    if style.features:
        x = torch.randn(2, 40, style.features, generator=generator)
    for part in module.modules():
        part.training = False
    expected = module.expected(x).detach()

    assert isinstance(model, Traceable)
    assert_close(model.score(list(x) if style.features else x.tolist()), expected)
    assert isinstance(model, Recurrent) == (style in RECURRENT_STYLES)
    if isinstance(model, Recurrent):
        assert sum(model.layout.sites.values()) == style.state
        assert_close(stepped(model, x), expected, atol=1e-4, rtol=1e-4)
    assert any("noise is switched off" in it for it in model.assumptions) == hasattr(
        module, "noise"
    )
    check_contracts(model, features=style.features)


def _pooled(net, x):
    return net.head(net.states(x).mean(1))


@pytest.mark.parametrize(
    ("layer", "width"), [(lambda: lstm(num_layers=2, proj_size=3), 3), (lambda: gru(bias=False), 6)]
)
def test_edits_under_any_head_equal_those_in_our_own_layers(layer, width):
    plain, pooled = (
        seeded(lambda run=run: Net(run, layer(), nn.Linear(width, 2), symbols=4))
        for run in (None, _pooled)
    )
    models = [wrap(module, "<s>,a,b,c") for module in (plain, pooled)]

    assert [model.info.origin for model in models] == ["network", "module"]
    for on in ("both", "output", "recurrence"):
        edits = [Edit.clamp("layer0.h", [1], 0.7, on=on, positions=[1, 2])]
        ours, theirs = (trace(model, ["abcab", "c"], edits=edits) for model in models)
        assert_close(dict(theirs.activations), dict(ours.activations))


def test_an_edit_reaches_the_modules_own_head():
    module = seeded(TutorialBiLSTM)
    silenced = [Edit.clamp(f"layer1{way}.h", range(5)) for way in ("", "_reverse")]

    assert_close(trace(wrap(module, "abc"), ["abc"], edits=silenced).logits[0], module.fc.bias.data)


def test_a_layer_that_is_fed_backwards_is_traced_by_position():
    module = seeded(lambda: Net(lambda net, x: net.head(net.last(x.flip(1)))))
    expected = module.states(torch.tensor([[2, 1, 0, 0]])).flip(1).detach()

    assert_close(trace(wrap(module, "abc"), ["aabc"])["layer0.h"], expected)


def test_a_module_that_stops_reading_gives_its_own_class_at_any_length():
    for limit in (400, 2200):  # One is seen when it is opened, and the other is not.
        module = seeded(lambda limit=limit: Net(lambda net, x: net.head(net.last(x[:, :limit]))))
        model, ids = wrap(module, "abc"), [0] * limit + [1, 2, 1]

        assert_close(model.score([ids]), module(torch.tensor([ids])).detach())
        assert isinstance(model, Recurrent) == (limit == 2200)


def test_the_longest_input_that_forward_takes_is_found():
    def run(net, x):
        return net.head(net.rnn(net.embed(x) + 0 * net.places[torch.arange(x.shape[1])])[0][:, -1])

    model = wrap(seeded(lambda: Net(run, places=torch.zeros(50, 4))), "abc")

    assert model.info.max_length == 50
    with pytest.raises(InputError, match="IndexError"):
        model.logits(["a" * 2200])


def test_a_tagger_that_reads_both_ways_sees_the_whole_input_at_each_position():
    def run(net, x):
        return net.head(net.states(x)).cumsum(1)

    module = seeded(lambda: Net(run, gru(bidirectional=True), nn.Linear(12, 4)))
    (found,) = wrap(module, "abc").position_logits([[0, 1, 2]])

    assert_close(found, module(torch.tensor([[0, 1, 2]]))[0].detach())


def test_a_tagger_whose_last_output_has_no_memory_is_not_run_time_first():
    rnn = nn.RNN(4, 3, batch_first=True, bidirectional=True)
    module = seeded(lambda: Net(lambda net, x: net.head(net.states(x)), rnn))
    rnn.weight_hh_l0.data.zero_()

    (found,) = wrap(module, "abc").position_logits([[0, 1, 2]])

    assert_close(found, module(torch.tensor([[0, 1, 2]]))[0].detach())


def test_without_torchs_layers_the_sites_are_the_submodules_with_memory():
    assert list(wrap(seeded(ScanOnly), "abc").sites) == ["layers.0", "layers.1"]


def test_a_strided_layer_gives_each_position_its_step():
    module, x = seeded(ConvolutionFirst), torch.linspace(-1, 1, 12).reshape(6, 2)
    steps = module.gru(module.conv(x.T).relu().T)[0].detach()

    assert_close(trace(wrap(module), [x])["layer0.h"][0], steps.repeat_interleave(2, 0))


class _InParts(nn.Module):
    """Reads `size` steps a call, as truncated backpropagation does."""

    def __init__(self, size, carries=True):
        super().__init__()
        self.table, self.gru = nn.Embedding(3, 4), nn.GRU(4, 5, batch_first=True)
        self.norm, self.out = nn.LayerNorm(5), nn.Linear(5, 2)
        self.size, self.carries = size, carries

    def forward(self, ids):
        h, total = None, 0
        for part in self.table(ids).split(self.size, 1):
            h = self.gru(part, h if self.carries else None)[1]
            total = h[0] if self.carries else total + h[0]
        return self.out(self.norm(total))


@pytest.mark.parametrize("size", [1, 4, 9])
def test_a_layer_that_reads_its_input_in_parts_is_traced_and_edited_as_one(size):
    module, ids = seeded(lambda: _InParts(size)), torch.tensor([[2, 0, 1] * 4])
    model, states = wrap(module, "abc"), module.gru(module.table(ids))[0].detach()
    silenced = trace(model, ["cab" * 4], edits=[Edit.clamp("layer0.h", range(5))])

    assert_close(trace(model, ["cab" * 4])["layer0.h"], states)
    assert_close(trace(model, ["c"])["layer0.h"], states[:, :1])
    assert_close(silenced.logits[0], module.out(module.norm(torch.zeros(5))).detach())


def test_a_layer_that_starts_afresh_on_each_part_is_not_spread_over_the_input():
    model = wrap(seeded(lambda: _InParts(4, carries=False)), "abc")

    assert not any(site.startswith("layer") for site in getattr(model, "sites", ()))


class _StepsTwice(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.cell, self.out = nn.Embedding(3, 4), nn.GRUCell(4, 5), nn.Linear(5, 2)

    def states(self, ids, h=None):
        return torch.stack([h := self.cell(-x, self.cell(x, h)) for x in self.table(ids.T)], 1)

    def forward(self, ids):
        return self.out(self.states(ids)[:, -1])


def test_a_cell_that_steps_twice_a_position_shows_its_state_after_both():
    module = seeded(_StepsTwice)
    model, states = wrap(module, "abc"), module.states(torch.tensor([[2, 0, 1]])).detach()
    wiped = Edit("layer0.h", torch.zeros_like, positions=[1])
    afresh = module.states(torch.tensor([[1]])).detach()

    assert_close(trace(model, ["cab"])["layer0.h"], states)
    assert_close(
        trace(model, ["cab"], edits=[wiped])["layer0.h"],
        torch.cat([states[:, :1], 0 * afresh, afresh], 1),
    )


class _Prompted(nn.Module):
    """Reads learned vectors before and after its input."""

    def __init__(self, before, after, both):
        super().__init__()
        self.table, self.out = nn.Embedding(3, 4), nn.Linear(5 + 5 * both, 2)
        self.gru = nn.GRU(4, 5, 2, batch_first=True, bidirectional=both)
        self.head, self.tail = (nn.Parameter(torch.zeros(1, it, 4)) for it in (before, after))

    def states(self, ids):
        head, tail = (it.expand(len(ids), -1, -1) for it in (self.head, self.tail))
        return self.gru(torch.cat([head, self.table(ids), tail], 1))[0]

    def forward(self, ids):
        return self.out(self.states(ids).mean(1))


@pytest.mark.parametrize(
    ("before", "after", "both"), [(2, 0, False), (0, 1, False), (1, 3, False), (2, 1, True)]
)
def test_steps_before_and_after_the_input_belong_to_no_position(before, after, both):
    module = seeded(lambda: _Prompted(before, after, both))
    model, states = wrap(module, "abc"), module.states(torch.tensor([[2, 0, 1]])).detach()
    wiped = trace(model, ["cab"], edits=[Edit("layer1.h", torch.zeros_like, positions=[1])])

    assert_close(trace(model, ["cab"])["layer1.h"], states[:, before : before + 3, :5])
    assert wiped["layer1.h"][0].any(1).tolist() == [True, False, True]


class _Reversed(_InParts):
    def forward(self, ids):
        return self.out(self.gru(self.table(ids.flip(1)))[1][0])


def test_a_layer_that_is_fed_backwards_may_begin_with_the_end_token():
    module = seeded(lambda: _Reversed(1))
    states = module.gru(module.table(torch.tensor([[2, 1, 0, 0]])))[0].detach()

    assert_close(trace(wrap(module, "a,b,</s>"), ["aab"])["layer0.h"], states[:, 1:].flip(1))


class _LearnedPositions(nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.places = nn.Linear(3, 4), nn.Embedding(20, 4)
        self.gru, self.out = nn.GRU(4, 5, batch_first=True), nn.Linear(5, 2)

    def forward(self, x):
        return self.out(self.gru(self.read(x) + self.places(torch.arange(x.shape[1])))[1][0])


def test_a_module_with_a_table_of_positions_reads_real_values():
    module, x = seeded(_LearnedPositions), torch.linspace(-1, 1, 18).reshape(1, 6, 3)

    assert_close(wrap(module).logits(list(x)), module(x).detach())


_CACHED = {
    "Mamba2": {"state_size": 2, "num_heads": 2, "head_dim": 8, "n_groups": 1, "chunk_size": 16},
    "Rwkv": {"attention_hidden_size": 8, "intermediate_size": 8},
    "xLSTM": {"hidden_size": 128, "num_heads": 2, "num_blocks": 2, "chunk_size": 16},
}


@pytest.mark.parametrize("name", _CACHED)
def test_a_hugging_face_cache_is_a_state(name):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 3, "hidden_size": 8, "num_hidden_layers": 2} | _CACHED[name]
    config = getattr(transformers, f"{name}Config")(**sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = getattr(transformers, f"{name}ForCausalLM")(config).eval()
    model, ids = wrap(module, "abc"), torch.tensor([[0, 2, 1, 1, 2, 0, 1]])
    state, x = model.initial(1), model.embed(ids[:, 0])

    assert_close(stepped(model, ids), module(ids).logits[:, -1].detach(), atol=1e-4, rtol=1e-3)
    assert jacobian_product(model, state, x, "input", torch.ones_like(state), left=True).any()


class _LooksUp(nn.Module):
    """Makes one-hot vectors, or reads its embedding's weight as embedding dropout does."""

    def __init__(self, one_hot):
        super().__init__()
        self.table = None if one_hot else nn.Embedding(3, 3)
        self.cell, self.head = nn.Linear(7, 4), nn.Linear(4, 2)

    def vectors(self, ids):
        if self.table is None:
            return nn.functional.one_hot(ids, num_classes=3).float()
        return nn.functional.embedding(ids, self.table.weight)

    def forward(self, ids):
        h = torch.zeros(len(ids), 4)
        for x in self.vectors(ids).unbind(1):
            h = self.cell(torch.cat([x, h], 1)).tanh()
        return self.head(h)


@pytest.mark.parametrize("one_hot", [False, True])
def test_a_module_that_looks_up_its_own_vectors_has_an_input_jacobian(one_hot):
    torch.manual_seed(0)
    module, ids = _LooksUp(one_hot), torch.tensor([1])
    model = wrap(module, "abc")
    state, x = model.initial(1), model.embed(ids)
    h = module.cell(torch.cat([module.vectors(ids), state], 1)).tanh()

    found = jacobian_product(model, state, x, "input", torch.ones_like(state), left=True)

    assert_close(found, (1 - h**2) @ module.cell.weight[:, :3])


def _flattens(net, x):
    return net.head(net.states(x).flatten(1))


def _fixed_loop(net, x):
    return net.head(torch.stack([net.states(x)[:, at] for at in range(net.steps)]).sum(0))


@pytest.mark.parametrize(
    "build", [lambda: Net(_flattens, head=nn.Linear(54, 2)), lambda: Net(_fixed_loop, steps=9)]
)
def test_a_module_of_fixed_length_opens_at_that_length_only(build):
    module, ids = seeded(build), torch.arange(9)[None] % 3
    model = wrap(module, "abc")

    assert (model.info.min_length, model.info.max_length) == (9, 9)
    assert_close(trace(model, ["abc" * 3]).logits, module(ids).detach())
    assert_close(trace(model, ["abc" * 3])["layer0.h"], module.states(ids).detach())
    for word in ("ab", "abc" * 4):
        with pytest.raises(InputError, match="takes exactly 9"):
            model.logits([word])


def test_plain_layers_of_fixed_length_can_be_stepped():
    module = seeded(lambda: Net(lambda net, x: net.head(net.last(x.view(-1, net.rows))), rows=11))
    model, ids = wrap(module, "abc"), torch.arange(11)[None] % 3

    assert_close(stepped(model, ids), module(ids).detach())
    assert_close(model.score_source([[0, 1]]), module.head(module.last(ids[:, :2])).detach())


def test_the_number_of_features_can_be_declared():
    def run(net, x):
        return net.head(net.rnn(x[..., 90:94])[0][:, -1])

    module = seeded(lambda: Net(run, gru(4, 3, bidirectional=True), embed=None))
    x = torch.randn(1, 6, 97, generator=torch.Generator().manual_seed(0))

    assert_close(wrap(module, features=97).logits(list(x)), module(x).detach())
    with pytest.raises(InputError, match=r"--features.*reads 4"):
        wrap(module.state_dict(), features=97)


def test_a_convolution_sets_the_shortest_input():
    def run(net, x):
        return net.head(net.rnn(net.conv(net.embed(x).mT).mT)[0][:, -1])

    model = wrap(seeded(lambda: Net(run, conv=nn.Conv1d(4, 4, 9))), "abc")

    assert model.info.min_length == 9 == model.info.bounded(2)
    with pytest.raises(InputError, match="at least 9"):
        model.logits(["abc"])


def test_a_module_that_returns_its_tags_gives_those_classes():
    def run(net, x):
        scores = net.head(net.states(x))
        return scores.max(), scores.argmax(-1).tolist()

    module = seeded(lambda: Net(run, gru(4, 3, bidirectional=True), nn.Linear(6, 4)))
    ids = torch.tensor([[0, 1, 2, 2, 0, 1]])
    (found,) = wrap(module, "abc").position_logits(ids.tolist())

    assert found.shape == (6, 4) and [found.argmax(1).tolist()] == module(ids)[1]


def test_the_score_of_each_path_is_not_taken_for_a_logit():
    def run(net, x):
        best, tags = net.head(net.states(x)).max(-1)
        return best.sum(1), [list(path) for path in tags.numpy()]

    module = seeded(lambda: Net(run, gru(4, 3, bidirectional=True), nn.Linear(6, 4)))
    ids = torch.tensor([[0, 1, 2, 2, 0, 1]])
    (found,) = wrap(module, "abc").position_logits(ids.tolist())

    assert found.shape == (6, 4) and [found.argmax(1).tolist()] == module(ids)[1]


@pytest.mark.parametrize(
    "ordered",
    [lambda lengths: lengths.argsort(descending=True), lambda lengths: lengths.argsort().flip(0)],
)
def test_a_module_that_sorts_its_batch_gives_each_input_its_own_activations(ordered):
    def run(net, x):
        order = ordered((x >= 0).sum(1))
        return net.head(net.states(x[order])[order.argsort()].mean(1))

    module = seeded(lambda: Net(run))
    ids = torch.randint(3, (40, 6), generator=torch.Generator().manual_seed(0))
    words = ["".join("abc"[it] for it in row) for row in ids]

    assert_close(trace(wrap(module, "abc"), words)["layer0.h"], module.states(ids).detach())


def test_a_packed_batch_is_traced_in_its_own_order_and_in_one_call():
    rows = []

    def run(net, x):
        rows.append(len(x))
        packed = pack_padded_sequence(net.embed(x), (x >= 0).sum(1), True, enforce_sorted=False)
        return net.head(pad_packed_sequence(net.rnn(packed)[0])[0].mean(0))

    module = seeded(lambda: Net(run))
    ids = torch.randint(3, (40, 6), generator=torch.Generator().manual_seed(0))
    traced = trace(wrap(module, "abc"), ["".join("abc"[it] for it in row) for row in ids])

    assert_close(traced["layer0.h"], module.states(ids).detach())
    assert rows[-1] == 40


def test_a_fixed_first_state_is_not_cleared_by_a_call_that_fails():
    def run(net, x):
        return net.head(net.rnn(net.embed(x), net.hidden)[0][:, -1])

    module, ids = seeded(lambda: Net(run, gru())), torch.tensor([[0, 1]])
    module.hidden = torch.ones(1, 1, 6)

    assert_close(wrap(module, "abc").score(ids.tolist()), module(ids).detach())


class _OneTokenACall(nn.Module):
    """Has no batch axis, makes a first state that is not zero, and gives no gradients."""

    def __init__(self):
        super().__init__()
        self.table, self.out = nn.Embedding(3, 4), nn.Linear(4, 2)

    @torch.no_grad()
    def forward(self, token, state):
        peak = torch.full((4,), -1e30) if state is None else state
        peak = torch.maximum(peak - 0.3, self.table.weight[int(token)])
        return self.out(peak), peak


def test_code_for_one_token_at_a_time_is_stepped_from_its_own_first_state():
    module, state = seeded(_OneTokenACall), None
    for token in (2, 0, 1):
        expected, state = module(token, state)
    model = wrap(module, "abc")

    assert_close(stepped(model, torch.tensor([[2, 0, 1]]))[0], expected)
    assert not model.info.differentiable


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_question_and_its_answer_are_one_symbol(interleaved, monkeypatch):
    if interleaved:
        monkeypatch.setattr(KnowledgeTracing, "joined", lambda _, q, a: 2 * q + a)
    module = seeded(KnowledgeTracing)
    questions, answers = torch.tensor([[2], [0], [1], [2]]), torch.tensor([[0], [1], [1], [1]])

    model = wrap(module, "abcdef")

    (found,) = model.position_logits([module.joined(questions, answers)[:, 0].tolist()])
    assert isinstance(model, Recurrent)
    assert_close(found.sigmoid(), module(questions, answers)[:, 0].detach())


def test_a_second_argument_that_is_no_part_of_the_ids_is_not_made_up(monkeypatch):
    monkeypatch.setattr(KnowledgeTracing, "joined", lambda _, q, a: q * (a > 0))

    with pytest.raises(InputError, match="needs 'answers'"):
        wrap(seeded(KnowledgeTracing), "abcdef")


class _ViewsItsWindow(nn.Module):
    """As LSTNet. Its `view` also takes 36 values a step, and then returns a row for each step."""

    def __init__(self):
        super().__init__()
        self.window, self.conv, self.gru = 12, nn.Conv2d(1, 12, (3, 3)), nn.GRU(12, 16)
        self.out, self.highway = nn.Linear(16, 1), nn.Linear(4, 1)

    def forward(self, x):
        steps = self.conv(x.view(-1, 1, self.window, 3)).squeeze(3).permute(2, 0, 1)
        return self.out(self.gru(steps)[1][0]) + self.highway(x[:, -4:, 0])


def test_a_view_of_a_window_is_not_taken_for_one_wide_step():
    module, x = seeded(_ViewsItsWindow), torch.randn(3, 12, 3)

    model = wrap(module)

    assert isinstance(model, Traceable)
    assert (model.info.features, model.info.max_length) == (3, 12)
    assert_close(model.logits(list(x)), module(x).detach())


def test_one_hot_vectors_made_by_scatter_are_the_inputs_of_a_step():
    model = wrap(seeded(OneHotBuffer), "abc")
    x = model.embed(torch.tensor([1])).requires_grad_()

    (slopes,) = torch.autograd.grad(model.step(model.initial(1), x).sum(), x)

    assert x.tolist() == [[0, 1, 0]] and slopes.all()


class _PoolsAPaddedPair(nn.Module):
    """As TextRCNN: ids come with their lengths, padded to the width of the pooling."""

    def __init__(self):
        super().__init__()
        self.embedding, self.pool, self.out = nn.Embedding(4, 3), nn.MaxPool1d(12), nn.Linear(10, 3)
        self.lstm = nn.LSTM(3, 5, batch_first=True, bidirectional=True)

    def forward(self, pair):
        ids, _ = pair
        return self.out(self.pool(self.lstm(self.embedding(ids))[0].transpose(1, 2)).squeeze())


def test_a_module_that_takes_only_padded_inputs_reads_its_padding():
    module, ids = seeded(_PoolsAPaddedPair), torch.tensor([[0, 1, 2] + [3] * 9] * 2)

    model = wrap(module, "a,b,<unk>,<pad>")

    assert isinstance(model, Traceable) and model.info.min_length == 12
    found = model.logits([["a", "b", "z"] + ["<pad>"] * 9] * 2)
    assert_close(found, module((ids, None)).detach())


class _Packs(_PoolsAPaddedPair):
    def forward(self, ids, lengths):
        packed = pack_padded_sequence(self.embedding(ids), lengths, batch_first=True)
        return self.out(torch.cat([*self.lstm(packed)[1][0]], 1))


def test_padding_is_not_read_as_an_unknown_word():
    model = wrap(seeded(_Packs), "a,b,<unk>,<pad>")

    with pytest.raises(InputError, match="That is padding"):
        model.logits([["a", "<pad>"]])


def test_compiled_layers_that_read_backwards_do_not_vouch_for_the_empty_string():
    model = wrap(seeded(_Packs), "abcd")

    assert model.info.origin == "network" and not model.info.judges_empty


def test_a_width_that_is_not_found_is_asked_for_before_the_code_is_blamed():
    class Slices(nn.Module):
        def forward(self, x):
            return x[:, :, 300].cumsum(1)

    with pytest.raises(InputError, match=r"^No input that nerode tried fits Slices.*features"):
        wrap(Slices())


@pytest.mark.parametrize("packs", [False, True])
def test_the_pad_token_has_its_own_row_of_the_embedding(packs):
    def counting(net, x):
        packed = pack_padded_sequence(net.embed(x), (x != 0).sum(1), True, enforce_sorted=False)
        return net.head(net.rnn(packed)[1][0])

    module = seeded(lambda: Net(counting if packs else None))

    assert_close(wrap(module, "<pad>,a,b").embed_pad(), module.embed.weight[:1].detach())


def test_an_idle_edit_changes_no_position_of_a_model_with_an_end_token():
    module = seeded(
        lambda: Net(lambda net, x: net.head(net.norm(net.last(x))), norm=nn.LayerNorm(6))
    )
    model, idle = wrap(module, "</s>,a,b"), [Edit("layer0.h", lambda values: values)]
    own = module.head(module.norm(module.states(torch.tensor([[1, 2, 2]]))))[0].detach()

    for edits in ([], idle):
        assert_close(model.position_logits([[0, 1, 1]], edits)[0], own)


class SharedCell(Net):
    def __init__(self, in_turns):
        super().__init__(rnn=nn.GRUCell(4, 6), head=nn.Linear(12, 2))
        self.in_turns = in_turns

    def halves(self, ids):
        return self.both_ways(self.rnn, self.embed(ids))

    def both_ways(self, cell, x):
        steps = range(x.shape[1])
        calls = [(way, at) for way in (0, 1) for at in steps]
        states = [[x.new_zeros(len(x), 6)] for _ in (0, 1)]
        for way, at in sorted(calls, key=lambda it: it[1] * self.in_turns):
            states[way].append(cell(x[:, -1 - at if way else at], states[way][-1]))
        return torch.stack(states[0][1:], 1), torch.stack(states[1][:0:-1], 1)

    def forward(self, ids):
        ahead, back = self.halves(ids)
        return self.head(torch.cat([ahead[:, -1], back[:, 0]], 1))


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("in_turns", [False, True])
def test_a_cell_that_serves_both_directions_is_traced_as_two_layers(in_turns, framed):
    module = seeded(lambda: SharedCell(in_turns))
    module.embed = seeded(lambda: nn.Embedding(5, 4))
    model = wrap(module, "a,b,c,<s>,</s>" if framed else "abcde")
    ids, own = [0, 2, 1, 1, 0], slice(1, -1) if framed else slice(None)
    ahead, back = module.halves(torch.tensor([[3, *ids, 4] if framed else ids]))

    traced = trace(model, ["acbba"])

    assert_close(traced["layer0.h"], ahead[:, own].detach())
    assert_close(traced["layer1.h"], back[:, own].detach())
    assert [model.backward_units(f"layer{at}.h") for at in (0, 1)] == [0, 6]


def test_a_cell_that_reads_backwards_above_both_directions_has_its_positions():
    class Stacked(SharedCell):
        def __init__(self):
            super().__init__(False)
            self.upper = nn.GRUCell(12, 6)

        def halves(self, ids):
            return self.both_ways(self.upper, torch.cat(super().halves(ids), -1))

    module = seeded(Stacked)
    ahead, back = module.halves(torch.tensor([[0, 2, 1, 1, 0]]))

    traced = trace(wrap(module, "abc"), ["acbba"])

    assert_close(traced["layer2.h"], ahead.detach())
    assert_close(traced["layer3.h"], back.detach())
