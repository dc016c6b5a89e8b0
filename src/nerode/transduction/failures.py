"""Finding the shortest inputs on which a transducer is wrong.

On a task, its correctness is a black box, and a `CounterexampleSearch` looks for where that is 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest

import numpy as np
import torch
from torch import Tensor

from nerode.base import Bools, Context, Effort, Vocabulary
from nerode.core import Encoded, Floats, Scorer, Transducer
from nerode.core import Symbols as Ids
from nerode.data import Pairs, Symbols, Transduction
from nerode.models import FollowedOutput
from nerode.search import (
    BlackBox,
    Counterexamples,
    CounterexampleSearch,
    IdWord,
    Outputs,
    Target,
    ValueMetric,
    as_words,
    constant_dfa,
    shortlex,
)
from nerode.training import decode_freely, first_error, kind_of, match_pairs, target_ids
from nerode.transduction.result import Failure, Scope, Search

SHOWN = 6
MOST_ENUMERATED = 20_000

_DRAWS_A_LENGTH, _BATCHES_A_LENGTH = 2000, 5
_STEPS_A_CALL, _FEWEST_A_CALL = 1 << 13, 16
_FEW_SYMBOLS_BIAS = 4.0

LengthRange = tuple[Scope, int, int]


class _Correctness(Scorer):
    """Scores 1 where a transducer's output is right, 0 where it is wrong, and NaN for no input.

    Attributes:
        right: The outcome on each input that has been decoded.
    """

    vocabulary: Vocabulary

    def __init__(self, model: Transducer, task: Transduction, beam: int, context: Context) -> None:
        self.vocabulary, self.outputs = Vocabulary.of(task.alphabet), 1
        self._model, self._task, self._beam, self._context = model, task, beam, context
        self.right: dict[IdWord, bool] = {}

    def words(self, sources: Iterable[Symbols]) -> list[IdWord]:
        """Turns the task's inputs into ids."""
        return [tuple(map(self.vocabulary.ids.__getitem__, source)) for source in sources]

    def source(self, word: IdWord) -> Symbols:
        """Turns ids into an input of the task."""
        return self._task.spell(self.vocabulary.decode(word))

    def failing(self, low: int, high: int) -> list[IdWord]:
        """Lists the decoded inputs of these lengths whose output was wrong."""
        return [it for it, right in self.right.items() if not right and low <= len(it) <= high]

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        words = [tuple(map(int, one)) for one in inputs]
        for batch in self._batches(it for it in dict.fromkeys(words) if it not in self.right):
            self._context.check()
            matches = match_pairs(
                self._model, Pairs(*zip(*batch.values(), strict=True)), beam=self._beam
            )
            self.right.update(zip(batch, matches.right.tolist(), strict=True))
        return torch.tensor([float(self.right.get(word, np.nan)) for word in words]).view(-1, 1)

    def _batches(self, words: Iterable[IdWord]) -> Iterator[dict[IdWord, tuple[Symbols, Symbols]]]:
        """Gives inputs their targets, few enough at a time for the limits to be checked often."""
        batch, steps = {}, 0
        for word in words:
            source = self.source(word)
            if word and (target := self._task.rule(source)) is not None:
                batch[word] = source, target
                steps += (len(source) + len(target)) * self._beam
                if steps >= _STEPS_A_CALL and len(batch) >= _FEWEST_A_CALL:
                    yield batch
                    batch, steps = {}, 0
        if batch:
            yield batch


class _Unpaced(BlackBox):
    """Leaves the batches to the model. A long output is slow even alone, and misleads a `Pacer`."""

    def word_answers(self, words: Sequence[IdWord]) -> Floats:
        self.context.check()
        return self.source_answers(words)


class _RightWithin(Target):
    """Expects a right output in a range of lengths. Outside it, NaN contradicts no answer."""

    def __init__(self, alphabet: Sequence[str], scope: Scope, low: int, high: int) -> None:
        super().__init__(scope, constant_dfa(alphabet), None)
        self._low, self._high = low, high

    def prefixes(self, ids: Ids) -> Outputs:
        return self._at(np.tile(np.arange(ids.shape[1] + 1), (len(ids), 1)))

    def words(self, words: Sequence[IdWord] | Ids) -> Outputs:
        return self._at(np.fromiter(map(len, words), np.intp, len(words)))

    def _at(self, lengths: np.ndarray) -> Outputs:
        return np.where((self._low <= lengths) & (lengths <= self._high), 1.0, np.nan)


