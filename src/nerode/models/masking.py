"""Skipping the steps of a real-valued input that Keras's Masking layer would skip."""

from torch import Tensor

from nerode.core import live_positions, unmasked_steps
from nerode.models.architecture import Layer


class Mask:
    """Which steps of a padded (batch, time, features) batch are read.

    Attributes:
        kept: Marks the (batch, time) positions that are neither masked nor padding.
        lengths: How many each row has.
        places: For each position, the place among its row's kept steps of the last by then, or -1.
    """

    def __init__(self, inputs: Tensor, lengths: Tensor, mask_value: float) -> None:
        self.kept = unmasked_steps(inputs, mask_value) & live_positions(lengths, inputs)
        self.lengths, self.places = self.kept.sum(1).cpu(), self.kept.cumsum(1) - 1
        self._order = (~self.kept).byte().argsort(dim=1, stable=True)

    @classmethod
    def of(cls, inputs: Tensor, lengths: Tensor, mask_value: float | None) -> "Mask | None":
        """Returns the mask of a batch, or None without a `mask_value`."""
        return None if mask_value is None else cls(inputs, lengths, mask_value)

    def gather(self, values: Tensor) -> Tensor:
        """Moves the kept steps of (batch, time, width) values to the front."""
        return values.take_along_dim(self._order[..., None], 1)

    def spread(self, values: Tensor, layer: Layer) -> Tensor:
        """Puts gathered values back where they were, and fills masked steps as the layer does."""
        filled = self.kept if layer.masked == "zero" else self.places >= 0
        places = self.places.clamp(min=0)[..., None]
        return values.take_along_dim(places, 1).where(filled[..., None], 0)
