"""The neurons that hold each state of an automaton, confirmed by steering them."""

from dataclasses import dataclass

import numpy as np

from nerode.automata import DFA
from nerode.base import Context
from nerode.core import Floats, Recurrent
from nerode.neurons import Integers, probeless_ranking
from nerode.search import oracle_for
from nerode.workflows.explanation.state_sample import Suffixes, Visits, visit

CONFIRMED = 0.9
_ENOUGH = 0.97  # On the words that choose the count, so that fresh ones still reach CONFIRMED.
_TRIALS, _CONTROLS = 200, 5
_CANDIDATES, _TRIALS_A_CANDIDATE = 48, 40


@dataclass(frozen=True)
class StateNeurons:
    """A small set of neurons that turns other states into this one.

    A trial takes the hidden state after a word that ends in another state, sets some neurons to
    their mean in this state, and reads a suffix on which the two states' verdicts differ. It
    succeeds if the network gives this state's verdict. All shares are from fresh trials.

    Attributes:
        neurons: In the order chosen. All of them, where no fewer were enough.
        steered: The share of trials that succeed with those set.
        random: The same with as many neurons chosen at random.
        untouched: The same with none.
    """

    state: int
    neurons: tuple[str, ...]
    steered: float
    random: float
    untouched: float


def find_state_neurons(model: Recurrent, dfa: DFA, context: Context) -> tuple[StateNeurons, ...]:
    """Chooses and steers for each state of a minimal automaton that has at least two."""
    oracle, rng = oracle_for(model, context), context.rng("state neurons")
    known, fresh = visit(oracle, dfa, rng), visit(oracle, dfa, rng)
    suffixes, rows = Suffixes(oracle, dfa, rng), np.arange(len(known.states))
    found = []
    for state, values in enumerate(known.means(dfa.size)):
        context.check()
        ranking = probeless_ranking(known.hidden, (known.states == state).astype(int), rows)
        chosen = _Trials(suffixes, known, state, values, rng).enough_neurons(ranking, context)
        trials = _Trials(suffixes, fresh, state, values, rng)
        drawn = [rng.permutation(ranking)[: len(chosen)] for _ in range(_CONTROLS)]
        found.append(
            StateNeurons(
                state,
                tuple(model.layout.unit(int(unit)) for unit in chosen),
                steered=trials.success(chosen),
                random=float(np.mean([trials.success(neurons) for neurons in drawn])),
                untouched=trials.success(chosen[:0]),
            )
        )
    return tuple(found)


class _Trials:
    def __init__(
        self,
        suffixes: Suffixes,
        visits: Visits,
        state: int,
        values: Floats,
        rng: np.random.Generator,
    ) -> None:
        rows = rng.choice(np.flatnonzero(visits.states != state), _TRIALS)
        self._suffixes, self._hidden, self._values = suffixes, visits.hidden[rows], values
        self._chosen = suffixes.telling(visits.states[rows], state, rng)
        self._wanted, self._rng = suffixes.expected[state, self._chosen], rng

    def success(self, neurons: Integers) -> float:
        accepted = self._suffixes.margins(self._steered(neurons), self._chosen) > 0
        return float((accepted == self._wanted).mean())

    def enough_neurons(self, ranking: Integers, context: Context) -> Integers:
        """Adds, from the front of a ranking, the neurons that most help the trials that fail.

        A neuron that differs between states need not be one that the network reads, so the ranking
        alone takes more.
        """
        chosen = ranking[:0]
        while len(ranking) and self.success(chosen) < _ENOUGH:
            context.check()
            best = np.argsort(-self._gains(chosen, ranking[:_CANDIDATES]), kind="stable")
            best = best[: 1 + len(chosen) // 4]
            chosen, ranking = np.concatenate([chosen, ranking[best]]), np.delete(ranking, best)
        return chosen

    def _gains(self, chosen: Integers, candidates: Integers) -> Floats:
        hidden, signs = self._steered(chosen), np.where(self._wanted, 1, -1)
        failing = self._suffixes.margins(hidden, self._chosen) * signs <= 0
        rows = np.argsort(self._rng.random(len(failing)) - failing)[:_TRIALS_A_CANDIDATE]
        tried = np.tile(hidden[rows], (len(candidates), 1, 1))
        tried[np.arange(len(candidates)), :, candidates] = self._values[candidates, None]
        suffixes = np.tile(self._chosen[rows], len(candidates))
        margins = self._suffixes.margins(tried.reshape(len(suffixes), -1), suffixes)
        return np.minimum(margins.reshape(len(candidates), -1) * signs[rows], 1).mean(1)

    def _steered(self, neurons: Integers) -> Floats:
        hidden = self._hidden.copy()
        hidden[:, neurons] = self._values[neurons]
        return hidden
