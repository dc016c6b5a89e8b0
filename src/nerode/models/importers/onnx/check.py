"""The trials on which our network is checked against its graph, as onnxruntime runs that."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from nerode.models.importers.comparing import (
    Mismatch,
    Tolerance,
    Trial,
    check,
    trial_ids,
    trial_values,
)
from nerode.models.importers.convert import to_network
from nerode.models.importers.graph.assemble import assemble, final_activation
from nerode.models.importers.graph.steps import (
    Array,
    Chain,
    Embedding,
    RecurrentLayer,
    Unsupported,
)
from nerode.models.importers.onnx.cells import STATES
from nerode.models.importers.onnx.file import RECURRENT, Input, Node, ParsedGraph
from nerode.models.importers.onnx.values import MAX_INPUT, Values
from nerode.models.importers.parts import ImportedNetwork
from nerode.models.importers.scales import FINAL_SCALES
from nerode.models.importers.tokens import TokenIds
from nerode.models.network import Network

_LENGTHS, _NODE_LENGTHS, _BATCH = (5, 1, 2, 3, 34), (2, 5), 4
_LONGEST = 2**13  # A larger bound in a graph is taken to mean "to the end".
# onnxruntime works in float32.
_TOLERANCE = Tolerance(rounding=1e-4, floor=1e-2, chaos=100, limit=0.02)
_PER_STEP, _AT_END = ("bto", "tbo", "bot"), ("bo",)  # What the output's axes may be.


def feeds_for(values: Values, batch: int, length: int) -> dict[str, Array]:
    """Returns zeros for each input that has a shape, but full lengths for one that holds such."""
    feeds = {}
    for name, given in values.graph.inputs.items():
        if given.shape is not None:
            shape = [size or batch for size in given.shape]
            if np.prod(shape, dtype=float) <= MAX_INPUT:
                fill = length if given.integer and len(shape) == 1 else 0
                feeds[name] = np.full(shape, fill, np.int64 if given.integer else np.float64)
    return feeds


@torch.no_grad()
def check_node(node: Node, layer: RecurrentLayer, values: Values) -> None:
    """Runs a node alone, over enough steps that its recurrent weights count."""
    weights = {f"input {at}": values.of(node.input(at)) for at in (1, 2, 3, 7) if node.input(at)}
    inputs = [
        "x",
        *(f"input {at}" * (f"input {at}" in weights) for at in range(1, len(node.inputs))),
    ]
    alone = replace(node, inputs=tuple(inputs), outputs=("y",))
    given = {"x": Input(np.dtype(np.float32), None)}
    graph = ParsedGraph(values.graph.opset, [alone], weights, given, ["y"], {"y": alone})
    runner, runs = Values(graph), []
    batch_first = node.attributes.get("layout")
    for length in _NODE_LENGTHS:
        x = trial_values(_BATCH, length, layer.directions[0].inputs).double().numpy()
        y = runner.of("y", {"x": x if batch_first else x.swapaxes(0, 1)})
        runs.append((x, y if batch_first else y.transpose(2, 0, 1, 3)))
    for way, direction in enumerate(layer.directions):
        one_way = RecurrentLayer(layer.name, (replace(direction, initial={}),))
        order = slice(None, None, -1 if way or layer.backwards else 1)
        network = to_network(assemble(Chain((one_way,)), None), None)
        trials = [_trial(x[:, order], y[:, order, way]) for x, y in runs]
        try:
            _check(network, trials, _PER_STEP, f"{node} does not give what its conversion does")
        except Mismatch as problem:
            raise Unsupported(str(problem)) from None


@torch.no_grad()
def check_chain(
    chain: Chain, source: str, tensor: str, values: Values, tokens: TokenIds | None
) -> Chain:
    """Finds the reading of the steps that gives what the graph does, from `source` to `tensor`.

    Raises:
        Unsupported: If none does.
    """
    embeds, last = isinstance(chain.steps[0], Embedding), chain.layers[-1]
    readings = _readings(chain, tokens if embeds else None)
    parts = readings[0]
    rows = None
    if embeds and parts.embedding is not None:
        # Without an alphabet, id 0 may be padding that the graph counts lengths by.
        size = len(parts.embedding)
        rows = np.arange(min(size - 1, 1), size) if tokens is None else np.sort(tokens.fed)
    differs, failure = f"its layers, run in a row, do not give its {tensor!r}", None
    for axes in _input_axes(source, values, embeds):
        try:
            runs = list(_runs(source, axes, tensor, values, rows, parts.layers[0].inputs))
        except Unsupported as error:
            failure = failure or error
            continue
        trials, problems = [_trial(x, y) for x, y in runs], []
        # On one step, the outputs at each step are those after the last. Rank tells them apart.
        kinds = (_PER_STEP, _AT_END) if runs[0][1].ndim > 2 else (_AT_END, _PER_STEP)
        for reading, orders in product(readings, kinds):
            # Start and end tokens reach the graph as plain ids, so here they are plain symbols.
            network = to_network(reading, None)
            try:
                checked = _check(network, trials, orders, differs, final_activation(chain))
            except Mismatch as problem:
                problems.append(problem)
                continue
            return replace(
                chain,
                reads=reading.reads,
                per_step=orders == _PER_STEP,
                length=_padded_length(trials, tensor, values),
                notes=(*chain.notes, *_notes(checked, trials, source, tensor, values)),
            )
        failure = Unsupported(
            f"{problems[0]}, so the nodes around {last.name!r} select or rearrange values in some "
            "other way"
        )
    assert failure is not None
    raise failure


def _readings(chain: Chain, tokens: TokenIds | None) -> list[ImportedNetwork]:
    """Assembles the chain for each thing that its head could read, going by the sizes."""
    names = ["last_layer", "last_position"][: len(chain.layers[-1].directions) or 1]
    found, failures = [], []
    for reads in names + ["all_layers"] * (len(chain.layers) > 1):
        try:
            found.append(assemble(replace(chain, reads=reads), tokens))
        except Unsupported as error:
            failures.append(error)
    if not found:
        raise failures[0]
    return found


def _input_axes(source: str, values: Values, embeds: bool) -> list[str]:
    """Lists what the input's axes may be: b for the batch, t for time and f for features."""
    shape = values.graph.inputs[source].shape
    orders = ["bt", "tb", "t", "b"] if embeds else ["btf", "tbf", "bft", "tf", "bf"]
    if fitting := [axes for axes in orders if shape is None or len(axes) == len(shape)]:
        return fitting
    raise Unsupported(f"its input {source!r} has the shape {shape}, and is no batch of sequences")


