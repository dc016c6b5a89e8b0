"""How each step's result appears in an explanation, given what the other steps found.

An analysis ranks its own findings, and knows no other analysis. So every rule that weighs one
against another is here, and an analysis that no rule names gets the defaults.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from nerode.base import Result
from nerode.dynamics import Dynamics
from nerode.extraction import Extraction
from nerode.report import Block, Finding, report_of
from nerode.workflows.explanation.drift import Drift
from nerode.workflows.explanation.state_map import StateMap
from nerode.workflows.explanation.state_neurons import StateNeurons
from nerode.workflows.explanation.steps import Found
from nerode.workflows.explanation.view import dependencies, links

BACKGROUND = 30
"""At this priority a finding is true of the architecture, whatever it learned."""


def _own_findings(result: Result, found: Found) -> list[Finding]:
    return [finding for finding in report_of(result).findings if finding.priority > 0]


@dataclass(frozen=True)
class StepView:
    """The defaults suit any analysis. Each function takes the step's result, and all results.

    Attributes:
        findings: Those that the explanation may open with.
        blocks: A link's section.
        has_report: Whether an analysis's own report follows the links.
        leads: Whether that report comes before the others.
        main_section: The id of the section that then moves to the top of the page.
    """

    findings: Callable[[Any, Found], Iterable[Finding]] = _own_findings
    blocks: Callable[[Any, Found], list[Block]] = lambda result, found: []
    has_report: Callable[[Any, Found], bool] = lambda result, found: True
    leads: Callable[[Any, Found], bool] = lambda result, found: False
    main_section: str | None = None


def step_view(name: str) -> StepView:
    """Returns the view of any step."""
    return _VIEWS.get(name, StepView())


def _automaton_leads(found: Found) -> bool:
    """For a model of text, its predictions say more."""
    return "extraction" in found and (
        "attribution" not in found or found["extraction"].automaton.kind == "dfa"
    )


def _extraction_findings(extraction: Extraction, found: Found) -> list[Finding]:
    own = _own_findings(extraction, found)
    if not _automaton_leads(found) and any(it.adverse for it in own):
        return []  # That no automaton describes a model of text is no fault of the model.
    if extraction.against is None and found.keys() & {"attribution", "dependencies"}:
        # With no language to judge by, what the predictions rest on says more than these.
        last = BACKGROUND + 1
        return [replace(it, priority=min(it.priority, last)) if it.adverse else it for it in own]
    return own


def _fitted_counter(extraction: Extraction, found: Found) -> bool:
    """Where no machine fits, the result is a DFA that would repeat the extraction's."""
    return extraction.automaton.kind == "counter"


def _counter_findings(extraction: Extraction, found: Found) -> list[Finding]:
    """The extraction has said all else."""
    own = _own_findings(extraction, found) if _fitted_counter(extraction, found) else []
    return [it for it in own if it.evidence in ("automaton", "fidelity")][:1]


def _dynamics_findings(dynamics: Dynamics, found: Found) -> list[Finding]:
    own = _own_findings(dynamics, found)
    return [it for it in own if it.evidence != "modifiers" or dynamics.of_text_rater]


def _drift_findings(drift: Drift, found: Found) -> list[Finding]:
    """The cause of a departure comes after the finding that there is one."""
    cause = links.drift_finding(drift, found["extraction"])
    own = _extraction_findings(found["extraction"], found)
    ranks = [it.priority for it in own if it.evidence in ("departures", "errors")]
    return [replace(cause, priority=min(cause.priority, *ranks))] if ranks else []


def _counts(found: Found) -> bool:
    """A finite automaton only approximates a counter, so the places of its states say little."""
    return "capacity" in found and found["capacity"].counting is not None


def _state_map_findings(state_map: StateMap, found: Found) -> list[Finding]:
    return [] if _counts(found) else [links.state_map_finding(state_map)]


def _state_neurons_findings(neurons: tuple[StateNeurons, ...], found: Found) -> list[Finding]:
    return [] if _counts(found) else [links.state_neurons_finding(neurons)]


_VIEWS = {
    "extraction": StepView(
        _extraction_findings,
        leads=lambda _, found: _automaton_leads(found),
        main_section="automaton",
    ),
    "counter": StepView(_counter_findings, has_report=_fitted_counter),
    "attribution": StepView(leads=lambda _, found: not _automaton_leads(found)),
    "dynamics": StepView(_dynamics_findings),
    "dependencies": StepView(
        lambda it, _: dependencies.findings(it), lambda it, _: dependencies.blocks(it)
    ),
    "drift": StepView(
        _drift_findings,
        lambda it, found: links.drift_blocks(it, found["extraction"].automaton),
    ),
    "state_map": StepView(
        _state_map_findings,
        lambda it, found: links.state_map_blocks(it, found["extraction"].automaton),
    ),
    "state_neurons": StepView(
        _state_neurons_findings, lambda it, _: links.state_neurons_blocks(it)
    ),
    "modifier_neurons": StepView(
        lambda it, _: [links.modifier_neurons_finding(it)],
        lambda it, _: links.modifier_neurons_blocks(it),
    ),
}
