"""Holds any model to the contracts that it claims. `check_contracts` runs all that apply."""

import numpy as np
import torch
from torch.testing import assert_close

from nerode import Edit, Recurrent, Traceable, trace

LENGTHS = (3, 0, 7, 1, 7, 2)


def check_contracts(model, *, features=None):
    """`features` is the input width of a model that reads real values."""
    inputs = random_inputs(model, features)
    check_scorer(model, inputs)
    if isinstance(model, Traceable):
        check_traceable(model, inputs)
    if isinstance(model, Recurrent):
        check_recurrent(model, inputs)
        check_derivatives(model, inputs)
        if model.vocabulary is not None:
            check_stepper(model)


def random_inputs(model, features=None, lengths=LENGTHS):
    """Encoded inputs of mixed lengths, in no order, with an empty one among them."""
    rng = np.random.default_rng(0)
    if model.vocabulary is None:
        return [torch.tensor(rng.normal(size=(n, features)), dtype=torch.float32) for n in lengths]
    return [rng.integers(len(model.alphabet), size=n).tolist() for n in lengths]


def close(actual, expected):
    assert_close(torch.as_tensor(actual), torch.as_tensor(expected), atol=1e-5, rtol=1e-5)


def check_scorer(model, inputs):
    logits = model.score(inputs)
    assert logits.shape == (len(inputs), model.outputs)
    assert torch.equal(model.score(inputs), logits), "scoring twice gave two answers"
    close(torch.cat([model.score([one]) for one in inputs]), logits)
    close(model.score_source(inputs), logits)
    close(model.logits(_as_words(model, inputs)), logits)
    assert model.logits([]).shape == (0, model.outputs)


def check_traceable(model, inputs):
    words = _as_words(model, inputs)
    plain = trace(model, words)
    close(plain.logits, model.score(inputs))
    assert plain.lengths.tolist() == [len(one) for one in inputs]
    assert set(plain) == set(model.sites) != set()
    for row, word in enumerate(words):
        alone = trace(model, [word])
        for site, width in model.sites.items():
            assert plain[site].shape == (len(words), max(plain.lengths), width)
            close(plain[site][row, : len(word)], alone[site][0])
            assert not plain[site][row, len(word) :].any(), f"{site} is not zero on padding"
    assert trace(model, []).logits.shape == (0, model.outputs)
    assert set(model.gate_sites) <= model.sites.keys() - model.output_sites.keys()

    idle = [Edit(site, lambda values: values, on="output") for site in model.sites]
    close(trace(model, words, edits=idle).logits, plain.logits)
    live = torch.arange(max(plain.lengths)) < plain.lengths[:, None]
    for site in model.sites:
        clamped = trace(model, words, edits=[Edit.clamp(site, [0], 0.25)])
        assert (clamped[site][live][:, 0] == 0.25).all(), f"the edit at {site} did not hold"
    close(model.score(inputs), plain.logits)


def check_recurrent(model, inputs):
    start = model.initial(3)
    assert start.shape == (3, model.layout.size)
    assert torch.equal(start, model.initial(1).expand(3, -1))
    traced, logits = trace(model, _as_words(model, inputs)), model.score(inputs)
    for row, one in enumerate(inputs):
        state = model.initial(1)
        for position, x in enumerate(_as_steps(model, one)):
            before, kept = state, state.clone()
            state = model.step(state, x[None])
            assert torch.equal(before, kept), "step changed its argument"
            for site in model.layout.sites:
                close(state[0, model.layout[site]], traced[site][row, position])
        close(model.readout(state)[0], logits[row])


def check_derivatives(model, inputs):
    """Forward mode under vmap agrees with backward mode, and both with finite differences."""
    xs = _as_steps(model, max(inputs, key=len)).detach()
    states = model.step(model.initial(2), xs[:2]).detach()

    def advance(state, x):
        after = model.step(state[None], x[None])
        return torch.cat([after[0], model.readout(after)[0]])

    forward = torch.func.vmap(torch.func.jacfwd(advance, argnums=(0, 1)))(states, xs[2:4])
    backward = torch.autograd.functional.jacobian(advance, (states[1], xs[3]))
    for batched, single in zip(forward, backward, strict=True):
        close(batched[1], single)
    nudge = 1e-3 * torch.randn(model.layout.size, generator=torch.Generator().manual_seed(0))
    change = advance(states[1] + nudge, xs[3]) - advance(states[1] - nudge, xs[3])
    assert (change / 2 - backward[0] @ nudge).norm() <= 0.05 * change.norm() + 1e-6


def check_stepper(model):
    stepper, symbols = model.stepper(), len(model.alphabet)
    assert (stepper.symbols, stepper.outputs) == (symbols, model.outputs)
    close(stepper.start, model.initial(1)[0].float())
    ids = np.random.default_rng(0).integers(symbols, size=(3, 4), dtype=np.int32)
    starts = np.tile(stepper.start, (3, 1))
    logits, states = stepper.run(starts, ids)
    assert (starts == stepper.start).all(), "run changed its argument"
    for end in range(1, 5):
        close(logits[:, end - 1], model.score(ids[:, :end].tolist()).float())
    close(stepper.logits(states), logits[:, -1])
    longer = [[*word, symbol] for word in ids.tolist() for symbol in range(symbols)]
    close(stepper.logits(stepper.expand(states)), model.score(longer).float())
    close(stepper.step(states, np.zeros(3, np.int32)), stepper.expand(states)[::symbols])
    assert stepper.logits(stepper.expand(states[:0])).shape == (0, model.outputs)


def _as_words(model, inputs):
    return inputs if model.vocabulary is None else [model.vocabulary.decode(ids) for ids in inputs]


def _as_steps(model, one):
    if model.vocabulary is None:
        return one.to(model.initial(1).dtype)
    return model.embed(torch.tensor(one, dtype=torch.long))
