"""A transducer's scores, overall and by length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nerode.base import Context, InputError, preview, software_versions
from nerode.core import Rounds, Transducer
from nerode.data import Pairs, encode_all
from nerode.training.evaluation.output_errors import ERROR_KINDS, ErrorKind
from nerode.training.evaluation.output_metrics import (
    OutputMatches,
    text_scores,
)
from nerode.training.evaluation.result import TransducerLengthScore, TransductionScores
from nerode.training.evaluation.rounds import LEAST_SAMPLE, ending
from nerode.training.evaluation.transducers.decoding import (
    MatchesWithErrors,
    compare_pairs,
    decode_freely,
)
from nerode.training.evaluation.transducers.pair_split import PairSplit

# The smallest useful sample at each length of a task.
_LEAST_SAMPLE_A_LENGTH = 8


class ScoredPairs(NamedTuple):
    """The scores, the pairs that there was time for, and how each output matched."""

    scores: TransductionScores
    pairs: Pairs
    matches: OutputMatches


def score_pairs(
    model: Transducer, data: PairSplit, context: Context, *, announce: bool = True
) -> ScoredPairs:
    """Scores a transducer on all pairs, or on a fair part of them if a limit is reached.

    An input that has several targets is scored against the one that it matches best.
    """
    if not len(data.examples):
        raise InputError(f"{data.name}: there are no pairs to score. Give at least one.")
    trained, notes, beam = data.trained, data.notes, data.beam
    groups = [[row] for row in range(len(data.examples))]
    unit = len(data.lengths)
    least = _LEAST_SAMPLE_A_LENGTH * unit
    if data.task is None:
        groups, least, unit = data.examples.rows_by_source(), LEAST_SAMPLE, 1
        groups = [groups[at] for at in context.rng("scoring").permutation(len(groups))]
    rounds, scored, parts = Rounds(len(groups), least, context, unit, announce=announce), [], []
    texts: list[tuple[str, list[str]]] = []
    for span in rounds:
        rows = [row for at in span for row in groups[at]]
        scored += rows
        parts.append(compare_pairs(model, data.examples.take(rows), beam=beam))
        texts += _texts(model, data.examples.take(rows), beam) if data.text else []
    pairs = data.examples.take(sorted(scored))
    matches, shared = _best_of_targets(pairs, MatchesWithErrors.joined(parts)[np.argsort(scored)])
    if data.task is not None:
        lengths = data.lengths
        notes += (
            f"Drew {len(pairs) // len(lengths):,} inputs at each of {len(lengths)} lengths "
            f"from {lengths[0]:,} to {lengths[-1]:,}. Short ones repeat, and may have occurred in "
            "training.",
        )
    if shared:
        notes = (*notes, f"Inputs with several targets ({shared:,}) are scored on the nearest.")
    within = matches.within(trained)
    error = (matches[within] if within.any() else matches).symbol_error()
    overall, over_lengths = matches.over_examples(), matches.over_lengths()
    scores = TransductionScores(
        data=data.name,
        inputs=len(pairs),
        accuracy=overall.full_sequence,
        first_n=overall.first_n,
        overlap=overall.overlap,
        per_token=over_lengths.per_token,
        over_lengths=over_lengths,
        text=text_scores(*zip(*texts, strict=True)) if texts else None,
        symbol_error=error,
        errors=_counted(matches.kinds),
        trained_lengths=trained,
        accuracy_trained=_accuracy(matches[within]) if trained else None,
        accuracy_untrained=_accuracy(matches[~within]),
        by_length=_by_length(matches, error, trained),
        beam=beam,
        unknown_rate=_unknown_rate(model, pairs),
        notes=(*notes, *_unwritable(model, pairs)),
        seed=data.seed,
        on_training_data=data.is_training,
        versions=software_versions(),
        **ending(rounds, left_out=data.left_out),
    )
    return ScoredPairs(scores, pairs, matches)


def _best_of_targets(pairs: Pairs, matches: MatchesWithErrors) -> tuple[MatchesWithErrors, int]:
    """Gives all pairs with one input the best outcome among them, and counts such inputs."""
    chosen, variants = np.arange(len(pairs)), pairs.variants()
    for rows in variants:
        chosen[rows] = matches.nearest(rows)
    return matches[chosen], len(variants)


def _by_length(
    matches: MatchesWithErrors, error: float, trained: tuple[int, int] | None
) -> tuple[TransducerLengthScore, ...]:
    rows = []
    for length, scores in matches.by_length().items():
        where = matches.lengths == length
        rows.append(
            TransducerLengthScore(
                length=length,
                count=int(where.sum()),
                accuracy=scores.full_sequence,
                first_n=scores.first_n,
                overlap=scores.overlap,
                per_token=scores.per_token,
                expected=float(np.mean((1 - error) ** matches.scored[where])),
                trained=None if trained is None else trained[0] <= length <= trained[1],
                errors=_counted(matches.kinds[where]),
            )
        )
    return tuple(rows)


def _counted(kinds: NDArray[np.int64]) -> dict[ErrorKind, int]:
    return {kind: int((kinds == index).sum()) for index, kind in enumerate(ERROR_KINDS)}


def _accuracy(matches: OutputMatches) -> float | None:
    return float(matches.right.mean()) if len(matches) else None


def _texts(model: Transducer, pairs: Pairs, beam: int) -> list[tuple[str, list[str]]]:
    """Returns the output for each distinct input, with all of its targets."""
    groups = pairs.rows_by_source()
    targets = [[pairs.targets[row] for row in rows] for rows in groups]
    sources = [pairs.sources[rows[0]] for rows in groups]
    distinct = Pairs(sources, [max(several, key=len) for several in targets])
    join = model.target.join
    outputs = decode_freely(model, distinct, beam=beam)
    return [
        (join(output.symbols) if output.finite else "", list(dict.fromkeys(map(join, several))))
        for output, several in zip(outputs, targets, strict=True)
    ]


def _unknown_rate(model: Transducer, pairs: Pairs) -> float:
    if model.vocabulary.unknown is None:
        return 0.0
    return encode_all([*map(tuple, pairs.sources)], model.vocabulary).unknown.rate


def _unwritable(model: Transducer, pairs: Pairs) -> list[str]:
    lacking = [set(target).difference(model.target.ids) for target in pairs.targets]
    if not any(lacking):
        return []
    return [
        f"{sum(map(bool, lacking)):,} of the {len(pairs):,} targets hold a symbol that the model "
        f"cannot write, and count as errors: {preview(sorted(set().union(*lacking)))}."
    ]
