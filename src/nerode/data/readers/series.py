"""The readings of a table of numbers: a series in each row, or a step in each row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nerode.base import Ragged, offsets_of, plural
from nerode.data.corpus import REAL_FORMATS, FileFormat, RealSequences
from nerode.data.readers import examples
from nerode.data.readers.arrays import Array, real_sequences
from nerode.data.readers.cells import is_number, is_real, number_text, numbers, times, whole_number
from nerode.data.readers.columns import (
    are_dates,
    given_column,
    given_columns,
    is_bookkeeping,
    name_of,
    runs,
    usual_columns,
)
from nerode.data.readers.names import (
    CLASS_NAMES,
    FEW_ROWS,
    ID_NAME,
    LABEL_NAMES,
    MISSING,
    TEXT_NAMES,
    TIME_NAME,
    are_classes,
)
from nerode.data.readers.readings import ColumnRoles, title
from nerode.data.readers.source import DataSource, shorten
from nerode.data.readers.table import DataTable
from nerode.data.readers.windows import cut_windows

# Fewer columns than this are as likely the features of a step as the steps of a series.
_SHORTEST_SERIES = 8
_SAMPLE = 200
_BETWEEN_VALUES = re.compile(r"[\s,;\[\]()]+")
_BETWEEN_STEPS = re.compile(r"[\])][\s,]*[\[(]")
_ABSENT = {"", "?", *MISSING}
_FULL_YEAR = re.compile(r"^[^:]*\d{4}")
_CYCLIC_NAMES = ("quarter", "month", "week", "day", "hour")


def numeric_readings(
    source: DataSource, table: DataTable, format: FileFormat | None
) -> list[ColumnRoles]:
    """Lists the readings of a table as real values. There are none if it holds text."""
    options, indices = source.options, range(len(table.columns))
    if format is None and (options.lookback or options.horizon is not None or options.time_column):
        format = "steps"
    if format not in (None, *REAL_FORMATS):
        return []
    given, label = given_columns(source, table, "text"), given_column(source, table, "label")
    for index in given if len(given) == 1 else indices[:_SHORTEST_SERIES]:
        if _are_series(table.columns[index]):
            return _packed_readings(source, table, index, label)
    time = _time_column(source, table, [*given, label])
    group = _series_column(source, table, time, [*given, label, time])
    # Only a column that stands first can be a mere count of the rows.
    free = [
        index
        for index in indices
        if index not in (time, group)
        and not ID_NAME.fullmatch(name_of(table, index))
        and (
            any(table.columns[index])
            or (name_of(table, index) in LABEL_NAMES and not source.inputs_only)
        )
        and not (index == 0 and len(indices) > 1 and is_bookkeeping(table, index))
    ]
    numeric = [index for index in given or free if _are_numbers(table.columns[index])]
    words = [index for index in free if index not in numeric and index != label and not given]
    if format is None and not _is_measured(table, numeric, words, label, time):
        return []
    if given:
        numeric = list(given)
    if not numeric:
        raise source.error(None, "no column holds numbers. Check --separator and --header.")

    labels = [label] if label is not None else _label_columns(source, table, free, words, given)
    stacked = time is not None or group is not None
    readings = []
    targets: Sequence[int | None] = labels or (None,)
    for target in targets:
        inputs = tuple(index for index in numeric if index != target)
        series = ColumnRoles("series", inputs, target)
        # A quantity that is forecast is also read, up to the present.
        forecast = target in numeric and not _is_class(source, table, target)
        known = forecast and _horizon(source) != 0
        steps = ColumnRoles("steps", tuple(numeric) if known else inputs, target, group, time)
        lost = [i for i in words if i != target and len(set(table.columns[i])) > 1]
        if lost and not source.like.format:
            doubt = f"column {shorten(title(table, lost[0]))} holds no numbers, but may matter."
            series, steps = replace(series, doubt=doubt), replace(steps, doubt=doubt)
        if not steps.inputs:
            continue
        wide = len(inputs) >= _SHORTEST_SERIES and _are_numbered(table, inputs)
        if format in ("series", "steps"):
            readings.append(series if format == "series" else steps)
        elif wide and group is None and (target is not None or source.inputs_only) and time is None:
            readings.append(series)
        elif not wide and (stacked or len(steps.inputs) == 1 or (table.names and target is None)):
            readings.append(steps)
        else:
            doubt = "each row may be a whole series, or one step of a series."
            ends = [target] if target is not None else [numeric[0], numeric[-1]]
            rows = [ColumnRoles("series", tuple(i for i in numeric if i != it), it) for it in ends]
            readings += [replace(it, doubt=it.doubt or doubt) for it in (*rows, steps)]
    return readings


def _sample(values: Sequence[str]) -> list[str]:
    spread = values[:: len(values) // _SAMPLE + 1]
    return [it for it in spread if it.casefold() not in _ABSENT and it.isascii() | is_number(it)]


def _are_numbers(values: Sequence[str]) -> bool:
    """Whether most are. The others are refused, with their line, when they are read."""
    sample = _sample(values)
    if not sample:
        return all(it.casefold() in _ABSENT or not it.isprintable() for it in values)
    many_reals = sum(map(is_real, sample)) > max(len(sample) / 3, 2)
    return many_reals or sum(map(is_number, sample)) >= 0.8 * len(sample)


def _are_reals(values: Sequence[str]) -> bool:
    return any(map(is_real, _sample(values)))


def _unpacked(cell: str) -> list[str]:
    return [part for part in _BETWEEN_VALUES.split(cell) if part]


def _are_series(values: Sequence[str]) -> bool:
    """Whether each cell holds a list of real numbers."""
    cells = [_unpacked(cell) for cell in values[:FEW_ROWS] if not is_number(cell)]
    parts = [part for cell in cells for part in cell]
    many = len(parts) > 2 * len(values[:FEW_ROWS])
    return many and sum(map(is_number, parts)) >= 0.9 * len(parts) and _are_reals(parts)


def _packed_readings(
    source: DataSource, table: DataTable, index: int, label: int | None
) -> list[ColumnRoles]:
    others = [i for i in range(len(table.columns)) if i != index and not is_bookkeeping(table, i)]
    targets = usual_columns(table, "label", [index]) or others if label is None else [label]
    found = [ColumnRoles("series", (index,), target) for target in targets]
    return found if found and not source.inputs_only else [ColumnRoles("series", (index,), None)]


def _is_measured(
    table: DataTable, numeric: list[int], words: list[int], label: int | None, time: int | None
) -> bool:
    """Whether the inputs are quantities, and not strings that happen to be made of digits."""
    inputs = [index for index in numeric if index != label] or numeric
    texts = [index for index in words if not are_classes(table.columns[index])]
    if not inputs or texts or any(name_of(table, index) in TEXT_NAMES for index in words):
        return False
    if words and len(inputs) == 1 and time is None:
        # Words beside one number: the number is their target, unless they are plainly classes.
        return name_of(table, words[0]) in CLASS_NAMES and _are_reals(table.columns[inputs[0]])
    if any(_are_reals(table.columns[index]) for index in inputs):
        return True
    if any(name_of(table, index) in TEXT_NAMES - {"x"} for index in inputs):
        return False
    alone = len(table.columns) == 1 and name_of(table, 0) not in ("", *CLASS_NAMES)
    return time is not None or alone or len(inputs) >= _SHORTEST_SERIES


def _time_column(source: DataSource, table: DataTable, taken: list[int | None]) -> int | None:
    if (given := given_column(source, table, "time")) is not None:
        return given
    free = [index for index in range(len(table.columns)) if index not in taken]
    dated = (index for index in free if are_dates(table.columns[index]))
    named = (
        index
        for index in free[:-1]
        if TIME_NAME.fullmatch(name_of(table, index)) and _are_numbers(table.columns[index])
    )
    return next(dated, next(named, None))


def _series_column(
    source: DataSource, table: DataTable, time: int | None, taken: list[int | None]
) -> int | None:
    """Finds what tells series apart: a repeating id, or whatever makes equal times differ."""
    if (given := given_column(source, table, "id")) is not None:
        return given
    rows, found = len(table.lines), []
    moments = None if time is None else table.columns[time]
    for index, values in enumerate(table.columns):
        if index in taken or not 1 < len(set(values)) <= rows / 2:
            continue
        name = name_of(table, index)
        # A value that comes and goes over time, as in `uv_index`, is a measurement.
        measured = moments and name.endswith("_index") and len(runs(values)) > len(set(values))
        if (ID_NAME.fullmatch(name) and not measured) or name in ("series", "sequence"):
            return index
        if moments and len(set(moments)) <= rows * 0.75 and not _are_reals(values):
            found += [index] * (len(set(zip(moments, values, strict=True))) == rows)
    return min(found, key=lambda index: len(set(table.columns[index])), default=None)


def _label_columns(
    source: DataSource, table: DataTable, free: list[int], words: list[int], given: Sequence[int]
) -> list[int]:
    """Lists the columns that may hold the targets, by their name or as classes at either end."""
    like = source.like
    if like.format == "steps" and like.label_column is None:
        return []
    taken = [index for index in range(len(table.columns)) if index not in free or index in given]
    if len(free) > 1 and (named := usual_columns(table, "label", taken)):
        # In `x, y, z`, none is the target.
        axes = name_of(table, named[0]) == "y" and "z" in map(str.lower, table.names or ())
        if not axes:
            return named
    if varied := [index for index in words if len(set(table.columns[index])) > 1]:
        return varied
    others = [index for index in free if index not in given]
    if len(free) < 2 or not others or (table.names and len(free) < _SHORTEST_SERIES):
        return []
    ends = dict.fromkeys((others[0], others[-1]))
    inner = max(len(set(table.columns[index])) for index in free)
    reals = any(_are_reals(table.columns[index]) for index in free)
    return [
        index
        for index in ends
        if _are_whole_classes(table.columns[index])
        and (reals or 1 < len(set(table.columns[index])) <= inner / 2)
        and (len(set(table.columns[index])) > 1 or source.inputs_only or like.format)
    ]


def _are_whole_classes(values: Sequence[str]) -> bool:
    few = len(set(values)) <= max(len(values) / 2, min(len(values), 3))
    return few and all(whole_number(value) is not None for value in set(values))


def _is_class(source: DataSource, table: DataTable, target: int | None) -> bool:
    if target is None or source.regression:
        return False
    values = table.columns[target]
    if not _are_numbers(values):
        return True
    if source.like.format == "steps":
        # Whole series, which have classes, record no horizon.
        return not source.like.horizon and not _are_reals(values)
    named = name_of(table, target) in CLASS_NAMES
    return not _are_reals(values) and (named or len(set(values)) <= min(FEW_ROWS, len(values) / 4))


def _horizon(source: DataSource) -> int | None:
    return source.options.over(source.like).horizon


def _are_numbered(table: DataTable, inputs: Sequence[int]) -> bool:
    """Whether columns have no names, or names such as t1, t2 that differ only in a number."""
    return len({re.sub(r"\d+", "", name_of(table, index)) for index in inputs}) == 1


def read_numeric(source: DataSource, table: DataTable, reading: ColumnRoles) -> RealSequences:
    """Reads a table of numbers in the way that was decided."""
    if reading.format == "steps":
        return _read_steps(source, table, reading)
    source.left_out(table.blanks, "blank row")
    source.note("Each row is one series.")
    inputs, target = reading.inputs, reading.target
    if source.inputs_only and target is not None and source.like.lookback == len(table.columns):
        source.note("The rows are as long as the training series, so no column is a label.")
        inputs, target = tuple(range(len(table.columns))), None
    if table.names and len(inputs) > 1 and _are_numbered(table, inputs):
        steps = {it: [*map(int, re.findall("[0-9]{1,9}", name_of(table, it)))] for it in inputs}
        ordered = tuple(sorted(inputs, key=steps.__getitem__))
        # Lags count down to the present, and decimals and dates do not sort part by part.
        if inputs != ordered and not re.search(r"lag|-|\d[./]\d", name_of(table, inputs[0])):
            source.note("Put the columns in the order of the numbers in their names.")
            inputs = ordered
    rows = [list(cells) for cells in zip(*(table.columns[i] for i in inputs), strict=True)]
    if len(inputs) == 1:
        _check_packed(source, table, inputs[0])
        rows = [_unpacked(cell) for (cell,) in rows]
    for cells in rows:
        while cells and (cells[-1].casefold() in _ABSENT or not cells[-1].isprintable()):
            cells.pop()
    if len(lengths := set(map(len, rows))) > 1:
        source.note("The series differ in length: missing values at the end of a row are padding.")
    else:
        source.choose(lookback=lengths.pop())
    lines = [line for line, cells in zip(table.lines, rows, strict=True) for _ in cells]
    values = numbers(source, [cell for cells in rows for cell in cells], lines, "a value")
    series = list(Ragged(values.astype(np.float32)[:, None], offsets_of(list(map(len, rows)))))
    labels = None if target is None or source.inputs_only else _labels(source, table, target)
    return real_sequences(source, series, table.lines, labels=labels)


def _check_packed(source: DataSource, table: DataTable, index: int) -> None:
    """Refuses a cell that is not one list of values."""
    table.check(source, [index])
    for cell, line in zip(table.columns[index], table.lines, strict=True):
        first, *later = _BETWEEN_STEPS.split(cell, 1)
        if later and len(_unpacked(first)) > 1:
            raise source.error(
                line,
                "each step of its series has several values. Save such series in a .npz file, "
                "or with a step in each row.",
            )


def _labels(source: DataSource, table: DataTable, target: int) -> Sequence[str]:
    table.check(source, [target])
    subject = f"column {shorten(title(table, target))}"
    return series_labels(source, table.columns[target], table.lines, subject)


def series_labels(
    source: DataSource, cells: Sequence[str], lines: Sequence[int], subject: str = "the target"
) -> Sequence[str]:
    """Checks the one target of each real-valued sequence, which is a value or a class."""
    if _are_numbers(cells) and _are_reals(cells):
        return list(map(number_text, numbers(source, cells, lines, subject)))
    # Among numbers, 01 and 1,0 are numbers too, where beside text they may be symbols.
    return examples.checked_labels(source, [whole_number(it) or it for it in cells], lines)


def _column(source: DataSource, table: DataTable, index: int) -> Array:
    subject = f"column {shorten(title(table, index))}"
    return numbers(source, table.columns[index], table.lines, subject)


def _read_steps(source: DataSource, table: DataTable, reading: ColumnRoles) -> RealSequences:
    if table.blanks and reading.time is None and reading.group is None:
        raise source.error(
            table.blanks[0],
            "a blank row may be a missing step or the end of a series. Fill it in, remove it, or "
            "add a column of series ids.",
        )
    source.left_out(table.blanks, "blank row")
    values = np.stack([_column(source, table, it) for it in reading.inputs], 1).astype(np.float32)
    targets: Array | None = values
    if source.inputs_only:
        targets = None
    elif reading.target is not None and _is_class(source, table, reading.target):
        targets = np.array(_labels(source, table, reading.target), object)
    elif reading.target is not None:
        targets = _column(source, table, reading.target).astype(np.float32)[:, None]
    if _horizon(source) == 0 and targets is values:
        raise source.error(None, "--horizon 0 needs a target. Name it with --label-column.")
    ordered = _ordered_rows(source, table, reading)
    return cut_windows(source, values, targets, ordered, np.array(table.lines))


def _refuse_split_time(source: DataSource, table: DataTable, time: int, group: int | None) -> None:
    """The months beside years, or the hours beside dates, are not known to be series ids."""
    if group is None or given_column(source, table, "id") is not None:
        return
    if TIME_NAME.fullmatch(name_of(table, group)) or are_dates(table.columns[group]):
        first, second = (shorten(title(table, it)) for it in (time, group))
        raise source.error(
            None,
            f"columns {first} and {second} may give the time together. Join them into one, as "
            f"in 2024-01-31 12:00, or pass --id-column {second} if it tells series apart.",
        )


def _refuse_duration(source: DataSource, table: DataTable, time: int) -> None:
    """Numbers named like `response_time`, in no order, are not known to be the time."""
    named = name_of(table, time).endswith("_time") and not are_dates(table.columns[time])
    if named and given_column(source, table, "time") is None:
        name = shorten(title(table, time))
        raise source.error(
            None,
            f"column {name} may be the time, or a measurement. Pass --time-column {name} to sort "
            "the rows by it, or name it and the other inputs with --text-column.",
        )


def _refuse_partial_time(
    source: DataSource, table: DataTable, time: int, series: Sequence[Array]
) -> None:
    """Sorting by `Jan-20`, by `23:30` or by weeks that start again could break the true order."""
    cells, name = table.columns[time], shorten(title(table, time))
    if are_dates(cells):
        partial, remedy = not all(map(_FULL_YEAR.search, cells)), ""
    else:
        named = (
            name_of(table, time) in _CYCLIC_NAMES and given_column(source, table, "time") is None
        )
        partial = named and any((np.diff(it) < 0).sum() == 1 and it[-1] < it[0] for it in series)
        remedy = f", or pass --time-column {name} to sort by it"
    if partial:
        raise source.error(
            None,
            f"the rows do not follow column {name}, whose times, such as {shorten(cells[0])}, "
            f"have no full year. Write them as 2024-01-31 12:00{remedy}.",
        )


def _ordered_rows(source: DataSource, table: DataTable, reading: ColumnRoles) -> list[Array]:
    """Returns the rows of each series, in order of time."""
    groups: dict[str, list[int]] = {}
    table.check(source, [reading.group])
    ids = [""] * len(table.lines) if reading.group is None else table.columns[reading.group]
    for row, name in enumerate(ids):
        if not name and reading.group is not None:
            raise source.error(table.lines[row], "the series id is empty. Fill it in.")
        groups.setdefault(name, []).append(row)
    series = [np.array(rows) for rows in groups.values()]
    if reading.time is None:
        source.note("Each row is one step, in the order of the file.")
        return series
    _refuse_split_time(source, table, reading.time, reading.group)
    cells = table.columns[reading.time]
    moments = times(source, cells, table.lines, f"column {shorten(title(table, reading.time))}")
    ordered = [rows[np.argsort(moments[rows], kind="stable")] for rows in series]
    moved = any((np.diff(rows) < 0).any() for rows in ordered)
    shuffled = moved and not all((np.diff(rows) < 0).all() for rows in ordered)
    if shuffled:
        _refuse_duration(source, table, reading.time)
    after = np.concatenate([rows[1:] for rows in ordered])
    steps = np.concatenate([np.diff(moments[rows]) for rows in ordered])
    if (steps == 0).any():
        row = after[steps.argmin()]
        raise source.error(
            table.lines[row],
            f"the time {shorten(cells[row])} occurs twice in one series. Remove a row, name the "
            "column that tells the series apart with --id-column, or pass --time-column.",
        )
    if shuffled:  # A repeated time has the more useful message, so that comes first.
        _refuse_partial_time(source, table, reading.time, [moments[rows] for rows in series])
    if moved:
        source.note("Sorted the rows by time.")
    # Months differ in length by a tenth.
    if len(steps) and len(gaps := after[steps > 1.5 * np.median(steps)]):
        source.note(
            f"The times have {plural(len(gaps), 'gap')}, the first before {source.unit} "
            f"{table.lines[gaps[0]]}. Each row still counts as one step."
        )
    return ordered
