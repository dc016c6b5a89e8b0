"""An automaton's states within the cloud of hidden states, beside each symbol's fixed points."""

from dataclasses import dataclass, field

import numpy as np

from nerode.automata import DFA
from nerode.base import Context
from nerode.core import Floats, Recurrent
from nerode.dynamics import Components, Stability, Verdict, fixed_points
from nerode.search import WhiteBox, oracle_for
from nerode.workflows.explanation.state_sample import Suffixes, Visits, visit

Point = tuple[float, float]

MOST_SYMBOLS = 4
_MOST_POINTS, _MOST_STARTS, _SETTLING_STEPS, _SOLVER_STEPS = 1200, 24, 200, 40


@dataclass(frozen=True)
class Rest:
    """A hidden state that one symbol, read again and again, leaves where it is.

    Attributes:
        verdict: Whether it is fixed, or only slow.
        timescale: That of its slowest mode, in steps. None if that mode does not decay.
        acts_as: The automaton's state whose verdicts it gives on every suffix tried, if any.
    """

    symbol: str
    at: Point
    verdict: Verdict
    stability: Stability
    timescale: float | None
    acts_as: int | None


@dataclass(frozen=True)
class StateMap:
    """Hidden states in the plane that best keeps the automaton's states apart.

    Attributes:
        separation: The share of fresh hidden states that lie nearest to their own state's mean, in
            the whole space.
        explained: The share of the variance between those means that the plane shows.
        centres: Each state's mean.
        cloud: Some of each state's hidden states.
        symbols: Those whose maps were searched: one of each kind that the automaton tells apart.
        loops: How many times such a symbol leads from a state back to it.
        loops_held: How many of those have a stable fixed point that acts as that state.
    """

    separation: float
    explained: float
    centres: tuple[Point, ...] = field(repr=False)
    cloud: tuple[tuple[Point, ...], ...] = field(repr=False)
    symbols: tuple[str, ...]
    rests: tuple[Rest, ...] = field(repr=False)
    loops: int
    loops_held: int


def map_states(model: Recurrent, dfa: DFA, context: Context) -> StateMap:
    """Places a minimal automaton's states, and searches for fixed points from each."""
    oracle, rng = oracle_for(model, context), context.rng("state map")
    known, fresh = visit(oracle, dfa, rng), visit(oracle, dfa, rng)
    means = known.means(dfa.size)
    plane = _plane(known, means)
    distances = np.stack([np.square(fresh.hidden - mean).sum(1) for mean in means], 1)
    kinds = np.sort(np.unique(dfa.table, axis=1, return_index=True)[1])[:MOST_SYMBOLS]
    suffixes = Suffixes(oracle, dfa, rng)
    rests = [
        Rest(
            dfa.alphabet[symbol],
            _places(plane, state[None])[0],
            verdict,
            stability,
            timescale,
            suffixes.acts_as(state),
        )
        for symbol in kinds
        for state, verdict, stability, timescale in _rests(oracle, dfa, int(symbol), means, rng)
    ]
    loops = {(dfa.alphabet[a], q) for a in kinds for q in range(dfa.size) if dfa.table[q, a] == q}
    holding = Verdict.FIXED, Stability.STABLE
    held = {(it.symbol, it.acts_as) for it in rests if (it.verdict, it.stability) == holding}
    each, total = max(_MOST_POINTS // dfa.size, 1), float(means.var(0).sum())
    return StateMap(
        separation=float((distances.argmin(1) == fresh.states).mean()),
        explained=min(float(plane.project(means).var(0).sum()) / total, 1.0) if total else 1.0,
        centres=_places(plane, means),
        cloud=tuple(
            _places(plane, fresh.hidden[fresh.states == q][:each]) for q in range(dfa.size)
        ),
        symbols=tuple(dfa.alphabet[symbol] for symbol in kinds),
        rests=tuple(rests),
        loops=len(loops),
        loops_held=len(loops & held),
    )


def _rests(
    oracle: WhiteBox, dfa: DFA, symbol: int, means: Floats, rng: np.random.Generator
) -> list[tuple[Floats, Verdict, Stability, float | None]]:
    """Starts where a run of the symbol ends, at the means, and between those, where saddles lie."""
    looping = dfa.table[:, symbol] == np.arange(dfa.size)
    chosen = means[np.argsort(~looping, kind="stable")[: _MOST_STARTS // 3]]
    settled = oracle.advance(chosen, (symbol,) * _SETTLING_STEPS)
    between = (chosen + means[rng.integers(dfa.size, size=len(chosen))]) / 2
    starts = np.concatenate([settled[np.isfinite(settled).all(1)], chosen, between])
    found = fixed_points(
        oracle.model,
        starts,
        no_input=dfa.alphabet[symbol],
        max_steps=_SOLVER_STEPS,
        eigenvectors=0,
        context=oracle.context,
    )
    points = found.fixed or [one for one in found.points[:1] if one.verdict is Verdict.SLOW]
    return [(one.state, one.verdict, one.stability, one.timescale) for one in points]


def _plane(visits: Visits, means: Floats) -> Components:
    """The principal plane of the means. The cloud itself decides where they span less than one."""
    within = visits.hidden - means[visits.states]
    return Components.of(np.vstack([means, means.mean(0) + 0.01 * within / len(within) ** 0.5]), 2)


def _places(plane: Components, hidden: Floats) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in plane.project(hidden).astype(float).round(3).tolist())
