"""Reading users' text files."""

import codecs
import gzip
import zlib
from pathlib import Path

from nerode.storage._errors import InputError

MAX_TEXT_BYTES = 2**30


def read_bytes(path: Path, *, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Reads a file, unpacking it if it is gzipped, and refuses one past `max_bytes`."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            data = (gzip.GzipFile(fileobj=file) if zipped else file).read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file inside it.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({error}). Check or copy it again.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes. Use a part of it.")
    return data


def read_text(path: Path, *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Reads a text file, gzipped or not, with every line ending turned into a newline."""
    data = read_bytes(path, max_bytes=max_bytes)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, *, max_bytes: int = MAX_TEXT_BYTES) -> list[str]:
    """Reads a file's lines. Unlike `str.splitlines`, U+0085 and its kin do not end one."""
    text = read_text(path, max_bytes=max_bytes)
    return text.removesuffix("\n").split("\n") if text else []
