"""How a Hugging Face text model is called. That is known, so nothing is found out by trial."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from nerode.base import user_errors
from nerode.core import steps_per_batch
from nerode.models.importers.hugging_face.pretrained import Pretrained
from nerode.models.importers.scales import Scale
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.fit import check_table, numbered_tokens
from nerode.models.importers.torch.forward import Forward
from nerode.models.options import ModelOptions

_STEP_BYTES = 2**14  # The inner layer of a block as wide as BERT's.
_PROBES, _TRIED_LENGTH = 64, 3  # Short, to fit the smallest table of positions.


def pretrained_source(saved: Pretrained, options: ModelOptions) -> ModuleSource:
    """Returns the forward pass on encoded inputs, for options that `saved` has completed."""
    module, tokens = saved.module, _tokens(saved, options)
    # A classifier without a pad token refuses a batch, even one with no padding.
    alone = saved.task == "classifier" and module.config.pad_token_id is None
    forward = _Forward(module, "ids", tokens.size, "batch first", tokens.rows[:_PROBES])
    forward = replace(forward, batched=not alone, shortest=max(_TRIED_LENGTH, sum(tokens.frame)))
    outputs = forward.raw(forward.sample(1, forward.shortest)).shape[-1]
    positions = "BTC" if saved.task == "language_model" else None
    forward = replace(forward, outputs=outputs, positions=positions)
    source = ModuleSource(forward, tokens, Scale("logits"))
    return (source.without_end() if options.task == "language_model" else source).with_convention()


@dataclass(frozen=True)
class _Forward(Forward):
    """An encoder's outputs are the mean of its last states.

    A language model's head costs as much as its layers. Without `positions` it reads the last.
    """

    def __call__(self, inputs: Tensor) -> Tensor:
        return Forward.__call__(replace(self, positions=None), inputs)

    def most_rows(self, length: int) -> int:
        return min(super().most_rows(length), steps_per_batch(_STEP_BYTES * max(length, 1)))

    def call(self, x: Tensor, *, state: Any = None, streaming: bool = False) -> Tensor:
        takes = inspect.signature(self.module.forward).parameters
        wanted = {
            "attention_mask": torch.ones_like(x),
            "use_cache": False,
            "logits_to_keep": 0 if self.positions else 1,
        }
        with user_errors(self.subject):
            out = self.module(x, **{key: it for key, it in wanted.items() if key in takes})
        if "logits" not in out:
            return out.last_hidden_state.mean(1)
        return out.logits[:, -1] if out.logits.ndim == 3 and not self.positions else out.logits


def _tokens(saved: Pretrained, options: ModelOptions) -> TokenIds:
    table = saved.module.get_input_embeddings()
    if (tokens := read_tokens(options)) is None:
        return numbered_tokens(table.num_embeddings, table.padding_idx)
    before, after = saved.frame
    return _Framed(**vars(check_table(tokens, table)), second=before[1:], next_to_last=after[:-1])


@dataclass(frozen=True)
class _Framed(TokenIds):
    """A tokenizer may add more inside its start and end tokens, as in XLNet's `<sep> <cls>`."""

    second: tuple[int, ...] = ()
    next_to_last: tuple[int, ...] = ()

    @property
    def _around(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        lead = () if self.start is None else (self.start, *self.second)
        return lead, () if self.end is None else (*self.next_to_last, self.end)

    def feed(self, ids: Tensor) -> Tensor:
        lead, trail = (self.fed.new_tensor(it).expand(len(ids), -1) for it in self._around)
        return torch.cat([lead, self.fed[ids], trail], 1)

    @property
    def fed_frame(self) -> tuple[int, int]:
        lead, trail = self._around
        return len(lead), len(trail)

    @property
    def frame(self) -> tuple[int, int]:
        return self.fed_frame
