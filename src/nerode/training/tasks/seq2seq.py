"""Training a network that turns one string into another, with teacher forcing."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from nerode.base import Bools, Context, Indices, stream
from nerode.core import full_precision, steps_per_batch
from nerode.data import Pairs
from nerode.models import (
    TransducerModel,
    as_transducer,
    build_network,
    cross_entropy,
)
from nerode.training.datasets.dataset import DataSplit, PairDataset
from nerode.training.datasets.pairs import EncodedPairs, has_multiword_targets
from nerode.training.evaluation.result import TransductionScores
from nerode.training.evaluation.transducers.pair_split import PairSplit
from nerode.training.evaluation.transducers.scores import score_pairs
from nerode.training.settings import TRANSDUCER_ONLY_CELLS
from nerode.training.tasks.new_network import (
    CONVERGED_LOSS,
    NewNetworkTask,
    check_memory,
    refuse_too_large,
)
from nerode.training.tasks.seq2seq_defaults import architecture_for, with_defaults
from nerode.training.trainer import Epoch

# Wang (2023) also stops where training and validation accuracy reach these.
_WANG_TRAIN, _WANG_DEV = 0.9999, 0.995


class Seq2SeqTask(NewNetworkTask[Indices | np.random.Generator]):
    """Uses the hyperparameters `given`, and defaults for the rest.

    A batch is rows of the training pairs, or else the generator from which to draw new ones.
    """

    def __init__(self, dataset: PairDataset, given: dict[str, Any], device: torch.device) -> None:
        self._train = train = dataset.train
        settings, outputs = with_defaults(given, train), len(train.target.symbols) + 1
        super().__init__(dataset, settings, outputs, train.sources.lengths, device)
        architecture = architecture_for(train, settings)
        with torch.device("meta"):
            refuse_too_large(build_network(architecture))
        self._refuse_long_pairs()
        self.network = build_network(architecture, seed=settings.seed)
        if train.is_prose and settings.recipe is None and architecture.has_cells:
            _enlarge_embeddings(self.network)
            _start_at_frequencies(self.network, train)
        self.network.to(device)
        self._dev = EncodedPairs.of(dataset.dev.examples, train.source, train.target)
        self._variants = dataset.dev.examples.variants()
        symbols = len(self._dev.targets.values) + len(self._dev)
        self._least_loss = _entropy(dataset.dev.examples, self._variants) / symbols
        self._enlarges = architecture.has_memory and "memory_size" not in given
        self.updates, self.by_accuracy = len(self.batches(0)), not train.is_prose

    def batches(self, epoch: int) -> Sequence[Indices | np.random.Generator]:
        train, size = self._train, self.settings.batch_size
        rng = stream(self.settings.seed, "training batches", epoch)
        if train.fresh is not None:
            return rng.spawn(max(round(len(train) / size), 1))
        if self.settings.recipe == "wang":
            return train.batches_by_length(size)
        return train.shuffled_batches(size, rng)

    def backward(self, batch: Indices | np.random.Generator) -> float:
        pairs = self._train
        if isinstance(batch, np.random.Generator):
            assert pairs.fresh is not None
            drawn = pairs.fresh(self.settings.batch_size, batch)
            pairs, batch = EncodedPairs.of(drawn, pairs.source, pairs.target), np.arange(len(drawn))
        loss = cross_entropy(*self.network(*pairs.batch(batch, self.device)))
        loss.backward()
        return loss.item()

    def validate(self, context: Context) -> tuple[float, float]:
        loss, right = self._teacher_forced(self._dev, context.check)
        for rows in self._variants:
            right[rows] = right[rows].any()
        return loss, float(right.mean())

    def is_learned(self, epoch: Epoch) -> bool:
        accuracy = epoch.dev_accuracy or 0
        if self.settings.recipe == "deletang":
            return False  # Longer inputs go on improving after the trained ones are learned.
        if self.settings.recipe != "wang":
            return accuracy == 1 and epoch.dev_loss - self._least_loss < CONVERGED_LOSS
        nearly = _WANG_DEV <= accuracy < 1
        fits = nearly and float(self._teacher_forced(self._train)[1].mean()) >= _WANG_TRAIN
        return accuracy == 1 or fits

    def fingerprint(self) -> list[Any]:
        sides = (side for it in (self._train, self._dev) for side in (it.sources, it.targets))
        blanks = self._train.blanks
        waits = [blanks.computation] if blanks and blanks.computation else []
        return [*(side.fingerprint() for side in sides), self.outputs, *waits]

    def model(self, assumptions: list[str]) -> TransducerModel:
        train, record = self._train, self.record()
        model = as_transducer(
            self.network, train.source, train.target, assumptions=assumptions, training=record
        )
        if not self._enlarges:
            return model
        held = [it.examples for it in (self.dataset.dev, self.dataset.test) if it]
        size = max(model.memory_needed(*pairs.longest) for pairs in held)
        return model.with_memory(max(size, self.settings.memory_size))

    def score(
        self, model: TransducerModel, split: DataSplit[Pairs], context: Context
    ) -> TransductionScores:
        from_file = self.dataset.file_options is not None
        text = from_file and has_multiword_targets(model.target, split.examples.targets)
        pairs = PairSplit(**vars(split), trained=self.lengths, text=text)
        return score_pairs(model, pairs, context, announce=False).scores

    @torch.no_grad()
    def _teacher_forced(
        self, pairs: EncodedPairs, check: Callable[[], None] = lambda: None
    ) -> tuple[float, Bools]:
        """Returns the loss per symbol, and which targets would be written exactly.

        Greedy decoding is right exactly where every step is right given the true symbols before
        it, so one pass tells both.
        """
        loss, symbols, right = 0.0, 0, pairs.writable.copy()
        with full_precision(self.device):
            # A step has a state in both the encoder and the decoder, and half of them have logits.
            step_bytes = max(8 * self.settings.hidden, 2 * self.outputs)
            for rows in pairs.sorted_batches(steps_per_batch(step_bytes)):
                check()
                batch = pairs.batch(rows, self.device)
                logits, labels = self.network(*batch)
                loss += functional.cross_entropy(logits, labels, reduction="sum").item()
                owners = torch.repeat_interleave(self.network.scored(batch.target_lengths))
                wrong = owners[(logits.argmax(1) != labels).cpu()]
                right[rows[wrong.numpy()]] = False
                symbols += len(labels)
        return loss / symbols, right

    def _refuse_long_pairs(self) -> None:
        """Training keeps a vector for each step, and with attention for each pair of positions."""
        settings, train = self.settings, self._train
        source, target = train.sources.lengths + 2, train.targets.lengths + 1
        attends = settings.attention or settings.cell in TRANSDUCER_ONLY_CELLS
        vectors = source * target if attends else 8 * (source + target)
        row = int(vectors.argmax())
        needed = 4 * int(vectors[row]) * settings.hidden * min(settings.batch_size, len(train))
        subject = (
            f"{self.dataset.name}: a batch with its input of {source[row] - 2:,} symbols and "
            f"output of {target[row] - 1:,}"
        )
        check_memory(needed, subject, "Use shorter pairs, or lower --batch-size or --hidden.")


def _entropy(pairs: Pairs, variants: list[list[int]]) -> float:
    """Returns the summed loss that no model avoids where an input has several targets."""
    counts = (Counter(tuple(pairs.targets[row]) for row in rows) for rows in variants)
    return sum(n * math.log(each.total() / n) for each in counts for n in each.values())


@torch.no_grad()
def _enlarge_embeddings(network: nn.Module) -> None:
    """Gives them unit scale. Xavier's shrinks as a vocabulary grows, and learning then stalls."""
    for module in network.modules():
        if isinstance(module, nn.Embedding):
            module.weight.div_(module.weight.square().mean().sqrt())


@torch.no_grad()
def _start_at_frequencies(network: Any, train: EncodedPairs) -> None:
    """Lets the output layer's bias say how common each word is, and enlarges its weights.

    Otherwise the decoder learns the frequencies through its state, and is slow to use its input.
    """
    output, classes = network.output, network.classes
    counts = np.bincount(train.targets.values, minlength=len(classes) - 1)
    counts = np.append(counts, len(train)) + 1
    output.bias.fill_(-math.log(counts.sum()))
    output.bias[classes] += torch.from_numpy(np.log(counts)).to(output.bias)
    output.weight.mul_(1.5 / output.weight.square().sum(1).mean().sqrt())
