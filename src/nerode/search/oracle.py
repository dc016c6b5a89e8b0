"""Batched queries to a network, within a budget, whether or not its state can be seen."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, overload

import numpy as np
import torch
from numpy.typing import NDArray

from nerode.automata import pad, padded_groups
from nerode.base import Context, Indices, InputError
from nerode.core import (
    Floats,
    Pacer,
    Recurrent,
    Scorer,
    Stepper,
    Symbols,
    check_acceptor,
    check_reads_inputs,
)
from nerode.models import TwoWayStepper, in_parallel, network_of
from nerode.search.metrics import VERDICTS, Metric, Outputs
from nerode.search.words import IdWord, as_words

Cursors = NDArray[Any]
"""One row for each prefix read so far: its hidden state, the prefix itself, or both."""

LONGEST = 1000
"""No generated word is longer. The user's own words may be."""

# The pieces do not depend on the number of threads, so neither does any rounding.
_ROWS_PER_PIECE = 128


class Oracle(ABC):
    """A network's answers. Every method checks the context every few hundredths of a second.

    An answer is NaN where there is none: the prefix was skipped, or the output overflowed.

    Attributes:
        context: It is charged for every query.
        metric: Turns logits into answers. For an acceptor, those are margins.
        symbols: The size of the alphabet.
        longest: The length of the longest word that a search may generate.
        readable: That of the longest that the model can read. A longer one has no answer.
        start: The cursor of the empty word, as one row.
        skips_empty: Whether the answer to the empty word means nothing.
        empty_answer: Stands in for the answer to the empty word, where the model cannot score it.
        steps: Whether a cursor is a hidden state, so that a word's prefixes are answered for free.
        thread_safe: Whether other threads may ask it, each `within` a detached context.
    """

    start: Cursors
    steps = thread_safe = False

    def __init__(
        self, model: Scorer, context: Context, metric: Metric = VERDICTS, longest: int = LONGEST
    ) -> None:
        if model.info.min_length > 1:
            raise InputError(
                f"A search starts from the shortest strings, and this model reads none of under "
                f"{model.info.min_length:,} symbols. Wrap a function that pads them as in "
                "training or, to read a graph unpadded, pass --pad '' (pad='')."
            )
        check_reads_inputs(model)
        self.model, self.context, self.metric = model, context, metric
        self.symbols = len(model.alphabet)
        self.readable = np.inf if model.info.max_length is None else model.info.max_length
        self.longest = model.info.bounded(longest)
        self._checked = np.inf if model.checked_length is None else model.checked_length
        self.skips_empty = not model.info.answers_empty
        self.empty_answer = None if model.info.judges_empty else metric.placeholder()
        self._outputs: dict[IdWord, bool | int] = {}
        self._pacer = Pacer()

    def within(self, context: Context) -> Self:
        """Returns an oracle for one stage: it shares this one's cache, and charges `context`."""
        oracle = copy.copy(self)
        oracle.context = context
        return oracle

    @abstractmethod
    def step(self, cursors: Cursors, ids: Symbols) -> Cursors:
        """Moves each cursor on by its own symbol."""

    @abstractmethod
    def expand(self, cursors: Cursors) -> Cursors:
        """Moves each cursor on by every symbol. Row `i * symbols + a` is cursor i after a."""

    @abstractmethod
    def logits_after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        """Returns the logits at each cursor after one shared suffix."""

    @abstractmethod
    def after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        """Returns the answer at each cursor after one shared suffix."""

    @abstractmethod
    def prefix_answers(self, ids: Symbols) -> Floats:
        """Turns (n, length) words into the (n, length + 1) answers of their prefixes."""

    @abstractmethod
    def word_answers(self, words: Sequence[IdWord]) -> Floats:
        """Returns the answer to each whole word."""

    @abstractmethod
    def free_answers(self, ids: Symbols, lengths: Indices) -> Floats:
        """Answers padded words like `prefix_answers`, but their prefixes only if that is free."""

    def logits(self, cursors: Cursors) -> Floats:
        """Returns the (cursors, outputs) logits."""
        return self.logits_after(cursors, ())

    def answers(self, cursors: Cursors) -> Floats:
        """Returns the answer at each cursor."""
        return self.after(cursors, ())

    def read(self, cursors: Cursors, ids: Symbols) -> Cursors:
        """Moves each cursor on by its own row of a few symbols."""
        for column in ids.T:
            cursors = self.step(cursors, np.ascontiguousarray(column))
        return cursors

    def advance(self, cursors: Cursors, suffix: IdWord) -> Cursors:
        """Moves every cursor on by one shared suffix."""
        for symbol in suffix:
            cursors = self.step(cursors, np.full(len(cursors), symbol, np.int32))
        return cursors

    def cursors_after(self, words: Sequence[IdWord], cursors: Cursors | None = None) -> Cursors:
        """Moves each cursor on by its own word. By default they are at the start."""
        moved = np.repeat(self.start, len(words), axis=0) if cursors is None else cursors.copy()
        for position in range(max(map(len, words), default=0)):
            rows = [row for row, word in enumerate(words) if position < len(word)]
            symbols = np.array([words[row][position] for row in rows], np.int32)
            moved[rows] = self.step(moved[rows], symbols)
        return moved

    def after_each(self, cursors: Cursors, suffixes: Sequence[IdWord]) -> Floats:
        """Returns the (cursors, suffixes) answers."""
        return np.stack([self.after(cursors, suffix) for suffix in suffixes], axis=1)

    def verdicts(self, words: Sequence[IdWord]) -> Outputs:
        """Returns each word's verdict or class. It never changes, though rounding might."""
        known = self._outputs
        new = [word for word in dict.fromkeys(words) if word not in known]
        outputs = self.metric.outputs(self.word_answers(new) if new else np.empty(0, np.float32))
        known.update(zip(new, outputs.tolist(), strict=True))
        return np.fromiter((known[word] for word in words), outputs.dtype, len(words))

    def source_answers(self, words: Sequence[IdWord]) -> Floats:
        """Asks the user's own model, not our conversion of it."""
        return self.metric.read(self._source_logits(words))

    @torch.no_grad()
    def _source_logits(self, words: Sequence[IdWord]) -> Floats:
        return self.model.score_source(words).float().cpu().numpy()

    def _unanswered(self, ids: Symbols) -> Floats:
        """Returns NaN for each prefix of (n, length) words."""
        return np.full((len(ids), ids.shape[1] + 1, *self.metric.shape), np.nan, np.float32)

    def _paced(self, rows: int, steps_per_row: float) -> Iterator[slice]:
        self.context.check()
        return self._pacer.slices(rows, steps_per_row, self.context)

    def _in_pieces(self, work: Callable[..., tuple[Floats, ...]], *arrays: Any) -> list[Floats]:
        """Calls `work` on a few rows of the arrays at a time, on all threads, and joins them."""
        firsts = range(0, len(arrays[0]), _ROWS_PER_PIECE)
        if len(firsts) < 2 or not self.thread_safe:
            return list(work(*arrays))
        parts = in_parallel(
            lambda at: work(*(it[at : at + _ROWS_PER_PIECE] for it in arrays)), firsts
        )
        return [np.concatenate(it) for it in zip(*parts, strict=True)]


