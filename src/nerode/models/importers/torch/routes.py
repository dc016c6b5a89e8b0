"""The routes from a forward pass to a state: our layers, a checked cell, or none."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn

from nerode.base import InputError, in_one_line
from nerode.core import Encoded, Recurrent, Scorer, Traceable
from nerode.models.importers.comparing import Mismatch, Tolerance, agree
from nerode.models.importers.convert import to_network
from nerode.models.importers.custom_cell import CustomCell, Wiring
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.batch_size import RESIZED_NOTE
from nerode.models.importers.torch.black_box import (
    BlackBoxModel,
    ModuleSource,
)
from nerode.models.importers.torch.cell import CheckedCell
from nerode.models.importers.torch.check import (
    LENGTHS,
    TOLERANCE,
    check_forward,
    check_positions,
    longest_checked,
)
from nerode.models.importers.torch.discover import remembers
from nerode.models.importers.torch.hooked import LayerSites, SubmoduleSites
from nerode.models.importers.torch.loop import loop_wirings
from nerode.models.importers.torch.streaming import Looped, streaming_wirings
from nerode.models.importers.torch.structure import structures
from nerode.models.importers.torch.user_code import precision
from nerode.models.importers.torch.wiring import find_step, wirings
from nerode.models.network import BACKWARDS, Network
from nerode.models.network_model import as_model
from nerode.models.notes import empty_note

# A parallel scan rounds differently from its own steps, by far more than two loops do.
_SCAN_TOLERANCE = replace(TOLERANCE, rounding=2e-3)
# A cell steps in Python, so it is checked less far. Its scores come from forward in any case.
_CELL_STEPS = 520


def by_any_route(source: ModuleSource) -> Scorer:
    """Tries each way to a state, and else settles for the module's activations or its answers."""
    forward, exact = source.forward, _at_full_precision(source)
    routes: list[Callable[[], Scorer]] = [partial(_as_network, source, exact)]
    reason = _why_no_step(source)
    if reason is None:
        routes.append(partial(_as_cell, source, exact, partial(loop_wirings, exact)))
    if find_step(forward.module):
        declared = partial(
            wirings, exact.forward.module, exact.tokens, forward.width, None, checked=True
        )
        by_method = partial(_as_cell, source, exact, lambda: chain.from_iterable(declared()))
        # A declared layout asks for the module's own names for its state.
        routes.insert(not hasattr(forward.module, "layout"), by_method)
    if reason is None and forward.batched and forward.signature.states:
        stream = partial(
            _as_cell, source, exact, partial(streaming_wirings, exact), tolerance=_SCAN_TOLERANCE
        )
        # A module that offers a cache has no loop worth tracing.
        routes.insert(len(routes) - bool(forward.signature.flags), stream)
    for route in routes:
        try:
            return route()
        except Mismatch as problem:
            failure = str(problem)
            if problem.length > max(LENGTHS):  # They part late, as when forward stops reading.
                break
        except (InputError, RuntimeError, IndexError) as problem:  # Its steps may not run alone.
            failure = f"it could not be taken apart ({in_one_line(problem)})"
    return without_state(source.with_convention(), reason or failure)


def _why_no_step(source: ModuleSource) -> str | None:
    """Says why no step can be cut out of the forward pass, where that shows without tracing it."""
    forward = source.forward
    if any(it.bidirectional for it in forward.module.modules() if isinstance(it, nn.RNNBase)):
        return "it also reads backwards"
    if forward.fixed:
        return f"its forward pass takes only inputs of {source.shortest:,} steps"
    if source.shortest > 2:
        return f"its forward pass needs {source.shortest:,} steps at once, as a convolution does"
    return None


