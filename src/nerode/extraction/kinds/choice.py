"""Which kind of automaton suits a model, and which options each kind takes."""

from collections.abc import Mapping
from dataclasses import dataclass

from nerode.base import InputError, did_you_mean
from nerode.core import Scorer, symbolic
from nerode.extraction.settings import LEARNERS
from nerode.models import could_predict_symbols, predicts_symbols
from nerode.search import is_reference

MAX_SYMBOLS = 1024
"""The largest alphabet that is learned symbol by symbol."""

_FEW_WORDS = 64


@dataclass(frozen=True)
class AutomatonKind:
    """How one kind is extracted.

    Attributes:
        name: As in "a Moore machine".
        run: Where to import its subclass of `ExtractionRun`.
        method: Its default learner.
        options: Those that apply, beyond `data`, `method`, `states`, the seed and the limits.
        seconds: The default time limit.
        max_states: The default limit on states.
    """

    name: str
    run: str
    method: str
    options: tuple[str, ...]
    seconds: float = 10.0
    max_states: int = 1000


_HERE = "nerode.extraction.kinds"
KINDS = {
    "dfa": AutomatonKind("a DFA", f"{_HERE}.dfa:DFARun", "tolerant", ("against",)),
    "moore": AutomatonKind(
        "a Moore machine", f"{_HERE}.moore:MooreRun", "moore", ("against", "groups"), 30.0
    ),
    "wfa": AutomatonKind(
        "a weighted automaton", f"{_HERE}.wfa:WFARun", "spectral", ("logit", "groups"), 30.0, 64
    ),
    "pdfa": AutomatonKind(
        "a probabilistic DFA",
        f"{_HERE}.pdfa.run:PDFARun",
        "weighted_lstar",
        ("tolerance",),
        100.0,
        500,
    ),
}
_OPTIONS = ("against", "groups", "logit", "tolerance")


def choose_kind(model: Scorer, kind: str | None, options: Mapping[str, object]) -> tuple[str, str]:
    """Returns the kind, and a sentence that says why. Refuses options that it would not use.

    Args:
        model: The network.
        kind: The user's choice, if any.
        options: The user's options by name, with None for those not given.
    """
    given = [name for name in _OPTIONS if options.get(name) is not None]
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}. {did_you_mean(kind, KINDS)}")
    method = options.get("method")
    learns = None if method is None else LEARNERS.named(str(method)).kind
    if kind is not None:
        reason = "you asked for one"
    elif learns not in (None, "dfa"):
        kind, reason = str(learns), f"--method {method} learns one"
    else:
        kind, reason = _inferred(model, given + ["method"] * (method is not None), options)
    name = KINDS[kind].name
    why = f"{name[0].upper()}{name[1:]} is extracted, because {reason}."
    if learns not in (None, kind):
        raise InputError(f"{why} --method {method} applies only to --kind {learns}. Leave it out.")
    for option in given:
        if option not in KINDS[kind].options:
            takers = " or ".join(other for other in KINDS if option in KINDS[other].options)
            raise InputError(f"{why} --{option} applies only to --kind {takers}. Leave it out.")
    return kind, why


def needs_groups(model: Scorer) -> bool:
    """Says whether the vocabulary is too large for an automaton over it to be read."""
    vocabulary = symbolic(model)
    return len(vocabulary.symbols) > (
        MAX_SYMBOLS if vocabulary.tokenizer == "chars" else _FEW_WORDS
    )


def _inferred(model: Scorer, given: list[str], options: Mapping[str, object]) -> tuple[str, str]:
    task, outputs = model.info.task, model.outputs
    if "logit" in given:
        return "wfa", "--logit names a real value"
    if task == "regression":
        return "wfa", "the model was trained to predict real values"
    if task == "multilabel":
        return "wfa", "each of the model's outputs scores a label of its own"
    if task == "language_model":
        return "pdfa", "the model was trained to predict the next symbol"
    if task == "tagger":
        return "moore", "the model was trained to tag each symbol"
    if task is None and could_predict_symbols(model):
        could = f"the model's {outputs:,} outputs match its symbols"
        if "tolerance" not in given and (flags := {"against", "groups"} & {*given}):
            return "moore", f"--{min(flags)} takes the model's {outputs:,} outputs for classes"
        if "tolerance" in given or predicts_symbols(model):
            return "pdfa", f"{could} (if they are classes, pass --kind moore)"
        hint = "if it predicts the next symbol, pass --kind pdfa"
        return "moore", f"{could}, but it seems to pick classes ({hint})"
    if outputs > 2:
        return "moore", f"the model chooses among {outputs:,} classes"
    if is_reference(options.get("against")):
        return "moore", "--against names a Moore or Mealy machine"
    if "groups" in given:
        return "moore", "--groups asks for groups of words"
    symbols = len(model.alphabet)
    if needs_groups(model) and (symbols > MAX_SYMBOLS or not {"against", "method"} & {*given}):
        return "moore", f"the model's {symbols:,} words are too many to read without groups"
    if task is None and outputs == 1:
        return "dfa", "the model has one logit (if it is a real value, pass --kind wfa)"
    return "dfa", "the model chooses between two classes"
