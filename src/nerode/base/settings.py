"""Options, declared once. Python arguments, command-line flags and study keys derive from them."""

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic.fields import FieldInfo

from nerode.base.errors import InputError
from nerode.base.validation import explained, model_in

REQUIRED: Any = ...


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line.

    Attributes:
        name: The flag, such as `--max-states`, or `--on/--off` for a switch with two names.
        metavar: What the help calls its value.
        argument: It is given by position, without the flag.
        hidden: Only Python and study files take it.
    """

    name: str = ""
    metavar: str | None = None
    argument: bool = False
    hidden: bool = False

    @classmethod
    def of(cls, name: str, field: FieldInfo) -> "Flag":
        """Returns the flag of a field of `Settings`."""
        extra = field.json_schema_extra
        declared: dict[str, Any] = dict(extra) if isinstance(extra, dict) else {}
        declared["name"] = declared.get("name") or f"--{name.replace('_', '-')}"
        return cls(**declared)


def option(
    default: Any,
    help: str,
    metavar: str | None = None,
    *,
    flag: str = "",
    argument: bool = False,
    hidden: bool = False,
    **bounds: Any,
) -> Any:
    """Declares a field of `Settings`. `bounds` are pydantic's, such as `ge=1`. See `Flag`."""
    shown = asdict(Flag(flag, metavar, argument, hidden))
    return Field(default, description=help, json_schema_extra=shown, **bounds)


class Settings(BaseModel):
    """A group of options. Its module imports no torch, so that help and checks are quick.

    A field that holds other `Settings` is one argument in Python, a table in a study file, and
    that group's flags on the command line.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Checks a user's options. None stands for the default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(explained(error, cls, cls.spelled)) from None

    @classmethod
    def spelled(cls, name: str, value: str = "") -> str:
        """Names an option, and any value, as in `--max-states (max_states in Python)`."""
        name = name.partition(".")[0]  # One of several values is known by its option.
        flag = Flag.of(name, cls.model_fields.get(name, FieldInfo()))
        if flag.hidden or flag.argument:
            return name
        typed, keyword = (f" {value}", f"{name}={value!r}") if value else ("", name)
        return f"{flag.name.partition('/')[0]}{typed} ({keyword} in Python)"

    @classmethod
    def described(cls, names: Iterable[str]) -> str:
        """Returns the section of a docstring that lists these options."""
        lines = (f"{name}: {cls.model_fields[name].description}" for name in names)
        wrap = textwrap.TextWrapper(96, initial_indent=" " * 4, subsequent_indent=" " * 8)
        return "\n".join(["Options:", *map(wrap.fill, lines)])

    def refuse(self, subject: str, *names: str) -> None:
        """Raises if any of these options is given, since it would have no effect on `subject`."""
        for name, value in self:
            if name in names and isinstance(value, Settings):
                value.refuse(subject, *type(value).model_fields)
            elif name in names and value is not None:
                raise InputError(f"{self.spelled(name)} does not apply to {subject}. Leave it out.")

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some options changed."""
        return self.model_copy(update=changes)

    def implied_files(self) -> list[Path]:
        """Returns the files that a run reads though no option names them, for a study to track."""
        return []

    def recorded(self) -> dict[str, Any]:
        """Returns the options as JSON for a result, without data or objects given in Python."""
        fields = type(self).model_fields
        kept = {name: _recorded(it, _is_repeated(name, fields[name])) for name, it in self}
        return {name: value for name, value in kept.items() if value is not REQUIRED}


def _is_repeated(name: str, field: FieldInfo) -> bool:
    """Tells a flag that may be repeated from an option whose list is the user's data."""
    return field.annotation is not Any and not Flag.of(name, field).hidden


def _recorded(value: object, lists: bool = False) -> Any:
    if lists and isinstance(value, list | tuple):
        items = [_recorded(it, lists) for it in value]
        return REQUIRED if REQUIRED in items else items
    if isinstance(value, Settings):
        return {name: it for name, it in value.recorded().items() if it is not None} or None
    if isinstance(value, Path):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else REQUIRED


