"""The ways in which a module, or an encoder and a decoder, may be called to write a string."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, product
from typing import Any

import torch
from torch import Tensor, nn

from nerode.base import InputError
from nerode.models.importers.torch.arguments import (
    NO_STATE,
    STATE_NAME,
    FirstState,
    Signature,
    first_states,
    learned_states,
    unpadded,
)
from nerode.models.importers.torch.outputs import main_output
from nerode.models.importers.torch.recording import skips_learned_state
from nerode.models.importers.torch.state_shape import tensors
from nerode.models.importers.torch.user_code import embeddings
from nerode.models.options import flag

_TARGET = re.compile(r"(trg|tgt|target|dec(oder)?_in)(?!.*(len|mask))")
_FORCING = re.compile(r"teach|forcing|tf_ratio")
_ENCODED = re.compile(r"out|memory|context|enc.*states$|enc(?!.*(hid|state|mask|len))")


@dataclass
class DecodingJob:
    """What the next call is to write, and what the last one wrote.

    Attributes:
        start: The id that the decoder reads first, if it is known.
        end: The id after which a batch need not go on, if there is one.
        steps: The most steps to take.
        forced: The (batch, steps) ids to feed back in place of its own choices, if any.
        written: The (batch, steps, classes) scores.
        feeds: Whether the ids are fed back by us, and not inside the user's code.
    """

    start: int | None
    end: int | None
    steps: int = 2
    forced: Tensor | None = None
    written: Tensor | None = None
    feeds: bool = False

    def first(self, x: Tensor) -> Tensor:
        """Returns a start token for each input."""
        if self.start is None:
            raise InputError(
                f"The decoder needs a start token. List its symbols with {flag('target_alphabet')}"
                ", and name that token <s> or SOS."
            )
        return torch.full((len(x),), self.start, device=x.device)

    def fed(self, chosen: Tensor, step: int) -> Tensor:
        """Returns the ids to read after a step: those that it chose, unless others are forced."""
        if self.forced is None or not 0 <= step < self.forced.shape[1]:
            return chosen
        column = self.forced[:, step].to(chosen.device)
        return column.repeat(chosen.numel() // len(column)).reshape(chosen.shape)

    def greedy(self, x: Tensor, advance: Callable[[Tensor], Tensor]) -> Tensor:
        """Feeds each step's likeliest symbol to the next step."""
        token, scores, self.feeds = self.first(x), [], True
        ended = torch.zeros_like(token, dtype=torch.bool)
        for step in range(self.steps):
            scores.append(advance(token).reshape(len(x), -1))
            token = self.fed(scores[-1].argmax(1), step)
            ended = ended | (token == self.end)
            if self.steps > DecodingJob.steps and ended.all():
                break
        return torch.stack(scores, 1)


class Writer(nn.Module):
    """Does its `job`, and returns the first step's scores, so that it opens as any module does.

    Attributes:
        table: The embedding through which the user's own loop feeds each symbol back.
    """

    def __init__(
        self, parts: list[nn.Module], write: Callable[..., Tensor], job: DecodingJob, first: int
    ) -> None:
        """`first` counts through the encoder's `first_states`, so that a copy makes its own."""
        super().__init__()
        self.names = ["encoder", "decoder"] if parts[1:] else ["module"]
        for name, part in zip(self.names, parts, strict=True):
            self.add_module(name, part)
        self.write, self.job, self._first = write, job, first
        self.table: str | None = None

    @property
    def first(self) -> FirstState:
        """Makes the state that the encoder is given."""
        return next(islice(_first_states(self._reader), self._first, None))

    @property
    def _reader(self) -> nn.Module:
        return self.get_submodule(self.names[0])

    def forward(self, x: Tensor) -> Tensor:
        with ExitStack() as hooks:
            if self.job.forced is not None and self.table is not None:
                steps = count(-1)  # Its first call reads the start token.
                hook = self.get_submodule(self.table).register_forward_pre_hook(
                    lambda _, given: (self.job.fed(given[0], next(steps)), *given[1:])
                )
                hooks.callback(hook.remove)
            parts = map(self.get_submodule, self.names)
            written = self.write(*parts, x, self.first.make(len(x)), self.job)
        if written.ndim != 3 or len(written) != len(x) or not written.is_floating_point():
            raise InputError(
                f"It wrote shape {tuple(written.shape)} for {len(x)} inputs. Make it return scores "
                "of shape (batch, steps, symbols), or wrap a function from string to string."
            )
        if self.job.steps > DecodingJob.steps:
            self.job.written = written
        return written[:, 0]

    def needs_learned_state(self, run: Callable[[], object]) -> bool:
        """Tells whether a `run` gives the encoder None in place of a first state that it holds."""
        reader = self._reader
        given_none = Signature.of(reader).needs_state and self.first is NO_STATE
        return given_none and any(learned_states(reader)) and skips_learned_state(reader, run)

    def can_force(self, run: Callable[[], object]) -> bool:
        """Watches a `run` on one input, to see where other symbols could be fed to the decoder."""
        calls: list[tuple[str, int]] = []
        with ExitStack() as hooks:
            for name, part in self.named_modules():
                if isinstance(part, nn.Embedding):
                    hook = part.register_forward_pre_hook(
                        lambda _, given, name=name: calls.append((name, given[0].numel()))
                    )
                    hooks.callback(hook.remove)
            self.job.feeds = False
            run()
        if not self.job.feeds and calls and calls[-1][0] != calls[0][0]:
            sizes = [size for name, size in calls if name == calls[-1][0]]
            self.table = calls[-1][0] if sizes[1:] and len(set(sizes)) == 1 else None
        return self.job.feeds or self.table is not None


