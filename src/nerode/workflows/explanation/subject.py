"""What kind of model is to be explained, and what there is to explain it with."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nerode.base import Context, InputError, Kind, Subject
from nerode.core import (
    Scorer,
    Traceable,
    Transducer,
    check_reads_inputs,
    checked_model,
    class_count,
    enough_for,
)
from nerode.data import is_built_in, resolve_language
from nerode.extraction import choose_kind
from nerode.models import ModelOptions, OnlyInParts, layer_option, open_stacks
from nerode.training import (
    RANDOM_INPUTS,
    read_any_for,
    read_examples,
    read_training_file,
    sample_for,
    training_task,
)
from nerode.workflows.settings import ExplainSettings

_MOST_SYMBOLS = 200_000
_BY_AUTOMATON = {
    "dfa": Kind.ACCEPTOR,
    "moore": Kind.CLASSIFIER,
    "pdfa": Kind.LANGUAGE_MODEL,
    "wfa": Kind.REGRESSION,
}


def open_any_part(paths: Sequence[str], options: ModelOptions) -> list[Scorer]:
    """Of a graph that cannot be opened whole, opens the widest recurrent layer."""
    try:
        return open_stacks(paths, options)
    except OnlyInParts as error:
        layers = error.facts["recurrent_layers"]
        usable = [layer for layer in layers if layer["problem"] is None]
        if not usable:
            raise
    chosen = layer_option(max(usable, key=lambda layer: layer["hidden"]))
    (model,) = open_stacks(paths, options.replace(layer=chosen))
    note = (
        f"The file cannot be opened whole, so this explains the widest of its {len(layers)} "
        f"recurrent layers, number {chosen}. --layer picks another of `nerode inspect`'s list."
    )
    model.assumptions = (note, *model.assumptions)
    return [model]


def subject_of(
    model: Scorer, settings: ExplainSettings, seconds: float, context: Context
) -> tuple[Subject, list[str], str | None]:
    """Works out the model's kind and reads its data.

    Also returns notes on both and, if the kind is not known, the question that would settle it.
    """
    check_reads_inputs(checked_model(model, "explain"))
    against, data, options, notes = settings.against, settings.data, settings.file_options, []
    (kind, question), trained_on = _kind(model, against), training_task(model)
    if against is None and kind is Kind.ACCEPTOR and is_built_in(str(trained_on)):
        against = trained_on
        notes.append(f"It is judged against {trained_on}, which it was trained on.")
    if against is not None and kind is Kind.ACCEPTOR:
        resolve_language(against, model.alphabet)
    subject = Subject(
        model, kind, against, seconds, settings.max_queries, None, options, seed=settings.seed
    )
    corpus = None if data is None else read_any_for(model, data, options, context)
    if corpus is not None:
        labeled = corpus.has_targets or kind is Kind.LANGUAGE_MODEL
        file: Any = corpus if labeled or model.vocabulary is None else None
        file = Path(data) if isinstance(data, str | os.PathLike) else file
        subject = replace(subject, file=file, labeled=labeled)
    elif kind is not Kind.TRANSDUCER:  # Its evaluation finds the training file itself.
        # It is not taken as `labeled`, since a score on it would be too high.
        corpus, why = read_training_file(
            model, lambda it: read_any_for(model, it, options, context)
        )
        subject = replace(subject, file=corpus and corpus.path)
        notes += why
    if model.vocabulary is None:
        # It refuses what the model cannot read.
        sample_for(model, corpus, options=options, context=context)
        return subject, notes, question
    ids, read = read_examples(model, corpus, options, context)
    words = [*map(model.vocabulary.decode, ids)]
    order = context.rng("inputs").permutation(len(words))
    kept = enough_for([len(words[at]) for at in order], _MOST_SYMBOLS)
    notes += read
    if kept < len(words):
        notes.append(f"Extraction used a random {kept:,} of the {len(words):,} inputs.")
    return replace(subject, words=[words[at] for at in np.sort(order[:kept])]), notes, question


def has_random_values(subject: Subject) -> bool:
    """Says whether it reads real values, and nothing shows what those are like."""
    if subject.kind is not Kind.REAL_VALUED or subject.file is not None:
        return False
    return sample_for(subject.model, None, examples=1).name == RANDOM_INPUTS


def description(subject: Subject) -> str:
    """Says in a sentence what the model is."""
    model, kind = subject.model, subject.kind
    classes = class_count(model)
    noun = {
        Kind.ACCEPTOR: "An acceptor",
        Kind.CLASSIFIER: f"A classifier with {classes:,} classes",
        Kind.LANGUAGE_MODEL: "A language model",
        Kind.REGRESSION: f"A model with {model.outputs:,} real output{'s' * (model.outputs > 1)}",
        Kind.TRANSDUCER: "An encoder-decoder",
        Kind.REAL_VALUED: "A model that reads real values",
        Kind.UNKNOWN: f"A model with {model.outputs:,} outputs",
    }[kind]
    if model.info.task == "tagger":
        noun = f"A tagger with {classes:,} tags"
    elif model.info.task == "multilabel":
        noun = f"A multi-label model with {model.outputs:,} labels"
    over = f" over {len(model.alphabet):,} symbols" if model.vocabulary else ""
    if isinstance(model, Transducer):
        return f"{noun} from {len(model.alphabet):,} symbols to {len(model.target.symbols):,}."
    if not model.info.layers:
        return f"{noun}{over}{'' if isinstance(model, Traceable) else ', as a black box'}."
    return f"{noun}{over}: {', then '.join(map(str, model.info.layers))}."


def _kind(model: Scorer, against: Any) -> tuple[Kind, str | None]:
    if isinstance(model, Transducer):
        return Kind.TRANSDUCER, None
    if model.vocabulary is not None:
        try:
            return _BY_AUTOMATON[choose_kind(model, None, {"against": against})[0]], None
        except InputError as question:
            if against is not None:
                raise
            return Kind.UNKNOWN, str(question)
    if against is not None:
        raise InputError(
            "--against takes the language of a model that judges strings, and this one does not. "
            "Give examples with --data instead."
        )
    return Kind.REAL_VALUED, None
