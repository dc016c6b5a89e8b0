"""Ablation inside the network: zeroing neurons along a ranking, from either end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nerode.base import InputError
from nerode.core import Edit, Reach, Traceable, check_site, site_parts, unit_name
from nerode.neurons.ablation.measures import Measure, Metric
from nerode.neurons.probe.rows import Integers
from nerode.neurons.ranking.orders import checked_ranking, counts_for

Unit = tuple[str, int]
"""A site, and an index into it."""

SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6)

_REACH = {
    "both": "at every step, for later steps and for the layers above",
    "output": "only where the layers above read them; later steps see their true values",
    "recurrence": "only where later steps read them; the layers above see their true values",
}
_RETURNED = "at every position, where the rest of the model reads them"


@dataclass(frozen=True)
class Ablation:
    """A model's score with the first, or the last, neurons of a ranking held at zero.

    Attributes:
        experiment: A sentence that says who saw the zeros, and whether an LSTM's c was clamped.
        counts: How many neurons were zeroed, from 0.
        top: The score without that many from the top of the ranking.
        bottom: The same from the bottom. Empty where only the top was asked for.
    """

    metric: Metric
    experiment: str
    counts: tuple[int, ...]
    top: tuple[float, ...]
    bottom: tuple[float, ...]


def ablate(
    measure: Measure,
    units: Sequence[Unit],
    ranking: Integers,
    counts: Iterable[int] | None = None,
    *,
    on: Reach = "both",
    cells: bool = False,
    bottom: bool = True,
) -> Ablation:
    """Zeroes more and more neurons of a ranking while the model runs, with no retraining.

    Args:
        measure: Scores the model, as `measure_for` makes it.
        units: The site and index of each neuron.
        ranking: All the neurons, best first.
        counts: How many to zero. Default: from 5% to 60% of them.
        on: Who sees the zeros: later steps (`recurrence`), the layers above (`output`) or `both`.
        cells: Whether an LSTM's c is zeroed along with its h.
        bottom: Whether to ablate from the bottom as well.
    """
    order = checked_ranking(ranking, len(units)).tolist()
    if counts is None:
        counts = counts_for(SHARES, len(order))
    steps = sorted({0, *map(int, counts)})
    if steps[0] < 0 or steps[-1] > len(order):
        raise InputError(f"There are {len(order):,} neurons. Ablate from 0 to that many.")
    sites = measure.model.sites
    said = experiment(measure.model, units, 0, on, cells)
    intact = measure.intact

    def curve(neurons: list[int]) -> tuple[float, ...]:
        chosen = ([units[neuron] for neuron in neurons[:count]] for count in steps[1:])
        return intact, *(measure(clamps(sites, some, 0, on, cells)) for some in chosen)

    lower = curve(order[::-1]) if bottom else ()
    return Ablation(measure.name, said, tuple(steps), curve(order), lower)


def clamps(
    sites: Mapping[str, int], units: Iterable[Unit], value: float, on: Reach, cells: bool = False
) -> list[Edit]:
    """Returns the edits that hold these units at a value, and with `cells` the c behind an h."""
    chosen: dict[str, list[int]] = {}
    for site, index in units:
        for name in (site, *([_cell_of(site, sites)] if cells else [])):
            if name is not None:
                chosen.setdefault(name, []).append(index)
    return [Edit.clamp(site, indices, value, on=on) for site, indices in chosen.items()]


def experiment(
    model: Traceable, units: Sequence[Unit], value: float, on: Reach, cells: bool = False
) -> str:
    """Says in words what clamping these units does, and refuses one that the model lacks."""
    sites = model.sites
    for site, index in units:
        check_site(site, sites)
        if not 0 <= index < sites[site]:
            unit = unit_name(site, index)
            raise InputError(f"There is no unit {unit}. Use 0 to {sites[site] - 1}.")
    if not np.isfinite(value) or abs(value) > np.finfo(np.float32).max:
        raise InputError(f"A neuron cannot be held at {value}. Give a finite number.")
    clamps(sites, units, value, on)  # An edit checks its own `on`.
    behind = any(_cell_of(site, sites) for site, _ in units)
    if cells and not behind:
        raise InputError("None of these units is an LSTM's h with a c of its own. Leave out cells.")
    reach = _REACH[on] if model.edits_recurrence else _RETURNED
    said = f"The units are held at {value:g} {reach}."
    if not behind:
        return said
    return f"{said} The c behind each h is {'clamped with it' if cells else 'not clamped'}."


def _cell_of(site: str, sites: Mapping[str, int]) -> str | None:
    """Names the c behind an h, unless a projection mixes their units."""
    layer, kind = site_parts(site)
    cell = f"{layer}.c"
    is_lstm = kind == "h" and f"{layer}.o" in sites and sites.get(cell) == sites[site]
    return cell if is_lstm else None