def takes_target(module: nn.Module) -> bool:
    """Tells whether a module's forward pass reads a target string beside its input."""
    return bool(embeddings(module)) and any(map(_TARGET.match, Signature.of(module).required))


def writers(parts: list[nn.Module], job: DecodingJob) -> Iterator[Iterator[tuple[Writer, str]]]:
    """Yields the ways to call them, likeliest first, for each first state of the encoder."""
    return (_ways(parts, job, first) for first, _ in enumerate(_first_states(parts[0])))


def _first_states(reader: nn.Module) -> Iterator[FirstState]:
    return first_states(reader) if Signature.of(reader).needs_state else iter([NO_STATE])


def _ways(parts: list[nn.Module], job: DecodingJob, first: int) -> Iterator[tuple[Writer, str]]:
    """Yields each order of axes, with a sentence that says it."""
    name = " and ".join(type(part).__name__ for part in parts)
    named = type(name, (Writer,), {})  # Messages name the user's classes.
    for time_first, other in product((False, True), range(3 if parts[1:] else 2)):
        order = "time first" if time_first else "batch first"
        if parts[1:]:
            write: Callable[..., Tensor] = partial(_with_pair, time_first, other)
        else:
            write = partial(_with_module, time_first, time_first != bool(other))
        writer = named(parts, write, job, first)
        note = f"{name}: run in eval mode, {order}, and decoded greedily."
        yield writer, note + f" {writer.first.note}" * Signature.of(parts[0]).needs_state


def _supply(x: Tensor, time_first: bool) -> Callable[[str], Any]:
    like = torch.ones(x.shape[:2], dtype=torch.bool, device=x.device)
    return partial(unpadded, rows=len(x), length=x.shape[1], like=like.T if time_first else like)


def _swapped(values: Tensor, time_first: bool) -> Tensor:
    return values.transpose(0, 1).contiguous() if time_first else values


def _with_module(
    time_first: bool,
    writes_time_first: bool,
    module: nn.Module,
    x: Tensor,
    first: Any,
    job: DecodingJob,
) -> Tensor:
    signature, plain = Signature.of(module), _supply(x, time_first)
    forcing = [it for it in inspect.signature(module.forward).parameters if _FORCING.search(it)]

    def call(target: Tensor | None) -> Tensor:
        def supply(name: str) -> Any:
            if target is not None and _TARGET.match(name):
                return _swapped(target, time_first)
            return 0.0 if name in forcing else job.steps if "max" in name else plain(name)

        given, more = _swapped(x, time_first), dict.fromkeys(forcing, 0.0)
        returned = main_output(signature.call(module, given, supply, first, **more))
        return _swapped(returned, writes_time_first)

    if not takes_target(module):
        return call(None)
    if forcing:  # It feeds itself, and the target gives only the start token and the length.
        scores = call(job.first(x)[:, None].repeat(1, job.steps + 1))
        return scores if scores[:, 0].any() else scores[:, 1:]  # The start token's row is empty.
    written: list[Tensor] = []

    def advance(token: Tensor) -> Tensor:
        written.append(token)
        return call(torch.stack(written, 1))[:, -1]

    return job.greedy(x, advance)


def _with_pair(
    time_first: bool,
    token_axis: int,
    encoder: nn.Module,
    decoder: nn.Module,
    x: Tensor,
    first: Any,
    job: DecodingJob,
) -> Tensor:
    reads, writes, plain = Signature.of(encoder), Signature.of(decoder), _supply(x, time_first)
    returned = reads.call(encoder, _swapped(x, time_first), plain, first)
    items = list(returned) if isinstance(returned, tuple | list) else [returned]
    head, *_ = inspect.signature(decoder.forward).parameters
    # The encoder's outputs come before its state, if it returns more than the decoder's state.
    states = [it for it in (*writes.required, *writes.states) if STATE_NAME.search(it)]
    states = [it for it in dict.fromkeys(states) if not _ENCODED.search(it)]
    outputs = items[0]
    state = tensors(items)[-len(states) :] if len(states) > 1 else items[-1:][: len(states)]

    def keywords(state: Any) -> dict[str, Any]:
        others = (it for it in writes.required if it not in states)
        given = {it: outputs if _ENCODED.search(it) else plain(it) for it in others}
        return given | dict(zip(states, state, strict=True))

    if _ENCODED.search(head):  # It takes no token, so it has a loop of its own.
        return _swapped(main_output(decoder(outputs, **keywords(state))), time_first)

    def advance(token: Tensor) -> Tensor:
        nonlocal state
        token = (token, token[:, None], token[None])[token_axis]
        scores, *rest = decoder(token, **keywords(state))
        state = rest[: len(states)]
        return scores

    return job.greedy(x, advance)
