"""The built-in tokenizers. Exported automata copy this file, so it imports only from Python."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

_MARKER = re.compile(r"<[^\s<>]+>|\[[A-Za-z_]+\d*\]")
_LINE_BREAK = re.compile(r"<br\s*/?>")
_MARKERS = "<(?:unk|oov|pad|bos|sos|eos|sep|mask|num)>"


def split_prose(text: str) -> list[str]:
    """Lower-cases text, and splits punctuation and English clitics such as `n't` off words."""
    plain = text.isascii()
    text = text.lower()
    if not plain:
        text = unicodedata.normalize("NFC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _token(plain).findall(_LINE_BREAK.sub(" ", text).replace("n't", " n't"))


@cache
def _token(plain: bool) -> re.Pattern[str]:
    # \w leaves out combining marks, and would cut Hindi or voweled Arabic inside a word.
    characters = () if plain else map(chr, range(0x10000))
    marks = "".join(c for c in characters if unicodedata.category(c).startswith("M"))
    return re.compile(rf"{_MARKERS}|n't\b|[\w{marks}]+|'(?:s|re|ve|ll|d|m)\b|\S")


TOKENIZERS: dict[str, Callable[[str], Sequence[str]]] = {
    "chars": list,
    "words": str.split,
    "text": split_prose,
}


class Splitter:
    """Fits a built-in tokenizer to the words that a model knows."""

    def __init__(self, tokenizer: str, words: Collection[str], unknown: str | None) -> None:
        self._tokenizer, self._words = tokenizer, words
        markers = [re.escape(word) for word in words if _MARKER.fullmatch(word)]
        cuts_them = markers and tokenizer != "words"
        self._markers = re.compile(f"({'|'.join(markers)})") if cuts_them else None
        plain = "".join(it for it in words if it != unknown and not _MARKER.fullmatch(it))
        self._lowers = unknown is not None and tokenizer in ("chars", "words") and plain.islower()
        self._ascii = plain.isascii()
        decomposed = self._ascii or all(unicodedata.is_normalized("NFD", it) for it in words)
        self._normalize = partial(unicodedata.normalize, "NFD" if decomposed else "NFC")
        # One form does not serve words that are written in both.
        self._mixed = not decomposed and any(
            unicodedata.combining(it[0]) or not unicodedata.is_normalized("NFC", it) for it in words
        )

    def split(
        self, text: str, custom: Callable[[str], Sequence[str]] | None = None
    ) -> Sequence[str]:
        """Cuts text into tokens, in the model's Unicode form if that leaves fewer unknown."""
        cut = custom or self._cut
        if self._ascii or text.isascii():
            return cut(text)
        tokens = cut(text)
        if (normal := self._normalize(text)) != text:
            tokens = min(tokens, cut(normal), key=self._count_unknown)
        if not self._mixed or not self._count_unknown(tokens):
            return tokens
        if custom or self._tokenizer != "chars":
            return self.match_form(tokens)
        letters = [part for it in self._cut(normal) for part in self._letters(it)]
        return min(tokens, letters, key=self._count_unknown)

    def match_form(self, tokens: Sequence[str]) -> Sequence[str]:
        """Respells the tokens that the model knows only in another Unicode form."""
        words = self._words
        if self._ascii or all(map(words.__contains__, tokens)):
            return tokens
        return tuple(it if it in words else self._known_form(it) for it in tokens)

    def _known_form(self, token: str) -> str:
        forms = (unicodedata.normalize(form, str(token)) for form in ("NFC", "NFD"))
        return min(token, *forms, key=self._is_unknown)

    def _letters(self, letter: str) -> Sequence[str]:
        """Takes the accents off a letter, if the model knows it only as those parts."""
        parts = unicodedata.normalize("NFD", letter)
        return parts if self._is_unknown(letter) and not self._count_unknown(parts) else [letter]

    def _is_unknown(self, token: str) -> bool:
        return token not in self._words and not (self._lowers and token.lower() in self._words)

    def _count_unknown(self, tokens: Sequence[str]) -> int:
        return sum(map(self._is_unknown, tokens))

    def _cut(self, text: str) -> Sequence[str]:
        """Known markers such as `<unk>` and `[SEP]` stay whole."""
        cut = TOKENIZERS[self._tokenizer]
        if self._markers is None or not self._markers.search(text):
            return cut(text)
        parts = self._markers.split(text)
        return [it for at, part in enumerate(parts) for it in ([part] if at % 2 else cut(part))]

    def match_case(self, tokens: Sequence[str]) -> Sequence[str]:
        """Lowers the tokens that a vocabulary without capitals would otherwise read as unknown."""
        if not self._lowers:
            return tokens
        words = self._words
        return [it if it in words or it.lower() not in words else it.lower() for it in tokens]
