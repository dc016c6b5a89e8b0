"""A model from a torch module: the strongest contract under which it gives its own answers."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from nerode.base import InputError, keeping_generators
from nerode.core import ModelInfo, Recurrent, Scorer
from nerode.models.importers.custom_cell import CustomCell
from nerode.models.importers.options import usable_device
from nerode.models.importers.scales import Scale, for_task, record_scale
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.importers.torch.black_box import (
    ModuleSource,
)
from nerode.models.importers.torch.check import (
    with_lengths,
)
from nerode.models.importers.torch.discover import remembers
from nerode.models.importers.torch.forward import Forward, has_forward
from nerode.models.importers.torch.hooked import SubmoduleSites
from nerode.models.importers.torch.policy import acting_notes, give_forward
from nerode.models.importers.torch.recognize import check_finite
from nerode.models.importers.torch.recording import recording
from nerode.models.importers.torch.repeatable import (
    Unrepeatable,
    keep_where_needed,
    make_repeatable,
)
from nerode.models.importers.torch.routes import by_any_route, reads_backwards, source_notes
from nerode.models.importers.torch.trainable import TrainableModule
from nerode.models.importers.torch.unchecked import forward_as_step, unchecked_cell
from nerode.models.importers.torch.user_code import private_copy
from nerode.models.importers.torch.whole_forward import whole_forward
from nerode.models.importers.torch.wiring import find_step
from nerode.models.kernels.modules import use_torchs_layers
from nerode.models.notes import verdict_notes
from nerode.models.options import ModelOptions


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
    forward, tokens = whole_forward(module, given, options.features)
    source = _bounded_source(forward, tokens, options).with_convention()
    model = SubmoduleSites(source, names)
    model.vocabulary = model.vocabulary if given else None
    model.info = _with_shape(model, source).replace(
        judges_empty=source.empty is None, reads_backwards=reads_backwards(source, model)
    )
    record_scale(model, source.scale, options, partial(hook_submodules, module, [*model.sites]))
    model.assumptions = (
        *source_notes(source, source.tokens),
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
        forward, fitted = whole_forward(module, tokens, options.features)
    except Unrepeatable:
        raise
    except InputError as error:
        if find_step(module) is None:
            if stepped := forward_as_step(module, tokens, options):
                return stepped
            raise
        why = f"the forward pass could not be run. {error}"
        return unchecked_cell(
            module, tokens, options, why if has_forward(module) else "there is no forward pass."
        )
    # A step also runs on a whole input, whose positions it takes for a batch.
    may_be_a_step = forward.signature.needs_state and find_step(module) is None
    may_be_a_step = may_be_a_step and not remembers(forward)
    if may_be_a_step and (stepped := forward_as_step(module, tokens, options)):
        return stepped
    tokens = fitted
    keep_where_needed(module)
    if options.alphabet is not None and options.task is None and _writes_strings(forward):
        raise WritesStrings(f"{forward.subject} writes a string for each input.")
    source = _bounded_source(forward, tokens, options)
    model = by_any_route(source)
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
        forward, _ = whole_forward(module, read_tokens(options), options.features)
    keep_where_needed(module)
    wrap = partial(_reopened, options=options)
    return TrainableModule(module, replace(source, forward=forward), wrap, causal=causal)


def _writes_strings(forward: Forward) -> bool:
    """Tells whether it returns a table for each input, whose rows are not the input's positions."""
    shape = forward.raw(forward.sample(1 + forward.pairs, forward.shortest)).shape
    return not forward.positions and sum(size > 1 for size in shape) > 1 + forward.pairs


def module_source(forward: Forward, tokens: TokenIds | None, returns: str | None) -> ModuleSource:
    """Returns a module's forward pass on encoded inputs, with what its outputs mean."""
    samples = [forward.sample(8, length) for length in (forward.shortest, forward.longer)]
    values = torch.cat([forward(sample) for sample in samples])
    with recording(forward.module) as record:
        one = forward(samples[0][:1])
    return ModuleSource(forward, tokens, record.scale(values, returns, one))
