"""Values as text in a table's cells, and numbers and dates as people write them there."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from nerode.data.readers.names import FEW_ROWS
from nerode.data.readers.source import DataSource, shorten

_GAPS = " '\xa0\u202f\u2019"
_UNITS = "$\N{EURO SIGN}\N{POUND SIGN}%"
_NUMBER = re.compile(
    rf"[+\u2212-]?[{_UNITS}]?-?"
    rf"([1-9]\d{{0,2}}([{_GAPS},.]\d{{3}})+([.,]\d+)?|\d+([.,]\d*)?|\.\d+)"
    rf"([eE][+-]?\d+)?(\s?[{_UNITS}])?",
    re.ASCII,
)
_NEGATIVE = re.compile(r"\(([\d,]+\.\d+)\)|([\d,]+\.\d+)-")
_PLAIN = str.maketrans("\u2212", "-", _GAPS + _UNITS)
_FRACTION = re.compile(r"[.,]\d*[1-9]|[eE]-")
_GROUPED = {it: re.compile(rf"[+-]?([1-9]\d{{0,2}}(\{it}\d{{3}})+|\d+)") for it in ",."}

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_DATE = re.compile(
    rf"([12]\d{{3}}([-/.]\d\d?[-/.]\d\d?|[-/](0[1-9]|1[0-2]))|\d\d?(?P<by>[-/.])\d\d?(?P=by)"
    rf"(\d{{4}}|\d\d)|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?\d{{2,4}})([t ]{_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
_EPOCH = datetime(2000, 1, 1)
FEW_SYMBOLS = 4
"""Strings over at most this many characters are taken for those of a formal language."""

ABSENT = object()
"""Stands for the value of a key that a record lacks."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(value: Any) -> Any:
    """Returns Python's own value for a tensor, an array or one of their numbers."""
    if (
        str(getattr(value, "dtype", "")) in ("float16", "float32")
        and getattr(value, "ndim", 1) == 0
    ):
        return float(str(value))  # The digits that it has, not those of its double.
    return value.tolist() if hasattr(value, "tolist") else value


def cell_text(value: Any) -> str | None:
    """Writes a value as a table's cell or a label. None if it is missing or nested."""
    value = plain(value)
    if isinstance(value, bytes):  # Some Parquet writers do not mark their strings as text.
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str):
        return None if not value.isascii() and _SURROGATE.search(value) else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else number_text(value)
    if isinstance(value, list | tuple):
        items = [None if isinstance(it, list | tuple) else cell_text(it) for it in value]
        return " ".join(items) if all(it and it.split() == [it] for it in items) else None  # type: ignore[arg-type]
    if value is None or value is ABSENT or isinstance(value, Mapping):
        return None
    return None if (text := str(value)) in ("NaT", "<NA>") else text


