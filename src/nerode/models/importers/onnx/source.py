"""An ONNX graph as a `GraphSource`."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nerode.base import InputError, preview
from nerode.models.importers.graph.steps import (
    Array,
    Chain,
    GraphSource,
    RecurrentLayer,
    Unsupported,
)
from nerode.models.importers.onnx.cells import read_node
from nerode.models.importers.onnx.chain import steps_to
from nerode.models.importers.onnx.check import check_chain, check_node, feeds_for
from nerode.models.importers.onnx.file import RECURRENT, Node, ParsedGraph
from nerode.models.importers.onnx.values import Values
from nerode.models.importers.tokens import TokenIds

_RECURRENT_WORDS = ("rnn", "gru", "lstm")


class OnnxSource(GraphSource):
    """Finds the recurrent nodes, and checks whatever is built from them against the graph."""

    def __init__(self, graph: ParsedGraph) -> None:
        self._values = values = Values(graph)

        def sample(tensor: str, size: int) -> Array:
            return values.of(tensor, feeds_for(values, batch=size, length=size))

        self._nodes = {
            node: read_node(node, values, sample) for node in graph.nodes if node.op in RECURRENT
        }
        if not self._nodes:
            raise InputError(f"It has no RNN, GRU or LSTM node. {_why_none(graph)}")
        self.format, self.layers = f"ONNX, opset {graph.opset}", list(self._nodes.values())
        matrices = [it for it in graph.constants.values() if it.ndim > 1]
        self.double = any(it.dtype == np.float64 for it in matrices)

    def chain(self, top: RecurrentLayer | None) -> Chain:
        tensor, notes = (self._output_of(top), ()) if top else self._main_output()
        steps, _ = steps_to(tensor, self._values, self._nodes)
        if not any(isinstance(step, RecurrentLayer) for step in steps):
            raise Unsupported(f"its output {tensor!r} does not come from a recurrent node")
        return Chain(tuple(steps), notes=notes)

    def confirm(self, chain: Chain, top: RecurrentLayer | None, tokens: TokenIds | None) -> Chain:
        tensor = self._output_of(top) if top else self._main_output()[0]
        source = steps_to(tensor, self._values, self._nodes)[1]
        values = self._values
        if top is not None:
            tensor, values = _by_position(self._node(top), tensor, values.graph)
        confirmed = check_chain(chain, source, tensor, values, tokens)
        for layer in chain.layers:
            self.confirm_layer(layer)
        return replace(confirmed, per_step=False) if top else confirmed

    def confirm_layer(self, layer: RecurrentLayer) -> tuple[str, ...]:
        check_node(self._node(layer), layer, self._values)
        return ("It matches its node, run alone in onnxruntime on random inputs.",)

    def _node(self, layer: RecurrentLayer) -> Node:
        return next(node for node, own in self._nodes.items() if own is layer)

    def _output_of(self, layer: RecurrentLayer) -> str:
        if names := [name for name in self._node(layer).outputs[:2] if name]:
            return names[0]
        raise Unsupported(f"{layer.name!r} gives out no h")

    def _main_output(self) -> tuple[str, tuple[str, ...]]:
        """Returns the first output that is not merely a state to carry over to the next call."""
        graph = self._values.graph

        def made_by_layers(outputs: slice) -> set[str]:
            return {name for node in self._nodes for name in node.outputs[outputs]}

        for states in (made_by_layers(slice(None)), made_by_layers(slice(1, None)), set()):
            names = [it for it in graph.outputs if not states.issuperset(self._values.origins(it))]
            if names:
                break
        note = f"Of the graph's outputs {preview(graph.outputs)}, {names[0]!r} is the model's."
        return names[0], (note,) if len(graph.outputs) > 1 else ()


def _by_position(node: Node, tensor: str, graph: ParsedGraph) -> tuple[str, Values]:
    """Adds a node that puts a layer's directions side by side, as our layers give them."""
    if node.attributes.get("layout"):
        return tensor, Values(graph)
    order = [0, 2, 1, 3] if tensor == node.outputs[0] else [1, 0, 2]
    name = f"{tensor}, transposed"
    added = Node(name, "Transpose", (tensor,), (name,), {"perm": order})
    makers = graph.makers | {name: added}
    return name, Values(replace(graph, nodes=[*graph.nodes, added], makers=makers))


def _why_none(graph: ParsedGraph) -> str:
    for node in graph.nodes:
        if node.op in ("Loop", "Scan", "If"):
            return (
                f"Its steps may be inside {node}, whose body nerode does not read. Give the Keras "
                "file or the PyTorch weights that it was exported from."
            )
        if "." in node.op and any(word in node.op.lower() for word in _RECURRENT_WORDS):
            return (
                f"It has {node}, which is outside the standard. Export it with standard "
                "operators, and without quantizing it."
            )
    products = Counter(node.input(1) for node in graph.nodes if node.op in ("MatMul", "Gemm"))
    if repeated := [name for name, count in products.items() if count > 1]:
        return (
            f"It multiplies by {repeated[0]!r} {products[repeated[0]]} times, so it seems to be "
            "unrolled for one length, which leaves no step to analyze. Give the Keras file or "
            "the weights that it was exported from, or use torch.onnx.export(..., dynamo=False)."
        )
    return "If it is a cell written out in other operations, give its code as file.py:name."
