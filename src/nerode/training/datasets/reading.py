"""Reading training data and choosing their vocabulary, which `inspect` does without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nerode.base import Context, Tokenize, Vocabulary, Word
from nerode.data import MAX_SYMBOLS, Corpus, FileOptions, build_vocabulary, read_corpus


@dataclass(frozen=True)
class TokenOptions:
    """How to cut text up, and which tokens to keep. None leaves the choice to the data."""

    tokenizer: str | Tokenize | None
    min_count: int | None
    vocabulary_size: int | None


def read_training(
    data: Any, options: FileOptions, kind: str | None, context: Context | None = None
) -> Corpus:
    """Reads training data in the way that suits the task, if one is asked for."""
    if kind == "transducer":
        options = options.over(FileOptions(format="parallel"))
    values, classes = kind == "regression", kind in ("classifier", "acceptor")
    return read_corpus(data, options, regression=values, classification=classes, context=context)


def vocabulary_of(
    texts: Sequence[Word], tokens: TokenOptions, context: Context | None = None
) -> tuple[Vocabulary, str]:
    """Builds a vocabulary, and says what was chosen."""
    name, custom = None, None
    if tokens.tokenizer is not None:
        from nerode.models import with_tokenizer

        cutter = with_tokenizer(Vocabulary.of("x"), tokens.tokenizer)
        name, custom = cutter.tokenizer, cutter.custom
    return build_vocabulary(
        texts,
        tokenizer=name,
        custom=custom,
        min_count=tokens.min_count,
        max_size=tokens.vocabulary_size or MAX_SYMBOLS,
        context=context,
    )
