"""Renders a report as one HTML file, which holds all that it needs and may fetch nothing."""

import base64
import hashlib
from dataclasses import asdict, is_dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from nerode.automata import DFA
from nerode.base import Displayable, InputError, Result, Settings, percent, plural, view_of, visible
from nerode.report.blocks import URGENT, Html, Report

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
_NOTEBOOK_FRAME = Markup(
    '<iframe title="nerode report" sandbox="allow-scripts" srcdoc="{page}" style="width:100%;'
    'height:{height}px;border:1px solid #d5dbe2;border-radius:6px;resize:vertical"></iframe>'
)


def report_of(shown: object, title: str | None = None) -> Report:
    """Returns the report of a result or an automaton, with the caveats that every result has."""
    if not isinstance(shown, Displayable):
        raise InputError(
            f"There is no report for a {type(shown).__name__}. Pass an automaton, or the result of "
            "an analysis such as nerode.extract."
        )
    report: Report = view_of(shown)
    report = replace(report, title=title or report.title)
    if not isinstance(shown, Result):
        return report
    settings: Any = shown.settings
    if isinstance(settings, Settings):
        settings = settings.recorded()
    return replace(
        report,
        subtitle=" ".join(filter(None, [report.subtitle, shown.reading])) or None,
        # People quote the first line, so an error or a lack of evidence comes first.
        findings=sorted(report.findings, key=lambda finding: finding.priority < URGENT),
        unchecked=shown.unchecked,
        warnings=shown.warnings,
        assumptions=shown.assumptions,
        notes=shown.notes,
        remedy=shown.remedy,
        settings=asdict(settings) if is_dataclass(type(settings)) else settings,
        versions=shown.versions,
    )


def render(report: Report, *, framed: bool = False) -> str:
    """Returns the whole page. Its policy lets no script run but those of its blocks.

    `framed` makes it fit to be the `srcdoc` of a frame.
    """
    custom = [block for _, block in report.blocks() if isinstance(block, Html)]
    scripts = [Markup(it) for it in dict.fromkeys(block.script for block in custom) if it]
    styles, policy = dict.fromkeys(block.style for block in custom), _POLICY
    if scripts:
        digests = (base64.b64encode(hashlib.sha256(code.encode()).digest()) for code in scripts)
        policy += "; script-src " + " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return fill(
        "nerode.report.templates",
        "report.html",
        report=report,
        framed=framed,
        policy=policy,
        style=Markup("".join([asset("nerode.report.templates", "style.css"), *styles])),
        scripts=scripts,
    )


def notebook_html(shown: object) -> str:
    """Returns a result's page in a frame, so that its style and script stay its own."""
    page = str(render(report_of(shown), framed=True))
    return str(_NOTEBOOK_FRAME.format(page=page, height=520 if isinstance(shown, DFA) else 720))


def asset(package: str, name: str) -> str:
    """Reads a template, style sheet or script that lies in a package."""
    return (files(package) / name).read_text(encoding="utf-8")


def fill(package: str, template: str, **variables: object) -> Markup:
    """Renders a Jinja template that lies in a package. Text is escaped unless it is `Markup`."""
    return Markup(_template(package, template).render(**variables))


@cache
def _template(package: str, name: str) -> Any:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        percent=percent, plural=plural, visible=visible, kind=lambda it: type(it).__name__
    )
    return environment.from_string(asset(package, name))
