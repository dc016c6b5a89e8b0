"""Which eigenmodes carry a modifier, and which carry the transient after a word."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nerode.dynamics.arrays import Array, array
from nerode.dynamics.modifiers.ranking import Probes, Ranking, ids_of
from nerode.dynamics.modifiers.subspace import CONTROLS
from nerode.dynamics.modifiers.system import System
from nerode.dynamics.slow_points.dimension import is_slow
from nerode.dynamics.slow_points.modes import Mode

_WORDS_A_SIDE, _MOST_REMOVED = 2, 6


@dataclass(frozen=True)
class Carriers:
    """The modes that a modifier excites most, and its gain as they are removed one by one.

    Attributes:
        modes: In the order of their left eigenvectors' angles to the word's deflection.
        angles: Those angles, in degrees. At 90 a mode is not excited.
        remaining: The gain once the first 1, 2, ... of `modes` are gone.
        control: The mean gain with as many randomly chosen modes gone, over ten draws.
    """

    word: str
    gain: float
    modes: tuple[Mode, ...]
    angles: tuple[float, ...]
    remaining: tuple[float, ...]
    control: tuple[float, ...]


class Eigenbasis:
    """The anchor's modes, but for the one along which the attractor runs.

    Attributes:
        groups: Each real mode's index, or a conjugate pair's two.
    """

    def __init__(self, system: System) -> None:
        self.modes = system.attractor.modes
        self.groups = self.modes.groups()
        if system.attractor.dimension:
            tangent = array(system.tangent())
            sizes = [np.linalg.norm(self._part(tangent, group)) for group in self.groups]
            slow = is_slow(self.modes.eigenvalues[[group[0] for group in self.groups]], steps=10)
            del self.groups[int(np.argmax(sizes * slow))]

    def parts(self, push: Tensor) -> Tensor:
        """Splits one deflection into (groups, state) real parts."""
        values = array(push)
        parts = np.array([self._part(values, group) for group in self.groups], np.float32)
        return torch.from_numpy(parts).to(push).reshape(len(self.groups), len(push))

    def _part(self, push: Array, group: list[int]) -> Array:
        return ((self.modes.left[group] @ push) @ self.modes.right[group]).real


def modifier_carriers(system: System, ranking: Ranking) -> tuple[Carriers, ...]:
    """Removes modes from the deflections of the strongest negators and intensifiers."""
    strong = ranking.gains[: ranking.strong]
    rows = [row for sign in (-1, 1) for row in np.flatnonzero(strong * sign > 0)[:_WORDS_A_SIDE]]
    basis, probes = Eigenbasis(system), Probes.of(system, ranking)
    if not basis.groups:
        return ()
    baseline, rng = system.rest(system.anchor), system.context.rng("random modes")
    firsts = [group[0] for group in basis.groups]
    left, found = basis.modes.left[firsts], []
    for row in rows:
        state = system.after(ids_of(system, [ranking.words[row]]))
        push = (state - baseline)[0]
        cosines = np.abs(left @ array(push)) / np.linalg.norm(left, axis=1) / float(push.norm())
        order = np.argsort(-cosines, kind="stable")[:_MOST_REMOVED]
        orders = [order, *(rng.permutation(len(firsts))[: len(order)] for _ in range(CONTROLS))]
        removed = basis.parts(push)[np.stack(orders)].cumsum(1)
        gains = probes.gains((state - removed).flatten(0, 1), baseline).reshape(len(orders), -1)
        gains -= ranking.raw_gains[row] - ranking.gains[row]
        found.append(
            Carriers(
                word=ranking.words[row],
                gain=float(ranking.gains[row]),
                modes=tuple(Mode.of(basis.modes, firsts[at]) for at in order),
                angles=tuple(np.degrees(np.arccos(cosines[order].clip(0, 1))).tolist()),
                remaining=tuple(gains[0].tolist()),
                control=tuple(gains[1:].mean(0).tolist()),
            )
        )
    return tuple(found)
