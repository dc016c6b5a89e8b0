"""Reading data that may or may not have targets.

Targets that are the model's own settle the reading. Otherwise the inputs are those of
`read_inputs`, and other targets are kept only if they belong to just those inputs.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from nerode.base import Context, InputError, LimitReached
from nerode.data.corpus import Corpus, FileOptions, text_columns
from nerode.data.readers.files import check_inputs, read_corpus, read_given, read_inputs, rereadable
from nerode.data.readers.lines import Alphabet


def read_any(
    data: Any,
    options: FileOptions | None = None,
    *,
    alphabet: Alphabet | None = None,
    features: int | None = None,
    like: FileOptions | None = None,
    regression: bool = False,
    is_own: Callable[[Corpus], bool] | None = None,
    context: Context | None = None,
) -> Corpus:
    """Reads inputs, with their targets if they have any. A note says why any could not be read.

    Args:
        data: As for `read_corpus`.
        options: What the user said about it. Targets that these name must be there.
        alphabet: As for `read_inputs`.
        features: As for `read_inputs`.
        like: How the model's training file was read, which is tried first.
        regression: As for `read_corpus`.
        is_own: Tests whether a corpus is what the model was made for. None if nothing can be.
        context: The run whose time limit the reading keeps to.

    Raises:
        InputError: If the inputs cannot be read, or it is open which of their tags are meant.
    """
    if isinstance(data, Corpus):
        check_inputs(data, symbols=alphabet is not None, features=features)
        return data
    options, like = options or FileOptions(), like or FileOptions()
    data = rereadable(data)
    is_file = isinstance(data, str | os.PathLike)
    is_list = alphabet is not None and isinstance(data, list | tuple)
    if like.format == "plain" or (is_list and like.format != "parallel"):
        like = FileOptions()  # It says nothing about their targets.

    @cache
    def whole(like: FileOptions) -> Corpus | InputError:
        def read() -> Corpus:
            how: dict[str, Any] = {"like": like, "regression": regression, "context": context}
            corpus = (
                read_corpus(data, options, **how)
                if is_file
                else read_given(data, options, alphabet, **how)
            )
            check_inputs(corpus, symbols=alphabet is not None, features=features)
            return corpus

        return _attempt(read)

    if is_own and isinstance(own := whole(like), Corpus) and is_own(own):
        return own
    like = FileOptions() if is_list else like
    if not is_file and isinstance(given := whole(like), Corpus) and not text_columns(given.choices):
        return given  # Pairs show which part is the input, and a Dataset is best read once.
    inputs = _attempt(
        lambda: read_inputs(
            data, options, alphabet=alphabet, features=features, like=like, context=context
        )
    )
    are_named = bool(options.label_column or options.targets)
    if isinstance(inputs, Corpus) and is_file and not (are_named or text_columns(inputs.choices)):
        return inputs  # With no columns, all that the file holds has been read.
    if isinstance(inputs, Corpus) and inputs.choices.format == "conllu":
        tags = options.label_column or (like.format == "conllu" and like.label_column)
        if not options.targets and tags in (False, inputs.choices.label_column):
            return inputs  # Its tags came with them, and it is slow to read.
    with_targets = []
    for reading in map(whole, (like, FileOptions())):
        if isinstance(reading, Corpus) and reading.has_targets:
            if isinstance(inputs, InputError) or _has_inputs(reading, inputs):
                return reading
            with_targets.append(reading)
    if are_named and with_targets:
        return with_targets[0]
    as_trained = whole(like)
    if isinstance(inputs, InputError):
        raise as_trained if are_named and isinstance(as_trained, InputError) else inputs
    if isinstance(as_trained, Corpus):
        return inputs
    if are_named or inputs.has_targets:  # Tags that came with the inputs are only the last column.
        raise as_trained
    return replace(inputs, notes=(*inputs.notes, f"Read the inputs without labels. {as_trained}"))


def _attempt(read: Callable[[], Corpus]) -> Corpus | InputError:
    try:
        return read()
    except LimitReached:
        raise
    except InputError as error:
        return error


def _has_inputs(corpus: Corpus, inputs: Corpus) -> bool:
    same_columns = text_columns(corpus.choices) == text_columns(inputs.choices)
    return same_columns and len(corpus) == len(inputs)
