"""Training, validation and test examples drawn from a built-in task with a target at each step."""

from dataclasses import replace

import numpy as np

from nerode.base import InputError, Ragged, Vocabulary, preview, stream
from nerode.core import Scorer
from nerode.data import TASKS, StepTask
from nerode.training.datasets.dataset import Dataset, DataSplit, LabeledDataset
from nerode.training.datasets.examples import Examples
from nerode.training.datasets.languages import check_size

_EXAMPLES = 10_000
_HELD_OUT = 1000


def named_task(task: object) -> StepTask | None:
    """Returns the built-in task of this name, if there is one."""
    return TASKS.get(task) if isinstance(task, str) else None


def task_dataset(
    task: StepTask, length: int | None, count: int | None, seed: int
) -> LabeledDataset:
    """Draws `count` training inputs of one length, and two held-out sets."""
    count = count or _EXAMPLES
    train_rng, dev_rng, test_rng = stream(seed, "data").spawn(3)
    train = task_split(task, length, count, train_rng)
    dev, test = (task_split(task, length, _HELD_OUT, rng) for rng in (dev_rng, test_rng))
    vocabulary = None if task.alphabet is None else Vocabulary.of(task.alphabet)
    return Dataset(
        task.name, "regression", vocabulary, None, train.examples, dev, test, train.notes
    )


def task_split(
    task: StepTask, length: int | None, count: int, rng: np.random.Generator
) -> DataSplit[Examples]:
    """Draws `count` inputs, by default of the task's usual length."""
    length = task.length if length is None else length
    if not length:
        raise InputError(f"{task.name} has a target at each step. Raise --max-length above 0.")
    check_size(count * length, f"{count:,} inputs of {length:,} steps")
    inputs, targets = task.draw(count, length, rng)
    note = f"Drew {count:,} inputs of {length:,} steps. The target is {task.description}."
    examples = Examples.of(Ragged.from_arrays(list(inputs)), np.concatenate(targets), "position")
    return DataSplit(task.name, examples, (note,))


def task_split_for(
    model: Scorer,
    task: StepTask,
    seed: int,
    length: int | None,
    count: int | None,
    purpose: str = "evaluation",
) -> DataSplit[Examples]:
    """Draws inputs from the stream `purpose`, with the symbols numbered as the model has them."""
    ids = {} if model.vocabulary is None else model.vocabulary.ids
    if not ids.keys() >= set(task.alphabet or ()) or (ids and task.alphabet is None):
        has = "real values" if task.alphabet is None else f"words ({preview(task.alphabet)})"
        reads = "real values" if not ids else "other symbols" if task.alphabet else "symbols"
        raise InputError(
            f"The task {task.name} has {has}, but the model reads {reads}. Give inputs like those "
            "of training."
        )
    length = model.info.bounded(task.length if length is None else length)
    split = task_split(task, length, count or _HELD_OUT, stream(seed, purpose))
    if task.alphabet is None:
        return split
    numbers = np.array([ids[symbol] for symbol in task.alphabet], np.int32)
    return replace(split, examples=replace(split.examples, values=numbers[split.examples.values]))
