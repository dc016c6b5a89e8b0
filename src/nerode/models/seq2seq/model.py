"""A `TransducerNetwork` as a `Transducer`."""

import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nerode.base import TRANSDUCER_FORMAT, Format, InputError, Vocabulary, Word, validate
from nerode.core import (
    CHOOSE_A_PART,
    Decoded,
    Edit,
    Encoded,
    LayerInfo,
    ModelInfo,
    State,
    Traceable,
    batches,
    check_pairs,
    encode,
    full_precision,
    live_positions,
    pad_ids,
)
from nerode.models.folder import ModelFile, StoredModel, StoredVocabulary, filled
from nerode.models.seq2seq.architecture import TransducerArchitecture, memory_for
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.decoding import (
    BatchSearch,
    BeamResult,
    SearchingTransducer,
    decoded_from,
    search,
)
from nerode.models.seq2seq.networks.base import DecoderStep, TransducerNetwork
from nerode.models.seq2seq.networks.blanks import BlankNetwork
from nerode.models.seq2seq.parts import as_encoder, as_part, bound_decoder, encoder_of

_TOKEN_BYTES = 4096  # Narrow networks are no faster in batches larger than this allows.


def as_transducer(
    network: TransducerNetwork,
    source: Vocabulary,
    target: Vocabulary,
    *,
    assumptions: Iterable[str] = (),
    training: dict[str, Any] | None = None,
) -> "TransducerModel":
    """Returns a `Transducer` that holds a frozen copy of a network, in eval mode.

    Args:
        network: Left unchanged. Later changes to it do not reach the model.
        source: The symbols that it reads, without pad, start and end tokens.
        target: The symbols that it writes, likewise.
        assumptions: What was assumed in reading the model, one sentence each.
        training: The settings that it was trained with, as JSON values.
    """
    sides = ("source", source, network.source), ("target", target, network.target)
    for side, vocabulary, tokens in sides:
        if len(vocabulary.symbols) != tokens.symbols:
            raise InputError(
                f"The {side} alphabet has {len(vocabulary.symbols):,} symbols, but the network "
                f"has {tokens.symbols:,}. Give the alphabet that it was trained on."
            )
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    return TransducerModel(frozen, source, target, tuple(assumptions), dict(training or {}))


class _TransducerFile(ModelFile):
    architecture: TransducerArchitecture
    assumptions: tuple[str, ...]
    vocabulary: StoredVocabulary
    target: StoredVocabulary


