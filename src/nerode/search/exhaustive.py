"""The network's output on every short word, computed once with shared prefixes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nerode.automata import state_path
from nerode.core import Symbols, steps_per_batch
from nerode.models import in_parallel, meanwhile
from nerode.search.metrics import Metric, Outputs
from nerode.search.oracle import Cursors, Oracle
from nerode.search.tally import Tally
from nerode.search.targets import Target
from nerode.search.words import IdWord, as_words

_BLOCK = 4096  # Words a call: their states stay in the processor's cache.
_SMALLEST_BLOCK = 128  # For states so large that more would fill the memory.
_BLOCKS_AT_ONCE = 64
_MOST_BYTES = 1 << 26  # For the outputs of one length.
# Over two symbols, reaching the words of one length takes two steps a word. So past this length,
# two lengths are enumerated together, which takes four steps for three words.
_LONGEST_ALONE = 16


class _Block(NamedTuple):
    """A run of words of one length: some stems, and every way to finish them with `tail` symbols.

    Attributes:
        longer: Whether the words with one more symbol belong to it too.
    """

    length: int
    stems: range
    tail: int
    longer: bool


class _Answered(NamedTuple):
    """A block's outputs by length, its counts of NaN and of queries, and its cursors if few."""

    outputs: dict[int, Outputs]
    unanswered: int
    queries: int
    cursors: Cursors | None


