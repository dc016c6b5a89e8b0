"""Finding out by trial how a module's forward pass wants to be called."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import isqrt, prod

import torch
from torch import Tensor, nn

from nerode.base import InputError
from nerode.models.importers.comparing import agree
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.arguments import NO_STATE, Signature, first_states
from nerode.models.importers.torch.forward import (
    ORDERS,
    PACKINGS,
    UNBATCHED,
    Forward,
    SplitIds,
    input_widths,
    possible_bands,
    possible_lengths,
    possible_widths,
    step_list,
)
from nerode.models.importers.torch.recording import recording
from nerode.models.importers.torch.repeatable import Unrepeatable
from nerode.models.importers.torch.user_code import embeddings

_LONGER = 32  # For modules whose convolutions and pooling leave nothing of a short input.
_MOST_LENGTHS = 24
# No weight shows the size of a picture or a spectrum, so the usual ones are tried.
_BANDS, _SIDES = (32, 40, 64, 80, 128, 161, 257, 13, 20), (8, 28, 32, 64, 84)
_BATCH_FIRST, _TIME_FIRST, _, _TIME_LAST, _TIME_THIRD = ORDERS


@dataclass(frozen=True)
class TrialSizes:
    """What to try. By default, short inputs of the widths that the module's layers read.

    Attributes:
        widths: The numbers of real values a step to try instead.
        long: Whether to try the lengths that the module's sizes suggest.
        resizes: Whether to set the batch size that the module holds.
    """

    widths: tuple[int, ...] = ()
    long: bool = False
    resizes: bool = False


def discover(module: nn.Module, tokens: TokenIds | None, search: TrialSizes) -> Forward:
    """Finds how to call a module that reads these tokens, or else real values.

    A way is taken if the rows of a batch do not affect each other, and earlier steps affect later
    ones. If none passes both tests, the best of those that run is returned.
    """
    errors: list[InputError] = []
    ways = list(_ways(module, tokens, search.widths))
    if search.resizes:  # Only a batch can show that its size has no effect on the answers.
        ways = [replace(way, resizes=True) for way in ways if way.batched]
    trials = list(product(PACKINGS, [Forward.shortest]))
    if long := search.long:
        lengths = dict.fromkeys([_LONGER, *possible_lengths(module)[:_MOST_LENGTHS]])
        trials = list(product(PACKINGS, lengths))
    working: list[Forward] = []
    widths = input_widths(module)
    embeds = bool(tokens and embeddings(module))
    # A step that leaves its embedding to the caller may run on other things than it was meant for.
    must_look_up = bool(embeddings(module)) and (long if tokens else len(search.widths) != 1)
    for packing, shortest in trials:
        if working and packing != working[0].packing:
            break
        for way in ways:
            ends_in_time = way.order == _TIME_LAST or way.form not in ("values", "one-hot")
            if long and shortest in widths and ends_in_time and not embeds:
                continue  # A layer would take all the steps for the features of one.
            try:
                way = replace(way, packing=packing, shortest=shortest)
                if must_look_up and not _reads_a_table(way):
                    continue
                found = next(_fits(_with_lengths(way) if long else way), None)
                found = found and (_transposed(way, found) or _told_its_length(found) or found)
            except Unrepeatable:
                raise
            except InputError as error:
                errors = errors or [error]
                continue
            if found and found.batched and remembers(found):
                return found
            working += [found] if found else []
        if working and (not long or any(not it.fixed and remembers(it) for it in working)):
            break
    if working:
        # Read along the wrong axis, a module seems to score each position on its own.
        return max(working, key=lambda way: (remembers(way), way.batched, not way.positions))
    if errors:
        raise errors[0]
    raise InputError(
        f"{type(module).__name__}.forward gives no fixed number of outputs for an input, or needs "
        "an alphabet. Pass --alphabet, and make it return shape (batch, outputs)."
    )


def _ways(module: nn.Module, tokens: TokenIds | None, widths: tuple[int, ...]) -> Iterator[Forward]:
    tables = embeddings(module)
    ids, rows = (tokens.size, tokens.rows) if tokens else (0, ())
    probes = tuple(row for row in rows if not tables or row != tables[0].padding_idx) or rows
    if tokens is None:
        forms = [("values", width) for width in widths or possible_widths(module)]
        forms[1:1] = [("series", 1)] * (widths in ((), (1,)))
    elif tables:
        forms = [("ids", ids)]
    else:
        forms = [(form, ids) for form in ("ids", "one-hot", "columns", "numbers")]
        forms.sort(key=lambda form: form[0] != "one-hot" or ids not in input_widths(module))
    signature = Signature.of(module)
    firsts = list(first_states(module)) if signature.needs_state else [NO_STATE]
    masks = [torch.bool, *[torch.float32] * any("mask" in it for it in signature.required)]
    for (form, width), first, mask, order in product(forms, firsts, masks, list(ORDERS)[:4]):
        if order != _TIME_LAST or form in ("values", "one-hot"):
            way = Forward(module, form, width, order, probes, first=first, masks=mask)
            yield from [way] * (order != UNBATCHED)
            yield replace(way, batched=False)
    if tokens and tables and len(signature.unknown) == 1:
        splits = [
            SplitIds(signature.unknown[0], *it) for it in ((max(ids // 2, 1), True), (2, False))
        ]
        for split, order in product(splits, (_BATCH_FIRST, _TIME_FIRST)):
            yield Forward(module, "ids", ids, order, probes, first=firsts[0], split=split)
    if tokens and tables:  # A document of sentences.
        yield Forward(module, "ids", ids, _TIME_LAST, probes, first=firsts[0], frame=(1,))
    for frame, order in _frames(module, widths) if tokens is None and not widths[1:] else ():
        if widths in ((), (prod(frame),)):
            yield Forward(module, "values", prod(frame), order, first=firsts[0], frame=frame)


def _frames(module: nn.Module, widths: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], str]]:
    """Yields the shapes of a step of a spectrogram or a video, each with its order of axes."""
    if first := next((it for it in module.modules() if isinstance(it, nn.Conv2d)), None):
        bands = widths or (*_BANDS, *possible_bands(module), *possible_widths(module)[:8])
        spectra = [(first.in_channels, it) for it in dict.fromkeys(bands)]
        yield from product(spectra, (_TIME_LAST, _TIME_THIRD))
        # A convolutional cell also reads its own state.
        channels = [first.in_channels - first.out_channels // it for it in (4, 2)]
        channels = [it for it in (first.in_channels, *channels) if it > 0]
        pictures = product(
            channels, [isqrt(width // it) for width in widths for it in channels] or _SIDES
        )
        yield from product(((it, n, n) for it, n in pictures), (_BATCH_FIRST, _TIME_FIRST))


def _transposed(way: Forward, found: Forward) -> Forward | None:
    """A spectrogram that must have some number of steps may have that many bands instead."""
    if len(way.frame) != 2 or _takes(found, 2 * found.longer):
        return None
    frame = way.frame[0], found.shortest
    order = _TIME_LAST if way.order == _TIME_THIRD else _TIME_THIRD
    for shortest in (Forward.shortest, _LONGER):
        other = replace(way, frame=frame, width=prod(frame), order=order, shortest=shortest)
        if _takes(other, shortest) and _takes(other, 2 * other.longer):
            return next(_fits(other), None)
    return None


def _told_its_length(found: Forward) -> Forward | None:
    """A module may read just one length because an argument defaults to it, as in max_len=10."""
    for name, default in found.signature.counts if found.fixed else ():
        told = replace(found, length_argument=name, fixed=False, shortest=Forward.shortest)
        if default == found.shortest and _takes(told, told.shortest) and _takes(told, 2 * default):
            return next(_fits(told), None)
    return None


def _takes(call: Forward, length: int) -> bool:
    try:
        call.returned(call.sample(2 if call.batched else 1, length))
    except InputError:
        return False
    return True


def _reads_a_table(call: Forward) -> bool:
    """Tells whether a call looks anything up, as in one of the module's embeddings."""
    with recording(call.module) as record:
        call.returned(call.sample(3 if call.batched else 1, call.shortest))
    weights = (it for table in embeddings(call.module) for it in table.parameters())
    return bool(record.lookups) or not record.touched.isdisjoint(map(id, weights))


