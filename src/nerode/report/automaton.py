"""The blocks that show an automaton of any kind."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from nerode.automata import DFA, WFA, Machine
from nerode.base import label, plural, shortened, visible
from nerode.report.blocks import Block, Column, Details, Html, Note, Report, Section, Table
from nerode.report.drawing import Drawing, draw
from nerode.report.page import asset, fill
from nerode.report.symbols import list_symbols, symbol_name

_TEMPLATES = "nerode.report.templates"

# These keep a page under 5 MB.
_MOST_ROWS, _MOST_COLUMNS, _WIDEST_CELL, _MOST_GROUPS = 1000, 64, 200, 64
_MOST_WALK_BYTES = 2_000_000
_MOST_OPEN_ROWS, _WORDS_SHOWN = 24, 12
_TERMINAL_ROWS, _TERMINAL_COLUMNS, _TERMINAL_WORDS = 32, 8, 8


def automaton_report(automaton: Machine) -> Report:
    """Returns a report that shows only an automaton."""
    section = Section("automaton", "The automaton", automaton_blocks(automaton))
    return Report("Automaton", f"A {describe(automaton)}", sections=[section])


def describe(automaton: Machine) -> str:
    """Names an automaton with its size, as in "one-counter machine of 2 states"."""
    name = f"{automaton.name} of {plural(automaton.size, 'state')}"
    groups = automaton.lexicon and automaton.lexicon.groups
    return f"{name} over {plural(len(groups), 'group')} of words" if groups else name


def automaton_blocks(automaton: Machine, words: Sequence[Sequence[str]] = ()) -> list[Block]:
    """Returns the drawing, the tables and, for a DFA, a box that walks strings. Use once a page.

    Args:
        automaton: Of any kind.
        words: The strings that the page's `walk_button`s stand for.
    """
    drawing, table = draw(automaton), transition_table(automaton)
    box = _walk_box(automaton, words) if isinstance(automaton, DFA) else None
    # A DFA's drawing holds all that its table does.
    folded = drawing.svg if isinstance(automaton, DFA) else len(table.rows) > _MOST_OPEN_ROWS
    rules = Details("The transition table", [table]) if folded else table
    return [box, _group_table(automaton), _figure(drawing), rules]


def walk_button(number: int, text: str) -> Markup:
    """Returns a table cell that walks `words[number]`. On a page with no box it is only text."""
    button = Markup('<button class="word" type="button" data-word="{}" disabled>{}</button>')
    return button.format(number, visible(text))


def automaton_drawing(automaton: Machine, name: str, title: str = "") -> Html:
    """Returns only the drawing. `name` leads its ids, and names its figure files."""
    return _figure(draw(automaton, name), title)


def automaton_tables(automaton: Machine) -> list[Table]:
    """Returns the tables, with titles, cut to fit a terminal."""
    rules = transition_table(automaton, _TERMINAL_ROWS, _TERMINAL_COLUMNS)
    if isinstance(automaton, WFA) and rules.note:  # Some of its weights would tell nothing.
        rules = Table(rules.name, (), (), note="Its weights are too many to print.")
    title = f"Automaton: {describe(automaton).removeprefix('DFA of ')}"
    groups = _group_table(automaton, _TERMINAL_WORDS)
    first = [replace(groups, title="Groups of words")] if groups else []
    return [*first, replace(rules, title=title)]


def transition_table(
    automaton: Machine, most_rows: int = _MOST_ROWS, most_columns: int = _MOST_COLUMNS
) -> Table:
    """Returns the start of an automaton's table."""
    head, rows, note = automaton.tabulate(partial(list_symbols, width=32), most_rows, most_columns)
    cells = tuple(tuple(shortened(visible(it), _WIDEST_CELL) for it in row) for row in rows)
    return Table("transitions", head, cells, note=note)


def _group_table(automaton: Machine, words: int = _WORDS_SHOWN) -> Table | None:
    """Shows each group of words by its most common ones, if the automaton reads groups."""
    groups = automaton.lexicon and automaton.lexicon.groups
    if not groups:
        return None
    rows = [
        (label(name, 40), len(group), " ".join(map(symbol_name, group[:words])))
        for name, group in zip(automaton.alphabet, groups[:_MOST_GROUPS], strict=False)
    ]
    note = "Brackets give a group's effect, relative to an average word."
    if len(groups) > len(rows):
        note += f" The table shows the first {_MOST_GROUPS} groups."
    return Table("groups", ("group", Column("words"), "most common"), rows, note=note)


def _walk_box(dfa: DFA, words: Sequence[Sequence[str]]) -> Block:
    # The box takes symbols, cut as the automaton cuts text. It refuses any other word.
    spaced = dfa.vocabulary.tokenizer != "chars"
    fields = {
        "alphabet": dfa.alphabet,
        "transitions": dfa.transitions,
        "accepting": sorted(dfa.accepting),
        "initial": dfa.initial,
        "spaced": spaced,
        "words": [dfa.ids(tuple(word)) for word in words],
    }
    data = htmlsafe_json_dumps(fields, separators=(",", ":"))
    if len(data) > _MOST_WALK_BYTES:
        return Note("The automaton and its strings are too large to walk in a page.")
    hints = {"spaced": spaced, "symbols": list_symbols(dfa.alphabet, 200), "clickable": bool(words)}
    return Html(
        fill(_TEMPLATES, "walk.html", data=data, **hints), script=asset(_TEMPLATES, "walk.js")
    )


def _figure(drawing: Drawing, title: str = "") -> Html:
    markup = fill(_TEMPLATES, "drawing.html", title=title, svg=drawing.svg, note=drawing.note)
    return Html(markup, asset(_TEMPLATES, "automaton.css"), chart=drawing.chart)