class ShortWords:
    """Outputs on all words, by length and then in the order of their ids.

    Other threads may work ahead. Their blocks count as queries only when their turn comes, so the
    result does not depend on the number of threads.

    Attributes:
        outputs: An array for each length that is finished.
        unanswered: How many words had NaN for an answer, which a verdict does not show.
    """

    def __init__(self, oracle: Oracle, tally: Tally | None = None) -> None:
        self._oracle, self._tally = oracle, tally or Tally(8)
        self.outputs: list[Outputs] = []
        self.unanswered = 0
        self._frontier, self._frontier_length = oracle.start, 0
        self._block = min(_BLOCK, max(steps_per_batch(oracle.start.nbytes), _SMALLEST_BLOCK))
        self._unfinished: dict[int, list[Outputs]] = {}
        self._ahead: dict[_Block, _Answered] = {}
        self._count = self._blocks_compared = 0
        self._bytes = oracle.metric.outputs(np.zeros((1, *oracle.metric.shape), np.float32)).nbytes

    @property
    def words_left(self) -> float:
        """How many more words finish the next length, or infinity if they are too many to keep."""
        length, symbols = len(self.outputs), self._oracle.symbols
        left = (symbols**length - self._count) * (1 + symbols * self._takes_longer(length))
        return left if self._fits(length) else np.inf

    def words_for(self, words: int) -> int:
        """Returns how many words now cost what this many of one length would."""
        return words * 3 // 2 if self._takes_longer(len(self.outputs)) else words

    def extend(self, words: float) -> None:
        """Judges about this many more words, in whole blocks."""
        oracle = self._oracle
        while blocks := list(islice(self._next_blocks(words), _BLOCKS_AT_ONCE)):
            size = sum(map(self._words_in, blocks))
            oracle.context.check_room(size * self._bytes)
            if self._is_shared() and size < oracle.context.queries_left:
                in_parallel(self._work_ahead, [it for it in blocks if it not in self._ahead])
            for block in blocks:
                self._take(block)
            words -= size

    def work_ahead(self, words: float, own: Callable[[], None]) -> None:
        """Calls `own`. Until it returns, other threads prepare up to this many words."""
        blocks = self._next_blocks(words) if self._is_shared() else ()
        meanwhile(own, self._work_ahead, [it for it in blocks if it not in self._ahead])

    def finish_within(self, words: float) -> None:
        """Finishes each next length for as long as it has no more than this many words left."""
        while self.words_left <= words:
            words -= self.words_left
            self.extend(self.words_left)

    def first_words(self, length: int) -> dict[bool | int, IdWord]:
        """Returns the first word of a finished length with each verdict or class."""
        outputs, rows = np.unique(self.outputs[length], return_index=True)
        return dict(zip(outputs.tolist(), as_words(self._spell(rows, length)), strict=True))

    def disagreements(self, target: Target, metric: Metric, length: int, most: int) -> list[IdWord]:
        """Returns the first words of a finished length that contradict a target."""
        return self._compare(target, metric, length, 0, self.outputs[length], most)

    def latest_disagreements(
        self, targets: Sequence[tuple[Target, Metric]], most: int
    ) -> list[list[IdWord]]:
        """Compares each target with the words of the unfinished length that are new."""
        found: list[list[IdWord]] = [[] for _ in targets]
        for length, blocks in self._unfinished.items():
            if len(blocks) > self._blocks_compared:
                new, done = np.concatenate(blocks[self._blocks_compared :]), sum(map(len, blocks))
                for wrong, target in zip(found, targets, strict=True):
                    wrong += self._compare(*target, length, done - len(new), new, most)
                self._tally.add_enumerated(length, done)
        self._blocks_compared = len(self._unfinished.get(len(self.outputs), ()))
        return found

    def _compare(
        self, target: Target, metric: Metric, length: int, first: int, outputs: Outputs, most: int
    ) -> list[IdWord]:
        """Compares a run of words, which starts at index `first`, with a target."""
        found: list[IdWord] = []
        end = first + len(outputs)
        for at, expected in self._expected(target, length, first, end):
            low, high = max(at, first), min(at + len(expected), end)
            unequal = metric.differs(
                outputs[low - first : high - first], expected[low - at : high - at]
            )
            wrong = low + np.flatnonzero(unequal)[:most]
            found.extend(map(tuple, self._spell(wrong, length).tolist()))
            if len(found) >= most:
                break
        return found[:most]

    def _fits(self, length: int) -> bool:
        oracle = self._oracle
        return length <= oracle.longest and oracle.symbols**length * self._bytes <= _MOST_BYTES

    def _takes_longer(self, length: int) -> bool:
        pays = self._oracle.steps and self._oracle.symbols == 2 and length > _LONGEST_ALONE
        return pays and self._fits(length + 1)

    def _is_shared(self) -> bool:
        """Whether threads may share the next blocks: the frontier will not move any more."""
        oracle = self._oracle
        return (
            oracle.thread_safe
            and oracle.steps
            and oracle.symbols ** len(self.outputs) > self._block
        )

    def _words_in(self, block: _Block) -> int:
        symbols = self._oracle.symbols
        return len(block.stems) * symbols**block.tail * (1 + symbols * block.longer)

    def _next_blocks(self, words: float) -> Iterator[_Block]:
        """Plans the blocks of about this many words. One that moves the frontier is the last."""
        symbols, length, done = self._oracle.symbols, len(self.outputs), self._count
        while words > 0 and self._fits(length):
            tail = min(length - self._frontier_length, self._tail(self._block // 16))
            first, every = done // symbols**tail, symbols ** (length - tail)
            stems = range(first, min(first + max(1, self._block // symbols**tail), every))
            yield (block := _Block(length, stems, tail, self._takes_longer(length)))
            if len(stems) == every:
                return
            words, done = words - self._words_in(block), stems.stop * symbols**tail
            if stems.stop == every:
                length, done = length + 1 + block.longer, 0

    def _answer(self, block: _Block, oracle: Oracle) -> _Answered:
        before, depth = oracle.context.queries, block.length - self._frontier_length - block.tail
        stems = np.arange(block.stems.start, block.stems.stop)
        cursors = self._frontier[stems // oracle.symbols**depth]
        cursors = oracle.read(cursors, self._spell(stems, depth))
        for _ in range(block.tail):
            cursors = oracle.expand(cursors)
        answers = {block.length: oracle.answers(cursors)}
        if block.longer:
            answers[block.length + 1] = oracle.answers(oracle.expand(cursors))
        outputs = {length: oracle.metric.outputs(it) for length, it in answers.items()}
        unanswered = 0
        if block.length or not oracle.skips_empty:
            answered = map(oracle.metric.answered, answers.values())
            unanswered = sum(len(it) - int(np.count_nonzero(it)) for it in answered)
        whole = len(cursors) == oracle.symbols**block.length
        queries = oracle.context.queries - before
        return _Answered(outputs, unanswered, queries, cursors if whole else None)

    def _work_ahead(self, block: _Block) -> None:
        self._ahead[block] = self._answer(
            block, self._oracle.within(self._oracle.context.detached())
        )

    def _take(self, block: _Block) -> None:
        """Counts the next block, and finishes its lengths if it is their last."""
        if self._is_shared():
            if block not in self._ahead:
                self._work_ahead(block)
            self._oracle.context.spend(self._ahead[block].queries)
            answered = self._ahead.pop(block)
        else:
            answered = self._answer(block, self._oracle)
        for length, outputs in answered.outputs.items():
            self._unfinished.setdefault(length, []).append(outputs)
        self.unanswered += answered.unanswered
        self._count += len(answered.outputs[block.length])
        if answered.cursors is not None:
            self._frontier, self._frontier_length = answered.cursors, block.length
        if not self.words_left:
            for length, blocks in self._unfinished.items():
                self.outputs.append(np.concatenate(blocks))
                self._tally.add_enumerated(length, len(self.outputs[-1]))
            self._unfinished, self._count, self._blocks_compared = {}, 0, 0

    def _expected(
        self, target: Target, length: int, first: int, end: int
    ) -> Iterator[tuple[int, Outputs]]:
        """Yields blocks of outputs that cover a run of words, each with its first index."""
        symbols, dfa = self._oracle.symbols, target.guide
        outputs = target.outputs if target.exact else None
        tail = min(length, self._tail(max(8 * _BLOCK // self._bytes, 1)))
        endings = self._spell(np.arange(symbols**tail if outputs is None else 0), tail)
        by_state: dict[int, Outputs] = {}
        indices = np.arange(first // symbols**tail, -(-end // symbols**tail))
        for index, stem in zip(indices.tolist(), self._spell(indices, length - tail), strict=True):
            self._oracle.context.check()
            if outputs is None:
                expected = target.words(np.hstack([np.tile(stem, (len(endings), 1)), endings]))
            else:
                state = state_path(dfa.transitions, stem.tolist(), dfa.initial)[-1]
                if state not in by_state:
                    states = np.array([state])
                    for _ in range(tail):
                        states = dfa.table.take(states, axis=0).ravel()
                    by_state[state] = outputs[states]
                expected = by_state[state]
            yield index * symbols**tail, expected

    def _tail(self, words: int) -> int:
        """The number of symbols, one at least, whose combinations come to about `words`."""
        return max(1, int(np.log(words) / np.log(max(self._oracle.symbols, 2))))

    def _spell(self, indices: NDArray[np.integer], length: int) -> Symbols:
        places = self._oracle.symbols ** np.arange(length - 1, -1, -1)
        return (indices[:, None] // places % self._oracle.symbols).astype(np.int32)
