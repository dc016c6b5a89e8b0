"""What a user gives to judge a model by, and which models it can judge."""

import os
from collections.abc import Sequence
from pathlib import Path

from nerode.automata import Mealy, Moore, Output, has_automaton_suffix, load_automaton, positions
from nerode.base import InputError, preview
from nerode.core import Scorer, may_look_ahead


def check_prefixes_cover_tags(model: Scorer) -> None:
    """Refuses a tagger whose errors a search of prefixes could miss."""
    if may_look_ahead(model):
        raise InputError(
            "This tagger also reads what follows a symbol, and --against would cover only the last "
            "tag of each string. Train it in one direction, or score it on labeled inputs with "
            "`nerode evaluate`."
        )


def is_reference(given: object) -> bool:
    """Says whether this is a Moore or Mealy machine or its file, and so not a language."""
    try:
        return isinstance(_loaded(given)[1], Moore | Mealy)
    except InputError:  # Reading it as a language says what is wrong with it.
        return False


def _loaded(given: object) -> tuple[str, object]:
    if isinstance(given, str | os.PathLike) and (
        has_automaton_suffix(Path(given)) or os.path.exists(given)  # noqa: PTH110
    ):
        return Path(given).name, load_automaton(Path(given))
    return "the given machine", given


def read_reference(given: object, remedy: str) -> tuple[str, Moore]:
    """Returns a machine, or the one in a file, and what to call it."""
    name, machine = _loaded(given)
    if isinstance(machine, Mealy):
        machine = machine.to_moore()
    if not isinstance(machine, Moore) or (machine.lexicon and machine.lexicon.groups):
        raise InputError(
            "A Moore machine is judged against a Moore or Mealy machine over the same symbols, or "
            f"its file, and {given!r:.200} is neither. {remedy}"
        )
    return name, machine


def numbered(machine: Moore, name: str, alphabet: Sequence[str], labels: Sequence[Output]) -> Moore:
    """Gives a machine a model's ids and class numbers, by the names of its symbols and labels."""
    remedy = "Symbols are matched by name: check the model's alphabet, or name another machine."
    columns = positions(alphabet, machine.alphabet, ("the model", name), remedy)
    numbers = {str(label): number for number, label in enumerate(labels)}
    outputs = [str(output) for output in machine.outputs]
    if foreign := sorted(set(outputs) - numbers.keys()):
        raise InputError(
            f"{name} has the outputs {preview(foreign)}, and the model's classes are "
            f"{preview(labels)}. Name the outputs as the model does."
        )
    classes = [numbers[output] for output in outputs]
    return Moore(alphabet, machine.table[:, columns], classes, machine.initial)
