"""A model's folder: `model.json` and its weights, which is all that a command needs."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator
from torch import Tensor

from nerode.base import (
    MODEL_FORMATS,
    TOKENIZERS,
    Format,
    InputError,
    Numbering,
    Tokenize,
    Vocabulary,
    claim,
    digest,
    errors_in,
    preview,
    read_verified,
    validate,
    write_atomically,
)
from nerode.core import Scorer
from nerode.models.misfit import misfit
from nerode.models.options import flag
from nerode.models.tokenizer_file import TokenizerFile

Module = TypeVar("Module", bound=torch.nn.Module)

SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"

# A spare copy of new weights under their hash, for a crash between the moves of the two files.
_PENDING_FILE = ".weights.{}.pending"
# One key, because safetensors writes several in no fixed order.
_WEIGHTS_METADATA = {"nerode.weights.format_version": "1"}
_RESTORE = "Copy the whole folder again, or train again."


class StoredVocabulary(BaseModel):
    """All of a vocabulary but the code of a tokenizer."""

    model_config = ConfigDict(extra="forbid")

    symbols: tuple[str, ...]
    tokenizer: str
    unknown: str | None = None
    numbering: Numbering | None = None
    skipped: str | None = None
    why_refused: str | None = None
    length: int | None = None
    padding: str | None = None
    tokenizer_json: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_vocabulary(cls, given: Any) -> Any:
        if not isinstance(given, Vocabulary):
            return given
        content = given.custom.content if isinstance(given.custom, TokenizerFile) else None
        own = {name: value for name, value in vars(given).items() if name in cls.model_fields}
        return own | {"tokenizer_json": content}

    def restored(self, path: Path) -> Vocabulary:
        """Builds the vocabulary. One whose tokenizer is code refuses text until given that."""

        def refuse(text: str) -> list[str]:
            raise InputError(
                f"{path}: this model splits text with {self.tokenizer!r}, which is not loaded "
                f"unasked. If you trust it, name it with {flag('tokenizer')}."
            )

        rows, size = (self.numbering.rows, self.numbering.size) if self.numbering else ((), 0)
        if self.numbering and (len(rows) != len(self.symbols) or max(rows, default=0) >= size):
            raise InputError(f"The numbering does not fit the alphabet. {_RESTORE}")
        fields = dict(self)
        custom: Tokenize | None = None if self.tokenizer in TOKENIZERS else refuse
        if (content := fields.pop("tokenizer_json")) is not None:
            custom = TokenizerFile(path, content)
        return Vocabulary(**fields, custom=custom)


class ModelFile(BaseModel):
    """The fields of every `model.json`. Each kind of model adds its own."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    training: dict[str, JsonValue]
    weights_sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class StoredModel(Scorer):
    """A model that has a folder. A subclass names its format, and converts to and from that."""

    format: ClassVar[Format[Any]]

    @abstractmethod
    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Returns its own fields of `model.json`, and its weights."""

    @classmethod
    @abstractmethod
    def _restored(
        cls, stored: Any, weights: dict[str, Tensor], path: Path, device: torch.device
    ) -> Self:
        """Builds a model from what `_stored` gave. `path` is that of its `model.json`."""

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """After a crash the folder holds the old model or the new, never a mixture."""
        files = SETTINGS_FILE, WEIGHTS_FILE
        # A saved model of any kind may replace one of any other.
        with claim(Path(folder), MODEL_FORMATS, files, overwrite=overwrite) as output:
            self.write_into(output.staging)
            weights = output.staging / WEIGHTS_FILE
            spare = output.folder / _PENDING_FILE.format(digest(weights))
            write_atomically(spare, weights.read_bytes())
            output.publish(self.format.name)
            for spare in output.folder.glob(_PENDING_FILE.format("*")):
                spare.unlink()

    def write_into(self, folder: Path) -> None:
        fields, tensors = self._stored()
        weights = weights_file(tensors)
        fields["training"] = _lists_for_tuples(dict(self.info.training))
        fields["weights_sha256"] = hashlib.sha256(weights).hexdigest()
        checked = validate(self.format.schema, fields, "The model")
        write_atomically(folder / WEIGHTS_FILE, weights)
        self.format.save(folder / SETTINGS_FILE, checked)

    @classmethod
    def read(cls, fields: Any, folder: Path, device: torch.device) -> Self:
        """Builds a model from the JSON in its folder. No code that it names is run."""
        path = folder / SETTINGS_FILE
        stored = cls.format.parse(fields, path)
        weights = _read_weights(folder, stored.weights_sha256)
        with errors_in(path):
            return cls._restored(stored, weights, path, device)


def weights_file(tensors: Mapping[str, Tensor]) -> bytes:
    """Returns the content of a safetensors file. Tied weights are written under each name."""
    apart = {name: values.detach().cpu().contiguous().clone() for name, values in tensors.items()}
    return safetensors.torch.save(apart, _WEIGHTS_METADATA)


def is_model_folder(path: Path) -> bool:
    """Says whether `path` looks like a folder that holds a model."""
    return (path / SETTINGS_FILE).is_file()


def filled(
    build: Callable[[], Module], weights: dict[str, Tensor], rows: int, layers: int
) -> Module:
    """Builds a network that reads `rows` tokens with `layers` layers, and gives it its weights.

    Shapes are checked before anything is allocated, since the sizes come from a file.
    """
    problem = "its sizes are far larger"
    stored = sum(values.numel() for values in weights.values())
    if rows <= stored and layers <= len(weights):
        with torch.device("meta"):
            expected = build().state_dict()
        if not (wrong := sorted(chain(*misfit(weights, expected)))):
            network = build()
            network.load_state_dict(weights, assign=True)
            return network
        problem = f"they differ in {preview(wrong, 3)}"
    raise InputError(f"The architecture does not fit {WEIGHTS_FILE}: {problem}. {_RESTORE}")


def _lists_for_tuples(value: Any) -> Any:
    """Unlike `json_values`, it leaves what JSON cannot hold, such as NaN, to be refused."""
    if isinstance(value, dict):
        return {key: _lists_for_tuples(item) for key, item in value.items()}
    return [_lists_for_tuples(item) for item in value] if isinstance(value, list | tuple) else value


def _read_weights(folder: Path, sha256: str) -> dict[str, Tensor]:
    """Reads the weights that have this hash."""
    for path in (folder / WEIGHTS_FILE, folder / _PENDING_FILE.format(sha256)):
        try:
            if (data := read_verified(path, sha256)) is not None:
                return safetensors.torch.load(data)
        except safetensors.SafetensorError as error:
            raise InputError(f"{path}: cannot be read ({error}). {_RESTORE}") from None
    path = folder / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(f"{path}: no such file. {_RESTORE}")
    raise InputError(
        f"{path}: damaged, or not the weights that {SETTINGS_FILE} was saved with. {_RESTORE}"
    )
