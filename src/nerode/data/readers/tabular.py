"""The readings of a table of text: labeled texts, tagged sentences or pairs."""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from nerode.data.corpus import Corpus, FileFormat
from nerode.data.readers import examples
from nerode.data.readers.cells import (
    are_digit_strings,
    flags_in,
    hardly_repeat,
    is_number,
    is_real,
    may_be_values,
    number_text,
    numbers,
)
from nerode.data.readers.columns import (
    are_features,
    are_short_names,
    are_tags,
    given_column,
    given_columns,
    has_spaces,
    input_columns,
    is_bookkeeping,
    name_of,
    runs,
    sentence_column,
    spelled_columns,
    target_columns,
    usual_columns,
)
from nerode.data.readers.names import (
    CLASS_NAMES,
    CLASS_VALUE,
    FEW_ROWS,
    LABEL_NAMES,
    TAGGED_SUFFIXES,
    are_classes,
    are_stock_classes,
)
from nerode.data.readers.readings import ColumnRoles, decide, joined
from nerode.data.readers.series import numeric_readings, read_numeric
from nerode.data.readers.source import DataSource, shorten
from nerode.data.readers.table import DataTable

_BLANK_LINES = "blank lines between the rows could end sentences of tagged words, or mean nothing."
# If even a perfect memory of the inputs gets fewer targets right, a column is missing.
_EXPLAINED = {"labelled": 0.8, "parallel": 0.5}
_MOST_CANDIDATES = 8


def read_columns(
    source: DataSource,
    table: DataTable,
    format: FileFormat | None,
    alphabet: Collection[str] | None = None,
) -> Corpus:
    """Reads a table in the one way that has evidence, within `format` if that is known.

    Where only inputs are wanted, a model's `alphabet` may give their column away.
    """
    if alphabet is None and (readings := numeric_readings(source, table, format)):
        return read_numeric(source, table, decide(source, table, readings))
    if source.inputs_only:
        readings = _input_readings(source, table, alphabet)
    else:
        readings = _readings(source, table, format or ("labelled" if source.regression else None))
    if not readings:
        raise source.error(
            None,
            "no column is left for the text or for the label. Add one, pass --text-column, "
            "--label-column or --separator, or pass --format plain for text without labels.",
        )
    reading = decide(source, table, readings)
    table.check(source, [*reading.inputs, reading.target])
    texts = joined(table, reading.inputs)
    labels = texts if reading.target is None else table.columns[reading.target]
    if reading.format == "tagged":
        return _read_tagged(source, table, reading, texts, labels)
    source.left_out(table.blanks, "blank row")
    if reading.target is None:
        return examples.unlabeled(source, texts, table.lines)
    if reading.format == "labelled" and source.regression and _are_values(labels):
        labels = list(map(number_text, numbers(source, labels, table.lines, "the target")))
    build = examples.parallel if reading.format == "parallel" else examples.labeled
    return build(source, texts, labels, table.lines)


def _are_values(labels: Sequence[str]) -> bool:
    """Whether all are numbers, and not a multi-label model's flags, such as `1,0`."""
    distinct = set(labels)
    return all(map(is_number, distinct)) and not all(map(flags_in, distinct))


def _readings(source: DataSource, table: DataTable, format: FileFormat | None) -> list[ColumnRoles]:
    texts, label = given_columns(source, table, "text"), given_column(source, table, "label")
    if label in texts and source.options.label_column and source.options.text_column:
        raise source.error(None, "--text-column and --label-column are the same. Change one.")
    if label in texts:  # The user's choice outranks the training file's.
        texts, label = ((), label) if source.options.label_column else (texts, None)
    group = sentence_column(source, table) if format in (None, "tagged") else None
    if group is not None:
        format = "tagged"
    features = () if texts or format not in (None, "parallel") else _features(table, label)
    if features:
        format = "parallel"

    def assignments(format: FileFormat | None) -> Iterator[tuple[tuple[int, ...], int]]:
        taken = [label, group, *features]
        named = usual_columns(table, "text", taken)
        labels = usual_columns(table, "label", [*taken, *texts, *named])
        labels = labels if label is None else [label]
        found = named or input_columns(table, [*taken, *labels], format, has_label=bool(labels))
        for inputs in [texts] if texts else [(it, *features) for it in found[:_MOST_CANDIDATES]]:
            targets = labels or target_columns(table, [*inputs, group], format)
            yield from ((inputs, target) for target in targets[:_MOST_CANDIDATES])

    readings: list[ColumnRoles] = []
    for inputs, target in assignments(format):
        if format is not None:
            readings.append(ColumnRoles(format, inputs, target, group))
        elif _tagging(source, table, inputs[0], target):
            readings += [ColumnRoles("tagged", *roles) for roles in assignments("tagged")]
        else:
            readings += _kinds(source, table, inputs, target)
    if texts:
        return readings
    return [it for reading in readings for it in _accounted(source, table, reading)]


