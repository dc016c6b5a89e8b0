"""A Keras model as a `GraphSource`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nerode.base import InputError, in_one_line, preview, read_json
from nerode.models.architecture import CellActivation
from nerode.models.importers.graph.steps import (
    Chain,
    GraphSource,
    RecurrentLayer,
    Unsupported,
)
from nerode.models.importers.keras.cells import GATE_ACTIVATIONS, RECURRENT, read_layer
from nerode.models.importers.keras.chain import chain_to
from nerode.models.importers.keras.config import MODELS, KerasLayer, flatten, kind_of
from nerode.models.importers.keras.file import KerasFile, read_keras
from nerode.models.importers.keras.weights_only import infer, open_choices, variants
from nerode.models.importers.options import choice
from nerode.models.options import ModelOptions

_REGRESSION_LOSS = re.compile(
    r"\bm[sa]l?e\b|\bmape\b|mean_?(squared|absolute)|huber|log_?cosh", re.I
)


class KerasSource(GraphSource):
    """Follows the configuration as data. No class that it names is imported or run.

    Attributes:
        variants: Without a configuration, what sets apart each way to arrange the layers.
        open_choices: Likewise, the values to try for each activation.
    """

    def __init__(self, path: Path, options: ModelOptions, variant: int = 0) -> None:
        file = read_keras(path)
        if (file.version or "").startswith(("0.", "1.")):
            raise InputError(
                f"Keras {file.version} wrote it, and nerode reads Keras 2 and 3. Load it in "
                "Keras 2, and save it again."
            )
        config = file.config
        if config is not None:
            options.refuse("a whole Keras model, which holds its own", "keras_config")
        elif options.keras_config is not None:
            config = read_json(Path(options.keras_config))
        self._notes: list[str] = []
        self._subclass = None
        self.variants: list[tuple[str, ...]] = [()]
        self.open_choices: dict[str, tuple[str, ...]] = {}
        with _reading_config():
            version = file.version or (config or {}).get("keras_version")
            if version is not None:
                options.refuse(f"a file that names its Keras, {version}", "keras_version")
            version = version or options.keras_version
            if config is not None and kind_of(config) not in MODELS:
                self._subclass = config["class_name"]
            if inferred := config is None or self._subclass is not None:
                fitting = variants(file)
                layers, self.variants = fitting[variant][0], [words for _, words in fitting]
                self._notes = infer(file, layers, options)
                self._outputs = [(layers[-1], 0)]
                self.open_choices = open_choices(layers, options)
            else:
                recorded = "a Keras configuration, which records its activations"
                options.refuse(recorded, "nonlinearity", "head_activation")
                layers, self._outputs = flatten(config, file.layers, file.by_class, [])
                _check_all_used(file, layers)
            hard_sigmoid = _hard_sigmoid(file, version, options, inferred)
            self._converted = {
                layer: read_layer(layer, hard_sigmoid)
                for layer in layers
                if layer.kind in RECURRENT
            }
        if not self._converted:
            raise InputError(
                "It has no SimpleRNN, GRU or LSTM layer, only "
                f"{preview(dict.fromkeys(layer.name for layer in layers))}. Name a recurrent model."
            )
        self.format = f"Keras {version or ''}".strip() + ", weights only" * (file.config is None)
        self._version = version
        self.layers = list(self._converted.values())
        self._regression = _REGRESSION_LOSS.search(str(file.loss)) is not None
        self.double = any(it.dtype == np.float64 for own in layers for _, it in own.weights)

    def chain(self, top: RecurrentLayer | None) -> Chain:
        notes = list(self._notes)
        if top is not None:
            port = next(layer for layer, own in self._converted.items() if own is top), 0
        elif self._subclass is not None:
            raise Unsupported(f"the call method of its class {self._subclass!r} is not in the file")
        elif not self._outputs:
            raise Unsupported("it names no output")
        else:
            port = self._outputs[0]
            if self._outputs[1:]:
                notes.append(f"Of the model's outputs, the first, {port[0].name!r}, is used.")
        with _reading_config():
            chain = chain_to(port, self._converted, self._version, whole=top is None)
        return replace(chain, regression=self._regression, notes=(*notes, *chain.notes))


@contextmanager
def _reading_config() -> Iterator[None]:
    """A configuration is free-form JSON, so any part of it may be missing or of another type."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"The model's configuration is not as Keras writes it ({type(error).__name__}: "
            f"{in_one_line(error, 80)}). Save it again from Keras."
        ) from None


def _check_all_used(file: KerasFile, layers: list[KerasLayer]) -> None:
    used = {id(values) for layer in layers for _, values in layer.weights}
    spare = [name for name, own in file.layers.items() if any(id(it) not in used for _, it in own)]
    if spare:
        raise InputError(
            f"Its configuration has no layer for the weights of {preview(spare)}. Give the "
            "configuration and the weights of one and the same model."
        )


def _hard_sigmoid(
    file: KerasFile, version: str | None, options: ModelOptions, inferred: bool
) -> CellActivation | None:
    """Keras 3 changed the slope of `hard_sigmoid` from 1/5 to 1/6."""
    if inferred:
        return None
    if version is not None:
        options.refuse(
            f"a model that records its gates and its Keras, {version}", "gate_activation"
        )
        return GATE_ACTIVATIONS[f"hard_sigmoid_keras{2 if version.startswith('2.') else 3}"]
    if options.gate_activation is None:
        return None
    hard = [name for name in GATE_ACTIVATIONS if name != "sigmoid"]
    return GATE_ACTIVATIONS[choice("gate_activation", options.gate_activation, hard)]