def _with_lengths(call: Forward) -> Forward:
    """Sees whether a module that runs on this length takes or reads no other."""
    inputs = call.sample(3 if call.batched else 1, 2 * call.shortest)

    def output(length: int) -> Tensor | None:
        try:
            return call.raw(inputs[:, :length])
        except InputError:
            return None

    own = call.raw(inputs[:, : call.shortest])
    if output(call.shortest + 2) is None:
        return replace(call, fixed=True)
    if (twice := output(2 * call.shortest)) is None or not agree(own, twice):
        return call
    read = bisect_left(range(call.shortest), True, 1, key=lambda it: output(it) is not None)
    return replace(call, shortest=read, fixed=True) if read > 2 else call


def _fits(call: Forward) -> Iterator[Forward]:
    """Yields the call with each reading of its output that holds up."""
    rows = 3 if call.batched else 1
    inputs = call.sample(rows, call.longer)
    if call.split and not _joins_ids(call):
        return
    call = _with_scores(call, inputs)
    short, long = call.raw(inputs[:, : call.shortest]), call.raw(inputs)
    if not agree(long, call.raw(inputs)):
        raise Unrepeatable(
            f"{call.subject} gave two answers for one input, even with torch's noise switched off. "
            "Remove what is random or kept between calls."
        )
    outputs, orders = _readings(short, long, rows)
    if call.fixed and long.ndim == 3 and call.shortest in long.shape[:2]:
        outputs, orders = long.shape[-1], ("BTC", "TBC")
    elif not call.fixed and orders == (None,) and long.ndim == 3:
        # Pooling may give as many positions for both lengths.
        twice = call.raw(call.sample(rows, 2 * call.longer)) if call.shortest >= _LONGER else long
        if twice.shape != long.shape:
            outputs, orders = long.shape[-1], ("BTC", "TBC")
    for positions in orders:
        reading = replace(call, outputs=outputs, positions=positions)
        if call.batched:
            try:
                reading(inputs[:1])
            except InputError:
                reading = replace(reading, pairs=True)
        if agree(_everywhere(reading, inputs), _everywhere(reading, inputs, 1)):
            yield replace(reading, mixes_steps=_mixes_steps(reading, inputs[:, :1]))


