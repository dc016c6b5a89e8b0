"""Corpora as JSON Lines, as one JSON array, or as a data frame writes itself."""

import json
import re
from typing import Any

from nerode.data.readers.names import JSON_SUFFIXES
from nerode.data.readers.records import by_column, header_of
from nerode.data.readers.source import DataSource
from nerode.data.readers.table import MAX_COLUMNS

# Numbers keep their spelling: a label is a name, not a quantity.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"(?:[\s,\ufeff]|//[^\n]*)*+")
_OPENING = re.compile(r'\[?\s*\{\s*"[^"\n]*"\s*:|\[\s*+\{?\s*+$|\{\s*$')
_MOMENT = re.compile(r"-?\d{11,}|0|\d{4}-\d\d-\d\d.*")


def is_json(source: DataSource) -> bool:
    """Whether a file is JSON, as opposed to strings of brackets."""
    if source.suffix in JSON_SUFFIXES:
        return True
    top = "".join(source.lines[source.start : source.start + 5])
    return bool(_OPENING.match(source.first_line())) and '"' in top


def json_columns(source: DataSource) -> tuple[dict[str, list[Any]], list[int]]:
    """Returns the values under each key, and the line of each record."""
    text = "\n".join(source.lines[source.start :])
    position = _skip(text, 0)
    # An array of records is opened up so that each keeps its own line number.
    in_array = text.startswith("[", position) and (
        source.suffix == ".json" or text.startswith(("{", "["), _skip(text, position + 1))
    )
    if in_array:
        if not text.rstrip().endswith("]"):
            raise source.error(len(source.lines), "the JSON array is not closed. Export it again.")
        text, position = text.rstrip()[:-1], position + 1
    source.note(f"Format: {'a JSON array' if in_array else 'JSON Lines'}.")

    records, line, counted_to = [], source.start + 1, 0
    for _ in source.in_time(range(len(text))):  # A record takes at least one character.
        if (position := _skip(text, position)) == len(text):
            break
        line, counted_to = line + text.count("\n", counted_to, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise source.error(
                source.start + error.lineno,
                f"not valid JSON at column {error.colno} ({error.msg}). Correct the record.",
            ) from None
        except RecursionError:
            raise source.error(line, "the JSON is nested too deeply. Check the file.") from None
        records.append((line, _as_record(value)))
    if len(records) == 1 and (inner := _frame(records[0][1]) or _wrapped(records[0][1])):
        source.notes[-1], source.unit = "Format: one JSON object that holds the rows.", "row"
        records = list(enumerate(inner, 1))
    records = _under_header(source, records)
    names = list(dict.fromkeys(name for _, record in records for name in record))
    if not 0 < len(names) <= MAX_COLUMNS:
        raise source.error(
            None,
            f"its records have {len(names):,} keys; from 1 to {MAX_COLUMNS:,} are allowed. "
            'Write each as {"text": ..., "label": ...}.',
        )
    if len(names) * len(records) > max(len(text), MAX_COLUMNS**2):
        raise source.error(None, "its records have few keys in common. Give them all the same.")
    return by_column([record for _, record in records]), [line for line, _ in records]


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(number): item for number, item in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value}


def _under_header(
    source: DataSource, records: list[tuple[int, dict[str, Any]]]
) -> list[tuple[int, dict[str, Any]]]:
    """Names the cells of rows that are lists, if the first is one such as `["text", "label"]`."""
    if not records or not all(map(str.isdecimal, records[0][1])):
        return records
    lists = [list(record.values()) for _, record in records]
    if not (names := header_of(source, lists, records[0][0])):
        return records
    header = dict(zip(records[0][1], names, strict=True))
    return [(at, {header.get(key, key): it for key, it in row.items()}) for at, row in records[1:]]


def _frame(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a data frame that was saved by column, by index or split in parts."""
    names, rows, parts = record.get("columns"), record.get("data"), list(record.values())
    if isinstance(names, list) and isinstance(rows, list):
        if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return []
        found = [dict(zip(map(str, names), row, strict=True)) for row in rows]
        return _indexed(record.get("index"), found)
    if parts and all(isinstance(part, dict) for part in parts):
        keys = list(dict.fromkeys(key for part in parts for key in part))
        if all(key[:1].isdecimal() for key in record) and len(record) > len(keys):
            return _indexed(list(record), parts)
        if len(keys) * len(parts) > 2 * sum(map(len, parts)):
            return []
        if set(keys) == set(numbered := [str(row) for row in range(len(keys))]):
            keys = numbered  # The keys of a JSON object have no order of their own.
        found = [{name: it[key] for name, it in record.items() if key in it} for key in keys]
        return _indexed(keys, found)
    # One record of tokens and their tags has this shape too, and is read as that.
    lists = len(parts) > 1 and all(isinstance(part, list) for part in parts)
    if lists and len(set(map(len, parts))) == 1 and not {"tokens", "words"} & set(record):
        return [dict(zip(record, row, strict=True)) for row in zip(*parts, strict=True)]
    return []


def _indexed(index: Any, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds a frame's index to its rows if it holds dates, or times in milliseconds."""
    if not isinstance(index, list) or len(index) != len(rows):
        return rows
    if not all(isinstance(key, str) and _MOMENT.fullmatch(key) for key in index):
        return rows
    return [{"time": key, **row} for key, row in zip(index, rows, strict=True)]


def _wrapped(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The records in a file such as `{"data": [...]}`, if it is one."""
    lists = [it for it in record.values() if isinstance(it, list)]
    return lists[0] if len(lists) == 1 and all(isinstance(it, dict) for it in lists[0]) else []
