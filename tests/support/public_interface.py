"""The public interface, read from the code. Run this file to record it, and to renew the reference.

It refuses to drop or change a recorded line that CHANGELOG.md does not name.
"""

import enum
import inspect
import pkgutil
import re
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

import nerode
from nerode.cli.app import app

SNAPSHOT = Path(__file__).parents[1] / "compatibility/interface.txt"
REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
MARKER = "<!-- The rest is written by tests/support/public_interface.py. -->\n"

# Users get every other class from a function, so its constructor is no promise.
_BUILT_BY_USERS = {
    *("CounterMachine", "DFA", "Mealy", "Moore", "PDFA", "WFA"),
    *("D1", "D2", "SelfAttention", "StackRNN", "Edit", "FileOptions", "Split"),
}
# What nerode's modules call on each other's classes, and users do not need.
_INTERNAL = {
    "Concept": "of",
    "CounterMachine": "prefix_verdicts",
    "Distillation": "write_into",
    "FileOptions": "over",
    "Layout": "check split join",
    "Machine": "ids token_index vocabulary with_lexicon name predict diagram excerpt tabulate",
    "Probe": "predict_masked",
    "ModelInfo": "replace within inheriting contents unscaled",
    "Recurrent": "embed_pad stepper with_step",
    "Result": "format parse write_into export resumable exit_status outcome",
    "Settings": "of described spelled refuse replace recorded",
    "Saturated": "last_states ties_seen",
    "Scorer": "score_source score_faded describe write_into without_end",
    "Sentences": "are_characters corpus numbers place place_of_row row take types written",
    "Traceable": "backward_units edits_recurrence record",
    "Transduction": "aligner output_length rule sampler spell terminated has_length",
    "Vocabulary": "custom numbering",
}
_OPERATORS = {
    *("__add__", "__mul__", "__neg__", "__sub__", "__and__", "__invert__", "__or__", "__xor__"),
    *("__call__", "__getitem__", "__iter__", "__len__"),
}


def modules():
    found = [it.name for it in pkgutil.iter_modules(nerode.__path__) if it.name[0] != "_"]
    every = [nerode, *(import_module(f"nerode.{name}") for name in found)]
    return [module for module in every if hasattr(module, "__all__")]


def exports():
    """Yields each public name, its object, and the first name of that object."""
    homes = {}
    for module in modules():
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, value, homes.setdefault(id(value), path)


def commands(command=None, path="nerode"):
    command = command or get_command(app)
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def interface():
    """One line for each promise, so that an addition changes no other line."""
    lines = []
    for path, value, home in exports():
        lines.append(path)
        if path == home and callable(value):
            lines += _argument_lines(path, value)
        # The one Status is exported by every analysis, and is promised under each name.
        if inspect.isclass(value) and (path == home or issubclass(value, enum.Enum)):
            lines += [f"{path}.{name}" for name in _fields(value)]
            for name, member in _members(value).items():
                lines += [f"{path}.{name}", *_argument_lines(f"{path}.{name}", member)]
    for path, command in commands():
        lines += [f"$ {path}", *(f"$ {path} {it}" for it in _option_lines(command))]
    return sorted(set(lines))


def recorded():
    return SNAPSHOT.read_text(encoding="utf-8").splitlines()


def unannounced(gone, changelog=None, *, kept):
    """Returns the lines that the changelog names neither alone nor with what held them.

    It names an argument as `nerode.extract(seed)`, and an option as `nerode extract --seed`.
    """
    text = CHANGELOG.read_text(encoding="utf-8") if changelog is None else changelog
    named = set(re.findall(r"`([^`]+)`", text))

    def names(line):
        own = re.sub(r"\((\w+).*", r"(\1)", re.split(r": | = ", line.removeprefix("$ "))[0])
        holders = {own[: cut.start()] for cut in re.finditer(r"[.( ]", own)}
        return {own} | {it for it in holders if it not in kept and f"$ {it}" not in kept}

    # An option that may now be repeated still takes one value.
    gone = [line for line in gone if line.replace(": value,", ": values,") not in kept]
    return sorted(line for line in gone if not names(line) & named)


def _ours(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("nerode.")]


def _fields(kind):
    if issubclass(kind, enum.Enum):
        return [f"{member.name} = {member.value!r}" for member in kind]
    names = [name for base in _ours(kind)[::-1] for name in inspect.get_annotations(base)]
    documented = re.search(r"Attributes:\n((?: .*\n?)+)", inspect.cleandoc(kind.__doc__ or ""))
    names += re.findall(r"^    (\w+):", documented[1], re.MULTILINE) if documented else []
    return [name for name in dict.fromkeys(names) if _is_public(kind, name)]


