"""The alphabet of a graph that is run whole."""

from nerode.base import InputError
from nerode.models.importers.onnx.file import ParsedGraph
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.options import ModelOptions, flag


def embedding_rows(graph: ParsedGraph) -> int | None:
    """Returns the size of the first matrix that the graph looks rows up in, if there is one."""
    lookups = (it for it in graph.nodes if it.op == "Gather" and it.input(1) not in graph.constants)
    tables = (graph.constants.get(it.input(0)) for it in lookups)
    return next((len(it) for it in tables if it is not None and it.ndim == 2), None)


def graph_tokens(graph: ParsedGraph, options: ModelOptions) -> TokenIds:
    """Reads the alphabet of a graph of ids, and checks it against any embedding."""
    if (tokens := read_tokens(options)) is None:
        raise InputError(f"It reads ids. List its symbols in id order with {flag('alphabet')}.")
    if (rows := embedding_rows(graph)) is not None:
        tokens.check_size(rows, "the embedding")
    return tokens
