"""What an extraction found, in plain words. Each finding says whether it was proved or sampled."""

from dataclasses import replace

from nerode.automata import DFA, PDFA, CounterMachine
from nerode.base import (
    Status,
    label,
    percent,
    plural,
    visible,
)
from nerode.extraction.result import MOSTLY, Equivalence, Extraction, Fidelity, FidelityScore
from nerode.report import Finding, describe, quoted
from nerode.search import (
    SHORT,
    Agreement,
    answer_text,
    coverage_text,
    longest_measured,
    nothing_found,
    on_short_words,
    pooled,
    too_little_tested,
    witness_finding,
)
from nerode.verification import proof_finding

GROUP_NAMES = {"accepted": "accepted", "rejected": "rejected", "near_miss": "near misses"}

_ROUGHLY = 0.5
_CLOSE, _EXACT = 0.1, 1e-3  # A weighted automaton's error, as a fraction of the network's spread.
# Less than this says nothing about a network: it may fit a few short strings and guess after them.
_FEWEST_TESTED, _FEWEST_PREFIXES, _SHORTEST_REACH = 50, 500, 50
_MAIN, _SECOND, _BACKGROUND = 70, 50, 30

_ENDINGS = {
    Status.SETTLED: "when it found nothing more to learn from",
    Status.COMPLETE: "when its work was done",
    Status.GROWING: "while longer strings were still adding states",
    Status.NO_COUNTER: "without finding a counter",
    Status.NO_MACHINE: "without a one-counter machine that fits",
    Status.TIME_LIMIT: "at the time limit",
    Status.QUERY_LIMIT: "at the limit on queries",
    Status.STATE_LIMIT: "at the limit on states",
    Status.MEMORY_LIMIT: "at the memory limit",
    Status.INTERRUPTED: "when it was interrupted",
}


def findings(result: Extraction) -> list[Finding]:
    """States what was found. A check that could not tell says so first."""
    if result.proof:
        size = plural(result.automaton.size, "state")
        headline = f"Proved: the network follows an automaton of {size} on every string."
        found = [proof_finding(result.proof, headline)]
        if against := result.against:
            right = f"So it is right on every string, judged by {language_name(against)}."
            verdict = Finding(right, evidence="proof", priority=_MAIN)
            found.append(_same(result, against))
            found.append(verdict if result.proved_right else _errors(result, against))
        return found
    found = [_fit(result), *_details(result)]
    if result.against:
        errors = _errors(result, result.against)
        found.append(_same(result, result.against))
        found.insert(0 if _undecided(result) and not result.errors else len(found), errors)
    if not departures_are_errors(result):
        found.append(_departures(result))
    return [*found, _search(result)]


def departures_are_errors(result: Extraction) -> bool:
    """Says whether the automaton is the language's, so that one list of strings tells all."""
    same = result.against is not None and result.against.same_automaton is True
    return same and result.departures == result.errors


def language_name(against: Equivalence) -> str:
    """Returns the language's name, fit to print."""
    return label(against.name, 200)


def is_acceptor(result: Extraction) -> bool:
    """Says whether the automaton gives verdicts."""
    return result.settings.kind == "dfa"


def figure_text(fidelity: Fidelity, value: float) -> str:
    """Writes a figure in the fidelity's measure."""
    return percent(value) if fidelity.measure == "agreement" else f"{value:.3g}"


def _fit(result: Extraction) -> Finding:
    automaton, fidelity = f"a {describe(result.automaton)}", result.fidelity
    if result.automaton.kind == "dfa":
        automaton = f"an automaton of {plural(result.automaton.size, 'state')}"
    follows = f"the network follows {automaton}"
    if fidelity is None or (overall := fidelity.headline) is None:
        detail = "It is the best guess so far, and its fidelity was not measured."
        return too_little_tested(follows, detail, "automaton")
    if isinstance(overall, Agreement):
        headline, detail, poor = _acceptor_fit(result, fidelity, overall, automaton)
        longest = max((row.length or 0 for row in fidelity.by_length), default=0)
        possible = min(_SHORTEST_REACH, result.floor.length if result.floor else _SHORTEST_REACH)
        enough = overall.tested >= _FEWEST_TESTED and longest >= longest_measured(possible)
    else:
        fit = {"wfa": _weighted_fit, "pdfa": _probabilistic_fit}.get(
            result.automaton.kind, _class_fit
        )
        headline, detail, poor = fit(result, fidelity, overall, automaton)
        fewest = _FEWEST_PREFIXES if result.automaton.kind == "pdfa" else _FEWEST_TESTED
        enough = overall.tested >= fewest
    if not enough:
        return too_little_tested(follows, f"{detail}.", "fidelity")
    return Finding(headline, f"{detail}.", "fidelity", adverse=poor, priority=_MAIN)


