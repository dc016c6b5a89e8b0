"""The rule by which a table is read.

A reading gives every column a role, or leaves it out by name. It is taken only if it has evidence
and no rival has. Otherwise the user sees the first rows as each reading would, with its options.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from nerode.base import InputError, visible
from nerode.data.corpus import COLUMN_JOINER, FileFormat
from nerode.data.readers.source import DataSource, shorten
from nerode.data.readers.table import DataTable

_MOST_READINGS, _ROWS_SHOWN, _COLUMNS_NAMED = 8, 2, 8
_MEANINGS = {
    "labelled": "inputs with classes",
    "parallel": "inputs with outputs to write",
    "tagged": "words with tags",
    "series": "a series in each row",
    "steps": "a step in each row",
}


class MayBeTagged(InputError):
    """The rows may be words with their tags, but the file does not show it."""


@dataclass(frozen=True)
class ColumnRoles:
    """One reading of a table: what each column is for, by index.

    Attributes:
        group: Says which sentence or series a row belongs to.
        values: The targets are values, which takes `--task regression`.
        numbered: They are classes that look like values, which takes `--task classifier`.
        doubt: Why this reading lacks evidence, as a sentence. Empty if it has some.
    """

    format: FileFormat
    inputs: tuple[int, ...]
    target: int | None
    group: int | None = None
    time: int | None = None
    values: bool = False
    numbered: bool = False
    doubt: str = field(default="", compare=False)

    def unused(self, table: DataTable) -> list[int]:
        """The columns that have no role."""
        used = {*self.inputs, self.target, self.group, self.time}
        return [index for index in range(len(table.columns)) if index not in used]


def decide(source: DataSource, table: DataTable, readings: Sequence[ColumnRoles]) -> ColumnRoles:
    """Returns the one reading that has evidence and records it, or else asks."""
    supported = list(dict.fromkeys(it for it in readings if not it.doubt))
    if len(supported) == 1:
        record(source, table, supported[0])
        return supported[0]
    offered = supported or list(dict.fromkeys(readings))
    choices = {_flags(table, it): _shown(table, it) for it in offered[:_MOST_READINGS]}
    if supported:
        raise question(source, None, "it can be read in several ways.", choices)
    error = question(source, table.lines[0], readings[0].doubt, choices)
    raise MayBeTagged(*error.args) if readings[0].format == "tagged" else error


def question(
    source: DataSource, line: int | None, cause: str, choices: dict[str, str]
) -> InputError:
    """Returns the error that lists readings: the options of each, and what it would see."""
    listed = "".join(f"\n  {flags}\n      {shown}" for flags, shown in choices.items())
    where = " (in Python, as file_options)" * isinstance(source.path, str)
    return source.error(
        line, f"{cause} Pass the options of the reading that you mean{where}:{listed}"
    )


def title(table: DataTable, index: int) -> str:
    """Returns what names a column in an option: its own name if it has one, or its number."""
    name = table.names[index] if table.names else ""
    return name if name and table.names and table.names.count(name) == 1 else str(index + 1)


def joined(table: DataTable, inputs: Sequence[int]) -> Sequence[str]:
    """Returns the texts that one or more columns make."""
    rows = zip(*(table.columns[index] for index in inputs), strict=True)
    return [COLUMN_JOINER.join(cells) for cells in rows]


def record(source: DataSource, table: DataTable, reading: ColumnRoles) -> None:
    """Notes which columns are read and which are not, and has a dev file follow suit."""

    def named(indices: Sequence[int]) -> str:
        titles = [title(table, index) for index in indices[:_COLUMNS_NAMED]]
        more = len(indices) - len(titles)
        listed = ", ".join(it if it.isdecimal() else shorten(it) for it in titles)
        return listed + f" and {more:,} more" * bool(more)

    real = reading.format in ("series", "steps")
    roles = {"label": reading.target, "id": reading.group, "time": reading.time}
    found = {role: index for role, index in roles.items() if index is not None}
    used = [f"{'values' if real else 'text'} from {named(reading.inputs)}"]
    used += [f"{role} from {named([index])}" for role, index in found.items()]
    unused = reading.unused(table)
    source.note(f"Columns: {', '.join(used)}{f'; not used: {named(unused)}' * bool(unused)}.")
    source.choose(**{f"{role}_column": title(table, index) for role, index in found.items()})
    if reading.format != "series":  # Another file's series may be longer.
        inputs = tuple(title(table, index) for index in reading.inputs)
        source.choose(text_column=inputs[0] if len(inputs) == 1 else inputs)
    if not source.inputs_only:
        source.choose(format=reading.format)


def _flags(table: DataTable, reading: ColumnRoles) -> str:
    flags = ["--task regression" if reading.values else f"--format {reading.format}"]
    flags += ["--task classifier"] * reading.numbered
    real = reading.format in ("series", "steps")
    roles: list[tuple[str, int | None]]
    roles = [("text", index) for index in reading.inputs if not real or reading.unused(table)]
    roles += [("label", reading.target), ("id", reading.group)]
    for role, index in roles:
        if index is not None:
            flags.append(f"--{role}-column {shlex.quote(visible(title(table, index)))}")
    return " ".join(flags)


def _shown(table: DataTable, reading: ColumnRoles) -> str:
    rows = []
    for row in range(min(_ROWS_SHOWN, len(table.lines))):
        cells = [table.columns[index][row] for index in reading.inputs]
        if reading.format in ("series", "steps"):
            text = shorten(" ".join(cells))
        else:
            text = " + ".join(map(shorten, cells))
        if reading.target is not None:
            text += f" -> {shorten(table.columns[reading.target][row])}"
        rows.append(text)
    meaning = "inputs with values" if reading.values else _MEANINGS[reading.format]
    return f"{meaning}: {'; '.join(rows)}"
