"""Reading a text that is past a model's context, in windows that overlap by half."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from nerode.core import Edit, Encoded, Traceable


class Windowed(Traceable):
    """A language model answers from its last window, and any other with the mean of them all.

    Attributes:
        window: The most pieces that it reads at once, besides its own start and end tokens.
    """

    edits_recurrence = False

    def __init__(self, model: Traceable, window: int) -> None:
        self._model, self.window = model, window
        self.vocabulary, self.outputs, self.sites = model.vocabulary, model.outputs, model.sites
        self.info, self._predicts = model.info, model.info.task == "language_model"
        self.assumptions += (
            f"A sentence of over {window:,} pieces is read in windows that overlap by half, "
            "and each piece is taken from the one that gives it most context.",
        )

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._model.score(inputs) if self._fit(inputs) else self.record(inputs, (), ())[0]

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if self._fit(inputs):
            return self._model.record(inputs, edits, sites)
        logits, rows = zip(*(self._record_one(it, edits, sites) for it in inputs), strict=True)
        padded = {it: pad_sequence([row[it] for row in rows], batch_first=True) for it in rows[0]}
        return torch.stack(logits), padded

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        run = self._model.position_logits
        if self._fit(inputs):
            return run(inputs, edits)
        if not self._predicts:
            return super().position_logits(inputs, edits)
        return [
            torch.cat([run([ids], own)[0][kept] for ids, own, kept in self._windows(one, edits)])
            for one in inputs
        ]

    def _fit(self, inputs: Sequence[Encoded]) -> bool:
        return all(len(one) <= self.window for one in inputs)

    def _record_one(
        self, one: Encoded, edits: Sequence[Edit], sites: Collection[str] | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        scores, parts = [], []
        for ids, own, kept in self._windows(one, edits):
            logits, recorded = self._model.record([ids], own, sites)
            scores.append(logits[0])
            parts.append({site: values[0, kept] for site, values in recorded.items()})
        whole = scores[-1] if self._predicts else torch.stack(scores).mean(0)
        return whole, {site: torch.cat([part[site] for part in parts]) for site in parts[0]}

    def _windows(
        self, one: Encoded, edits: Sequence[Edit]
    ) -> Iterator[tuple[Encoded, list[Edit], slice]]:
        """Yields each window's ids, the edits at its positions, and the part that is kept."""
        size, stride = self.window, max(self.window // 2, 1)
        margin = 0 if self._predicts else size // 4  # It has no use for what follows a piece.
        last, first = max(len(one) - size, 0), 0
        for start in (*range(0, last, stride), last):
            stop = len(one) if start == last else start + size - margin
            own = [_counted_from(start, edit) for edit in edits]
            yield one[start : start + size], own, slice(first - start, stop - start)
            first = stop


def _counted_from(start: int, edit: Edit) -> Edit:
    if edit.positions is None:
        return edit
    return replace(edit, positions=[at - start for at in edit.positions if at >= start])
