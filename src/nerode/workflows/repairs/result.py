"""What a repair did, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import torch
from pydantic import Field
from torch import Tensor

from nerode.automata import StoredDFA
from nerode.base import (
    MODEL_FOLDER,
    RESULT_FILE,
    ExitStatus,
    Format,
    InputError,
    Outcome,
    Status,
    write_atomically,
)
from nerode.core import Scorer
from nerode.models import (
    SETTINGS_FILE,
    find_state_dict,
    load,
    named_weights,
    network_of,
    read_checkpoint,
    trainable_copy,
    weights_file,
)
from nerode.search import Agreement, ErrorSearch
from nerode.verification import CERTIFICATE_FILE, Proof, ResultWithProof

WEIGHTS_FILE = "repaired.safetensors"
_MODULE_WEIGHTS = f"{MODEL_FOLDER}/model.safetensors"  # The name that `--weights FOLDER` finds.

_NOT_REPAIRED = Status.ERRORS_REMAIN, Status.INTERRUPTED


@dataclass(frozen=True, kw_only=True)
class Check(ErrorSearch):
    """One network against the language, by a search and a sample that the repair never saw.

    Attributes:
        shortest_error: The length of the shortest error found, or None.
        accuracy: On all of `by_length` together. None if there was no time to measure it.
        by_length: Right verdicts on fresh words, half of them members where the length allows.
        automaton: The one that the search extracted.
        proof: That the network is right on every string, which makes a search needless.
    """

    shortest_error: int | None
    accuracy: float | None
    by_length: tuple[Agreement, ...] = field(repr=False)
    automaton: StoredDFA = field(repr=False)
    proof: Proof | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Round:
    """Some fine-tuning, and the search after it. The first round is a search alone."""

    updates: int
    states: int
    errors_found: int
    shortest_error: int | None


@dataclass(frozen=True)
class Repair(ResultWithProof):
    """A fine-tuned copy of a network, and how it compares with the original.

    Attributes:
        model: The copy, ready for every analysis. Read from disk, it is None if it needs your code.
        status: What the last check found: `no_error_found`, `errors_remain`, `undecided` if it
            searched too little, or `interrupted`.
        against: The language.
        before: The original network.
        after: The copy, with the same seed and limits as `before`.
        rounds: The searches that the repair learned from.
        kept_round: The index of the round whose weights `model` has. At 0 they are unchanged.
        seconds: The time for the rounds and both checks.
        proved: Whether the copy is proved right on every string. Its status is `no_error_found`.
        proof: That proof.
        why_no_proof: Why the repair fell back on fine-tuning on errors, if it did.
        moved: The norm of the change in the weights, as a fraction of their original norm.
        rewritten: Whether units were overwritten to follow the automaton, as a last resort.
    """

    against: str
    before: Check
    after: Check
    rounds: tuple[Round, ...]
    kept_round: int
    seconds: float
    proved: bool = False
    proof: Proof | None = None
    why_no_proof: str | None = None
    moved: float | None = None
    rewritten: bool = False
    model: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False, compare=False)
    _source: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False, compare=False)

    _view = "nerode.workflows.repairs.view:report"
    _files = (
        RESULT_FILE,
        WEIGHTS_FILE,
        CERTIFICATE_FILE,
        f"{MODEL_FOLDER}/{SETTINGS_FILE}",
        _MODULE_WEIGHTS,
    )

    def updated(self, state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the original model's state dict with the repaired weights, under its own names.

        Raises:
            InputError: If a weight was reshaped or merged when the model was read, so that no
                single tensor of `state_dict` holds it.
        """
        if self._source is None:
            raise InputError("A repair that was read from disk lacks the original. Use `model`.")
        updated = dict(state_dict)
        original = _weights(self._source)
        for name, new in _weights(self.model).items():
            old = original[name]
            if torch.equal(old, new):
                continue
            keys = [key for key, values in state_dict.items() if _holds(values, old)]
            keys = [name] if name in keys else keys
            if len(keys) != 1:
                raise InputError(
                    f"{len(keys)} tensors of the state dict equal the original {name}, so the "
                    "repaired one has no single place there. Use the repaired model as it is."
                )
            updated[keys[0]] = new.to(state_dict[keys[0]], copy=True)
        return updated

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.repair", 1, cls)

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        result = super().parse(fields, file)
        needs_code = (file.parent / _MODULE_WEIGHTS).is_file()
        model = None if needs_code else load(file.parent / MODEL_FOLDER)
        return replace(result, model=model)

    def write_into(self, folder: Path) -> None:
        if self.model is None:
            raise InputError("This repair was read without its module's code. Copy its folder.")
        if network_of(self.model) is None:
            write_atomically(folder / _MODULE_WEIGHTS, weights_file(_weights(self.model)))
        else:
            self.model.write_into(folder / MODEL_FOLDER)
        super().write_into(folder)

    def export(self, folder: Path) -> None:
        """Adds the weights under the user's own names, if they came as a state dict."""
        self.write_into(folder)
        if (weights := self.repaired_checkpoint()) is not None:
            write_atomically(folder / WEIGHTS_FILE, weights)

    def repaired_checkpoint(self) -> bytes | None:
        """Returns the content of `repaired.safetensors`, unless there is nothing to call that."""
        path = self._source and self._source.info.path
        if not (path and self.kept_round) or self.status in _NOT_REPAIRED:
            return None
        if network_of(self.model) is None:
            return weights_file(_weights(self.model))
        try:
            tensors = self.updated(find_state_dict(read_checkpoint(Path(path))).tensors)
        except InputError:  # The report says that only `model` has the weights.
            return None
        return weights_file(tensors)

    def exit_status(self) -> ExitStatus:
        failing = {Status.ERRORS_REMAIN: ExitStatus.FAILED, Status.UNDECIDED: ExitStatus.UNDECIDED}
        return failing.get(self.status) or super().exit_status()

    def outcome(self) -> Outcome:
        checks = {"before": self.before, "after": self.after}
        metrics = {
            f"{name}_{when}": getattr(check, name)
            for when, check in checks.items()
            for name in ("shortest_error", "accuracy")
        }
        metrics |= {"proved": self.proved, "moved": self.moved}
        return self._outcome({"rounds_run": len(self.rounds), **metrics})


def _weights(model: Scorer) -> dict[str, Tensor]:
    return named_weights(trainable_copy(model, "repair"))


def _holds(values: Tensor, weights: Tensor) -> bool:
    return values.shape == weights.shape and torch.equal(values.to(weights), weights)
