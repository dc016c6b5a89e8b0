"""Running a transducer on pairs, and comparing each output with its target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nerode.core import Decoded, Transducer, overrun_limit, steps_per_batch
from nerode.data import Pairs, Symbols
from nerode.training.datasets.pairs import UNWRITABLE, encode_target
from nerode.training.evaluation.output_errors import (
    ERROR_KINDS,
    LOOKAHEAD,
    ErrorKind,
    error_kind,
)
from nerode.training.evaluation.output_metrics import OutputMatches, match

NO_ERROR = -1

_UNWRITTEN = UNWRITABLE - 1
# A symbol is held as an id of the target and one of the output.
_SYMBOL_BYTES = 16


@dataclass(frozen=True, eq=False)
class MatchesWithErrors(OutputMatches):
    """Also names the first error of each output.

    Attributes:
        kinds: An index into `ERROR_KINDS`, or `NO_ERROR`.
    """

    kinds: NDArray[np.int64]


def match_pairs(model: Transducer, pairs: Pairs, *, beam: int = 1) -> OutputMatches:
    """Compares outputs with targets, without the cost of naming the errors."""
    return OutputMatches.joined([matches for matches, *_ in _compared(model, pairs, beam, 0)])


def compare_pairs(model: Transducer, pairs: Pairs, *, beam: int = 1) -> MatchesWithErrors:
    """Compares outputs with targets, and names the first error of each."""
    parts = []
    for matches, decoded, targets in _compared(model, pairs, beam, LOOKAHEAD):
        kinds = np.full(len(matches), NO_ERROR)
        for row in np.flatnonzero(~matches.right).tolist():
            kind = kind_of(decoded[row], targets[row], int(matches.prefix[row]), model.end)
            kinds[row] = ERROR_KINDS.index(kind)
        parts.append(MatchesWithErrors(**vars(matches), kinds=kinds))
    return MatchesWithErrors.joined(parts)


def match_ids(
    model: Transducer,
    outputs: Sequence[Sequence[int]],
    targets: Sequence[Sequence[int]],
    lengths: Sequence[int],
) -> OutputMatches:
    """Compares what the model wrote for inputs of these lengths with their `target_ids`."""
    scored = np.array([len(target) for target in targets])
    wanted, written = np.full((2, len(targets), scored.max()), _UNWRITTEN, np.int32)
    for row, (target, output) in enumerate(zip(targets, outputs, strict=True)):
        ids = output[: len(target)]
        wanted[row, : len(target)], written[row, : len(ids)] = target, ids
    if not model.predicts_end:  # Then it earns nothing.
        scored -= (scored > 1) & (written[np.arange(len(targets)), scored - 1] == model.end)
    return match(written, wanted, scored, np.array(lengths))


def decode_freely(
    model: Transducer, pairs: Pairs, *, beam: int = 1, attention: bool = False
) -> list[Decoded]:
    """Decodes until the end symbol, or until an output is far longer than its target."""
    limits = [overrun_limit(len(target)) for target in pairs.targets]
    return model.decode(_encoded(model, pairs), limit=limits, beam=beam, attention=attention)


def kind_of(output: Decoded, target: Sequence[int], at: int, end: int) -> ErrorKind:
    """Names the first error of an output, which is at the position `at`."""
    return error_kind(output.ids, target, at, end) if output.finite else "not_finite"


def target_ids(model: Transducer, target: Symbols) -> list[int]:
    """Returns a target's ids and the end symbol. Nothing matches a symbol that the model lacks."""
    return [*encode_target(model.target, target), model.end]


def _encoded(model: Transducer, pairs: Pairs) -> list[list[int]]:
    # As tuples, so that no tokenizer cuts them again.
    return [model.vocabulary.encode(tuple(source)) for source in pairs.sources]


def _compared(
    model: Transducer, pairs: Pairs, beam: int, lookahead: int
) -> Iterator[tuple[OutputMatches, list[Decoded], list[list[int]]]]:
    for batch in _batches(pairs):
        targets = [target_ids(model, target) for target in batch.targets]
        if beam == 1:
            steps = [len(target) + lookahead for target in targets]
            inputs = _encoded(model, batch)
            decoded = model.decode(inputs, steps=steps)
            # Steps past the target's end only help to name an error, and may overflow.
            if lookahead and (rows := [at for at, it in enumerate(decoded) if not it.finite]):
                steps = [len(targets[row]) for row in rows]
                again = model.decode([inputs[row] for row in rows], steps=steps)
                for row, output in zip(rows, again, strict=True):
                    decoded[row] = output
        else:  # A beam ranks whole outputs, so it has to be left to end them.
            decoded = decode_freely(model, batch, beam=beam)
        outputs = [output.ids if output.finite else () for output in decoded]
        lengths = [len(source) for source in batch.sources]
        yield match_ids(model, outputs, targets, lengths), decoded, targets


def _batches(pairs: Pairs) -> Iterator[Pairs]:
    """Bounds the ids held here, and keeps the order. The model sorts each part `by_length`."""
    start = longest = 0
    for index, (source, target) in enumerate(zip(pairs.sources, pairs.targets, strict=True)):
        size = len(source) + len(target) + 1
        longest = max(longest, size)
        if index > start and (index + 1 - start) * longest > steps_per_batch(_SYMBOL_BYTES):
            yield Pairs(pairs.sources[start:index], pairs.targets[start:index])
            start, longest = index, size
    yield Pairs(pairs.sources[start:], pairs.targets[start:])
