"""The exact automaton of a saturated network."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nerode.automata import DFA, UPDATES, WFA, CounterMachine, Machine
from nerode.base import Context, InputError
from nerode.capacity.saturated.network import Saturated, saturate
from nerode.capacity.settings import MACHINE_FILE, MAX_STATES, WFA_FILE
from nerode.core import Recurrent, Scorer, check_acceptor
from nerode.models import network_of
from nerode.search import to_margins

_VALUES_PER_STEP = 1 << 18  # Rows times state size: one call stays short, so that limits hold.
_MOST_ARCS = 10_000_000
_PROBE = 4.0  # A count that no update can set, so that keeping it and resetting it differ.
_UPDATE_NAMES = {effect: name for name, effect in UPDATES.items()}


class Reachable:
    """A breadth-first search of a network's states, over some symbols or all.

    It counts the states by length, and calls `step`, since the saturated ones must stay in float64
    to be exactly equal. With `resolution` it counts the soft network's in the same way, to compare.
    The learner `quantization` may only ask its oracle, which steps in float32 and counts queries.

    Attributes:
        states: Those found so far.
        table: For those that have been stepped, the number of each successor.
    """

    def __init__(
        self, model: Recurrent, symbols: Sequence[int] = (), resolution: float | None = None
    ) -> None:
        self._model, self._resolution = model, resolution
        self.symbols = list(symbols or range(len(model.alphabet)))
        self._numbers: dict[bytes, int] = {}
        self.states: list[Tensor] = []
        self.table: list[list[int]] = []
        self._number(model.initial(1))

    @property
    def complete(self) -> bool:
        """Whether every reachable state has been found."""
        return len(self.table) == len(self.states)

    @torch.no_grad()
    def counts(self, most: int, context: Context) -> Iterator[int]:
        """Yields how many states the words of up to 1, 2, ... symbols reach, up to `most`."""
        symbols = len(self.symbols)
        inputs = self._model.embed(torch.tensor(self.symbols, device=self.states[0].device))
        while not self.complete:
            frontier = torch.stack(self.states[len(self.table) :])
            rows = min(most, _VALUES_PER_STEP // frontier.shape[1])
            for block in frontier.split(max(1, rows // symbols)):
                context.check()
                states, x = block.repeat_interleave(symbols, 0), inputs.repeat(len(block), 1)
                found = self._number(self._after(states, x))
                if len(self.states) > most:
                    return
                self.table += np.reshape(found, (-1, symbols)).tolist()
            yield len(self.states)

    def cut(self, stepped: int, kept: int) -> None:
        """Ends the search with the first `kept` states. Those past `stepped` lead to themselves."""
        self.states = self.states[:kept]
        self.table[stepped:] = ([state] * len(self.symbols) for state in range(stepped, kept))

    def _after(self, states: Tensor, x: Tensor) -> Tensor:
        return self._model.step(states, x)

    def _number(self, states: Tensor) -> list[int]:
        keys = states if self._resolution is None else (states / self._resolution).round()
        found = []
        for row, key in enumerate((keys.detach().double() + 0.0).cpu().numpy()):  # Not -0.0.
            found.append(self._numbers.setdefault(key.tobytes(), len(self.states)))
            if found[-1] == len(self.states):
                self.states.append(states[row].clone())
        return found


def to_dfa(model: Scorer, *, max_states: int = MAX_STATES) -> DFA:
    """Returns the minimal DFA of the saturated network, which it equals on every input.

    Args:
        model: An acceptor. An Elman network or a GRU without ties has finitely many states.
        max_states: The most states to list, before minimization.

    Raises:
        InputError: If the network has no saturated limit, or that has more states.
    """
    return _dfa(_acceptor(model), max_states, Context())


def machines_of(
    model: Scorer, max_states: int, context: Context
) -> tuple[dict[str, Machine], list[str]]:
    """Returns the saturated network's automata by file name, and why a QRNN has no WFA."""
    hard = _acceptor(model)
    if not _is_one_qrnn(hard.soft):
        return {MACHINE_FILE: _dfa(hard, max_states, context)}, []
    machine = _counter_machine(hard, max_states, context)
    if machine.readout is None:
        why = "The head is not linear, so the machine has no output, and no WFA."
        return {MACHINE_FILE: machine}, [why]
    try:
        return {MACHINE_FILE: machine, WFA_FILE: machine.to_wfa()}, []
    except InputError:  # The machine is restricted and has a readout, so only the size can fail.
        return {MACHINE_FILE: machine}, ["The counter machine's WFA is too large to build."]


def _dfa(hard: Saturated, max_states: int, context: Context) -> DFA:
    search = _searched(Reachable(hard), max_states, hard.info.max_length, context)
    margins = margins_of(hard.readout(torch.stack(search.states)))
    return DFA(hard.alphabet, search.table, np.flatnonzero(margins > 0)).minimize()


