"""The one trainable module: what the trainer trains, and what users' models are converted to."""

from itertools import pairwise
from typing import NoReturn, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from nerode.base import InputError
from nerode.core import check_ids, checked_lengths, live_positions
from nerode.models.activations import HEAD_ACTIVATIONS
from nerode.models.architecture import Architecture
from nerode.models.block_stack import BlockStack, RunBlock, concatenated, run_fused
from nerode.models.cells.base import at_last_step, draw_linear, weight
from nerode.models.kernels.dense import Linear
from nerode.models.masking import Mask

BACKWARDS = "It also reads backwards, so no state sums up a prefix."


class Network(nn.Module):
    """An embedding, a list of blocks and a head, as an `Architecture` describes them.

    Every pass takes a padded batch and its lengths, which may be 0. The batch is (batch, time)
    vocabulary ids, or (batch, time, features) real values. Padding may hold anything. The network
    adds its own start and end tokens.

    The state dict holds:

    - `embedding.weight`, or for real values `projection.weight` and `projection.bias`;
    - `cells.layer0.weight_ih`, `weight_hh`, `bias_ih`, `bias_hh` and `weight_hr`, as in torch.nn;
    - `cells.layer0.initial_h` and `initial_c`, each of shape (width,), if they are trained;
    - the same under `cells.layer0_reverse`, `cells.layer1` and so on;
    - `head.0.weight`, `head.0.bias`, `head.1.weight` and so on.

    Attributes:
        architecture: What it is made of.
        generator: Draws the initial weights, then the dropout masks. Torch's own is never used.
        features_are_states: Whether `features` gives the layers' outputs, and not the logits.
    """

    rows: Tensor
    features_are_states = True

    def __init__(self, architecture: Architecture, *, seed: int = 0) -> None:
        super().__init__()
        self.architecture = architecture
        self.generator = torch.Generator().manual_seed(seed)
        size, width = architecture.input_size, architecture.embedding_size
        self.embedding: nn.Embedding | None = None
        self.projection: nn.Linear | None = None
        if width and architecture.input == "real":
            self.projection = Linear(size, width)
        elif width:
            self.embedding = embedding(size, width)
        rows = architecture.symbol_rows if architecture.symbols else []
        self.register_buffer("rows", torch.tensor(rows, dtype=torch.long), persistent=False)

        self.cells = BlockStack(architecture.layers, width or size)
        if architecture.trained_initial:
            for block in self.cells.blocks.values():
                block.train_initial()
        widths = self.cells.widths
        width = sum(widths) if architecture.head.reads == "all_layers" else widths[-1]
        widths = [width, *architecture.head.hidden, architecture.outputs]
        self.head = nn.ModuleList(Linear(*pair) for pair in pairwise(widths))
        if not self.rows.is_meta:  # Drawing on the meta device imports torch's compiler: seconds.
            self._initialize()

    @property
    def scores_prefixes(self) -> bool:
        """Whether one pass gives the logits of every prefix."""
        return self.architecture.causal and self.architecture.end is None

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits of each whole input: (batch, outputs)."""
        return self.score_with(run_fused, inputs, lengths)

    def positions(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits at each position, for taggers and regression: (batch, time, outputs).

        The rows at padding mean nothing.
        """
        return self.decode(self.features(inputs, lengths))

    def prefixes(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits of every prefix, the empty one first: (batch, time + 1, outputs).

        These are an acceptor's verdicts, or a language model's guesses at the next symbol. The
        rows past each length mean nothing. It takes one pass, unless the network has an end token
        or is not causal, when it takes one for each prefix.
        """
        lengths = self._checked(inputs, lengths)
        if not self.scores_prefixes:
            ends = range(inputs.shape[1] + 1)
            return torch.stack([self(inputs[:, :end], lengths.clamp(max=end)) for end in ends], 1)
        features = self._join(self._run(run_fused, inputs, lengths)[0])
        if self.architecture.start is None:
            first = [block.initial_output(len(inputs)) for block in self.cells.blocks.values()]
            features = torch.cat([self._join(first)[:, None], features], 1)
        return self.decode(features)

    def features(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Returns what the head reads at each position: (batch, time, width)."""
        outputs, _ = self._run(run_fused, inputs, self._checked(inputs, lengths))
        first = self.architecture.frame[0]
        return self._join(outputs)[:, first : first + inputs.shape[1]]

    def decode(self, features: Tensor) -> Tensor:
        """Applies the head: (..., width) gives (..., outputs)."""
        head = self.architecture.head
        features = self._drop(features)
        for name, layer in zip((head.input_activation, *head.activations), self.head, strict=True):
            features = layer(HEAD_ACTIVATIONS[name](features))
        return features

    def read(self, outputs: list[Tensor]) -> Tensor:
        """Returns the logits, given each layer's output."""
        return self.decode(self._join(outputs))

    def embed_rows(self, rows: Tensor) -> Tensor:
        """Returns the first layer's input for rows of the embedding or of the one-hot code."""
        if self.embedding is not None:
            return self.embedding(rows)
        return one_hot(rows, self.architecture.input_size, self.dtype)

    @property
    def dtype(self) -> torch.dtype:
        """The type of the weights."""
        return next(self.head.parameters()).dtype

    def score_with(
        self, runner: RunBlock, inputs: Tensor, lengths: Tensor, fade: Tensor | None = None
    ) -> Tensor:
        """As `forward`, with another way to run each block. `fade` multiplies the embeddings."""
        lengths = self._checked(inputs, lengths)
        outputs, finals = self._run(runner, inputs, lengths, fade)
        if self.architecture.head.reads == "last_position":
            finals[-1] = at_last_step(outputs[-1], lengths + self._added_steps, finals[-1])
        elif self.architecture.head.pools:
            steps, kind = lengths + self._added_steps, self.architecture.head.reads
            finals[-1] = _pooled(outputs[-1], steps, kind, finals[-1])
        return self.read(finals)

    def mask(self, inputs: Tensor, lengths: Tensor) -> Mask | None:
        """Returns the mask of a batch, over start and end tokens too, if the network has one."""
        if self.architecture.masks_symbol:
            inputs, lengths = self._embed(inputs, lengths), lengths + self._added_steps
        return Mask.of(inputs, lengths, self.architecture.mask_value)

    def _run(
        self, runner: RunBlock, inputs: Tensor, lengths: Tensor, fade: Tensor | None = None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Returns each layer's outputs, at start and end tokens too, and its last output."""
        if (mask := self.mask(inputs, lengths)) and not self.architecture.masks_symbol:
            inputs = inputs.where(mask.kept[..., None], 0)
        x = self._embed(inputs, lengths)
        if fade is not None:
            x = faded(x, fade, self.architecture.frame)
        if self.embedding is not None:
            x = self._drop(x)
        outputs, finals = [], []
        for layer in self.cells.run(runner, x, lengths + self._added_steps, self._drop, mask=mask):
            outputs.append(layer.outputs)
            finals.append(concatenated(layer.last))
        return outputs, finals

    @property
    def _added_steps(self) -> int:
        return sum(self.architecture.frame)

    def _embed(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        architecture, live = self.architecture, live_positions(lengths, inputs)
        if architecture.input == "real":
            values = inputs.to(self.dtype).where(live[..., None], 0)
            return values if self.projection is None else self.projection(values)
        ids = inputs.long().where(live, 0)
        check_ids(ids, len(self.rows))
        rows = with_start_and_end(self.rows[ids], live, architecture.start, architecture.end)
        return self.embed_rows(rows)

    def _checked(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        is_real = self.architecture.input == "real"
        return checked_lengths(inputs, lengths, self.architecture.input_size if is_real else None)

    def _join(self, layers: list[Tensor]) -> Tensor:
        return concatenated(layers) if self.architecture.head.reads == "all_layers" else layers[-1]

    def _drop(self, values: Tensor) -> Tensor:
        share = self.architecture.dropout
        return dropped(values, share, self.generator) if self.training and share else values

    @torch.no_grad()
    def _initialize(self) -> None:
        """Draws from the distributions that torch.nn's own layers use."""
        if self.embedding is not None:
            self.embedding.weight.normal_(generator=self.generator)
        if self.projection is not None:
            draw_linear(self.projection, self.generator)
        for block in self.cells.blocks.values():
            block.initialize(self.generator)
        for layer in self.head:
            draw_linear(cast(nn.Linear, layer), self.generator)
        if self.embedding is not None and self.architecture.pad is not None:
            self.embedding.weight[self.architecture.pad] = 0


def embedding(rows: int, width: int) -> nn.Embedding:
    """Returns an embedding that is yet to be initialized, without a draw of random numbers."""
    return nn.Embedding(rows, width, _weight=weight(rows, width))


def one_hot(rows: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    """Stands in for an embedding."""
    return (rows[..., None] == torch.arange(size, device=rows.device)).to(dtype)


def no_symbols(ids: Tensor) -> NoReturn:
    """Stands in for the embedding of a model that reads real values."""
    raise InputError("This model reads real values, not symbols. Pass them to `step`.")


def with_start_and_end(rows: Tensor, live: Tensor, start: int | None, end: int | None) -> Tensor:
    """Puts any start and end token around the `live` positions of (batch, time) rows."""
    if end is not None:
        rows = functional.pad(rows.where(live, end), (0, 1), value=end)
    return rows if start is None else functional.pad(rows, (1, 0), value=start)


def faded(x: Tensor, weights: Tensor, frame: tuple[int, int]) -> Tensor:
    """Multiplies each position's vector by its weight, and leaves the `frame` of tokens whole."""
    return x * functional.pad(weights.to(x), frame, value=1)[..., None]


def dropped(values: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Applies dropout on any device, with masks that a generator on the CPU decides."""
    if values.device != generator.device:
        seed = int(torch.randint(2**62, (), generator=generator))
        generator = torch.Generator(values.device).manual_seed(seed)
    keep = 1 - share
    return values * torch.empty_like(values).bernoulli_(keep, generator=generator).div_(keep)


def _pooled(outputs: Tensor, steps: Tensor, kind: str, if_empty: Tensor) -> Tensor:
    if not outputs.shape[1]:
        return if_empty
    live, counts = live_positions(steps, outputs)[..., None], steps.to(outputs.device)[:, None]
    if kind == "max":
        return outputs.where(live, -torch.inf).amax(1).where(counts > 0, if_empty)
    return (outputs.where(live, 0).sum(1) / counts.clamp(min=1)).where(counts > 0, if_empty)
