"""Vocabulary files: telling one from a list of symbols, and reading a table of symbols and ids."""

import os
import re
from pathlib import Path

from nerode.base import InputError
from nerode.data.corpus import FileOptions
from nerode.data.readers.rows import MAX_TITLE_ROWS, TableRow, read_rows
from nerode.data.readers.source import DataSource

# Ids may start after those of the pad, start, end and unknown tokens.
_MOST_RESERVED = 4
_LOOKS_LIKE_A_FILE = re.compile(r".*\.(json|txt|vocab|gz|tsv|csv)|[\w.~-]*(/[\w.-]{2,})+")
_FIGURE = re.compile(r"-?[0-9][0-9.]{0,17}")
_ID_NAME = re.compile(r"(\w+[_ ])?(id|idx|index)")
_SYMBOL_NAME = re.compile("token|word|symbol|char(acter)?|piece")
_COUNT_NAME = re.compile("count|freq|score")


def names_vocabulary_file(text: str, folder: Path = Path()) -> bool:
    """Tells a file's path, from `folder`, from a list of symbols. The file may be missing."""
    # Unlike Path.is_file, this answers for text too long to be a name.
    exists = os.path.isfile(folder / text)  # noqa: PTH113
    return exists or ("," not in text and _LOOKS_LIKE_A_FILE.fullmatch(text) is not None)


def read_vocabulary_table(path: Path, lines: list[str]) -> list[tuple[int, str]] | None:
    """Returns each row's id and symbol, or None if each line is just a symbol."""
    for separator in "\t,; ":
        if 2 * sum(separator in line for line in lines) <= sum(map(bool, lines)):
            continue
        rows = _rows(path, lines, separator)
        if not (columns := _named_columns(rows) or _unnamed_columns(path, rows)):
            continue
        first, ids, symbols = columns
        for line, cells in rows[first:]:
            if len(cells) != len(rows[max(first - 1, 0)].cells) or not cells[ids].isdecimal():
                raise InputError(
                    f"{path}, line {line}: it does not have the header's "
                    f"{len(rows[first - 1].cells)} columns with a whole number as the id. Correct "
                    "or remove it."
                )
        return [(int(cells[ids]), cells[symbols]) for _, cells in rows[first:]]
    _refuse_a_table(path, [line for line in lines if line])
    return None


def _rows(path: Path, lines: list[str], separator: str) -> list[TableRow]:
    """Blanks around a cell are dropped, but a blank or a quote on its own is a symbol."""
    try:
        rows = read_rows(DataSource(path, lines, FileOptions(), FileOptions()), separator)
    except InputError:
        rows = read_rows(
            DataSource(path, lines, FileOptions(quoting=False), FileOptions()), separator
        )
    blank = {row.line: " " * (" " in lines[row.line - 1].split(separator)) for row in rows}
    return [
        TableRow(row.line, [cell.strip(" ") or cell or blank[row.line] for cell in row.cells])
        for row in rows
        if not row.is_blank
    ]


def _named_columns(rows: list[TableRow]) -> tuple[int, int, int] | None:
    """Returns the first row of data and the columns of ids and symbols, if a header names them."""
    for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        ids, symbols = (
            [at for at, name in enumerate(cells) if kind.fullmatch(name.lower())]
            for kind in (_ID_NAME, _SYMBOL_NAME)
        )
        if len(ids) == len(symbols) == 1:
            return index + 1, ids[0], symbols[0]
    return None


def _unnamed_columns(path: Path, rows: list[TableRow]) -> tuple[int, int, int] | None:
    """As `_named_columns`, for two columns of which one holds numbers."""
    if len(rows) < 2 or any(len(row.cells) != 2 for row in rows):
        return None
    titled = not any(map(_FIGURE.fullmatch, rows[0].cells))
    header = [cell.lower() for cell in rows[0].cells] if titled else ["", ""]
    columns = [[row.cells[at] for row in rows[titled:]] for at in (0, 1)]
    if not (numeric := [at for at in (0, 1) if all(map(_FIGURE.fullmatch, columns[at]))]):
        return None
    found = [at for at in numeric if _ID_NAME.fullmatch(header[at])]
    # A first row that is taken for a title may be that of id 0, damaged.
    found = found or [
        at
        for at in numeric
        if _are_ids(columns[at])
        and not _COUNT_NAME.search(header[at])
        and (not titled or "0" in columns[at])
    ]
    if len(found) != 1 and not (found and columns[0] == columns[1]):
        raise InputError(
            f"{path}: every line has a number, which may be an id or a count. Name the columns "
            "in a first row, as in token,id; keep one symbol a line in id order; or use a JSON "
            "map from symbol to id."
        )
    return titled, found[0], 1 - found[0]


def _refuse_a_table(path: Path, lines: list[str]) -> None:
    """A table of ids with one odd line must not pass as a list of long symbols."""
    rows = [[cell.strip('"') for cell in re.split(r"[\t,; ]", line.strip())] for line in lines]
    has_id = [
        len(row) > 1 and any(map(_FIGURE.match, row)) and not all(map(_FIGURE.match, row))
        for row in rows
    ]
    if len(lines) > 3 and 2 * sum(has_id) > len(lines):
        odd = next((at for at, row in enumerate(rows) if len(row) != 2 or not has_id[at]), 0)
        raise InputError(
            f"{path}, line {odd + 1}: this looks like a table of symbols and ids, but the line is "
            "not one symbol and one whole number. Name the columns in a first row, as in token,id, "
            "or use a JSON list if each line is one symbol."
        )


def _are_ids(cells: list[str]) -> bool:
    """Whether numbers leave no gap, and start at 0 or count up, which counts of words do not."""
    ids = [int(cell) for cell in cells if cell.isdecimal()]
    if len(ids) < len(cells) or sorted(ids) != list(range(min(ids), min(ids) + len(ids))):
        return False
    return min(ids) == 0 or (min(ids) <= _MOST_RESERVED and ids == sorted(ids))
