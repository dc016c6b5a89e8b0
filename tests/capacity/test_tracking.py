"""The syntactic monoid against brute force, the verdicts, and their constructions."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from small_networks import layer, model

import nerode
from nerode import DFA, capacity
from nerode.base import Context, Kind, Subject, Vocabulary
from nerode.capacity.chapter import plan
from nerode.capacity.horizon import predict_failure
from nerode.capacity.result import Against
from nerode.capacity.theory.monoid import representation, syntactic_monoid
from nerode.capacity.view.findings import findings
from nerode.capacity.view.tracking import tracking_findings
from nerode.data import resolve_language
from nerode.models import Architecture, Head, Network, as_model

NEGATIVE = {"negative_eigenvalues": True}
PARITY = DFA("ab", [[0, 1], [1, 0]], [0])


def monoid_of(name, **limit):
    return syntactic_monoid(resolve_language(name).dfa, Context(), **limit)


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("re:(ab)*", "star_free", 6),
        ("parity", "parity", 2),
        ("tomita5", "parity", 4),
        ("tomita6", "cycle", 3),
        ("symmetric4", "cycle", 24),
        ("dihedral30", "cycle", 60),
        ("alternating5", "not_solvable", 60),
    ],
)
def test_known_monoids(name, kind, size):
    found = monoid_of(name)

    assert (found.kind, found.size) == (kind, size)


def test_a_group_is_found_inside_a_monoid_and_a_limit_leaves_the_kind_open():
    s5_with_a_sink = DFA(
        "abc", [[1, 1, 5], [2, 0, 1], [3, 2, 2], [4, 3, 3], [0, 4, 4], [5] * 3], [0]
    )

    assert syntactic_monoid(s5_with_a_sink, Context()).kind == "not_solvable"
    assert monoid_of("re:(ab)*", most=5).kind is None


@settings(max_examples=40)
@given(st.lists(st.integers(0, 3), min_size=8, max_size=8), st.sets(st.integers(0, 3)))
def test_size_and_cycles_equal_those_of_matrix_products(targets, accepting):
    dfa = DFA("ab", np.reshape(targets, (4, 2)), accepting).minimize()
    identity = np.eye(dfa.size, dtype=int)
    matrices, size = {identity.tobytes(): identity}, 0
    while size < (size := len(matrices)):
        products = [it @ identity[to] for it in matrices.values() for to in dfa.table.T]
        matrices |= {it.tobytes(): it for it in products}
    returns = np.array(
        [
            [np.linalg.matrix_power(it, n).diagonal() for n in range(1, 5)]
            for it in matrices.values()
        ]
    )

    found = syntactic_monoid(dfa, Context())

    assert found.size == size
    assert {it.length for it in found.cycles} == set(returns.argmax(1).ravel() + 1) - {1}


@pytest.mark.parametrize(
    ("cell", "options", "language", "possible"),
    [
        ("mamba", {}, "parity", False),
        ("qrnn_fo", {}, "parity", False),
        ("deltanet", {}, "parity", False),
        ("deltanet", {"householders": 3}, "parity", None),
        ("deltanet", {}, "re:(abab)*", None),
        ("mamba", {}, "re:(abab)*", False),
        ("mamba", {}, "flipflop_language", True),
        ("mamba", NEGATIVE, "parity", True),
        ("mamba", NEGATIVE, "cyclic3", False),
        ("mamba", NEGATIVE, "cyclic4", None),
        ("deltanet", NEGATIVE, "cyclic5", True),
        ("deltanet", NEGATIVE, "symmetric3", None),
        ("deltanet", NEGATIVE | {"householders": 5}, "symmetric3", True),
        ("deltanet", NEGATIVE | {"householders": 2}, "alternating5", True),
        ("lru", {}, "parity", None),
        ("lru", {}, "alternating5", False),
        ("gru", {}, "alternating5", True),
        ("ctrnn", {}, "parity", None),
        ("gru", {}, "anbn", False),
        ("lstm", {}, "anbn", True),
        ("mamba", {}, "anbn", None),
    ],
)
def test_verdicts(cell, options, language, possible):
    result = capacity.analyze(cell, against=language, **options)

    assert result.possible is possible
    assert (result.tracking.verdict.source is None) == (possible is None)


@pytest.mark.parametrize(
    ("name", "needed"),
    [("tomita5", 1), ("cyclic7", 2), ("symmetric4", 2), ("alternating5", 2), ("symmetric5", 4)],
)
def test_few_reflections_move_the_states_of_a_group(name, needed):
    table = resolve_language(name).dfa.table
    most, parts = representation(table.T)

    assert most == needed
    assert len(np.unique(np.hstack(parts).round(5), axis=0)) == len(table)
    for points, targets in product(parts, table.T[:8]):
        moved, goal = points, points[targets]
        for _ in range(needed):
            gaps = moved - goal
            key = gaps[np.linalg.norm(gaps, axis=1).argmax(), :, None]
            if (length := np.linalg.norm(key)) > 1e-9:
                moved = moved - 2 * moved @ key @ key.T / length**2
        assert np.allclose(moved, goal)


@pytest.mark.parametrize("language", ["parity", "cyclic3", "symmetric3", "alternating5", "tomita3"])
def test_the_named_change_makes_it_possible(language):
    change = capacity.analyze("mamba", against=language).tracking.verdict.change.split()
    after = dict(zip(change, [*change[1:], None], strict=True))
    changed = capacity.analyze(
        after.get("--cell", "mamba"),
        against=language,
        negative_eigenvalues="--negative-eigenvalues" in after,
        householders=int(after.get("--householders", 0)) or None,
    )

    assert changed.possible


def test_a_trained_mamba_is_told_why_it_fails_and_what_to_change(tmp_path):
    mamba = model(layer("mamba", 2, options={"state_size": 2}))
    planned = plan(Subject(mamba, Kind.ACCEPTOR, PARITY, 60, None, None, None))
    result = capacity.analyze(mamba, **planned.options, measure="saturation")
    result.save(tmp_path / "out")
    first = max(findings(result), key=lambda finding: finding.priority)

    assert result.possible is False
    assert first.adverse and "--negative-eigenvalues" in first.headline
    assert 0 <= result.spectra[0].lowest < result.spectra[0].highest <= 1
    assert capacity.Capacity.load(tmp_path / "out").tracking == result.tracking


def test_the_verdict_reads_a_models_own_depth_and_options():
    def possible(*layers, against=PARITY):
        return capacity.analyze(model(*layers), against=against, measure="nothing").possible

    delta, three = layer("deltanet", options=NEGATIVE), DFA("ab", [[0, 1], [1, 2], [2, 0]], [0])

    assert possible(delta) is True
    assert (possible(delta, against=three), possible(delta, delta, against=three)) == (False, True)
    assert possible(layer("mamba"), layer("gru")) is None
    assert possible(layer("mamba", bidirectional=True)) is None
    with pytest.raises(nerode.InputError, match="describe a --cell"):
        capacity.analyze(model(delta), against=PARITY, negative_eigenvalues=True)


def blank(cell, width, **options):
    """A one-hot network of zeros, whose convolution passes on the current symbol's code."""
    layers = [layer(cell, width, options=options)]
    design = {"input": "one_hot", "input_size": width, "outputs": 1, "trained_initial": True}
    network = Network(Architecture(layers=layers, **design)).requires_grad_(False)
    for values in network.parameters():
        values.zero_()
    block = network.cells["layer0"]
    block.norm.weight.fill_((1 / width + 1e-5) ** 0.5), block.filter[-1].fill_(1)
    return network, block


