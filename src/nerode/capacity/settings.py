"""The options of `capacity`, and its record."""

from typing import Literal

from nerode.base import (
    LANGUAGE_HELP,
    Analysis,
    Chapter,
    FileOrData,
    NameOrFile,
    RunSettings,
    option,
)

MAX_STATES = 100_000
MACHINE_FILE, WFA_FILE = "saturated.json", "saturated-wfa.json"


class CapacitySettings(RunSettings):
    """The options of `nerode.capacity.analyze`."""

    cell: str | None = option(
        None,
        "An architecture in place of a model: rnn, gru, ugrnn, lstm, qrnn, qrnn_fo, stack, "
        "attention, wfa, counter or restricted_counter. With --against, any cell, such as mamba.",
        "NAME",
    )
    negative_eigenvalues: bool = option(False, "The --cell has eigenvalues down to -1.")
    householders: int | None = option(
        None, "The --cell is a DeltaNet with this many factors for each input.", "N", ge=1
    )
    against: NameOrFile = option(None, LANGUAGE_HELP, "LANGUAGE")
    convert: bool = option(
        False,
        "Also give the saturated network's exact DFA or, for a QRNN, its counter machine and WFA.",
    )
    max_states: int = option(MAX_STATES, "The most states that a conversion lists.", "N", ge=1)
    measure: Literal["all", "saturation", "nothing"] = option(
        "all", "What to measure on the model. Its architecture is always placed.", hidden=True
    )
    errors: bool = option(True, "Also search for errors against the language.", hidden=True)
    inputs: FileOrData = option(
        None, "Typical inputs, on which to measure saturation. Default: random ones.", hidden=True
    )


CAPACITY = Analysis(
    help="""Say what an architecture can compute, or measure whether a trained network counts.

    Writes result.json, report.html and figures/.
    """,
    settings=CapacitySettings,
    function="nerode.capacity.analysis:analyze",
    results=("nerode.capacity.result:Capacity",),
    optional_model=True,
    chapter=Chapter("capacity", "Capacity", 1.5, "nerode.capacity.chapter:plan", needs_task=False),
)