def _is_public(kind, name):
    internal = " ".join(_INTERNAL.get(base.__name__, "") for base in _ours(kind)).split()
    return name in _OPERATORS or (name[0] != "_" and name not in internal)


def _members(kind):
    sorts = (property, cached_property, staticmethod, classmethod)
    return {
        name: getattr(kind, name)
        for base in _ours(kind)[::-1]
        for name, member in vars(base).items()
        if (inspect.isfunction(member) or isinstance(member, sorts)) and _is_public(kind, name)
    }


def _signature(value):
    """Without annotations, whose text depends on the version of Python. None if it has none."""
    if inspect.isclass(value):
        if value.__name__ not in _BUILT_BY_USERS:
            return None
        if issubclass(value, BaseModel):
            return inspect.Signature(map(_keyword, value.model_fields.items()))
    elif not callable(value):
        return None
    parameters = inspect.signature(value).parameters.values()
    return inspect.Signature(
        [it.replace(annotation=it.empty) for it in parameters if it.name != "self"]
    )


def _keyword(named_field):
    name, field = named_field
    default = inspect.Parameter.empty if field.is_required() else field.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)


def _argument_lines(path, value):
    signature = _signature(value)
    for place, it in enumerate(signature.parameters.values() if signature else (), 1):
        kind = it.kind.description
        yield f"{path}({it}) {kind if it.kind is it.KEYWORD_ONLY else f'{kind} {place}'}"


def _option_lines(command):
    arguments = [it for it in command.params if it.param_type_name == "argument"]
    for it in command.params:
        names = [*it.opts, *it.secondary_opts]
        names = [f"argument {arguments.index(it) + 1}"] if it in arguments else names
        default = it.default if isinstance(it.default, str | int | float) else None
        repeats = getattr(it, "multiple", False) or it.nargs == -1
        takes = "flag" if getattr(it, "is_flag", False) else "values" if repeats else "value"
        usual = "required" if it.required else f"default {default!r}"
        yield from (f"{name}: {takes}, {usual}" for name in names)


def reference():
    """The page, with the part after the marker made afresh."""
    lines, every = [], list(exports())
    homes = {id(value): home for _, value, home in every}
    for module in modules():
        lines += ["", f"## `{module.__name__}`", "", _summary(module), ""]
        for path, value, home in every:
            package, _, name = path.rpartition(".")
            if package != module.__name__ or inspect.ismodule(value):
                continue
            if path != home:
                lines.append(f"- **`{name}`** is `{home}`.")
                continue
            lines.append(f"- **`{name}`**{_entry(value, homes)}")
            if inspect.isclass(value):
                lines += _class_lines(value, homes)
    opening = REFERENCE.read_text(encoding="utf-8").partition(MARKER)[0]
    return opening + MARKER + "\n".join(lines) + "\n"


def _class_lines(kind, homes):
    if issubclass(kind, enum.Enum):
        return [f"  - Values: {', '.join(f'`{member.value}`' for member in kind)}"]
    bases, members = [base for base in kind.__bases__ if id(base) in homes], _members(kind)
    lines = [f"  - All of `{homes[id(base)]}`" for base in bases]
    left_out = {name for base in bases for name in (*_fields(base), *_members(base))} | _OPERATORS
    if fields := [name for name in _fields(kind) if name not in {*members, *left_out}]:
        lines.append(f"  - Fields: {', '.join(f'`{name}`' for name in fields)}")
    named = {name: member for name, member in members.items() if name not in left_out}
    return lines + [f"  - **`{name}`**{_entry(member, homes)}" for name, member in named.items()]


def _entry(value, homes):
    signature = _signature(value)
    text = "" if signature is None else f" `{signature}`"
    returns = inspect.get_annotations(value).get("return") if inspect.isfunction(value) else None
    text += f" → `{returns.__name__}`" if id(returns) in homes else ""
    return f"{text}: {_summary(value)}".removesuffix(": ")


def _summary(value):
    return " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())


if __name__ == "__main__":
    today = interface()
    if broken := unannounced(set(recorded()) - set(today), kept=set(today)):
        sys.exit(
            "\n".join(["These would be gone or changed, and are not in CHANGELOG.md:", *broken])
        )
    SNAPSHOT.write_text("\n".join(today) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
