"""Reading a model whose code is part of `transformers`, and what its tokenizer records."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from nerode.base import InputError, Tokenize, import_extra, in_one_line, keeping_generators
from nerode.core import TaskKind
from nerode.models.importers.options import usable_device
from nerode.models.importers.torch.checkpoint import saved_config
from nerode.models.options import HUB_PREFIX, ModelOptions
from nerode.models.tokenizer_file import TokenizerFile


@dataclass(frozen=True)
class Pretrained:
    """A Hugging Face model as it was saved.

    Attributes:
        module: The torch module, frozen. Of an encoder-decoder, only the encoder.
        tokenizer: None if it has none, or if that was not read.
        task: `language_model`, `classifier`, or `regression` for an encoder.
    """

    module: Any
    tokenizer: Any
    task: TaskKind

    @property
    def reads_text(self) -> bool:
        """Whether its input is the ids of pieces."""
        return self.module.main_input_name == "input_ids"

    @property
    def attends(self) -> bool:
        """Whether it declares attention over its input, so that it has no state of a fixed size."""
        config = self.module.config
        is_linear = set(getattr(config, "layer_types", None) or ()) == {"linear_attention"}
        return hasattr(config, "num_attention_heads") and not is_linear

    @property
    def labels(self) -> tuple[str, ...] | None:
        """A classifier's classes. A config.json may list class 10 before class 2."""
        names = self.module.config.id2label
        has_classes = self.task == "classifier" and len(names) > 1
        return tuple(names[at] for at in sorted(names)) if has_classes else None

    @cached_property
    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The ids that the tokenizer puts before a text, and those after it."""
        if self.tokenizer is None:
            return (), ()
        texts = (self.tokenizer.decode([it], skip_special_tokens=True) for it in self._pieces)
        text = next(filter(str.strip, texts), "a")  # Some tokenizers refuse a text of our choice.
        marked = self.tokenizer(text, return_special_tokens_mask=True)
        ids, added = tuple(marked["input_ids"]), marked["special_tokens_mask"]
        return ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]

    @cached_property
    def _pieces(self) -> dict[int, str]:
        return dict(sorted((at, piece) for piece, at in self.tokenizer.get_vocab().items()))

    def completed(self, options: ModelOptions) -> ModelOptions:
        """Supplies the task, the alphabet and its special tokens, where none are given."""
        found: dict[str, Any] = {"task": self.task if self.task != "regression" else None}
        if (tokenizer := self.tokenizer) is not None:
            # A model's table is often padded to a round size.
            rows = range(self.module.get_input_embeddings().num_embeddings)
            before, after = ([self._pieces[at] for at in ids] for ids in self.frame)
            start = "".join(before[:1])
            end = tokenizer.eos_token if self.task == "language_model" else "".join(after[-1:])
            pad, unknown = (
                it if it not in (None, start, end) else ""
                for it in (tokenizer.pad_token, tokenizer.unk_token)
            )
            found |= {
                "alphabet": {self._pieces.get(at) or f"<unused {at}>": at for at in rows},
                "tokenizer": _cutter(tokenizer),
                "pad": pad if pad != unknown else "",
                "start": start,
                "end": end or "",
                "unknown": unknown,
            }
        given = dict(options)
        return options.replace(**{key: it for key, it in found.items() if given[key] is None})


def _cutter(tokenizer: Any) -> Tokenize:
    """A fast tokenizer is a `tokenizer.json`, unless a part of it is written in Python."""
    with suppress(Exception):  # The library raises nothing narrower.
        return TokenizerFile(Path(tokenizer.name_or_path), tokenizer.backend_tokenizer.to_str())
    return tokenizer.tokenize


def is_hugging_face(reference: str) -> bool:
    """Says whether a MODEL is `hf:NAME`, or a folder with such a model's configuration."""
    if reference.startswith(HUB_PREFIX):
        return True
    config = saved_config(Path(reference)) if os.path.isdir(reference) else {}  # noqa: PTH112
    if "transformers_version" not in config:
        return False
    return str(config.get("model_type")) in _transformers(reference).CONFIG_MAPPING


def read_pretrained(reference: str, options: ModelOptions) -> Pretrained:
    """Reads a folder, or a model on the hub. It reads only safetensors, and no code."""
    source = reference.removeprefix(HUB_PREFIX)
    transformers, tokenizer = _transformers(source), None
    device = usable_device(options.device or "cpu")
    # A model on the hub is taken to come with its tokenizer.
    has_tokenizer = not Path(source).is_dir() or Path(source, "tokenizer_config.json").is_file()
    safe = {"trust_remote_code": False}
    try:
        with keeping_generators(), _without_telemetry():
            config = transformers.AutoConfig.from_pretrained(source, **safe)
            task, builder = _task(config)
            _check_safetensors(source)
            module, loaded = getattr(transformers, builder).from_pretrained(
                source, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **safe
            )
            if has_tokenizer and options.alphabet is None:
                tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safe)
    except Exception as error:  # Transformers and its hub raise errors of many kinds.
        reason = in_one_line(error, 300)
        raise InputError(
            f"{source}: it cannot be opened ({reason}). Check the name or the folder. The weights "
            "must be safetensors, and the model must need no code of its own."
        ) from None
    if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
        raise InputError(f"{source}: its file lacks the weight {missing[0]}. Save it again.")
    module = module.get_encoder() if config.is_encoder_decoder else module
    return Pretrained(module.to(device).eval().requires_grad_(False), tokenizer, task)


def _transformers(source: str) -> Any:
    return import_extra("transformers", f"{source}: a Hugging Face model")


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """Otherwise the headers of each download describe the machine, and a cloud job's account."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before


def _check_safetensors(source: str) -> None:
    """Where it finds none, transformers asks the hub to open a pull request that adds them."""
    from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, cached_file

    names = SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME
    if not any(
        cached_file(source, it, _raise_exceptions_for_missing_entries=False) for it in names
    ):
        raise FileNotFoundError(f"it has no {SAFE_WEIGHTS_NAME}")


def _task(config: Any) -> tuple[TaskKind, str]:
    """Returns what the model does, and the class that opens it."""
    made_as = "".join(config.architectures or ())
    if made_as.endswith("EncoderModel"):
        return "regression", "AutoModelForTextEncoding"
    if config.is_encoder_decoder:
        return "regression", "AutoModel"
    if made_as.endswith(("ForCausalLM", "LMHeadModel")) and not _sees_ahead(config):
        return "language_model", "AutoModelForCausalLM"
    if made_as.endswith("ForSequenceClassification"):
        return "classifier", "AutoModelForSequenceClassification"
    return "regression", "AutoModel"


def _sees_ahead(config: Any) -> bool:
    """These have a language model's class name, but their logits are not for the next piece."""
    is_masked = config.model_type in ("xlm", "flaubert") and not config.causal
    return is_masked or config.model_type == "xlnet"
