"""Activations on disk: one row for each word, memory-mapped, and kept for the next run."""

import atexit
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout
from numpy.typing import NDArray
from platformdirs import user_cache_path

from nerode.base import Context, Format, InputError, LimitReached, holding, write_atomically
from nerode.core import Layout, evenly_spaced
from nerode.neurons.corpus.sentences import Sentences
from nerode.neurons.probe.rows import require_finite

Rows = NDArray[np.floating[Any]]
Store = str | os.PathLike[str] | None

VALUES_FILE, RECORD_FILE, WORDS_FILE = "activations.npy", "store.json", "words.jsonl"
CACHE_BYTES = 20 * 10**9
_SPOT_CHECKS = 5
_KEY_VERSION = 2  # Raise it when the same model and words come to have another key.
_KEY = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True, eq=False)
class Activations:
    """One row for each word, in corpus order, and one column for each neuron.

    Attributes:
        values: Shape (tokens, neurons). Read-only, and usually memory-mapped.
        layout: Each site's columns. `layout.unit(5)` is a name such as `layer0.h[5]`, and
            `layout.index(name)` is its column.
        sentences: The words, and the rows of each sentence.
        unknown_rate: The fraction of words that the model read, in whole or in part, as unknown.
        path: The .npy file behind `values`.
        reused: Whether an earlier run had already stored them.
    """

    values: Rows = field(repr=False)
    layout: Layout
    sentences: Sentences
    unknown_rate: float = 0.0
    path: Path | None = None
    reused: bool = False
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def sites(self) -> dict[str, int]:
        """The width of each site, in the order of the columns."""
        return self.layout.sites

    def locate(self, neuron: int) -> tuple[str, int]:
        """Returns the site and the unit of a column."""
        return self.layout.locate(neuron)


@dataclass(frozen=True)
class _Record:
    """What a store holds. It is whole once `sentences_done` is `sentences`."""

    tokens: int
    sentences: int
    sites: dict[str, int]
    sentences_done: int
    key_version: int = 1


_FORMAT = Format("nerode.activations", 1, _Record)


def spot_checks(sentences: Sentences) -> list[int]:
    """Lists the sentences that are run again before a store is trusted.

    They are spread over the corpus, and include the longest, where a limit on length would show.
    """
    spread = evenly_spaced(range(len(sentences)), _SPOT_CHECKS)
    return sorted({*spread, int(sentences.row_numbers.lengths.argmax())})


def stored(
    store: Store,
    key: str,
    sentences: Sentences,
    sites: Mapping[str, int],
    blocks: Callable[[int], Iterator[Rows]],
    fresh: Mapping[int, Rows],
    context: Context,
) -> tuple[Rows, Path, bool]:
    """Opens the store with this key, having written whatever it still lacks.

    Args:
        store: The folder of all stores. By default NERODE_STORE, or else one in the cache. If
            that cannot be written, a temporary one.
        key: A digest of everything that the values depend on.
        sentences: Those of the rows.
        sites: The width of each group of columns.
        blocks: Yields the rows of whole sentences in order, from the sentence that it is given.
            It may stop early, and the values then do too.
        fresh: The rows of the `spot_checks`, made just now. A store that differs is not trusted.
        context: Limits the wait for another process that is writing the same store.

    Returns:
        The values, their file, and whether all were there already.
    """
    root, named = _root(store)
    record = _Record(sentences.tokens, len(sentences), dict(sites), 0, _KEY_VERSION)

    def open_in(folder: Path) -> tuple[Rows, Path, bool]:
        with holding(folder, context.check):
            done = earlier = _sentences_done(folder, record, sentences, fresh)
            if done < len(sentences):
                if not named:
                    make_room(folder, CACHE_BYTES - _size(record, sentences.tokens))
                done = _write(folder, record, sentences, done, blocks(done))
            os.utime(folder)
            shape = int(sentences.offsets[done]), sum(sites.values())
            values = np.memmap(folder / VALUES_FILE, "<f4", "r", _size(record, 0), shape)
        return values, folder / VALUES_FILE, earlier == len(sentences)

    try:
        with suppress(LimitReached) if named else suppress(LimitReached, OSError):
            return open_in(root / key[:32])
        return open_in(Path(tempfile.mkdtemp(dir=temporary_store())))
    except OSError as error:
        raise InputError(
            f"{root}: the activations cannot be stored here ({error.strerror}). "
            "Name another folder with --store."
        ) from None


def older_key(
    store: Store,
    sentences: Sentences,
    sites: Mapping[str, int],
    checks: Callable[[], Mapping[int, Rows]],
) -> str | None:
    """Finds a whole store of these words under an earlier kind of key, by its contents.

    `checks` gives fresh rows that it must agree with, enough to stand in for the key.
    """
    whole = _Record(sentences.tokens, len(sentences), dict(sites), len(sentences))
    checks = cache(checks)
    for file in sorted(_root(store)[0].glob(f"*/{RECORD_FILE}")):
        with suppress(InputError, OSError):
            found = _FORMAT.load(file)
            if (
                found.key_version < _KEY_VERSION
                and replace(found, key_version=1) == whole
                and file.with_name(WORDS_FILE).read_bytes() == _words_text(sentences).encode()
                and _sentences_done(file.parent, whole, sentences, checks()) == len(sentences)
            ):
                return file.parent.name
    return None


