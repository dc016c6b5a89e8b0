"""Checking what a reader found, and making a corpus of it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

from nerode.base import Word, plural, preview
from nerode.data.corpus import LabeledTexts, ParallelTexts, PlainText, TaggedSentences
from nerode.data.readers.cells import label_text
from nerode.data.readers.names import MISSING
from nerode.data.readers.source import DataSource, shorten

# The name of a numbered class, such as 3 or 1.2.4. Unlike a quantity, it has no comma or unit.
_NUMBERED = re.compile(r"[+-]*\.*\d[\d.]*([eE][+-]\d+)?")


def labeled(
    source: DataSource, texts: Sequence[Word], labels: Sequence[str], lines: Sequence[int]
) -> LabeledTexts:
    """Returns labeled texts."""
    labels = checked_labels(source, labels, lines)
    _check_empty(source, texts, lines, "text")
    summary = f"Read {plural(len(texts), 'labeled text')} with {label_counts(labels)}"
    return source.finish(
        LabeledTexts, summary, inputs=source.compose(texts), targets=labels, lines=lines
    )


def label_counts(labels: Sequence[str]) -> str:
    """Ends a sentence with how often each label occurs."""
    counts = Counter(labels)
    shown = ", ".join(f"{shorten(label)} ({counts[label]:,})" for label in sorted(counts)[:8])
    return f"{plural(len(counts), 'label')}: {shown}{', ...' if len(counts) > 8 else '.'}"


def checked_labels(
    source: DataSource, labels: Sequence[str], lines: Sequence[int]
) -> Sequence[str]:
    """Refuses labels that are missing or spelled two ways."""
    labels = source.compose([label.strip() for label in labels])
    counts = Counter(labels)
    if "" in counts:
        raise source.error(
            lines[labels.index("")],
            "the label is empty. Fill it in, remove the row, or pass --label-column. If these are "
            "outputs for a transducer, pass --format parallel.",
        )
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        usual = spellings.setdefault(_plain_spelling(label), label)
        if usual != label and usual.lower() == label.lower() in ("true", "false"):
            source.note(f"Read the label {label!r} as {usual!r}.")
            labels = [usual if it == label else it for it in labels]
            counts[usual] += counts.pop(label)
        elif usual != label:
            raise source.error(
                lines[labels.index(label)],
                f"the label {shorten(label)} is spelled {shorten(usual)} elsewhere. Spell each "
                "class one way, or give classes that differ clearly different names.",
            )
    if source.options.format is None and source.like.format is None:
        _refuse_odd_labels(source, labels, lines)
    _note_rare(source, counts, "label", lambda label: lines[labels.index(label)])
    return _respelled(labels)


def _respelled(labels: Sequence[str]) -> list[str]:
    usual = {label: label_text(label) for label in set(labels)}
    return [usual[label] for label in labels]


def _note_rare(
    source: DataSource, counts: Counter[str], noun: str, line_of: Callable[[str], int]
) -> None:
    rare = [name for name, count in counts.items() if count == 1]
    if 0 < len(rare) < len(counts):
        source.note(
            f"Kept {plural(len(rare), noun)} seen only once, the first at {source.unit} "
            f"{line_of(rare[0])}: {preview(name[:40] for name in rare)}."
        )


def _refuse_odd_labels(source: DataSource, labels: Sequence[str], lines: Sequence[int]) -> None:
    """Stops at what stands for a missing value, or at a lone word, among numbered classes."""
    words = Counter(label for label in labels if not _NUMBERED.fullmatch(label))
    for word, count in words.items():
        if 4 * words.total() <= len(labels) and (count == 1 or word.casefold() in MISSING):
            raise source.error(
                lines[labels.index(word)],
                f"the label is {shorten(word)}, where the others are numbers. Correct or remove "
                "the row, or pass --format labelled to keep it as a class.",
            )


def _plain_spelling(label: str) -> str:
    label = label_text(unicodedata.normalize("NFKC", label))
    # Single letters, as in a and A, are symbols and not spellings of a word.
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def _check_empty(
    source: DataSource, texts: Sequence[Word], lines: Sequence[int], role: str
) -> None:
    empty = [line for text, line in zip(texts, lines, strict=True) if not text]
    if empty and len(empty) == len(texts) > 1:
        raise source.error(None, f"every {role} is empty. Check the file, or pass --{role}-column.")
    if empty:
        source.note(
            f"Kept {plural(len(empty), f'empty {role}')} as the empty string, "
            f"the first at {source.unit} {empty[0]}."
        )


def parallel(
    source: DataSource, texts: Sequence[Word], targets: Sequence[Word], lines: Sequence[int]
) -> ParallelTexts:
    """Returns pairs of texts."""
    _check_empty(source, texts, lines, "text")
    _check_empty(source, targets, lines, "label")
    summary = (
        f"Read {plural(len(texts), 'pair')} of texts, with {len(set(texts)):,} distinct inputs."
    )
    if source.options.format is None:
        summary += " If the targets are classes, pass --format labelled."
    inputs, targets = source.compose(texts), source.compose(targets)
    return source.finish(ParallelTexts, summary, inputs=inputs, targets=targets, lines=lines)


def tagged(
    source: DataSource,
    tokens: Sequence[Sequence[str]],
    tags: Sequence[Sequence[str]],
    lines: Sequence[int],
) -> TaggedSentences:
    """Returns tagged sentences, having refused any without exactly one tag a token."""
    for number, (words, marks, line) in enumerate(zip(tokens, tags, lines, strict=True), 1):
        if len(words) != len(marks):
            raise source.error(
                line,
                f"sentence {number}, {shorten(' '.join(words))}, has {plural(len(words), 'word')} "
                f"and {plural(len(marks), 'tag')}. Give each word one tag.",
            )
        if "" in words or "" in marks:
            raise source.error(line, f"sentence {number} has an empty word or tag. Fill it in.")
    inputs = [tuple(source.compose(words)) for words in tokens]
    targets = [tuple(map(label_text, source.compose(marks))) for marks in tags]
    counts = Counter(chain.from_iterable(targets))
    placed = zip(targets, lines, strict=True)
    _note_rare(source, counts, "tag", lambda tag: next(at for marks, at in placed if tag in marks))
    summary = (
        f"Read {plural(len(inputs), 'tagged sentence')}: {plural(counts.total(), 'word')}, "
        f"{plural(len(counts), 'tag')}."
    )
    return source.finish(TaggedSentences, summary, inputs=inputs, targets=targets, lines=lines)


def unlabeled(source: DataSource, texts: Sequence[Word], lines: Sequence[int]) -> PlainText:
    """Returns texts without targets, exactly as given."""
    if spaced := sum(isinstance(text, str) and text.endswith((" ", "\t")) for text in texts):
        source.note(f"Kept the spaces that end {plural(spaced, 'line')}.")
    summary = f"Read {plural(len(texts), source.unit)} of plain text, without labels."
    if texts and not isinstance(texts[0], str):
        summary = f"Read {plural(len(texts), 'string')} of symbols, without labels."
    return source.finish(PlainText, summary, inputs=texts, lines=lines)
