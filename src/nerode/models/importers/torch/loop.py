"""A step from the loop inside a forward pass: its state is the narrowest cut between two steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, product
from typing import Any

import torch
from torch import Tensor, fx

from nerode.core import Layout
from nerode.models.importers.comparing import Mismatch
from nerode.models.importers.custom_cell import Wiring
from nerode.models.importers.torch.black_box import ModuleSource
from nerode.models.importers.torch.forward import Forward
from nerode.models.importers.torch.recording import recording
from nerode.models.importers.torch.traces import (
    COPIES,
    VIEWS,
    SubgraphBuilder,
    TracedPass,
    aten,
    is_twin,
    real,
    same,
)
from nerode.models.importers.torch.unrolling import Unrolling
from nerode.models.importers.torch.vectors import OnVectors
from nerode.models.importers.torch.windows import has_windows, widest_window

# Enough rows that a saturated or dead unit hides no dependence.
_ROWS, _OTHER_ROWS = 11, 13
_STEPS = 3
_MOST_STARTS = 500
_RESHAPES = (*COPIES, *VIEWS, aten.unsqueeze.default, aten.squeeze.dim, aten.select.int)
_NO_STATE = "no state was found in its forward pass, as where a mean or a scan spans all steps"
_PART_OF_A_STATE = (
    "no state was found in its forward pass: a step also reads earlier values, beside those that "
    "the step before hands on"
)


class _HiddenWindow(Mismatch):
    """The loop's own values are no state, and a shift may carry the rest."""


@dataclass(frozen=True)
class _Cut:
    """The state before a trace's last step.

    Attributes:
        nodes: The nodes that hold it.
        past: Each node that a trace of one step fewer has too, with its twin there.
        varying: The nodes that depend on the input.
    """

    nodes: list[fx.Node]
    past: Mapping[fx.Node, fx.Node]
    varying: set[fx.Node]


@torch.no_grad()
def loop_wirings(source: ModuleSource) -> Iterator[Wiring]:
    """Yields the wiring whose step is the last of a few traced steps.

    Raises:
        Mismatch: If the steps have no state in common.
    """
    window = widest_window(source.forward.module)
    try:
        yield _wiring(source, max(_STEPS, window), windows=window > 1)
    except _HiddenWindow:
        yield _wiring(source, _STEPS, windows=True)  # No layer shows a shift.


def _wiring(source: ModuleSource, steps: int, windows: bool) -> Wiring:
    vectors = OnVectors.of(source.forward)
    traced = partial(TracedPass, vectors, by_rows=_goes_by_rows(source.forward), windows=windows)
    x, other = (vectors.sample(_ROWS, steps + 1, seed) for seed in (0, 1))
    shorter, trace = (traced(x[:, :length]) for length in (steps - 1, steps))
    is_hidden = not windows and has_windows(trace.nodes, steps)
    no_state = _HiddenWindow if is_hidden else Mismatch
    longer, wider = (
        cache(partial(traced, x)),
        cache(partial(traced, vectors.sample(_OTHER_ROWS, steps))),
    )
    for delayed in (False, True):
        cut, following = _cut(trace, shorter, other, delayed), _cut(longer(), trace, other, delayed)
        before, after = cut.nodes, [following.past[node] for node in following.nodes]
        if [trace.values[it].shape for it in before] != [trace.values[it].shape for it in after]:
            raise no_state(_NO_STATE)
        # A window moves along, so most of its new steps are its old ones.
        after = [
            next((it for it in before if same(trace.values[it], trace.values[node])), node)
            for node in after
        ]
        subgraph = partial(SubgraphBuilder, trace, wider(), cut.varying)
        parts, step = subgraph(), subgraph().step(before, cut.past, after)
        if is_twin(parts.flat(after), step(parts.flat(before), trace.x[:, -1])):
            break
    else:
        raise no_state(_PART_OF_A_STATE)
    start = _start(trace, cut, step, parts.flat(after))
    readout: Callable[[Tensor], Tensor] | None = subgraph().readout(after)
    if readout and not is_twin(trace.values[trace.output], readout(parts.flat(after))):
        step, readout = subgraph().step(before, cut.past, after, source.scale), None
    values = [real(trace.values[node]).movedim(parts.batch_axis(node), 0) for node in after]
    names = _names(vectors, trace.x[: 1 + source.forward.batched], values)
    shapes = {
        name: tuple(it[0].squeeze().shape) or (1,) for name, it in zip(names, values, strict=True)
    }
    note = f"Its state and step were found by tracing the loop in {source.forward.subject}."
    return vectors.wiring(source, Layout(shapes), start, step, readout, note)


def _goes_by_rows(forward: Forward) -> bool:
    """Tells whether it takes one input at a time, or loops over those of a batch."""
    counts = []
    for rows in (2, 3) if forward.batched else ():
        with recording(forward.module) as record:
            forward(forward.sample(rows, _STEPS))
        counts.append(record.operations)
    return not counts or counts[0] != counts[1]


