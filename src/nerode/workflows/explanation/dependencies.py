"""Which tokens the prediction at each position depends on, found by replacing one at a time.

A token is replaced by one that the data have between the same neighbors, so that the input stays
like those of training, and what changes further away is the model's own doing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from nerode.base import Context, NotApplicable, Word
from nerode.core import (
    Floats,
    Scorer,
    class_probabilities,
    growing_batches,
    steps_per_batch,
    symbolic,
)
from nerode.models import as_predictor, class_labels
from nerode.search import IdWord

_LONGEST, _KEPT, _EXCERPT = 48, 30, 12
_FIRST_GROUP, _LARGEST_GROUP = 8, 128
# A probability changes if it moves by this much of its larger value, which counts as at least this.
_CHANGE, _FLOOR = 0.5, 0.2
# A dependency is ranked as if it had also been tried this often with no effect.
_PRIOR_TRIALS = 3
# The new token is the cause if putting it in works this much more often than removing the old.
_CLEARLY_MORE = 2
_EDGE = -1


@dataclass(frozen=True)
class Dependency:
    """A prediction that changed when one token was replaced by another.

    Attributes:
        output: The next token, the tag or the label whose probability changed.
        token: For a tagger, the token that has that tag.
        rival: Of exclusive outputs, the one that most often gained most.
        before: The median probability with the `old` token, and `after` with the `new` one.
        changed: In how many of the `tried` replacements this was the largest change.
        distance: The farthest that it was from the replaced token. Negative if it came before.
        example: Part of the input in which it was that far.
        by_new: Whether the change comes from putting `new` in, and not from taking `old` out.
    """

    old: str
    new: str
    output: str
    token: str | None
    rival: str | None
    before: float
    after: float
    changed: int
    tried: int
    distance: int
    example: str
    by_new: bool = False

    @property
    def cause(self) -> str:
        """The token that the prediction depends on."""
        return self.new if self.by_new else self.old


@dataclass(frozen=True)
class Dependencies:
    """What replacing single tokens did to the predictions at other positions.

    Attributes:
        tried: How many replacements were made, and `changed` how many changed a prediction.
        by_distance: The fraction of predictions that changed at each distance from a replacement.
        strongest: Those that are large, reliable and far come first.
    """

    tried: int
    changed: int
    by_distance: dict[int, float] = field(repr=False)
    strongest: tuple[Dependency, ...] = field(repr=False)


class _Trial(NamedTuple):
    ids: IdWord
    at: int
    new: int

    @property
    def edited(self) -> IdWord:
        return (*self.ids[: self.at], self.new, *self.ids[self.at + 1 :])


class _Change(NamedTuple):
    size: float
    before: float
    after: float
    rival: int
    distance: int
    trial: _Trial


def answers_at_each_position(model: Scorer) -> bool:
    """Says whether it reads symbols, and has probabilities worth following at every one."""
    task, stepwise = model.info.task, model.info.targets_per == "position"
    may_tag = stepwise and (task == "multilabel" or (task is None and model.outputs > 2))
    return model.vocabulary is not None and (may_tag or task in ("tagger", "language_model"))


def find_dependencies(
    model: Scorer, words: Sequence[Word], trials: int, context: Context, *, predicts: bool
) -> Dependencies:
    """Makes this many replacements, or as many as there is time for.

    With `predicts`, the outputs are those of a language model.
    """
    longest, encode = model.info.bounded(_LONGEST), symbolic(model).encode
    inputs = [tuple(encode(word)) for word in words]
    # The pieces of a long input begin in the middle of things, so only its first is used.
    drawn = _drawn([it[:longest] for it in inputs], inputs, trials, context.rng("replacing"))
    tally = _Tally(model, predicts)
    largest = min(steps_per_batch(8 * longest * model.outputs), _LARGEST_GROUP)

    def run(part: Context) -> None:
        for group in growing_batches(drawn, _FIRST_GROUP, largest):
            part.check()
            tally.add(group)

    context.attempt("Replacing the remaining tokens", run)
    if not tally.tried:
        context.check()
        raise NotApplicable("It needs inputs of several different tokens.")
    return tally.result()


def _drawn(
    inputs: list[IdWord], whole: list[IdWord], count: int, rng: np.random.Generator
) -> Iterator[_Trial]:
    """Draws replacements that fit both neighbors, or else the left one.

    A token that nothing can stand in for is left alone, unless all are so. Then any token will do.
    """
    seen: dict[IdWord, Counter[int]] = defaultdict(Counter)
    for ids in whole:
        for left, token, right in zip((_EDGE, *ids), ids, (*ids[1:], _EDGE), strict=False):
            for key in ((left, right), (left,), ()):
                seen[key][token] += 1
    places = [(ids, at) for ids in inputs if ids[1:] for at in range(len(ids))]
    places = [(ids, at) for ids, at in places if len(seen[(_EDGE, *ids)[at],]) > 1] or places
    for row in rng.permutation(len(places))[:count] if len(seen[()]) > 1 else ():
        ids, at = places[row]
        left, _, right = (_EDGE, *ids, _EDGE)[at : at + 3]
        fitting = next(seen[key] for key in ((left, right), (left,), ()) if len(seen[key]) > 1)
        others = [token for token in fitting if token != ids[at]]
        weights = np.array([fitting[token] for token in others])
        yield _Trial(ids, at, int(rng.choice(others, p=weights / weights.sum())))


class _Tally:
    """Follows the real next token, the model's own tag, or each label of a multi-label model."""

    def __init__(self, model: Scorer, predicts: bool) -> None:
        self._exclusive = model.info.task != "multilabel"
        predictor = as_predictor(model) if predicts else None
        self._next = predictor.symbols if predictor else None
        self._model = predictor.model if predictor else model
        labels = class_labels(model, predictor)
        self._names = [it if isinstance(it, str) else f"output {it}" for it in labels]
        self.tried = Counter[tuple[int, int]]()
        self._compared, self._moved = Counter[int](), Counter[int]()
        self._changes: dict[tuple[int, int, int, int | None], list[_Change]] = defaultdict(list)

    @torch.no_grad()
    def add(self, trials: Sequence[_Trial]) -> None:
        inputs = [list(ids) for trial in trials for ids in (trial.ids, trial.edited)]
        found = [*map(self._probabilities, self._model.position_logits(inputs))]
        for trial, before, after in zip(trials, found[::2], found[1::2], strict=True):
            self._compare(trial, before, after)

    def _probabilities(self, logits: torch.Tensor) -> Floats:
        logits = logits.float().cpu()
        return class_probabilities(logits.numpy()) if self._exclusive else logits.sigmoid().numpy()

    def _compare(self, trial: _Trial, before: Floats, after: Floats) -> None:
        ids, at, predicts = trial.ids, trial.at, self._next is not None
        self.tried[ids[at], trial.new] += 1
        places = np.arange(len(ids) - predicts)
        places = places[places > at] if predicts else places[places != at]
        if self._next is not None:
            outputs = np.array([self._next[ids[place + 1]] for place in places], int)
        else:
            outputs = (before if self._exclusive else abs(before - after))[places].argmax(1)
        old, new = before[places, outputs], after[places, outputs]
        sizes = np.nan_to_num(abs(old - new) / np.maximum(np.maximum(old, new), _FLOOR))
        distances, moved = places + predicts - at, sizes >= _CHANGE
        self._compared.update(distances.tolist())
        self._moved.update(distances[moved].tolist())
        if not moved.any():
            return
        best = sizes.argmax()
        place, output = places[best], int(outputs[best])
        gains = np.sign(old - new)[best] * (after[place] - before[place])
        # A label holds at every position, so its change lasts for a while.
        reached = distances[[best] if self._exclusive else moved & (outputs == output)]
        token = ids[place] if self._exclusive and not predicts else None
        values = float(sizes[best]), float(old[best]), float(new[best])
        change = _Change(*values, int(gains.argmax()), int(max(reached, key=abs)), trial)
        self._changes[ids[at], trial.new, output, token].append(change)

    def result(self) -> Dependencies:
        def weight(key: tuple[int, int, int, int | None]) -> float:
            total = sum(it.size * np.log2(1 + abs(it.distance)) for it in self._changes[key])
            return total / (self.tried[key[:2]] + _PRIOR_TRIALS)

        ranked = sorted(self._changes, key=weight, reverse=True)[:_KEPT]
        return Dependencies(
            tried=self.tried.total(),
            changed=sum(map(len, self._changes.values())),
            by_distance={
                it: self._moved[it] / count for it, count in sorted(self._compared.items())
            },
            strongest=tuple(self._dependency(*key) for key in ranked),
        )

    def _dependency(self, old: int, new: int, output: int, token: int | None) -> Dependency:
        changes, vocabulary = self._changes[old, new, output, token], symbolic(self._model)
        falls = 2 * sum(it.after < it.before for it in changes) >= len(changes)
        changes = [it for it in changes if (it.after < it.before) == falls]
        farthest = max(changes, key=lambda it: abs(it.distance))
        first, last = sorted((farthest.trial.at, farthest.trial.at + farthest.distance))
        shown = vocabulary.decode(farthest.trial.ids[first : last + 1])
        if len(shown) > _EXCERPT:
            shown = (*shown[: _EXCERPT // 2], "…", *shown[-_EXCERPT // 2 :])
        ((rival, _),) = Counter(it.rival for it in changes).most_common(1)
        return Dependency(
            old=vocabulary.symbols[old],
            new=vocabulary.symbols[new],
            output=self._names[output],
            token=None if token is None else vocabulary.symbols[token],
            rival=self._names[rival] if self._exclusive and falls else None,
            before=median(it.before for it in changes),
            after=median(it.after for it in changes),
            changed=len(changes),
            tried=self.tried[old, new],
            distance=farthest.distance,
            example=vocabulary.join(shown),
            by_new=self._rate(1, new, output, token)
            > _CLEARLY_MORE * self._rate(0, old, output, token),
        )

    def _rate(self, side: int, symbol: int, output: int, token: int | None) -> float:
        """How often it changed a prediction to take a symbol out (side 0) or to put it in (1)."""
        tried = {pair: count for pair, count in self.tried.items() if pair[side] == symbol}
        changed = sum(len(self._changes.get((*pair, output, token), ())) for pair in tried)
        return changed / (sum(tried.values()) + _PRIOR_TRIALS)
