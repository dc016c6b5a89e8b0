"""Memory and long streams, on systems whose answers are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
import small_networks as small
import torch
from known_dynamics import Map
from scipy.io import wavfile

import nerode
from nerode.dynamics import Dynamics, analyze
from nerode.dynamics.memory import measure_memory, run_streams
from nerode.dynamics.preparation import Setup
from nerode.dynamics.running import Runner
from nerode.dynamics.view.memory import findings
from nerode.report import report_of
from nerode.training.sample import sample_for


def setup_of(model):
    return Setup(Runner(model), sample_for(model, None, examples=64), None)


def test_a_delay_line_remembers_for_exactly_its_length():
    line = Map(lambda h, x: torch.cat([x[:, :1], h[:, :-1]], 1), 7, read=lambda h: h[:, -1:])

    found = measure_memory(setup_of(line))

    assert (found.horizon, found.warm_up) == (7, 6)
    assert not found.influence[:6].any()


def test_a_leak_remembers_until_it_has_decayed_to_a_twentieth():
    found = measure_memory(setup_of(Map(lambda h, x: 0.9 * h + x)))

    assert found.horizon == math.ceil(math.log(0.05) / math.log(0.9))
    assert found.warm_up == pytest.approx(found.horizon, abs=5)


@pytest.mark.parametrize(
    ("step", "horizon", "said"),
    [(lambda h, x: h + x, None, "still affects"), (lambda h, x: 0 * h, 0, "did not change")],
)
def test_no_horizon_is_claimed_for_an_integrator_or_a_constant(step, horizon, said):
    found = measure_memory(setup_of(Map(step)))

    assert found.horizon == horizon and said in next(findings(found, (), 0)).headline


@pytest.mark.parametrize(("gain", "holds"), [(2.0, True), (0.7, False)])
def test_a_latch_is_not_said_to_forget_by_itself(gain, holds):
    model = Map(lambda h, x: (gain * h + 2 * x).tanh())

    result = analyze(model)

    said = [it.headline for it in report_of(result).findings]
    assert result.memory.horizon
    assert any("until later inputs overwrite it" in it for it in said) == holds


def test_a_bounded_state_gets_no_advice_to_reset():
    streams = run_streams(setup_of(Map(lambda h, x: 0.9 * h + x)))

    (finding,) = findings(None, streams, 60)
    assert [it.growing for it in streams] == [(), ()] and streams[0].steps >= 5000
    assert not finding.adverse and "reset" not in finding.detail


def test_a_unit_that_only_noise_fills_is_named_with_its_effect(tmp_path):
    # The data alternate in sign, so only noise repeats a sign, which the second unit counts.
    def step(h, x):
        return torch.stack([x[:, 0], h[:, 1] + (h[:, 0] * x[:, 0] > 0)], 1)

    model = Map(step, 2, read=lambda h: h[:, :1] + h[:, 1:] / 1000)
    data = [torch.tensor([[1.0, 0], [-1, 0]] * 5)] * 20

    analyze(model, data, starts=2).save(tmp_path)

    result = Dynamics.load(tmp_path)
    repeated, noise = result.streams
    assert (repeated.growing, repeated.shift) == ((), 0)
    assert noise.growing == ("h[1]",) and noise.peaks[-1] == pytest.approx(500, rel=0.15)
    assert noise.shift == pytest.approx(0.5, rel=0.15) and noise.control == 0
    *_, finding = findings(result.memory, result.streams, 60)
    assert finding.adverse and "of noise" in finding.headline and "reset it" in finding.detail


def test_a_small_unit_that_grows_beside_a_large_one_does_not_open_the_report():
    def step(h, x):
        return torch.stack([30 + 0 * x[:, 0], h[:, 1] + 0.033], 1)

    model = Map(step, 2, read=lambda h: h[:, 1:])
    streams = run_streams(Setup(Runner(model), sample_for(model, torch.zeros(4, 10, 2)), None))

    (finding,) = findings(None, streams, 60)

    assert streams[0].growing == ("h[1]",) and "only from 30 to 33" in finding.headline
    assert not finding.adverse and finding.priority < 50


def test_the_cost_of_a_reset_is_measured():
    # The state counts steps, so a reset after an input of 10 lowers every output by 10.
    model = Map(lambda h, x: h + 1)
    streams = run_streams(Setup(Runner(model), sample_for(model, torch.zeros(4, 10, 1)), None))

    (finding,) = findings(None, streams, 60)

    assert "over the next 10 steps, each reset moves the outputs by 10 on" in finding.detail


def test_a_stream_that_a_limit_cut_short_does_not_clear_the_state():
    streams = run_streams(setup_of(Map(lambda h, x: h / 2 + x)))

    (finding,) = findings(None, [replace(it, steps=60) for it in streams], 60)

    assert finding.headline == "60 steps were too few to show whether the state grows."


def test_sileros_cells_grow_on_noise(shared_data):
    folder = shared_data / "checkpoints/silero_vad"
    samples = wavfile.read(folder / "test.wav")[1][: 512 * 24 + 64 + 16_000][16_000:] / 32768
    frames = np.lib.stride_tricks.sliding_window_view(samples, 576)[::512]
    model = nerode.load(folder / "silero_vad.onnx")

    _, noise = run_streams(Setup(Runner(model), sample_for(model, frames[None].copy()), None))

    assert noise.growing and noise.peaks[-1] > 3 * noise.usual_peak


@pytest.mark.parametrize("output", [None, 0])
def test_a_class_that_is_ruled_out_is_no_overflow(output, tmp_path):
    model = small.model(small.layer(), outputs=3)
    model.network.head[-1].bias.data[2] = -torch.inf

    found = analyze(model, examples=32, starts=8, output=output)

    assert found.memory is not None and np.isfinite(found.memory.influence).all()
    weights = found.attractor.logit.weights
    assert weights[2] == 0 and weights[0] == pytest.approx(-weights[1])
    assert found.attractor.logit.reader(model)(model.initial(1)).isfinite().all()
    assert report_of(found).findings
    found.save(tmp_path / "out")
    with pytest.raises(nerode.InputError, match="rules out the class '2'"):
        analyze(model, examples=32, starts=8, output=2)
