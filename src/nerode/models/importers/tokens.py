"""Telling pad, start, end and unknown tokens from the symbols that an input may hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from nerode.base import (
    SPECIAL_TOKENS,
    TOKENIZERS,
    InputError,
    Numbering,
    Tokenize,
    Vocabulary,
    import_name,
    is_named_as,
    names_code,
    preview,
    user_errors,
)
from nerode.models.importers.alphabet import (
    is_tokenizer_file,
    is_unordered,
    read_alphabet,
    read_tokenizer,
)
from nerode.models.importers.options import choice
from nerode.models.network import with_start_and_end
from nerode.models.notes import END_IS_FED
from nerode.models.options import ModelOptions, flag
from nerode.models.tokenizer_file import TokenizerFile

ONE_HOT = "There is no embedding, so inputs are one-hot in the alphabet's order."

_MEANING = {
    "pad": "padding, and is never fed",
    "start": "a start token, and is fed before every input",
    "end": END_IS_FED,
    "unknown": "the unknown token, and stands for every symbol outside the alphabet",
}


@dataclass(frozen=True)
class TokenIds:
    """What to feed a user's model while it is imported. Only its vocabulary is ever stored.

    Attributes:
        vocabulary: The ordinary symbols, with the `Numbering` of the user's ids.
        start: The user's id that is fed before every input, if any.
        end: The user's id that is fed after every input, if any.
        notes: What was assumed, by topic.
        added: Which of `start` and `end` the module adds itself.
        pad: The id and the name of the pad token, if the alphabet has one.
        has_room: Whether the alphabet has an id for padding: a pad token's, or one without a name.
    """

    vocabulary: Vocabulary
    start: int | None
    end: int | None
    notes: Mapping[str, str]
    added: tuple[str, ...] = ()
    pad: tuple[int, str] | None = None
    has_room: bool = False

    @property
    def _numbering(self) -> Numbering:
        assert self.vocabulary.numbering is not None
        return self.vocabulary.numbering

    @property
    def rows(self) -> tuple[int, ...]:
        """The user's id of each symbol."""
        return self._numbering.rows

    @property
    def size(self) -> int:
        """One more than the user's largest id, special tokens included."""
        return self._numbering.size

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What was assumed, one sentence each."""
        return tuple(self.notes.values())

    @cached_property
    def fed(self) -> Tensor:
        """Every id that the user's model is given: the symbols', then any start and end."""
        return torch.tensor([row for row in (*self.rows, self.start, self.end) if row is not None])

    @property
    def first_unfed(self) -> int | None:
        """The lowest id that is never fed, as a rule the pad token's."""
        return min(set(range(self.size)) - set(self.fed.tolist()), default=None)

    def feed(self, ids: Tensor) -> Tensor:
        """Turns (n, length) ids into the user's, between any start and end tokens."""
        live = torch.ones_like(ids, dtype=torch.bool)
        return with_start_and_end(self.fed[ids], live, self.start, self.end)

    @property
    def fed_frame(self) -> tuple[int, int]:
        """As `frame`, without the tokens that the module adds itself."""
        return int(self.start is not None), int(self.end is not None)

    def added_by_forward(self, role: str) -> "TokenIds":
        """Stops feeding the start or the end token, as the module adds it itself."""
        return replace(
            self,
            start=None if role == "start" else self.start,
            end=None if role == "end" else self.end,
            notes={**self.notes, role: f"The forward pass adds the {role} token itself."},
            added=(*self.added, role),
        )

    @property
    def frame(self) -> tuple[int, int]:
        """Counts the positions that tokens take up before and after an input."""
        start, end = ("start" in self.added, "end" in self.added)
        return int(start or self.start is not None), int(end or self.end is not None)

    def around_padding(self, row: int, size: int) -> "TokenIds":
        """Moves the ids past the padding row of an embedding, if the alphabet left that out.

        An alphabet with room for padding means its ids as they are, even if it is one short.
        """
        if self.size != size - 1 or (self.has_room and row < self.size):
            return self

        def moved(at: int | None) -> int | None:
            return None if at is None else at + (at >= row)

        rows = tuple(at + (at >= row) for at in self.rows)
        numbering = Numbering(rows, size, moved(self._numbering.end))
        note = f"Id {row} is the embedding's padding_idx, so the alphabet's ids pass over it."
        vocabulary, notes = (
            replace(self.vocabulary, numbering=numbering),
            {**self.notes, "gap": note},
        )
        return TokenIds(vocabulary, moved(self.start), moved(self.end), notes, self.added)

    def reading_pad(self, row: int, name: str) -> "TokenIds":
        """Makes the pad token a symbol, for a model whose outputs depend on its padding."""
        names = dict(zip(self.rows, self.vocabulary.symbols, strict=True)) | {row: name}
        rows = tuple(sorted(names))
        vocabulary = replace(
            self.vocabulary,
            symbols=tuple(names[at] for at in rows),
            numbering=replace(self._numbering, rows=rows),
            skipped=None,
            why_refused=None,
            padding=name,
        )
        note = f"The outputs depend on where {name!r} stands, so it is a symbol of the alphabet."
        return replace(self, vocabulary=vocabulary, notes={**self.notes, "pad": note})

    def check_size(
        self, rows: int, holder: str = "the embedding is missing, and a one-hot input"
    ) -> None:
        """Refuses an alphabet that does not have one id for each of the holder's rows."""
        if self.size != rows:
            raise self.wrong_size(rows, holder)

    def wrong_size(self, rows: int, holder: str) -> InputError:
        """Returns the error for an alphabet that does not fit the embedding."""
        return InputError(
            f"The alphabet covers {self.size:,} ids, but {holder} has {rows:,}. List every symbol "
            f"in id order with {flag('alphabet')}, pad, start and end tokens included, as in "
            "'<pad>,a,b'."
        )


