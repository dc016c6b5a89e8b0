"""Turns batches of inputs into a transducer's outputs."""

from collections.abc import Iterator
from typing import Any

from nerode.base import InputError
from nerode.cli.predict.model import FilePredictor, overflow
from nerode.cli.shared import stderr
from nerode.core import Transducer
from nerode.data import InputFile, text_batches
from nerode.training import trained_options

# Attention costs the square of the length, and a model that never stops pays all of it.
MOST_INPUT_SYMBOLS = 10_000


class TransducerPredictor(FilePredictor):
    """Decodes a file, and says on standard error where it had to cut an output off."""

    def __init__(self, model: Transducer, beam: int, most: int | None) -> None:
        super().__init__(model)
        self._transducer, self._beam, self._most = model, beam, most

    def predictions(self, file: InputFile) -> Iterator[dict[str, Any]]:
        """Yields the output for each input, in order."""
        model, cut, first_cut = self._transducer, 0, ""
        for batch in text_batches(file, model.vocabulary, trained_options(model)):
            inputs = self._encode(batch)
            for index, ids in enumerate(inputs):
                if len(ids) > MOST_INPUT_SYMBOLS:
                    raise InputError(
                        f"{batch.place(index)}: it has {len(ids):,} symbols, and a transducer "
                        f"reads at most {MOST_INPUT_SYMBOLS:,}. Put one input on each line."
                    )
            limit = self._most and self._most + 1  # The end symbol takes a step.
            for index, output in enumerate(model.decode(inputs, beam=self._beam, limit=limit)):
                if not output.finite:
                    raise overflow(batch.place(index))
                if not output.stopped:
                    cut, first_cut = cut + 1, first_cut or batch.place(index)
                yield {
                    "output": model.target.join(output.symbols[: self._most]),
                    "cut_off": not output.stopped,
                }
        if cut:
            stderr.print(
                f"Cut off {cut:,} of the outputs before the model ended them, first at "
                f"{first_cut}. Raise --max-output if they should be that long."
            )
