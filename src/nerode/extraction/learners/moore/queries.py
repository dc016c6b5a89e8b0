"""Learning a Moore machine from queries: a tolerant table, refined by counterexamples.

Each counterexample closes the whole table again. On a noisy network, that shows in a few rounds
that no small machine fits, where `RefinableDFA`'s repairs of single arcs take hundreds.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nerode.base import LimitReached, Status
from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.kinds.inputs import through_arcs
from nerode.extraction.kinds.moore import MooreRun
from nerode.extraction.learners.rivest_schapire import wrong_arcs
from nerode.extraction.learners.tolerant.selection import LONGEST_RULE
from nerode.extraction.table import TOLERANCE, TolerantTable
from nerode.search import IdWord

_SHORT_SUFFIXES, _TESTS = 64, 2000


def queried_machines(
    run: MooreRun, known: Sequence[Answers], is_noise: Callable[[Draft], bool]
) -> Iterator[tuple[Draft, int | None]]:
    """Yields ever larger machines, each with the length of its shortest counterexample.

    The last has None in its place if it is right on all of `known` and on fresh words. A machine
    is also yielded before it is tested, with the length 0, in case a limit comes first. One that
    reaches the limit on states raises that, unless it `is_noise`.
    """
    table, decisive = TolerantTable(run.oracle, _SHORT_SUFFIXES), list[IdWord]()
    known, limit = list(known), run.context.max_states
    room = limit
    while True:
        arcs, rows, closed = table.explore(TOLERANCE, room, decisive)
        if not closed and room < limit:
            return
        draft, access = Draft(arcs.astype(np.int32), table.outputs(rows)), table.words(rows)
        minimal = Draft.minimal(draft.table, draft.classes)
        yield minimal, 0
        if not closed:
            if is_noise(minimal):
                return
            raise LimitReached(Status.STATE_LIMIT)
        word = _counterexample(draft, known)
        if word is None:
            tests = through_arcs(run.machine(minimal), run.rng, _TESTS)
            tests += run.inputs.generated(_TESTS // 2)
            known.append(run.ask(Answers.of(tests)))
            word = _counterexample(draft, known[-1:])
        yield minimal, None if word is None else len(word)
        found = wrong_arcs(run.oracle.word_answers, draft.table, access, word) if word else {}
        suffix = next((arc.suffix for arc in found), None)
        if not word or suffix is None or suffix in decisive:  # Only rounding brings one back.
            return
        # A drifting state can be split without end, and shows it by failing only on long words.
        room = limit if len(word) <= LONGEST_RULE else min(limit, 2 * draft.size + 8)
        decisive.append(suffix)


def _counterexample(draft: Draft, samples: Sequence[Answers]) -> IdWord | None:
    wrong = (word for it in samples for word in it.shortest(draft.contradicted(it.symbols, it), 1))
    return min(wrong, key=len, default=None)
