"""The weights inside any model: a digest of them, and a copy in which they are drawn afresh."""

import copy
import functools
import hashlib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from types import MethodType
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from nerode.base import InputError, Vocabulary, keeping_generators
from nerode.core import Traceable, require
from nerode.models.network import Network
from nerode.models.network_model import network_of, with_network
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.networks.base import TransducerNetwork
from nerode.models.tasks import in_place_of

Holder = TypeVar("Holder")

_PLAIN = (bool, int, float, str)
# These say how a model was made or checked, and not what it computes.
_NOT_COMPUTED = frozenset({"info", "_source", "source", "training"})
_LIBRARIES = ("torch", "builtins", "abc", "typing", "transformers", "tokenizers", "nerode")


def digest(model: Traceable) -> bytes:
    """Sums up a model's weights, its settings and any code of the user's in it."""
    total = hashlib.sha256()
    for part in _parts(model):
        if isinstance(part, Tensor):
            total.update(f"{part.dtype}{tuple(part.shape)}".encode())
            total.update(part.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        elif isinstance(part, np.ndarray):
            total.update(part.tobytes())
        elif isinstance(part, (*_PLAIN, BaseModel)):
            total.update(repr(part).encode())
        elif inspect.isroutine(part):
            total.update(getattr(part, "__name__", "").encode() + _users_code([part]))
        else:
            total.update(type(part).__qualname__.encode())
            kinds = (kind for kind in type(part).__mro__ if _is_users(kind))
            members = (pair for kind in kinds for pair in vars(kind).items())
            total.update(_users_code(held for name, held in members if name != "__module__"))
    return total.digest()


def _is_users(made: object) -> bool:
    return str(getattr(made, "__module__", "")).partition(".")[0] not in _LIBRARIES


def _users_code(candidates: Iterable[object]) -> bytes:
    """Spells out the user's functions among these, and the functions and constants they name."""
    pending, seen, spelled = list(candidates), set(), []
    while pending:
        held = pending.pop()
        held = held.__func__ if isinstance(held, MethodType | staticmethod | classmethod) else held
        if isinstance(held, _PLAIN):
            spelled.append(repr(held).encode())
        elif inspect.isfunction(held) and _is_users(held) and held not in seen:
            seen.add(held)
            pending += held.__defaults__ or ()
            codes, scope = [held.__code__], held.__globals__
            for code in codes:  # It grows, by the lambdas and comprehensions inside.
                codes += filter(inspect.iscode, code.co_consts)
                spelled.append(code.co_code + repr(code.co_names).encode())
                pending += code.co_consts
                # A library's variables may be counters, which would change with every run.
                if "site-packages" not in code.co_filename:
                    pending += (scope.get(name) for name in code.co_names)
    return b"".join(spelled)


def untrained(model: Traceable, seed: int) -> Traceable | None:
    """Returns the same model with new random weights, or None if its weights are out of reach."""
    try:
        # The module that it was converted from, which scores long inputs, is left behind.
        if network := network_of(model):
            return with_network(model, _redrawn(network, seed))
        if model.info.reopen is None:
            return _redrawn(model, seed)
        twin = model.info.reopen(functools.partial(_redrawn, seed=seed))
    except InputError:
        return None
    # With other weights another state may be found, whose activations would be no control.
    if not isinstance(twin, Traceable) or twin.sites != model.sites:
        return None
    return require(in_place_of(model, twin), Traceable, "An untrained control")


def _redrawn(holder: Holder, seed: int) -> Holder:
    """Returns a copy of a model or a module, in which every parameter is drawn afresh."""
    theirs = {id(part) for part in _parts(holder) if isinstance(part, Tensor)}
    try:
        twin = copy.deepcopy(holder)
    except Exception as error:  # The user's model may hold anything.
        raise InputError("The model cannot be copied.") from error
    parts = list(_parts(twin))
    weights = [part for part in parts if isinstance(part, nn.Parameter)]
    # A closure is not copied, so a weight that it holds is still the model's own.
    if not weights or any(id(weight) in theirs for weight in weights):
        raise InputError("The model's weights are out of reach.")
    with keeping_generators(), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():  # Seeding it earlier would outlast this block.
            torch.cuda.manual_seed_all(seed)
        drawn: set[int] = set()
        for module in (part for part in parts if isinstance(part, nn.Module)):
            if not all(id(weight) in drawn for weight in module.parameters()):
                drawn.update(map(id, _redraw(module, seed)))
    return twin


def _redraw(module: nn.Module, seed: int) -> list[nn.Parameter]:
    """Initializes a module as its maker would, where that is known, and lists what it set."""
    if (fresh := _built_again(module, seed)) is not None:
        module.load_state_dict(fresh.state_dict())
        return list(module.parameters())
    own = list(module.parameters(recurse=False))
    for weight in own:
        bound = (weight.shape[-1] if weight.ndim else 1) ** -0.5
        weight.uniform_(-bound, bound)
    if own and callable(reset := getattr(module, "reset_parameters", None)):
        reset()
    return own


def _built_again(module: nn.Module, seed: int) -> nn.Module | None:
    if isinstance(module, Network):
        return Network(module.architecture, seed=seed)
    if isinstance(module, TransducerNetwork):
        return build_network(module.architecture, seed=seed)
    if hasattr(module, "_from_config") and hasattr(module, "config"):  # From Hugging Face.
        return type(module)(module.config)
    return None


def _parts(model: object) -> Iterator[Any]:
    """Walks everything that a model holds, holders first, in an order that is always the same."""
    pending, seen = [model], {}
    while pending:
        part = pending.pop()
        if isinstance(part, _PLAIN):
            yield part
        elif id(part) not in seen and not isinstance(part, type | Vocabulary):
            seen[id(part)] = part  # Held, so that no later object takes its id.
            yield part
            pending += reversed(_held_by(part))


def _held_by(part: Any) -> list[Any]:
    if isinstance(part, Tensor | np.ndarray | BaseModel) or inspect.ismodule(part):
        return []
    if isinstance(part, Mapping):
        return list(part.values())
    if isinstance(part, list | tuple):
        return list(part)
    if inspect.ismethod(part):
        return [part.__self__]
    if inspect.isfunction(part):
        return list(inspect.getclosurevars(part).nonlocals.values())
    if isinstance(part, functools.partial):
        return [part.func, part.args, part.keywords]
    if type(part).__module__.startswith(("transformers", "tokenizers", "logging")):
        if isinstance(part, nn.Module):
            return [*part.children(), *part.parameters(False), *part.buffers(False)]
        return []
    return [
        held for name, held in getattr(part, "__dict__", {}).items() if name not in _NOT_COMPUTED
    ]
