"""The entry points: an architecture's place, and the measurements on a trained network."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

from nerode.base import (
    Context,
    InputError,
    Status,
    one_blas_thread,
    verb,
)
from nerode.capacity import measure
from nerode.capacity.horizon import PATTERNS, predict_failure
from nerode.capacity.result import (
    Capacity,
    Counting,
    CountsByLength,
    Stage,
    Tracking,
    WitnessEvidence,
)
from nerode.capacity.saturated.convert import machines_of
from nerode.capacity.saturated.network import Saturated, check_model, saturate, why_no_limit
from nerode.capacity.settings import CapacitySettings
from nerode.capacity.spectrum import spectra
from nerode.capacity.theory.hierarchy import PLACES, architecture_named, place_named, place_of
from nerode.capacity.theory.monoid import syntactic_monoid
from nerode.capacity.theory.tracking import counting_verdict, regular_verdict
from nerode.capacity.theory.witnesses import witness
from nerode.core import (
    Recurrent,
    Scorer,
    check_reads_inputs,
    gives_verdicts,
    require,
    why_no_verdicts,
)
from nerode.data import Language, resolve_language
from nerode.models import (
    CELLS,
    Architecture,
    Layer,
    Network,
    Place,
    cell_options,
    cell_title,
    network_of,
)
from nerode.search import (
    FEWEST_STEPS,
    MOST_STEPS,
    CounterUnit,
    CountingPattern,
    Oracle,
    WhiteBox,
    check_prefixes_cover_tags,
    find_counter_units,
    find_counting_patterns,
    oracle_for,
)
from nerode.training import read_examples

# Of the time that is left. One slow stage must not take the turn of all those after it.
_STAGE_SHARE = 0.75
_FEWEST_PATTERNS = 4
_SHORTEST_TO_COUNT = 2 * (FEWEST_STEPS + 1)  # The least n that shows counting, up and down.
_LINEAR = "diagonal", "constant", "householder"


def place(cell: str) -> Capacity:
    """Says what an architecture can compute once saturated, and computes the evidence.

    Args:
        cell: `rnn_tanh`, `gru`, `ugrnn`, `lstm`, `qrnn`, `qrnn_fo` or `stack`; or one of the formal
            models `attention`, `wfa`, `counter` and `restricted_counter`.

    Raises:
        InputError: If the hierarchy has no such architecture.
    """
    return analyze(cell)


@verb(CapacitySettings, without=["cell"])
def analyze(model: Scorer | str | None, settings: CapacitySettings, context: Context) -> Capacity:
    """Measures how saturated a network is, whether it counts, and with which units.

    The work is fixed in steps, and is less for a larger network, so one seed gives one result.

    Args:
        model: From `nerode.wrap` or `nerode.load`, over symbols. A cell's name gives its `place`.

    Returns:
        The architecture's place, and whichever measurements the model and the time allow. Apart
        from the statements, it is all evidence from finitely many strings, and no proof.

    Raises:
        InputError: If the model does not read symbols, or allows none of the measurements.
    """
    if (model is None) == (settings.cell is None):
        raise InputError("Give either a MODEL to measure, or an architecture, as in --cell lstm.")
    if model is None or isinstance(model, str):
        result = _of_cell(architecture_named(model or settings.cell or ""), settings, context)
    else:
        result = _of_model(model, settings, context)
    return replace(result, status=Status.PARTIAL if result.warnings else Status.COMPLETE)


def find_counters(model: Scorer) -> tuple[CounterUnit, ...]:
    """Returns the units whose unbounded value decides an acceptor's outputs, strongest first."""
    check_model(model, "find_counters")
    oracle = oracle_for(require(model, Recurrent, "find_counters"), Context())
    return find_counter_units(oracle, find_counting_patterns(oracle)).counters


def _of_cell(cell: str, settings: CapacitySettings, context: Context) -> Capacity:
    if settings.convert:
        raise InputError("--convert needs a MODEL, not --cell.")
    options = cell_options(cell, dict(settings))
    if settings.against is None:
        return _with_witness(place_named(cell), context)
    result = _placed(PLACES.get(cell))
    return _tracked(result, cell, options, None, resolve_language(settings.against), context)