class WhiteBox(Oracle):
    """Steps a recurrent model, so that words share the work on their common prefixes.

    Past the model's `checked_length` its source answers whole words, and the steps only guide.
    """

    steps = True

    def __init__(
        self,
        model: Scorer,
        stepper: Stepper,
        context: Context,
        metric: Metric = VERDICTS,
        longest: int = LONGEST,
    ) -> None:
        super().__init__(model, context, metric, longest)
        self._stepper, self.thread_safe = stepper, stepper.thread_safe
        self.start = self._stepper.start[None].copy()
        if self.empty_answer is not None:  # A word may lead back to the start, so it keeps its own.
            self.empty_answer = self.answers(self.start)[0]

    def step(self, cursors: Cursors, ids: Symbols) -> Cursors:
        self.context.spend(len(cursors))
        ids = np.asarray(ids, np.int32)
        parts = [self._stepper.step(cursors[at], ids[at]) for at in self._paced(len(cursors), 1)]
        return _joined(parts, cursors[:0])

    def expand(self, cursors: Cursors) -> Cursors:
        self.context.spend(len(cursors) * self.symbols)
        calls = self._paced(len(cursors), self.symbols)
        return _joined([self._stepper.expand(cursors[at]) for at in calls], cursors[:0])

    def read(self, cursors: Cursors, ids: Symbols) -> Cursors:
        self.context.spend(ids.size)
        for span in self._paced(ids.shape[1], len(ids)):
            cursors = self._stepper.run(cursors, np.ascontiguousarray(ids[:, span]))[1]
        return cursors

    def logits(self, cursors: Cursors) -> Floats:
        return self._stepper.logits(cursors)

    def logits_after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        return self.logits(self.advance(cursors, suffix))

    def answers(self, cursors: Cursors) -> Floats:
        return self.metric.read(self._stepper.logits(cursors))

    def after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        if not suffix:
            return self.answers(cursors)
        return self.run(cursors, np.tile(np.array(suffix, np.int32), (len(cursors), 1)))[:, -1]

    def prefix_answers(self, ids: Symbols) -> Floats:
        return self.free_answers(ids, np.full(len(ids), ids.shape[1]))

    def free_answers(self, ids: Symbols, lengths: Indices) -> Floats:
        answers = self.run(np.repeat(self.start, len(ids), axis=0), ids)
        if ids.shape[1] > self._checked:
            long = np.flatnonzero((lengths > self._checked) & (lengths <= self.readable))
            for at in self._paced(len(long), ids.shape[1]):
                words = [tuple(ids[row, : lengths[row]].tolist()) for row in long[at]]
                answers[long[at], lengths[long[at]]] = self.source_answers(words)
        return answers

    def word_answers(self, words: Sequence[IdWord]) -> Floats:
        answers = np.empty((len(words), *self.metric.shape), np.float32)
        for rows, ids, lengths in padded_groups(words):
            answers[rows] = self.free_answers(ids, lengths)[np.arange(len(rows)), lengths]
        return answers

    def run(self, cursors: Cursors, ids: Symbols) -> Floats:
        """Returns the (n, length + 1) answers as each cursor reads its own row of symbols."""
        self.context.spend(ids.size)
        rows, length = ids.shape
        answers = np.empty((rows, length + 1, *self.metric.shape), np.float32)
        most = 2 * _ROWS_PER_PIECE * (torch.get_num_threads() if self.thread_safe else 1)
        for first in range(0, rows, most):
            block = slice(first, first + most)
            states = cursors[block]
            answers[block, 0] = self.answers(states)
            for span in self._paced(length, len(states)):
                symbols = np.ascontiguousarray(ids[block, span])
                logits, states = self._in_pieces(self._stepper.run, states, symbols)
                answers[block, span.start + 1 : span.stop + 1] = self.metric.read(logits)
        return answers


