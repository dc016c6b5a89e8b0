"""Reading an alphabet from a list, a string or a vocabulary file."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, KeysView, Mapping, Set
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

from nerode.base import InputError, preview, read_json, read_text
from nerode.data import names_vocabulary_file, read_vocabulary_table
from nerode.models.importers.options import Alphabet
from nerode.models.tokenizer_file import TokenizerFile

ALPHABET_FIELDS = ("alphabet", "vocab", "vocabulary", "itos", "stoi")
"""The names under which a JSON object, a checkpoint or a module may hold its alphabet."""

_MAX_FILE_BYTES = 2**28


def read_alphabet(alphabet: Alphabet, encoding: str | None = None) -> dict[int, str]:
    """Returns the symbol that each of the user's ids stands for, in id order."""
    if isinstance(alphabet, str) and not names_vocabulary_file(alphabet):
        return _number(_split(alphabet), "The alphabet")
    if isinstance(alphabet, str | os.PathLike):
        return _read_file(Path(alphabet), encoding)
    return _number(alphabet, "The alphabet")


def is_unordered(alphabet: object) -> bool:
    """Whether an alphabet is a set, which is read in sorted order. A dict's keys have their own."""
    return isinstance(alphabet, Set) and not isinstance(alphabet, KeysView)


def _split(text: str) -> list[Any]:
    if text.startswith('["'):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"The alphabet {text!r} is not a valid JSON list ({error.msg}). Write it as in "
                """'["a", "b"]' or a,b."""
            ) from None
    if "," in text:
        # Blanks around a symbol are dropped, but a blank on its own is a symbol.
        parts = [part.replace("\\,", ",") for part in re.split(r"(?<!\\),", text)]
        if "" in parts:
            raise InputError(
                f"The alphabet {text!r} has an empty symbol. Remove the spare comma, or write "
                "\\, for a comma that is a symbol."
            )
        return [part.strip() or part for part in parts]
    if len(set(text)) < len(text) or any(character.isspace() for character in text):
        raise InputError(
            f"The alphabet {text!r} is neither a file nor a run of distinct characters without "
            "blanks. Put commas between the symbols, as in a,b,c, or 'a, ,b' to include a space."
        )
    return list(text)


def _read_file(path: Path, encoding: str | None) -> dict[int, str]:
    text = read_text(path, encoding=encoding, max_bytes=_MAX_FILE_BYTES)
    if ".json" in map(str.lower, path.suffixes) or re.match(r'\s*(\[\s*"\S|\{\s*"\S)', text):
        fields = _read_fields(path, encoding)
        ids = read_tokenizer(path).loaded.get_vocab() if _is_tokenizer(fields) else _inner(fields)
        return _number(ids, f"{path}: the alphabet")
    if (pairs := read_vocabulary_table(path, text.split("\n"))) is not None:
        return _numbered(pairs, f"{path}: the alphabet")
    # One blank on a line is a symbol; several are an empty line.
    text = re.sub(r"(?m)^[ \t]{2,}$", "", text)
    lines = text.strip("\n").split("\n")
    if len(lines) == 1 and "," in lines[0]:
        return _number(_split(lines[0]), f"{path}: the alphabet")
    if "" in lines and len(lines) > 1:
        number = len(text) - len(text.lstrip("\n")) + lines.index("") + 1
        raise InputError(
            f"{path}, line {number}: a blank line leaves the later ids in doubt. Remove it, or "
            "use a JSON list if a newline is a symbol."
        )
    return _number([line.strip(" \t") or line for line in lines if line], f"{path}: the alphabet")


def _read_fields(path: Path, encoding: str | None) -> Any:
    """JSON is UTF-8 as a rule, so that comes first: `encoding` may be meant for the data."""
    with suppress(InputError):
        return read_json(path)
    return read_json(path, encoding=encoding or "utf-8")


def _is_tokenizer(fields: Any) -> bool:
    model = fields.get("model") if isinstance(fields, dict) else None
    return isinstance(model, dict) and "vocab" in model


def is_tokenizer_file(name: object, encoding: str | None = None) -> bool:
    """Whether this names a `tokenizer.json`, which is both a vocabulary and a tokenizer."""
    if not isinstance(name, str | os.PathLike) or not str(name).lower().endswith(".json"):
        return False
    return os.path.isfile(name) and _is_tokenizer(_read_fields(Path(name), encoding))  # noqa: PTH113


def read_tokenizer(path: Path) -> TokenizerFile:
    """Reads a `tokenizer.json`, and refuses a damaged one at once."""
    found = TokenizerFile(path, read_text(path, max_bytes=_MAX_FILE_BYTES))
    _ = found.loaded
    return found


def _inner(fields: Any) -> Any:
    """Finds the alphabet in a JSON object that also describes other things."""
    if isinstance(fields, dict):
        for name in ALPHABET_FIELDS:
            if isinstance(fields.get(name), list | dict):
                return fields[name]
    return fields


def _number(symbols: Any, subject: str) -> dict[int, str]:
    if isinstance(symbols, Mapping):
        pairs = _pairs(symbols, subject)
    elif is_unordered(symbols):
        pairs = list(enumerate(sorted(symbols, key=str)))
    elif isinstance(symbols, Iterable) and not isinstance(symbols, str | bytes):
        pairs = list(enumerate(symbols))
    else:
        raise InputError(f"{subject} is {symbols!r}. List the symbols in id order, as in 0,1.")
    return _numbered(pairs, subject)


def _numbered(pairs: list[tuple[int, Any]], subject: str) -> dict[int, str]:
    # Keras's `get_vocabulary` lists the padding first, as an empty string.
    pairs = [(at, it) for at, it in pairs if at or not isinstance(it, str) or it]
    if not pairs:
        raise InputError(f"{subject} is empty. List the symbols in id order, as in 0,1.")
    for index, symbol in pairs:
        if symbol == "" or isinstance(symbol, bool) or not isinstance(symbol, str | Integral):
            raise InputError(
                f"{subject} has {symbol!r} for id {index}. Make each symbol a non-empty string."
            )
    names = {index: str(symbol) for index, symbol in sorted(pairs, key=lambda pair: pair[0])}
    for kind, items in (("id", [index for index, _ in pairs]), ("symbol", names.values())):
        if repeated := [item for item, count in Counter(items).items() if count > 1]:
            raise InputError(f"{subject} repeats the {kind} {preview(repeated)}. List each once.")
    return names


def _pairs(symbols: Mapping[Any, Any], subject: str) -> list[tuple[int, Any]]:
    odd = [item for item in symbols.items() if not isinstance(item[1], Integral) or item[1] < 0]
    if not odd:
        return [(int(index), symbol) for symbol, index in symbols.items()]
    if all(str(index).isdecimal() for index in symbols):
        return [(int(index), symbol) for index, symbol in symbols.items()]
    raise InputError(
        f"{subject} maps {odd[0][0]!r} to {odd[0][1]!r:.40}. Give a list of symbols, a map "
        "from each symbol to an id of 0 or more, or an object with an 'alphabet' list."
    )
