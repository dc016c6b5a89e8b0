"""The findings and the section on memory and long streams."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from nerode.base import percent, plural, preview, written
from nerode.dynamics.arrays import distances
from nerode.dynamics.memory import FADED, LongStream, Memory
from nerode.dynamics.regimes import Condition
from nerode.report import GRAY, Block, Chart, Columns, Finding, Section

# Growth is bad news if it moves the outputs this much more than any carried state does.
_CLEARLY_MORE = 1.2
# A shorter stream, in typical inputs, cannot show that the state stays bounded.
_LONG_STREAM = 4
# Below this many times its usual size, the state as a whole has not grown.
_MUCH_LARGER = 3
_KINDS = {"data": "the data, repeated", "noise": "noise"}


def findings(
    memory: Memory | None,
    streams: Sequence[LongStream],
    priority: int,
    no_input: Condition | None = None,
) -> Iterator[Finding]:
    """States how long inputs matter, and whether the state needs resetting."""
    if memory and memory.horizon and no_input and _rests_apart(no_input, memory):
        yield Finding(
            f"The state holds its past until later inputs overwrite it, which takes about "
            f"{plural(memory.horizon, 'step')}.",
            f"{_warm_up(memory)} With the input held at {no_input.input}, different starts still "
            f"give different outputs after {no_input.steps:,} steps.",
            "memory",
            priority=priority,
        )
    elif memory is not None:
        yield Finding(_horizon(memory), _warm_up(memory), "memory", priority=priority)
    if streams:
        yield _stream(streams, priority)


def _rests_apart(found: Condition, memory: Memory) -> bool:
    """Tells a latch, whose horizon is the data's doing, from a memory that fades by itself."""
    outputs = found.resting_outputs
    return (
        outputs is not None and distances(outputs, outputs.mean(0)).mean() > FADED * memory.spread
    )


def _horizon(found: Memory) -> str:
    if found.horizon is None:
        return f"An input still affects the outputs {3 * len(found.influence) // 4:,} steps later."
    if not found.horizon:
        return "Changing the input at one step did not change the outputs."
    steps = plural(found.horizon, "step")
    if found.warm_up is None:  # A rare input, such as a cue, hardly moves the average.
        return f"A typical input affects the outputs for about {steps}, but the state keeps more."
    return f"An input affects the outputs for about {steps}."


def _warm_up(found: Memory) -> str:
    fresh = (
        f"{3 * len(found.disagreement) // 4:,} steps after a reset, the outputs still differ by "
        f"over {FADED:.0%} of their spread: within one stream, reset it as seldom as you can."
    )
    if found.warm_up is not None:
        fresh = (
            f"After a reset, allow {plural(found.warm_up, 'step')} of warm-up: the outputs then "
            f"agree with a carried state's, within {FADED:.0%} of their spread."
        )
    return f"That is on average, at over {FADED:.0%} of its peak effect. {fresh}"


def _stream(streams: Sequence[LongStream], priority: int) -> Finding:
    worst = max(streams, key=lambda it: (bool(it.growing), it.peaks[-1]))
    length, factor = f"{worst.steps:,} steps", worst.steps / worst.input_length
    times = f"That is {factor:.3g} times a typical input."
    if not worst.growing and factor < _LONG_STREAM:
        return Finding(f"{length} were too few to show whether the state grows.", times, "memory")
    if not worst.growing:
        headline = f"No unit kept growing over {length} of the data or of noise."
        return Finding(headline, times, "memory", priority=min(priority, 30))
    during = f"over {length} of {_KINDS[worst.kind]}"
    sizes = f"from {written(float(f'{worst.usual_peak:.3g}'))} to {written(float(worst.peaks[-1]))}"
    every = max(min(it.safe_steps or 0 for it in streams if it.growing), worst.input_length)
    then, advice, matters = (
        "The outputs then overflow.",
        f"To keep it in range, reset it every {every:,} steps.",
        True,
    )
    if worst.shift is not None:
        changed = worst.changed if worst.crossed is None else worst.crossed
        then = f"Reading the data after that {_effect(worst, worst.shift, changed)}."
    if worst.control is not None:
        cost = _effect(worst, worst.control, worst.control_changed)
        over = f" over the next {plural(worst.replayed, 'step')}" if worst.replayed else ""
        advice += f" Measured{over}, each reset {cost}."
        if worst.shift is not None and worst.shift <= _CLEARLY_MORE * worst.control:
            advice, matters = f"{advice} So far, the growth costs no more than that.", False
    detail = f"{times} Still growing: {preview(worst.growing, 3)}. {then} {advice}"
    if worst.shift is not None and worst.peaks[-1] < _MUCH_LARGER * worst.usual_peak:
        headline = f"Some units grow {during}, but the state's largest value goes only {sizes}."
        return Finding(headline, detail, "memory", priority=min(priority, 40 if matters else 30))
    headline = f"The state keeps growing: {during}, its largest value goes {sizes}."
    return Finding(headline, detail, "memory", matters, priority and (80 if matters else 55))


def _effect(stream: LongStream, shift: float, changed: float | None) -> str:
    moves = f"moves the outputs by {shift:.2g} on average"
    if changed is None:
        return moves
    if stream.crossed is None:
        return f"{moves}, and changes {percent(changed)} of the answers"
    return f"{moves}, and across 0.5 at {percent(changed)} of the steps"


def section(memory: Memory | None, streams: Sequence[LongStream]) -> Section | None:
    """Shows how differences fade, and how the state grows."""
    charts: list[Block] = [_fading(memory)] if memory else []
    charts += [_growth(streams)] if streams else []
    text = "The inputs are joined end to end into streams, which are read without a reset."
    return Section("memory", "Memory", [text, Columns(charts)]) if charts else None


def _fading(found: Memory) -> Chart:
    def draw(figure: Figure) -> None:
        axes, times = figure.subplots(), np.arange(len(found.influence)) + 1
        axes.plot(times, found.influence, label="one input changed")
        axes.plot(times, found.disagreement, "--", label="state reset")
        axes.set(xlabel="step", ylabel="mean shift of an output", xscale="log", ylim=(0, None))
        figure.legend(loc="outside upper center", ncols=2)

    caption = "Each change is made at step 1."
    return Chart("memory-fading", "How a change to the past fades", draw, caption=caption)


def _growth(streams: Sequence[LongStream]) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for it, style in zip(streams, ("-", "--"), strict=True):
            times = np.linspace(0, it.steps, len(it.peaks) + 1)[1:]
            axes.plot(times, it.peaks, style, label=it.kind)
        axes.axhline(streams[0].usual_peak, color=GRAY, ls=":", label="single inputs")
        axes.set(xlabel="step", ylabel="largest value in the state", ylim=(0, None))
        figure.legend(loc="outside upper center", ncols=3)

    return Chart("stream-growth", "The largest value in the state over long streams", draw)
