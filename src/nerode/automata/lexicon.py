"""What an automaton stores of its model's vocabulary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from nerode.base import TOKENIZERS, InputError, Vocabulary, preview


@dataclass(frozen=True)
class Lexicon:
    """The tokenizer of the model that an automaton came from, and its groups of words.

    Attributes:
        tokenizer: chars, words or text. Anything else names the user's own, which is never run.
        unknown: The symbol that stands for all unlisted words. Without one, they are refused.
        groups: The words that each symbol stands for, commonest first. None if it is a word itself.
    """

    tokenizer: str
    unknown: str | None = None
    groups: tuple[tuple[str, ...], ...] | None = None

    def check(self, alphabet: Sequence[str]) -> None:
        """Raises unless the lexicon suits the alphabet."""
        if self.unknown is not None and self.unknown not in alphabet:
            raise InputError(f"lexicon.unknown is {self.unknown!r}. Name a symbol of the alphabet.")
        if self.groups is None:
            return
        if len(self.groups) != len(alphabet) or not all(self.groups):
            raise InputError(f"lexicon.groups must list words for each of {len(alphabet)} symbols.")
        counts = Counter(word for group in self.groups for word in group)
        if repeated := [word for word, count in counts.items() if count > 1]:
            raise InputError(f"lexicon.groups repeats {preview(repeated)}. List each word once.")

    def vocabulary(self, tokens: Iterable[str]) -> Vocabulary:
        """Returns the vocabulary that reads text as these tokens."""
        custom = None if self.tokenizer in TOKENIZERS else self._refuse
        return Vocabulary(tuple(tokens), self.tokenizer, self.unknown, custom)

    def _refuse(self, text: str) -> NoReturn:
        raise InputError(
            f"The model cut its text with your own tokenizer, {self.tokenizer!r}. Name it with "
            "--tokenizer file.py:name, or in Python pass a list of tokens."
        )


def plain_lexicon(alphabet: Iterable[str]) -> Lexicon:
    """Returns the way in which an automaton with no lexicon reads text."""
    return Lexicon(Vocabulary.of(alphabet).tokenizer)
