"""Open up recurrent networks: the automaton they learned, and where they fail.

Names are imported on first use, so that `import nerode` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nerode.storage._display import set_renderer as _set_renderer
from nerode.storage._errors import InputError
from nerode.storage._version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from nerode import (
        automata,
        capacity,
        core,
        data,
        dynamics,
        extraction,
        neurons,
        nn,
        report,
        training,
        transduction,
        workflows,
    )
    from nerode.automata._dfa import DFA
    from nerode.core import Edit, Recurrent, Scorer, Traceable, Transducer, trace
    from nerode.extraction import extract
    from nerode.models._load import load
    from nerode.models._seq2seq._import import encoder_decoder
    from nerode.models._wrap import wrap
    from nerode.training import evaluate, train
    from nerode.workflows._compare import compare
    from nerode.workflows._explain import explain
    from nerode.workflows._repair import repair

_HOMES: dict[str, str] = {
    "load": "nerode.models._load",
    "wrap": "nerode.models._wrap",
    "encoder_decoder": "nerode.models._seq2seq._import",
    "Edit": "nerode.core",
    "Recurrent": "nerode.core",
    "Scorer": "nerode.core",
    "Traceable": "nerode.core",
    "Transducer": "nerode.core",
    "trace": "nerode.core",
    "extract": "nerode.extraction",
    "train": "nerode.training",
    "evaluate": "nerode.training",
    "compare": "nerode.workflows._compare",
    "explain": "nerode.workflows._explain",
    "repair": "nerode.workflows._repair",
    "DFA": "nerode.automata._dfa",
}

__all__ = [
    "DFA",
    "Edit",
    "InputError",
    "Recurrent",
    "Scorer",
    "Traceable",
    "Transducer",
    "automata",
    "capacity",
    "compare",
    "core",
    "data",
    "dynamics",
    "encoder_decoder",
    "evaluate",
    "explain",
    "extract",
    "extraction",
    "load",
    "neurons",
    "nn",
    "repair",
    "report",
    "trace",
    "train",
    "training",
    "transduction",
    "workflows",
    "wrap",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module(f"nerode.{name}")
    raise AttributeError(f"module 'nerode' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


_set_renderer(lambda shown: import_module("nerode.report._notebook").render(shown))
