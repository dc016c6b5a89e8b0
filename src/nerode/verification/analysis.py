"""`verify`: tries for a proof, and searches for an error where there is none."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nerode.automata import DFA, Machine, Moore
from nerode.base import Bools, Context, InputError, Status, verb
from nerode.core import (
    Floats,
    Scorer,
    checked_model,
    gives_verdicts,
    may_label,
    may_look_ahead,
    symbolic,
)
from nerode.data import Language, resolve_language
from nerode.models import class_labels
from nerode.search import (
    Answer,
    ClassMetric,
    Counterexamples,
    CounterexampleSearch,
    Coverage,
    Oracle,
    Outputs,
    Target,
    choose_effort,
    is_reference,
    numbered,
    oracle_for,
    read_reference,
)
from nerode.verification.certificate import Certificate
from nerode.verification.claim import ANY, FormalClaim
from nerode.verification.proof import Proof, check_proof, find_proof, why_unprovable
from nerode.verification.prover import NoProof
from nerode.verification.result import Arc, Verification
from nerode.verification.settings import VerifySettings

_PROOF_SHARE = 0.6
_ROUNDS_AFTER_AN_ERROR = 12  # They look for a shorter one.
_LAST_TAGS_ONLY = (
    "Only the tag of each string's last symbol was checked. A tagger that reads what follows a "
    "symbol may be wrong on the earlier ones."
)


@verb(VerifySettings, positional=["against"])
def verify(model: Scorer, settings: VerifySettings, context: Context) -> Verification:
    """Proves that a network is right on every string, or searches for one on which it is wrong.

    Args:
        model: An acceptor, a classifier or a tagger. A proof needs built-in cells.

    Raises:
        InputError: If the language or machine does not suit the model, or an option is wrong.
    """
    goal = _goal(model, settings)
    attempt, found = _attempt(model, goal, settings, context), None
    coverage = Coverage()
    if isinstance(attempt, NoProof) and (attempt.wrong or settings.certificate is None):
        work = context.child(max_queries=settings.max_queries)
        oracle = oracle_for(model, work, _ClaimMetric(goal.free))
        found = Counterexamples(oracle, goal.target)
        if attempt.wrong:
            found.add(attempt.wrong, "walk")
        else:
            context.progress("Searching for an error")
            coverage = _search(oracle, found)
    errors = () if found is None else found.listed(goal.written)
    failure = attempt if isinstance(attempt, NoProof) else NoProof()
    status = Status.PROVED if isinstance(attempt, Proof) else Status.UNKNOWN
    status = Status.REFUTED if errors else status
    checked = coverage.checked_up_to
    right_up_to = max(failure.horizon, -1 if checked is None else checked)
    right_up_to = min([right_up_to, *(len(error.symbols) - 1 for error in errors)])
    last_tags_only = may_look_ahead(model)
    arc = failure.arc and Arc(failure.arc[0], model.alphabet[failure.arc[1]], failure.arc[2])
    return Verification(
        status=Status.INTERRUPTED if context.interrupted else status,
        remedy=_remedy(status, model, goal, settings),
        against=goal.name,
        claim=settings.claim,
        network=", then ".join(map(str, model.info.layers)) or model.info.origin,
        automaton=goal.automaton,
        proof=attempt if isinstance(attempt, Proof) else None,
        errors=errors,
        right_up_to=right_up_to if right_up_to >= 0 and not last_tags_only else None,
        reason=failure.reason if isinstance(attempt, NoProof) else None,
        arc=arc,
        seconds=context.elapsed,
        notes=(_LAST_TAGS_ONLY,) * last_tags_only,
        **vars(coverage),
    )


@dataclass(frozen=True)
class _Goal:
    """What the network should do.

    Attributes:
        claim: None if the language is not known to be regular.
        answers: How a result writes each class.
        free: The expected class of which a one-sided claim says nothing.
    """

    name: str
    claim: FormalClaim | None
    automaton: Machine | None
    target: Target | Language
    answers: Sequence[Answer] = (False, True)
    free: int = ANY

    def written(self, network: int, expected: int) -> tuple[Answer, Answer]:
        return self.answers[network], self.answers[expected]


@dataclass(frozen=True)
class _ClaimMetric(ClassMetric):
    """Lets any answer pass where the class `free` is expected."""

    free: int

    def differs(self, answers: Outputs, expected: Outputs) -> Bools:
        return super().differs(answers, expected) & (expected != self.free)

    def slack(self, logits: Floats, expected: Outputs) -> Floats:
        return np.where(expected == self.free, np.inf, super().slack(logits, expected))


def _goal(model: Scorer, settings: VerifySettings) -> _Goal:
    if not may_label(checked_model(model, "verify")):
        raise InputError(
            "verify needs an acceptor, a classifier or a tagger. `nerode inspect` says what a "
            "model was read as."
        )
    against, alphabet = settings.against, symbolic(model).symbols
    if gives_verdicts(model) and not is_reference(against):
        language = resolve_language(against, alphabet)
        free = {"equal": ANY, "subset": 1, "superset": 0}[settings.claim]
        if language.dfa is None:
            return _Goal(language.name, None, None, language, free=free)
        claim = FormalClaim.about(model, language.dfa, settings.claim)
        accepting = claim.classes != 0 if settings.claim == "subset" else claim.classes == 1
        dfa = DFA(alphabet, claim.table, np.flatnonzero(accepting))
        target = Target(language.name, dfa, dfa.accepts_state, skips_empty=claim.skips_empty)
        return _Goal(language.name, claim, dfa, target, free=free)
    if settings.claim != "equal":
        raise InputError(
            f"--claim {settings.claim} is for an acceptor and a language. Leave it out."
        )
    name, machine = read_reference(against, "A language needs a model with one or two outputs.")
    labels = class_labels(model)
    claim = FormalClaim.about(model, numbered(machine, name, alphabet, labels), tags=machine.tags)
    machine = Moore(alphabet, claim.table, [labels[at] for at in claim.classes], tags=machine.tags)
    target = Target.of_table(
        name, alphabet, claim.table, claim.classes, skips_empty=claim.skips_empty
    )
    return _Goal(name, claim, machine, target, labels)


def _attempt(
    model: Scorer, goal: _Goal, settings: VerifySettings, context: Context
) -> Proof | NoProof:
    given, claim = settings.certificate, goal.claim
    if isinstance(given, str | os.PathLike):
        given = Certificate.load(given)
    if not isinstance(given, Certificate | None):
        raise InputError("certificate takes a file, or the `proof.certificate` of a result.")
    if claim is None:
        return NoProof(reason="The language is not known to be regular, and a proof needs a DFA.")
    if given is None:
        context.progress("Trying for a proof")
        return find_proof(model, claim, context.child(share=_PROOF_SHARE))
    return check_proof(model, claim, given, context)


def _search(oracle: Oracle, found: Counterexamples) -> Coverage:
    """Searches until a limit, or a little past an error."""
    search = CounterexampleSearch(oracle, oracle.context.rng("search"), (), choose_effort(oracle))
    search.targets, rounds_left = [found], _ROUNDS_AFTER_AN_ERROR
    with oracle.context.stage():
        for _ in search.rounds():
            rounds_left -= bool(found.confirmed)
            if rounds_left < 0 or found.shortest == found.checked_up_to + 1:
                break
    search.finish()
    return search.coverage(found)


def _remedy(status: Status, model: Scorer, goal: _Goal, settings: VerifySettings) -> str | None:
    if status is Status.PROVED or goal.claim is None or why_unprovable(model):
        return None
    if settings.certificate is not None and status is Status.UNKNOWN:
        return "To try for a new proof, leave out --certificate."
    if isinstance(goal.automaton, DFA):
        return "`nerode repair` fine-tunes a copy until it is proved equal to the language."
    return None
