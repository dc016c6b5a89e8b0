"""The report of an extracted probabilistic DFA."""

from nerode.extraction._pdfa._result import PDFAExtraction
from nerode.extraction._result import Score
from nerode.report._machine_extraction import render
from nerode.report._page import Page
from nerode.report._pdfa_findings import findings
from nerode.report._wording import percent

__all__ = ["findings", "page"]


def page(result: PDFAExtraction, title: str | None) -> Page:
    """Returns the whole report."""
    return render(
        result,
        title,
        findings(result),
        "pdfa.html",
        top_symbol=list(map(_cells, result.top_symbol)),
        within_tolerance=list(map(_cells, result.within_tolerance)),
    )


def _cells(score: Score) -> tuple[str, ...]:
    baseline = "" if score.baseline is None else percent(score.baseline)
    return score.inputs, percent(score.automaton), baseline
