"""The contracts that every analysis is written against.

Names are imported on first use, so that reading a corpus with a `Vocabulary` needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nerode.core._contracts import Recurrent, Scorer, Traceable
    from nerode.core._edit import Edit
    from nerode.core._layout import Layout
    from nerode.core._trace import Trace, trace
    from nerode.core._transducer import Decoded, Transducer
    from nerode.core._vocabulary import Vocabulary

_HOMES = {
    "Decoded": "_transducer",
    "Edit": "_edit",
    "Layout": "_layout",
    "Recurrent": "_contracts",
    "Scorer": "_contracts",
    "Trace": "_trace",
    "Traceable": "_contracts",
    "Transducer": "_transducer",
    "Vocabulary": "_vocabulary",
    "trace": "_trace",
}

__all__ = [
    "Decoded",
    "Edit",
    "Layout",
    "Recurrent",
    "Scorer",
    "Trace",
    "Traceable",
    "Transducer",
    "Vocabulary",
    "trace",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