def _features(table: DataTable, label: int | None) -> tuple[int, ...]:
    """Finds morphological features beside a lemma and its form, which are part of the input."""
    useful = [i for i in range(len(table.columns)) if not is_bookkeeping(table, i)]
    found = [i for i in useful if i != label and are_features(table.columns[i])]
    beside_words = len(useful) == 3 and not any(name_of(table, i) in CLASS_NAMES for i in useful)
    return tuple(found) if beside_words and len(found) == 1 else ()


def _kinds(
    source: DataSource, table: DataTable, inputs: tuple[int, ...], target: int
) -> list[ColumnRoles]:
    """Lists what the targets may be: classes, outputs to write, values or tags."""
    texts, labels = joined(table, inputs), table.columns[target]
    classes, pairs = (
        ColumnRoles("labelled", inputs, target),
        ColumnRoles("parallel", inputs, target),
    )
    values = replace(classes, values=True)
    if _tagging(source, table, inputs[0], target) is None:
        tags = ColumnRoles("tagged", inputs, target)
        return [replace(it, doubt=_BLANK_LINES) for it in (tags, classes)]
    distinct = set(labels)
    numeric, named = all(map(is_number, distinct)), name_of(table, target) in CLASS_NAMES
    if source.classification and (numeric or named):
        return [classes]
    classes = replace(classes, numbered=may_be_values(labels))
    if numeric and any(map(is_real, distinct)):
        doubt = f"targets such as {shorten(labels[0])} are real numbers, not classes."
        return [replace(it, doubt=doubt) for it in (values, classes)]
    counts = numeric and len(distinct) > FEW_ROWS and not are_digit_strings(distinct)
    # Beside strings of symbols, numbers that do repeat may still be outputs to write.
    if counts and (classes.numbered or not (named or has_spaces(texts))):
        doubt = f"its targets are {len(distinct):,} different numbers, which may not be classes."
        return [replace(it, doubt=doubt) for it in (pairs, values, classes)]
    if named and hardly_repeat(labels):
        doubt = f"its labels hardly repeat: {len(distinct):,} differ in {len(labels):,} rows."
        return [replace(it, doubt=doubt) for it in (pairs, classes)]
    stock = 2 * sum(bool(CLASS_VALUE.fullmatch(it)) for it in labels) > len(labels)
    if named or are_classes(labels) or are_short_names(labels, texts):
        return [classes]
    if len(labels) == 1 and not (table.names or stock or " " in texts[0] + labels[0]):
        return [replace(pairs, doubt="its only row may be a header with no data below it.")]
    return [classes if stock and not hardly_repeat(labels) else pairs]


def _accounted(source: DataSource, table: DataTable, reading: ColumnRoles) -> list[ColumnRoles]:
    """Returns a reading with its rivals, which also read the columns that may matter."""
    if reading.format == "tagged" or reading.target is None:
        return [reading]
    spare = [
        index
        for index in reading.unused(table)
        if not is_bookkeeping(table, index) and name_of(table, index) not in LABEL_NAMES
    ]
    missed = [
        index
        for index in spare
        if has_spaces(table.columns[index]) and not are_classes(table.columns[index])
    ]
    labels = table.columns[reading.target]
    explained = _explained(joined(table, reading.inputs), labels)
    if len(labels) >= FEW_ROWS and explained < 0.9:
        missed += [
            index
            for index in spare
            if index not in missed
            and are_classes(table.columns[index])
            and _explained(joined(table, (*reading.inputs, index)), labels) > (1 + explained) / 2
        ]
        said = source.options.format or source.like.format or source.regression
        # A sentence has many translations.
        free = reading.format == "parallel" and has_spaces(labels)
        if not (missed or said or free) and explained < _EXPLAINED[reading.format]:
            doubt = (
                f"the same input has several targets, so no model could get over {explained:.0%} "
                "right. A column may be missing, such as features or sentence ids: add it, or "
                "read the file as it is."
            )
            return [replace(reading, doubt=reading.doubt or doubt)]
    wider = replace(reading, inputs=tuple(sorted({*reading.inputs, *missed})))
    return [reading, wider] if missed else [reading]


