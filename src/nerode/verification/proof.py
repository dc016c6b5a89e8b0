"""A proof that the independent checker has accepted, as every result holds it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field

from nerode.automata import DFA, final_states
from nerode.base import Context, InputError, Result
from nerode.core import Scorer
from nerode.models import Network, network_of, why_no_bounds
from nerode.search import ClassMetric, Guide, as_words
from nerode.verification.certificate import (
    CERTIFICATE_FILE,
    Certificate,
    certificate_of,
    checked_margin,
)
from nerode.verification.checker import Invalid
from nerode.verification.claim import ANY, FormalClaim
from nerode.verification.prover import MOST_VALUES, Invariant, NoProof, prove
from nerode.verification.regions import Regions, regions_of

_SPOT_CHECKS = {8: 32, 60: 16, 1000: 4}  # By length, the strings that the user's model is asked.


@dataclass(frozen=True)
class Proof:
    """That a network follows an automaton on every string, in float32.

    Attributes:
        sha256: Of the architecture and the weights that it is about.
        boxes: How many boxes of hidden states it has.
        margin: The right class leads by at least this much. None if no class is claimed.
        skips_empty: Whether it leaves out the empty string, for which the model has no answer.
        certificate: The evidence. A folder holds it as `certificate.json`.
    """

    sha256: str
    boxes: int
    margin: float | None
    regions: Regions | None = field(default=None, repr=False)
    skips_empty: bool = field(default=False, repr=False)
    certificate: Annotated[Any, Field(exclude=True)] = field(
        default=None, repr=False, compare=False
    )


def why_unprovable(model: Scorer) -> str | None:
    """Says in a sentence why no proof can be tried on a model, if that is so."""
    if (network := network_of(model)) is None:
        return "It is not a network of built-in cells, whose weights a proof needs."
    if model.info.task == "tagger" and network.architecture.end is not None:
        return "The bounds do not model a tagger that reads an end token."
    return why_no_bounds(network)


def find_proof(
    model: Scorer, claim: FormalClaim, context: Context, most_values: int = MOST_VALUES
) -> Proof | NoProof:
    """Tries to prove a claim about a model as it is."""
    if reason := why_unprovable(model):
        return NoProof(reason=reason)
    network = network_of(model)
    assert network is not None
    found = prove(network, claim, context, most_values)
    if isinstance(found, NoProof):
        return found
    return _wrong_in_the_original(model, claim, context) or confirmed(
        network, claim, found, context
    )


def check_proof(
    model: Scorer, claim: FormalClaim, certificate: Certificate, context: Context
) -> Proof | NoProof:
    """Checks that a given certificate proves a claim about a model as it is."""
    if reason := why_unprovable(model):
        return NoProof(reason=reason)
    network = network_of(model)
    assert network is not None
    found = checked(certificate, network, claim)
    if isinstance(found, NoProof):
        return found
    return _wrong_in_the_original(model, claim, context) or found


@torch.no_grad()
def _wrong_in_the_original(model: Scorer, claim: FormalClaim, context: Context) -> NoProof | None:
    """A proof is about our copy, which a module may leave on lengths that its import never saw."""
    guide = Guide(DFA(claim.alphabet, claim.table, np.flatnonzero(claim.classes == 1)))
    rng, wrong = context.rng("original"), list[tuple[int, ...]]()
    for length, number in _SPOT_CHECKS.items():
        walks = guide.walks(number, model.info.bounded(length), rng)
        ids = np.concatenate([walks, rng.integers(len(claim.alphabet), size=walks.shape)])
        given = ClassMetric().read(model.score_source(ids.tolist()).cpu().float().numpy())
        wanted = claim.classes[final_states(guide.dfa, ids)]
        # Unlike `differs`, this counts a missing answer: it refutes nothing, but bars a proof.
        wrong += as_words(ids[(given != wanted) & (wanted != ANY)])
    reason = "The proof is about nerode's copy, and your model departs from it."
    return NoProof(reason=reason, wrong=tuple(wrong)) if wrong else None


def confirmed(
    network: Network, claim: FormalClaim, invariant: Invariant, context: Context
) -> Proof | NoProof:
    """Has the checker go over what the prover found. Nothing counts as proved without that."""
    found = checked(certificate_of(network, claim, invariant), network, claim)
    if isinstance(found, NoProof):
        return found
    return replace(found, regions=regions_of(network, invariant, context.rng("regions")))


def checked(certificate: Certificate, network: Network, claim: FormalClaim) -> Proof | NoProof:
    """Returns the proof that a certificate gives, or why it gives none."""
    try:
        margin = checked_margin(certificate, network, claim)
    except Invalid as invalid:
        return NoProof(reason=f"The checker refused the certificate. {invalid}")
    least = margin if margin < float("inf") else None
    boxes = len(certificate.states)
    return Proof(certificate.sha256, boxes, least, None, claim.skips_empty, certificate)


class ResultWithProof(Result):
    """Base of a result with the field `proof`, whose certificate is stored beside it."""

    proof: Proof | None

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        result, beside = super().parse(fields, file), file.with_name(CERTIFICATE_FILE)
        if result.proof is None or not beside.exists():
            return result
        if (certificate := Certificate.load(beside)).sha256 != result.proof.sha256:
            raise InputError(
                f"{beside} is for other weights than the result beside it. Remove it, or run the "
                "analysis again."
            )
        return replace(result, proof=replace(result.proof, certificate=certificate))  # type: ignore[call-arg]

    def write_into(self, folder: Path) -> None:
        if self.proof is not None and self.proof.certificate is not None:
            self.proof.certificate.save(folder / CERTIFICATE_FILE)
        super().write_into(folder)
