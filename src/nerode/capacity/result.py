"""What an analysis of capacity found, and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from nerode.base import RESULT_FILE, Curve, Format, Outcome, Result, Value
from nerode.capacity.settings import MACHINE_FILE, WFA_FILE
from nerode.capacity.theory.monoid import Monoid
from nerode.capacity.theory.tracking import Feasibility
from nerode.models import Recognition, Space, Statement
from nerode.search import Agreement, CounterUnit, ErrorSearch, pooled


class Stage(StrEnum):
    """The parts of the analysis, as progress and `unchecked` name them."""

    WITNESS = "The witness machine"
    MONOID = "The syntactic monoid"
    SPECTRUM = "Eigenvalues"
    DRIFT = "Drift"
    CONVERSION = "Conversion to an automaton"
    COUNTING = "Counting"
    ERRORS = "Errors against the language"
    UNITS = "Counter units"
    RANKS = "Hankel rank"
    ATTACK = "The suffix attack"
    SATURATION = "Saturation"
    CONFIGURATIONS = "Configurations"


@dataclass(frozen=True)
class CountsByLength:
    """A count at each length. It is evidence about those lengths, and no proof about others."""

    lengths: tuple[int, ...]
    counts: tuple[int, ...]

    @classmethod
    def of(cls, counts: Sequence[int]) -> Self:
        """Takes the counts at lengths 1, 2, and so on."""
        return cls(tuple(range(1, len(counts) + 1)), tuple(counts))


@dataclass(frozen=True)
class WitnessEvidence:
    """Exact counts for one machine of an architecture, with set weights.

    Attributes:
        function: What it computes, over a and b.
        ranks: Its Hankel rank over all prefixes and suffixes up to each length.
        configurations: How many it reaches on the words up to each length.
    """

    function: str
    ranks: CountsByLength
    configurations: CountsByLength


@dataclass(frozen=True)
class Gate:
    """How near one gate's values are to their limits, over its units and sampled positions.

    Attributes:
        saturated: The fraction within 0.1 of 0 or 1 or, for a tanh, within 0.2 of -1 or 1.
    """

    name: str
    saturated: float


@dataclass(frozen=True)
class Saturation:
    """The network against its saturated limit.

    Attributes:
        agreement: How often the two give the same answer on sampled words. For an acceptor, the
            group is the network's own output.
        ties: How many pre-activations of the saturated network were exactly 0 on those words.
        configurations: How many states it reaches on all words up to each length, over the
            explored symbols.
        finite: Whether a search over all symbols ran out of new states, which proves it finite.
    """

    gates: tuple[Gate, ...]
    agreement: tuple[Agreement, ...]
    ties: int
    configurations: CountsByLength
    finite: bool


@dataclass(frozen=True)
class Counting:
    """Words on which the output moves in step with an earlier run, for n from `first` to `reach`.

    Attributes:
        pattern: The words, as in `'a'^n 'b'^m`.
        slope: How far the change of output moves in m for each step in n.
        tried: The largest n that was tried.
    """

    pattern: str
    slope: float
    first: int
    reach: int
    tried: int


@dataclass(frozen=True)
class Attack:
    """The suffix attack with runs of one length, on x = (a^j b^j)^3 and its twin y.

    Attributes:
        symbols: What stands for a and for b.
        run: j.
        network: Its outputs on x and y. So too `language`, if one was given.
        saturated_same: Whether the saturated network ends both in one state, if there is one.
    """

    symbols: tuple[str, str]
    run: int
    network: tuple[bool, bool]
    language: tuple[bool, bool] | None
    saturated_same: bool | None


@dataclass(frozen=True, kw_only=True)
class Against(ErrorSearch):
    """Where the network stops being right.

    Attributes:
        name: The language.
        accuracy: On its balanced samples, by length.
        first_error_length: The length of the first of `errors`, or None.
    """

    name: str
    accuracy: tuple[Agreement, ...]
    first_error_length: int | None


@dataclass(frozen=True)
class Tracking:
    """What theory says of a cell and a language. Only a regular language has a `monoid`."""

    cell: str
    language: str
    alphabet: tuple[str, ...]
    monoid: Monoid | None
    verdict: Feasibility


@dataclass(frozen=True)
class LayerEigenvalues:
    """The eigenvalues of one linear layer's transitions, on random strings.

    Attributes:
        lowest: The lowest real part. So too `highest`.
        modulus: The largest modulus.
        negative: The fraction that are real and negative.
        complex: The fraction that are not real.
    """

    layer: str
    lowest: float
    highest: float
    modulus: float
    negative: float
    complex: float


@dataclass(frozen=True)
class Horizon:
    """The length of failure that drift predicts, on strings `prefix loop loop loop ...`.

    Attributes:
        seen: The prediction rests on the states up to this length.
        longest: It looks this far ahead.
        patterns: How many such strings were followed.
        prefix: With `loop`, the one that fails first.
        predicted: None if no failure is predicted, or if the network is wrong within `seen`.
        observed: The length at which the network is really first wrong on that string.
        tested: If a failure is predicted, how far that string was run to find `observed`.
    """

    seen: int
    longest: int
    patterns: int
    prefix: tuple[str, ...] = ()
    loop: tuple[str, ...] = ()
    predicted: int | None = None
    observed: int | None = None
    tested: int | None = None

    def agrees_with(self, length: int | None) -> bool:
        """Says whether an error of this length is within a factor of two of the prediction."""
        return bool(length and self.predicted and 1 / 2 <= length / self.predicted <= 2)


@dataclass(frozen=True)
class Capacity(Result):
    """What an architecture can compute and, for a model, what was measured on it.

    A measurement that was not made is None, or empty. The status is `complete`; `partial` where
    some do not apply to the model; or the limit that stopped those in `unchecked`.

    Attributes:
        architecture: Its name.
        space: Of the saturated architecture: `constant`, `logarithmic` or `linear`. None where
            the hierarchy does not place it. So too `rational`.
        statements: The theorems behind that.
        languages: Which witness languages it can recognize, with which depth and decoder.
        witness: For an architecture alone, the evidence that was computed.
        alphabet: The model's symbols, or None for an architecture alone.
        counts: Whether counting was seen. None if that was not checked.
        counting: The behavior that shows counting, if any was found.
        counters: The units behind it, the strongest first.
        clamped_changes: The fraction of those words whose output changes with all counters at 0.
        growing: The other units that grow without bound.
        explored: The symbols over which configurations are counted: all, if they are at most four.
        configurations: How many states the network itself reaches on all words up to each
            length, with each unit rounded to a multiple of 1/2.
        ranks: The Hankel rank of its outputs, over some prefixes and suffixes up to each length.
        possible: Whether some weights let the cell recognize the language at every length. None
            where no theorem decides, or no language was given.
        tracking: The reason for that, its source and assumptions, and what to change.
        horizon: For a regular language, the length of failure that drift predicts.
        machines: With `convert`, the saturated network's automata by file name. The command
            writes them beside `result.json`, and `load` does not read them.
    """

    architecture: str
    space: Space | None
    rational: bool | None
    statements: tuple[Statement, ...] = field(default=(), repr=False)
    languages: tuple[Recognition, ...] = field(default=(), repr=False)
    witness: WitnessEvidence | None = field(default=None, repr=False)
    alphabet: tuple[str, ...] | None = field(default=None, repr=False)
    counts: bool | None = None
    counting: Counting | None = None
    counters: tuple[CounterUnit, ...] = field(default=(), repr=False)
    clamped_changes: float | None = None
    growing: tuple[str, ...] = field(default=(), repr=False)
    saturation: Saturation | None = field(default=None, repr=False)
    explored: tuple[str, ...] = field(default=(), repr=False)
    configurations: CountsByLength | None = field(default=None, repr=False)
    ranks: CountsByLength | None = field(default=None, repr=False)
    attacks: tuple[Attack, ...] = field(default=(), repr=False)
    against: Against | None = field(default=None, repr=False)
    seed: int | None = None
    possible: bool | None = None
    tracking: Tracking | None = field(default=None, repr=False)
    spectra: tuple[LayerEigenvalues, ...] = field(default=(), repr=False)
    horizon: Horizon | None = field(default=None, repr=False)
    machines: Annotated[dict[str, Any], Field(exclude=True)] = field(
        default_factory=dict, repr=False, compare=False
    )

    _view = "nerode.capacity.view.page:report"
    _files = (RESULT_FILE, MACHINE_FILE, WFA_FILE)

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.capacity", 1, cls)

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        if isinstance(fields, dict) and "counts" not in fields and fields.get("ranks"):
            # A file without this field is from a run that searched every acceptor to the end.
            fields = {**fields, "counts": bool(fields.get("counting"))}
        return super().parse(fields, file)

    def export(self, folder: Path) -> None:
        self.write_into(folder)
        for name, machine in self.machines.items():
            machine.save(folder / name)

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {}
        curves = {}
        if self.counts is not None:
            metrics["counts_up_to"] = self.counting.reach if self.counting else 0
        if self.ranks:
            metrics["hankel_rank"] = self.ranks.counts[-1]
        if self._units_checked:
            metrics["counters"] = len(self.counters)
        if self.saturation:
            metrics["saturated_agreement"] = pooled(self.saturation.agreement).rate
        if self.horizon:
            metrics["predicted_error"] = self.horizon.predicted
        if self.against:
            metrics["shortest_error"] = self.against.first_error_length
            rows = self.against.accuracy
            lengths: list[int | float] = [row.length or 0 for row in rows]
            curves["accuracy"] = Curve("length", lengths, [row.rate for row in rows])
        decided = not (self.against and self.against.searched_too_little)
        return self._outcome(metrics, curves, converged=decided)

    @property
    def _stepped(self) -> bool:
        return bool(self.explored)

    @property
    def _units_checked(self) -> bool:
        return self.counts is not None and self._stepped and Stage.UNITS not in self.unchecked
