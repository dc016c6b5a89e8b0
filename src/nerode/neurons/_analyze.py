"""The entry point: every analysis of neurons that applies to the models and the data."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from torch import Tensor

from nerode.core._contracts import Scorer, Traceable
from nerode.core._layout import Layout
from nerode.data._corpus import FileOptions
from nerode.neurons._ablation import Reach, experiment
from nerode.neurons._align import readable
from nerode.neurons._collect import Pool, Sites, chosen_sites, collect, traced
from nerode.neurons._concepts import Tag, concept
from nerode.neurons._interventions import trials_for
from nerode.neurons._probe import Split
from nerode.neurons._rankings import SALIENT_MASS
from nerode.neurons._result import Neurons, Status
from nerode.neurons._run import NetworkTests, ProbeTests, Run, Step, ranking_names
from nerode.neurons._sentences import Data, Sentences, read_sentences
from nerode.neurons._sources import Recorded, read_activations
from nerode.neurons._splits import split_sentences
from nerode.neurons._store import Activations, Store
from nerode.neurons._top import top_neurons
from nerode.neurons._weights import weight_count
from nerode.storage._errors import InputError, did_you_mean
from nerode.storage._version import software_versions
from nerode.training._settings import checked

Source = Scorer | Recorded
Steered = Mapping[str | int, float] | Iterable[tuple[str | int, float]]

# Default sizes, as words times weights, and the range of words that each is kept within.
_UNTAGGED_WORK, _UNTAGGED_WORDS = 10**12, (5_000, 100_000)
_ABLATION_WORK, _ABLATION_WORDS = 10**10, (150, 10_000)
_LARGE_MODEL = 2 * 10**7


class _Settings(BaseModel):
    tokens: int | None = Field(default=None, ge=1)
    examples: int | None = Field(default=None, ge=1)
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    mass: float = Field(gt=0, le=1)
    pool: Literal["last", "first", "mean"]
    reach: Literal["both", "output", "recurrence"]
    seed: int = Field(ge=0, lt=2**63)


def analyze(
    models: Source | Sequence[Source],
    data: Data | Sentences,
    tag: Tag = None,
    *,
    sites: Sites = None,
    pool: Pool = "last",
    rank_by: str | None = None,
    mass: float = SALIENT_MASS,
    ablate: str | Sequence[str] | None = None,
    steer: Steered | None = None,
    ablation_data: Data | Sentences | None = None,
    reach: Reach = "both",
    cells: bool = False,
    rows: str | None = None,
    skip_unreadable: bool = False,
    tokens: int | None = None,
    examples: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    names: Sequence[str] | None = None,
    store: Store = None,
    file_options: FileOptions | None = None,
    progress: Callable[[str], None] | None = None,
) -> Neurons:
    """Ranks a network's neurons, and tests whether they carry a concept and whether it uses them.

    Args:
        models: A `Traceable` model, which is left unchanged; or activations, as for
            `read_activations`; or a list of these. The first is analysed, and with any others it
            is also ranked by cross-model correlation.
        data: The corpus: a file, a list of texts or of lists of words, or `read_sentences(...)`.
        tag: The concept, as for `concept`. By default the data's own tags, if it has any.
        sites: Which activations to use, and `pool` which step of a word, as for `collect`.
        rank_by: The main ranking: `probe`, `probeless`, `max-corr`, `min-corr`, `variance`, `mean`
            or `random`. By default the first of these that applies.
        mass: The share of a tag's weight that its salient neurons hold.
        ablate: The rankings to ablate along from both ends, or `all`, or `none`. By default the
            main one from both ends, and the others from the top.
        steer: Neurons, by name or index, each with a value to hold it at. By default the best
            neuron, at each end of its range.
        ablation_data: What to ablate and steer on, such as labelled texts or translations. By
            default the sentences that the probe was not trained on.
        reach: Who sees an ablated or steered value: later steps (`recurrence`), the layers above
            (`output`) or `both`.
        cells: Whether ablation zeroes an LSTM's c along with its h.
        rows: For plain text, `chars` or `words`. By default the first model's own tokens.
        skip_unreadable: Whether to leave out sentences with a symbol that a model lacks.
        tokens: The most words to use, in sentences chosen at random. By default all of a tagged
            corpus, and up to 100,000 of any other.
        examples: The most sentences to ablate and steer on. By default up to 10,000 words' worth,
            and fewer for a large model.
        seconds: Once this time has passed, no further test of the ranking starts.
        seed: Seeds everything random.
        names: What to call each model in the result.
        store: The folder to keep activations in, as for `collect`.
        file_options: How to read `data`, where that cannot be worked out.
        progress: Called with the name of each stage as it begins.

    Returns:
        The rankings and their tests. After Ctrl-C during the tests, those that were finished.

    Raises:
        InputError: If a model is a black box, or the data or an argument does not fit it.
    """
    began, stage = time.perf_counter(), progress or (lambda name: None)
    asked = {"tokens": tokens, "examples": examples, "seconds": seconds, "mass": mass}
    settings = checked(_Settings, asked | {"pool": pool, "reach": reach, "seed": seed})
    sources, labels = _sources(models, names)
    networks = [source for source in sources if isinstance(source, Traceable)]
    model = sources[0] if isinstance(sources[0], Traceable) else None
    if model is None and (steer or ablation_data is not None or cells or _listed(ablate)):
        raise InputError(
            "Ablation and steering need the model itself. Give it, not its activations."
        )
    if len(networks) < len(sources) and (tokens or skip_unreadable or (sites and not networks)):
        raise InputError(
            "--tokens, --site and --skip-unreadable choose what to record, and these activations "
            "are recorded already. Leave them out."
        )

    stage("Reading the corpus")
    sentences = read_sentences(data, model, rows=rows, file_options=file_options)
    if len(networks) == len(sources):
        sentences = _sampled(sentences, networks[0], tokens, seed)
        sentences = readable(networks, sentences) if skip_unreadable else sentences
    tagged = tag is not None or sentences.tags is not None
    found = concept(sentences, tag, file_options) if tagged else None
    split = split_sentences(sentences, seed) if tagged else None
    order = _held_out_first(sentences, split, seed)
    known = ranking_names(tagged, len(sources))
    main = _ranking(rank_by or known[0], known)
    if model is not None:
        weights, layout = weight_count(model), Layout(chosen_sites(model.sites, sites))
        ablated = _ablated(ablate, main, known, large=weights > _LARGE_MODEL)
        steered = None if steer is None else _steered(steer, model, layout)
        experiment(model.sites, [(site, 0) for site in layout], 0, reach, cells)
        own, own_order = sentences, order
        if ablation_data is not None:
            own = read_sentences(ablation_data, model, rows=rows)
            own = readable([model], own) if skip_unreadable else own
            own_order = _held_out_first(own, None, seed)
        elif split is not None:
            own_order = order[: max(1, len(order) - len(_sentences_of(sentences, split.train)))]
        words = int(np.clip(_ABLATION_WORK // max(weights, 1), *_ABLATION_WORDS))
        trials = trials_for(model, own, own_order, examples, words)

    def record(source: Source, label: str) -> Activations:
        stage(title := f"Collecting the activations of {label}")
        if not isinstance(source, Scorer):
            return read_activations(source, sentences, store=store)
        told = partial(_tell_share, stage, title)
        return collect(source, sentences, sites=sites, pool=pool, store=store, progress=told)

    first, *others = map(record, sources, labels)
    run = Run(first, seed, notes=[*sentences.notes, *first.notes, *_store_notes(first, model)])
    steps: list[Step] = []
    if found is not None and split is not None:
        stage(f"Probing for {found.name}")
        twin = partial(record, label="the untrained network")
        steps += ProbeTests.fit(run, found, split, mass).steps(main, model, twin)
    if others:
        stage("Correlating the models")
        run.rank_across(others)
    stage("Ranking the neurons")
    run.rank_alone()
    ranking = run.rankings[main].tolist()
    top, excerpts = top_neurons(first, ranking, found, run.probing, order, seed)
    if model is not None:
        if steered is None:
            ends = dict.fromkeys(float(f"{end:.3g}") for end in (top[0].low, top[0].high))
            steered = [(top[0].neuron, end) for end in ends]
        steps += NetworkTests(run, model, trials, reach, cells).steps(ablated, steered)
    status = _run_steps(steps, stage, began + (seconds or np.inf))
    intervened = model is not None and bool(run.ablations or run.steering)
    return Neurons(
        status=status,
        remedy=_remedy(status, run),
        data=sentences.name,
        models=tuple(labels),
        tokens=sentences.tokens,
        sentences=len(sentences),
        sites=first.sites,
        constant=run.constant,
        unknown_rate=first.unknown_rate,
        ranked_by=main,
        ranking=tuple(ranking),
        accuracy=run.probing.accuracy if run.probing else None,
        probe=run.probing,
        rankings={name: tuple(run.rankings[name].tolist()) for name in known},
        correlation=run.correlation,
        ablations=run.ablations,
        steering=tuple(run.steering),
        interventions=trials.texts if intervened else (),
        top=top,
        excerpts=excerpts,
        seconds=time.perf_counter() - began,
        notes=(*run.notes, *([trials.note] if intervened else [])),
        settings=settings | {"tag": found.name if found else None, "cells": cells},
        versions=software_versions(),
    )


def _sources(
    models: Source | Sequence[Source], names: Sequence[str] | None
) -> tuple[list[Source], list[str]]:
    given = list(models) if isinstance(models, list | tuple) else [models]
    if not given:
        raise InputError("There is nothing to analyse. Give a MODEL, or --activations FILE.")
    if names is not None and (isinstance(names, str) or len(names) != len(given)):
        raise InputError(f"names is {names!r}. List one for each of the {len(given)} models.")
    recorded = str, os.PathLike, np.ndarray, Tensor
    sources = [one if isinstance(one, recorded) else traced(one) for one in given]  # type: ignore[arg-type]
    own = (
        str(one) if isinstance(one, str | os.PathLike) else f"model {number}"
        for number, one in enumerate(given, 1)
    )
    return sources, list(names or own)


def _sampled(sentences: Sentences, model: Traceable, most: int | None, seed: int) -> Sentences:
    if most is None and sentences.tags is None:
        most = int(np.clip(_UNTAGGED_WORK // max(weight_count(model), 1), *_UNTAGGED_WORDS))
    if most is None or sentences.tokens <= most:
        return sentences
    order = np.random.default_rng([seed, 4]).permutation(len(sentences))
    count = max(1, np.searchsorted(np.diff(sentences.offsets)[order].cumsum(), most, side="right"))
    note = f"Used a random {count:,} of the {len(sentences):,} sentences, each whole (--tokens)."
    return sentences.take(sorted(order[:count].tolist()), note)


def _sentences_of(sentences: Sentences, rows: np.ndarray) -> np.ndarray:
    return np.unique(np.searchsorted(sentences.offsets, rows, side="right") - 1)


def _held_out_first(sentences: Sentences, split: Split | None, seed: int) -> list[int]:
    """Shuffles the sentences, with those that the probe trains on last."""
    order = np.random.default_rng([seed, 5]).permutation(len(sentences))
    if split is not None:
        trained = np.isin(order, _sentences_of(sentences, split.train))
        order = order[np.argsort(trained, kind="stable")]
    return order.tolist()


def _ranking(name: str, known: list[str]) -> str:
    if name in known:
        return name
    if name not in (every := ranking_names(True, 2)):
        raise InputError(f"There is no ranking {name!r}. {did_you_mean(str(name), every)}")
    needs = "a concept. Pass --tag" if name.startswith("probe") else "several models. Add another"
    raise InputError(f"The {name} ranking needs {needs}, or choose from: {', '.join(known)}.")


def _listed(names: str | Sequence[str] | None) -> list[str]:
    listed = names.split(",") if isinstance(names, str) else list(names or ())
    return [name for name in listed if name != "none"]


def _ablated(
    asked: str | Sequence[str] | None, main: str, known: list[str], *, large: bool
) -> dict[str, bool]:
    """Returns the rankings to ablate along, and whether from the bottom too."""
    if asked is None:
        return {name: name == main for name in (main, *(["random"] if large else known))}
    listed = known if "all" in _listed(asked) else _listed(asked)
    return {_ranking(name, known): True for name in listed}


def _steered(asked: Steered, model: Traceable, layout: Layout) -> list[tuple[int, float]]:
    found = []
    for name, value in asked.items() if isinstance(asked, Mapping) else asked:
        unit = layout.unit(int(name)) if str(name).isdecimal() else str(name)
        site = unit.partition("[")[0]
        if site in model.sites and site not in layout:
            raise InputError(f"{unit} is not among the neurons recorded. Add --site {site}.")
        found.append((layout.index(unit), float(value)))
        experiment(model.sites, [(site, 0)], value, "both")
    return found


def _tell_share(stage: Callable[[str], None], title: str, share: float) -> None:
    if share:
        stage(f"{title}: {share:.0%}")


def _store_notes(activations: Activations, model: Traceable | None) -> list[str]:
    if model is None:
        return ["With activations alone, there is no untrained network, ablation or steering."]
    done = "Reused the activations in" if activations.reused else "Stored the activations in"
    return [f"{done} {activations.path}."]


def _run_steps(steps: Iterable[Step], stage: Callable[[str], None], deadline: float) -> Status:
    try:
        for title, step in steps:
            if time.perf_counter() >= deadline:
                return Status.TIME_LIMIT
            stage(title)
            step()
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    return Status.COMPLETE


def _remedy(status: Status, run: Run) -> str | None:
    if status is not Status.COMPLETE:
        more = "Raise --seconds" if status is Status.TIME_LIMIT else "Run it again"
        return f"Some tests were not run. {more}: the activations are stored, and will be reused."
    if run.constant == run.activations.layout.size:
        return "No neuron varies on these words. Check the weights, the tokenizer and the corpus."
    if run.activations.unknown_rate > 0.3:
        return "Many words are unknown to the model. Check --tokenizer, or use text like its own."
    if run.probing is None and not run.correlation:
        return "Name a concept with --tag, or add models trained from other seeds."
    return None
