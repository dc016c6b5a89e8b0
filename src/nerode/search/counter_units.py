"""The units that count: their value grows without bound, and that value decides verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nerode.core import Floats, Recurrent
from nerode.search.counting import FEWEST_STEPS, CountingPattern, symbol_steps
from nerode.search.oracle import WhiteBox
from nerode.search.words import IdWord

_PUMPS = 48
_LEAST_GROWTH = 0.05
_DISPLACEMENT = 4  # In steps of the count.
_LEAST_EFFECT = 0.01
_MOST_VARIATION = 0.25


@dataclass(frozen=True)
class CounterUnit:
    """A unit whose unbounded value decides verdicts.

    Attributes:
        unit: Its name, as in `layer0.c[5]`.
        increments: How much each symbol adds to it, in the middle of a count.
        effect: How far the margin moves when four steps are added to this unit alone, as a share
            of the gap between an accepted word's margin and a rejected one's.
        clamped_changes: The share of the pattern's words whose verdict changes when this unit
            is held at 0. A count that is spread over many units survives the loss of one.
    """

    unit: str
    increments: dict[str, float]
    effect: float
    clamped_changes: float


@dataclass(frozen=True)
class CounterUnits:
    """What the units of a network do.

    Attributes:
        counters: The strongest first.
        growing: The other units that grow without bound. They were not seen to count anything.
        clamped_changes: As for one counter, with all of them held at 0. None if there is none.
    """

    counters: tuple[CounterUnit, ...]
    growing: tuple[str, ...]
    clamped_changes: float | None


def find_counter_units(oracle: WhiteBox, patterns: Sequence[CountingPattern]) -> CounterUnits:
    """Finds the units behind the network's counting patterns. Without one, there is none."""
    model = oracle.model
    assert isinstance(model, Recurrent)
    loops = [(symbol,) for symbol in range(min(oracle.symbols, 64))]
    growing = {unit for loop in loops for unit in _growing(oracle, (), loop)}
    found: dict[int, CounterUnit] = {}
    for pattern in patterns:
        for unit, counter in _counters_on(oracle, pattern).items():
            found.setdefault(unit, counter)
    return CounterUnits(
        tuple(sorted(found.values(), key=lambda counter: -counter.effect)),
        tuple(model.layout.unit(unit) for unit in sorted(growing - found.keys())),
        _clamped_changes(oracle, patterns[0], [list(found)])[0] if found else None,
    )


def _counters_on(oracle: WhiteBox, pattern: CountingPattern) -> dict[int, CounterUnit]:
    model = oracle.model
    assert isinstance(model, Recurrent)
    n = pattern.typical
    risen = pattern.stem + pattern.rise * n
    # Each leg is a loop, the word before it, and how often it is read before the verdict turns.
    legs = [(pattern.rise, pattern.stem, n), (pattern.middle, risen, n)]
    legs = [leg for leg in legs if leg[0]]
    falls = min(int(pattern.slope * n), pattern.readable_falls(n, oracle.readable)[-1])
    legs.append((pattern.fall, pattern.top(n), falls))
    units = sorted({unit for loop, before, _ in legs for unit in _growing(oracle, before, loop)})
    if not units:
        return {}
    increments, variation = _increments(oracle, legs)
    size = np.abs(increments[[symbol for loop, _, _ in legs for symbol in loop]]).max(axis=0)
    steps = symbol_steps(oracle, pattern) or []
    used = {symbol for loop, _, _ in legs for symbol in loop}
    idle = [symbol for symbol, step in enumerate(steps) if not step and symbol not in used]
    # A unit that also runs on where the count stands still is a clock, and not this count.
    drift = np.abs(increments[idle]).max(axis=0) if idle else 0 * size
    steady = np.maximum(variation, drift) < _MOST_VARIATION * size
    effects = _effects(oracle, pattern, n, units, size)
    pairs = zip(units, effects, strict=True)
    chosen = {unit: effect for unit, effect in pairs if steady[unit] and effect >= _LEAST_EFFECT}
    changes = _clamped_changes(oracle, pattern, [[unit] for unit in chosen]) if chosen else []
    return {
        unit: CounterUnit(
            model.layout.unit(unit),
            dict(zip(model.alphabet, (_tidy(it) for it in increments[:, unit]), strict=True)),
            _tidy(effect),
            changed,
        )
        for (unit, effect), changed in zip(chosen.items(), changes, strict=True)
    }


