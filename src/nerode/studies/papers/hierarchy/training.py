"""The trained experiments of Merrill et al. 2020: every prefix labeled, accuracy per token."""

from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from nerode.base import MODEL_FOLDER, Bools, Context, Curve, Ints, Outcome, Settings, stream
from nerode.data import resolve_language, with_runs
from nerode.models import Architecture, Head, Layer
from nerode.studies import Job
from nerode.studies.papers.train_options import as_in_train

if TYPE_CHECKING:
    from nerode.models import Network

Task = Literal["l5", "anbn_prefix"]
Model = Literal["lstm", "qrnn", "qrnn_d2", "qrnn_2_layers", "gru", "elman"]

_CELLS: dict[Model, str] = {"lstm": "lstm", "gru": "gru", "elman": "rnn_tanh"}


class Experiment(Settings):
    """One network on one task. Each update reads `batch_size` fresh strings of `length` symbols.

    Attributes:
        forget_bias: Added at the start to the bias of the gate that keeps the state.
        input_gain: Multiplies the embedding's first values.
    """

    task: Task
    network: Model
    seed: NonNegativeInt = 0
    embedding: PositiveInt = 4
    hidden: int = as_in_train("hidden", 10)
    window: PositiveInt = 2
    length: PositiveInt = 64
    batch_size: int = as_in_train("batch_size", 16)
    learning_rate: float = as_in_train("learning_rate", 0.01)
    forget_bias: float = 0.0
    input_gain: PositiveFloat = 1.0
    updates: PositiveInt
    test_lengths: list[PositiveInt]
    test_strings: PositiveInt


def strings(task: Task, length: int, count: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Draws strings as the paper does, with the label of each prefix but the empty one."""
    ids = rng.integers(2, size=(count, length), dtype=np.int32)
    if task == "anbn_prefix":
        runs = rng.integers(length // 2 + 1, size=(count, 1)) * (np.arange(count) % 2)[:, None]
        ids = with_runs(ids, runs, runs)
    return ids, resolve_language(task).label_prefixes(ids)[:, 1:]


def run_experiment(settings: Experiment, job: Job) -> Outcome:
    """Trains, keeps the weights of the lowest validation loss, and tests at each length."""
    from nerode.base import Vocabulary
    from nerode.models import Network, as_model
    from nerode.studies.papers.prefix_task import PrefixTask, prefix_answers

    network = Network(_architecture(settings), seed=settings.seed).to(job.device)
    _initialize(network, settings)
    draw = partial(strings, settings.task, settings.length)
    context = Context(seed=settings.seed)
    rng = context.rng("labeled prefixes")
    task = PrefixTask(
        network, lambda count, _: draw(count, rng), settings.batch_size, settings.updates
    )
    loss = task.train(settings.learning_rate, context)
    model = as_model(network, Vocabulary.of("ab"), task="acceptor")
    model.write_into(job.folder / MODEL_FOLDER)
    accuracies: list[float | None] = []
    majorities: list[float | None] = []
    for length in settings.test_lengths:
        # Every network is tested on the same strings, which no seed's training draws.
        rng = stream(0, "test strings", length)
        ids, labels = strings(settings.task, length, settings.test_strings, rng)
        verdicts = prefix_answers(model, ids)[:, 1:]
        accuracies.append(float((verdicts == labels).mean()))
        majorities.append(float(max(labels.mean(), 1 - labels.mean())))
    lengths: list[int | float] = list(settings.test_lengths)
    curves = {"accuracy": accuracies, "majority": majorities}
    return Outcome(
        {"validation_loss": loss},
        {name: Curve("length", lengths, values) for name, values in curves.items()},
        converged=bool(np.isfinite(loss)),
    )


def _architecture(settings: Experiment) -> Architecture:
    cell = _CELLS.get(settings.network, "qrnn")
    layer = Layer(cell=cell, hidden=settings.hidden, window=settings.window)
    d2 = Head(hidden=(settings.hidden,), activations=("sigmoid",))
    return Architecture(
        input="embedding",
        input_size=2,
        embedding_size=settings.embedding,
        layers=(layer,) * (2 if settings.network == "qrnn_2_layers" else 1),
        head=d2 if settings.network == "qrnn_d2" else Head(),
        outputs=1,
    )


def _initialize(network: "Network", settings: Experiment) -> None:
    network.get_parameter("embedding.weight").data *= settings.input_gain
    # The gate that keeps the state is the second of an LSTM, a GRU and a QRNN. Elman has none.
    # `Cell.keep_gate` would leave out the QRNN, whose weights are not laid out as in torch.nn.
    for cell in network.cells.blocks.values():
        hidden = cell.layer.hidden
        cell.get_parameter("bias_ih").data[hidden : 2 * hidden] += settings.forget_bias
