"""A file's inputs, a batch at a time. Plain lines are streamed, so that any number fit in memory.

Tables and arrays go to the readers of `readers.files`, which hold the whole file.
"""

import io
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from nerode.base import InputError, TextDecoder, read_errors_named, suffix_of, unzipped
from nerode.data.corpus import Corpus, FileOptions
from nerode.data.readers.files import holds_more_than_lines, read_corpus, read_inputs
from nerode.data.readers.lines import Alphabet, line_inputs, symbols_of
from nerode.data.readers.names import STRUCTURED_SUFFIXES
from nerode.data.readers.source import DataSource

STDIN = "-"
MAX_LINE = 2**24
_BATCH_INPUTS, _BATCH_SIZE = 4096, 2**18
_PEEK_BYTES, _PIECE_BYTES = 2**16, 2**20


def is_declared_table(path: str | Path, options: FileOptions) -> bool | None:
    """Says whether the options or the suffix make a file a table. None if neither tells."""
    layout = options.replace(encoding=None)
    if layout != FileOptions():
        return layout != FileOptions(format="plain")
    return suffix_of(path) in STRUCTURED_SUFFIXES or None


@dataclass(frozen=True)
class InputFile:
    """A file of inputs, or `-` for standard input.

    Attributes:
        reading: What the user said about how to read it.
        note: Is told each thing that was assumed in reading it.
    """

    name: str
    reading: FileOptions
    note: Callable[[str], None]

    @property
    def is_structured(self) -> bool:
        """Whether its name is that of a table or of arrays."""
        return suffix_of(self.name) in STRUCTURED_SUFFIXES

    def is_corpus(self, alphabet: Collection[str]) -> bool:
        """Whether it is read whole, as a table, and not as one input a line."""
        declared = is_declared_table(self.name, self.reading)
        if self.name != STDIN:
            return self._starts_as_corpus(alphabet) if declared is None else declared
        if declared:
            raise InputError("Standard input is read as one input a line. Save a table as a file.")
        return False

    def _starts_as_corpus(self, alphabet: Collection[str]) -> bool:
        """Applies the reader's own test to the first lines."""
        path = Path(self.name)
        try:
            if not path.is_file():  # A pipe can be read only once.
                return path.is_dir()
            with read_errors_named(path), path.open("rb") as file:
                start = unzipped(file).read(_PEEK_BYTES)
            text = TextDecoder(path, self.reading.encoding).decode(start, final=False)
        except (OSError, InputError):  # Reading it will say why.
            return False
        lines = text.split("\n")[: -1 if len(start) == _PEEK_BYTES else None]
        lines = [line.rstrip() for line in lines]
        source = DataSource(path, lines, self.reading, FileOptions(), inputs_only=True)
        try:
            return any(map(str.strip, lines)) and holds_more_than_lines(source, alphabet)
        except InputError:  # The reader words it for the whole file.
            return True


@dataclass(frozen=True)
class InputBatch:
    """Consecutive inputs.

    Attributes:
        inputs: Texts, tuples of tokens, or arrays of shape (length, features).
        places: Names an input of the file by its index.
        first: The index of the first input.
    """

    inputs: list[Any]
    places: Callable[[int], str]
    first: int

    def place(self, index: int) -> str:
        """Names an input in an error message."""
        return self.places(self.first + index)


def text_batches(
    file: InputFile, alphabet: Alphabet, like: FileOptions | None = None
) -> Iterator[InputBatch]:
    """Yields a file's lines, or a table's column of inputs, which `alphabet` helps to find."""
    if not file.is_corpus(symbols_of(alphabet)):
        return _line_batches(file, alphabet)
    return _whole(file, read_inputs(Path(file.name), file.reading, alphabet=alphabet, like=like))


def array_batches(
    file: InputFile, features: int | None, like: FileOptions | None = None
) -> Iterator[InputBatch]:
    """Yields the real-valued sequences of a file of arrays or a table of numbers."""
    if features is None:  # The model takes frames of any width.
        return _whole(
            file, read_corpus(Path(file.name), file.reading, like=FileOptions(format="arrays"))
        )
    try:
        return _whole(file, read_inputs(file.name, file.reading, features=features, like=like))
    except InputError as error:
        if (like and like.format) or file.is_structured:
            raise
        raise InputError(
            f"{error} This model reads {features} real values a step, so give it a table of "
            f"numbers, or a .npz or .npy file of shape (inputs, length, {features}). If those are "
            "one-hot symbols, list them with --alphabet."
        ) from None


def _whole(file: InputFile, corpus: Corpus) -> Iterator[InputBatch]:
    for note in corpus.notes:
        file.note(note)
    return _batches(corpus.inputs, corpus.place)


def _line_batches(file: InputFile, alphabet: Alphabet) -> Iterator[InputBatch]:
    """Yields the lines of a file, gzipped or not, or of standard input."""
    name = "Standard input" if file.name == STDIN else file.name
    with (
        read_errors_named(name),
        (
            io.BufferedReader(_StandardInput())
            if file.name == STDIN
            else Path(file.name).open("rb")
        ) as stream,
    ):
        lines = line_inputs(_lines(unzipped(stream), name, file.reading.encoding), alphabet)
        yield from _batches(lines, lambda index: f"{name}, line {index + 1}")


class _StandardInput(io.RawIOBase):
    """Can be closed, early or late, without touching standard input itself."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = sys.stdin.buffer.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _lines(stream: io.BufferedIOBase, name: str, encoding: str | None) -> Iterator[str]:
    decoder, count, rest = TextDecoder(name, encoding), 0, ""
    for piece in chain(iter(lambda: stream.read(_PIECE_BYTES), b""), [b""]):
        lines = (rest + decoder.decode(piece, final=not piece)).split("\n")
        for number, line in enumerate(lines, count + 1):
            if len(line) > MAX_LINE:
                raise InputError(
                    f"{name}, line {number}: longer than the limit of {MAX_LINE:,} characters. "
                    "Put one input on each line."
                )
        rest = lines.pop()
        count += len(lines)
        yield from lines
    if rest:
        yield rest


def _batches(inputs: Iterable[Any], places: Callable[[int], str]) -> Iterator[InputBatch]:
    batch, size = InputBatch([], places, 0), 0
    for one in inputs:
        batch.inputs.append(one)
        size += len(one) if isinstance(one, str | tuple) else one.size
        if len(batch.inputs) == _BATCH_INPUTS or size >= _BATCH_SIZE:
            yield batch
            batch, size = InputBatch([], places, batch.first + len(batch.inputs)), 0
    if batch.inputs:
        yield batch
