"""A `Network` behind the contracts."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Protocol, Self, runtime_checkable

import torch
from torch import Tensor

from nerode.base import NETWORK_FORMAT, Format, InputError, Vocabulary, validate
from nerode.core import (
    Edit,
    Encoded,
    ModelInfo,
    Recurrent,
    Scorer,
    State,
    Stepper,
    TaskKind,
    Traceable,
    batches,
    class_count,
    full_precision,
    live_positions,
    pad_ids,
    pad_values,
    steps_per_batch,
    unmasked_steps,
)
from nerode.models.activations import activated_input
from nerode.models.architecture import Architecture
from nerode.models.block_stack import run_by_steps, run_fused, warn_of_overflow
from nerode.models.cell_names import CELLS
from nerode.models.cells.base import Block
from nerode.models.flat_state import FlatState
from nerode.models.folder import ModelFile, StoredModel, StoredVocabulary, filled
from nerode.models.masking import Mask
from nerode.models.network import BACKWARDS, Network, no_symbols
from nerode.models.notes import assumptions_without
from nerode.models.stepping import PassStepper, compiled_stepper, is_compiled, read_pieces
from nerode.models.tracing import trace_network

SourceModel = Callable[[Sequence[Encoded]], Tensor]
"""The user's own model: encoded inputs in, (batch, outputs) logits out."""

_Run = Callable[[Block, Tensor, State], tuple[Tensor, State]]
# Only the model that a network was converted from shows these, so its folder stores them.
_IMPORTED_FACTS = "max_length", "judges_empty", "sigmoids"


@runtime_checkable
class Original(Protocol):
    """The `SourceModel` of an importer, which also scores positions and can go without an end."""

    def __call__(self, inputs: Sequence[Encoded]) -> Tensor:
        """As `Scorer.score`."""

    def position_logits(self, inputs: Sequence[Encoded]) -> list[Tensor] | None:
        """Returns None if it scores no position but the last."""

    def without_end(self) -> "Original":
        """As `Scorer.without_end`."""


def as_model(
    network: Network,
    vocabulary: Vocabulary | None,
    *,
    assumptions: Iterable[str] = (),
    source: SourceModel | None = None,
    task: TaskKind | None = None,
    labels: Iterable[str] | None = None,
    training: dict[str, Any] | None = None,
    targets_per: Literal["position", "sequence"] | None = None,
) -> "NetworkModel":
    """Puts a frozen copy of a network, in eval mode, behind the contracts.

    Args:
        network: Left unchanged. Later changes to it do not reach the model.
        vocabulary: Its symbols, without pad, start and end tokens. None for real-valued input,
            or where the symbols' names are not known.
        assumptions: What was assumed in reading the model, one sentence each.
        source: The model that `network` was converted from, which backs `score_source`.
        task: What it was trained to do.
        labels: The name of each output, or of both classes if there is one logit.
        training: The settings that it was trained with, as JSON values.
        targets_per: As in `ModelInfo`, if `training` does not say.

    Returns:
        A `Recurrent` model if the architecture is causal, and otherwise a `Traceable` one.
    """
    whole = (training or {}).get("targets_per") == "sequence"  # A prefix is a position too.
    info = ModelInfo(
        task=task,
        labels=None if labels is None else tuple(labels),
        assumptions=tuple(assumptions),
        training=dict(training or {}),
        targets_per=targets_per or ("sequence" if whole else "position"),
    )
    return _frozen(network, vocabulary, info, source)


def network_of(model: Scorer) -> Network | None:
    """Returns the built-in network that runs a model, if one does. Do not change it."""
    return model.network if isinstance(model, NetworkModel) else None


def with_network(model: Scorer, network: Network, **facts: Any) -> "NetworkModel":
    """Returns a model with the vocabulary and `info` of `model`, run by a copy of `network`."""
    # No importer opens it again, so it also keeps what the importer found.
    found = {
        it: getattr(model.info, it) for it in (*_IMPORTED_FACTS, "task", "targets_per", "reading")
    }
    info = ModelInfo(assumptions=_given_assumptions(model), **found)
    return _frozen(
        network, model.vocabulary, info.inheriting(model.info, **{"path": None} | facts), None
    )


