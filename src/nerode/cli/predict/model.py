"""Turns batches of inputs into a network's predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nerode.base import InputError
from nerode.core import Encoded, Scorer, answers_of, has_answer, symbolic
from nerode.data import (
    InputBatch,
    InputFile,
    UnknownTokens,
    array_batches,
    encode_all,
    text_batches,
)
from nerode.models import class_labels, gives_several_labels
from nerode.training import trained_options


def overflow(place: str) -> InputError:
    """Returns the error for outputs that are not finite, and so give no answer."""
    return InputError(
        f"{place}: the model's outputs overflow to NaN or infinity. Remove this input, or use a "
        "shorter one."
    )


class FilePredictor:
    """Runs a model over a file, and counts the unknown tokens on the way."""

    def __init__(self, model: Scorer) -> None:
        self._model, self._names = model, class_labels(model)
        self._task = "multilabel" if gives_several_labels(model) else model.info.task
        self._stepped = (
            self._task != "tagger" and model.info.replace(task=self._task).has_step_outputs
        )
        words = model.vocabulary
        self.unknown = UnknownTokens(words) if words and words.unknown else None

    def predictions(self, file: InputFile) -> Iterator[dict[str, Any]]:
        """Yields the label and the logits of each input, in order."""
        model, like = self._model, trained_options(self._model)
        features = model.info.features
        # A graph may leave the width of its frames open.
        real = features or (model.info.origin == "graph" and not model.vocabulary)
        for batch in (
            array_batches(file, features, like)
            if real
            else text_batches(file, symbolic(model), like)
        ):
            inputs = list(map(torch.from_numpy, batch.inputs)) if real else self._encode(batch)
            scored = self._steps(inputs) if self._task == "tagger" else self._wholes(inputs)
            steps = self._steps(inputs) if self._stepped else None
            for index, logits in enumerate(scored):
                if not self._answers(logits) or (steps and not self._answers(steps[index])):
                    raise overflow(batch.place(index))
                prediction = {"label": self._label(logits), "logits": logits.tolist()}
                yield prediction if steps is None else prediction | {"steps": steps[index].tolist()}

    def _encode(self, batch: InputBatch) -> Sequence[Encoded]:
        vocabulary = symbolic(self._model)
        return encode_all(batch.inputs, vocabulary, batch.place, unknown=self.unknown).tolist()

    @torch.no_grad()
    def _wholes(self, inputs: Sequence[Encoded]) -> list[NDArray[Any]]:
        return list(self._model.score(inputs).cpu().numpy())

    @torch.no_grad()
    def _steps(self, inputs: Sequence[Encoded]) -> list[NDArray[Any]]:
        """Returns each input's (length, outputs) logits."""
        return [row.cpu().numpy() for row in self._model.position_logits(inputs)]

    def _answers(self, logits: NDArray[Any]) -> bool:
        if np.isfinite(logits).all():
            return True
        picks_one = self._task not in ("regression", "multilabel")
        return bool(has_answer(logits, picks_one).all())

    def _label(self, logits: NDArray[Any]) -> Any:
        if self._task == "regression":
            return None
        if self._task == "multilabel":
            return [self._names[it] for it in np.flatnonzero(logits > 0).tolist()]
        labels = [self._names[it] for it in answers_of(np.atleast_2d(logits)).tolist()]
        return labels if logits.ndim == 2 else labels[0]
