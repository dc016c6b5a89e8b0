"""Data that are already in Python: lists, pairs, arrays, data frames and torch datasets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from nerode.base import Word
from nerode.data.corpus import REAL_FORMATS, Corpus, FileFormat
from nerode.data.readers import examples
from nerode.data.readers.arrays import Array, real_sequences, rows_as_targets, target_kind
from nerode.data.readers.cells import cell_text, plain
from nerode.data.readers.columns import is_spelled_in
from nerode.data.readers.readings import question
from nerode.data.readers.records import by_column, header_of, read_records
from nerode.data.readers.series import series_labels
from nerode.data.readers.source import DataSource

GIVEN = "the data given"


def is_data(value: object) -> bool:
    """Whether a value holds examples, and is not a name, a path, a function or a language."""
    holds = isinstance(value, Iterable | Corpus) or hasattr(value, "__getitem__")
    return holds and not isinstance(value, str | bytes) and not callable(value)


def read_objects(
    source: DataSource, data: Any, format: FileFormat | None, alphabet: Collection[str] | None
) -> Corpus:
    """Reads inputs, with any targets, by the same rules as a file."""
    if not is_data(data):
        raise source.error(
            None,
            f"it is {data!r:.40}. Give a file, a list of inputs or of pairs, (X, y), "
            "a data frame or a torch Dataset.",
        )
    if hasattr(data, "batch_sampler"):  # A DataLoader's batches are not examples.
        data = _loaded(source, data)
    if hasattr(data, "to_frame") and _is_numeric(data):  # A pandas Series.
        data = data.to_frame("value" if data.name is None else data.name)
    if isinstance(data, Mapping) or _is_frame(data):
        return read_records(source, _columns(source, data), format, alphabet)
    if _is_numeric(data) and (data.ndim == 1 or format == "steps"):
        table = _numpy(data).reshape(len(data), -1)
        columns = {str(at): column.astype(float).tolist() for at, column in enumerate(table.T)}
        return read_records(source, columns, "steps", alphabet)
    targets = None
    if _is_x_and_y(source, data, alphabet):
        inputs, targets = map(_items, data)
        if len(inputs) != len(targets):
            raise source.error(
                None,
                f"X has {len(inputs):,} inputs and y has {len(targets):,} targets. Give one each.",
            )
    else:
        inputs = _items(data)
        if inputs and all(isinstance(item, Mapping) for item in inputs):
            return read_records(source, by_column(inputs), format, alphabet)
        if _are_pairs(source, inputs, alphabet):
            if names := header_of(source, inputs):
                records = [dict(zip(names, pair, strict=True)) for pair in inputs[1:]]
                rows = range(2, len(inputs) + 1)
                return read_records(source, by_column(records), format, alphabet, rows)
            inputs, targets = [it[0] for it in inputs], [it[1] for it in inputs]
    if not inputs:
        raise source.error(None, "there are no examples in it. Give at least one input.")
    if format in REAL_FORMATS or _are_real(inputs):
        return _read_real(source, inputs, targets)
    return _read_symbols(source, inputs, None if source.inputs_only else targets, format)


def _loaded(source: DataSource, loader: Any) -> Any:
    """Returns a DataLoader's dataset, or the part of it that its sampler can yield."""
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    sampler = getattr(sampler, "sampler", sampler)
    # A subclass may draw other rows, and running a sampler shows only one of its draws.
    kind = type(sampler).__name__ if type(sampler).__module__.startswith("torch.") else None
    rows = getattr(sampler, "indices", sampler)
    if kind == "_InfiniteConstantSampler":  # An IterableDataset has no rows to choose from.
        return loader.dataset
    if kind in ("SequentialSampler", "RandomSampler"):
        rows = range(len(sampler.data_source))
    elif kind == "WeightedRandomSampler":
        rows = np.flatnonzero(_numpy(sampler.weights)).tolist()
    elif not (isinstance(rows, Sequence) or _is_numeric(rows)):
        raise source.error(
            None,
            f"its {type(sampler).__name__} does not say which rows it yields. Give "
            "loader.dataset for all of them, or torch.utils.data.Subset(loader.dataset, rows).",
        )
    if isinstance(rows, range) and rows == range(len(loader.dataset)):
        return loader.dataset
    batches = (it if _is_list(it) else [it] for it in rows)
    return [loader.dataset[plain(row)] for batch in batches for row in batch]


def _is_frame(data: Any) -> bool:
    return hasattr(data, "columns") or hasattr(data, "column_names")


def _is_numeric(value: Any) -> bool:
    kind = str(getattr(value, "dtype", "")).lower()
    return hasattr(value, "ndim") and any(it in kind for it in ("int", "float", "bool"))


def _is_list(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | bytes | Mapping)