def _follows_on_data(score: FidelityScore, constant: float, automaton: str) -> tuple[str, bool]:
    """Returns the headline for held-out words, and whether it is adverse."""
    if score.automaton <= constant:
        headline = f"On the data, {automaton} does no better than a constant answer."
    elif score.automaton < MOSTLY:
        headline = f"On the data, the network follows {automaton} only in part."
    else:
        verb = "follows" if score.automaton == 1 else "mostly follows"
        return f"On held-out data, the network {verb} {automaton}.", False
    return headline, True


def _acceptor_fit(
    result: Extraction, fidelity: Fidelity, overall: Agreement, automaton: str
) -> tuple[str, str, bool]:
    rows = fidelity.by_length
    longest = max((row.length or 0 for row in rows), default=0)
    detail = f"Sampled: they agree on {_share(overall)} of up to {plural(longest, 'symbol')}"
    detail += _interval(overall)
    short = on_short_words(rows) or overall
    if short.rate != overall.rate:
        detail += f", and on {percent(short.rate)} of those of up to {SHORT}"
    worst = min(rows, key=lambda row: row.high, default=overall)
    if worst.group and worst.high < MOSTLY:
        kind = GROUP_NAMES[worst.group] + ("" if worst.group == "near_miss" else " strings")
        detail += f". It falls to {percent(worst.rate)} on {kind} of length {worst.length:,}"
    if isinstance(score := fidelity.baseline, FidelityScore) and score.baseline is not None:
        detail += (
            f". On {score.tested:,} {score.inputs}, an n-gram baseline agrees with the network on "
            f"{percent(score.baseline)}, and the automaton on {percent(score.automaton)}"
        )
    headline = _follows(result, overall.rate, automaton)
    if overall.rate < MOSTLY <= short.rate:
        headline = f"On short strings, the network mostly follows {automaton}."
    return headline, detail, overall.rate < MOSTLY


def _class_fit(
    result: Extraction, fidelity: Fidelity, overall: FidelityScore, automaton: str
) -> tuple[str, str, bool]:
    detail = f"Sampled: they agree on {percent(overall.automaton)} of {overall.tested:,} "
    detail += overall.inputs + _interval(overall)
    if fidelity.constant is not None:
        detail += f". A constant answer agrees on {percent(fidelity.constant)}"
    if isinstance(fidelity.overall, Agreement):
        detail += f". On strings drawn from the automaton, they agree on {_share(fidelity.overall)}"
    parts = [part for part in fidelity.parts if part.tested >= 20]
    worst = min(parts, key=lambda part: part.automaton, default=overall)
    if worst.automaton < min(overall.automaton - 0.05, MOSTLY):
        detail += f". It falls to {percent(worst.automaton)} on {visible(worst.inputs)}"
    if held := fidelity.held_out:
        headline, poor = _follows_on_data(held, fidelity.constant or 0, automaton)
        return headline, detail, poor
    return _follows(result, overall.automaton, automaton), detail, overall.automaton < MOSTLY


def _follows(result: Extraction, rate: float, automaton: str) -> str:
    if rate == 1 and not result.departures:
        return f"The network follows {automaton} on the strings tested."
    if rate >= MOSTLY:
        return f"The network mostly follows {automaton}."
    return f"The network follows {automaton} only in part."


def _weighted_fit(
    result: Extraction, fidelity: Fidelity, overall: FidelityScore, automaton: str
) -> tuple[str, str, bool]:
    detail = (
        f"Sampled: on {overall.tested:,} {overall.inputs}, the root-mean-square error in "
        f"{visible(result.follows or '')} is {overall.automaton:.3g}"
    )
    share = overall.automaton / result.spread if result.spread else float(bool(result.departures))
    if _EXACT < share < 1 and result.spread:
        detail += f", or {percent(share)} of its standard deviation"
    elif result.spread is not None:
        detail += f", and its standard deviation {result.spread:.3g}"
    if share <= _EXACT and not result.departures:
        return f"The network follows {automaton} on the strings tested.", detail, False
    if share <= _CLOSE:
        return f"On {overall.inputs}, the network follows {automaton} closely.", detail, False
    return f"The network follows {automaton} only in part.", detail, True


