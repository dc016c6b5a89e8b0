"""What any kind of model answers while edits act inside it."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from nerode.base import Context, InputError
from nerode.core import (
    Edit,
    Encoded,
    Per,
    Scorer,
    Traceable,
    Transducer,
    batches,
    classes_of,
    encode,
    logits_per,
    overrun_limit,
    require,
)
from nerode.models import NextSymbolPredictor, as_predictor, gives_classes, predicts_symbols

Inputs = Sequence[Encoded | str | Sequence[str]]
"""Texts, sequences of symbols, or inputs that are already encoded."""


class Outputs:
    """A model and some inputs, to be run again and again under different edits.

    Attributes:
        predictor: For a language model, what its outputs stand for. It answers at every prefix.
        per: What it gives an answer for. A language model may have none for the empty prefix.
    """

    def __init__(
        self, model: Scorer, inputs: Inputs, purpose: str, context: Context | None = None
    ) -> None:
        self.context = context or Context()
        self.model = require(model, Traceable, purpose)
        if isinstance(inputs, str) or not len(inputs):
            raise InputError(f"{purpose} needs a list of at least one input.")
        self.inputs = [self._encoded(one) for one in inputs]
        self.regression = not gives_classes(model)
        self.predictor: NextSymbolPredictor | None = None
        self.per: Per = "position" if model.info.has_step_outputs else "sequence"
        if not isinstance(model, Transducer) and predicts_symbols(model):
            self.predictor = as_predictor(model)
            self.model = require(self.predictor.model, Traceable, purpose)
            self.per = "prefix" if self.model.info.judges_empty else "position"

    def logits(self, edits: Sequence[Edit]) -> Iterator[tuple[int, Tensor]]:
        """Yields each input's index and its logits, a row for each answer, in any order."""
        model = self.model
        # Of a recurrent layer's sites, only its output is held for every step.
        hidden = sum(model.output_sites.values())
        width = 2 * hidden + model.outputs * (self.per != "sequence")
        for group in batches(self.inputs, 4 * width, context=self.context):
            rows = logits_per(model, [self.inputs[index] for index in group], self.per, edits)
            yield from ((index, one.cpu().float()) for index, one in zip(group, rows, strict=True))

    def answers(self, edits: Sequence[Edit]) -> list[list[int]]:
        """Returns each input's likeliest classes, with -1 where it has overflowed."""
        found = {index: classes_of(logits).tolist() for index, logits in self.logits(edits)}
        return [found[index] for index in range(len(self.inputs))]

    def _encoded(self, one: Encoded | str | Sequence[str]) -> Encoded:
        if not isinstance(one, str | Tensor) and not any(
            isinstance(symbol, str) for symbol in one[:1]
        ):
            values = torch.as_tensor(one)
            return values if values.ndim == 2 else values.tolist()
        return encode(self.model, one)  # type: ignore[arg-type]


class Transcripts:
    """What a transducer writes, greedily, for some inputs under different edits.

    Attributes:
        intact: The symbols that it writes for each input with no edit.
    """

    def __init__(
        self, model: Transducer, inputs: Sequence[Encoded], context: Context | None = None
    ) -> None:
        self._model, self._inputs, self._context = model, inputs, context or Context()
        self.intact = [decoded.symbols for decoded in model.decode(inputs)]

    def __call__(self, edits: Sequence[Edit]) -> list[tuple[str, ...]]:
        """Decodes again. A damaged model may never stop, so it gets about twice the steps."""
        if not edits:
            return self.intact
        self._context.check()
        limits = [overrun_limit(len(symbols)) for symbols in self.intact]
        return [one.symbols for one in self._model.decode(self._inputs, limit=limits, edits=edits)]
