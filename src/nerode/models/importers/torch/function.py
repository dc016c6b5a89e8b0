"""A model from a plain function that scores one word, or a list of them."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nerode.base import InputError, Vocabulary, Word, is_characters, keeping_generators, user_errors
from nerode.core import Encoded, Scorer, equal_lengths, pad_ids
from nerode.models.importers.comparing import agree
from nerode.models.importers.scales import Scale, for_task, guess_scale, record_scale
from nerode.models.importers.tokens import read_tokens
from nerode.models.importers.torch.black_box import (
    ONLY_ANSWERS,
    BlackBoxModel,
    conventional_logits,
    refuse_nan,
)
from nerode.models.notes import verdict_notes
from nerode.models.options import ModelOptions, flag

_ROUNDING = 5e-4  # A function may hide a model of a lower precision than its results show.
_UNPROBED = Scale("logits")
_PROBE_LENGTHS = (1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 25, 40)


@dataclass(frozen=True)
class _Function:
    """The user's function, and what probing it has shown."""

    function: Callable[[Any], Any]
    subject: str
    vocabulary: Vocabulary
    batched: bool
    outputs: int | None = None
    scale: Scale = _UNPROBED
    judges_empty: bool = True

    def __call__(self, inputs: Sequence[Encoded]) -> Tensor:
        assert self.outputs is not None
        logits = conventional_logits(self.outputs).repeat(len(inputs), 1)
        with keeping_generators():
            for chosen in equal_lengths(inputs):
                if not len(inputs[chosen[0]]) and not self.judges_empty:
                    continue
                ids = pad_ids([inputs[row] for row in chosen], len(self.vocabulary.symbols))[0]
                values = self.returned([self.word(one) for one in ids.tolist()])
                logits[chosen] = self.scale.to_logits(values, self.subject).float()
        return logits

    def word(self, ids: Sequence[int]) -> Word:
        """Returns an input as the function gets it: text if symbols are characters, else a list."""
        symbols = self.vocabulary.decode(ids)
        return "".join(symbols) if self.takes_text else list(symbols)

    @cached_property
    def takes_text(self) -> bool:
        """Whether a word can be written as plain text without loss."""
        return is_characters(self.vocabulary.symbols)

    def returned(self, words: list[Word]) -> Tensor:
        """Returns the (n, outputs) values for words of one length."""
        with torch.no_grad(), user_errors(self.subject):
            results = (
                self.function(list(words)) if self.batched else list(map(self.function, words))
            )
            results = list(results) if isinstance(results, Iterator) else results
        values = _numbers(results)
        if values is not None and self.batched and len(words) == 1 and values.ndim < 2:
            values = values.reshape(1, -1)  # After a squeeze().
        if values is not None and values.shape[:1] == (len(words),) and values.squeeze().ndim <= 2:
            values = values.reshape(len(words), -1)
            if values.shape[1] and self.outputs in (None, values.shape[1]):
                refuse_nan(values, self.subject, lambda row: f"{words[row]!r:.80}")
                return values
        got = f"{results!r:.60}" if values is None else f"shape {tuple(values.shape)}"
        raise InputError(
            f"{self.subject} returned {got} for {len(words)} words such as {words[0]!r:.40}. Make "
            "it return one verdict, or the same number of scores, for each word."
        )


def _numbers(results: Any) -> Tensor | None:
    if isinstance(results, Tensor):
        return results.detach().cpu()
    try:
        if isinstance(results, list | tuple):
            results = [one.tolist() if isinstance(one, Tensor) else one for one in results]
        array = np.array(results)
        return torch.from_numpy(array) if array.dtype.kind in "biuf" else None
    except (ValueError, TypeError):
        return None


def wrap_function(function: Callable[[Any], Any], options: ModelOptions) -> Scorer:
    """Probes a function to see how it is called and what it returns."""
    options.refuse("a function", "nonlinearity", "head_activation", "device")
    subject = f"The function {getattr(function, '__name__', type(function).__name__)}"
    tokens = read_tokens(options)
    if tokens is None:
        raise InputError(
            f"{subject} needs an alphabet. List its symbols with {flag('alphabet', 'a,b')}."
        )
    if options.start or options.end:
        options.refuse("a function, which gets bare words", "start", "end")
    probed, values = _probe(function, subject, tokens.vocabulary)
    options = for_task(options)
    scale = guess_scale(values, options.returns)
    probed = replace(probed, outputs=values.shape[1], scale=scale)
    try:
        probed([[]])
    except InputError:
        probed = replace(probed, judges_empty=False)
    form = "as text" if probed.takes_text else "as a list of symbols"
    calls = f"lists of equally long words, each {form}" if probed.batched else f"one word, {form}"
    notes = [f"{subject} is called with {calls}.", scale.note, *verdict_notes(values.shape[1])]
    for role in ("pad", "start", "end"):
        if role in tokens.notes:
            notes.append(f"By its name, the alphabet has a {role} token, which it is never given.")
    notes += [tokens.notes["unknown"]] if "unknown" in tokens.notes else []
    box = BlackBoxModel(
        probed, tokens.vocabulary, values.shape[1], ONLY_ANSWERS, notes, probed.judges_empty
    )
    record_scale(box, scale, options, partial(wrap_function, function))
    return box


def _probe(
    function: Callable[[Any], Any], subject: str, vocabulary: Vocabulary
) -> tuple[_Function, Tensor]:
    """Returns the way of calling that works, and its answers on sample words."""
    rng, symbols = random.Random(0), range(len(vocabulary.symbols))
    samples = [
        [rng.choices(symbols, k=length) for _ in range(3 + index % 2)]
        for index, length in enumerate(_PROBE_LENGTHS)
    ]
    errors = []
    for batched in (True, False):
        trial = _Function(function, subject, vocabulary, batched)
        batches = [[trial.word(ids) for ids in sample] for sample in samples]
        try:
            trial = replace(trial, outputs=trial.returned(batches[-1]).shape[1])
            values = torch.cat([trial.returned(words) for words in batches])
            again = torch.cat([trial.returned(words[::-1]).flip(0) for words in batches])
        except InputError as error:
            errors.append(error)
            continue
        if agree(values, again, _ROUNDING):
            return trial, values
        errors.append(
            InputError(
                f"{subject} gave two answers for one word. Remove what is random; if it runs a "
                "module, call its eval() first."
            )
        )
    if str(errors[0]) == str(errors[1]):
        raise errors[0]
    raise InputError(f"Given a list of words: {errors[0]} Given one word: {errors[1]}")
