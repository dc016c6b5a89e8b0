"""Derives a command's flags from settings, and settings from what the user typed."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from nerode.base import Flag, Settings, group_of

S = TypeVar("S", bound=Settings)
Command = Callable[..., None]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def with_settings(command: Command) -> Command:
    """Shows Typer the flags of each parameter that is annotated with a kind of `Settings`.

    Options of two groups that have the same flag share it.
    """
    own = inspect.signature(command).parameters
    groups = {
        name: it.annotation
        for name, it in own.items()
        if isinstance(it.annotation, type) and issubclass(it.annotation, Settings)
    }
    shown = {"invocation": inspect.Parameter("invocation", _KEYWORD, annotation=typer.Context)}
    for name, parameter in own.items():
        for one in _parameters(groups[name]) if name in groups else [parameter]:
            shown.setdefault(one.name, one.replace(kind=_KEYWORD))

    def run(invocation: typer.Context, **typed: Any) -> None:
        # As in Python, an option counts as set even if it is given its default value.
        given = {key: it for key, it in typed.items() if _is_typed(invocation, key)}
        built = {name: _built(kind, given) for name, kind in groups.items()}
        command(**{name: built[name] if name in groups else typed[name] for name in own})

    vars(run).update(__signature__=inspect.Signature(list(shown.values())))
    run.__annotations__ = {name: it.annotation for name, it in shown.items()}
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run


def _is_typed(invocation: typer.Context, key: str) -> bool:
    source = invocation.get_parameter_source(key)
    return source is not None and source.name == "COMMANDLINE"


def _key(name: str, flag: Flag) -> str:
    return name if flag.argument else "flag_" + flag.name.partition("/")[0][2:].replace("-", "_")


def _parameters(settings: type[Settings]) -> Iterator[inspect.Parameter]:
    inherited = {
        name for base in settings.__mro__[1:] for name in getattr(base, "model_fields", ())
    }
    for name, field in sorted(settings.model_fields.items(), key=lambda it: it[0] in inherited):
        flag = Flag.of(name, field)
        if flag.hidden:
            continue
        if group := group_of(field):
            yield from _parameters(group)
            continue
        default = field.default if isinstance(field.default, str | int | float) else None
        kind, choices = _typed_as(field)
        said: dict[str, Any] = {
            "help": field.description,
            "metavar": flag.metavar or "|".join(choices) or None,
            "show_default": default not in (None, False) or type(default) is int,
        }
        declared = typer.Argument(**said) if flag.argument else typer.Option(flag.name, **said)
        yield inspect.Parameter(
            _key(name, flag),
            _KEYWORD,
            default=inspect.Parameter.empty if field.is_required() else default,
            annotation=Annotated[kind | None, declared],
        )


def _typed_as(field: FieldInfo) -> tuple[Any, list[str]]:
    """Returns the type that Typer parses, and any choices. Settings check the value."""
    kinds = list(_alternatives(field.annotation))
    choices = [value for it in kinds if get_origin(it) is Literal for value in get_args(it)]
    plain = {type(value) for value in choices} | {
        get_origin(it) or it for it in kinds if get_origin(it) is not Literal
    }
    if plain & {list, tuple}:
        return list[str], []
    only = plain.pop() if len(plain) == 1 else str
    return (only if only in (bool, int, float, Path) else str), [str(it) for it in choices]


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _alternatives(inner[0])
    elif origin in (None, Literal, list, tuple):
        yield from [annotation] * (annotation is not NoneType)
    elif getattr(origin, "__name__", "").startswith("Union"):
        yield from (kind for one in inner for kind in _alternatives(one))
    else:
        yield str


def _built(settings: type[S], typed: Mapping[str, Any]) -> S:
    given: dict[str, Any] = {}
    for name, field in settings.model_fields.items():
        flag = Flag.of(name, field)
        if flag.hidden:
            continue
        if group := group_of(field):
            inner = _built(group, typed)
            given[name] = inner if inner.model_fields_set else None
        elif (key := _key(name, flag)) in typed:
            given[name] = typed[key]
    return settings.of(**given)
