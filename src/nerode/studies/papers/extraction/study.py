"""The claims, tables and figures of the extraction study (Weiss, Goldberg and Yahav 2018)."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from nerode.base import percent, written
from nerode.report import BLUE, GRAY, Chart, Table, length_axis, whole_ticks
from nerode.studies import Claim, Runs, Study, Summary, draw_curves, draw_dots, judge
from nerode.studies.papers.extraction.runs import DEEPEST, LENGTHS, MEASURE
from nerode.studies.papers.words import first_error, spelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PUBLISHED_PARENS = {
    ("gru", "refinement"): ("8", "99.98%"),
    ("gru", "sampling"): ("2", "87.12%"),
    ("lstm", "refinement"): ("8", "99.98%"),
    ("lstm", "sampling"): ("3", "94.19%"),
}
_PUBLISHED_DEPTH = 8
_NETWORK = ("against", "cell", "hidden", "seed")
_LENGTH_COLUMNS = [f"length {length:,}" for length in LENGTHS]


def summarize(runs: Runs) -> Summary:
    """Like the paper, uses only those networks that learned their language."""
    learned = runs.step("tomita_automata", "random_automata").converged()
    random = learned.step("random_automata")
    parens, longer = (runs.step(it).converged() for it in ("parens_automata", "parens_longer"))
    perfect = _perfect(learned + parens + longer)
    claims = [
        *_regular_claims(learned, random),
        *_parens_claims(parens),
        *_error_claims(perfect),
    ]
    tables = [
        _fidelity_table("random", "Random regular languages", random, "cell", "hidden"),
        _fidelity_table("uniform", "All regular languages", learned),
        _fidelity_table("balanced", "All regular languages, balanced strings", learned),
        _accuracy_table(learned),
        _parens_table(parens),
        _orders_table(parens, longer),
        _errors_table(perfect),
    ]
    methods = {str(method): group for (method,), group in learned.by("method").items()}
    charts = [
        Chart.captioned(
            "fidelity",
            "Agreement with the network on regular languages, on strings of which half are in "
            "the language. Mean over the networks.",
            partial(_draw_fidelity, methods=methods),
        ),
        Chart.captioned(
            "sizes",
            "The size of each automaton extracted for a regular language. Bars mark the means.",
            partial(_draw_sizes, methods=methods),
        ),
    ]
    depths = Chart.captioned(
        "depths",
        "The depth of each automaton for parentheses, over all networks and orders of the "
        "alphabet. A dot's area is its number of runs, and the line marks the published depth.",
        partial(_draw_depths, runs=parens),
    )
    return Summary(claims, tables, [*(charts if len(learned) else []), *[depths] * any(parens)])


def _regular_claims(learned: Runs, random: Runs) -> Iterator[Claim]:
    gru = random.where(cell="gru", method="refinement")
    means = [gru.mean("uniform_fidelity", length) for length in LENGTHS]
    yield judge(
        "Refinement is faithful to GRUs on random regular languages, up to length 1,000",
        min(means) >= 0.99,
        on=[gru],
        test="Mean agreement on uniform strings is at least 99% at lengths 10, 50, 100 and 1,000.",
        ours=", ".join(map(percent, means)),
        published="99.8% to 100%",
    )
    refined, quantized = (random.where(method=name) for name in ("refinement", "quantization"))
    sizes = [group.median("unminimized_states") for group in (refined, quantized)]
    yield judge(
        "Quantization gives far larger automata than refinement",
        sizes[1] >= 10 * sizes[0],
        on=[refined, quantized],
        test="On random regular languages, its median size is at least ten times as large. Each "
        "cell that it met counts as a state.",
        ours=f"{written(sizes[1])} states against {written(sizes[0])}",
        published="about 60,000 states against 10 or 11 (once 155)",
    )
    longest = [group.mean("uniform_fidelity", LENGTHS[-1]) for group in (refined, quantized)]
    yield judge(
        "Refinement is more faithful than quantization on long strings",
        longest[0] > longest[1],
        on=[refined, quantized],
        test="On random regular languages, its mean agreement at length 1,000 is higher.",
        ours=f"{percent(longest[0])} against {percent(longest[1])}",
        published="99.9% or more, against anything from 0% to above 99%",
    )
    ours, theirs = (learned.where(method=name) for name in ("tolerant", "refinement"))
    yield judge(
        "The default method recovers the true automaton at least as often as refinement",
        ours.mean("same_automaton") >= theirs.mean("same_automaton"),
        on=[ours, theirs],
        test="Over all regular languages, it gives exactly the language for as many networks.",
        ours=f"{_count(ours, 'same_automaton')} against {_count(theirs, 'same_automaton')}",
        published=None,
    )


def _parens_claims(parens: Runs) -> Iterator[Claim]:
    for cell in ("gru", "lstm"):
        names = ("refinement", "sampling")
        groups = refined, sampled = [parens.where(cell=cell, method=name) for name in names]
        depths, shares = zip(*(_PUBLISHED_PARENS[cell, name] for name in names), strict=True)
        yield judge(
            f"On parentheses, refinement nests deeper than random sampling ({cell.upper()})",
            refined.mean("depth") > sampled.mean("depth"),
            on=groups,
            test="Its automata match brackets to a greater depth, as a mean over the networks "
            "and the orders of the alphabet.",
            ours=" against ".join(group.text("depth") for group in groups),
            published=" against ".join(depths),
        )
        yield judge(
            f"On parentheses, refinement is more faithful than random sampling ({cell.upper()})",
            refined.mean("training_fidelity") > sampled.mean("training_fidelity"),
            on=groups,
            test="Its mean agreement on strings like the training strings is higher.",
            ours=" against ".join(group.text("training_fidelity", share=True) for group in groups),
            published=" against ".join(shares),
        )


def _error_claims(perfect: Runs) -> Iterator[Claim]:
    default, refined, sampled = (
        perfect.where(method=name) for name in ("tolerant", "refinement", "sampling")
    )
    # The paper runs sampling only on its networks for parentheses.
    compared = [it.where(against="parens") for it in (refined, sampled)]
    by_refinement, by_sampling = (_networks_with(it, "exposed_errors") for it in compared)
    yield judge(
        "Refinement exposes errors in networks with perfect test accuracy, and sampling does not",
        by_refinement > 0 and by_sampling == 0,
        on=compared,
        test="On parentheses, some counterexample of refinement is an error of the network, and "
        "none of sampling.",
        ours=f"in {by_refinement} of {len(compared[0].by(*_NETWORK))} networks for parentheses, "
        f"against {by_sampling}",
        published="in some networks, against none",
    )
    by_search = _networks_with(default, "found_error")
    by_refinement = _networks_with(refined, "exposed_errors")
    yield judge(
        "The default search finds errors in more of those networks than refinement exposes",
        by_search > by_refinement,
        on=[default, refined],
        test="Over all languages, it finds an error in more networks with perfect test accuracy.",
        ours=f"in {by_search} of {len(default)} networks, against {by_refinement}",
        published=None,
    )


def _fidelity_table(name: str, title: str, runs: Runs, *axes: str) -> Table:
    metric = "balanced_fidelity" if name == "balanced" else "uniform_fidelity"
    rows = [
        [
            *key,
            len(group),
            group.median("unminimized_states"),
            group.median("automaton_states"),
            _count(group, "same_automaton"),
            *(percent(group.mean(metric, length)) for length in LENGTHS),
            percent(group.mean("training_fidelity")),
        ]
        for key, group in runs.by(*axes, "method").items()
    ]
    sizes = ["median states", "minimized"]
    head = [*axes, "method", "networks", *sizes, "exact", *_LENGTH_COLUMNS, "training"]
    drawn = "half from the language" if metric == "balanced_fidelity" else "uniformly, as published"
    note = (
        f"Mean agreement with the network, on strings drawn {drawn}; under training, on strings "
        "like the training strings. An exact automaton accepts just the true language."
    )
    return Table(name, head, rows, title=title, note=note)


def _accuracy_table(runs: Runs) -> Table:
    rows = [
        [method, *(percent(group.mean("balanced_accuracy", length)) for length in LENGTHS)]
        for (method,), group in runs.by("method").items()
    ]
    note = "Mean agreement of the automaton with the true language, on the balanced strings."
    title = "All regular languages, accuracy"
    return Table("accuracy", ["method", *_LENGTH_COLUMNS], rows, title=title, note=note)


def _parens_table(runs: Runs) -> Table:
    rows = []
    for (cell, method), group in runs.by("cell", "method").items():
        depth, share = _PUBLISHED_PARENS.get((str(cell), str(method)), ("", ""))
        deep = sum(it >= _PUBLISHED_DEPTH for it in group.values("depth"))
        limited = sum(run.metrics["stopped"] not in ("settled", "growing") for run in group)
        fidelity = group.text("training_fidelity", share=True)
        counts = [len(group), deep, limited]
        rows.append([cell, method, *counts, group.text("depth"), depth, fidelity, share])
    head = ["cell", "method", "runs", f"depth {_PUBLISHED_DEPTH} or more", "stopped by a limit"]
    head += ["depth", "published", "agreement", "published"]
    note = (
        "The depth is the largest k up to which k opening brackets are accepted with k closing "
        f"ones, and rejected with one more or fewer; at most {DEEPEST}. Agreement is with the "
        "network, on strings like the training strings."
    )
    return Table("parens", head, rows, title="Balanced parentheses", note=note)


def _orders_table(runs: Runs, longer: Runs) -> Table:
    def depths(group: Runs) -> str:
        return ", ".join(map(written, group.values("depth")))

    rows = []
    for (cell, seed), network in (runs + longer).by("cell", "seed").items():
        for (method,), group in network.by("method").items():
            own = [depths(group.step(step)) for step in ("parens_automata", "parens_longer")]
            rows.append([cell, seed, network.median("network_depth"), method, *own])
    head = ["cell", "seed", "network's depth", "method", "depth in each order", "longer run"]
    note = "The first order, which the longer run uses too, starts with the brackets."
    return Table("orders", head, rows, title="Depth by the order of the alphabet", note=note)


def _errors_table(perfect: Runs) -> Table:
    methods, rows = ("refinement", "refinement_retry", "sampling"), []
    for key, group in perfect.by(*_NETWORK).items():
        searched = next(map(first_error, group.where(method="tolerant")), None)
        exposed = [_shortest_exposed(group.where(method=name)) for name in methods]
        rows.append([*("" if part is None else str(part) for part in key), searched, *exposed])
    head = ["language", *_NETWORK[1:], "tolerant, with search", *methods]
    note = (
        "The shortest error found. Except for tolerant, only the method's own counterexamples "
        "count, in any of its runs on the network."
    )
    title = "Errors of networks with perfect test accuracy"
    return Table("errors", head, rows, title=title, note=note)


def _shortest_exposed(runs: Runs) -> str | None:
    words = [word for run in runs for word in run.details["exposed"]]
    return spelled(min(words, key=len)) if words else "none found" if len(runs) else None


def _networks_with(runs: Runs, metric: str) -> int:
    return sum(any(group.values(metric)) for group in runs.by(*_NETWORK).values())


def _perfect(runs: Runs) -> Runs:
    """Also keeps the runs that did not finish, since their networks may have been perfect."""
    kept = runs.converged().all
    return Runs([run for run in kept if run.metrics.get("network_test_accuracy", 1) == 1])


def _count(runs: Runs, metric: str) -> str:
    return f"{sum(map(bool, runs.values(metric)))} of {len(runs)}"


def _draw_fidelity(figure: "Figure", methods: dict[str, Runs]) -> None:
    axes = figure.subplots()
    draw_curves(axes, methods, "balanced_fidelity", each=False)
    length_axis(axes, LENGTHS, log=True)
    axes.set_ylabel("agreement")
    figure.legend(loc="outside upper center", ncols=3)


def _draw_sizes(figure: "Figure", methods: dict[str, Runs]) -> None:
    draw_dots(figure, methods, "unminimized_states")
    figure.axes[0].set(xscale="log", xlabel="states")


def _draw_depths(figure: "Figure", runs: Runs) -> None:
    axes, groups = figure.subplots(), runs.by("cell", "method")
    axes.axvline(_PUBLISHED_DEPTH, color=GRAY, linewidth=0.8)
    for row, group in enumerate(groups.values()):
        counts = Counter(group.values("depth"))
        areas = [10 * count for count in counts.values()]
        axes.scatter(list(counts), [row] * len(counts), areas, color=BLUE, zorder=2)
    axes.set_yticks(range(len(groups)), [f"{cell}, {method}" for cell, method in groups])
    axes.set(xlabel="depth", ylim=(len(groups) - 0.5, -0.5))
    whole_ticks(axes.xaxis)


STUDY = Study(summarize, steps={"extract_and_measure": MEASURE})
