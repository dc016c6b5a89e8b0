"""Working out a model's layers from its weights alone, and saying what that assumes."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from nerode.base import InputError, preview
from nerode.models.importers.graph.steps import Array
from nerode.models.importers.keras.cells import (
    FUNCTIONS,
    GATE_ACTIVATIONS,
    RECURRENT,
    settings_of,
)
from nerode.models.importers.keras.config import KerasLayer, class_of
from nerode.models.importers.keras.file import KerasFile, Weights
from nerode.models.importers.options import choice
from nerode.models.importers.orders import MAX_ORDERS, fitting_orders
from nerode.models.options import ModelOptions, flag
from nerode.models.readings import TRIED_ACTIVATIONS

_KINDS = {1: "SimpleRNN", 3: "GRU", 4: "LSTM"}
_HARMLESS = re.compile(
    r"input|dropout|noise|identity|activation|softmax|relu|regulariz|notequal|any"
)
_CHANGES_VALUES = re.compile(
    r"pool|lambda|concat|merge|flatten|reshape|repeat|attention|leaky|^add|^dot"
)
_MOST_ORDERED = 12


def variants(file: KerasFile) -> list[tuple[list[KerasLayer], tuple[str, ...]]]:
    """Lists the orders and forms of layers that fit, and the words that tell them apart."""
    found = []
    for reset_after in (True, False):
        layers = [_layer(name, weights, file.by_class) for name, weights in file.layers.items()]
        layers = [it for it in layers if it.weights or it.kind != "Identity"]
        # Only the shape of its bias shows when a GRU resets.
        settings = [settings_of(it) for it in layers if it.kind in RECURRENT]
        doubtful = [it for it in settings if "reset_after" in it and not it["use_bias"]]
        for config in doubtful:
            config["reset_after"] = reset_after
        orders = list(islice(_orders(layers), MAX_ORDERS + 1)) if file.by_class else [layers]
        for order in orders or [sorted(layers, key=_usual_place)]:
            words = [f"the order {preview((it.name for it in order), 12)}"] * (len(orders) > 1)
            found.append((order, (*words, *[f"reset_after={reset_after}"] * bool(doubtful))))
        if len(orders) > MAX_ORDERS:
            raise InputError(
                "The file does not order its layers, and their shapes fit many orders. Give the "
                f"output of model.to_json() with {flag('keras_config')}."
            )
        if not doubtful:
            break
    return found


def infer(file: KerasFile, layers: list[KerasLayer], options: ModelOptions) -> list[str]:
    """Makes each layer read the one before it, sets its activations, and says what that assumes."""
    notes = []
    for below, above in pairwise(layers):
        above.inputs = [(below, 0)]
    recurrent = [it for it in layers if it.kind in RECURRENT]
    timed = any(class_of(it.name).startswith("timedistributed") for it in layers)
    for layer in recurrent:
        settings_of(layer)["return_sequences"] = timed or layer is not recurrent[-1]
        _assume_activations(layer, file.version, options)
    dense = [it for it in layers if it.kind == "Dense"]
    above_all = dense and recurrent and layers.index(dense[0]) > layers.index(recurrent[-1])
    inner = choice("head_activation", options.head_activation or "relu", [*FUNCTIONS, "leaky_relu"])
    for layer in dense[:-1] if dense and dense[-1] is layers[-1] else dense:
        layer.config["activation"] = inner
    if dense[1:] or (dense and not above_all):
        notes.append(
            f"Each dense layer but a final one is taken to apply {inner}. If not, pass "
            f"{flag('head_activation')}."
        )
    names = preview((it.name for it in layers), 12)
    whole = (
        f"The file holds only weights. Its layers are taken to run in the order {names}, with "
        "bidirectional halves joined end to end, no step read backwards, no id masked, and logits "
        f"{'at each step' if timed else 'after the last step'}. To replace every such assumption, "
        f"give the output of model.to_json() with {flag('keras_config')}."
    )
    used = {it.name for it in layers}
    idle = [it for it in file.layers if it not in used and not _HARMLESS.search(class_of(it))]
    if idle:
        notes.append(f"The layers {preview(idle)} have no weights, and are taken to do nothing.")
    return [whole, *notes]


def open_choices(layers: list[KerasLayer], options: ModelOptions) -> dict[str, tuple[str, ...]]:
    """Returns the options that are not given and have no usual value, with the values to try."""
    kinds = [
        it.config["layer"]["class_name"] if it.kind == "Bidirectional" else it.kind for it in layers
    ]
    top = max((at for at, it in enumerate(layers) if it.kind in RECURRENT), default=0)
    used = kinds if options.layer is None else kinds[: top + 1]
    choices: dict[str, tuple[str, ...]] = {}
    if "SimpleRNN" in kinds and options.nonlinearity is None:
        choices["nonlinearity"] = "tanh", "relu"
    if "Dense" in used[:-1] and options.head_activation is None:
        choices["head_activation"] = TRIED_ACTIVATIONS
    return choices


def _layer(name: str, weights: Weights, by_class: bool) -> KerasLayer:
    """Tells a layer's class from the names and shapes of its weights, or else from its name."""
    paths, arrays = [path for path, _ in weights], [values for _, values in weights]
    kind, ranks = class_of(name), [values.ndim for values in arrays]

    def layer(kind: str, **config: Any) -> KerasLayer:
        return KerasLayer(name, kind, config, weights)

    if not weights:
        if kind == "masking":
            found = layer("Masking")
            found.notes = (f"{name!r} is taken to have the default mask_value, 0.",)
            return found
        # In Keras 2's layout the name is the user's own, and may say nothing of the class.
        acts = _CHANGES_VALUES.search(kind) or (by_class and not _HARMLESS.search(kind))
        return layer("unknown" if acts else "Identity")
    if any("recurrent_kernel" in path or "cell/vars" in path for path in paths):
        both = any("backward" in path for path in paths)
        nested = any(path.startswith("layers/") for path in paths)
        if not nested and (entry := _recurrent(arrays[: len(arrays) // (1 + both)])):
            if both:
                return layer("Bidirectional", layer=entry)
            return layer(entry["class_name"], **entry["config"])
    ends = [re.sub(r"(_\d+)?(:0)?$", "", path.rpartition("/")[2]) for path in paths]
    if ranks == [2] and (ends == ["embeddings"] or (by_class and "embed" in kind)):
        return layer("Embedding")
    named_dense = ends in (["kernel"], ["kernel", "bias"])
    if ranks in ([2], [2, 1]) and (named_dense or kind in ("dense", "timedistributed")):
        return layer("Dense", use_bias=len(arrays) == 2)
    if ranks == [1] * 4 and (ends[-1] == "moving_variance" or kind == "batchnormalization"):
        found = layer("BatchNormalization")
        found.notes = (f"{name!r} is taken to have the default epsilon, 0.001.",)
        return found
    return layer("unknown")


def _recurrent(arrays: list[Array]) -> dict[str, Any] | None:
    if [values.ndim for values in arrays[:2]] != [2, 2] or arrays[3:] or not arrays[1].size:
        return None
    units, width = arrays[1].shape
    if (kind := _KINDS.get(width // units)) is None:
        return None
    bias = arrays[2].shape if arrays[2:] else None
    if bias == (2 * width,):
        return {"class_name": f"CuDNN{kind}", "config": {"units": units}}
    config = {"units": units, "use_bias": bias is not None}
    if kind == "GRU":
        config["reset_after"] = bias != (width,)
    return {"class_name": kind, "config": config}


def _assume_activations(layer: KerasLayer, version: str | None, options: ModelOptions) -> None:
    config, name = settings_of(layer), repr(layer.name)
    kind = layer.config["layer"]["class_name"] if layer.kind == "Bidirectional" else layer.kind
    if kind.startswith("CuDNN"):
        layer.notes = (f"By its doubled bias, {name} is in CuDNN's layout, with sigmoid and tanh.",)
        return
    config["activation"] = choice("nonlinearity", options.nonlinearity or "tanh", FUNCTIONS)
    note = f"{name} is taken to use {config['activation']}"
    remedy = flag("nonlinearity")
    if kind != "SimpleRNN":
        # The default became sigmoid in Keras 2.3, and in TensorFlow 2, whose Keras is 2.2.4-tf.
        old = re.match(r"2\.[012]\.", version or "") and version != "2.2.4-tf"
        gates = options.gate_activation or ("hard_sigmoid_keras2" if old else "sigmoid")
        config["recurrent_activation"] = choice("gate_activation", gates, GATE_ACTIVATIONS)
        note += f" and {config['recurrent_activation']} gates"
        remedy += f" or {flag('gate_activation')}"
    layer.notes = (f"{note}. If not, pass {remedy}.",)


def _usual_place(layer: KerasLayer) -> int:
    kind = "RNN" if layer.kind in RECURRENT else layer.kind
    places = ("Masking", "Embedding", "RNN", "BatchNormalization", "Dense", "unknown")
    return places.index(kind) if kind != "unknown" else places.index("RNN") + 1


def _widths(layer: KerasLayer) -> tuple[int | None, int | None]:
    """Returns how many values a layer reads and gives, where its weights show that."""
    if layer.kind in RECURRENT:
        halves = 1 + (layer.kind == "Bidirectional")
        return layer.weights[0][1].shape[0], settings_of(layer)["units"] * halves
    if layer.kind in ("Masking", "unknown"):
        return None, None
    shape = layer.weights[0][1].shape
    return None if layer.kind == "Embedding" else shape[0], shape[-1]


def _orders(layers: list[KerasLayer]) -> Iterator[list[KerasLayer]]:
    """Yields the orders that fit the shapes, the usual first. Each class keeps its own order."""
    front = [it for it in sorted(layers, key=_usual_place) if _usual_place(it) < 2]
    rest = [it for it in sorted(layers, key=_usual_place) if it not in front]
    if len(rest) <= _MOST_ORDERED and all(it.kind != "unknown" for it in rest):
        widths, width = {it: _widths(it) for it in rest}, _widths(front[-1])[1] if front else None
        orders = fitting_orders(widths, width, lambda layer: class_of(layer.name))
        yield from ([*front, *order] for order in orders if len(order) == len(rest))