def _explained(texts: Sequence[str], labels: Sequence[str]) -> float:
    """The share of rows whose target is the most common one for their input."""
    best: dict[str, int] = {}
    for (text, _), count in Counter(zip(texts, labels, strict=True)).items():
        best[text] = max(count, best.get(text, 0))
    return sum(best.values()) / len(texts)


def _input_readings(
    source: DataSource, table: DataTable, alphabet: Collection[str] | None
) -> list[ColumnRoles]:
    """Lists the readings for inputs alone, in which the labels may be missing or unclear."""
    format, last = source.options.format or source.like.format, len(table.columns) - 1
    group = sentence_column(source, table) if format in (None, "tagged") else None
    texts, found = given_columns(source, table, "text"), usual_columns(table, "text", [group])
    # A file of inputs may have other columns than the training file, so one number is only a hint.
    hint: tuple[int, ...] = ()
    if len(texts) == 1 and not (source.options.text_column or table.names or format == "parallel"):
        hint, texts = texts, ()
    # A transducer's outputs may be spelled in its alphabet too.
    if not (texts or found) and alphabet is not None and format != "parallel":
        found = [index for index in spelled_columns(table, alphabet) if index != group]
        found = found if len(found) == 1 else []
    if not (texts or found):
        found = input_columns(
            table, [group], "tagged" if group is not None else format, has_label=False
        )
    for index in hint:
        if index in found:
            found = [index]
        elif not (is_bookkeeping(table, index) or are_classes(table.columns[index])):
            found = [index, *found]
    readings = []
    for inputs in [texts] if texts else [(index,) for index in found]:
        tagged: bool | None = group is not None or source.options.format == "tagged"
        if not tagged and source.options.format is None and inputs[0] != last:
            tagged = _tagging(source, table, inputs[0], last)
        words = ColumnRoles("tagged", inputs, None if inputs[0] == last else last, group)
        whole = ColumnRoles("labelled", inputs, None)
        if tagged is None:
            readings += [replace(it, doubt=_BLANK_LINES) for it in (words, whole)]
        else:
            readings.append(words if tagged else whole)
    return readings


def _sentences(table: DataTable, group: int | None = None) -> list[list[int]]:
    """The rows with one sentence id, or else those between one blank line and the next."""
    if group is not None:
        return runs(table.columns[group])
    rows = range(len(table.lines))
    return [list(run) for _, run in groupby(rows, lambda i: bisect(table.blanks, table.lines[i]))]


def _tagging(source: DataSource, table: DataTable, text: int, label: int) -> bool | None:
    """Whether blank lines end sentences of tagged words. None if they may."""
    tokens, tags = table.columns[text], table.columns[label]
    if source.suffix in TAGGED_SUFFIXES:
        return True
    if not table.blanks or 10 * sum(" " in token.strip() for token in tokens) > len(tokens):
        return False
    sentences = len(_sentences(table))
    if len(tokens) == sentences:
        return False
    stock = are_stock_classes(tags)
    if are_tags(tags) and not stock and (len(set(tags)) > 2 or len(tokens) <= 100 * sentences):
        return True
    if sentences < 3 or len(tokens) > 100 * sentences or not are_classes(tags):
        return False
    return None if stock or len(set(tags)) < 3 else True


def _read_tagged(
    source: DataSource,
    table: DataTable,
    reading: ColumnRoles,
    tokens: Sequence[str],
    tags: Sequence[str],
) -> Corpus:
    for token, tag, line in zip(tokens, tags, table.lines, strict=True):
        if not token or not tag:
            raise source.error(line, f"the {'tag' if token else 'word'} is empty. Fill it in.")
    markers = [
        line for token, line in zip(tokens, table.lines, strict=True) if token == "-DOCSTART-"
    ]
    source.left_out(markers, "-DOCSTART- marker")
    kept = (
        [row for row in run if tokens[row] != "-DOCSTART-"]
        for run in _sentences(table, reading.group)
    )
    sentences = [run for run in kept if run]
    words = [tuple(tokens[row] for row in run) for run in sentences]
    lines = [table.lines[run[0]] for run in sentences]
    if reading.target is None:
        return examples.unlabeled(source, words, lines)
    return examples.tagged(source, words, [[tags[row] for row in run] for run in sentences], lines)