class TransducerModel(StoredModel, SearchingTransducer):
    """A network that decodes. `as_transducer` builds it and names its attributes."""

    format = Format(TRANSDUCER_FORMAT, 1, _TransducerFile)

    def __init__(
        self,
        network: TransducerNetwork,
        source: Vocabulary,
        target: Vocabulary,
        assumptions: tuple[str, ...],
        training: dict[str, Any],
    ) -> None:
        self.network, self.architecture = network, network.architecture
        self.vocabulary, self.target, self.outputs = source, target, len(network.classes)
        self.info = ModelInfo(
            origin="transducer",
            assumptions=assumptions,
            training=training,
            layers=self._layers(),
            reads_backwards=self.architecture.bidirectional,
            parameters=sum(values.numel() for values in network.parameters()),
            why_not_recurrent=CHOOSE_A_PART,
        )
        self.sites, self.gate_sites = network.sites, network.gate_sites
        self.attends = self.architecture.attends
        self.edits_recurrence = self.architecture.has_cells
        blanks, has_memory = self.architecture.blanks, self.architecture.has_memory
        self.predicts_end = blanks is None or blanks.terminated
        self.memory_size = self.architecture.memory_size if has_memory else None

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.network.classes.device

    @torch.no_grad()
    def forced(
        self, inputs: Sequence[Encoded], targets: Sequence[Encoded], *, edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        check_pairs(inputs, targets)
        self._check_edits(edits)
        forced: dict[int, Tensor] = {}
        longer = [max(pair, key=len) for pair in zip(inputs, targets, strict=True)]
        for group, memory in self._read(inputs, edits, 1, longer):
            target, lengths = pad_ids([targets[index] for index in group], self.end)
            logits = self._force(memory, target, lengths)
            forced.update(zip(group, logits.split((lengths + 1).tolist()), strict=True))
        return [forced[index] for index in range(len(inputs))]

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        logits = self.forced(inputs, [[]] * len(inputs))
        return torch.cat([self._no_logits(), *logits])

    @property
    def encoder(self) -> Traceable:
        return as_encoder(self, self._encoder)

    @cached_property
    def _encoder(self) -> Traceable:
        return encoder_of(self, self.network)

    @torch.no_grad()
    def decoder(self, word: Word) -> Traceable:
        return as_part(self, bound_decoder(self, self.network, encode(self, word)))

    def memory_needed(self, source: int, target: int) -> int:
        cell, blanks = self.architecture.cell, self.architecture.blanks
        return memory_for(cell, source, target, blanks) if self.architecture.has_memory else 0

    def with_memory(self, size: int) -> "TransducerModel":
        """Returns the same weights with `size` cells in each stack or tape."""
        if not self.architecture.has_memory:
            raise InputError("This model has no stack or tape. Use it as it is.")
        fields = self.architecture.model_dump() | {"memory_size": size}
        network = build_network(validate(TransducerArchitecture, fields, "The model"))
        network.to(next(self.network.parameters())).load_state_dict(self.network.state_dict())
        network.eval().requires_grad_(False)
        resized = TransducerModel(network, self.vocabulary, self.target, self.assumptions, {})
        resized.info = resized.info.inheriting(self.info, path=None)
        return resized

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"transducer": self.architecture.model_dump(mode="json")}

    def pad(self, inputs: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """Returns the padded batch and the lengths that `network` reads."""
        return self.network.pad(inputs)

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        source, lengths = self.pad(inputs)
        if not len(inputs):
            logits = self._no_logits()
            return logits, {site: logits.new_zeros(0, 0, n) for site, n in self.sites.items()}
        taps = self.network.taps(source, lengths, edits)
        with full_precision(self.device):
            memory = self.network.encode(source, lengths, taps)
        first = self.network.source.frame[0]
        seen = taps.at_symbols(first, live_positions(lengths, source))
        return self._force(memory, source[:, :0], lengths * 0), seen

    def _layers(self) -> tuple[LayerInfo, ...]:
        """Describes the encoder's layers, if they are cells."""
        design = self.architecture
        if not design.has_cells:
            return ()
        return (design.layer(bidirectional=design.bidirectional),) * design.layers

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        fields = {
            "architecture": self.architecture,
            "assumptions": self.assumptions,
            "vocabulary": self.vocabulary,
            "target": self.target,
        }
        return fields, self.network.state_dict()

    @classmethod
    def _restored(
        cls, stored: _TransducerFile, weights: dict[str, Tensor], path: Path, device: torch.device
    ) -> Any:
        design = stored.architecture
        rows = max(design.source.symbols, design.target.symbols)
        return as_transducer(
            filled(lambda: build_network(design), weights, rows, design.layers).to(device),
            stored.vocabulary.restored(path),
            stored.target.restored(path),
            assumptions=stored.assumptions,
            training=stored.training,
        )

    def _read(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit],
        copies: int,
        sized_by: Sequence[Encoded] | None = None,
    ) -> Iterator[tuple[list[int], Any]]:
        """Encodes inputs of similar length: their indices, longest first, and the memory."""
        token_bytes = max(_TOKEN_BYTES, 4 * sum(self.sites.values()))
        for group in batches(inputs if sized_by is None else sized_by, copies * token_bytes):
            source, lengths = self.pad([inputs[index] for index in group])
            taps = self.network.taps(source, lengths, edits) if edits else None
            with full_precision(self.device):
                memory = self.network.encode(source, lengths, taps)
            yield group, memory

    def _force(self, memory: Any, target: Tensor, lengths: Tensor) -> Tensor:
        with full_precision(self.device):
            logits = self.network.teacher_force(memory, target.to(self.device), lengths)
        return logits.index_select(1, self.network.classes)

    def _no_logits(self) -> Tensor:
        return next(self.network.parameters()).new_zeros(0, self.outputs)

    def _usual_limits(self, inputs: Sequence[Encoded]) -> Tensor:
        if not isinstance(self.network, BlankNetwork):
            return super()._usual_limits(inputs)
        lengths = torch.tensor([len(one) for one in inputs], dtype=torch.long)
        return self.network.blank_counts(lengths) + 1

    def _searches(
        self,
        inputs: Sequence[Encoded],
        limits: Tensor,
        edits: Sequence[Edit],
        beam: int,
        stop: bool,
        attention: bool,
    ) -> Iterator[tuple[list[int], BatchSearch]]:
        def run(rows: list[int], memory: Any, width: int) -> Iterator[Decoded]:
            lengths, advance = [len(inputs[row]) for row in rows], partial(self._advance, memory)
            keys = lengths[0] + 2 if attention else 0
            with full_precision(self.device):
                state = self.network.begin(memory)
                found = search(
                    advance, state, limits[rows], self.device, beam=width, stop=stop, keys=keys
                )
            return self._unpacked(found, lengths)

        for rows, memory in self._read(inputs, edits, beam):
            yield rows, partial(run, rows, memory)

    def _advance(
        self, memory: Any, rows: Tensor, state: State, ids: Tensor | None, time: int
    ) -> DecoderStep:
        network, classes = self.network, self.network.classes
        start = network.target.start or 0
        previous = classes.new_full(rows.shape, start) if ids is None else classes[ids]
        step = network.advance(memory, rows, state, previous, time)
        return step._replace(logits=step.logits.index_select(1, classes))

    def _unpacked(self, found: BeamResult, input_lengths: list[int]) -> Iterator[Decoded]:
        tokens = self.network.source
        absent = int(tokens.start is None), int(tokens.end is None)
        rows = zip(found.ids.tolist(), found.lengths.tolist(), found.scores.tolist(), strict=True)
        for row, (padded, steps, score) in enumerate(rows):
            ids, weights = tuple(padded[:steps]), None
            if found.attention is not None:
                read = input_lengths[row] + 2 - sum(absent)
                weights = functional.pad(found.attention[row, :steps, :read], absent).cpu()
            yield decoded_from(ids, self.target, score, weights)
