"""The sentences on which a network is ablated and steered, and their right answers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from nerode.base import Effort, plural
from nerode.core import Encoded, Traceable, Transducer, enough_for, step_cost, symbolic
from nerode.data import LabeledTexts, ParallelTexts
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.recording.align import align
from nerode.training import LONGEST_LINE, class_indices, class_numbers

# By default, a model with a larger `step_cost` than this gets fewer words.
_FULL_EFFORT_UP_TO, _WORDS, _FEWEST_WORDS = 10**6, 10_000, 150
_LONGEST_INPUT, _LONGEST_TEXT = 2000, 300


@dataclass(frozen=True, eq=False)
class Trials:
    """Encoded inputs, with the right answers where the data give them.

    Attributes:
        model: The one to run on them.
        texts: The start of each input, to show.
        cut: The indices of inputs whose text goes on.
    """

    model: Traceable
    inputs: Sequence[Encoded]
    targets: Sequence[Any] | None
    texts: tuple[str, ...]
    note: str
    cut: Collection[int]


def trials_for(
    model: Traceable, sentences: Sentences, order: Sequence[int], examples: int | None
) -> Trials:
    """Takes the first `examples` of the sentences in `order`, or else as many as run quickly."""
    effort = Effort.at_cost(step_cost(model, head=True), _FULL_EFFORT_UP_TO)
    by_default, words = examples is None, effort.scaled(_WORDS, _FEWEST_WORDS)
    if sentences.stream and (passages := _passages(model, sentences, order, examples, words)):
        return passages
    if examples is None:
        examples = enough_for([len(sentences.words[index]) for index in order], words)
    chosen = sentences.take(sorted(order[:examples]))
    inputs = align(model, chosen).inputs
    if chosen.values is not None:
        texts: Sequence[str] = [f"sequence {number + 1}" for number in chosen.numbers]
    else:
        texts = chosen.texts or [" ".join(words) for words in chosen.words]
    note = (
        f"Ablation and steering ran on {plural(len(chosen), 'input')} "
        f"({plural(chosen.tokens, chosen.row)}) from {sentences.name} (--examples)."
    )
    targets = _targets(model, chosen, inputs)
    may_cut = by_default and targets is None
    if cut := {at for at, one in enumerate(inputs) if may_cut and len(one) > _LONGEST_INPUT}:
        inputs = [one[:_LONGEST_INPUT] for one in inputs]
        note += f" Only the first {_LONGEST_INPUT:,} steps of each were run."
    shown = tuple(text[:_LONGEST_TEXT] for text in texts)
    return Trials(model, inputs, targets, shown, note, cut)


def _passages(
    model: Traceable, sentences: Sentences, order: Sequence[int], examples: int | None, words: int
) -> Trials | None:
    """Cuts a stream into long passages, since a model trained on one never starts at a line."""
    stream = align(model, sentences).stream
    if stream is None or sentences.starts is None:
        return None
    size = model.info.bounded(min(LONGEST_LINE, words))
    end = sentences.starts[-1] + len(sentences.words[-1])
    starts = list(dict.fromkeys(sentences.starts[index] // size * size for index in order))
    chosen = sorted(starts[: examples or -(-words // size)])
    inputs: list[Encoded] = [stream[start : min(start + size, end)].tolist() for start in chosen]
    vocabulary = symbolic(model)
    texts = (vocabulary.join([vocabulary.symbols[at] for at in it]) for it in inputs)
    note = (
        f"Ablation and steering ran on {plural(len(inputs), 'passage')} "
        f"({plural(sum(map(len, inputs)), 'token')}) from {sentences.name} (--examples), each "
        "read as one stream."
    )
    shown = tuple(text[:_LONGEST_TEXT] for text in texts)
    return Trials(model, inputs, None, shown, note, range(len(inputs)))


def _targets(model: Traceable, chosen: Sentences, inputs: Sequence[Encoded]) -> list[Any] | None:
    corpus, task = chosen.corpus, model.info.task
    if isinstance(model, Transducer):
        if not isinstance(corpus, ParallelTexts | LabeledTexts):
            return None
        allowed = defaultdict(list)
        for text, target in zip(corpus.inputs, corpus.targets, strict=True):
            allowed[text].append(target)
        return [allowed[corpus.inputs[number]] for number in chosen.numbers]
    if task == "tagger":
        if chosen.tags is None or list(map(len, inputs)) != list(map(len, chosen.tags)):
            return None
        # As in evaluation, a tag that the model lacks counts as an error.
        found = [class_indices(tags, model.info.labels or ()) for tags in chosen.tags]
        return found if 2 * sum(tags.count(-1) for tags in found) < chosen.tokens else None
    classes = None if corpus is None else class_numbers(model, corpus)
    return None if classes is None else [classes[number] for number in chosen.numbers]