def _runs(
    source: str, axes: str, tensor: str, values: Values, rows: Array | None, features: int
) -> Iterator[tuple[Array, Array]]:
    """Yields batches as our network reads them, each with the graph's answer."""
    fixed = dict(zip(axes, values.graph.inputs[source].shape or (), strict=False))
    batch = fixed.get("b") or (_BATCH if "b" in axes else 1)
    count = batch * math.ceil(_BATCH / batch)  # A graph with a small batch takes them in turns.
    if fixed.get("t") or "t" not in axes:
        lengths, count = [fixed.get("t") or 1], 3 * count
    else:
        lengths = [*_LENGTHS]
        longer = _past_bounds(tensor, values)
        lengths += [longer] * (max(lengths) < longer <= MAX_INPUT // (batch * features))
    full = "bt" if rows is not None else "btf"
    failure, ran = None, False
    for length in lengths:
        if batch * length * features > MAX_INPUT:
            raise Unsupported(
                f"its input {source!r} is too large to check, at {batch * length:,} steps"
            )
        if rows is None:
            drawn = trial_values(count, length, features).double().numpy()
        else:
            drawn = rows[trial_ids(count, length, len(rows)).numpy()]
        for x in np.split(drawn, count // batch):
            feeds = feeds_for(values, batch, length) | {source: np.einsum(f"{full}->{axes}", x)}
            try:
                yield x, values.of(tensor, feeds)
                ran = True
            except Unsupported as error:  # Exporters fix some sizes that they declare to be free.
                failure = failure or error
    if failure is not None and not ran:
        raise failure


def _past_bounds(tensor: str, values: Values) -> int:
    """Returns a length past those at which the graph may cut its input, as `x[:, :400]` does."""
    constants = values.graph.constants
    bounds = [
        abs(int(bound))
        for node in values.needed(tensor)
        if node.op in ("Slice", "Min", "Clip") and values.inputs_of(node.outputs[0])
        for name in node.inputs
        if name in constants and constants[name].dtype.kind == "i"
        for bound in constants[name].ravel()[:8]
    ]
    return max((bound for bound in bounds if bound < _LONGEST), default=0) + 3


def _trial(x: Array, y: Array) -> Trial:
    """The answer is one row, since it is not known which of its axes is the batch."""
    return Trial(torch.tensor(x.copy()), torch.tensor(y.astype(np.float64).reshape(1, -1)))


def _check(
    network: Network,
    trials: list[Trial],
    orders: tuple[str, ...],
    failure: str,
    final: str | None = None,
) -> str:
    """Runs `check` with each order of the output's axes, until one passes."""
    both, problems = (network, deepcopy(network).float()), []
    for axes in orders:
        run, nudged = (partial(_outputs, it, axes, final) for it in both)
        try:
            return check(run, nudged, trials, _TOLERANCE, source="the graph", failure=failure)
        except Mismatch as problem:
            problems.append(problem)
    raise problems[0]


def _outputs(network: Network, axes: str, final: str | None, inputs: Tensor) -> Tensor:
    lengths = torch.full((len(inputs),), inputs.shape[1])
    outputs = (network.positions if "t" in axes else network)(inputs, lengths)
    if final is not None:
        outputs = FINAL_SCALES[final].from_logits(outputs)
    return torch.einsum(f"{'bto' if 't' in axes else 'bo'}->{axes}", outputs).reshape(1, -1)


def _padded_length(trials: list[Trial], tensor: str, values: Values) -> int | None:
    """Returns the graph's only length, unless it is given or counts each input's own."""
    length, *others = {trial.length for trial in trials}
    counts = any(node.op == "ReduceSum" for node in values.needed(tensor))
    return None if others or length == 1 or counts or values.inputs_of(tensor)[1:] else length


def _notes(
    checked: str, trials: list[Trial], source: str, tensor: str, values: Values
) -> Iterator[str]:
    if len({trial.length for trial in trials}) == 1:
        checked += (
            " That is the only length that the graph takes. The same layers are taken to serve for "
            "any other."
        )
    yield checked
    states = {
        name
        for node in values.needed(tensor)
        if node.op in RECURRENT
        for at in STATES.values()
        for name in values.origins(node.input(at))
    }
    for name in sorted({*values.inputs_of(tensor)} - {source, *states}):
        given = values.graph.inputs[name]
        if not (given.integer and given.shape and len(given.shape) == 1):
            raise Unsupported(f"it has a second input, {name!r}, which is no state and no length")
        yield f"The graph's input {name!r} is taken to hold each sequence's length."
