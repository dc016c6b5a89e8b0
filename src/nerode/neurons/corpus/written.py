"""A sentence as it was written, and where each of its words lies in that text."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from nerode.base import Vocabulary
from nerode.data import Corpus, Surface, conllu_surfaces
from nerode.models import TokenizerFile

Span = tuple[int, int]


class Written(NamedTuple):
    """A text, and the start and end of each word in it. Fused words share a span."""

    text: str
    spans: Sequence[Span]


def subword_tokenizer(vocabulary: Vocabulary | None) -> TokenizerFile | None:
    """Returns a tokenizer whose pieces of a word depend on the text around it, if it has one."""
    custom = vocabulary and vocabulary.custom
    return custom if isinstance(custom, TokenizerFile) and custom.has_subwords else None


def joined(words: Sequence[str], gap: str) -> Written:
    """Writes words with the same gap between each two."""
    starts = accumulate((len(word) + len(gap) for word in words), initial=0)
    spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    return Written(gap.join(words), spans)


def located(text: str, words: Sequence[str]) -> Written | None:
    """Finds the words in order, whatever their case, or returns None if one is missing."""
    lowered, spans, at = _folded(text), [], 0
    same_length = len(lowered) == len(text)
    for word in words:
        start = lowered.find(_folded(word), at) if same_length else text.find(word, at)
        if start < 0:
            return None
        at = start + len(word)
        spans.append((start, at))
    return Written(text, spans)


def _folded(text: str) -> str:
    """Lower-cases text, with one sigma wherever in a word it stands."""
    return text.lower().replace(
        "\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}"
    )


def conllu_texts(corpus: Corpus, numbers: Sequence[int]) -> list[Written] | None:
    """Returns these sentences of a CoNLL-U file, or None if its words are not its forms."""
    if (surfaces := conllu_surfaces(corpus, numbers)) is None:
        return None
    return [_spanned(it, corpus.inputs[at]) for it, at in zip(surfaces, numbers, strict=True)]


def _spanned(surface: Surface, words: Sequence[str]) -> Written:
    """Uses the `# text` comment if it holds the tokens, and otherwise SpaceAfter."""
    tokens = surface.tokens
    forms = [form for form, _, _ in tokens]
    rebuilt = "".join(form + " " * spaced for form, _, spaced in tokens).removesuffix(" ")
    whole = located(surface.text or rebuilt, forms) or located(rebuilt, forms)
    assert whole is not None
    spans: list[Span] = []
    for (form, count, _), (start, end) in zip(tokens, whole.spans, strict=True):
        own = words[len(spans) : len(spans) + count]
        if "".join(own) == form:  # As in do + n't, and unlike de + le, which are written du.
            spans += pairwise(accumulate(map(len, own), initial=start))
        else:
            spans += [(start, end)] * len(own)
    return Written(whole.text, spans)
