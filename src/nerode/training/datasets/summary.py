"""How a data file is read, for `nerode inspect`."""

from typing import Any

from nerode.data import Corpus, RealSequences, shorten
from nerode.training.datasets.reading import TokenOptions, vocabulary_of

_EXAMPLES_SHOWN, _STEPS_SHOWN = 3, 4


def describe_corpus(corpus: Corpus, tokenizer: str | None = None) -> dict[str, Any]:
    """Returns what was read and how, with the first examples, as JSON."""
    notes = list(corpus.notes)
    if not isinstance(corpus, RealSequences) and any("".join(it).strip() for it in corpus.inputs):
        notes.append(vocabulary_of(corpus.inputs, TokenOptions(tokenizer, None, None))[1])
    targets = corpus.any_targets
    first = [
        {
            "input": _shown(corpus.inputs[row]),
            "target": None if targets is None else _shown(targets[row]),
        }
        for row in range(min(len(corpus), _EXAMPLES_SHOWN))
    ]
    options = {
        name: it for name, it in corpus.choices.model_dump(mode="json").items() if it is not None
    }
    return {
        "kind": "data",
        "examples": len(corpus),
        "options": options,
        "notes": notes,
        "first": first,
    }


def _shown(value: Any) -> str:
    if isinstance(value, str | tuple):
        return shorten(value if isinstance(value, str) else " ".join(value))
    steps = [
        " ".join(f"{it:.4g}" for it in step.ravel()[:_STEPS_SHOWN]) for step in value[:_STEPS_SHOWN]
    ]
    return f"[{', '.join(steps + ['...'] * (len(value) > _STEPS_SHOWN))}]"
