"""The report of a repair."""

from dataclasses import replace

from nerode.base import Status, label, percent, plural
from nerode.report import (
    URGENT,
    Column,
    Columns,
    Finding,
    Report,
    Section,
    Table,
    automaton_drawing,
    rate_chart,
)
from nerode.search import (
    coverage_text,
    error_table,
    nothing_found,
    pooled,
    witness_finding,
)
from nerode.verification import proof_finding, proof_section
from nerode.workflows.repairs.result import Check, Repair


def findings(result: Repair) -> list[Finding]:
    """States the proof or the shortest error, and the accuracy, before and after."""
    found = _outcome(result)
    if result.why_no_proof:
        detail = f"{result.why_no_proof} The repair fell back on searching and training on errors."
        found.append(Finding("Nothing is proved about the copy.", detail, "rounds"))
    return found


def _outcome(result: Repair) -> list[Finding]:
    before, after = result.before, result.after
    tuned = result.rounds[1 : result.kept_round + 1]
    if not tuned:
        why = "No round of fine-tuning did better."
        if len(result.rounds) < 2:
            why = "The run ended before any round of fine-tuning was finished."
        if result.rounds and not result.rounds[0].errors_found:
            why = "The first search found no error to learn from."
        if result.proved:
            why = "There was nothing to repair."
        return [
            _errors(before, "The network"),
            Finding(
                "The weights are unchanged.",
                why,
                "rounds",
                adverse=result.status is not Status.NO_ERROR_FOUND,
            ),
        ]
    updates = plural(sum(one.updates for one in tuned), "update")
    copy = _errors(after, "The copy")  # It comes first, even where only the original is wrong.
    found = [copy, replace(_errors(before, "The original"), priority=copy.priority)]
    if result.moved is not None:
        detail = "The copy has learned the language alone, and may have lost anything else."
        if result.rewritten:
            detail = (
                "Fine-tuning alone reached no proof, so units of the first layer were overwritten "
                "to follow the automaton. Little of the original may be left."
            )
        headline = f"The weights moved by {result.moved:.0%} of their norm."
        found.append(Finding(headline, detail, "rounds", adverse=result.rewritten))
    # Time may have ended one check's sample at a shorter length than the other's.
    if lengths := min(len(before.by_length), len(after.by_length)):
        old, new = (pooled(check.by_length[:lengths]) for check in (before, after))
        longest = after.by_length[lengths - 1].length
        found.append(
            Finding(
                f"Accuracy went from {percent(old.rate)} to {percent(new.rate)}.",
                f"Sampled: {new.tested:,} fresh strings of up to "
                f"{longest:,} symbols, after {updates} in {plural(len(tuned), 'round')}.",
                "accuracy",
                adverse=new.rate < old.rate,
            )
        )
    return found


def report(result: Repair) -> Report:
    """Returns the whole report."""
    checks = {"original": result.before, "copy": result.after}
    series = {name: check.by_length for name, check in checks.items() if check.by_length}
    caption = (
        "Fresh strings, half of them members where the length has any. Bars are 95% intervals."
    )
    drawings = [automaton_drawing(it.automaton, name, f"The {name}") for name, it in checks.items()]
    listed = [
        error_table(f"errors-{name}", it.errors[:5], it.automaton.alphabet, f"Errors of the {name}")
        for name, it in checks.items()
    ]
    rounds = Table(
        "rounds",
        ["round", "updates", "states", "errors listed", Column("shortest error")],
        [
            (number, one.updates, one.states, one.errors_found, _length(one.shortest_error))
            for number, one in enumerate(result.rounds)
        ],
        note="Round 0 searches the original. Each later round fine-tunes, toward a proof or on all "
        "the errors so far, and checks again. The marked round's weights were kept.",
        marked=[result.kept_round],
    )
    return Report(
        "Repair report",
        "A network's repair",
        findings(result),
        [
            proof_section(result.proof),
            Section("automata", "The automata that they follow", [Columns(drawings)]),
            Section("errors", "Errors before and after", [_summary(checks), *listed]),
            Section(
                "accuracy",
                "Accuracy by length",
                [
                    rate_chart("accuracy", "accuracy", series, caption)
                    if series
                    else "Not measured."
                ],
            ),
            Section("rounds", "Rounds", [rounds]),
        ],
        subtitle=f"Against {label(result.against, 200)}.",
    )


def _errors(check: Check, subject: str) -> Finding:
    if not check.errors and (slips := [row for row in check.by_length if row.rate < 1]):
        detail = "A fresh search found no error, but a fresh sample did. A shorter one may exist."
        headline = f"{subject} is wrong at length {slips[0].length:,}."
        return Finding(headline, detail, "accuracy", adverse=True, priority=URGENT)
    if check.proof:
        return proof_finding(check.proof, f"{subject} is proved right on every string.")
    if not check.errors:
        searched = coverage_text(check.checked_up_to, check.longest_tested, check.prefixes_tested)
        passed = Finding(f"{subject} made no error in a fresh search.", searched, "errors")
        return nothing_found(passed, check.floor, f"{subject.lower()} is right")
    first, alphabet = check.errors[0], check.automaton.alphabet
    lead = f"{subject} is wrong"
    return witness_finding(lead, first, alphabet, "the language", check.checked_up_to)


def _summary(checks: dict[str, Check]) -> Table:
    return Table(
        "checks",
        ["network", Column("shortest error"), Column("accuracy", percent), "strings searched"],
        [
            (name, _length(check.shortest_error), check.accuracy, check.prefixes_tested)
            for name, check in checks.items()
        ],
        note="A search has a seed that no fine-tuning used. A proved network needs none.",
    )


def _length(length: int | None) -> int | str:
    return "none found" if length is None else length
