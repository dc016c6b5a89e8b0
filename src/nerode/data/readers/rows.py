"""Cutting delimited text into rows: finding the separator, and whether quotes mean anything."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nerode.base import MAX_TEXT_BYTES, InputError
from nerode.data.readers.cells import is_date, is_number, is_real
from nerode.data.readers.names import CLASS_VALUE, DELIMITED_SUFFIXES, are_classes, is_known_header
from nerode.data.readers.source import DataSource

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
SAMPLE_LINES = 1000
MAX_TITLE_ROWS = 20
_NUMERIC_LINES = 50

_QUOTED = re.compile(r' *"[^"]*(?:""[^"]*)*" *')


class TableRow(NamedTuple):
    """The cells of one record, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()


def is_comment(line: str) -> bool:
    """Whether a line looks like a comment, and not like the token `#` or a hashtag."""
    return line.startswith(("# ", "##")) or line == "#"


def usual_width(rows: Sequence[TableRow]) -> int:
    """The commonest number of cells in a row. A tie goes to the wider."""
    widths = Counter(
        len(row.cells) for row in rows if not row.is_blank and not is_comment(row.cells[0])
    )
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_separator(source: DataSource, *, expected: bool) -> str | None:
    """Returns what separates the columns, or None if the file has none.

    Args:
        source: The file.
        expected: Whether the user or the training file says that there are columns.
    """
    if source.options.separator is not None:
        return _named_separator(source.options.separator)
    if hint := re.fullmatch(r"sep=(.)", source.lines[source.start]):
        source.start += 1
        return hint[1]
    expected = expected or source.suffix in DELIMITED_SUFFIXES
    sample = source.lines[source.start : source.start + SAMPLE_LINES]
    sample = [line for line in sample if not is_comment(line)]
    if _holds_whole_lines(source):
        return "\t" if any("\t" in line.strip() for line in sample) else None
    if numeric := _numeric_separator(sample):
        return numeric
    earlier = [_named_separator(source.like.separator)] if source.like.separator else []
    evidence = {it: _evidence(sample, it) for it in [*earlier, *SEPARATORS] if it != " "}
    best = max(evidence, key=evidence.__getitem__)
    header, has_classes, share = evidence[best]
    if evidence["\t"][2] > (0.5 if best == "\t" else 0.9) and not header:
        return "\t"
    if header or has_classes or (expected and share >= 0.9):
        return best
    if _is_spaced_table(sample, expected or earlier == [" "]):
        return " "
    if expected and share >= 0.5:
        return best
    punctuates = any(f"{best} " in part for line in sample for part in line.split('"')[::2])
    if share == 1 and len(sample) > 1 and not punctuates:
        raise source.error(
            None,
            f"every line has as many {best!r} as the others, but no column looks like labels. "
            f"Pass --separator '{best}' if they are columns, or --format plain if not.",
        )
    return None


def _holds_whole_lines(source: DataSource) -> bool:
    """Whether training took each whole line as an input, so that spaces and commas part nothing."""
    said = source.options
    named = said.text_column or said.label_column or said.header
    return bool(source.like.targets) and not named and source.suffix not in DELIMITED_SUFFIXES


def _numeric_separator(sample: list[str]) -> str | None:
    """Returns the separator that cuts the lines into measurements and dates, if one does."""
    lines = [line for line in sample if line.strip()][-_NUMERIC_LINES:]
    if _holds_measurements([[line] for line in lines], 1):
        # `20,5` alone on each line is more likely two columns than a decimal comma.
        return None if any("," in line.replace(",", "", line[0] == '"') for line in lines) else "\t"
    for separator in SEPARATORS:
        if separator == " ":
            rows, share = [line.split() for line in lines], 0.75
        else:
            rows, share = [it.cells for it in _parse(lines, 1, separator, strict=False)[0]], 0.5
        if _holds_measurements([row if len(row) > 1 else [""] for row in rows], share):
            return separator
    return None


