"""Repair: fine-tune a copy toward a proof or, failing that, on the errors that searches find."""

import math
from dataclasses import fields

from nerode.automata import DFA
from nerode.base import Context, Effort, Status, verb
from nerode.core import Scorer, check_acceptor, checked_model, symbolic
from nerode.data import Language, resolve_language
from nerode.extraction import Extraction, ExtractSettings, extract
from nerode.models import Trainable, trainable_copy, with_trained
from nerode.search import (
    Agreement,
    CounterexampleSearch,
    Coverage,
    Disagreement,
    accuracy_by_length,
    check_prefixes_cover_tags,
    oracle_for,
    pooled,
    shortest_length,
    shortest_of,
)
from nerode.verification import (
    FormalClaim,
    Proof,
    distance,
    find_proof,
    tune_to_proof,
    why_unprovable,
)
from nerode.workflows.repairs.on_errors import ErrorTraining
from nerode.workflows.repairs.result import Check, Repair, Round
from nerode.workflows.settings import RepairSettings

# Fractions of the time: each search that is learned from, and each check's search and sample.
_ROUND_SEARCH, _CHECK_SEARCH, _CHECK_SAMPLE = 0.06, 0.12, 0.03
_PROOF_SHARE, _AS_IT_IS_SHARE, _AS_IT_IS_VALUES = 0.7, 0.1, 100_000
# Beside a proof, the search of the original only shows what was wrong, and can be short.
_SECONDS_BESIDE_A_PROOF = 1.5
# The updates of a round double, between these.
_FIRST_UPDATES, _MOST_UPDATES = 200, 3200
_GRACE_SECONDS = 1.0  # After Ctrl-C, for each part of the checks.
_LEAST_SECONDS = 1e-3  # A search must have some, also when none are left.
_NOT_REGULAR = "The language is not known to be regular."
_WORDS_BY_LENGTH = {10: 500, 20: 500, 50: 500, 100: 300, 200: 200, 500: 100, 1000: 100}


@verb(RepairSettings, positional=["against"])
def repair(model: Scorer, settings: RepairSettings, context: Context) -> Repair:
    """Fine-tunes a copy of an acceptor until it is proved right on every string.

    Where no proof is reached, the copy is fine-tuned on its errors until a search finds none. Both
    networks are then checked with a seed that no round used. Ctrl-C returns the best copy so far.

    Args:
        model: An acceptor or a one-way tagger with two tags. It is left unchanged.
        progress: Called with the title of each stage as it begins.

    Raises:
        InputError: If the model is no acceptor or cannot be trained, or an option is wrong.
    """
    check_acceptor(checked_model(model, "repair"), "Give a network that accepts or rejects.")
    check_prefixes_cover_tags(model)
    work = _Repairer(model, settings, context)
    with context.stage():
        if not (settings.prove and work.prove()):
            work.improve()
    before, after = work.checks()
    proof = after.proof
    status = Status.INTERRUPTED if context.interrupted else _verdict(after)
    return Repair(
        status=status,
        remedy=_remedy(status, after, work.language),
        against=work.language.name,
        before=before,
        after=after,
        rounds=tuple(work.rounds),
        kept_round=work.kept,
        proved=proof is not None,
        proof=proof,
        why_no_proof=None if proof else work.why_no_proof,
        moved=distance(trainable_copy(work.best, "repair"), trainable_copy(model, "repair")),
        rewritten=work.rewritten,
        seconds=context.elapsed,
        settings={"check_seed": work.check_seed},
        model=work.best,
        _source=model,
    )


