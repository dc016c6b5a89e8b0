"""A command's MODEL, which for `inspect` and `predict` may also be an automaton file."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from nerode.cli.shared import stderr
from nerode.models import ModelOptions

if TYPE_CHECKING:
    from nerode.automata import Machine
    from nerode.core import Scorer

MODEL = typer.Argument(
    metavar="MODEL",
    help="A folder written by train, a checkpoint, an ONNX or Keras file, or file.py:name.",
    show_default=False,
)
ModelArgument = Annotated[str, MODEL]


def open_model(path: str, options: ModelOptions) -> "Scorer":
    """Opens a MODEL. What the user's file prints does not mix with a result."""
    from nerode.models import open_models, runnable

    with redirect_stdout(sys.stderr):
        return runnable(open_models([path], options)[0])


def automaton_at(path: str, options: ModelOptions) -> "Machine | None":
    """Opens MODEL, without importing torch, if it names an automaton's file."""
    from nerode.training import open_automaton

    automaton, notes = open_automaton(path, options)
    print_assumptions(notes)
    return automaton


def print_assumptions(assumptions: Sequence[str]) -> None:
    """States on standard error what was assumed about a model."""
    if assumptions:
        stderr.print("Assumed:", *assumptions, sep="\n  ")
