"""Running ONNX nodes with onnxruntime, in float32."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from nerode.base import InputError, import_extra, in_one_line
from nerode.models.importers.graph.steps import Array, Unsupported
from nerode.models.importers.onnx.file import RECURRENT, Node, ParsedGraph

_MAX_BYTES = 2**31  # A small file can ask for a tensor of any size.
_FLOAT, _OTHER_FLOATS = 1, (10, 11, 16)  # ONNX's numbers for float32; float16, float64, bfloat16.
_IR_VERSION = 8


class Session:
    """Computes one tensor of a graph from the nodes that it depends on."""

    def __init__(self, graph: ParsedGraph, nodes: Sequence[Node], output: str) -> None:
        onnx = import_extra("onnx")
        _onnxruntime()  # If it is missing, that is no failure of the graph's.
        read = dict.fromkeys([output, *(name for node in nodes for name in node.inputs)])
        self._output = output
        self._types = {it: graph.inputs[it].dtype for it in read if it in graph.inputs}
        helper, to_tensor = onnx.helper, onnx.numpy_helper.from_array
        try:
            part = helper.make_graph(
                [_proto(onnx, it) for node in nodes for it in _time_first(node)],
                "part",
                [
                    helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(it), None)
                    for name, it in self._types.items()
                ],
                [helper.make_empty_tensor_value_info(output)],
                [
                    to_tensor(_single(graph.constants[it]), it)
                    for it in read
                    if it in graph.constants
                ],
            )
            opsets = [helper.make_opsetid("", graph.opset)]
            model = helper.make_model(part, opset_imports=opsets, ir_version=_IR_VERSION)
            self._session = _start(model.SerializeToString())
        except Exception as error:  # Its errors have no base class of their own.
            raise self._failure(error) from None

    def run(self, feeds: Mapping[str, Array]) -> Array:
        """Raises `Unsupported` if an input is missing, or a node fails."""
        if missing := sorted(self._types.keys() - feeds.keys()):
            raise Unsupported(
                f"{self._output!r} depends on {missing[0]!r}, whose value is not in the file"
            )
        typed = {name: np.array(feeds[name], it, order="C") for name, it in self._types.items()}
        try:
            return np.asarray(self._session.run(None, typed)[0])
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> Unsupported:
        return Unsupported(f"onnxruntime cannot compute {self._output!r} ({_reason(error)})")


class WholeGraph:
    """Runs a file's model as it is."""

    def __init__(self, graph: ParsedGraph) -> None:
        try:
            self._bytes = graph.model.SerializeToString()
        except Exception as error:  # With the weights from its other files, it may be too large.
            raise Unsupported(str(error)) from None

    def __getstate__(self) -> dict[str, bytes]:
        """A session cannot be copied or pickled, so a copy starts its own."""
        return {"_bytes": self._bytes}

    def run(self, outputs: Sequence[str], feeds: Mapping[str, Array]) -> list[Array]:
        """Returns these outputs, or raises `Unsupported`."""
        try:
            return self._session.run(outputs, feeds)
        except InputError:
            raise
        except Exception as error:
            raise Unsupported(f"onnxruntime cannot run it ({_reason(error)})") from None

    @cached_property
    def _session(self) -> Any:
        return _start(self._bytes)


def _start(model: bytes) -> Any:
    runtime = _onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.use_env_allocators", "1")
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)


def _reason(error: Exception) -> str:
    return in_one_line(str(error).rpartition(" : ")[2])


@cache
def _onnxruntime() -> Any:
    """Imports it without telemetry, and gives it an allocator with a limit."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_extra("onnxruntime")
    runtime.disable_telemetry_events()
    arena, memory = runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, runtime.OrtMemType.DEFAULT
    runtime.create_and_register_allocator(
        runtime.OrtMemoryInfo("Cpu", arena, 0, memory), runtime.OrtArenaCfg(_MAX_BYTES, -1, -1, -1)
    )
    return runtime


def _single(values: Array) -> Array:
    """onnxruntime has recurrent nodes in float32 only."""
    return values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values


def _proto(onnx: Any, node: Node) -> Any:
    attributes = {
        key: onnx.numpy_helper.from_array(_single(it)) if isinstance(it, np.ndarray) else it
        for key, it in node.attributes.items()
        if not isinstance(it, list) or it
    }
    if node.op == "Cast" and attributes.get("to") in _OTHER_FLOATS:
        attributes["to"] = _FLOAT
    return onnx.helper.make_node(node.op, node.inputs, node.outputs, node.name, **attributes)


def _time_first(node: Node) -> Iterator[Node]:
    """onnxruntime lacks the batch-first layout, so such a node goes between transposes."""
    if node.op not in RECURRENT or not node.attributes.get("layout"):
        yield node
        return

    def transpose(source: str, target: str, order: list[int]) -> Node:
        return Node(f"{node.name}: {target}", "Transpose", (source,), (target,), {"perm": order})

    inputs = list(node.inputs)
    for at in filter(node.input, (0, 5, 6)):
        inputs[at] = f"{node.name}: input {at}"
        yield transpose(node.inputs[at], inputs[at], [1, 0, 2])
    outputs = tuple(name and f"{name}, time first" for name in node.outputs)
    attributes = node.attributes | {"layout": 0}
    yield replace(node, inputs=tuple(inputs), outputs=outputs, attributes=attributes)
    for at, name in enumerate(node.outputs):
        if name:
            yield transpose(outputs[at], name, [1, 0, 2] if at else [2, 0, 1, 3])
