"""The recurrent encoder-decoder of Wang 2023, with or without additive attention."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from nerode.base import Indices
from nerode.core import State
from nerode.models.cells.base import weight
from nerode.models.kernels.dense import Linear
from nerode.models.kernels.layer import Attended, run_decoder, spaced_linear
from nerode.models.kernels.plain import through_time
from nerode.models.kernels.schedule import Schedule
from nerode.models.seq2seq.architecture import TransducerArchitecture
from nerode.models.seq2seq.networks.base import DecoderStep, TransducerNetwork, unpadded
from nerode.models.seq2seq.networks.layers import RecurrentLayers, recurrent_weights
from nerode.models.tracing import Taps


@dataclass(frozen=True, eq=False)
class PackedEncoding:
    """The encoder's results for a batch. Its tokens lie one input after another.

    Attributes:
        state: The flat state that the decoder starts from.
        lengths: How many tokens each input has, start and end included.
        outputs: The last layer's output at each token.
        keys: With attention, each token's term of the scores.
        values: For the compiled loops, each token's term of the decoder's gates.
    """

    state: Tensor
    lengths: Tensor
    outputs: Tensor
    keys: Tensor | None = None
    values: Tensor | None = None

    @property
    def first(self) -> Tensor:
        """Where each input's tokens start."""
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def spans(self) -> Indices:
        """`first` and `lengths` side by side."""
        return torch.stack([self.first, self.lengths], 1).numpy()


