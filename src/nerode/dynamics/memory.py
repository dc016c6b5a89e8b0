"""How long a network remembers, and what a very long stream does to its state.

Both need only steps. Streams are made by joining the inputs end to end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nerode.base import offsets_of
from nerode.core import answers_of, has_answer, walk
from nerode.dynamics.arrays import Array, array, distances
from nerode.dynamics.preparation import Setup
from nerode.dynamics.running import OVERFLOW
from nerode.models import gives_classes

FADED = 0.05
"""A difference has faded below this fraction of its peak, or of the outputs' spread."""

_WINDOWS, _FEWEST_WINDOWS, _WINDOW, _SHORTEST_WINDOW = 32, 4, 256, 24
_STREAM_FACTOR, _LONGEST_STREAM, _SHORTEST_STREAM = 100, 2**19, 256
# Growth that lasts this long needs no more evidence.
_LONG_ENOUGH = 2**16
_PIECES, _FEWEST_PIECES, _LONGEST_PIECE = 64, 4, 256
_REPLAYS, _LONGEST_REPLAY = 8, 2048
# Time is kept for this many steps of the streams for each step that is replayed.
_REPLAY_COST = 4
# A unit grows if it leaves the data's range, and gains this much after the first quarter of the
# stream. A random walk doubles in that time, and a bounded unit gains nothing.
_STILL_GROWING = 1.5
_NAMED_UNITS = 20
_KINDS = "data", "noise"


@dataclass(frozen=True, eq=False)
class Memory:
    """How long the past changes the outputs.

    Attributes:
        horizon: The steps for which a change to one step's input moves the outputs by over 5% of
            its peak effect. 0 if it has none, and None if it outlasts the window.
        warm_up: The steps until a fresh state agrees with a carried one, within 5% of `spread`.
            None if that takes longer than the window.
        spread: The mean absolute deviation of an output.
        reset_cost: How many answers a reset changes within the window. None without classes.
        influence: The mean shift of an output at each step of the window, after that change.
        disagreement: The same between the fresh and the carried state.
    """

    horizon: int | None
    warm_up: int | None
    spread: float
    reset_cost: float | None
    influence: Array = field(repr=False)
    disagreement: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class LongStream:
    """One long stream, read without a reset.

    Attributes:
        kind: `data`, the inputs over and over, or `noise`, with their mean and spread.
        steps: Its length, beside the `input_length` of a typical input.
        usual_peak: The largest absolute value in the state on inputs read one at a time.
        growing: The units that left that range and were still growing, the largest first.
        safe_steps: The steps for which no unit left that range. None if none grew.
        shift: The mean change of an output when inputs are then read, against a fresh state.
            None if the outputs overflow.
        changed: The fraction of those steps whose answer changes. None without classes.
        control: As `shift`, after one input in place of the stream. It is the cost of a reset.
        peaks: The largest absolute value so far, after each of some equal pieces of the stream.
        crossed: For one output between 0 and 1, the fraction of those steps where it crosses 0.5.
        replayed: How many steps of each input those figures are over.
        control_changed: As `changed` or `crossed`, for `control`.
    """

    kind: str
    steps: int
    input_length: int
    usual_peak: float
    growing: tuple[str, ...]
    safe_steps: int | None
    shift: float | None
    changed: float | None
    control: float | None
    peaks: Array = field(repr=False)
    crossed: float | None = None
    replayed: int | None = None
    control_changed: float | None = None


