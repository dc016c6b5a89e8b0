"""Formats whose every line proves them: Abbadingo, PAutomaC, `IN: OUT:`, fastText and `.ts`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nerode.base import plural
from nerode.data.corpus import Corpus
from nerode.data.readers import examples
from nerode.data.readers.arrays import real_sequences
from nerode.data.readers.cells import numbers
from nerode.data.readers.readings import question
from nerode.data.readers.series import series_labels
from nerode.data.readers.source import DataSource, shorten

# A layout that fits this share of the lines is the file's, and the other lines are damaged.
_MOST = 0.6
_SAMPLE = 200
# Without its line of counts, a sample needs this many lengths to check itself.
_FEWEST_LENGTHS = 4
_UNLABELED = ("-1", "?")


class _LineFormat(NamedTuple):
    """A pattern for a line, with the groups `text` and `target`."""

    name: str
    pattern: re.Pattern[str]
    build: Callable[[DataSource, Sequence[str], Sequence[str], Sequence[int]], Corpus]


def _signed(
    source: DataSource, texts: Sequence[str], signs: Sequence[str], lines: Sequence[int]
) -> Corpus:
    labels = ["1" if sign == "+" else "0" for sign in signs]
    return examples.labeled(source, [tuple(text.split()) for text in texts], labels, lines)


_LAYOUTS = (
    _LineFormat(
        "IN: input OUT: output",
        re.compile(r"IN:\s*(?P<text>.*?)\s*(?<!\w)OUT:\s*(?P<target>.*)"),
        examples.parallel,
    ),
    _LineFormat(
        "fastText, with one __label__ and then the text",
        re.compile(
            r"(?P<target>__label__[^\s,]+)(?:\s*,(?=\s|$))?(?!\S|\s*__label__)\s*(?P<text>.*)"
        ),
        examples.labeled,
    ),
    _LineFormat(
        "STAMINA, with + or - and then numbered symbols",
        re.compile(r"(?P<target>[+-])(?P<text>(?:\s+\d+)*)"),
        _signed,
    ),
)


def layout_reader(source: DataSource) -> Callable[[], Corpus] | None:
    """Returns what reads the file, if its first lines are in one of these formats."""
    format = source.options.format
    top = [line.strip() for line in source.lines[source.start : source.start + _SAMPLE]]
    top = [line for line in top if line and not line.startswith("#")]
    if format in ("abbadingo", "pautomac"):
        return lambda: _read_sample(source, format == "abbadingo")
    if not top or format == "plain" or source.options.separator or source.options.text_column:
        return None
    declared = {line.lower().split()[0] for line in top if line.startswith("@")}
    if top[0].startswith("@") and "@data" in declared and "@relation" not in declared:
        return lambda: _read_ts(source)
    for layout in _LAYOUTS:
        fitting = sum(bool(layout.pattern.fullmatch(line)) for line in top)
        tagged = layout.name.startswith("fastText") and top[0].startswith("__label__")
        if fitting > _MOST * len(top) or (tagged and re.match(r"\S+ +__label__", top[0])):
            return lambda: _read_lines(source, layout)
    fits = [labeled for labeled in (True, False) if _is_sample(top, labeled)]
    if len(fits) == 2:
        last = top[-1].split()
        choices = {
            "--format abbadingo": f"a label, a length and symbols: {last[2:]} -> {last[0]!r}",
            "--format pautomac": f"a length and symbols: {last[1:]}",
        }
        raise question(source, None, "it can be read in two ways.", choices)
    return (lambda: _read_sample(source, fits[0])) if fits else None


def _filled(source: DataSource) -> list[tuple[int, str]]:
    lines = [(number, line.strip()) for number, line in source.numbered()]
    source.left_out([number for number, line in lines if not line], "blank line")
    source.left_out([number for number, line in lines if line.startswith("#")], "comment")
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _read_lines(source: DataSource, layout: _LineFormat) -> Corpus:
    lines, texts, targets = _filled(source), [], []
    for number, line in source.in_time(lines):
        if not (found := layout.pattern.fullmatch(line)):
            raise source.error(
                number,
                f"{shorten(line)} does not fit the format ({layout.name}). Correct or remove it.",
            )
        texts.append(found["text"])
        targets.append(found["target"])
    source.note(f"Format: {layout.name}.")
    source.choose(format="parallel" if layout.build is examples.parallel else "labelled")
    return layout.build(source, texts, targets, [number for number, _ in lines])


def _has_its_length(fields: list[str], labeled: bool) -> bool:
    return len(fields) > labeled and fields[labeled] == str(len(fields) - labeled - 1)


def _is_counts(fields: list[str]) -> bool:
    return len(fields) == 2 and all(re.fullmatch("[0-9]{1,12}", field) for field in fields)


def _is_sample(top: list[str], labeled: bool) -> bool:
    first, *rows = (line.split() for line in top)
    fitting = [row for row in rows if _has_its_length(row, labeled)]
    if len(fitting) <= _MOST * len(rows):
        return False
    if _is_counts(first) and int(first[0]) >= len(rows) and max(map(len, fitting)) > 2:
        return True
    return len(set(map(len, fitting))) >= _FEWEST_LENGTHS


def _read_sample(source: DataSource, labeled: bool) -> Corpus:
    """Reads `count alphabet-size`, and then lines of `[label] length symbols...`."""
    rows = [(number, line.split()) for number, line in source.in_time(_filled(source))]
    name = "Abbadingo: a label, a length" if labeled else "PAutomaC: a length"
    source.note(f"Format: {name} and that many symbols.")
    if rows and _is_counts(counts := rows[0][1]):
        if int(counts[0]) == len(rows) - 1:
            del rows[0]
        elif not _has_its_length(counts, labeled) or int(counts[0]) > 1:
            raise source.error(
                rows[0][0],
                f"it announces {plural(int(counts[0]), 'string')}, and {len(rows) - 1:,} follow. "
                "Copy the file again, or correct the count.",
            )
    for number, fields in rows:
        if not _has_its_length(fields, labeled):
            raise source.error(
                number,
                f"{shorten(' '.join(fields))} does not give its own length ({name} and that many "
                "symbols). Correct or remove the line.",
            )
    lines = [number for number, _ in rows]
    words = [tuple(fields[labeled + 1 :]) for _, fields in rows]
    labels = [fields[0] for _, fields in rows]
    if not labeled or set(labels) <= set(_UNLABELED):
        source.choose(format="plain")
        return examples.unlabeled(source, words, lines)
    if {"0", "1"} <= set(labels) and (unknown := set(labels) & set(_UNLABELED)):
        raise source.error(
            lines[labels.index(mark := unknown.pop())],
            f"the label {mark} means that the class is not known. Label or remove the string.",
        )
    source.choose(format="labelled")
    return examples.labeled(source, words, labels, lines)


def _read_ts(source: DataSource) -> Corpus:
    """Reads the `.ts` format of sktime and aeon: `values:values:label`, with commas in values."""
    rows = _filled(source)
    said = dict(f"{line.lower()} .".split()[:2] for _, line in rows if line.startswith("@"))
    if said.get("@timestamps") == "true":
        raise source.error(None, "values with time stamps are not read. Save a step in each row.")
    labeled = "true" in (said.get("@classlabel"), said.get("@targetlabel"))
    rows = [(number, line) for number, line in rows if not line.startswith("@")]
    series, labels = [], []
    for number, line in source.in_time(rows):
        parts = line.split(":")
        labels += [parts.pop().strip()] if labeled else []
        cells = [[cell.strip() for cell in part.split(",")] for part in parts]
        if len(set(map(len, cells))) != 1:
            raise source.error(
                number, "its dimensions are missing or differ in length. Give each every step."
            )
        columns = [numbers(source, it, [number] * len(it), "a value") for it in cells]
        series.append(np.stack(columns, 1).astype(np.float32))
    source.note("Format: .ts, with a series on each line.")
    source.choose(format="series")
    lines = [number for number, _ in rows]
    checked = series_labels(source, labels, lines) if labeled and not source.inputs_only else None
    return real_sequences(source, series, lines, labels=checked)
