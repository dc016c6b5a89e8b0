"""What every trainable transducer offers to the trainer and to decoding."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from nerode.core import (
    Edit,
    Encoded,
    State,
    check_ids,
    check_pairs,
    checked_lengths,
    live_positions,
    pad_ids,
)
from nerode.models.cells.affine import AffineCell
from nerode.models.cells.base import Block
from nerode.models.network import dropped, with_start_and_end
from nerode.models.seq2seq.architecture import TokenRows, TransducerArchitecture
from nerode.models.tracing import Taps, input_positions

Memory = TypeVar("Memory")


class DecoderStep(NamedTuple):
    """One output step: logits, the state after it, and any weights on the encoder's tokens."""

    logits: Tensor
    state: State
    attention: Tensor | None = None


class TransducerNetwork(nn.Module, Generic[Memory]):
    """A network that reads padded (batch, time) vocabulary ids, and adds its own tokens.

    Lengths are on the CPU and may be 0. Padding may hold anything. `Memory` is whatever the
    encoder hands to the decoder.

    Attributes:
        architecture: What it is made of.
        generator: Draws the initial weights, then the dropout masks. Torch's own is never used.
        sites: The width of each of the encoder's activations.
        gate_sites: Those of them that are gates.
        source_rows: Each source symbol's row in the embedding.
        classes: The column in the logits of each target symbol, and then of the end symbol.
    """

    sites: dict[str, int]
    gate_sites: tuple[str, ...] = ()
    source_rows: Tensor
    classes: Tensor

    def __init__(
        self, architecture: TransducerArchitecture, source: TokenRows, target: TokenRows
    ) -> None:
        super().__init__()
        self.architecture, self.source, self.target = architecture, source, target
        self.generator = torch.Generator()
        classes = [*target.symbol_rows, target.end]
        for name, rows in ("source_rows", source.symbol_rows), ("classes", classes):
            self.register_buffer(name, torch.tensor(rows, dtype=torch.long), persistent=False)

    def forward(
        self, source: Tensor, source_lengths: Tensor, target: Tensor, target_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Teacher forcing: the logits and the labels that `cross_entropy` takes.

        They hold the `scored` steps of one row after another, and no padding.
        """
        source_lengths = _checked(source, source_lengths, self.source, "input")
        target_lengths = _checked(target, target_lengths, self.target, "target")
        check_pairs(source, target)
        logits = self.teacher_force(self.encode(source, source_lengths), target, target_lengths)
        live = live_positions(target_lengths, target)
        end = self.target.symbols
        labels = functional.pad(target.long().where(live, end), (0, 1), value=end)
        return logits, self.classes[labels[live_positions(target_lengths + 1, labels)]]

    def pad(self, inputs: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """Returns the padded batch and the lengths that `encode` reads."""
        padded, lengths = pad_ids(inputs, self.source.symbols)
        return padded.to(self.classes.device), lengths

    def scored(self, target_lengths: Tensor) -> Tensor:
        """How many steps of each row `forward` returns."""
        return target_lengths + 1

    def encode(self, source: Tensor, lengths: Tensor, taps: Taps | None = None) -> Memory:
        """Reads the inputs."""
        raise NotImplementedError

    def teacher_force(self, memory: Memory, target: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits of the `lengths + 1` steps of one row after another."""
        raise NotImplementedError

    def begin(self, memory: Memory) -> State:
        """Returns the decoder's state before its start token. Parts have a row for each input."""
        raise NotImplementedError

    def advance(
        self, memory: Memory, inputs: Tensor, state: State, previous: Tensor, time: int
    ) -> DecoderStep:
        """Takes output step `time` for some inputs, from the token that each wrote last."""
        raise NotImplementedError

    def source_tokens(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the padded rows that the encoder reads, and how many each input has."""
        live, tokens = live_positions(lengths, source), self.source
        rows = self.source_rows[source.long().where(live, 0)]
        rows = with_start_and_end(rows, live, tokens.start, tokens.end)
        return rows, lengths + (rows.shape[1] - source.shape[1])

    def target_tokens(self, target: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the padded rows that the decoder reads under teacher forcing, and how many."""
        rows = self.classes[target.long().where(live_positions(lengths, target), 0)]
        return functional.pad(rows, (1, 0), value=self.target.start), lengths + 1

    def taps(self, source: Tensor, lengths: Tensor, edits: Sequence[Edit]) -> Taps:
        """Prepares to record and edit the encoder on this batch."""
        width = self.source_tokens(source, lengths)[0].shape[1]
        steps, first = torch.arange(width, device=source.device), self.source.frame[0]
        return Taps(edits, input_positions(steps, first, lengths))

    def drop(self, values: Tensor) -> Tensor:
        """Applies dropout, in training."""
        return dropped(values, self.architecture.dropout, self.generator) if self.drops else values

    @property
    def drops(self) -> bool:
        """Whether `drop` does anything."""
        return self.training and self.architecture.dropout > 0

    @torch.no_grad()
    def initialize(self, seed: int) -> None:
        """Draws each matrix from Xavier's uniform distribution, and zeros each bias.

        A cell that has noise, or other weights than affine gates, draws its own.
        """
        self.generator.manual_seed(seed)
        own = [it for it in self.modules() if isinstance(it, Block) and _draws_its_own(it)]
        for block in own:
            block.initialize(self.generator)
        drawn = {values for block in own for values in block.parameters()}
        for name, values in self.named_parameters():
            if values in drawn:
                continue
            if values.ndim > 1:
                nn.init.xavier_uniform_(values, generator=self.generator)
            elif "bias" in name:
                values.zero_()


def _draws_its_own(block: Block) -> bool:
    vectors = (name for name, values in block.named_parameters() if values.ndim < 2)
    is_affine = isinstance(block, AffineCell) and all("bias" in name for name in vectors)
    return block.has_noise or not is_affine


def unpadded(padded: Tensor, lengths: Tensor) -> Tensor:
    """Drops the padding of (batch, time, ...), which leaves one row's steps after another's."""
    steps = padded.flatten(0, 1)
    if int(lengths.sum()) == len(steps):
        return steps
    return steps.index_select(0, live_positions(lengths, padded).flatten().nonzero()[:, 0])


def _checked(ids: Tensor, lengths: Tensor, tokens: TokenRows, side: str) -> Tensor:
    """Refuses a batch that does not fit, and returns its lengths on the CPU."""
    lengths = checked_lengths(ids, lengths, noun=side)
    check_ids(ids.where(live_positions(lengths, ids), 0), tokens.symbols, side)
    return lengths
