"""Running a model over a corpus, and storing one row of activations for each word."""

import hashlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

import numpy as np
import torch

from nerode.base import Context, Indices, InputError, did_you_mean
from nerode.core import (
    REVERSE,
    Layout,
    Scorer,
    Traceable,
    Transducer,
    batches,
    check_reads_inputs,
    checked_model,
    require,
    site_parts,
    steps_between_checks,
)
from nerode.models import digest
from nerode.neurons.corpus.sentences import Data, Sentences, first_rows, read_sentences
from nerode.neurons.recording.align import WordSteps, align
from nerode.neurons.recording.store import (
    Activations,
    Rows,
    Store,
    older_key,
    sentence_blocks,
    spot_checks,
    stored,
)
from nerode.neurons.settings import Pool, listed_names

Sites = str | Sequence[str] | None

VALUES_PER_BLOCK = 2**24
_VALUES_PER_SENTENCE = 2**29
_FEWEST_ROWS = 1000  # In a block. Limits are checked between blocks.
# A stream is run in stretches side by side, each after a lead-in from the one before it.
# Unlike a model's own windows, they can be run from any line without those before it.
_STRETCH = 2048


@dataclass(frozen=True)
class _Progress:
    """A progress event: the fraction of the corpus that has been recorded."""

    fraction: float

    def __str__(self) -> str:
        return f"Recorded {self.fraction:.0%} of the data"


def collect(
    model: Scorer,
    data: Data | Sentences,
    *,
    sites: Sites = None,
    pool: Pool = "last",
    store: Store = None,
    progress: Callable[[float], None] | None = None,
) -> Activations:
    """Records a model's activations at each word of a corpus.

    They stream to a store on disk. The next call with the same weights, words and settings opens
    that store, and finishes it if it was cut short.

    Args:
        model: A `Traceable` model. It is left unchanged.
        data: A file, a list of texts or of lists of words, or what `read_sentences` returned.
        sites: Names such as `layer0.h`; a kind, such as `h`, `c` or `gates`, for every layer; a
            layer; a pattern with `*`; or `all`. By default, each layer's output.
        pool: Which step stands for a word of several characters or pieces: the `last` that each
            direction reads, the `first`, or their `mean`.
        store: The folder to keep stores in. By default NERODE_STORE, or one in the user's cache.
        progress: Called now and then with the fraction that is done.

    Raises:
        InputError: If the model is a black box, or cannot read a sentence.
    """
    tell = progress or (lambda fraction: None)
    context = Context(progress=lambda event: tell(event.fraction))
    return collect_within(model, data, sites, pool, store, context)


