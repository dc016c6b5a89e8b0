"""The texts that distilled models are fitted to, and those that they are scored on."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from nerode.base import Context, InputError, Ragged
from nerode.core import Scorer, answers_of, has_answer, has_two_classes, scores
from nerode.data import FileOptions
from nerode.dynamics.arrays import Array, array
from nerode.dynamics.logit import Logit
from nerode.training import (
    Data,
    Examples,
    InputSample,
    is_training_file,
    options_for,
    repeats_note,
    sample_for,
    validation_rows,
    with_own_options,
)

_FEWEST_INPUTS = 100
_DRAWS = 16
# Neighbors in a file are often about one thing, so validation takes runs of them.
_RUNS = 200


@dataclass(frozen=True, eq=False)
class DistillationData:
    """Inputs with their classes where the data say, and with zeros otherwise.

    Attributes:
        source: The file or task that `train` and `dev` came from.
        file_options: How that was read, unless it was drawn.
        scored_on: The source of `test`.
    """

    train: Examples
    dev: Examples
    test: Examples
    labeled: bool
    source: str
    file_options: FileOptions | None
    scored_on: str
    notes: tuple[str, ...]


def read_texts(
    model: Scorer, data: Data, test: Data, context: Context, options: FileOptions | None
) -> DistillationData:
    """Divides the data into texts for fitting, for validation and, without `test`, for scoring."""
    if model.vocabulary is None:
        raise InputError("A bag of words needs a model that reads symbols. Leave out --distill.")
    whole = _all_of(model, data, "texts", context, options)
    seed = context.seed
    labeled = whole.classes is not None and has_two_classes(model)
    rest, record, notes = _examples(whole, labeled), model.info.training, []
    if len(rest) < _FEWEST_INPUTS:
        raise InputError(
            f"{whole.name}: distilling needs at least {_FEWEST_INPUTS} inputs, and there are "
            f"{len(rest):,}. Give more, or leave out --distill."
        )
    if test is None:
        # The same choice as the trainer's, so that a network has not been trained on these.
        rest, held = _divided(rest, None, record.get("seed", seed), whole.name)
        scored_on = f"a held-out part of {whole.name}"
        if model.info.trained_on_file and is_training_file(model, Path(whole.name)):
            notes.append(
                "The held-out inputs are those that `nerode train` takes from this file for "
                "validation. If the network had a dev file, or read phrases, it was trained on "
                "them and its score is too high: pass --test."
            )
    else:
        options = options_for(model, data, options, targets=labeled)
        options = options if labeled else options.replace(targets=None)
        read = partial(_all_of, model, test, "test texts", context)
        other = with_own_options(read, test, data, options)
        if labeled and other.classes is None:
            raise InputError(
                f"{other.name}: it has no labels that name the model's classes, though "
                f"{whole.name} has. Give a labeled file as --test, or leave that out."
            )
        held, scored_on = _examples(other, labeled), other.name
        notes += (f"{other.name}: {note}" for note in repeats_note(held, rest.contents()))
    train, dev = _divided(rest, np.arange(len(rest)) * _RUNS // len(rest), seed, whole.name)
    if labeled and len(set(train.targets.tolist())) < 2:
        raise InputError(f"{whole.name}: every input has one label. Give inputs of both classes.")
    return DistillationData(
        train, dev, held, labeled, whole.name, whole.file_options, scored_on, tuple(notes)
    )


def answers(model: Scorer, examples: Examples, logit: Logit | None, context: Context) -> Array:
    """Returns a model's (inputs, 1) values of `logit`, or without one its (inputs,) classes."""
    outputs = array(scores(model, examples.tolist(), context))
    if logit is not None:  # A class that it leaves out may be ruled out.
        outputs = np.where(logit.weights != 0, outputs, 0) @ logit.weights[:, None]
    if not has_answer(outputs, logit is None).all():
        raise InputError(
            "The model's outputs overflow to NaN or infinity on these inputs, so there is nothing "
            "to distill. Give shorter ones."
        )
    return answers_of(outputs).astype(np.int32) if logit is None else outputs


def _all_of(
    model: Scorer, data: Data, stream: str, context: Context, options: FileOptions | None
) -> InputSample:
    """Reads all of the data, or joins several draws."""
    first, *seeds = context.rng(stream).integers(2**31, size=_DRAWS).tolist()
    sample = sample_for(model, data, first, sys.maxsize, options, context)
    if not sample.is_drawn:
        return sample
    draws = [sample, *(sample_for(model, data, seed) for seed in seeds)]
    return replace(sample, inputs=[one for draw in draws for one in draw.inputs])


def _examples(sample: InputSample, labeled: bool) -> Examples:
    classes = sample.classes if labeled else np.zeros(len(sample.inputs))
    inputs = Ragged.from_arrays([one.numpy().astype(np.int32) for one in sample.inputs])
    return Examples.of(inputs, np.array(classes, np.int32), "sequence")


def _divided(
    examples: Examples, keys: Array | None, seed: int, name: str
) -> tuple[Examples, Examples]:
    """Holds out a tenth, in which no input is also in the rest. Equal keys stay together."""
    contents = examples.contents()
    rows = validation_rows(examples, contents, np.array(contents) if keys is None else keys, seed)
    if len(rows) < 2 and keys is not None:  # Every run repeats inputs from the others.
        return _divided(examples, None, seed, name)
    if len(rows) < 2:
        raise InputError(f"{name}: too few of its inputs differ to hold any out. Give more.")
    return examples.take(np.setdiff1d(np.arange(len(examples)), rows)), examples.take(rows)
