"""What an extraction found, for every kind of automaton, and its stored form."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator

from nerode.automata import StoredDFA, StoredMachine, automaton_files
from nerode.base import (
    RESULT_FILE,
    Bools,
    Estimate,
    ExitStatus,
    Format,
    Outcome,
    Status,
    Value,
    fraction_of,
    percent,
    plural,
    write_atomically,
)
from nerode.extraction.settings import ExtractSettings
from nerode.search import Agreement, Coverage, Disagreement, shortest_length
from nerode.verification import CERTIFICATE_FILE, Proof, ResultWithProof

MOSTLY = 0.9
"""With less agreement than this, a network follows an automaton only in part."""

GROWING_WARNING = (
    "The automaton keeps growing: longer strings kept adding states, so it seems that no finite "
    "automaton fits the network. It may count, or its language may not be regular. If it counts, "
    "--method counter looks for its one-counter machine."
)


def poor_fit(rate: float, inputs: str) -> list[str]:
    """Returns a warning, if the network does not `MOSTLY` follow the automaton on these inputs."""
    warning = (
        f"The automaton fits poorly: the network follows it on only {percent(rate)} of {inputs}. "
        "More states may help, or there may be no small automaton that fits."
    )
    return [warning] if rate < MOSTLY else []


@dataclass(frozen=True)
class LearningStep:
    """One hypothesis: its size, and when it was reached.

    Attributes:
        counterexample: The word that refuted the one before, where there was one. If a limit
            struck while L* learned from it, the step repeats that hypothesis.
    """

    states: int
    seconds: float
    counterexample: tuple[str, ...] | None = None


@dataclass(frozen=True)
class CurvePoint:
    """The best automaton found of one size, and its fidelity on the curve's shared sample.

    Attributes:
        automaton: Kept for a DFA only.
    """

    states: int
    fidelity: float
    automaton: StoredDFA | None = field(default=None, repr=False)


@dataclass(frozen=True)
class FidelityScore:
    """A measure on one set of inputs, for the automaton and for the baseline.

    An `Agreement` is only a count of verdicts, which can be pooled. This may be any measure.

    Attributes:
        inputs: What they are.
        tested: How many there are.
        low: The lower end of a 95% interval for the automaton's figure, where one is known.
        high: Its upper end.
    """

    inputs: str
    tested: int
    automaton: float
    baseline: float | None
    low: float | None = None
    high: float | None = None

    @property
    def estimate(self) -> Estimate:
        """The automaton's figure with its interval."""
        return Estimate(self.automaton, self.low, self.high)


def agreement_score(inputs: str, agreed: Bools, baseline_agreed: Bools | None) -> FidelityScore:
    """Scores the automaton and the baseline by where each gives the network's answer."""
    own = fraction_of(agreed)
    other = None if baseline_agreed is None else float(baseline_agreed.mean())
    return FidelityScore(inputs, len(agreed), own.value, other, own.low, own.high)


@dataclass(frozen=True)
class Fidelity:
    """How close the automaton is to the network, on inputs that it was not learned from.

    Attributes:
        overall: The headline figure: an `Agreement` for an acceptor, and otherwise a
            `FidelityScore`. None if there was no time to measure it.
        by_class: For an acceptor, the same words by the automaton's verdict.
        by_length: For an acceptor, the same words by that verdict and by length.
        on_data: For an acceptor, the user's own words by the network's verdict. These are not
            fresh: the learner could use them.
        baseline: For an acceptor, the agreement of the automaton and of an n-gram model on half of
            the short fresh words, or None if they are too few. That model is fitted to the other
            half. For other kinds, what the n-gram model in each `FidelityScore` is.
        measure: What is measured. `agreement` is a fraction, and the others are distances.
        parts: For other kinds, the figures on other inputs, or on parts of the same.
        held_back: For a DFA from enough of the user's words, the agreement on the quarter that
            no learner saw, with the n-gram baseline's. It is then the headline figure.
        constant: On held-out words, the agreement of always giving their commonest class.
    """

    overall: Agreement | FidelityScore | None
    by_class: tuple[Agreement, ...] = ()
    by_length: tuple[Agreement, ...] = ()
    on_data: tuple[Agreement, ...] = ()
    baseline: FidelityScore | str | None = None
    measure: str = "agreement"
    parts: tuple[FidelityScore, ...] = ()
    held_back: FidelityScore | None = None
    constant: float | None = None

    @property
    def headline(self) -> Agreement | FidelityScore | None:
        """The score that a report leads with."""
        return self.held_back or self.overall

    @property
    def held_out(self) -> FidelityScore | None:
        """For a DFA or a Moore machine, the agreement on the user's words that no learner saw."""
        score = self.headline
        return score if isinstance(score, FidelityScore) and self.constant is not None else None

    @property
    def value(self) -> float | None:
        """The automaton's overall figure."""
        return self.headline.estimate.value if self.headline else None


