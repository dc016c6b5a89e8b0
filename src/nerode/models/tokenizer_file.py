"""A `tokenizer.json`, whether it is read from its own file or from a model's folder."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from nerode.base import InputError, import_extra, user_errors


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

    def __call__(self, text: str) -> list[str]:
        tokenizer = self.loaded
        with user_errors(f"The tokenizer {self.place}"):
            ids = tokenizer.encode(text, add_special_tokens=False).ids
        return list(map(tokenizer.id_to_token, ids))
