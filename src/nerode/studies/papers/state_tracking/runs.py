"""The study's tasks, and its two kinds of run: train a network, and examine it."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from nerode.automata import DFA, Moore, prefix_states
from nerode.base import MODEL_FOLDER, Context, Ints, Outcome, Settings, Value, Vocabulary, stream
from nerode.data import resolve_language
from nerode.extraction import ExtractSettings
from nerode.models import Architecture, Layer
from nerode.studies import Job, analyzed
from nerode.studies.papers.train_options import as_in_train

if TYPE_CHECKING:
    from nerode.core import Recurrent

Task = Literal["parity", "arithmetic", "symmetric3", "alternating5"]

_NEGATIVE = {"negative_eigenvalues": True}
NETWORKS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "gru": ("GRU", "gru", {}),
    "slstm": ("sLSTM", "slstm", {}),
    "mamba": ("Mamba [0, 1]", "mamba", {}),
    "mamba_negative": ("Mamba [-1, 1]", "mamba", _NEGATIVE),
    "deltanet": ("DeltaNet [0, 1]", "deltanet", {}),
    "deltanet_negative": ("DeltaNet [-1, 1]", "deltanet", _NEGATIVE),
    **{
        f"factors{n}": (f"DeltaProduct, {n} factors", "deltanet", _NEGATIVE | {"householders": n})
        for n in (2, 3)
    },
}
"""Each network's title, cell and options."""

_MODULUS = 5
# A five-cycle and a three-cycle. With all 60 elements as symbols, not even the GRU learns in time.
_A5_GENERATORS = "12340", "12034"
_GROWING = 0.7  # The fraction of the training in which the strings reach their full length.


class TrackSettings(Settings):
    """One network on one task. Each update reads `batch_size` fresh strings of `length` symbols.

    Attributes:
        first_length: Training starts on more strings of this length, which then grows.
        head_size: That of a DeltaNet, and the state size of a Mamba.
        test_length: Accuracy is measured on every prefix from `length` symbols to this many.
    """

    task: Task
    network: Literal[tuple(NETWORKS)]  # type: ignore[valid-type]
    seed: NonNegativeInt = 0
    hidden: int = as_in_train("hidden", 32)
    layers: int = as_in_train("layers", 1)
    head_size: PositiveInt = 8
    first_length: PositiveInt = 4
    length: PositiveInt = 40
    batch_size: int = as_in_train("batch_size", 20)
    learning_rate: float = as_in_train("learning_rate", 0.01)
    weight_decay: float = as_in_train("weight_decay", 0.0)
    updates: PositiveInt
    test_length: PositiveInt = 256
    test_strings: PositiveInt = 256


class ExamineSettings(ExtractSettings):
    """An extraction against the task's machine, and the failure that drift predicts."""

    task: Task


def machine_of(task: Task) -> Moore:
    """Returns the machine whose output is the class of each prefix."""
    if task != "arithmetic":
        group = cast(DFA, resolve_language(task).dfa)
        symbols = _A5_GENERATORS if task == "alternating5" else group.alphabet
        return Moore(symbols, group.table[:, group.ids(symbols)], range(group.size), group.initial)
    # A symbol is an operator with its operand, so every string is an expression that starts at 0.
    steps = list(product("+-*", range(_MODULUS)))
    states = list(product(range(_MODULUS), repeat=2))

    def after(total: int, term: int, operator: str, number: int) -> int:
        if operator == "*":
            return states.index((total, term * number % _MODULUS))
        signed = number if operator == "+" else -number
        return states.index(((total + term) % _MODULUS, signed % _MODULUS))

    table = [[after(total, term, *step) for step in steps] for total, term in states]
    values = [sum(state) % _MODULUS for state in states]
    return Moore([f"{operator}{number}" for operator, number in steps], table, values, 0)


def _strings(
    machine: Moore, length: int, rng: np.random.Generator, count: int
) -> tuple[Ints, Ints]:
    ids = rng.integers(len(machine.alphabet), size=(count, length), dtype=np.int32)
    return ids, np.array(machine.outputs)[prefix_states(machine, ids)]


def run_training(settings: TrackSettings, job: Job) -> Outcome:
    """Trains with a class on every prefix, tests on longer strings, and asks the theorems."""
    from nerode.capacity import analyze
    from nerode.models import Network, as_model
    from nerode.studies.papers.prefix_task import PrefixTask, prefix_answers

    machine, context = machine_of(settings.task), Context(seed=settings.seed)
    network = Network(_architecture(settings, machine), seed=settings.seed).to(job.device)
    rng = context.rng("labeled prefixes")

    def draw(count: int, done: float) -> tuple[Ints, Ints]:
        first, grown = settings.first_length, min(done / _GROWING, 1) ** 2
        length = round(first * (settings.length / first) ** grown)
        return _strings(machine, length, rng, count * max(settings.length // length, 1))

    task = PrefixTask(network, draw, settings.batch_size, settings.updates)
    loss = task.train(settings.learning_rate, context, settings.weight_decay)
    model = as_model(network, Vocabulary.of(machine.alphabet), task="classifier")
    model.write_into(job.folder / MODEL_FOLDER)
    # In each task, telling class 0 from the others already takes all of the machine's states.
    zeros = [state for state, output in enumerate(machine.outputs) if output == 0]
    language = DFA(machine.alphabet, machine.table, zeros, machine.initial)
    possible = analyze(model, against=language, measure="nothing").possible
    scores = _scores(partial(prefix_answers, model), machine, settings)
    metrics = {"validation_loss": loss, "possible": possible, **scores}
    return Outcome(metrics, converged=bool(np.isfinite(loss)))


def _architecture(settings: TrackSettings, machine: Moore) -> Architecture:
    _, cell, options = NETWORKS[settings.network]
    if size := {"mamba": "state_size", "deltanet": "head_size"}.get(cell):
        options = options | {size: settings.head_size}
    return Architecture(
        input="embedding",
        input_size=len(machine.alphabet),
        embedding_size=settings.hidden,
        layers=(Layer(cell=cell, hidden=settings.hidden, options=options),) * settings.layers,
        outputs=len(set(machine.outputs)),
    )


def _scores(
    answer: Callable[[Ints], Ints], machine: Moore, settings: TrackSettings
) -> dict[str, Value]:
    """Every network is tested on the same strings, which no seed's training draws."""
    rng = stream(0, "test strings")
    ids, labels = _strings(machine, settings.test_length, rng, settings.test_strings)
    right = answer(ids) == labels
    chance, end = 1 / len(set(machine.outputs)), settings.length
    spans = {"scaled_training_accuracy": right[:, 1 : end + 1], "scaled_accuracy": right[:, end:]}
    return {name: float((it.mean() - chance) / (1 - chance)) for name, it in spans.items()}


def run_examination(settings: ExamineSettings, job: Job) -> Outcome:
    """Predicts the length of failure, then extracts the machine and searches for errors."""
    from nerode.capacity import predict_failure

    model, machine = cast("Recurrent", job.model()), machine_of(settings.task)
    horizon = predict_failure(model, machine, Context(seed=settings.seed))
    found = analyzed("extract", settings, [model], job.folder, against=machine, kind="moore")
    outcome = found.outcome()
    drift = {"predicted_error": horizon.predicted, "observed_error": horizon.observed}
    metrics = job.sources[0].outcome.metrics | outcome.metrics | drift
    return Outcome(metrics, details=outcome.details)
