"""Why words at the beginning and the end of a document weigh differently."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nerode.dynamics.arrays import Array, array
from nerode.dynamics.modifiers.carriers import Eigenbasis
from nerode.dynamics.modifiers.profiles import FEW_PROBES, Barcode, barcodes, impulse_responses
from nerode.dynamics.modifiers.ranking import Probes, Ranking
from nerode.dynamics.modifiers.system import PADS, System
from nerode.dynamics.slow_points.modes import Mode

_MODES = 3
# A smaller change, as a share of a word's effect, is no transient to explain.
_LEAST_TRANSIENT = 0.01


@dataclass(frozen=True, eq=False)
class Beginning:
    """The initial state, taken as a modifier of the first word.

    Attributes:
        distance: From the attractor.
        gain: Its raw gain over the anchor. It is positive if the first word weighs more.
        distances: The distance at each step of no input.
    """

    distance: float
    gain: float
    distances: Array = field(repr=False)
    barcode: Barcode = field(repr=False)


@dataclass(frozen=True, eq=False)
class Transient:
    """A mode that makes a word's effect change as time passes.

    Attributes:
        share: How much of that change goes when the mode is removed from each probe's deflection.
        course: As `End.course`, without the mode.
    """

    mode: Mode
    share: float
    course: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class End:
    """How the probes' effects settle over 50 steps of no input.

    Attributes:
        settled: The median of `ratios`. Below 1, the last words weigh more.
        ratios: Each probe's effect after those steps, over its effect at once.
        course: The probes' mean effect at each step, signs removed, as a share of the first.
        transients: The modes whose removal flattens that course most.
        control: The median of `Transient.share` over all modes.
    """

    settled: float
    ratios: Array = field(repr=False)
    course: Array = field(repr=False)
    transients: tuple[Transient, ...]
    control: float | None


def beginning(system: System, ranking: Ranking) -> Beginning:
    """Compares the initial state with the anchor."""
    first, anchor = system.model.initial(1), system.anchor
    distances = impulse_responses(system, first, anchor)[0]
    gain = float(Probes.of(system, ranking).gains(first, anchor)[0])
    return Beginning(
        float(distances[0]), gain, distances, *barcodes(system, ranking, first, anchor)
    )


def end(system: System, ranking: Ranking) -> End | None:
    """Follows each probe's effect, then that of a few with each mode removed in turn."""
    probes = Probes.of(system, ranking)
    effects = _effects_in_time(system, system.after(probes.ids))
    if not np.isfinite(effects).all():
        return None
    ratios, course = effects[:, -1] / effects[:, 0], array(probes.signs) @ effects
    course /= course[0]
    separable = system.attractor.modes.diagonalizable and np.ptp(course) > _LEAST_TRANSIENT
    few = Probes.of(system, ranking, FEW_PROBES)
    transients, control = _transients(system, few) if separable else ((), None)
    return End(float(np.median(ratios)), ratios, course, transients, control)


def _transients(system: System, probes: Probes) -> tuple[tuple[Transient, ...], float | None]:
    basis, states = Eigenbasis(system), system.after(probes.ids)
    if not basis.groups:
        return (), None
    parts = torch.stack([basis.parts(push) for push in states - system.rest(system.anchor)], 1)
    variants = torch.cat([states[None], states - parts])
    effects = _effects_in_time(system, variants.flatten(0, 1)).reshape(*variants.shape[:2], -1)
    courses = np.nan_to_num(array(probes.signs) @ effects)
    courses /= courses[0, 0]
    unsettled = np.linalg.norm(courses - courses[:, -1:], axis=1)
    shares = 1 - unsettled[1:] / max(unsettled[0], 1e-12)
    best = [at for at in np.argsort(-shares, kind="stable")[:_MODES] if shares[at] > 0]
    found = (
        Transient(Mode.of(basis.modes, basis.groups[at][0]), float(shares[at]), courses[at + 1])
        for at in best
    )
    return tuple(found), float(np.median(shares))


def _effects_in_time(system: System, states: Tensor) -> Array:
    """Returns (states, steps + 1) logits, less those of the anchor left alone for as long."""
    both, effects = torch.cat([system.rest(system.anchor), states]), []
    for _ in range(PADS + 1):
        logits = system.logit(both)
        effects.append(logits[1:] - logits[0])
        both = system.rest(both)
    return array(torch.stack(effects, 1))
