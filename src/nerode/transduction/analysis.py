"""The entry points of the analysis of a transducer."""

from dataclasses import replace

import numpy as np

from nerode.base import (
    Context,
    InputError,
    Result,
    Status,
    remedy_for,
    verb,
)
from nerode.core import Scorer, Transducer
from nerode.training import (
    EvaluateSettings,
    OutputMatches,
    PairSplit,
    evaluate,
    pair_split_for,
    score_pairs,
)
from nerode.transduction.alignment import alignment_score, attention_maps
from nerode.transduction.failures import LengthRange, shortest_in_file, shortest_on_task
from nerode.transduction.result import Analysis, Search, TaskFacts
from nerode.transduction.settings import SECONDS, TransductionSettings

# The fraction of the time for scoring on a task, where a search follows, and on a file.
_SCORING_SHARE, _FILE_SCORING_SHARE = 0.6, 0.9
_MORE_TIME = f"{remedy_for(Status.TIME_LIMIT)} Or lower --max-length or --examples."


@verb(TransductionSettings, positional=["task"], without=["test", "labels"])
def analyze(model: Scorer, settings: TransductionSettings, context: Context) -> Analysis:
    """Scores a transducer by length, sorts its errors, and finds its shortest failing inputs.

    In Python, `task` may also be a function from an input to its output. Whatever the time limit,
    a task is scored on an input of each length.

    Args:
        model: A transducer, from `nerode.train` or `nerode.load`.
        progress: Called with the name of each stage as it begins.

    Returns:
        The scores, the attention beside the true alignment, and the shortest failures found.

    Raises:
        InputError: If the model is no transducer, or the task or an option does not fit it.
    """
    if not isinstance(model, Transducer):
        raise InputError(
            f"This analysis needs a model that writes strings, not a {type(model).__name__}. "
            "Train one on a task such as reversal or on a file of pairs, or open one with "
            "nerode.load. For a classifier, use nerode.evaluate."
        )
    return _analyzed(model, settings, context)


@verb(EvaluateSettings, positional=["task"])
def evaluate_or_analyze(model: Scorer, settings: EvaluateSettings, context: Context) -> Result:
    """What `nerode evaluate` runs: the whole analysis for a transducer, and else the scores."""
    if isinstance(model, Transducer):
        return _analyzed(model, settings, context)
    return evaluate.run(model, settings, context)


def _analyzed(model: Transducer, settings: EvaluateSettings, context: Context) -> Analysis:
    data = pair_split_for(model, settings, context)
    if data.task is not None and settings.time_limit() is None:
        context = context.child(SECONDS)
    with context.up_to(_SCORING_SHARE if data.task else _FILE_SCORING_SHARE):
        scores, pairs, matches = score_pairs(model, data, context)
    data = replace(data, examples=pairs)
    within = matches.within(data.trained)
    within = within if within.any() else ~within
    longer = matches.lengths > matches.lengths[within].max()
    alignments = [alignment_score(model, data, np.flatnonzero(rows)) for rows in (within, longer)]
    attention = attention_maps(model, data, matches, within, longer) if model.attends else ()
    context.progress("Searching for the shortest failures")
    searches = _searches(model, data, matches, context)
    unchecked = scores.unchecked + tuple(
        f"The rest of the search at lengths {it.lengths[0]:,} to {it.lengths[1]:,}"
        for it in searches
        if not it.finished
    )
    status = context.stopped_by or (Status.TIME_LIMIT if unchecked else Status.COMPLETE)
    remedy = _MORE_TIME if status is Status.TIME_LIMIT else None
    return Analysis(
        **vars(replace(scores, status=status, remedy=remedy, unchecked=unchecked)),
        task=_facts(data),
        alignment=alignments[0],
        alignment_longer=alignments[1],
        attention=attention,
        searches=searches,
        seconds=context.elapsed,
    )


def _ranges(data: PairSplit) -> list[LengthRange]:
    first, last = data.lengths[0], data.lengths[-1]
    ranges: list[LengthRange] = [("any", first, last)]
    if data.trained:
        low, high = data.trained
        ranges += [("trained", max(low, first), min(high, last))]
        ranges += [("longer", max(high + 1, first), last)]
    # A range that is the whole range says the same, and says more under its own name.
    kept = {(low, high): (scope, low, high) for scope, low, high in ranges if low <= high}
    return list(kept.values())


def _searches(
    model: Transducer, data: PairSplit, matches: OutputMatches, context: Context
) -> tuple[Search, ...]:
    ranges = _ranges(data)
    if data.task is None:
        return tuple(
            shortest_in_file(model, data.examples, matches.right, data.beam, *r) for r in ranges
        )
    found = shortest_on_task(
        model, data.task, data.examples, matches.right, data.beam, ranges, context
    )
    return tuple(found)


def _facts(data: PairSplit) -> TaskFacts | None:
    if (task := data.task) is None:
        return None
    return TaskFacts(task.description, task.transducer_class, task.pair_language, task.level)
