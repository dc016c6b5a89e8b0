"""A transducer's encoder and its decoder, each as a model of its own."""

import copy
from collections.abc import Callable, Collection, Sequence
from typing import Self

import torch
from torch import Tensor

from nerode.base import InputError, Vocabulary
from nerode.core import (
    Edit,
    Encoded,
    Recurrent,
    TokenSteps,
    Traceable,
    Transducer,
    full_precision,
    live_positions,
    pad_ids,
)
from nerode.models.architecture import Architecture
from nerode.models.network import Network
from nerode.models.network_model import as_model
from nerode.models.seq2seq.networks.base import TransducerNetwork
from nerode.models.seq2seq.networks.blanks import BlankCells
from nerode.models.seq2seq.networks.parallel import ParallelEncoderDecoder
from nerode.models.seq2seq.networks.recurrent import RecurrentEncoderDecoder
from nerode.models.tracing import Taps, input_positions

_ENCODER = "This is the encoder of a transducer. Its outputs are"
_DECODER = "This is the decoder of a transducer, bound to one input. It reads"


def named_part(model: Transducer, part: str | None) -> Traceable:
    """Returns what `encoder` or `decoder:TEXT` names. None names the whole."""
    if part is None:
        return model
    if part == "encoder":
        return model.encoder
    if part.startswith("decoder:"):
        return model.decoder(part.removeprefix("decoder:"))
    raise InputError(
        f"A transducer has no part {part!r}. Use encoder, or decoder:TEXT for its decoder bound "
        "to the input TEXT."
    )


def as_part(model: Transducer, part: Traceable) -> Traceable:
    """Returns a copy of a part, with what is declared of the whole. It had no training alone."""
    part = copy.copy(part)
    part.info = part.info.inheriting(model.info, training={})
    return part


def as_encoder(model: Transducer, part: Traceable) -> Traceable:
    """As `as_part`. An encoder also splits text as the whole does now."""
    part = as_part(model, part)
    part.vocabulary = model.vocabulary
    return part


def encoder_of(model: Transducer, network: TransducerNetwork) -> Traceable:
    """Cells become a `Network`, so that every analysis of networks applies."""
    if not isinstance(network, RecurrentEncoderDecoder | BlankCells):
        return _ParallelEncoder(model)
    cells, tokens = network.encoder, network.source
    weights, width = cells.state_dict(), cells.layer.width
    if cells.embedding is None:  # The input holds neither computation tokens nor blanks.
        weights["embedding.weight"] = torch.eye(tokens.row_count, cells.rows)
    architecture = Architecture(
        input="embedding",
        input_size=tokens.row_count,
        embedding_size=cells.width,
        pad=tokens.pad,
        start=tokens.start,
        end=tokens.end,
        layers=(cells.layer,) * cells.layers,
        outputs=width,
    )
    alone = Network(architecture).to(network.output.weight)
    head = {"head.0.weight": torch.eye(width), "head.0.bias": torch.zeros(width)}
    alone.load_state_dict(weights | head)
    return as_model(alone, model.vocabulary, assumptions=[f"{_ENCODER} its last layer's final h."])


def bound_decoder(model: Transducer, network: TransducerNetwork, ids: Encoded) -> Traceable:
    """Returns the decoder, started from the encoding of one input."""
    if isinstance(network, RecurrentEncoderDecoder):
        return _CellDecoder(model, network, ids)
    if isinstance(network, BlankCells):
        return _BlankDecoder(model, network, ids)
    if isinstance(network, ParallelEncoderDecoder):
        return _ParallelDecoder(model, network, ids)
    raise InputError(
        "This Transformer reads its input and its blanks together, so it has no decoder. "
        "Use its encoder."
    )


class _ParallelEncoder(Traceable):
    edits_recurrence = False

    def __init__(self, model: Transducer) -> None:
        self._model = model
        self.vocabulary, self.outputs, self.sites = model.vocabulary, model.outputs, model.sites
        self.gate_sites = model.gate_sites
        self.assumptions = (f"{_ENCODER} the logits of the first output step.",)

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._model.score(inputs)

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        return self._model.record(inputs, edits, sites)


