"""The measurements on a trained network: saturation, growth, the suffix attack and errors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import torch

from nerode.base import Context, Effort
from nerode.capacity.result import Against, Attack, CountsByLength, Gate, Saturation
from nerode.capacity.saturated.convert import Reachable
from nerode.capacity.saturated.network import Saturated, gate_values
from nerode.capacity.theory.constructions import attack_words
from nerode.core import (
    Recurrent,
    Scorer,
    Symbols,
    answers_of,
    gives_verdicts,
    scores,
    step_cost,
)
from nerode.data import Language
from nerode.models import network_of
from nerode.search import (
    Agreement,
    CounterexampleSearch,
    CountingPattern,
    IdWord,
    Oracle,
    accuracy_by_length,
    agreement,
    agreement_by_class,
    all_words,
    margin_block,
    shortest_length,
    to_margins,
)

_FULL_EFFORT_UP_TO = 1_400_000  # The `step_cost` of one layer of 400 units.
_FEWEST_WORDS = 12
_MOST_CONFIGURATIONS, _MOST_EXPLORED = 5000, 4
_SAMPLED_LENGTHS, _SAMPLED_WORDS = (4, 8, 16, 32, 64, 128), 96
_TESTED_LENGTHS, _TESTED_WORDS = (8, 16, 32, 64, 128, 256, 512), 100
_LONGEST_SEARCHED, _LONGEST_IN_BLOCK = 32, 16
_ATTACK_RUNS = (4, 8, 16, 32)
# Room for the required work at full effort. A larger network gets less, and so no pass.
_SEARCH_STEPS, _SEARCH_ROUNDS = 10_000_000, 3


@dataclass(frozen=True)
class ModelEffort(Effort):
    """An effort that also bounds the words: none is drawn that is longer than `longest`."""

    longest: int = 2**31

    @classmethod
    def of(cls, model: Scorer) -> Self:
        """Keeps the time about the same for any network."""
        effort = cls.at_cost(step_cost(model), _FULL_EFFORT_UP_TO)
        return replace(effort, longest=model.info.bounded(cls.longest))

    def lengths(self, full: Sequence[int], least: int) -> list[int]:
        """Leaves out the longest."""
        most = self.scaled(full[-1], least, 1 / 2)
        return sorted({min(length, self.longest) for length in full if length <= most})


def cut_inputs(encoded: Sequence[IdWord], effort: ModelEffort) -> list[Symbols]:
    """Returns the beginnings of the user's inputs, in one block for each length."""
    most = effort.scaled(_SAMPLED_WORDS, _FEWEST_WORDS, 1 / 2)
    blocks = (
        list(islice((ids[:length] for ids in encoded if len(ids) >= length), most))
        for length in effort.lengths(_SAMPLED_LENGTHS, 16)
    )
    return [np.array(block, np.int32) for block in blocks if len(block) >= _FEWEST_WORDS]