def assert_recognizes(network, dfa):
    ids = torch.randint(len(dfa.alphabet), (4, 300), generator=torch.Generator().manual_seed(0))
    expected = resolve_language(dfa).label_prefixes(ids.numpy())[:, 1:]
    found = network.positions(ids, torch.full((4,), 300))[..., 0] > 0

    assert 0 < expected.mean() < 1
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("negative", [False, True])
def test_one_diagonal_value_keeps_sets_resets_and_flips_a_bit(negative):
    # The symbols keep, reset, set and, with negative eigenvalues, flip.
    dfa = DFA(
        "krsf"[: 3 + negative], [[0, 0, 1, 1][: 3 + negative], [1, 0, 1, 0][: 3 + negative]], [1]
    )
    network, block = blank("mingru", 4, negative_eigenvalues=negative)
    forget = 0 if negative else 40
    block.gate.weight[0] = torch.tensor([-40, forget, forget, 40])
    block.candidate.weight[0] = torch.tensor([0, -40, 1.5 if negative else 0.5, 0.5])
    block.out.weight[0, 0] = 10
    network.head[0].weight[0, 0], network.head[0].bias[0] = 1, -5

    assert_recognizes(network, dfa)


def test_one_layer_of_reflections_permutes_the_states():
    dfa = resolve_language("symmetric3").dfa
    size, factors = dfa.size, dfa.size - 1
    network, block = blank("deltanet", size, householders=factors, **NEGATIVE)
    vectors = block.expand.weight.view(1 + 2 * factors, size, size)
    block.beta.weight.fill_(-40)
    # SiLU gives 0.2 and -0.2 here, so a key is the difference of two states' codes.
    grid = torch.linspace(-1, 1, 2_000_001, dtype=torch.double)
    up, down = (grid[(torch.nn.functional.silu(grid) - it).abs().argmin()] for it in (0.2, -0.2))
    for symbol, targets in enumerate(dfa.table.T.tolist()):
        for factor, state in product(range(factors), range(size)):
            if targets[state] != state and block.beta.weight[factor, symbol] < 0:
                other = targets[state]
                vectors[1 + factor, [state, other], symbol] = torch.stack([up, down]).float()
                block.beta.weight[factor, symbol] = 40
                targets[state], targets[other] = targets[other], other
    vectors[0, 0] = 1
    # The first column holds 1 at the current state and -1 elsewhere, and the query reads state 0.
    block.initial_memory[0, :, 0] = 2 * torch.eye(size)[0] - 1
    block.head_norm.weight.fill_(1)
    block.out.weight[0, 0], network.head[0].weight[0, 0] = 10, 1

    assert_recognizes(network, dfa)


