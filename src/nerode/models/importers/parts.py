"""The parts of an imported network as plain tensors, whatever format they came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from nerode.models.activations import ACTIVATIONS


@dataclass
class ImportedLayer:
    """The weights of one recurrent layer, in torch's conventions.

    Attributes:
        cell: elman, gru or lstm.
        directions: `weight_ih`, `weight_hh` and the rest, for each direction.
        nonlinearity: Of an Elman cell.
        initial: Any trained `h` and `c`, each of shape (directions, width).
        settings: Any fields of its `Layer` that the weights do not show, such as `equations`.
    """

    cell: str
    directions: list[dict[str, Tensor]]
    nonlinearity: str = "tanh"
    initial: dict[str, Tensor] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def with_settings(self, **settings: Any) -> "ImportedLayer":
        """Returns the same weights, with these fields of its `Layer` set."""
        return replace(self, settings=self.settings | settings)

    @property
    def cell_name(self) -> str:
        """Its cell's name in `CELLS`."""
        return f"rnn_{self.nonlinearity}" if self.cell == "elman" else self.cell

    @property
    def inputs(self) -> int:
        """The width of its input."""
        return self.directions[0]["weight_ih"].shape[1]

    @property
    def widths(self) -> dict[str, int]:
        """The width of `h`, and of an LSTM's `c`, in one direction."""
        rows, columns = self.directions[0]["weight_hh"].shape
        return {"h": columns, "c": rows // 4} if self.cell == "lstm" else {"h": columns}

    @property
    def outputs(self) -> int:
        """The width of what it passes on."""
        return self.widths["h"] * len(self.directions)


@dataclass(frozen=True)
class Dense:
    """One linear map of the head."""

    weight: Tensor
    bias: Tensor | None


@dataclass(frozen=True)
class ImportedNetwork:
    """Everything that a Network needs.

    Attributes:
        embedding: The first layer's input for each of the user's ids; None for real values.
        layers: The recurrent layers, lowest first.
        head: The linear maps that read the last layer.
        activations: What comes before each of those maps.
        reads: Which of the layers' outputs the head reads, as `Head` names it.
        mask_value: As in `Architecture`.
        projection: A linear map of real values before the first layer, which `with_input_map` sets.
    """

    embedding: Tensor | None
    layers: list[ImportedLayer]
    head: list[Dense]
    activations: list[str]
    reads: str = "last_layer"
    mask_value: float | None = None
    projection: Dense | None = None

    def with_input_map(self, dense: Dense, activation: str | None = None) -> "ImportedNetwork":
        """Puts a dense layer, and any activation after it, before the first recurrent layer."""
        if self.embedding is None:
            first, *others = self.layers
            first = first.with_settings(input_activation=activation) if activation else first
            return replace(self, projection=dense, layers=[first, *others])
        wide = torch.promote_types(dense.weight.dtype, torch.float32)
        table = self.embedding.to(dense.weight.device, wide) @ dense.weight.to(wide).T
        table = table if dense.bias is None else table + dense.bias
        return replace(self, embedding=ACTIVATIONS[activation or "identity"](table))  # type: ignore[index]
