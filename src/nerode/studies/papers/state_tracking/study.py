"""The study `state-tracking`: which automata today's cells learn, and whether they are right."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from nerode.report import GRAY, MARKERS, Chart, Column, Table
from nerode.studies import Claim, Run, Runs, Step, Study, Summary, id_defaults, judge
from nerode.studies.papers.state_tracking.runs import (
    NETWORKS,
    ExamineSettings,
    TrackSettings,
    run_examination,
    run_training,
)
from nerode.studies.papers.words import first_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TASKS = {
    "parity": "Parity",
    "arithmetic": "Arithmetic modulo 5",
    "symmetric3": "S3",
    "alternating5": "A5",
}
# Grazzi et al. 2025: scaled accuracy on parity and on arithmetic, as best (median) of three seeds.
_PUBLISHED = {
    "slstm": ("1.000 (1.000)", "0.787 (0.124)"),
    "mamba": ("0.000 (0.000)", "0.095 (0.066)"),
    "mamba_negative": ("1.000 (1.000)", "0.241 (0.214)"),
    "deltanet": ("0.017 (0.010)", "0.314 (0.214)"),
    "deltanet_negative": ("1.000 (0.999)", "0.971 (0.826)"),
}
_THEORY = {True: "possible", False: "ruled out", None: "open"}
_PERFECT, _SOLVED, _UNSOLVED = 0.9995, 0.9, 0.2
_ERRORS = {"observed_error": "on its own string", "shortest_error": "that the search finds"}


def summarize(runs: Runs) -> Summary:
    """Sets each network's accuracy beside theory, its automaton and its errors."""
    runs = Runs([_with_known_error(run) for run in runs.all if run.kind == "examine"])
    tasks = [task for task in _TASKS if len(runs.where(task=task))]
    predicted = _keep(runs, lambda it: it["predicted_error"] is not None)
    claims = [*_accuracy_claims(runs), *_error_claims(runs)]
    claims += [_drift_claim(runs, predicted, metric) for metric in _ERRORS]
    caption = "Predicted and real lengths of failure. The band is a factor of two either way."
    return Summary(
        claims,
        [*(_task_table(runs.where(task=task), task) for task in tasks), _network_table(runs)],
        [Chart.captioned("drift", caption, partial(_draw, predicted), (4.8, 4.2))]
        * bool(predicted),
    )


def _with_known_error(run: Run) -> Run:
    """Adds the shorter of the search's error and that on the string which drift picked."""
    lengths = filter(None, map(run.metrics.get, _ERRORS))
    return replace(run, metrics=run.metrics | {"known_error": min(lengths, default=None)})


def _keep(runs: Runs, holds: Callable[[dict[str, Any]], bool]) -> Runs:
    return Runs([run for run in runs if holds(run.metrics)])


def _best(runs: Runs) -> float:
    return max(runs.values("scaled_accuracy"), default=math.nan)


def _accuracy_claims(runs: Runs) -> list[Claim]:
    def claim(name: str, task: str, upper: list[str], lower: list[str], published: str) -> Claim:
        groups = {it: runs.where(task=task, network=it) for it in upper + lower}
        best = {network: _best(group) for network, group in groups.items()}
        worst_upper, best_lower = (
            min(map(best.__getitem__, upper)),
            max(map(best.__getitem__, lower)),
        )
        holds = worst_upper >= _SOLVED and best_lower <= _UNSOLVED
        test = (
            f"The best seed's scaled accuracy is at least {_SOLVED}, against at most {_UNSOLVED}."
        )
        if task == "arithmetic":
            holds, test = worst_upper > best_lower, "In the best seed's scaled accuracy."
        ours = "; ".join(f"{NETWORKS[it][0]} {score:.3f}" for it, score in best.items())
        found = judge(name, holds, list(groups.values()), test=test, ours=ours, published=published)
        if max(worst_upper, best_lower) <= _UNSOLVED:
            return found.doubted("None of these networks learned the task.")
        return found

    return [
        claim(
            "Mamba and DeltaNet learn parity only with negative eigenvalues",
            "parity",
            ["mamba_negative", "deltanet_negative"],
            ["mamba", "deltanet"],
            "1.000 and 1.000, against 0.000 and 0.017",
        ),
        claim(
            "On arithmetic, DeltaNet with negative eigenvalues beats the other linear cells",
            "arithmetic",
            ["deltanet_negative"],
            ["mamba", "mamba_negative", "deltanet"],
            "0.971, against at most 0.314",
        ),
        *(
            claim(
                f"One layer learns {_TASKS[task]} with two factors, and not with one",
                task,
                ["factors2"],
                ["deltanet_negative"],
                "so reported by Siems et al. (second-hand)",
            )
            for task in ("symmetric3", "alternating5")
        ),
    ]


