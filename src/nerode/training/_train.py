"""The entry point of training: checks the arguments, finds the data, and runs the trainer."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import torch
from pydantic import TypeAdapter

from nerode.core._vocabulary import Tokenize
from nerode.data._corpus import FileOptions
from nerode.data._language_names import LanguageSpec, resolve_language
from nerode.models._adapters._alphabet import read_alphabet
from nerode.models._adapters._options import usable_device
from nerode.models._architecture import TaskKind
from nerode.storage._errors import InputError, did_you_mean
from nerode.storage._files import refuse_occupied
from nerode.training._checkpoint import refuse_finished
from nerode.training._files import Tokens, file_problem
from nerode.training._labelling import Labelling
from nerode.training._languages import EXAMPLES, MAX_LENGTH, language_problem
from nerode.training._results import Progress, Training
from nerode.training._run import run
from nerode.training._settings import Sampling, checked, checked_settings
from nerode.training._sources import corpus_path, find_file, required_file
from nerode.training._tasks import named_task, task_problem

PathLike = str | os.PathLike[str]


def train(
    task: LanguageSpec,
    *,
    cell: str = "gru",
    hidden: int | None = None,
    layers: int = 1,
    bidirectional: bool = False,
    trained_initial: bool = False,
    window: int | None = None,
    pooling: str | None = None,
    memory_size: int | None = None,
    embedding: int | None = None,
    dropout: float | None = None,
    word_dropout: float | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    clip: float | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    seed: int = 0,
    alphabet: str | Iterable[str] | None = None,
    max_length: int | None = None,
    examples: int | None = None,
    prefixes: bool | None = None,
    kind: str | None = None,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    tokenizer: str | Tokenize | None = None,
    min_count: int | None = None,
    vocabulary_size: int | None = None,
    file_options: FileOptions | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    device: str | torch.device = "cpu",
    progress: Callable[[Progress], None] | None = None,
) -> Training:
    """Trains a recurrent network on a language or a corpus. None means a default that suits it.

    Args:
        task: A built-in language such as `tomita3`, an automaton or its file, `re:PATTERN` or a
            predicate; the task `toy` or `flipflop`; a corpus file; or a folder with files named
            train, dev and test.
        cell: `gru`, `lstm`, `rnn_tanh`, `rnn_relu`, `ugrnn`, `qrnn`, `stack` or `tape`.
        hidden: The units in each layer and direction.
        layers: How many layers are stacked.
        bidirectional: Whether each layer also reads backwards.
        trained_initial: Whether the initial state is trained, and not zero.
        window: For a QRNN, how many inputs its gates see.
        pooling: For a QRNN, `ifo` or `fo`.
        memory_size: For a stack or a tape, its number of cells.
        embedding: The width of the embedding, or 0 for one-hot or unprojected input.
        dropout: The share dropped from the embedding and from each layer's output.
        word_dropout: The share of words that are read as the unknown token.
        learning_rate: Adam's. It is halved when half the patience is used up.
        batch_size: The inputs in one update.
        clip: The largest norm of the gradient.
        epochs: The most passes over the training data.
        patience: Training stops after this many epochs without a better validation score.
        seed: Seeds the data drawn, the weights, the batches and dropout.
        alphabet: For a language, its symbols. A predicate needs them.
        max_length: For a language, the longest training string.
        examples: For a language, the number of training strings.
        prefixes: For a language, whether every prefix is labelled (the default), or only the
            whole string.
        kind: For a corpus that does not settle it: `acceptor`, `classifier`, `regression`,
            `tagger` or `language_model`.
        dev: For a corpus, the validation file. Without one, part of the corpus is held out.
        test: For a corpus, a file to score once at the end.
        tokenizer: For a corpus: `chars`, `words`, `text`, `file.py:name` or a function.
        min_count: For a corpus, rarer tokens are read as the unknown token.
        vocabulary_size: For a corpus, the most tokens to keep.
        file_options: For a corpus, how to read it where that cannot be worked out.
        out: A folder for the model and `result.json`. It holds a checkpoint meanwhile, from
            which the same call resumes.
        overwrite: Whether a finished model, or another run's checkpoint, in `out` may be replaced.
        device: `cpu`, `cuda` or `cuda:N`.
        progress: Called before each update.

    Returns:
        The model, its scores and why training stopped. Ctrl-C returns the best model so far.

    Raises:
        InputError: If the data cannot be read, an argument does not suit them, or `out` is taken.
    """
    asked = {
        "cell": cell,
        "hidden": hidden,
        "layers": layers,
        "bidirectional": bidirectional,
        "trained_initial": trained_initial,
        "window": window,
        "memory_size": memory_size,
        "embedding": embedding,
        "dropout": dropout,
        "word_dropout": word_dropout,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
        "clip": clip,
        "epochs": epochs,
        "patience": patience,
        "seed": seed,
    }
    given, place = checked_settings(asked, pooling), usable_device(device)
    drawing = {"max_length": max_length, "examples": examples}
    cutting = {"min_count": min_count, "vocabulary_size": vocabulary_size}
    sizes = checked(Sampling, drawing | cutting)
    task_kind, options = _task_kind(kind), file_options or FileOptions()
    folder = None if out is None else Path(out)
    if folder is not None:
        refuse_occupied(folder, ())
        if not overwrite:
            refuse_finished(folder)

    path, source = corpus_path(task), {}
    for_files = {"dev": dev, "test": test, "tokenizer": tokenizer, **cutting, **vars(options)}
    if path is None and (steps := named_task(task)):
        unused = {"task": None if kind == "regression" else kind, "alphabet": alphabet}
        refuse_unused(for_files | unused | {"prefixes": prefixes}, f"the task {steps.name}")
        problem = task_problem(steps, sizes.get("max_length"), sizes.get("examples"), given["seed"])
    elif path is None:
        symbols = None if alphabet is None else read_alphabet(alphabet).values()
        language = resolve_language(task, symbols)
        refuse_unused(for_files | {"task": None if kind == "acceptor" else kind}, "a language")
        longest, count = sizes.get("max_length", MAX_LENGTH), sizes.get("examples", EXAMPLES)
        problem = language_problem(language, longest, count, prefixes is not False, given["seed"])
    else:
        refuse_unused(drawing | {"alphabet": alphabet, "prefixes": prefixes}, "a corpus")
        files = _files(path, dev, test)
        tokens = Tokens(tokenizer, sizes.get("min_count"), sizes.get("vocabulary_size"))
        problem, choices = file_problem(files, options, task_kind, tokens, given["seed"])
        source = {"file_options": TypeAdapter(FileOptions).dump_python(choices, mode="json")}
        if path.is_dir():
            roles = zip(("training", "validation", "test"), files, strict=True)
            found = ", ".join(f"{file.name} for {role}" for role, file in roles if file)
            problem = replace(problem, notes=(f"Using {found}.", *problem.notes))
    return run(Labelling(problem, given, source, place), folder, overwrite, progress)


def refuse_unused(options: dict[str, Any], task: str) -> None:
    """Raises if any of these options is given, since it would be ignored."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {task}. Leave it out.")


def _task_kind(kind: str | None) -> TaskKind | None:
    kinds: dict[str, TaskKind] = {name: name for name in get_args(TaskKind)}
    kinds["lm"] = "language_model"
    if kind is not None and (name := str(kind).replace("-", "_")) not in kinds:
        raise InputError(f"There is no task {kind!r}. {did_you_mean(name, get_args(TaskKind))}")
    return None if kind is None else kinds[name]


def _files(
    path: Path, dev: PathLike | None, test: PathLike | None
) -> tuple[Path, Path | None, Path | None]:
    def choose(given: PathLike | None, role: str) -> Path | None:
        if given is not None:
            return Path(given)
        return find_file(path, role) if path.is_dir() else None

    training = required_file(path, "train") if path.is_dir() else path
    return training, choose(dev, "dev"), choose(test, "test")
