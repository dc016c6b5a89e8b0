"""The report of a verification, and how any report shows a proof."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nerode.base import label, plural
from nerode.report import (
    MARKERS,
    PALETTE,
    URGENT,
    Chart,
    Finding,
    Report,
    Section,
    automaton_blocks,
)
from nerode.search import error_table, witness_finding
from nerode.verification.proof import Proof
from nerode.verification.regions import Regions
from nerode.verification.result import Verification

_CLAIMS = {
    "equal": "agrees with {} on every string",
    "subset": "never accepts a string outside {}",
    "superset": "never rejects a string of {}",
}
_MOST_IN_LEGEND = 14
_BEFORE_SCORES = 80  # A proof says more than any score on a sample.


def proof_finding(proof: Proof, headline: str) -> Finding:
    """States a proof, with what it is about."""
    lengths = "any length but 0" if proof.skips_empty else "any length"
    return Finding(
        headline,
        f"It holds at {lengths}, in float32 with its rounding, for the weights as nerode read "
        f"them (SHA-256 {proof.sha256[:12]}). An independent checker accepted the certificate.",
        "proof",
        priority=_BEFORE_SCORES,
    )


def proof_section(proof: Proof | None) -> Section | None:
    """Explains a proof, and draws each state's region over the hidden states."""
    if proof is None:
        return None
    least = math.floor(100 * (proof.margin or 0)) / 100
    lead = f", with a lead of at least {least:g}" if least else ""
    return Section(
        "proof",
        "The proof",
        [
            f"The certificate has {proof.boxes:,} boxes of hidden states, each for one state of "
            "the automaton. The first holds the initial hidden state. Each symbol takes each box "
            "into a box of the next state, and all through a box the network gives that state's "
            f"answer{lead}. So by induction it does on every string.",
            _regions_chart(proof.regions) if proof.regions else None,
            f"The architecture and weights have the SHA-256 {proof.sha256}. For a module or an "
            "exported file they are nerode's copy, which was compared with the original on "
            "samples. The bounds allow for float32 sums in any order, and for an error of 1e-6 in "
            "tanh and the sigmoid. They do not cover lower precision, such as TF32.",
        ],
    )


def findings(result: Verification) -> list[Finding]:
    """States the verdict and, short of a proof, what is known."""
    claim = _CLAIMS[result.claim].format(label(result.against, 80))
    if result.proof is not None:
        return [proof_finding(result.proof, f"Proved: the network {claim}.")]
    if result.errors:
        lead, first = "Refuted", result.errors[0]
        judge = "the language" if isinstance(first.network, bool) else "the machine"
        return [witness_finding(lead, first, _alphabet(result), judge, result.right_up_to)]
    right = ""
    if result.right_up_to is not None:
        right = f" The claim holds on every string up to length {result.right_up_to:,}."
    detail = str(result.reason)
    if arc := result.arc:
        detail += (
            f" That is on the arc from state {arc.source} by {label(arc.symbol)} to {arc.target}."
        )
    if result.prefixes_tested:
        right += (
            f" A search of {plural(result.prefixes_tested, 'string')}, of up to "
            f"{result.longest_tested:,} symbols, found no error."
        )
    headline = f"Unknown: it is neither proved nor refuted that the network {claim}."
    return [Finding(headline, detail + right, adverse=True, priority=URGENT)]


def report(result: Verification) -> Report:
    """Returns the whole report."""
    errors = error_table("errors", result.errors, _alphabet(result))
    words = [error.symbols for error in result.errors]
    return Report(
        "Verification report",
        "A network's verification",
        findings(result),
        [
            proof_section(result.proof),
            Section("errors", "The shortest errors found", [errors]) if words else None,
            Section("automaton", "The automaton", automaton_blocks(result.automaton, words))
            if result.automaton is not None
            else None,
        ],
        subtitle=f"Read as: {result.network}. Against {label(result.against, 200)}.",
    )


def _alphabet(result: Verification) -> Sequence[str]:
    """Without an automaton, the result records only the symbols of its errors."""
    if result.automaton is None:
        return [symbol for error in result.errors for symbol in error.symbols]
    return result.automaton.alphabet


def _regions_chart(regions: Regions) -> Chart:
    def draw(figure: Figure) -> None:
        axes, states = figure.subplots(), sorted({box[0] for box in regions.boxes})
        for state, left, right, bottom, top in regions.boxes:
            color = PALETTE[state % len(PALETTE)]
            sides = (left, bottom), right - left, top - bottom
            axes.add_patch(Rectangle(*sides, facecolor=f"{color}1f", edgecolor=color, lw=0.8))
        for state in states:
            points = [point[1:] for point in regions.points if point[0] == state]
            axes.plot(
                *(zip(*points, strict=True) if points else ([], [])),
                MARKERS[(state + state // len(PALETTE)) % len(MARKERS)],
                color=PALETTE[state % len(PALETTE)],
                markersize=2.5,
                label=f"state {state}",
            )
        axes.set(xlabel=regions.units[0], ylabel=regions.units[1])
        axes.grid(visible=False)
        if len(states) <= _MOST_IN_LEGEND:
            figure.legend(loc="outside right center", markerscale=2)

    return Chart(
        "regions",
        "Each state's boxes, over the hidden states of random strings",
        draw,
        size=(5.5, 3.8),
        caption="No string takes the hidden state out of its state's boxes. Marks are the hidden "
        "states of random strings. Boxes that overlap along these two units may differ in others.",
    )
