"""A search that follows the prefixes on which the network is least sure of the right answer."""

import numpy as np
from numpy.typing import NDArray

from nerode.automata import DFA, access_words, states_after
from nerode.core import Floats, Symbols
from nerode.search.oracle import Cursors, Oracle
from nerode.search.tally import Tally, hash_terms
from nerode.search.targets import Target
from nerode.search.words import IdWord, as_words

_MOST_FOUND = 16


def margin_search(
    oracle: Oracle, target: Target, width: int, longest: int, rng: np.random.Generator, tally: Tally
) -> list[IdWord]:
    """Grows a beam of prefixes a symbol at a time, until some contradict the automaton.

    Every state of the automaton keeps a share of the beam, so that the states with the thinnest
    margins do not crowd out the others. Each call draws its own way of ranking prefixes.

    Args:
        oracle: The network.
        target: The outputs to expect.
        width: How many prefixes to keep.
        longest: The length at which to give up.
        rng: Draws the ranking.
        tally: Counts the prefixes tested.

    Returns:
        Words of one length, or none.
    """
    symbols, metric, dfa, outputs = oracle.symbols, oracle.metric, target.guide, target.outputs
    assert outputs is not None
    by_novelty = oracle.steps and rng.random() < 0.3
    # A drift often shows only after one more symbol or two, so some searches look ahead.
    probe = tuple(rng.integers(symbols, size=rng.choice([0, 0, 1, 2])).tolist())
    probed = states_after(dfa, probe)
    resolution = np.float32(10 ** rng.uniform(-4, -1))
    typical = _access_states(oracle, dfa) if by_novelty else None

    cursors, states, hashes = oracle.start, np.array([dfa.initial]), np.zeros(1, np.uint64)
    trail: list[NDArray[np.intp]] = []
    every_symbol = np.arange(symbols, dtype=np.int32)
    for position in range(longest):
        cursors, states = oracle.expand(cursors), dfa.table[states].ravel()
        hashes = (hashes[:, None] + hash_terms(every_symbol, np.array([position]))).ravel()
        logits = oracle.logits(cursors)
        tally.add_hashes(hashes, position + 1)
        wrong = np.flatnonzero(metric.differs(metric.read(logits), outputs[states]))
        if len(wrong):
            return _spell(rng.permutation(wrong)[:_MOST_FOUND], trail, symbols)
        if typical is not None:
            slack = -np.linalg.norm(cursors - typical[states], axis=1)
        elif probe and position + len(probe) < oracle.longest:
            slack = metric.slack(oracle.logits_after(cursors, probe), outputs[probed[states]])
        else:
            slack = metric.slack(logits, outputs[states])
        kept = _least_slack(slack / resolution, states, width, rng)
        trail.append(kept)
        cursors, states, hashes = cursors[kept], states[kept], hashes[kept]
    return []


def _access_states(oracle: Oracle, dfa: DFA) -> Cursors:
    """Returns the hidden state after each state's shortest word, if the model can read that.

    It goes breadth first, since `cursors_after` would read each word from its start.
    """
    typical = np.repeat(oracle.start, dfa.size, axis=0)
    layer, unseen = np.array([dfa.initial]), set(access_words(dfa)) - {dfa.initial}
    length = 0
    while unseen and (length := length + 1) <= oracle.readable:
        targets, first = np.unique(dfa.table[layer], return_index=True)
        new = np.isin(targets, list(unseen))
        typical[targets[new]] = oracle.expand(typical[layer])[first[new]]
        layer = targets[new]
        unseen.difference_update(layer.tolist())
    return typical


def _least_slack(
    slack: Floats, states: Symbols, width: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Picks prefixes from each state in turn, those of least slack first.

    Prefixes whose slack rounds alike have usually reached the same hidden state. All but one
    of them go to the back of the queue.
    """
    if len(slack) <= width:
        return np.arange(len(slack))
    rounded = np.clip(np.nan_to_num(slack), -(2**30), 2**30).astype(np.int64)
    keys = (states.astype(np.int64) << 32) + rounded
    order = np.argsort(keys + rng.random(len(keys)))
    fresh = np.diff(keys[order], prepend=keys[order[0]] - 1) != 0
    distinct = order[fresh]
    if len(distinct) <= width:
        return np.concatenate([distinct, rng.permutation(order[~fresh])[: width - len(distinct)]])
    rank = np.arange(len(distinct)) - np.searchsorted(states[distinct], states[distinct])
    return distinct[np.argpartition(rank + rng.random(len(rank)), width)[:width]]


def _spell(rows: NDArray[np.intp], trail: list[NDArray[np.intp]], symbols: int) -> list[IdWord]:
    """Reads words back from the last expansion to the first."""
    columns = [rows % symbols]
    for kept in reversed(trail):
        rows = kept[rows // symbols]
        columns.append(rows % symbols)
    return as_words(np.array(columns[::-1]).T)
