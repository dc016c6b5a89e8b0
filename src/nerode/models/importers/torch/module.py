"""A model from a torch module: the strongest contract under which it gives its own answers."""

import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn

from nerode.base import InputError, in_one_line, keeping_generators, preview
from nerode.core import Encoded, ModelInfo, Recurrent, Scorer, Traceable
from nerode.models.importers.comparing import Mismatch, Tolerance, agree
from nerode.models.importers.convert import to_network
from nerode.models.importers.custom_cell import CustomCell, Wiring
from nerode.models.importers.options import usable_device
from nerode.models.importers.scales import Scale, for_task, record_scale
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.importers.torch.arguments import NO_STATE, learned_states
from nerode.models.importers.torch.batch_size import RESIZED_NOTE, held_batch_sizes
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
    with_lengths,
)
from nerode.models.importers.torch.discover import TrialSizes, remembers
from nerode.models.importers.torch.fit import check_table, find_forward, numbered_tokens
from nerode.models.importers.torch.forward import Forward, has_forward, other_widths
from nerode.models.importers.torch.hooked import LayerSites, SubmoduleSites
from nerode.models.importers.torch.loop import loop_wirings
from nerode.models.importers.torch.policy import acting_notes, give_forward
from nerode.models.importers.torch.recognize import check_finite
from nerode.models.importers.torch.recording import recording, skips_learned_state
from nerode.models.importers.torch.repeatable import (
    Unrepeatable,
    keep_where_needed,
    make_repeatable,
)
from nerode.models.importers.torch.streaming import Looped, looped, streaming_wirings
from nerode.models.importers.torch.structure import structures
from nerode.models.importers.torch.trainable import TrainableModule
from nerode.models.importers.torch.user_code import embeddings, precision, private_copy
from nerode.models.importers.torch.wiring import find_step, wirings
from nerode.models.kernels.modules import use_torchs_layers
from nerode.models.network import BACKWARDS, Network
from nerode.models.network_model import as_model
from nerode.models.notes import empty_note, verdict_notes
from nerode.models.options import ModelOptions

# A parallel scan rounds differently from its own steps, by far more than two loops do.
_SCAN_TOLERANCE = replace(TOLERANCE, rounding=2e-3)
# A cell steps in Python, so it is checked less far. Its scores come from forward in any case.
_CELL_STEPS = 520
_DECLARE = (
    "Give the module a `forward` that runs a whole input, or the methods `embed(ids)`, "
    "`initial(batch)` and `readout(state)`."
)


class WritesStrings(InputError):
    """The forward pass gives scores for each of several symbols that it writes."""


def wrap_module(original: nn.Module, options: ModelOptions) -> Scorer:
    """Returns the strongest model that gives the module's own answers."""
    module, tokens = own_copy(original, options), read_tokens(options)
    check_finite(dict(module.named_parameters()))
    options = for_task(options)
    model, scale = _strongest(module, tokens, options)
    notes = (*acting_notes(module), *model.assumptions, *keep_where_needed(module))
    notes += tuple(verdict_notes(model.outputs))
    parameters = sum(weights.numel() for weights in module.parameters())
    model.info = model.info.replace(
        assumptions=tuple(dict.fromkeys(notes)),
        parameters=model.info.parameters or parameters or None,
        reopen=partial(_reopened, module, options) if isinstance(model, CustomCell) else None,
    )
    record_scale(model, scale, options, partial(_reopened, module))
    if tokens is None:
        model.vocabulary = None
    return model


def _reopened(
    module: nn.Module,
    options: ModelOptions,
    changed: Callable[[nn.Module], nn.Module] = lambda module: module,
) -> Scorer:
    """Opens it again, with other options or weights. A step holds values computed from those."""
    with keeping_generators(), warnings.catch_warnings(action="ignore"):
        return wrap_module(changed(module), options)


def hook_submodules(
    original: nn.Module, names: str | Iterable[str], options: ModelOptions
) -> SubmoduleSites:
    """Returns a model whose sites are the named submodules."""
    module, given, options = own_copy(original, options), read_tokens(options), for_task(options)
    forward, tokens = _whole_forward(module, given, options.features)
    source = _bounded_source(forward, tokens, options).with_convention()
    model = SubmoduleSites(source, names)
    model.vocabulary = model.vocabulary if given else None
    model.info = _with_shape(model, source).replace(
        judges_empty=source.empty is None, reads_backwards=_reads_backwards(source, model)
    )
    record_scale(model, source.scale, options, partial(hook_submodules, module, [*model.sites]))
    model.assumptions = (
        *_notes(source, source.tokens),
        *keep_where_needed(forward.module),
        *model.assumptions,
    )
    return model


def own_copy(original: nn.Module, options: ModelOptions) -> nn.Module:
    """Returns the copy that we run, without wrappers for training."""
    options.refuse("a module, whose code shows it", "nonlinearity", "head_activation")
    while isinstance(original, nn.DataParallel | nn.parallel.DistributedDataParallel):
        original = original.module
    original = getattr(original, "_orig_mod", original)  # What torch.compile wraps.
    module = private_copy(original, usable_device(options.device) if options.device else None)
    use_torchs_layers(module)
    give_forward(module)
    make_repeatable(module)
    return module