def _of_model(model: Scorer, settings: CapacitySettings, context: Context) -> Capacity:
    check_model(model, "analyze")
    if settings.negative_eigenvalues or settings.householders:
        raise InputError(
            "--negative-eigenvalues and --householders describe a --cell. A MODEL has its own, so "
            "leave them out."
        )
    against = settings.against
    language = None if against is None else resolve_language(against, model.alphabet)
    result = _placed(place_of_model(model))
    result = replace(result, seed=settings.seed)
    network = network_of(model)
    if network and language and (layer := _only_kind_of_layer(network)):
        design = network.architecture
        result = _tracked(result, layer.cell, layer.options, design, language, context)
    if settings.measure == "nothing":
        return result
    if network and any(it.recurrence in _LINEAR for it in network.cells.blocks.values()):
        found = context.attempt(Stage.SPECTRUM, partial(spectra, network), share=_STAGE_SHARE)
        result = replace(result, spectra=found or ())
    # Drift is followed far past any limit on the length.
    is_unbounded_acceptor = gives_verdicts(model) and model.info.max_length is None
    if language and language.dfa and isinstance(model, Recurrent) and is_unbounded_acceptor:
        patterns = measure.ModelEffort.of(model).scaled(PATTERNS, _FEWEST_PATTERNS, 1 / 8)
        predict = partial(predict_failure, model, language.dfa, patterns=patterns)
        result = replace(result, horizon=context.attempt(Stage.DRIFT, predict, share=1 / 3))
    return _measured(result, model, language if settings.errors else None, settings, context)


def _only_kind_of_layer(network: Network) -> Layer | None:
    """Returns the first layer of a one-way stack of one cell, which is what the theorems cover."""
    first, *rest = network.architecture.layers
    alike = all((it.cell, it.options) == (first.cell, first.options) for it in rest)
    return first if alike and network.architecture.causal and _has_usual_cells(network) else None


def _has_usual_cells(network: Network) -> bool:
    """Says whether each layer computes what the theorems about its cell assume."""
    layers = network.architecture.layers
    changed = any(layer.equations for layer in layers) and why_no_limit(network)
    return not changed and all(layer.input_activation == "identity" for layer in layers)


def _tracked(
    result: Capacity,
    cell: str,
    options: Mapping[str, Any],
    design: Architecture | None,
    language: Language,
    context: Context,
) -> Capacity:
    """Adds what theory says of the cell and the language, in a given network or in any."""
    block, monoid = CELLS.get(cell), None
    layers, head = (len(design.layers), design.head) if design else (None, None)
    if language.dfa is None:
        verdict = counting_verdict(PLACES.get(cell), language.name, layers, head)
    else:
        listing = partial(syntactic_monoid, language.dfa)
        if (monoid := context.attempt(Stage.MONOID, listing, share=_STAGE_SHARE)) is None:
            return result
        if block and "negative_eigenvalues" in block.Options.model_fields:
            options = {"negative_eigenvalues": False, **options}
        verdict = regular_verdict(block and block.recurrence, options, layers, monoid)
    title = cell_title(cell) if block else PLACES[cell].name
    tracking = Tracking(title, language.name, language.alphabet, monoid, verdict)
    return replace(result, possible=verdict.possible, tracking=tracking)


def _with_witness(found: Place, context: Context) -> Capacity:
    if not (name := found.witness):
        return _placed(found)

    def evidence(part: Context) -> WitnessEvidence:
        machine = witness(name)
        ranks = machine.ranks()
        part.check()
        reached = machine.configurations()
        return WitnessEvidence(
            machine.function, CountsByLength.of(ranks), CountsByLength.of(reached)
        )

    return replace(_placed(found), witness=context.attempt(Stage.WITNESS, evidence))


def _measured(
    result: Capacity,
    model: Scorer,
    language: Language | None,
    settings: CapacitySettings,
    context: Context,
) -> Capacity:
    check_reads_inputs(model)
    alphabet = model.alphabet
    if language and settings.measure == "all" and gives_verdicts(model):
        check_prefixes_cover_tags(model)
    run = _Run(model, language, context)
    if settings.convert:
        convert = partial(machines_of, model, settings.max_states)
        machines, notes = context.attempt(Stage.CONVERSION, convert) or ({}, [])
        run.found["machines"] = machines
        run.notes += notes
        if machines and (longest := model.info.max_length):
            run.notes.append(
                f"The model reads at most {longest:,} symbols, so the saturated automaton says "
                "nothing about longer strings."
            )
    is_acceptor = gives_verdicts(model)
    if settings.measure == "all" and not is_acceptor:
        why = why_no_verdicts(model)
        if language:
            raise InputError(f"{why} Leave out --against, or use `nerode verify` with a machine.")
        if run.hard is None and not result.spectra:
            raise InputError(f"{why} Wrap a function that gives one verdict.")
        run.warnings.append(f"{why} Counters, Hankel rank and the suffix attack need an acceptor.")
    with one_blas_thread():
        if settings.measure == "all" and is_acceptor:
            run.measure_acceptor()
        if isinstance(model, Recurrent):
            run.measure_states(model, settings.inputs)
    caveats: dict[str, Any] = {"warnings": tuple(run.warnings), "notes": tuple(run.notes)}
    result = replace(result, alphabet=alphabet, **caveats, **run.found)
    return replace(result, remedy=_remedy(model, result))