def _probabilistic_fit(
    result: Extraction, fidelity: Fidelity, overall: FidelityScore, automaton: str
) -> tuple[str, str, bool]:
    within, tolerance = result.within_tolerance[0].automaton, result.tolerance or 0
    verb = "follows" if within >= MOSTLY and overall.automaton <= tolerance else "approximates"
    if poor := within < _ROUGHLY:
        verb = "only roughly approximates"
    return (
        f"A{automaton[1:]} {verb} the network, with a KL divergence of "
        f"{overall.automaton:.3g} nats per symbol.",
        f"On {overall.tested:,} prefixes ({overall.inputs}), its likeliest next symbol is "
        f"the network's after {percent(result.top_symbol[0].automaton)}, and every probability is "
        f"within {tolerance:g} of the network's after {percent(within)}",
        poor,
    )


def _details(result: Extraction) -> list[Finding]:
    """Returns the findings that only some kinds have."""
    parts = _depth(result), _rank(result), _baseline(result), _learning(result)
    return [finding for finding in parts if finding]


def _depth(result: Extraction) -> Finding | None:
    if result.counts_up_to is None:
        return None
    poor = [row for row in result.by_depth if row.agreement.rate < MOSTLY]
    detail = "The machine's counter has no such limit."
    if poor:
        detail += (
            f" On fresh {poor[0].agreement.group} strings that count {poor[0].depth // 2 + 1} to "
            f"{poor[0].depth} steps up, they agree on only {percent(poor[0].agreement.rate)}."
        )
    elif result.by_depth:
        overall, deepest = pooled([row.agreement for row in result.by_depth]), result.by_depth[-1]
        detail = f"They agree on {_share(overall)} that count up to {deepest.depth} steps."
    strings = visible(result.counting_pattern or "plain runs")
    least = "" if poor else "at least "
    headline = f"On {strings}, the network counts exactly up to {least}{result.counts_up_to}."
    return Finding(headline, detail, "depth", adverse=bool(poor), priority=_SECOND)


def _rank(result: Extraction) -> Finding | None:
    if not result.by_rank or result.hankel_shape is None:
        return None
    (prefixes, suffixes), most = result.hankel_shape, result.by_rank[-1].rank
    return Finding(
        f"Held-out error chose the rank {result.automaton.size}.",
        f"Of the ranks up to {most}, it is the smallest that is nearly as good as the best, "
        f"whose error is {min(it.error for it in result.by_rank):.3g}. The Hankel block has "
        f"{plural(prefixes, 'row')} and {plural(suffixes, 'column')}.",
        "rank",
    )


def _baseline(result: Extraction) -> Finding | None:
    fidelity = result.fidelity
    if fidelity is None or not isinstance(score := fidelity.headline, FidelityScore):
        return None
    own, other, low, high = score.automaton, score.baseline, score.low, score.high
    if other is None or score.tested < _FEWEST_TESTED:
        return None
    worse = own < other if fidelity.measure == "agreement" else own > other
    alike = figure_text(fidelity, own) == figure_text(fidelity, other)
    level = alike or (low is not None and high is not None and low <= other <= high)
    headline = f"An n-gram baseline is {'closer to' if worse else 'further from'} the network."
    what = f" It is {fidelity.baseline}." if isinstance(fidelity.baseline, str) else ""
    return Finding(
        "An n-gram baseline does about as well." if level else headline,
        f"On the same inputs, its {fidelity.measure} is {figure_text(fidelity, other)}, and the "
        f"automaton's {figure_text(fidelity, own)}.{what}",
        "fidelity",
        adverse=worse and not level,
        priority=_SECOND if worse or level else _BACKGROUND,
    )


def _learning(result: Extraction) -> Finding | None:
    if (learning := result.learning) is None:
        return None
    if learning.method == "weighted_lstar":
        headline = "The states began as those of weighted L*."
        detail = f"L* gave {plural(learning.lstar_states or 0, 'state')}. Then states were split "
    else:
        headline = "States were added where they cut the divergence most."
        detail = "Weighted L* did not finish within the limits. So from one state, they were split "
    own = learning.prefixes_from_data
    sources = f"{own:,} from your data, the rest drawn" if own else "drawn"
    detail += (
        "where that helped, arcs were rerouted, and states that predict alike were merged. Each "
        f"state's probabilities are the network's mean over a sample of {learning.prefixes:,} "
        f"prefixes, {sources} from the network."
    )
    if learning.merged_from is not None:
        detail += (
            f" An automaton of {learning.merged_from:,} states was a little closer, but each "
            "further state gained far less than these. A lower --tolerance keeps them."
        )
    return Finding(headline, detail, "automaton")