def _strongest(
    module: nn.Module, tokens: TokenIds | None, options: ModelOptions
) -> tuple[Scorer, Scale]:
    try:
        forward, fitted = _whole_forward(module, tokens, options.features)
    except Unrepeatable:
        raise
    except InputError as error:
        if find_step(module) is None:
            if stepped := _forward_as_step(module, tokens, options):
                return stepped
            raise
        why = f"the forward pass could not be run. {error}"
        return _unchecked_cell(
            module, tokens, options, why if has_forward(module) else "there is no forward pass."
        )
    # A step also runs on a whole input, whose positions it takes for a batch.
    may_be_a_step = forward.signature.needs_state and find_step(module) is None
    may_be_a_step = may_be_a_step and not remembers(forward)
    if may_be_a_step and (stepped := _forward_as_step(module, tokens, options)):
        return stepped
    tokens = fitted
    keep_where_needed(module)
    if options.alphabet is not None and options.task is None and _writes_strings(forward):
        raise WritesStrings(f"{forward.subject} writes a string for each input.")
    source = _bounded_source(forward, tokens, options)
    model = _by_any_route(source)
    model.info = _with_shape(model, source)
    has_gradients = model.info.differentiable and not forward.classes and [*module.parameters()]
    if has_gradients and model.info.origin != "network":
        trainable = partial(_trainable, module, source, options, isinstance(model, Recurrent))
        model.info = model.info.replace(trainable=trainable)
    return model, source.scale


def _bounded_source(
    forward: Forward, tokens: TokenIds | None, options: ModelOptions
) -> ModuleSource:
    source = with_lengths(module_source(forward, tokens, options.returns))
    if tokens and tokens.pad and source.shortest > 2 and source.longest:  # Inputs must be padded.
        return replace(source, tokens=tokens.reading_pad(*tokens.pad))
    return source


def _with_shape(model: Scorer, source: ModuleSource) -> ModelInfo:
    """Adds the lengths that the forward pass takes, and whether it answers at each position."""
    is_whole = not isinstance(model, Recurrent) and model.info.origin != "network"
    return model.info.replace(
        max_length=source.longest,
        min_length=source.shortest if is_whole and source.shortest > 1 else 0,
        targets_per="position" if source.forward.positions else "sequence",
    )


def _trainable(
    original: nn.Module, source: ModuleSource, options: ModelOptions, causal: bool
) -> TrainableModule:
    """Finds the call again, since a first state may come from the module that is called."""
    module = own_copy(original, options)
    with keeping_generators(), warnings.catch_warnings(action="ignore"):
        forward, _ = _whole_forward(module, read_tokens(options), options.features)
    keep_where_needed(module)
    wrap = partial(_reopened, options=options)
    return TrainableModule(module, replace(source, forward=forward), wrap, causal=causal)


def _writes_strings(forward: Forward) -> bool:
    """Tells whether it returns a table for each input, whose rows are not the input's positions."""
    shape = forward.raw(forward.sample(1 + forward.pairs, forward.shortest)).shape
    return not forward.positions and sum(size > 1 for size in shape) > 1 + forward.pairs


def _whole_forward(
    module: nn.Module, tokens: TokenIds | None, features: int | None
) -> tuple[Forward, TokenIds | None]:
    """Finds how to run the module on a whole input: in one call, or else in one for each step."""
    usual = TrialSizes((features,) if features else ())
    trials = [(it, usual) for it in (module, *(looped(module) if has_forward(module) else ()))]
    if holds_batch_size := bool(held_batch_sizes(module)):
        trials += [(it, replace(usual, resizes=True)) for it, _ in trials]
    # Widths come before lengths, or a fixed width would pass for a fixed length.
    trials += [(module, TrialSizes(other_widths(module)))] * (tokens is None and features is None)
    trials += [(module, replace(usual, long=True))]
    found: list[tuple[bool, tuple[Forward, TokenIds | None]]] = []
    errors, is_usual = [], False
    for one, search in trials:
        if search is not usual and not search.resizes and is_usual:
            break
        try:
            forward, fitted = find_forward(one, tokens, search)
        except Unrepeatable:
            raise
        except InputError as error:
            errors.append(error)
            continue
        has_memory = remembers(forward) and (one is module or forward.positions)
        # A `view` of a fixed window also runs on one whole window a step, but mixes up a batch.
        # Code for a fixed batch may take the steps of one input for that batch.
        may_go_alone = one is module and search is usual and not holds_batch_size
        if has_memory and (forward.batched or may_go_alone):
            return _from_learned_state(forward), fitted
        if has_memory or one is module:
            found.append((bool(has_memory), (forward, fitted)))
        is_usual |= bool(has_memory) and search is usual
    if not found:
        raise errors[0]
    return max(found, key=lambda it: it[0])[1]