def without_state(source: ModuleSource, reason: str) -> Scorer:
    """Settles for the module's activations or its answers. `reason` says why it has no step."""
    tokens, forward = source.tokens, source.forward
    box = BlackBoxModel(
        source,
        tokens.vocabulary if tokens else None,
        forward.outputs,
        reason,
        source_notes(source, tokens),
        judges_empty=source.empty is None,
        features=None if tokens else forward.width,
    )
    traced = layer_sites(source) or SubmoduleSites.with_memory(source)
    if reads_backwards(source, traced):
        box.info = box.info.replace(reads_backwards=True, why_not_recurrent=BACKWARDS)
    if traced is None:
        return box
    notes = (*traced.assumptions, *source_notes(source, tokens))
    notes += tuple(_empty_notes(source)) * (source.empty is not None)
    traced.info = box.info.replace(origin="module", assumptions=notes)
    return traced


def reads_backwards(source: ModuleSource, traced: Traceable | None) -> bool:
    """A traced layer shows it, or else an output that changes with what follows its position."""
    if traced is not None and any(map(traced.backward_units, traced.sites)):
        return True
    forward = source.forward
    if not forward.positions:
        return False
    length = forward.shortest if forward.fixed else forward.longer
    inputs, half = [forward.sample(1, length, seed) for seed in range(4)], length // 2
    first, *others = (
        source.every_position(torch.cat([inputs[0][:, :half], it[:, half:]], 1)) for it in inputs
    )
    return first.shape[1] >= length and not all(
        agree(first[:, :half], it[:, :half]) for it in others
    )


def layer_sites(source: ModuleSource) -> LayerSites | None:
    """Returns the model whose sites are torch's layers, if any of them follows the input."""
    with suppress(InputError):
        model = LayerSites(source)
        return model if model.sites else None
    return None


def _at_full_precision(source: ModuleSource) -> ModuleSource:
    """Half precision rounds too coarsely to tell a right conversion from a wrong one."""
    module = source.forward.module
    if precision(module)[0].itemsize >= 4:
        return source
    return replace(source, forward=replace(source.forward, module=copy.deepcopy(module).float()))


def _as_network(source: ModuleSource, exact: ModuleSource) -> Scorer:
    """Copies torch's plain layers into our compiled ones, which is only a faster path."""
    device, problems = precision(source.forward.module)[1], []
    for parts, tokens in structures(exact.forward, exact.tokens):
        network = to_network(parts, tokens).to(device)
        model = as_model(network, None)
        try:
            checked = _check_network(model, network, exact)
        except Mismatch as problem:
            problems.append(problem)
            continue
        source, notes = _with_empty(source, model)
        notes = [*source_notes(source, tokens), *notes, checked]
        vocabulary = tokens.vocabulary if tokens else None
        model = as_model(network, vocabulary, assumptions=notes, source=_Original(source, model))
        # Only a causal model reads on from its start state. For others, that answer is our own.
        if not isinstance(model, Recurrent) and source.empty is not None:
            model.info = model.info.replace(judges_empty=False)
        model.checked_length = longest_checked(exact)
        return model
    raise problems[0]


def _check_network(model: Scorer, network: Network, exact: ModuleSource) -> str:
    def nudged() -> Scorer:
        other = torch.float32 if network.dtype == torch.float64 else torch.float64
        return as_model(copy.deepcopy(network).to(other), None)

    subject = "its layers, run in a row,"
    checked = check_forward(model.score, lambda it: nudged().score(it), exact, subject)
    check_positions(model.position_logits, lambda it: nudged().position_logits(it), exact, subject)
    return checked


