"""The names of the cells. Needs no torch until one is looked up."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from nerode.base import InputError, Registry, did_you_mean, explained

# Each entry is a subclass of `Block`, which cannot be named here without torch.
CELLS: Registry[Any] = Registry(
    "cell",
    "nerode.cells",
    {
        "rnn_tanh": "nerode.models.cells.elman:TanhElman",
        "rnn_relu": "nerode.models.cells.elman:ReluElman",
        "gru": "nerode.models.cells.gru:GRU",
        "lstm": "nerode.models.cells.lstm:LSTM",
        "ugrnn": "nerode.models.cells.ugrnn:UGRNN",
        "ctrnn": "nerode.models.cells.ctrnn:CTRNN",
        "qrnn": "nerode.models.cells.qrnn:QRNN",
        "qrnn_fo": "nerode.models.cells.qrnn:FoQRNN",
        "stack": "nerode.models.cells.stack:Stack",
        "tape": "nerode.models.cells.tape:Tape",
        "mingru": "nerode.models.cells.mingru:MinGRU",
        "lru": "nerode.models.cells.lru:LRU",
        "mamba": "nerode.models.cells.mamba:Mamba",
        "deltanet": "nerode.models.cells.deltanet:DeltaNet",
        "gated_deltanet": "nerode.models.cells.deltanet:GatedDeltaNet",
        "slstm": "nerode.models.cells.slstm:SLSTM",
    },
)

_ALIASES = {"rnn": "rnn_tanh", "elman": "rnn_tanh"}
_FLAGS = "negative_eigenvalues", "householders"


def cell_named(typed: str, others: Mapping[str, str]) -> str:
    """Returns the name in `CELLS` that a user means, or what `others` maps it to."""
    known = {name: name for name in CELLS} | _ALIASES | dict(others)
    if (name := typed if typed in known else typed.lower()) not in known:
        raise InputError(f"There is no cell {typed!r}. {did_you_mean(name, known)}")
    return known[name]


def cell_title(cell: str) -> str:
    """Returns a cell's name in reports."""
    return (CELLS[cell].title if cell in CELLS else "") or cell


def cell_options(cell: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `Layer.options` that a command's `cell_options` and flags ask for."""
    given = dict(settings.get("cell_options") or {})
    given |= {name: settings[name] for name in _FLAGS if settings.get(name)}
    if not given:  # Looking a cell up imports torch, which a study's checks seldom need.
        return given
    for name in given:
        if name in (known := CELLS[cell].Options.model_fields if cell in CELLS else {}):
            continue
        spelled = f"--{name.replace('_', '-')}" if name in _FLAGS else f"The option {name}"
        if suited := [it for it in CELLS.built_in if name in CELLS[it].Options.model_fields]:
            raise InputError(f"{spelled} is for {', '.join(suited)}, not {cell}. Leave it out.")
        raise InputError(f"The {cell} cell has no option {name!r}. {did_you_mean(name, known)}")
    try:
        return CELLS[cell].Options(**given).model_dump(mode="json", include=set(given))
    except ValidationError as error:
        raise InputError(f"{explained(error, CELLS[cell].Options)} Correct it.") from None