def shortest_on_task(
    model: Transducer,
    task: Transduction,
    scored: Pairs,
    right: Bools,
    beam: int,
    ranges: Sequence[LengthRange],
    context: Context,
) -> Iterator[Search]:
    """Searches each range for an equal share of the time, starting from the pairs scored."""
    judged = _Correctness(model, task, beam, context)
    judged.right.update(zip(judged.words(scored.sources), right.tolist(), strict=True))
    metric = ValueMetric(FollowedOutput(), tolerance=0.5)
    oracle = _Unpaced(judged, context, metric, max(high for *_, high in ranges))
    search = CounterexampleSearch(oracle, context.rng("failures"), (), Effort(1.0))
    targets = [search.add_target(_RightWithin(task.alphabet, *it)) for it in ranges]
    sampled, finished = set[int](), list[bool]()
    for found, (_, low, high) in zip(targets, ranges, strict=True):
        share = context.used + (1 - context.used) / (len(ranges) - len(finished))
        with context.stage(share) as stops:
            found.suspect(judged.failing(low, high), "data")
            found.shrink_next(SHOWN, search.rng)
            for length in task.lengths(low, high):
                if found.shortest is not None and found.shortest < length:
                    break
                # With two symbols, 64 are already too many, and the power is cheap to take.
                if oracle.symbols ** min(length, 64) <= MOST_ENUMERATED:
                    while found.checked_up_to < length:
                        search.test_short_words(oracle.symbols ** (found.checked_up_to + 1))
                elif length not in sampled and found.shortest != length:
                    _sample(search, found, judged, task, length)
                    sampled.add(length)
        finished.append(not stops)
    for found, (scope, low, high), done in zip(targets, ranges, finished, strict=True):
        found.add(judged.failing(low, high), "sampling")  # Some had no time to be shrunk.
        sources = [judged.source(word) for word in found.confirmed][:SHOWN]
        failures = described(model, task.pairs(sources), beam)
        exhaustive = task.lengths(low, min(found.checked_up_to, high))
        shorter = task.lengths(low, len(failures[0].symbols) - 1) if failures else []
        yield Search(
            scope=scope,
            lengths=(low, high),
            failures=failures,
            exhaustive=tuple(exhaustive),
            proved_shortest=bool(failures) and len(shorter) <= len(exhaustive),
            tried=sum(low <= len(word) <= high for word in judged.right),
            finished=done,
        )


def _sample(
    search: CounterexampleSearch,
    found: Counterexamples,
    judged: _Correctness,
    task: Transduction,
    length: int,
) -> None:
    """Tests the task's own inputs of one length until some fail, and shrinks those.

    Where every string is an input, half favor a few symbols: uniform ones seldom have long runs.
    """
    count, rng = _DRAWS_A_LENGTH // _BATCHES_A_LENGTH, search.rng
    walks = 0 if task.sampler else count // 2
    for _ in range(_BATCHES_A_LENGTH):
        words = judged.words(task.draw(length, count - walks, rng))
        words += as_words(found.guide.walks(walks, length, rng, bias=_FEW_SYMBOLS_BIAS))
        search.test_words(words, "sampling")
        if found.has_shorter_suspect:
            found.shrink_next(SHOWN, rng)
            return


def shortest_in_file(
    model: Transducer,
    pairs: Pairs,
    right: Bools,
    beam: int,
    scope: Scope,
    low: int,
    high: int,
) -> Search:
    """Lists a file's shortest failing inputs. With no rule for other inputs, none can be shrunk."""
    rows = [row for row, source in enumerate(pairs.sources) if low <= len(source) <= high]
    failing = {pairs.sources[row]: row for row in reversed(rows) if not right[row]}
    shortest = nsmallest(SHOWN, failing, key=shortlex)
    failures = described(model, pairs.take([failing[word] for word in shortest]), beam)
    return Search(scope, (low, high), failures, (), False, len(rows))


def described(model: Transducer, pairs: Pairs, beam: int) -> tuple[Failure, ...]:
    """Decodes failing inputs again. One that a tie within rounding now gets right is dropped."""
    failures = []
    outputs = decode_freely(model, pairs, beam=beam)
    for source, target, output in zip(pairs.sources, pairs.targets, outputs, strict=True):
        wanted = target_ids(model, target)
        if (at := first_error(output.ids, wanted) if output.finite else 0) is not None:
            kind = kind_of(output, wanted, at, model.end)
            failures.append(
                Failure(tuple(source), tuple(target), output.symbols, output.stopped, at, kind)
            )
    return tuple(failures)
