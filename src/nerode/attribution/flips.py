"""Searching for a small edit that changes a classifier's prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nerode.attribution.cases import Case, Masker
from nerode.attribution.result import Flip, Replacement
from nerode.core import classes_of

NewValues = dict[int, Any]
"""New values by their place in the flat input. None deletes a token."""

_SINGLE_REMOVALS, _SINGLE_REPLACEMENTS, _SIZES = 16, 4, 10
# A larger edit explains nothing, and costs its square to prune.
_LARGEST = 32


def find_flip(masker: Masker, case: Case, rivals: Sequence[int]) -> NewValues | None:
    """Tries single changes, then the top contributors together, and prunes the smallest that works.

    A token is deleted, or replaced by one of `rivals`. A real value goes to its baseline, or as
    far again beyond it.
    """
    flat = case.x.reshape(-1)
    order = case.ranked(case.side * case.contributions)
    fills: list[Any]
    if masker.real:
        background = masker.background(case).reshape(-1)
        fills = [background, 2 * background - flat]
    else:
        markers = np.delete(flat, order).tolist()
        rivals = [it for it in rivals if it not in markers]
        fills = [[new] * len(flat) for new in (case.absent, *rivals)]
    places = order[:_LARGEST].tolist()
    singles = [{at: fills[0][at]} for at in places[:_SINGLE_REMOVALS]]
    singles += [{at: fill[at]} for at in places[:_SINGLE_REPLACEMENTS] for fill in fills[1:]]
    if (edit := _first_flip(masker, case, singles)) or len(places) < 2:
        return edit
    sizes = np.unique(np.geomspace(2, len(places), _SIZES).round().astype(int))
    larger = [{at: fill[at] for at in places[:size]} for size in sizes for fill in fills[:2]]
    edit = _first_flip(masker, case, larger)
    while edit is not None and len(edit) > 1:
        changes = [*edit.items()]
        shorter = [dict(changes[:at] + changes[at + 1 :]) for at in reversed(range(len(changes)))]
        if not (pruned := _first_flip(masker, case, shorter)):
            break
        edit = pruned
    return edit


def confirm(masker: Masker, found: Sequence[tuple[Case, NewValues]], names: Sequence[str]) -> None:
    """Gives each case its edit, if that flips the user's own model too."""
    inputs = [it for case, edit in found for it in (case.x, _edited(case, edit))]
    answers = classes_of(masker.logits(inputs, source=True)).reshape(-1, 2).tolist()
    for (case, edit), (before, after) in zip(found, answers, strict=True):
        if before == case.predicted and after not in (before, -1):
            changes = (_change(masker, case, at, edit[at]) for at in sorted(edit))
            case.flip = Flip(tuple(changes), names[after])


def _first_flip(masker: Masker, case: Case, edits: list[NewValues]) -> NewValues | None:
    inputs = [_edited(case, edit) for edit in edits]
    answers = classes_of(masker.logits(inputs))
    for edit, one, answer in zip(edits, inputs, answers, strict=True):
        if answer not in (case.predicted, -1) and (len(one) or masker.model.info.judges_empty):
            return edit
    return None


def _edited(case: Case, edit: NewValues) -> NDArray[Any]:
    changed = case.x.copy()
    for at, new in edit.items():
        if new is not None:
            changed.flat[at] = new
    return np.delete(changed, [at for at, new in edit.items() if new is None], 0)


def _change(masker: Masker, case: Case, at: int, new: Any) -> Replacement:
    if masker.real:
        step, feature = divmod(at, case.x.shape[1])
        return Replacement(step, feature, float(new))
    return Replacement(at, None, None if new is None else masker.model.alphabet[new])