def to_counter_machine(model: Scorer, *, max_states: int = MAX_STATES) -> CounterMachine:
    """Returns the counter machine of a saturated one-layer QRNN. Counter j is its cell c[j].

    With a linear head, the machine's readout is the network's margin. Otherwise it is an encoder.

    Args:
        model: A one-layer QRNN acceptor.
        max_states: The most states, of which there is about one for each window of symbols.

    Raises:
        InputError: If it is another network, has a tie, or needs more states.
    """
    return _counter_machine(_acceptor(model), max_states, Context())


def _counter_machine(hard: Saturated, max_states: int, context: Context) -> CounterMachine:
    if not _is_one_qrnn(hard.soft):
        raise InputError(
            "Only a one-layer QRNN converts to a counter machine. For a saturated Elman network "
            "or GRU, use to_dfa; for an LSTM, nerode.extract(model, method='counter')."
        )
    ties, h, c = hard.ties_seen, hard.layout["layer0.h"], hard.layout["layer0.c"]
    first = hard.initial(1)
    search = _searched(_Controls(hard), max_states, hard.info.max_length, context)
    controls, symbols = torch.stack(search.states), len(hard.alphabet)
    states = controls.repeat_interleave(symbols, 0)
    x = hard.embed(torch.arange(symbols, device=first.device)).repeat(len(controls), 1)
    add, probed = (hard.step(_filled(states, c, count), x)[:, c] for count in (0.0, _PROBE))
    if hard.ties_seen > ties or (first[:, c] != first[:, c].round()).any():
        raise InputError(
            "A pre-activation is exactly 0, or a cell starts at a fraction, so the saturated "
            "cells are not whole numbers and no counter machine has them. Nudge that weight."
        )
    effects = zip(((probed - add) / _PROBE).flatten().tolist(), add.flatten().tolist(), strict=True)
    updates = np.reshape([_UPDATE_NAMES[it] for it in effects], (len(controls), 1, symbols, -1))
    return CounterMachine(
        hard.alphabet,
        np.array(search.table)[:, None],
        updates,
        readout=_readout(hard, controls, h, c),
        start=first[0, c].long().tolist(),
    )


def to_wfa(model: Scorer, *, max_states: int = MAX_STATES, exact: bool = False) -> WFA:
    """Returns the WFA whose weight is the margin of a saturated one-layer QRNN with a linear head.

    It has a state for each state of `to_counter_machine`, times one more than there are cells.
    """
    machine = to_counter_machine(model, max_states=max_states)
    if machine.readout is None:
        raise InputError(
            "The head is not linear, so the margin need not be rational. Each cell is: use "
            "to_counter_machine(model).to_wfa(cell)."
        )
    return machine.to_wfa(exact=exact)


def _is_one_qrnn(model: Scorer) -> bool:
    layers = model.info.layers
    return len(layers) == 1 and layers[0].cell in ("qrnn", "qrnn_fo")


def margins_of(logits: Tensor) -> Any:
    """Reduces one or two logits to an array that is positive where the network accepts."""
    return to_margins(logits.detach().cpu().numpy())


class _Controls(Reachable):
    """Searches a QRNN's finite control: its window, with the output gate in the place of h."""

    def _after(self, states: Tensor, x: Tensor) -> Tensor:
        h, c = self._model.layout["layer0.h"], self._model.layout["layer0.c"]
        stepped = self._model.step(_filled(states, c, _PROBE), x)
        # Infinity marks c as no part of the control, and keeps the start a state of its own.
        return _filled(_filled(stepped, h, (stepped[:, h] != 0).double()), c, torch.inf)


def _readout(hard: Saturated, controls: Tensor, h: slice, c: slice) -> Any:
    """In each state of the control, a linear head's margin is affine in the cells."""
    network = network_of(hard.soft)
    assert network is not None
    if not network.architecture.head.is_linear:
        return None
    cells = c.stop - c.start
    margins = []
    for counts in torch.eye(cells + 1, cells).to(controls):
        states = _filled(_filled(controls, c, counts), h, controls[:, h] * counts)
        margins.append(margins_of(hard.readout(states)))
    readout = np.stack(margins, axis=1)
    readout[:, :-1] -= readout[:, -1:]
    readout[0] = [0] * cells + [margins_of(hard.readout(controls[:1]))[0]]
    return readout


def _filled(states: Tensor, part: slice, values: Tensor | float) -> Tensor:
    states = states.clone()
    states[:, part] = values
    return states


def _acceptor(model: Scorer) -> Saturated:
    hard = saturate(model)
    check_acceptor(hard, "Only an acceptor converts to an automaton.")
    return hard


def _searched(
    search: Reachable, max_states: int, longest: int | None, context: Context
) -> Reachable:
    """Lists all states or, if they are too many, those that an input of `longest` can reach."""
    max_states = min(max_states, _MOST_ARCS // len(search.symbols))
    sizes = [1, *search.counts(max_states, context)]
    if not search.complete and longest is not None and longest < len(sizes):
        search.cut(sizes[longest - 1], sizes[longest])
    if not search.complete:
        raise InputError(
            f"The saturated network reaches more than {max_states:,} states. Raise --max-states "
            f"(max_states in Python; states times symbols stop at {_MOST_ARCS:,}), "
            "unless it has cells that add up, as an LSTM's can without end."
        )
    return search
