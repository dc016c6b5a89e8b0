"""The command of an analysis, built from its record."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from nerode.base import (
    ANALYSES,
    REPORT_FILE,
    RESULT_FILE,
    Analysis,
    Context,
    InputError,
    Output,
    Result,
    RunSettings,
    claim,
    files_of,
    ignoring_interrupts,
)
from nerode.cli.opening import MODEL, print_assumptions
from nerode.cli.options import Command, with_settings
from nerode.cli.shared import DEFAULT_OUT, Json, Out, Overwrite
from nerode.cli.terminal import live_progress, print_result
from nerode.models import ModelOptions


def command_for(name: str) -> Command:
    """Returns the function that Typer runs for an analysis."""
    analysis = ANALYSES[name]
    arguments = _model_arguments(analysis)

    def command(
        *,
        settings: RunSettings,
        options: ModelOptions | None = None,
        out: Out = None,
        overwrite: Overwrite = False,
        as_json: Json = False,
        **given: Any,
    ) -> None:
        typed = [given[argument.name] for argument in arguments]
        paths = [path for it in typed if it for path in ([it] if isinstance(it, str) else it)]
        models = _open(analysis, paths, options or ModelOptions())
        title = (Path(paths[0]).name or paths[0]) if len(paths) == 1 else None
        with claim_for(name, out, overwrite) as output:
            result = run_and_report(name, models, settings, title, output, overwrite, as_json)
        raise typer.Exit(result.exit_status())

    own = dict(inspect.signature(command).parameters)
    groups = [own["settings"].replace(annotation=analysis.settings)]
    model_options = analysis.model_options or ModelOptions
    groups += [own["options"].replace(annotation=model_options)] * bool(arguments)
    shown = [*arguments, *groups, own["out"], own["overwrite"], own["as_json"]]
    vars(command).update(__signature__=inspect.Signature(shown))
    command.__name__, command.__doc__ = name, analysis.help
    return with_settings(command)


def claim_for(
    name: str, out: Path | None, overwrite: bool, stem: str | None = None
) -> AbstractContextManager[Output]:
    """Claims the folder for a result. Without `out`, a new one is named after `stem`."""
    classes = ANALYSES[name].result_classes()
    kinds = [kind.format().name for kind in classes]
    files = [RESULT_FILE, REPORT_FILE, *(file for kind in classes for file in files_of(kind))]
    folder = out or DEFAULT_OUT / (stem or name)
    return claim(folder, kinds, files, overwrite=overwrite, new=out is None)


def run_and_report(
    name: str,
    models: list[Any],
    settings: RunSettings,
    title: str | None,
    output: Output,
    overwrite: bool = False,
    as_json: bool = False,
) -> Result:
    """Runs an analysis with live progress, writes its folder, and prints its report."""
    analysis = ANALYSES[name]
    said: set[str] = set()
    with redirect_stdout(sys.stderr):  # What the user's model prints must not mix with the result.
        with live_progress() as show:

            def progress(event: object) -> None:
                show(event)
                if isinstance(event, str):
                    said.add(event)

            context = Context(progress=progress, folder=output.folder, overwrite=overwrite)
            result = analysis.run(models, settings, context)
        with ignoring_interrupts():
            from nerode.report import publish

            report, written = publish(result, output, title)
    report = replace(report, notes=[it for it in report.notes if it not in said])
    print_result(result, report, output.folder, written, as_json)
    return result


def _model_arguments(analysis: Analysis) -> list[inspect.Parameter]:
    many = analysis.models == "many"
    return [
        inspect.Parameter(
            f"model{place}",
            inspect.Parameter.KEYWORD_ONLY,
            default=None if analysis.optional_model else inspect.Parameter.empty,
            annotation=Annotated[(list[str] if many else str) | None, MODEL],
        )
        for place in range(1 if analysis.models == "many" else analysis.models)
    ]


def _open(analysis: Analysis, paths: Sequence[str], options: ModelOptions) -> list[Any]:
    """Opens each MODEL, and states on standard error what was assumed about it."""
    if not paths:
        if given := sorted(options.model_fields_set - {"encoding"}):
            raise InputError(f"{options.spelled(given[0])} needs a MODEL. Name one.")
        return []
    with redirect_stdout(sys.stderr):
        models = analysis.open(paths, options)
    for model in models:
        print_assumptions(model.assumptions)
    return models
