"""A graph that takes its state in and gives it back, as a module with a `step`."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nerode.base import InputError, preview, split_at_commas
from nerode.core import ModelInfo
from nerode.models.importers.custom_cell import CustomCell, Wiring, step_with_logits
from nerode.models.importers.graph.steps import Array, Unsupported
from nerode.models.importers.onnx.file import ParsedGraph
from nerode.models.importers.onnx.ids import graph_tokens
from nerode.models.importers.onnx.runtime import WholeGraph
from nerode.models.importers.onnx.values import is_linear
from nerode.models.importers.scales import for_task, record_scale
from nerode.models.importers.torch.arguments import STATE_NAME
from nerode.models.importers.torch.fit import numbered_tokens
from nerode.models.importers.torch.recording import OpaqueModule
from nerode.models.importers.torch.repeatable import Unrepeatable
from nerode.models.importers.torch.wiring import wirings
from nerode.models.options import ModelOptions, flag

NO_DERIVATIVES = (
    "This needs derivatives, and onnxruntime, which runs this graph, gives none. Pick a recurrent "
    "layer with --layer if `nerode inspect` lists one, or give the model that it was exported from."
)

_WIDEST_TRIED = 2048  # Where the file leaves the width of a frame open, until one runs.
# What sets the name of a state's input apart from that of its output, as in h0 and hn.
_AFFIXES = re.compile(
    r"(?<![a-z])((in|out)(put)?|new|next|prev|old)(?![a-z])|(?<=^[hc])_?[n0]$|[\W_]"
)


class StreamingGraph(OpaqueModule):
    """As a module, its state, its outputs and its batches are tried as for any other step.

    Attributes:
        data: The input that takes each step.
        output: The output that is no state.
        states: For each state input, the output that gives its next value.
        constants: The other inputs.
        layout: How many values each state has.
        features: How many values a step has, unless the file leaves that open.
        input_size: A number of values on which it runs.
        batched: Whether each input's first open axis takes a batch. Otherwise rows go one by one.
    """

    def __init__(self, graph: ParsedGraph, graph_inputs: str | None) -> None:
        """Raises `Unsupported` if the graph's inputs and outputs do not have that form."""
        super().__init__()
        shapes = {name: it.shape for name, it in graph.inputs.items() if it.shape}
        scalars = [name for name, it in graph.inputs.items() if it.shape == ()]
        if not 2 <= len(shapes) <= len(graph.outputs) or graph.inputs.keys() - {*shapes, *scalars}:
            raise Unsupported("it takes no state that it gives back")
        self.data, self.output, self.states = _roles(list(shapes), graph.outputs)
        self.constants = _constants(graph, scalars, graph_inputs)
        self._whole, self._inputs, self.batched = WholeGraph(graph), graph.inputs, False
        self._shapes = {name: [size or 1 for size in it] for name, it in shapes.items()}
        self._batch_axes = {
            name: it.index(None) if None in it else 0 for name, it in shapes.items()
        }
        self.layout = {name: math.prod(self._shapes[name]) for name in self.states}
        self.input_size = math.prod(self._shapes[self.data])
        self.features: int | None = self.input_size
        if not graph.inputs[self.data].integer and shapes[self.data][-1] is None:
            self._shapes[self.data][-1], self.features = -1, None
            self.input_size = self._narrowest()

    def embed(self, ids: Tensor) -> Tensor:
        """The graph looks its ids up itself."""
        return ids[..., None].float()

    def initial(self, batch: int) -> Tensor:
        """The graph's states lie side by side, as `layout` lists them."""
        return torch.zeros(batch, sum(self.layout.values()))

    def step(self, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the output first, as by custom."""
        return self.advance(state, x)[::-1]

    def advance(self, state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the next states, and the outputs."""
        if torch.is_grad_enabled() and (state.requires_grad or x.requires_grad):
            raise InputError(NO_DERIVATIVES)
        given = state.detach().float().numpy(), x.detach().float().numpy()
        try:
            if self.batched or len(x) == 1:
                results: Iterable[Array] = self._run(*given)
            else:
                each = map(self._run, *(it[:, None] for it in given))
                results = map(np.concatenate, zip(*each, strict=True))
        except (Unsupported, ValueError) as error:
            raise InputError(
                f"The graph cannot take a step of {x.shape[1]:,} values: {error}. Give it "
                "frames like those of training."
            ) from None
        after, output = (torch.from_numpy(it).float() for it in results)
        return after, output

    def _run(self, state: Array, x: Array) -> tuple[Array, Array]:
        """Runs the graph once, with the rows along each input's first open axis."""
        rows, feeds, at = len(x), {**self.constants, self.data: self._shaped(self.data, x)}, 0
        for name, width in self.layout.items():
            feeds[name] = self._shaped(name, state[:, at : (at := at + width)])
        output, *states = self._whole.run([self.output, *self.states.values()], feeds)
        if rows > 1:
            pairs = zip(states, self.states, strict=True)
            states = [np.moveaxis(it, self._batch_axes[name], 0) for it, name in pairs]
        return np.concatenate([it.reshape(rows, -1) for it in states], 1), output.reshape(rows, -1)

    def _shaped(self, name: str, rows: Array) -> Array:
        shape = self._shapes[name]
        if len(rows) > 1:
            values = rows.reshape(len(rows), *shape).swapaxes(0, self._batch_axes[name] + 1)[0]
        else:
            values = rows.reshape(shape)
        return np.asarray(values, self._inputs[name].dtype, order="C")

    def _narrowest(self) -> int:
        """No weight shows the width of a frame, as one does in a module, so each is tried."""
        for width in range(1, _WIDEST_TRIED + 1):
            with suppress(InputError):
                self.advance(self.initial(1), torch.ones(1, width * self.input_size))
                return width * self.input_size
        raise Unsupported("it runs on no frame that was tried")


def open_streaming(graph: ParsedGraph, options: ModelOptions) -> CustomCell | None:
    """Returns None unless the graph runs step by step, and its state affects its output."""
    try:
        module = StreamingGraph(graph, options.graph_inputs)
    except Unsupported:
        return None
    reads_ids = graph.inputs[module.data].integer
    if not _streams(module, reads_ids):
        return None
    task = options.task or (None if reads_ids else "regression")
    returns = for_task(options.replace(task=task)).returns
    is_raw = returns != options.returns
    usual = "logits" if is_linear(graph, module.output) else None
    wiring = _wiring(module, reads_ids, returns or usual)
    if not reads_ids:
        options.refuse("a graph that reads real values", "alphabet")
    tokens = graph_tokens(graph, options) if reads_ids else None
    pairs = ", ".join(f"{name!r} from {output!r}" for name, output in module.states.items())
    notes = [
        f"onnxruntime runs the whole graph. It reads {module.data!r} and gives {module.output!r}. "
        f"Its state starts at zero, and is fed back: {pairs}.",
        *(
            f"Its input {name!r} is held at {value.item():g}. {flag('graph_inputs')} changes that."
            for name, value in module.constants.items()
        ),
        "Its outputs are given as they are." if is_raw else wiring.head.scale.note,
        *(tokens.assumptions if tokens else ()),
    ]
    # Its state is flat already, and converting that as for any step would add a third to the time.
    to_logits = partial(wiring.head.scale.to_logits, subject="The graph")
    step = partial(step_with_logits, module.advance, to_logits, wiring.head.outputs)
    model = CustomCell(replace(wiring, step=step), tokens)
    model.info = ModelInfo(
        task="regression" if is_raw else None,
        features=None if tokens else module.features,
        origin="graph",
        assumptions=tuple(notes),
        judges_empty=model.info.judges_empty,
        differentiable=False,
        targets_per="position",
    )
    record_scale(model, wiring.head.scale, options, partial(open_streaming, graph))
    return model


def _roles(inputs: Sequence[str], outputs: Sequence[str]) -> tuple[str, str, dict[str, str]]:
    """Returns the data, the output, and each state's input with its output.

    Where names do not tell, the data come first, and states are in one order on both sides.
    """

    def first_data(names: Iterable[str]) -> str:
        return min(names, key=lambda name: bool(STATE_NAME.search(name)))

    data = first_data(inputs)
    stems = {it: _AFFIXES.sub("", it.lower()) for it in (*inputs, *outputs)}
    states = [name for name in inputs if name != data]
    worded = [it for it in outputs if re.search("[a-z]", stems[it])]  # A bare number tells nothing.
    named = [[it for it in worded if stems[it] == stems[name]] for name in states]
    fed_back = list(dict.fromkeys(it[0] for it in named if len(it) == 1))
    if len(fed_back) < len(states):
        fed_back = [name for name in outputs if name != first_data(outputs)][-len(states) :]
    output = first_data(name for name in outputs if name not in fed_back)
    return data, output, dict(zip(states, fed_back, strict=True))


def _wiring(module: StreamingGraph, reads_ids: bool, returns: str | None) -> Wiring:
    tokens = numbered_tokens(2) if reads_ids else None
    return next(wirings(module, tokens, module.input_size, returns, checked=False))[0]


def _streams(module: StreamingGraph, reads_ids: bool) -> bool:
    """Also sets `batched`. Many graphs fix their batch at one, so single rows are tried too."""
    for batched in (True, False):
        module.batched = batched
        try:
            return _remembers(_wiring(module, reads_ids, "logits"), module.input_size, reads_ids)
        except Unrepeatable:
            raise
        except InputError:
            continue
    return False


def _remembers(wiring: Wiring, width: int, reads_ids: bool) -> bool:
    """A supposed state may be a mask, say. `discover.remembers` would need a forward pass."""
    x = torch.rand(2, width, generator=torch.Generator().manual_seed(0))
    x, start = wiring.embed(torch.arange(2)) if reads_ids else x, wiring.start.repeat(2, 1)
    later = wiring.step(wiring.step(start, x.flip(0)), x.flip(0))
    return not torch.equal(*(wiring.head.logits(wiring.step(it, x)) for it in (start, later)))


def _constants(graph: ParsedGraph, names: Sequence[str], given: str | None) -> dict[str, Array]:
    """A number such as a sample rate is given, or is the one that the graph compares it with."""
    values: dict[str, Array] = {}
    for node in graph.nodes:
        for name, other in (node.inputs, node.inputs[::-1]) if node.op == "Equal" else ():
            if name in names and other in graph.constants and graph.constants[other].size == 1:
                values.setdefault(name, graph.constants[other].reshape(()))
    for pair in split_at_commas(given) if given else ():
        name, _, value = pair.partition("=")
        if name not in names or not re.fullmatch(r"-?\d+(\.\d*)?", value):
            raise InputError(
                f"{flag('graph_inputs')} has {pair!r}. Write NAME=NUMBER, for one of its single "
                f"numbers: {preview(names) or 'it has none'}."
            )
        values[name] = np.array(float(value))
    if missing := [name for name in names if name not in values]:
        raise InputError(
            f"The value of its input {missing[0]!r} is not in the file. Give it with "
            f"{flag('graph_inputs', f'{missing[0]}=NUMBER')}."
        )
    return {name: it.astype(graph.inputs[name].dtype) for name, it in values.items()}
