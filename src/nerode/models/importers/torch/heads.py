"""Finding what reads a custom cell's state out."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from torch import Tensor, nn

from nerode.base import InputError, preview, user_errors
from nerode.models.importers.comparing import agree
from nerode.models.importers.custom_cell import CellHead
from nerode.models.importers.scales import Scale
from nerode.models.importers.torch.arguments import RECURRENT
from nerode.models.importers.torch.outputs import main_output
from nerode.models.importers.torch.recording import Watched, recording
from nerode.models.importers.torch.state_shape import StateShape, leaves

Read = Callable[[Tensor], Any]

_LAYERS = (nn.Linear, nn.Sequential)
_REMEDY = "Give the module a `readout(state)` method that returns logits."


def heads(
    module: nn.Module,
    shape: StateShape,
    states: Tensor,
    output: Any,
    step: Watched,
    used: set[nn.Module],
    returns: str | None,
    *,
    checked: bool,
) -> list[CellHead]:
    """Lists the heads that run on sample states, the usual first.

    If the `step` that made these states gave an `output`, a head must give the same scores, and
    there may be none.
    """
    if callable(own := getattr(module, "readout", None)) and not isinstance(own, _LAYERS):
        return [_head(module, "readout", own, ("the state", shape.unflatten), states, returns)]
    layers, wanted = _spare(module, used, checked, needed=output is None), None
    if output is not None:
        head = head_of_output(module, output, step, used, returns, checked=checked)
        wanted = head.logits(output)
        layers = layers or dict(module.named_children())
    found, failures = [], []
    for (name, layer), view in product(layers.items(), _views(shape)):
        try:
            found.append(_head(module, name, layer, view, states, returns))
        except InputError as error:
            failures.append(error)
    if wanted is not None:
        same = (it for it in found if it.outputs == wanted.shape[1])
        return [it for it in same if agree(it.logits(states), wanted)][:1]
    if not found:
        raise InputError(f"{failures[0]} {_REMEDY}")
    return found


def head_of_output(
    module: nn.Module,
    output: Tensor,
    step: Watched,
    used: set[nn.Module],
    returns: str | None,
    *,
    checked: bool,
) -> CellHead:
    """Returns what reads a step's own output: the layers outside the step, if there are any."""
    layers = _spare(module, used, checked, needed=False) or {"step": nn.Identity()}
    name, layer = next(iter(layers.items()))
    view = "what the step puts out", Tensor.clone
    return _head(module, name, layer, view, output, returns, step if name == "step" else None)


def _spare(
    module: nn.Module, used: set[nn.Module], checked: bool, *, needed: bool
) -> dict[str, nn.Module]:
    """Returns the layers that have no part in the step: all in a row, then each alone."""
    spare = {
        name: part
        for name, part in module.named_children()
        if next(part.parameters(), None) is not None
        and used.isdisjoint(part.modules())
        and not isinstance(part, (nn.Embedding, *RECURRENT))
        and not hasattr(part, "step")
    }
    if (needed and not spare) or (len(spare) > 1 and not checked):
        doubt = (
            f"any of {preview(spare)} could be it" if spare else "no layer is left outside `step`"
        )
        raise InputError(f"The head of {type(module).__name__} was not found: {doubt}. {_REMEDY}")
    return {", ".join(spare): nn.Sequential(*spare.values())} | spare if spare else {}


def _views(shape: StateShape) -> list[tuple[str, Read]]:
    """Lists what a head might read: one of the state's tensors, or all of them."""
    layout, parts = shape.layout(None), []
    names = list(layout)
    # A list holds layers, of which the last is read; a tuple holds h first.
    if isinstance(shape.like, list):
        names.insert(0, names.pop(-len(leaves(shape.like[-1]))))
    for name in names:
        at, tensor = layout[name], shape.shapes[list(layout).index(name)]
        if len(tensor) > 1:
            parts.append((f"the last row of {name}", slice(at.stop - tensor[-1], at.stop)))
        else:
            parts.append((name, at))
    parts.append(("the whole state", slice(None)))
    return [(name, lambda rows, at=at: rows[:, at].clone()) for name, at in parts]  # type: ignore[misc]


def _head(
    module: nn.Module,
    name: str,
    apply: Callable[[Any], Any],
    view: tuple[str, Read],
    sample: Tensor,
    returns: str | None,
    step: Watched | None = None,
) -> CellHead:
    """A head that only passes on what a `step` made has the scale of that step's operations."""
    subject = f"{type(module).__name__}.{name}"
    read = partial(_read, apply, view[1], subject)
    with recording(module) as record:
        values = read(sample)
    scale = step.scale(values, returns, sample) if step else record.scale(values, returns, values)
    notes = (f"The head is {name!r}, and it reads {view[0]}.",)
    # Not a closure, whose weights a copy of the model would share.
    return CellHead(partial(_logits, read, scale, subject), values.shape[1], notes, scale)


def _logits(read: Read, scale: Scale, subject: str, rows: Tensor) -> Tensor:
    return scale.to_logits(read(rows), subject)


def _read(apply: Callable[[Any], Any], select: Read, subject: str, rows: Tensor) -> Tensor:
    with user_errors(subject):
        returned = apply(select(rows))
    values = main_output(returned)
    if not isinstance(values, Tensor) or not values.numel() or values.numel() % len(rows):
        raise InputError(
            f"{subject} returned {returned!r:.60} for {len(rows)} states. Make it return logits of "
            "shape (batch, outputs)."
        )
    return values.reshape(len(rows), -1)
