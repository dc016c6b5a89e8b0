"""`wrap`: a user's module, state dict, cell or function behind the contracts."""

import copy
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike

from torch import nn

from nerode.base import InputError, Tokenize, is_named_as, keeping_generators, preview, takes
from nerode.core import Scorer, Transducer, symbolic
from nerode.models.importers.alphabet import read_alphabet
from nerode.models.importers.tokens import with_tokenizer
from nerode.models.importers.torch.function import wrap_function
from nerode.models.importers.torch.module import WritesStrings, wrap_module
from nerode.models.importers.torch.state_dict import wrap_state_dict
from nerode.models.importers.torch.transducer import wrap_decoding, wrap_rewriting
from nerode.models.importers.torch.writers import takes_target
from nerode.models.options import FILE_ONLY, ModelOptions, flag
from nerode.models.tasks import declared

_SETTLED = (
    "target_alphabet",
    "pad",
    "start",
    "end",
    "unknown",
    "nonlinearity",
    "head_activation",
    "returns",
    "readout",
)


@takes(ModelOptions, positional=["alphabet"], without=FILE_ONLY)
def wrap(model: object, options: ModelOptions) -> Scorer:
    """Makes a model that nerode can analyze, and leaves yours unchanged.

    A module is copied, so later training does not reach the result. It is `Recurrent` if a step
    reproduces its own forward pass, and otherwise `Traceable` if it holds a recurrent layer.

    Args:
        model: A module, an (encoder, decoder) pair, a state dict, an object with a `step` method,
            or a function that scores words or rewrites strings. A nerode model is returned as it
            is, or with another tokenizer.

    Returns:
        The model. Its `assumptions` list everything that was assumed.

    Raises:
        InputError: If the model cannot be read or run, or the alphabet does not fit it.
    """
    return adapt(model, options)


def adapt(model: object, options: ModelOptions) -> Scorer:
    """Opens a model in memory, with the task and the longest input that the user declares."""
    if not isinstance(model, Mapping):
        options.refuse("a model that shows what its head reads", "readout")
    opened = _adapted(model, options)
    if isinstance(model, Scorer) or not isinstance(opened, Transducer):
        options.refuse("a model that is not a transducer in your own code", "target_alphabet")
    return declared(opened, options, model)


def _adapted(model: object, options: ModelOptions) -> Scorer:
    """Hands the model to the adapter for its kind."""
    if isinstance(model, Scorer):
        options.refuse("a model that is already wrapped", "device")
        return reopened(model, options, "a model that is already wrapped")
    if isinstance(model, str | PathLike):
        raise InputError(f"wrap takes an object in memory. For a file, use nerode.load({model!r}).")
    if isinstance(model, type):
        raise InputError(
            f"{model.__name__} is a class. Build one, load its weights, and wrap that."
        )
    if isinstance(model, Mapping):
        with keeping_generators():
            return wrap_state_dict(model, options)
    # Most trial calls are wrong, and what torch says of those is no news of the model.
    with keeping_generators(), warnings.catch_warnings(action="ignore"):
        if isinstance(model, nn.Module):
            return _from_module(model, options)
        if (
            isinstance(model, tuple | list)
            and [isinstance(it, nn.Module) for it in model] == [True] * 2
        ):
            return wrap_decoding(model, options)
        if callable(getattr(model, "step", None)):
            return wrap_module(_as_module(model), options)
        if callable(model):
            return wrap_rewriting(model, options) or wrap_function(model, options)
    raise InputError(
        f"A {type(model).__name__} cannot be wrapped. Pass a torch module, a state dict, an object "
        "with a `step` method, or a function that scores words."
    )


def _from_module(module: nn.Module, options: ModelOptions) -> Scorer:
    if options.task != "transducer" and not takes_target(module):
        with suppress(WritesStrings):
            return wrap_module(module, options)
    return wrap_decoding([module], options)


def reopened(model: Scorer, options: ModelOptions, kind: str) -> Scorer:
    """Gives a copy of a finished model its tokenizer, and refuses the options that it settles."""
    options.refuse(kind, *_SETTLED)
    if options.alphabet is not None:
        own = model.vocabulary.symbols if model.vocabulary else ()
        given = tuple(read_alphabet(options.alphabet, options.encoding).values())
        roles = "pad", "start", "end"
        plain = tuple(it for it in given if not any(is_named_as(role, it) for role in roles))
        if own not in (given, plain) or not own:
            raise InputError(
                f"{flag('alphabet')} does not fit {kind}: it reads "
                f"{preview(own) or 'no named symbols'}, not the alphabet given. Leave it out."
            )
    if model.vocabulary is None:
        options.refuse("a model without an alphabet", "tokenizer")
    elif options.tokenizer is not None:
        model = copy.copy(model)
        if isinstance(model, Transducer):
            _give_tokenizer(model, options.tokenizer)
        else:
            model.vocabulary = with_tokenizer(symbolic(model), options.tokenizer)
    return model


def _give_tokenizer(model: Transducer, tokenizer: str | Tokenize) -> None:
    """The user's code goes to the sides that it split in training, or else to the inputs."""
    source, target = model.vocabulary, model.target
    given = with_tokenizer(source, tokenizer)
    if given.custom and target.custom:
        if not source.custom or source.tokenizer == target.tokenizer:
            model.target = replace(target, tokenizer=given.tokenizer, custom=given.custom)
        if not source.custom:
            return
    model.vocabulary = given


def _as_module(cell: object) -> nn.Module:
    """Gathers the methods and layers of a plain object on a module of the same name."""
    module = type(type(cell).__name__, (nn.Module,), {})()
    for name in dir(cell):
        if not name.startswith("_") and (name == "forward" or not hasattr(module, name)):
            setattr(module, name, getattr(cell, name, None))
    return module