def _cut(trace: TracedPass, shorter: TracedPass, other: Tensor, delayed: bool) -> _Cut:
    """Finds the fewest values that tell the last step all that it needs of the steps before.

    With `delayed`, that includes what only later outputs would show, such as the position of a
    neural Turing machine's write head.
    """
    other = other[:, : trace.x.shape[1]].contiguous()
    varying, others = trace.changed_by(other), trace.run(other)
    past = trace.found_in(shorter, varying - trace.stacks)
    held = {node: trace.values[node] for node in trace.nodes if node in past or node not in varying}
    # A list of outputs also reads earlier steps, but the last output does not depend on that.
    needed = [
        node
        for node in past
        if any(user not in past for user in node.users)
        and not same(
            trace.run(trace.x, held | {node: others[node]})[trace.output],
            trace.values[trace.output],
        )
    ]
    if not needed:
        raise Mismatch("its forward pass has no loop over the steps")
    if delayed:
        later = set(trace.nodes) - past.keys() - _sources(trace)
        needed += [node for node in past if later.intersection(node.users) and node not in needed]
    # After so few steps the inputs themselves may be narrowest, so a cut must sum them up.
    first, latest = (trace.changed_by(_with_step(trace.x, other, time)) for time in (0, -2))
    allowed = {node for node in first & latest if node in past} | set(needed)

    import networkx  # type: ignore[import-untyped]  # It is slow to import, and seldom needed.

    flow = networkx.DiGraph()  # An edge with no capacity cannot be cut.
    flow.add_edges_from(((node, "out"), "future") for node in needed)
    for node in varying:
        size = {"capacity": trace.values[node].numel()} if node in allowed else {}
        flow.add_edge((node, "in"), (node, "out"), **size)
        inside = node in allowed or (node in first & latest and not _is_tensor(trace, node))
        parents = [(it, "out") for it in node.all_input_nodes if it in varying]
        flow.add_edges_from((it, (node, "in")) for it in (parents if inside else ["inputs"]))
    # Of equally narrow cuts, this gives the latest: an LSTM's h rather than its output gate.
    _, (earlier, _) = networkx.minimum_cut(flow, "inputs", "future")
    nodes = {it for it in allowed if (it, "in") in earlier and (it, "out") not in earlier}
    nodes = {_maker(trace, node, past) for node in nodes}
    return _Cut([node for node in trace.nodes if node in nodes], past, varying)


def _sources(trace: TracedPass) -> set[fx.Node]:
    """Returns the output, and every node that it is computed from."""
    found = {trace.output}
    for node in reversed(trace.nodes):
        found.update(node.all_input_nodes if node in found else ())
    return found


def _is_tensor(trace: TracedPass, node: fx.Node) -> bool:
    return isinstance(trace.values[node], Tensor)


def _with_step(x: Tensor, other: Tensor, time: int) -> Tensor:
    x = x.clone()
    x[:, time] = other[:, time]
    return x


def _maker(trace: TracedPass, node: fx.Node, past: Mapping[fx.Node, Any]) -> fx.Node:
    """Goes back from a copy or a view to the operation that computed its values."""
    while node.target in _RESHAPES and (parent := node.all_input_nodes[0]) in past:
        if trace.values[parent].numel() != trace.values[node].numel():
            break
        node = parent
    return node


def _start(trace: TracedPass, cut: _Cut, step: Callable[..., Tensor], expected: Tensor) -> Tensor:
    """Finds the first state: each part is zero, or a constant that the traced steps read."""
    constants = [
        real(value).to(expected)
        for node, value in trace.values.items()
        if node not in cut.varying and isinstance(value, Tensor) and cut.varying & set(node.users)
    ]
    choices = []
    for node in cut.nodes:
        width = real(trace.values[node]).numel() // _ROWS
        rows = [
            it.reshape(-1, width)[:1] for it in constants if it.numel() in (width, width * _ROWS)
        ]
        # Zero comes first: a few steps on, a window shows nothing of how it began.
        distinct = torch.cat([expected.new_zeros(1, width), *rows]).unique(dim=0)
        choices.append(distinct[distinct.any(1).int().argsort(stable=True)])

    def errors(start: Tensor) -> Tensor:
        state = start.repeat(_ROWS, 1)
        for x in trace.x.unbind(1):
            state = step(state, x)
        return (state - expected).abs().mean().nan_to_num(torch.inf)

    zero = expected.new_zeros(1, expected.shape[1])
    others = (torch.cat(parts)[None] for parts in islice(product(*choices), _MOST_STARTS))
    for start in (zero, *others):
        if errors(start) <= 1e-5 * expected.abs().mean():
            return start
    # The parts of several layers have too many combinations, so each takes its best in turn.
    chosen = [it.new_zeros(it.shape[1]) for it in choices]
    for at, rows in enumerate(choices):
        tried = [torch.cat([*chosen[:at], row, *chosen[at + 1 :]])[None] for row in rows]
        chosen[at] = rows[int(torch.stack([*map(errors, tried)]).argmin())]
    if errors(start := torch.cat(chosen)[None]) <= 1e-5 * expected.abs().mean():
        return start
    raise Mismatch("its loop does not begin from a fixed state")


def _names(vectors: OnVectors, x: Tensor, parts: Sequence[Tensor]) -> list[str]:
    """Names each part of the state after the torch layer that makes it, if one does."""
    last: dict[str, Tensor] = {}

    def tap(site: str, values: Tensor, *_: Any) -> Tensor:
        last[site] = values
        return values

    with Unrolling(vectors.forward.module, tap, x.shape[1]):
        vectors.call(x)
    names = []
    for index, part in enumerate(parts):
        sites = [
            it for it, made in last.items() if is_twin(made.flatten(), part[: len(x)].flatten())
        ]
        alone = len(parts) == 1 and not last
        unused = [site for site in sites if site not in names]
        names.append(unused[-1] if unused else "layer0.h" if alone else f"state{index}")
    return names
