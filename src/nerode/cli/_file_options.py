"""Options for corpus files that are ambiguous, shared by every command that reads one.

A command declares `reading: FileOptions` and wears one of the two decorators.
"""

from pathlib import Path
from typing import Annotated, Any

import typer

from nerode.cli._option_groups import option_group
from nerode.data._corpus import FileFormat, FileOptions


def _option(flag: str, help: str, metavar: str | None = None) -> Any:
    panel = "Reading files (worked out from the file unless given)"
    return typer.Option(flag, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


Format = Annotated[FileFormat | None, _option("--format", "What the file holds.")]
Encoding = Annotated[
    str | None, _option("--encoding", "The encoding, such as cp1252, if not Unicode.", "NAME")
]
Separator = Annotated[
    str | None, _option("--separator", "Between columns: a character, tab or space.", "CHAR")
]
Quoting = Annotated[
    bool | None, _option("--quoting/--no-quoting", "Whether double quotes enclose fields.")
]
Header = Annotated[
    bool | None, _option("--header/--no-header", "Whether the first row names the columns.")
]
SkipRows = Annotated[int | None, _option("--skip-rows", "Lines to pass over at the top.", "N")]
TextColumn = Annotated[
    str | None, _option("--text-column", "The inputs: a name, or a number from 1.", "COLUMN")
]
LabelColumn = Annotated[
    str | None,
    _option("--label-column", "The labels, tags or targets: a name, or a number from 1.", "COLUMN"),
]
Classes = Annotated[
    int | None, _option("--classes", "For a sentiment treebank: 5, or 2 without neutral.", "2|5")
]
Phrases = Annotated[
    bool | None,
    _option("--phrases/--sentences", "For a sentiment treebank: every phrase, or sentences only."),
]
Targets = Annotated[
    Path | None, _option("--targets", "A second file with one target for each input.", "FILE")
]

_FOR_INPUTS = {
    "format": Format,
    "encoding": Encoding,
    "separator": Separator,
    "quoting": Quoting,
    "header": Header,
    "skip_rows": SkipRows,
    "text_column": TextColumn,
}
_FOR_TARGETS = {
    "label_column": LabelColumn,
    "classes": Classes,
    "phrases": Phrases,
    "targets": Targets,
}

with_input_options = option_group("reading", FileOptions, _FOR_INPUTS)
with_corpus_options = option_group("reading", FileOptions, _FOR_INPUTS | _FOR_TARGETS)
