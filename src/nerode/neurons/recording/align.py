"""What a model is fed for each sentence, and which of its steps belong to each word."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray

from nerode.base import (
    Indices,
    InputError,
    Vocabulary,
    offsets_of,
    plural,
    preview,
    without_markers,
)
from nerode.core import Encoded, Scorer
from nerode.models import TokenizerFile
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.corpus.written import Span, Written, joined, subword_tokenizer

Cut = tuple[Sequence[int], Sequence[Span]]
"""A sentence's ids, and the first and last step of each word."""

Cutter = Callable[[int], Cut]
Notes = tuple[str, ...]


class Unreadable(Exception):
    """A sentence that the model cannot be fed. The message says why."""


@dataclass(frozen=True, eq=False)
class WordSteps:
    """A model's inputs, and the steps of each word in them.

    Attributes:
        inputs: One for each sentence.
        first: For each row, the first step of its word, counted within the sentence.
        last: Likewise the last step.
        unknown_rate: The fraction of words with a piece that was fed as the unknown token.
        piece: What one step reads, as a noun.
        stream: The ids of the whole file, where the model reads it as one stream.
    """

    inputs: Sequence[Encoded]
    first: Indices
    last: Indices
    unknown_rate: float = 0.0
    piece: str = "piece"
    notes: tuple[str, ...] = ()
    stream: Indices | None = None


def align(model: Scorer, sentences: Sentences) -> WordSteps:
    """Encodes the sentences for a model, and refuses one that it cannot read."""
    if sentences.values is not None or model.vocabulary is None:
        return _real(model, sentences)
    vocabulary = model.vocabulary
    cut, piece, notes = _cutter(vocabulary, sentences)
    inputs: list[NDArray[np.int64]] = []
    bounds = array("q")
    for index in range(len(sentences)):
        try:
            ids, steps = cut(index)
        except Unreadable as why:
            raise InputError(
                f"{sentences.place(index)}: {why}. Correct the sentence or the tokenizer, or pass "
                "--skip-unreadable to leave out such sentences."
            ) from None
        inputs.append(np.array(ids, np.int64))
        bounds.extend(step for pair in steps for step in pair)
    first, last = np.frombuffer(bounds, np.int64).reshape(-1, 2).T
    rate = _unknown_rate(vocabulary, inputs, sentences, first, last)
    if rate:
        notes += (f"{rate:.1%} of the words are unknown to the model, in whole or in part.",)
    stream = None
    if sentences.stream and list(map(len, inputs)) == list(map(len, sentences.words)):
        known = vocabulary.ids  # Lines that were left out may hold symbols that it lacks.
        other = known[vocabulary.unknown or "\n"]
        stream = np.array([known.get(word, other) for word in sentences.stream], np.int64)
        for start, own in zip(sentences.starts or (), inputs, strict=True):
            stream[start : start + len(own)] = own
    return WordSteps(inputs, first, last, rate, piece, notes, stream)  # type: ignore[arg-type]


def readable(models: Sequence[Scorer], sentences: Sentences) -> Sentences:
    """Leaves out the sentences that any of the models cannot read, and says how many."""
    lost: set[int] = set()
    for model in models:
        if model.vocabulary is not None and sentences.values is None:
            cut = _cutter(model.vocabulary, sentences)[0]
            for index in range(len(sentences)):
                try:
                    cut(index)
                except Unreadable:
                    lost.add(index)
    if len(lost) == len(sentences):
        raise InputError(
            f"{sentences.name}: every sentence has a symbol that the model lacks. Give text like "
            "that of training, or check --tokenizer."
        )
    if not lost:
        return sentences
    note = (
        f"Left out {plural(len(lost), 'sentence')} with a symbol that the model lacks, the first "
        f"at {sentences.place(min(lost))}."
    )
    return sentences.take((at for at in range(len(sentences)) if at not in lost), note)


