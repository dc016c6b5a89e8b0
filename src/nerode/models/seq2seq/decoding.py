"""The driver of `decode`, and beam search over one batch. With a beam of one it is greedy."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from nerode.base import InputError, Vocabulary
from nerode.core import Decoded, Edit, Encoded, State, Transducer, check_site, step_limit
from nerode.models.seq2seq.networks.base import DecoderStep

_WIDEST_BEAM = 4096

Advance = Callable[[Tensor, State, Tensor | None, int], DecoderStep]
"""Takes a step, given each row's input, state and last id (None at first), and the time.

The logits are those of the target symbols, and then of the end symbol.
"""


BatchSearch = Callable[[int], Iterable[Decoded]]
"""Decodes one batch with a beam of the given width."""


class SearchingTransducer(Transducer):
    """Checks the arguments of `decode`, and keeps the best of what its searches find."""

    @torch.no_grad()
    def decode(
        self,
        inputs: Sequence[Encoded],
        *,
        steps: int | Sequence[int] | None = None,
        limit: int | Sequence[int] | None = None,
        beam: int = 1,
        edits: Sequence[Edit] = (),
        attention: bool = False,
    ) -> list[Decoded]:
        if not isinstance(beam, Integral) or not 1 <= beam <= _WIDEST_BEAM:
            raise InputError(f"The beam is {beam!r}. Use a whole number from 1 to {_WIDEST_BEAM}.")
        self._check_edits(edits)
        is_free = steps is None and limit is None
        limits = self._usual_limits(inputs) if is_free else _given_limits(inputs, steps, limit)
        decoded = {}
        for rows, run in self._searches(inputs, limits, edits, beam, steps is None, attention):
            # A beam can lose the greedy output on the way, and end with a less probable one.
            for row, *outputs in zip(rows, *map(run, sorted({1, beam})), strict=True):
                decoded[row] = max(outputs, key=lambda output: output.log_probability)
        return [decoded[row] for row in range(len(inputs))]

    @abstractmethod
    def _searches(
        self,
        inputs: Sequence[Encoded],
        limits: Tensor,
        edits: Sequence[Edit],
        beam: int,
        stop: bool,
        attention: bool,
    ) -> Iterator[tuple[list[int], BatchSearch]]:
        """Yields each batch's rows and its search. With `stop`, the end symbol ends an output."""

    def _usual_limits(self, inputs: Sequence[Encoded]) -> Tensor:
        """Returns the most steps for each input, unless the caller says."""
        return torch.tensor([step_limit(len(one)) for one in inputs], dtype=torch.long)

    def _check_edits(self, edits: Sequence[Edit]) -> None:
        for edit in edits:
            check_site(edit.site, self.sites)


class BeamResult(NamedTuple):
    """Each input's best output.

    Attributes:
        ids: Shape (batch, longest).
        lengths: How many steps each took.
        scores: The log-probability of each.
        attention: Shape (batch, longest, the encoder's tokens), if asked for.
    """

    ids: Tensor
    lengths: Tensor
    scores: Tensor
    attention: Tensor | None


class _Choice(NamedTuple):
    """For the inputs still running at one step: each slot's id, the slot before it, and weights."""

    inputs: Tensor
    ids: Tensor
    parents: Tensor
    attention: Tensor | None


def decoded_from(
    ids: Sequence[int], target: Vocabulary, score: float, attention: Tensor | None = None
) -> Decoded:
    """Returns the output that these ids spell, up to the first end symbol among them."""
    end = len(target.symbols)
    length = ids.index(end) if end in ids else len(ids)
    return Decoded(tuple(ids), target.decode(ids[:length]), end in ids, score, attention)


def _given_limits(
    inputs: Sequence[Encoded], steps: int | Sequence[int] | None, limit: int | Sequence[int] | None
) -> Tensor:
    """Returns the most steps for each input, given the arguments of `decode`."""
    if steps is not None and limit is not None:
        raise InputError("Both steps and limit were given. Leave one out.")
    name, given = ("limit", limit) if steps is None else ("steps", steps)
    assert given is not None
    counts = [given] * len(inputs) if isinstance(given, int | float | Integral) else list(given)
    if len(counts) != len(inputs) or not all(
        isinstance(count, Integral) and 1 <= count < 2**31 for count in counts
    ):
        raise InputError(
            f"{name} must be a whole number of at least 1, or one for each of the "
            f"{len(inputs):,} inputs. Count the end symbol as a step."
        )
    return torch.tensor(counts, dtype=torch.long)