def read_tokens(options: ModelOptions) -> TokenIds | None:
    """Reads the alphabet, if one was given, and sets its special tokens apart."""
    if options.alphabet is None:
        if given := [role for role in SPECIAL_TOKENS if getattr(options, role)]:
            raise InputError(
                f"{flag(given[0])} names a symbol of the alphabet, and there is none. List the "
                f"symbols in id order with {flag('alphabet')}."
            )
        return None
    names = read_alphabet(options.alphabet, options.encoding)
    ids = {symbol: index for index, symbol in names.items()}
    notes: dict[str, str] = {}
    special: dict[str, str | None] = {}
    idle: set[str] = set()
    taken = {getattr(options, role) for role in SPECIAL_TOKENS}
    # Among a tokenizer's own pieces, one such as `_pad` is plain text.
    added = options.tokenizer.added if isinstance(options.tokenizer, TokenizerFile) else ids
    candidates = [name for name in ids if name in added and name not in taken]
    for role in SPECIAL_TOKENS:
        named = getattr(options, role)
        usual = [name for name in candidates if is_named_as(role, name)]
        special[role] = _special(role, named, usual, ids)
        if named is None and usual:
            notes[role] = f"By its name, {usual[0]!r} is {_MEANING[role]}."
            if role != "pad":
                notes[role] += f" Pass --{role} '' ({role}='') if it is not."
        elif usual and role != "unknown":
            idle.update(usual)
    idle.update(name for role, name in special.items() if name and role != "unknown")
    symbols = [symbol for symbol in ids if symbol not in idle]
    size = max(names) + 1
    if size > len(names):
        notes["unnamed"] = f"The alphabet names no symbol for {size - len(names):,} of its ids."
        notes["unnamed"] += " Those are never fed."
    if is_unordered(options.alphabet):
        notes["order"] = "The alphabet is a set, so its ids follow its sorted order."
    vocabulary = Vocabulary.of(symbols, unknown=special["unknown"])
    pad = (ids[name], name) if (name := special["pad"]) else None
    if pad and vocabulary.unknown is not None:  # It would pass for an unknown word.
        why = "That is padding, which the model is never fed. Give each input without it."
        vocabulary = replace(vocabulary, skipped=pad[1], why_refused=why)
    if options.tokenizer is not None:
        vocabulary = with_tokenizer(vocabulary, options.tokenizer)
    elif is_tokenizer_file(options.alphabet, options.encoding):
        vocabulary = with_tokenizer(vocabulary, str(options.alphabet))
    start, end = (ids[name] if (name := special[role]) else None for role in ("start", "end"))
    unfed_ends = (ids[name] for name in sorted(idle) if is_named_as("end", name))
    rows = tuple(ids[symbol] for symbol in symbols)
    numbering = Numbering(rows, size, next(unfed_ends, None) if end is None else end)
    vocabulary = replace(vocabulary, numbering=numbering)
    has_room = bool(pad) or size > len(names) or any(is_named_as("pad", it) for it in idle)
    return TokenIds(vocabulary, start, end, notes, pad=pad, has_room=has_room)


