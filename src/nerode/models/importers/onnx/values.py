"""What a graph's tensors depend on, and their values."""

from collections.abc import Iterator, Mapping

import numpy as np

from nerode.models.importers.graph.steps import Array, Unsupported
from nerode.models.importers.onnx.file import RECURRENT, Node, ParsedGraph
from nerode.models.importers.onnx.runtime import Session

MAX_INPUT = 2**22
"""The most numbers that a graph is fed at once."""

_SUBGRAPHS = ("If", "Loop", "Scan")  # They may read any tensor without listing it.
_OF_SHAPES = ("Shape", "Size")
_MOVES_FIRST_INPUT = (
    *("Identity", "Dropout", "Cast", "CastLike", "Transpose", "Reshape", "Flatten", "Squeeze"),
    *("Unsqueeze", "Slice", "Split", "Gather", "GatherElements", "Expand", "Tile"),
)
# The operators that may be run. Beside those that become steps, they compute sizes, lengths and
# ids. TopK and ScatterElements are how torch sorts a packed batch and unsorts it.
_KNOWN = {
    *RECURRENT,
    *_OF_SHAPES,
    *_MOVES_FIRST_INPUT,
    *("MatMul", "Gemm", "BatchNormalization", "OneHot", "Softmax", "LogSoftmax", "Concat"),
    *("Relu", "Tanh", "Sigmoid", "Softplus", "Gelu", "LeakyRelu", "Elu", "Selu", "Erf"),
    *(
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Mod",
        "Neg",
        "Sqrt",
        "Min",
        "Max",
        "Clip",
        "Where",
        "Not",
        "And",
    ),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "ConstantOfShape", "Range"),
    *("ReduceSum", "ReduceProd", "ReduceMax", "TopK", "Scatter", "ScatterElements"),
}


class Values:
    """Runs as much of a graph as a tensor needs.

    Attributes:
        varying: The tensors that depend on the values of the inputs, and not just on their shapes.
    """

    def __init__(self, graph: ParsedGraph) -> None:
        self.graph, self.varying = graph, set(graph.inputs)
        self._sessions: dict[str, Session] = {}
        self._order = {node: at for at, node in enumerate(graph.nodes)}
        for node in graph.nodes:
            reads = node.inputs[:1] if node.op == "CastLike" else node.inputs
            if node.op in _SUBGRAPHS or (node.op not in _OF_SHAPES and self.varying & {*reads}):
                self.varying.update(filter(None, node.outputs))

    def origins(self, tensor: str) -> list[str]:
        """Follows a tensor back through what only moves values about, to where they are made."""
        found, seen, waiting = [], {tensor}, [tensor]
        while waiting:
            node = self.graph.makers.get(name := waiting.pop())
            if node is None or not (moved := self._moved(node)):
                found.append(name)
                continue
            waiting += [it for it in dict.fromkeys(moved) if it not in seen]
            seen.update(moved)
        return found

    def _moved(self, node: Node) -> tuple[str, ...]:
        if node.op == "Concat":
            return node.inputs
        looks_up = node.input(0) not in self.varying and node.input(1) in self.varying
        moves = node.op in _MOVES_FIRST_INPUT and not (node.op == "Gather" and looks_up)
        return node.inputs[:1] if moves else ()

    def needed(self, tensor: str) -> Iterator[Node]:
        """Yields the nodes that a tensor is computed from, in the graph's order."""
        found, waiting = set(), [tensor]
        while waiting:
            node = self.graph.makers.get(waiting.pop())
            if node is not None and node not in found:
                found.add(node)
                waiting += node.inputs
        yield from sorted(found, key=self._order.__getitem__)

    def inputs_of(self, tensor: str) -> list[str]:
        """Returns the graph's inputs whose values or shapes a tensor depends on."""
        read = {tensor, *(name for node in self.needed(tensor) for name in node.inputs)}
        return [name for name in self.graph.inputs if name in read]

    def of(self, tensor: str, feeds: Mapping[str, Array] | None = None) -> Array:
        """Computes a tensor, and returns floats as float64.

        Raises:
            Unsupported: If that takes an input that is not fed, or a node that cannot be run.
        """
        values = self.graph.constants.get(tensor)
        if values is None:
            values = self._session(tensor).run(feeds or {})
        if values.dtype.kind not in "fiub":
            raise Unsupported(f"the tensor {tensor!r} holds {values.dtype}, and not plain numbers")
        return values.astype(np.float64) if values.dtype.kind == "f" else values

    def _session(self, tensor: str) -> Session:
        if tensor not in self._sessions:
            nodes = list(self.needed(tensor))
            if unknown := [node for node in nodes if node.op not in _KNOWN]:
                raise Unsupported(f"{unknown[0]} is not an operation that nerode knows")
            self._sessions[tensor] = Session(self.graph, nodes, tensor)
        return self._sessions[tensor]


def is_linear(graph: ParsedGraph, name: str) -> bool:
    """Tells whether a tensor comes straight from a linear map, and so is no probability."""
    while (node := graph.makers.get(name)) and node.op in ("Add", *_MOVES_FIRST_INPUT):
        is_bias = node.op == "Add" and node.input(0) in graph.constants
        name = node.input(int(is_bias))
    return node is not None and node.op in ("Gemm", "MatMul")