def sampled_words(
    symbols: int,
    language: Language | None,
    patterns: Sequence[CountingPattern],
    effort: ModelEffort,
    rng: np.random.Generator,
) -> list[Symbols]:
    """Draws words of each length: the language's samples, or else uniform ones.

    Uniform words almost never exercise a counter. So half then follow the counting pattern, with
    about as many steps down as up.
    """
    count = effort.scaled(_SAMPLED_WORDS, _FEWEST_WORDS, 1 / 2)
    lengths = effort.lengths(_SAMPLED_LENGTHS, 16)
    if language is not None:
        return [language.sample(length, count, rng) for length in lengths]
    blocks = []
    for length in lengths:
        ids = rng.integers(symbols, size=(count, length), dtype=np.int32)
        if patterns and (near := _near_turns(patterns[0], length)):
            ids[: count // 2] = rng.choice(near, count // 2)
        blocks.append(ids)
    return blocks


def _near_turns(pattern: CountingPattern, length: int) -> list[IdWord]:
    pairs = ((n, int(pattern.slope * n) + by) for n in range(length) for by in range(-2, 3))
    return [word for n, m in pairs if m >= 0 and len(word := pattern.word(n, m)) == length]


@torch.no_grad()
def measure_saturation(
    model: Recurrent,
    hard: Saturated,
    blocks: Sequence[Symbols],
    explored: Sequence[int],
    effort: ModelEffort,
    context: Context,
) -> Saturation:
    """Compares a network with its limit."""
    words = [word for block in blocks for word in block.tolist()]
    ties = hard.ties_seen
    logits = [scores(network, words, context).numpy() for network in (model, hard)]
    soft, limit = map(answers_of, logits)
    ties = hard.ties_seen - ties
    lengths = np.array([len(word) for word in words])
    rows: list[Agreement] = []
    for length in np.unique(lengths).tolist():
        own = lengths == length
        if gives_verdicts(model):
            margins = to_margins(logits[0][own])
            rows += agreement_by_class(margins, limit[own] == 1, soft[own] == 1, length)
        else:
            same = soft[own] == limit[own]
            rows.append(agreement(int(same.sum()), len(same), length=length))
    search = Reachable(hard, explored)
    growth = _growth(search, effort, context)
    gates = _gates(model, blocks[len(blocks) // 2])
    finite = search.complete and len(explored) == len(model.alphabet)
    return Saturation(gates, tuple(rows), ties, growth, finite)


def explored_symbols(symbols: int, patterns: Sequence[CountingPattern]) -> list[int]:
    """Chooses the symbols whose words are listed. Many would fill the list by length 2."""
    if symbols <= _MOST_EXPLORED:
        return list(range(symbols))
    return sorted(set(patterns[0].word(1, 1))) if patterns else [0, 1]


def configurations(
    model: Recurrent, explored: Sequence[int], effort: ModelEffort, context: Context
) -> CountsByLength:
    """Counts the network's own states, with each unit rounded to a multiple of 1/2."""
    return _growth(Reachable(model, explored, resolution=0.5), effort, context)


def _growth(search: Reachable, effort: ModelEffort, context: Context) -> CountsByLength:
    counts = search.counts(effort.scaled(_MOST_CONFIGURATIONS, 64), context)
    return CountsByLength.of(tuple(islice(counts, min(_LONGEST_SEARCHED, effort.longest))))


def _gates(model: Recurrent, ids: Symbols) -> tuple[Gate, ...]:
    """A built-in cell names its gates. Those of a custom one are found by watching its step."""
    near: dict[str, list[torch.Tensor]] = defaultdict(list)
    if network := network_of(model):
        _, seen = model.record(ids.tolist())
        for layer, cell in network.cells.blocks.items():
            for gate in cell.gates or cell.tanh_sites:
                values = seen[f"{layer}.{gate}"]
                is_tanh = gate in cell.tanh_sites
                near[f"{layer}.{gate}"].append(values if is_tanh else 2 * values - 1)
    else:
        for name, values in gate_values(model, torch.from_numpy(ids).long()):
            near[name].append(values if name.startswith("tanh") else 2 * values - 1)
    shares = ((torch.cat(parts).abs() >= 0.8).double().mean() for parts in near.values())
    return tuple(Gate(name, float(share)) for name, share in zip(near, shares, strict=True))


def hankel_ranks(
    oracle: Oracle, patterns: Sequence[CountingPattern], effort: ModelEffort
) -> CountsByLength | None:
    """Ranks nested blocks of the language: short words, runs of one symbol, and random words."""
    if effort.longest < 2:  # The model cannot read a prefix and a suffix of one symbol each.
        return None
    symbols, rng = oracle.symbols, oracle.context.rng("hankel")
    few = not oracle.steps or effort.fraction < 1 / 4
    longest = min(effort.scaled(_LONGEST_IN_BLOCK, 4, 1 / 4), effort.longest // 2)
    short = int(np.log(longest if few else 64) / np.log(max(symbols, 2)))
    words: list[IdWord] = all_words(range(symbols), short)
    for length in range(1, longest + 1):
        words += [(symbol,) * length for symbol in range(min(symbols, 2))]
        words += map(tuple, rng.integers(symbols, size=(1 if few else 4, length)).tolist())
    steps = range(longest + 1)
    tops = [it.top(n) for it in patterns[:1] for n in steps]
    falls = [it.fall * m + it.ending for it in patterns[:1] for m in steps]
    sides = ([*dict.fromkeys(words + own)] for own in (tops, falls))
    block = margin_block(oracle, *([w for w in it if len(w) <= longest] for it in sides))
    accepted = replace(block, values=block.values > 0)
    return CountsByLength.of([accepted.up_to(length).rank() for length in steps[1:]])


def suffix_attacks(
    oracle: Oracle,
    hard: Saturated | None,
    language: Language | None,
    patterns: Sequence[CountingPattern],
    effort: ModelEffort,
) -> tuple[Attack, ...]:
    """Runs the attack on the symbols that the network counts, or else on the first two."""
    if oracle.symbols < 2:
        return ()
    a, b = next(((it.rise[0], it.fall[0]) for it in patterns if it.rise[0] != it.fall[0]), (0, 1))
    names = oracle.model.alphabet[a], oracle.model.alphabet[b]
    attacks = []
    for run in effort.lengths(_ATTACK_RUNS, 4):
        oracle.context.check()
        words = attack_words(a, b, run)
        if max(map(len, words)) > effort.longest:
            break
        same = None if hard is None else torch.equal(*hard.last_states(words))
        labels = None if language is None else tuple(language.label(words).tolist())
        attacks.append(Attack(names, run, tuple(oracle.verdicts(words).tolist()), labels, same))
    return tuple(attacks)


def compare(oracle: Oracle, language: Language, effort: ModelEffort) -> Against:
    """Samples accuracy by length, then searches until an error or the required work is done."""
    rng = oracle.context.rng("errors")
    steps = _SEARCH_STEPS if effort.fraction >= 1 / 4 else effort.scaled(_SEARCH_STEPS // 8, 5000)
    lengths = sorted({min(it, oracle.longest) for it in effort.lengths(_TESTED_LENGTHS, 32)})
    words_each = effort.scaled(_TESTED_WORDS, _FEWEST_WORDS, 1 / 2)
    oracle = oracle.within(oracle.context.child(max_queries=steps + words_each * sum(lengths)))
    search = CounterexampleSearch(
        oracle, rng, (), Effort(max(effort.fraction, 1 / 64) if oracle.steps else 1 / 8)
    )
    found = search.add_target(language)
    rows = tuple(accuracy_by_length(search, language, dict.fromkeys(lengths, words_each), rng))
    with oracle.context.stage():  # After a limit, the floor says how much was missing.
        search.test_short_words(search.scaled(1 << 15))
        found.shrink_next(1, rng)
        search.run_to_floor(found, _SEARCH_ROUNDS)
    search.finish()
    errors = found.listed()
    return Against(
        name=language.name,
        accuracy=rows,
        errors=errors,
        first_error_length=shortest_length(errors),
        **vars(search.coverage(found)),
    )
