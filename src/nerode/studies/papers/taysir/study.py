"""The TAYSIR study: automata from the competition's networks, against those of its winner."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from nerode.base import FilePath, Outcome, stream
from nerode.extraction import ExtractSettings
from nerode.report import Table
from nerode.studies import Claim, Job, Runs, Step, Study, Summary, analyzed, id_defaults, judge

if TYPE_CHECKING:
    from nerode.extraction import Extraction

# The winner's error and states. On track 2 the error is a million times the mean squared one.
WINNER = {
    "1.1": (0.075, 7708),
    "1.2": (0.0, 8),
    "1.7": (0.0, 2),
    "1.9": (0.0075, 201),
    "1.10": (0.0149, 1483),
    "1.11": (0.0084, 500),
    "2.3": (0.035, 110),
    "2.8": (0.10, 162),
}


class ScoredSettings(ExtractSettings):
    """An extraction from one of the competition's networks. `data` is the `fit` half."""

    weights: FilePath
    design: FilePath
    held_out: FilePath


def extract_and_score(settings: ScoredSettings, job: Job) -> Outcome:
    """The held-out half is opened only after the automaton is fixed."""
    from nerode.studies.papers.taysir.networks import CompetitionNetwork, read_strings

    network = CompetitionNetwork(settings.design, settings.weights)
    data = read_strings(settings.data)
    found = analyzed("extract", settings, [network.model()], job.folder, data=data)
    common = found.outcome()
    scores = network.score(cast("Extraction", found).automaton, read_strings(settings.held_out))
    return replace(common, metrics={**scores, **common.metrics})


def summarize(runs: Runs) -> Summary:
    """Sets the median error and size on each network beside the winner's."""
    rows = [
        [
            name,
            *(_written(str(name), group.median(it)) for it in ("error", "low", "high")),
            group.median("automaton_states"),
            _written(str(name), WINNER[name][0]) if name in WINNER else None,
            WINNER[name][1] if name in WINNER else None,
        ]
        for (name,), group in runs.by("network").items()
    ]
    head = ["network", "error", "from", "to", "states", "winner's error", "winner's states"]
    note = "Medians over the seeds, on the held-out half, with the ends of a 95% interval."
    table = Table("errors", head, rows, title="Error and size", note=note)
    return Summary(list(_claims(runs)), [table])


def _claims(runs: Runs) -> Iterator[Claim]:
    for name, (error, states) in WINNER.items():
        own, tenth = runs.where(network=name), name.startswith("2")
        ours, size = own.median("error"), own.median("automaton_states")
        yield judge(
            f"On {name}, the automaton is as small and as faithful as the winner's",
            ours <= (error / 10 if tenth else error) and size <= states,
            on=[own],
            test=f"The median error is at most {'a tenth of ' * tenth}the winner's, and the median "
            "size at most the winner's.",
            ours=f"{_written(name, ours)} with {size:,.0f} states",
            published=f"{_written(name, error)} with {states:,} states",
        )


def _written(name: str, error: float) -> str:
    return f"{error:.2g}" if name.startswith("2") else f"{error:.2%}"


def generate_data(folder: Path) -> None:
    """Writes a small untrained acceptor, and random strings, in the layout of the real files."""
    from safetensors.numpy import save_file

    rng, home = stream(0, "data"), folder / "taysir"
    home.mkdir(parents=True, exist_ok=True)
    shapes = {"rnn.weight_ih_l0": (4, 4), "rnn.weight_hh_l0": (4, 4), "head.0.weight": (2, 4)}
    shapes |= {"rnn.bias_ih_l0": (4,), "rnn.bias_hh_l0": (4,), "head.0.bias": (2,)}  # type: ignore[dict-item]
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(weights, home / "1.0.safetensors")
    design = {"track": 1, "alphabet": ["0", "1", "<s>", "</s>"], "start": 2, "end": 3}
    design |= {"cell": "rnn_tanh", "layers": 1, "hidden": 4, "bidirectional": False, "head": [4, 2]}
    (home / "1.0.json").write_text(json.dumps(design), encoding="utf-8")
    for part in ("fit", "heldout"):
        lines = (" ".join(map(str, word)) + "\n" for word in rng.integers(2, size=(200, 12)))
        (home / f"1.0.{part}.txt").write_text("".join(lines), encoding="utf-8")


_SCORED = Step(ScoredSettings, extract_and_score, id_defaults=partial(id_defaults, "extract"))
STUDY = Study(summarize, steps={"extract_and_score": _SCORED}, generate_data=generate_data)