def collect_within(
    model: Scorer, data: Data | Sentences, sites: Sites, pool: Pool, store: Store, context: Context
) -> Activations:
    """As `collect`. At a limit it returns the sentences so far, and at least one block of them."""
    traceable = traced(model.encoder if isinstance(model, Transducer) else model)
    if pool not in get_args(Pool):
        raise InputError(f"--pool is {pool!r}. Use last, first or mean.")
    widths = chosen_sites(traceable, sites)
    sentences = read_sentences(data, model)
    alignment = align(model, sentences)
    _refuse_oversized(traceable, alignment, sentences)

    def rows_of(block: range) -> Rows:
        if alignment.stream is not None:
            return _stream_rows(traceable, alignment.stream, sentences, block, widths)
        return _rows(traceable, alignment, sentences, block, widths, pool)

    def blocks(start: int) -> Iterator[Rows]:
        most = max(_FEWEST_ROWS, steps_between_checks(traceable))
        most = min(most, VALUES_PER_BLOCK // sum(widths.values()))
        for block in sentence_blocks(sentences, start, most, context):
            context.progress(_Progress(sentences.offsets[block.start] / sentences.tokens))
            yield rows_of(block)

    # First, so that whatever the model caches when it runs is there for every digest.
    spots = spot_checks(sentences)
    if alignment.stream is None:
        fresh = {index: rows_of(range(index, index + 1)) for index in spots}
    else:  # Each has a long lead-in, so they go in one batch.
        rows = _stream_rows(traceable, alignment.stream, sentences, spots, widths)
        ends = sentences.row_numbers.lengths[spots].cumsum()
        fresh = dict(zip(spots, np.split(rows, ends[:-1]), strict=True))
    key = _key(traceable, alignment, sentences, widths, pool)

    def every_symbol() -> dict[int, Rows]:
        """The rows of sentences that hold all the symbols, and so use all the weights in use."""
        holder = {
            it: at for at, ids in enumerate(alignment.inputs) for it in np.unique(ids).tolist()
        }
        return fresh | {at: rows_of(range(at, at + 1)) for at in set(holder.values())}

    if traceable.info.origin == "network" and traceable.vocabulary:
        key = older_key(store, sentences, widths, every_symbol) or key
    values, path, reused = stored(store, key, sentences, widths, blocks, fresh, context)
    sentences = first_rows(sentences, len(values))
    notes = (*alignment.notes, *_pooling_note(traceable, alignment, widths, pool))
    if alignment.stream is not None:
        lead = _stretches(traceable)[1]
        note = "The newline is a symbol, so the file was read as one stream."
        cut = len(alignment.stream) > sum(_stretches(traceable))
        notes += (note + f" Each state follows at least the {lead:,} symbols before it." * cut,)
    layout = Layout(widths)
    return Activations(values, layout, sentences, alignment.unknown_rate, path, reused, notes)


def traced(model: Scorer) -> Traceable:
    """Returns the model if its units can be read, and otherwise says how to reach them."""
    if isinstance(model, Activations):
        raise InputError("These are activations, and not a model. Pass their `values`.")
    purpose = "The analysis of neurons"
    if isinstance(model, Scorer):
        check_reads_inputs(model)
    try:
        return require(checked_model(model, purpose), Traceable, purpose)
    except InputError as error:
        raise InputError(
            f"{error} For any PyTorch model, name its submodules with --module "
            "(nerode.neurons.hook in Python)."
        ) from None


def chosen_sites(model: Traceable, asked: Sites) -> dict[str, int]:
    """Returns the width of each site that was asked for, in the model's own order."""
    offered, outputs = model.sites, model.output_sites
    if not asked:
        return outputs
    chosen: set[str] = set()
    for name in listed_names(asked):
        found = [site for site in offered if _is_called(site, name, outputs, model.gate_sites)]
        if not found:
            raise InputError(f"The model has no site {name!r}. {did_you_mean(name, offered)}")
        chosen.update([name] if name in offered else found)
    return {site: width for site, width in offered.items() if site in chosen}


def _is_called(site: str, name: str, outputs: Container[str], gates: Container[str]) -> bool:
    layer, kind = site_parts(site)
    if name == "gates" and site in gates:
        return True
    if name in (layer, layer.removesuffix(REVERSE)):
        return site in outputs
    return name in ("all", kind) or fnmatchcase(site, name)


def _refuse_oversized(model: Traceable, alignment: WordSteps, sentences: Sentences) -> None:
    most = _VALUES_PER_SENTENCE // sum(model.sites.values())
    for index, one in enumerate(alignment.inputs):
        if len(one) > most:
            raise InputError(
                f"{sentences.place(index)}: its {len(one):,} steps are past the limit of {most:,} "
                "for a model of this size. Break it into shorter lines."
            )


def _key(
    model: Traceable,
    alignment: WordSteps,
    sentences: Sentences,
    widths: Mapping[str, int],
    pool: Pool,
) -> str:
    key = hashlib.sha256(digest(model) + repr((widths, pool)).encode())
    for words, one in zip(sentences.words, alignment.inputs, strict=True):
        key.update(ascii((words, len(one))).encode() + np.asarray(one).tobytes())
    key.update(alignment.first.tobytes() + alignment.last.tobytes())
    if alignment.stream is not None:
        key.update(alignment.stream.tobytes() + np.array(sentences.starts).tobytes())
    return key.hexdigest()


def _pooling_note(
    model: Traceable, alignment: WordSteps, widths: Mapping[str, int], pool: Pool
) -> list[str]:
    if not (split := float(np.mean(alignment.first < alignment.last))):
        return []
    piece, other = alignment.piece, {"last": "first", "first": "last"}.get(pool)
    stands = f"Its {pool} {piece} stands" if other else "Their mean stands"
    note = f"{split:.1%} of the words have several {piece}s. {stands} for each word"
    if other and any(model.backward_units(site) for site in widths):
        note += f", and its {other} in a backward half"
    return [f"{note} (--pool)."]


def _stretches(model: Traceable) -> tuple[int, int]:
    """Returns the lengths of a stretch and of its lead-in."""
    whole = max(model.info.bounded(2 * _STRETCH), 1)
    return whole - whole // 2, whole // 2


@torch.no_grad()
def _stream_rows(
    model: Traceable,
    stream: Indices,
    sentences: Sentences,
    block: Iterable[int],
    widths: Mapping[str, int],
) -> Rows:
    """Stretches lie on a fixed grid, so a word gets the same row in whatever block."""
    assert sentences.starts is not None
    spans = [sentences.starts[at] + np.arange(len(sentences.words[at])) for at in block]
    places, (size, lead) = np.concatenate(spans), _stretches(model)
    rows = np.empty((len(places), sum(widths.values())), np.float32)
    own = [np.flatnonzero(places // size == it) for it in np.unique(places // size)]
    begins = [max(places[it[0]] // size * size - lead, 0) for it in own]
    inputs = [stream[begin : places[it[-1]] + 1] for begin, it in zip(begins, own, strict=True)]
    for group in batches(inputs, 8 * sum(model.sites.values())):  # type: ignore[arg-type]
        recorded = model.record([inputs[at] for at in group], sites=widths)[1]  # type: ignore[misc]
        for line, at in enumerate(group):
            steps = torch.tensor(places[own[at]] - begins[at])
            parts = [recorded[site][line, steps].float().cpu() for site in widths]
            rows[own[at]] = torch.cat(parts, 1).numpy()
    return rows


@torch.no_grad()
def _rows(
    model: Traceable,
    alignment: WordSteps,
    sentences: Sentences,
    block: range,
    widths: Mapping[str, int],
    pool: Pool,
) -> Rows:
    """Runs a block of sentences, like lengths together, and returns its rows in corpus order."""
    offsets, layout = sentences.offsets, Layout(widths)
    rows = np.empty((offsets[block.stop] - offsets[block.start], layout.size), np.float32)
    inputs = [alignment.inputs[index] for index in block]
    # Every layer's output is held while it runs, and what is kept is copied once.
    width = 2 * sum((model.output_sites | dict(widths)).values())
    for group in batches(inputs, 4 * width):
        recorded = model.record([inputs[at] for at in group], sites=widths)[1]
        own = sentences.row_numbers.take(np.add(group, block.start))
        words, lines = own.values, own.rows
        line, first, last = map(
            torch.tensor, (lines, alignment.first[words], alignment.last[words])
        )
        for site, columns in layout.items():
            values = recorded[site].cpu()
            if pool == "mean":
                sums = torch.nn.functional.pad(values.double().cumsum(1), (0, 0, 1, 0))
                pooled = (sums[line, last + 1] - sums[line, first]) / (last + 1 - first)[:, None]
            else:
                ahead, behind = (last, first) if pool == "last" else (first, last)
                turn = widths[site] - model.backward_units(site)
                pooled = torch.cat([values[line, ahead, :turn], values[line, behind, turn:]], 1)
            rows[words - offsets[block.start], columns] = pooled.float().numpy()
    return rows
