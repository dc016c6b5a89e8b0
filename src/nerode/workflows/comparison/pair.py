"""Two models as one acceptor, which accepts the words on which they give the same answer.

Every search for an acceptor's errors then serves as a search for their differences.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nerode.base import Context, Indices, InputError, Vocabulary, preview
from nerode.core import (
    Encoded,
    Floats,
    ModelInfo,
    Recurrent,
    Scorer,
    Stepper,
    Symbols,
    TaskKind,
    Transducer,
    answers_of,
    class_count,
    may_look_ahead,
    symbolic,
)
from nerode.models import ModelOptions, as_predictor, load, records_reading
from nerode.search import VERDICTS, BlackBox, Oracle, WhiteBox
from nerode.workflows.comparison.alignment import Alignment

_NO_SYMBOL = "a special token"
_NO_SINGLE_ANSWER: dict[TaskKind | None, str] = {
    "regression": "regression model gives numbers",
    "multilabel": "multi-label model gives several at once",
}


class Side:
    """One of the two models, reading the ids of the alphabet that they share.

    Attributes:
        names: What each of its answers is called.
        all_tags: Whether its answer to a word is the tag of every symbol.
    """

    def __init__(
        self, model: Scorer, alphabet: Sequence[str], names: Sequence[str], *, all_tags: bool
    ) -> None:
        self.model, self.names, self.all_tags = model, tuple(names), all_tags
        self.ids = np.array([symbolic(model).ids[symbol] for symbol in alphabet], np.int32)

    def own(self, words: Sequence[Encoded]) -> list[list[int]]:
        """Turns words of shared ids into the model's own ids."""
        return [self.ids[np.asarray(word, np.intp)].tolist() for word in words]

    @torch.no_grad()
    def logits(self, words: Sequence[Encoded], *, source: bool) -> Floats:
        """Scores words on the model or, with `source`, on the user's own."""
        score = self.model.score_source if source else self.model.score
        return score(self.own(words)).float().cpu().numpy()

    @torch.no_grad()
    def position_logits(self, words: Sequence[Encoded], *, source: bool) -> list[Floats]:
        """As `logits`, with (length, outputs) for each word."""
        score = self.model.source_position_logits if source else self.model.position_logits
        found = score(self.own(words)) if words else []
        return [one.float().cpu().numpy() for one in found]

    def answers(self, words: Sequence[Encoded]) -> list[str]:
        """Returns each word's answer by name, its tags, or the text that a transducer writes."""
        model = self.model
        if isinstance(model, Transducer):
            return [model.target.join(one.symbols) for one in model.decode(self.own(words))]
        if self.all_tags:
            tags = map(answers_of, self.position_logits(words, source=True))
            return [" ".join(self.names[at] for at in one) for one in tags]
        return [self.names[at] for at in _choices(self.logits(words, source=True))[0]]


