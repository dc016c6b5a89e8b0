"""One run from a problem to its result, with checkpoints on the way."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from nerode.models._network_model import as_model
from nerode.storage._limits import Budget, LimitReached
from nerode.storage._version import software_versions
from nerode.training._checkpoint import RunFolder
from nerode.training._problem import Problem, Split
from nerode.training._results import Evaluation, Progress, Status, Training
from nerode.training._scaling import Scaling, is_badly_scaled
from nerode.training._scores import judge_network
from nerode.training._settings import Settings, settle
from nerode.training._start import new_network
from nerode.training._summary import summarise
from nerode.training._trainer import Position, Trainer

CHECKPOINT_SECONDS = 5.0
# Writing a large network's checkpoints may take this share of the time.
_CHECKPOINT_SHARE = 0.02
_UNGATED = ("rnn_tanh", "rnn_relu", "stack", "tape")


def run(
    problem: Problem,
    given: dict[str, Any],
    source: dict[str, Any],
    out: Path | None,
    overwrite: bool,
    device: torch.device,
    progress: Callable[[Progress], None] | None,
) -> Training:
    """Trains with the settings `given` and defaults for the rest. The model records `source`."""
    notes, vocabulary = problem.notes, problem.vocabulary
    if "embedding" not in given and is_badly_scaled(problem.train):
        given = given | {"embedding": max(problem.train.inputs.shape[1], 8)}
        notes += ("The inputs are far from unit scale, so a linear layer rescales them.",)
    settings = settle(given, problem)
    network = new_network(problem, settings).to(device)
    scaling = Scaling(problem.train, network)
    unknown = vocabulary.ids[vocabulary.unknown] if vocabulary and vocabulary.unknown else None
    scaled = scaling.apply(problem.train), scaling.apply(problem.dev.examples)
    trainer = Trainer(network, *scaled, settings, unknown)

    folder = None if out is None else RunFolder(out, _identity(problem, settings))
    if folder is not None and folder.resume(trainer, overwrite=overwrite):
        at = trainer.position
        notes += (f"Resumed after {len(at.curve):,} epochs and {at.updates:,} more updates.",)

    def report() -> None:
        if progress is not None:
            at = trainer.position
            last, epoch = at.curve[-1] if at.curve else None, len(at.curve) + 1
            progress(Progress(epoch, settings.epochs, at.updates, trainer.updates, last, notes))

    _drive(trainer, folder, report)
    position = trainer.position
    status = position.status or Status.INTERRUPTED
    trainer.keep_best()
    scaling.fold_into(network)
    lengths = int(problem.train.lengths.min()), int(problem.train.lengths.max())
    record = {"data": problem.name, "lengths": list(lengths), **settings.model_dump(), **source}
    record["targets_per"] = problem.train.per
    model = as_model(
        network,
        vocabulary,
        assumptions=[_divergence(position)] if status is Status.DIVERGED else [],
        task=problem.kind,
        labels=problem.labels,
        training=record,
    )

    def score(split: Split) -> Evaluation:
        outcomes = judge_network(model.network, split.examples)
        return summarise(outcomes, split, problem.kind, vocabulary, problem.labels, lengths)

    dev = score(problem.dev)
    result = Training(
        status=status,
        remedy=_remedy(status, position, settings, dev, out),
        data=problem.name,
        task=problem.kind,
        examples=len(problem.train),
        parameters=sum(values.numel() for values in network.parameters()),
        best_epoch=position.best_epoch,
        curve=tuple(position.curve),
        dev=dev,
        test=score(problem.test) if problem.test and position.status else None,
        seconds=position.seconds,
        notes=notes,
        settings=settings,
        versions=software_versions(),
        model=model,
    )
    if folder is not None and position.status:
        folder.finish(result)
    return result


def _identity(problem: Problem, settings: Settings) -> dict[str, Any]:
    data = [problem.train.fingerprint(), problem.dev.examples.fingerprint(), problem.outputs]
    return {"data": data, **settings.model_dump()}


def _drive(trainer: Trainer, folder: RunFolder | None, report: Callable[[], None]) -> None:
    """Runs the trainer to its end, or to the first pause after Ctrl-C."""
    budget, due = Budget(math.inf), -math.inf
    with budget.catching_interrupts():
        try:
            for _ in trainer.run():
                if folder is not None and (began := time.perf_counter()) >= due:
                    folder.save(trainer)
                    took = time.perf_counter() - began
                    due = began + max(CHECKPOINT_SECONDS, took / _CHECKPOINT_SHARE)
                report()
                budget.check()
        except LimitReached:
            pass
        if folder is not None:
            folder.save(trainer)


def _divergence(position: Position) -> str:
    """The warning that stays with the model, for every command that opens it."""
    best = position.best_epoch
    kept = f"those of epoch {best}, from before that" if best else "untrained"
    return f"This model's training diverged, and its weights are {kept}."


def _remedy(
    status: Status, position: Position, settings: Settings, dev: Evaluation, out: Path | None
) -> str | None:
    if status is Status.INTERRUPTED:
        if out is None:
            return "Nothing was saved. Pass out=FOLDER to be able to resume."
        return f"The run is saved. To resume it, repeat the command with --out {out}."
    if status is Status.DIVERGED:
        gated = ", or with a gated cell" * (settings.cell in _UNGATED)
        return f"Train again with a --learning-rate well below {settings.learning_rate:g}{gated}."
    if status is Status.CONVERGED or dev.accuracy == 1:
        return None
    if status is Status.EPOCH_LIMIT and position.best_epoch == settings.epochs:
        return "The last epoch was the best, so more may help: raise --epochs."
    if dev.task == "acceptor":
        return (
            "The network still gets validation strings wrong. Try more --hidden units, more "
            "examples, more --patience, or another --cell or --seed."
        )
    return None
