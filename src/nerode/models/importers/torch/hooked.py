"""A module as a `Traceable` model: its own forward pass runs, and is traced and edited in place."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor, nn

from nerode.base import InputError, preview
from nerode.core import (
    REVERSE,
    Edit,
    Encoded,
    ModelInfo,
    Path,
    Traceable,
    apply_edits,
    edit_sequence,
    equal_lengths,
    site_parts,
    steps_per_batch,
)
from nerode.models.importers.comparing import agree
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.hooks import submodules, tapping
from nerode.models.importers.torch.state_shape import grown_axes
from nerode.models.importers.torch.unrolling import Passes, SiteTap, Unrolling, repeated_passes
from nerode.models.importers.torch.vectors import OnVectors
from nerode.models.network import faded
from nerode.models.tracing import input_positions

Recording = tuple[Tensor, dict[str, Tensor]]

_PROBE_ROWS = 3
_SORTED_ROWS = 24  # Up to 16 equal lengths, torch's sort happens to keep their order.


class HookedModule(Traceable):
    """Runs the user's forward pass for every answer. Only inputs of one length go together.

    Attributes:
        calling: That forward pass.
    """

    def __init__(self, calling: ModuleSource) -> None:
        forward, tokens = calling.forward, calling.tokens
        self.calling, self.outputs = calling, forward.outputs
        self.vocabulary = tokens.vocabulary if tokens else None
        self.info = ModelInfo(
            origin="module",
            features=None if tokens else forward.width,
            parameters=sum(weights.numel() for weights in forward.module.parameters()) or None,
        )
        self._module, self._batched = forward.module, forward.batched
        self._probe_length = calling.shortest if forward.fixed else forward.longer

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self.calling(inputs)

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> Recording:
        longest = max(map(len, inputs), default=0)
        logits = torch.zeros(len(inputs), self.outputs)
        widths = {it: size for it, size in self.sites.items() if sites is None or it in sites}
        kept = {name: torch.zeros(len(inputs), longest, size) for name, size in widths.items()}
        for rows in equal_lengths(inputs, self._batch_size):
            scores, recorded = self._run([inputs[row] for row in rows], edits)
            logits[rows] = scores.float().cpu()
            for name in recorded.keys() & kept.keys():
                kept[name][rows, : recorded[name].shape[1]] = recorded[name].float().cpu()
        return logits, kept

    def score_faded(self, inputs: Sequence[Encoded], weights: Tensor) -> Tensor | None:
        calling, vectors = self.calling, OnVectors.of(self.calling.forward)
        has_vectors = vectors.table or vectors.lookup or calling.forward.form == "one-hot"
        if not has_vectors or not self._batched or {*map(len, inputs)} != {weights.shape[1]}:
            return None
        assert calling.tokens is not None
        x = faded(vectors.embed(calling.fed(inputs)), weights, calling.tokens.fed_frame)
        scores = vectors.last(calling.forward.paired(x))[: len(x)]
        return calling.scale.to_logits(scores, calling.forward.subject)

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        if edits:
            found = self.calling.by_position(
                inputs, lambda fed: self._record(fed, edits)[0], self._batch_size
            )
        else:
            found = self.calling.position_logits(inputs)
        return super().position_logits(inputs, edits) if found is None else found

    def without_end(self) -> Self:
        if (calling := self.calling.without_end()) is self.calling:
            return self
        view = copy.copy(self)
        view.calling, view.info = calling, self.info.replace(judges_empty=calling.empty is None)
        return view

    def _batch_size(self, length: int) -> int:
        most = self.calling.most_rows(length)  # They must go in one call.
        fitting = steps_per_batch(4 * (length + 2) * (1 + sum(self.sites.values())))
        return min(most, fitting) if self._batched and self._keeps_rows else 1

    @cached_property
    def _keeps_rows(self) -> bool:
        """Whether its sites hold a batch in the order given. Code that sorts by length may not."""
        rows = min(_SORTED_ROWS, self.calling.forward.most_rows(self._probe_length + 2))
        fed = self._sample(rows, self._probe_length)
        with torch.no_grad():
            given, rolled = (self._record(it, ())[1] for it in (fed, fed.roll(1, 0)))
        return all(agree(given[site].roll(1, 0), rolled[site]) for site in given)

    def _run(self, inputs: Sequence[Encoded], edits: Sequence[Edit]) -> Recording:
        reads_tokens = any(self.calling.added) and self.calling.empty is None
        if not len(inputs[0]) and not (edits and reads_tokens):
            return self.calling(inputs), {}
        logits, recorded = self._record(self.calling.fed(inputs), edits)
        return logits[:, -1], recorded

    def _record(self, fed: Tensor, edits: Sequence[Edit]) -> Recording:
        """Returns the (batch, positions, outputs) logits, and the sites' values."""
        raise NotImplementedError

    def _positions(self, fed: Tensor) -> Tensor:
        """Returns the position that each step reads, or -1 on a start or end token."""
        tokens = self.calling.tokens
        ours = sum(tokens.fed_frame) if tokens else 0
        length = fed.shape[1] - ours
        lead, trail = self.calling.added
        return input_positions(torch.arange(lead + length + trail), lead, torch.tensor([length]))[0]

    def _sample(self, rows: int, length: int, seed: int = 0) -> Tensor:
        forward, tokens = self.calling.forward, self.calling.tokens
        if tokens is None:
            return forward.sample(rows, length, seed)
        ids = replace(forward, probes=tuple(range(len(tokens.rows)))).sample(rows, length, seed)
        return tokens.feed(ids)

    def _varied(self, position: int) -> tuple[Tensor, Tensor]:
        """Returns two batches that differ at one position only."""
        rows = 8 if self._batched else 1
        fed = self._sample(rows, self._probe_length)
        others = (self._sample(rows, self._probe_length, seed) for seed in range(1, 20))
        tokens = self.calling.tokens
        at = position + (tokens.fed_frame[0] if tokens else 0)
        changed = fed.clone()
        changed[:, at] = next((it for it in others if (it[:, at] != fed[:, at]).any()), fed)[:, at]
        return fed, changed


