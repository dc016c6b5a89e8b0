"""Automata as JSON, in files of their own and as fields of stored results."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    StrictInt,
    StrictStr,
)

from nerode.automata.counter import CounterMachine
from nerode.automata.dfa import DFA
from nerode.automata.lexicon import Lexicon
from nerode.automata.machine import Machine
from nerode.automata.moore import Mealy, Moore
from nerode.automata.pdfa import PDFA
from nerode.automata.wfa import WFA
from nerode.base import Format, InputError, adapter_for, errors_in, read_json, to_json, validate

FORMAT = Format("nerode.automaton", 1, dict)


class DFARecord(BaseModel):
    """The stored fields of a DFA."""

    kind: Literal["dfa"] = "dfa"
    alphabet: list[StrictStr]
    initial: StrictInt
    accepting: list[StrictInt]
    transitions: list[list[StrictInt]]


class MooreRecord(BaseModel):
    """The stored fields of a Moore machine."""

    kind: Literal["moore"] = "moore"
    alphabet: list[StrictStr]
    initial: StrictInt = 0
    tags: StrictBool = False
    outputs: list[StrictStr | StrictInt]
    transitions: list[list[StrictInt]]


class MealyRecord(BaseModel):
    """The stored fields of a Mealy machine."""

    kind: Literal["mealy"] = "mealy"
    alphabet: list[StrictStr]
    initial: StrictInt = 0
    outputs: list[list[StrictStr | StrictInt]]
    transitions: list[list[StrictInt]]


class PDFARecord(BaseModel):
    """The stored fields of a PDFA."""

    kind: Literal["pdfa"] = "pdfa"
    alphabet: list[StrictStr]
    initial: StrictInt = 0
    transitions: list[list[StrictInt]]
    probabilities: list[list[float]]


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


KINDS: dict[str, tuple[type[Machine], type[BaseModel]]] = {
    "dfa": (DFA, DFARecord),
    "moore": (Moore, MooreRecord),
    "mealy": (Mealy, MealyRecord),
    "pdfa": (PDFA, PDFARecord),
    "wfa": (WFA, WFARecord),
    "counter": (CounterMachine, CounterRecord),
}
"""Each kind's class and record. A record's fields are the class's attributes and arguments."""


def machine_fields(machine: Machine) -> dict[str, Any]:
    """Returns the fields to store, as JSON values."""
    record = KINDS[machine.kind][1]
    values = {name: _plain(getattr(machine, name)) for name in record.model_fields}
    fields = record(**values).model_dump(mode="json")
    if machine.lexicon is not None:
        fields["lexicon"] = adapter_for(Lexicon).dump_python(machine.lexicon, mode="json")
    return fields


def machine_from(fields: object, where: object) -> Machine:
    """Builds a machine from its stored fields. An error names `where` they came from."""
    if not isinstance(fields, dict) or not fields.keys() & {"kind", "transitions"}:
        raise InputError(
            f"{where}: this JSON holds no automaton. It should be an object with the fields "
            "alphabet, initial, accepting and transitions."
        )
    kind = fields.get("kind", "dfa")
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"{where}: its 'kind' is {kind!r}. Use one of {', '.join(KINDS)}.")
    build, record = KINDS[kind]
    arguments = validate(record, fields, where).model_dump(exclude={"kind"})
    stored = fields.get("lexicon")
    lexicon = None if stored is None else validate(Lexicon, stored, f"{where}, under 'lexicon'")
    with errors_in(where):
        return build(**arguments).with_lexicon(lexicon)


def json_text(machine: Machine) -> str:
    """Returns the content of an automaton's JSON file."""
    return to_json(FORMAT.stamp(machine_fields(machine)))


def read_json_automaton(path: Path) -> Machine:
    """Reads a stamped automaton, its bare fields, or the automaton of an extraction's result."""
    match fields := read_json(path):
        case {"format": "nerode.extraction"}:
            return machine_from(fields.get("automaton"), f"{path}, under 'automaton'")
        case {"format": _}:
            return machine_from(FORMAT.parse(fields, path), path)
    return machine_from(fields, path)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return (value.astype(str) if value.dtype == object else value).tolist()
    return sorted(value) if isinstance(value, frozenset) else value


def _reader(kind: type[Machine]) -> PlainValidator:
    def read(fields: object) -> Machine:
        machine = fields if isinstance(fields, Machine) else machine_from(fields, "the automaton")
        if not isinstance(machine, kind):
            raise InputError(f"the automaton is a {machine.name}, not a {kind._noun}")
        return machine

    return PlainValidator(read)


_WRITER = PlainSerializer(machine_fields)
StoredMachine = Annotated[Machine, _reader(Machine), _WRITER]
StoredDFA = Annotated[DFA, _reader(DFA), _WRITER]
