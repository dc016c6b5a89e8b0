"""The contract of a model that turns one string into another."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from nerode.base import InputError, Vocabulary, Word
from nerode.core.batching import Encoded
from nerode.core.contracts import Traceable, encode_each, with_contract
from nerode.core.edit import Edit

CHOOSE_A_PART = (
    "Choose a part of this transducer with --part encoder or --part decoder:TEXT "
    "(model.encoder or model.decoder(text) in Python)."
)


@dataclass(frozen=True, eq=False)  # Tensor == is elementwise.
class Decoded:
    """What a transducer wrote for one input.

    Attributes:
        ids: What each step chose: a target id, or the model's `end`.
        symbols: The target symbols before the first end symbol.
        stopped: Whether it wrote an end symbol.
        log_probability: The sum over all of `ids`.
        attention: If asked for and the model has any, shape (steps, input length + 2). The first
            column is the start token and the last the end token, zero if it reads none.
    """

    ids: tuple[int, ...]
    symbols: tuple[str, ...]
    stopped: bool
    log_probability: float
    attention: Tensor | None = None

    @property
    def finite(self) -> bool:
        """Whether every step had finite logits. Otherwise the symbols mean nothing."""
        return math.isfinite(self.log_probability)


def step_limit(length: int) -> int:
    """The most steps that free decoding takes unless told: enough for 50 copies of 50 symbols."""
    return max(min(length, 50) ** 2, 4 * length) + 20


def overrun_limit(expected: int) -> int:
    """The tighter limit for an output of known length. One that reaches it is far too long."""
    return 2 * expected + 10


def check_pairs(inputs: Sized, targets: Sized) -> None:
    """Refuses more or fewer targets than inputs."""
    if len(inputs) != len(targets):
        raise InputError(
            f"There are {len(inputs):,} inputs and {len(targets):,} targets. Give one of each."
        )


class Transducer(Traceable):
    """Reads a string and writes another.

    Its sites are its encoder's, at the positions of the input. As a `Scorer` it gives the logits
    of the first output step: one for each target symbol, then one for the end symbol.

    Attributes:
        vocabulary: The symbols that it reads.
        target: The symbols that it writes. The end symbol is not among them.
        attends: Whether `decode` can return attention weights.
        predicts_end: False if the input's length alone places the end symbol.
        memory_size: The cells of its stack or tape, if it has one.
    """

    vocabulary: Vocabulary
    target: Vocabulary
    attends: bool
    predicts_end: bool = True
    memory_size: int | None = None
    _remedy = CHOOSE_A_PART

    @property
    def end(self) -> int:
        """The id of the end symbol, which follows those of the target symbols."""
        return len(self.target.symbols)

    def memory_needed(self, source: int, target: int) -> int:
        """Returns the `memory_size` for an input and output of these lengths, or 0 for none."""
        return 0

    def describe(self) -> dict[str, Any]:
        target = {"target_alphabet": list(self.target.symbols)}
        return with_contract(super().describe(), "Transducer") | target

    def transduce(
        self, words: Sequence[Word], *, beam: int = 1, limit: int | None = None
    ) -> list[str]:
        """Returns the text written for each text or sequence of symbols.

        `beam` and `limit` are those of `decode`. An output that is cut off gives a warning.
        """
        decoded = self.decode(encode_each(self, words, "transduce"), beam=beam, limit=limit)
        if cut := sum(not one.stopped for one in decoded):
            warnings.warn(
                f"{cut:,} of {len(decoded):,} outputs were cut off before an end symbol. "
                "Raise limit=... if they should be that long.",
                RuntimeWarning,
                stacklevel=2,
            )
        return [self.target.join(one.symbols) for one in decoded]

    @abstractmethod
    def decode(
        self,
        inputs: Sequence[Encoded],
        *,
        steps: int | Sequence[int] | None = None,
        limit: int | Sequence[int] | None = None,
        beam: int = 1,
        edits: Sequence[Edit] = (),
        attention: bool = False,
    ) -> list[Decoded]:
        """Decodes any number of inputs of any lengths, in bounded memory, and always ends.

        Args:
            inputs: Ids into `vocabulary`.
            steps: Take exactly this many steps, for all inputs or for each, and go on past an end
                symbol. Without it, decoding stops at the end symbol.
            limit: Without `steps`, the most steps to take, the end symbol included. By default
                the square of the input's length, as `step_limit` has it.
            beam: How many outputs to keep at each step. 1 is greedy. The most probable one wins,
                with no reward for length, and it is never less probable than the greedy one.
            edits: Changes at the encoder's sites.
            attention: Whether to keep the attention weights.
        """

    @abstractmethod
    def forced(
        self, inputs: Sequence[Encoded], targets: Sequence[Encoded], *, edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        """Returns the logits of each step given the true outputs before it (teacher forcing).

        Each target is ids into `target`, and gets shape (its length + 1, outputs).
        """

    @property
    @abstractmethod
    def encoder(self) -> Traceable:
        """The part that reads the input, with the same sites. `Recurrent` if it reads one way."""

    @abstractmethod
    def decoder(self, word: Word) -> Traceable:
        """The part that writes, bound to one input. `Recurrent` if it is made of cells.

        It reads the output so far, and gives the logits of the next step.
        """