def _as_cell(
    source: ModuleSource,
    exact: ModuleSource,
    candidates: Callable[[], Iterable[Wiring]],
    *,
    tolerance: Tolerance = TOLERANCE,
) -> Scorer:
    problems = []
    for wiring in candidates():
        cell = CheckedCell(wiring, exact.tokens)
        try:
            nudged = cell.with_step(partial(_nudged, cell)).score
            checked = check_forward(cell.score, nudged, exact, "its steps", tolerance, _CELL_STEPS)
        except Mismatch as problem:
            problems.append(str(problem))
            continue
        source, notes = _with_empty(source, cell)
        if source.empty is None:  # The forward pass answers, whether or not the steps do.
            cell.info = cell.info.replace(judges_empty=True)
        elif not cell.info.judges_empty:
            notes = _empty_notes(source)
        cell.source, layers = source, layer_sites(source)
        cell.info = cell.info.replace(differentiable=_has_derivatives(cell))
        if layers is not None and set(cell.layout.sites) <= set(layers.sites):
            cell.layers, cell.sites, notes = layers, layers.sites, [*layers.assumptions, *notes]
            cell.gate_sites = layers.gate_sites
        cell.assumptions = (*wiring.notes, *source_notes(source, exact.tokens), *notes, checked)
        return cell
    raise Mismatch(problems[0])


def _has_derivatives(cell: CustomCell) -> bool:
    """Code for inference may switch gradients off, or overwrite its state."""
    state = cell.initial(2).requires_grad_()
    x = state.new_zeros(2, cell.info.features) if cell.info.features else None
    try:
        with torch.enable_grad():
            after = cell.step(state, cell.embed(torch.zeros(2).long()) if x is None else x)
            torch.autograd.grad(after.sum(), state)
    except (InputError, RuntimeError):
        return False
    return True


def _nudged(cell: CustomCell, state: Tensor, x: Tensor) -> Tensor:
    """Moves each state by a rounding error, to show how far that carries."""
    return cell.step(state, x) * (1 + torch.finfo(state.dtype).eps)


def _with_empty(source: ModuleSource, model: Scorer) -> tuple[ModuleSource, list[str]]:
    """Lets our steps judge the inputs that are too short for the forward pass."""
    source, notes = replace(source, by_steps=copy.copy(model).score), []
    if source.shortest > 1:
        notes.append(
            f"The forward pass takes no input of under {source.shortest:,} steps. Those are judged "
            "by its own steps, stopped early."
        )
    if source.takes_empty():
        return source, notes
    note = "The forward pass cannot take the empty string: that is judged from the start state."
    source = replace(source, empty=model.score([[]])[0].detach())
    return source, notes or [note] * (source.tokens is not None)


def _empty_notes(source: ModuleSource) -> list[str]:
    return [empty_note(source.forward.outputs)] if source.tokens else []


@dataclass(frozen=True)
class _Original:
    """The user's forward pass, with its logits on the scale of our copy."""

    source: ModuleSource
    ours: Scorer

    def __call__(self, inputs: Sequence[Encoded]) -> Tensor:
        theirs = self.source(inputs)
        if not _ends_in_softmax(self.source):
            return theirs
        return _shifted(theirs, self.ours.score(inputs))

    def position_logits(self, inputs: Sequence[Encoded]) -> list[Tensor] | None:
        theirs = self.source.position_logits(inputs)
        if theirs is None or not _ends_in_softmax(self.source):
            return theirs
        return list(map(_shifted, theirs, self.ours.position_logits(inputs)))

    def without_end(self) -> "_Original":
        ours = self.ours.without_end()
        return _Original(_with_empty(self.source.without_end(), ours)[0], ours)


def _ends_in_softmax(source: ModuleSource) -> bool:
    return source.scale.kind != "logits" and source.scale.joint


def _shifted(theirs: Tensor, ours: Tensor) -> Tensor:
    """A softmax forgets the logits' common offset, which has no bearing on a verdict."""
    return theirs.to(ours.device).log_softmax(1) + ours.logsumexp(1, keepdim=True)


def source_notes(source: ModuleSource, tokens: TokenIds | None) -> list[str]:
    module = source.forward.module
    notes = module.notes if isinstance(module, Looped) else source.forward.notes
    notes += [RESIZED_NOTE] * source.forward.resizes
    notes += [source.scale.note, *(tokens.assumptions if tokens else ())]
    if not remembers(source.forward):
        notes.append("However it was called, no earlier step affected its output.")
    return notes
