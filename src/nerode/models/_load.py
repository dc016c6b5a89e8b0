"""`load`: a model from a folder, a checkpoint or a Python file."""

from os import PathLike, fspath
from pathlib import Path

import torch
from torch import nn

from nerode.core._contracts import Scorer
from nerode.core._vocabulary import Tokenize
from nerode.models._adapters._alphabet import read_alphabet
from nerode.models._adapters._checkpoint import read_checkpoint
from nerode.models._adapters._options import Alphabet, Options, flag, usable_device
from nerode.models._adapters._tokens import with_tokenizer
from nerode.models._adapters._user_code import (
    beside,
    import_name,
    names_code,
    required_parameters,
    user_errors,
)
from nerode.models._bag_folder import is_bag_folder, load_bag
from nerode.models._folder import SETTINGS_FILE, WEIGHTS_FILE, is_model_folder, load_folder
from nerode.models._wrap import adapt
from nerode.storage._errors import InputError, preview


def load(
    path: str | PathLike[str],
    alphabet: Alphabet | None = None,
    *,
    tokenizer: str | Tokenize | None = None,
    pad: str | None = None,
    start: str | None = None,
    end: str | None = None,
    unknown: str | None = None,
    nonlinearity: str | None = None,
    head_activation: str | None = None,
    returns: str | None = None,
    device: str | torch.device | None = None,
) -> Scorer:
    """Opens a model on disk. The other arguments and the result are those of `wrap`.

    Args:
        path: A folder written by `train` or by distillation; a checkpoint (.safetensors, .pt,
            .pth, .ckpt or .npz), in which nothing is ever run; or `file.py:name`, which runs that
            file. The name is a module, a class or function that builds one, or a function that
            scores words.

    Raises:
        InputError: If the model cannot be read or run, or the alphabet does not fit it.
    """
    options = Options(
        alphabet,
        tokenizer,
        pad,
        start,
        end,
        unknown,
        nonlinearity,
        head_activation,
        returns,
        device,
    )
    reference = fspath(path)
    file = Path(reference)
    if file.name in (SETTINGS_FILE, WEIGHTS_FILE) and is_model_folder(file.parent):
        file = file.parent
    if file.is_dir():
        return _open_folder(file, options)
    found, notes = _run(reference) if names_code(reference) else (read_checkpoint(file), ())
    try:
        model = adapt(found, options)
    except InputError as error:
        raise InputError(f"{reference}: {error}") from error.__cause__
    model.assumptions = (*notes, *model.assumptions)
    return model


def _run(reference: str) -> tuple[object, tuple[str, ...]]:
    """Returns what a file.py:name stands for, or what it builds."""
    found = import_name(reference)
    file, _, name = reference.rpartition(":")
    if isinstance(found, nn.Module) or not callable(found):
        return found, ()
    needs = required_parameters(found)
    if isinstance(found, type) and needs:
        raise InputError(
            f"{reference}: this class needs {preview(needs)}. Add a function that builds it, loads "
            "its weights and returns it, and name that function."
        )
    if needs != []:
        return found, ()
    with beside(Path(file)), user_errors(f"{reference}: calling it"):
        built = found()
    note = f"The weights are whatever {name}() sets, so they are random unless it loads some."
    return built, (note,) if isinstance(found, type) else ()


def _open_folder(folder: Path, options: Options) -> Scorer:
    device = usable_device(options.device or "cpu")
    model = load_bag(folder) if is_bag_folder(folder) else load_folder(folder, device=device)
    settled = ("pad", "start", "end", "unknown", "nonlinearity", "head_activation", "returns")
    options.refuse(f"{folder}, which records how it was trained", *settled)
    if options.alphabet is not None:
        own = model.vocabulary.symbols if model.vocabulary else ()
        if tuple(read_alphabet(options.alphabet).values()) != own:
            raise InputError(
                f"{folder}: it reads {preview(own) or 'real values'}, not the alphabet given. "
                f"Leave out {flag('alphabet')}."
            )
    if options.tokenizer is not None and model.vocabulary is not None:
        model.vocabulary = with_tokenizer(model.vocabulary, options.tokenizer)
    return model
