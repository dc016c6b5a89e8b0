"""Calling a module's forward pass, however it wants its input and gives its output."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from nerode.models._adapters._outputs import main_output
from nerode.models._adapters._recording import RECURRENT
from nerode.models._adapters._user_code import required_parameters, user_errors
from nerode.storage._errors import InputError

_INITIAL_METHODS = ("initial", "initial_state", "init_hidden", "init_state", "initHidden")
_LENGTHS = re.compile(r"len|size", re.IGNORECASE)
_STATE = re.compile(r"hid|state|carry|memory|^(h|hx|hc|h_?0|h_\w+|prev\w*)$", re.IGNORECASE)
_FORMS = {
    "ids": "ids",
    "one-hot": "one-hot vectors",
    "columns": "each symbol's id as one real value",
    "numbers": "ids as real numbers",
    "values": "real values",
}
_ORDERS = ("batch first", "time first", "with no batch axis")
_MAX_VALUES_A_CALL = 1 << 15


@dataclass(frozen=True)
class Forward:
    """One way to call a module on inputs of equal length, which therefore need no padding.

    Attributes:
        module: Our private copy.
        form: A key of `_FORMS`.
        width: How many ids there are, or how many real values a step.
        order: One of `_ORDERS`.
        outputs: How many numbers it gives for an input.
        positions: The order of batch, time and class in outputs for every position, if so given.
        batched: Whether inputs can go together, without changing each other's answers.
        pairs: Whether a batch of one fails, as it does after a careless `squeeze()`.
    """

    module: nn.Module
    form: str
    width: int
    order: str
    outputs: int = 0
    positions: str | None = None
    batched: bool = True
    pairs: bool = False

    @property
    def subject(self) -> str:
        """What messages call it."""
        return f"{type(self.module).__name__}.forward"

    @property
    def notes(self) -> list[str]:
        """Says how it is called."""
        extras = (required_parameters(self.module.forward) or [])[1:]
        also = f", and given {' and '.join(extras)} for unpadded inputs" if extras else ""
        notes = [f"{self.subject} is run in eval mode on {_FORMS[self.form]}, {self.order}{also}."]
        if self.positions:
            notes.append("It scores every position, so the last one gives the verdict.")
        if not self.batched and self.order != _ORDERS[2]:
            notes.append("A batch fails or changes its answers, so inputs go one at a time.")
        return notes

    def __call__(self, inputs: Tensor) -> Tensor:
        """Turns (n, length) ids or (n, length, width) values into (n, outputs), as returned."""
        cost = max(inputs.shape[1], 1) * (1 + self.width // 256 if self.form == "one-hot" else 1)
        rows = max(1, _MAX_VALUES_A_CALL // cost) if self.batched else 1
        return torch.cat([self._run(part) for part in inputs.split(rows)])

    def sample(self, rows: int, length: int, seed: int = 0) -> Tensor:
        """Returns repeatable random inputs."""
        generator = torch.Generator().manual_seed(1000 * seed + length)
        if self.form == "values":
            return torch.randn(rows, length, self.width, generator=generator)
        return torch.randint(self.width, (rows, length), generator=generator)

    def _run(self, inputs: Tensor) -> Tensor:
        if self.pairs and len(inputs) == 1:
            return self._run(torch.cat([inputs, inputs]))[:1]
        rows, returned = len(inputs), self.raw(inputs)
        size, count = rows * self.outputs, returned.numel()
        if (count % size or not count) if self.positions else count != size:
            raise InputError(
                f"{self.subject} returned shape {tuple(returned.shape)} for {rows} inputs of length "
                f"{inputs.shape[1]}, after {self.outputs} outputs each for others. Make it return "
                "shape (batch, outputs)."
            )
        if self.positions == "TBC":
            return returned.reshape(-1, rows, self.outputs)[-1]
        if self.positions == "BCT":
            return returned.reshape(rows, self.outputs, -1)[..., -1]
        return returned.reshape(rows, -1, self.outputs)[:, -1]

    def raw(self, inputs: Tensor) -> Tensor:
        """Returns the scores in whatever shape the module gives them."""
        dtype, device = precision(self.module)
        x = inputs.to(device)
        if self.form == "one-hot":
            x = torch.zeros(*x.shape, self.width, device=device).scatter_(-1, x[..., None], 1)
        elif self.form == "columns":
            x = x[..., None]
        # A copy, in case the forward pass changes its argument in place.
        x = self._ordered(x if self.form == "ids" else x.to(dtype)).clone(
            memory_format=torch.contiguous_format
        )
        with torch.no_grad(), user_errors(self.subject):
            arguments, keywords = self._extras(*inputs.shape[:2])
            everything = self.module(x, *arguments, **keywords)
        if not isinstance(returned := main_output(everything), Tensor):
            raise InputError(
                f"{self.subject} returned {everything!r:.60}. Make it return a tensor of logits."
            )
        return returned

    def _ordered(self, x: Tensor) -> Tensor:
        return (
            x
            if self.order == _ORDERS[0]
            else x.transpose(0, 1)
            if self.order == _ORDERS[1]
            else x[0]
        )

    def _extras(self, rows: int, length: int) -> tuple[list[Any], dict[str, Any]]:
        values: dict[str, Any] = {}
        for name in (required_parameters(self.module.forward) or [])[1:]:
            if "mask" in name.lower():
                # A padding mask marks what to ignore; any other marks what to keep.
                device, keep = precision(self.module)[1], "pad" not in name.lower()
                values[name] = self._ordered(torch.full((rows, length), keep, device=device))
            elif name.lower() in ("batch", "batch_size", "bs", "bsz"):
                values[name] = rows
            elif _LENGTHS.search(name):
                values[name] = torch.full((rows,), length)
            elif _STATE.search(name):
                make = initial_method(self.module)
                values[name] = make(rows) if make else None
            else:
                raise InputError(
                    f"{self.subject} needs {name!r}, and nerode can supply only lengths, a mask "
                    "and a first hidden state. Give it a default, or wrap a function that passes it."
                )
        if not values:
            return [], {}
        kinds = inspect.signature(self.module.forward).parameters
        named = {
            name: values.pop(name)
            for name in list(values)
            if kinds[name].kind is kinds[name].KEYWORD_ONLY
        }
        return list(values.values()), named


def precision(module: object) -> tuple[torch.dtype, torch.device]:
    """Returns the floating-point type and the device of a module's weights."""
    held = (*module.parameters(), *module.buffers()) if isinstance(module, nn.Module) else ()
    like = next((tensor for tensor in held if tensor.is_floating_point()), torch.zeros(0))
    return like.dtype, like.device


