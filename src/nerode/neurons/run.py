"""One analysis of neurons while it runs: it records, ranks, and then tests the rankings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nerode.base import Context, InputError, LimitReached, Status
from nerode.core import Scorer, Traceable
from nerode.models import untrained
from nerode.neurons.ablation.curves import Ablation, ablate
from nerode.neurons.ablation.measures import Measure, measure_for
from nerode.neurons.ablation.steering import Steering, steer
from nerode.neurons.ablation.trials import Trials
from nerode.neurons.choices import Choices, Source
from nerode.neurons.corpus.concepts import Concept
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.corpus.splits import leak_notes, shuffled_held_out, split_sentences
from nerode.neurons.probe.controls import run_control
from nerode.neurons.probe.fit import Probe, Split, fit_probe
from nerode.neurons.probe.rows import Integers, moments
from nerode.neurons.ranking.correlation import correlate
from nerode.neurons.ranking.orders import (
    by_score,
    counts_for,
    mean_ranking,
    probe_ranking,
    probeless_ranking,
    random_ranking,
)
from nerode.neurons.ranking.probing import Probing, summarize
from nerode.neurons.ranking.subsets import score_subsets
from nerode.neurons.ranking.top import Excerpt, TopNeuron, top_neurons
from nerode.neurons.recording.collection import collect_within
from nerode.neurons.recording.sources import read_within
from nerode.neurons.recording.store import Activations
from nerode.neurons.result import BestMatches
from nerode.neurons.settings import NeuronsSettings

Test = tuple[str, Callable[[Context], None]]
"""What a test is called, and what runs it."""

# Of the time. Recording stops there, so that what was recorded can still be analyzed.
_RECORDING_SHARE = 0.4
# Past this many activations, only the main ranking is tested by retraining.
_MOST_VALUES_TO_COMPARE = 2**26
# A probe with so few weights takes a fraction of a second, and is fitted whatever the limit.
_SMALL_PROBE, _SMALL_CORPUS = 2000, 20_000


class NeuronsRun:
    """The first model's activations, and the results that have come from them.

    Attributes:
        main: The ranking asked for or, if a limit stopped that one, the first that was made.
    """

    def __init__(self, choices: Choices, settings: NeuronsSettings, context: Context) -> None:
        self._choices, self._settings, self._context = choices, settings, context
        self._seed = settings.seed
        self._probed: tuple[Concept, Split, Probe] | None = None
        self._measure: Measure | None = None
        self.activations, *self._others = self._record_all()
        self.notes = [*self.activations.sentences.notes, *self.activations.notes]
        self.main, self.constant = choices.main, 0
        self.rankings: dict[str, Integers] = {}
        self.correlation: tuple[BestMatches, ...] = ()
        self.probing: Probing | None = None
        self.top: tuple[TopNeuron, ...] = ()
        self.excerpts: tuple[Excerpt, ...] = ()
        self.ablations: dict[str, Ablation] = {}
        self.steering: list[Steering] = []

    def rank(self) -> None:
        """Makes every ranking that there is time for. Those that need one pass are always made."""
        context, concept, sentences = (
            self._context,
            self._choices.concept,
            self.activations.sentences,
        )
        if concept is not None:
            concept = concept.first(sentences.tokens)
            title, probe = f"Probing for {concept.name}", partial(self._probe, concept)
            weights = self.activations.layout.size * len(concept.tags)
            if weights <= _SMALL_PROBE and sentences.tokens <= _SMALL_CORPUS:
                context.progress(title)
                probe(Context())
            else:
                context.attempt(title, probe)
        if self._others:
            context.attempt("Correlating the models", self._correlate)
        context.progress("Ranking the neurons")
        self._rank_alone()
        self.main = next(it for it in (self.main, *self._choices.rankings) if it in self.rankings)
        order = shuffled_held_out(sentences, self._probed and self._probed[1], self._seed)
        ranking = self.rankings[self.main].tolist()
        self.top, self.excerpts = top_neurons(
            self.activations, ranking, concept, self.probing, order, self._seed
        )

    def test(self) -> None:
        """Runs the tests. One that cannot be done is noted, and does not cost the others."""
        if self._choices.model is None:
            self.notes.append("With activations alone, there is no untrained network or ablation.")
        for title, work in self._tests():
            try:
                self._context.attempt(title, work)
            except InputError as error:
                self._context.skip(title, Status.TEST_FAILED)
                self.notes.append(f"{title} failed. {error}")

    def _tests(self) -> Iterator[Test]:
        """The main ranking's tests come first, since a time limit may cut the rest."""
        model, trials, ablated = self._choices.model, self._choices.trials, self._choices.ablated
        if self.main != self._choices.main and self._settings.ablate is None:
            ablated = {**ablated, self.main: True} if trials else {}
        first = [name for name in dict.fromkeys([self.main, "random"]) if name in ablated]
        if self._probed:
            yield "Running the control task", self._control
            yield self._subsets_test(self.main)
        for name in first if trials else ():
            yield self._ablation_test(name, ablated[name])
        if self._probed and model is not None:
            yield "Probing an untrained network", partial(self._untrained, model)
        if self._probed and self.activations.values.size <= _MOST_VALUES_TO_COMPARE:
            yield from (self._subsets_test(it) for it in ("probeless", "random") if it != self.main)
        if trials is None:
            return
        for neuron, value in self._steered():
            name = self.activations.layout.unit(neuron)
            yield f"Steering {name} to {value:g}", partial(self._steer, trials, neuron, value)
        for name in (it for it in ablated if it not in first and it in self.rankings):
            yield self._ablation_test(name, ablated[name])

    def _record_all(self) -> list[Activations]:
        """Returns every model's activations, on the sentences that all had time for."""
        choices, context = self._choices, self._context
        sentences, found = choices.sentences, []
        for done, (source, name) in enumerate(zip(choices.sources, choices.names, strict=True)):
            part = context.child(share=_RECORDING_SHARE / (len(choices.sources) - done))
            context.progress(f"Collecting the activations of {name}")
            found.append(self._record(source, choices.sentences, part))
        kept = min(len(one.sentences) for one in found)
        if kept == len(sentences):
            return found
        context.skip(f"The last {len(sentences) - kept:,} sentences")
        note = f"Only the first {kept:,} of {len(sentences):,} sentences were recorded in time."
        first = sentences.take(range(kept), note)
        return [replace(one, values=one.values[: first.tokens], sentences=first) for one in found]

    def _record(self, source: Source, sentences: Sentences, context: Context) -> Activations:
        settings = self._settings
        if not isinstance(source, Scorer):
            return read_within(source, sentences, settings.store, context)
        kept = collect_within(
            source, sentences, settings.sites, settings.pool, settings.store, context
        )
        context.progress(f"{'Reusing' if kept.reused else 'Keeping'} them in {kept.path}")
        return kept

    def _probe(self, concept: Concept, context: Context) -> None:
        values, sentences = self.activations.values, self.activations.sentences
        split = split_sentences(sentences, self._seed)
        probe = fit_probe(values, concept.ids, split, seed=self._seed, context=context)
        self._probed = concept, split, probe
        self.probing = summarize(self.activations, concept, split, probe, self._settings.mass)
        self.rankings["probe"] = probe_ranking(probe)
        self.rankings["probeless"] = probeless_ranking(values, concept.ids, split.train)
        self.notes += leak_notes(sentences, split)
        if unseen := len(np.unique(concept.ids)) - len(np.unique(concept.ids[split.train])):
            self.notes.append(
                f"Of the tags, {unseen:,} fell only in held-out sentences. They count as errors."
            )

    def _correlate(self, context: Context) -> None:
        models = [each.values for each in (self.activations, *self._others)]
        found = correlate(models, context=context)
        self.rankings["max-corr"] = found[0].ranking("max")
        self.rankings["min-corr"] = found[0].ranking("min")
        self.correlation = tuple(
            BestMatches(
                tuple(one.max_corr.round(6).tolist()),
                tuple(one.min_corr.round(6).tolist()),
                tuple(one.match_model.tolist()),
                tuple(one.match_neuron.tolist()),
            )
            for one in found
        )

    def _rank_alone(self) -> None:
        """Makes the rankings that need neither tags nor another model. Call it last."""
        values = self.activations.values
        statistics = moments(values)
        self.constant = int(statistics.constant.sum())
        # To a probe, one that varies only in held-out rows was constant too.
        for name, order in self.rankings.items():
            self.rankings[name] = order[np.argsort(statistics.constant[order], kind="stable")]
        self.rankings["variance"] = by_score(statistics.deviation, statistics.constant)
        self.rankings["mean"] = mean_ranking(values)
        self.rankings["random"] = random_ranking(statistics.constant, self._seed)

    def _control(self, context: Context) -> None:
        assert self._probed and self.probing
        (concept, split, probe), found = self._probed, self.activations
        words = found.sentences.types
        control = run_control(found.values, words, concept.ids, split, probe, self._seed, context)
        self.probing = replace(self.probing, control=control)

    def _subsets_test(self, name: str) -> Test:
        def work(context: Context) -> None:
            assert self._probed and self.probing
            (concept, split, probe), values = self._probed, self.activations.values
            self.probing.subsets[name] = score_subsets(
                values,
                concept.ids,
                split,
                probe,
                self.rankings[name],
                seed=self._seed,
                context=context,
            )

        return f"Masking and retraining along the {name} ranking", work

    def _untrained(self, model: Traceable, context: Context) -> None:
        assert self._probed and self.probing
        (concept, split, _), sentences = self._probed, self.activations.sentences
        if (twin := untrained(model, self._seed)) is None:
            self.notes.append("The model's weights cannot be redrawn, so none was left untrained.")
            return
        recorded = self._record(twin, sentences, context)
        if len(recorded.sentences) < len(sentences):
            raise LimitReached(Status.INTERRUPTED if context.interrupted else Status.TIME_LIMIT)
        probe = fit_probe(recorded.values, concept.ids, split, seed=self._seed, context=context)
        self.probing = replace(self.probing, untrained=probe.accuracy)

    def _ablation_test(self, name: str, bottom: bool) -> Test:
        def work(_: Context) -> None:
            trials, layout = self._choices.trials, self.activations.layout
            assert trials is not None
            self._measure = self._measure or measure_for(
                trials.model, trials.inputs, trials.targets, cut=trials.cut, context=self._context
            )
            units = [*map(layout.locate, range(layout.size))]
            self.ablations[name] = ablate(
                self._measure,
                units,
                self.rankings[name],
                counts_for(self._choices.ablated_shares, len(units)),
                on=self._settings.reach,
                cells=self._settings.cells,
                bottom=bottom,
            )

        return f"Ablating along the {name} ranking", work

    def _steered(self) -> Sequence[tuple[int, float]]:
        if self._choices.steered is not None:
            return self._choices.steered
        best = self.top[0]
        ends = dict.fromkeys(float(f"{end:.3g}") for end in (best.low, best.high))
        return [(best.neuron, end) for end in ends]

    def _steer(self, trials: Trials, neuron: int, value: float, context: Context) -> None:
        unit, reach = self.activations.locate(neuron), self._settings.reach
        steering = steer(trials.model, trials.inputs, unit, value, on=reach, context=context)
        self.steering.append(steering)
