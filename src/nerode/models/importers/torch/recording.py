"""Watching one forward pass to see what it does with its layers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nerode.models.importers.parts import Dense
from nerode.models.importers.scales import TO_LOGS, TO_PROBABILITIES, Scale, guess_scale
from nerode.models.importers.torch.arguments import RECURRENT, LearnedState
from nerode.models.importers.torch.state_shape import leaves

_DESCRIBE = ("__get__", "size", "dim", "is_floating_point")  # The first gives `shape` and `dtype`.


@dataclass(frozen=True)
class Lookup:
    """Ids that were embedded or made one-hot, and the table's size and padding row."""

    ids: list[int]
    rows: int
    padding: int | None


@dataclass(frozen=True)
class RecurrentCall:
    """A recurrent module, and the input and state that it was given, and what it returned."""

    module: Any
    inputs: Any
    state: Any
    result: Any


@dataclass(frozen=True)
class LinearCall:
    """A linear map, and what went in and came out."""

    dense: Dense
    inputs: Tensor
    outputs: Tensor


class OpaqueModule(nn.Module):
    """A module whose operations run outside torch, where they cannot be watched."""


class Watched(TorchFunctionMode):
    """What happened during the forward passes that were watched.

    Attributes:
        lookups: Every embedding, in order.
        recurrent: Every call of a recurrent module, in order.
        head: The linear maps since the last of those calls.
        operations: How many operations there were.
        touched: The `id` of everything whose values an operation read.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._is_hidden = isinstance(module, torch.jit.ScriptModule | OpaqueModule)
        self.lookups: list[Lookup] = []
        self.recurrent: list[RecurrentCall] = []
        self.head: list[LinearCall] = []
        self._squashed: dict[int, tuple[Any, set[str]]] = {}
        self.touched: set[int] = set()
        self.operations = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        self._follow(name, leaves([args, kwargs]), args[0] if name == "__setitem__" else result)
        self.operations += 1
        if name not in _DESCRIBE or isinstance(result, Tensor):
            self.touched.update(map(id, leaves([args, kwargs])))
        if name == "linear":
            given = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
            dense = Dense(given["weight"], given.get("bias"))
            # Cloned, as an activation may overwrite them in place.
            self.head.append(LinearCall(dense, given["input"].clone(), result.clone()))
        elif name == "embedding" and len(args) > 1 and not args[0].is_floating_point():
            ids = args[0].flatten().tolist()
            self.lookups.append(Lookup(ids, len(args[1]), kwargs.get("padding_idx")))
        elif name == "one_hot" and args:
            self.lookups.append(Lookup(args[0].flatten().tolist(), result.shape[-1], None))
        return result

    def scale(self, values: Tensor, returns: str | None, made: Tensor) -> Scale:
        """Judges sample outputs by their range, and by how one that was watched was `made`."""
        return guess_scale(values, returns, None if self._is_hidden else self._makers(made))

    def _makers(self, values: Tensor) -> set[str]:
        """Names the sigmoids, softmaxes and the like between the last linear map and a result."""
        return set(self._squashed.get(id(values), (values, ()))[1])

    def _follow(self, name: str, given: list[Any], result: Any) -> None:
        names = {name} & (TO_PROBABILITIES | TO_LOGS)
        if name != "linear" and not any(isinstance(it, nn.Parameter) for it in given):
            names.update(*(self._makers(it) for it in given if isinstance(it, Tensor)))
        # Each is held, so that its id stays its own.
        self._squashed |= {id(it): (it, names) for it in leaves(result) if names}

    def states(self) -> Tensor:
        """Returns every distinct value that a recurrent module gave."""
        results = leaves([call.result for call in self.recurrent])
        floats = [part for part in results if isinstance(part, Tensor) and part.is_floating_point()]
        return torch.cat([part.flatten() for part in floats]).unique()

    def _after_recurrent(self, module: nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        given = dict(zip(("input", "hx"), args, strict=False)) | kwargs
        self.recurrent.append(RecurrentCall(module, given.get("input"), given.get("hx"), result))
        self.head.clear()


@contextmanager
def recording(module: nn.Module) -> Iterator[Watched]:
    """Records what our private copy of a module does inside the block."""
    record = Watched(module)
    with ExitStack() as stack:
        for part in module.modules():
            if isinstance(part, RECURRENT):
                hook = part.register_forward_hook(record._after_recurrent, with_kwargs=True)
                stack.callback(hook.remove)
        with record:
            yield record


def skips_learned_state(module: nn.Module, run: Callable[[], object]) -> bool:
    """Tells whether `run` leaves a first state that the module holds for its caller to pass.

    Torch's layers take None for zeros, so that a call runs with None shows nothing.
    """
    if not (learned := LearnedState(module).named):
        return False
    with recording(module) as record:
        run()
    return record.touched.isdisjoint(map(id, learned.values()))
