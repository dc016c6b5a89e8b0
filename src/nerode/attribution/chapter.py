"""When `explain` attributes a model's outputs, and on which inputs."""

from typing import Any

from nerode.base import Kind, NotApplicable, Plan, Subject
from nerode.data import TASKS
from nerode.training import sample_for, training_task

# Shapley sampling of this many values would not finish one input in the time of `explain`.
_MANY_VALUES = 2048


def plan(subject: Subject) -> Plan:
    """Explains a classifier or a regression on the user's data, its task, or random values."""
    if subject.kind in (Kind.TRANSDUCER, Kind.LANGUAGE_MODEL):
        raise NotApplicable("The model gives no single prediction for an input.")
    model = subject.model
    if model.info.task == "tagger" and subject.words:
        raise NotApplicable("It follows the last tag alone. The dependencies cover every tag.")
    has_automaton = model.vocabulary is not None and model.info.min_length <= 1
    if subject.kind is Kind.ACCEPTOR and has_automaton and model.vocabulary.tokenizer == "chars":
        raise NotApplicable("An acceptor's automaton explains its verdicts.")
    options: dict[str, Any] = {"examples": subject.scaled(200, 1000)}
    if subject.file:
        options |= {"data": subject.file, "file_options": subject.file_options}
    elif subject.words:
        options["data"] = subject.words
    elif (task := training_task(model)) in TASKS:
        options["data"] = task
    elif not has_automaton:
        options["data"] = sample_for(model, None, subject.seed)
    else:
        raise NotApplicable("It needs inputs to explain. Give some with --data.")
    if model.vocabulary is None and not model.info.differentiable:
        (one,) = sample_for(model, options["data"], 0, 1, subject.file_options).inputs[:1]
        if one.numel() > _MANY_VALUES:
            raise NotApplicable("Without gradients, inputs this large need `nerode attribute`.")
    return Plan(model, options)
