"""An automaton's predictions, which need no torch."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nerode.automata import Machine
from nerode.base import TOKENIZERS, InputError, Vocabulary, errors_in
from nerode.data import InputFile, text_batches


def walks(automaton: Machine, file: InputFile, tokenizer: str | None) -> Iterator[dict[str, Any]]:
    """Yields the label and the logits of each line. Without a tokenizer, its own way is used."""
    vocabulary = _vocabulary(automaton, tokenizer)
    for batch in text_batches(file, vocabulary):
        for index, line in enumerate(batch.inputs):
            try:
                prediction = automaton.predict(vocabulary.tokenize(line) if tokenizer else line)
                if not all(map(math.isfinite, prediction["logits"] or ())):
                    raise InputError("the automaton's outputs overflow. Use a shorter input.")
            except InputError:
                with errors_in(batch.place(index)):  # Around every line, it would slow a walk.
                    raise
            yield prediction


def _vocabulary(automaton: Machine, tokenizer: str | None) -> Vocabulary:
    if tokenizer is None:
        return automaton.vocabulary
    if tokenizer in TOKENIZERS:
        return replace(automaton.vocabulary, tokenizer=tokenizer, custom=None)
    from nerode.models import with_tokenizer  # It imports torch.

    return with_tokenizer(automaton.vocabulary, tokenizer)