def measure_memory(setup: Setup) -> Memory | None:
    """Follows a carried state, a fresh one, and one that read another input at a single step."""
    rng, joined = setup.context.rng("memory"), torch.cat(setup.sample.inputs)
    count = setup.rows(_WINDOWS, _FEWEST_WINDOWS, readout=True)
    length = setup.scaled(_WINDOW, _SHORTEST_WINDOW)
    lead = min(_typical_length(setup), length)
    if (most := setup.model.info.bounded(lead + length)) < lead + length:
        if most < 2:
            return None
        lead, length = min(lead, most // 2), most - min(lead, most // 2)
    windows = _windows(joined, rng.integers(len(joined), size=count), lead + length)
    carried = setup.final_states(windows[:, :lead].unbind())
    read = torch.cat([windows[:, lead:]] * 3)
    read[2 * count :, 0] = joined[rng.integers(len(joined), size=count)]
    first = torch.cat([carried, setup.model.initial(count), carried])

    shifts, changes, spreads = [], [], []
    for plain, fresh, altered in _outputs(setup, first, read, 3):
        shifts.append([distances(it, plain).mean(dtype=float) for it in (altered, fresh)])
        changes.append((answers_of(fresh) != answers_of(plain)).mean())
        spreads.append(distances(plain, plain.mean(0)).mean(dtype=float))
    if not np.isfinite(shifts).all():
        return None
    (influence, disagreement), spread = np.array(shifts, np.float32).T, float(np.median(spreads))
    return Memory(
        horizon=_steps_above(influence, FADED * influence.max()),
        warm_up=_steps_above(disagreement, FADED * spread),
        spread=spread,
        reset_cost=float(np.sum(changes)) if gives_classes(setup.model) else None,
        influence=influence,
        disagreement=disagreement,
    )


def run_streams(setup: Setup) -> tuple[LongStream, ...]:
    """Reads the data over and over, and as much noise. A time limit makes the streams shorter."""
    joined, typical = torch.cat(setup.sample.inputs), _typical_length(setup)
    most = min(_STREAM_FACTOR * typical, setup.scaled(_LONGEST_STREAM, _SHORTEST_STREAM))
    piece, context = min(-(-most // _PIECES), _LONGEST_PIECE), setup.context
    longest_replay = min(typical, setup.scaled(_LONGEST_REPLAY, _SHORTEST_WINDOW))
    safe, rng = array(setup.safe_sizes()), context.rng("noise")
    mean, deviation = joined.float().mean(0), joined.float().std(0, correction=0)
    states, peaks = setup.model.initial(2), [np.zeros((2, setup.size), np.float32)]
    for steps in range(piece, most + piece, piece):
        data = _windows(joined, np.array([steps - piece]), piece)[0]
        if joined.ndim == 1:
            noise = joined[rng.integers(len(joined), size=piece)]
        else:
            noise = mean + deviation * torch.from_numpy(rng.standard_normal(data.shape)).to(data)
        walked = walk(setup.model, [data, noise], states, context=setup.context)
        path = torch.stack([it for _, it in walked])
        states, sizes = path[-1], path.abs().float().nan_to_num(OVERFLOW).clamp(max=OVERFLOW)
        peaks.append(np.maximum(peaks[-1], array(sizes.amax(0))))
        replayed = min(longest_replay, max(steps // _REPLAY_COST, 1))
        late = context.seconds_left < (_REPLAY_COST * replayed + piece) * context.elapsed / steps
        shown = steps >= _LONG_ENOUGH and _growing(peaks, safe).any()
        if len(peaks) > _FEWEST_PIECES and (late or shown):
            break

    shifts, changes, crossings = _replay(setup, joined, states, replayed)
    classes, found = gives_classes(setup.model), []
    for row, (kind, grows) in enumerate(zip(_KINDS, _growing(peaks, safe), strict=True)):
        reached, finite = np.stack([it[row] for it in peaks[1:]]), shifts[row] is not None
        units = [it for it in np.argsort(-reached[-1]).tolist() if grows[it]]
        outside = (reached > safe)[:, units].any(1)
        found.append(
            LongStream(
                kind=kind,
                steps=steps,
                input_length=typical,
                usual_peak=float(setup.visited.abs().max()),
                growing=tuple(map(setup.model.layout.unit, units[:_NAMED_UNITS])),
                safe_steps=piece * int(outside.argmax()) if units else None,
                shift=shifts[row],
                changed=changes[row] if classes and finite else None,
                control=shifts[2],
                peaks=reached.max(1),
                crossed=crossings[row] if crossings and finite else None,
                replayed=replayed,
                control_changed=changes[2] if classes else crossings[2] if crossings else None,
            )
        )
    return tuple(found)


def _growing(peaks: Sequence[Array], safe: Array) -> Array:
    """Marks the units of each stream that grow, given their largest values up to each piece."""
    rising = peaks[-1] >= np.minimum(_STILL_GROWING * peaks[len(peaks) // 4 + 1], OVERFLOW)
    return (peaks[-1] > safe) & rising


def _replay(
    setup: Setup, joined: Tensor, streamed: Tensor, length: int
) -> tuple[list[float | None], list[float], list[float] | None]:
    """Reads some inputs after each stream and after one input, and compares with a fresh state."""
    replayed = setup.sample.inputs[: setup.rows(_REPLAYS, 2, readout=True)]
    starts = offsets_of([len(it) for it in replayed])[:-1]
    windows = _windows(joined, starts, length)
    carried = setup.final_states(windows.roll(1, 0).unbind())
    after = streamed.repeat_interleave(len(starts), 0)
    first = torch.cat([setup.model.initial(len(starts)), after, carried])
    shifts, changes, crossings, like_chances = [], [], [], not gives_classes(setup.model)
    for fresh, *others in _outputs(setup, first, torch.cat([windows] * 4), 4):
        shifts.append([distances(it, fresh).mean(dtype=float) for it in others])
        changes.append([(answers_of(it) != answers_of(fresh)).mean() for it in others])
        crossings.append([((it > 0.5) != (fresh > 0.5)).mean() for it in others])
        like_chances &= fresh.shape[1] == 1 and bool((np.abs(fresh - 0.5) <= 0.5).all())
    means = [it if np.isfinite(it) else None for it in np.mean(shifts, 0).tolist()]
    crossed = np.mean(crossings, 0).tolist() if like_chances else None
    return means, np.mean(changes, 0).tolist(), crossed


def _outputs(setup: Setup, first: Tensor, read: Tensor, groups: int) -> Iterator[Array]:
    """Yields the (groups, rows, outputs) outputs after each step. Overflowed ones are NaN."""
    for _, states in walk(setup.model, read.unbind(), first, context=setup.context):
        outputs = setup.model.readout(states).float()
        ruled_out = outputs.isneginf() & has_answer(outputs, gives_classes(setup.model))[:, None]
        kept = ruled_out | (outputs.abs() < OVERFLOW)
        yield array(outputs.where(kept, torch.nan).unflatten(0, (groups, -1)))


def _windows(joined: Tensor, starts: Array, length: int) -> Tensor:
    return joined[(starts[:, None] + np.arange(length)) % len(joined)]


def _typical_length(setup: Setup) -> int:
    return int(np.median([len(it) for it in setup.sample.inputs if len(it)]))


def _steps_above(curve: Array, level: float) -> int | None:
    """Counts the steps until a curve stays down, if that leaves a quarter of it as evidence."""
    steps = int(np.flatnonzero(np.append(True, curve > level))[-1])
    return steps if 4 * steps <= 3 * len(curve) else None
