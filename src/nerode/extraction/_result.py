"""What an extraction found, and its stored form."""

import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from nerode.automata._counter import CounterMachine
from nerode.automata._dfa import DFA
from nerode.automata._json import DFARecord, from_record, to_record
from nerode.automata._machine_files import CounterRecord, machine_from, machine_record
from nerode.search._fidelity import Agreement
from nerode.storage._display import Displayable
from nerode.storage._files import RESULT_FILE, Format, read_json, refuse_occupied

StoredDFA = Annotated[
    DFA,
    PlainSerializer(to_record, return_type=DFARecord),
    PlainValidator(lambda fields: from_record(DFARecord.model_validate(fields), "the automaton")),
]
StoredCounterMachine = Annotated[
    CounterMachine,
    PlainValidator(lambda fields: machine_from(fields, "the automaton")),
    PlainSerializer(machine_record, return_type=CounterRecord),
]


class Status(StrEnum):
    """Why the automaton stopped changing. None of these means that it equals the network."""

    SETTLED = "settled"
    """The method ended by itself: it found nothing more that it would learn from."""
    GROWING = "growing"
    """Each longer counterexample added states, as when a network counts."""
    NO_COUNTER = "no_counter"
    """The method `counter` saw no counting, and answers with the default method's DFA."""
    NO_MACHINE = "no_machine"
    """It saw counting, but no one-counter machine fitted. It too answers with that DFA."""
    TIME_LIMIT = "time_limit"
    QUERY_LIMIT = "query_limit"
    STATE_LIMIT = "state_limit"
    MEMORY_LIMIT = "memory_limit"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Disagreement:
    """A word on which the network contradicts an automaton or a language.

    Attributes:
        symbols: The word, shrunk.
        network: Whether the user's own model accepts it.
        found_by: `exhaustive`, `pumping`, `walk`, `margin`, `sampling` or `data`.
    """

    symbols: tuple[str, ...]
    network: bool
    found_by: str


@dataclass(frozen=True)
class Hypothesis:
    """One step of the learning: an automaton's size, and when it was first held.

    Attributes:
        counterexample: The word that refuted the step before, where there was one.
    """

    states: int
    seconds: float
    counterexample: tuple[str, ...] | None = None


@dataclass(frozen=True)
class CurvePoint:
    """An automaton that the method came upon, and its fidelity on the curve's shared sample."""

    states: int
    fidelity: float
    automaton: StoredDFA = field(repr=False)


@dataclass(frozen=True)
class Fidelity:
    """Agreement between network and automaton, on words drawn after the automaton was chosen.

    Attributes:
        overall: All those words together, or None if there was no time to draw any.
        by_class: The same words, by the automaton's verdict.
        by_length: The same words, by that verdict and by length.
        on_data: The user's own words, grouped by the network's verdict. These are not fresh:
            the method could learn from them.
    """

    overall: Agreement | None
    by_class: tuple[Agreement, ...]
    by_length: tuple[Agreement, ...]
    on_data: tuple[Agreement, ...]


@dataclass(frozen=True)
class Comparison:
    """How the extracted automaton stands to the language that the network should have learned.

    Attributes:
        name: The language.
        same_automaton: Whether the automaton accepts exactly that language, which is proved.
            None where the language is not known to be regular.
        difference: A shortest word on which the two differ, where that is known.
        checked_up_to: The network was compared with the language on every word up to this length.
    """

    name: str
    same_automaton: bool | None
    difference: tuple[str, ...] | None
    checked_up_to: int | None


@dataclass(frozen=True)
class Settings:
    """The arguments that an extraction ran with."""

    method: str
    seed: int
    seconds: float
    states: int | None
    max_states: int
    max_memory_mb: int
    max_queries: int | None


@dataclass(frozen=True)
class Progress:
    """Where a running extraction stands.

    Attributes:
        shortest_departure: A length, or None while there is no departure. So too the error.
    """

    seconds: float
    states: int
    prefixes_tested: int
    shortest_departure: int | None
    shortest_error: int | None


@dataclass(frozen=True)
class Extraction(Displayable):
    """The automaton that a network mostly follows, and the evidence for and against it.

    Attributes:
        status: Why the automaton stopped changing.
        remedy: What to try next, where the result falls short.
        warnings: What limits its meaning, one sentence each.
        automaton: Minimal, over the model's alphabet.
        departures: Words on which the network contradicts the automaton, shortest first.
        errors: Words on which it contradicts the language, shortest first. Empty without one.
        against: The comparison with that language, if one was given.
        growing: Whether the automaton was still gaining states when the learning ended.
        fidelity: Agreement on fresh words.
        curve: By size: the chosen automaton, the largest met, and those that beat all smaller ones.
        history: The automata held on the way.
        checked_up_to: The network was compared with the automaton on every word up to this length.
        longest_tested: The length of the longest word tested.
        prefixes_tested: A lower bound on the distinct words tested, prefixes included.
        search_stopped_by: The limit that ended the search for disagreements.
        seconds: The time that learning and search took, without start-up.
        learning_seconds: The part of it that the method itself took.
        white_box: Whether the network's state could be stepped, or only whole words scored.
        assumptions: What was assumed in reading the model.
        settings: The arguments.
        versions: The software that made the result.
    """

    status: Status
    remedy: str | None
    warnings: tuple[str, ...]
    automaton: StoredDFA
    departures: tuple[Disagreement, ...]
    errors: tuple[Disagreement, ...]
    against: Comparison | None
    growing: bool
    fidelity: Fidelity = field(repr=False)
    curve: tuple[CurvePoint, ...] = field(repr=False)
    history: tuple[Hypothesis, ...] = field(repr=False)
    checked_up_to: int | None
    longest_tested: int
    prefixes_tested: int
    search_stopped_by: Status
    seconds: float
    learning_seconds: float
    white_box: bool
    assumptions: tuple[str, ...] = field(repr=False)
    settings: Settings = field(repr=False)
    versions: dict[str, str] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields of `result.json`."""
        return _format(type(self)).stamp(self)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes `result.json` into a folder."""
        if not overwrite:
            refuse_occupied(Path(folder), [RESULT_FILE])
        _format(type(self)).save(Path(folder) / RESULT_FILE, self)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Extraction":
        """Reads a `result.json`, or the folder that holds one."""
        path = Path(path)
        path = path / RESULT_FILE if path.is_dir() else path
        match fields := read_json(path):
            case {"automaton": {"kind": str(kind)}} if kind in _OTHER_KINDS:
                return _format(_OTHER_KINDS[kind]).parse(fields, path)
        return _format(Extraction).parse(fields, path)


@dataclass(frozen=True)
class AtDepth:
    """Agreement on words that count up to more than half of `depth` steps, and back down."""

    depth: int
    agreement: Agreement


@dataclass(frozen=True)
class CounterExtraction(Extraction):
    """An extraction whose automaton is a one-counter machine. It has no curve.

    Attributes:
        by_depth: Agreement on fresh words that count far, for each of the machine's verdicts.
        counts_up_to: How many steps up the network counts exactly on plain runs, of 64 tried.
    """

    automaton: StoredCounterMachine  # type: ignore[assignment]
    by_depth: tuple[AtDepth, ...] = field(repr=False)
    counts_up_to: int


_OTHER_KINDS: dict[str, type[Extraction]] = {"counter": CounterExtraction}
"""The result for each `automaton.kind` but "dfa". All share one format."""


def _format(kind: type[Extraction]) -> Format[Extraction]:
    return Format("nerode.extraction", 1, kind)
