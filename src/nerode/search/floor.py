"""The floor, or required work: how much a search must do before finding nothing counts as a pass.

It is counted in strings and lengths, never in seconds, so a busy machine cannot lower it.
"""

from dataclasses import dataclass

from nerode.core import Symbols
from nerode.search.guide import plain_pumps
from nerode.search.oracle import Oracle


@dataclass(frozen=True)
class SearchWork:
    """An amount of search.

    Attributes:
        queries: Strings compared, counting prefixes and repeats.
        checked_up_to: Every string up to this length was compared. It is -1 if none was.
        pumped: How many of the shortest patterns `u v v v ...` were followed to the full length.
    """

    queries: int
    checked_up_to: int
    pumped: int


@dataclass(frozen=True)
class Floor:
    """The work that a check requires, and the work that was done.

    Attributes:
        reached: Whether finding no error is a pass: all was done, and every string had an answer.
        length: The length of the pumped strings.
        unanswered: How many tested strings had no answer, as their output was NaN or infinite.
    """

    reached: bool
    required: SearchWork
    done: SearchWork
    length: int
    unanswered: int = 0

    @property
    def sufficient_queries(self) -> int:
        """A limit on queries that leaves room for the floor, after learning and measuring."""
        return _QUERIES_PER_COMPARISON * self.required.queries

    def shortfall(self) -> str:
        """Says in a sentence what was missing, or returns "" if nothing was."""
        done, required, missing = self.done, self.required, []
        if done.queries < required.queries:
            missing.append(f"{required.queries:,} strings compared (it did {done.queries:,})")
        if done.checked_up_to < required.checked_up_to:
            got = f"it got to {done.checked_up_to}" if done.checked_up_to >= 0 else "it did none"
            missing.append(f"every string up to length {required.checked_up_to} ({got})")
        if done.pumped < required.pumped:
            missing.append(
                f"{required.pumped:,} repeating strings of length {self.length:,} "
                f"(it did {done.pumped:,})"
            )
        if self.unanswered:
            missing.append(f"an answer to every string ({self.unanswered:,} gave NaN or infinity)")
        return "" if self.reached else f"A pass needs {'; '.join(missing)}."


# For a model that can be stepped, then for a black box, which pays a whole pass for each prefix:
# the strings compared, the most strings of the longest length checked in full, and the patterns.
# Trained networks that look perfect mostly fail by drifting along a loop, which the patterns show.
_STEPPED, _BLACK_BOX = (1_000_000, 1 << 16, 512), (20_000, 1 << 10, 64)
_QUERIES_PER_COMPARISON = 10


def required_work(oracle: Oracle) -> SearchWork:
    """Returns the floor for a model. A wider alphabet is checked in full to a shorter length."""
    queries, most, _ = _STEPPED if oracle.steps else _BLACK_BOX
    length = 0
    while length < oracle.longest and oracle.symbols ** (length + 1) <= most:
        length += 1
    return SearchWork(queries, length, len(required_pumps(oracle)))


def required_pumps(oracle: Oracle) -> Symbols:
    """Returns the repeating strings that the floor asks for."""
    return plain_pumps(oracle.symbols, oracle.longest, pump_count(oracle))


def pump_count(oracle: Oracle) -> int:
    """Returns the `most` with which `plain_pumps` covers the floor's."""
    return (_STEPPED if oracle.steps else _BLACK_BOX)[2]


def floor_of(oracle: Oracle, done: SearchWork, unanswered: int) -> Floor:
    """Compares the work done with the floor. Having checked every string is always enough."""
    required = required_work(oracle)
    enough = done.checked_up_to >= oracle.longest or (
        done.queries >= required.queries
        and done.checked_up_to >= required.checked_up_to
        and done.pumped >= required.pumped
    )
    return Floor(enough and not unanswered, required, done, oracle.longest, unanswered)
