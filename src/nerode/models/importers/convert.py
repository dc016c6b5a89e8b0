"""Copying the parts of a user's network into a Network of our own."""

from typing import Any

import torch
from torch import Tensor

from nerode.base import validate
from nerode.core import REVERSE
from nerode.models.architecture import Architecture
from nerode.models.importers.parts import ImportedLayer, ImportedNetwork
from nerode.models.importers.tokens import TokenIds
from nerode.models.network import Network


def to_network(parts: ImportedNetwork, tokens: TokenIds | None) -> Network:
    """Returns a Network on the CPU with a copy of the weights, in float32 or float64."""
    fields, weights = _input(parts, tokens)
    trained = any(layer.initial for layer in parts.layers)
    for depth, layer in enumerate(parts.layers):
        for way, tensors in enumerate(layer.directions):
            name = f"cells.layer{depth}{REVERSE if way else ''}"
            weights |= {f"{name}.{kind}": tensor for kind, tensor in tensors.items()}
            for part, width in layer.widths.items() if trained else ():
                given = layer.initial.get(part)
                weights[f"{name}.initial_{part}"] = (
                    torch.zeros(width) if given is None else given[way]
                )
    for index, dense in enumerate(parts.head):
        bias = torch.zeros(len(dense.weight)) if dense.bias is None else dense.bias
        weights |= {f"head.{index}.weight": dense.weight, f"head.{index}.bias": bias}
    fields |= {
        "layers": [_layer(layer) for layer in parts.layers],
        "trained_initial": trained,
        "head": {
            "hidden": [len(dense.weight) for dense in parts.head[:-1]],
            "input_activation": parts.activations[0],
            "activations": parts.activations[1:],
            "reads": parts.reads,
        },
        "outputs": len(parts.head[-1].weight),
    }
    network = Network(validate(Architecture, fields, "The network"))
    wide = any(tensor.dtype == torch.float64 for tensor in weights.values())
    network.to(torch.float64 if wide else torch.float32).load_state_dict(weights)
    return network


def _input(
    parts: ImportedNetwork, tokens: TokenIds | None
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    table = parts.embedding
    if table is None:
        size, first = parts.layers[0].inputs, parts.projection
        real = {"input": "real", "input_size": size, "mask_value": parts.mask_value}
        if first is None:
            return real, {}
        real |= {"input_size": first.weight.shape[1], "embedding_size": size}
        bias = torch.zeros(size) if first.bias is None else first.bias
        return real, {"projection.weight": first.weight, "projection.bias": bias}
    fields: dict[str, Any] = {}
    if tokens is not None:
        # A Network has room for one row that is never read. Any others are dropped.
        read, pad = set(tokens.fed.tolist()), tokens.first_unfed
        special = {"pad": pad, "start": tokens.start, "end": tokens.end}
        kept = sorted(read if pad is None else {pad, *read})
        fields = {role: kept.index(row) for role, row in special.items() if row is not None}
        table = table[kept]
    rows, width = table.shape
    if rows == width and torch.equal(table.cpu().double(), torch.eye(rows).double()):
        return {"input": "one_hot", "input_size": rows, **fields}, {}
    fields |= {"input": "embedding", "input_size": rows, "embedding_size": width}
    fields["mask_value"] = parts.mask_value
    return fields, {"embedding.weight": table}


def _layer(layer: ImportedLayer) -> dict[str, Any]:
    first = layer.directions[0]
    return {
        "cell": layer.cell_name,
        "hidden": layer.widths.get("c", layer.widths["h"]),
        "bias": "bias_ih" in first,
        "bidirectional": len(layer.directions) == 2,
        "proj_size": layer.widths["h"] if "weight_hr" in first else 0,
        **layer.settings,
    }