def _same(result: Extraction, against: Equivalence) -> Finding:
    name = language_name(against)
    if against.same_automaton is None and result.automaton.kind == "counter":
        return Finding(
            f"That automaton was not proved to accept exactly {name}.",
            "Only a finite automaton can be compared in full. The network was tested against both.",
        )
    if against.same_automaton is None:
        return Finding(
            f"That automaton was not compared with {name}.",
            "The language is not known to be regular, so only the network was tested against it.",
        )
    if against.difference is None:
        verb = "accepts exactly" if is_acceptor(result) else "gives exactly the outputs of"
        detail = (
            "Proved for strings of every length. This holds for the automaton, not the network."
        )
        return Finding(f"That automaton {verb} {name}.", detail, "automaton", priority=_SECOND)
    word = quoted(against.difference, result.automaton.alphabet)
    detail = f"Proved: a shortest string on which they differ is {word}"
    if isinstance(result.automaton, DFA | CounterMachine):
        accepts = result.automaton.accepts(against.difference)
        detail += (
            f", which the automaton {answer_text(accepts)} and the language "
            f"{answer_text(not accepts)}"
        )
    headline = f"That automaton does not match {name}."
    return Finding(headline, f"{detail}.", "automaton", adverse=True, priority=_SECOND)


def _undecided(result: Extraction) -> bool:
    return result.floor is not None and not result.floor.reached


def _errors(result: Extraction, against: Equivalence) -> Finding:
    name, checked = language_name(against), against.checked_up_to
    if result.errors:
        alphabet = result.automaton.alphabet
        return witness_finding("The network is wrong", result.errors[0], alphabet, name, checked)
    headline = f"No error against {name} was found."
    passed = Finding(headline, coverage_text(checked), "search", priority=_MAIN)
    return nothing_found(passed, result.floor, f"the network follows {name}")


def _departures(result: Extraction) -> Finding:
    checked, probabilistic = result.checked_up_to, result.tolerance is not None
    if result.departures:
        first, alphabet = result.departures[0], result.automaton.alphabet
        lead = "The network departs from the automaton"
        if probabilistic:
            lead = f"Some probabilities differ by more than {result.tolerance:g}"
        found = witness_finding(lead, first, alphabet, "the automaton", checked, noun="departure")
        return replace(found, priority=_SECOND)
    if _undecided(result) and result.search_stopped_by is not Status.COMPLETE:
        departs = "the network departs from the automaton"
        return too_little_tested(departs, coverage_text(checked), "search", _SECOND)
    if result.fidelity is None or result.fidelity.overall is None:
        return Finding("Departures from the automaton were not checked.", "", "search")
    headline = "No departure from the automaton was found."
    if probabilistic:
        headline = f"No probability was found to differ by more than {result.tolerance:g}."
        if isinstance(pdfa := result.automaton, PDFA) and pdfa.probabilities.max() < (
            result.tolerance or 0
        ):
            headline = f"The automaton gives no probability over {result.tolerance:g}."
            return Finding(headline, "So no departure says little. Lower --tolerance.", "search")
    return Finding(headline, coverage_text(checked), "search", priority=_BACKGROUND)


def _search(result: Extraction) -> Finding:
    longest = f", of up to {plural(result.longest_tested, 'symbol')}" * bool(result.longest_tested)
    finished = result.status in (Status.SETTLED, Status.GROWING)
    limited = not finished and result.status not in (Status.NO_COUNTER, Status.NO_MACHINE)
    return Finding(
        f"The search stopped {_ENDINGS[result.search_stopped_by]}.",
        f"In {result.seconds:.1f} s it tested at least {plural(result.prefixes_tested, 'string')}, "
        f"prefixes included{longest}. Learning ended {_ENDINGS[result.status]}."
        + " The automaton is the best so far."
        * limited,
        "search",
        adverse=not finished,
    )


def _share(row: Agreement) -> str:
    return f"{percent(row.rate)} of {plural(row.tested, 'fresh string')}"


def _interval(row: Agreement | FidelityScore) -> str:
    ends = row.estimate.percent_range()
    return f" (95% interval {ends})" if ends else ""