class _Run:
    """The stages on one model, the most telling first. `found` gathers fields of the result."""

    def __init__(self, model: Scorer, language: Language | None, context: Context) -> None:
        self._model, self._language, self._context = model, language, context
        self._effort = measure.ModelEffort.of(model)
        self._patterns: list[CountingPattern] = []
        self.hard, self.warnings = _limit(model)
        self.notes: list[str] = []
        self.found: dict[str, Any] = {}

    def measure_acceptor(self) -> None:
        shared = oracle_for(self._model, self._context)
        language, effort = self._language, self._effort

        def stage(title: Stage, work: Callable[[Oracle], Any]) -> Any:
            return self._context.attempt(
                title, lambda part: work(shared.within(part)), share=_STAGE_SHARE
            )

        searched = stage(Stage.COUNTING, find_counting_patterns)
        self.found["counts"] = None if searched is None else bool(searched)
        patterns = self._patterns = searched or []
        for best in patterns[:1]:
            self.found["counting"] = Counting(
                best.text(self._model.alphabet),
                float(best.slope),
                best.first,
                best.reach,
                _largest_tried(shared, best),
            )
        if searched == [] and shared.readable < _SHORTEST_TO_COUNT:
            self.found["counts"] = None
            self.warnings.append(
                f"The model reads at most {shared.readable} symbols, too few to show counting."
            )
        if language:
            self.found["against"] = stage(
                Stage.ERRORS, lambda oracle: measure.compare(oracle, language, effort)
            )
        if shared.steps and searched is None:
            self._context.skip(Stage.UNITS)
        elif shared.steps:
            units = stage(
                Stage.UNITS, lambda oracle: find_counter_units(cast(WhiteBox, oracle), patterns)
            )
            self.found.update(vars(units) if units else {})
        self.found["ranks"] = stage(
            Stage.RANKS, lambda oracle: measure.hankel_ranks(oracle, patterns, effort)
        )
        attacks = stage(
            Stage.ATTACK,
            lambda oracle: measure.suffix_attacks(oracle, self.hard, language, patterns, effort),
        )
        self.found["attacks"] = attacks or ()

    def measure_states(self, model: Recurrent, inputs: Any) -> None:
        context, effort = self._context, self._effort
        explored = measure.explored_symbols(len(model.alphabet), self._patterns)
        self.found["explored"] = tuple(model.alphabet[symbol] for symbol in explored)
        if hard := self.hard:
            rng = context.rng("saturation")
            encoded, notes = read_examples(model, inputs, None, context)
            own = measure.cut_inputs(encoded, effort)
            self.notes += notes
            if own or not self._language:
                source = "the beginnings of your inputs" if own else "random strings"
                self.notes.append(f"Saturation was measured on {source}.")
            words = own or measure.sampled_words(
                len(model.alphabet), self._language, self._patterns, effort, rng
            )
            self.found["saturation"] = context.attempt(
                Stage.SATURATION,
                lambda part: measure.measure_saturation(model, hard, words, explored, effort, part),
            )
        self.found["configurations"] = context.attempt(
            Stage.CONFIGURATIONS, lambda part: measure.configurations(model, explored, effort, part)
        )


def _largest_tried(oracle: Oracle, pattern: CountingPattern) -> int:
    """No word is tried that is longer than the model's longest input."""
    for n in range(pattern.reach, MOST_STEPS):
        if len(pattern.word(n + 1, pattern.falls(n + 1))) > oracle.readable:
            return n
    return MOST_STEPS


def _limit(model: Scorer) -> tuple[Saturated | None, list[str]]:
    if not isinstance(model, Recurrent):
        return None, [
            "The model cannot be stepped, so only its outputs were measured: not its gates, its "
            "states or its units."
        ]
    try:
        return saturate(model), []
    except InputError as error:
        return None, [f"Saturation was not measured. {error}"]


def place_of_model(model: Scorer) -> Place | None:
    """Returns the place of its architecture, or None if the hierarchy does not cover that."""
    model = model.soft if isinstance(model, Saturated) else model
    network = network_of(model)
    if network is None or network.architecture.bidirectional or not _has_usual_cells(network):
        return None
    return place_of([layer.cell for layer in network.architecture.layers])


def _placed(found: Place | None) -> Capacity:
    if found is None:
        return Capacity("unknown", None, None)
    return Capacity(found.name, found.space, found.rational, found.statements, found.languages)


def _remedy(model: Scorer, result: Capacity) -> str | None:
    if result.counting:
        return "For its one-counter machine, run: nerode extract MODEL --method counter"
    if not isinstance(model, Recurrent):
        return "To see why it cannot be stepped, run: nerode inspect MODEL"
    return None
