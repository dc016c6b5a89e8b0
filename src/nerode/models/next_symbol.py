"""Reading a model's outputs as logits of the next symbol."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch

from nerode.base import END_OF_LINE, InputError, Numbering, Vocabulary
from nerode.core import Scorer, symbolic
from nerode.models.notes import END_IS_FED, assumptions_without, empty_note, verdict_notes
from nerode.models.options import flag

_PROBES, _PROBED_LENGTH, _CERTAIN = 64, 8, 0.9
_MOST_LABELS = 1000  # The groups that networks are trained on, up to S6, have fewer elements.


@dataclass(frozen=True)
class NextSymbolPredictor:
    """A language model, and what its outputs stand for.

    Attributes:
        model: It reads no end token, so its logits are about what follows the input.
        symbols: The output of each symbol of the alphabet.
        stop: The output that ends a string, if there is one.
        assumptions: What was assumed in reading the model, one sentence each.
    """

    model: Scorer
    symbols: tuple[int, ...]
    stop: int | None
    assumptions: tuple[str, ...]

    @property
    def names(self) -> dict[int, str]:
        """The name of each output that stands for a symbol, or only for the end."""
        ending = {} if self.stop is None else {self.stop: END_OF_LINE}
        return ending | dict(zip(self.symbols, self.model.alphabet, strict=True))


def predicts_symbols(model: Scorer) -> bool:
    """Says whether it is a language model, and asks where nothing shows that."""
    if (task := model.info.task) is not None:
        return task == "language_model"
    if not could_predict_symbols(model):
        return False
    if picks_classes(model):
        return False
    if model.outputs != len(model.alphabet):
        return True  # It also has outputs for special tokens, or to stop.
    raise InputError(
        f"The model has an output for each of its {model.outputs:,} symbols, so it may predict the "
        f"next symbol, or label its input with one. Say which with --task (task=... in wrap or "
        "load): language_model, tagger or classifier."
    )


def could_predict_symbols(model: Scorer) -> bool:
    """Says whether a model that reads forwards has the outputs of a language model."""
    if model.vocabulary is None or model.info.reads_backwards:
        return False
    return fits_symbols(model.outputs, model.vocabulary)


def fits_symbols(outputs: int, vocabulary: Vocabulary) -> bool:
    """Says whether this many outputs could be a language model's. One or two are a verdict."""
    return outputs > 2 and _outputs(outputs, vocabulary) is not None


def picks_classes(model: Scorer) -> bool:
    """Says whether it is all but certain on random strings, as a language model seldom is."""
    logits = on_random_strings(model).sort(-1).values
    one_hot = (logits[:, 0] == logits[:, -2]) & (logits[:, -2] < logits[:, -1])
    return bool(one_hot.all() or logits.softmax(-1)[:, -1].median() > _CERTAIN)


@torch.no_grad()
def on_random_strings(model: Scorer) -> torch.Tensor:
    """Returns its logits on some short strings, which are always the same."""
    rng, longest = np.random.default_rng(0), max(model.info.bounded(_PROBED_LENGTH), 1)
    lengths = (model.info.bounded(1 + at % longest) for at in range(_PROBES))
    words = [rng.integers(len(model.alphabet), size=length).tolist() for length in lengths]
    return model.score(words).double()


def has_text_vocabulary(model: Scorer) -> bool:
    """Says whether the symbols are those of text, which no model would also use as labels."""
    vocabulary = symbolic(model)
    numbering = vocabulary.numbering
    if numbering is not None and numbering.end is not None and model.outputs == numbering.size:
        return True  # It has an output for its end token.
    spaced = any(symbol.isspace() for symbol in vocabulary.symbols)
    return spaced or vocabulary.unknown is not None or len(vocabulary.symbols) > _MOST_LABELS


def as_predictor(model: Scorer) -> NextSymbolPredictor:
    """Takes a model for a language model, and refuses one that cannot be."""
    task, outputs = model.info.task, _outputs(model.outputs, symbolic(model))
    if task not in (None, "language_model"):
        raise InputError(
            f"This model was trained for the task {task!r}, so it does not predict the next "
            "symbol. Train one with --task language_model, or extract another kind of automaton."
        )
    if outputs is None:
        raise InputError(
            f"A language model has an output for each of its {len(model.alphabet):,} symbols, and "
            f"this one has {model.outputs:,} in all. List the symbols in id order with "
            f"{flag('alphabet')}, pad, start and end tokens included."
        )
    stale = (*verdict_notes(model.outputs), empty_note(model.outputs), END_IS_FED)
    notes = list(assumptions_without(model, *stale))
    if task is None:
        ending = "None ends a string" if outputs.end is None else f"Output {outputs.end} ends it"
        notes.append(
            "Its outputs are read as logits of the next symbol of a string, in id order. "
            f"{ending}, and no end token is fed."
        )
    return NextSymbolPredictor(
        copy.copy(model.without_end()), outputs.rows, outputs.end, tuple(notes)
    )


def _outputs(outputs: int, vocabulary: Vocabulary) -> Numbering | None:
    return numbering_of_outputs(outputs, len(vocabulary.symbols), vocabulary.numbering)


def numbering_of_outputs(outputs: int, symbols: int, given: Numbering | None) -> Numbering | None:
    """Finds what the outputs cover: the user's ids, or the symbols, and perhaps a last to stop."""
    plain = Numbering(tuple(range(symbols)), symbols, None)
    own = given or plain
    if outputs == own.size:
        return own
    if outputs == plain.size > 1:
        return plain
    if outputs == own.size + 1 and own.end is None:
        return replace(own, end=own.size)
    return None
