"""Whether some weights let a cell recognize a language at every length."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from nerode.base import plural
from nerode.capacity.theory.monoid import Cycle, Monoid
from nerode.models import ANBN, ANBN_PREFIX, Head, Place, Recurrence

_GRAZZI = "Grazzi et al. 2025, Unlocking State-Tracking in Linear RNNs (arXiv 2411.12537)"
_MERRILL = "Merrill et al. 2024, The Illusion of State in State-Space Models (arXiv 2404.08819)"
_SARROF = "Sarrof et al. 2024, The Expressive Capacity of State Space Models (arXiv 2405.17394)"

_FINITE = ("finite precision", "inputs of every length, so the first error may be a long one")
_ENOUGH = "enough width and layers, with weights that training may not find"
_EXACT = "gates that reach their limits, and rounding that does not build up"
_WITNESSES = {"anbn": ANBN, "anbn_prefix": ANBN_PREFIX}


@dataclass(frozen=True)
class Feasibility:
    """What theory says of a cell and a language.

    Attributes:
        possible: False if a theorem rules it out, True if a construction exists, and else None.
        kind: A `theorem` is proved in its source. A `corollary` follows by the reason given.
        cycle: The word whose repetition the cell cannot follow, if that is the reason.
        change: Options of `nerode train` for which a construction exists.
    """

    possible: bool | None
    reason: str
    kind: Literal["theorem", "corollary"] | None = None
    source: str | None = None
    assumptions: tuple[str, ...] = ()
    cycle: Cycle | None = None
    change: str | None = None


UNDECIDED = Feasibility(None, "None of the theorems that nerode knows covers this case.")


def regular_verdict(
    recurrence: Recurrence | None, options: Mapping[str, Any], layers: int | None, monoid: Monoid
) -> Feasibility:
    """Decides for a regular language, at a given depth or at any."""
    negative, factors = bool(options.get("negative_eigenvalues")), options.get("householders", 1)
    found = _decided(recurrence, negative, factors, layers, monoid)
    if found.possible or recurrence is None:
        return found
    return replace(found, change=_change(recurrence, options, monoid))


def counting_verdict(
    place: Place | None, language: str, layers: int | None, head: Head | None
) -> Feasibility:
    """Decides for a built-in language that is not regular, at a given depth and head or at any."""
    rows = [
        it for it in (place.languages if place else ()) if it.language == _WITNESSES.get(language)
    ]
    for row in rows:
        deep_enough = layers is None or row.layers == "any" or layers >= row.layers
        if row.possible and deep_enough and (row.decoder != "D2" or head is None or head.hidden):
            reason = (
                f"A saturated network does, with {row.layers} layer(s) and decoder {row.decoder}."
            )
            return Feasibility(True, reason, row.kind, row.source, ("unbounded counters",))
    decoder = "D1" if head is not None and head.is_linear else "any"
    for row in rows:
        if not row.possible and row.layers in ("any", layers) and row.decoder in ("any", decoder):
            shape = "any depth" if row.layers == "any" else plural(row.layers, "layer")
            shape += " with a linear head" * (row.decoder == "D1")
            reason, assumed = f"No saturated network of {shape} does.", ("saturated weights",)
            return Feasibility(False, reason, row.kind, row.source, assumed, change="--cell lstm")
    return UNDECIDED


def _decided(
    recurrence: Recurrence | None, negative: bool, factors: int, layers: int | None, monoid: Monoid
) -> Feasibility:
    if recurrence == "nonlinear":
        reason = "One layer can hold a unit for each pair of a state and a symbol of the DFA."
        source = "Minsky 1967, Computation: Finite and Infinite Machines"
        return Feasibility(True, reason, "corollary", source, (_ENOUGH,))
    if recurrence == "constant" and monoid.kind == "not_solvable":
        reason = (
            "Its transitions are constant, and the language holds a group that is not solvable."
        )
        assumed = ("logarithmic precision", "a fixed number of layers", "TC⁰ differs from NC¹")
        return Feasibility(False, reason, "corollary", f"{_MERRILL}, Theorem 4.2", assumed)
    if recurrence not in ("diagonal", "householder"):
        return UNDECIDED
    if monoid.kind == "star_free":
        reason = (
            "A star-free language is a cascade of bits that are set, reset or kept (Krohn and "
            "Rhodes), and a gate at 0 or 1 does that."
        )
        return Feasibility(True, reason, "corollary", _SARROF, (_ENOUGH, _EXACT))
    diagonal = recurrence == "diagonal"
    # Over a longer word the transitions multiply, and only diagonal ones keep their kind.
    cycles = [it for it in monoid.cycles if diagonal or len(it.word) == 1]
    # From three factors up, one transition can have eigenvalues that are not real.
    if cycles and not negative and (diagonal or factors <= 2):
        reason = (
            "Its transitions have no negative or complex eigenvalue, so on a repeated word its "
            "state stops changing."
        )
        return Feasibility(False, reason, "corollary", f"{_GRAZZI}, Theorem 1", _FINITE, cycles[0])
    odd = [it for it in cycles if it.length.bit_count() > 1]
    if odd and (diagonal or (layers == 1 and factors == 1)):
        reason = (
            "Its transitions have only real eigenvalues, so on a repeated word it can only follow "
            "a cycle whose length is a power of two."
        )
        needs = _FINITE if diagonal else (*_FINITE, "one layer")
        return Feasibility(False, reason, "corollary", f"{_GRAZZI}, Theorem 2", needs, odd[0])
    return _constructed(diagonal, factors, monoid) if negative else UNDECIDED


def _constructed(diagonal: bool, factors: int, monoid: Monoid) -> Feasibility:
    """Looks for a construction with eigenvalues down to -1."""
    assumed = (_ENOUGH, _EXACT)
    if monoid.states == 2:
        reason = "One value holds both states: an eigenvalue of -1 flips it, and one of 0 sets it."
        return Feasibility(True, reason, "corollary", _GRAZZI, assumed)
    if diagonal:
        return UNDECIDED
    if monoid.moved is not None and factors >= monoid.moved - 1:
        reason = "Each symbol permutes the states, and one layer makes each swap by a reflection."
        return Feasibility(True, reason, "theorem", f"{_GRAZZI}, Theorem 3", assumed)
    if monoid.reflections is not None and factors >= monoid.reflections:
        reason = (
            "The states can be placed in space so that each symbol moves them by at most "
            f"{monoid.reflections} reflection(s), which one layer makes."
        )
        decoded = (*assumed, "a head that tells those points apart")
        return Feasibility(True, reason, "corollary", "the Cartan-Dieudonné theorem", decoded)
    if monoid.kind and any(it.length == monoid.size for it in monoid.cycles):
        reason = (
            "The monoid is a cyclic group, and two layers of reflections add modulo any number."
        )
        return Feasibility(True, reason, "theorem", f"{_GRAZZI}, Theorem 6", assumed)
    if factors >= monoid.states:
        reason = "Products of that many factors implement any automaton, in enough layers."
        return Feasibility(True, reason, "theorem", f"{_GRAZZI}, Theorem 4", assumed)
    return UNDECIDED


def _change(recurrence: Recurrence, options: Mapping[str, Any], monoid: Monoid) -> str:
    """Names the nearest network for which one layer is known to do."""
    if monoid.states == 2 and "negative_eigenvalues" in options:
        return "--negative-eigenvalues"
    # A few factors for each input are the published range. Past that, a GRU is far cheaper.
    needed = monoid.reflections or (monoid.moved and monoid.moved - 1)
    if needed is None or needed > 5:
        return "--cell gru"
    cell = "" if recurrence == "householder" else "--cell deltanet "
    factors = f" --householders {needed}" if needed > 1 else ""
    return f"{cell}--negative-eigenvalues{factors}"
