"""Start and end tokens that a user's tokenizer adds to every text, and that are no words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nerode.base.vocabulary import Vocabulary


class Unmarked(NamedTuple):
    """A vocabulary whose tokenizer adds nothing, and the ids to feed around a whole sentence.

    Attributes:
        pad: The id with which the tokenizer also fills each text up to `length`, if it does.
        pads_first: Whether that padding comes before the start token.
    """

    vocabulary: Vocabulary
    lead: Sequence[int] = ()
    trail: Sequence[int] = ()
    pad: int | None = None
    length: int = 0
    pads_first: bool = False

    def words_in(self, ids: list[int]) -> list[int]:
        """Returns the positions that hold neither a marker nor padding."""
        inner = _unpadded(ids, self.pad, self.pads_first)
        first, end = inner.start + len(self.lead), inner.stop - len(self.trail)
        is_marked = ids[inner.start : first] + ids[end : inner.stop] == [*self.lead, *self.trail]
        within = range(first, end) if is_marked else range(len(ids))
        padding = self.vocabulary.ids.get(self.vocabulary.padding or "")
        return [at for at in within if ids[at] != padding]

    def around(self, count: int) -> tuple[list[int], list[int]]:
        """Returns the ids that the tokenizer puts before and after so many of a text's own."""
        missing = self.length - len(self.lead) - count - len(self.trail)
        padding = [] if self.pad is None else [self.pad] * missing
        if self.pads_first:
            return [*padding, *self.lead], [*self.trail]
        return [*self.lead], [*self.trail, *padding]


def without_markers(vocabulary: Vocabulary) -> Unmarked:
    """Takes what the tokenizer makes of the empty text, less padding, to be its markers."""
    if (custom := vocabulary.custom) is None:
        return Unmarked(vocabulary)
    try:
        empty = list(custom(""))
        if not empty or not {*empty} <= {*vocabulary.ids, vocabulary.skipped}:
            return Unmarked(vocabulary)
        full = list(custom(next(it for it in reversed(vocabulary.symbols) if it not in empty)))
    except Exception:  # The user's tokenizer need not accept either text.
        return Unmarked(vocabulary)
    # At a fixed length, the token that makes room for a word is the padding.
    pad = next(iter(Counter(empty) - Counter(full)), None) if len(full) == len(empty) else None
    pads_first = pad is not None and full[0] == pad != full[-1]

    def unpadded(tokens: list[str]) -> list[str]:
        return [tokens[at] for at in _unpadded(tokens, pad, pads_first)]

    marks, sample = unpadded(empty), unpadded(full)
    if not marks or not all(mark in vocabulary.ids for mark in marks):
        return Unmarked(vocabulary)
    for lead in range(len(marks) + 1):
        trail = len(marks) - lead
        if len(sample) > len(marks) and sample[:lead] + sample[len(sample) - trail :] == marks:
            break
    else:
        return Unmarked(vocabulary)

    def inner(text: str) -> Sequence[str]:
        tokens = unpadded(list(custom(text)))
        return tokens[lead : len(tokens) - trail]

    ids, bare = [vocabulary.ids[mark] for mark in marks], replace(vocabulary, custom=inner)
    return Unmarked(
        bare, ids[:lead], ids[lead:], vocabulary.ids.get(pad or ""), len(empty), pads_first
    )


def _unpadded(items: Sequence[object], pad: object, pads_first: bool) -> range:
    """Returns the positions that are left without the padding at one end."""
    own = [at for at, item in enumerate(items) if item != pad]
    if not own:
        return range(0)
    return range(own[0], len(items)) if pads_first else range(own[-1] + 1)