def _real(model: Scorer, sentences: Sentences) -> WordSteps:
    if sentences.values is None:
        raise InputError(
            f"{sentences.name}: this is text, and the model has no alphabet. List its symbols "
            "with --alphabet or, if it reads real values, give a .npy or .npz file of shape "
            "(sequences, steps, features)."
        )
    if model.vocabulary is not None:
        raise InputError(f"{sentences.name}: these are numbers, but the model reads symbols.")
    steps = np.concatenate([np.arange(len(one)) for one in sentences.values])
    return WordSteps([torch.tensor(one) for one in sentences.values], steps, steps, piece="step")


def _cutter(vocabulary: Vocabulary, sentences: Sentences) -> tuple[Cutter, str, Notes]:
    """Returns what cuts a sentence, what its pieces are called, and notes on how it does."""
    if not sentences.stream and (tokenizer := subword_tokenizer(vocabulary)):
        texts, notes = _texts(sentences)
        return lambda at: _by_offsets(vocabulary, tokenizer, texts[at]), "piece", notes
    # A fixed length is that of a sentence, and not of each word.
    markers = without_markers(replace(vocabulary, length=None))
    bare, unknown = markers.vocabulary, vocabulary.ids.get(vocabulary.unknown or "")
    others = {*markers.lead, *markers.trail, markers.pad, unknown}
    symbols = [symbol for number, symbol in enumerate(bare.symbols) if number not in others]
    spelled = bare.tokenizer == "chars" or (
        bare.custom is not None and all(len(symbol) == 1 for symbol in symbols)
    )
    cut, notes = (_character_cutter if spelled else _word_cutter)(bare, sentences)

    def marked(at: int) -> Cut:
        ids, steps = _by_own_tokens(bare, sentences, at) or cut(at)
        lead, trail = markers.around(len(ids))
        if lead:
            steps = [(first + len(lead), last + len(lead)) for first, last in steps]
        whole = [*lead, *ids, *trail]
        if vocabulary.length:
            vocabulary.encode(vocabulary.decode(whole))  # It refuses any other length.
        return whole, steps

    return marked, "character" if spelled else "piece", notes


def _word_cutter(vocabulary: Vocabulary, sentences: Sentences) -> tuple[Cutter, Notes]:
    texts = sentences.texts if sentences.are_characters else ()
    if any(len(vocabulary.tokenize(text)) != len(text) for text in texts or ()):
        raise InputError(
            f"{sentences.name}: each row is a character, and this model reads words. "
            "Pass --rows words."
        )
    ids_of = cache(partial(_ids, vocabulary))
    return lambda at: _by_words(vocabulary, ids_of, sentences.words[at]), ()


def _character_cutter(vocabulary: Vocabulary, sentences: Sentences) -> tuple[Cutter, Notes]:
    ids_of = cache(partial(_ids, vocabulary))
    if " " not in vocabulary.ids and not sentences.are_characters and _keeps_spaces(vocabulary):
        note = "The model's alphabet has no space, so the words were fed end to end."
        return lambda at: _by_words(vocabulary, ids_of, sentences.words[at]), (note,)
    if sentences.are_characters:
        return lambda at: _by_spelling(vocabulary, joined(sentences.words[at], "")), ()
    texts, notes = _texts(sentences)
    return lambda at: _by_spelling(vocabulary, texts[at]), notes


def _keeps_spaces(vocabulary: Vocabulary) -> bool:
    """Whether a space stays one, where a user's tokenizer may drop it or write it otherwise."""
    return " " in vocabulary.tokenize(f"{vocabulary.symbols[-1]} {vocabulary.symbols[-1]}")


def _texts(sentences: Sentences) -> tuple[Sequence[Written], Notes]:
    if sentences.written is not None:
        return sentences.written, ("The model read each sentence as it was written.",)
    note = "The data do not say how the text was written, so one space parts the words."
    return [joined(words, " ") for words in sentences.words], (note,)


def _ids(vocabulary: Vocabulary, text: str) -> list[int]:
    # A model trained on tagged words may know a word with a space in it.
    whole = vocabulary.tokenizer == "words" and text in vocabulary.ids
    return _encoded(vocabulary, [text] if whole else vocabulary.tokenize(text))


