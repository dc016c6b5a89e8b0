"""Reading the inputs of `nerode predict` a batch at a time, so that any number fit in memory."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from nerode.storage._errors import InputError
from nerode.storage._text import MAX_TEXT_BYTES, decode

if TYPE_CHECKING:
    from numpy.typing import NDArray

STDIN = "-"
MAX_LINE = 2**24
_BATCH_INPUTS, _BATCH_SIZE = 4096, 2**18


@dataclass(frozen=True)
class Batch:
    """Consecutive inputs.

    Attributes:
        inputs: Lines of text, or arrays of shape (length, features).
        where: The file and what it is counted in, as in `a.txt, line`.
        first: The number of the first input, from 1.
    """

    inputs: list[Any]
    where: str
    first: int

    def place(self, index: int) -> str:
        """Names an input in an error message."""
        return f"{self.where} {self.first + index}"


def text_batches(file: str) -> Iterator[Batch]:
    """Yields the lines of a file, gzipped or not, or of standard input."""
    name = "Standard input" if file == STDIN else file
    try:
        with ExitStack() as stack:
            stream: Any = (
                sys.stdin.buffer if file == STDIN else stack.enter_context(Path(file).open("rb"))
            )
            if file == STDIN or not stream.seekable():
                # Kept on disk, as it is read twice.
                shutil.copyfileobj(stream, stream := stack.enter_context(tempfile.TemporaryFile()))
                stream.seek(0)
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = gzip.GzipFile(fileobj=stream, mode="rb")
            yield from _batches(_lines(stream, name), f"{name}, line")
    except FileNotFoundError:
        raise InputError(f"{name}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name}: this is a folder. Name a file inside it.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: cannot be read ({error}). Check or copy it again.") from None


def _lines(stream: IO[bytes], name: str) -> Iterator[str]:
    text: IO[str]
    if _is_utf8(stream):
        text = io.TextIOWrapper(stream, "utf-8-sig")
    elif len(data := stream.read(MAX_TEXT_BYTES + 1)) <= MAX_TEXT_BYTES:
        text = io.StringIO(decode(data, Path(name))[0])
    else:
        raise InputError(f"{name}: a file this large must be UTF-8. Save it as UTF-8.")
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line := line.removesuffix("\n")) > MAX_LINE:
            raise InputError(
                f"{name}, line {number}: longer than the limit of {MAX_LINE:,} characters. Put one "
                "input on each line."
            )
        yield line


def _is_utf8(stream: IO[bytes]) -> bool:
    try:
        for _ in codecs.iterdecode(iter(lambda: stream.read(1 << 20), b""), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    finally:
        stream.seek(0)
    return True


def array_batches(file: str, features: int) -> Iterator[Batch]:
    """Yields the sequences of a .npy file, which stays on disk."""
    import numpy as np

    expected = f"a .npy file of shape (inputs, length, {features})"
    if not file.lower().endswith(".npy"):
        raise InputError(
            f"{file}: this model reads {features} real values a step, so give it {expected}. If "
            "those are one-hot symbols, list them with --alphabet."
        )
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(file, mode="r")
    except FileNotFoundError:
        raise InputError(f"{file}: no such file. Check the path.") from None
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{file}: cannot be read ({error}). Give {expected}.") from None
    found = f"{array.dtype} of shape {array.shape}"
    if features == 1 and array.ndim in (1, 2) and array.shape[1:] != (1,):
        array = array[..., None]
    array = array[None] if array.ndim == 2 else array
    if array.shape[2:] != (features,) or array.dtype.kind not in "biuf":
        raise InputError(f"{file}: it holds {found}. Give {expected}.")
    for batch in _batches((np.array(one, np.float64) for one in array), f"{file}, input"):
        for index, values in enumerate(batch.inputs):
            if not np.isfinite(values).all():
                raise InputError(f"{batch.place(index)}: it holds NaN or infinity. Replace those.")
        yield batch


def _batches(inputs: Iterable[Any], where: str) -> Iterator[Batch]:
    batch, size = Batch([], where, 1), 0
    for one in inputs:
        batch.inputs.append(one)
        size += len(one) if isinstance(one, str) else one.size
        if len(batch.inputs) == _BATCH_INPUTS or size >= _BATCH_SIZE:
            yield batch
            batch, size = Batch([], where, batch.first + len(batch.inputs)), 0
    if batch.inputs:
        yield batch


def trimmed(line: str, symbols: Iterable[str]) -> str:
    """Drops blanks from the ends of a line, unless they are symbols."""
    return line.strip("".join(blank for blank in " \t\xa0" if blank not in symbols))