def _holds_measurements(rows: list[list[str]], share: float) -> bool:
    """Whether most rows are at least this share numbers and dates, and not all whole numbers."""
    rows = [[cell.strip(' "') for cell in row[:_NUMERIC_LINES]] for row in rows]
    numeric = [
        row for row in rows if sum(is_number(it) or is_date(it) for it in row) >= share * len(row)
    ]
    measured = sum(any(is_real(it) or is_date(it) for it in row) for row in numeric)
    return len(numeric) >= 0.75 * len(rows) and measured > 0.25 * len(rows)


def _named_separator(name: str) -> str:
    separator = {"\\t": "\t", **{it: key for key, it in SEPARATORS.items()}}.get(name, name)
    if len(separator) != 1 or separator in '"\n\r':
        raise InputError(f"--separator {name!r} cannot be used. Give one character, tab or space.")
    return separator


def _evidence(sample: list[str], separator: str) -> tuple[bool, bool, float]:
    """Whether a separator gives a known header, and classes; and the share of even rows."""
    rows = _parse(sample, 1, separator, strict=False)[0] if separator != "\t" else []
    if usual_width(rows) < 2:
        rows = _split(sample, 1, separator)
    rows = [row for row in rows if not row.is_blank]
    width = usual_width(rows)
    header = any(is_known_header(row.cells) for row in rows[:MAX_TITLE_ROWS])
    if width < 2:
        return header, False, 0.0
    even = [row.cells for row in rows if len(row.cells) == width]
    # Counting uneven rows here lets a damaged table end in an error, not pass for plain text.
    cut = [row.cells for row in rows if len(row.cells) > 1]
    columns = ([cells[index].strip(' "') for cells in cut] for index in (0, 1, -1))
    has_classes = len(cut) >= 0.6 * len(rows) and any(map(_prove_a_separator, columns))
    indented = separator == "\t" and not any(cells[0] for cells in even) and width == 2
    return header, has_classes and not indented, 0.0 if indented else len(even) / len(rows)


def _prove_a_separator(values: list[str]) -> bool:
    """Whether these are classes beyond doubt, and not what prose has before or after its commas."""
    if sum(bool(CLASS_VALUE.fullmatch(value)) for value in values) >= 0.75 * len(values):
        return True
    filled = [value for value in values if 0 < len(value) <= 30]
    distinct = len(set(filled))
    # A refrain in a poem repeats too, so classes of several words must repeat more.
    plain = " " not in "".join(filled) or distinct <= len(values) / 8
    short = len(filled) >= 0.9 * len(values)
    return short and plain and 2 <= distinct <= 100 and are_classes(filled)


def _is_spaced_table(sample: list[str], expected: bool) -> bool:
    rows = [cells for line in sample if (cells := line.split())]
    if not rows or sum(len(cells) > 1 for cells in rows) < 0.6 * len(rows):
        return False
    if _label_edge(rows) is not None:
        return True
    width = Counter(map(len, rows)).most_common(1)[0][0]
    even = [cells for cells in rows if len(cells) == width]
    if len(even) < 0.9 * len(rows):
        return False
    tags = {cells[-1] for cells in even}
    sentences = len(rows) < len(sample) and (len(tags) <= len(even) / 2 or "".join(tags).isupper())
    # The tags of a table are not among its tokens, as the last symbols of sequences would be.
    return expected or (sentences and len(tags - {cells[0] for cells in even}) > len(tags) / 2)


def _label_edge(rows: list[list[str]]) -> int | None:
    """The end, 0 or -1, at which lines such as `1 a fine film` hold their label, if one does."""
    edges = []
    # Among numbered symbols, an end that only ever holds some of them is one more symbol.
    numbered = max(map(len, rows), default=0) > 2 and all(
        is_number(cell) for cells in rows for cell in cells
    )
    if numbered and any(is_real(cell) for cells in rows for cell in cells):
        return None
    for edge, rest in ((0, slice(1, None)), (-1, slice(-1))):
        labels = {cells[edge] for cells in rows}
        others = {cell for cells in rows for cell in cells[rest]}
        if all(map(CLASS_VALUE.fullmatch, labels)) and len(labels) < len(rows):
            apart = len(labels) > 1 and not labels & others if numbered else others - labels
            edges += [edge] if apart else []
    return edges[0] if len(edges) == 1 else None


