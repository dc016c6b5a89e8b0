"""A file as one stream, for a language model that has the newline among its symbols."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from nerode.base import read_text
from nerode.core import Recurrent, Scorer, symbolic
from nerode.data import Corpus, FileOptions, is_declared_table
from nerode.models import could_predict_symbols
from nerode.training.datasets.targets import LONGEST_LINE


@dataclass(frozen=True, kw_only=True, eq=False)
class TextStream(Corpus):
    """One text, whose inputs are its pieces in order."""

    kind = "plain"


def _reads_newlines(model: Scorer) -> bool:
    """Says whether this is a language model to which a line's end is a symbol like any other."""
    if model.vocabulary is None or "\n" not in model.vocabulary.ids:
        return False
    task = model.info.task
    return task == "language_model" or (task is None and could_predict_symbols(model))


def is_stream(model: Scorer, path: Path, options: FileOptions) -> bool:
    """Says whether the model reads this file as one text."""
    return _reads_newlines(model) and not is_declared_table(path, options)


def stream_lines(model: Scorer, path: Path, options: FileOptions) -> list[str]:
    """Returns a file's lines with their newlines, or none if it is no stream for this model."""
    if not is_stream(model, path, options):
        return []
    return re.findall(r"[^\n]*\n|[^\n]+", read_text(path, encoding=options.encoding))


def line_tokens(line: str, tokenize: Callable[[str], Sequence[str]]) -> tuple[str, ...]:
    """Cuts a line of a stream, and keeps the newline that a tokenizer may take for white space."""
    return (*tokenize(line.removesuffix("\n")), *"\n" * line.endswith("\n"))


def read_stream(model: Scorer, path: Path, options: FileOptions) -> TextStream | None:
    """Cuts a stream into pieces to score. None if the model reads lines, or the file is a table."""
    if not (lines := stream_lines(model, path, options)):
        return None
    tokenize = symbolic(model).tokenize
    tokens = tuple(tokenize("".join(lines)))
    if "\n" not in tokens:
        tokens = tuple(chain.from_iterable(line_tokens(line, tokenize) for line in lines))
    size = max(model.info.bounded(LONGEST_LINE), 1)
    pieces = [tokens[start : start + size] for start in range(0, len(tokens), size)]
    numbers = [1]
    for piece in pieces[:-1]:
        numbers.append(numbers[-1] + piece.count("\n"))
    note = f"The newline is a symbol, so the file is read as one stream, in pieces of {size:,}"
    carried = isinstance(model, Recurrent)
    note += " with the state carried over." if carried else ", each without those before it."
    return TextStream(path=path, inputs=pieces, lines=numbers, notes=(note,)) if pieces else None
