"""Strings and search limits, as the pages of the workflows write them."""

from collections.abc import Sequence

from nerode.report._symbols import compact, spell
from nerode.report._wording import shortened

_LONGEST_PLAIN = 40


def quoted(word: Sequence[str], alphabet: Sequence[str], most: int = 80) -> str:
    """Writes a string for a sentence or a table, with its repeats as powers if it is long."""
    text = spell(word, alphabet) if word else "the empty string"
    if len(text) > _LONGEST_PLAIN:
        text = compact(word, alphabet) or text
    return shortened(text, most)


def coverage(checked_up_to: int | None, longest: int, tested: int) -> str:
    """Says how far a search looked."""
    whole = "No length was" if checked_up_to is None else f"Lengths up to {checked_up_to} were"
    return (
        f"{whole} covered in full, and at least {tested:,} strings of up to {longest:,} symbols "
        "were tested. That proves nothing of the others."
    )
