"""`nerode inspect`: what a model is, what it offers, and what was assumed about it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nerode.base import preview
from nerode.cli.opening import ModelArgument, automaton_at, open_model
from nerode.cli.options import with_settings
from nerode.cli.shared import Json, print_json, stdout
from nerode.data import FileOptions
from nerode.models import Equations, ModelOptions, cell_title

if TYPE_CHECKING:
    from nerode.automata import Machine
    from nerode.core import Scorer

Row = tuple[str, str]

_STEP_LINES = (
    "If it is causal with a state of fixed size, give its class these methods:",
    "  def initial(self, batch): ...  # the first state: a tensor, or a tuple of them",
    "  def step(self, state, x): ...  # the next state; x is one embedded symbol or one step",
    "  def readout(self, state): ...  # what forward returns for the last position",
)


@with_settings
def inspect(
    model: ModelArgument, options: ModelOptions, reading: FileOptions, json: Json = False
) -> None:
    """Say what MODEL is, what it offers, and what was assumed.

    It may be an automaton file. For a data file, say how it is read, without training.
    """
    from nerode.data import file_kind

    if reading.model_fields_set - {"encoding"} or file_kind(Path(model)) == "data":
        from nerode.training import describe_corpus, read_training

        corpus = read_training(model, reading, options.task)
        _print(describe_corpus(corpus, options.tokenizer), _data_rows, json)
        return
    if automaton := automaton_at(model, options):
        _print(_automaton_facts(automaton), _automaton_rows, json)
        return
    from nerode.models import OnlyInParts

    try:
        opened = open_model(model, options)
    except OnlyInParts as error:
        _print({"kind": "graph", **error.facts}, _graph_rows, json)
    else:
        _print(opened.describe(), partial(_model_rows, opened), json)


def _print(
    facts: dict[str, Any], rows: Callable[[Mapping[str, Any]], Iterator[Row]], json: bool
) -> None:
    if json:
        print_json(facts)
        return
    for heading, text in rows(facts):
        stdout.print(f"{heading:<11}{text}")


def _data_rows(facts: Mapping[str, Any]) -> Iterator[Row]:
    yield "Kind", f"data, in the format {facts['options']['format']}"
    for index, note in enumerate(facts["notes"]):
        yield "" if index else "Reading", note
    for index, example in enumerate(facts["first"]):
        target = "" if example["target"] is None else f" -> {example['target']}"
        yield "" if index else "First", example["input"] + target


def _automaton_facts(automaton: "Machine") -> dict[str, Any]:
    from nerode.automata import DFA

    facts = {"alphabet": list(automaton.alphabet), "states": automaton.size}
    if not isinstance(automaton, DFA):
        return {"kind": automaton.kind, "name": automaton.name, **facts}
    return {
        "kind": "dfa",
        **facts,
        "minimal_states": automaton.minimize().size,
        "initial": automaton.initial,
        "accepting": sorted(automaton.accepting),
    }


def _automaton_rows(facts: Mapping[str, Any]) -> Iterator[Row]:
    yield "Kind", facts.get("name", "deterministic finite automaton")
    yield "Alphabet", _alphabet(facts["alphabet"])
    if facts["kind"] != "dfa":
        yield "States", f"{facts['states']:,}"
        return
    yield "States", f"{facts['states']:,} ({facts['minimal_states']:,} when minimized)"
    yield "Initial", str(facts["initial"])
    yield "Accepting", preview(facts["accepting"], 20) or "none"


def _graph_rows(facts: Mapping[str, Any]) -> Iterator[Row]:
    from nerode.models import layer_option

    yield "Kind", "a graph that opens only in parts"
    yield "", facts["why_not_whole"]
    yield from _file_rows(facts)
    if layer := next((it for it in facts["recurrent_layers"] if not it["problem"]), None):
        pick = layer_option(layer)
        yield "Next", f"Pick a layer by number or name, as in: nerode dynamics MODEL --layer {pick}"


def _file_rows(facts: Mapping[str, Any]) -> Iterator[Row]:
    yield "File", facts["source"]
    for layer in facts["recurrent_layers"]:
        if layer["problem"]:
            words = [f"cannot be opened, as it {layer['problem']}"]
        else:
            words = [_cell(layer), f"{layer['inputs']} inputs", f"{layer['hidden']} units"]
            words += [layer["direction"]] * (layer["direction"] != "forward") + layer["equations"]
        heading = "" if layer["number"] else "Recurrent"
        yield heading, f"{layer['number']}: {layer['name']!r}, {', '.join(words)}"


def _cell(layer: Mapping[str, Any]) -> str:
    if layer["cell"] == "rnn_tanh" and layer["equations"]:
        return "Elman"
    return cell_title(layer["cell"])


def _model_rows(model: "Scorer", facts: Mapping[str, Any]) -> Iterator[Row]:
    from nerode.core import Transducer

    size = f", {facts['parameters']:,} parameters" if facts["parameters"] else ""
    task = f" ({facts['task'].replace('_', ' ')})" if facts.get("task") else ""
    yield "Kind", facts["kind"] + task + size
    if model.info.contents:
        yield from _file_rows(facts)
    if facts["alphabet"]:
        yield "Alphabet", f"{_alphabet(facts['alphabet'])}; tokenizer {facts['tokenizer']}"
    elif facts["features"]:
        yield "Reads", f"{facts['features']} real values a step"
    elif facts["kind"] == "graph":
        yield "Reads", "real values, in frames whose width the file leaves open"
    else:
        yield "Alphabet", "not given: list the symbols in id order with --alphabet"
    if isinstance(model, Transducer):
        yield "Writes", _alphabet(facts["target_alphabet"])
    for field, rows in _STRUCTURES.items():
        yield from rows(facts[field]) if field in facts else ()
    labels = f", for {preview(facts['labels'])}" if facts.get("labels") else ""
    yield "Outputs", f"{facts['outputs']:,}{labels}"
    yield "Contracts", ", ".join(facts["contracts"])
    if facts["why_not_recurrent"]:
        yield "", f"Not Recurrent. {facts['why_not_recurrent']}"
        is_own_code = model.info.origin in ("module", "black box")
        if is_own_code and not (model.info.reads_backwards or isinstance(model, Transducer)):
            yield from (("" if at else "To step it", line) for at, line in enumerate(_STEP_LINES))
    for heading, widths in (("State", facts["state"]), ("Sites", facts["sites"])):
        if widths:
            yield heading, ", ".join(f"{name} ({width})" for name, width in widths.items())
    for index, assumption in enumerate(facts["assumptions"]):
        yield "" if index else "Assumed", assumption


def _architecture_rows(architecture: Mapping[str, Any]) -> Iterator[Row]:
    size, width = architecture["input_size"], architecture["embedding_size"]
    if architecture["input"] != "real":
        code = f"embedding, {size:,} x {width}" if width else f"one-hot, {size:,} wide"
        roles = [role for role in ("start", "end") if architecture[role] is not None]
        yield "Input", code + "".join(f", {role} token" for role in roles)
    for depth, layer in enumerate(architecture["layers"]):
        traits = {
            f"projected to {layer['proj_size']}": layer["proj_size"],
            f"{layer['input_activation']} of its input": layer["input_activation"] != "identity",
            "bidirectional": layer["bidirectional"],
            "no bias": not layer["bias"],
            "trained initial state": architecture["trained_initial"],
        }
        words = [_cell(layer), f"{layer['hidden']} units", *(it for it in traits if traits[it])]
        words += Equations(**layer["equations"] or {}).differences()
        words += [f"{name} {value}" for name, value in layer["options"].items()]
        yield f"Layer {depth}", ", ".join(words)
    head = architecture["head"]
    steps = [head["input_activation"]]
    for units, activation in zip(head["hidden"], head["activations"], strict=True):
        steps += [f"linear to {units}", activation]
    steps = [step for step in steps if step != "identity"] + [
        f"linear to {architecture['outputs']}"
    ]
    yield "Head", f"{', '.join(steps)}, on {head['reads'].replace('_', ' ')}"


def _transducer_rows(design: Mapping[str, Any]) -> Iterator[Row]:
    cell, layers = design["cell"], design["layers"]
    traits = {
        "bidirectional encoder": design["bidirectional"],
        "additive attention": design["attention"],
        "writes on blank tokens": design["blanks"],
    }
    name = cell_title(cell)
    words = [name, f"{layers} x {design['hidden']} units", *(it for it in traits if traits[it])]
    yield "Layers", ", ".join(words)


def _bag_rows(design: Mapping[str, Any]) -> Iterator[Row]:
    words, components = design["modifiers"], design["components"]
    sources = [f"{len(words):,} words ({preview(words)})"] if words else []
    sources += ["the beginning and the end"] if design["edges"] else []
    yield "Modifiers", ", and ".join(sources) or "none"
    if sources:
        yield "Weights", f"their own, in {components} components" if components else "shared"


def _alphabet(symbols: list[str]) -> str:
    return f"{len(symbols):,} symbols: {preview(symbols, 12)}"


# The JSON field that holds each kind of structure, and its rows.
_STRUCTURES = {
    "architecture": _architecture_rows,
    "transducer": _transducer_rows,
    "design": _bag_rows,
}
