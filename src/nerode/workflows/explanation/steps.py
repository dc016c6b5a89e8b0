"""What `explain` may run: each analysis's chapter, and the links between their results."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

from nerode.automata import DFA
from nerode.base import (
    ANALYSES,
    Analysis,
    Chapter,
    Context,
    Kind,
    LimitReached,
    NotApplicable,
    Plan,
    Status,
    Subject,
)
from nerode.core import Recurrent, Scorer, Traceable, Transducer
from nerode.dynamics import find_modifier_neurons, rates_text
from nerode.workflows.explanation.dependencies import answers_at_each_position, find_dependencies
from nerode.workflows.explanation.drift import trace_drift
from nerode.workflows.explanation.state_map import map_states
from nerode.workflows.explanation.state_neurons import find_state_neurons

Found = Mapping[str, Any]
"""The results so far, by the names of their steps."""

Work = Callable[[Found, Context], Any]

_CONTRACTS = {it.__name__: it for it in (Scorer, Traceable, Recurrent, Transducer)}
_MOST_LINKED_STATES = 40  # More cannot be told apart in a figure.
_NOT_STEPPED = "The model cannot be stepped one symbol at a time. `nerode inspect` says why."


class Needs(NotApplicable):
    """A step needs the result of another, which gave none."""

    def __init__(self, step: str) -> None:
        super().__init__(f"It needs the {step}, which gave no result.")
        self.step = step


@dataclass(frozen=True, kw_only=True)
class ExplainStep(Chapter):
    """One analysis, or one link between two.

    Attributes:
        prepare: Returns the work to do on a subject. Either may raise `NotApplicable`.
        command: The analysis that makes its result. A link has none, and its result is the field
            of `Explanation` that has its name.
    """

    prepare: Callable[[Subject], Work]
    command: str | None = None


def all_steps() -> list[ExplainStep]:
    """Lists those whose work is fixed first, so that the searches get the time that they leave."""
    chapters = [(it, name) for name in ANALYSES if (it := ANALYSES[name].chapter)]
    chapters.sort(key=lambda pair: (pair[0].search, not pair[0].scores))
    steps = []
    for chapter, command in chapters:
        prepare = partial(_prepare_chapter, ANALYSES[command], chapter)
        own = ExplainStep(**vars(chapter), prepare=prepare, command=command)
        steps += [own, *_LINKS.get(chapter.name, ())]
    return steps


def _prepare_chapter(analysis: Analysis, chapter: Chapter, subject: Subject) -> Work:
    plan = _plan(analysis, chapter, subject)
    return lambda found, context: _run(analysis, plan, context)


def _plan(analysis: Analysis, chapter: Chapter, subject: Subject) -> Plan:
    if chapter.plan:
        return resolve_name(chapter.plan)(subject)
    if not isinstance(subject.model, _CONTRACTS[analysis.contract]):
        raise NotApplicable(f"It needs a {analysis.contract} model. `nerode inspect` says more.")
    offered = {
        "against": subject.against,
        "data": subject.file or subject.words or None,
        "file_options": subject.file_options,
        "max_queries": subject.max_queries,
    }
    fields = analysis.settings.model_fields
    if missing := [name for name in fields if fields[name].is_required() and not offered.get(name)]:
        raise NotApplicable(f"It needs {analysis.settings.spelled(missing[0])}.")
    return Plan(subject.model, {name: it for name, it in offered.items() if name in fields})


def _run(analysis: Analysis, plan: Plan, context: Context) -> Any:
    left = context.seconds_left
    context.check()  # Second, so that `left` is above 0.
    seconds = min(left, plan.options.get("seconds") or left) if left < math.inf else None
    given = {**plan.options, "seconds": seconds}
    return analysis.run([plan.model], analysis.settings.of(**given, seed=context.seed), context)


def _needed(found: Found, name: str) -> Any:
    if name not in found:
        raise Needs(name)
    return found[name]


def _prepare_counter(subject: Subject) -> Work:
    if subject.kind is not Kind.ACCEPTOR:
        raise NotApplicable("It needs an acceptor.")
    extract = ANALYSES["extract"]
    assert extract.chapter is not None
    options = {**_plan(extract, extract.chapter, subject).options, "method": "counter"}

    def work(found: Found, context: Context) -> Any:
        capacity = _needed(found, "capacity")
        if capacity.counts is None and capacity.unchecked:
            raise LimitReached(Status.TIME_LIMIT)
        if capacity.counts is None:
            raise NotApplicable("The model reads too few symbols to show counting.")
        if capacity.counting is None:
            raise NotApplicable("No counting was seen.")
        return _run(extract, Plan(subject.model, options), context)

    return work


def _on_automaton(link: Callable[[Recurrent, Any, Context], Any]) -> Callable[[Subject], Work]:
    def prepare(subject: Subject) -> Work:
        if subject.kind is not Kind.ACCEPTOR:
            raise NotApplicable("It needs an acceptor.")
        if not isinstance(subject.model, Recurrent):
            raise NotApplicable(_NOT_STEPPED)
        return lambda found, context: link(subject.model, _needed(found, "extraction"), context)

    return prepare


def _small(dfa: DFA) -> DFA:
    if dfa.size == 1:
        raise NotApplicable("The automaton has only one state.")
    if dfa.size > _MOST_LINKED_STATES:
        raise NotApplicable(
            f"The automaton has {dfa.size:,} states, and this takes up to {_MOST_LINKED_STATES}."
        )
    return dfa


def _differentiable(model: Recurrent) -> Recurrent:
    if not model.info.differentiable:
        raise NotApplicable("It needs the derivatives of a step, and this model gives none.")
    return model


def _state_map(model: Recurrent, extraction: Any, context: Context) -> Any:
    return map_states(_differentiable(model), _small(extraction.automaton), context)


def _state_neurons(model: Recurrent, extraction: Any, context: Context) -> Any:
    return find_state_neurons(model, _small(extraction.automaton), context)


def _drift(model: Recurrent, extraction: Any, context: Context) -> Any:
    departures = [one.symbols for one in extraction.departures]
    if not departures:
        raise NotApplicable("No departure from the automaton was found.")
    if drift := trace_drift(_differentiable(model), extraction.automaton, departures, context):
        return drift
    raise NotApplicable(
        "None of the departures found comes from repeating a loop of the automaton."
    )


def _prepare_modifier_neurons(subject: Subject) -> Work:
    rates = rates_text(subject.model.info.task, subject.model.outputs)
    if subject.kind not in (Kind.ACCEPTOR, Kind.CLASSIFIER, Kind.REGRESSION) or not rates:
        raise NotApplicable("It needs a model that classifies or rates text.")
    if not isinstance(subject.model, Recurrent):
        raise NotApplicable(_NOT_STEPPED)

    def work(found: Found, context: Context) -> Any:
        dynamics = _needed(found, "dynamics")
        if dynamics.subspace is None and dynamics.unchecked:
            raise LimitReached(Status.TIME_LIMIT)
        return find_modifier_neurons(subject.model, dynamics, context)

    return work


def _prepare_dependencies(subject: Subject) -> Work:
    predicts = subject.kind is Kind.LANGUAGE_MODEL
    if not predicts and not answers_at_each_position(subject.model):
        raise NotApplicable("It needs a model of symbols with a prediction at each position.")
    if not subject.words:
        raise NotApplicable("It needs inputs like those of training. Give them with --data.")
    find = partial(find_dependencies, subject.model, subject.words, subject.scaled(3000, 20_000))
    return lambda found, context: find(context, predicts=predicts)


# By the chapter that they follow.
_LINKS = {
    "evaluation": [ExplainStep("dependencies", "Dependencies", 2, prepare=_prepare_dependencies)],
    "dynamics": [
        ExplainStep(
            "modifier_neurons", "The neurons of modifiers", 0.5, prepare=_prepare_modifier_neurons
        )
    ],
    "extraction": [
        ExplainStep("drift", "Why it departs", 0.3, prepare=_on_automaton(_drift)),
        ExplainStep(
            "state_map",
            "The automaton in the hidden states",
            0.7,
            prepare=_on_automaton(_state_map),
        ),
        ExplainStep(
            "state_neurons", "The neurons of each state", 0.7, prepare=_on_automaton(_state_neurons)
        ),
        ExplainStep(
            "counter",
            "The counter machine",
            2,
            search=True,
            prepare=_prepare_counter,
            command="extract",
        ),
    ],
}