@dataclass(frozen=True)
class Equivalence:
    """Whether the extracted automaton is equivalent to what the network should have learned.

    It compares two automata. The network's own errors are in `Extraction.errors`.

    Attributes:
        name: The language or machine.
        same_automaton: Whether the two agree on every word, which is proved. None where that
            cannot be decided, as for a language that is not known to be regular.
        difference: A shortest word on which the two differ, where that is known.
        checked_up_to: The network was compared with the language on every word up to this length.
    """

    name: str
    same_automaton: bool | None
    difference: tuple[str, ...] | None
    checked_up_to: int | None = None


@dataclass(frozen=True)
class AtDepth:
    """Agreement on words that count up to more than half of `depth` steps, and back down."""

    depth: int
    agreement: Agreement


@dataclass(frozen=True)
class AtRank:
    """The root-mean-square error, on held-out inputs, of the automaton with this many states."""

    rank: int
    error: float


@dataclass(frozen=True)
class Learning:
    """How the states of a probabilistic DFA were found.

    Attributes:
        method: `weighted_lstar` if they began as the states of weighted L*, and `splitting` if
            they were grown from one, because L* needed too many.
        lstar_states: The size of the last automaton that L* completed, if it completed any.
        merged_from: The size before many states that each gained little were merged away, if so.
        prefixes: How many the automaton and the baseline were fitted to.
        prefixes_from_data: How many of those were the user's. The network drew the others.
    """

    method: Literal["weighted_lstar", "splitting"]
    lstar_states: int | None
    merged_from: int | None
    prefixes: int
    prefixes_from_data: int


def settings_from(fields: object) -> ExtractSettings:
    """Reads recorded options. Their learner may be gone, and `against` may have been an object."""
    if not isinstance(fields, dict):
        raise ValueError("settings is not a table of options. Correct it, or extract again.")
    unchecked = {name: fields[name] for name in ("method", "fail_on_error") if name in fields}
    checked = {name: value for name, value in fields.items() if name not in unchecked}
    return ExtractSettings.model_validate(checked).replace(**unchecked)


_StoredSettings = Annotated[
    ExtractSettings, PlainValidator(settings_from), PlainSerializer(ExtractSettings.recorded)
]


@dataclass(frozen=True)
class ExtractionProgress:
    """Where a running extraction stands. It prints as one line.

    Attributes:
        shortest_departure: A length, or None while there is no departure. So too the error.
    """

    seconds: float
    states: int
    prefixes_tested: int
    shortest_departure: int | None
    shortest_error: int | None

    def __str__(self) -> str:
        line = f"{self.seconds:.1f} s: {plural(self.states, 'state')}, "
        line += f"{self.prefixes_tested:,} strings tested"
        if self.shortest_error is not None:
            return f"{line}, an error of length {self.shortest_error:,}"
        if self.shortest_departure is not None:
            return f"{line}, a departure of length {self.shortest_departure:,}"
        return line


