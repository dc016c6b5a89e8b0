"""The inputs that an analysis runs on: the user's, or some drawn for the model."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nerode.base import (
    Context,
    InputError,
    RunSettings,
    Word,
    did_you_mean,
    stream,
)
from nerode.core import (
    Encoded,
    Scorer,
    check_reads_inputs,
    fitting_in,
    may_classify,
    unmasked_steps,
)
from nerode.data import (
    TASKS,
    Corpus,
    FileOptions,
    check_input_kind,
    text_columns,
)
from nerode.training.datasets.step_tasks import named_task, task_split_for
from nerode.training.datasets.targets import written_labels
from nerode.training.model_data.class_names import class_numbers
from nerode.training.model_data.reading import (
    encode_for,
    read_any_for,
    read_inputs_for,
    rows_in_time,
)
from nerode.training.sources import lost_file_note, training_file, training_task

Array = NDArray[Any]
T = TypeVar("T")

Data = str | os.PathLike[str] | Sequence[Word | Tensor] | Tensor | Array | None
"""A file, a built-in task's name, or the inputs themselves. None takes the model's own."""

RANDOM_INPUTS = "random inputs"
"""The name of a sample that was drawn with nothing to go by."""

_DRAWN, _DRAWN_LENGTH, _DRAWN_WORDS = 512, 50, 2000
_PULSE_RATE = 0.2
_FEWEST_INPUTS = 16


@dataclass(frozen=True, eq=False)
class InputSample:
    """Encoded inputs.

    Attributes:
        name: Where they came from.
        inputs: Int64 ids of shape (length,), or values of shape (length, features).
        classes: The right output of each input, where the data say.
        counts: How often each symbol occurs in all the data. None if no symbols were given.
        given: Each input before it was encoded: text, tokens or values. Empty if they were drawn.
        file_options: How they were read. None if they were drawn.
        class_names: What the data call each of the `classes`.
        is_drawn: Whether they were drawn, so that another seed gives more.
    """

    name: str
    inputs: list[Tensor]
    classes: Array | None = None
    counts: Array | None = None
    notes: tuple[str, ...] = ()
    given: Sequence[Any] = ()
    file_options: FileOptions | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)
    is_drawn: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a table that the inputs were read from."""
        return () if self.file_options is None else text_columns(self.file_options)

    @property
    def encoded(self) -> list[Encoded]:
        """The inputs as `score` reads them."""
        return [one.tolist() if one.ndim == 1 else one for one in self.inputs]

    def commonest(self, model: Scorer, most: int) -> Array:
        """Returns the ids of the commonest symbols that occur; without data, the first ones."""
        if self.counts is None:
            return np.arange(len(model.alphabet))[:most]
        return np.argsort(-self.counts, kind="stable")[: min(most, np.count_nonzero(self.counts))]

    def limited(self, inputs: int, steps: int | None, rng: np.random.Generator) -> "InputSample":
        """Keeps a random part with at most this many inputs and steps. It may cut long inputs."""
        order = rng.permutation(len(self.inputs))[: max(inputs, _FEWEST_INPUTS)]
        lengths = np.array([len(self.inputs[row]) for row in order])
        longest = int(lengths.max())
        if steps is not None and lengths.sum() > steps:
            count = fitting_in(lengths, steps)
            order = order[: max(count, _FEWEST_INPUTS)]
            if count < _FEWEST_INPUTS:
                longest = min(longest, steps // len(order))
        cut = longest < int(lengths[: len(order)].max())
        if len(order) == len(self.inputs) and not cut:
            return self
        note = f"As the model is large, ran {len(order):,} of these inputs"
        note += f", cut to {longest:,} steps" * cut + ". Set --examples to run more."
        # A label is that of the whole input.
        classes = None if self.classes is None or cut else self.classes[order]
        kept = [self.inputs[row][:longest] for row in order]
        return replace(self, inputs=kept, given=(), classes=classes, notes=(*self.notes, note))


def sample_for(
    model: Scorer,
    data: Data | Corpus | InputSample,
    seed: int = 0,
    examples: int = 2000,
    options: FileOptions | None = None,
    context: Context | None = None,
) -> InputSample:
    """Reads or draws inputs for a model, and keeps a random `examples` of them.

    Reading keeps to the time limit of any `context`.
    """
    seed = RunSettings.of(seed=seed).seed
    if not isinstance(examples, Integral) or examples < 1:
        raise InputError(f"--examples (examples in Python) is {examples!r}. Give 1 or more.")
    check_reads_inputs(model)
    if isinstance(data, InputSample):
        return data
    if data is None:
        own, said = read_training_file(
            model, lambda file: sample_for(model, file, seed, examples, options, context)
        )
        own = own or drawn_sample(model, min(examples, _DRAWN), seed)
        return replace(own, notes=(*said, *own.notes))
    if task := named_task(data):
        return _from_task(model, task.name, min(examples, _DRAWN), seed)
    # Unlike Path.exists, this answers for a text that is too long to be a path.
    if isinstance(data, str) and data.isalnum() and not os.path.exists(data):  # noqa: PTH110
        hint = did_you_mean(data.lower(), TASKS)
        raise InputError(
            f"There is no file or task {data!r}. Check the path, or name a task. {hint}"
        )
    corpus, classes = _read(model, data, options or FileOptions(), context)
    total, known = len(corpus), None if classes is None else np.array(classes)
    if (part := rows_in_time(model, corpus, context)) is not None:
        corpus, known = corpus.take(part.tolist()), None if known is None else known[part]
    name, inputs, notes = str(corpus.path), corpus.inputs, corpus.notes
    rows, counts = np.sort(stream(seed, "inputs").permutation(len(inputs))[:examples]), None
    if model.vocabulary is None:
        chosen = [_unmasked(model, torch.tensor(inputs[row])) for row in rows]
    else:
        encoded, notes = encode_for(model, corpus)
        chosen = [torch.tensor(encoded[row], dtype=torch.long) for row in rows]
        counts = np.bincount(encoded.values, minlength=len(model.alphabet))
    if not any(map(len, chosen)):
        raise InputError(f"{name}: every input is empty. Give inputs like those of training.")
    if len(rows) < total:
        limit = "--examples" if len(rows) == examples else "--seconds"
        notes += (f"Ran a random {len(rows):,} of the {total:,} inputs ({limit}).",)
    given = [inputs[row] for row in rows]
    names = {} if known is None else dict(zip(known.tolist(), written_labels(corpus), strict=True))
    known = None if known is None else known[rows]
    return InputSample(name, chosen, known, counts, notes, given, corpus.choices, names)


def read_training_file(
    model: Scorer, read: Callable[[Path], T]
) -> tuple[T | None, tuple[str, ...]]:
    """Reads what stands in for missing data: the model's training file, if it has one unchanged.

    Also returns a note that says so, or why not.
    """
    remedy = "To use such inputs, pass them with --data."
    if (file := training_file(model)) is None:
        is_lost = model.info.trained_on and model.info.trained_on_file
        return None, (f"{lost_file_note(model)} {remedy}",) if is_lost else ()
    try:
        return read(file), (f"With no --data, the data are the model's training file, {file}.",)
    except InputError as error:
        return None, (f"The model's training file was not used. {error} {remedy}",)


def training_examples(
    model: Scorer, context: Context | None = None
) -> tuple[list[tuple[int, ...]], list[str]]:
    """As `read_examples`, of what `read_training_file` finds. Without that, there are none."""
    read, said = read_training_file(model, lambda file: read_examples(model, file, None, context))
    words, notes = read or ([], [])
    return words, [*said, *notes]


def read_examples(
    model: Scorer, data: Any, options: FileOptions | None, context: Context | None = None
) -> tuple[list[tuple[int, ...]], list[str]]:
    """Returns all the words in `data` as ids, and notes on how they were read.

    A search can do without them. So unlike `sample_for`, this draws none and reads no labels.
    """
    if data is None or (isinstance(data, list | tuple) and not data):
        if options is not None and options.model_fields_set - {"encoding"}:
            raise InputError("The options for reading a file need a file. Add --data FILE.")
        return [], []
    if isinstance(data, str | os.PathLike) and not os.path.lexists(data):
        raise InputError(
            f"{data}: no such file. Check the path or, in Python, pass a list of words."
        )
    corpus = read_inputs_for(model, data, options, context)
    if (rows := rows_in_time(model, corpus, context)) is not None:
        note = (
            f"There was time for a random {len(rows):,} of the {len(corpus):,} inputs (--seconds)."
        )
        corpus = replace(corpus.take(rows.tolist()), notes=(*corpus.notes, note))
    encoded, notes = encode_for(model, corpus)
    return list(map(tuple, encoded.tolist())), list(notes)


def features_of(model: Scorer) -> int | None:
    """Returns how many real values a model reads at each step, where it says."""
    if model.info.origin == "network" and not model.info.features:
        raise InputError("This model has no alphabet. List its symbols with --alphabet.")
    return model.info.features


def _read(
    model: Scorer, data: Any, options: FileOptions, context: Context | None
) -> tuple[Corpus, list[int] | None]:
    """Returns the inputs and, if their labels are the model's classes, those."""
    real = model.vocabulary is None
    if real:
        features_of(model)  # It refuses a model of symbols that has no alphabet.
    uses_targets = real or may_classify(model) or options.label_column or options.targets
    corpus = (read_any_for if uses_targets else read_inputs_for)(model, data, options, context)
    check_input_kind(corpus, symbols=not real)
    found = class_numbers(model, corpus)
    if found is not None or real:
        return corpus, found
    note = "Found no labels that name the model's classes, so accuracy is not measured."
    return replace(corpus, notes=(*corpus.notes, note)), None


def _unmasked(model: Scorer, values: Tensor) -> Tensor:
    """Leaves out the steps that the model masks, since `step` would read them."""
    mask = model.info.mask_value
    return values if mask is None else values[unmasked_steps(values, mask)]


def _from_task(model: Scorer, name: str, count: int, seed: int) -> InputSample:
    drawn = task_split_for(model, TASKS[name], seed, None, count, "inputs").examples
    inputs: list[Any] = list(drawn)
    if model.vocabulary is not None:
        inputs = [model.vocabulary.decode(ids.tolist()) for ids in inputs]
    note = f"Drew {count:,} inputs of {len(drawn[0])} steps from the task {name}."
    sample = sample_for(model, inputs, examples=count)
    return replace(sample, name=name, notes=(note,), file_options=None, is_drawn=True)


def drawn_sample(model: Scorer, count: int = _DRAWN, seed: int = 0) -> InputSample:
    """Draws inputs from the model's built-in task, or else at random. It reads no file."""
    rng = stream(seed, "inputs")
    trained, lengths = model.info.trained_on, model.info.trained_lengths
    if task := named_task(training_task(model)):
        return _from_task(model, task.name, count, seed)
    length = min(max(lengths[1], 2), _DRAWN_LENGTH) if lengths else _DRAWN_LENGTH
    length = model.info.bounded(length)
    if model.vocabulary is not None:
        # Only our own trainer is known to list the commonest symbols first.
        symbols = min(len(model.alphabet), _DRAWN_WORDS) if trained else len(model.alphabet)
        inputs: Array = rng.integers(symbols, size=(count, length))
        what = "symbols, evenly at random"
    elif features := features_of(model):
        shape = count, length, features
        inputs = rng.standard_normal(shape) * (rng.random(shape) < _PULSE_RATE)
        what = "steps, as sparse Gaussian pulses"
    else:
        raise InputError(
            "This model does not say how many values it reads at each step. Give inputs with "
            "--data, as a .npy file of shape (sequences, steps, values)."
        )
    note = f"With no --data, drew {count:,} inputs of {length} {what}."
    drawn = list(torch.from_numpy(inputs))
    if model.vocabulary is None:
        drawn = [_unmasked(model, one) for one in drawn]
    return InputSample(RANDOM_INPUTS, drawn, notes=(note,), is_drawn=True)