def is_number(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a decimal comma, thousands or a unit."""
    return _NUMBER.fullmatch(_signed(cell)) is not None


def _signed(cell: str) -> str:
    """Rewrites an accountant's `(1.5)` and `1.5-` as `-1.5`. Without a point, they are symbols."""
    if cell[-1:] in (")", "-") and (found := _NEGATIVE.fullmatch(cell)):
        return f"-{found[1] or found[2]}"
    return cell


def is_real(cell: str) -> bool:
    """Whether a cell is a number with a fraction, which no string of symbols or class is."""
    return _FRACTION.search(cell) is not None and is_number(cell)


def hardly_repeat(labels: Sequence[str]) -> bool:
    """Whether too many labels differ for them to be taken for classes unasked."""
    return len(set(labels)) > max(FEW_ROWS, len(labels) / 2)


def may_be_values(labels: Sequence[str]) -> bool:
    """Whether labels are numbers of which only the user can say that they are classes."""
    distinct = set(labels)
    return all(map(is_number, distinct)) and (any(map(is_real, distinct)) or hardly_repeat(labels))


def are_digit_strings(cells: Collection[str]) -> bool:
    """Whether numbers are strings such as 0110, which use few digits or begin with 0."""
    few = len(set().union(*cells)) <= FEW_SYMBOLS
    return few or any(len(it) > 1 and it[0] == "0" and it.isdecimal() for it in cells)


def flags_in(label: str) -> list[int] | None:
    """Returns the row of 0s and 1s that a label such as "1 0 1" or "[1, 0, 1]" spells, if any."""
    flags = re.split(r"[\s,]+", label.strip("[] "))
    return list(map(int, flags)) if flags[1:] and {*flags} <= {"0", "1"} else None


def number_text(value: float | np.floating) -> str:
    """Writes the fewest digits that give a number back in its own precision: 1 for 1.0."""
    return str(value + 0).removesuffix(".0")  # The sum turns -0 into 0.


def whole_number(cell: str) -> str | None:
    """Returns `2` for `2.0000e+00`, and None for what is not a whole number."""
    if not re.fullmatch(r"[+-]?\d{1,18}([.,]\d*)?([eE][+-]?\d\d?)?", cell, re.ASCII):
        return None
    value = Decimal(cell.replace(",", "."))
    return str(int(value)) if value == int(value) else None


def label_text(label: str) -> str:
    """Spells a label such as 1.0 as `cell_text` spells its value, so files and frames agree."""
    return ("." in label and whole_number(label)) or label


def is_date(cell: str) -> bool:
    """Whether a cell is written as a date or a time of day."""
    return _DATE.fullmatch(cell) is not None


def numbers(
    source: DataSource, cells: Sequence[str], lines: Sequence[int], subject: str
) -> NDArray[np.float64]:
    """Reads cells that share one way of writing numbers. `subject` names them in a message."""
    for cell, line in source.in_time(zip(cells, lines, strict=True)):
        if not is_number(cell):
            found = (
                f"is {shorten(cell)}, not a number" if cell.isprintable() and cell else "is missing"
            )
            raise source.error(line, f"{subject} {found}. Fill in a value, or remove the row.")
    plain = [_signed(cell).translate(_PLAIN) for cell in cells]
    if commas := [at for at, cell in enumerate(plain) if "," in cell]:
        first = commas[0]
        both = next((plain[at] for at in commas if "." in plain[at]), None)
        if both is None and all(map(_GROUPED[","].fullmatch, plain)):
            raise source.error(
                lines[first],
                f"{subject} is {shorten(cells[first])}, whose comma may mark decimals or "
                "thousands. Write the numbers with a decimal point and no other mark.",
            )
        point = "," if both is None or both.rfind(",") > both.rfind(".") else "."
        mark = "." if point == "," else ","
        for cell, line in zip(plain, lines, strict=True):
            whole, _, fraction = cell.partition(point)
            if (
                (not fraction.isalnum() and mark in fraction)
                or point in fraction
                or (mark in whole and not _GROUPED[mark].fullmatch(whole))
            ):
                raise source.error(
                    line,
                    f"{subject} is {shorten(cell)}, but others mark decimals with {point!r}. "
                    "Write them all in one way.",
                )
        plain = [cell.replace(mark, "").replace(point, ".") for cell in plain]
    values = np.empty(len(plain))
    for at, cell in enumerate(plain):
        try:
            values[at] = float(cell)
        except ValueError:
            values[at] = np.inf
    if (wrong := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)).size:
        raise source.error(
            lines[wrong[0]],
            f"{subject} is {shorten(cells[wrong[0]])}, which is too large or has several points. "
            "Correct it.",
        )
    return values


def times(
    source: DataSource, cells: Sequence[str], lines: Sequence[int], subject: str
) -> NDArray[np.float64]:
    """Returns numbers that put dates, times or step numbers in order."""
    if is_number(cells[0]) and not is_date(cells[0]):
        return numbers(source, cells, lines, subject)
    distinct = dict(zip(reversed(cells), reversed(lines), strict=True))

    def read(day_first: bool) -> NDArray[np.float64]:
        seconds = {}
        for cell, line in distinct.items():
            try:
                swap = day_first and _YEAR_LAST.match(cell) is not None
                moment = parser.parse(cell, default=_EPOCH, dayfirst=swap)
            except (ValueError, OverflowError):
                raise source.error(
                    line, f"{subject} is {shorten(cell)}, not a date. Write it as 2024-01-31."
                ) from None
            seconds[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return np.array([seconds[cell] for cell in cells])

    parts = [found for cell in distinct if (found := _YEAR_LAST.match(cell))]
    day_first, month_first = (any(int(it[at]) > 12 for it in parts) for at in (1, 3))
    if not parts or day_first != month_first:
        return read(day_first)
    # Only the order matters, so either reading will do if the rows already follow it.
    for moments in () if day_first else (read(False), read(True)):
        steps = [after - before for before, after in pairwise(moments)]
        if min(steps, default=0) >= 0 or max(steps) <= 0:
            return moments
    raise source.error(
        lines[0],
        f"{subject} has dates such as {shorten(parts[0][0])}, in which the day or the month may "
        "come first. Write them as 2024-01-31.",
    )
