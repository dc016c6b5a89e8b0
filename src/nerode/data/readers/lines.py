"""The rules for one input a line, whether a file is streamed or read whole."""

from collections.abc import Collection, Iterable, Iterator

from nerode.base import Vocabulary

Alphabet = Vocabulary | Collection[str]
"""What a model reads: its vocabulary, or only its symbols."""


def symbols_of(alphabet: Alphabet) -> Collection[str]:
    """Returns the symbols, which tell inputs from labels and separators."""
    return alphabet.ids if isinstance(alphabet, Vocabulary) else alphabet


def line_inputs(lines: Iterable[str], alphabet: Alphabet | None) -> Iterator[str]:
    """Yields an input for every line, even a blank one at the end.

    Blanks at the ends of a line go, unless they are symbols or the user's own tokenizer reads it.
    """
    if alphabet is None or (isinstance(alphabet, Vocabulary) and alphabet.custom):
        return iter(lines)
    blanks = "".join(blank for blank in " \t\xa0" if blank not in symbols_of(alphabet))
    return (line.strip(blanks) for line in lines)
