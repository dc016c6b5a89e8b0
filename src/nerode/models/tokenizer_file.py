"""A `tokenizer.json`, whether it is read from its own file or from a model's folder."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from nerode.base import InputError, import_extra, is_characters, user_errors


@dataclass(frozen=True)
class TokenizerFile:
    """Cuts text as a `tokenizer.json` does. The model adds any start and end token.

    Attributes:
        place: The file that messages name.
        content: Its JSON. That holds no code, so a model's folder keeps it.
    """

    place: Path
    content: str = field(repr=False)

    @cached_property
    def loaded(self) -> Any:
        """The library's tokenizer, which neither pads nor truncates."""
        tokenizers = import_extra("tokenizers", f"{self.place}: reading its tokenizer")
        try:
            tokenizer = tokenizers.Tokenizer.from_str(self.content)
        except Exception as error:  # The library raises nothing narrower.
            raise InputError(
                f"{self.place}: not a valid tokenizer ({error}). Save it again."
            ) from None
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @cached_property
    def added(self) -> frozenset[str]:
        """The tokens that it matches before it cuts a text, its special ones among them."""
        return frozenset(it.content for it in self.loaded.get_added_tokens_decoder().values())

    @cached_property
    def has_subwords(self) -> bool:
        """Whether it cuts words into pieces, which are neither all words nor all characters."""
        if type(self.loaded.model).__name__ == "WordLevel":
            return False
        return not is_characters(self.loaded.get_vocab().keys() - self.added)

    def __call__(self, text: str) -> list[str]:
        return self.located(text)[0]

    def located(
        self, text: str, *, literal: bool = False
    ) -> tuple[list[str], list[tuple[int, int]]]:
        """Returns the pieces, and the start and end of each. `literal` spells out `[SEP]`."""
        tokenizer = self.loaded
        tokenizer.encode_special_tokens = literal
        with user_errors(f"The tokenizer {self.place}"):
            cut = tokenizer.encode(text, add_special_tokens=False)
        return list(map(tokenizer.id_to_token, cut.ids)), cut.offsets
