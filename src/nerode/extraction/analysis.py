"""The entry point of extraction: checks the options, then starts the driver."""

from dataclasses import replace
from pkgutil import resolve_name

from nerode.base import Context, InputError, one_blas_thread, verb
from nerode.core import Recurrent, Scorer, Transducer, checked_model, require, symbolic
from nerode.data import is_built_in, resolve_language
from nerode.extraction.driver import Driver
from nerode.extraction.kinds.choice import KINDS, choose_kind
from nerode.extraction.kinds.inputs import FEWEST_TO_SPLIT
from nerode.extraction.result import Extraction
from nerode.extraction.run import ExtractionRun
from nerode.extraction.settings import LEARNERS, ExtractSettings
from nerode.search import IdWord, as_words, oracle_for
from nerode.training import read_examples, spread_over_lengths, training_examples, training_task

_MOST_STATES_ON_DATA = 10_000
_DRAWN_AS_IN_TRAINING, _LONGEST_DRAWN, _LEARNED = 2000, 200, 0.99
_GRACE_SECONDS = 0.5  # After Ctrl-C, to measure the best automaton so far.


@verb(ExtractSettings, events=True)
def extract(model: Scorer, settings: ExtractSettings, context: Context) -> Extraction:
    """Finds the automaton that a network mostly follows, and the strings on which it does not.

    Ctrl-C returns the best result so far. An option that the kind has no use for is refused.
    Finding no disagreement does not prove that there is none.

    Args:
        model: From `nerode.wrap` or `nerode.load`.

    Raises:
        InputError: If the model has no such automaton, or an option does not suit it.
    """
    _check_model(model)
    kind, why = choose_kind(model, settings.kind, dict(settings))
    reading = context.child(settings.seconds)
    examples, notes = read_examples(model, settings.data, settings.file_options, reading)
    if not examples and settings.method in (None, "data"):
        examples, notes = _training_examples(model, kind, reading)
    used = _with_defaults(settings, kind, len(set(examples)))
    learner = LEARNERS[str(used.method)]
    if learner.needs_state:
        require(model, Recurrent, f"The method {used.method!r}, unlike {KINDS[kind].method!r},")
    context = context.child(
        used.seconds,
        max_queries=used.max_queries,
        max_states=used.max_states,
        max_bytes=used.max_memory_mb * 1e6,
        grace=_GRACE_SECONDS,
    )
    with one_blas_thread():
        run: ExtractionRun = resolve_name(KINDS[kind].run)(model, used, context, examples)
        unlimited = settings.seconds is None and settings.max_queries is None
        driver = Driver(run, learner(run), may_run_over=settings.fail_on_error and unlimited)
        context.restart()  # Imports and compiling belong to start-up.
        return replace(driver.extract(), why=why, notes=tuple(notes))


def _training_examples(
    model: Scorer, kind: str, context: Context
) -> tuple[list[IdWord], list[str]]:
    """Returns words like those that nerode trained the model on, if it did, and notes on them."""
    name = training_task(model)
    if name is None or kind != "dfa" or not is_built_in(name):
        return training_examples(model, context)
    language, rng = resolve_language(name, model.alphabet), context.rng("training strings")
    longest = min((model.info.trained_lengths or (0, 0))[1], _LONGEST_DRAWN)
    count = _DRAWN_AS_IN_TRAINING - _DRAWN_AS_IN_TRAINING % (longest + 1)
    blocks = spread_over_lengths(language, longest, count, rng)
    words = [word for block in blocks for word in as_words(block)]
    right = oracle_for(model, Context()).verdicts(words) == language.label(words)
    if right.mean() >= _LEARNED:  # Then the generated strings, short and of both classes, suit it.
        return [], []
    return words, [
        f"The network is right on only {right.mean():.0%} of strings drawn as in its training on "
        f"{name}. With no --data, those are the data."
    ]


def _with_defaults(settings: ExtractSettings, kind: str, examples: int) -> ExtractSettings:
    defaults = KINDS[kind]
    if kind == "dfa" and examples >= FEWEST_TO_SPLIT and settings.method in (None, "data"):
        defaults = replace(defaults, method="data", max_states=_MOST_STATES_ON_DATA)
    return settings.replace(
        kind=kind,
        method=settings.method or defaults.method,
        seconds=settings.seconds_or(defaults.seconds),
        max_states=settings.max_states or defaults.max_states,
    )


def _check_model(model: Scorer) -> None:
    if isinstance(model, Transducer):
        raise InputError(
            "This model turns one string into another, and extraction covers models that give a "
            "label, a value or the next symbol. `nerode evaluate` shows where it fails, and "
            "`nerode neurons` looks inside it."
        )
    checked_model(model, "extract")
    symbolic(model)
