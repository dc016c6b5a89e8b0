"""What weighted automata and counter machines have in common."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Self

from nerode.automata._alphabet import is_characters
from nerode.storage._display import Displayable
from nerode.storage._errors import InputError, preview


def word_ids(alphabet: Sequence[str], word: str | Iterable[str]) -> list[int]:
    """Cuts text into characters where every symbol is one, and otherwise at white space."""
    if isinstance(word, str) and not is_characters(alphabet):
        word = word.split()
    index = {symbol: position for position, symbol in enumerate(alphabet)}
    ids = []
    for place, symbol in enumerate(word, 1):
        if symbol not in index:
            raise InputError(
                f"{symbol!r} (symbol {place}) is not in the alphabet {preview(alphabet)}. "
                "Correct the input."
            )
        ids.append(index[symbol])
    return ids


class Machine(Displayable):
    """An automaton other than a DFA, which can be stored.

    The modules that read and write machines import them, so they are imported on use.
    """

    alphabet: tuple[str, ...]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads a JSON file that `save` wrote, or the automaton in a `result.json`."""
        from nerode.automata._machine_files import load_automaton

        found = load_automaton(Path(path))
        if not isinstance(found, cls):
            holds = type(found).__name__
            raise InputError(f"{path}: this is a {holds}, not a {cls.__name__}. Use {holds}.load.")
        return found

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a .json file, which loads back as this machine, or a .dot or .gv drawing."""
        from nerode.automata._machine_files import save_machine

        save_machine(self, Path(path))
