"""A graph whose steps are inside a Loop or Scan node, run whole by onnxruntime as a black box."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from nerode.core import Scorer
from nerode.models.importers.graph.steps import Unsupported
from nerode.models.importers.onnx.file import ParsedGraph
from nerode.models.importers.onnx.ids import embedding_rows, graph_tokens
from nerode.models.importers.onnx.runtime import WholeGraph
from nerode.models.importers.onnx.values import is_linear
from nerode.models.importers.torch.module import wrap_module
from nerode.models.importers.torch.recording import OpaqueModule
from nerode.models.options import ModelOptions

_WHY = (
    "Its steps are inside a Loop or Scan node, so onnxruntime runs the whole graph. To see its "
    "state, give the Keras file or the PyTorch weights that it was exported from."
)


class OnnxGraph(OpaqueModule):
    """As a module, its order of axes and its lengths are found as for any other."""

    def __init__(self, graph: ParsedGraph) -> None:
        super().__init__()
        ((self._name, given),) = graph.inputs.items()
        self._whole, self._dtype, self._output = WholeGraph(graph), given.dtype, graph.outputs[0]
        shape = given.shape or (None,)
        self.input_size, self.length = shape[-1], max(filter(None, shape[:2]), default=0)

    def forward(self, x: Tensor) -> Tensor:
        feeds = {self._name: np.asarray(x.detach(), self._dtype)}
        return torch.from_numpy(self._whole.run([self._output], feeds)[0])


def open_looping(graph: ParsedGraph, options: ModelOptions) -> Scorer | None:
    """Returns None unless the graph has one input and a loop."""
    if len(graph.inputs) != 1 or not any(node.op in ("Loop", "Scan") for node in graph.nodes):
        return None
    options.refuse("a graph with one input", "graph_inputs")
    if embedding_rows(graph) is not None:
        graph_tokens(graph, options)
    if options.returns is None and is_linear(graph, graph.outputs[0]):
        options = options.replace(returns="logits")
    try:
        model = wrap_module(OnnxGraph(graph), options)
    except Unsupported:
        return None
    model.info = model.info.replace(why_not_recurrent=_WHY, differentiable=False)
    if model.info.unscaled:  # Opened again as a module alone, it would lose these facts.
        unscaled = partial(open_looping, graph, options.replace(task="regression"))
        model.info = model.info.replace(unscaled=unscaled)
    return model
