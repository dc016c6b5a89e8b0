"""Two networks side by side: the shortest words that tell them apart, and what they share."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from nerode.automata import DFA, product_table, reordered
from nerode.base import (
    Context,
    Status,
    one_blas_thread,
    verb,
)
from nerode.core import (
    Scorer,
    Traceable,
    Transducer,
    checked_model,
    enough_for,
    has_two_classes,
    symbolic,
)
from nerode.extraction import Extraction, ExtractSettings, extract
from nerode.search import (
    Agreement,
    CounterexampleSearch,
    IdWord,
    Target,
    agreement_by_length,
    as_words,
    choose_effort,
    constant_dfa,
    verdict_agreement,
)
from nerode.training import read_examples, training_examples
from nerode.workflows.comparison.matches import matching_neurons
from nerode.workflows.comparison.pair import Pair
from nerode.workflows.comparison.result import Automata, Comparison, Difference
from nerode.workflows.comparison.series import SeriesComparison, compare_series
from nerode.workflows.settings import CompareSettings

_EXTRACTION_SHARE, _SEARCH_SHARE, _SAMPLING_SHARE = 0.2, 0.9, 0.3
_GRACE_SECONDS = 1.0  # After Ctrl-C, to try the short words.
_MOST_AUTOMATON_SYMBOLS = 256
_MOST_GUIDE_STATES = 2000
_WORDS_BY_LENGTH = {5: 1000, 10: 1000, 20: 1000, 50: 500, 100: 200, 200: 100, 500: 50, 1000: 50}
_MATCHED_POSITIONS, _MATCHED_LENGTH = 10_000, 25


@verb(CompareSettings)
def compare(
    first: Scorer, second: Scorer, settings: CompareSettings, context: Context
) -> Comparison | SeriesComparison:
    """Finds the shortest words on which two networks differ, their automata and shared neurons.

    Acceptors differ in their verdicts, classifiers in their labels, taggers in any tag, language
    models in the likeliest next symbol, and transducers in their outputs. Finding no difference
    does not prove that there is none. Ctrl-C returns what was found so far. Networks that read
    real values get their outputs and their regimes side by side.

    Args:
        first: From `nerode.wrap` or `nerode.load`. It is left unchanged.
        second: A model of the same task. Only the symbols that both read are used.
        progress: Called with the title of each stage as it begins.

    Raises:
        InputError: If the models have no inputs or no answers in common, or an option is wrong.
    """
    for model in (first, second):
        checked_model(model, "compare")
    if all(it.vocabulary is None and it.info.features for it in (first, second)):
        return compare_series((first, second), _names(first, second, settings), settings, context)
    pair, notes = Pair(first, second), list[str]()
    if unshared := len({*first.alphabet, *second.alphabet}) - len(pair.alphabet):
        notes.append(f"Symbols that only one of them reads were not tried: {unshared:,}.")
    words, read = read_examples(first, settings.data, settings.file_options, context)
    if not words:
        words, read = training_examples(first, context)
    notes += read
    examples = _examples(pair, words, notes)
    extractions = _extractions(pair, settings, context, notes)
    automata = _automata(pair, extractions, notes) if len(extractions) == 2 else None

    context.progress("Searching for differences")
    searching = context.child(
        context.seconds_left * _SEARCH_SHARE, max_queries=settings.max_queries, grace=_GRACE_SECONDS
    )
    search = _Search(pair, examples, automata, searching)
    leads = [found.symbols for one in extractions for found in one.departures]
    leads += [automata.difference] if automata and automata.difference is not None else []
    search.run([tuple(symbolic(pair).encode(word)) for word in leads])

    matched = None
    if all(isinstance(model, Traceable) for model in (first, second)):
        typical = search.typical_words()
        matched = context.attempt(
            "Matching neurons", lambda inner: matching_neurons(*pair.sides, typical, inner)
        )
    else:
        notes.append("The neurons were not matched, because a black box does not show them.")
    matches, unrelated = matched or ((), None)
    found, searcher = search.found, search.searcher
    spelled = map(symbolic(pair).decode, found.confirmed)
    answers = (side.answers(list(found.confirmed)) for side in pair.sides)
    differences = tuple(map(Difference, spelled, *answers))
    status = Status.NO_DIFFERENCE_FOUND if searcher.floor(found).reached else Status.UNDECIDED
    status = Status.DIFFERENT if differences else status
    further = "To search further, raise --seconds or --max-queries, or give --data."
    return Comparison(
        status=Status.INTERRUPTED if context.interrupted else status,
        remedy=None if differences else further,
        names=_names(first, second, settings),
        alphabet=pair.alphabet,
        differences=differences,
        by_length=tuple(search.by_length),
        on_data=search.on_data,
        automata=automata,
        matches=matches,
        unrelated=unrelated,
        seconds=context.elapsed,
        notes=tuple(notes),
        **vars(searcher.coverage(found)),
    )


class _Search:
    """Looks for the words that the pair rejects, guided by both automata where there are any."""

    def __init__(
        self, pair: Pair, examples: Sequence[IdWord], automata: Automata | None, context: Context
    ) -> None:
        self._context, self._rng = context, context.rng("differences")
        oracle, self._bounded = pair.oracle(context), pair.info.bounded
        effort = choose_effort(oracle)
        context.restart()
        self.searcher = CounterexampleSearch(oracle, self._rng, examples, effort)
        guide = _guide(pair, automata)
        self.found = self.searcher.add_target(Target("agreement", guide, guide.accepts_state))
        self.by_length: list[Agreement] = []
        self.on_data: Agreement | None = None

    def run(self, leads: Sequence[IdWord]) -> None:
        """Searches until the budget ends."""
        searcher, context = self.searcher, self._context
        with one_blas_thread():
            with context.stage():
                searcher.test_short_words(searcher.scaled(1 << 12))
                searcher.test_words(leads, "automata")
                with context.stage(context.used + _SAMPLING_SHARE):
                    self._sample()
                searcher.run_to_floor(self.found)
                for _ in searcher.rounds():
                    pass
            searcher.finish()

    def typical_words(self) -> list[IdWord]:
        """Returns some of the user's own words, or else walks."""
        own = [word for word in self.searcher.examples if word]
        if not own:
            count = _MATCHED_POSITIONS // _MATCHED_LENGTH
            walks = self.found.guide.walks(count, self._bounded(_MATCHED_LENGTH), self._rng)
            return as_words(walks)
        own = [own[index] for index in self._rng.permutation(len(own))]
        return own[: enough_for([*map(len, own)], _MATCHED_POSITIONS)]

    def _sample(self) -> None:
        searcher = self.searcher
        if searcher.examples:
            self.on_data = verdict_agreement(searcher.example_answers(), True)
        blocks = (
            self.found.guide.walks(searcher.scaled(count), length, self._rng)
            for length, count in _WORDS_BY_LENGTH.items()
            if self._bounded(length) == length
        )
        ask = partial(searcher.test_words, origin="sampling")
        self.by_length.extend(agreement_by_length(blocks, ask, self.found.target.words))