def _error_claims(runs: Runs) -> list[Claim]:
    ruled_out = _keep(runs, lambda it: it["possible"] is False)
    perfect = _keep(runs, lambda it: it["scaled_accuracy"] >= _PERFECT)
    wrong, flawed = (sorted(it.values("known_error")) for it in (ruled_out, perfect))
    lengths = f", of length {flawed[0]:,} to {flawed[-1]:,}" if flawed else ""
    right = judge(
        "Networks that score 1.000 are right",
        not flawed,
        [runs, perfect],
        test="Neither the search nor drift finds an error in any of them.",
        ours=f"{len(flawed)} of {len(perfect)} have an error{lengths}",
        published=None,
    )
    if not flawed and not all(run.metrics["floor_reached"] for run in perfect):
        right = right.doubted("A search tested too little to answer. Raise max_queries.")
    return [
        judge(
            "Every network that a theorem rules out has an error",
            len(wrong) == len(ruled_out),
            [runs, ruled_out],
            test="One is found.",
            ours=f"{len(wrong)} of {len(ruled_out)}",
            published="theorem",
        ),
        right,
    ]


def _ratio(run: Run, metric: str) -> float:
    """Returns the real length of failure over the predicted one, or infinity if none was found."""
    metrics: dict[str, Any] = run.metrics
    return (metrics[metric] or math.inf) / metrics["predicted_error"]


def _drift_claim(runs: Runs, predicted: Runs, metric: str) -> Claim:
    close = sum(1 / 2 <= _ratio(run, metric) <= 2 for run in predicted)
    silent = _keep(runs, lambda it: it["predicted_error"] is it["observed_error"] is None)
    return judge(
        f"Drift predicts the length of the first error {_ERRORS[metric]}",
        close > len(predicted) / 2,
        [runs, predicted],
        test="It is within a factor of two, for most networks for which it predicts a failure.",
        ours=f"{close} of {len(predicted)}. It predicts none for {len(silent)} more, of which "
        f"{len(silent.values('shortest_error'))} have an error",
        published=None,
    )


def _task_table(runs: Runs, task: str) -> Table:
    def each(group: Runs, metric: str) -> str:
        return " / ".join(
            "none" if it.metrics[metric] is None else f"{it.metrics[metric]:,}" for it in group
        )

    column = {"parity": 0, "arithmetic": 1}.get(task)
    rows = [
        [
            NETWORKS[str(network)][0],
            _THEORY[next(iter(group)).metrics["possible"]],  # type: ignore[index]
            f"{_best(group):.3f} ({group.median('scaled_accuracy'):.3f})",
            *([] if column is None else [_PUBLISHED.get(str(network), ("", ""))[column]]),
            each(group, "automaton_states"),
            f"{sum(group.values('same_automaton'))} of {len(group)}",
            each(group, "known_error"),
        ]
        for (network,), group in runs.by("network").items()
        if len(group)
    ]
    accuracies = ["scaled accuracy", *["published"] * (column is not None)]
    return Table(
        task,
        ["network", "theory", *accuracies, "states", "right automaton", "shortest error"],
        rows,
        title=_TASKS[task],
        note="Accuracy is the best seed's, with the median in parentheses. States and the lengths "
        "of errors are given for each seed.",
    )


def _network_table(runs: Runs) -> Table:
    scores = ("scaled_training_accuracy", "scaled_accuracy")
    numbers = (*scores, "automaton_states", "predicted_error", "observed_error")
    rows = [
        [
            _TASKS[str(run.point["task"])],
            NETWORKS[str(run.point["network"])][0],
            run.point["seed"],
            *(run.metrics[name] for name in numbers),
            first_error(run),
        ]
        for (_, _), group in runs.by("task", "network").items()
        for run in group
    ]
    accuracies = (
        Column(it, "{:.3f}".format) for it in ("at training lengths", "on longer strings")
    )
    drift = "predicted failure", "failure on that string"
    columns: list[str | Column] = [
        "task",
        "network",
        "seed",
        *accuracies,
        "states",
        *drift,
        "error from the search",
    ]
    note = "A failure without a prediction came within the 40 symbols that the prediction reads."
    return Table("networks", columns, rows, title="Every network", note=note)


def _draw(predicted: Runs, figure: "Figure") -> None:
    axes = figure.subplots()
    for marker, (metric, name) in zip(MARKERS, _ERRORS.items(), strict=False):
        found = Runs([run for run in predicted if run.metrics[metric] is not None])
        lengths = found.values("predicted_error"), found.values(metric)
        axes.plot(*lengths, marker, fillstyle="none", label=f"first error {name}")
    ends = [30, 1.3 * max(predicted.values("predicted_error"))]
    axes.fill_between(ends, [it / 2 for it in ends], [2 * it for it in ends], color=GRAY, alpha=0.2)
    axes.set(xscale="log", yscale="log", xlabel="predicted length", ylabel="real length")
    figure.legend(loc="outside upper center")


def _same_task(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return {"task": source["task"], "seed": source["seed"]}


STUDY = Study(
    summarize,
    {
        "track": Step(TrackSettings, run_training),
        "examine": Step(
            ExamineSettings,
            run_examination,
            inherit=_same_task,
            id_defaults=partial(id_defaults, "extract"),
        ),
    },
)
