"""A copy of the user's module that can be trained as a `Network` is."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from nerode.core import Scorer, equal_lengths
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.user_code import precision


class TrainableModule(nn.Module):
    """Runs the user's forward pass on padded ids, with gradients for its weights.

    Attributes:
        module: Our private copy.
        takes_empty: Whether the forward pass has an answer for the empty input.
        scores_prefixes: Whether one pass gives the logits of every prefix.
        features_are_states: False, since `features` can give only the logits.
    """

    features_are_states = False

    def __init__(
        self,
        module: nn.Module,
        source: ModuleSource,
        wrap: Callable[[nn.Module], Scorer],
        *,
        causal: bool,
    ) -> None:
        super().__init__()
        self.takes_empty = source.takes_empty()
        by_position = causal and source.forward.positions is not None
        self.scores_prefixes = by_position and source.shortest <= 1 and not source.added[1]
        self.module, self._wrap = module.requires_grad_(True), wrap
        self._source = replace(source, forward=replace(source.forward, trains=True))

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Returns (batch, outputs) logits, which are 0 for inputs that it cannot take.

        Calling the source would refuse those and NaN, or answer from steps that are not trained.
        """
        source, device = self._source, precision(self.module)[1]
        inputs = [row[:length].tolist() for row, length in zip(ids, lengths, strict=True)]
        logits = torch.zeros(len(ids), source.forward.outputs, device=device).requires_grad_()
        logits = logits.clone()
        for rows in equal_lengths(inputs):
            length = len(inputs[rows[0]])
            if length >= source.shortest or (not length and self.takes_empty):
                returned = source.returned([inputs[row] for row in rows])
                logits[rows] = source.scale.to_logits(returned).to(logits)
        return logits

    def features(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits at each position, since what the head reads cannot be seen."""
        source = self._source
        returned = source.forward.every_position(source.fed(ids.tolist()))
        return source.scale.to_logits(returned[:, source.added[0] :])

    def decode(self, features: Tensor) -> Tensor:
        """Returns the logits for `features`."""
        return features

    def wrapped(self) -> Scorer:
        """Opens a copy with the present weights, as the original was opened."""
        return self._wrap(self.module)
