"""`nerode predict`: a model's answer for each line of a file."""

import json as json_module
import sys
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from nerode.cli._model_options import (
    ModelArgument,
    ModelOptions,
    open_machine,
    open_model,
    with_model_options,
)
from nerode.cli._shared import Json, stderr

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="One input a line; a blank line is the empty string, and - is standard input. "
        "For real values, a .npy file.",
        show_default=False,
    ),
]


@with_model_options
def predict(model: ModelArgument, file: File, options: ModelOptions, json: Json = False) -> None:
    """Print the label and logits of each input in FILE. MODEL may be an automaton file."""
    predictor, assumptions = None, []
    if automaton := open_machine(model, options):
        from nerode.cli._predict_automaton import walks

        predictions = walks(automaton, file, options.tokenizer)
    else:
        from nerode.cli._predictors import Predictor

        opened = open_model(model, options)
        predictor, assumptions = Predictor(opened), list(opened.assumptions)
        predictions = predictor.predictions(file)
    # Held on disk until the last input has passed, so that an error leaves no half result.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as held:
        with redirect_stdout(sys.stderr):
            for index, prediction in enumerate(predictions):
                separator = ",\n  " if index else "\n  "
                held.write(separator + json_module.dumps(prediction) if json else _row(prediction))
        rate = predictor and predictor.unknown_rate
        if rate is not None:
            stderr.print(f"{rate:.1%} of the tokens were unknown.")
        held.seek(0)
        if json:
            about = json_module.dumps({"unknown_rate": rate, "assumptions": assumptions})
            sys.stdout.write(about.removesuffix("}") + ',\n "predictions": [')
        sys.stdout.writelines(held)
        sys.stdout.write("\n]}\n" if json else "")


def _row(prediction: Mapping[str, Any]) -> str:
    """Writes the label, then a tab and the logits. Answers for each step have tabs between."""
    label, logits = prediction["label"], prediction["logits"]
    if "steps" in prediction:
        return "\t".join(map(_numbers, prediction["steps"])) + "\n"
    if label is None:
        return _numbers(logits) + "\n"
    if isinstance(label, list):
        return "\t".join(map(_printable, label)) + "\n"
    return _printable(label) + ("" if logits is None else f"\t{_numbers(logits)}") + "\n"


def _numbers(values: list[float]) -> str:
    return " ".join(f"{value:.6g}" for value in values)


def _printable(label: object) -> str:
    return text if (text := str(label)).isprintable() else repr(text)