def read_target(options: ModelOptions) -> TokenIds | None:
    """Reads the symbols that a transducer writes, which are by default those that it reads.

    The options name the input's tokens, so a target may also mark its own by bare names like SOS.
    """
    is_shared = options.target_alphabet is None
    if (alphabet := options.alphabet if is_shared else options.target_alphabet) is None:
        return None
    names = read_alphabet(alphabet, options.encoding).values()
    special: dict[str, Any] = {}
    for role in SPECIAL_TOKENS:
        named, usual = getattr(options, role), [it for it in names if is_named_as(role, it)]
        if named and (is_shared or named in usual):
            special[role] = named
        elif not usual:
            special[role] = next((it for it in names if is_named_as(role, it, bare=True)), None)
    return read_tokens(ModelOptions(alphabet=alphabet, encoding=options.encoding, **special))


def _special(role: str, named: str | None, usual: list[str], ids: Mapping[str, int]) -> str | None:
    if named is None and len(usual) > 1:
        raise InputError(
            f"Each of {preview(usual)} could be the {role} token. Choose with {flag(role)}, or "
            "rename the others."
        )
    if named is None:
        return usual[0] if usual else None
    if named != "" and named not in ids:
        raise InputError(
            f"The {role} token {named!r} is not in the alphabet {preview(ids)}. Give its name, and "
            "list it in the alphabet at the place of its id."
        )
    return named or None


def with_tokenizer(vocabulary: Vocabulary, tokenizer: str | Path | Tokenize) -> Vocabulary:
    """Returns the vocabulary with a tokenizer given by name, as a file or as a function."""
    if isinstance(tokenizer, Path):
        tokenizer = str(tokenizer)
    if isinstance(tokenizer, TokenizerFile):
        return replace(vocabulary, tokenizer=str(tokenizer.place), custom=tokenizer)
    if is_tokenizer_file(tokenizer):
        name = str(tokenizer)
        return replace(vocabulary, tokenizer=name, custom=read_tokenizer(Path(name)))
    if isinstance(tokenizer, str) and not names_code(tokenizer):
        name = choice("tokenizer", tokenizer, [*TOKENIZERS, "tokenizer.json", "file.py:name"])
        return replace(vocabulary, tokenizer=name, custom=None)
    name = tokenizer if isinstance(tokenizer, str) else getattr(tokenizer, "__name__", "custom")
    function = import_name(tokenizer) if isinstance(tokenizer, str) else tokenizer
    if not callable(function):
        raise InputError(f"The tokenizer {name} is not a function. Name one that cuts up a text.")
    return replace(vocabulary, tokenizer=name, custom=_checked(function, name))


def _checked(function: Callable[[str], object], name: str) -> Tokenize:
    def tokenize(text: str) -> Sequence[str]:
        with user_errors(f"The tokenizer {name}"):
            result = function(text)
            many = isinstance(result, Iterable) and not isinstance(result, str)
            tokens = list(result) if many else [None]  # type: ignore[call-overload]
        if not all(isinstance(token, str) for token in tokens):
            raise InputError(
                f"The tokenizer {name} returned {result!r:.80} for {text!r:.80}. Make it return "
                "a list of symbols, each a string."
            )
        return cast(list[str], tokens)

    return tokenize
