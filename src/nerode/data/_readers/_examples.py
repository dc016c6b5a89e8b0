"""Checking what a reader found, and making a corpus of it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from nerode.data._corpus import LabelledTexts, ParallelTexts, PlainText, TaggedSentences
from nerode.data._readers._source import Source, counted, shorten
from nerode.storage._errors import preview

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)\.0+")


def labelled(
    source: Source, texts: Sequence[str], labels: Sequence[str], lines: Sequence[int]
) -> LabelledTexts:
    """Returns labelled texts, having refused labels that are missing or spelled two ways."""
    labels = source.compose([label.strip() for label in labels])
    counts = Counter(labels)
    if "" in counts:
        raise source.error(
            lines[labels.index("")],
            "the label is empty. Fill it in, remove the row, or pass --label-column.",
        )
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        usual = spellings.setdefault(_plain_spelling(label), label)
        if usual != label:
            raise source.error(
                lines[labels.index(label)],
                f"the label {shorten(label)} is spelled {shorten(usual)} elsewhere. Spell each "
                "class one way, or give classes that differ clearly different names.",
            )
    if labels and texts[-1].casefold() in ("total", "sum") and counts[labels[-1]] == 1:
        raise source.error(lines[-1], "this looks like a row of totals. Remove it.")
    rare = [label for label, count in counts.items() if count == 1]
    if 0 < len(rare) < len(counts):
        source.note(
            f"Kept {counted(len(rare), 'label')} seen only once, the first at line "
            f"{lines[labels.index(rare[0])]}: {preview(label[:40] for label in rare)}."
        )
    _check_texts(source, texts, lines)
    shown = [f"{shorten(label)} ({counts[label]:,})" for label in sorted(counts)[:8]]
    summary = (
        f"Read {counted(len(texts), 'labelled text')} with {counted(len(counts), 'label')}: "
        f"{', '.join(shown)}{', ...' if len(counts) > 8 else '.'}"
    )
    return source.finish(
        LabelledTexts, summary, inputs=source.compose(texts), targets=labels, lines=lines
    )


def _plain_spelling(label: str) -> str:
    label = unicodedata.normalize("NFKC", label)
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    # Single letters, as in a and A, are symbols and not spellings of a word.
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def _check_texts(source: Source, texts: Sequence[str], lines: Sequence[int]) -> None:
    empty = [line for text, line in zip(texts, lines, strict=True) if not text]
    if empty and len(empty) == len(texts) > 1:
        raise source.error(None, "every text is empty. Check the file, or pass --text-column.")
    if empty:
        source.note(
            f"Kept {counted(len(empty), 'empty text')} as the empty string, "
            f"the first at line {empty[0]}."
        )


def parallel(
    source: Source, texts: Sequence[str], targets: Sequence[str], lines: Sequence[int]
) -> ParallelTexts:
    """Returns pairs of texts."""
    _check_texts(source, texts, lines)
    if empty := sum(not target for target in targets):
        source.note(f"Kept {counted(empty, 'empty target')} as the empty string.")
    summary = (
        f"Read {counted(len(texts), 'pair')} of texts, with {len(set(texts)):,} distinct inputs. "
        "If the targets are classes, pass --format labelled."
    )
    inputs, targets = source.compose(texts), source.compose(targets)
    return source.finish(ParallelTexts, summary, inputs=inputs, targets=targets, lines=lines)


def tagged(
    source: Source,
    tokens: Sequence[Sequence[str]],
    tags: Sequence[Sequence[str]],
    lines: Sequence[int],
) -> TaggedSentences:
    """Returns tagged sentences, having refused any without exactly one tag a token."""
    for number, (words, marks, line) in enumerate(zip(tokens, tags, lines, strict=True), 1):
        if len(words) != len(marks):
            raise source.error(
                line,
                f"sentence {number}, {shorten(' '.join(words))}, has {counted(len(words), 'word')} "
                f"and {counted(len(marks), 'tag')}. Give each word one tag.",
            )
        if "" in words or "" in marks:
            raise source.error(line, f"sentence {number} has an empty word or tag. Fill it in.")
    inputs = [tuple(source.compose(words)) for words in tokens]
    targets = [tuple(source.compose(marks)) for marks in tags]
    counts = Counter(chain.from_iterable(targets))
    summary = (
        f"Read {counted(len(inputs), 'tagged sentence')}: {counted(counts.total(), 'word')}, "
        f"{counted(len(counts), 'tag')}."
    )
    return source.finish(TaggedSentences, summary, inputs=inputs, targets=targets, lines=lines)


def unlabelled(source: Source, texts: Sequence[str], lines: Sequence[int]) -> PlainText:
    """Returns texts without targets, exactly as given."""
    summary = f"Read {counted(len(texts), 'line')} of plain text, without labels."
    return source.finish(PlainText, summary, inputs=texts, lines=lines)