def initial_method(module: object) -> Callable[[int], Any] | None:
    """Returns the module's own way to make a batch of first states, if it has one."""
    for name in _INITIAL_METHODS:
        if callable(method := getattr(module, name, None)):
            needs = required_parameters(method)
            if needs is not None and needs[1:] == ["device"]:
                return lambda rows, method=method: method(rows, precision(module)[1])  # type: ignore[misc]
            if needs == [] and not inspect.signature(method).parameters:
                return lambda rows, method=method: method()  # type: ignore[misc]
            return method
    return None


def input_widths(module: nn.Module) -> list[int]:
    """Returns how many values a step the module might read, likeliest first."""
    widths = [part.input_size for part in module.modules() if isinstance(part, RECURRENT)]
    for part in module.modules():
        width = getattr(part, "in_features", getattr(part, "in_channels", None))
        widths += [width] if isinstance(width, int) else []
    return list(dict.fromkeys(widths))


def discover(module: nn.Module, ids: int | None) -> Forward:
    """Finds how to call a module that reads this many distinct ids, or else real values."""
    if ids is None:
        forms = [("values", width) for width in input_widths(module)]
    elif any(isinstance(part, nn.Embedding) for part in module.modules()):
        forms = [("ids", ids)]
    else:
        forms = [(form, ids) for form in ("ids", "one-hot", "columns", "numbers")]
        forms.sort(key=lambda form: form[0] != "one-hot" or ids not in input_widths(module))
    errors: list[InputError] = []
    working: list[Forward] = []
    for (form, width), order in product(forms, _ORDERS):
        for batched in (True, False) if order != _ORDERS[2] else (False,):
            try:
                found = next(_fits(Forward(module, form, width, order, batched=batched)), None)
            except InputError as error:
                errors.append(error)
                continue
            if found and found.batched and _remembers(found):
                return found
            working += [found] if found else []
    if working:
        # Read along the wrong axis, a module seems to score each position on its own.
        return max(working, key=lambda way: (way.batched, not way.positions, _remembers(way)))
    if errors:
        raise next((error for error in errors if isinstance(error, Unrepeatable)), errors[0])
    raise InputError(
        f"{type(module).__name__}.forward gives no fixed number of outputs for an input, or needs "
        "an alphabet. Pass --alphabet (alphabet=), and make it return shape (batch, outputs)."
    )


class Unrepeatable(InputError):
    """The forward pass gave two answers for one input."""


def _fits(call: Forward) -> Iterator[Forward]:
    """Yields the call with each reading of its output that holds up."""
    rows = 3 if call.batched else 1
    inputs = call.sample(rows, 7)
    short, long = call.raw(inputs[:, :5]), call.raw(inputs)
    if not _close(long, call.raw(inputs)):
        raise Unrepeatable(
            f"{call.subject} gave two answers for one input, in eval mode. Remove what is random "
            "(dropout that ignores eval mode, a random first state) or kept between calls."
        )
    growth = long.numel() - short.numel()
    outputs, remainder = divmod(growth, 2 * rows) if growth else divmod(long.numel(), rows)
    if remainder or outputs < 1:
        return
    orders: tuple[str | None, ...] = ("BTC", "TBC") if growth else (None,)
    if growth and long.ndim and long.shape[-1] == short.shape[-1] + 2:
        orders = ("BCT",)
    for positions in orders:
        reading = replace(call, outputs=outputs, positions=positions)
        if call.batched:
            try:
                reading(inputs[:1])
            except InputError:
                reading = replace(reading, pairs=True)
        if _close(reading(inputs), torch.cat([reading(row[None]) for row in inputs])):
            yield reading


def _remembers(call: Forward) -> bool:
    """Tells whether the output depends on anything before the last symbol."""
    inputs = call.sample(8, 5)
    inputs[:, -1] = inputs[0, -1]
    outputs = call(inputs)
    return not torch.equal(outputs, outputs[:1].expand_as(outputs))


def _close(first: Tensor, second: Tensor) -> bool:
    if first.shape != second.shape:
        return False
    slack = max(2e-5, 4 * torch.finfo(first.dtype).eps) if first.is_floating_point() else 0
    return torch.allclose(first.double(), second.double(), slack, slack, equal_nan=True)
