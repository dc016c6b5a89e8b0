"""The report of an explanation: its findings and links, then each analysis's own report."""

from dataclasses import replace

from nerode.report import (
    Block,
    Chart,
    Column,
    Columns,
    Finding,
    Html,
    Report,
    Section,
    Table,
    report_of,
)
from nerode.workflows.explanation.result import Explanation
from nerode.workflows.explanation.steps import all_steps
from nerode.workflows.explanation.view.steps import step_view

_MOST_BYTES = 4_000_000  # With the links' own figures, this keeps the page under 5 MB.
_TAG_BYTES = 24  # Around a table's cell.


def report(result: Explanation) -> Report:
    """Returns the whole report."""
    titles = {it.name: it.name for it in result.ran} | {it.name: it.name for it in result.skipped}
    titles |= {step.name: step.title for step in all_steps()}
    found = result._found()
    parts, main = _parts(result, titles), []
    for name in parts:
        view = step_view(name)
        if view.main_section and view.leads(found[name], found):
            main.append(_taken_out(parts, name, view.main_section))
    links = {name: step_view(name).blocks(it, found) for name, it in found.items()}
    skipped = Table(
        "skipped", ["skipped", "why"], [(titles[one.name], one.why) for one in result.skipped]
    )
    times = [(titles[one.name], one.seconds) for one in result.ran]
    ran = Table("times", ["ran", Column("seconds", "{:.1f}".format)], times)
    sections = [
        *main,
        *(Section(name, titles[name], blocks) for name, blocks in links.items() if blocks),
        Section("skipped", "What was run and skipped", [Columns([skipped, ran])], timings=True),
    ]
    shown = {section.id for section in sections if section} | {
        f"{name}-{section.id}"
        for name, part in parts.items()
        for section in filter(None, part.sections)
    }
    return Report(
        "Explanation",
        "What the network learned",
        [_pointed(finding, shown) for finding in result.findings],
        sections,
        subtitle=result.description,
        parts=parts,
        terminal=[
            f"{titles[one.name]} failed. {one.why}"
            for one in result.skipped
            if one.cause == "failed"
        ],
    )


def _parts(result: Explanation, titles: dict[str, str]) -> dict[str, Report]:
    found, parts, room = result._found(), {}, _MOST_BYTES
    shown = [name for name in result.analyses if step_view(name).has_report(found[name], found)]
    for name in sorted(shown, key=lambda name: not step_view(name).leads(found[name], found)):
        part = report_of(found[name], titles[name])
        alone = f"Under its own command: {part.remedy}" if part.remedy else None
        part = replace(part, assumptions=(), remedy=alone)
        if (size := sum(_bytes(block) for _, block in part.blocks())) > room:
            why = "Its figures would take this page past 5 MB. Its own command draws them."
            findings = [replace(finding, evidence=None) for finding in part.findings]
            part, size = replace(part, findings=findings, sections=(), subtitle=why), 0
        parts[name], room = part, room - size
    return parts


def _bytes(block: Block) -> int:
    """Estimates what a block adds to the page. Prose is too little to count."""
    if isinstance(block, Chart):  # It keeps its drawing for the page.
        return len(block.svg())
    if isinstance(block, Table):
        return sum(len(str(cell).encode()) + _TAG_BYTES for row in block.rows for cell in row)
    return len(block.markup.encode()) if isinstance(block, Html) else 0


def _taken_out(parts: dict[str, Report], name: str, section_id: str) -> Section | None:
    """Moves a section of a part up, under the id that links to it have."""
    sections = [*filter(None, parts[name].sections)]
    for section in sections:
        if section.id == section_id:
            parts[name] = replace(
                parts[name], sections=[it for it in sections if it is not section]
            )
            return replace(section, id=f"{name}-{section_id}")
    return None


def _pointed(finding: Finding, shown: set[str]) -> Finding:
    """Links to the whole part where its section is not on the page."""
    if finding.evidence is None or finding.evidence in shown:
        return finding
    return replace(finding, evidence=finding.evidence.partition("-")[0])
