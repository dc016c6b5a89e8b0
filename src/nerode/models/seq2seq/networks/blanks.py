"""Networks that follow Delétang et al. 2022: outputs are read at blanks, and not fed back."""

import torch
from torch import Tensor
from torch.nn import functional

from nerode.base import InputError
from nerode.core import State, live_positions
from nerode.models.kernels.dense import Linear
from nerode.models.seq2seq.architecture import Blanks, TokenRows, TransducerArchitecture
from nerode.models.seq2seq.networks.base import DecoderStep, TransducerNetwork, unpadded
from nerode.models.seq2seq.networks.layers import RecurrentLayers
from nerode.models.seq2seq.networks.parallel import PositionalEmbedding
from nerode.models.seq2seq.networks.transformer import Blocks
from nerode.models.tracing import Taps

# The logit of what the rule for the output's length forbids. Finite, so that differences are too.
_FORBIDDEN_LOGIT = -1e30


class BlankNetwork(TransducerNetwork[Tensor]):
    """Its tokens are the symbols in id order, then the computation token, then the blank.

    Its memory is the (batch, blanks + 1, classes) logits, which past an input's blanks say to end.
    """

    def __init__(self, architecture: TransducerArchitecture, blanks: Blanks) -> None:
        written = architecture.target.symbols
        super().__init__(
            architecture,
            TokenRows(symbols=architecture.source.symbols, start=None, end=None),
            TokenRows(symbols=written, start=None, end=written),
        )
        self.blanks = blanks
        self.output = Linear(architecture.hidden, written + blanks.terminated)

    def forward(
        self, source: Tensor, source_lengths: Tensor, target: Tensor, target_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits, labels = super().forward(source, source_lengths, target, target_lengths)
        for length, needed in {*zip(source_lengths.tolist(), target_lengths.tolist(), strict=True)}:
            room = self.blanks.count(length) - self.blanks.terminated
            if needed > room or (needed < room and not self.blanks.terminated):
                raise InputError(
                    f"An input of {length} symbols has an output of {needed}, but the blanks are "
                    f"for {room}. Give a rule for the blanks that fits every pair."
                )
        if self.blanks.terminated:
            return logits, labels
        trained = labels != self.target.symbols
        return logits[trained], labels[trained]

    def scored(self, target_lengths: Tensor) -> Tensor:
        return target_lengths + self.blanks.terminated

    def source_tokens(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        first = self.first_blank(lengths)
        counts = first + self.blank_counts(lengths)
        # At least one column, so that there is always something to gather from.
        width = max([1, source.shape[1], *counts.tolist()])
        tokens = functional.pad(source.long(), (0, width - source.shape[1]))
        fillers = self.source.symbols + ~live_positions(first, tokens)
        return tokens.where(live_positions(lengths, tokens), fillers), counts

    def first_blank(self, lengths: Tensor) -> Tensor:
        """How many tokens come before each input's blanks."""
        return lengths * (1 + self.blanks.computation)

    def blank_counts(self, lengths: Tensor) -> Tensor:
        """How many blanks each input has."""
        return lengths.new_tensor([self.blanks.count(length) for length in lengths.tolist()])

    def classify(self, features: Tensor) -> Tensor:
        """Returns the logits at a blank, the end symbol's last."""
        logits = self.output(self.drop(features))
        return (
            logits
            if self.blanks.terminated
            else functional.pad(logits, (0, 1), value=_FORBIDDEN_LOGIT)
        )

    def teacher_force(self, memory: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        steps = torch.arange(target.shape[1] + 1).clamp(max=memory.shape[1] - 1)
        return unpadded(memory.index_select(1, steps.to(target.device)), lengths + 1)

    def begin(self, memory: Tensor) -> State:
        return ()

    def advance(
        self, memory: Tensor, inputs: Tensor, state: State, previous: Tensor, time: int
    ) -> DecoderStep:
        return DecoderStep(memory[inputs, min(time, memory.shape[1] - 1)], state)

    def _blank_places(self, lengths: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """Each (batch, blanks + 1) step's row, if any, among tokens that begin at `starts`."""
        counts = self.blank_counts(lengths)
        steps = torch.arange(max([0, *counts.tolist()]) + 1)
        live = steps < counts[:, None]
        places = ((starts + self.first_blank(lengths))[:, None] + steps).where(live, 0)
        return places.to(self.classes.device), live.to(self.classes.device)

    def _blank_logits(self, features: Tensor, places: Tensor, live: Tensor) -> Tensor:
        at_blanks = self.classify(features.index_select(0, places[live]))
        ending = at_blanks.new_full((*live.shape, len(self.classes)), _FORBIDDEN_LOGIT)
        ending[..., -1] = 0
        return ending.index_put((live,), at_blanks)


class BlankCells(BlankNetwork):
    """Layers of cells on one-hot tokens. A tape jumps by the length of the input."""

    def __init__(self, architecture: TransducerArchitecture, blanks: Blanks) -> None:
        super().__init__(architecture, blanks)
        rows = self.source.symbols + 2
        self.encoder = RecurrentLayers(architecture.layer(), architecture.layers, rows, None)
        self.sites, self.gate_sites = self.encoder.cells.sites, self.encoder.cells.gate_sites

    def encode(self, source: Tensor, lengths: Tensor, taps: Taps | None = None) -> Tensor:
        tokens, counts = self.source_tokens(source, lengths)
        outputs, _ = self.encoder.read(self, tokens, counts, jumps=lengths, taps=taps)
        return self._blank_logits(outputs, *self._blank_places(lengths, counts.cumsum(0) - counts))

    def classify(self, features: Tensor) -> Tensor:
        return super().classify(features.relu())


class BlankTransformer(BlankNetwork):
    """A Transformer's encoder alone."""

    def __init__(self, architecture: TransducerArchitecture, blanks: Blanks) -> None:
        super().__init__(architecture, blanks)
        hidden = architecture.hidden
        self.source_input = PositionalEmbedding(self.source.symbols + 2, hidden, hidden)
        self.encoder = Blocks(architecture)
        self.sites = self.encoder.sites

    def encode(self, source: Tensor, lengths: Tensor, taps: Taps | None = None) -> Tensor:
        tokens, counts = self.source_tokens(source, lengths)
        live = live_positions(counts.clamp(min=1), tokens)
        outputs = self.encoder.read(self, self.drop(self.source_input(tokens)), live, taps)
        starts = torch.arange(len(tokens)) * tokens.shape[1]
        return self._blank_logits(outputs.flatten(0, 1), *self._blank_places(lengths, starts))
