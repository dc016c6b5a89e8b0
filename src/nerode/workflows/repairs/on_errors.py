"""Fine-tuning an acceptor on its errors, and on fresh words of the kinds that expose them."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nerode.automata import pad, prefix_states
from nerode.base import Context
from nerode.core import Recurrent, Scorer, Symbols
from nerode.data import Language
from nerode.models import network_of, trainable_copy
from nerode.search import LONGEST, Guide, IdWord, Lengths, to_margins
from nerode.training import Task, Trainer, TrainingSchedule

_SYMBOLS_AN_UPDATE = 6000
_ERRORS_AN_UPDATE, _ERRORS_WEIGHT = 4, 0.5
# Past the lengths that are searched, since a slow drift is only trained out as far as it is seen.
_SHORTEST, _LONGEST = 8, 2 * LONGEST
_FEWEST_WORDS = 8
# Autograd keeps every state of a user's loop, where our own cells compute them again.
_KEPT_VALUES = 2**25
_MARGIN = 4.0
_RATE, _WARM_UP = 0.01, 10
_TIGHTNESS = 10.0


class ErrorTraining(Task[tuple[Symbols, Lengths]]):
    """Trains a copy of a model toward a language.

    Right verdicts on the errors alone only move the errors to longer words, because the hidden
    state still drifts. So where the language is regular, the hidden states of prefixes that it
    does not tell apart are also pulled together.

    Attributes:
        errors: Every error that it was given.
    """

    skips_overflow = True  # A long word's gradient can overflow.

    def __init__(self, model: Scorer, language: Language, context: Context) -> None:
        self.network = trainable_copy(model, "repair")
        self.errors: dict[IdWord, None] = {}
        self._language, self._guide = language, Guide(language.guide)
        self._context, self._rng = context, context.rng("fine-tuning")
        self._trainer = Trainer(self, TrainingSchedule(learning_rate=_RATE, epochs=sys.maxsize))
        self._made, self._fraction_done = 0, 0.0
        self._one_pass = self.network.scores_prefixes
        self._device = next(self.network.parameters()).device
        self._symbols, self._longest = _SYMBOLS_AN_UPDATE, model.info.bounded(sys.maxsize)
        if network_of(model) is None and isinstance(model, Recurrent):
            self._symbols = min(self._symbols, most := _KEPT_VALUES // model.layout.size)
            self._longest = min(self._longest, max(most // _FEWEST_WORDS, _SHORTEST))

    def learn(self, errors: Iterable[IdWord], updates: int) -> int:
        """Adds errors, trains for these updates or until a limit, and returns the updates made."""
        self.errors |= dict.fromkeys(it for it in errors if len(it) <= self._longest)
        self.updates, self._made = updates, 0
        with self._context.stage():
            self._trainer.run_epoch(self._context)
        return self._made

    def batches(self, epoch: int) -> Iterator[tuple[Symbols, Lengths]]:
        time = self._context.child()
        for update in range(self.updates):
            self._fraction_done = max(update / self.updates, time.used)
            yield self._fresh_words()

    def backward(self, batch: tuple[Symbols, Lengths]) -> float:
        loss_of = self._every_prefix_loss if self._one_pass else self._whole_word_loss
        loss = loss_of(*batch)
        loss.backward()
        if self.errors:  # Apart, or one long error would pad hundreds of short words.
            (_ERRORS_WEIGHT * loss_of(*self._known_errors())).backward()
        self._made += 1
        return loss.item()

    def rate_factor(self, epoch: int, update: int) -> float:
        """Rises, and then falls to zero at the last update or at the time limit."""
        return min((update + 1) / _WARM_UP, max(1 - self._fraction_done, 0))

    def _fresh_words(self) -> tuple[Symbols, Lengths]:
        """Draws walks, pumped loops and members with near misses, all of one length."""
        rng, guide = self._rng, self._guide
        longest = min(self._longest, _LONGEST)
        length = min(int(_SHORTEST * (longest / _SHORTEST) ** rng.random() ** 1.5), longest)
        count = max(_FEWEST_WORDS, self._symbols // length) // 4
        drawn = (
            guide.walks(count, length, rng, bias=rng.choice([0.0, 1.0, 2.0])),
            guide.pumped(count, length, rng),
            guide.long_runs(count, _SHORTEST, length, rng),
            self._language.sample(length, count, rng),
        )
        ids = np.concatenate(drawn)
        return ids, np.full(len(ids), length, np.intp)

    def _known_errors(self) -> tuple[Symbols, Lengths]:
        known, rng, words = list(self.errors), self._rng, []
        for index in rng.integers(len(known), size=_ERRORS_AN_UPDATE):
            ending = rng.integers(self._guide.symbols, size=rng.integers(4)).tolist()
            words.append([*known[index], *ending * self._one_pass][: self._longest])
        return pad(words)

    def _every_prefix_loss(self, ids: Symbols, lengths: Lengths) -> Tensor:
        network = self.network
        inputs, sizes = self._tensor(ids), torch.from_numpy(lengths)
        live = np.arange(ids.shape[1]) < lengths[:, None]
        features = network.features(inputs, sizes)[self._tensor(live)]
        labels = self._language.label_prefixes(ids)
        shortfalls = self._shortfalls(network.decode(features), labels[:, 1:][live])
        empty = self._shortfalls(network(inputs[:1, :0], sizes[:1] * 0), labels[:1, 0])
        # A module shows only its logits, and pulling those together would fight the margin.
        if self._language.dfa is not None and network.features_are_states:
            states = self._tensor(prefix_states(self._language.dfa, ids)[:, 1:][live]).long()
            shortfalls = shortfalls + _TIGHTNESS * _spread(features, states)
        # Each word counts by its worst prefix too, or one bad step in a thousand would be lost.
        words = self._tensor(live.nonzero()[0])
        worst = shortfalls.new_zeros(len(ids)).scatter_reduce(0, words, shortfalls, "amax")
        return torch.cat([worst, empty]).mean() + shortfalls.sum() / max(len(shortfalls), 1)

    def _whole_word_loss(self, ids: Symbols, lengths: Lengths) -> Tensor:
        # Without the shorter words, an odd length or the empty word might never be seen.
        cut = self._rng.random(len(ids)) < 0.25
        # One fraction for all, since a user's module takes each length in a call of its own.
        lengths = np.where(cut, (self._rng.random() * (lengths + 1)).astype(np.intp), lengths)
        labels = self._language.label([row[:end] for row, end in zip(ids, lengths, strict=True)])
        logits = self.network(self._tensor(ids), torch.from_numpy(lengths))
        return self._shortfalls(logits, labels).mean()

    def _shortfalls(self, logits: Tensor, labels: np.ndarray) -> Tensor:
        margins = to_margins(logits)
        return functional.softplus(_MARGIN - margins.where(self._tensor(labels), -margins))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self._device)


def _spread(features: Tensor, states: Tensor) -> Tensor:
    """Each prefix's mean square distance from the mean of the prefixes in the same state."""
    counts = states.bincount().clamp(min=1)[:, None]
    sums = features.new_zeros(len(counts), features.shape[1]).index_add(0, states, features)
    return (features - (sums / counts).detach()[states]).square().mean(1)
