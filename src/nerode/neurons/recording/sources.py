"""Activations that were recorded elsewhere: a NumPy array, or a NeuroX HDF5 file."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from nerode.base import Context, InputError, damaged, digest, import_extra, plural
from nerode.core import Layout
from nerode.data import file_signature, numpy_errors_named, shorten
from nerode.neurons.corpus.sentences import Data, Sentences, first_rows, read_sentences
from nerode.neurons.probe.rows import Reader, require_finite
from nerode.neurons.recording.collection import VALUES_PER_BLOCK
from nerode.neurons.recording.store import (
    Activations,
    Rows,
    Store,
    by_sentence,
    sentence_blocks,
    spot_checks,
    stored,
)

Recorded = str | os.PathLike[str] | Rows | Tensor
"""A .npy file, a NeuroX HDF5 file, or an array of shape (tokens, neurons)."""

_MOST_HELD_BYTES = 2**28
_INDEX = "sentence_to_index"
_SAVE = "Save one array of shape (words, neurons) with numpy.save"
# NeuroX numbers repeated sentences, and leaves its tokenizer's marks in the words.
_NOT_SPELLING = re.compile(r" \(Occurrence \d+\)$|[\W_\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}]")


def read_activations(
    source: Recorded, data: Data | Sentences, *, store: Store = None
) -> Activations:
    """Opens activations that were recorded elsewhere, and checks them against their corpus.

    Args:
        source: An array or a .npy file with one row for each word, in corpus order. Or an HDF5
            file as NeuroX writes it, with an array of shape (layers, words, units) for each
            sentence, named by its number from 0.
        data: The corpus, as for `read_sentences`.
        store: Where to keep a copy in the form that is read fastest, if one is needed.

    Raises:
        InputError: If the file is damaged, holds NaN, or does not match the words.
    """
    return read_within(source, read_sentences(data), store, Context())


def read_within(
    source: Recorded, sentences: Sentences, store: Store, context: Context
) -> Activations:
    """As `read_activations`. At a limit it returns the sentences that were copied so far."""
    if not isinstance(source, str | os.PathLike):
        values = source.detach().cpu().float().numpy() if isinstance(source, Tensor) else source
        return _from_array(np.asanyarray(values), None, sentences, store, context)
    path = Path(source)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file; for a model, use nerode.load.")
    if (signature := file_signature(path)) == "hdf5":
        return _from_hdf5(path, sentences, store, context)
    if signature != "npy":
        raise InputError(f"{path}: this is neither a .npy nor an HDF5 file. {_SAVE}.")
    with numpy_errors_named(path, f"{_SAVE}, after numpy.concatenate of the sentences."):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    return _from_array(values, path, sentences, store, context)


def _from_array(
    values: Rows, path: Path | None, sentences: Sentences, store: Store, context: Context
) -> Activations:
    name = path or "The activations"
    if values.ndim != 2 or values.dtype.kind not in "fiub" or not values.shape[1]:
        raise InputError(
            f"{name}: the array has type {values.dtype} and shape {values.shape}. {_SAVE}: real "
            f"numbers, in {sentences.tokens:,} rows for {sentences.name}, without padding."
        )
    if len(values) != sentences.tokens:
        raise _wrong_rows(name, values.shape, sentences)
    sites = {"neuron": values.shape[1]}
    if path is not None and not values.flags.c_contiguous and values.nbytes <= _MOST_HELD_BYTES:
        values = np.ascontiguousarray(values)
    if path is not None and not values.flags.c_contiguous:  # Each row is spread over the file.
        offsets = sentences.offsets

        def rows_of(block: range) -> Rows:
            # A map of its own, whose pages are let go with it.
            return np.array(
                np.load(path, mmap_mode="r")[offsets[block.start] : offsets[block.stop]]
            )

        note = f"{path} is in Fortran order, so it was copied to the store, as float32."
        return _copied(path, sentences, sites, rows_of, store, (note,), context)
    layout = Layout(sites)
    for rows, block in Reader(values).blocks(np.arange(len(values))):
        require_finite(rows, block, by_sentence(sentences, layout))
    return Activations(values, layout, sentences, path=path)


def _wrong_rows(name: object, shape: tuple[int, ...], sentences: Sentences) -> InputError:
    rows, words = shape[0], sentences.tokens
    if rows < words:
        where = f"The rows run out at {sentences.place_of_row(rows)}"
    else:
        where = f"{rows - words:,} are left after {sentences.place(len(sentences) - 1)}"
    remedy = "Give one row for each word, in corpus order"
    if shape[1] == words:
        remedy = "Transpose the array"
    elif rows - words in (len(sentences), 2 * len(sentences)):
        remedy = "Leave out the rows of start and end tokens"
    elif sentences.texts is not None and rows == sum(map(len, sentences.texts)):
        remedy = "For one row a character, pass --rows chars"
    return InputError(
        f"{name}: there are {plural(rows, 'row')} for {plural(words, 'word')}. {where}. {remedy}."
    )


def _from_hdf5(path: Path, sentences: Sentences, store: Store, context: Context) -> Activations:
    h5py = import_extra("h5py", f"{path}: reading HDF5")
    try:
        with h5py.File(path, "r") as file:
            own = [it for it in file if isinstance(file.get(it, getlink=True), h5py.HardLink)]
            arrays = [it for it in own if isinstance(file[it], h5py.Dataset)]
            shapes = _shapes(path, file, sorted(filter(str.isdecimal, arrays), key=int))
            names = list(shapes)
            layers, units = _checked_shapes(path, list(shapes.values()), sentences)
            notes = _compare_texts(path, file, names, sentences) if _INDEX in arrays else ()

            def rows_of(block: range) -> Rows:
                parts = [file[names[at]][()].reshape(layers, -1, units) for at in block]
                return np.concatenate(parts, 1).transpose(1, 0, 2).reshape(-1, layers * units)

            sites = {f"layer{layer}": units for layer in range(layers)}
            return _copied(path, sentences, sites, rows_of, store, notes, context)
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path}: {damaged(error)}") from None


def _shapes(path: Path, file: Any, names: list[str]) -> dict[str, tuple[int, int, int]]:
    """Returns the layers, words and units of each array that has any words."""
    if not names:
        raise InputError(
            f"{path}: it has no arrays named 0, 1 and so on. Save one for each sentence, of shape "
            "(layers, words, units), as NeuroX does."
        )
    shapes = {}
    for name in names:
        held = file[name]
        plain = held.dtype.kind in "fiu" and not (held.is_virtual or held.external)
        if not plain or held.ndim not in (2, 3) or not held.shape[-1]:
            raise InputError(
                f"{path}, array {name}: it has type {held.dtype} and shape {held.shape}. Save real "
                "numbers of shape (layers, words, units) in the file itself."
            )
        if held.size:
            shapes[name] = (len(held) if held.ndim == 3 else 1, held.shape[-2], held.shape[-1])
    return shapes


def _checked_shapes(
    path: Path, shapes: list[tuple[int, int, int]], sentences: Sentences
) -> tuple[int, int]:
    for index, ((layers, rows, units), words) in enumerate(
        zip(shapes, sentences.words, strict=False)
    ):
        if rows != len(words):
            raise InputError(
                f"{sentences.place(index)}: it has {plural(len(words), 'word')}, and {path} has "
                f"{plural(rows, 'row')} for it. Record the activations from these same words."
            )
        if (layers, units) != shapes[0][::2]:
            raise InputError(
                f"{sentences.place(index)}: {path} has {plural(layers, 'layer')} of {units:,} "
                f"units for it, unlike the first sentence. Record them all from one model."
            )
    if len(shapes) != len(sentences):
        fewer = len(shapes) < len(sentences)
        where = "The first without any is" if fewer else "The corpus ends with"
        raise InputError(
            f"{path}: it has activations for {plural(len(shapes), 'sentence')}, not "
            f"{len(sentences):,}. {where} {sentences.place(min(len(shapes), len(sentences) - 1))}. "
            "Record the activations from this same corpus."
        )
    return shapes[0][::2]


def _compare_texts(
    path: Path, file: Any, names: list[str], sentences: Sentences
) -> tuple[str, ...]:
    """Refuses sentences in another order, and counts those that are only spelled otherwise."""
    try:
        texts = {str(name): text for text, name in json.loads(file[_INDEX][0]).items()}
    except (ValueError, TypeError, AttributeError, IndexError):
        return (
            f"{path}: its {_INDEX} cannot be read, so only the sentences' lengths were checked.",
        )
    ours = [_NOT_SPELLING.sub("", " ".join(words)).lower() for words in sentences.words]
    theirs = [_NOT_SPELLING.sub("", texts.get(name, "")).lower() for name in names]
    differing = [at for at, name in enumerate(names) if name in texts and ours[at] != theirs[at]]
    known = set(ours) - {""}
    moved = [at for at in differing if theirs[at] in known]
    if wrong := moved or (differing if len(differing) == len(names) else []):
        raise InputError(
            f"{sentences.place(wrong[0])}: {path} has {shorten(texts[names[wrong[0]]])} in its "
            "place. Give the corpus that the activations were recorded from, in the same order."
        )
    if not differing:
        return ()
    return (
        f"{path} spells {plural(len(differing), 'sentence')} otherwise, as a tokenizer may. The "
        f"first is {sentences.place(differing[0])}, as {shorten(texts[names[differing[0]]])}.",
    )


def _copied(
    path: Path,
    sentences: Sentences,
    sites: Mapping[str, int],
    rows_of: Callable[[range], Rows],
    store: Store,
    notes: tuple[str, ...],
    context: Context,
) -> Activations:
    def blocks(start: int) -> Iterator[Rows]:
        most_rows = VALUES_PER_BLOCK // sum(sites.values())
        return map(rows_of, sentence_blocks(sentences, start, most_rows, context))

    key = digest(path, ascii(list(sentences.words)).encode())
    fresh = {index: rows_of(range(index, index + 1)) for index in spot_checks(sentences)}
    values, copy, reused = stored(store, key, sentences, sites, blocks, fresh, context)
    sentences = first_rows(sentences, len(values))
    return Activations(values, Layout(sites), sentences, path=copy, reused=reused, notes=notes)