class BlackBox(Oracle):
    """Scores whole words. Each prefix costs a pass of its own, so most long ones are skipped."""

    start = np.fromiter([()], object, 1)

    def step(self, cursors: Cursors, ids: Symbols) -> Cursors:
        return _cursors([(*word, a) for word, a in zip(cursors, ids.tolist(), strict=True)])

    def expand(self, cursors: Cursors) -> Cursors:
        return _cursors([(*word, a) for word in cursors for a in range(self.symbols)])

    def logits_after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        return self._word_logits([word + suffix for word in cursors])

    def after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        return self.word_answers([word + suffix for word in cursors])

    def after_each(self, cursors: Cursors, suffixes: Sequence[IdWord]) -> Floats:
        answers = self.word_answers([word + suffix for word in cursors for suffix in suffixes])
        return answers.reshape(len(cursors), len(suffixes), *self.metric.shape)

    def prefix_answers(self, ids: Symbols) -> Floats:
        answers, words = self._unanswered(ids), as_words(ids)
        for end, asked in _asked_prefixes(ids.shape[1]):
            prefixes = [word[:end] for word in words[asked]]
            places = {prefix: place for place, prefix in enumerate(dict.fromkeys(prefixes))}
            answers[asked, end] = self.word_answers(list(places))[[places[it] for it in prefixes]]
        return answers

    def free_answers(self, ids: Symbols, lengths: Indices) -> Floats:
        answers = self._unanswered(ids)
        pairs = zip(ids.tolist(), lengths.tolist(), strict=True)
        words = [tuple(word[:length]) for word, length in pairs]
        answers[np.arange(len(ids)), lengths] = self.word_answers(words)
        return answers

    def word_answers(self, words: Sequence[IdWord]) -> Floats:
        answers = self.metric.read(self._word_logits(words))
        if self.empty_answer is not None:
            answers[[row for row, word in enumerate(words) if not word]] = self.empty_answer
        return answers

    @torch.no_grad()
    def _word_logits(self, words: Sequence[IdWord]) -> Floats:
        self.context.spend(len(words))
        if self.metric.shape and self.readable < np.inf:  # A language model sees what came last.
            words = [word[-int(self.readable) :] for word in words]
        logits = np.full((len(words), self.model.outputs), np.nan, np.float32)
        lengths = np.fromiter(map(len, words), np.intp, len(words))
        order = lengths.argsort(kind="stable")[
            : np.count_nonzero(lengths <= self.readable)
        ].tolist()
        for at in self._paced(len(order), lengths.max(initial=0) + 1):
            logits[order[at]] = self._score([words[row] for row in order[at]]).float().cpu().numpy()
        return logits

    def _score(self, words: Sequence[IdWord]) -> torch.Tensor:
        try:
            return self.model.score(words)
        except InputError as error:  # A table of positions is the usual cause, and gives no hint.
            raise InputError(
                f"{error} It was given strings of up to {max(map(len, words)):,} symbols, and "
                f"the search needs a score for every string of up to {self.longest:,}."
            ) from error


