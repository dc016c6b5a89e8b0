"""Real-valued sequences in NumPy's .npy and .npz files. Pickles are never loaded."""

import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from nerode.base import MAX_TEXT_BYTES, InputError, damaged, plural, preview, read_bytes
from nerode.data.corpus import FileOptions, RealSequences, text_columns
from nerode.data.readers.cells import cell_text, is_real
from nerode.data.readers.examples import label_counts
from nerode.data.readers.source import DataSource
from nerode.data.signatures import signature_of

ARRAY_SIGNATURES = ("npy", "zip")
MAX_SEQUENCES = 10_000_000
INPUT_NAMES = ("inputs", "input", "x", "sequences", "data", "features")
TARGET_NAMES = ("targets", "target", "y", "labels", "label", "outputs")

Array = NDArray[Any]


def real_sequences(
    source: DataSource, inputs: Sequence[Array], lines: Sequence[int], **targets: Any
) -> RealSequences:
    """Returns sequences of shape (steps, features), having refused any of another width."""
    features = inputs[0].shape[1] if inputs else 0
    for one, line in zip(inputs, lines, strict=True):
        if one.shape[1] != features:
            raise source.error(
                line,
                f"it has {plural(one.shape[1], 'feature')}, and the first input has {features}. "
                "Give all inputs the shape (steps, features).",
            )
    summary = _summary(len(inputs), max(map(len, inputs), default=0), features)
    if (labels := targets.get("labels")) and not any(map(is_real, labels)):
        summary += f" They have {label_counts(labels)}"
    return source.finish(RealSequences, summary, inputs=inputs, lines=lines, **targets)


def target_kind(
    shapes: Sequence[tuple[int, ...]], lengths: Sequence[int]
) -> Literal["label", "steps", "row"]:
    """Says what each input's target is, given the targets' shapes and the inputs' lengths."""
    if all(math.prod(shape) == 1 for shape in shapes):
        return "label"
    fits = all(shape[:1] == (length,) for shape, length in zip(shapes, lengths, strict=True))
    return "steps" if fits and len({math.prod(shape[1:]) for shape in shapes}) == 1 else "row"


def rows_as_targets(rows: Array, regression: bool) -> tuple[dict[str, Any], str]:
    """Returns the targets that a row of values for each sequence stands for, and in words."""
    if np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all() and not regression:
        return {"labels": list(map(str, rows.argmax(1)))}, "one-hot classes, numbered from 0"
    return {"value_targets": rows}, f"{rows.shape[1]:,} values for each input"


def _summary(count: int, steps: int, features: int) -> str:
    return (
        f"Read {plural(count, 'real-valued sequence')} of up to {plural(steps, 'step')}, with "
        f"{plural(features, 'feature')}."
    )


def read_arrays(
    path: Path,
    data: bytes,
    options: FileOptions,
    like: FileOptions,
    features: int | None = None,
    regression: bool = False,
) -> RealSequences:
    """Reads inputs of shape (sequences, steps, features), with any targets and lengths.

    If a model's `features` are given they must fit, and (steps, features) alone is one sequence.
    """
    arrays = _load(path, data)
    lengths = arrays.pop("lengths", None)
    if len(text_columns(options)) > 1:
        raise InputError(f"{path}: the inputs are one array. Pass --text-column once.")
    asked, earlier = (next(iter(text_columns(it)), None) for it in (options, like))
    text = _choose(path, arrays, "text", asked, earlier, INPUT_NAMES)
    if text is None:
        raise InputError(f"{path}: it holds no array of inputs. Save one under the name 'inputs'.")
    raw = arrays.pop(text)
    alone = signature_of(data) == "npy" and raw.shape[1:] == (features,)
    inputs = _as_sequences(path, raw[None] if alone else raw)
    if features not in (None, inputs.shape[2]):
        raise InputError(
            f"{path}: its inputs have shape {raw.shape}, and the model reads {features} values a "
            f"step. Give an array of shape (inputs, length, {features})."
        )
    notes = [f"Inputs: {text!r}, of shape {raw.shape}, read as (sequences, steps, features)."]
    lengths = _checked_lengths(path, lengths, *inputs.shape[:2])

    home = options.targets or path
    others = _load(home, read_bytes(home)) if options.targets else arrays
    label = _choose(home, others, "label", options.label_column, like.label_column, TARGET_NAMES)
    found: dict[str, Any] = {}
    if label is None:
        notes.append("Targets: none. Add an array 'targets', or pass --targets FILE.")
    else:
        targets = others.pop(label)
        shape = targets.shape
        if raw.ndim == 1 and shape[:1] == raw.shape:
            targets = targets[None]
        if targets.shape[:1] != inputs.shape[:1]:
            raise InputError(
                f"{home}: targets of shape {shape} do not fit inputs of shape {raw.shape}. Save "
                f"({len(inputs)},) labels, or {inputs.shape[:2]} targets with outputs last."
            )
        kind = target_kind([targets.shape[1:]], [inputs.shape[1]])
        if kind == "label":
            found["labels"], meaning = _labels(home, targets.ravel()), "one target a sequence"
        elif kind == "steps":
            found["step_targets"] = _trim(home, _as_sequences(home, targets), lengths)
            meaning = "a target for each step"
        else:
            rows = _as_sequences(home, targets.reshape(len(targets), 1, -1))
            whole = np.concatenate(_trim(home, rows, np.ones(len(rows), int)))
            found, meaning = rows_as_targets(whole, regression)
        notes.append(f"Targets: {label!r}, of shape {shape}, read as {meaning}.")
    if arrays:
        notes.append(f"Not used: {preview(arrays)}.")
    summary = _summary(len(inputs), int(lengths.max()), inputs.shape[2])
    return RealSequences(
        path=path,
        inputs=_trim(path, inputs, lengths),
        **found,
        notes=(summary, *notes),
        choices=FileOptions(
            format="arrays", text_column=text, label_column=label, targets=options.targets
        ),
    )


