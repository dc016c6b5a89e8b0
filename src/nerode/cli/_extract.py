"""`nerode extract`: from a network to its automaton, its errors and a report."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nerode.cli._conclusion import title_of, uninterrupted, write_report
from nerode.cli._file_options import with_input_options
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
from nerode.storage._errors import InputError
from nerode.storage._files import FIGURES_FOLDER, REPORT_FILE, RESULT_FILE

if TYPE_CHECKING:
    from nerode.core._contracts import Scorer
    from nerode.extraction._result import Extraction, MachineExtraction

ERROR_FOUND = 1

_AUTOMATON_FILES = ("automaton.json", "automaton.dot", "automaton.att", "automaton.py")
EXTRACTION_FILES = (RESULT_FILE, REPORT_FILE, FIGURES_FOLDER, *_AUTOMATON_FILES)


def _count(help: str) -> Any:
    return typer.Option(min=1, metavar="N", help=help)


@with_model_options
@with_input_options
def extract(
    model: ModelArgument,
    options: ModelOptions,
    reading: FileOptions,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="dfa, moore, wfa or pdfa. Default: what suits the model's outputs."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="LANGUAGE",
            help="What it should accept: a name such as tomita3, an automaton file or re:PATTERN.",
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For a DFA: tolerant (default), counter, refinement, quantization, sampling, "
            "tree, kmeans or merging.",
        ),
    ] = None,
    groups: Annotated[int | None, _count("Sort the words into at most this many groups.")] = None,
    logit: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The output that a weighted automaton follows."),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="T", help="For a probabilistic DFA: how far probabilities may differ."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="The time limit. Default: 10 for dfa, 100 for pdfa, otherwise 30."
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Strings of your own to test and learn from."),
    ] = None,
    states: Annotated[int | None, _count("Pick the best automaton of at most this size.")] = None,
    max_states: Annotated[int | None, _count("Build no larger automaton.")] = None,
    max_memory_mb: Annotated[int, _count("How much the process may grow.")] = 2000,
    max_queries: Annotated[
        int | None, _count("Most network steps. A run that ends here is repeatable.")
    ] = None,
    fail_on_error: Annotated[
        bool, typer.Option("--fail-on-error", help="Exit with 1 if --against finds an error.")
    ] = False,
    out: Out = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the automaton that a network follows, and the strings that it gets wrong.

    An acceptor gives a DFA, a classifier or tagger a Moore machine, a regression model a weighted
    automaton, and a language model a probabilistic DFA. Writes result.json, report.html and the
    automaton as .json, .dot, .att and .py. Ctrl-C gives the best result so far. MODEL may also be
    a DFA's file.
    """
    if fail_on_error and against is None:
        raise InputError("--fail-on-error needs a language to judge by. Add --against LANGUAGE.")
    if data is None and reading != FileOptions():
        raise InputError("The options for reading a file need a file. Add --data FILE.")
    opened = _open(model, options)
    result = run_extraction(
        opened,
        title_of(model),
        out=out,
        overwrite=overwrite,
        as_json=as_json,
        kind=kind,
        against=against,
        data=_read_words(data, reading, opened) if data else (),
        method=method,
        groups=groups,
        logit=logit,
        tolerance=tolerance,
        seconds=seconds,
        seed=seed,
        states=states,
        max_states=max_states,
        max_memory_mb=max_memory_mb,
        max_queries=max_queries,
    )
    if fail_on_error and result.errors:
        raise typer.Exit(ERROR_FOUND)


def run_extraction(
    model: "Scorer",
    title: str,
    *,
    out: Path | None,
    overwrite: bool = False,
    as_json: bool = False,
    **arguments: Any,
) -> "Extraction | MachineExtraction":
    """Extracts with live progress, then writes every file and prints the result.

    Args:
        model: The network.
        title: The report's heading.
        out: The folder, or None for a new one.
        overwrite: Whether earlier results there may be replaced.
        as_json: Print the content of `result.json`, and nothing else.
        arguments: Passed on to `nerode.extract`.
    """
    from nerode.cli._extract_output import live_progress, print_caveats, print_result
    from nerode.extraction._extract import extract as search

    claim = claimed_folder(out, "extract", EXTRACTION_FILES, overwrite=overwrite)
    # What the user's model prints must not mix with the result.
    with claim as folder, redirect_stdout(sys.stderr):
        with live_progress() as show:
            result = search(model, progress=show, **arguments)
        with uninterrupted():
            result.save(folder, overwrite=True)
            exported = _export(result, folder)
            write_report(result, folder, title)
    console = stderr if as_json else stdout
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result, console)
    print_caveats(result, console)
    console.print(f"\nReport: {folder / REPORT_FILE}")
    console.print(f"Beside it: {', '.join((RESULT_FILE, *exported))}")
    return result


def _export(result: "Extraction | MachineExtraction", folder: Path) -> list[str]:
    """Writes the automaton in each format that can hold it, and returns those files' names."""
    written = []
    for name in _AUTOMATON_FILES:
        try:
            result.automaton.save(folder / name)
            written.append(name)
        except InputError:
            if not name.endswith(".att"):
                raise
            (folder / name).unlink(missing_ok=True)  # An earlier one would pass for this automaton.
            stderr.print(f"AT&T text cannot hold this automaton, so there is no {name}.")
    return written


def _open(model: str, options: ModelOptions) -> "Scorer":
    dfa = open_automaton(model, options)
    if dfa is None:
        return open_model(model, options)
    from nerode.models._wrap import wrap

    no_special_tokens: dict[str, Any] = dict.fromkeys(("pad", "start", "end", "unknown"), "")
    return wrap(dfa.accepts, dfa.alphabet, tokenizer=options.tokenizer, **no_special_tokens)


def _read_words(path: Path, options: FileOptions, model: "Scorer") -> list[tuple[str, ...]]:
    from nerode.core._contracts import symbolic
    from nerode.data._corpus_words import read_words

    words, notes = read_words(path, options, symbolic(model))
    stderr.print(f"Data: {path}", *notes, sep="\n  ")
    return words
