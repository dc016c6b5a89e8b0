"""The stored form of weighted automata and counter machines, and reading an automaton of any kind.

They share the DFA's JSON format, and its field `kind` tells them apart.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, StrictBool, StrictInt, StrictStr

from nerode.automata._counter import CounterMachine
from nerode.automata._dfa import DFA
from nerode.automata._formats import reader_for
from nerode.automata._json import FORMAT, read_json_dfa
from nerode.automata._machine import Machine
from nerode.automata._machine_graph import graph_dot, graph_of
from nerode.automata._wfa import WFA
from nerode.storage._errors import InputError
from nerode.storage._files import Format, read_json, validate, write_atomically

Automaton = DFA | WFA | CounterMachine


class WFARecord(BaseModel):
    """The stored fields of a WFA. Exact weights are text, as in "1/3"."""

    kind: Literal["wfa"] = "wfa"
    alphabet: list[StrictStr]
    exact: StrictBool = False
    initial: list[float | str]
    transitions: list[list[list[float | str]]]
    final: list[float | str]


class CounterRecord(BaseModel):
    """The stored fields of a counter machine."""

    kind: Literal["counter"] = "counter"
    alphabet: list[StrictStr]
    initial: StrictInt = 0
    start: list[StrictInt] | None = None
    tested: list[StrictInt] = []
    accepting: list[list[StrictBool]] | None = None
    readout: list[list[float]] | None = None
    transitions: list[list[list[StrictInt]]]
    updates: list[list[list[list[StrictStr]]]]


_KINDS: dict[str, tuple[Any, Any]] = {
    "wfa": (WFA, WFARecord),
    "counter": (CounterMachine, CounterRecord),
}


def machine_record(machine: Machine) -> WFARecord | CounterRecord:
    """Returns the fields to store."""
    record = WFARecord if isinstance(machine, WFA) else CounterRecord
    fields = {name: getattr(machine, name) for name in record.model_fields if name != "kind"}
    for name, value in fields.items():
        if hasattr(value, "tolist"):
            fields[name] = (value.astype(str) if value.dtype == object else value).tolist()
    return record(**fields)


def machine_from(fields: dict[str, Any], where: object) -> WFA | CounterMachine:
    """Builds a machine from its stored fields. An error names `where` they came from."""
    build, record = _KINDS[fields["kind"]]
    checked = validate(record, fields, where)
    try:
        return build(**checked.model_dump(exclude={"kind"}))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def load_automaton(path: Path) -> Automaton:
    """Reads an automaton of whichever kind a file, or an extraction's result, holds."""
    read = reader_for(path)
    fields = read_json(path) if read is read_json_dfa else None
    if not isinstance(fields, dict):
        return read(path)
    own = fields.get("automaton") if fields.get("format") == "nerode.extraction" else fields
    if not isinstance(own, dict) or own.get("kind") not in list(_KINDS):
        return read(path)
    if "format" in own:
        own = Format(FORMAT.name, FORMAT.version, dict).parse(own, path)
    return machine_from(own, path)


def save_machine(machine: Machine, path: Path) -> None:
    """Writes the format that the suffix names."""
    assert isinstance(machine, WFA | CounterMachine)
    if path.suffix.lower() == ".json":
        record = machine_record(machine)
        Format(FORMAT.name, FORMAT.version, type(record)).save(path, record)
    elif path.suffix.lower() in (".dot", ".gv"):
        write_atomically(path, graph_dot(graph_of(machine)))
    else:
        raise InputError(f"{path}: the suffix chooses the format. Use .json, .dot or .gv.")