class _SteppedDecoder(Recurrent):
    def initial(self, batch: int) -> Tensor:
        return self._start.repeat(batch, 1)

    def with_step(self, step: Callable[[Tensor, Tensor], Tensor]) -> Self:
        changed = super().with_step(step)
        changed._begin(self._encoding, self._start_token)
        return changed

    def _begin(self, encoding: Tensor, token: Tensor) -> None:
        self._encoding, self._start_token, self._start = encoding, token, self.step(encoding, token)

    def _token_steps(self) -> TokenSteps:
        return TokenSteps(self._encoding, self._start_token, None, self.readout, len(self.alphabet))


class _CellDecoder(_SteppedDecoder):
    def __init__(self, model: Transducer, network: RecurrentEncoderDecoder, ids: Encoded) -> None:
        self._network, self._device = network, network.classes.device
        self.vocabulary, self.outputs = model.target, model.outputs
        self.layout = network.decoder.layout
        self.sites = self.layout.sites
        self.assumptions = (f"{_DECODER} the output so far, and scores the next symbol.",)
        with full_precision(self._device):
            memory = network.encode(*network.pad([ids]))
        self._attended, self._jumps = network.attended(memory, torch.arange(1)), memory.lengths
        start = network.classes.new_tensor([network.target.start])
        self._begin(memory.state, network.decoder.embed(start))

    def embed(self, ids: Tensor) -> Tensor:
        rows = self._network.classes[:-1].index_select(0, ids.to(self._device).long().flatten())
        return self._network.decoder.embed(rows.view(ids.shape))

    def step(self, state: Tensor, x: Tensor) -> Tensor:
        with full_precision(self._device):
            return self._network.step(self._attended, state, x, self._jumps.expand(len(state)))[0]

    def readout(self, state: Tensor) -> Tensor:
        network = self._network
        with full_precision(self._device):
            return network.output(network.decoder.output(state))[..., network.classes]


class _BlankDecoder(_SteppedDecoder):
    """Starts after the first blank, so that it scores the next symbol as the others do."""

    def __init__(self, model: Transducer, network: BlankCells, ids: Encoded) -> None:
        self._network, self._device = network, network.classes.device
        self.vocabulary, self.outputs = Vocabulary.of("_"), model.outputs
        self.layout = network.encoder.layout
        self.sites = self.layout.sites
        self.assumptions = (f"{_DECODER} a blank for each symbol written, and scores the next.",)
        source, self._jumps = network.pad([ids])
        tokens, _ = network.source_tokens(source, self._jumps)
        before = network.first_blank(self._jumps)
        with full_precision(self._device):
            _, state = network.encoder.read(network, tokens, before, jumps=self._jumps)
        self._begin(state, self.embed(source.new_zeros(1)))

    def embed(self, ids: Tensor) -> Tensor:
        cells = self._network.encoder
        return cells.embed(torch.full(ids.shape, cells.rows - 1, device=self._device))

    def step(self, state: Tensor, x: Tensor) -> Tensor:
        network = self._network
        with full_precision(self._device):
            return network.encoder.step(network, x, state, self._jumps.expand(len(state)))

    def readout(self, state: Tensor) -> Tensor:
        with full_precision(self._device):
            return self._network.classify(self._network.encoder.output(state))


class _ParallelDecoder(Traceable):
    edits_recurrence = False

    def __init__(self, model: Transducer, network: ParallelEncoderDecoder, ids: Encoded) -> None:
        self._network, self._device = network, network.classes.device
        self.vocabulary, self.outputs, self.sites = model.target, model.outputs, model.sites
        self.assumptions = (f"{_DECODER} the output so far, and scores the next symbol.",)
        with full_precision(self._device):
            self._memory = network.encode(*network.pad([ids]))

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self.record(inputs)[0]

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        network = self._network
        target, lengths = (part.to(self._device) for part in pad_ids(inputs, len(self.alphabet)))
        tokens, _ = network.target_tokens(target, lengths)
        steps = torch.arange(tokens.shape[1], device=self._device)
        taps = Taps(edits, input_positions(steps, 1, lengths))
        memory = self._memory.of(torch.zeros(len(inputs), dtype=torch.long))
        with full_precision(self._device):
            x, state = network.target_input(tokens), network.begin(memory)
            features = network.run_decoder(memory, x, state, taps)[0]
            logits = network.output(features[torch.arange(len(inputs)), lengths])
        return logits[:, network.classes], taps.at_symbols(1, live_positions(lengths, target))
