"""A transduction: the right output for every input, and inputs to train and test on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nerode.automata import check_sizes
from nerode.base import InputError, is_characters

Symbols = Sequence[str]
"""An input or output: a string where every symbol is one character, and else a tuple."""

Alignment = NDArray[np.bool_]
"""Shape (output length, input length): where each output symbol may be copied from."""

TransducerClass = Literal["rational", "regular", "polyregular"]
LanguageClass = Literal["regular", "deterministic context-free", "context-sensitive"]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Inputs, each with its right output. Neither holds start or end symbols."""

    sources: Sequence[Symbols] = field(repr=False)
    targets: Sequence[Symbols] = field(repr=False)

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def longest(self) -> tuple[int, int]:
        """The lengths of the longest input and of the longest output."""
        return max(map(len, self.sources), default=0), max(map(len, self.targets), default=0)

    def rows_by_source(self) -> list[list[int]]:
        """Groups the rows that have the same input."""
        rows: dict[Symbols, list[int]] = {}
        for row, source in enumerate(self.sources):
            rows.setdefault(source if isinstance(source, str) else tuple(source), []).append(row)
        return list(rows.values())

    def variants(self) -> list[list[int]]:
        """Groups the rows of each input that has several targets, of which any one is right."""
        groups, targets = self.rows_by_source(), self.targets
        return [rows for rows in groups if any(targets[it] != targets[rows[0]] for it in rows)]

    def take(self, rows: Sequence[int]) -> "Pairs":
        """Returns the pairs at these places."""
        return Pairs([self.sources[row] for row in rows], [self.targets[row] for row in rows])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Transduction:
    """A function from strings to strings.

    Attributes:
        name: What commands and reports call it.
        description: What it outputs, as a phrase.
        alphabet: The symbols of inputs.
        target_alphabet: The symbols of outputs. None for a user's function, where only its
            outputs tell.
        rule: Gives the output, or None for a string that is not a well-formed input.
        sampler: Draws one well-formed input of a length. None where every string is an input, and
            all are equally likely.
        has_length: Whether there are inputs of a length.
        aligner: Gives the true alignment, where outputs are copied from the input.
        transducer_class: The smallest of three classes that holds it: `rational` (a one-way
            finite transducer), `regular` (a two-way one) or `polyregular` (one with pebbles).
        pair_language: The smallest class that holds the language of the strings `input#output`.
        level: Where Delétang et al. place it in the Chomsky hierarchy, for their tasks.
        output_length: For their tasks, how many outputs are read for an input of a length.
        terminated: For their tasks, whether outputs vary in length. If so, the end symbol is the
            terminator: it is scored, and the padding from there to `output_length` is not. If
            not, outputs have exactly `output_length` symbols, and no end symbol is scored.
    """

    name: str
    description: str
    alphabet: tuple[str, ...]
    target_alphabet: tuple[str, ...] | None
    rule: Callable[[Any], Symbols | None]
    sampler: Callable[[int, np.random.Generator], str] | None = None
    has_length: Callable[[int], bool] = lambda length: length >= 1
    aligner: Callable[[Any], Alignment] | None = None
    transducer_class: TransducerClass | None = None
    pair_language: LanguageClass | None = None
    level: LanguageClass | None = None
    output_length: Callable[[int], int] | None = None
    terminated: bool = False

    def __repr__(self) -> str:
        return f"<Transduction {self.name}>"

    def __call__(self, source: Symbols) -> Symbols:
        """Returns the right output, and refuses a string that is not an input of this task."""
        target = self.rule(self.spell(source)) if self._symbols.issuperset(source) else None
        if target is None:
            raise InputError(f"{source!r:.80} is not a well-formed input of {self.name}.")
        return target

    def spell(self, symbols: Symbols) -> Symbols:
        """Writes an input in the form that `rule` and `aligner` take."""
        return "".join(symbols) if self._characters else tuple(symbols)

    def lengths(self, shortest: int, longest: int) -> list[int]:
        """Lists the lengths in this range, both ends included, at which there are inputs."""
        return [length for length in range(shortest, longest + 1) if self.has_length(length)]

    def draw(self, length: int, count: int, rng: np.random.Generator) -> list[Symbols]:
        """Draws inputs of one length independently, so that they may repeat."""
        check_sizes(length, count)
        if not self.has_length(length):
            raise InputError(f"{self.name} has no inputs of length {length}. Choose another.")
        if self.sampler is not None:
            return [self.sampler(length, rng) for _ in range(count)]
        ids = rng.integers(len(self.alphabet), size=(count, length))
        return [self.spell(row) for row in np.array(self.alphabet, object)[ids].tolist()]

    def pairs(self, sources: Sequence[Symbols]) -> Pairs:
        """Gives each input its right output."""
        return Pairs(sources, [self(source) for source in sources])

    def sample(self, length: int, count: int, rng: np.random.Generator) -> Pairs:
        """Draws inputs of one length, with their outputs."""
        return self.pairs(self.draw(length, count, rng))

    @cached_property
    def _symbols(self) -> frozenset[str]:
        return frozenset(self.alphabet)

    @cached_property
    def _characters(self) -> bool:
        return is_characters(self.alphabet)


def copied_from(positions: Sequence[int] | NDArray[np.integer], length: int) -> Alignment:
    """Returns the alignment in which each output symbol comes from one position of the input."""
    return np.equal.outer(np.asarray(positions, int), np.arange(length))