SEEN_A_B = DFA("ab", [[0, 1], [1, 1]], [1])


def leaky_latch(leak):
    """b sets a value to 1, and each a multiplies it by 1 - leak. Above 1/2 it accepts."""
    network, block = blank("mingru", 2)
    block.gate.weight[1] = torch.tensor([math.log(leak / (1 - leak)), 40])
    block.candidate.weight[1] = torch.tensor([-40, 0.5])
    block.out.weight[1, 1] = 1
    network.head[0].weight[0, 1], network.head[0].bias[0] = 1, -0.5
    return as_model(network, Vocabulary.of("ab"))


@pytest.mark.parametrize("leak", [1e-2, 1e-3])
def test_drift_predicts_when_a_leaking_value_crosses_the_threshold(leak):
    found = predict_failure(leaky_latch(leak), SEEN_A_B, Context(), patterns=4)
    crossing = 1 + math.ceil(math.log(0.5) / math.log(1 - leak))

    assert (found.prefix, found.loop, found.observed) == (("b",), ("a",), crossing)
    assert found.predicted == pytest.approx(crossing, rel=0.15)


def test_nothing_is_predicted_without_drift_or_after_an_early_error():
    steady, early = (predict_failure(leaky_latch(it), SEEN_A_B, Context(), 4) for it in (1e-9, 0.2))

    assert (steady.predicted, steady.observed) == (None, None)
    assert (early.predicted, early.observed) == (None, 5)


def test_an_error_that_only_our_copy_makes_is_not_observed():
    copied, right = leaky_latch(0.01), leaky_latch(1e-9)
    tested = as_model(copied.network, copied.vocabulary, source=right.score)

    found = predict_failure(tested, SEEN_A_B, Context(), patterns=4)

    assert found.predicted and found.observed is None


def test_a_prediction_is_confirmed_only_by_an_error_near_it(tmp_path):
    planned = plan(Subject(leaky_latch(0.01), Kind.ACCEPTOR, SEEN_A_B, 60, None, None, None))
    result = capacity.analyze(planned.model, **planned.options, measure="saturation")
    result.save(tmp_path / "out")

    def said(against=None, **changes):
        changed = replace(result, horizon=replace(result.horizon, **changes), against=against)
        return " ".join(it.headline for it in tracking_findings(changed) if "Drift" in it.headline)

    assert capacity.Capacity.load(tmp_path / "out").horizon == result.horizon
    assert "confirms that: it is first wrong at length 70" in said()
    assert "refutes that: it is first wrong at length 200" in said(observed=200)
    assert "refutes that: it is right up to" in said(observed=None)
    assert not said(predicted=None) and not said(predicted=None, observed=None)
    against = Against(name="", accuracy=(), errors=(), first_error_length=9, checked_up_to=8)
    assert "length 9 refutes" in said(against, predicted=None, observed=None)


@pytest.mark.parametrize(
    ("depth", "hidden", "language", "possible"),
    [
        (1, (), "anbn", False),
        (1, (4,), "anbn", True),
        (2, (), "anbn", True),
        (1, (4,), "anbn_prefix", False),
        (2, (), "anbn_prefix", None),
    ],
)
def test_what_a_qrnn_can_count_depends_on_its_depth_and_head(depth, hidden, language, possible):
    head = Head(hidden=hidden, activations=("relu",) * len(hidden))
    tested = model(*[layer("qrnn")] * depth, head=head)

    assert capacity.analyze(tested, against=language, measure="nothing").possible is possible