def _growing(oracle: WhiteBox, before: IdWord, loop: IdWord) -> list[int]:
    """Lists the units that a repeated word keeps driving, past what any gate can give."""
    pumps = int(min(_PUMPS, (oracle.readable - len(before)) / len(loop)))
    if pumps < FEWEST_STEPS:
        return []
    states = _states(oracle, before + loop * pumps)[len(before) :: len(loop)]
    early, late = states[pumps // 4] - states[0], states[-1] - states[-1 - pumps // 4]
    driven = np.abs(late) > np.maximum(np.abs(early) / 4, _LEAST_GROWTH * (pumps // 4))
    return np.flatnonzero(driven & (np.abs(states[-1]) > 2)).tolist()


def _increments(
    oracle: WhiteBox, legs: Sequence[tuple[IdWord, IdWord, int]]
) -> tuple[Floats, Floats]:
    """Returns what each symbol adds to each unit, and how much that varies along the legs."""
    loop, before, times = legs[0]
    top = _states(oracle, before + loop * times)[-1:]
    # A symbol that is on no leg is read twice, since the first may also end a phase.
    once = oracle.expand(top)
    increments = oracle.step(once, np.arange(oracle.symbols, dtype=np.int32)) - once
    variation = np.zeros(top.shape[1], np.float32)
    for loop, before, times in reversed(legs):
        changes = np.diff(_states(oracle, before + loop * times)[len(before) :], axis=0)
        laps = changes.reshape(times, len(loop), -1)[times // 4 : times - times // 4]
        increments[list(loop)] = np.median(laps, axis=0)
        variation = np.maximum(variation, laps.sum(axis=1).std(axis=0))
    return increments, variation


def _effects(
    oracle: WhiteBox, pattern: CountingPattern, n: int, units: list[int], size: Floats
) -> list[float]:
    """Moves each unit further from zero, where a unit that is only read as on or off stays on."""
    cursors = np.repeat(_states(oracle, pattern.top(n))[-1:], 1 + len(units), axis=0)
    rows = np.arange(1, len(cursors))
    onward = oracle.advance(cursors[:1], pattern.fall[:1])[0]
    outward = np.sign(np.where(np.abs(cursors[0]) > size, cursors[0], onward))
    cursors[rows, units] += _DISPLACEMENT * (outward * size)[units]
    # A flag that is not yet set would be set by the push, so the first falls come before it.
    late = np.abs(cursors[0, units]) < 2 * size[units]
    cursors[rows[late]] = cursors[0]
    margins = []
    for m in pattern.readable_falls(n, oracle.readable):
        if m:
            cursors = oracle.advance(cursors, pattern.fall)
        if m == 3:
            at = rows[late], np.array(units)[late]
            cursors[at] += _DISPLACEMENT * np.sign(cursors[at]) * size[at[1]]
        margins.append(oracle.after(cursors, pattern.ending))
    table = np.array(margins)
    turns = np.flatnonzero(np.diff(table[:, 0] > 0))
    if not len(turns):  # The change of verdict lies past the longest input.
        return [0.0] * len(units)
    near = table[np.concatenate([turns, turns + 1])]
    return (np.abs(near[:, 1:] - near[:, :1]).max(axis=0) / np.ptp(near[:, 0])).tolist()


def _clamped_changes(
    oracle: WhiteBox, pattern: CountingPattern, groups: list[list[int]]
) -> list[float]:
    """Holds each group of units at 0, on the words at either side of each change of verdict.

    It masks the oracle's cursors, a row for each group. `Edit.clamp` needs a model with sites.
    """
    words: list[IdWord] = []
    for n in range(pattern.first + 1, min(pattern.reach, pattern.first + 10) + 1):
        row = [pattern.word(n, m) for m in pattern.readable_falls(n, oracle.readable)]
        words += [
            row[m + side] for m in np.flatnonzero(np.diff(oracle.verdicts(row))) for side in (0, 1)
        ]
    free = np.ones((len(groups), oracle.start.shape[1]), np.float32)
    for mask, units in zip(free, groups, strict=True):
        mask[units] = 0
    changed = np.zeros(len(groups))
    for word, verdict in zip(words, oracle.verdicts(words), strict=True):
        cursors = np.repeat(oracle.start, len(groups), axis=0)
        for symbol in word:
            cursors = oracle.advance(cursors, (symbol,)) * free
        changed += (oracle.answers(cursors) > 0) != verdict
    return (changed / len(words)).tolist()


def _states(oracle: WhiteBox, word: IdWord) -> Floats:
    """Returns the state after each prefix of a word, the empty one first."""
    states = [oracle.start]
    for symbol in word:
        states.append(oracle.advance(states[-1], (symbol,)))
    return np.concatenate(states)


def _tidy(value: float) -> float:
    return round(float(value), 4) + 0.0
