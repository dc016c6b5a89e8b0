"""Opening a model for its neurons. It may also be a Hugging Face model or any PyTorch module."""

from collections.abc import Iterable, Sequence
from functools import partial

from torch import nn

from nerode.base import InputError, keeping_generators, names_code, takes
from nerode.core import Scorer, Traceable, require
from nerode.models import (
    FILE_ONLY,
    ModelOptions,
    declared,
    hook_pretrained,
    hook_submodules,
    is_hugging_face,
    load_with,
    open_stacks,
)
from nerode.models import hugging_face as hugging_face
from nerode.neurons.settings import NeuronsModelOptions

_NOT_FOR_HOOKS = ("readout", "target_alphabet", "nonlinearity", "head_activation")


@takes(ModelOptions, positional=["alphabet"], without=(*FILE_ONLY, *_NOT_FOR_HOOKS))
def hook(module: nn.Module, names: str | Iterable[str], options: ModelOptions) -> Traceable:
    """Makes a model whose sites are submodules of yours, which is copied and left unchanged.

    Args:
        module: Any PyTorch model that `nerode.wrap` can call.
        names: As `named_modules` gives them. Each must return a value for every position, or be
            called once for each. Of a tuple, the first tensor counts.

    Raises:
        InputError: If the model cannot be run, or a submodule has no value for each position.
    """
    return _hooked(names, module, options)


def _hooked(names: str | Iterable[str], module: object, options: ModelOptions) -> Traceable:
    if not isinstance(module, nn.Module):
        raise InputError(
            f"Only a torch module has submodules, and this is a {type(module).__name__}. Name "
            "one as file.py:name, or leave out --module."
        )
    options.refuse("a module whose submodules are recorded", *_NOT_FOR_HOOKS)
    with keeping_generators():
        model = declared(hook_submodules(module, names, options), options, module)
    return require(model, Traceable, "A hook")


def open_traceables(paths: Sequence[str], options: NeuronsModelOptions) -> list[Scorer]:
    """Opens each MODEL."""
    models = [_open(path, options) for path in paths]
    for path, model in zip(paths, models, strict=True):
        model.info = model.info.replace(path=path)
    return models


def _open(path: str, options: NeuronsModelOptions) -> Scorer:
    given = {name: it for name, it in options if it is not None and name != "modules"}
    if is_hugging_face(path):
        return hook_pretrained(path, options.modules, ModelOptions(**given))
    if options.modules is None:
        if path.lower().endswith(".npy"):
            raise InputError(f"{path}: this is not a model. Pass it with --activations.")
        return open_stacks([path], ModelOptions(**given))[0]
    if not names_code(path):
        raise InputError(
            f"{path}: --module needs the model's code, as in file.py:name. Use --site to choose "
            "among this model's layers."
        )
    return load_with(partial(_hooked, options.modules), path, ModelOptions(**given))
