"""Weighted automata and counter machines as labelled graphs, for DOT files and for pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from nerode.automata._counter import CounterMachine
from nerode.automata._dot import VERSION, VERSION_ATTRIBUTE, quote_label
from nerode.automata._wfa import WFA

Lister = Callable[[Sequence[str]], str]
"""Writes the symbols that share an arc."""


@dataclass(frozen=True)
class Graph:
    """What to draw. Each label is a list of lines.

    Attributes:
        ringed: The states in which a word can be accepted, or has a final weight.
        starts: The label of the arrow into each start state.
    """

    states: list[list[str]]
    ringed: frozenset[int]
    starts: dict[int, str]
    arcs: dict[tuple[int, int], list[str]]


def graph_of(machine: WFA | CounterMachine, listed: Lister = ", ".join) -> Graph:
    """Labels a machine's states and arcs."""
    return _weighted(machine, listed) if isinstance(machine, WFA) else _counting(machine, listed)


def graph_dot(graph: Graph, style: str = "") -> str:
    """Writes DOT, for Graphviz to draw."""
    lines = [f"{VERSION_ATTRIBUTE}={VERSION}", "rankdir=LR", *style.strip().splitlines()]
    for state, label in enumerate(graph.states):
        rings = 1 + (state in graph.ringed)
        lines.append(f"s{state} [label={_lines(label)}, peripheries={rings}]")
    for state, text in graph.starts.items():
        lines.append(f'start{state} [label="", shape=none, width=0, height=0]')
        lines.append(f"start{state} -> s{state} [label={quote_label(text)}]")
    for (source, target), label in graph.arcs.items():
        lines.append(f"s{source} -> s{target} [label={_lines(label)}]")
    return "digraph machine {\n" + "".join(f"{line};\n" for line in lines) + "}\n"


def counter_names(machine: CounterMachine) -> list[str]:
    """Calls a lone counter c, and others c0, c1 and so on."""
    return ["c"] if machine.counters == 1 else [f"c{index}" for index in range(machine.counters)]


def rules(machine: CounterMachine, state: int) -> dict[tuple[str, str, int], list[str]]:
    """Maps each (condition, updates, target) of a state to the symbols that have it."""
    names = counter_names(machine)
    found: dict[tuple[str, str, int], list[str]] = {}
    for index, symbol in enumerate(machine.alphabet):
        targets, updates = machine.transitions[state, :, index], machine.updates[state, :, index]
        blind = (targets == targets[0]).all() and (updates == updates[0]).all()
        for case in range(1 if blind else len(targets)):
            changes = zip(names, updates[case].tolist(), strict=True)
            text = " ".join(name + change for name, change in changes if change != "+0")
            condition = "" if blind else _condition(machine, case)
            rule = condition, text.replace("=", ":="), int(targets[case])
            found[rule] = [*found.get(rule, ()), symbol]
    return found


def acceptance(machine: CounterMachine, state: int) -> str:
    """Says when a word that ends in a state is accepted: yes, no, a condition, or "" for never."""
    if machine.readout is not None:
        *weights, bias = machine.readout[state].tolist()
        terms = zip(weights, counter_names(machine), strict=True)
        score = "".join(f"{weight:+.3g}{name} " for weight, name in terms if weight)
        return f"if {score}{bias:+.3g} > 0" if score else "yes" if bias > 0 else "no"
    if machine.accepting is None:
        return ""
    cases = np.flatnonzero(machine.accepting[state]).tolist()
    if len(cases) in (0, machine.accepting.shape[1]):
        return "yes" if cases else "no"
    return " or ".join(_condition(machine, case) for case in cases)


def _counting(machine: CounterMachine, listed: Lister) -> Graph:
    verdicts = [acceptance(machine, state) for state in range(machine.size)]
    arcs: dict[tuple[int, int], list[str]] = {}
    for state in range(machine.size):
        for (condition, updates, target), symbols in rules(machine, state).items():
            parts = listed(symbols), condition, updates and f"/ {updates}"
            arcs.setdefault((state, target), []).append(" ".join(filter(None, parts)))
    first = zip(counter_names(machine), machine.start, strict=True)
    return Graph(
        [[str(state), *[text] * text.startswith("if")] for state, text in enumerate(verdicts)],
        frozenset(state for state, text in enumerate(verdicts) if text not in ("no", "")),
        {machine.initial: " ".join(f"{name}:={value}" for name, value in first if value)},
        arcs,
    )


def _weighted(wfa: WFA, listed: Lister) -> Graph:
    shared: dict[tuple[int, int], dict[str, list[str]]] = {}
    for symbol, source, target in np.argwhere(wfa.transitions).tolist():
        weight = _number(wfa.transitions[symbol, source, target])
        shared.setdefault((source, target), {}).setdefault(weight, []).append(wfa.alphabet[symbol])
    return Graph(
        [[f"{state} / {_number(w)}" if w else str(state)] for state, w in enumerate(wfa.final)],
        frozenset(np.flatnonzero(wfa.final).tolist()),
        {state: _number(weight) for state, weight in enumerate(wfa.initial) if weight},
        {
            ends: [f"{listed(symbols)} / {weight}" for weight, symbols in by_weight.items()]
            for ends, by_weight in shared.items()
        },
    )


def _condition(machine: CounterMachine, case: int) -> str:
    names = counter_names(machine)
    tests = (f"{names[at]}{'=≠'[case >> bit & 1]}0" for bit, at in enumerate(machine.tested))
    return f"if {', '.join(tests)}"


def _number(value: float | Fraction) -> str:
    return str(value) if isinstance(value, Fraction) else f"{value:.3g}"


def _lines(label: list[str]) -> str:
    return quote_label("\n".join(label))
