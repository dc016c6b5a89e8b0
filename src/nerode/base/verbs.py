"""Turns a function of settings into the function that users call, with an argument for each."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

from nerode.base.context import Context
from nerode.base.result import Result
from nerode.base.settings import RunSettings, Settings
from nerode.base.status import Status, remedy_for
from nerode.base.threads import sharing_cores
from nerode.base.version import software_versions

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_Parameter = inspect.Parameter
# Every analysis needs it, also those below `training`, whose scoring it uses.
_SETTLED = "nerode.training:settled"


class Verb(Protocol[R_co]):
    """An analysis as a function. Users call it with options, and nerode calls `run`."""

    def __call__(self, *arguments: Any, **options: Any) -> R_co: ...

    def run(self, *arguments: Any, **extra: Any) -> R_co:
        """Takes the models, the settings and the caller's context."""


@runtime_checkable
class _Model(Protocol):
    info: Any


def takes(
    settings: type[Settings], *, positional: Sequence[str] = (), without: Collection[str] = ()
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Decorates `function(*subjects, settings, **extra)`, so that it takes each option by name.

    Args:
        settings: The options.
        positional: Those that may follow the subjects without their names.
        without: Those that the function does not take.
    """
    fields = {name: it for name, it in settings.model_fields.items() if name not in without}
    options = [
        _Parameter(
            name,
            _Parameter.POSITIONAL_OR_KEYWORD if name in positional else _Parameter.KEYWORD_ONLY,
            default=_Parameter.empty if fields[name].is_required() else fields[name].default,
        )
        for name in dict.fromkeys([*positional, *fields])
    ]

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        own = inspect.signature(function)
        extra = [it for it in own.parameters.values() if it.kind is it.KEYWORD_ONLY]
        *subjects, _ = (it for it in own.parameters.values() if it not in extra)
        signature = own.replace(parameters=[*subjects, *options, *extra])

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            try:
                given = signature.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            first = [given.pop(it.name, it.default) for it in subjects]
            chosen = settings.of(**{name: given.pop(name) for name in fields if name in given})
            return function(*first, chosen, **given)

        call.__doc__ = f"{inspect.getdoc(function)}\n\n{settings.described(fields)}"
        vars(call).update(__signature__=signature)
        return call

    return decorate


def verb(
    settings: type[RunSettings],
    *,
    positional: Sequence[str] = (),
    without: Collection[str] = (),
    events: bool = False,
) -> Callable[[Callable[..., R]], Verb[R]]:
    """Decorates an analysis, `function(*models, settings, context, **extra)`, as `takes` does.

    Users can also pass `progress`. The function gets a context of its own, with the seed and time
    limit of its settings, in which Ctrl-C is a limit. Its models have the task and the wiring that
    the `evidence` of those settings shows. It need not fill in what `ended` does.

    Args:
        settings: The options.
        positional: Those that may follow the models without their names.
        without: Those that only the command line and study files take.
        events: A user's `progress` gets every event, and not only the titles of stages.
    """

    def decorate(function: Callable[..., R]) -> Verb[R]:
        def run(*arguments: Any, **extra: Any) -> R:
            *subjects, chosen, parent = arguments
            context = parent.child(chosen.time_limit(), seed=chosen.seed)
            with sharing_cores():
                models: list[_Model] = []
                subjects = [_settled(it, chosen, context, models) for it in subjects]
                with context.catching_interrupts():
                    found: Any = function(*subjects, chosen, context, **extra)
            return ended(found, models, chosen, context) if isinstance(found, Result) else found

        @functools.wraps(function)
        def start(*arguments: Any, progress: Any = None, **extra: Any) -> R:
            if progress and not events:
                progress = functools.partial(_show_stage, progress)
            return call.run(*arguments, Context(progress=progress), **extra)

        own = inspect.signature(function)
        shown = [it for it in own.parameters.values() if it.name != "context"]
        shown.append(_Parameter("progress", _Parameter.KEYWORD_ONLY, default=None))
        vars(start).update(__signature__=own.replace(parameters=shown), run=run)
        call = cast(Verb[R], takes(settings, positional=positional, without=without)(start))
        return call

    return decorate


def _settled(subject: Any, settings: RunSettings, context: Context, models: list[_Model]) -> Any:
    """Gives a model the task and the wiring that the run's evidence shows, and lists it."""
    if isinstance(subject, list | tuple):
        return [_settled(it, settings, context, models) for it in subject]
    if not isinstance(subject, _Model):
        return subject
    models.append(resolve_name(_SETTLED)(subject, settings.evidence(), context))
    return models[-1]


def ended(result: Result, models: list[_Model], settings: RunSettings, context: Context) -> Any:
    """Fills in how the run ended, and what it rested on, where the result does not say.

    A limit replaces only `complete` and `partial`, so that a verdict stands. The result's own
    `settings`, such as a default that it chose, are laid over the given ones.
    """
    status, own = result.status, result.settings
    unchecked = result.unchecked or tuple(map(str, context.unfinished))
    if status in (Status.COMPLETE, Status.PARTIAL):
        status = context.stopped_by or status
    readings = dict.fromkeys(filter(None, (model.info.reading for model in models)))
    assumptions = dict.fromkeys(line for model in models for line in model.info.assumptions)
    remedy = result.remedy
    if unchecked and (remedy is None or status is not result.status):
        remedy = " ".join(filter(None, [remedy_for(status), remedy])) or None
    return replace(
        result,
        status=status,
        remedy=remedy,
        unchecked=unchecked,
        assumptions=result.assumptions or tuple(assumptions),
        reading=" ".join(readings) or result.reading,
        settings={**settings.recorded(), **own} if isinstance(own, Mapping) else own,
        versions=software_versions(),
    )


def _show_stage(show: Callable[[str], None], event: object) -> None:
    if isinstance(event, str):
        show(event)
