"""Reading the alphabet of a model that masks its padding, or that reads it like any symbol."""

from dataclasses import replace

from nerode.base import PAD, InputError, is_named_as
from nerode.models.importers.alphabet import read_alphabet
from nerode.models.importers.graph.steps import Chain, Embedding, Unsupported
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.options import ModelOptions, flag
from nerode.models.tasks import refusing_pad


def tokens_for(chain: Chain, options: ModelOptions) -> TokenIds | None:
    """Reads the alphabet. An id that the model masks is padding, whatever its name."""
    if not chain.masks_zero or options.alphabet is None:
        return read_tokens(options)
    names, table = read_alphabet(options.alphabet, options.encoding), chain.steps[0]
    rows = len(table.rows) if isinstance(table, Embedding) else 0
    pad = names.get(0) if max(names) + 1 >= rows else None  # A short one may leave out id 0.
    if pad is not None and options.pad not in (None, "", pad):
        raise InputError(f"The embedding masks id 0, which is {pad!r}. Leave out {flag('pad')}.")
    tokens = read_tokens(options.replace(pad=pad or options.pad))
    assert tokens is not None
    named = "the alphabet starts at id 1" if pad is None else f"{pad!r} is padding"
    notes = {**tokens.notes, "mask": f"The embedding masks id 0, so {named}."}
    if len(names) + 1 == tokens.size and 0 not in names:
        del notes["unnamed"]
    return replace(tokens.around_padding(0, rows), notes=notes)


def with_padding(
    tokens: TokenIds, chain: Chain, options: ModelOptions, keeps_positions: bool
) -> TokenIds:
    """Lets inputs hold the pad symbol: it is skipped if it changes nothing, and otherwise read.

    Skipping it would shift the outputs of a model that `keeps_positions`, as a tagger does.
    """
    if not isinstance(chain.steps[0], Embedding) or not (chain.masks_zero or chain.length):
        return tokens
    assert options.alphabet is not None
    names, vocabulary = read_alphabet(options.alphabet, options.encoding), tokens.vocabulary
    if chain.masks_zero:  # Only id 0 matters, and the alphabet may have been moved past it.
        names = dict([tokens.pad] if tokens.pad else [])
    pads = [at for at, name in names.items() if name == options.pad or is_named_as("pad", name)]
    row = 0 if chain.masks_zero else next(iter(pads), 0)
    name = names.get(row, PAD)
    if row in tokens.fed or name in vocabulary.ids:
        return tokens
    if chain.mask_in_doubt:
        refusing = replace(vocabulary, skipped=name, why_refused=chain.mask_in_doubt)
        return replace(tokens, vocabulary=refusing)
    if chain.skips_padding and not (keeps_positions and row in names):
        skipping = replace(vocabulary, skipped=name, why_refused=None)
        return replace(tokens, vocabulary=refusing_pad(skipping) if keeps_positions else skipping)
    if row not in names and (not chain.length or (chain.per_step and "read" not in chain.masked)):
        return tokens
    if chain.reads == "last_position" and chain.masked[-1:] == ("zero",) and chain.causal:
        # The state does not show whether the last step was masked, so padding has no place.
        if vocabulary.unknown is not None:
            raise Unsupported("its last layer outputs zeros for padding (zero_output_for_mask)")
        return tokens
    tokens = tokens.reading_pad(row, name)
    # Outputs that are not masked depend on how much padding there is, and on which side.
    depends = not chain.masks_zero or "read" in chain.masked or not chain.per_step
    length = chain.length if depends and options.pad != "" else None
    notes = {key: it for key, it in tokens.notes.items() if key != "unnamed" or row in names}
    return replace(tokens, vocabulary=replace(tokens.vocabulary, length=length), notes=notes)
