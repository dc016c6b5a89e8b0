"""What theory says of a cell and a language, and the eigenvalues that were measured."""

import math
from collections.abc import Iterator

from nerode.base import label, percent, plural
from nerode.capacity.result import Capacity, Horizon, Tracking
from nerode.capacity.theory.monoid import Monoid
from nerode.report import Column, Finding, Section, Table, quoted

_KINDS = {
    "star_free": "is star-free: no repeated word takes its DFA round a cycle",
    "parity": "needs parity, and no longer cycle",
    "cycle": "needs a cycle of more than two states, and holds only solvable groups",
    "not_solvable": "holds a group that is not solvable",
}


def tracking_findings(result: Capacity) -> Iterator[Finding]:
    """States the verdict, the language's algebra and the range of the eigenvalues."""
    if tracking := result.tracking:
        name = label(tracking.language, 200)
        yield _verdict(tracking, name, trained=result.alphabet is not None)
        if tracking.monoid:
            yield _monoid(tracking.monoid, name)
    if (horizon := result.horizon) and (drift := _drift(horizon, result)):
        yield drift
    if spectra := result.spectra:
        low, high = min(it.lowest for it in spectra), max(it.highest for it in spectra)
        turns = any(it.complex for it in spectra)
        said = "are complex in part, with real parts" if turns else "are real, and run"
        yield Finding(
            f"On random strings, its transitions' eigenvalues {said} from {low:.3f} to {high:.3f}.",
            "To follow a cycle at every length, it needs negative or complex eigenvalues of "
            "modulus 1. Below 1, what they hold fades with length.",
            "tracking",
            priority=40,
        )


def tracking_section(result: Capacity) -> Section | None:
    """Lists the language's cycles and each layer's eigenvalues."""
    tables = []
    if (tracking := result.tracking) and tracking.monoid and tracking.monoid.cycles:
        rows = [(it.length, quoted(it.word, tracking.alphabet)) for it in tracking.monoid.cycles]
        title = "Cycles that a repeated word makes in the minimal DFA"
        tables.append(Table("cycles", ["states", "shortest word"], rows, title=title))
    if result.spectra:
        ranges = ("lowest real part", "highest real part", "largest modulus")
        columns: list[str | Column] = [
            "layer",
            *(Column(it, "{:.4f}".format) for it in ranges),
            *(Column(it, percent) for it in ("negative", "complex")),
        ]
        values = [tuple(vars(it).values()) for it in result.spectra]
        tables.append(Table("eigenvalues", columns, values, title="Eigenvalues on random strings"))
    return Section("tracking", "State tracking", tables) if tables else None


def _verdict(tracking: Tracking, name: str, trained: bool) -> Finding:
    verdict, cell = tracking.verdict, tracking.cell
    headline = {
        True: f"Some {cell} network recognizes {name} at every length.",
        False: f"No {cell} network of this kind recognizes {name} at every length.",
        None: f"No theorem here decides whether the {cell} can recognize {name}.",
    }[verdict.possible]
    if verdict.possible is False and verdict.change:
        headline += f" Train with {verdict.change}."
    detail = [verdict.reason]
    if cycle := verdict.cycle:
        word = quoted(cycle.word, tracking.alphabet)
        detail.append(f"Repeating {word} takes the language's DFA round {cycle.length} states.")
    if verdict.kind:
        detail.append(f"This is a {verdict.kind}; source: {verdict.source}.")
        detail.append(f"It assumes: {'; '.join(verdict.assumptions)}.")
    if verdict.possible is None and verdict.change:
        detail.append(f"A construction exists with {verdict.change}.")
    if verdict.possible and trained:
        detail.append("It says nothing of this network's size or weights.")
    ruled_out = verdict.possible is False
    priority = 95 if ruled_out or not trained else 25
    return Finding(headline, " ".join(detail), adverse=ruled_out and trained, priority=priority)


def _drift(horizon: Horizon, result: Capacity) -> Finding | None:
    """Sets the prediction beside the errors. A network that is wrong early needs none."""
    shortest = result.against.first_error_length if result.against else None
    method = (
        f"The states of {plural(horizon.patterns, 'repeating string')} up to length {horizon.seen} "
        "were extrapolated. Other strings can fail sooner."
    )
    if horizon.predicted is None:
        if horizon.observed or not result.against:
            return None
        headline = f"Drift predicts no failure up to length {horizon.longest:,}"
        headline += f", which an error of length {shortest:,} refutes." if shortest else "."
        return Finding(headline, method, priority=15)
    prefix, loop = (quoted(it, result.alphabet or ()) for it in (horizon.prefix, horizon.loop))
    string = f"{prefix} and then repeats of {loop}" if horizon.prefix else f"repeats of {loop}"
    verdict = "confirms" if horizon.agrees_with(horizon.observed) else "refutes"
    outcome = f"it is right up to length {horizon.tested:,}"
    if horizon.observed:
        outcome = f"it is first wrong at length {horizon.observed:,}"
    if shortest and shortest < (horizon.observed or math.inf):
        method += f" The search found an error of length {shortest:,}."
    headline = (
        f"Drift predicts a failure near length {horizon.predicted:,}, on {string}. "
        f"A test {verdict} that: {outcome}."
    )
    wrong = horizon.observed is not None
    return Finding(headline, method, adverse=wrong, priority=70 if wrong else 15)


def _monoid(monoid: Monoid, name: str) -> Finding:
    states = f"Its minimal DFA has {plural(monoid.states, 'state')}."
    if monoid.kind is None:
        headline = f"The syntactic monoid of {name} is too large to list."
        detail = f"{states} Only the {monoid.size:,} elements with the shortest words were checked."
        return Finding(headline, detail, priority=20)
    detail = f"{states} Its syntactic monoid has {plural(monoid.size, 'element')}."
    return Finding(f"The language {name} {_KINDS[monoid.kind]}.", detail, priority=20)
