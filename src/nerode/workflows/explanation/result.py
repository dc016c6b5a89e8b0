"""One explanation of one network, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from nerode.base import (
    ANALYSES,
    RESULT_FILE,
    Format,
    Kind,
    Outcome,
    Result,
    format_name,
    read_json,
)
from nerode.dynamics import ModifierNeurons
from nerode.report import Finding
from nerode.workflows.explanation.dependencies import Dependencies
from nerode.workflows.explanation.drift import Drift
from nerode.workflows.explanation.state_map import StateMap
from nerode.workflows.explanation.state_neurons import StateNeurons
from nerode.workflows.explanation.steps import Found, all_steps


@dataclass(frozen=True)
class Ran:
    """An analysis, or a link between two, that gave a result."""

    name: str
    seconds: float


@dataclass(frozen=True)
class Skipped:
    """One that did not. `why` is a sentence or two."""

    name: str
    cause: Literal["does_not_apply", "time_limit", "failed", "interrupted"]
    why: str


@dataclass(frozen=True)
class Explanation(Result):
    """What every analysis that applies found in one network, and the links between them.

    Attributes:
        status: `complete`, `analysis_failed`, `test_failed`, or the limit that stopped a part.
        kind: What the model does.
        description: The model in a sentence.
        findings: The main results, in plain sentences.
        ran: What gave a result, in order.
        skipped: What did not, and why.
        state_map: The automaton's states among the hidden states, and each symbol's fixed points.
        state_neurons: The neurons that hold each of those states.
        drift: Why the network departs from the automaton.
        modifier_neurons: The neurons that span the modifier subspace.
        analyses: The whole result of each analysis that ran, such as `extraction` or `dynamics`.
            Each is stored in a folder of its name.
        dependencies: The tokens that the predictions at other positions depend on.
    """

    kind: Kind
    description: str
    findings: tuple[Finding, ...]
    ran: tuple[Ran, ...] = field(repr=False)
    skipped: tuple[Skipped, ...] = field(repr=False)
    state_map: StateMap | None = field(repr=False)
    state_neurons: tuple[StateNeurons, ...] = field(repr=False)
    drift: Drift | None = field(repr=False)
    modifier_neurons: ModifierNeurons | None = field(repr=False)
    seconds: float
    analyses: Annotated[Mapping[str, Any], Field(exclude=True)] = field(
        default_factory=dict, repr=False, compare=False
    )
    dependencies: Dependencies | None = field(default=None, repr=False)

    _view = "nerode.workflows.explanation.view.page:report"

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.explanation", 1, cls)

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        explanation = super().parse(fields, file)
        commands = {step.name: step.command for step in all_steps()}
        analyses = {
            one.name: _load(command, file.parent / one.name / RESULT_FILE)
            for one in explanation.ran
            if (command := commands.get(one.name))
        }
        return replace(explanation, analyses=analyses)

    def write_into(self, folder: Path) -> None:
        for name, result in self.analyses.items():
            result.write_into(folder / name)
        super().write_into(folder)

    def _found(self) -> Found:
        links = {step.name: vars(self)[step.name] for step in all_steps() if not step.command}
        return {**self.analyses, **{name: it for name, it in links.items() if it}}

    def outcome(self) -> Outcome:
        metrics = {
            f"{name}.{metric}": value
            for name, result in self.analyses.items()
            for metric, value in result.outcome().metrics.items()
        }
        if any(metrics.get(f"{name}.clock_limited") for name in self.analyses):
            metrics["clock_limited"] = True
        headlines = [finding.headline for finding in self.findings]
        return self._outcome(metrics, findings=headlines)


def _load(command: str, file: Path) -> Result:
    fields, classes = read_json(file), ANALYSES[command].result_classes()
    kind = next((it for it in classes if it.format().name == format_name(fields)), classes[0])
    return kind.parse(fields, file)
