"""Moore machines, from classifiers and taggers: the reference, and the measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nerode.automata import Moore
from nerode.base import Context, InputError
from nerode.core import Scorer, may_look_ahead, symbolic
from nerode.data import type_ids
from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import Curve, size_curve
from nerode.extraction.fidelity.weighted import (
    WeightedSample,
    certain,
    compile_kernels,
    equal_weights,
)
from nerode.extraction.kinds.choice import needs_groups
from nerode.extraction.kinds.evaluation_set import EvaluationSet
from nerode.extraction.kinds.inputs import HELD_OUT, fresh_sets, through_arcs
from nerode.extraction.kinds.sampled import SampledRun
from nerode.extraction.kinds.user_data import UserData
from nerode.extraction.result import CurvePoint, Equivalence, Fidelity, FidelityScore, poor_fit
from nerode.extraction.run import Measured
from nerode.extraction.settings import ExtractSettings
from nerode.models import class_labels
from nerode.search import (
    Answer,
    ClassMetric,
    Counterexamples,
    IdWord,
    Target,
    numbered,
    read_reference,
)
from nerode.verification import FormalClaim

_CURVE_BY, _MEASURE_BY = 0.8, 0.9
_WORDS, _ARC_TESTS = 5000, 1000


class MooreRun(SampledRun[Moore]):
    """An extraction from a classifier or a tagger.

    Attributes:
        labels: The name of each class, as `nerode predict` gives it.
        data: The user's words, if there are enough to hold some out and they are not grouped.
    """

    learn_by = 0.75

    def __init__(
        self,
        model: Scorer,
        settings: ExtractSettings,
        context: Context,
        examples: Sequence[IdWord],
    ) -> None:
        tags, self.labels = model.info.task == "tagger", class_labels(model)
        _check(model, settings)
        self._expected, target = None, None
        if (against := settings.against) is not None:
            name, self._expected = read_reference(against, "For a language, pass --kind dfa.")
            draft = Draft.of(numbered(self._expected, name, model.alphabet, self.labels).minimize())
            target = Target.of_table(
                name, model.alphabet, draft.table, draft.classes, skips_empty=self._expected.tags
            )
        compile_kernels()
        super().__init__(model, settings, context, examples, ClassMetric(), target)
        self.tags, self.follows_data = tags, bool(self.inputs.held_out)
        self.data = None
        if self.follows_data and not self.grouped:
            self.data = UserData(self, self.inputs.own, len(self.labels))
        self._held_out = EvaluationSet()
        self._curve: tuple[CurvePoint, ...] = ()

    def machine(self, draft: Draft) -> Moore:
        """Gives a bare table the names of its symbols and classes."""
        alphabet, lexicon = self._names
        outputs = [self.labels[number] for number in draft.classes]
        return Moore(alphabet, draft.table, outputs, tags=self.tags).with_lexicon(
            lexicon or self.lexicon()
        )

    def weighted(self, sample: Answers) -> WeightedSample:
        """Weighs a sample, for scoring bare tables on it."""
        weights = equal_weights(sample, tags=self.tags)
        grouped = replace(sample, symbols=self.groups.read(sample.symbols))
        return WeightedSample.of(grouped, weights, certain(len(self.labels)))

    def prepare(self) -> Moore:
        self._baseline = self._gather(_WORDS, classes=True)
        self._names = self.groups.named(symbolic(self.model), self.labels)
        single = np.zeros((1, len(self.groups)), np.int32)
        return self.machine(self.weighted(self.sample).labeled(single))

    def choose(self, hypotheses: Sequence[Moore], alternatives: Sequence[Moore]) -> Moore:
        """Chooses a size, and joins the groups that the machine treats alike."""
        draft, wanted = self._draft(hypotheses[-1]), self.settings.states
        self._held_out = EvaluationSet.ask(self, _MEASURE_BY, self.inputs.held_out)
        curve: Curve = {}
        if self._held_out:
            drafts = [*map(self._draft, alternatives), draft]
            draft, curve = self._held_out.choose(drafts, self.groups, wanted)
        elif self.check.slots:
            found = map(self._draft, (*hypotheses[:-1], *alternatives))
            with self.context.stage(_CURVE_BY):
                samples = [self.weighted(self.check)]
                draft, curve = size_curve(draft, found, samples, wanted, self.context)
        self._curve = tuple(CurvePoint(it.size, rate) for it, rate in curve.items())
        if self.grouped:
            into = type_ids(column.tobytes() for column in draft.table.T)
            draft = Draft.minimal(
                draft.table[:, np.unique(into, return_index=True)[1]], draft.classes
            )
            self.groups = self.groups.merged(into.astype(np.int32))
            self._names = self.groups.named(symbolic(self.model), self.labels)
        return self.machine(draft)

    def compare(self, automaton: Moore) -> Equivalence | None:
        if self._expected is None or self.reference is None:
            return None
        word = automaton.shortest_difference(self._expected, skip_empty=self.skips_empty)
        return Equivalence(self.reference.name, word is None, word)

    def target(self, automaton: Moore) -> Target:
        draft = self._draft(automaton)
        table = draft.table[:, self.groups.of]
        return Target.of_table("the automaton", self.alphabet, table, draft.classes)

    def claim(self, automaton: Moore) -> FormalClaim | None:
        if self.grouped:
            return None
        machine = numbered(automaton, "the automaton", self.alphabet, self.labels)
        return FormalClaim.about(self.model, machine)

    def measure(self, automaton: Moore, departures: Counterexamples) -> Measured:
        draft, sets = self._draft(automaton), fresh_sets(self.inputs)
        if not self.grouped:
            sets["strings through every arc"] = through_arcs(
                self.machine(draft), self.rng, _ARC_TESTS
            )
        sets.pop(HELD_OUT, None)  # The choice has asked about those.
        fresh = {HELD_OUT: self._held_out.answers} if self._held_out else {}
        scores: list[FidelityScore] = []
        for name, sample in (fresh | self._ask_sets(_MEASURE_BY, sets)).items():
            wrong = draft.contradicted(self.groups.read(sample.symbols), sample)
            self._note(departures, name, sample, wrong)
            judged = EvaluationSet(sample, tags=self.tags)
            labels = () if scores else self.labels  # Only the first set is scored by class.
            scores += judged.scores(name, ~wrong[judged.slots], self._baseline, labels)
        fidelity = None
        if scores:
            fidelity = Fidelity(
                scores[0],
                baseline=self._baseline.name,
                parts=tuple(scores[1:]),
                constant=self._held_out.constant_agreement,
            )
        warnings = [*_warnings(automaton, scores), *self._data_warnings()]
        return Measured({"fidelity": fidelity, "curve": self._curve}, warnings)

    def answers(self, network: Any, expected: Any) -> tuple[Answer, Answer]:
        return self.labels[network], self.labels[expected]

    def _draft(self, automaton: Moore) -> Draft:
        machine = numbered(automaton, "the hypothesis", self._names[0], self.labels)
        return Draft.of(machine.minimize())


def _check(model: Scorer, settings: ExtractSettings) -> None:
    if may_look_ahead(model):
        raise InputError(
            "This tagger also reads what follows a symbol, and a Moore machine cannot. Train it in "
            "one direction, or look inside it with `nerode neurons`."
        )
    if settings.against is not None and (settings.groups is not None or needs_groups(model)):
        raise InputError(
            "--against compares machines symbol by symbol, and here the words are grouped. Leave "
            "it out, or score the model on labeled inputs with `nerode evaluate`."
        )


def _warnings(machine: Moore, scores: Sequence[FidelityScore]) -> Iterator[str]:
    if scores and (poor := poor_fit(scores[0].automaton, scores[0].inputs)):
        yield from poor
    elif scores and machine.size == 1:
        yield (
            "The automaton gives every input the same class. If the others are rare, pass some of "
            "their inputs with --data."
        )
