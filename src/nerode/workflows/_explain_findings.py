"""The few sentences with which an explanation opens, picked from each analysis's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nerode.extraction._result import CounterExtraction, Extraction
from nerode.report import (
    _capacity_findings,
    _dynamics_findings,
    _evaluation_findings,
    _neurons_findings,
    _transduction_analysis_findings,
)
from nerode.report._machine_extraction import findings_of
from nerode.report._page import Finding
from nerode.report._wording import percent, plural
from nerode.workflows import _link_findings as links
from nerode.workflows._steps import Found
from nerode.workflows._subject import Kind

_DYNAMICS_SHOWN = {
    Kind.CLASSIFIER: ("attractor", "modifiers"),
    Kind.REAL_VALUED: ("attractor", "fixed-points"),
    Kind.REGRESSION: ("attractor", "fixed-points"),
    Kind.LANGUAGE_MODEL: ("fixed-points",),
    Kind.TRANSDUCER: ("fixed-points",),
}


def main_findings(kind: Kind, found: Found) -> Iterator[Finding]:
    """Yields what a reader should know first. Each links to a section of the page."""
    if result := found.get("transduction"):
        yield from _within("transduction", _transduction_analysis_findings.findings(result))
    if result := found.get("evaluation"):
        yield from _within("evaluation", _evaluation_findings.findings(result)[:1])
    counter = found.get("counter")
    if isinstance(counter, CounterExtraction):
        yield from _within("counter", findings_of(counter)[:1])
    if result := found.get("extraction"):
        yield from _within("extraction", _automaton(result))
    if drift := found.get("drift"):
        yield links.drift_finding(drift, found["extraction"].automaton.alphabet)
    if result := found.get("capacity"):
        shown = "counters" if kind is Kind.ACCEPTOR else "place"
        yield from _within("capacity", _about(_capacity_findings.findings(result), [shown]))
    if result := found.get("state_map"):
        yield links.state_map_finding(result)
    if result := found.get("state_neurons"):
        yield links.state_neurons_finding(result)
    if result := found.get("dynamics"):
        chosen = _about(_dynamics_findings.findings(result), _DYNAMICS_SHOWN[kind])
        if kind is Kind.TRANSDUCER:
            chosen = [replace(one, headline=f"Its encoder: {one.headline}") for one in chosen]
        yield from _within("dynamics", chosen)
    if result := found.get("modifier_neurons"):
        yield links.modifier_neurons_finding(result)
    if result := found.get("neurons"):
        yield from _within("neurons", _neurons_findings.findings(result)[:2])


def _automaton(result: Any) -> list[Finding]:
    fit, *others = findings_of(result)
    if not isinstance(result, Extraction):
        return [fit, *others[:1], *_about(others[1:], ("errors",))]
    if overall := result.fidelity.overall:
        size, share = plural(result.automaton.size, "state"), percent(overall.rate)
        headline = f"It follows an automaton of {size} on {share} of tested strings."
        fit = replace(fit, headline=headline, evidence="automaton")
    # All but the last, which is about the search.
    return [fit, *others[:-1]]


def _about(findings: Sequence[Finding], sections: Sequence[str]) -> list[Finding]:
    return [one for one in findings if one.evidence in sections]


def _within(name: str, findings: Sequence[Finding]) -> list[Finding]:
    return [replace(one, evidence=linked(name, one)) for one in findings]


def linked(name: str, finding: Finding) -> str:
    """Returns the id of a finding's evidence, once its analysis is part of the page."""
    return f"{name}-{finding.evidence}" if finding.evidence else name