@dataclass(frozen=True, kw_only=True)
class Extraction(Coverage, ResultWithProof):
    """The automaton that a network mostly follows, and the evidence for and against it.

    `status` says why the automaton stopped changing: `settled`, `growing`, `no_counter`,
    `no_machine`, a limit, or `interrupted`. A field of another kind keeps its default.

    Attributes:
        automaton: A minimal DFA, or a one-counter, Moore, weighted or probabilistic automaton.
        departures: Words on which the network contradicts the automaton, shortest first.
        errors: Words on which it contradicts `against`, shortest first.
        against: The comparison with that language or machine, if one was given.
        floor: The work that a pass requires and the work done: in the search for errors or,
            without `against`, for departures.
        proof: That the network follows the automaton on every string, if a quick attempt gave one.
        fidelity: On fresh inputs. Except for an acceptor, None if there was no time to measure.
        growing: Whether the automaton was still gaining states when the learning ended.
        curve: By size: the chosen automaton, and those that beat all smaller ones.
        history: The hypotheses on the way.
        checked_up_to: The network was compared with the automaton on every word up to this length.
        search_stopped_by: The limit that ended the search for disagreements, or `complete`.
        seconds: The time that learning and search took, without start-up.
        learning_seconds: The part of it that the learner took.
        white_box: Whether the network's state could be stepped, or only whole words scored.
        settings: The options, with the defaults of its kind filled in.
        why: Why this kind of automaton was extracted.
        cells: For quantization, the cells that it met, which are its states before minimizing.
        counting_pattern: For a one-counter machine, the strings that it was learned from.
        counts_up_to: How many steps up the network counts exactly on those, of 64 tried.
        by_depth: Agreement on fresh words that count far, for each of the machine's verdicts.
        follows: For a weighted automaton, the value of the network that its weight stands for.
        spread: The standard deviation of that value on the inputs of `fidelity.overall`.
        hankel_shape: How many prefixes and suffixes the Hankel block has.
        singular_values: Of that block, largest first.
        by_rank: The errors by which the rank was chosen.
        tolerance: For a probabilistic DFA, how far apart two probabilities may be and still match.
        learning: How its states were found.
        top_symbol: On the inputs of `fidelity`, the fraction of prefixes after which the likeliest
            symbol, or stopping, is the network's.
        within_tolerance: On those too, the fraction after which every probability matches.
        baseline_contexts: The size of the n-gram model, or None if there was no room to fit it.
    """

    automaton: StoredMachine
    departures: tuple[Disagreement, ...]
    errors: tuple[Disagreement, ...]
    against: Equivalence | None
    proof: Proof | None = field(default=None, repr=False)
    fidelity: Fidelity | None = field(repr=False)
    growing: bool = False
    curve: tuple[CurvePoint, ...] = field(default=(), repr=False)
    history: tuple[LearningStep, ...] = field(default=(), repr=False)
    search_stopped_by: Status = Status.COMPLETE
    seconds: float
    learning_seconds: float = field(default=0.0, repr=False)
    white_box: bool
    settings: _StoredSettings = field(repr=False)
    why: str = field(default="", repr=False)
    cells: int | None = field(default=None, repr=False)
    counting_pattern: str | None = field(default=None, repr=False)
    counts_up_to: int | None = field(default=None, repr=False)
    by_depth: tuple[AtDepth, ...] = field(default=(), repr=False)
    follows: str | None = field(default=None, repr=False)
    spread: float | None = field(default=None, repr=False)
    hankel_shape: tuple[int, int] | None = field(default=None, repr=False)
    singular_values: tuple[float, ...] = field(default=(), repr=False)
    by_rank: tuple[AtRank, ...] = field(default=(), repr=False)
    tolerance: float | None = field(default=None, repr=False)
    learning: Learning | None = field(default=None, repr=False)
    top_symbol: tuple[FidelityScore, ...] = field(default=(), repr=False)
    within_tolerance: tuple[FidelityScore, ...] = field(default=(), repr=False)
    baseline_contexts: int | None = field(default=None, repr=False)

    _view = "nerode.extraction.view.page:report"
    _files = (
        RESULT_FILE,
        CERTIFICATE_FILE,
        *(f"automaton.{it}" for it in ("json", "dot", "att", "syms", "py")),
    )

    @property
    def proved_right(self) -> bool:
        """Whether the network is proved to follow `against` on every string."""
        return bool(self.proof and self.against and self.against.same_automaton)

    @property
    def passed(self) -> bool | None:
        """False with an error, True with a proof or after the required work, and else None."""
        if self.errors:
            return False
        if self.proved_right:
            return True
        enough = self.against is not None and self.floor is not None and self.floor.reached
        return True if enough else None

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.extraction", 1, cls)

    def export(self, folder: Path) -> None:
        self.write_into(folder)
        for name, text in automaton_files(self.automaton).items():
            write_atomically(folder / name, text)

    def exit_status(self) -> ExitStatus:
        if self.status is Status.INTERRUPTED or not self.settings.fail_on_error:
            return super().exit_status()
        verdicts = {True: ExitStatus.OK, False: ExitStatus.FAILED, None: ExitStatus.UNDECIDED}
        return verdicts[self.passed]

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {
            "automaton_states": self.automaton.size,
            "fidelity": self.fidelity.value if self.fidelity else None,
            "shortest_departure": shortest_length(self.departures),
            "clock_limited": Status.TIME_LIMIT in (self.status, self.search_stopped_by),
        }
        details: dict[str, Any] = {}
        if self.against is not None:
            metrics["same_automaton"] = self.against.same_automaton
            metrics["shortest_error"] = shortest_length(self.errors)
            metrics["floor_reached"] = self.floor.reached if self.floor else None
            details["errors"] = [vars(error) for error in self.errors[:3]]
        return self._outcome(metrics, **details)
