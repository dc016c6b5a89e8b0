"""ONNX files, built node by node or exported by torch, and onnxruntime's answers on them."""

import warnings

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES, HIDDEN = 2, 3
IDS = np.random.default_rng(0).integers(3, size=(4, 9))
WORDS = ["".join("abc"[index] for index in row) for row in IDS]


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.7, shape).astype(np.float32)


def save(path, nodes, constants, inputs, outputs=("y",), opset=17):
    """`inputs` maps each name to its shape. Those named ids and lengths hold integers."""
    types = {"ids": TensorProto.INT64, "lengths": TensorProto.INT32}
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, types.get(name, TensorProto.FLOAT), shape)
            for name, shape in inputs.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def recurrent(op, name="rnn", x="x", inputs=FEATURES, more=(), **attributes):
    """Returns a node with nonzero biases, whose outputs are NAME.y and NAME.h, and its weights."""
    ways, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * HIDDEN
    shapes = {"W": (rows, inputs), "R": (rows, HIDDEN), "B": (2 * rows,)}
    constants = {
        f"{name}.{key}": weights(ways, *shape, seed=ord(key) + len(name))
        for key, shape in shapes.items()
    }
    outputs = [f"{name}.y", f"{name}.h"]
    node = helper.make_node(op, [x, *constants, *more], outputs, name, **attributes)
    node.attribute.append(helper.make_attribute("hidden_size", HIDDEN))
    return node, constants


def one_node(path, op, peepholes=False, **attributes):
    """A graph that is one recurrent node, from x of shape (time, batch, features) to its Y."""
    node, constants = recurrent(op, more=["", "", "", "P"] * peepholes, **attributes)
    if peepholes:
        constants["P"] = weights(len(constants["rnn.W"]), 3 * HIDDEN)
    return save(path, [node], constants, {"x": ["t", "b", FEATURES]}, ["rnn.y"])


def run(path, **feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return session.run(None, feeds)


def export(module, path, example, free=True, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        axes = {"ids": {0: "first", 1: "second"}} if free else None
        torch.onnx.export(
            module.eval(),
            (example,),
            path,
            dynamo=False,
            input_names=["ids"],
            dynamic_axes=axes,
            **options,
        )
    return path


def close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), theirs, atol=1e-5, rtol=1e-5)


def graph(path, *after, op="GRU", constants=None, inputs=None, more=(), **attributes):
    """An embedding, a dense layer and `op`, whose final h the nodes given take to y."""
    node, own = recurrent(op, more=more, **attributes)
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["embedded"]),
        helper.make_node("MatMul", ["embedded", "down"], ["narrow"]),
        helper.make_node("Transpose", ["narrow"], ["x"], perm=[1, 0, 2]),
        node,
        helper.make_node("Constant", [], ["zero"], value_ints=[0]),
        helper.make_node("Squeeze", ["rnn.h", "zero"], ["h"]),
        *(after or [helper.make_node("Gemm", ["h", "out", "bias"], ["y"], alpha=0.5, beta=2.0)]),
    ]
    own |= {"table": weights(3, 4), "down": weights(4, FEATURES)}
    own |= {"out": weights(HIDDEN, 2), "bias": weights(2), **(constants or {})}
    return save(path, nodes, own, {"ids": ["b", "t"], **(inputs or {})})
