"""`nerode data`: list and download the public corpora."""

from typing import Annotated

import typer

from nerode.base import Context, files_under
from nerode.cli.shared import Json, aligned, print_json, stderr, stdout

data = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="List and download public corpora."
)


@data.command("list")
def list_corpora(as_json: Json = False) -> None:
    """List the corpora that can be downloaded."""
    from nerode.data import CATALOG, cache_folder, is_cached

    if as_json:
        corpora = [
            {"name": name, "description": corpus.description, "cached": is_cached(name)}
            for name, corpus in CATALOG.items()
        ]
        print_json({"cache": str(cache_folder()), "corpora": corpora})
        return
    rows = [(name, it.description + " (cached)" * is_cached(name)) for name, it in CATALOG.items()]
    stdout.print("\n".join(aligned(rows, "  ")))
    stdout.print(f"\nThe cache is {cache_folder()}. Fetch a corpus with: nerode data get NAME")


@data.command("get")
def get(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `nerode data list`.")],
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Download from URL/NAME/FILE. Default: $NERODE_MIRROR."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Download a corpus into the cache, which $NERODE_DATA can move."""
    from nerode.data import CATALOG, get_corpus

    folder = get_corpus(name, mirror=mirror, context=Context(progress=stderr.print))
    files = [str(path) for _, path in files_under(folder)]
    corpus = CATALOG[name]
    if as_json:
        terms = {"credit": corpus.credit, "licence": corpus.license}
        print_json({"name": name, "folder": str(folder), "files": files, **terms})
        return
    stdout.print(f"{corpus.description}\nCredit: {corpus.credit}\nLicense: {corpus.license}")
    stdout.print("\n".join(["Files:", *(f"  {file}" for file in files)]))