def split_at_commas(text: str) -> list[str]:
    """Lists the items of an option that is typed as `a,b` or `a, b`."""
    return [item.strip() for item in text.split(",")]


def group_of(field: FieldInfo) -> type[Settings] | None:
    """Returns the group of options that a field holds, if it holds one."""
    return model_in(field.annotation, Settings)


@dataclass(frozen=True)
class Evidence:
    """What a run is given that may show a model's task, and how its bare weights are wired.

    Attributes:
        against: The language that the model should accept.
        data: A file, or in Python the inputs themselves.
        labels: The file's label for each output.
        are_targets: False if any labels in the data may be something else than the model's.
        is_scored: Whether the run only reports the model's score on these data.
    """

    against: Any = None
    data: Any = None
    file_options: Any = None
    labels: Any = None
    are_targets: bool = True
    is_scored: bool = False


LANGUAGE_HELP = "What it should accept: a name such as tomita3, an automaton file or re:PATTERN."
"""The help of `--against`."""


class RunSettings(Settings):
    """The options of every analysis."""

    seconds: float | None = option(
        None, "The time limit. What was found by then is returned.", "S", gt=0, le=1e6
    )
    seed: int = option(0, "Seed for everything random.", "N", ge=0, lt=2**63)

    def time_limit(self) -> float | None:
        """Returns the limit of the run's context. Override it where the default is not `None`."""
        return self.seconds

    def evidence(self) -> Evidence:
        """Returns the options of these names. Override it where they are called otherwise."""
        given = dict(self)
        return Evidence(given.get("against"), given.get("data"), given.get("file_options"))


class BudgetSettings(RunSettings):
    """The options of an analysis that searches for as long as it is allowed.

    A limit on queries replaces the default time limit, so that the run is repeatable.
    """

    default_seconds: ClassVar[float] = 60.0

    max_queries: int | None = option(
        None,
        "The most network steps in each search, or strings for a black box. Without --seconds, one "
        "seed then gives one result on any machine.",
        "N",
        ge=1,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        seconds = cls.model_fields["seconds"]
        if "seconds" not in inspect.get_annotations(cls):
            default = f"Default: {cls.default_seconds:g}, or none with --max-queries."
            seconds.description = f"The time limit. {default}"

    def seconds_or(self, default: float) -> float | None:
        """Returns the time limit, given the one to use if neither limit is set."""
        return self.seconds or (None if self.max_queries else default)

    def time_limit(self) -> float | None:
        return self.seconds_or(self.default_seconds)


class Places(Protocol):
    """Finds the files that a study names. It is the context in which its settings are checked."""

    def find(self, text: str) -> Path:
        """Returns the path of an input, which must exist."""

    def names_a_file(self, text: str) -> bool:
        """Tells a file from a built-in name or a pattern."""

    def holds(self, text: str) -> bool:
        """Tells a file from a list of symbols."""


def _to_path(value: Any, info: ValidationInfo) -> Any:
    places: Places | None = info.context
    return places.find(value) if places and isinstance(value, str) else value


def _to_path_or_name(value: Any, info: ValidationInfo) -> Any:
    places: Places | None = info.context
    is_file = places and isinstance(value, str) and places.names_a_file(value)
    return _to_path(value, info) if is_file else value


def _to_path_or_symbols(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Iterator):  # An alphabet is read more than once.
        return list(value)
    places: Places | None = info.context
    is_file = places and isinstance(value, str) and places.holds(value)
    return _to_path(value, info) if is_file else value


FilePath = Annotated[Path, BeforeValidator(_to_path)]
"""A file or a folder."""

FileOrData = Annotated[Any, BeforeValidator(_to_path)]
"""A file's path, or in Python the data themselves."""

NameOrFile = Annotated[Any, BeforeValidator(_to_path_or_name)]
"""A built-in name, a pattern or a file's path, or in Python an object such as a DFA."""

SymbolsOrFile = Annotated[Any, BeforeValidator(_to_path_or_symbols)]
"""An alphabet: a list, comma-separated text, or a vocabulary file's path."""