def _root(store: Store) -> tuple[Path, bool]:
    """Returns the folder of all stores, and whether the user named it."""
    if named := store or os.environ.get("NERODE_STORE"):
        return Path(named).expanduser(), True
    return user_cache_path("nerode") / "activations", False


def _words_text(sentences: Sentences) -> str:
    return "".join(json.dumps(words) + "\n" for words in sentences.words)


@cache
def temporary_store() -> Path:
    """Returns a folder for stores that is removed when the process ends."""
    folder = tempfile.mkdtemp(prefix="nerode-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def make_room(keep: Path, most_bytes: int) -> None:
    """Empties the stores beside `keep` that were used longest ago, down to `most_bytes`.

    Only a store's own files go. Its lock stays, since another process may be waiting on it.
    """
    others = []
    for folder in keep.parent.iterdir():
        if folder != keep and _KEY.fullmatch(folder.name) and not folder.is_symlink():
            with suppress(OSError):
                others.append(
                    (folder.stat().st_mtime, (folder / VALUES_FILE).stat().st_size, folder)
                )
    total = sum(size for _, size, _ in others)
    for _, size, folder in sorted(others):
        if total > most_bytes:
            with suppress(Timeout, OSError), holding(folder, None):
                for name in (RECORD_FILE, VALUES_FILE, WORDS_FILE):
                    (folder / name).unlink(missing_ok=True)
                total -= size


def _header(record: _Record) -> bytes:
    shape = record.tokens, sum(record.sites.values())
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _size(record: _Record, rows: int) -> int:
    """The bytes of the file once it has this many rows."""
    return len(_header(record)) + 4 * rows * sum(record.sites.values())


def _sentences_done(
    folder: Path, record: _Record, sentences: Sentences, fresh: Mapping[int, Rows]
) -> int:
    """Counts the sentences that an earlier run stored, or 0 if its files are in any doubt."""
    offsets = sentences.offsets.tolist()
    try:
        found = _FORMAT.load(folder / RECORD_FILE)
        done, header = found.sentences_done, _header(record)
        if _header(found) != header or not 0 < done <= len(sentences):
            return 0
        with (folder / VALUES_FILE).open("rb") as file:
            is_cut_short = os.fstat(file.fileno()).st_size < _size(record, offsets[done])
            if is_cut_short or file.read(len(header)) != header:
                return 0
            for index in (index for index in fresh if index < done):
                rows = fresh[index]
                file.seek(_size(record, offsets[index]))
                kept = np.frombuffer(file.read(4 * rows.size), "<f4").reshape(rows.shape)
                if not np.allclose(kept, rows, rtol=1e-3, atol=1e-4 * np.abs(rows).max()):
                    return 0
    except (InputError, FileNotFoundError):
        return 0
    return done


def _write(
    folder: Path, record: _Record, sentences: Sentences, done: int, blocks: Iterator[Rows]
) -> int:
    """Appends rows, and returns how many sentences are then stored.

    Each block is recorded once it is on the disk, so that a kill loses only one.
    """
    path, rows = folder / VALUES_FILE, int(sentences.offsets[done])
    if not done:
        (folder / RECORD_FILE).unlink(missing_ok=True)
        path.unlink(missing_ok=True)  # Whoever has the old file mapped keeps it.
    needed, free = _size(record, record.tokens - rows), shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{folder.parent}: the activations need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "are free. Name another folder with --store, or use fewer --tokens or sites."
        )
    if not done:
        write_atomically(folder / WORDS_FILE, _words_text(sentences))
        path.write_bytes(_header(record))
    name = by_sentence(sentences, Layout(record.sites))
    # Plain writes, since the pages of a writable map would count as memory in use.
    with path.open("r+b") as file:
        file.truncate(file.seek(_size(record, rows)))
        for block in blocks:
            with np.errstate(over="ignore"):
                single = np.ascontiguousarray(block, "<f4")
            require_finite(rows + np.arange(len(single)), single, name)
            file.write(single.data)
            file.flush()
            os.fsync(file.fileno())
            rows += len(single)
            done = int(np.searchsorted(sentences.offsets, rows))
            _FORMAT.save(folder / RECORD_FILE, replace(record, sentences_done=done))
    return done


def by_sentence(sentences: Sentences, layout: Layout) -> Callable[[int, int], str]:
    """Names an activation by its sentence and its neuron, for `require_finite`."""
    return lambda row, neuron: f"{sentences.place_of_row(row)}: {layout.unit(neuron)}"


def sentence_blocks(
    sentences: Sentences, start: int, most_rows: int, context: Context
) -> Iterator[range]:
    """Groups the sentences from `start` on, so that only a lone one passes `most_rows`.

    They end at a limit, once there are rows for half a block.
    """
    offsets = sentences.offsets
    while start < len(sentences):
        try:
            if offsets[start] >= most_rows / 2:
                context.check()
        except LimitReached:
            return
        stop = int(np.searchsorted(offsets, offsets[start] + most_rows, side="right")) - 1
        yield range(start, stop := max(stop, start + 1))
        start = stop
