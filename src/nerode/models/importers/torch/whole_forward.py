"""Finds how to run a module on a whole input, in one call or by a loop."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from torch import nn

from nerode.base import InputError
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.arguments import NO_STATE, learned_states
from nerode.models.importers.torch.batch_size import held_batch_sizes
from nerode.models.importers.torch.discover import TrialSizes, remembers
from nerode.models.importers.torch.fit import find_forward
from nerode.models.importers.torch.forward import Forward, has_forward, other_widths
from nerode.models.importers.torch.recording import skips_learned_state
from nerode.models.importers.torch.repeatable import (
    Unrepeatable,
)
from nerode.models.importers.torch.streaming import Looped, looped


def whole_forward(
    module: nn.Module, tokens: TokenIds | None, features: int | None
) -> tuple[Forward, TokenIds | None]:
    """Finds how to run the module on a whole input: in one call, or else in one for each step."""
    usual = TrialSizes((features,) if features else ())
    trials = [(it, usual) for it in (module, *(looped(module) if has_forward(module) else ()))]
    if holds_batch_size := bool(held_batch_sizes(module)):
        trials += [(it, replace(usual, resizes=True)) for it, _ in trials]
    # Widths come before lengths, or a fixed width would pass for a fixed length.
    trials += [(module, TrialSizes(other_widths(module)))] * (tokens is None and features is None)
    trials += [(module, replace(usual, long=True))]
    found: list[tuple[bool, tuple[Forward, TokenIds | None]]] = []
    errors, is_usual = [], False
    for one, search in trials:
        if search is not usual and not search.resizes and is_usual:
            break
        try:
            forward, fitted = find_forward(one, tokens, search)
        except Unrepeatable:
            raise
        except InputError as error:
            errors.append(error)
            continue
        has_memory = remembers(forward) and (one is module or forward.positions)
        # A `view` of a fixed window also runs on one whole window a step, but mixes up a batch.
        # Code for a fixed batch may take the steps of one input for that batch.
        may_go_alone = one is module and search is usual and not holds_batch_size
        if has_memory and (forward.batched or may_go_alone):
            return _from_learned_state(forward), fitted
        if has_memory or one is module:
            found.append((bool(has_memory), (forward, fitted)))
        is_usual |= bool(has_memory) and search is usual
    if not found:
        raise errors[0]
    return max(found, key=lambda it: it[0])[1]


def _from_learned_state(forward: Forward) -> Forward:
    """Passes the module's learned first state in place of None, if it does not read that itself."""
    loop = forward.module if isinstance(forward.module, Looped) else None
    module, x = loop.cell if loop else forward.module, forward.sample(2, forward.shortest)
    takes_state = forward.signature.states if loop else forward.signature.needs_state
    if not takes_state or (loop or forward).first is not NO_STATE:
        return forward
    if not skips_learned_state(module, partial(forward, x)):
        return forward
    for first in learned_states(module):
        other = replace(forward, first=first)
        if loop:
            other = replace(forward, module=loop.starting_from(first))
        with suppress(InputError):
            other(x)
            return other
    return forward
