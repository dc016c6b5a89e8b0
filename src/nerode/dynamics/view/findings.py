"""What a network's dynamics show, in sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from nerode.base import percent, plural
from nerode.dynamics.conditions import Stop, Sweep
from nerode.dynamics.modifiers.ranking import Ranking
from nerode.dynamics.modifiers.subspace import Subspace
from nerode.dynamics.modifiers.system import PADS
from nerode.dynamics.perturbations import Perturbation
from nerode.dynamics.portrait import Portrait
from nerode.dynamics.regimes import STATE_DOES, Condition, Regime
from nerode.dynamics.result import Dynamics
from nerode.dynamics.slow_points.attractor import FEWEST_STATES, Attractor
from nerode.dynamics.slow_points.search import FixedPoints, Stability, Verdict
from nerode.dynamics.view import memory
from nerode.dynamics.view.wording import resting_output, scope, signed, steps
from nerode.report import URGENT, Finding, quoted_token

_NAMED = 6


def findings(result: Dynamics) -> list[Finding]:
    """States the regime, what the slow points form, the modifiers, and what the tests showed."""
    attractor, ranking = result.attractor, result.ranking
    # Only a model that rates its text has words with a valence, and they are then the main answer.
    rates_text = ranking is not None and result.of_text_rater
    found = list(_regimes(result.conditions, rates_text))
    if attractor is not None:
        found.append(_attractor(attractor))
    found += _shapes(result.shapes)
    if result.fixed_points is not None:
        # One point is what most networks have, and those on an attractor cannot be counted.
        telling = len(result.fixed_points.fixed) > 1 and not (attractor and attractor.dimension)
        priority = 0 if rates_text or result.portrait else 60 if telling else 30
        found.append(_fixed_points(result.fixed_points, priority))
    if result.portrait is not None:
        found.append(_points_by_condition(result.portrait))
    if result.sweep is not None:
        found.append(_sweep(result.sweep))
    no_input = next(iter(result.conditions), None)
    found += memory.findings(result.memory, result.streams, 0 if rates_text else 60, no_input)
    if ranking is not None:
        found += _modifiers(result, ranking, 70 * rates_text)
        found += _edges(result, ranking)
    if result.subspace is not None:
        found.append(_subspace(result.subspace))
    found += [_shuffling(it) for it in result.perturbations if it.name == "shuffle"]
    detail = "The run stopped before it had found the regime."
    return found or [
        Finding("The dynamics were not checked.", detail, adverse=True, priority=URGENT)
    ]


def _regimes(conditions: Sequence[Condition], secondary: bool) -> Iterator[Finding]:
    if len(conditions) < 2 or any([*it.starts] != [Regime.REST] for it in conditions):
        yield from (_regime(it, not at, secondary) for at, it in enumerate(conditions))
        return
    exponents = ", ".join(f"{it.lyapunov:+z.3g} under {quoted_token(it.name)}" for it in conditions)
    yield Finding(
        f"Under each of {len(conditions)} input conditions, the state comes to rest.",
        f"The largest Lyapunov exponent per step is {exponents}.",
        "regimes",
        priority=30 if secondary else 65,
    )


def _regime(found: Condition, default: bool, secondary: bool) -> Finding:
    does, starts = STATE_DOES[found.regime], sum(found.starts.values())
    if found.period is not None:
        does += f" with a period of {found.period:,.4g} steps"
    if found.regime is Regime.DRIFT:
        does = f"is still drifting after {found.steps:,} steps"
    origin = f"all {starts} starts"
    if len(found.starts) > 1:
        does += f" from {found.starts[found.regime]} of {starts} starts"
        counts = ", ".join(f"{name}: {count}" for name, count in found.starts.items())
        origin = f"{starts} starts ({counts})"
    under = (
        "Under a constant input" if default else f"Under the condition {quoted_token(found.name)}"
    )
    detail = (
        f"The input was held at {found.input} for {found.steps:,} steps, from {origin}. The "
        f"largest Lyapunov exponent is {found.lyapunov:+z.3g} a step."
    )
    if found.resting_outputs is not None and found.resting_outputs.shape[1] == 1:
        detail += f" At rest, the output is about {resting_output(found)}."
    adverse, usual = found.regime is Regime.DIVERGES, default and found.regime is Regime.REST
    priority = 30 if secondary else 50 if usual else 70
    if found.input_length and (found.safe_steps or 0) >= found.input_length:
        does += ", but only after more steps than any input has"
        detail += (
            f" It stays in the range that the inputs visit for {found.safe_steps:,} steps, and the "
            f"longest of them has {found.input_length:,}."
        )
        priority = min(priority, 50)
    elif adverse:
        priority = URGENT
    return Finding(f"{under}, the state {does}.", detail, "regimes", adverse, priority)


def _attractor(found: Attractor) -> Finding:
    under = f"The constant input is {found.no_input.name}."
    if found.visited < FEWEST_STATES:
        headline = "The inputs are too few to tell whether there is a line attractor."
        detail = f"They have {plural(found.visited, 'step')}, and it takes {FEWEST_STATES}."
        return Finding(headline, detail, "attractor", True, URGENT)
    if not found.dimension:
        return Finding("Found no line attractor.", under, "attractor", priority=30)
    if found.ring is not None:
        detail = f"{under} The states that it settles to form a closed loop, and barely move on it."
        return Finding("The network has a ring attractor.", detail, "attractor", priority=60)
    headline, noun = {
        "line": ("The network integrates along a line attractor.", "line"),
        "plane": ("The network integrates on a plane attractor.", "plane"),
    }.get(found.shape or "") or (
        f"The network integrates on a slow manifold of {found.dimension} dimensions.",
        "manifold",
    )
    decay = "does not decay"
    if found.timescale is not None:
        decay = f"has a timescale of about {steps(found.timescale)} steps"
    detail = (
        f"{under} On the {noun}, the {found.logit.noun} runs from {found.logits[0]:.3g} to "
        f"{found.logits[-1]:.3g}, and at a typical point the slowest mode {decay}."
    )
    if found.slow_modes > found.dimension:
        count = "In all," if found.moduli.shape[1] == len(found.anchor) else "At least"
        detail += (
            f" {count} {found.slow_modes:,} of the {len(found.anchor):,} modes are slow; the "
            "others have little effect on the outputs."
        )
    return Finding(headline, detail, "attractor", priority=60)


def _shapes(shapes: Mapping[str, str]) -> Iterator[Finding]:
    for shape in dict.fromkeys(shapes.values()):
        under = " and ".join(quoted_token(name) for name, it in shapes.items() if it == shape)
        noun = (
            "slow manifold of several dimensions" if shape == "manifold" else f"{shape} attractor"
        )
        yield Finding(f"Under {under}, the network has a {noun}.", "", "regimes", priority=70)


def _points_by_condition(found: Portrait) -> Finding:
    counts = [it.fixed_points.counts[Stability.STABLE] for it in found.flows]
    span = " to ".join(dict.fromkeys(f"{it:,}" for it in (min(counts), max(counts))))
    each = (
        f"{quoted_token(it.name)}: {_listed(it.fixed_points) or 'none'}. " for it in found.flows
    )
    headline = f"Found {span} stable fixed point{'s' * (span != '1')} under each condition."
    detail = f"{''.join(each)}There may be others."
    return Finding(headline, detail, "regimes", priority=65 if max(counts) > 1 else 30)


def _listed(found: FixedPoints) -> str:
    kinds = found.counts
    names = {kind: f"{count:,} {kind.value}" for kind, count in kinds.items()}
    names[Stability.SADDLE] = plural(kinds[Stability.SADDLE], "saddle")
    return ", ".join(names[kind] for kind in Stability if kinds[kind])


def _sweep(found: Sweep) -> Finding:
    def counts(stop: Stop) -> str:
        if stop.continuum:
            return "a continuum of points"
        return f"{len(stop.stable)} stable and {len(stop.unstable)} unstable"

    way = f"From {quoted_token(found.start)} to {quoted_token(found.end)}"
    missed = f"Searched at {len(found.stops)} inputs on the line. A search can miss points."
    if all(it.marginal for it in found.stops) and not found.changes:
        headline = f"{way}, some fixed points are marginal throughout, so they were not counted."
        return Finding(headline, missed, "regimes")
    if not (changes := found.changes):
        headline = f"{way}, no change was found in the fixed points' number or stability."
        return Finding(headline, missed, "regimes", priority=40)
    listed = (
        f"Between {one.fraction:.0%} and {other.fraction:.0%} of the way, they go from "
        f"{counts(one)} to {counts(other)}. "
        for one, other in changes[:3]
    )
    headline = f"{way}, the fixed points found change in {plural(len(changes), 'place')}."
    return Finding(headline, "".join(listed) + missed, "regimes", priority=62)


def _fixed_points(found: FixedPoints, priority: int) -> Finding:
    headline = f"Found {plural(len(found.fixed), 'fixed point')}: {_listed(found)}."
    if not found.fixed:
        headline = "Found no exact fixed point."
        if found.unfinished:
            headline = "The search for fixed points stopped before it found one."
    slow = sum(point.verdict is Verdict.SLOW for point in found.points)
    failed = sum(point.starts for point in found.points if point.verdict is Verdict.FAILED)
    detail = _timescales(found) + (
        f"The search from {plural(found.starts, 'start')} also ended at "
        f"{plural(slow, 'slow point')}, and failed from {failed:,}. There may be others."
    )
    if found.unfinished:
        detail += f" A limit cut {found.unfinished:,} of the searches short."
    return Finding(headline, detail, "fixed-points", priority=priority if found.fixed else 0)


def _timescales(found: FixedPoints) -> str:
    """Those of the stable points or, without any, of the slowest point found."""
    slowest = found.points[0]
    stable = [it.timescale for it in found.fixed if it.stability is Stability.STABLE]
    if times := sorted(time for time in stable if time is not None):
        span = " to ".join(dict.fromkeys(map(steps, (times[0], times[-1]))))
        span = span if slowest.modes.complete else f"about {span}"
        where = "each stable one" if times[1:] else "the stable one"
        return f"The slowest mode at {where} has a timescale of {span} steps. "
    decaying = [float(time) for time in slowest.modes.timescales if 0 <= time < math.inf]
    if slowest.verdict is Verdict.FAILED or not decaying or not slowest.modes.complete:
        return ""
    return (
        f"At the slowest point {len(decaying):,} of {len(slowest.state):,} modes decay, with "
        f"timescales of up to {steps(max(decaying))} steps. "
    )


def _modifiers(result: Dynamics, ranking: Ranking, priority: int) -> Iterator[Finding]:
    strong = ranking.gains[: ranking.strong]
    if not len(strong):
        headline = f"No strong modifier is among the {plural(len(ranking.words), 'word')} tested."
        detail = "None changes the next word's effect by a tenth, and by more than chance would."
        yield Finding(headline, detail, "modifiers", priority=min(priority, 50))
    scopes = {it.word: f", and a scope of {scope(it.scope)}" for it in result.modifiers}
    for kind, sign in (("negator", -1), ("intensifier", 1)):
        if rows := np.flatnonzero(strong * sign > 0)[:_NAMED].tolist():
            named, first = [quoted_token(ranking.words[row]) for row in rows], rows[0]
            yield Finding(
                f"The strongest {kind}{'s are' if rows[1:] else ' is'} {', '.join(named)}.",
                f"Of {plural(len(ranking.words), 'word')} tested, {named[0]} has a gain of "
                f"{signed(strong[first])}{scopes.get(ranking.words[first], '')}. The mean effect "
                f"of a probe word is {np.abs(ranking.probe_effects).mean():.2f}.",
                "modifiers",
                priority=priority,
            )


def _subspace(found: Subspace) -> Finding:
    size = plural(len(found.components), "dimension")
    headline = f"A subspace of {size} holds {found.explained:.0%} of the modifiers' deflections."
    if len(found.components) == len(found.removals):  # Then it holds them all by construction.
        headline = f"The modifier subspace has {size}, one for each strong modifier."
    detail = ""
    if removals := [it for it in found.removals if it.gain]:
        left = median(abs(it.removed / it.gain) for it in removals)
        kept = median(abs(it.control / it.gain) for it in removals)
        detail = (
            f"With it projected out, the median modifier keeps {left:.0%} of its gain; with a "
            f"random subspace of the same size, {kept:.0%}."
        )
    return Finding(headline, detail, "subspace")


def _edges(result: Dynamics, ranking: Ranking) -> Iterator[Finding]:
    if result.beginning is not None:
        factor = 1 + result.beginning.gain / float(np.abs(ranking.probe_effects).mean())
        headline = f"A first word has {factor:.2f} times the effect that it has at the anchor."
        yield Finding(headline, "That is the mean over the probe words.", "edges")
    if result.end is not None:
        kept = f"a word keeps {result.end.settled:z.0%} of its first effect"
        headline = f"After {PADS} steps of no input, {kept}."
        yield Finding(headline, "That is the median over the probe words.", "edges")


def _shuffling(test: Perturbation) -> Finding:
    outcome, on = test.outcome, f"On {plural(test.inputs, 'input')}"
    on += ", with a 95% interval." if test.inputs > 1 else "."
    if test.baseline and outcome.accuracy and outcome.accuracy_change:
        return Finding(
            f"Shuffling each input takes the accuracy from {percent(test.baseline.value)} to "
            f"{percent(outcome.accuracy.value)}.",
            f"That is a change of {outcome.accuracy_change.text(100, '+.1f')} points. {on}",
            "perturbations",
        )
    what = f"moves an output by {outcome.shift.text()} on average"
    if outcome.changed is not None:
        what = f"changes {outcome.changed.text(1, '.1%')} of the answers"
    return Finding(f"Shuffling each input {what}.", on, "perturbations")
