"""Training, validation and test pairs read from the user's files."""

from dataclasses import replace
from typing import Any

from nerode.base import Context, InputError, Tokenize
from nerode.data import FileOptions, Pairs, ParallelTexts, choose_tokenizer, encode_all
from nerode.training.datasets.dataset import DataSplit, PairDataset, pair_dataset
from nerode.training.datasets.files import read_held_out
from nerode.training.datasets.held_out import hold_out, repeats_note
from nerode.training.datasets.pairs import EncodedPairs, as_examples, tokenized
from nerode.training.datasets.reading import TokenOptions, vocabulary_of

# Every step of the decoder scores the whole vocabulary.
_VOCABULARY_SIZE = 8000
_SIDES = ("Inputs", "Outputs")


def pair_file_dataset(
    corpus: ParallelTexts,
    files: tuple[Any, Any],
    options: FileOptions,
    tokens: TokenOptions,
    target_tokenizer: str | Tokenize | None,
    context: Context,
) -> PairDataset:
    """Takes the pairs of a training file, and reads any dev and test file."""
    tokens = replace(tokens, vocabulary_size=tokens.vocabulary_size or _VOCABULARY_SIZE)
    texts = corpus.inputs, corpus.targets
    cuts = tokens, replace(tokens, tokenizer=target_tokenizer or tokens.tokenizer)
    for side, name in zip(texts, _SIDES, strict=True):
        if not any("".join(text).strip() for text in side):
            raise InputError(f"{corpus.path}: all its {name.lower()} are empty. Check the file.")
    built = [vocabulary_of(side, cut, context) for side, cut in zip(texts, cuts, strict=True)]
    part = None
    if files[0] is None:  # An input's translations all stay on one side.
        sources = as_examples(encode_all(corpus.inputs, built[0][0], corpus.place, context=context))
        part = hold_out(sources, sources.contents(), context)
    rest = range(len(corpus)) if part is None else part.kept.tolist()
    kept = [[side[row] for row in rest] for side in texts]
    for at, (vocabulary, _) in enumerate(built):
        # A word that only held-out text has must be as unknown as it would be in new text,
        # since a decoder never learns to write it.
        if len(rest) < len(corpus) and vocabulary.unknown is not None:
            chosen = cuts[at].tokenizer is None and choose_tokenizer(kept[at])[0]
            if chosen in (False, vocabulary.tokenizer):
                smaller = vocabulary_of(kept[at], cuts[at], context)
                if smaller[0].unknown is not None:  # Else it could not encode the held-out text.
                    built[at] = smaller
    source, target = (vocabulary for vocabulary, _ in built)
    train = EncodedPairs.of(Pairs(*kept), source, target)
    notes = corpus.notes + tuple(f"{side}. {it[1]}" for side, it in zip(_SIDES, built, strict=True))
    if target.tokenizer == "text":
        notes += (
            "Outputs are learned and scored in lower case, with punctuation split off. "
            "--target-tokenizer words or chars keeps them as written.",
        )

    def from_file(path: Any, *, needs_loss: bool) -> DataSplit[Pairs]:
        other = read_held_out(path, corpus, options, context)
        assert isinstance(other, ParallelTexts)
        if needs_loss:  # In a test file, a symbol that cannot be written is just an error.
            encode_all(other.targets, target, other.place, context=context)
        inputs = as_examples(encode_all(other.inputs, source, other.place, context=context))
        repeats = repeats_note(inputs, train.sources.contents())
        return DataSplit(str(other.path), tokenized(other, source, target), other.notes + repeats)

    if part is None:
        dev = from_file(files[0], needs_loss=True)
    else:
        held = tokenized(corpus.take(part.held.tolist()), source, target)
        dev = part.split(str(corpus.path), held)
        notes += dev.notes
    test = None if files[1] is None else from_file(files[1], needs_loss=False)
    return pair_dataset(str(corpus.path), train, dev, test, notes)
