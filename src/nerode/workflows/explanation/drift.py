"""Why a network departs from its automaton: its hidden state drifts along a repeated loop.

This explains a departure that was found. `capacity` predicts one that has not been seen yet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from nerode.automata import DFA, final_states, state_path
from nerode.base import Context, repeat_count
from nerode.core import Floats, Recurrent, symbolic
from nerode.dynamics import arnoldi, decay_time, period_of
from nerode.models import jacobian_product
from nerode.search import IdWord, contradicts, oracle_for

_LONGEST_LOOP, _FEWEST_REPEATS = 12, 3
_MOVERS = 3


@dataclass(frozen=True)
class Drift:
    """A departure as prefix + loop * repeats + suffix, where the loop returns to its state.

    Attributes:
        state: The automaton's state before and after each loop.
        accepts: Its verdict, at any number of repeats.
        crossing: The fewest repeats at which the network gives the other verdict.
        length: The length of the word there.
        modulus: That of the eigenvalue that carries most of the drift, in the loop's Jacobian
            half-way to the crossing. Near 1, the drift neither dies away nor blows up.
        period: The repeats in which that mode turns once. None if it does not oscillate.
        timescale: The repeats in which it falls by a factor of e. None if it does not decay.
        neurons: Those that have moved most by the crossing.
        margins: After 0, 1, 2... repeats and the suffix. The network accepts above zero.
        distances: After as many repeats: how far the hidden state lies from that after one.
    """

    prefix: tuple[str, ...]
    loop: tuple[str, ...]
    suffix: tuple[str, ...]
    state: int
    accepts: bool
    crossing: int
    length: int
    modulus: float
    period: float | None
    timescale: float | None
    neurons: tuple[str, ...]
    margins: tuple[float, ...] = field(repr=False)
    distances: tuple[float, ...] = field(repr=False)


def trace_drift(
    model: Recurrent, dfa: DFA, departures: Sequence[Sequence[str]], context: Context
) -> Drift | None:
    """Explains the first departure that a repeated loop causes, if any does."""
    for departure in departures:
        word = tuple(symbolic(model).encode(departure))
        for start, period, times in _loops(dfa, word):
            context.check()
            parts = word[:start], word[start : start + period], word[start + period * times :]
            if drift := _follow(model, dfa, *parts, times, context):
                return drift
    return None


def _loops(dfa: DFA, word: IdWord) -> list[tuple[int, int, int]]:
    """Lists the start, period and count of the few repeated loops that cover most of a word."""
    states = state_path(dfa.transitions, word, dfa.initial)
    found = []
    for period in range(1, _LONGEST_LOOP + 1):
        start = 0
        while start + period * _FEWEST_REPEATS <= len(word):
            times = repeat_count(word, start, period)
            if times >= _FEWEST_REPEATS and states[start] == states[start + period]:
                found.append((start, period, times))
                start += period * (times - 1)
            start += 1
    return sorted(found, key=lambda loop: (-loop[1] * (loop[2] - 1), loop[1]))[:3]


def _follow(
    model: Recurrent,
    dfa: DFA,
    prefix: IdWord,
    loop: IdWord,
    suffix: IdWord,
    times: int,
    context: Context,
) -> Drift | None:
    oracle, spell = oracle_for(model, context), symbolic(model).decode
    path = [oracle.advance(oracle.start, prefix)]
    for _ in range(times + max(times // 2, 3)):
        path.append(oracle.advance(path[-1], loop))
    hidden = np.concatenate(path)
    margins = oracle.after(hidden, suffix)
    accepts = dfa.accepts(spell(prefix + suffix))
    wrong = contradicts(margins, np.array(accepts))
    crossing = int(wrong.argmax())
    if crossing < _FEWEST_REPEATS - 1 or not np.isfinite([*margins, *hidden.ravel()]).all():
        return None
    middle = crossing // 2
    value = _carrying_eigenvalue(model, hidden[middle], loop, hidden[middle + 1] - hidden[middle])
    moved = np.argsort(-np.abs(hidden[crossing] - hidden[1]), kind="stable")[:_MOVERS]
    return Drift(
        prefix=spell(prefix),
        loop=spell(loop),
        suffix=spell(suffix),
        state=int(final_states(dfa, [prefix])[0]),
        accepts=accepts,
        crossing=crossing,
        length=len(prefix) + crossing * len(loop) + len(suffix),
        modulus=abs(value),
        period=period_of(value),
        timescale=decay_time(abs(value)),
        neurons=tuple(model.layout.unit(int(unit)) for unit in moved),
        margins=tuple(margins.tolist()),
        distances=tuple(np.linalg.norm(hidden - hidden[1], axis=1).tolist()),
    )


@torch.no_grad()
def _carrying_eigenvalue(model: Recurrent, hidden: Floats, loop: IdWord, drift: Floats) -> complex:
    """Each loop multiplies the drift by its Jacobian, so the drift picks out the mode to blame."""
    state = torch.from_numpy(hidden[None]).to(model.initial(1))
    steps = []
    for symbol in loop:
        steps.append((state, model.embed(torch.tensor([symbol], device=state.device))))
        state = model.step(*steps[-1])

    def product(image: torch.Tensor) -> torch.Tensor:
        for step in steps:
            image = jacobian_product(model, *step, "state", image)
        return image

    start = torch.nn.functional.normalize(torch.from_numpy(drift[None]).to(state), dim=1)
    values, vectors = np.linalg.eig(arnoldi(product, start)[0])
    amplitudes = np.linalg.lstsq(vectors, np.eye(len(values), dtype=complex)[0], rcond=1e-8)[0]
    # Weighed by what is left after two more loops, since fast modes can hold large, opposed parts.
    return complex(values[np.argmax(np.abs(amplitudes * values**2))])
