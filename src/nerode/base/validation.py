"""Building a record from what a person typed or a file holds, and explaining a mistake in it."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from nerode.base.errors import InputError, did_you_mean

T = TypeVar("T")

_UNION_MEMBER = re.compile(r"bool|int|float|str|constrained-\w+|[\w-]+\[.*\]")

adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
"""Pydantic's reader and writer of a type. Building one is slow, so it is kept."""


def validate(schema: type[T], fields: object, where: object) -> T:
    """Builds a pydantic model or a dataclass from a file's fields, or says which is wrong."""
    try:
        return adapter_for(schema).validate_python(fields)
    except ValidationError as error:
        cause = explained(error, schema, "field {!r}".format)
        raise InputError(f"{where}: {cause} Correct it, or save the file again.") from None


def explained(error: ValidationError, schema: object, named: Callable[[str], str] = str) -> str:
    """Says which key or value is wrong, and the nearest right one.

    Args:
        error: What pydantic raised.
        schema: What it was building.
        named: Writes a key for the reader. The keys of inner tables are joined by dots.
    """
    # A mistyped key also makes the right one missing, and is the more useful of the two.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    kind, given = first["type"], first["input"]
    # Pydantic also lists which member of a union it tried, as in `str` or `list[int]`.
    path = [str(it) for it in first["loc"] if not _UNION_MEMBER.fullmatch(str(it))]
    key = ".".join(path)
    if kind == "extra_forbidden":
        return f"there is no key {key!r}. {did_you_mean(path[-1], _keys_at(schema, path[:-1]))}"
    if kind == "missing":
        return f"{named(key)} is missing. Add it."
    if kind == "value_error":
        reason = str(first["ctx"]["error"])
        says_where = not path or re.search(rf"\b{re.escape(path[0])}\b", reason)
        return reason if says_where else f"{named(key)}: {reason}"
    advice = f"{first['msg'].replace('Input should', 'It should')}."
    if kind == "literal_error" and (known := re.findall(r"'([^']*)'", first["ctx"]["expected"])):
        advice = did_you_mean(str(given), known)
    return f"{named(key)} is {given!r:.60}. {advice}" if path else advice


def _keys_at(schema: object, path: list[str]) -> list[str]:
    model = model_in(schema, BaseModel)
    for key in path:
        if model is None or key not in model.model_fields:
            continue
        model = model_in(model.model_fields[key].annotation, BaseModel) or model
    return list(model.model_fields) if model else []


def model_in(annotation: Any, base: type[T]) -> type[T] | None:
    """Returns the first subclass of `base` that a type mentions, as `Layer | None` does."""
    if isinstance(annotation, type) and issubclass(annotation, base):
        return annotation
    return next(filter(None, (model_in(it, base) for it in get_args(annotation))), None)