def _names(first: Scorer, second: Scorer, settings: CompareSettings) -> tuple[str, str]:
    """Returns those that were given, or else those of the files, with folders if they are alike."""
    ours, theirs = first.info.path, second.info.path
    if "names" in settings.model_fields_set or not (ours and theirs):
        return settings.names
    short = Path(ours).name, Path(theirs).name
    return short if short[0] != short[1] else (str(ours), str(theirs))


def _examples(pair: Pair, data: Iterable[IdWord], notes: list[str]) -> list[IdWord]:
    """Cuts the user's inputs as the first model does, and keeps those that both can read."""
    first = pair.sides[0].model
    own, shared = symbolic(first), symbolic(pair)
    unknown = own.unknown if own.unknown in shared.ids else None
    examples, left_out = [], 0
    for symbols in map(own.decode, data):
        if unknown is None and not all(symbol in shared.ids for symbol in symbols):
            left_out += 1
            continue
        examples.append(
            tuple(shared.encode([s if s in shared.ids else unknown or s for s in symbols]))
        )
    if left_out:
        notes.append(f"Inputs left out, as the second cannot read them: {left_out:,}.")
    info = pair.info
    kept = [it for it in examples if info.bounded(len(it)) == len(it) and (it or info.judges_empty)]
    if unread := len(examples) - len(kept):
        notes.append(f"Inputs left out, as one of them reads none of that length: {unread:,}.")
    return kept


def _extractions(
    pair: Pair, settings: CompareSettings, context: Context, notes: list[str]
) -> list[Extraction]:
    """Returns those that were made before any Ctrl-C."""
    models = [side.model for side in pair.sides]
    if not all(map(_is_small_acceptor, models)) or set(models[0].alphabet) != set(
        models[1].alphabet
    ):
        notes.append(
            "Automata are set side by side only for acceptors with one alphabet of at most "
            f"{_MOST_AUTOMATON_SYMBOLS} symbols."
            + " `nerode extract` gives each its own."
            * (not isinstance(models[0], Transducer))
        )
        return []
    found: list[Extraction] = []
    limit = settings.time_limit()
    chosen = ExtractSettings(
        kind="dfa",
        seconds=limit and _EXTRACTION_SHARE * limit,
        max_queries=settings.max_queries,
        seed=settings.seed,
    )
    for which, model in zip(("first", "second"), models, strict=True):
        context.progress(f"Extracting the {which} automaton")
        if not context.interrupted:
            found.append(extract.run(model, chosen, context))
    return found


def _is_small_acceptor(model: Scorer) -> bool:
    accepts = has_two_classes(model) and not isinstance(model, Transducer)
    return accepts and len(model.alphabet) <= _MOST_AUTOMATON_SYMBOLS


def _automata(pair: Pair, extractions: Sequence[Extraction], notes: list[str]) -> Automata:
    ours, theirs = (it.automaton for it in extractions)
    assert isinstance(ours, DFA)
    assert isinstance(theirs, DFA)
    if pair.alignment.is_swapped:
        theirs = ~theirs
        notes.append("Their labels are in opposite orders, so both automata follow the first's.")
    theirs = reordered(theirs, ours.alphabet).minimize()
    difference = ours.shortest_difference(theirs, skip_empty=not pair.info.judges_empty)
    return Automata(ours, theirs, difference)


def _guide(pair: Pair, automata: Automata | None) -> DFA:
    """Accepts everything, but keeps apart the states that either automaton does."""
    if automata is None:
        return constant_dfa(pair.alphabet)
    table = product_table(automata.first, automata.second)[0]
    table = table if len(table) <= _MOST_GUIDE_STATES else automata.first.table
    return DFA(pair.alphabet, table, range(len(table)))
