"""Running a step with every sigmoid and tanh of a pre-activation replaced by its limit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from nerode.base import InputError
from nerode.core import FUSED_LAYERS

_WEIGHTED = frozenset(
    {"linear", "matmul", "rmatmul", "bmm", "mm", "addmm", "einsum", "conv1d", "bilinear"}
)
_SHAPE_ONLY = ("_like", "_zeros", "_ones", "_full", "_empty", "_tensor")


class HardGates(TorchFunctionMode):
    """Follows the values that would grow if every weight were multiplied by N, as N grows.

    Those are the products with a weight matrix, and all that is computed from them up to a sigmoid
    or a tanh. So an LSTM's tanh(c), which has no weight, stays soft.

    Attributes:
        gates: Each (`sigmoid` or `tanh`, its pre-activations) so far. Without `harden`, they are
            only recorded.
    """

    def __init__(self, *, harden: bool = True) -> None:
        super().__init__()
        self._harden = harden
        self.gates: list[tuple[str, Tensor]] = []
        self._growing: dict[int, Tensor] = {}  # Holding each tensor keeps its id its own.

    def grows(self, values: Tensor) -> bool:
        """Says whether a result has no limit."""
        return id(values) in self._growing

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        plain = name.strip("_")
        if plain.removesuffix("_cell") in FUSED_LAYERS:
            raise InputError(
                f"Its step calls torch's fused {plain}, whose gates cannot be seen. Write the step "
                "with linear layers, sigmoid and tanh, or pass the plain recurrent module."
            )
        growing = any(map(self.grows, _tensors([*args, *kwargs.values()])))
        if growing and plain in ("sigmoid", "tanh"):
            before = args[0] if args else kwargs["input"]
            self.gates.append((plain, before.clone()))
            limit = before.sign() if plain == "tanh" else (before.sign() + 1) / 2
            limit = limit if self._harden else getattr(before, plain)()
            if name == plain:
                return limit
            del self._growing[id(before)]
            return before.copy_(limit)
        result = func(*args, **kwargs)
        if plain in _WEIGHTED or (growing and not name.endswith(_SHAPE_ONLY)):
            written = args[0] if name == "__setitem__" else result
            self._growing.update((id(values), values) for values in _tensors([written]))
        return result


def _tensors(items: Sequence[Any]) -> Iterator[Tensor]:
    """It runs on every torch call, so it skips the dicts and objects that a user's state may be."""
    for item in items:
        if isinstance(item, Tensor):
            yield item
        elif isinstance(item, list | tuple):
            yield from _tensors(item)
