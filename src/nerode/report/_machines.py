"""Counter machines and weighted automata, drawn and as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from nerode.automata._counter import CounterMachine
from nerode.automata._machine_graph import acceptance, graph_dot, graph_of, rules
from nerode.automata._wfa import WFA
from nerode.report._automaton import TransitionTable
from nerode.report._drawing import Drawing, _inline, _muted
from nerode.report._page import Frame, render_page
from nerode.report._symbols import list_symbols
from nerode.report._wording import plural, shortened

_MOST_STATES, _MOST_ARCS, _MOST_ROWS, _WIDEST_CELL = 24, 64, 1000, 200
_STYLE = """
graph [bgcolor=transparent, pad=0.1, nodesep=0.3, ranksep=0.4]
node [shape=ellipse, width=0.45, height=0.45, margin=0.02, fontname=Helvetica, fontsize=13]
edge [arrowsize=0.7, fontname=Helvetica, fontsize=13]
"""
_COUNTER_NOTE = (
    "An arc reads its symbols, under its condition, and then makes the update after the slash. A "
    "string is accepted if it ends in a double ring whose condition, if any, holds."
)
_WFA_NOTE = "An arc shows its symbols and its weight, and a double ring a state's final weight."


@dataclass(frozen=True)
class MachineView:
    """What the macro in `machine.html` shows."""

    drawing: Drawing
    table: TransitionTable


def machine_view(machine: WFA | CounterMachine) -> MachineView:
    """Prepares a machine for a page."""
    return MachineView(_draw(machine), machine_table(machine, _MOST_ROWS))


def describe(machine: WFA | CounterMachine) -> str:
    """Names a machine with its size, as in "one-counter machine of 2 states"."""
    if isinstance(machine, WFA):
        return f"weighted automaton of {plural(machine.size, 'state')}"
    counters = "one" if machine.counters == 1 else machine.counters
    return f"{counters}-counter machine of {plural(machine.size, 'state')}"


def machine_table(machine: WFA | CounterMachine, most_rows: int) -> TransitionTable:
    """Lists a machine's first rules, one a row."""
    head: tuple[str, ...]
    rows: list[tuple[str, ...]] = []
    if isinstance(machine, WFA):
        head, graph = ("from", "to", "symbols / weight"), graph_of(machine, _listed)
        rows += [("start", str(state), weight) for state, weight in graph.starts.items()]
        rows += [(str(u), str(v), "; ".join(it)) for (u, v), it in sorted(graph.arcs.items())]
        rows += [(str(state), "end", str(machine.final[state])) for state in sorted(graph.ringed)]
    else:
        head = ("state", "accepts", "on", "when", "update", "next")
        for state in range(min(machine.size, most_rows + 1)):
            lead = f"{state}{' (start)' * (state == machine.initial)}", acceptance(machine, state)
            for (condition, updates, target), symbols in rules(machine, state).items():
                rows.append((*lead, _listed(symbols), condition[3:], updates, str(target)))
                lead = "", ""
    shown = tuple(tuple(shortened(it, _WIDEST_CELL) for it in row) for row in rows[:most_rows])
    note = f"The table shows the first {most_rows:,} rules." if len(rows) > most_rows else ""
    return TransitionTable(head, shown, note)


def page(machine: WFA | CounterMachine, title: str | None) -> str:
    """Returns a page that shows only a machine."""
    frame = Frame("Automaton", title or f"A {describe(machine)}")
    return render_page("machine_page.html", frame, view=machine_view(machine))


def _draw(machine: WFA | CounterMachine) -> Drawing:
    graph = graph_of(machine, _listed) if machine.size <= _MOST_STATES else None
    labels = [*graph.states, *graph.arcs.values()] if graph else []
    if not graph or len(graph.arcs) > _MOST_ARCS or max(len("".join(it)) for it in labels) > 160:
        return Drawing(None, "This machine is too large to draw legibly.")
    try:
        from pygraphviz import AGraph
    except ImportError:
        return Drawing(None, "To see the machine drawn, run: pip install pygraphviz")
    with _muted():
        svg = AGraph(string=graph_dot(graph, _STYLE)).draw(format="svg", prog="dot").decode()
    note = _WFA_NOTE if isinstance(machine, WFA) else _COUNTER_NOTE
    return Drawing(_inline(svg, machine.size), note)


def _listed(symbols: Sequence[str]) -> str:
    return list_symbols(symbols, 24)