def _joins_ids(call: Forward) -> bool:
    """Tells whether the module joins two arguments into just the ids that they were made from."""
    inputs = call.sample(16, call.shortest)
    with recording(call.module) as record:
        call.returned(inputs)
    orders = inputs.flatten().tolist(), inputs.T.flatten().tolist()
    return any(it.ids in orders and it.rows == call.width for it in record.lookups)


def _with_scores(call: Forward, inputs: Tensor) -> Forward:
    """Finds the scores among what it returns.

    They are neither a recurrent layer's states, nor the score of a path that comes before its tags.
    """
    shorter = step_list(call.returned(inputs[:, : call.shortest]))
    if len(shorter) == call.shortest and len(step_list(call.returned(inputs))) == call.longer:
        return replace(call, listed=True)
    single: Forward | None = None
    for skip in range(4):
        try:
            with recording(call.module) as record:
                returned = replace(call, skip=skip).raw(inputs)
        except InputError:
            break
        classes = len(record.head[-1].dense.weight) if record.head else 0
        if single and returned.numel() != inputs.shape[:2].numel():
            break
        is_whole = not returned.is_floating_point() and returned.dtype != torch.bool
        if is_whole and classes > 1 and 0 <= returned.min() <= returned.max() < classes:
            return replace(call, skip=skip, classes=classes)
        if single:
            break
        states = record.states().double() if record.recurrent else None
        if states is None or not torch.isin(returned.double(), states).all():
            if classes < 2 or returned.numel() != len(inputs):
                return replace(call, skip=skip)
            single = replace(call, skip=skip)  # One number from several classes: tags may follow.
    return single or call


def _mixes_steps(call: Forward, steps: Tensor) -> bool:
    """Code that streams has a branch for one step, which may be written for one input only."""
    try:
        return not agree(call(steps), torch.cat([call(row[None]) for row in steps]))
    except InputError:
        return True


def _readings(short: Tensor, long: Tensor, rows: int) -> tuple[int, tuple[str | None, ...]]:
    """Says how many outputs there are and how they may lie, from inputs two steps apart."""
    growth = long.numel() - short.numel()
    outputs, remainder = divmod(growth, 2 * rows) if growth else divmod(long.numel(), rows)
    if growth and long.ndim == 3 and long.shape[-1] == short.shape[-1]:
        outputs, remainder = long.shape[-1], 0  # A stride may leave fewer positions than steps.
    if remainder or outputs < 1:
        return 0, ()
    if growth and outputs > 1 and long.shape[-1] == short.shape[-1] + 2 and long.ndim > 1:
        return outputs, ("BCT",)
    return outputs, ("BTC", "TBC") if growth else (None,)


def remembers(call: Forward) -> bool:
    """Tells whether the output at one end of an input depends on any other step."""
    inputs = call.sample(8, call.shortest)
    for end in (-1, 0) if call.positions else (-1,):
        other = call.sample(8, call.shortest, 1)
        other[:, end] = inputs[:, end]
        if not torch.equal(_everywhere(call, inputs)[:, end], _everywhere(call, other)[:, end]):
            return True
    return False


def _everywhere(call: Forward, inputs: Tensor, rows: int | None = None) -> Tensor:
    parts = inputs.split(rows or call.most_rows(inputs.shape[1]))
    return torch.cat([call.every_position(part) for part in parts])
