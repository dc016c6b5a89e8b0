"""The defaults for a transducer, and the published recipes."""

import math
from typing import Any

import numpy as np
from pydantic import ValidationError

from nerode.base import InputError, explained
from nerode.models import CELLS, TokenRows, TransducerArchitecture, memory_for
from nerode.training.datasets.pairs import EncodedPairs
from nerode.training.hyperparameters import Hyperparameters, default_stopping
from nerode.training.settings import TRANSDUCER_ONLY_CELLS

_RECIPES: dict[str, dict[str, Any]] = {
    "wang": {
        "hidden": 512,
        "embedding": 128,
        "learning_rate": 5e-4,
        "weight_decay": 1e-5,
        "epochs": 500,
        "check_every": 10,
        "patience": None,
    },
    "deletang": {
        "hidden": 256,
        "embedding": 0,
        "learning_rate": 1e-3,
        "batch_size": 128,
        "epochs": 100,
        "patience": None,
    },
}
_WANG_BATCH = 1000
# A network soon memorizes fewer pairs than this.
_FEW_PAIRS = 2000
# By default a run writes about this many symbols at most, whatever the size of the data.
_STEPS_WRITTEN = 8_000_000
_UPDATES_WAITED = 1000


def with_defaults(given: dict[str, Any], train: EncodedPairs) -> Hyperparameters:
    """Fills what the user left open from the recipe, or with defaults for these pairs."""
    _refuse_conflicts(given, train)
    recipe = given.get("recipe", "")
    fields = dict(_RECIPES.get(recipe) or _defaults(given, train))
    if given["cell"] == "transformer" and recipe == "deletang":
        fields |= {"hidden": 64, "layers": 5, "dropout": 0.1}
    if recipe == "wang":
        fields["batch_size"] = min(int(np.bincount(train.sources.lengths).max()), _WANG_BATCH)
    fields |= given
    if _uses(fields["cell"], "memory_size"):
        source, target = (int(side.lengths.max()) for side in (train.sources, train.targets))
        fields.setdefault("memory_size", memory_for(fields["cell"], source, target, train.blanks))
    updates = math.ceil(len(train) / fields["batch_size"])
    cost = (len(train.targets.values) + len(train)) * (1 + len(train.target.symbols) // 1000)
    stopping = default_stopping(updates, _UPDATES_WAITED, _STEPS_WRITTEN // cost)
    return Hyperparameters(**stopping | fields)


def architecture_for(train: EncodedPairs, settings: Hyperparameters) -> TransducerArchitecture:
    """Describes the network that these settings ask for."""
    shared = {"hidden", "layers", "attention", "bidirectional", "dropout", "memory_size"}
    shared |= {"window"} if _uses(settings.cell, "window") else set()
    fields = {name: it for name, it in vars(settings).items() if name in shared} | {
        "cell": "convolutional" if settings.cell == "cnn" else settings.cell,
        "source": TokenRows(symbols=len(train.source.symbols)),
        "target": TokenRows(symbols=len(train.target.symbols)),
        "embedding_size": settings.embedding or settings.hidden,
        "blanks": train.blanks,
        "options": settings.cell_options or {},
    }
    try:
        return TransducerArchitecture.model_validate(fields)
    except ValidationError as error:
        cause = explained(error, TransducerArchitecture).removesuffix(".")
        raise InputError(f"This network cannot be built: {cause}. Change the options.") from None


def _uses(cell: str, setting: str) -> bool:
    return cell in CELLS and setting in CELLS[cell].uses


def _defaults(given: dict[str, Any], train: EncodedPairs) -> dict[str, Any]:
    recurrent = given["cell"] not in TRANSDUCER_ONLY_CELLS
    # Without attention, the whole input must fit in one state.
    hidden = 128 if recurrent and not given.get("attention") else 64
    fields: dict[str, Any] = {"hidden": hidden, "embedding": 32, "learning_rate": 0.005}
    fields |= {"batch_size": 64, "average": 1.0}
    if len(train) < _FEW_PAIRS and train.fresh is None:
        fields |= {"batch_size": 32, "dropout": 0.1}
    if train.is_prose:
        fields |= {"hidden": 128, "embedding": 128, "dropout": 0.1, "learning_rate": 0.003}
        fields["average"] = 0.1
    if train.blanks:
        fields |= {"hidden": 64, "embedding": 0, "epochs": 20}
    if not recurrent:
        fields |= {"layers": 2, "learning_rate": 0.002}
        fields["embedding"] = 0 if train.blanks else given.get("hidden", fields["hidden"])
    elif not CELLS[given["cell"]].gated:
        fields["learning_rate"] = 0.002
    return fields


def _refuse_conflicts(given: dict[str, Any], train: EncodedPairs) -> None:
    if train.blanks and given.get("attention"):
        raise InputError(
            "--recipe deletang reads the output at blanks, with no decoder that could attend. "
            "Leave out the recipe or --attention."
        )
    if train.blanks and given.get("embedding"):
        raise InputError("A network that writes at blanks has no embedding. Leave out --embedding.")
    if not train.blanks and given.get("embedding") == 0:
        raise InputError("An encoder-decoder has no one-hot input. Give an --embedding above 0.")