def _from_learned_state(forward: Forward) -> Forward:
    """Passes the module's learned first state in place of None, if it does not read that itself."""
    loop = forward.module if isinstance(forward.module, Looped) else None
    module, x = loop.cell if loop else forward.module, forward.sample(2, forward.shortest)
    takes_state = forward.signature.states if loop else forward.signature.needs_state
    if not takes_state or (loop or forward).first is not NO_STATE:
        return forward
    if not skips_learned_state(module, partial(forward, x)):
        return forward
    for first in learned_states(module):
        other = replace(forward, first=first)
        if loop:
            other = replace(forward, module=loop.starting_from(first))
        with suppress(InputError):
            other(x)
            return other
    return forward


def module_source(forward: Forward, tokens: TokenIds | None, returns: str | None) -> ModuleSource:
    """Returns a module's forward pass on encoded inputs, with what its outputs mean."""
    samples = [forward.sample(8, length) for length in (forward.shortest, forward.longer)]
    values = torch.cat([forward(sample) for sample in samples])
    with recording(forward.module) as record:
        one = forward(samples[0][:1])
    return ModuleSource(forward, tokens, record.scale(values, returns, one))


def _by_any_route(source: ModuleSource) -> Scorer:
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
        _notes(source, tokens),
        judges_empty=source.empty is None,
        features=None if tokens else forward.width,
    )
    traced = layer_sites(source) or SubmoduleSites.with_memory(source)
    if _reads_backwards(source, traced):
        box.info = box.info.replace(reads_backwards=True, why_not_recurrent=BACKWARDS)
    if traced is None:
        return box
    notes = (*traced.assumptions, *_notes(source, tokens))
    notes += tuple(_empty_notes(source)) * (source.empty is not None)
    traced.info = box.info.replace(origin="module", assumptions=notes)
    return traced


def _reads_backwards(source: ModuleSource, traced: Traceable | None) -> bool:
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
        notes = [*_notes(source, tokens), *notes, checked]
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
        cell.assumptions = (*wiring.notes, *_notes(source, exact.tokens), *notes, checked)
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


def _forward_as_step(
    module: nn.Module, tokens: TokenIds | None, options: ModelOptions
) -> tuple[Scorer, Scale] | None:
    """Tries a forward pass that returns only its next state, and leaves the head to its caller."""
    module.step = module.forward  # type: ignore[assignment]
    if find_step(module) is not None:
        with suppress(InputError):
            return _unchecked_cell(module, tokens, options, "the forward pass is itself the step.")
    del module.step
    return None


def _unchecked_cell(
    module: nn.Module, tokens: TokenIds | None, options: ModelOptions, why: str
) -> tuple[Scorer, Scale]:
    """With nothing to check against, a wiring must be the only one, and use every weight."""
    if precision(module)[0].itemsize < 4:
        module = module.float()
    tables = embeddings(module)
    if tables:
        tokens = (
            check_table(tokens, tables[0]) if tokens else numbered_tokens(tables[0].num_embeddings)
        )
    ways = wirings(module, tokens, options.features, options.returns, checked=False)
    wiring, *others = (it[0] for it in ways)
    cell, name = CustomCell(wiring, tokens), type(module).__name__
    generator, features = torch.Generator().manual_seed(0), cell.info.features
    sample = list(torch.randn(4, 3, features or 1, generator=generator))
    sample = (
        sample if tokens is None else [it.long().abs()[:, 0] % len(tokens.rows) for it in sample]
    )
    with recording(module) as record:
        logits = cell.score(sample)
    for other in others:
        is_alike = other.features == wiring.features or tokens is not None
        if not is_alike or not agree(logits, CustomCell(other, tokens).score(sample)):
            ours, theirs = (
                " ".join(it for it in one.notes if it not in two.notes)
                for one, two in ((wiring, other), (other, wiring))
            )
            raise InputError(
                f"{wiring.subject} runs in more than one way, and {why} In one: {ours} In another: "
                f"{theirs} {_DECLARE}"
            )
    is_declared = all(callable(getattr(module, it, None)) for it in ("initial", "readout"))
    unused = [
        at
        for at, weights in module.named_parameters()
        if id(weights) not in record.touched and not torch.isin(weights, wiring.start).all()
    ]
    if unused and not is_declared:
        raise InputError(f"No step or readout of {name} uses {preview(unused)}. {_DECLARE}")
    notes = (*wiring.notes, wiring.head.scale.note, *(tokens.assumptions if tokens else ()))
    cell.info = cell.info.replace(
        assumptions=(*notes, f"The steps were checked against nothing, as {why}"),
        reading=None if is_declared else f"{' '.join(wiring.notes[1:])} That is assumed: {why}",
    )
    return cell, wiring.head.scale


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


def _notes(source: ModuleSource, tokens: TokenIds | None) -> list[str]:
    module = source.forward.module
    notes = module.notes if isinstance(module, Looped) else source.forward.notes
    notes += [RESIZED_NOTE] * source.forward.resizes
    notes += [source.scale.note, *(tokens.assumptions if tokens else ())]
    if not remembers(source.forward):
        notes.append("However it was called, no earlier step affected its output.")
    return notes