class _Repairer:
    """Holds the best copy so far, so that Ctrl-C can end the work with a result."""

    def __init__(self, model: Scorer, settings: RepairSettings, context: Context) -> None:
        self._model, self._settings, self._context = model, settings, context
        self.language = resolve_language(settings.against, model.alphabet)
        self.check_seed = self._seed("checks")
        self.rounds: list[Round] = []
        self._task = "tagger" if model.info.task == "tagger" else "acceptor"
        self.best: Scorer = with_trained(model, trainable_copy(model, "repair"), task=self._task)
        self.kept, self.rewritten = 0, False
        self.proof: Proof | None = None
        self.why_no_proof: str | None = None
        self._updates = 0

    def prove(self) -> bool:
        """Tries for a proof of the network as it is, then of a fine-tuned copy."""
        dfa, context = self.language.dfa, self._context
        self.why_no_proof = why_unprovable(self._model) if dfa else _NOT_REGULAR
        if dfa is None or self.why_no_proof:
            return False
        claim = FormalClaim.about(self.best, dfa)
        context.progress("Trying for a proof")
        as_it_is = find_proof(
            self._model, claim, context.child(share=_AS_IT_IS_SHARE), _AS_IT_IS_VALUES
        )
        if isinstance(as_it_is, Proof):
            self.proof = as_it_is
            return True
        if as_it_is.wrong:  # No change to the copy's weights would mend the user's model.
            self.why_no_proof = as_it_is.reason
            return False
        context.progress("Fine-tuning toward a proof")
        if tuned := tune_to_proof(self._model, claim, context.child(share=_PROOF_SHARE)):
            self.best, self.kept, self.proof = self._tuned(tuned.network), 1, tuned.proof
            self._updates, self.rewritten = tuned.updates, tuned.rewritten
            return True
        self.why_no_proof = "Fine-tuning toward a proof reached none within its limits."
        self._context = context.child()  # The later stages share the time that is left.
        return False

    def checks(self) -> tuple[Check, Check]:
        """Checks the original and the copy. One that is proved needs no search."""
        title = "Checking the original with a fresh seed"
        if self.proof is None:
            before = self._check(self._model, title)
            after = self._check(self.best, "Checking the copy") if self.kept else before
            return before, after
        rows, _ = _sample(self.best, self.language, self._part(_CHECK_SAMPLE))
        accuracy = pooled(rows).rate if rows else None
        before = after = Check(
            shortest_error=None,
            accuracy=accuracy,
            by_length=rows,
            automaton=self.language.guide,
            proof=self.proof,
        )
        if self.kept:
            before = self._check(self._model, title, _SECONDS_BESIDE_A_PROOF)
        self.rounds = [
            Round(updates, check.automaton.size, len(check.errors), check.shortest_error)
            for updates, check in [(0, before), (self._updates, after)][: self.kept + 1]
        ]
        return before, after

    def improve(self) -> None:
        """Takes turns at searching and fine-tuning, until two searches in a row find nothing.

        One is too few: errors that are rare enough to escape it can still be trained away.
        """
        settings, model, updates = self._settings, self.best, 0
        tuning = self._context.child(share=1 - 2 * (_CHECK_SEARCH + _CHECK_SAMPLE) - _ROUND_SEARCH)
        tuner = ErrorTraining(model, self.language, tuning)
        for number in range(settings.rounds + 1):
            tuning.progress(f"Searching after round {number}" if number else "Searching for errors")
            found = self._search(model, _ROUND_SEARCH, self._seed("round searches", number))
            if tuning.interrupted and number:  # A search that was cut short vouches for nothing.
                return
            shortest = shortest_length(found.errors)
            self.rounds.append(Round(updates, found.automaton.size, len(found.errors), shortest))
            if shortest is None or _reach(self.rounds[-1]) > _reach(self.rounds[self.kept]):
                self.best, self.kept = model, number
            clean = not any(one.errors_found for one in self.rounds[-2:])
            if clean or tuning.interrupted or number == settings.rounds or not tuning.seconds_left:
                return
            aim = "no error was found" if shortest is None else f"an error has length {shortest:,}"
            tuning.progress(f"Fine-tuning: {aim}")
            errors = [tuple(symbolic(model).encode(error.symbols)) for error in found.errors]
            updates = tuner.learn(errors, min(_FIRST_UPDATES << number, _MOST_UPDATES))
            if not updates or tuning.interrupted:
                return
            model = self._tuned(tuner.network)

    def _check(self, model: Scorer, title: str, most_seconds: float = math.inf) -> Check:
        """Searches and samples with a seed that no round used."""
        self._context.progress(title)
        found = self._search(model, _CHECK_SEARCH, self.check_seed, most_seconds)
        rows, sampled = _sample(model, self.language, self._part(_CHECK_SAMPLE))
        errors = shortest_of(found.errors, sampled)
        assert found.against is not None and isinstance(found.automaton, DFA)
        # The extraction's own `checked_up_to` is against its automaton, and not the language.
        coverage = {it.name: getattr(found, it.name) for it in fields(Coverage)}
        coverage["checked_up_to"] = found.against.checked_up_to
        return Check(
            shortest_error=shortest_length(errors),
            accuracy=pooled(rows).rate if rows else None,
            errors=errors,
            by_length=rows,
            automaton=found.automaton,
            proof=found.proof if found.proved_right else None,
            **coverage,
        )

    def _search(
        self, model: Scorer, share: float, seed: int, most_seconds: float = math.inf
    ) -> Extraction:
        context = self._part(share)
        seconds = max(min(context.seconds, most_seconds), _LEAST_SECONDS)
        settings = ExtractSettings(
            kind="dfa",
            against=self._settings.against,
            seconds=seconds if context.seconds < math.inf else None,
            max_queries=self._settings.max_queries,
            seed=seed,
        )
        return extract.run(model, settings, context)

    def _seed(self, name: str, *parts: int) -> int:
        """Draws a seed from a named stream. With it, a user can repeat the search by `extract`."""
        return int(self._context.rng(name, *parts).integers(2**31))

    def _part(self, share: float) -> Context:
        """Returns a context for a fraction of all the time. After Ctrl-C it still gets a moment."""
        seconds = share * self._context.seconds
        return self._context.child(seconds, seed=self.check_seed, grace=_GRACE_SECONDS)

    def _tuned(self, network: Trainable) -> Scorer:
        training = {**self._model.info.training, "repaired_against": self.language.name}
        return with_trained(self._model, network, task=self._task, training=training)


