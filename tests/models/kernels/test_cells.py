"""Kernels that a cell brings with it."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from kernel_reference import assert_agree, compiled_nodes, random_tensors, unroll, with_gradients

from nerode.models.architecture import Layer
from nerode.models.cell_names import CELLS
from nerode.models.kernels.cell_kernel import CellKernel
from nerode.models.kernels.loops import record_width
from nerode.models.kernels.sequence import run_layer
from nerode.models.kernels.simd.formula import trace


def step(gates, old):
    """A cell that nerode does not have: h, its running mean, and the h before."""
    h, mean, before = old
    new = (gates[0] + mean - before).tanh()
    return new, 0.5 * (mean + new), h


OUTSIDE = CellKernel(1, 3, step)


def test_an_outside_cell_of_three_parts_runs_compiled_with_the_gradients_of_autograd():
    lengths = [4, 0, 2]
    inputs = random_tensors(0, (3, 4, 2), (19, 2), (19, 19), *[(3, 19)] * 3, scale=0.3)
    x, weight_ih, weight_hh, *state = inputs

    def advance(x, old):
        new = step([x @ weight_ih.double().T + old[0] @ weight_hh.double().T], old)
        return new[0], new

    weights = weight_ih, weight_hh, None, None
    outputs, final = run_layer(OUTSIDE, x, torch.tensor(lengths), tuple(state), *weights)
    expected, expected_final = unroll(advance, x, lengths, state, False)
    assert compiled_nodes(outputs) == 1
    assert_agree(
        with_gradients([outputs, *final], inputs),
        with_gradients([expected, *expected_final], inputs),
    )


def test_equations_that_return_too_few_values_are_refused():
    with pytest.raises(ValueError, match="3 state parts returned 2"):
        trace(replace(OUTSIDE, step=lambda gates, old: step(gates, old)[:2]))


@pytest.mark.parametrize(
    ("cell", "kept"),
    [
        ("rnn_tanh", "old_h h"),
        ("rnn_relu", "old_h h"),
        ("gru", "old_h r z n h_n"),
        ("lstm", "old_h old_c i f g o tanh_c"),
    ],
)
def test_a_step_records_only_what_its_derivative_reads(cell, kept):
    assert record_width(trace(CELLS[cell].kernel).key, 1, False) == len(kept.split())


CACHED = """
import sys, numpy as np
from nerode.models.kernels import stepper
from nerode.models.kernels.cell_kernel import CellKernel

def run(leak):
    def step(gates, old):
        return (leak * old[0] + gates[0],)

    kernel = CellKernel(1, 1, step)
    zeros = np.zeros((1, 1))
    layers = [stepper.LayerWeights(zeros, zeros)]
    built = stepper.CompiledStepper(kernel, layers, zeros, np.ones(1), stepper.LinearHead(zeros))
    print(built.step(built.start[None], [0]).item(), len(stepper._loop(kernel).stats.cache_hits))

for leak in sys.argv[1:]:
    run(float(leak))
"""


def test_compiled_code_is_reused_until_the_equations_change(tmp_path):
    def run(*leaks):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", CACHED, *leaks]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    assert run("0.5") == ["0.5 0"]
    assert run("0.5", "0.25") == ["0.5 1", "0.25 0"]


@pytest.mark.parametrize(
    ("options", "reverse"),
    [
        ({"cell": "stack"}, False),
        ({"cell": "stack", "bias": False, "hidden": 70}, True),
        ({"cell": "tape"}, False),
        ({"cell": "tape", "jump": 3}, True),
    ],
    ids=str,
)
def test_a_compiled_memory_has_the_first_and_second_derivatives_of_its_steps(options, reverse):
    layer = Layer(**{"hidden": 5, "memory_size": 7, "memory_width": 3} | options)
    cell, lengths = CELLS[layer.cell].build(layer, 2), torch.tensor([4, 0, 2, 3, 4])
    with torch.no_grad():
        cell.initialize(torch.Generator().manual_seed(0))
    x, *state = random_tensors(0, (5, 4, 2), (5, layer.hidden), (5, 21))
    inputs = [x, *state, *cell.parameters()]

    def derivatives(run):
        outputs, final = run(x, lengths, cell.bind(tuple(state), lengths), reverse)
        loss = outputs.sin().sum() + final[0].sin().sum() + final[1].sin().sum()
        first = torch.autograd.grad(loss, inputs, retain_graph=True)
        again = torch.autograd.grad(loss, inputs, create_graph=True)
        with torch.no_grad():
            unrecorded, last = run(x, lengths, cell.bind(tuple(state), lengths), reverse)
        return [outputs, unrecorded, *last[:2], *first, *with_gradients(again, inputs)]

    assert_agree(derivatives(cell.run), derivatives(cell.run_steps))