class LayerSites(HookedModule):
    """Its sites are the states and gates of torch's recurrent layers and cells in the module."""

    def __init__(self, calling: ModuleSource) -> None:
        super().__init__(calling)
        rows = _PROBE_ROWS if self._batched else 1
        fed = self._sample(rows, self._probe_length)
        total = len(self._positions(fed))
        self._passes: dict[str, Passes] = {}
        _, seen, run = self._unrolled(fed, None, False)
        repeated = {}
        if any(len(calls) > total for calls in run.cell_calls.values()):
            other = self._unrolled(self._sample(rows, self._probe_length, 1), None, False)[2]
            repeated = repeated_passes(run, other, total)
            self._passes = {owner: it for owner, it in repeated.items() if it}
            _, seen, run = self._unrolled(fed, None, False)
        owners, unmatched = run.owners, repeated.keys() - self._passes.keys()
        seen = {
            site: values
            for site, values in seen.items()
            if len(values) == rows and owners[_layer(site)] not in unmatched
        }
        # A decoder's steps, or a layer over the letters of each word, have no position of ours.
        if calling.forward.fixed:
            first = next(iter(seen.values()), fed).shape[1]
            seen = {site: it for site, it in seen.items() if it.shape[1] in (first, total)}
        else:
            length = min(3 * fed.shape[1], calling.longest or 3 * fed.shape[1])
            longer, later = self._steps(self._sample(rows, length))
            # Nor has one that starts afresh on each part of the input.
            restarted = {later[it] for it in later.keys() - owners.keys()}
            seen = {
                site: it
                for site, it in seen.items()
                if longer.get(site, it).shape[1] > it.shape[1]
                and (it.shape[1] == total or owners[_layer(site)] not in restarted)
            }
        self.sites = {site: values.shape[-1] for site, values in seen.items()}
        # The state of torch's layers is only h and c.
        self.gate_sites = tuple(it for it in seen if site_parts(it)[1] not in ("h", "c"))
        counts = {_layer(site): values.shape[1] for site, values in seen.items()}
        begins, ends = self._steps_reading(0), self._steps_reading(self._probe_length - 1)
        self._flipped = {it for it, step in ends.items() if step < begins.get(it, 1)}
        for upper in (it for it in counts if it in ends and ends[it] == begins.get(it)):
            if self._is_fed_backwards(upper, fed, counts):
                self._flipped.add(upper)
        self._leads = self._find_leads(
            {it: count for it, count in counts.items() if count > total}, begins, ends
        )
        self._strided = {it for it, count in counts.items() if count != total} - self._leads.keys()
        layers = dict.fromkeys(map(_layer, seen))
        places = ", ".join(f"{layer} is in {owners[layer] or 'it'!r}" for layer in layers)
        self.assumptions = (
            f"Its recurrent layers are traced and edited inside its forward pass: {places}.",
            *(
                f"{layer} does not take one step for each position, so each position is given the "
                "step that lies as far through the input."
                for layer in sorted(self._strided)
            ),
        )
        if others := {owners[it] for it in owners if it.removesuffix(REVERSE) not in layers}:
            note = f"The steps of {preview(sorted(others))} match no positions, and are not traced."
            self.assumptions += (note,)

    def backward_units(self, site: str) -> int:
        return self.sites[site] * ((REVERSE in site) != (_layer(site) in self._flipped))

    def _steps(self, fed: Tensor) -> tuple[dict[str, Tensor], dict[str, str]]:
        """Returns each site's (batch, steps, width) values, and each layer's submodule."""
        _, seen, run = self._unrolled(fed, None, False)
        return seen, run.owners

    def _unrolled(
        self, fed: Tensor, change: SiteTap | None, two_paths: bool
    ) -> tuple[Tensor, dict[str, Tensor], Unrolling]:
        seen: dict[str, dict[int, Tensor]] = defaultdict(dict)

        def tap(site: str, values: Tensor, path: Path, step: int) -> Tensor:
            values = change(site, values, path, step) if change else values
            if path == "output":
                seen[site][step] = values.clone()  # The module may go on to work in place.
            return values

        length = len(self._positions(fed))
        with Unrolling(self._module, tap, length, two_paths=two_paths, passes=self._passes) as run:
            logits = self.calling.every_position(fed)
        stacked = {it: torch.stack([at[t] for t in sorted(at)], 1) for it, at in seen.items()}
        return logits, stacked, run

    def _steps_reading(self, position: int) -> dict[str, int]:
        """Returns each layer's first step that depends on a position, if any does."""
        return self._first_moved(*(self._steps(fed)[0] for fed in self._varied(position)))

    def _is_fed_backwards(self, upper: str, fed: Tensor, counts: dict[str, int]) -> bool:
        """Above both directions every step reads every position, so a layer below is varied."""
        plain, layers = self._steps(fed)[0], [*counts]

        def first_moved(lower: str, step: int) -> int | None:
            def nudge(site: str, values: Tensor, path: Path, at: int) -> Tensor:
                return values + ((site, path, at) == (f"{lower}.h", "output", step))

            return self._first_moved(plain, self._unrolled(fed, nudge, True)[1]).get(upper)

        for lower in reversed(layers[: layers.index(upper)]):
            begins, ends = first_moved(lower, 0), first_moved(lower, counts[lower] - 1)
            if begins is not None and ends is not None and begins != ends:
                return (ends < begins) != (lower in self._flipped)
        return False

    def _first_moved(self, one: dict[str, Tensor], other: dict[str, Tensor]) -> dict[str, int]:
        """Returns each layer's first step at which two runs differ, if any does."""
        ahead = (site for site in self.sites if site.endswith(".h") and REVERSE not in site)
        moved = {_layer(it): (one[it] != other[it]).any(2).any(0).tolist() for it in ahead}
        return {layer: steps.index(True) for layer, steps in moved.items() if True in steps}

    def _find_leads(
        self, counts: dict[str, int], begins: dict[str, int], ends: dict[str, int]
    ) -> dict[str, int]:
        """Finds the layers that also read a prompt or blanks, and how many steps come first."""
        leads: dict[str, int] = {}
        by_count: dict[int, int] = {}
        for layer in (it for it in counts if it in begins and it in ends):
            span = abs(ends[layer] - begins[layer])
            if span == self._probe_length - 1:
                token = self.calling.added[layer in self._flipped]
                leads[layer] = by_count[counts[layer]] = min(begins[layer], ends[layer]) - token
            elif not span and counts[layer] in by_count:  # Above a layer that reads both ways.
                leads[layer] = by_count[counts[layer]]
        return leads

    def _record(self, fed: Tensor, edits: Sequence[Edit]) -> Recording:
        positions = self._positions(fed)
        total, counts = len(positions), {}
        if edits and self._strided:
            counts = {site: values.shape[1] for site, values in self._steps(fed)[0].items()}

        def change(site: str, values: Tensor, path: Path, step: int) -> Tensor:
            if site not in self.sites:
                return values
            if _layer(site) in self._strided:
                step = _position_of(step, counts[site], total)
            step -= self._leads.get(_layer(site), 0)
            if _layer(site) in self._leads and not 0 <= step < total:
                at = positions.new_tensor(-1)  # As on a start or end token.
            else:
                step = min(step, total - 1)
                at = positions[-1 - step if _layer(site) in self._flipped else step]
            return apply_edits(edits, site, values, path, at.expand(len(values)).to(values.device))

        two_paths = any(edit.on != "both" for edit in edits)
        logits, seen, _ = self._unrolled(fed, change if edits else None, two_paths)
        recorded = {}
        for site in filter(seen.__contains__, self.sites):  # A short input may skip a layer.
            values = seen[site][: len(fed)]
            if _layer(site) in self._strided:
                values = values[:, _steps_at(values.shape[1], total)]
            elif (lead := self._leads.get(_layer(site))) is not None:
                values = values[:, lead : lead + total]
            if values.shape[1] != total:
                self._check_truncated(fed, site, values.shape[1])
                values = nn.functional.pad(values, (0, 0, 0, total - values.shape[1]))
            values = values.flip(1) if _layer(site) in self._flipped else values
            recorded[site] = values[:, positions >= 0]
        return logits, recorded

    def _check_truncated(self, fed: Tensor, site: str, steps: int) -> None:
        """A module that stops reading has no activations from there on. Others are refused."""
        run = self.calling.every_position
        if steps > fed.shape[1] or not agree(run(fed)[:, -1], run(fed[:, :steps])[:, -1]):
            raise InputError(
                f"{_layer(site)} takes {steps:,} steps on an input of {fed.shape[1]:,}, so they "
                f"cannot be matched to positions. Use inputs of at most {steps:,} steps."
            )


