"""The stored evidence of a proof, and how it is handed to the independent checker."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nerode.base import Format, InputError
from nerode.models import Network
from nerode.verification.checker import Invalid, check, fingerprint, require
from nerode.verification.claim import FormalClaim
from nerode.verification.prover import Invariant

CERTIFICATE_FILE = "certificate.json"


@dataclass(frozen=True)
class Certificate:
    """Boxes of hidden states which show that one network follows one automaton on every string.

    Attributes:
        sha256: Of the network's architecture and weights.
        alphabet: The symbols, in the network's order.
        transitions: The minimal automaton, as `transitions[state][symbol]`. It starts in state 0.
        classes: The network's class in each state, or -1 for any. An acceptor accepts with 1.
        skips_empty: Whether nothing is claimed of the empty string.
        states: The automaton's state of each box. Box 0 holds the initial hidden state.
        successors: The box that each box leads into, as `successors[box][symbol]`.
        low: Each box's lower bounds, in the order of the model's `layout`.
        high: Its upper bounds.
    """

    sha256: str
    alphabet: list[str]
    transitions: list[list[int]] = field(repr=False)
    classes: list[int] = field(repr=False)
    skips_empty: bool
    states: list[int] = field(repr=False)
    successors: list[list[int]] = field(repr=False)
    low: list[list[float]] = field(repr=False)
    high: list[list[float]] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it as JSON."""
        _FORMAT.save(Path(path), self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Certificate":
        """Reads a certificate, or the `certificate.json` in a folder. That does not check it."""
        return _FORMAT.load(Path(path) / CERTIFICATE_FILE if Path(path).is_dir() else Path(path))


_FORMAT = Format("nerode.certificate", 1, Certificate)


def certificate_of(network: Network, claim: FormalClaim, invariant: Invariant) -> Certificate:
    """Writes down what the prover found."""
    graph = invariant.graph
    return Certificate(
        fingerprint(*_plain(network)),
        list(claim.alphabet),
        claim.table.tolist(),
        claim.classes.tolist(),
        claim.skips_empty,
        *(it.tolist() for it in (graph.states, graph.successors, *invariant.boxes.sides)),
    )


def checked_margin(certificate: Certificate, network: Network, claim: FormalClaim) -> float:
    """Returns the least lead of the right class on any string, or raises `checker.Invalid`."""
    try:
        table, classes = np.array(certificate.transitions), np.array(certificate.classes)
        stated = FormalClaim(tuple(certificate.alphabet), table, classes, certificate.skips_empty)
        require(claim.follows_from(stated), "It is for another automaton, alphabet or claim.")
        return check(*_plain(network), vars(certificate))
    except (InputError, ValueError, IndexError):
        raise Invalid("Its tables do not fit together, or do not fit the network.") from None


def _plain(network: Network) -> tuple[dict[str, Any], dict[str, Any]]:
    design = network.architecture.model_dump(mode="json", exclude_defaults=True)
    return design, {name: it.cpu().numpy() for name, it in network.state_dict().items()}
