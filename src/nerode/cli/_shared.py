"""The options and the output conventions that all commands share."""

from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from nerode.storage._errors import InputError
from nerode.storage._files import refuse_occupied, to_json

DEFAULT_OUT = Path("nerode-out")

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help=f"Where to write. Default: a new folder in {DEFAULT_OUT}."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed for everything random.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")]
Beam = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="For a transducer: outputs kept at each step. Default: 1."
    ),
]
MaxQueries = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Most network steps in each search.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]

# Markup and emoji are off so that users' text stays text.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def print_json(fields: Mapping[str, Any]) -> None:
    """Prints a result for programs."""
    typer.echo(to_json(fields), nl=False)


def output_folder(out: Path | None, name: str, files: Iterable[str], *, overwrite: bool) -> Path:
    """Makes the folder for a command's results, before any long work starts.

    Args:
        out: The user's choice, or None for the first free `nerode-out/<name>-<number>`.
        name: What to call a new folder.
        files: The files that the command will write.
        overwrite: Whether those may be there already.
    """
    try:
        if out is not None:
            if not overwrite:
                refuse_occupied(out, files)
            out.mkdir(parents=True, exist_ok=True)
            return out
        DEFAULT_OUT.mkdir(exist_ok=True)
        fresh = (DEFAULT_OUT / f"{name}-{number}" for number in count(1))
        return next(folder for folder in fresh if _claim(folder))
    except OSError as error:
        raise InputError(
            f"{out or DEFAULT_OUT}: cannot make this folder ({error.strerror}). "
            "Name another with --out."
        ) from None


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
