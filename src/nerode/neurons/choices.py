"""The user's choices for an analysis of neurons, checked before any long work starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from torch import Tensor

from nerode.base import Context, Effort, InputError, did_you_mean, stream
from nerode.core import Layout, Scorer, Traceable, fitting_in, step_cost
from nerode.data import FileOptions
from nerode.neurons.ablation.curves import SHARES, experiment
from nerode.neurons.ablation.trials import Trials, trials_for
from nerode.neurons.corpus.concepts import Concept, concept, read_for_tag
from nerode.neurons.corpus.sentences import Sentences, read_sentences
from nerode.neurons.corpus.splits import shuffled_held_out, split_sentences
from nerode.neurons.recording.align import readable
from nerode.neurons.recording.collection import chosen_sites, traced
from nerode.neurons.recording.sources import Recorded
from nerode.neurons.settings import NeuronsSettings

Source = Scorer | Recorded

# The default for text without tags. A model with more weights than this gets fewer words.
_FULL_EFFORT_UP_TO, _UNTAGGED_WORDS, _FEWEST_WORDS = 10**7, 100_000, 5_000
# Past this `step_cost`, each point of an ablation curve takes about a second.
_LARGE_MODEL, _FEW_SHARES, _ONE_SHARE = 10**7, (0.05, 0.2, 0.45), (0.2,)


@dataclass(frozen=True, eq=False)
class Choices:
    """What to record, rank and test.

    Attributes:
        rankings: Those that can be made, the default first.
        model: The first source, unless that is recorded already. The fields after it need one.
        ablated: The rankings to ablate along, and for each whether from the bottom too.
        steered: Each neuron's column and value, or None for the default.
    """

    sources: list[Source]
    names: list[str]
    sentences: Sentences
    concept: Concept | None
    rankings: list[str]
    main: str
    model: Traceable | None = None
    trials: Trials | None = None
    ablated: dict[str, bool] = field(default_factory=dict)
    ablated_shares: Sequence[float] = SHARES
    steered: list[tuple[int, float]] | None = None

    @classmethod
    def of(
        cls, models: Source | Sequence[Source], settings: NeuronsSettings, context: Context
    ) -> Self:
        """Reads the corpus, and checks every option against it and the models."""
        sources, names = _sources_and_names(models, settings)
        networks = [source for source in sources if isinstance(source, Traceable)]
        model = sources[0] if isinstance(sources[0], Traceable) else None
        _refuse_idle_options(settings, model, len(networks), len(sources))
        tag, reading = settings.tag, settings.file_options or FileOptions()
        sentences = read_for_tag(settings.data, model, tag, settings.rows, reading, context)
        if len(networks) == len(sources):
            sentences = _sampled(sentences, networks[0], settings.tokens, settings.seed)
            sentences = readable(networks, sentences) if settings.skip_unreadable else sentences
        tagged = tag is not None or sentences.tags is not None
        found = concept(sentences, tag, reading) if tagged else None
        split = split_sentences(sentences, settings.seed) if tagged else None
        known = _ranking_names(tagged, len(sources))
        main = _known_ranking(settings.rank_by or known[0], known)
        choices = cls(sources, names, sentences, found, known, main)
        if model is None:
            return choices
        order = shuffled_held_out(sentences, split, settings.seed)
        return choices._with_model(model, order, settings, context)

    def _with_model(
        self, model: Traceable, order: list[int], settings: NeuronsSettings, context: Context
    ) -> Self:
        layout = Layout(chosen_sites(model, settings.sites))
        experiment(model, [(site, 0) for site in layout], 0, settings.reach, settings.cells)
        if settings.reach == "recurrence" and not model.edits_recurrence:
            raise InputError(
                "Only what a submodule returns can be changed, and not its recurrence. "
                "Leave out --reach."
            )
        large, asked = step_cost(model, head=True) > _LARGE_MODEL, settings.ablate
        if asked is None:
            names = (self.main, *(["random"] if large or settings.brief else self.rankings))
            ablated = {name: name == self.main for name in names}
        else:
            listed = self.rankings if "all" in asked else [it for it in asked if it != "none"]
            ablated = {_known_ranking(name, self.rankings): True for name in listed}
        steered = None
        if settings.steer is not None:
            steered = [_steered(*pair, model, layout) for pair in settings.steer]
        shares = (SHARES, _FEW_SHARES, _ONE_SHARE)[large + settings.brief]
        inputs = self.sentences
        if settings.ablation_data is not None:
            # The other file options describe the corpus, whose layout may differ from this one's.
            reading = FileOptions(encoding=(settings.file_options or FileOptions()).encoding)
            inputs = read_sentences(
                settings.ablation_data, model, file_options=reading, context=context
            )
            inputs = readable([model], inputs) if settings.skip_unreadable else inputs
            order = shuffled_held_out(inputs, None, settings.seed)
        return replace(
            self,
            model=model,
            trials=trials_for(model, inputs, order, settings.examples),
            ablated=ablated,
            ablated_shares=shares,
            steered=[] if settings.brief and steered is None else steered,
        )


def _sources_and_names(models: Any, settings: NeuronsSettings) -> tuple[list[Source], list[str]]:
    given = list(models) if isinstance(models, list | tuple) else [models]
    given, names = [*given, *(settings.activations or ())], settings.names
    if not given:
        raise InputError("There is nothing to analyze. Give a MODEL, or --activations FILE.")
    if names is not None and (isinstance(names, str) or len(names) != len(given)):
        raise InputError(f"names is {names!r}. List one for each of the {len(given)} models.")
    recorded = str, os.PathLike, np.ndarray, Tensor
    sources: list[Any] = [one if isinstance(one, recorded) else traced(one) for one in given]
    return sources, list(names or (_name(one, at) for at, one in enumerate(sources, 1)))


def _name(source: Source, number: int) -> str:
    path = source.info.path if isinstance(source, Scorer) else source
    return str(path) if isinstance(path, str | os.PathLike) else f"model {number}"


def _refuse_idle_options(
    settings: NeuronsSettings, model: Traceable | None, networks: int, sources: int
) -> None:
    ablates = set(settings.ablate or ()) - {"none"} or settings.ablation_data is not None
    edits = settings.steer or settings.cells or settings.examples or settings.reach != "both"
    if model is None and (ablates or edits):
        raise InputError(
            "Ablation and steering need the model itself. Give it, not its activations."
        )
    samples = settings.tokens or settings.skip_unreadable
    records = settings.sites or settings.pool != "last"
    if networks < sources and (samples or (records and not networks)):
        raise InputError(
            "--tokens, --site, --pool and --skip-unreadable choose what to record, and these "
            "activations are recorded already. Leave them out."
        )


def _sampled(sentences: Sentences, model: Traceable, most: int | None, seed: int) -> Sentences:
    """Keeps whole sentences, at random and in corpus order, up to `most` words."""
    if most is None and sentences.tags is None:
        effort = Effort.at_cost(step_cost(model, head=True), _FULL_EFFORT_UP_TO)
        most = effort.scaled(_UNTAGGED_WORDS, _FEWEST_WORDS)
    if most is None or sentences.tokens <= most:
        return sentences
    # In a stream, lines from all over would each need the text before them.
    total = len(sentences)
    order = np.arange(total) if sentences.stream else stream(seed, "sentences").permutation(total)
    count = max(1, fitting_in(sentences.row_numbers.lengths[order], most))
    if sentences.stream:
        note = f"Used the first {count:,} of the {total:,} lines (--tokens)."
        return sentences.take(range(count), note)
    note = f"Used a random {count:,} of the {total:,} sentences, each whole (--tokens)."
    return sentences.take(sorted(order[:count].tolist()), note)


def _ranking_names(tagged: bool, models: int) -> list[str]:
    supervised, across = ["probe", "probeless"], ["max-corr", "min-corr"]
    return [*supervised * tagged, *across * (models > 1), "variance", "mean", "random"]


def _known_ranking(name: str, known: list[str]) -> str:
    """Returns the name of a ranking that can be made, or says what it needs."""
    if name in known:
        return name
    if name not in (every := _ranking_names(True, 2)):
        raise InputError(f"There is no ranking {name!r}. {did_you_mean(str(name), every)}")
    needs = "a concept. Pass --tag" if name.startswith("probe") else "several models. Add another"
    raise InputError(f"The {name} ranking needs {needs}, or choose from: {', '.join(known)}.")


def _steered(name: str, value: float, model: Traceable, layout: Layout) -> tuple[int, float]:
    unit = layout.unit(int(name)) if name.isdecimal() else name
    site = unit.partition("[")[0]
    if site in model.sites and site not in layout:
        raise InputError(f"{unit} is not among the neurons recorded. Add --site {site}.")
    column = layout.index(unit)
    experiment(model, [(site, 0)], value, "both")
    return column, value
