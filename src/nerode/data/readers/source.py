"""A corpus file while it is being read: its lines, the user's options and the notes so far."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from nerode.base import Context, InputError, TextDecoder, plural, shortened, suffix_of
from nerode.data.corpus import Corpus, FileOptions
from nerode.data.readers.lines import Alphabet
from nerode.data.time_limit import in_time

MAX_LINES = 10_000_000

C = TypeVar("C", bound=Corpus)
T = TypeVar("T")


def shorten(text: str) -> str:
    """Quotes the start of a user's text, with control characters made visible."""
    return repr(shortened(text, 43))


@dataclass
class DataSource:
    """A file, or data given in Python, and what is known about it.

    Attributes:
        path: Where it is, or what to call it.
        lines: Its lines if it is text, without any blank ones at the end.
        options: What the user said, which binds.
        like: How the training file was read, which settles what this file leaves open.
        start: How many lines at the top are not data.
        trailing_blanks: The blank lines that were at the end.
        unit: What its places are called.
        inputs_only: Whether only the inputs are wanted.
        alphabet: What the model reads, for whose inputs the file is read.
        may_lack_targets: Whether a pair in Python may also be one input of two symbols.
        regression: Whether the user said that the targets are values.
        classification: Whether the user said that they are classes.
        context: The run whose limits the reading keeps to.
        notes: What was found so far.
        choices: What was chosen so far.
    """

    path: Path | str
    lines: list[str]
    options: FileOptions
    like: FileOptions
    start: int = 0
    trailing_blanks: Sequence[str] = ()
    unit: str = "line"
    inputs_only: bool = False
    alphabet: Alphabet | None = None
    may_lack_targets: bool = False
    regression: bool = False
    classification: bool = False
    context: Context | None = None
    notes: list[str] = field(default_factory=list)
    choices: FileOptions = field(default_factory=FileOptions)

    def decoded(self, path: Path, data: bytes) -> "DataSource":
        """Returns a text file, to be read as this is. Refuses an empty, binary or too long one."""
        options = self.options
        decoder = TextDecoder(path, options.encoding)
        text = decoder.decode(data)
        if text.count("\n") > MAX_LINES:
            raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines. Use a part.")
        lines = text.removesuffix("\n").split("\n")
        blanks = []
        while lines and not lines[-1].strip():
            blanks.append(lines.pop())
        start = options.skip_rows or 0
        if len(lines) <= start:
            cause = f"nothing follows --skip-rows {start}" if lines else "the file is empty"
            raise InputError(f"{path}: {cause}. Check the path, or export the data again.")
        place = {"start": start, "trailing_blanks": blanks[::-1], "unit": "line"}
        source = replace(self, path=path, lines=lines, notes=[], **place)  # type: ignore[arg-type]
        source.note(f"Encoding: {decoder.encoding}.")
        source.choose(encoding=options.encoding, skip_rows=options.skip_rows)
        if start:
            source.note(f"Left out the first {plural(start, 'line')}, as asked.")
        source._drop_code_fence()
        return source

    def _drop_code_fence(self) -> None:
        fenced = self.opens_code_fence and self.lines[-1].strip() == "```"
        if fenced and len(self.lines) > self.start + 2 and self.options.format != "plain":
            self.start += 1
            self.lines.pop()
            self.trailing_blanks = ()
            self.note("Left out the Markdown code fence around the data.")

    @property
    def opens_code_fence(self) -> bool:
        """Whether it starts as a block of code does in Markdown."""
        return self.lines[self.start].startswith("```")

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, ignoring `.gz`."""
        return suffix_of(self.path)

    def numbered(self) -> Iterable[tuple[int, str]]:
        """Yields each line of data with its number from 1."""
        return enumerate(self.in_time(islice(self.lines, self.start, None)), self.start + 1)

    def in_time(self, items: Iterable[T]) -> Iterable[T]:
        """Passes on lines, rows or cells until the run's time limit."""
        return in_time(items, self.context, self.path)

    def first_line(self) -> str:
        """Returns the first line that is neither blank nor a comment, stripped."""
        stripped = (line.strip() for _, line in self.numbered())
        return next((line for line in stripped if line and not line.startswith(("#", "//"))), "")

    def note(self, sentence: str) -> None:
        """Records something found, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def left_out(self, numbers: Sequence[int], noun: str, detail: str = "") -> None:
        """Records that these lines, if there are any, are not in the corpus."""
        if numbers:
            where = "at" if len(numbers) == 1 else "the first at"
            place = f"{self.unit} {numbers[0]}"
            self.note(f"Left out {plural(len(numbers), noun)}, {where} {place}{detail}.")

    def choose(self, **choices: Any) -> None:
        """Records choices that a dev or test file should follow."""
        self.choices = self.choices.replace(**choices)

    def error(self, line: int | None, message: str) -> InputError:
        """Returns an error led by the file's name, and the line if there is one."""
        place = "" if line is None else f", {self.unit} {line}"
        return InputError(f"{self.path}{place}: {message}")

    def compose(self, texts: Sequence[Any]) -> Sequence[Any]:
        """Joins accents to their letters, so that text that looks the same is the same."""
        if not all(isinstance(text, str) for text in texts):
            return texts  # Symbols that are already cut stay as they are.
        if all(text.isascii() or unicodedata.is_normalized("NFC", text) for text in texts):
            return texts
        self.note("Brought the text to Unicode's composed form (NFC).")
        return [unicodedata.normalize("NFC", text) for text in texts]

    def finish(self, kind: type[C], summary: str, **fields: Any) -> C:
        """Builds the corpus, with `summary` as its first note."""
        if not fields["inputs"]:
            raise self.error(None, "there are no examples in it. Check the file and the options.")
        notes = (summary, *self.notes)
        return kind(path=self.path, unit=self.unit, notes=notes, choices=self.choices, **fields)