def _steps_at(steps: int, positions: int) -> Tensor:
    """Returns the step that each position shows. Of several, that is the last."""
    if steps > positions:
        return (torch.arange(1, positions + 1) * steps - 1) // positions
    return torch.arange(positions) * steps // positions


def _position_of(step: int, steps: int, positions: int) -> int:
    """Returns the position that a step belongs to. Of several, that is the first."""
    return step * positions // steps if steps > positions else -(-step * positions // steps)


def _layer(site: str) -> str:
    return site_parts(site)[0].removesuffix(REVERSE)


@dataclass(frozen=True)
class _Axes:
    """Where batch and time lie in a submodule's output. No `time` means one call a step."""

    batch: int | None
    time: int | None

    def canonical(self, values: Tensor) -> Tensor:
        """Returns a view with batch and time first."""
        batch, time = self.batch, self.time
        if batch is None:
            values, batch = values[..., None], values.ndim
        if time is None:
            values, time = values[..., None], values.ndim
        return values.movedim((batch, time), (0, 1))


class SubmoduleSites(HookedModule):
    """Its sites are what the named submodules return."""

    edits_recurrence = False

    def __init__(self, calling: ModuleSource, names: str | Iterable[str]) -> None:
        super().__init__(calling)
        self._parts = submodules(self._module, names)
        self._axes = self._find_axes()
        recorded = self._record(self._sample(1, self._probe_length), ())[1]
        self.sites = {name: values.shape[-1] for name, values in recorded.items()}
        stepped = [name for name, axes in self._axes.items() if axes.time is None]
        whole = [name for name in self._axes if name not in stepped]
        notes = {
            "The calls of {}, one a step, are taken to go from first to last.": stepped,
            "An edit at {} changes the sequence that it returns, and no state inside it.": whole,
        }
        self.assumptions = tuple(it.format(preview(own)) for it, own in notes.items() if own)

    def backward_units(self, site: str) -> int:
        part = self._parts[site]
        return self.sites[site] // 2 if isinstance(part, nn.RNNBase) and part.bidirectional else 0

    @classmethod
    def with_memory(cls, calling: ModuleSource) -> Self | None:
        """Takes the innermost submodules whose values at one position depend on the others.

        Those of the user's own classes are preferred to torch's, which only pass memory on.
        """
        parts = {name: part for name, part in calling.forward.module.named_modules() if name}
        libraries = "torch", "nerode.nn"
        own = [name for name, it in parts.items() if not type(it).__module__.startswith(libraries)]
        for candidates in (own, [name for name in parts if name not in own]):
            names: list[str] = []
            for name in reversed(candidates):
                with suppress(InputError):
                    outer = any(inner.startswith(f"{name}.") for inner in names)
                    if not outer and cls(calling, [name])._has_memory(name):
                        names.insert(0, name)
            if names:
                return cls(calling, names)
        return None

    def _has_memory(self, site: str) -> bool:
        one, other = (self._record(fed, ())[1][site] for fed in self._varied(1))
        return not torch.equal(one[:, [0, 2]], other[:, [0, 2]])

    def _record(self, fed: Tensor, edits: Sequence[Edit]) -> Recording:
        positions = self._positions(fed)
        seen: dict[str, list[Tensor]] = defaultdict(list)

        def tap(name: str, returned: Tensor) -> Tensor:
            view = self._axes[name].canonical(returned)
            done = len(seen[name]) if self._axes[name].time is None else 0
            own = positions[done : done + view.shape[1]]
            values = view.reshape(*view.shape[:2], -1)
            changed = (
                edit_sequence(edits, name, values, own) if len(own) == view.shape[1] else values
            )
            # A copy, since a later layer may work in place.
            seen[name].append(changed.clone())
            if changed is not values:
                returned = returned.clone()
                self._axes[name].canonical(returned).copy_(changed.reshape(view.shape))
            return returned

        with tapping(self._parts, tap):
            logits = self.calling.every_position(fed)
        recorded = {}
        for name in self._parts:
            if (steps := sum(part.shape[1] for part in seen[name])) != len(positions):
                raise InputError(
                    f"The submodule {name!r} gives {steps:,} positions for an input of "
                    f"{len(positions):,}, so they cannot be matched to words. Name another."
                )
            recorded[name] = torch.cat(seen[name], 1)[: len(fed), positions >= 0]
        return logits, recorded

    def _shapes(self, rows: int, length: int) -> dict[str, list[torch.Size]]:
        shapes: dict[str, list[torch.Size]] = {name: [] for name in self._parts}

        def tap(name: str, returned: Tensor) -> Tensor:
            shapes[name].append(returned.shape)
            return returned

        with tapping(self._parts, tap):
            self.calling.every_position(self._sample(rows, length))
        return shapes

    def _find_axes(self) -> dict[str, _Axes]:
        """Sees which axis of each output grows with the length, and which with the batch."""
        rows, length = _PROBE_ROWS if self._batched else 1, self._probe_length
        base = self._shapes(rows, length)
        longer = self._shapes(rows, length + 1) if not self.calling.forward.fixed else {}
        if not longer:  # Time is then whatever has the size of the input.
            size = length + sum(self.calling.added)
            for name, calls in base.items():
                grown = [torch.Size(it + (it == size) for it in shape) for shape in calls]
                longer[name] = [*calls, *calls[:1]] if len(calls) == size else grown
        wider = self._shapes(rows + 1, length) if self._batched else base
        found = {}
        for name, calls in base.items():
            if not calls:
                raise InputError(f"The forward pass never calls {name!r}. Name another submodule.")
            batch, time = (grown_axes(calls[0], other[name][0]) for other in (wider, longer))
            merged = batch == time or len(wider[name]) != len(calls) or len(batch) != 1
            if self._batched and merged:  # Its inputs cannot be told apart, so one goes at a time.
                self._batched = False
                return self._find_axes()
            stepped = len(longer[name]) == len(calls) + 1 and not time
            if not stepped and (len(calls) > 1 or len(time) != 1):
                raise InputError(
                    f"The submodule {name!r} has no one value for each position: for "
                    f"{length} steps it is called {len(calls)} times, and returns shape "
                    f"{tuple(calls[0])}. Name one that comes before any pooling."
                )
            found[name] = _Axes(batch[0] if batch else None, None if stepped else time[0])
        return found