class Pair(Scorer):
    """Its one logit is positive where both answer alike, and small where either is unsure."""

    def __init__(self, first: Scorer, second: Scorer) -> None:
        others = symbolic(second).ids
        shared = [symbol for symbol in first.alphabet if symbol in others]
        if not shared:
            raise InputError(
                f"The first model reads {preview(first.alphabet)} and the second "
                f"{preview(second.alphabet)}, so no input suits both. Check the alphabets."
            )
        self.vocabulary, self.outputs = Vocabulary.of(shared), 1
        (first, second), self.alignment = _aligned(first, second)
        checked = (it.checked_length for it in (first, second))
        self.checked_length = min((it for it in checked if it is not None), default=None)
        infos = first.info, second.info
        self.info = ModelInfo(judges_empty=all(it.answers_empty for it in infos))
        for info in infos:
            self.info = self.info.within(info.min_length, info.max_length)
        # A tagger that reads ahead gives a symbol a tag that need not be the last of any prefix.
        self._all_tags = may_look_ahead(first) or may_look_ahead(second)
        self.sides = (
            Side(first, shared, self.alignment.names[0], all_tags=self._all_tags),
            Side(second, shared, self.alignment.names[1], all_tags=self._all_tags),
        )

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._score(inputs, source=False)

    def score_source(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._score(inputs, source=True)

    def joined(self, first: Floats, second: Floats) -> Floats:
        """Turns each side's (..., outputs) logits into the pair's (..., 1)."""
        (ours, our_lead), (theirs, their_lead) = _choices(first), _choices(second)
        lead = np.maximum(np.minimum(our_lead, their_lead), np.finfo(np.float32).tiny)
        return np.where(self.alignment.alike(ours, theirs), lead, -lead)[..., None]

    def oracle(self, context: Context) -> Oracle:
        """Steps both models where both allow it."""
        steps = all(isinstance(side.model, Recurrent) for side in self.sides)
        return WhiteBox(self, _PairStepper(self), context) if steps else BlackBox(self, context)

    def _score(self, inputs: Sequence[Encoded], *, source: bool) -> Tensor:
        if isinstance(self.sides[0].model, Transducer):
            outputs = zip(*(side.answers(inputs) for side in self.sides), strict=True)
            return torch.tensor([1.0 if a == b else -1.0 for a, b in outputs]).view(-1, 1)
        if self._all_tags:
            rows = [row for row, word in enumerate(inputs) if len(word)]
            words = [inputs[row] for row in rows]
            tagged = (side.position_logits(words, source=source) for side in self.sides)
            least = np.ones((len(inputs), 1), np.float32)
            least[rows, 0] = [self.joined(*both).min() for both in zip(*tagged, strict=True)]
            return torch.from_numpy(least)
        logits = (side.logits(inputs, source=source) for side in self.sides)
        return torch.from_numpy(self.joined(*logits))


class _PairStepper(Stepper):
    def __init__(self, pair: Pair) -> None:
        self._pair, self.symbols, self.outputs = pair, len(pair.alphabet), 1
        models = [side.model for side in pair.sides if isinstance(side.model, Recurrent)]
        self._steppers = [model.stepper() for model in models]
        self.start = np.concatenate([stepper.start for stepper in self._steppers])

    def step(self, states: Floats, ids: Symbols) -> Floats:
        parts = self._parts(states)
        return np.hstack([stepper.step(own, side.ids[ids]) for side, stepper, own in parts])

    def logits(self, states: Floats) -> Floats:
        return self._pair.joined(*(stepper.logits(own) for _, stepper, own in self._parts(states)))

    def run(self, states: Floats, ids: Symbols) -> tuple[Floats, Floats]:
        runs = [stepper.run(own, side.ids[ids]) for side, stepper, own in self._parts(states)]
        return self._pair.joined(*(run[0] for run in runs)), np.hstack([run[1] for run in runs])

    def _parts(self, states: Floats) -> list[tuple[Side, Stepper, Floats]]:
        halves = map(np.ascontiguousarray, np.hsplit(states, [len(self._steppers[0].start)]))
        return list(zip(self._pair.sides, self._steppers, halves, strict=True))


def _choices(logits: Floats) -> tuple[Indices, Floats]:
    """Returns the answer, and how far it leads the next best: NaN where there is none."""
    best = logits if logits.shape[-1] <= 2 else np.partition(logits, -2, axis=-1)[..., -2:]
    return answers_of(logits), np.abs(VERDICTS.read(best))


def _aligned(first: Scorer, second: Scorer) -> tuple[list[Scorer], Alignment]:
    """A language model's answer is a symbol, whichever output stands for it. It is fed no end."""
    if {first.info.task, second.info.task} - {None} != {"language_model"}:
        return [first, second], _alignment(first, second)
    predictors = [as_predictor(first), as_predictor(second)]
    names: list[Sequence[str]] = []
    for predictor in predictors:
        named = predictor.names
        names.append([named.get(at, _NO_SYMBOL) for at in range(class_count(predictor.model))])
    return [it.model for it in predictors], Alignment(*names)


def _alignment(first: Scorer, second: Scorer) -> Alignment:
    for model in (first, second):
        if gives := _NO_SINGLE_ANSWER.get(model.info.task):
            raise InputError(
                f"compare looks for inputs with different answers, and a {gives}. To match its "
                "neurons with another's, use `nerode neurons A B`."
            )
    if isinstance(first, Transducer) != isinstance(second, Transducer):
        raise InputError("Only one of these models writes strings. Compare two of one kind.")
    return Alignment((), ()) if isinstance(first, Transducer) else Alignment.of(first, second)


def open_pair(paths: Sequence[str], options: ModelOptions) -> list[Scorer]:
    """Beside a checkpoint, a folder that records how it reads leaves such options to that."""
    recorded = [records_reading(path) for path in paths]
    unrecorded = {name: it for name, it in options if name in ("tokenizer", "part", "device")}
    return [
        load(path, **(unrecorded if records and not all(recorded) else dict(options)))
        for path, records in zip(paths, recorded, strict=True)
    ]