def read_rows(source: DataSource, separator: str) -> list[TableRow]:
    """Cuts every line of data into cells. Blank rows are kept."""
    # Files that were joined keep a byte-order mark each.
    lines = [line.removeprefix("\ufeff") for line in source.lines[source.start :]]
    first = source.start + 1
    name = SEPARATORS.get(separator, repr(separator))
    source.choose(separator=source.options.separator, quoting=source.options.quoting)
    quoting = source.like.quoting if source.options.quoting is None else source.options.quoting
    if separator == " " and not quoting:
        source.note("Separator: space.")
        return _split_on_spaces(source.in_time(lines), first)
    if not any('"' in line for line in lines):
        source.note(f"Separator: {name}.")
        return _split(source.in_time(lines), first, separator)

    raw = _split(source.in_time(lines), first, separator)
    quoted, failed_at = _parse(source.in_time(lines), first, separator, strict=True)
    if quoting is None:
        quoting = _quotes_enclose(raw, None if failed_at else quoted, separator)
    if quoting and failed_at:
        raise source.error(
            failed_at,
            'a quoted field is not closed, or text follows its closing quote. Write a " inside a '
            'field as "", or pass --no-quoting if quotes are ordinary text.',
        )
    meaning = "enclose fields" if quoting else "are ordinary text"
    source.note(f"Separator: {name}; double quotes {meaning}.")
    return quoted if quoting else raw


def _quotes_enclose(raw: list[TableRow], quoted: list[TableRow] | None, separator: str) -> bool:
    width = usual_width(raw)
    filled = [row.cells for row in raw if not row.is_blank and not is_comment(row.cells[0])]
    even = all(len(cells) == width for cells in filled)
    with_quotes = [cell for cells in filled for cell in cells if '"' in cell]
    if even and '"' in with_quotes:
        return False
    if separator != "\t":
        return True
    for edge in (0, -1):
        if sum(bool(_QUOTED.fullmatch(cells[edge])) for cells in filled) > 0.9 * len(filled):
            return True
    if even:
        # Writers quote a field only for a reason; without one, the quotes are the author's.
        needed = any('"' in cell.strip()[1:-1] for cell in with_quotes)
        return needed and all(map(_QUOTED.fullmatch, with_quotes))
    if quoted is None:
        return False
    cells = [cell for row in quoted for cell in row.cells]
    swallowed_rows = any("\n" in cell and "\t" in cell for cell in cells)
    return not swallowed_rows and any("\n" in cell or "\t" in cell for cell in cells)


def _split(lines: Iterable[str], first: int, separator: str) -> list[TableRow]:
    return [TableRow(number, line.split(separator)) for number, line in enumerate(lines, first)]


def _split_on_spaces(lines: Iterable[str], first: int) -> list[TableRow]:
    rows = [TableRow(number, line.split()) for number, line in enumerate(lines, first)]
    filled = [row.cells for row in rows if row.cells]
    edge = _label_edge(filled)
    if edge is None:
        return rows
    for _, cells in rows:
        if cells:
            label = cells.pop(edge)
            cells[:] = [label, " ".join(cells)] if edge == 0 else [" ".join(cells), label]
    return rows


def _parse(
    lines: Iterable[str], first: int, separator: str, *, strict: bool
) -> tuple[list[TableRow], int | None]:
    """Reads CSV, and returns the rows and the line of the record at which that failed, if any."""
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=strict
    )
    rows, start = [], first
    limit = csv.field_size_limit(MAX_TEXT_BYTES)
    try:
        for cells in reader:
            rows.append(TableRow(start, cells))
            start = first + reader.line_num
    except csv.Error:
        return rows, start
    finally:
        csv.field_size_limit(limit)
    return rows, None
