"""The MLRegTest study: networks and their extracted automata on four test sets."""

import gzip
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import Field

from nerode.automata import DFA
from nerode.base import FilePath, Outcome, Value, percent, stream
from nerode.data import resolve_language
from nerode.extraction import ExtractSettings
from nerode.report import GRAY, MARKERS, Chart, Table
from nerode.studies import (
    Claim,
    Job,
    OnModel,
    Runs,
    Step,
    Study,
    Summary,
    analyzed,
    id_defaults,
    judge,
    same_seed,
)
from nerode.studies.papers.words import first_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nerode.extraction import Extraction

_TESTS = ("SR", "SA", "LR", "LA")
_SIDES = ("network", "automaton")


class TestedSettings(OnModel, ExtractSettings):
    """An extraction, and the files on which to score both the network and the automaton."""

    tests: dict[str, FilePath] = Field(min_length=1)


def extract_and_test(settings: TestedSettings, job: Job) -> Outcome:
    """The test files are opened only after the automaton is fixed."""
    from nerode.training import evaluate

    model = settings.open(job, "extract")
    result = cast("Extraction", analyzed("extract", settings, [model], job.folder))
    metrics: dict[str, Value] = {}
    for side, scorer in zip(_SIDES, (model, result.automaton), strict=True):
        scores = {name: evaluate(scorer, path).accuracy for name, path in settings.tests.items()}
        metrics[side] = statistics.fmean(score or 0 for score in scores.values())
        metrics |= {f"{side}_{name}": score for name, score in scores.items()}
    common = result.outcome()
    return replace(common, metrics=metrics | common.metrics)


def summarize(runs: Runs) -> Summary:
    """Compares each automaton with the network that it came from."""
    tested = runs.step("automata")
    chart = Chart.captioned(
        "accuracy",
        "Mean accuracy on the test sets, for each network and its automaton. Above the line, the "
        "automaton is the more accurate.",
        partial(_draw_pairs, runs=tested),
        (4.8, 3.6),
    )
    tables = [_accuracy_table(tested), _networks_table(tested)]
    return Summary(list(_claims(tested.converged())), tables, [chart] if len(tested) else [])


def _claims(runs: Runs) -> Iterator[Claim]:
    gains = np.subtract(runs.values("automaton"), runs.values("network"))
    better, worse = int((gains > 0).sum()), int((gains < 0).sum())
    yield judge(
        "The automaton is more accurate than the network that it came from",
        runs.mean("automaton") > runs.mean("network") and better > worse,
        on=[runs],
        test="Over the four test sets its mean is higher, and it is better more often than worse.",
        ours=f"{percent(runs.mean('automaton'))} against {percent(runs.mean('network'))}; better "
        f"for {better} networks, worse for {worse}, equal for {len(gains) - better - worse}",
        published=None,
    )
    random, adversarial = (
        (runs.mean(f"network_S{kind}") + runs.mean(f"network_L{kind}")) / 2 for kind in "RA"
    )
    yield judge(
        "The adversarial test sets are harder for networks than the random ones",
        adversarial < random,
        on=[runs],
        test="The networks' mean accuracy is lower on SA and LA than on SR and LR.",
        ours=f"{percent(adversarial)} against {percent(random)}",
        published=None,
    )
    flawed = len(runs.values("shortest_error"))
    yield judge(
        "The search finds an error in every network, whatever its test accuracy",
        flawed == len(runs),
        on=[runs],
        test="Each network contradicts the true automaton on some string that was tried.",
        ours=f"{flawed} of {len(runs)} networks, of which {runs.values('network').count(1)} are "
        "perfect on all four test sets",
        published=None,
    )


def _accuracy_table(runs: Runs) -> Table:
    columns = [(side, test) for side in _SIDES for test in _TESTS]
    rows = [
        [*key, *(percent(group.mean(f"{side}_{test}")) for side, test in columns)]
        for key, group in runs.by("language", "cell").items()
    ]
    head = ["language", "cell", *(f"{side} {test}" for side, test in columns)]
    title = "Accuracy on the four test sets"
    return Table("accuracy", head, rows, title=title, note="Means over the seeds.")


def _networks_table(runs: Runs) -> Table:
    axes = runs.axes()
    rows = [
        [
            *(run.point[axis] for axis in axes),
            *(percent(Runs([run]).mean(side)) for side in _SIDES),
            run.metrics["automaton_states"],
            run.metrics.get("same_automaton"),
            first_error(run),
        ]
        for run in runs
    ]
    head = [*axes, *_SIDES, "states", "exact", "network's shortest error found"]
    note = "Mean accuracy on the test sets. An exact automaton accepts just the true language."
    return Table("networks", head, rows, title="Each network", note=note)


def _draw_pairs(figure: "Figure", runs: Runs) -> None:
    axes = figure.subplots()
    axes.axline((1, 1), slope=1, color=GRAY, linewidth=0.8)
    for index, ((language,), group) in enumerate(runs.by("language").items()):
        pairs = (group.values(side) for side in _SIDES)
        axes.plot(*pairs, MARKERS[index % len(MARKERS)], label=str(language), alpha=0.75)
    axes.set(xlabel="network", ylabel="automaton")
    figure.legend(loc="outside upper center", ncols=3)


def generate_data(folder: Path) -> None:
    """Writes two small languages in the benchmark's layout, with random strings in every set."""
    rng = stream(0, "data")
    lengths = {"Train": (4, 10), "Dev": (4, 10)}
    lengths |= {f"Test{test}": (4, 10) if test[0] == "S" else (10, 16) for test in _TESTS}
    for banned in ("aa", "ab"):
        name, dfa = f"no-{banned}", ~DFA.from_regex(f".*{banned}.*", "abc")
        home, language = folder / "mlregtest" / name, resolve_language(dfa)
        dfa.save(home / f"{name}.att")
        for split, (shortest, beyond) in lengths.items():
            words = [word for n in range(shortest, beyond) for word in language.sample(n, 60, rng)]
            lines = (
                f"{''.join(dfa.alphabet[symbol] for symbol in word)}\t{str(label).upper()}\n"
                for word, label in zip(words, language.label(words), strict=True)
            )
            packed = gzip.compress("".join(lines).encode(), mtime=0)
            (home / f"{name}_{split}.txt.gz").write_bytes(packed)


_TESTED = Step(
    TestedSettings,
    extract_and_test,
    analysis=True,
    inherit=same_seed,
    id_defaults=partial(id_defaults, "extract"),
)
STUDY = Study(summarize, steps={"extract_and_test": _TESTED}, generate_data=generate_data)
