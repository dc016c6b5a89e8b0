"""An ONNX file as plain nodes and arrays."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nerode.base import InputError, damaged, import_extra
from nerode.data import file_signature
from nerode.models.importers.graph.steps import MAX_VALUES, Array

RECURRENT = ("RNN", "GRU", "LSTM")

_MAX_BYTES = 2**31  # Protocol buffers end there.


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. An operator from outside the standard has its domain before `op`."""

    name: str
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]

    def __str__(self) -> str:
        return f"the {self.op} node {self.name!r}"

    def input(self, index: int) -> str:
        """Returns the name of an optional input, or "" if it is absent."""
        return self.inputs[index] if index < len(self.inputs) else ""


@dataclass(frozen=True)
class Input:
    """An input of the graph. Its `shape` has None for a free size, or is None if unstated."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None

    @property
    def integer(self) -> bool:
        """Whether it holds integers."""
        return self.dtype.kind in "iu"


@dataclass(frozen=True)
class ParsedGraph:
    """The main graph.

    Attributes:
        nodes: Each after those that it reads.
        constants: Initializers and the values of Constant nodes.
        makers: The node that makes each other tensor.
        model: The file's own `ModelProto`, with the weights from its other files inside it.
    """

    opset: int
    nodes: list[Node]
    constants: dict[str, Array]
    inputs: dict[str, Input]
    outputs: list[str]
    makers: dict[str, Node]
    model: Any = field(default=None, repr=False)


def is_onnx(path: Path) -> bool:
    """Says whether a file starts as an ONNX model does."""
    try:
        return file_signature(path) == "onnx"
    except InputError:
        return False


def read_graph(path: Path) -> ParsedGraph:
    """Parses the file, and any weights that it keeps in other files of its folder."""
    onnx = import_extra("onnx")
    if path.stat().st_size >= _MAX_BYTES:
        raise InputError("It is larger than an ONNX file can be, 2 GiB. Export it again.")
    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
        opsets = [it.version for it in model.opset_import if it.domain in ("", "ai.onnx")]
        if not opsets or not model.graph.output:
            raise ValueError("it has no operator set or no output")
        _load_tensors(onnx, model, path.parent.resolve())
        return replace(_Reader(onnx).graph(model.graph, opsets[0]), model=model)
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything.
        raise InputError(damaged(error, "Copy it again, or export it as ONNX again.")) from None


class _Reader:
    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx

    def graph(self, graph: Any, opset: int) -> ParsedGraph:
        constants = {tensor.name: self._array(tensor) for tensor in graph.initializer}
        inputs = {it.name: self._input(it) for it in graph.input if it.name not in constants}
        nodes = []
        makers: dict[str, Node] = {}
        known = {"", *constants, *inputs, *(it.values.name for it in graph.sparse_initializer)}
        for node in map(self._node, graph.node):
            made = [name for name in node.outputs if name]
            if not known.issuperset(node.inputs) or not known.isdisjoint(made):
                raise ValueError(f"{node} is out of order")
            known.update(made)
            if node.op == "Squeeze" and opset >= 13 and "axes" in node.attributes:  # From an If.
                constants[axes := f"{made[0]}: axes"] = np.array(node.attributes["axes"], np.int64)
                node = replace(node, inputs=(node.inputs[0], axes), attributes={})
            if node.op == "Constant" and len(node.attributes) == 1:
                constants[made[0]] = np.asarray(*node.attributes.values())
            else:
                nodes.append(node)
                makers |= dict.fromkeys(made, node)
        return ParsedGraph(
            opset, nodes, constants, inputs, [it.name for it in graph.output], makers
        )

    def _node(self, node: Any) -> Node:
        op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        attributes = {
            it.name: self._plain(self._onnx.helper.get_attribute_value(it)) for it in node.attribute
        }
        name = str(node.name or next(filter(None, node.output), op))
        plain = Node(name, str(op), tuple(node.input), tuple(node.output), attributes)
        return (self._squeeze(plain) if op == "If" else None) or plain

    def _squeeze(self, choice: Node) -> Node | None:
        """Reads the If that torch writes for `squeeze` on an axis whose size it does not know."""
        branches = [choice.attributes[f"{key}_branch"] for key in ("then", "else")]
        ops = [[it.op_type for it in branch.node] for branch in branches]
        if ops not in ([["Squeeze"], ["Identity"]], [["Constant", "Squeeze"], ["Identity"]]):
            return None
        *axes, squeeze, identity = (self._node(it) for branch in branches for it in branch.node)
        if squeeze.inputs != (*identity.inputs, *(it.outputs[0] for it in axes)):
            return None
        given = {"axes": np.ravel(*axes[0].attributes.values()).tolist()} if axes else {}
        attributes = squeeze.attributes | given
        return Node(choice.name, "Squeeze", identity.inputs, choice.outputs, attributes)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._plain(item) for item in value]
        if isinstance(value, self._onnx.TensorProto):
            return self._array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _input(self, value: Any) -> Input:
        tensor, types = value.type.tensor_type, self._onnx.TensorProto
        shape = tuple(size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim)
        real = not re.fullmatch(r"U?INT\d+|BOOL", types.DataType.Name(tensor.elem_type))
        dtype = self._onnx.helper.tensor_dtype_to_np_dtype(
            types.FLOAT if real else tensor.elem_type
        )
        return Input(np.dtype(dtype), shape if tensor.HasField("shape") else None)

    def _array(self, tensor: Any) -> Array:
        values = self._onnx.numpy_helper.to_array(tensor)
        return values.astype(np.float32) if values.dtype.name == "bfloat16" else values


def _load_tensors(onnx: Any, model: Any, folder: Path) -> None:
    """Limits the weights, and brings them all in, so that onnxruntime never opens a file."""
    total = 0
    for tensor in _tensors(model):
        total += (count := math.prod(map(abs, tensor.dims)))
        if total > MAX_VALUES:
            raise InputError(
                f"With the tensor {tensor.name!r} it holds over {MAX_VALUES:,} numbers, which is "
                "the limit. Export the recurrent part alone."
            )
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            item = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).itemsize
            tensor.raw_data = _external(tensor, folder, count * item)
            tensor.data_location = onnx.TensorProto.DEFAULT
            del tensor.external_data[:]


def _tensors(message: Any) -> Iterator[Any]:
    """Yields every `TensorProto`, also those of subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for kind, value in message.ListFields():
        if kind.message_type and kind.message_type.name != "ValueInfoProto":
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


def _external(tensor: Any, folder: Path, most_bytes: int) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries["location"]
    file = (folder / location).resolve()
    if not file.is_relative_to(folder):
        raise InputError(
            f"It keeps {tensor.name!r} in {location!r}, which leads out of the model's folder "
            "and is not read. Save the model with its data beside it."
        )
    if not file.is_file():
        raise InputError(
            f"It keeps {tensor.name!r} in {location!r}, which is missing. Copy that file into "
            "the model's folder."
        )
    stated = int(entries.get("length", 0))  # Less than the most, where values share a byte.
    with file.open("rb") as data:
        data.seek(int(entries.get("offset", 0)))
        return data.read(stated if 0 < stated < most_bytes else most_bytes)