def search(
    advance: Advance,
    state: State,
    limits: Tensor,
    device: torch.device,
    *,
    beam: int,
    stop: bool,
    keys: int = 0,
) -> BeamResult:
    """Decodes each input for at most its limit of steps.

    An output that has ended keeps its place in the beam and its score. Scores only fall, so the
    search is over once such an output leads.

    Args:
        advance: The decoder.
        state: Its first state, with a row for each input.
        limits: The most steps for each input, at least one.
        device: Where the logits are.
        beam: How many outputs to keep at each step.
        stop: Whether the end symbol ends an output.
        keys: The most tokens in the encoder, or 0 to keep no attention weights.
    """
    batch, previous = len(limits), None
    inputs = torch.arange(batch)
    scores = torch.zeros(batch, 1, dtype=torch.float64, device=device)
    ended = torch.zeros_like(scores, dtype=torch.bool)
    best = scores.new_zeros(batch)
    choices: list[_Choice] = []
    while len(inputs):
        slots = scores.shape[1]
        step = advance(inputs.repeat_interleave(slots), state, previous, len(choices))
        logits, end = step.logits.view(len(inputs), slots, -1), step.logits.shape[1] - 1
        scores, ids, parents = _extend(scores, logits, ended, beam)
        attention = None
        if keys and step.attention is not None:
            attention = step.attention.unflatten(0, (-1, slots))
        choices.append(_Choice(inputs, ids, parents, attention))
        ended = (ids == end) & stop
        done = ended[:, 0].cpu() | (limits[inputs] <= len(choices))
        state = step.state
        if beam > 1 or done.any():
            best[inputs[done]] = scores[done, 0]
            rows = (torch.arange(len(inputs), device=device)[:, None] * slots + parents)[~done]
            state = tuple(part.index_select(0, rows.flatten()) for part in state)
            inputs, scores, ids, ended = (part[~done] for part in (inputs, scores, ids, ended))
        previous = ids.flatten()
    return _backtrack(choices, best, end if stop else None, keys)


def _extend(scores: Tensor, logits: Tensor, ended: Tensor, beam: int) -> tuple[Tensor, ...]:
    """Returns the scores of the best continuations, their ids, and the slots that they continue."""
    if beam == 1:
        largest, ids = logits.max(2)
        return scores + (largest - logits.logsumexp(2)), ids, torch.zeros_like(ids)
    gains, classes = logits.log_softmax(2), logits.shape[2]
    gains[ended] = gains.new_tensor([-torch.inf] * (classes - 1) + [0.0])
    candidates = (scores[..., None] + gains).flatten(1)
    scores, chosen = candidates.topk(min(beam, candidates.shape[1]), 1)
    return scores, chosen % classes, chosen // classes


def _backtrack(choices: list[_Choice], scores: Tensor, end: int | None, keys: int) -> BeamResult:
    """Follows each input's best hypothesis from its last step back to its first."""
    ids = scores.new_full((len(scores), len(choices)), -1, dtype=torch.long)
    slots = torch.zeros_like(ids[:, 0])
    weights = choices[0].attention
    attention = None if weights is None else weights.new_zeros(*ids.shape, keys)
    for time, (inputs, chosen, parents, weights) in reversed(list(enumerate(choices))):
        own = slots[inputs, None]
        ids[inputs, time] = chosen.gather(1, own)[:, 0]
        slots[inputs] = before = parents.gather(1, own)[:, 0]
        if attention is not None and weights is not None:
            attention[inputs, time, : weights.shape[2]] = weights[torch.arange(len(own)), before]
    lengths = (ids >= 0).sum(1)
    if end is not None:
        lengths = lengths.minimum(((ids == end).cumsum(1) == 0).sum(1) + 1)
    return BeamResult(ids, lengths, scores, attention)
