"""What an analysis of capacity found, in plain words, for the page and the terminal alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nerode.base import (
    label,
    percent,
    plural,
    visible,
)
from nerode.capacity.result import Against, Capacity, CountsByLength, Saturation, Stage
from nerode.capacity.theory.hierarchy import FORMAL
from nerode.capacity.view.tracking import tracking_findings
from nerode.report import URGENT, Finding
from nerode.search import (
    coverage_text,
    most_symbols,
    nothing_found,
    pooled,
    witness_finding,
)

_FEWEST_FOR_LEVEL = 4
_SPACES = {
    "constant": "is finite-state",
    "logarithmic": "can count",
    "linear": "can store its input",
}


def findings(result: Capacity) -> list[Finding]:
    """States what was found, and says of each thing whether it is a theorem or evidence."""
    found = list(tracking_findings(result))
    if result.space or not found:
        found.append(_place(result))
    if witness := result.witness:
        detail = (
            f"Evidence, computed exactly on set weights for this function: {witness.function}. "
            f"Hankel ranks: {_series(witness.ranks)}. "
            f"Configurations: {_series(witness.configurations)}."
        )
        trend = "levels off" if _is_level(witness.ranks) else "keeps growing"
        headline = (
            f"On its witness, the Hankel rank {trend} up to length {witness.ranks.lengths[-1]}."
        )
        found.append(Finding(headline, detail, "growth"))
    found += _counting(result)
    if result.ranks:
        found.append(_ranks(result.ranks))
    if result.saturation:
        found.append(_saturation(result.saturation))
    if result.attacks:
        found.append(_attack(result))
    if result.against:
        found.append(_against(result.against, result.alphabet or ()))
    return found


def _place(result: Capacity) -> Finding:
    if result.space is None:
        return Finding(
            "The hierarchy does not place this architecture.",
            "It covers one-directional Elman (tanh), GRU, LSTM, QRNN and stack networks.",
        )
    rational = "is rational" if result.rational else "is not rational"
    said = f"{_SPACES[result.space]}: it needs {result.space} space, and {rational}."
    if result.architecture in FORMAL:
        detail = "This is proved of these machines as a class. A single one may need less."
        return Finding(f"The {result.architecture} {said}", detail, "place")
    detail = (
        "This is proved of the architecture in the limit of large weights. That trained networks "
        "keep to it is a conjecture."
    )
    if result.saturation and result.saturation.ties:
        detail += " This network has ties, so the theorem does not cover its own limit."
    return Finding(f"The saturated {result.architecture} {said}", detail, "place", priority=10)


def _counting(result: Capacity) -> Iterator[Finding]:
    counting, counters = result.counting, result.counters
    if Stage.COUNTING in result.unchecked:
        yield Finding("Counting was not checked.", "The search did not finish.", priority=20)
    if result.counts is False:
        detail = "On the runs of symbols tried, no output kept in step with an earlier run."
        if result.growing:
            keep = "keeps" if len(result.growing) == 1 else "keep"
            detail += f" {plural(len(result.growing), 'unit')} {keep} growing all the same."
        headline, tried = "No counting was seen.", most_symbols(white_box=result._stepped)
        if len(result.alphabet or ()) > tried:
            headline = f"No counting was seen on {tried} of its symbols."
            detail += " Only the symbols at the two ends of its alphabet were tried."
        yield Finding(headline, detail, "counters", priority=30)
    if counting is None:
        return
    limit = "as far as was tried" if counting.reach >= counting.tried else "and not beyond"
    yield Finding(
        f"The network counts exactly up to {counting.reach}, {limit}.",
        f"Evidence: on the strings {visible(counting.pattern)}, the m at which its output changes "
        f"rises by {counting.slope:.3g} with each n from {counting.first} to {counting.reach}.",
        "counters",
        priority=80,
    )
    if counters:
        are = "is a counter" if len(counters) == 1 else "are counters"
        yield Finding(
            f"{plural(len(counters), 'unit')} {are}; the strongest is {counters[0].unit}.",
            "Evidence: each keeps growing, and its value moves the output. Holding all at 0 "
            f"changes {percent(result.clamped_changes or 0)} of the outputs beside that change.",
            "counters",
            priority=75,
        )
    elif result._units_checked:
        yield Finding(
            "No single unit was found to be a counter.",
            "None both grows without bound at a steady rate and moves the output. A count that is "
            "held in bounded units must fail at some depth.",
            "counters",
            priority=75,
        )


def _ranks(ranks: CountsByLength) -> Finding:
    top = ranks.counts[-1]
    trend = f"levels off at {top}" if _is_level(ranks) else f"is still growing at {top}"
    if ranks.counts[-2:] == (top, top) and len(ranks.counts) < _FEWEST_FOR_LEVEL:
        trend = f"is {top}"
    return Finding(
        f"Up to length {ranks.lengths[-1]}, the Hankel rank of its language {trend}.",
        f"Evidence, from some prefixes and suffixes of up to {ranks.lengths[-1]} symbols: "
        f"{_series(ranks)}. An automaton for them needs at least that many states. No block shows "
        "that the rank is bounded, or that it is not.",
        "growth",
    )


def _saturation(saturation: Saturation) -> Finding:
    overall = pooled(saturation.agreement)
    by_class = [
        f"{percent(pooled(rows).rate)} of those that the network has {group}"
        for group in ("accepted", "rejected")
        if (rows := [row for row in saturation.agreement if row.group == group])
    ]
    share = sum(gate.saturated for gate in saturation.gates) / len(saturation.gates)
    detail = f"They agree on {' and '.join(by_class)}. " if by_class else ""
    detail += f"{percent(share)} of its gate values are near a limit. "
    if saturation.ties:
        detail += f"There were {plural(saturation.ties, 'tie')}, which the theorems rule out. "
    if saturation.finite:
        states = plural(saturation.configurations.counts[-1], "state")
        detail += f"The saturated network has {states} in all, which is proved by listing them."
    same = "answer" if by_class else "top output"
    headline = (
        f"Its saturated limit gives the same {same} on {percent(overall.rate)} of "
        f"{plural(overall.tested, 'sampled string')}"
    )
    if len(by_class) == 1:
        headline += f", but the network {saturation.agreement[0].group} all of them"
    return Finding(f"{headline}.", detail.strip(), "saturation", priority=0 if by_class else 30)


def _attack(result: Capacity) -> Finding:
    attacks = result.attacks
    apart = sum(attack.network[0] != attack.network[1] for attack in attacks)
    wrong = [it.run for it in attacks if it.language is not None and it.language != it.network]
    detail = "A saturated one-layer QRNN cannot, once the runs are longer than its window."
    if all(it.language and len(set(it.language)) == 1 for it in attacks):
        detail += " Nor does the language."
    if wrong:
        detail += f" The network is wrong on one or both at runs of {', '.join(map(str, wrong))}."
    headline = (
        f"It tells the suffix attack's strings apart in {apart} of {plural(len(attacks), 'pair')}."
    )
    return Finding(headline, detail, "attack", adverse=bool(wrong))


def _against(against: Against, alphabet: Sequence[str]) -> Finding:
    name = label(against.name, 200)
    wrong = sum(row.tested - row.agreed for row in against.accuracy)
    if wrong and not against.errors:
        headline = f"It is wrong about {name} on {plural(wrong, 'sampled string')}."
        detail = "None of them was shortened, or confirmed on your own model."
        return Finding(headline, detail, "against", adverse=True, priority=URGENT)
    if not against.errors:
        detail = coverage_text(against.checked_up_to)
        detail += " `nerode extract --against` can search for longer."
        passed = Finding(f"No error against {name} was found.", detail, "against", priority=50)
        return nothing_found(passed, against.floor, f"it has errors against {name}")
    lead, first = f"It is wrong about {name}", against.errors[0]
    found = witness_finding(lead, first, alphabet, "the language", against.checked_up_to)
    detail = found.detail
    if poor := next((row for row in against.accuracy if row.rate < 0.99), None):
        detail += f" Sampled accuracy first falls below 99% at length {poor.length:,}."
    return replace(found, detail=detail, evidence="against")


def _is_level(growth: CountsByLength) -> bool:
    return (
        len(growth.counts) >= _FEWEST_FOR_LEVEL
        and len(set(growth.counts[-1 - len(growth.counts) // 4 :])) == 1
    )


def _series(growth: CountsByLength) -> str:
    return ", ".join(f"{count:,}" for count in growth.counts)