def _numpy(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    return np.asarray(value)


def _columns(source: DataSource, data: Any) -> dict[str, list[Any]]:
    if hasattr(data, "reset_index") and (data.index.name or data.index.dtype.kind in "MO"):
        data = data.reset_index(drop=data.index.name in data.columns)
    names = list(getattr(data, "column_names", None) or getattr(data, "columns", data))
    if len(set(map(str, names))) < len(names):
        raise source.error(None, "two columns have one name. Rename one.")
    if not all(_is_list(data[name]) for name in names):
        raise source.error(None, "a dict must map each column's name to a list. Make it one.")
    columns = {str(name): _items(data[name]) for name in names}
    if len(set(map(len, columns.values()))) > 1:
        raise source.error(None, "its columns differ in length. Give each row every column.")
    return columns


def _items(data: Any) -> list[Any]:
    if hasattr(data, "to_pylist"):
        return data.to_pylist()
    if hasattr(data, "columns"):
        rows = data.to_numpy()
        return list(rows[:, 0] if rows.shape[1] == 1 else rows)
    if hasattr(data, "__len__") and not isinstance(data, Iterable):  # A torch Dataset.
        return [data[index] for index in range(len(data))]
    return list(_numpy(data) if _is_numeric(data) else data)


def _is_x_and_y(source: DataSource, data: Any, alphabet: Collection[str] | None) -> bool:
    """Tells `(X, y)` from a tuple of two inputs."""
    if not (isinstance(data, tuple) and len(data) == 2 and all(map(_is_list, data))):
        return False
    if not (source.inputs_only or source.may_lack_targets):
        return True
    if len(data[0]) != len(data[1]):
        return False
    if all(map(_is_numeric, data)):
        return data[0].ndim == 3 or data[1].ndim == 1 < data[0].ndim
    return not _are_symbols([_items(part) for part in data], alphabet)


def _are_pairs(source: DataSource, items: list[Any], alphabet: Collection[str] | None) -> bool:
    """Tells pairs of an input and a target from inputs of two symbols or two steps."""
    if not items or not all(isinstance(it, tuple | list) and len(it) == 2 for it in items):
        return False
    first, second = items[0]
    if not isinstance(first, str) and not _is_list(first):
        return False
    if isinstance(items[0], list) and _is_list(first) and _is_list(second) and _are_real([first]):
        return np.shape(first) != np.shape(second)
    if not (source.inputs_only or source.may_lack_targets):
        return True
    parts = list(zip(*items, strict=True))
    cells = [*parts[0], *parts[1]]
    # Lists of two words in a character model's letters are sentences. A single letter is a label.
    is_sentence = (
        isinstance(items[0], list)
        and all(isinstance(it, str) and " " not in it for it in cells)
        and is_spelled_in(alphabet or (), cells)
        and any(len(it) > 1 for it in parts[1])
    )
    return not (is_sentence or _are_symbols(parts, alphabet))


def _are_symbols(parts: Sequence[Sequence[Any]], alphabet: Collection[str] | None) -> bool:
    """Whether both lists hold single symbols of the model, and so neither holds texts or labels."""
    if not all(isinstance(it, str) for part in parts for it in part):
        return False
    if alphabet is None:
        return not any(" " in it for part in parts for it in part)
    known = set(alphabet)
    singles = all(len(it) == 1 for part in parts for it in part)
    return singles or all(2 * sum(it in known for it in part) >= len(part) for part in parts)


def _are_real(inputs: list[Any]) -> bool:
    """Whether inputs hold floats, or a vector at each step. Whole numbers are symbols."""
    for one in inputs:
        if _is_numeric(one) and (one.ndim > 1 or "float" in str(one.dtype)):
            return True
        if isinstance(one, list | tuple) and any(
            _is_list(it) or (isinstance(it, Real) and not isinstance(it, Integral)) for it in one
        ):
            return True
    return False


def _values(source: DataSource, value: Any, row: int, subject: str) -> Array:
    """Returns finite values of shape (steps, features)."""
    try:
        with np.errstate(over="ignore"):
            array = _numpy(value).astype(np.float32)
    except (TypeError, ValueError):
        array = np.zeros((0, 0, 0), np.float32)
    if array.ndim not in (1, 2) or isinstance(value, str):
        raise source.error(
            row, f"the {subject} is not real values of shape (steps, features). Make it an array."
        )
    if not np.isfinite(array).all():
        raise source.error(row, f"the {subject} holds NaN or infinity. Correct it, or remove it.")
    return array[:, None] if array.ndim == 1 else array


def _shape(value: Any) -> tuple[int, ...]:
    """Goes by the first item at each depth, so that ragged lists are refused when they are read."""
    if hasattr(value, "shape"):
        return tuple(value.shape)
    return (len(value), *_shape(next(iter(value), None))) if _is_list(value) else ()


def _labels(source: DataSource, targets: list[Any]) -> list[str]:
    labels = [cell_text(target) for target in targets]
    if None in labels:
        raise source.error(labels.index(None) + 1, "the target is missing. Fill it in.")
    return labels  # type: ignore[return-value]


def _read_real(source: DataSource, items: list[Any], targets: list[Any] | None) -> Corpus:
    rows = range(1, len(items) + 1)
    inputs = [_values(source, one, row, "input") for row, one in enumerate(items, 1)]
    source.choose(format="arrays")
    if targets is None or source.inputs_only:
        return real_sequences(source, inputs, rows)
    shapes = [_shape(it) for it in targets]
    if (kind := target_kind(shapes, list(map(len, inputs)))) == "label":
        alone = [np.ravel(plain(it))[0] if len(_shape(it)) > 1 else it for it in targets]
        labels = series_labels(source, _labels(source, alone), rows)
        return real_sequences(source, inputs, rows, labels=labels)
    values = [_values(source, one, row, "target") for row, one in enumerate(targets, 1)]
    if kind == "steps":
        source.note("Targets: one for each step.")
        return real_sequences(source, inputs, rows, step_targets=values)
    if len({it.shape for it in values}) > 1:
        raise source.error(
            None, "the targets differ in shape. Give one for each input, or one for each step."
        )
    found, meaning = rows_as_targets(np.stack(values).reshape(len(values), -1), source.regression)
    source.note(f"Targets: {meaning}.")
    return real_sequences(source, inputs, rows, **found)


def _word(source: DataSource, value: Any, row: int, subject: str) -> Word:
    if isinstance(value, str):
        return str(value)
    symbols = [plain(it) for it in value] if _is_list(value) else [None]
    if not all(isinstance(it, str | int) for it in symbols):
        raise source.error(
            row, f"the {subject} is {value!r:.40}. Give a text, or a list of symbols."
        )
    if not all(isinstance(it, str) for it in symbols):
        source.note("Read whole numbers as symbols. If they are quantities, make them floats.")
    return tuple(map(str, symbols))


def _flags(source: DataSource, texts: list[Any], targets: list[Any]) -> list[str] | None:
    """Reads equally long rows of 0 and 1 as one-hot classes, or else as labels such as "1 0 1"."""
    if not all(map(_is_list, targets)) or len(widths := set(map(len, targets))) > 1:
        return None
    (width,) = widths
    are_tags = all(width in (len(text), len(text.split())) for text in texts)
    rows = [[plain(it) for it in row] for row in targets]
    if width < 2 or are_tags or not all(it in (0, 1) for row in rows for it in row):
        return None
    found, meaning = rows_as_targets(np.array(rows), source.regression)
    source.note(f"Targets: {meaning}.")
    return found.get("labels") or [" ".join(str(int(it)) for it in row) for row in rows]


def _read_symbols(
    source: DataSource, items: list[Any], targets: list[Any] | None, format: FileFormat | None
) -> Corpus:
    rows = range(1, len(items) + 1)
    inputs = [_word(source, one, row, "input") for row, one in enumerate(items, 1)]
    if targets is None:
        source.choose(format="plain")
        return examples.unlabeled(source, inputs, rows)
    cut = not all(isinstance(one, str) for one in inputs)
    if format in (None, "labelled") and not cut and (flags := _flags(source, inputs, targets)):
        source.choose(format="labelled")
        return examples.labeled(source, inputs, flags, rows)
    if not any(_is_list(it) and not (_is_numeric(it) and len(it) == 1) for it in targets):
        # The table decides what the targets are. Symbols that are cut stay so.
        texts = [" ".join(one) if cut else one for one in inputs]
        source.options = source.options.replace(text_column="input", label_column="target")
        columns: dict[str, Sequence[Any]] = {"input": texts, "target": _labels(source, targets)}
        corpus = read_records(source, columns, format, ())
        choices = corpus.choices.replace(text_column=None, label_column=None)
        return replace(corpus, inputs=inputs if cut else corpus.inputs, choices=choices)
    outputs = [_word(source, one, row, "target") for row, one in enumerate(targets, 1)]
    if (
        format is None
        and not cut
        and all(
            len(str(text).split()) == len(tags) for text, tags in zip(inputs, outputs, strict=True)
        )
    ):
        format = "tagged"
    aligned = [*map(len, inputs)] == [*map(len, outputs)]
    if format is None and aligned and set().union(*outputs) <= set().union(*inputs):
        shown = f"{list(inputs[0])} -> {list(outputs[0])}"[:120]
        choices_shown = {
            "--format tagged": f"a tag for each symbol: {shown}",
            "--format parallel": f"inputs with outputs to write: {shown}",
        }
        raise question(source, None, "it can be read in two ways.", choices_shown)
    if format == "tagged" or (format is None and aligned):
        source.choose(format="tagged")
        words = [
            it.split() if isinstance(it, str) and len(it) != len(tags) else it
            for it, tags in zip(inputs, outputs, strict=True)
        ]
        return examples.tagged(source, [tuple(it) for it in words], outputs, rows)
    source.choose(format="parallel")
    return examples.parallel(source, inputs, outputs, rows)
