"""`nerode evaluate`: a model's score on a language or a file, by length and by class."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from nerode.cli._file_options import with_corpus_options
from nerode.cli._model_options import (
    ModelArgument,
    ModelOptions,
    open_automaton,
    open_model,
    with_model_options,
)
from nerode.cli._out_folder import claimed_folder
from nerode.cli._shared import (
    Json,
    Out,
    Overwrite,
    Seed,
    print_json,
    stderr,
    stdout,
)
from nerode.data._corpus import FileOptions
from nerode.storage._files import REPORT_FILE, RESULT_FILE

_MOST_CLASSES = 20

Task = Annotated[
    str,
    typer.Argument(
        metavar="TASK|FILE",
        help="A language (a name such as tomita3, an automaton file or re:PATTERN), or a corpus.",
        show_default=False,
    ),
]
MaxLength = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="For a language: the longest string. Default: four times training's."
    ),
]
Examples = Annotated[
    int | None, typer.Option(metavar="N", help="For a language: strings at each length.")
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES", help="The file's label for each output, if the model does not record them."
    ),
]


@with_model_options
@with_corpus_options
def evaluate(
    model: ModelArgument,
    task: Task,
    options: ModelOptions,
    reading: FileOptions,
    max_length: MaxLength = None,
    examples: Examples = None,
    labels: Labels = None,
    out: Out = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a model on a language or a labelled file, by length and by class.

    Writes result.json and report.html. MODEL may also be an automaton file.
    """
    from nerode.cli._scores_output import print_findings, print_notes, print_table
    from nerode.report._evaluation_findings import class_table, data_name, findings, length_table
    from nerode.report._pages import write
    from nerode.training import evaluate as score

    opened = open_automaton(model, options) or open_model(model, options)
    claim = claimed_folder(out, "evaluate", (RESULT_FILE, REPORT_FILE), overwrite=overwrite)
    # What the user's model prints must not mix with the result.
    with claim as folder, redirect_stdout(sys.stderr):
        result = score(
            opened,
            task,
            max_length=max_length,
            examples=examples,
            seed=seed,
            labels=None if labels is None else [name.strip() for name in labels.split(",")],
            file_options=reading,
        )
        result.save(folder, overwrite=True)
        title = f"{Path(model).name or model} on {data_name(result.data)}"
        write(result, folder / REPORT_FILE, title=title, overwrite=True)
    print_notes(result.notes)
    console = stderr if as_json else stdout
    if as_json:
        print_json(result.to_dict())
    else:
        print_table(length_table(result), console)
        print_table(class_table(result, _MOST_CLASSES), console)
    print_findings(findings(result), console)
    console.print(f"\nReport: {folder / REPORT_FILE}")
