"""Where each saturated architecture stands in the hierarchy of Merrill et al. 2020.

Each cell states its own place. The formal machines, which are not cells, are listed here.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from nerode.base import InputError
from nerode.models import ANBN, CELLS, Place, Recognition, Space, Statement, cell_named, cell_title

_MACHINES = {
    "restricted_counter": Place(
        "restricted counter machine",
        "logarithmic",
        True,
        (Statement("A counter machine that does not test its counters for zero is rational."),),
        (),
        "symbol_counter",
    ),
    "counter": Place(
        "counter machine",
        "logarithmic",
        False,
        (
            Statement("A counter machine with tests for zero needs logarithmic space."),
            Statement("It is not rational."),
        ),
        (),
        "floor_counter",
    ),
    "attention": Place(
        "self-attention layer",
        "logarithmic",
        False,
        (
            Statement("One saturated masked head without positions needs logarithmic space."),
            Statement("It is not rational: it can say whether #a ≠ #b, and no WFA can."),
        ),
        (),
        "unequal",
    ),
    "wfa": Place(
        "WFA",
        "linear",
        True,
        (
            Statement(
                "A function has a WFA exactly if its Hankel matrix has finite rank.",
                source="Carlyle and Paz 1971; Fliess 1974",
            ),
            Statement("A WFA can need linear space, as for the value of a binary number."),
        ),
        (Recognition(ANBN, 1, "D1", True),),
        "binary",
    ),
}

PLACES: dict[str, Place] = {name: it.place for name, it in CELLS.items() if it.place} | _MACHINES

FORMAL = frozenset(PLACES[it].name for it in ("wfa", "counter", "restricted_counter"))
"""The names of the machines, which have no gates to saturate and are not trained."""


def architecture_named(typed: str) -> str:
    """Returns the registered name of a cell or a formal model."""
    return cell_named(typed, {name: name for name in _MACHINES} | {"transformer": "attention"})


def place_named(cell: str) -> Place:
    """Returns the place of a cell or a formal model."""
    name = architecture_named(cell)
    if place := CELLS[name].place if name in CELLS else _MACHINES[name]:
        return place
    raise InputError(
        f"The place of the {cell_title(name)} cell in the hierarchy of saturated "
        "networks is not known. Add --against LANGUAGE to ask whether it can recognize that, or "
        "measure a trained one with `nerode capacity MODEL`."
    )


def place_of(cells: Sequence[str]) -> Place | None:
    """Places a stack of layers by its strongest, or returns None if one's place is not known."""
    places: list[Place] = [CELLS[cell].place for cell in cells]
    if not places or not all(places):
        return None
    top = max(places, key=lambda place: (get_args(Space).index(place.space), not place.rational))
    if top.when_stacked is None or top not in places[:-1]:
        return top
    return replace(top, rational=False, statements=(*top.statements, top.when_stacked))