class TwoWay(Oracle):
    """One bidirectional layer. Only its backward half reads a prefix anew, for each answer.

    A cursor holds a prefix and the forward half's state after it. Queries count as a black box's.
    """

    thread_safe = True

    def __init__(self, stepper: TwoWayStepper, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._stepper = stepper
        self.start = np.zeros(1, [("state", np.float32, stepper.start.shape[1:]), ("word", object)])
        self.start["state"], self.start["word"] = stepper.start, _cursors([()])

    def step(self, cursors: Cursors, ids: Symbols) -> Cursors:
        moved, pairs = np.empty_like(cursors), zip(cursors["word"], ids.tolist(), strict=True)
        moved["state"] = self._stepper.forward.step(cursors["state"], ids)
        moved["word"] = _cursors([(*word, a) for word, a in pairs])
        return moved

    def expand(self, cursors: Cursors) -> Cursors:
        ids = np.tile(np.arange(self.symbols, dtype=np.int32), len(cursors))
        return self.step(np.repeat(cursors, self.symbols), ids)

    def logits_after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        return self._logits(cursors["state"], *pad(cursors["word"].tolist()), suffix)

    def after(self, cursors: Cursors, suffix: IdWord) -> Floats:
        return self.after_each(cursors, [suffix])[:, 0]

    def after_each(self, cursors: Cursors, suffixes: Sequence[IdWord]) -> Floats:
        words = pad(cursors["word"].tolist())
        return np.stack([self._answers(cursors["state"], *words, it) for it in suffixes], axis=1)

    def prefix_answers(self, ids: Symbols) -> Floats:
        rows, length = ids.shape
        answers = self._unanswered(ids)
        states = np.repeat(self._stepper.start, rows, axis=0)
        for end, asked in _asked_prefixes(int(min(length, self.readable))):
            if end:
                states = self._stepper.forward.step(states, ids[:, end - 1])
            if len(prefixes := ids[asked, :end]):
                lengths, distinct = np.full(len(prefixes), end), self.symbols ** min(end, 32)
                answers[asked, end] = self._answers(states[asked], prefixes, lengths, (), distinct)
        return answers

    def free_answers(self, ids: Symbols, lengths: Indices) -> Floats:
        answers = self._unanswered(ids)
        answers[np.arange(len(ids)), lengths] = self._answers(None, ids, lengths, ())
        return answers

    def word_answers(self, words: Sequence[IdWord]) -> Floats:
        answers = np.empty((len(words), *self.metric.shape), np.float32)
        for rows, ids, lengths in padded_groups(words):
            answers[rows] = self._answers(None, ids, lengths, ())
        return answers

    def _answers(
        self,
        states: Floats | None,
        ids: Symbols,
        lengths: Indices,
        suffix: IdWord,
        distinct: float = np.inf,
    ) -> Floats:
        answers = self.metric.read(self._logits(states, ids, lengths, suffix, distinct))
        if self.empty_answer is not None and not suffix:
            answers[lengths == 0] = self.empty_answer
        return answers

    def _logits(
        self,
        states: Floats | None,
        ids: Symbols,
        lengths: Indices,
        suffix: IdWord,
        distinct: float = np.inf,
    ) -> Floats:
        """Scores padded words followed by one suffix. The forward half may have read the words."""
        self.context.spend(int(min(len(ids), distinct)))
        stepper, ending = self._stepper, np.array([suffix], np.int32)
        after_suffix = stepper.read_back(stepper.end, ending)

        def both(rows: Indices) -> tuple[Floats, Floats]:
            words, count = ids[rows, : lengths[rows[0]]], len(rows)
            if states is None:
                ahead = stepper.forward.run(np.repeat(stepper.start, count, axis=0), words)[1]
            else:
                ahead = stepper.forward.run(states[rows], np.repeat(ending, count, axis=0))[1]
            return ahead, stepper.read_back(np.repeat(after_suffix, count, axis=0), words)

        logits = np.full((len(ids), self.model.outputs), np.nan, np.float32)
        for length in np.unique(lengths[lengths + len(suffix) <= self.readable]).tolist():
            rows = np.flatnonzero(lengths == length)
            for at in self._paced(len(rows), length + len(suffix) + 1):
                if length + len(suffix) > self._checked:
                    words = [word + suffix for word in as_words(ids[rows[at], :length])]
                    logits[rows[at]] = self._source_logits(words)
                else:
                    logits[rows[at]] = stepper.logits(*self._in_pieces(both, rows[at]))
        return logits


def _asked_prefixes(length: int) -> Iterator[tuple[int, slice]]:
    """Yields each length, and the rows whose prefix of that length is worth a pass of its own."""
    for end in range(length + 1):
        stride = 1 if end <= 64 or end == length else end // 4
        yield end, slice(end % stride, None, stride)


@overload
def oracle_for(
    model: Recurrent, context: Context, metric: Metric = ..., longest: int = ...
) -> WhiteBox: ...
@overload
def oracle_for(
    model: Scorer, context: Context, metric: Metric = ..., longest: int = ...
) -> Oracle: ...
def oracle_for(
    model: Scorer, context: Context, metric: Metric = VERDICTS, longest: int = LONGEST
) -> Oracle:
    """Returns the quickest oracle that a model allows. By default it must be an acceptor."""
    if metric is VERDICTS:
        check_acceptor(model, "Wrap a function that gives one verdict.")
    if isinstance(model, Recurrent):
        return WhiteBox(model, model.stepper(), context, metric, longest)
    if (network := network_of(model)) is not None and TwoWayStepper.covers(network):
        return TwoWay(TwoWayStepper(network), model, context, metric, longest)
    return BlackBox(model, context, metric, longest)


def _cursors(words: list[IdWord]) -> Cursors:
    return np.fromiter(words, object, len(words))


def _joined(parts: list[Cursors], empty: Cursors) -> Cursors:
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [empty])
