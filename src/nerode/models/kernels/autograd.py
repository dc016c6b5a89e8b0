"""What a compiled loop must check before it reads a tensor's memory, and its way out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

_ORDINARY = Tensor, torch.nn.Parameter


def recording() -> bool:
    """Whether a tracer, compiler, exporter or dispatch mode has to see every operation."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack() > 0
    )


def transforming() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def readable(tensors: Iterable[Tensor | None]) -> bool:
    """Whether these are ordinary float32 tensors in the CPU's memory, to be used as float32."""
    for tensor in tensors:
        if tensor is not None and not (
            type(tensor) in _ORDINARY
            and tensor.dtype is torch.float32
            and tensor.is_cpu
            and torch._C._has_storage(tensor)
        ):
            return False
    return not torch.is_autocast_enabled("cpu")


def compilable(tensors: Iterable[Tensor | None]) -> bool:
    """Whether a compiled loop may compute with these tensors now."""
    return not (recording() or transforming()) and readable(tensors)


def needs_graph(tensors: Iterable[Tensor | None]) -> bool:
    """Whether a backward pass may follow a forward pass on these tensors."""
    return torch.is_grad_enabled() and any(it is not None and it.requires_grad for it in tensors)


def plain_backward_needed(grads: Iterable[Tensor | None]) -> bool:
    """In a backward pass: whether it is itself differentiated, batched or recorded."""
    return torch.is_grad_enabled() or not compilable(grads)


def plain_backward(
    function: Callable[..., Sequence[Tensor]],
    inputs: Sequence[Tensor | None],
    grads: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """Repeats a forward pass in torch's operations, and lets autograd differentiate that."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast("cpu", enabled=False):
        # Views, so that an input which was computed from another is not counted twice.
        views = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
        pairs = [
            (output, grad)
            for output, grad in zip(function(*views), grads, strict=True)
            if grad is not None and output.requires_grad
        ]
    if not pairs:
        return [None] * len(inputs)
    wanted = [view for view in views if view is not None and view.requires_grad]
    outputs, given = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    found = iter(
        torch.autograd.grad(outputs, wanted, given, create_graph=create_graph, allow_unused=True)
    )
    return [next(found) if view is not None and view.requires_grad else None for view in views]


def dense(tensors: Iterable[Any]) -> list[Any]:
    """The tensors with their values in order in memory. None stays None."""
    return [
        one if one is None or (one.is_contiguous() and not one.is_neg()) else _copy(one)
        for one in tensors
    ]


def _copy(tensor: Tensor) -> Tensor:
    return tensor.resolve_neg().contiguous()
