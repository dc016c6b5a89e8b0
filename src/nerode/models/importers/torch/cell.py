"""A custom cell beside the forward pass that it was checked against."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Self

from torch import Tensor

from nerode.core import Edit, Encoded
from nerode.models.importers.custom_cell import CustomCell
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.hooked import LayerSites


class CheckedCell(CustomCell):
    """Leaves whole inputs to the user's forward pass, which is the truth.

    Attributes:
        source: That forward pass, once the steps are known to agree with it.
        layers: Traces and edits it, if torch's layers hold the whole state.
    """

    source: ModuleSource | None = None
    layers: LayerSites | None = None

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self.source(inputs) if self.source else super().score(inputs)

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        if edits and (layers := self.layers) is not None:
            # As by steps, no end token follows a position at which the forward pass is stopped.
            layers = layers if layers.calling.forward.positions else layers.without_end()
            return layers.position_logits(inputs, edits)
        found = self.source.position_logits(inputs) if self.source and not edits else None
        return super().position_logits(inputs, edits) if found is None else found

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if self.layers is not None:
            return self.layers.record(inputs, edits, sites)
        return super().record(inputs, edits, sites)

    def with_step(self, step: Callable[[Tensor, Tensor], Tensor]) -> Self:
        changed = super().with_step(step)
        changed.source = changed.layers = None
        return changed

    def without_end(self) -> Self:
        if (view := super().without_end()) is self:
            return self
        view.layers = self.layers and self.layers.without_end()
        view.source = self.source and self.source.without_end()
        if view.source and view.source.empty is None:
            view.info = self.info
        elif view.source:
            view.source = replace(view.source, empty=self._head(self._start)[0])
        return view
