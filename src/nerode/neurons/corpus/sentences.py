"""A corpus as sentences of words, each of which gets one row of activations."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nerode.base import (
    Context,
    Indices,
    InputError,
    Ragged,
    Vocabulary,
    offsets_of,
    plural,
    without_markers,
)
from nerode.core import Scorer, unmasked_steps
from nerode.data import (
    Corpus,
    FileOptions,
    LabeledTexts,
    MayBeTagged,
    RealSequences,
    TaggedSentences,
    folder_entries,
    has_class_folders,
    read_any,
    shorten,
    type_ids,
)
from nerode.neurons.corpus.written import Written, conllu_texts, located, subword_tokenizer
from nerode.training import line_tokens, read_any_for, stream_lines, written_labels

Words = tuple[str, ...]

Data = str | os.PathLike[str] | Iterable[Any]
"""A file; or a list of texts, of lists of words, or of (steps, features) arrays."""


@dataclass(frozen=True, eq=False)
class Sentences:
    """The words of a corpus, in order. No sentence is empty.

    Attributes:
        name: Where they came from.
        words: Each sentence's words. A real-valued sequence has the numbers of its steps.
        numbers: Each sentence's index in `corpus`, or in the list given.
        tags: One for each word, where the data have them.
        texts: Each sentence as it was written, where that is known.
        values: Real-valued sequences, each of shape (steps, features).
        corpus: The file as it was read, with any labels or translations.
        stream: Every word of the file, where the model reads it without a reset at each line.
        starts: Then, where each sentence begins in it.
        padding: A pad symbol that `corpus` holds, and that was left out of the words.
    """

    name: str
    words: Sequence[Words] = field(repr=False)
    numbers: Sequence[int] = field(repr=False)
    tags: Sequence[Words] | None = field(default=None, repr=False)
    texts: Sequence[str] | None = field(default=None, repr=False)
    values: Sequence[NDArray[np.float32]] | None = field(default=None, repr=False)
    corpus: Corpus | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    stream: Words | None = field(default=None, repr=False)
    starts: Sequence[int] | None = field(default=None, repr=False)
    padding: str | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def offsets(self) -> Indices:
        """Sentence `i` has the rows from `offsets[i]` up to `offsets[i + 1]`."""
        return offsets_of([len(words) for words in self.words])

    @cached_property
    def row_numbers(self) -> Ragged:
        """The rows of each sentence."""
        return Ragged(np.arange(self.tokens), self.offsets)

    @property
    def tokens(self) -> int:
        """The number of words, which is the number of rows."""
        return int(self.offsets[-1])

    @property
    def row(self) -> Literal["word", "step"]:
        """What each row stands for."""
        return "word" if self.values is None else "step"

    @cached_property
    def types(self) -> Indices:
        """For each row, a number that is the same for the same word. Steps all count as one."""
        if self.values is not None:
            return np.zeros(self.tokens, np.int64)
        return type_ids(chain.from_iterable(self.words))

    @cached_property
    def are_characters(self) -> bool:
        """Whether each row is one character of a text."""
        if self.texts is None:
            return False
        pairs = zip(self.words, self.texts, strict=True)
        return all(len(words) == len(text) for words, text in pairs)

    @cached_property
    def written(self) -> Sequence[Written] | None:
        """Each sentence's text with its words' places in it, or None if those are not known."""
        if self.corpus is not None and self.corpus.choices.format == "conllu" and not self.padding:
            return conllu_texts(self.corpus, self.numbers)
        if self.texts is None:
            return None
        found = [located(*pair) for pair in zip(self.texts, self.words, strict=True)]
        return [one for one in found if one] if all(found) else None

    def place(self, index: int) -> str:
        """Names a sentence, to lead an error message."""
        number = self.numbers[index]
        where = self.corpus.place(number) if self.corpus else self.name.capitalize()
        if self.values is not None:
            return where if self.corpus else f"{where}, sequence {number + 1}"
        text = self.texts[index] if self.texts else " ".join(self.words[index])
        return f"{where}, sentence {number + 1} ({shorten(text)})"

    def place_of_row(self, row: int) -> str:
        """Names the sentence that a row belongs to."""
        return self.place(int(self.row_numbers.rows[row]))

    def take(self, indices: Iterable[int], note: str | None = None) -> "Sentences":
        """Returns some of the sentences, with a note on why the others are left out."""
        chosen = list(indices)
        parts: dict[str, Any] = {
            name: [held[index] for index in chosen]
            for name in ("words", "numbers", "tags", "texts", "values", "starts")
            if (held := getattr(self, name)) is not None
        }
        return replace(self, **parts, notes=self.notes + ((note,) if note else ()))


def first_rows(sentences: Sentences, rows: int) -> Sentences:
    """Returns the first sentences, which have so many rows."""
    if rows >= sentences.tokens:
        return sentences
    return sentences.take(range(int(np.searchsorted(sentences.offsets, rows))))


def read_sentences(
    data: "Data | Sentences",
    model: Scorer | Vocabulary | None = None,
    *,
    rows: str | None = None,
    tags: Iterable[Sequence[str]] | None = None,
    texts: Iterable[str] | None = None,
    file_options: FileOptions | None = None,
    context: Context | None = None,
) -> Sentences:
    """Reads a corpus as sentences of words.

    Args:
        data: A file; or a list of texts, of lists of words, or of (steps, features) arrays.
        model: Its tokenizer cuts text that is not yet cut. With none, or with one that cuts
            words into pieces, white space does.
        rows: `chars` or `words` cuts such text into characters, or at white space, instead.
        tags: One for each word of each sentence.
        texts: Beside lists of words, each sentence as it was written, for a character model.
        file_options: How to read the file, where that cannot be worked out.
        context: The limits of the analysis that this is a part of.

    Raises:
        InputError: If the data cannot be read, or the tags or texts do not fit the words.
    """
    if isinstance(data, Sentences):
        return data
    if rows not in (None, "chars", "words"):
        raise InputError(f"--rows is {rows!r}. Use chars or words.")
    vocabulary = model.vocabulary if isinstance(model, Scorer) else model
    corpus = _corpus(data, model, vocabulary, file_options or FileOptions(), context)
    inputs: Sequence[Any] = corpus.inputs
    name, notes = str(corpus.path), corpus.notes
    found = Sentences(name, inputs, range(len(inputs)), corpus=corpus, notes=notes)
    if all(isinstance(one, str) for one in inputs):
        cut = _cutter(None if subword_tokenizer(vocabulary) else vocabulary, rows)
        found = replace(found, words=[cut(text) for text in inputs], texts=inputs)
        if isinstance(corpus, LabeledTexts) and all(len(words) == 1 for words in found.words):
            found = replace(found, tags=[(label,) for label in corpus.targets])
    elif all(isinstance(one, Tensor | np.ndarray) and one.ndim == 2 for one in inputs):
        found = _real(found, inputs)
    elif isinstance(corpus, TaggedSentences):
        found = replace(found, tags=corpus.targets)
    else:
        found = replace(found, words=[_words(one, at) for at, one in enumerate(inputs, 1)])
    if rows is not None and found.texts is None:
        raise InputError(f"{name}: it is already cut into rows. Leave out --rows.")
    if texts is not None:
        found = _with_texts(found, list(texts))
    if tags is not None:
        found = _with_tags(found, list(tags))
    is_whole = isinstance(data, str | os.PathLike) and rows is tags is texts is None
    if corpus.kind == "plain" and is_whole and isinstance(model, Scorer):
        lines = stream_lines(model, Path(corpus.path), file_options or FileOptions())
        found = _as_stream(corpus, model, lines) if lines else found
    if vocabulary is not None and not found.stream:
        found = _without_padding(found, vocabulary)
    if isinstance(model, Scorer) and model.info.mask_value is not None:
        found = _without_masked(found, model.info.mask_value)
    kept = [index for index, words in enumerate(found.words) if words]
    if not kept:
        raise InputError(f"{name}: there is no word in it. Give sentences like those of training.")
    if empty := len(found) - len(kept):
        return found.take(kept, f"Left out {plural(empty, 'empty input')}, with no word to read.")
    return found


def _without_padding(found: Sentences, vocabulary: Vocabulary) -> Sentences:
    """Leaves out a pad symbol that the model skips, since it has no activations."""
    pad = vocabulary.skipped
    if pad is None or vocabulary.why_refused or not any(pad in it for it in found.words):
        return found
    found = _only_rows(found, [[word != pad for word in words] for words in found.words])
    texts = found.texts and list(map(vocabulary.join, found.words))
    return replace(found, texts=texts, padding=pad)


def _without_masked(found: Sentences, mask_value: float) -> Sentences:
    """As `_without_padding`, for real values. The other steps keep their numbers."""
    if found.values is None:
        return found
    return _only_rows(found, [unmasked_steps(it, mask_value).tolist() for it in found.values])


def _only_rows(found: Sentences, kept: Sequence[list[bool]]) -> Sentences:
    def parts(sentences: Sequence[Words]) -> list[Words]:
        return list(map(tuple, map(compress, sentences, kept)))

    values = found.values and [it[rows] for it, rows in zip(found.values, kept, strict=True)]
    tags = found.tags and parts(found.tags)
    return replace(found, words=parts(found.words), tags=tags, values=values)


def _as_stream(corpus: Corpus, model: Scorer, texts: list[str]) -> Sentences:
    """Makes a sentence of each line of a stream, with its newline as a last word."""
    cut = _cutter(model.vocabulary, None)
    words = [line_tokens(text, cut) for text in texts]
    corpus = replace(corpus, inputs=texts, lines=range(1, len(texts) + 1))
    return Sentences(
        str(corpus.path),
        words,
        range(len(words)),
        texts=texts,
        corpus=corpus,
        stream=tuple(chain.from_iterable(words)),
        starts=offsets_of([len(it) for it in words[:-1]]).tolist(),
    )


def _one_file(path: Path) -> Path:
    if not path.is_dir() or has_class_folders(path):
        return path
    files = folder_entries(path)
    if len(files) != 1 or not files[0].is_file():
        raise InputError(f"{path}: this is a folder. Name one file in it with --data.")
    return files[0]


def _corpus(
    data: Data,
    model: Scorer | Vocabulary | None,
    vocabulary: Vocabulary | None,
    options: FileOptions,
    context: Context | None,
) -> Corpus:
    data = _one_file(Path(data)) if isinstance(data, str | os.PathLike) else data
    if isinstance(model, Scorer):
        return read_any_for(model, data, options, context)
    if vocabulary is not None:
        return read_any(data, options, alphabet=vocabulary, context=context)
    try:
        return read_any(data, options, is_own=lambda corpus: True, context=context)
    except MayBeTagged:  # With no model of labeled texts, blank lines end sentences.
        return read_any(data, options.replace(format="tagged"), context=context)


def _cutter(vocabulary: Vocabulary | None, rows: str | None) -> Callable[[str], Words]:
    if rows == "chars" or (rows is None and vocabulary and vocabulary.tokenizer == "chars"):
        return tuple
    if rows == "words" or vocabulary is None:
        return lambda text: tuple(text.split())
    tokenize = without_markers(vocabulary).vocabulary.tokenize

    def as_written(text: str) -> Words:
        tokens = tuple(tokenize(text))
        found = located(text, tokens)
        surface = tokens if found is None else tuple(text[a:b] for a, b in found.spans)
        # The surface form keeps its capitals, so long as it is still that one token.
        return tuple(
            word if word == token or tuple(tokenize(word)) == (token,) else token
            for word, token in zip(surface, tokens, strict=True)
        )

    return as_written


def _real(found: Sentences, inputs: Sequence[Any]) -> Sentences:
    values = [
        np.asarray(one.detach().cpu().float() if isinstance(one, Tensor) else one, np.float32)
        for one in inputs
    ]
    steps = tuple(str(step + 1) for step in range(max(map(len, values))))
    found = replace(found, words=[steps[: len(one)] for one in values], values=values)
    corpus = found.corpus
    if isinstance(corpus, RealSequences) and corpus.step_targets is not None:
        with suppress(InputError):  # Targets that are no whole numbers are no tags.
            marks, ends = written_labels(corpus), found.offsets.tolist()
            return replace(found, tags=[tuple(marks[a:b]) for a, b in pairwise(ends)])
    return found


def _words(sentence: Any, number: int) -> Words:
    words = tuple(sentence) if isinstance(sentence, Iterable) else (None,)
    if isinstance(sentence, str) or not all(isinstance(word, str) and word for word in words):
        raise InputError(
            f"Sentence {number} is {sentence!r:.60}. Give only texts, only lists of words, or "
            "only arrays of shape (steps, features)."
        )
    return tuple(map(str, words))


def _one_each(found: Sentences, given: Sequence[object], noun: str) -> None:
    if len(given) != len(found):
        raise InputError(
            f"{found.name}: there are {plural(len(found), 'sentence')}, and {noun} for "
            f"{len(given):,}. Give them for each sentence."
        )


def _with_texts(found: Sentences, texts: list[str]) -> Sentences:
    _one_each(found, texts, "texts")
    for index, (text, words) in enumerate(zip(texts, found.words, strict=True)):
        if located(text, words) is None:
            raise InputError(
                f"{found.place(index)}: its words are not all in its text, {shorten(text)}, in "
                "that order. Correct the words or the text."
            )
    return replace(found, texts=texts)


def _with_tags(found: Sentences, tags: list[Sequence[str]]) -> Sentences:
    _one_each(found, tags, "tags")
    marks = [tuple(map(str, one.split() if isinstance(one, str) else one)) for one in tags]
    for index, (words, own) in enumerate(zip(found.words, marks, strict=True)):
        if len(words) != len(own):
            raise InputError(
                f"{found.place(index)}: it has {plural(len(words), 'word')} and "
                f"{plural(len(own), 'tag')}. Give each word one tag."
            )
    return replace(found, tags=marks)