def _frozen(
    network: Network, vocabulary: Vocabulary | None, info: ModelInfo, source: SourceModel | None
) -> "NetworkModel":
    kind = RecurrentNetworkModel if network.architecture.causal else NetworkModel
    return kind(copy.deepcopy(network).eval().requires_grad_(False), vocabulary, info, source)


def _memory_limits(network: Network) -> list[str]:
    return [block.limit for block in network.cells.blocks.values() if block.limit]


def _given_assumptions(model: Scorer) -> tuple[str, ...]:
    """Leaves out those that follow from the network, which would go stale if it changed."""
    derived = _memory_limits(network) if (network := network_of(model)) else ()
    return assumptions_without(model, *derived)


class _NetworkFile(ModelFile):
    task: TaskKind | None
    labels: tuple[str, ...] | None
    architecture: Architecture
    assumptions: tuple[str, ...]
    vocabulary: StoredVocabulary | None
    max_length: int | None = None
    targets_per: Literal["position", "sequence"] | None = None
    judges_empty: bool = True
    sigmoids: bool = False


class NetworkModel(StoredModel, Traceable):
    """A network that can be scored and traced. `as_model` builds it."""

    format = Format(NETWORK_FORMAT, 1, _NetworkFile)

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary | None,
        info: ModelInfo,
        source: SourceModel | None,
    ) -> None:
        architecture = network.architecture
        self.network, self.architecture = network, architecture
        self.vocabulary, self.outputs = vocabulary, architecture.outputs
        self._source = source
        self._blocks = network.cells.blocks
        self.info = info.replace(
            origin="network",
            features=architecture.input_size if architecture.input == "real" else None,
            assumptions=tuple(dict.fromkeys((*info.assumptions, *_memory_limits(network)))),
            layers=architecture.layers,
            reads_backwards=architecture.bidirectional,
            parameters=sum(values.numel() for values in network.parameters()),
            mask_value=architecture.mask_value if architecture.skips_masked else None,
            why_not_recurrent=self._why_not_recurrent(),
        )
        self._check_names()
        self.sites, self.gate_sites = network.cells.sites, network.cells.gate_sites
        blocks, size = self._blocks.values(), network.dtype.itemsize
        widths = [width for block in blocks for width in (block.width, *block.gates.values())]
        self._step_bytes = size * max(
            architecture.embedding_size or architecture.input_size, *widths
        )
        self._state_bytes = size * max(self.outputs, sum(block.layout.size for block in blocks))

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.network.rows.device

    @property
    def _original(self) -> Original | None:
        return self._source if isinstance(self._source, Original) else None

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        if not (long := _longer(inputs, self.checked_length)):
            return self._score(inputs)
        logits = self._score(_without(inputs, long))
        logits[long] = self.score_source([inputs[row] for row in long]).to(logits)
        return logits

    def _score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._in_batches(self.network, inputs)

    def score_source(self, inputs: Sequence[Encoded]) -> Tensor:
        with full_precision(self.device):
            if self._source is not None:
                return self._source(inputs)
        return self._in_batches(
            lambda *batch: self.network.score_with(run_by_steps, *batch), inputs
        )

    def source_position_logits(self, inputs: Sequence[Encoded]) -> list[Tensor]:
        theirs = self._original.position_logits(inputs) if self._original else None
        return self.position_logits(inputs) if theirs is None else theirs

    def score_faded(self, inputs: Sequence[Encoded], weights: Tensor) -> Tensor | None:
        with full_precision(self.device):
            return self.network.score_with(run_fused, *self.pad(inputs), weights)

    def pad(self, inputs: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """Returns the padded batch and the lengths that `network` reads."""
        if self.architecture.input == "real":
            padded, lengths = pad_values(inputs, self.architecture.input_size)
        else:
            padded, lengths = pad_ids(inputs, self.architecture.symbols)
        return padded.to(self.device), lengths

    def bind(self, length: int) -> "NetworkModel":
        """Fixes how far each tape jumps, as for inputs of this length, which makes it Recurrent."""
        return self._with_layers("jump", length + sum(self.architecture.frame), "tape")

    def with_memory(self, size: int) -> "NetworkModel":
        """Returns the same weights with `size` cells in each stack and tape."""
        return self._with_layers("memory_size", size, "stack or tape")

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"architecture": self.architecture.model_dump(mode="json")}

    @property
    def output_sites(self) -> dict[str, int]:
        return {f"{name}.{it.output_site}": it.width for name, it in self._blocks.items()}

    def without_end(self) -> Self:
        if (end := self.architecture.end) is None:
            return self
        view, changes = copy.copy(self), {"end": None, "unused": (*self.architecture.unused, end)}
        view.network = copy.copy(self.network)
        view.architecture = view.network.architecture = self.architecture.model_copy(update=changes)
        view._source = self._original and self._original.without_end()
        return view

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        long, theirs = _longer(inputs, self.checked_length), None
        if long and not edits and self._original:
            theirs = self._original.position_logits([inputs[row] for row in long])
        if theirs is None:
            return self._positions(inputs, edits)
        logits = self._positions(_without(inputs, long), edits)
        for row, found in zip(long, theirs, strict=True):
            logits[row] = found.to(logits[row])
        return logits

    def _positions(self, inputs: Sequence[Encoded], edits: Sequence[Edit]) -> list[Tensor]:
        rows: dict[int, Tensor] = {}
        step_bytes = max(self._step_bytes, self.outputs * self.network.dtype.itemsize)
        for group in batches(inputs, step_bytes, self._state_bytes):
            batch = [inputs[index] for index in group]
            with full_precision(self.device):
                if edits:
                    rows |= dict(zip(group, self._edited_positions(batch, edits), strict=True))
                else:
                    rows |= dict(zip(group, self.network.positions(*self.pad(batch)), strict=True))
        return [rows[index][: len(one)] for index, one in enumerate(inputs)]

    def _edited_positions(self, batch: list[Encoded], edits: Sequence[Edit]) -> Sequence[Tensor]:
        """Applies the head to what each layer put out at each position."""
        sites, lengths = self.record(batch, edits, self.output_sites)[1], list(map(len, batch))
        live = live_positions(torch.tensor(lengths), next(iter(sites.values())))
        halves = (sites[name][live] for name in self.output_sites)
        layers = [
            torch.cat(list(islice(halves, 1 + layer.bidirectional)), -1)
            for layer in self.architecture.layers
        ]
        return self.network.read(layers).split(lengths)

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        wanted = self.sites if sites is None else sites
        with full_precision(self.device):
            return trace_network(self.network, *self.pad(inputs), edits, wanted)

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        fields = {
            "task": self.info.task,
            "labels": self.info.labels,
            "architecture": self.architecture,
            "assumptions": _given_assumptions(self),
            "vocabulary": self.vocabulary,
            "targets_per": self.info.targets_per,
            **{name: getattr(self.info, name) for name in _IMPORTED_FACTS},
        }
        return fields, self.network.state_dict()

    @classmethod
    def _restored(
        cls, stored: _NetworkFile, weights: dict[str, Tensor], path: Path, device: torch.device
    ) -> Any:
        design = stored.architecture
        network = filled(lambda: Network(design), weights, design.input_size, len(design.layers))
        model = as_model(
            network.to(device),
            stored.vocabulary.restored(path) if stored.vocabulary else None,
            assumptions=stored.assumptions,
            task=stored.task,
            labels=stored.labels,
            training=stored.training,
            targets_per=stored.targets_per,
        )
        model.info = model.info.replace(**{name: getattr(stored, name) for name in _IMPORTED_FACTS})
        return model

    def _in_batches(
        self, run: Callable[[Tensor, Tensor], Tensor], inputs: Sequence[Encoded]
    ) -> Tensor:
        """Scores like lengths together, so that memory does not grow with the number of inputs."""
        groups = list(batches(inputs, self._step_bytes, self._state_bytes))
        if not groups:
            return torch.zeros(0, self.outputs, dtype=self.network.dtype, device=self.device)
        with full_precision(self.device):
            logits = [run(*self.pad([inputs[index] for index in group])) for group in groups]
        order = torch.tensor([index for group in groups for index in group], device=self.device)
        return torch.cat(logits)[order.argsort()]

    def _with_layers(self, setting: str, value: int, noun: str) -> "NetworkModel":
        fields = self.architecture.model_dump()
        chosen = [layer for layer in fields["layers"] if setting in CELLS[layer["cell"]].uses]
        if not chosen:
            raise InputError(f"This model has no {noun}. Use it as it is.")
        for layer in chosen:
            layer[setting] = value
        network = Network(validate(Architecture, fields, "The model"))
        network.to(self.device, self.network.dtype).load_state_dict(self.network.state_dict())
        return with_network(self, network)

    def _why_not_recurrent(self) -> str | None:
        if self.architecture.bidirectional:
            return BACKWARDS
        if self.architecture.head.pools:
            return "Its head pools over all positions, so the layers' state does not decide it."
        if not self.architecture.causal:
            return "Its tape jumps by the length of the input. `model.bind(length)` fixes that."
        return None

    def _check_names(self) -> None:
        symbols = self.architecture.symbols
        if self.vocabulary is not None and len(self.vocabulary.symbols) != symbols:
            reads = f"{symbols:,} symbols" if symbols else "real values"
            raise InputError(
                f"The alphabet has {len(self.vocabulary.symbols):,} symbols, but the network "
                f"reads {reads}. Give the alphabet that it was trained on."
            )
        labels = self.info.labels
        if labels is not None and len(labels) not in (self.outputs, class_count(self)):
            raise InputError(
                f"There are {len(labels)} labels for {self.outputs} outputs. Name each once."
            )


