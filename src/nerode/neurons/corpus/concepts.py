"""What the neurons are asked about: one tag for each word."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from conllu.parser import DEFAULT_FIELDS

from nerode.automata import (
    DFA,
    PDFA,
    Mealy,
    Moore,
    has_automaton_suffix,
    load_automaton,
    state_path,
)
from nerode.base import (
    RESULT_FILE,
    Context,
    Indices,
    InputError,
    natural_order,
    preview,
    result_file,
)
from nerode.core import Scorer
from nerode.data import (
    FileOptions,
    LabeledTexts,
    RealSequences,
    TaggedSentences,
    conllu_features,
    read_corpus,
)
from nerode.neurons.corpus.sentences import Data, Sentences, read_sentences

Stateful = DFA | Moore | Mealy | PDFA
Tag = str | os.PathLike[str] | Stateful | None

MAX_TAGS = 5000
_ALIASES = {"pos": "upos", "morph": "feats", "morphology": "feats"}
_USUAL_NAMES = ("pos", "upos", "sem", "semtag", "semtags", "ner")
_EXACT_POSITIONS = 10
_FIFTHS = ("1st fifth", "2nd fifth", "3rd fifth", "4th fifth", "5th fifth")
_ALWAYS = "re:PATTERN, position, relative-position or state:AUTOMATON"


@dataclass(frozen=True, eq=False)
class Concept:
    """A tag for each word. Every tag is kept, however rare.

    Attributes:
        name: What the tags are.
        tags: Their names.
        ids: For each row, an index into `tags`.
    """

    name: str
    tags: tuple[str, ...]
    ids: Indices = field(repr=False)

    @classmethod
    def of(cls, name: str, marks: Iterable[str]) -> "Concept":
        """Numbers the tags of all the words, in sorted order with numbers by size."""
        listed = list(marks)
        tags = sorted(set(listed), key=natural_order)
        number = {tag: index for index, tag in enumerate(tags)}
        return cls(name, tuple(tags), np.fromiter(map(number.get, listed), np.int64, len(listed)))

    def first(self, words: int) -> "Concept":
        """Keeps the first words, and only the tags that they have."""
        return _present(self.name, self.tags, self.ids[:words])


def concept(
    sentences: Sentences, tag: Tag = None, file_options: FileOptions | None = None
) -> Concept:
    """Tags each word.

    Args:
        sentences: From `read_sentences`, or the `sentences` of some activations.
        tag: None for the data's own tags. In CoNLL-U, `pos`, `morph`, a column, or a feature such
            as `Number`; in other tagged files, a column. For any data, `re:PATTERN`, `position`,
            `relative-position`, or `state:` and an automaton's file or an extraction's folder; or
            the automaton itself. `label` gives each word the label of its sentence.
        file_options: Those that the file was read with.

    Raises:
        InputError: If the data lack this concept, or it gives every word the same tag.
    """
    found = _concept(sentences, tag, file_options or FileOptions())
    if len(found.tags) < 2:
        hint = " A pattern without ^ or $ must match a whole word." * found.name.startswith("re:")
        raise InputError(
            f"{sentences.name}: by {found.name!r}, every word is {found.tags[0]!r}, so there is "
            f"nothing to tell apart.{hint} Choose another --tag."
        )
    if len(found.tags) > MAX_TAGS:
        raise InputError(
            f"{sentences.name}: {found.name!r} has {len(found.tags):,} tags, past the limit of "
            f"{MAX_TAGS:,}. Choose a coarser --tag."
        )
    return found


def read_for_tag(
    data: Data | Sentences,
    model: Scorer | None,
    tag: Tag,
    rows: str | None,
    options: FileOptions,
    context: Context | None = None,
) -> Sentences:
    """Reads the data. Where it has several columns of tags, `tag` settles which."""
    columns = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    if isinstance(tag, str) and tag in columns:  # Unlike a file, a frame is not read again later.
        options = options.replace(label_column=tag)
    try:
        return read_sentences(data, model, rows=rows, file_options=options, context=context)
    except InputError:
        if isinstance(tag, str) and options.label_column is None:
            with suppress(InputError):
                named = options.replace(label_column=tag)
                return read_sentences(data, model, rows=rows, file_options=named, context=context)
        raise


def _concept(sentences: Sentences, tag: Tag, options: FileOptions) -> Concept:
    if tag is None:
        if sentences.tags is None:
            raise InputError(f"{sentences.name}: it has no tags. Pass --tag with {_ALWAYS}.")
        column = sentences.corpus and sentences.corpus.choices.label_column
        name = column if column and not column.isdecimal() else "tag"
        return Concept.of(name, chain.from_iterable(sentences.tags))
    if not isinstance(tag, str):
        return _states(sentences, Path(tag) if isinstance(tag, os.PathLike) else tag)
    kind, colon, rest = tag.partition(":")
    if colon and kind == "re":
        return _matches(sentences, rest)
    if colon and kind in ("state", "states"):
        return _states(sentences, Path(rest))
    if tag in ("position", "relative-position"):
        return _positions(sentences, tag)
    corpus = sentences.corpus
    labels = corpus.targets if isinstance(corpus, LabeledTexts) else None
    labels = corpus.labels if isinstance(corpus, RealSequences) else labels
    if tag == "label" and labels is not None:
        pairs = zip(sentences.numbers, sentences.words, strict=True)
        return Concept.of(tag, (labels[number] for number, words in pairs for _ in words))
    is_path = Path(tag).name != tag or has_automaton_suffix(Path(tag))
    # A folder that happens to be called pos must not hide the file's own tags.
    if is_path or (sentences.tags is None and os.path.isfile(Path(tag) / RESULT_FILE)):  # noqa: PTH113
        return _states(sentences, Path(tag))
    if tag in ("tag", "tags", "label") and sentences.tags is not None:
        return _concept(sentences, None, options)
    if isinstance(corpus, TaggedSentences):
        return _column(sentences, corpus, tag, options)
    if corpus and sentences.tags and tag in (corpus.choices.label_column, *_USUAL_NAMES):
        return _concept(sentences, None, options)  # Each of its labeled texts is one word.
    raise InputError(
        f"{sentences.name}: it has no tags for its words, so there is no concept {tag!r}. Give a "
        f"CoNLL-U or token-and-tag file, or pass --tag with {'label, ' * bool(labels)}{_ALWAYS}."
    )


def _column(
    sentences: Sentences, corpus: TaggedSentences, tag: str, options: FileOptions
) -> Concept:
    column = tag
    if corpus.choices.format == "conllu":
        column = _ALIASES.get(tag.lower(), tag)
        if column.lower() not in DEFAULT_FIELDS and not column.isdecimal():
            return _feature(sentences, _column(sentences, corpus, "feats", options), tag)
    elif tag.lower() in _USUAL_NAMES and corpus.choices.label_column in ("2", None):
        return _concept(sentences, None, options)  # Its one column of tags has no name.
    if column != corpus.choices.label_column:
        try:
            again = read_corpus(
                corpus.path, options.replace(label_column=column).over(corpus.choices)
            )
        except InputError as error:
            message = str(error).replace("--label-column", "--tag")
            raise InputError(f"{message} Without --tag, the file's own tags are used.") from None
        assert isinstance(again, TaggedSentences)
        corpus = again
    pairs = chain.from_iterable(
        zip(corpus.inputs[at], corpus.targets[at], strict=True) for at in sentences.numbers
    )
    return Concept.of(column, (mark for word, mark in pairs if word != sentences.padding))


def _feature(sentences: Sentences, morphology: Concept, tag: str) -> Concept:
    """One morphological feature. A word that lacks it has the tag `_`, as in the file."""
    wanted = re.sub(r"^feat(s|ure)?[.:=]", "", tag, flags=re.IGNORECASE).lower()
    bundles = [conllu_features(bundle) for bundle in morphology.tags]
    known = sorted({name for bundle in bundles for name in bundle})
    name = next((name for name in known if name.lower() == wanted), None)
    if name is None:
        raise InputError(
            f"{sentences.name}: there is no concept {tag!r}. Use pos, morph, a column such as "
            f"deprel, a feature ({preview(known, 30)}), {_ALWAYS}."
        )
    values = Concept.of(name, (bundle.get(name, "_") for bundle in bundles))
    return replace(values, ids=values.ids[morphology.ids])


def _matches(sentences: Sentences, pattern: str) -> Concept:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise InputError(
            f"{pattern!r} is not a regular expression ({error}). Correct it."
        ) from None
    hits = np.zeros(sentences.tokens, bool)
    if sentences.are_characters:
        for start, text in zip(sentences.offsets, sentences.texts or (), strict=False):
            for match in compiled.finditer(text):
                hits[start + match.start() : start + match.end()] = True
    else:
        anchored = pattern.startswith("^") or pattern.endswith("$")
        test = compiled.search if anchored else compiled.fullmatch
        hits[:] = [bool(test(word)) for word in chain.from_iterable(sentences.words)]
    return _present(f"re:{pattern}", ("no match", "match"), hits.astype(np.int64))


def _positions(sentences: Sentences, name: str) -> Concept:
    numbers = sentences.row_numbers
    position = numbers.positions
    if name == "relative-position":
        return _present(name, _FIFTHS, len(_FIFTHS) * position // numbers.lengths[numbers.rows])
    # Far positions share a tag, or each would be too rare to learn.
    starts = [*range(_EXACT_POSITIONS), *(_EXACT_POSITIONS * 2**power for power in range(32))]
    names = [str(a + 1) if a < _EXACT_POSITIONS else f"{a + 1}-{2 * a}" for a in starts]
    return _present(name, names, np.searchsorted(starts, position, side="right") - 1)


def _states(sentences: Sentences, given: Stateful | Path) -> Concept:
    """The state after each word. An automaton over characters spells the words out."""
    machine: object = given
    if isinstance(given, Path):
        machine = load_automaton(result_file(given))
    if not isinstance(machine, Stateful):
        raise InputError(
            f"{given}: only an automaton that is in one state at a time gives tags, and this is a "
            f"{type(machine).__name__}. Use a DFA, a Moore or Mealy machine, or a PDFA."
        )
    tokenizer, read = machine.vocabulary.tokenizer, machine.ids
    # A word is cut again only where it may be several symbols, or be spelled otherwise.
    ids_of = cache(lambda word: read(word if tokenizer in ("chars", "text") else [word]))
    spaced = tokenizer == "chars" and " " in machine.alphabet
    gap = " " * (spaced and not sentences.are_characters)
    table, states = np.asarray(machine.transitions).tolist(), []
    for index, words in enumerate(sentences.words):
        state = machine.initial
        for at, word in enumerate(words):
            try:
                symbols = ids_of(gap + word if at else word)
            except InputError as error:
                raise InputError(
                    f"{sentences.place(index)}: the automaton cannot read {word!r}. {error}"
                ) from None
            state = state_path(table, symbols, state)[-1]
            states.append(state)
    return _present("state", [f"state {state}" for state in range(len(table))], np.array(states))


def _present(name: str, tags: Sequence[str], ids: Indices) -> Concept:
    """Keeps the tags that occur, in the order given."""
    used, renumbered = np.unique(ids, return_inverse=True)
    return Concept(name, tuple(tags[index] for index in used), renumbered.astype(np.int64))
