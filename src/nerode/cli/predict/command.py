"""`nerode predict`: a model's answer for each line of a file."""

import json as json_module
import sys
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nerode.base import json_values, option, sharing_cores
from nerode.cli.opening import ModelArgument, automaton_at, open_model, print_assumptions
from nerode.cli.options import with_settings
from nerode.cli.shared import Json, stderr
from nerode.data import FileOptions
from nerode.models import ModelOptions
from nerode.training import DecodingSettings

if TYPE_CHECKING:
    from nerode.cli.predict.model import FilePredictor
    from nerode.core import Scorer

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="One input a line; a blank line is the empty string, and - is standard input. "
        "Or a table such as a .csv or .tsv, labeled or not. For real values, also a .npy or .npz.",
        show_default=False,
    ),
]


class PredictSettings(DecodingSettings):
    """The options of `predict` for a transducer."""

    max_output: int | None = option(
        None,
        "For a transducer: the most symbols to write. Default: grows with the input.",
        "N",
        ge=1,
    )


@with_settings
def predict(
    model: ModelArgument,
    file: File,
    options: ModelOptions,
    reading: FileOptions,
    settings: PredictSettings,
    json: Json = False,
) -> None:
    """Print the label and logits, or a transducer's output, for each input in FILE.

    MODEL may be an automaton file.
    """
    from nerode.data import InputFile

    reading.refuse("predict, which reads no targets", "targets")
    predictor, assumptions, inputs = None, [], InputFile(file, reading, _note)
    if automaton := automaton_at(model, options):
        from nerode.cli.predict.automaton import walks

        settings.refuse("an automaton", "beam", "max_output")
        predictions = walks(automaton, inputs, options.tokenizer)
    else:
        from nerode.training import options_for

        opened = open_model(model, options)
        inputs = InputFile(file, options_for(opened, file, reading), _note)
        print_assumptions(opened.assumptions)
        predictor, assumptions = _predictor(opened, settings), list(opened.assumptions)
        predictions = predictor.predictions(inputs)
    # Held on disk until the last input has passed, so that an error leaves no half result.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as held:
        with redirect_stdout(sys.stderr), sharing_cores() if predictor else nullcontext():
            for index, prediction in enumerate(predictions):
                separator = ",\n  " if index else "\n  "
                held.write(separator + _json_row(prediction) if json else _row(prediction))
        rate = None
        if predictor and (unknown := predictor.unknown):
            rate = unknown.rate
            stderr.print(unknown.note())
        held.seek(0)
        if json:
            about = json_module.dumps({"unknown_rate": rate, "assumptions": assumptions})
            sys.stdout.write(about.removesuffix("}") + ',\n "predictions": [')
        sys.stdout.writelines(held)
        sys.stdout.write("\n]}\n" if json else "")


def _note(text: str) -> None:
    from nerode.base import visible

    stderr.print(visible(text), style="dim")


def _predictor(model: "Scorer", settings: PredictSettings) -> "FilePredictor":
    from nerode.cli.predict.model import FilePredictor
    from nerode.cli.predict.transducer import TransducerPredictor
    from nerode.core import Transducer

    if isinstance(model, Transducer):
        return TransducerPredictor(model, settings.beam or 1, settings.max_output)
    settings.refuse("a model that is no transducer", "beam", "max_output")
    return FilePredictor(model)


def _json_row(prediction: Mapping[str, Any]) -> str:
    """Writes null for the logit of a class that is ruled out, as JSON has no minus infinity."""
    try:
        return json_module.dumps(prediction, allow_nan=False)
    except ValueError:
        return json_module.dumps(json_values(prediction))


def _row(prediction: Mapping[str, Any]) -> str:
    """Writes the label, then a tab and the logits. Answers for each step have tabs between."""
    if "output" in prediction:
        return _field(prediction["output"]) + "\n"
    label, logits = prediction["label"], prediction["logits"]
    if "steps" in prediction:
        return "\t".join(map(_numbers, prediction["steps"])) + "\n"
    if label is None:
        return _numbers(logits) + "\n"
    if isinstance(label, list):
        return "\t".join(map(_field, label)) + "\n"
    return _field(label) + ("" if logits is None else f"\t{_numbers(logits)}") + "\n"


def _numbers(values: list[float]) -> str:
    return " ".join(f"{value:.6g}" for value in values)


def _field(label: object) -> str:
    """Quotes a label that holds a tab or a newline. Unlike `visible`, a program can undo this."""
    return text if (text := str(label)).isprintable() else repr(text)
