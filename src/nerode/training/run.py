"""`nerode.train`: finds the data, runs the trainer with checkpoints, and scores the result."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nerode.base import (
    Context,
    InputError,
    LimitReached,
    Status,
    claim,
    deliver,
    ended,
    verb,
)
from nerode.core import Scorer
from nerode.data import resolve_language
from nerode.models import CELLS, as_model, usable_device, with_network
from nerode.training.checkpoint import Checkpoint
from nerode.training.datasets.resolve import dataset_for
from nerode.training.hyperparameters import given_hyperparameters
from nerode.training.result import Scores, Training, TrainingProgress
from nerode.training.settings import TRANSDUCER_ONLY_CELLS, TrainSettings
from nerode.training.sources import corpus_path
from nerode.training.tasks.new_network import NewNetworkTask
from nerode.training.tasks.seq2seq import Seq2SeqTask
from nerode.training.tasks.supervised import SupervisedTask
from nerode.training.trainer import Position, Trainer
from nerode.verification import FormalClaim, Proof, find_proof, tune_to_proof, why_unprovable

CHECKPOINT_SECONDS = 5.0
# Writing a large network's checkpoints may take this fraction of the time.
_CHECKPOINT_SHARE = 0.02
# Under a time limit, the rest is kept for scoring the model.
_TRAINING_SHARE = 0.9
_GRACE_SECONDS = 2.0  # After Ctrl-C, to score the best weights so far.
_GOOD_ENOUGH = 0.95


@verb(TrainSettings, positional=["task"], without=["min_accuracy"], events=True)
def train(
    settings: TrainSettings,
    context: Context,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Training:
    """Trains a network on a language, a transduction or a corpus.

    In Python, `task` may also be an automaton, a predicate, a function that returns a string, or
    data: a list of inputs or of pairs, `(X, y)`, a data frame or a torch `Dataset`. `dev` and
    `test` may be data too, and a tokenizer may be a function.

    Args:
        out: A folder for the model and `result.json`. It holds a checkpoint meanwhile, from
            which the same call resumes.
        overwrite: Whether an earlier run's model or checkpoint in `out` may be replaced.
        progress: Called before each update.

    Returns:
        The model, its scores and why training stopped. After Ctrl-C or the time limit, the best
        model so far.

    Raises:
        InputError: If the data cannot be read, an option does not suit them, or `out` is taken.
    """
    if out is None:
        return _train(settings, context, announce=context.folder is not None)
    kind = Training.format().name
    with claim(Path(out), [kind], Training._files, overwrite=overwrite) as output:
        context.folder, context.overwrite = output.folder, overwrite
        result: Training = ended(_train(settings, context, announce=False), [], settings, context)
        deliver(result, output)
        return result


def _train(settings: TrainSettings, context: Context, *, announce: bool) -> Training:
    device, dataset = usable_device(settings.device), dataset_for(settings, context)
    build = Seq2SeqTask if dataset.kind == "transducer" else SupervisedTask
    task: NewNetworkTask[Any] = build(dataset, given_hyperparameters(settings), device)
    notes, trainer, checkpoint = task.dataset.notes, Trainer(task, task.settings), None
    claimed = _claim(settings, task) if settings.provable else None
    if context.folder is not None:
        identity = {"data": task.fingerprint(), **asdict(task.settings)}
        checkpoint = Checkpoint(context.folder, identity)
        if checkpoint.resume(trainer, overwrite=context.overwrite):
            at = trainer.position
            notes += (f"Resumed after {at.epochs:,} epochs and {at.updates:,} more updates.",)
    if announce:
        resuming = f"Training. If it is stopped, repeat the command with --out {context.folder}."
        for line in (*notes, resuming):
            context.progress(line)

    status = _run(trainer, task, checkpoint, notes, context)
    position = trainer.position
    trainer.keep_best()
    model = task.model(_caveats(status, position))
    proof = None
    if claimed is not None and position.status not in (None, Status.DIVERGED):
        model, proof = _proved(model, claimed, context.child(share=_TRAINING_SHARE))
        status = Status.INTERRUPTED if context.interrupted else status
    scoring = context.child(grace=_GRACE_SECONDS)
    test = None if status is Status.INTERRUPTED else dataset.test
    with scoring.up_to(0.5 if test else 1):
        dev = task.score(model, dataset.dev, scoring)
    scores = {"validation": dev, "test": task.score(model, test, scoring) if test else None}
    cut = {role: it for role, it in scores.items() if it and it.unchecked}
    if cut and position.status not in (None, Status.DIVERGED):  # Resuming scores them again.
        status = context.stopped_by or Status.TIME_LIMIT
    return Training(
        status=status,
        unchecked=tuple(f"{it.unchecked[0]} of the {role} set" for role, it in cut.items()),
        remedy=None if proof else _remedy(status, position, task, dev, context.folder),
        proved=None if claimed is None else proof is not None,
        proof=proof,
        data=dataset.name,
        task=dataset.kind,
        examples=len(dataset.train),
        parameters=sum(values.numel() for values in task.network.parameters()),
        best_epoch=position.best_epoch,
        curve=tuple(position.curve),
        dev=dev,
        test=scores["test"],
        seconds=position.seconds,
        notes=notes,
        settings=task.settings,
        min_accuracy=settings.min_accuracy,
        model=model,
    )


def _claim(settings: TrainSettings, task: NewNetworkTask[Any]) -> FormalClaim:
    """Returns what `provable` asks for, and refuses before any training what cannot be proved."""
    dfa, vocabulary = None, task.dataset.vocabulary
    if task.dataset.kind == "acceptor" and vocabulary and not corpus_path(settings.task):
        dfa = resolve_language(settings.task, vocabulary.symbols).dfa
    if dfa is None:
        raise InputError(
            "--provable needs a regular language: a name such as tomita3, an automaton file or "
            "re:PATTERN. Leave it out."
        )
    if reason := why_unprovable(model := as_model(task.network, vocabulary)):
        raise InputError(f"--provable does not suit this network. {reason} Try --cell gru alone.")
    return FormalClaim.about(model, dfa)


def _proved(model: Scorer, claimed: FormalClaim, context: Context) -> tuple[Any, Proof | None]:
    context.progress("Fine-tuning toward a proof")
    if isinstance(proof := find_proof(model, claimed, context), Proof):
        return model, proof
    tuned = tune_to_proof(model, claimed, context)
    return (with_network(model, tuned.network), tuned.proof) if tuned else (model, None)


def _run(
    trainer: Trainer,
    task: NewNetworkTask[Any],
    checkpoint: Checkpoint | None,
    notes: tuple[str, ...],
    context: Context,
) -> Status:
    """Runs the trainer to its end or to a limit, and says which."""
    due, at = -math.inf, trainer.position

    def save_and_report() -> None:
        nonlocal due
        if checkpoint is not None and (began := context.elapsed) >= due:
            checkpoint.save(trainer)
            due = began + max(CHECKPOINT_SECONDS, (context.elapsed - began) / _CHECKPOINT_SHARE)
        last, epochs = at.curve[-1] if at.curve else None, task.settings.epochs
        context.progress(
            TrainingProgress(at.epochs + 1, epochs, at.updates, task.updates, last, notes)
        )

    trainer.before_update = save_and_report
    task.network.train()
    try:
        with context.up_to(_TRAINING_SHARE):
            trainer.run(context)
        status = at.status
    except LimitReached as reached:
        status = reached.limit
    if checkpoint is not None:
        checkpoint.save(trainer)
    assert status is not None
    return status


def _caveats(status: Status, position: Position) -> list[str]:
    """Returns the warning that stays with the model, for every command that opens it."""
    best = position.best_epoch
    if status is Status.DIVERGED:
        kept = f"those of epoch {best}, from before that" if best else "untrained"
        return [f"This model's training diverged, and its weights are {kept}."]
    if position.status is None:
        return [f"This model's training was stopped early, in epoch {position.epochs + 1:,}."]
    return []


def _remedy(
    status: Status, position: Position, task: NewNetworkTask[Any], dev: Scores, out: Path | None
) -> str | None:
    settings, kind = task.settings, task.dataset.kind
    if status in (Status.INTERRUPTED, Status.TIME_LIMIT):
        if out is None:
            return "No checkpoint was kept. Pass out=FOLDER to be able to resume."
        return f"The run is saved. To resume it, repeat the command with --out {out}."
    if status is Status.DIVERGED:
        ungated = settings.cell in CELLS and not CELLS[settings.cell].gated
        gated = ", or with a gated cell" * ungated
        return f"Train again with a --learning-rate well below {settings.learning_rate:g}{gated}."
    if status is Status.CONVERGED or dev.accuracy == 1:
        return None
    if status is Status.EPOCH_LIMIT and position.best_epoch == settings.epochs:
        return "The last epoch was the best, so more may help: raise --epochs."
    if kind == "transducer" and task.by_accuracy and (dev.accuracy or 0) < _GOOD_ENOUGH:
        lacks_attention = settings.cell not in TRANSDUCER_ONLY_CELLS and not settings.attention
        return (
            f"Many validation outputs are wrong. Try {'--attention, ' * lacks_attention}more "
            "--hidden units, more examples, more --epochs, or another --cell or --seed."
        )
    if kind == "acceptor":
        return (
            "The network still gets validation strings wrong. Try more --hidden units, more "
            "examples, more --patience, or another --cell or --seed."
        )
    return None