class RecurrentNetworkModel(NetworkModel, Recurrent):
    """A causal network, which can also be stepped.

    With real-valued input, the `x` of `step` is the values themselves, before any projection.
    """

    def __init__(self, *fields: Any) -> None:
        super().__init__(*fields)
        names = list(self._blocks)
        read = names if self.architecture.head.reads == "all_layers" else names[-1:]
        self._flat = FlatState(self._blocks, read)
        self.layout = self._flat.layout

    def _score(self, inputs: Sequence[Encoded]) -> Tensor:
        long = _longer(inputs, self._piece_length)
        if not long or not self.architecture.skips_masked:
            return super()._score(inputs)
        logits = super()._score(_without(inputs, long))
        for row in long:
            state = self.initial(1)
            for x in self._pieces(inputs[row]):
                state = self._through_blocks(state, x, _whole_piece)
            logits[row] = self.readout(state)[0]
        return logits

    def _positions(self, inputs: Sequence[Encoded], edits: Sequence[Edit]) -> list[Tensor]:
        long = _longer(inputs, self._piece_length)
        if not long or edits or self.architecture.mask_value is not None:
            return super()._positions(inputs, edits)
        logits = super()._positions(_without(inputs, long), edits)
        for row in long:
            pieces = self._pieces(inputs[row])
            logits[row] = read_pieces(self._read_piece, self.initial(1), pieces)[0][0]
        return logits

    def initial(self, batch: int) -> Tensor:
        return self._after(self._flat.initial(1), self.architecture.start).repeat(batch, 1)

    def embed(self, ids: Tensor) -> Tensor:
        if self.architecture.input == "real":
            no_symbols(ids)
        # Unlike indexing, a look-up does not read a negative id from the end.
        rows = torch.nn.functional.embedding(ids.to(self.device).long(), self.network.rows[:, None])
        return self.network.embed_rows(rows[..., 0])

    def embed_pad(self) -> Tensor | None:
        pad = self.architecture.pad
        return None if pad is None else self.network.embed_rows(self.network.rows.new_tensor([pad]))

    def embed_end(self) -> Tensor | None:
        numbering = self.vocabulary.numbering if self.vocabulary else None
        if numbering is None or numbering.end is None:
            return None
        # The user's id may be no row of ours: of the rows that are never fed, only `pad` is kept.
        design = self.architecture
        unfed = design.pad if design.pad == numbering.end else None
        if not (rows := [it for it in (design.end, *design.unused, unfed) if it is not None]):
            return None
        vector = self.network.embed_rows(self.network.rows.new_tensor(rows[:1]))
        return vector if vector.any() else None  # The row of a token that is never fed is zero.

    def step(self, state: Tensor, x: Tensor) -> Tensor:
        self.layout.check(state)
        return self._through_blocks(state, x, _one_step)

    def readout(self, state: Tensor) -> Tensor:
        self.layout.check(state)
        state = self._after(state, self.architecture.end)
        with full_precision(self.device):
            return self.network.read(self._flat.outputs(state))

    def stepper(self) -> Stepper:
        design = self.architecture
        in_one_pass = design.end is None and design.mask_value is None
        if in_one_pass and all(block.has_fast_run for block in self._blocks.values()):
            return PassStepper(self, self._read_piece, self._piece_length)
        plain = super().stepper()
        return compiled_stepper(self.network, plain) if is_compiled(self.network) else plain

    def _read_piece(self, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Reads (batch, time, input) vectors: the logits at each position, and the new state."""
        outputs: list[Tensor] = []

        def run(block: Block, x: Tensor, state: State) -> tuple[Tensor, State]:
            y, state = _whole_piece(block, x, state)
            outputs.append(y)
            return y, state

        state = self._through_blocks(state, x, run)
        with full_precision(self.device):
            return self.network.read(outputs), state

    def _through_blocks(self, state: Tensor, x: Tensor, run: _Run) -> Tensor:
        """Returns the new flat state, after any projection, activations and masking."""
        value = self.architecture.mask_value if self.architecture.masks_symbol else None
        kept = None if value is None else unmasked_steps(x, value)[..., None]

        def masked(depth: int, block: Block, x: Tensor, before: State) -> tuple[Tensor, State]:
            y, own = run(block, activated_input(block.layer, x), before)
            if kept is None or block.layer.masked == "read":
                return y, own
            own = tuple(it.where(kept, was) for it, was in zip(own, before, strict=True))
            return y.where(kept, 0 if block.layer.masked == "zero" else before[0]), own

        with full_precision(self.device):
            if self.network.projection is not None:
                x = self.network.projection(x)
            return self._flat.advance(state, x, masked)

    @property
    def _piece_length(self) -> int:
        return steps_per_batch(self._step_bytes)

    def _pieces(self, one: Encoded) -> Iterator[Tensor]:
        """Yields the vectors of an input's unmasked steps in pieces, which bounds the memory."""
        for name, block in self._blocks.items():
            warn_of_overflow(name, block, torch.tensor([len(one)]))
        design, most = self.architecture, self._piece_length
        for first in range(0, len(one), most):
            piece, lengths = self.pad([one[first : first + most]])
            if mask := Mask.of(piece, lengths, design.mask_value):
                piece = piece[:, mask.kept[0]]
            if piece.shape[1]:
                yield piece.to(self.network.dtype) if design.input == "real" else self.embed(piece)

    def _after(self, state: Tensor, row: int | None) -> Tensor:
        """Reads a start or end token, if there is one."""
        if row is None:
            return state
        x = self.network.embed_rows(torch.tensor(row, device=self.device))
        return self.step(state, x.expand(*state.shape[:-1], -1))


def _longer(inputs: Sequence[Encoded], most: int | None) -> list[int]:
    return [] if most is None else [row for row, one in enumerate(inputs) if len(one) > most]


def _without(inputs: Sequence[Encoded], rows: list[int]) -> list[Encoded]:
    """Empties these rows, which are answered in another way."""
    emptied = set(rows)
    return [[] if row in emptied else one for row, one in enumerate(inputs)]


def _one_step(block: Block, x: Tensor, state: State) -> tuple[Tensor, State]:
    return block.forward(x, state)


def _whole_piece(block: Block, x: Tensor, state: State) -> tuple[Tensor, State]:
    return block.run(x, torch.full((len(x),), x.shape[1]), state, False)