def _sample(
    model: Scorer, language: Language, context: Context
) -> tuple[tuple[Agreement, ...], tuple[Disagreement, ...]]:
    """Returns the accuracy by length, and the sample's shortest errors, shrunk and confirmed."""
    rng, rows = context.rng("accuracy"), list[Agreement]()
    search = CounterexampleSearch(oracle_for(model, context), rng, (), Effort(1.0))
    found = search.add_target(language)
    bounded = {model.info.bounded(length): count for length, count in _WORDS_BY_LENGTH.items()}
    with context.stage():
        rows.extend(accuracy_by_length(search, language, bounded, rng))
    search.finish()
    return tuple(rows), found.listed()


def _reach(round: Round) -> float:
    return math.inf if round.shortest_error is None else round.shortest_error


def _verdict(check: Check) -> Status:
    if check.errors or (check.accuracy is not None and check.accuracy < 1):  # As by a NaN.
        return Status.ERRORS_REMAIN
    undecided = check.searched_too_little and not check.proof
    return Status.UNDECIDED if undecided else Status.NO_ERROR_FOUND


def _remedy(status: Status, check: Check, language: Language) -> str | None:
    if status is Status.NO_ERROR_FOUND:
        return None
    if status is not Status.ERRORS_REMAIN:
        return (
            "Check the copy with `nerode extract --against --fail-on-error`, or repair it with a "
            "higher --seconds or --max-queries."
        )
    more = "Repair the copy again, or raise --seconds."
    if language.dfa is None:
        return (
            f"{more} If the language is not regular, `nerode capacity` says what the cell can do."
        )
    return f"{more} If that does not help, the network may have too few units."
