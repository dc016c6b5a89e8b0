"""Tables whose cells have types: JSON records, data frames, Parquet and spreadsheets."""

import io
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nerode.base import damaged, import_extra, preview
from nerode.data.corpus import Corpus, FileFormat
from nerode.data.readers import examples
from nerode.data.readers.cells import ABSENT, cell_text, is_real, plain
from nerode.data.readers.columns import given_column, given_columns, usual_columns
from nerode.data.readers.readings import ColumnRoles, record
from nerode.data.readers.rows import TableRow
from nerode.data.readers.source import DataSource, shorten
from nerode.data.readers.table import DataTable, has_header, table_of
from nerode.data.readers.tabular import read_columns


def _fault(value: Any) -> str:
    if isinstance(value, str | bytes):
        return "holds half a character" if isinstance(value, str) else "is not UTF-8 text"
    if isinstance(items := plain(value), list | tuple | Mapping):
        if any(it is None or (isinstance(it, float) and math.isnan(it)) for it in items):
            return "holds a value that is null or not a number"
        return "is nested"
    return "is missing" if value is ABSENT else "is null or not a number"


def read_records(
    source: DataSource,
    columns: Mapping[str, Sequence[Any]],
    format: FileFormat | None,
    alphabet: Collection[str] | None,
    lines: Sequence[int] = (),
) -> Corpus:
    """Reads named columns of values. Lists of tokens beside lists of tags are sentences.

    Without `lines`, the rows are numbered from 1.
    """
    lines = lines or range(1, max(map(len, columns.values()), default=0) + 1)
    if not lines or not columns:
        raise source.error(None, "there are no examples in it. Check how it was made.")
    raw, cells, faults = list(columns.values()), [], {}
    for index, values in enumerate(raw):
        texts = list(map(cell_text, source.in_time(values)))
        if None in texts:
            row = texts.index(None)
            faults[index] = lines[row], _fault(values[row])
        cells.append([text or "" for text in texts])
    names = list(columns)
    # A frame without names numbers its columns from 0, and the options count from 1.
    unnamed = names == [str(index) for index in range(len(names))]
    table = DataTable(None if unnamed else names, cells, lines, faults=faults)
    texts_at = given_columns(source, table, "text") or usual_columns(table, "text", [])
    label = given_column(source, table, "label")
    labels_at = usual_columns(table, "label", texts_at) if label is None else [label]
    if len(texts_at) == len(labels_at) == 1 and format != "parallel":
        text, label = texts_at[0], labels_at[0]
        listed = all(isinstance(plain(raw[index][0]), list | tuple) for index in (text, label))
        if listed and not any(map(is_real, cells[text][0].split())):
            record(source, table, ColumnRoles("tagged", (text,), label))
            tokens, tags = (_lists(source, raw[it], lines, names[it]) for it in (text, label))
            return examples.tagged(source, tokens, tags, lines)
    return read_columns(source, table, format, alphabet)


def _lists(
    source: DataSource, values: Sequence[Any], lines: Sequence[int], name: str
) -> list[list[str]]:
    found: list[Any] = []
    for line, value in zip(lines, map(plain, values), strict=True):
        found.append(list(map(cell_text, value)) if isinstance(value, list | tuple) else [None])
        if None in found[-1]:
            raise source.error(line, f"{shorten(name)} is not a list of texts. Make it one.")
    return found


def header_of(source: DataSource, rows: Sequence[Sequence[Any]], line: int = 1) -> list[str] | None:
    """Returns the first of some lists of values, if it is a header by the rules for a table.

    Such lists seldom have one, so a row that is in doubt, or like those below it, is data.
    """
    names, *rest = rows
    if not rest or not all(isinstance(it, str) for it in names) or len(set(names)) < len(names):
        return None
    if any(len(row) != len(names) for row in rest):
        return None
    table = [TableRow(line, [cell_text(it) or "" for it in row]) for row in source.in_time(rows)]
    if not has_header(replace(source, like=source.like.replace(header=False)), table):
        return None
    below = list(zip(names, zip(*(row.cells for row in table[1:]), strict=True), strict=True))
    recurs = any(name in column for name, column in below)
    # In `x, y` above strings of x and y, those are symbols.
    are_symbols = any(len(name) == 1 for name in names) and all(
        set(name) <= set().union(*column) for name, column in below
    )
    if (recurs or are_symbols) and not source.options.header:
        return None
    source.note(f"Header: {source.unit} {line}, {preview(names)}.")
    source.choose(header=True)
    return list(names)


def by_column(records: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """Turns records into columns, in the order in which their keys appear."""
    names = dict.fromkeys(name for it in records for name in it)
    return {str(name): [it.get(name, ABSENT) for it in records] for name in names}


def parquet_columns(source: DataSource, data: bytes) -> dict[str, list[Any]]:
    """Returns the columns of a Parquet file."""
    parquet = import_extra("pyarrow.parquet", f"{source.path}: reading it")
    try:
        return parquet.ParquetFile(io.BytesIO(data)).read().to_pydict()
    except (ValueError, OSError, NotImplementedError) as error:
        raise source.error(None, damaged(error)) from None


def sheet_table(source: DataSource, data: bytes) -> DataTable:
    """Returns the table on a spreadsheet's only sheet, or on the one that `--sheet` names."""
    calamine = import_extra("python_calamine", f"{source.path}: reading it")
    try:
        book = calamine.load_workbook(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except calamine.CalamineError as error:
        raise source.error(None, damaged(error)) from None
    filled = [name for name, rows in sheets.items() if rows]
    name = filled[0] if len(filled) == 1 and not source.options.sheet else source.options.sheet
    if name not in filled:
        raise source.error(
            None, f"which sheet holds the data? Pass --sheet with one of: {preview(filled)}."
        )
    source.note(f"Sheet: {name!r}.")
    source.choose(sheet=source.options.sheet)
    cells = [[(cell_text(it) or "").strip(" ") for it in row] for row in sheets[name]]
    margin = next((at for at, it in enumerate(zip(*cells, strict=True)) if any(it)), 0)
    rows = [TableRow(number, row[margin:]) for number, row in enumerate(cells, 1)]
    return table_of(source, rows[source.options.skip_rows or 0 :], ",")
