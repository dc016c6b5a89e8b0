"""The same layers in torch's own operations, for any device, dtype and kind of derivative."""

import torch
from torch import Tensor
from torch.nn import functional

State = tuple[Tensor, ...]
Weights = tuple[Tensor, Tensor, Tensor | None, Tensor | None]


def step(cell: str, x: Tensor, u: Tensor, state: State) -> State:
    """The next state, from the input's and the state's shares of the gates."""
    if cell == "rnn_tanh":
        return ((x + u).tanh(),)
    if cell == "rnn_relu":
        return ((x + u).relu(),)
    if cell == "gru":
        (xr, xz, xn), (ur, uz, un) = x.chunk(3, -1), u.chunk(3, -1)
        n = (xn + (xr + ur).sigmoid() * un).tanh()
        return (n + (xz + uz).sigmoid() * (state[0] - n),)
    if cell == "lstm":
        i, f, g, o = (x + u).chunk(4, -1)
        c = f.sigmoid() * state[1] + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c
    g, c = (x + u).chunk(2, -1)
    c = c.tanh()
    return (c + g.sigmoid() * (state[0] - c),)


def run_padded(
    cell: str, x: Tensor, lengths: Tensor | None, state: State, weights: Weights, reverse: bool
) -> tuple[Tensor, State]:
    """Runs over (batch, time, input) with masks, so that no shape depends on the lengths."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    if x.shape[1] == 0:
        return state[0].new_zeros(x.shape[0], 0, state[0].shape[1]), state
    live = None if lengths is None else live_steps(lengths, x)
    if live is not None:
        x = x.where(live, 0)
    steps = list(enumerate(functional.linear(x, weight_ih, bias_ih).unbind(1)))
    outputs = []
    for time, projected in reversed(steps) if reverse else steps:
        new = step(cell, projected, functional.linear(state[0], weight_hh, bias_hh), state)
        if live is not None:
            new = tuple(a.where(live[:, time], b) for a, b in zip(new, state, strict=True))
        state = new
        outputs.append(state[0])
    stacked = torch.stack(outputs[::-1] if reverse else outputs, 1)
    return (stacked if live is None else stacked.where(live, 0)), state


def pool(
    forget: Tensor, update: Tensor, lengths: Tensor | None, initial: Tensor, reverse: bool
) -> tuple[Tensor, Tensor]:
    """Computes `c = forget * c + update` over (batch, time, hidden)."""
    if forget.shape[1] == 0:
        return torch.zeros_like(update), initial
    live = None if lengths is None else live_steps(lengths, forget)
    if live is not None:
        forget, update = forget.where(live, 1), update.where(live, 0)
    steps = list(zip(forget.unbind(1), update.unbind(1), strict=True))
    c, cells = initial, []
    for kept, added in reversed(steps) if reverse else steps:
        c = kept * c + added
        cells.append(c)
    stacked = torch.stack(cells[::-1] if reverse else cells, 1)
    return (stacked if live is None else stacked.where(live, 0)), c


def live_steps(lengths: Tensor, padded: Tensor) -> Tensor:
    """A (batch, time, 1) mask that is false on padding."""
    times = torch.arange(padded.shape[1], device=padded.device)
    return (times < lengths.to(padded.device)[:, None])[..., None]
