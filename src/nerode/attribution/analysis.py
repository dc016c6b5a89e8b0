"""The entry point of attribution."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from nerode.attribution.cases import Case, Masker
from nerode.attribution.deletion import deletion_check, deletion_falls, find_modifiers
from nerode.attribution.flips import confirm, find_flip
from nerode.attribution.importance import by_lag_and_feature, by_word, strongest_words
from nerode.attribution.integrated_gradients import integrate
from nerode.attribution.result import Attribution, Attributions, Method
from nerode.attribution.settings import AttributeSettings
from nerode.attribution.shapley import groups_of, sample_shapley
from nerode.base import (
    Context,
    InputError,
    verb,
    without_markers,
)
from nerode.core import (
    Scorer,
    Transducer,
    as_floats,
    checked_model,
    class_probabilities,
    class_scores,
    classes_of,
    growing_batches,
    unmasked_steps,
)
from nerode.models import (
    FollowedOutput,
    class_labels,
    followed_output,
    gives_classes,
    output_index,
    output_labels,
)
from nerode.training import feature_names, input_conditions, sample_for, with_labels_of

_MISTAKES, _SHOWN, _CHECKED = 8, 20, 200
# Inputs are taken in growing groups, so that a limit leaves some of them finished.
_LARGEST_GROUP, _LARGEST_SCORED = 64, 512
# A modifier must change an effect by this fraction of a typical input's largest contribution.
_NOTABLE = 0.5

_SCORING, _EXPLAINING = "Searching for mistakes", "Finding the contributions"


@verb(AttributeSettings, positional=["data"])
def attribute(model: Scorer, settings: AttributeSettings, context: Context) -> Attributions:
    """Splits a model's output on each input among the tokens, or the steps and features.

    Args:
        model: Any model but a transducer, black boxes included. It is left unchanged.

    Returns:
        The contributions, which sum to the output less the baseline's within 1e-3; checks of them;
        and the importance of words, features and lags.

    Raises:
        InputError: If the data or an option does not fit the model.
    """
    if isinstance(checked_model(model, "attribute"), Transducer):
        raise InputError(
            "attribute needs a model that gives scores. For a transducer, `nerode evaluate` shows "
            "which inputs each output reads."
        )
    with torch.inference_mode(False):
        return _Run(model, settings, context).result()


class _Run:
    """One run. Each stage keeps what it has finished when a limit stops it."""

    def __init__(self, model: Scorer, settings: AttributeSettings, context: Context) -> None:
        self.model, self.settings, self.context = model, settings, context
        if settings.output is not None and model.info.labels:  # Refused before the inputs are read.
            output_index(model, settings.output)
        if settings.baseline and model.vocabulary is not None:
            raise InputError("--baseline is for real-valued inputs, not symbols. Leave it out.")
        context.progress("Reading the inputs")
        sample = sample_for(
            model, settings.data, settings.seed, sys.maxsize, settings.file_options, context
        )
        self.sample, self.notes, self.warnings = sample, list(sample.notes), list[str]()
        self.classifies = gives_classes(model) or sample.classes is not None
        self.model = model = with_labels_of(model, sample)
        self.names = [*map(str, class_labels(model))] if self.classifies else output_labels(model)
        self.followed = followed_output(model, settings.output, classes=self.classifies)
        self.by_label = model.info.task == "multilabel" and settings.output is None
        if model.info.task == "acceptor" and len(output_labels(model)) == 1:
            self.names = ["rejected", "accepted"]  # Results store these, not 0 and 1.
        self.markers = without_markers(model.vocabulary) if model.vocabulary else None
        self.conditions = [] if settings.baseline else input_conditions(sample)
        self.absent = [self._absent(sample.inputs)] * len(sample.inputs)
        for condition in self.conditions:  # The mean of all would be a cue that never occurs.
            own = self._absent([sample.inputs[row] for row in condition.rows])
            for row in condition.rows:
                self.absent[row] = own
        self.margins: dict[int, float] = {}  # Of the wrong class over the right one.
        self.scored = self.searched = self.not_finite = 0
        self.cases: list[Case] = []
        self.falls: list[np.ndarray] = []

    def result(self) -> Attributions:
        sample, vocabulary = self.sample, self.model.vocabulary
        order = self.context.rng("inputs").permutation(len(sample.inputs)).tolist()
        if sample.classes is not None:
            self._stage(_SCORING, self._score, order, 0.25, _LARGEST_SCORED)
        worst = sorted(self.margins, key=lambda row: -self.margins[row])[:_MISTAKES]
        rows = list(dict.fromkeys([*worst, *order]))[: self.settings.examples]
        self._stage(_EXPLAINING, self._explain, rows, 0.55)
        cases = self.cases
        if self.not_finite and not cases:
            raise InputError(
                f"{sample.name}: the model's outputs are not finite on these inputs, so there is "
                "nothing to explain. `nerode evaluate` says from which length."
            )
        # The mistakes were picked out, and would skew any average.
        drawn = set(order[: len(cases)] if len(cases) < len(order) else order)
        typical = [it for it in cases if it.index in drawn] or cases
        checked = [it for it in typical if len(it.parts) > 1][:_CHECKED]
        self._stage("Deleting the top contributors", self._delete, checked, 0.3)
        if vocabulary is not None and vocabulary.tokenizer != "chars" and checked:
            self.least = _NOTABLE * np.median([np.abs(it.contributions).max() for it in checked])
            self._stage("Searching for modifiers", self._modifiers, cases, 0.4)
        if self.classifies and self.model.info.task not in ("language_model", "tagger"):
            self.rivals = strongest_words(cases, len(vocabulary.symbols)) if vocabulary else {}
            self._stage("Searching for edits that flip a prediction", self._flip, cases, 1.0)
        return self._assembled(worst, typical)

    def _stage(
        self,
        title: str,
        work: Callable[[Masker, Sequence[Any]], None],
        items: Sequence[Any],
        share: float,
        largest: int = _LARGEST_GROUP,
    ) -> None:
        def run(part: Context) -> None:
            for group in filter(None, [items[:1], *growing_batches(items[1:], 1, largest)]):
                work(Masker(self.model, part), group)

        self.context.attempt(title, run, share=share)

    def _absent(self, inputs: list[torch.Tensor]) -> Any:
        """Chooses what takes the place of a removed part."""
        vocabulary, info = self.model.vocabulary, self.model.info
        if vocabulary is None:
            steps = torch.cat(inputs).double()
            return (steps.mean(0) * (self.settings.baseline != "zero")).float().numpy()
        keeps_length = info.min_length > 1
        if vocabulary.unknown is not None and (keeps_length or not info.judges_empty):
            return vocabulary.ids[vocabulary.unknown]
        if not keeps_length:
            return None
        if vocabulary.padding in vocabulary.ids:
            return vocabulary.ids[vocabulary.padding]
        # Where none is declared, an input of fixed length is mostly padding.
        return int(self.sample.commonest(self.model, 1)[0])

    def _tokens(self, row: int) -> tuple[str, ...]:
        vocabulary = self.model.vocabulary
        assert vocabulary is not None
        if not self.sample.given:  # They were drawn as ids.
            return tuple(vocabulary.decode(self.sample.inputs[row].tolist()))
        return tuple(token for token, _ in vocabulary.tokens_read(self.sample.given[row]))

    def _input(self, row: int) -> np.ndarray:
        if self.model.vocabulary is None:
            given = self.sample.given or self.sample.inputs
            return as_floats(torch.as_tensor(given[row])).copy()
        return np.array(self.model.vocabulary.encode(self._tokens(row)), np.int64)

    def _score(self, masker: Masker, rows: Sequence[int]) -> None:
        assert self.sample.classes is not None
        logits = masker.logits([self._input(row) for row in rows])
        for row, scores, answer in zip(rows, class_scores(logits), classes_of(logits), strict=True):
            if answer not in (right := self.sample.classes[row], -1):
                self.margins[row] = scores[answer] - scores[right]
        self.scored += len(rows)

    def _explain(self, masker: Masker, rows: Sequence[int]) -> None:
        inputs = [self._input(row) for row in rows]
        made = map(self._case, rows, inputs, masker.logits(inputs))
        cases = [case for case in made if np.isfinite(case.output)]
        filled = [case for case in cases if case.x.size]
        left = filled
        if filled and self.settings.method != "shapley" and masker.has_gradients(filled[0]):
            left = integrate(masker, filled)
        elif filled and self.settings.method == "gradients":
            raise InputError("This model gives no gradients. Leave out --method gradients.")
        for case in left:
            sample_shapley(masker, case)
        for case in cases:
            if not case.x.size:
                case.baseline = case.output
        finite = [case for case in cases if np.isfinite(case.contributions).all()]
        self.not_finite += len(rows) - len(finite)
        self.cases += finite

    def _case(self, row: int, x: np.ndarray, logits: np.ndarray) -> Case:
        """Chooses the number to explain."""
        case = Case(row, x, self.absent[row], followed=self.followed or FollowedOutput())
        if self.markers:
            case.steps = np.array(self.markers.words_in(x.tolist()), np.intp)
        elif x.ndim == 2 and (mask := self.model.info.mask_value) is not None:
            case.steps = np.flatnonzero(unmasked_steps(x, mask).numpy())
        if self.classifies and classes_of(logits[None])[0] >= 0:
            scores = class_scores(logits[None])[0]
            case.predicted, case.rival = np.argsort(-scores, kind="stable")[:2].tolist()
            case.confidence = float(class_probabilities(logits[None]).max())
            if row in self.margins and self.sample.classes is not None:
                case.rival = int(self.sample.classes[row])
            case.followed = self.followed or FollowedOutput(case.predicted, (case.rival,))
        if self.by_label:  # Always taking the likeliest would leave a rare label unexplained.
            given = np.flatnonzero(logits > 0).tolist() or [int(logits.argmax())]
            case.followed = FollowedOutput(int(self.context.rng("label", row).choice(given)))
        case.output = float(case.read(logits))
        case.favored = 1 if len(logits) == 1 else case.followed.plus
        return case

    def _delete(self, masker: Masker, cases: Sequence[Case]) -> None:
        for case in cases:
            self.falls.append(deletion_falls(masker, case))

    def _modifiers(self, masker: Masker, cases: Sequence[Case]) -> None:
        for case in cases:
            case.modifiers = find_modifiers(masker, case, float(self.least))

    def _flip(self, masker: Masker, cases: Sequence[Case]) -> None:
        edits = [find_flip(masker, case, self.rivals.get(case.rival, ())) for case in cases]
        confirm(masker, [it for it in zip(cases, edits, strict=True) if it[1]], self.names)  # type: ignore[misc]
        self.searched += len(cases)

    def _assembled(self, worst: list[int], typical: list[Case]) -> Attributions:
        sample, cases, model = self.sample, self.cases, self.model
        explained = {case.index for case in cases}
        mistakes = [row for row in worst if row in explained]
        others = sorted(explained - {*mistakes})
        shown = [*mistakes, *others[: _SHOWN - len(mistakes)]]
        methods = dict.fromkeys(case.method for case in cases if case.x.size)
        self._add_notes(len(methods))
        has_sides = self.by_label or (self.classifies and self.settings.output is None)
        opposed = self.names if has_sides else None
        real = model.vocabulary is None
        by_condition = {
            it.name: np.sum(by_lag_and_feature(own), 0).tolist()
            for it in self.conditions
            if (own := [case for case in typical if case.index in it.rows])
        }
        return Attributions(
            data=sample.name,
            inputs=len(sample.inputs),
            attributions=tuple(
                self._stored(case, case.index in shown)
                for case in sorted(cases, key=lambda it: it.index)
            ),
            baselines={method: self._baseline(method) for method in methods},
            shown=tuple(shown),
            mistakes=tuple(mistakes),
            scored=self.scored,
            wrong=len(self.margins),
            searched=self.searched,
            words=()
            if real
            else by_word(typical, model.alphabet, opposed, exclusive=self.classifies),
            features=feature_names(sample) if real else (),
            conditions=by_condition,
            importance=by_lag_and_feature(typical),
            deletion=deletion_check(self.falls),
            unchecked=tuple(f"{it} in the remaining inputs" for it in self.context.unfinished),
            warnings=tuple(self.warnings),
            notes=tuple(self.notes),
        )

    def _add_notes(self, methods: int) -> None:
        total, model = len(self.sample.inputs), self.model
        if total > self.settings.examples:
            limit = "--seconds" if _EXPLAINING in self.context.unfinished else "--examples"
            self.notes.append(f"Explained {len(self.cases):,} of {total:,} inputs ({limit}).")
        if self.not_finite:
            self.warnings.append(
                f"Left out {self.not_finite:,} inputs on which, or on parts of which, the output "
                "is not finite."
            )
        if methods > 1:
            self.notes.append("Where integrated gradients did not converge, Shapley sampling ran.")
        sampled = (it.x[it.steps] for it in self.cases if it.method == "shapley")
        if any(x.size and groups_of(x).max() + 1 < x.size for x in sampled):
            self.notes.append("In large inputs, neighboring values share one Shapley value.")
        if self.by_label:
            self.notes.append("Explained the logit of one label that each input gets (--output).")
        elif not self.classifies and model.outputs > 1 and self.settings.output is None:
            self.notes.append(f"Explained the first of {model.outputs:,} outputs (--output).")
        if model.info.task in ("language_model", "tagger", "regression"):
            self.notes.append("The output is the one after the last step of each input.")

    def _baseline(self, method: Method) -> str:
        absent = self.absent[0]
        if self.settings.baseline == "zero":
            return "all values zero"
        if self.conditions:
            return "each feature held at its mean in the input's condition, so cues get no share"
        if self.model.vocabulary is None:
            return "each feature held at its mean in the data"
        if method == "gradients":
            return "every token's embedding set to zero"
        vocabulary = self.model.vocabulary
        stay = {at for it in self.cases for at in np.delete(it.x, it.parts).tolist()}
        pad = {vocabulary.ids.get(vocabulary.padding or "")}
        kinds = {"the start and end tokens": stay - pad, "the padding": (stay & pad) - {absent}}
        kept = " and ".join(name for name, ids in kinds.items() if ids)
        if absent is not None:
            but = f", except {kept}" * bool(kept)
            return f"every token replaced by {self.model.alphabet[absent]!r}{but}"
        if kept:
            return f"{kept} alone"
        return "the empty input" + ", whose output is a convention" * (
            not self.model.info.judges_empty
        )

    def _stored(self, case: Case, shown: bool) -> Attribution:
        names, classes, vocabulary = self.names, self.sample.classes, self.model.vocabulary
        if self.classifies and self.model.outputs == 1:
            target = f"the logit of {names[1]!r}"
        else:
            target = case.followed.name(names, classes=self.classifies)
        tokens = self._tokens(case.index) if vocabulary else None
        read = vocabulary.tokens_read(tokens or ()) if vocabulary else []
        return Attribution(
            index=case.index,
            output=case.output,
            baseline=case.baseline,
            contributions=case.contributions.tolist(),
            target=target,
            side=case.side,
            method=case.method,
            evaluations=case.evaluations,
            tokens=tokens,
            unknown=tuple(at for at, (_, known) in enumerate(read) if not known),
            values=case.x.tolist() if shown and not vocabulary else None,
            predicted=None if case.predicted is None else names[case.predicted],
            confidence=case.confidence,
            label=None if classes is None else names[classes[case.index]],
            flip=case.flip,
            modifiers=case.modifiers,
        )
