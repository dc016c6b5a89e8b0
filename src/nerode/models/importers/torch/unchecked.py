"""A cell from a module that has a step, and no forward pass to check it against."""

from contextlib import suppress

import torch
from torch import nn

from nerode.base import InputError, preview
from nerode.core import Scorer
from nerode.models.importers.comparing import agree
from nerode.models.importers.custom_cell import CustomCell
from nerode.models.importers.scales import Scale
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.fit import check_table, numbered_tokens
from nerode.models.importers.torch.recording import recording
from nerode.models.importers.torch.user_code import embeddings, precision
from nerode.models.importers.torch.wiring import find_step, wirings
from nerode.models.options import ModelOptions

_DECLARE = (
    "Give the module a `forward` that runs a whole input, or the methods `embed(ids)`, "
    "`initial(batch)` and `readout(state)`."
)


def forward_as_step(
    module: nn.Module, tokens: TokenIds | None, options: ModelOptions
) -> tuple[Scorer, Scale] | None:
    """Tries a forward pass that returns only its next state, and leaves the head to its caller."""
    module.step = module.forward  # type: ignore[assignment]
    if find_step(module) is not None:
        with suppress(InputError):
            return unchecked_cell(module, tokens, options, "the forward pass is itself the step.")
    del module.step
    return None


def unchecked_cell(
    module: nn.Module, tokens: TokenIds | None, options: ModelOptions, why: str
) -> tuple[Scorer, Scale]:
    """With nothing to check against, a wiring must be the only one, and use every weight."""
    if precision(module)[0].itemsize < 4:
        module = module.float()
    tables = embeddings(module)
    if tables:
        tokens = (
            check_table(tokens, tables[0]) if tokens else numbered_tokens(tables[0].num_embeddings)
        )
    ways = wirings(module, tokens, options.features, options.returns, checked=False)
    wiring, *others = (it[0] for it in ways)
    cell, name = CustomCell(wiring, tokens), type(module).__name__
    generator, features = torch.Generator().manual_seed(0), cell.info.features
    sample = list(torch.randn(4, 3, features or 1, generator=generator))
    sample = (
        sample if tokens is None else [it.long().abs()[:, 0] % len(tokens.rows) for it in sample]
    )
    with recording(module) as record:
        logits = cell.score(sample)
    for other in others:
        is_alike = other.features == wiring.features or tokens is not None
        if not is_alike or not agree(logits, CustomCell(other, tokens).score(sample)):
            ours, theirs = (
                " ".join(it for it in one.notes if it not in two.notes)
                for one, two in ((wiring, other), (other, wiring))
            )
            raise InputError(
                f"{wiring.subject} runs in more than one way, and {why} In one: {ours} In another: "
                f"{theirs} {_DECLARE}"
            )
    is_declared = all(callable(getattr(module, it, None)) for it in ("initial", "readout"))
    unused = [
        at
        for at, weights in module.named_parameters()
        if id(weights) not in record.touched and not torch.isin(weights, wiring.start).all()
    ]
    if unused and not is_declared:
        raise InputError(f"No step or readout of {name} uses {preview(unused)}. {_DECLARE}")
    notes = (*wiring.notes, wiring.head.scale.note, *(tokens.assumptions if tokens else ()))
    cell.info = cell.info.replace(
        assumptions=(*notes, f"The steps were checked against nothing, as {why}"),
        reading=None if is_declared else f"{' '.join(wiring.notes[1:])} That is assumed: {why}",
    )
    return cell, wiring.head.scale
