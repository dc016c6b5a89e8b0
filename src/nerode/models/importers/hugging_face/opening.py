"""A model from a Hugging Face folder, whose sites are what its layers return."""

import copy
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nerode.base import InputError, errors_in, keeping_generators
from nerode.core import Edit, Encoded, Scorer, Traceable, require
from nerode.models.importers.hugging_face.call import pretrained_source
from nerode.models.importers.hugging_face.pretrained import Pretrained, read_pretrained
from nerode.models.importers.hugging_face.windows import Windowed
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.check import with_lengths
from nerode.models.importers.torch.hooked import SubmoduleSites
from nerode.models.importers.torch.recognize import check_finite
from nerode.models.importers.torch.routes import without_state
from nerode.models.importers.torch.trainable import TrainableModule
from nerode.models.options import FILE_ONLY, ModelOptions
from nerode.models.tasks import declared

_LONGEST_WINDOW = 2048
_SHOWN = "readout", "returns", "target_alphabet", "nonlinearity", "head_activation"


def hugging_face(
    name: str | os.PathLike[str],
    modules: str | Iterable[str] | None = None,
    *,
    device: str | torch.device = "cpu",
) -> Traceable:
    """Opens a Hugging Face text model. Only safetensors are read, and none of its code is run.

    It is what `load` gives, but reads a long text in windows, and never steps a recurrent model.

    Args:
        name: A name on the hub, such as `distilbert/distilgpt2`, or a folder.
        modules: Submodules to use as sites. By default `layer0.h`, `layer1.h` and so on are what
            its layers return. Of an encoder-decoder, only the encoder is used.
        device: Where to run.

    Raises:
        InputError: If `transformers` is missing, or the model cannot be fetched or read safely.
    """
    return hook_pretrained(os.fspath(name), modules, ModelOptions(device=device))


def hook_pretrained(
    reference: str, modules: str | Iterable[str] | None, options: ModelOptions
) -> Traceable:
    """As `hugging_face`, with any options. Its windows read any length, so it has no limit."""
    saved = read_pretrained(reference, options)
    if saved.tokenizer is not None and not saved.tokenizer.is_fast:
        raise InputError(
            f"{reference}: its tokenizer does not say where each piece lies in the text. Save it "
            "with a tokenizer.json, or record the activations yourself and pass --activations."
        )
    options = saved.completed(options)
    with keeping_generators(), errors_in(reference):
        source = _source(saved, options)
        layers = _Layers(source, modules or _layers(saved.module))
        model = _described(layers, saved, options, source)
    return Windowed(require(model, Traceable, "A hook"), _context(saved) - sum(source.added))


def traced_pretrained(saved: Pretrained, options: ModelOptions) -> Scorer:
    """Returns what `load` gives for a text model without a state, and options that it completed."""
    module, reason = saved.module, "its forward pass keeps no state of a fixed size"
    with keeping_generators():
        source = with_lengths(_source(saved, options))
        try:
            model: Scorer = _Layers(source, _layers(module))
        except InputError:  # Its layers share their weights, or see a padded input.
            model = without_state(source, reason)
    model.info = model.info.replace(
        max_length=source.longest,
        why_not_recurrent=f"{reason.capitalize()}.",
        trainable=partial(_trainable, saved, options, source),
    )
    return _described(model, saved, options, source)


def _trainable(saved: Pretrained, options: ModelOptions, source: ModuleSource) -> TrainableModule:
    def wrap(trained: nn.Module) -> Scorer:
        frozen = copy.deepcopy(trained).requires_grad_(False)
        return traced_pretrained(replace(saved, module=frozen), options)

    forward = replace(source.forward, module=copy.deepcopy(saved.module))
    return TrainableModule(forward.module, replace(source, forward=forward), wrap, causal=False)


def _source(saved: Pretrained, options: ModelOptions) -> ModuleSource:
    options.refuse("a Hugging Face model, whose code shows it", *_SHOWN, *FILE_ONLY)
    if not saved.reads_text:
        raise InputError("It reads no text. Record its activations, and pass --activations.")
    check_finite(dict(saved.module.named_parameters()))
    return pretrained_source(saved, options)


def _described(
    model: Scorer, saved: Pretrained, options: ModelOptions, source: ModuleSource
) -> Scorer:
    assert source.tokens is not None
    notes = (*source.tokens.assumptions, *model.assumptions)
    notes += ("Its outputs are the mean of its last states.",) * (saved.task == "regression")
    model.vocabulary = None if options.alphabet is None else model.vocabulary
    model.info = model.info.replace(
        labels=saved.labels,
        parameters=saved.module.num_parameters(),
        judges_empty=source.empty is None,
        assumptions=tuple(dict.fromkeys(notes)),
    )
    return declared(model, options.replace(task=options.task or saved.task))


class _Layers(SubmoduleSites):
    """Leaves out the work that such a model is known not to need."""

    _keeps_rows = True

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        view = copy.copy(self)  # It needs the logits only of the last position.
        view.calling = replace(self.calling, forward=replace(self.calling.forward, positions=None))
        return SubmoduleSites.record(view, inputs, edits, sites)


def _layers(module: Any) -> dict[str, str]:
    count = getattr(module.config, "num_hidden_layers", None)
    for path, part in module.named_modules():
        if isinstance(part, nn.ModuleList) and len(part) == count:
            return {f"layer{depth}.h": f"{path}.{depth}" for depth in range(len(part))}
    raise InputError(
        f"{type(module).__name__} keeps no plain list of its layers. Name submodules with --module."
    )


def _context(saved: Pretrained) -> int:
    """Returns how many tokens it was made for. `with_lengths` finds how many it can run on."""
    stated = getattr(saved.module.config, "max_position_embeddings", None) or 0  # XLNet states -1.
    limits = [_LONGEST_WINDOW, *[stated] * (stated > 0)]
    for name, part in saved.module.named_modules():
        # RoBERTa and its kin count positions from the padding id.
        is_table = name.endswith("position_embeddings") and isinstance(part, nn.Embedding)
        if is_table and part.padding_idx is not None:
            limits.append(part.num_embeddings - part.padding_idx - 1)
    return min(*limits, getattr(saved.tokenizer, "model_max_length", _LONGEST_WINDOW))
