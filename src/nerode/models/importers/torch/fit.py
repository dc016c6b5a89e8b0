"""Fitting an alphabet to the ids that a module reads."""

from contextlib import suppress
from dataclasses import replace

import torch
from torch import nn

from nerode.base import InputError, Numbering, UserCodeError, Vocabulary
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.discover import TrialSizes, discover
from nerode.models.importers.torch.forward import Forward, has_forward, input_widths
from nerode.models.importers.torch.recording import Lookup, recording
from nerode.models.importers.torch.repeatable import Unrepeatable
from nerode.models.importers.torch.user_code import embeddings
from nerode.models.importers.torch.writers import Writer
from nerode.models.options import flag


def find_forward(
    module: nn.Module, tokens: TokenIds | None, search: TrialSizes
) -> tuple[Forward, TokenIds | None]:
    """Finds how to call a module, and which ids to feed it.

    A module that reads ids, but was given no alphabet, gets their numbers as stand-in names.
    """
    if not has_forward(module):
        raise InputError(
            f"{type(module).__name__} has neither a forward nor a step method. Give it one."
        )
    tables = embeddings(module)
    sizes = [table.num_embeddings for table in tables]
    if tokens is None:
        return _without_alphabet(module, tables[0] if tables else None, search)
    if sizes and tokens.size > max(sizes):
        raise tokens.wrong_size(max(sizes), "the embedding")
    try:
        forward = discover(module, tokens, search)
    except InputError as error:
        widths = input_widths(module)
        if sizes or not widths or tokens.size in widths or isinstance(error, Unrepeatable):
            raise
        unfit = tokens.wrong_size(widths[0], "a one-hot input")
        raise InputError(f"{unfit} If the alphabet is right: {error}") from error.__cause__
    tokens = _fitted(forward, tokens)
    return replace(forward, width=tokens.size, probes=tokens.rows), tokens


def numbered_tokens(size: int, padding: int | None = None) -> TokenIds:
    """Returns stand-in names for the ids of a module that came without an alphabet."""
    rows = tuple(row for row in range(size) if row != padding) or (0,)
    vocabulary = Vocabulary(tuple(map(str, rows)), "words", numbering=Numbering(rows, size, None))
    note = f"It reads {size:,} ids. To run it on text, name them with {flag('alphabet')}."
    return TokenIds(vocabulary, None, None, {"alphabet": note})


def check_table(tokens: TokenIds, table: nn.Embedding) -> TokenIds:
    """Returns tokens that fit an embedding which is fed the ids as they are."""
    return _sized(tokens, table.num_embeddings, table.padding_idx)


def _without_alphabet(
    module: nn.Module, table: nn.Embedding | None, search: TrialSizes
) -> tuple[Forward, TokenIds | None]:
    tokens = numbered_tokens(table.num_embeddings, table.padding_idx) if table else None
    try:
        return discover(module, tokens, search), tokens
    except Unrepeatable:
        raise
    except InputError as error:
        # It may make one-hot vectors itself, or shift its ids past a padding row.
        for size in [table.num_embeddings - 1] if table else input_widths(module)[:1]:
            with suppress(InputError):
                return discover(module, tokens := numbered_tokens(size), search), tokens
        if table:  # It may be a table of positions, beside real values.
            with suppress(InputError):
                return discover(module, None, search), None
        say = f"say what it reads with {flag('alphabet')} or {flag('features')}"
        if isinstance(error, UserCodeError) and not search.widths:
            raise InputError(
                f"No input that nerode tried fits {type(module).__name__}, so {say}. On the first, "
                f"its forward pass raised {error.cause}."
            ) from error.__cause__
        raise InputError(f"{error} If the code is right, {say}.") from error.__cause__


def _lookups(forward: Forward, ids: torch.Tensor) -> list[Lookup]:
    with recording(forward.module) as record:
        forward(ids)
    return record.lookups


def _fitted(forward: Forward, tokens: TokenIds) -> TokenIds:
    """Checks the alphabet's size, and sees which special tokens the module adds itself."""
    probe = forward.probes[-1]
    first, last = torch.full((2, 1, forward.shortest), probe)
    last[0, 2] = tokens.rows[0]
    lookups = _lookups(forward, first)
    # A table of positions is looked up alike for every input.
    varied = [
        one for one, other in zip(lookups, _lookups(forward, last), strict=False) if one != other
    ]
    varied = lookups if probe == tokens.rows[0] else varied  # One symbol cannot be varied.
    if not varied:
        return tokens
    table = varied[0]
    if isinstance(forward.module, Writer):  # What its decoder reads is not added to the input.
        lookups = [table]
    seen = {index for lookup in lookups if lookup.rows == table.rows for index in lookup.ids}
    for role in ("start", "end"):
        if getattr(tokens, role) in seen and probe in seen:
            tokens = tokens.added_by_forward(role)
    if tokens.size < table.rows and seen != {probe}:
        every = first.repeat(tokens.size, 1)
        every[:, 2] = torch.arange(tokens.size)
        used = {i for one in _lookups(forward, every) if one.rows == table.rows for i in one.ids}
        if len(used - {table.padding}) == table.rows - (table.padding is not None):
            return tokens
        raise tokens.wrong_size(table.rows, "the embedding")
    return _sized(tokens, table.rows, table.padding)


def _sized(tokens: TokenIds, rows: int, padding: int | None) -> TokenIds:
    if padding is not None:
        tokens = tokens.around_padding(padding, rows)
    tokens.check_size(rows, "the embedding")
    if padding not in tokens.rows:
        return tokens
    symbol = tokens.vocabulary.symbols[tokens.rows.index(padding)]
    note = (
        f"{symbol!r} is an ordinary symbol, though it is the embedding's padding_idx. If it is "
        f"padding, pass {flag('pad', symbol)}."
    )
    return replace(tokens, notes={**tokens.notes, "padding_idx": note})