class RecurrentEncoderDecoder(TransducerNetwork[PackedEncoding]):
    """The decoder starts from the encoder's final state, layer by layer.

    With attention, its first layer reads [embedding; context], where the context weighs the
    encoder's outputs e by softmax(v . tanh(W [h; e] + b)) and h is the last layer's previous h.
    """

    def __init__(self, architecture: TransducerArchitecture) -> None:
        super().__init__(architecture, architecture.source, architecture.target)
        hidden, layers, width = (
            architecture.hidden,
            architecture.layers,
            architecture.embedding_size,
        )
        reading = architecture.layer(bidirectional=architecture.bidirectional)
        context = reading.width if architecture.attention else 0
        self.encoder = RecurrentLayers(reading, layers, self.source.row_count, width)
        self.decoder = RecurrentLayers(
            architecture.layer(), layers, self.target.row_count, width, context
        )
        if architecture.attention:
            self.attention = Linear(hidden + context, hidden)
            self.attention_vector = weight(1, hidden)
        self.output = Linear(hidden, self.target.row_count)
        self.sites, self.gate_sites = self.encoder.cells.sites, self.encoder.cells.gate_sites

    def encode(self, source: Tensor, lengths: Tensor, taps: Taps | None = None) -> PackedEncoding:
        tokens, counts = self.source_tokens(source, lengths)
        outputs, state = self.encoder.read(self, tokens, counts, taps=taps)
        state = self.decoder.taken_over(state, self.encoder.layout)
        if not self.architecture.attention:
            return PackedEncoding(state, counts, outputs)
        outputs = self.drop(outputs)
        scoring = self.attention.weight[:, self.architecture.hidden :], self.attention.bias
        if not self.decoder.compiled:
            return PackedEncoding(state, counts, outputs, functional.linear(outputs, *scoring))
        # The context enters the gates linearly, so its product too is taken once for each input.
        gating = self.decoder.fused("layer0").weight_ih[:, self.decoder.width :]
        keys, values = spaced_linear(outputs, *scoring), spaced_linear(outputs, gating, None)
        return PackedEncoding(state, counts, outputs, keys, values)

    def teacher_force(self, memory: PackedEncoding, target: Tensor, lengths: Tensor) -> Tensor:
        tokens, counts = self.target_tokens(target, lengths)
        state, every_input = memory.state, torch.arange(len(tokens))
        if not self.architecture.attention:
            jumps = memory.lengths
            outputs, _ = self.decoder.read(self, tokens, counts, initial=state, jumps=jumps)
        elif memory.values is not None:
            steps = unpadded(tokens, counts), Schedule.joined(counts.numpy())
            outputs = self._run_compiled(memory, every_input, state, *steps)[0]
        else:
            attended = self.attended(memory, every_input)

            def advance(x: Tensor, old: State) -> tuple[Tensor, State]:
                new = self.step(attended, old[0], x, memory.lengths)[0]
                return self.decoder.output(new), (new,)

            columns = self.drop(self.decoder.embed(tokens)).unbind(1)
            outputs = unpadded(through_time(advance, columns, None, (state,))[0], counts)
        return self.output(self.drop(outputs))

    def begin(self, memory: PackedEncoding) -> State:
        return (memory.state,)

    def advance(
        self, memory: PackedEncoding, inputs: Tensor, state: State, previous: Tensor, time: int
    ) -> DecoderStep:
        weights: Tensor | None
        if self.decoder.compiled:
            one_step = Schedule.full(len(inputs), 1)
            _, flat, weights = self._run_compiled(memory, inputs, state[0], previous, one_step)
        else:
            x, jumps = self.decoder.embed(previous), memory.lengths[inputs]
            flat, weights = self.step(self.attended(memory, inputs), state[0], x, jumps)
        logits = self.output(self.decoder.output(flat))
        return DecoderStep(logits, (flat,), weights if self.architecture.attention else None)

    def attended(self, memory: PackedEncoding, inputs: Tensor) -> tuple[Tensor, ...]:
        """Returns what `step` attends to: padded keys and outputs, and where they are padding."""
        if memory.keys is None:
            return ()
        counts = memory.lengths[inputs, None]
        positions = torch.arange(int(counts.max()))
        rows = (memory.first[inputs, None] + positions.minimum(counts - 1)).to(memory.keys.device)
        keys = memory.keys[:, : self.architecture.hidden]
        return keys[rows], memory.outputs[rows], (positions >= counts).to(keys.device)

    def step(
        self, attended: tuple[Tensor, ...], state: Tensor, x: Tensor, jumps: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Takes one step in torch's operations: the decoder's flat state, and its attention."""
        weights = None
        if attended:
            keys, outputs, padding = attended
            querying = self.attention.weight[:, : self.architecture.hidden]
            query = functional.linear(self.decoder.output(state), querying)
            scores = (query[..., None, :] + keys).tanh() @ self.attention_vector[0]
            weights = scores.masked_fill(padding, -torch.inf).softmax(-1)
            x = torch.cat([x, (weights[..., None, :] @ outputs)[..., 0, :]], -1)
        return self.decoder.step(self, x, state, jumps), weights

    def _run_compiled(
        self,
        memory: PackedEncoding,
        inputs: Tensor,
        state: Tensor,
        tokens: Tensor,
        schedule: Schedule,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Runs all the decoder's layers in the compiled loop: outputs, flat state and attention."""
        hidden, layers = self.architecture.hidden, self.architecture.layers
        first, *above = (self.decoder.fused(f"layer{depth}") for depth in range(layers))
        table, ids = self.decoder.table(self, tokens)
        attended = masks = None
        if memory.keys is not None and memory.values is not None:
            spans = memory.spans[inputs.numpy()]
            scoring = self.attention_vector, self.attention.weight[:, :hidden]
            attended = Attended(memory.keys, memory.values, *scoring, spans)
        if self.drops and layers > 1:
            masks = self.drop(table.new_ones(len(ids), (layers - 1) * hidden))
        outputs, final, attention = run_decoder(
            first.kernel,
            table,
            ids,
            schedule,
            state.unflatten(1, (layers, -1)).transpose(0, 1).chunk(first.kernel.states, 2),
            [recurrent_weights(first), *(cell.weights for cell in above)],
            attended,
            masks,
        )
        return outputs, torch.cat(final, 2).transpose(0, 1).flatten(1), attention
