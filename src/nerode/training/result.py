"""What training returns, and what it reports on the way."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from nerode.base import (
    RESULT_FILE,
    Curve,
    ExitStatus,
    Format,
    Outcome,
    Status,
    Value,
    remove_drafts,
)
from nerode.models import SETTINGS_FILE, WEIGHTS_FILE, load
from nerode.training.checkpoint import CHECKPOINT_FILE
from nerode.training.evaluation.result import Evaluation, TransductionScores
from nerode.training.hyperparameters import Hyperparameters
from nerode.training.settings import TrainedKind
from nerode.training.trainer import Epoch
from nerode.verification import CERTIFICATE_FILE, Proof, ResultWithProof

Scores = Evaluation | TransductionScores


@dataclass(frozen=True)
class TrainingProgress:
    """Where a run stands.

    Attributes:
        epoch: The current one, from 1 to at most `epochs`.
        updates_done: In this epoch, out of `updates`.
        last: The latest validated epoch, if any.
        notes: How the data were read or drawn.
    """

    epoch: int
    epochs: int
    updates_done: int
    updates: int
    last: Epoch | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        line = f"epoch {self.epoch}/{self.epochs} at {self.updates_done / self.updates:.0%}"
        if (last := self.last) is None:
            return line
        line += f", validation loss {last.dev_loss:.4g}"
        return line if last.dev_accuracy is None else f"{line}, accuracy {last.dev_accuracy:.2%}"


@dataclass(frozen=True)
class Training(ResultWithProof):
    """A trained model, and how its training went.

    Attributes:
        model: The weights of the best epoch, ready for `nerode.extract` and every other analysis.
        status: `converged`, `early_stopped`, `epoch_limit` or `diverged`; or `time_limit` or
            `interrupted`, after which the run can resume.
        data: The language or file.
        task: What the model was trained as.
        examples: How many inputs it was trained on.
        parameters: How many weights it has.
        best_epoch: The epoch whose weights were kept, or 0 if none was validated.
        curve: The losses after each epoch that was validated.
        dev: The score on the validation set, which chose that epoch.
        test: The score on the test set, which chose nothing. None if there is no such set, or
            after Ctrl-C.
        seconds: The time that the epochs took, without reading the data.
        settings: The hyperparameters, with the defaults filled in.
        min_accuracy: The validation accuracy at which a study counts the run as converged.
        proved: With `provable`, whether the model is proved right on every string.
        proof: That proof.
    """

    data: str
    task: TrainedKind
    examples: int
    parameters: int
    best_epoch: int
    curve: tuple[Epoch, ...] = field(repr=False)
    dev: Scores = field(repr=False)
    test: Scores | None = field(repr=False)
    seconds: float
    settings: Hyperparameters = field(repr=False, kw_only=True)
    min_accuracy: float | None = field(default=None, repr=False)
    proved: bool | None = None
    proof: Proof | None = field(default=None, repr=False)
    model: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False, compare=False)

    _view: ClassVar[str] = "nerode.training.view.training:report"
    _files: ClassVar[tuple[str, ...]] = (RESULT_FILE, SETTINGS_FILE, WEIGHTS_FILE, CERTIFICATE_FILE)

    @property
    def epochs(self) -> int:
        """The last epoch that was validated, or 0."""
        return self.curve[-1].epoch if self.curve else 0

    @classmethod
    def format(cls) -> Format[Self]:
        return Format("nerode.training", 1, cls)

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        return replace(super().parse(fields, file), model=load(file.parent))

    def write_into(self, folder: Path) -> None:
        self.model.write_into(folder)
        super().write_into(folder)

    def resumable(self) -> bool:
        return self.status in (Status.INTERRUPTED, Status.TIME_LIMIT)

    def clean_up(self, folder: Path) -> None:
        if not self.resumable():
            remove_drafts(folder, CHECKPOINT_FILE)
            (folder / CHECKPOINT_FILE).unlink(missing_ok=True)

    def exit_status(self) -> ExitStatus:
        unproved = self.proved is False and self.status is not Status.INTERRUPTED
        return (
            ExitStatus.FAILED
            if self.status is Status.DIVERGED or unproved
            else super().exit_status()
        )

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {
            "epochs_run": self.epochs,
            "parameters": self.parameters,
        }
        for role, scores in ("dev", self.dev), ("test", self.test):
            metrics |= {f"{role}_{k}": it for k, it in scores.metrics().items()} if scores else {}
        curve = Curve("epoch", [it.epoch for it in self.curve], [it.dev_loss for it in self.curve])
        accuracy = self.dev.accuracy or 0
        converged = self.status in (Status.CONVERGED, Status.EARLY_STOPPED) or accuracy == 1
        if self.min_accuracy is not None:
            converged = accuracy >= self.min_accuracy
        return self._outcome(metrics, {"dev_loss": curve}, converged=converged)
