"""The one reader: any file, folder or data in Python, with its targets or for its inputs."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from nerode.base import Context, InputError, plural, read_bytes
from nerode.data.corpus import REAL_FORMATS, Corpus, FileFormat, FileOptions, RealSequences
from nerode.data.readers import examples
from nerode.data.readers.arrays import ARRAY_SIGNATURES, read_arrays
from nerode.data.readers.cells import are_digit_strings, is_number
from nerode.data.readers.columns import is_spelled_in
from nerode.data.readers.conllu import is_conllu, read_conllu
from nerode.data.readers.folders import read_folder
from nerode.data.readers.json import is_json, json_columns
from nerode.data.readers.layouts import layout_reader
from nerode.data.readers.lines import Alphabet, line_inputs, symbols_of
from nerode.data.readers.names import (
    ARRAY_SUFFIXES,
    DELIMITED_SUFFIXES,
    FEW_ROWS,
    SHEET_SUFFIXES,
    TEXT_NAMES,
    plain_name,
)
from nerode.data.readers.objects import GIVEN, read_objects
from nerode.data.readers.readings import question
from nerode.data.readers.records import (
    parquet_columns,
    read_records,
    sheet_table,
)
from nerode.data.readers.rows import find_separator
from nerode.data.readers.source import DataSource
from nerode.data.readers.table import DataTable, read_table
from nerode.data.readers.tabular import read_columns
from nerode.data.readers.treebank import is_treebank, read_treebank
from nerode.data.signatures import signature_of

# A dev file may hold the same kind of examples as its training file in another format.
_SAME_KIND: dict[FileFormat | None, FileFormat] = {"treebank": "labelled", "conllu": "tagged"}


@dataclass(frozen=True)
class _Piped(os.PathLike[str]):
    path: Path
    content: bytes = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)


def rereadable(data: Any) -> Any:
    """Keeps what an iterator or a pipe gives only once, so that several readings can be tried."""
    if isinstance(data, str | os.PathLike):
        is_pipe = os.path.exists(data) and Path(data).is_fifo()  # noqa: PTH110 (it never raises)
        return _Piped(Path(data), read_bytes(Path(data))) if is_pipe else data
    return list(data) if isinstance(data, Iterator) else data


def read_corpus(
    data: Any,
    options: FileOptions | None = None,
    *,
    like: FileOptions | None = None,
    regression: bool = False,
    classification: bool = False,
    context: Context | None = None,
) -> Corpus:
    """Reads a corpus, working out from the data whatever `options` leaves open.

    Args:
        data: A file, gzipped or not; a folder of classes; or in Python a list of inputs or of
            pairs, `(X, y)`, a data frame or a torch `Dataset`.
        options: What the user said about it.
        like: The `choices` of the training corpus, when these are its dev or test data.
        regression: The user said that the targets are values.
        classification: The user said that they are classes.
        context: The run whose time limit the reading keeps to.

    Returns:
        A `LabeledTexts`, `TaggedSentences`, `ParallelTexts`, `PlainText` or `RealSequences`.

    Raises:
        InputError: If the data are damaged or ambiguous; the message names the option to pass.
    """
    like = like or FileOptions()
    if options and options.format:
        like = like.replace(format=None)
    said = {"regression": regression, "classification": classification}
    corpus = _read(data, options, like, None, None, context=context, **said)
    found, wanted = (_SAME_KIND.get(it.format, it.format) for it in (corpus.choices, like))
    if wanted not in (None, found) and not {found, wanted} <= set(REAL_FORMATS):
        raise InputError(
            f"{corpus.path}: its format is {found!r}, but the training file's was {wanted!r}. "
            "Use a file of the same kind."
        )
    return corpus


def read_inputs(
    data: Any,
    options: FileOptions | None = None,
    *,
    alphabet: Alphabet | None = None,
    features: int | None = None,
    like: FileOptions | None = None,
    context: Context | None = None,
) -> Corpus:
    """Reads only the inputs, from a corpus or from a file of one input a line.

    Args:
        data: As for `read_corpus`. Among single inputs, a blank line is the empty string.
        options: What the user said about it.
        alphabet: The model's vocabulary or symbols, which tell inputs from labels and separators.
        features: How many real values the model reads at each step, if it reads those.
        like: How the model's training file was read. For symbols, only its columns of inputs
            count, since a file of inputs need not have its layout.
        context: The run whose time limit the reading keeps to.

    Returns:
        A corpus whose `inputs` are texts, tuples of tokens, or arrays of shape (steps, features).

    Raises:
        InputError: As `read_corpus` does, and if the inputs are not of the model's kind.
    """
    like = like or FileOptions()
    if features and like.format not in REAL_FORMATS:
        like = FileOptions(format="arrays")
    elif alphabet is not None:
        format: FileFormat | None = "parallel" if like.format == "parallel" else None
        like = FileOptions(text_column=like.text_column, format=format, targets=like.targets)
    corpus = _read(data, options, like, alphabet, features, inputs_only=True, context=context)
    check_inputs(corpus, symbols=alphabet is not None, features=features)
    return corpus


def read_given(
    data: Any, options: FileOptions, alphabet: Alphabet | None, like: FileOptions, **how: Any
) -> Corpus:
    """As `read_corpus` for data in Python, where a pair may also be an input of two symbols."""
    return _read(data, options, like, alphabet, None, may_lack_targets=True, **how)


def check_input_kind(corpus: Corpus, *, symbols: bool) -> None:
    """Refuses real values for a model that reads symbols, and text for one that does not."""
    if isinstance(corpus, RealSequences) == symbols:
        holds, reads = ("real values", "symbols") if symbols else ("text", "real values")
        raise InputError(
            f"{corpus.path}: it holds {holds}, but the model reads {reads}. "
            "Give inputs like those of training."
        )


def check_inputs(corpus: Corpus, *, symbols: bool, features: int | None) -> None:
    """Refuses inputs of another kind or width than a model reads, where those are known."""
    if symbols or features:
        check_input_kind(corpus, symbols=symbols)
    if features and (shape := corpus.inputs[0].shape)[1] != features:
        raise InputError(
            f"{corpus.path}: it holds inputs of shape {shape}, but the model reads real values of "
            f"shape (steps, {features}). Give inputs like those of training."
        )


def _read(
    data: Any,
    options: FileOptions | None,
    like: FileOptions,
    alphabet: Alphabet | None,
    features: int | None,
    **how: Any,
) -> Corpus:
    if isinstance(data, Corpus):
        return data
    options = options or FileOptions()
    format = options.format or _SAME_KIND.get(like.format, like.format)
    symbols = None if alphabet is None else symbols_of(alphabet)
    if isinstance(data, str | os.PathLike):
        source = DataSource(Path(data), [], options, like, unit="row", alphabet=alphabet, **how)
        piped = data.content if isinstance(data, _Piped) else None
        corpus = _read_path(source, format, symbols, features, piped)
        unused = []
    else:
        source = DataSource(GIVEN, [], options, like, unit="input", **how)
        corpus = read_objects(source, data, format, symbols)
        unused = ["separator", "quoting", "skip_rows", "targets"]
        unused += ["header"] * (not corpus.choices.header)
    if corpus.choices.format != "treebank" and not source.inputs_only:
        unused += ["classes", "phrases"]
    if corpus.choices.horizon is None:
        unused += ["lookback", "horizon"]
    if source.suffix not in SHEET_SUFFIXES:
        unused += ["sheet"]
    subject = f"{corpus.path}, which holds {corpus.kind} data"
    options.refuse(subject, *(name for name, value in options if value and name in unused))
    return corpus


def _read_path(
    source: DataSource,
    format: FileFormat | None,
    alphabet: Collection[str] | None,
    features: int | None,
    piped: bytes | None,
) -> Corpus:
    path, options = Path(source.path), source.options
    no_targets = ["targets"] * (not source.inputs_only)
    if path.is_dir():
        options.refuse("a folder of classes", *no_targets)
        return read_folder(replace(source, unit="file"))
    data = read_bytes(path) if piped is None else piped
    signature = signature_of(data)
    # Text may begin as Parquet does, but Parquet also ends with those four bytes.
    if signature == "parquet" and (data.endswith(data[:4]) or source.suffix == ".parquet"):
        options.refuse("a Parquet file, which holds its targets in a column", *no_targets)
        return read_records(source, parquet_columns(source, data), format, alphabet)
    if source.suffix in SHEET_SUFFIXES:
        options.refuse("a spreadsheet, which holds its targets in a column", *no_targets)
        return read_columns(source, sheet_table(source, data), format, alphabet)
    is_binary = signature in ARRAY_SIGNATURES
    if is_binary or options.format == "arrays" or source.suffix in ARRAY_SUFFIXES:
        return read_arrays(path, data, options, source.like, features, source.regression)
    text = source.decoded(path, data)
    del data
    if options.targets is not None and not text.inputs_only:
        return _read_two_files(text, options.targets, "labelled" if text.regression else format)
    return _read_text(text, format, alphabet)


def _read_text(
    source: DataSource, format: FileFormat | None, alphabet: Collection[str] | None
) -> Corpus:
    if reader := _format_reader(source, format, alphabet):
        return reader()
    if not _is_plain(source, format):
        loose = source.inputs_only and format not in REAL_FORMATS
        table = _find_input_table(source, alphabet) if loose else _find_table(source, format)
        if table is not None:
            return read_columns(source, _stripped(source, table), format, alphabet)
    if source.inputs_only:
        source.lines += source.trailing_blanks
        texts = list(line_inputs(source.lines[source.start :], source.alphabet))
    else:
        source.choose(format="plain")
        texts = list(source.compose(source.lines[source.start :]))
    return examples.unlabeled(source, texts, _line_numbers(source))


def holds_more_than_lines(source: DataSource, alphabet: Collection[str]) -> bool:
    """Whether `read_inputs` would find a layout, records, columns or a fence in these lines."""
    if source.opens_code_fence or _format_reader(source, None, alphabet):
        return True
    return _find_input_table(source, alphabet) is not None


def _find_table(source: DataSource, format: FileFormat | None) -> DataTable | None:
    options = source.options
    series = format in REAL_FORMATS or options.lookback or options.horizon
    named = options.text_column or options.label_column or options.header
    expected = bool(format or named or series or source.regression)
    if separator := find_separator(source, expected=expected):
        return read_table(source, separator)
    lines = [line.strip() for line in source.lines[source.start :] if line.strip()]
    counts = len(lines) >= FEW_ROWS and all(map(is_number, lines[1:]))
    counts = counts and not are_digit_strings(lines if is_number(lines[0]) else lines[1:])
    if series or (counts and format is None and not is_number(lines[0])):
        return read_table(source, "\t")
    if counts and format is None:
        choices = {
            "--format steps": f"a step in each row: {', '.join(lines[:3])}, ...",
            "--format plain": f"strings of digits: {lines[0]!r}; {lines[1]!r}",
        }
        raise question(source, None, "each line is a whole number.", choices)
    if expected or source.suffix in DELIMITED_SUFFIXES:
        raise source.error(
            None,
            "found only one column, where inputs and targets need two. Pass --separator, "
            "--targets with a second file, or --format plain for text without labels.",
        )
    source.note("Found no columns; if there are some, pass --separator.")
    return None


def _format_reader(
    source: DataSource, format: FileFormat | None, alphabet: Collection[str] | None
) -> Callable[[], Corpus] | None:
    """Returns what reads a text file whose lines show its format, as those of a table do not."""

    def read_json_records() -> Corpus:
        columns, lines = json_columns(source)
        return read_records(source, columns, format, alphabet, lines)

    if (layout := layout_reader(source)) or _is_plain(source, format):
        return layout
    said = source.options.format
    if said == "treebank" or (said in (None, "labelled") and is_treebank(source)):
        return partial(read_treebank, source)
    if said == "conllu" or (said in (None, "tagged") and is_conllu(source)):
        return partial(read_conllu, source)
    return read_json_records if is_json(source) else None


def _is_plain(source: DataSource, format: FileFormat | None) -> bool:
    return (source.options.format if source.inputs_only else format) == "plain"


def _find_input_table(source: DataSource, alphabet: Collection[str] | None) -> DataTable | None:
    options, lines = source.options, source.lines[source.start :]
    expected = any((options.format, options.text_column, options.separator, options.header))
    named_table = source.suffix in DELIMITED_SUFFIXES
    tabs = any("\t" in line.strip() for line in lines)
    if alphabet and not (expected or named_table or tabs) and is_spelled_in(alphabet, lines):
        return None
    if tabs and "\t" in (alphabet or ()) and not (expected or named_table or _has_columns(lines)):
        source.note("Read tabs as symbols. If they separate columns, pass --separator tab.")
        return None
    separator = find_separator(source, expected=expected)
    if separator is None and (expected or named_table):
        # One column needs a table's care only if it has a header or quotes.
        headed = options.header or plain_name(lines[0]) in TEXT_NAMES
        if headed or options.text_column or any(line.startswith('"') for line in lines):
            separator = "\t" if source.suffix == ".tsv" else ","
    return read_table(source, separator) if separator else None


def _has_columns(lines: Sequence[str]) -> bool:
    """Whether lines have equally many tabs. Those of source code look like a damaged table."""
    return len({line.rstrip().count("\t") for line in lines if line.strip()}) == 1


def _stripped(source: DataSource, table: DataTable) -> DataTable:
    columns = [[cell.strip(" ") for cell in column] for column in table.columns]
    if columns != table.columns:
        source.note("Removed spaces from the ends of fields.")
    return replace(table, columns=columns)


def _line_numbers(source: DataSource) -> Sequence[int]:
    return range(source.start + 1, len(source.lines) + 1)


def _read_two_files(source: DataSource, path: Path, format: FileFormat | None) -> Corpus:
    """Reads inputs from one file and, line for line, their targets from another."""
    other = source.decoded(path, read_bytes(path))
    count = max(len(it.lines) - it.start for it in (source, other))
    for short, long in ((source, other), (other, source)):
        # Blank lines at the end are empty strings where the other file has lines to match.
        missing, blanks = count - (len(short.lines) - short.start), len(short.trailing_blanks)
        if missing > blanks:
            raise long.error(
                len(long.lines) - missing + blanks + 1,
                f"this line has no partner: the file has {plural(count, 'line')} and "
                f"{short.path} has {count - missing + blanks:,}. "
                "Give each input one target, on the same line.",
            )
        short.lines.extend([""] * missing)
    source.choose(targets=path)
    source.note(f"Targets: line for line from {path}. {other.notes[0]}")
    columns = [it.lines[it.start :] for it in (source, other)]
    table = _stripped(source, DataTable(None, columns, _line_numbers(source)))
    if format == "tagged":
        source.choose(format=format)
        tokens, tags = ([line.split() for line in column] for column in columns)
        return examples.tagged(source, tokens, tags, table.lines)
    source.options = source.options.replace(text_column="1", label_column="2")
    return read_columns(source, table, format)
