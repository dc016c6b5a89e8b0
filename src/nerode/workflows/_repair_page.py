"""The report of a repair."""

from nerode.report._drawing import draw
from nerode.report._page import Finding, Frame, Page, render_page
from nerode.report._symbols import quoted
from nerode.report._wording import percent, plural, shortened, visible
from nerode.workflows._rate_chart import rate_chart
from nerode.workflows._repair_result import Check, Repair
from nerode.workflows._wording import coverage


def findings(result: Repair) -> list[Finding]:
    """States the shortest error and the accuracy, before and after."""
    before, after = result.before, result.after
    tuned = result.rounds[1 : result.kept_round + 1]
    if not tuned:
        why = "No round of fine-tuning did better."
        if result.rounds and not result.rounds[0].errors_found:
            why = "The first search found no error to learn from."
        return [
            _errors(before, "The network"),
            Finding("The weights are unchanged.", why, "rounds"),
        ]
    updates = plural(sum(one.updates for one in tuned), "update")
    found = [_errors(after, "The repaired copy"), _errors(before, "The original")]
    if before.accuracy is not None and after.accuracy is not None:
        longest = after.by_length[-1].length
        found.append(
            Finding(
                f"Accuracy went from {percent(before.accuracy)} to {percent(after.accuracy)}.",
                f"Sampled: {sum(row.tested for row in after.by_length):,} fresh strings of up to "
                f"{longest:,} symbols, after {updates} in {plural(len(tuned), 'round')}.",
                "accuracy",
                adverse=after.accuracy < before.accuracy,
            )
        )
    return found


def page(result: Repair, title: str | None) -> Page:
    """Returns the whole report."""
    language = shortened(visible(result.against), 200)
    frame = Frame(
        "Repair report",
        f"{title or 'A network'} against {language}",
        findings(result),
        remedy=result.remedy,
        settings=result.settings,
        versions=result.versions,
    )
    checks = {"original": result.before, "repaired": result.after}
    series = {name: check.by_length for name, check in checks.items() if check.by_length}
    return render_page(
        "repair.html",
        frame,
        summary=[(name, *_summary(check)) for name, check in checks.items()],
        errors=[
            (
                name,
                f"{len(error.symbols):,}",
                quoted(error.symbols, check.automaton.alphabet, 400),
                "accepts" if error.network else "rejects",
            )
            for name, check in checks.items()
            for error in check.errors[:5]
        ],
        chart=rate_chart("accuracy", "accuracy", series) if series else None,
        drawings={name: draw(check.automaton, name) for name, check in checks.items()},
        rounds=[
            (number, f"{one.updates:,}", one.states, one.errors_found, _length(one.shortest_error))
            for number, one in enumerate(result.rounds)
        ],
        kept=result.kept_round,
    )


def _errors(check: Check, subject: str) -> Finding:
    if not check.errors:
        searched = coverage(check.checked_up_to, check.longest_tested, check.prefixes_tested)
        return Finding(f"{subject} made no error in a fresh search.", searched, "errors")
    first = check.errors[0]
    verdict = "accepts" if first.network else "rejects"
    return Finding(
        f"{subject} is wrong at length {len(first.symbols):,}.",
        f"It {verdict} {quoted(first.symbols, check.automaton.alphabet)}, the shortest error that "
        "a fresh search found.",
        "errors",
        adverse=True,
    )


def _summary(check: Check) -> tuple[str, ...]:
    accuracy = "not measured" if check.accuracy is None else percent(check.accuracy)
    return _length(check.shortest_error), accuracy, f"{check.prefixes_tested:,}"


def _length(length: int | None) -> str:
    return "none found" if length is None else f"{length:,}"
