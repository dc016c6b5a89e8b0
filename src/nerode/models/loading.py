"""`load`: a model from a folder, a checkpoint, an ONNX or Keras file, or a Python file."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path

import torch
from torch import nn

from nerode.base import (
    InputError,
    beside,
    errors_in,
    file_of,
    format_name,
    import_name,
    names_code,
    preview,
    read_json,
    takes,
    user_errors,
)
from nerode.core import Recurrent, Scorer, Transducer
from nerode.models.bag.model import BagModel
from nerode.models.folder import (
    SETTINGS_FILE,
    WEIGHTS_FILE,
    StoredModel,
    is_model_folder,
)
from nerode.models.importers.exported import is_exported, open_exported
from nerode.models.importers.graph.listing import ALL, OnlyInParts
from nerode.models.importers.hugging_face.opening import traced_pretrained
from nerode.models.importers.hugging_face.pretrained import is_hugging_face, read_pretrained
from nerode.models.importers.options import usable_device
from nerode.models.importers.torch.checkpoint import (
    find_state_dict,
    read_checkpoint,
    saved_arguments,
    weights_in,
)
from nerode.models.importers.torch.restore import with_weights
from nerode.models.importers.torch.user_code import required_parameters
from nerode.models.network_model import NetworkModel
from nerode.models.options import GRAPH_ONLY, ModelOptions, flag
from nerode.models.seq2seq.model import TransducerModel
from nerode.models.seq2seq.parts import named_part
from nerode.models.tasks import declared
from nerode.models.wrapping import adapt, reopened

Notes = tuple[str, ...]
Adapter = Callable[[object, ModelOptions], Scorer]

_STORED: tuple[type[StoredModel], ...] = (NetworkModel, TransducerModel, BagModel)


@takes(ModelOptions, positional=["alphabet"])
def load(path: str | PathLike[str], options: ModelOptions) -> Scorer:
    """Opens a model on disk. The result is as from `wrap`.

    Args:
        path: A folder written by `train` or by distillation; a checkpoint (.safetensors, .pt,
            .pth, .ckpt or .npz), a folder from `save_pretrained`, `hf:NAME` on the Hugging Face
            hub, or an ONNX or Keras file, in which no Python code is ever run; or `file.py:name`,
            which runs that file. The name is a module, a class or function that builds one, or a
            function that scores words.

    Raises:
        InputError: If the model cannot be read or run, or the alphabet does not fit it.
    """
    return load_with(adapt, fspath(path), options)


def load_with(adapter: Adapter, path: str, options: ModelOptions) -> Scorer:
    """As `load`, with `adapter` to make a model of what a Python file or a checkpoint holds."""
    model = copy.copy(_open(adapter, path, options))  # The user's file may hold a finished model.
    model.info = model.info.replace(path=path)
    return model


def load_folder(folder: Path, *, device: str | torch.device = "cpu") -> StoredModel:
    """Reads a folder that a model's `save` wrote. No code that it names is run."""
    if not is_model_folder(folder):
        raise InputError(
            f"{folder}: there is no {SETTINGS_FILE} here. "
            "Name a folder that `nerode train` wrote, or a checkpoint file. If its training was "
            "interrupted, repeat that command to finish it."
        )
    fields = read_json(folder / SETTINGS_FILE)
    kind = next((it for it in _STORED if it.format.name == format_name(fields)), NetworkModel)
    return kind.read(fields, folder, usable_device(device))


def records_reading(reference: str) -> bool:
    """Whether a MODEL is a folder that holds its own alphabet and wiring, unlike bare weights."""
    is_pretrained = Path(reference).is_dir() and is_hugging_face(reference)
    return is_pretrained or _stored_folder(reference) is not None


def _stored_folder(reference: str) -> Path | None:
    """Returns the folder for `load_folder`, which also says what is wrong with an empty one."""
    file = Path(reference)
    if file.name in (SETTINGS_FILE, WEIGHTS_FILE) and is_model_folder(file.parent):
        return file.parent
    if not file.is_dir() or is_exported(file):
        return None
    return file if is_model_folder(file) or weights_in(file) is None else None


