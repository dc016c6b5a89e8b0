"""What a transducer is scored on: a task, a function or a file of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nerode.base import Context, InputError, names_code, stream
from nerode.core import Transducer, evenly_spaced
from nerode.data import (
    TRAINING_LENGTHS,
    Corpus,
    Pairs,
    ParallelTexts,
    Symbols,
    Transduction,
    names_transduction,
    resolve_transduction,
)
from nerode.training.datasets.dataset import DataSplit
from nerode.training.datasets.languages import EXAMPLES_PER_LENGTH, check_size
from nerode.training.datasets.pairs import has_multiword_targets, tokenized
from nerode.training.datasets.transductions import PROTOCOL_REACH
from nerode.training.evaluation.rounds import counts_to_draw
from nerode.training.model_data.reading import (
    encode_for,
    read_for,
)
from nerode.training.settings import EvaluateSettings
from nerode.training.sources import (
    TRAINING_FILE,
    is_training_file,
    lost_file_note,
    scored_data,
    training_file,
    training_task,
)

_MOST_LENGTHS = 100
_MAX_LENGTH = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PairSplit(DataSplit[Pairs]):
    """Pairs, and how to score a model on them.

    Attributes:
        examples: For a task, each run of as many pairs as there are lengths has one of each length.
        trained: The shortest and longest training input, where that is known.
        task: What gave the targets, or None if there are only these pairs.
        text: Whether to add BLEU and chrF.
        seed: What seeded the drawing, or None for a whole file.
    """

    trained: tuple[int, int] | None
    task: Transduction | None = None
    text: bool = False
    beam: int = 1
    seed: int | None = None

    @property
    def lengths(self) -> list[int]:
        """The lengths of the inputs, shortest first."""
        return sorted(set(map(len, self.examples.sources)))


def pair_split_for(model: Transducer, settings: EvaluateSettings, context: Context) -> PairSplit:
    """Reads or draws the pairs."""
    settings.refuse("a transducer", "labels")
    spec, trained, beam = (
        settings.test or settings.task,
        model.info.trained_lengths,
        settings.beam or 1,
    )
    notes: tuple[str, ...] = ()
    if spec is None:
        spec, notes = _recorded(model)
    if (data := scored_data(spec)) is None:
        vocabulary = model.vocabulary
        alphabet = [symbol for symbol in vocabulary.symbols if symbol != vocabulary.unknown]
        task = resolve_transduction(spec, alphabet)
        settings.refuse(f"the task {task.name}", "file_options")
        pairs, left_out = _drawn(model, task, trained, settings, context)
        notes += _memory_note(model, pairs)
        return PairSplit(
            task.name,
            pairs,
            notes,
            trained=trained,
            task=task,
            beam=beam,
            seed=settings.seed,
            left_out=left_out,
        )
    settings.refuse_length_for_file(model.info.max_length)
    name, pairs, read = _pairs(
        model, read_for(model, data, settings.file_options, context), context
    )
    is_training = is_training_file(model, data)
    notes += (TRAINING_FILE,) * is_training + read + _memory_note(model, pairs)
    text = has_multiword_targets(model.target, pairs.targets)
    whole = PairSplit(
        name, pairs, notes, trained=trained, text=text, beam=beam, is_training=is_training
    )
    if settings.examples is None or settings.examples >= len(pairs):
        return whole
    return _subsampled(whole, settings.examples, settings.seed)


def _recorded(model: Transducer) -> tuple[str | Path, tuple[str, ...]]:
    """Returns what the model was trained on, and a note that says so."""
    data = model.info.trained_on
    remedy = "Name a task such as reversal, a file of pairs, or a function."
    if not isinstance(data, str):
        raise InputError(f"The model does not record what it was trained on. {remedy}")
    if names_code(data):
        raise InputError(
            f"The model was trained on {data!r}, and code that a model's folder names is never "
            "run unasked. Name it yourself."
        )
    if names_transduction(training_task(model)):
        return data, (f"The task is {data}, which the model was trained on.",)
    if (path := training_file(model)) is None:
        raise InputError(f"{lost_file_note(model)} {remedy}")
    return path, ()


def _drawn(
    model: Transducer,
    task: Transduction,
    trained: tuple[int, int] | None,
    settings: EvaluateSettings,
    context: Context,
) -> tuple[Pairs, int]:
    """Returns the pairs that there was time to draw, and how many more were asked for."""
    if settings.max_length is not None and not 1 <= settings.max_length <= _MAX_LENGTH:
        raise InputError(f"For a transducer, --max-length is from 1 to {_MAX_LENGTH:,}. Change it.")
    reach = PROTOCOL_REACH if task.level else 2  # Wang trains up to 15, and tests up to 30.
    longest = settings.max_length or int(reach * max((trained or TRAINING_LENGTHS)[1], 2))
    longest = model.info.bounded(longest)
    lengths, count = _thinned(task.lengths(1, longest)), settings.examples or EXAMPLES_PER_LENGTH
    if not lengths:
        raise InputError(f"{task.name} has no inputs as short as {longest}. Raise --max-length.")
    blocks, symbols = [], 0
    for length in lengths:
        rng = context.rng("evaluation", length)
        first = task.sample(length, 1, rng)
        symbols += 2 * count * (length + len(first.targets[0]))  # As text, and then as ids.
        check_size(symbols, f"{count:,} pairs of {task.name} at each length up to {longest:,}")
        blocks.append((length, rng))
    sources: list[Symbols] = []
    targets: list[Symbols] = []
    for part in counts_to_draw(count, context):
        drawn = [task.draw(length, part, rng) for length, rng in blocks]
        pairs = task.pairs([source for row in zip(*drawn, strict=True) for source in row])
        sources += pairs.sources
        targets += pairs.targets
    return Pairs(sources, targets), count * len(lengths) - len(sources)


def _memory_note(model: Transducer, pairs: Pairs) -> tuple[str, ...]:
    needed = model.memory_needed(*pairs.longest)
    if (size := model.memory_size) is None or needed <= size:
        return ()
    return (
        f"The longest pairs need {needed:,} cells, and the model's stack or tape has {size:,}, "
        f"which alone can make it fail. In Python, `model.with_memory({needed})` enlarges it.",
    )


def _thinned(lengths: Sequence[int]) -> list[int]:
    """Of too many lengths, keeps the shortest and an even spread of the rest."""
    if len(lengths) <= _MOST_LENGTHS:
        return list(lengths)
    half = _MOST_LENGTHS // 2
    return [*lengths[:half], *evenly_spaced(lengths[half:], half)]


def _pairs(
    model: Transducer, corpus: Corpus, context: Context
) -> tuple[str, Pairs, tuple[str, ...]]:
    if not isinstance(corpus, ParallelTexts):
        raise InputError(
            f"{corpus.path}: a transducer is scored on inputs with their outputs, and this "
            f"file was read as {corpus.kind}. Give two columns, or a second file with --targets."
        )
    encode_for(model, corpus, context)  # Names the line of a bad symbol.
    notes = corpus.notes
    if model.target.tokenizer not in ("chars", "words"):
        notes += (f"Targets are compared as the tokenizer {model.target.tokenizer!r} cuts them.",)
    return str(corpus.path), tokenized(corpus, model.vocabulary, model.target), notes


def _subsampled(whole: PairSplit, count: int, seed: int) -> PairSplit:
    """Keeps `count` inputs, each with all of its targets."""
    distinct = list(dict.fromkeys(whole.examples.sources))
    kept = {distinct[row] for row in stream(seed, "subsample").permutation(len(distinct))[:count]}
    rows = [row for row, source in enumerate(whole.examples.sources) if source in kept]
    note = f"Scored {len(rows):,} of the {len(whole.examples):,} pairs, chosen at random."
    return replace(whole, examples=whole.examples.take(rows), seed=seed, notes=(*whole.notes, note))