def _load(path: Path, data: bytes) -> dict[str, Array]:
    if signature_of(data) not in ARRAY_SIGNATURES:
        raise InputError(f"{path}: this is not a .npy or .npz file. Save it with numpy.savez.")
    remedy = "Pad the sequences into one array, and save their 'lengths' beside it."
    with numpy_errors_named(path, remedy):
        if signature_of(data) == "npy":
            return {"array": np.load(io.BytesIO(data), allow_pickle=False)}
        arrays = npz_arrays(path, io.BytesIO(data), MAX_TEXT_BYTES)
    if arrays is None:
        raise InputError(
            f"{path}: this is a zip archive or a spreadsheet, not a corpus. "
            "Unpack it, or give a spreadsheet its suffix, such as .xlsx."
        )
    return arrays


def npz_arrays(path: Path, file: IO[bytes], max_bytes: float = math.inf) -> dict[str, Array] | None:
    """Returns the arrays in an open zip archive, or None if it holds anything else."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    if not all(member.filename.endswith(".npy") for member in members):
        return None
    if sum(member.file_size for member in members) > max_bytes:
        raise InputError(
            f"{path}: unpacks to more than the limit of {max_bytes:,} bytes. Use a part."
        )
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


@contextmanager
def numpy_errors_named(path: Path, without_objects: str) -> Iterator[None]:
    """Words a failure to load arrays. `without_objects` says how to save them unpickled."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything.
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{path}: it holds pickled objects, which are never loaded because they can run "
                f"code. {without_objects}"
            ) from None
        raise InputError(f"{path}: {damaged(error)}") from None


def _choose(
    path: Path,
    arrays: dict[str, Array],
    role: str,
    asked: str | None,
    earlier: str | None,
    usual: tuple[str, ...],
) -> str | None:
    """Returns the name of the array for a role, or None if there is no array."""
    for name in (asked,) if asked else (earlier,):
        if name in arrays:
            return name
    found = [name for name in arrays if name.lower() in usual] or list(arrays)
    if asked is None and len(found) <= 1:
        return found[0] if found else None
    wanted = "inputs" if role == "text" else "targets"
    raise InputError(
        f"{path}: which array holds the {wanted}? Pass --{role}-column with one of: "
        f"{preview(arrays) or 'none is left'}."
    )


def _as_sequences(path: Path, array: Array) -> Array:
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3 or array.size == 0:
        raise InputError(
            f"{path}: an array has type {array.dtype} and shape {array.shape}. "
            "Save real numbers of shape (sequences, steps, features)."
        )
    if array.ndim > 1 and len(array) > MAX_SEQUENCES:
        raise InputError(f"{path}: more than the limit of {MAX_SEQUENCES:,} sequences. Use a part.")
    # Overflow leaves infinities, which are refused with their place once padding is cut off.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(np.atleast_3d(array), dtype=np.float32)


def _checked_lengths(path: Path, lengths: Array | None, count: int, steps: int) -> Array:
    if lengths is None:
        return np.full(count, steps)
    if lengths.shape != (count,) or lengths.dtype.kind not in "iu":
        raise InputError(
            f"{path}: 'lengths' has type {lengths.dtype} and shape {lengths.shape}. "
            f"Save {count:,} integers, one a sequence."
        )
    if (wrong := np.flatnonzero((lengths < 0) | (lengths > steps))).size:
        raise InputError(
            f"{path}, sequence {wrong[0] + 1}: its length is given as {lengths[wrong[0]]}, but "
            f"the array has {plural(steps, 'step')}. Correct 'lengths'."
        )
    return lengths


def _trim(path: Path, padded: Array, lengths: Array) -> list[Array]:
    """Cuts off the padding, and refuses what is left if it is not finite."""
    wrong = ~np.isfinite(padded).all(axis=2) & (np.arange(padded.shape[1]) < lengths[:, None])
    if wrong.any():
        sequence, step = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"{path}, sequence {sequence + 1}, step {step + 1}: a value is NaN, infinite or too "
            "large for float32. Correct it or, if it is padding, save an array 'lengths'."
        )
    return [row[:length] for row, length in zip(padded, lengths, strict=True)]


def _labels(path: Path, values: Array) -> list[str]:
    if values.dtype.kind not in "biufSU":
        raise InputError(
            f"{path}: the targets have type {values.dtype}. Save real numbers or strings."
        )
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    distinct, places = np.unique(values, return_inverse=True)
    texts = [None if it in (math.inf, -math.inf) else cell_text(it) for it in distinct]
    labels = [texts[place] for place in places.tolist()]
    if None in labels:
        wrong = labels.index(None)
        raise InputError(
            f"{path}, sequence {wrong + 1}: its target is {values[wrong]}. "
            "Correct it, or remove the sequence."
        )
    return cast(list[str], labels)