def _open(adapter: Adapter, reference: str, options: ModelOptions) -> Scorer:
    if not names_code(reference):
        options.refuse(f"{reference}, which holds its own weights", "weights")
    if is_exported(file := Path(reference)):
        options.refuse(f"{reference}, which is no transducer's folder", "part")
        return declared(open_exported(file, options), options)
    if folder := _stored_folder(reference):
        stored = load_folder(folder, device=options.device or "cpu")
        model = reopened(stored, options, f"{folder}, which records how it was trained")
        model = declared(model, options)
    else:
        model = _adapted(adapter, reference, options)
    options.refuse(f"{reference}, which is no ONNX or Keras file", *GRAPH_ONLY)
    if isinstance(model, Transducer):
        return named_part(model, options.part)
    options.refuse(f"{reference}, which is no transducer's folder", "part")
    return model


def _adapted(adapter: Adapter, reference: str, options: ModelOptions) -> Scorer:
    found: object
    notes: Notes
    if is_hugging_face(reference):
        return _pretrained(reference, options)
    if names_code(reference):
        found, options, notes = _from_code(reference, options)
    else:
        found, notes = read_checkpoint(Path(reference)), ()
    with errors_in(reference):
        model = adapter(found, options)
    model.assumptions = (*notes, *model.assumptions)
    return model


def _pretrained(reference: str, options: ModelOptions) -> Scorer:
    """A Hugging Face model that has a state, or reads no text, is wrapped as any module."""
    saved = read_pretrained(reference, options)
    options = saved.completed(options)
    with errors_in(reference):
        if not (saved.reads_text and saved.attends):
            model = adapt(saved.module, options)
            if isinstance(model, Recurrent) or not saved.reads_text:
                model.info = model.info.replace(labels=saved.labels)
                return model
        return traced_pretrained(saved, options)


def _from_code(reference: str, options: ModelOptions) -> tuple[object, ModelOptions, Notes]:
    """Builds a file.py:name with any `--weights`. The options gain an alphabet stored there."""
    if options.weights is None:
        found, notes = _built(reference)
        return found, options, notes
    held = read_checkpoint(options.weights)
    found = _built(reference, saved_arguments(held, options.weights))[0]
    with errors_in(f"{options.weights} and {reference}"):
        checkpoint = find_state_dict(held)
        module, notes = with_weights(found, checkpoint.tensors)
    options, carried = checkpoint.with_alphabet(options)
    return module, options, (f"Its weights are those in {options.weights}.", *notes, *carried)


def _built(reference: str, saved: Mapping[str, object] | None = None) -> tuple[object, Notes]:
    """Returns what a file.py:name stands for, or what it builds from the `saved` arguments."""
    found = import_name(reference)
    if isinstance(found, nn.Module) or not callable(found):
        return found, ()
    needs = required_parameters(found)
    takes = () if needs is None else inspect.signature(found).parameters
    given = {key: value for key, value in (saved or {}).items() if key in takes}
    missing = [key for key in needs or () if key not in given]
    if missing and (isinstance(found, type) or saved is not None):
        raise InputError(
            f"{reference}: it needs {preview(missing)}. Add a function that builds the model "
            f"without arguments, and name that. {flag('weights')} loads a checkpoint into it."
        )
    if missing or needs is None:
        return found, ()
    with beside(file_of(reference)), user_errors(f"{reference}: calling it"):
        built = found(**given)
    name = reference.rpartition(":")[2]
    note = f"The weights are whatever {name}() sets, so they are random unless it loads some."
    return built, (note,) if isinstance(found, type) else ()


def open_models(paths: Sequence[str], options: ModelOptions) -> list[Scorer]:
    """Opens each MODEL of a command."""
    return [load(path, **dict(options)) for path in paths]


def open_stacks(paths: Sequence[str], options: ModelOptions) -> list[Scorer]:
    """As `open_models`, but a file whose head cannot be read gives its recurrent stack."""
    return [_open_stack(path, options) for path in paths]


def _open_stack(path: str, options: ModelOptions) -> Scorer:
    try:
        return load(path, **dict(options))
    except OnlyInParts as error:
        if not error.stacked:
            raise
        model = load(path, **dict(options) | {"layer": ALL})
        model.assumptions = (error.facts["why_not_whole"], *model.assumptions)
        return model