def _encoded(vocabulary: Vocabulary, tokens: Sequence[str]) -> list[int]:
    if vocabulary.unknown is None and (
        lacking := [it for it in tokens if it not in vocabulary.ids and it != vocabulary.skipped]
    ):
        raise Unreadable(f"{lacking[0]!r} is not in the alphabet {preview(vocabulary.symbols)}")
    return vocabulary.encode(tokens)


def _by_words(
    vocabulary: Vocabulary, ids_of: Callable[[str], list[int]], words: Sequence[str]
) -> Cut:
    """Cuts each word by itself, so that no piece can straddle two."""
    ids: list[int] = []
    steps = []
    for word in words:
        if not (own := ids_of(word)):
            if vocabulary.unknown is None:
                raise Unreadable(f"the tokenizer makes nothing of the word {word!r}")
            own = [vocabulary.ids[vocabulary.unknown]]
        steps.append((len(ids), len(ids) + len(own) - 1))
        ids += own
    return ids, steps


def _by_own_tokens(vocabulary: Vocabulary, sentences: Sentences, index: int) -> Cut | None:
    """Where the words are a user's tokenizer's own tokens, cutting them again might change them."""
    if vocabulary.custom is None or sentences.texts is None:
        return None
    words, tokens = sentences.words[index], vocabulary.tokenize(sentences.texts[index])
    if [word.lower() for word in words] != [token.lower() for token in tokens]:
        return None
    return _encoded(vocabulary, tokens), [(step, step) for step in range(len(words))]


def _by_spelling(vocabulary: Vocabulary, written: Written) -> Cut:
    """Feeds what the tokenizer makes of the whole text, and finds each word's characters in it."""
    tokens = list(vocabulary.tokenize(written.text))
    before = _tokens_before(vocabulary, written.text, tokens)
    for start, end in written.spans:
        if before[start] == before[end]:
            raise Unreadable(f"the tokenizer makes nothing of the word {written.text[start:end]!r}")
    steps = [(before[start], before[end] - 1) for start, end in written.spans]
    return _encoded(vocabulary, tokens), steps


def _tokens_before(vocabulary: Vocabulary, text: str, tokens: list[str]) -> Sequence[int]:
    """Counts the tokens before each place in a text, whose characters may be dropped or changed."""
    if vocabulary.custom is not None:
        before = [0]
        for character in text:
            own, at = list(vocabulary.tokenize(character)) or [character], before[-1]
            before.append(at + len(own) * (tokens[at : at + len(own)] == own))
        if before[-1] == len(tokens):
            return before
    if len(tokens) != len(text):
        raise Unreadable("the tokenizer's tokens cannot be matched to its characters")
    return range(len(text) + 1)


def _by_offsets(vocabulary: Vocabulary, tokenizer: TokenizerFile, written: Written) -> Cut:
    """Gives each word the pieces that overlap it."""
    tokens, spans = tokenizer.located(written.text)
    if any(it in tokenizer.added and it not in vocabulary.ids for it in tokens):
        tokens, spans = tokenizer.located(written.text, literal=True)  # A word such as [SEP].
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    steps = []
    for start, end in written.spans:
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        if first > last:
            raise Unreadable(f"the tokenizer makes nothing of the word {written.text[start:end]!r}")
        steps.append((first, last))
    return _encoded(vocabulary, tokens), steps


def _unknown_rate(
    vocabulary: Vocabulary,
    inputs: Sequence[Indices],
    sentences: Sentences,
    first: Indices,
    last: Indices,
) -> float:
    if vocabulary.unknown is None:
        return 0.0
    unknown = np.concatenate(
        [[False], np.concatenate(inputs) == vocabulary.ids[vocabulary.unknown]]
    )
    before = np.cumsum(unknown)
    base = offsets_of([len(one) for one in inputs])[sentences.row_numbers.rows]
    return float(np.mean(before[base + last + 1] > before[base + first]))
