"""A model file of another framework, as the steps that its input passes through."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nerode.models.architecture import TORCH_SLOPE, Activation, Equations, Masked
from nerode.models.importers.parts import ImportedLayer
from nerode.models.importers.tokens import TokenIds

Array = NDArray[Any]

MAX_VALUES = 2**28
"""The most numbers that a file may hold, which is 1 GiB of float32."""


class Unsupported(Exception):
    """Something that nerode cannot represent. The message names it, and is part of a sentence."""


@dataclass(frozen=True)
class Embedding:
    """An embedding, with a row for each id."""

    name: str
    rows: Array


@dataclass(frozen=True)
class Affine:
    """x @ weight.T + bias. A weight of one dimension or none scales each value instead."""

    name: str
    weight: Array
    bias: Array


@dataclass(frozen=True)
class Nonlinearity:
    """An activation, or at the very end `softmax` or `log_softmax`. A leaky ReLU has a slope."""

    name: str
    function: Activation | str
    slope: float = TORCH_SLOPE


@dataclass(frozen=True)
class RecurrentLayer:
    """One recurrent layer of a file.

    Attributes:
        directions: One or two, each a layer of one direction. Empty if there is a `problem`.
        backwards: Whether its only direction reads from the last step to the first.
        notes: What was assumed about it.
        problem: Why it cannot be read, as `Unsupported` words it.
    """

    name: str
    directions: tuple[ImportedLayer, ...] = ()
    backwards: bool = False
    notes: tuple[str, ...] = ()
    problem: str | None = None

    def half(self, backward: bool) -> "RecurrentLayer":
        """Returns one direction of a bidirectional layer."""
        return replace(self, directions=(self.directions[backward],), backwards=backward)


Operation = Embedding | Affine | Nonlinearity | RecurrentLayer


@dataclass(frozen=True)
class Chain:
    """Steps in a row, from the input up.

    Attributes:
        per_step: Whether there are outputs at each step, and not only after the last.
        reads: What the head reads, as `Head` names it.
        masks_zero: Whether id 0 is masked.
        mask_value: As in `Architecture`.
        masked: For each recurrent layer, if there is a mask.
        length: The length that inputs must be padded to, if the file fixes one.
        mask_in_doubt: Why it is not known what a masked id does, with the remedy.
        regression: Whether its outputs are values, as a loss that the file records may show.
        notes: What was assumed.
    """

    steps: tuple[Operation, ...]
    per_step: bool = False
    reads: str = "last_layer"
    masks_zero: bool = False
    mask_value: float | None = None
    masked: tuple[Masked, ...] = ()
    length: int | None = None
    mask_in_doubt: str | None = None
    regression: bool = False
    notes: tuple[str, ...] = ()

    @property
    def layers(self) -> list[RecurrentLayer]:
        """Its recurrent layers."""
        return [step for step in self.steps if isinstance(step, RecurrentLayer)]

    @property
    def causal(self) -> bool:
        """Whether no layer has two directions."""
        return all(len(layer.directions) == 1 for layer in self.layers)

    @property
    def skips_padding(self) -> bool:
        """Whether id 0 can be left out of an input without changing the outputs."""
        is_seen = self.per_step or self.reads == "last_position"
        repeats = self.masked[-1:] == ("repeat",)
        return self.masks_zero and "read" not in self.masked and (repeats or not is_seen)


class GraphSource(ABC):
    """A file that has been read.

    Attributes:
        format: In a few words, such as `ONNX, opset 17`.
        layers: Its recurrent layers, each after those that it reads.
        double: Whether its weights are float64.
    """

    format: str
    layers: list[RecurrentLayer]
    double: bool

    @abstractmethod
    def chain(self, top: RecurrentLayer | None) -> Chain:
        """Returns the steps up to a layer, or with None to the output. Raises `Unsupported`."""

    def confirm(self, chain: Chain, top: RecurrentLayer | None, tokens: TokenIds | None) -> Chain:
        """Compares a chain with the file's own computation, where the file defines that."""
        return chain

    def confirm_layer(self, layer: RecurrentLayer) -> tuple[str, ...]:
        """Likewise for one layer alone. Says what was compared."""
        return ()


def finite_weights(values: Array, name: str | None = None) -> torch.Tensor:
    """Copies weights to float64. A layer's `problem` needs no `name`, since it is listed by one."""
    if not np.isfinite(values).all():
        subject = "" if name is None else f"{name!r} "
        raise Unsupported(f"{subject}has weights that are NaN or infinite")
    return torch.from_numpy(np.array(values, np.float64))


def batch_norm(
    name: str,
    gain: Array | float,
    shift: Array | float,
    mean: Array,
    variance: Array,
    epsilon: float,
) -> Affine:
    """Returns what batch normalization does once training is over."""
    scale = gain / np.sqrt(variance + epsilon)
    return Affine(name, scale, shift - scale * mean)


def one_direction(
    cell: str, tensors: dict[str, Array], equations: Equations, initial: dict[str, Array]
) -> ImportedLayer:
    """Builds a layer from arrays in torch's layout. It has torch's own cell wherever that fits."""
    plain_relu = cell == "elman" and equations.differences() == ["relu activation"]
    return ImportedLayer(
        cell,
        [{name: finite_weights(values) for name, values in tensors.items()}],
        "relu" if plain_relu else "tanh",
        {part: finite_weights(at)[None] for part, at in initial.items()},
        {} if plain_relu or not equations.differences() else {"equations": equations},
    )


def reordered(values: Array, order: tuple[int, ...]) -> Array:
    """Rearranges the gates' blocks of rows."""
    blocks = np.split(values, len(order))
    return np.concatenate([blocks[index] for index in order])
