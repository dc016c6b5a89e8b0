"""The networks that a bare state dict may have come from, judged by its shapes and names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

import torch
from torch import Tensor

from nerode.base import InputError, natural_order, preview
from nerode.models.activations import ACTIVATIONS
from nerode.models.importers.options import choice
from nerode.models.importers.orders import MAX_ORDERS, fitting_orders
from nerode.models.importers.parts import Dense, ImportedLayer, ImportedNetwork
from nerode.models.importers.tokens import ONE_HOT, TokenIds
from nerode.models.importers.torch.arguments import is_cell_state
from nerode.models.importers.torch.layers import left_over, take_recurrent
from nerode.models.options import ModelOptions, flag
from nerode.models.readings import TRIED_ACTIVATIONS, activation_choices

_EMBEDDING = re.compile(r"emb|lookup|token|wte|encoder|lut", re.IGNORECASE)
_NOT_A_STATE = re.compile(
    r"(^|\.)(weight|bias)$|running|att|query|context|scale|gain|gamma|beta|norm|mask", re.IGNORECASE
)
_MAX_MODULES = 8
"""Orders of modules are searched, so their number must be bounded."""


_LAST = re.compile(r"out|final|last|classif|logit", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    """One network that fits the tensors, with its head on the last state.

    Attributes:
        choices: What sets it apart from the others that fit, in a few words each.
        options: The flags that declare those choices, where there are any.
        notes: What was assumed besides.
    """

    parts: ImportedNetwork
    choices: tuple[str, ...]
    options: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Order:
    """One way to put the modules in a row. `before` is a linear map under the first layer."""

    embedding: str | None
    before: str | None
    recurrent: tuple[str, ...]
    head: tuple[str, ...]

    @property
    def row(self) -> list[str]:
        return [*filter(None, [self.embedding, self.before]), *self.recurrent, *self.head]


def candidate_networks(
    state_dict: Mapping[str, Tensor], tokens: TokenIds | None, options: ModelOptions
) -> list[Candidate]:
    """Lists every network that fits a state dict and the options."""
    tensors = dict(sorted(state_dict.items(), key=lambda item: natural_order(item[0])))
    check_finite(tensors)
    stacks = take_recurrent(tensors)
    if not stacks:
        raise InputError(
            f"None of {preview(tensors)} belongs to an RNN, GRU or LSTM, whose tensors are named "
            "weight_ih and weight_hh. Give the code too, as file.py:name --weights FILE."
        )
    maps = _take_maps(tensors)
    orders = _best_orders(stacks, maps, tokens)
    notes = _take_initial_states(
        tensors, [it for name in orders[0].recurrent for it in stacks[name]]
    )
    if tensors:
        raise left_over(list(tensors))
    found = []
    for order in orders:
        named = (f"the order {preview(order.row, 20)}",) * (len(orders) > 1)
        found += [
            replace(it, choices=(*named, *it.choices), notes=(*it.notes, *notes))
            for it in _with_activations(order, stacks, maps, tokens, options)
        ]
    return found


def _with_activations(
    order: _Order,
    stacks: Mapping[str, list[ImportedLayer]],
    maps: Mapping[str, Dense],
    tokens: TokenIds | None,
    options: ModelOptions,
) -> Iterator[Candidate]:
    layers = [layer for name in order.recurrent for layer in stacks[name]]
    head, before = [maps[name] for name in order.head], order.before and maps[order.before]
    inputs = before.weight.shape[1] if before else layers[0].inputs
    table, note = _embedding(order.embedding, maps, inputs, tokens)
    notes = [note, f"The head is {preview(order.head)}."] + [
        f"{name!r} has no {name.removesuffix('weight') + 'bias'!r}, so it was built without a bias."
        for name in order.head
        if maps[name].bias is None
    ]
    cells = _nonlinearities(layers, options.nonlinearity)
    given = options.head_activation and choice(
        "head_activation", options.head_activation, ACTIVATIONS
    )
    between = (given or "identity",) if given or len(head) == 1 else TRIED_ACTIVATIONS
    for cell, inner, first in product(
        cells, between, TRIED_ACTIVATIONS if before else ["identity"]
    ):
        own = [replace(it, nonlinearity=cell) if it.cell == "elman" else it for it in layers]
        parts = ImportedNetwork(table, own, head, ["identity"] + [inner] * (len(head) - 1))
        chosen = {"nonlinearity": cell} if len(cells) > 1 else {}
        chosen |= {"head_activation": inner} if len(between) > 1 else {}
        choices, flags = activation_choices(chosen)
        if before:
            parts = parts.with_input_map(before, first)
            choices += (f"{first} after {order.before!r}",)
        yield Candidate(parts, choices, flags, tuple(notes))


def check_finite(tensors: Mapping[str, Tensor]) -> None:
    """Refuses weights that hold NaN or infinity."""
    dense = {name: t for name, t in tensors.items() if t.is_floating_point() and not t.is_sparse}
    if bad := [name for name, tensor in dense.items() if not tensor.float().isfinite().all()]:
        raise InputError(
            f"NaN or infinite values are in {preview(bad)}. Training probably diverged: use an "
            "earlier checkpoint."
        )


def _take_maps(tensors: dict[str, Tensor]) -> dict[str, Dense]:
    """Removes every embedding and linear map, which look alike, under the name of its weight."""
    maps = {}
    for name in [name for name in tensors if name.rpartition(".")[2] == "weight"]:
        if tensors[name].ndim == 2:
            weight, partner = tensors.pop(name), name.removesuffix("weight") + "bias"
            bias = tensors.pop(partner, None)
            if bias is not None and bias.shape != weight.shape[:1]:
                raise InputError(
                    f"{partner!r} has shape {tuple(bias.shape)}, but {name!r} needs "
                    f"({len(weight)},). Save the whole state dict of one model."
                )
            maps[name] = Dense(weight, bias)
    for name in tensors:
        weight_name = name.removesuffix("bias") + "weight"
        if name.rpartition(".")[2] == "bias" and weight_name not in tensors:
            raise InputError(
                f"{weight_name!r} is missing, though {name!r} is there. Save the whole of "
                "model.state_dict()."
            )
    return maps


def _orders(
    stacks: Mapping[str, list[ImportedLayer]], maps: Mapping[str, Dense]
) -> Iterator[_Order]:
    widths = {name: (layers[0].inputs, layers[-1].outputs) for name, layers in stacks.items()}
    shapes = {name: (dense.weight.shape[1], len(dense.weight)) for name, dense in maps.items()}
    for stack in filter(None, fitting_orders(widths, None)):
        inputs, outputs = widths[stack[0]][0], widths[stack[-1]][1]
        for before in (None, *(name for name in maps if shapes[name][1] == inputs)):
            width = shapes[before][0] if before else inputs
            rest = {name: shape for name, shape in shapes.items() if name != before}
            tables = [name for name in rest if maps[name].bias is None and rest[name][0] == width]
            for table in (*tables, None):
                others = {name: it for name, it in rest.items() if name != table}
                heads = fitting_orders(others, outputs)
                yield from (_Order(table, before, stack, head) for head in islice(heads, 50))


def _follows_names(order: _Order, stacks: Mapping[str, object]) -> bool:
    """Whether fc1 comes before fc2, `out` after the rest, and a Sequential stays in one piece."""
    names = [name.removesuffix(".weight") for name in order.row]
    for first, second in combinations(names, 2):
        alike = re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)
        if alike and natural_order(first) > natural_order(second):
            return False
    own = [bool(_LAST.search(name.rpartition(".")[2])) for name in names]
    if any(own) and not own[-1]:
        return False
    parent, _, index = (order.before or "").removesuffix(".weight").rpartition(".")
    inside = {name.rpartition(".")[0] for name in stacks}
    after = {name.removesuffix(".weight").rpartition(".")[0] for name in order.head}
    return not (index.isdecimal() and parent in after - inside)


def _best_orders(
    stacks: Mapping[str, list[ImportedLayer]], maps: Mapping[str, Dense], tokens: TokenIds | None
) -> list[_Order]:
    def merit(order: _Order) -> tuple[int, ...]:
        first = order.embedding or order.before
        shape = maps[first].weight.shape if first else (0, stacks[order.recurrent[0]][0].inputs)
        fits = tokens is not None and tokens.size == shape[order.embedding is None]
        misnamed = sum(map(_named_embedding, filter(None, [order.before, *order.head])))
        # A square matrix without a bias, with a row for each symbol, is the embedding.
        embeds = fits and order.embedding is not None
        named = _follows_names(order, stacks)
        return len(order.row), -misnamed, bool(order.head), fits, embeds, named

    def _named_embedding(name: str) -> bool:
        attribute = name.removesuffix(".weight").rpartition(".")[2]
        return maps[name].bias is None and _EMBEDDING.search(attribute) is not None

    if max(len(stacks), len(maps)) > _MAX_MODULES:
        raise left_over([*list(stacks)[_MAX_MODULES:], *list(maps)[_MAX_MODULES:]])
    merits = {order: merit(order) for order in islice(_orders(stacks, maps), 20_000)}
    top = max(merits.values())
    best = [order for order, own in merits.items() if own == top]
    if spare := [name for name in (*stacks, *maps) if name not in best[0].row]:
        raise left_over(spare)
    if not best[0].head:
        width = stacks[best[0].recurrent[-1]][-1].outputs
        raise InputError(
            f"The head is missing: no linear layer's weight reads the last layer's {width} "
            "outputs. Save the state dict of the whole model."
        )
    if len(best) > MAX_ORDERS:
        raise InputError(
            f"Shapes and names allow {len(best):,} orders of {preview(best[0].row)}. Give the code "
            "too, as file.py:name --weights FILE."
        )
    return best


def _embedding(
    name: str | None, maps: Mapping[str, Dense], inputs: int, tokens: TokenIds | None
) -> tuple[Tensor | None, str]:
    if name is not None:
        table = maps[name].weight
        if tokens is not None:
            tokens.check_size(len(table), f"the embedding {name!r}")
        return (
            table,
            f"{name!r} is the embedding, with a row for each symbol in the alphabet's order.",
        )
    if tokens is None:
        return None, (
            f"There is no embedding and no alphabet, so inputs are {inputs} real values a step. "
            f"If they are one-hot symbols, pass {flag('alphabet')}."
        )
    tokens.check_size(inputs)
    return torch.eye(inputs), ONE_HOT


def _nonlinearities(layers: Sequence[ImportedLayer], given: str | None) -> tuple[str, ...]:
    elman = any(layer.cell == "elman" for layer in layers)
    if given is None:
        return ("tanh", "relu") if elman else ("tanh",)
    nonlinearity = choice("nonlinearity", given, ("tanh", "relu"))
    if not elman:
        raise InputError(
            f"{flag('nonlinearity')} is for Elman cells (nn.RNN), and this is a "
            f"{layers[0].cell.upper()}. Leave it out."
        )
    return (nonlinearity,)


def _take_initial_states(tensors: dict[str, Tensor], layers: Sequence[ImportedLayer]) -> list[str]:
    """Removes the tensors that are shaped like initial states, and gives them to the layers.

    Shapes suffice for what is left over here. In a module, `LearnedState` needs a name.
    """
    notes = []
    parts = ("h", "c") if any(layer.cell == "lstm" for layer in layers) else ("h",)
    for part in parts:
        owners = [layer for layer in layers if part in layer.widths]
        shapes = [(len(layer.directions), layer.widths[part]) for layer in owners]
        names = [
            name
            for name, tensor in tensors.items()
            if tensor.is_floating_point()
            and tensor.shape[-1:] in [shape[1:] for shape in shapes]
            and not _NOT_A_STATE.search(name)
            and not (part == "h" and "c" in parts and is_cell_state(name))
        ]
        sizes = [ways * width for ways, width in shapes]
        if names and tensors[names[0]].numel() == sum(sizes):
            names = names[:1]
        elif [tensors[name].numel() for name in names[: len(sizes)]] == sizes:
            names = names[: len(sizes)]
        else:
            notes.append(f"The initial {part} is zero.")
            continue
        values = torch.cat([tensors.pop(name).flatten() for name in names])
        for layer, shape, value in zip(owners, shapes, values.split(sizes), strict=True):
            layer.initial[part] = value.reshape(shape)
        notes.append(f"By its shape, {preview(names)} is the trained initial {part}.")
    return notes
