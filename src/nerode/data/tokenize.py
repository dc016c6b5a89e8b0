"""Choosing a vocabulary for a corpus, and turning the corpus into ids."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from nerode.base import (
    TOKENIZERS,
    UNKNOWN,
    Context,
    InputError,
    Ragged,
    Tokenize,
    Vocabulary,
    Word,
    check_tokenizer,
    preview,
)
from nerode.data.corpus import COLUMN_JOINER
from nerode.data.time_limit import in_time

MAX_SYMBOLS = 20_000
# Up to this many distinct tokens make the closed alphabet of a formal language.
SMALL_ALPHABET = 64
# With a space among them, more characters than this are natural text, in which new ones turn up.
_FORMAL_CHARACTERS = 32
SAMPLE_SIZE = 2000
# A stream of any size must fit in memory.
_MOST_NAMED = 10_000
# Naming the unknown tokens cuts their texts a second time.
_TOKENS_SEARCHED = 20_000


class UnknownTokens:
    """Counts the tokens that a vocabulary reads as its unknown token."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._count, self._total = vocabulary, 0, 0
        self._words = Counter[str]()

    def add(self, ids: Ragged, inputs: Sequence[Word] = ()) -> Self:
        """Counts these sequences. Some of the `inputs` that they came from give the names."""
        vocabulary, self._total = self._vocabulary, self._total + len(ids.values)
        if vocabulary.unknown is None:
            return self
        places = np.flatnonzero(ids.values == vocabulary.ids[vocabulary.unknown])
        self._count += len(places)
        if len(inputs) and len(self._words) < _MOST_NAMED:
            rows = np.unique(ids.rows_at(places))
            for row in rows[:: ids.lengths[rows].sum() // _TOKENS_SEARCHED + 1]:
                self._words.update(vocabulary.unknown_in(inputs[row]))
        return self

    @property
    def rate(self) -> float:
        """Their fraction of all tokens."""
        return self._count / max(self._total, 1)

    def names(self) -> str:
        """Names the most common ones in a sentence, which is empty if there are none."""
        if not (words := [word for word, _ in self._words.most_common()]):
            return ""
        note = f"Unknown tokens include {preview([word[:40] for word in words[:8]])}."
        cuts = (TOKENIZERS["text"](word) for word in words[:SAMPLE_SIZE])
        if self._vocabulary.tokenizer == "words" and any(
            len(cut) > 1 and not self._vocabulary.unknown_in(cut) for cut in cuts
        ):
            note += " Some are known words with punctuation, which --tokenizer text splits off."
        return note

    def note(self) -> str:
        """Gives their rate and their names."""
        return f"{self.rate:.1%} of the tokens were unknown. {self.names()}".strip()


@dataclass(frozen=True, eq=False)
class EncodedTexts(Ragged):
    """The int32 ids of many texts, and the count of their unknown tokens."""

    unknown: UnknownTokens


def choose_tokenizer(inputs: Sequence[Word]) -> tuple[str, str]:
    """Returns the name of the tokenizer that suits these inputs, and the reason."""
    sample = inputs[:: len(inputs) // SAMPLE_SIZE + 1]
    texts = [text for text in sample if isinstance(text, str)]
    if len(texts) < len(sample):
        return "words", "the file is already cut into tokens"
    words = [text.replace(COLUMN_JOINER, "|").split() for text in texts]
    if 10 * sum(len(cut) > 1 for cut in words) <= sum(map(bool, words)):
        return "chars", "the inputs are strings of symbols, not of words"
    counts = Counter(chain.from_iterable(words))
    if len(counts) <= SMALL_ALPHABET and counts.total() >= 4 * len(counts):
        return "words", "the inputs are a few symbols with spaces between them"
    if not any(character.isalpha() for token in counts for character in token):
        return "words", "the inputs are numbered symbols, or others without letters"
    if all(token.isalnum() and token.isupper() for token in counts):
        return "words", "the inputs are codes in capitals, such as phonemes"
    return "text", "the inputs look like natural language"


def build_vocabulary(
    inputs: Sequence[Word],
    *,
    tokenizer: str | None = None,
    custom: Tokenize | None = None,
    min_count: int | None = None,
    max_size: int = MAX_SYMBOLS,
    context: Context | None = None,
) -> tuple[Vocabulary, str]:
    """Builds a vocabulary from training inputs, such as `corpus.inputs`.

    A small set of characters or symbols makes a closed alphabet in sorted order. Anything else
    is listed commonest first after the unknown token, which has id 0 and stands for rare tokens.

    Args:
        inputs: Texts, or sequences of tokens.
        tokenizer: A name in `TOKENIZERS`, or where `custom` came from. By default, chosen here.
        custom: The user's own tokenizer.
        min_count: Rarer tokens become the unknown token. By default 2, or 1 in a closed alphabet.
        max_size: The most symbols to keep, counting the unknown token.
        context: The run whose time limit it keeps to.

    Returns:
        The vocabulary, and a sentence that says what was chosen and why.

    Raises:
        InputError: If the tokenizer is not known, or the inputs hold no token.
    """
    reason = "as asked"
    if tokenizer is None:
        tokenizer, reason = choose_tokenizer(inputs)
    if custom is None:
        check_tokenizer(tokenizer)
    if max_size < 2:
        raise InputError(f"A vocabulary of {max_size} is too small. Allow at least 2 symbols.")
    cut = custom or TOKENIZERS[tokenizer]
    texts = in_time(inputs, context, "The data")
    counts = Counter(chain.from_iterable(cut(it) if isinstance(it, str) else it for it in texts))
    if not counts:
        raise InputError("Every input is empty. Check which column is read, with --text-column.")

    said = f"Tokenizer {tokenizer!r} ({reason})"
    if tokenizer == "chars":
        most = _FORMAL_CHARACTERS if " " in counts else SMALL_ALPHABET
        formal = min_count == 1 or len(counts) <= most
    else:
        formal = tokenizer != "text" and _is_small_alphabet(counts)
    if formal and min_count in (None, 1) and len(counts) <= max_size:
        symbols = tuple(sorted(counts))
        note = f"{said}: {len(symbols):,} symbols, {preview(symbols)}."
        return Vocabulary(symbols, tokenizer, None, custom), note

    if min_count is None:
        min_count = 2 if max(counts.values()) > 1 else 1
    frequent = [token for token in counts if counts[token] >= min_count and token != UNKNOWN]
    kept = sorted(frequent, key=lambda token: (-counts[token], token))[: max_size - 1]
    lost = 1 - sum(counts[token] for token in kept) / counts.total()
    note = (
        f"{said}: kept the {len(kept):,} commonest of {len(counts):,} distinct tokens; "
        f"the rest, {lost:.1%} of the text, are read as {UNKNOWN}."
    )
    return Vocabulary((UNKNOWN, *kept), tokenizer, UNKNOWN, custom), note


def _is_small_alphabet(counts: Counter[str]) -> bool:
    # A token seen once suggests that others, not seen at all, will turn up in a test file.
    numbered = all(map(str.isdecimal, counts))
    return len(counts) <= SMALL_ALPHABET and (numbered or min(counts.values()) > 1)


def encode_all(
    inputs: Sequence[Word],
    vocabulary: Vocabulary,
    place: Callable[[int], str] = lambda index: f"Input {index + 1}",
    *,
    unknown: UnknownTokens | None = None,
    context: Context | None = None,
) -> EncodedTexts:
    """Runs `vocabulary.encode` on each input, in time and memory linear in their size.

    Args:
        inputs: Texts, or sequences of tokens, such as `corpus.inputs`.
        vocabulary: Gives the tokenizer and the ids.
        place: Names an input in an error message; pass `corpus.place`.
        unknown: The count to add to, where these are one batch of many.
        context: The run whose time limit it keeps to.
    """
    flat, ends, encode = array("i"), array("q", [0]), vocabulary.encode
    for word in in_time(inputs, context, "The data"):
        try:
            flat.fromlist(encode(word))
        except InputError as error:
            raise InputError(f"{place(len(ends) - 1)}: {error}") from error.__cause__
        ends.append(len(flat))
    ids = Ragged(np.frombuffer(flat, np.int32), np.frombuffer(ends, np.int64))
    unknown = (unknown or UnknownTokens(vocabulary)).add(ids, inputs)
    return EncodedTexts(ids.values, ids.offsets, unknown)
