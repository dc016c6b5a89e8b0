"""The links between analyses, on networks whose workings are known because they are set by hand."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from set_weights import recurrent_model

import nerode
from nerode import DFA
from nerode.base import Context, Kind, NotApplicable
from nerode.data.languages.regular import tomita
from nerode.workflows.explanation.drift import trace_drift
from nerode.workflows.explanation.state_map import map_states
from nerode.workflows.explanation.state_neurons import StateNeurons, find_state_neurons
from nerode.workflows.explanation.steps import all_steps
from nerode.workflows.explanation.view import links

HAS_A = DFA("ab", [[1, 0], [1, 1]], [1])


def elman(inputs, recurrence, bias, head, head_bias, nonlinearity):
    tensors = {
        "embed.weight": torch.eye(2),
        "rnn.weight_ih_l0": inputs,
        "rnn.weight_hh_l0": recurrence,
        "rnn.bias_ih_l0": bias,
        "rnn.bias_hh_l0": [0.0] * len(bias),
        "head.weight": [head],
        "head.bias": [head_bias],
    }
    weights = {name: torch.as_tensor(values) for name, values in tensors.items()}
    return nerode.wrap(weights, alphabet="a,b", nonlinearity=nonlinearity)


def forgetful(keep):
    """Unit 1 remembers an a, and fades by `keep` a step. Unit 0 fades faster, and is not read."""
    inputs, recurrence = (
        [[1.0, 0.0], [1.0, 0.0], [0.0, 0.0]],
        torch.diag(torch.tensor([0.2, keep, 0])),
    )
    return elman(inputs, recurrence, [0.0] * 3, [0.0, 1.0, 0.0], -0.1, "relu")


def latch():
    """Unit 2 latches on the first a. The others show the last symbol, and are not read."""
    inputs = [[2.0, -2.0], [-2.0, 2.0], [12.0, 0.0], [1.0, -1.0]]
    recurrence = torch.diag(torch.tensor([0.0, 0.0, 4.0, 0.0]))
    return elman(inputs, recurrence, [0.0, 0.0, -1.0, 0.0], [0.0, 0.0, 4.0, 0.0], -2.0, "tanh")


@pytest.mark.parametrize("keep", [0.8, 0.95])
def test_a_fading_memory_crosses_where_its_eigenvalue_says(keep):
    crossing = math.ceil(math.log(0.1) / math.log(keep))

    drift = trace_drift(forgetful(keep), HAS_A, ["a" + "b" * (crossing + 5)], Context())

    assert (drift.prefix, drift.loop, drift.suffix) == (("a",), ("b",), ())
    assert (drift.crossing, drift.length, drift.state) == (crossing, crossing + 1, 1)
    assert drift.modulus == pytest.approx(keep, abs=1e-5)
    assert drift.timescale == pytest.approx(-1 / math.log(keep), rel=1e-3)
    assert drift.neurons[0] == "layer0.h[1]"
    assert drift.margins[3] == pytest.approx(keep**3 - 0.1, abs=1e-5)


def test_a_departure_that_no_loop_causes_is_not_blamed_on_drift():
    nothing = DFA("ab", [[0, 0]], [])

    assert trace_drift(latch(), nothing, ["", "a", "abbbbbbb"], Context()) is None


def test_the_latch_is_the_one_neuron_that_steers_between_states():
    found = find_state_neurons(latch(), HAS_A, Context(seed=0))

    assert [one.neurons for one in found] == [("layer0.h[2]",)] * 2
    assert [(one.steered, one.untouched) for one in found] == [(1, 0)] * 2
    assert all(one.random < 1 for one in found)


def test_each_loop_of_the_latch_rests_on_a_stable_point():
    found = map_states(latch(), HAS_A, Context(seed=0))

    stable = {(rest.symbol, rest.acts_as) for rest in found.rests if rest.stability == "stable"}
    assert stable == {("a", 1), ("b", 0), ("b", 1)}
    assert (found.loops, found.loops_held) == (3, 3)


def test_a_fading_memory_has_no_fixed_point_for_the_loop_on_which_it_fades():
    found = map_states(forgetful(0.8), HAS_A, Context(seed=0))

    assert ("b", 1) not in {(rest.symbol, rest.acts_as) for rest in found.rests}
    assert found.loops_held < found.loops


def test_an_exact_network_is_steered_into_every_state():
    dfa = tomita(3).minimize()

    found = find_state_neurons(recurrent_model(dfa), dfa, Context(seed=1))

    assert [one.state for one in found] == list(range(dfa.size))
    assert min(one.steered for one in found) >= 0.9
    assert max(one.untouched for one in found) == 0


def test_neurons_that_do_not_steer_are_not_said_to_set_the_state():
    failed = [StateNeurons(state, ("h[0]",), 0.5, 0.5, 0.0) for state in (0, 1)]
    mixed = [failed[0], StateNeurons(1, ("h[0]", "h[1]"), 1.0, 0.5, 0.0)]

    assert links.state_neurons_finding(failed).headline.startswith("No neurons were found")
    assert "2 neurons" in links.state_neurons_finding(mixed).headline
    assert "1 of the 2 states" in links.state_neurons_finding(mixed).headline


@pytest.mark.parametrize(("left", "needed"), [(0.1, True), (0.6, False), (0.95, False)])
def test_modifiers_act_through_neurons_only_if_they_fail_without_them(left, needed):
    found = SimpleNamespace(neurons=["h[0]"], size=4, left=left, random=0.9)

    assert ("act through" in links.modifier_neurons_finding(found).headline) is needed


def test_modifiers_that_fail_without_any_neurons_are_not_said_to_keep_their_gain():
    found = SimpleNamespace(neurons=["h[0]"], size=4, left=0.1, random=0.05)

    assert "random neurons" in links.modifier_neurons_finding(found).headline


def test_states_that_overlap_are_not_called_clusters():
    found = replace(map_states(latch(), HAS_A, Context()), separation=0.6)

    assert "overlap" in links.state_map_finding(found).headline


def test_the_cause_of_a_departure_follows_the_finding_that_there_is_one():
    found = nerode.explain(forgetful(0.9), max_queries=100_000).findings

    evidence = [it.evidence for it in found]
    assert evidence.index("extraction-departures") < evidence.index("drift")


@pytest.mark.parametrize("name", ["state_map", "drift"])
def test_a_link_that_needs_derivatives_is_skipped_without_them(name):
    model = forgetful(0.9)
    model.info = model.info.replace(differentiable=False)
    (step,) = (it for it in all_steps() if it.name == name)
    extraction = SimpleNamespace(
        automaton=HAS_A, departures=[SimpleNamespace(symbols="a" + "b" * 40)]
    )
    work = step.prepare(SimpleNamespace(model=model, kind=Kind.ACCEPTOR))

    with pytest.raises(NotApplicable, match="derivatives"):
        work({"extraction": extraction}, Context())
