"""The report of a comparison."""

from statistics import median

from matplotlib.figure import Figure

from nerode.base import label, percent, plural
from nerode.report import (
    GRAY,
    Chart,
    Column,
    Columns,
    Finding,
    Report,
    Section,
    Table,
    automaton_drawing,
    quoted,
    rate_chart,
)
from nerode.search import coverage_text, is_proved_shortest, nothing_found, pooled, shortest_text
from nerode.workflows.comparison.result import Automata, Comparison

_CLOSE = 0.9
_MOST_MATCHES = 50


def findings(result: Comparison) -> list[Finding]:
    """States where the networks differ, and what they share."""
    found = [_differences(result)]
    if result.by_length:
        found.append(_agreement(result))
    if result.automata:
        found.append(_automata(result, result.automata))
    if result.matches:
        found.append(_matches(result))
    return found


def report(result: Comparison) -> Report:
    """Returns the whole report."""
    first, second = _names(result)
    which = f"The first is {first}, and the second {second}."
    differences = Table(
        "differences",
        ["length", "first", "second", "string"],
        [
            (
                len(one.symbols),
                *map(_answer, (one.first, one.second)),
                quoted(one.symbols, result.alphabet, 400),
            )
            for one in result.differences
        ],
        title=which,
        note="Each was shrunk, then confirmed on your models. x^14 stands for 14 repeats of x.",
    )
    searched = coverage_text(result.checked_up_to, result.longest_tested, result.prefixes_tested)
    drawn = "Walks along both automata" if result.automata else "Symbols drawn uniformly"
    caption = f"{drawn}. Bars are 95% intervals."
    agreement = rate_chart("agreement", "agreement", {"": result.by_length}, caption)
    return Report(
        "Comparison report",
        f"{first} and {second}",
        findings(result),
        [
            _automata_section(result.automata, first, second) if result.automata else None,
            Section("differences", "Where they differ", [differences, searched]),
            Section("agreement", "Agreement by length", [agreement]) if result.by_length else None,
            _neurons_section(result, which) if result.matches else None,
        ],
    )


def _automata_section(automata: Automata, first: str, second: str) -> Section:
    sides = ("first", first, automata.first), ("second", second, automata.second)
    drawings = [
        automaton_drawing(dfa, side, f"{name} ({side}): {plural(dfa.size, 'state')}")
        for side, name, dfa in sides
    ]
    return Section("automata", "Their automata", [Columns(drawings)])


def _neurons_section(result: Comparison, which: str) -> Section:
    table = Table(
        "matches",
        ["first", "second", Column("correlation", "{:+.2f}".format)],
        [(it.first, it.second, it.correlation) for it in result.matches[:_MOST_MATCHES]],
        title=f"The closest matches. {which}",
    )
    meaning = (
        "Each neuron of the first network, beside the neuron of the second that it correlates with "
        "most. A match shows that both hold the same information, and not that either uses it."
    )
    return Section("neurons", "Matching neurons", [meaning, Columns([_match_chart(result), table])])


def _names(result: Comparison) -> list[str]:
    return [label(name, 60) for name in result.names]


def _answer(text: str) -> str:
    return label(text, 80)


def _differences(result: Comparison) -> Finding:
    checked = result.checked_up_to
    if not result.differences:
        searched = coverage_text(checked, result.longest_tested, result.prefixes_tested)
        passed = Finding("No input was found on which they differ.", searched, "differences")
        return nothing_found(passed, result.floor, "they differ")
    one, (first, second) = result.differences[0], _names(result)
    proved = is_proved_shortest(one.symbols, checked)
    return Finding(
        f"They first differ at length {len(one.symbols):,}{'' if proved else ', of those found'}.",
        f"On {quoted(one.symbols, result.alphabet)}, {first}: {_answer(one.first)}; {second}: "
        f"{_answer(one.second)}. {shortest_text(one.symbols, checked)}",
        "differences",
        adverse=True,
    )


def _agreement(result: Comparison) -> Finding:
    overall, worst = pooled(result.by_length), min(result.by_length, key=lambda row: row.rate)
    detail = (
        f"Sampled: {overall.tested:,} strings of up to {result.by_length[-1].length:,} symbols."
    )
    if worst.rate < overall.rate:
        detail += f" It is least at length {worst.length:,}, with {percent(worst.rate)}."
    shares = f"{percent(overall.rate)} of {overall.tested:,} drawn strings"
    if own := result.on_data:
        shares = f"{percent(own.rate)} of your {plural(own.tested, 'input')}, and on {shares}"
    elif result.automata is None:
        detail += " Their symbols are drawn evenly, unlike real text's. --data tries your own."
    return Finding(f"They agree on {shares}.", detail, "agreement")


def _automata(result: Comparison, automata: Automata) -> Finding:
    if automata.difference is None:
        return Finding(
            f"Both give the same automaton, of {plural(automata.first.size, 'state')}.",
            "That is proved of the automata, and not of the networks.",
            "automata",
        )
    return Finding(
        f"Their automata differ, with {automata.first.size:,} and {automata.second.size:,} states.",
        f"A shortest string that tells the automata apart is "
        f"{quoted(automata.difference, result.alphabet)}.",
        "automata",
    )


def _matches(result: Comparison) -> Finding:
    sizes, (first, second) = [abs(one.correlation) for one in result.matches], _names(result)
    if (result.unrelated or 0) >= _CLOSE:
        return Finding(
            "Their neurons match as well when they read different strings.",
            f"The median correlation is then {result.unrelated:.2f}, so position explains it.",
            "neurons",
        )
    return Finding(
        f"{sum(size >= _CLOSE for size in sizes):,} of {len(sizes):,} neurons of {first} have a "
        f"close match in {second}.",
        f"Close is a correlation of at least {_CLOSE}, of either sign. The median is "
        f"{median(sizes):.2f}, and {result.unrelated:.2f} when the two read different strings.",
        "neurons",
    )


def _match_chart(result: Comparison) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        sizes = [abs(one.correlation) for one in result.matches]
        axes.plot(range(1, len(sizes) + 1), sizes, label="best match")
        axes.axhline(
            result.unrelated or 0, color=GRAY, ls="--", label="median on different strings"
        )
        axes.set(ylim=(0, 1.02), xlabel="neurons of the first, best first", ylabel="|correlation|")
        axes.legend(loc="center left")

    return Chart("matches", "The correlation of each neuron with its best match", draw)
