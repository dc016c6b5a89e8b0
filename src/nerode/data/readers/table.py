"""Finding the table among a file's rows: its title, its header and its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nerode.base import plural, preview
from nerode.data.corpus import text_columns
from nerode.data.readers.cells import FEW_SYMBOLS, is_date, is_number, is_real
from nerode.data.readers.names import (
    CLASS_VALUE,
    FEW_ROWS,
    ID_NAME,
    LABEL_NAMES,
    MISSING,
    TEXT_NAMES,
    is_known_header,
    plain_name,
)
from nerode.data.readers.rows import MAX_TITLE_ROWS, TableRow, is_comment, read_rows, usual_width
from nerode.data.readers.source import DataSource, shorten

MAX_COLUMNS = 1000

_NAME = re.compile(r"([^\W\d][\w.:()-]{0,30}( [\w.:()-]{1,30}){0,2}(?<!\.))?")


@dataclass(frozen=True)
class DataTable:
    """Columns of text, all of one length.

    Attributes:
        names: The columns' names, if the file gives them.
        columns: The cells, column by column.
        lines: The line on which each row starts.
        blanks: The lines between the rows that are blank.
        faults: For a column with a value that no cell can hold, its line and what is wrong.
    """

    names: Sequence[str] | None
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]
    blanks: Sequence[int] = ()
    faults: Mapping[int, tuple[int, str]] = field(default_factory=dict)

    def check(self, source: DataSource, used: Iterable[int | None]) -> None:
        """Refuses to read a column that has a fault."""
        for index in used:
            if index is not None and index in self.faults:
                line, cause = self.faults[index]
                name = shorten(self.names[index]) if self.names else f"column {index + 1}"
                raise source.error(
                    line,
                    f"{name} {cause}. Give it a text or a number, or choose another column with "
                    "--text-column or --label-column.",
                )


def read_table(source: DataSource, separator: str) -> DataTable:
    """Reads delimited text."""
    return table_of(source, read_rows(source, separator), separator)


def table_of(source: DataSource, rows: list[TableRow], separator: str) -> DataTable:
    """Finds the table in some rows, and refuses one with more or fewer cells than the others."""
    rows = _without_title(source, rows)
    if not rows:
        raise source.error(None, "it holds only empty rows. Export the data again.")
    if "series" in (source.options.format, source.like.format):
        longest = max(len(row.cells) for row in rows)
        rows = [TableRow(line, cells + [""] * (longest - len(cells))) for line, cells in rows]
    width = len(rows[0].cells) if _names_columns(source, rows[0]) else usual_width(rows)
    if width > MAX_COLUMNS and not any(map(is_number, rows[-1].cells[:2])):
        raise source.error(None, f"more than the limit of {MAX_COLUMNS:,} columns. Keep fewer.")
    rows, blanks = _even_rows(source, rows, width, separator)
    names = None
    if rows and has_header(source, rows):
        header, *rows = rows
        names = [cell.strip() for cell in header.cells]
        listed = preview(name[:40] for name in names)
        source.note(f"Header: {source.unit} {header.line}, {listed}.")
        source.left_out([row.line for row in rows if row.cells == header.cells], "repeated header")
        rows = [row for row in rows if row.cells != header.cells]
    else:
        source.note("Header: none.")
    source.choose(header=names is not None)
    if not rows:
        raise source.error(None, "there are no rows of data. Export the data again.")
    _refuse_totals(source, rows)
    columns = [[row.cells[index] for row in rows] for index in range(len(rows[0].cells))]
    blanks = [line for line in blanks if rows[0].line < line < rows[-1].line]
    return DataTable(names, columns, [row.line for row in rows], blanks)


def _refuse_totals(source: DataSource, rows: list[TableRow]) -> None:
    first, *rest = (cell.strip() for cell in rows[-1].cells)
    filled = (cell for cell in rest if cell.strip("-"))
    sums = first.casefold() in ("total", "totals", "sum") and all(map(is_number, filled))
    if sums and source.options.format is None and rest and _stands_out(rows[-1], rows[:-1]):
        raise source.error(
            rows[-1].line,
            "this looks like a row of totals. Remove it, or pass --format to keep it.",
        )


def _names_columns(source: DataSource, row: TableRow) -> bool:
    """Whether a row is a header beyond doubt."""
    if source.options.header is False:
        return False
    names = {plain_name(cell) for cell in row.cells}
    for options in (source.options, source.like):
        asked = [it for it in (*text_columns(options), options.label_column) if it]
        named = {plain_name(it) for it in asked if not it.isdecimal()}
        if named and named <= names:
            return True
    return is_known_header(row.cells)


def _without_title(source: DataSource, rows: list[TableRow]) -> list[TableRow]:
    top = rows[:MAX_TITLE_ROWS]
    start = _title_length(source, top, rows) if source.options.skip_rows is None else 0
    title = [row for row in top[:start] if not row.is_blank]
    if title:
        text = shorten(" ".join(title[0].cells).strip())
        source.left_out([row.line for row in title], "title row", f": {text}")
    while start < len(rows) and rows[start].is_blank:
        start += 1
    return rows[start:]


def _title_length(source: DataSource, top: list[TableRow], rows: list[TableRow]) -> int:
    for index, row in enumerate(top):
        if _names_columns(source, row):
            # Data, too, can hold a row such as `x, y`. Then full rows run right up to it.
            full = [it for it in top[:index] if len(it.cells) > 1 and all(it.cells)]
            is_data = len(full) > 1 and full[-1] is top[index - 1] and not _is_title(full[-1])
            return 0 if is_data or not _stands_out(row, rows[index + 1 :]) else index
    blank = next((index for index, row in enumerate(top) if row.is_blank), 0)
    table_follows = any("".join(row.cells[1:]).strip() for row in top[blank:])
    return blank if table_follows and all(map(_is_title, top[:blank])) else 0


def _is_title(row: TableRow) -> bool:
    """Whether a row is a comment, a lone cell, or a pair such as `Exported:, today`."""
    key = row.cells[0].strip()
    alone = not "".join(row.cells[1:]).strip()
    return alone or is_comment(row.cells[0]) or (key[:2].isalpha() and key.endswith(":"))


def _stands_out(row: TableRow, below: list[TableRow]) -> bool:
    """Whether no cell of this row recurs in its column, as the labels of data rows do."""
    others = (other.cells for other in below if other.cells != row.cells)
    return not any(
        cell and cell == same
        for cells in others
        for cell, same in zip(row.cells, cells, strict=False)
    )


def _even_rows(
    source: DataSource, rows: list[TableRow], width: int, separator: str
) -> tuple[list[TableRow], list[int]]:
    """Returns the rows of data, all as wide as each other, and the blank lines."""
    kept, blanks, comments = [], [], []
    for row in source.in_time(rows):
        if row.is_blank:
            blanks.append(row.line)
        elif len(row.cells) != width and is_comment(separator.join(row.cells)):
            comments.append(row.line)
        else:
            kept.append(row)
    source.left_out(comments, "comment")
    full = (row.cells for row in kept if len(row.cells) >= width)
    used = [any(map(str.strip, column)) for column in zip(*full, strict=False)]
    while width > 2 and not used[width - 1]:
        width -= 1
    for line, cells in kept:
        if len(cells) < width:
            remedy = "Complete or remove the row; for a title above the table, pass --skip-rows."
        elif "".join(cells[width:]).strip():
            remedy = f"Put a text that holds {separator!r} in double quotes, or pass --separator."
        else:
            del cells[width:]
            continue
        raise source.error(
            line,
            f"{shorten(separator.join(cells))} has {plural(len(cells), 'column')} where the "
            f"table has {width}. {remedy}",
        )
    return kept, blanks


def has_header(source: DataSource, rows: list[TableRow]) -> bool:
    """Whether the first of these equally wide rows names the columns. Asks if it is in doubt."""
    if source.options.header is not None:
        return source.options.header
    first, *rest = rows
    if _names_columns(source, first):
        return True
    cells = [cell.strip() for cell in first.cells]
    if (verdict := _heads_measurements(cells, rest[:FEW_ROWS])) is not None:
        return verdict
    if not all(map(_NAME.fullmatch, cells)) or not _stands_out(first, rest):
        return False
    if any(cell.casefold() in MISSING or CLASS_VALUE.fullmatch(cell) for cell in cells):
        return False
    if any(plain_name(cell) in TEXT_NAMES | LABEL_NAMES for cell in cells):
        return True
    if len(cells) > 2 and ID_NAME.fullmatch(plain_name(cells[0])):
        return True
    columns = [Counter(row.cells[index].strip() for row in rest) for index in range(len(cells))]
    if rest and any(all(map(CLASS_VALUE.fullmatch, counts)) for counts in columns):
        return True
    named = list(zip(cells, columns, strict=True))
    unlike = [len(rest) >= FEW_ROWS and _is_unlike(cell, counts) for cell, counts in named]
    # A name in capitals above tags in capitals is one more tag.
    tags = [all(map(str.isupper, [cell, *counts])) for cell, counts in named]
    if any(tags) and not all(tags) and any(row.cells == first.cells for row in rest):
        return False
    has_classes = any(
        counts and min(counts.values()) > 1 and not are_tags
        for counts, are_tags in zip(columns, tags, strict=True)
    )
    if all(unlike) and has_classes:
        return True
    if len(rest) >= FEW_ROWS:
        odd = all(unlike) and not any(map(str.isupper, cells))
    else:
        odd = len(rest) > 1 and any(_is_of_another_kind(cell, counts) for cell, counts in named)
    if not has_classes and not odd:
        return False
    if source.like.header is not None:
        return source.like.header
    raise source.error(
        first.line,
        f"{preview(cells)} could be the columns' names, or an unusual row of data. "
        "Pass --header or --no-header.",
    )


def _heads_measurements(cells: list[str], below: list[TableRow]) -> bool | None:
    """Whether a row names the numbers or dates below it. None if it is not above such columns."""
    columns = [[row.cells[index].strip() for row in below] for index in range(len(cells))]
    numeric = [
        index
        for index, column in enumerate(columns)
        if 2 * sum(is_number(it) or is_date(it) for it in column) > len(column)
    ]
    measured = [i for i in numeric if any(is_real(it) or is_date(it) for it in columns[i])]
    if not measured and len(numeric) < len(cells):
        return None
    names = [cells[index] for index in numeric if cells[index].casefold() not in ("", *MISSING)]
    if names and not any(is_number(name) or is_date(name) for name in names):
        return True
    # A data frame without names numbers its columns.
    counted_up = [cells[index] for index in measured]
    first = int(counted_up[0]) if counted_up and counted_up[0] in ("0", "1") else 0
    if len(counted_up) > 2 and counted_up == [str(first + i) for i in range(len(counted_up))]:
        return True
    return False if measured else None


def _is_of_another_kind(cell: str, below: Counter[str]) -> bool:
    """Whether a cell is one word above sentences, or a word above strings of a few symbols."""
    if " " not in cell and all(" " in text for text in below):
        return True
    symbols = set().union(*below)
    return len(symbols) <= min(FEW_SYMBOLS, len(below) - 1) and len(set(cell) - symbols) > 1


def _is_unlike(cell: str, below: Counter[str]) -> bool:
    """Whether a cell is one word above sentences, a new class, or has letters new to its column."""
    sentences = sum(count for text, count in below.items() if " " in text)
    if " " not in cell and sentences >= 0.9 * below.total():
        return True
    return min(below.values()) > 1 or not set().union(*below).issuperset(cell)
