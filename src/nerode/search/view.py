"""How any report says what a search found and covered, and what that allows it to claim."""

from collections.abc import Callable, Sequence
from functools import partial

from nerode.base import verdict_text
from nerode.report import URGENT, Finding, Table, quoted, symbol_name
from nerode.search.counterexamples import Answer, Disagreement, is_proved_shortest
from nerode.search.floor import Floor

_in_brief = partial(quoted, most=400)


def answer_text(answer: Answer | None) -> str:
    """Writes a verdict, a label, a value, or the probabilities of some symbols."""
    if isinstance(answer, bool):
        return verdict_text(answer)
    if isinstance(answer, dict):
        return ", ".join(f"{symbol_name(name)} {share:.3g}" for name, share in answer.items())
    return f"{answer:.4g}" if isinstance(answer, float) else symbol_name(str(answer))


def answer_cells(found: Disagreement) -> list[str]:
    """Writes the network's answer and, unless that is a verdict, the one that it contradicts."""
    is_verdict = isinstance(found.network, bool)
    return [*map(answer_text, [found.network] if is_verdict else [found.network, found.automaton])]


def _witness_text(found: Disagreement, alphabet: Sequence[str], judge: str) -> str:
    """Says what the network and a judge, such as "the automaton", answer on one string."""
    word, network = quoted(found.symbols, alphabet), answer_text(found.network)
    if isinstance(found.network, bool):
        return f"It {network} {word}, which {judge} {answer_text(not found.network)}."
    word = f'"{word}"' if found.symbols else word
    return f"On {word} it gives {network}, and {judge} {answer_text(found.automaton)}."


def witness_finding(
    lead: str,
    found: Disagreement,
    alphabet: Sequence[str],
    judge: str,
    checked_up_to: int | None,
    *,
    noun: str = "error",
) -> Finding:
    """States the shortest error that a search found, and whether there may be a shorter one.

    Args:
        lead: Begins the headline, as in "The network is wrong".
        noun: What the string is called. Its plural is the section that lists them.
    """
    which = noun if is_proved_shortest(found.symbols, checked_up_to) else f"{noun} found"
    headline = f"{lead}: the shortest {which} has length {len(found.symbols):,}."
    detail = _witness_text(found, alphabet, judge)
    if found.symbols:
        detail += f" {shortest_text(found.symbols, checked_up_to)}"
    return Finding(headline, detail, f"{noun}s", adverse=True, priority=URGENT)


def error_table(
    name: str,
    errors: Sequence[Disagreement],
    alphabet: Sequence[str],
    title: str = "",
    *,
    other: str = "expected",
    write: Callable[[Sequence[str], Sequence[str]], str] = _in_brief,
) -> Table:
    """Lists errors, each with its length and the answers.

    Args:
        other: Heads the answers that the network contradicts, unless they are verdicts.
        write: Writes a string over the alphabet.
    """
    rows = [(len(it.symbols), *answer_cells(it), write(it.symbols, alphabet)) for it in errors]
    answers = ["network", other][: len(answer_cells(errors[0])) if errors else 1]
    return Table(name, ["length", *answers, "string"], rows, title=title)


def coverage_text(checked_up_to: int | None, longest: int = 0, tested: int = 0) -> str:
    """Says how far a search looked."""
    text = "No length was covered in full."
    if checked_up_to is not None and checked_up_to >= 0:
        text = f"Every string up to length {checked_up_to} was checked."
    if not tested:
        return f"{text} Others were only sampled and searched, which proves nothing about them."
    return (
        f"{text} At least {tested:,} strings of up to {longest:,} symbols were tested. That "
        "proves nothing about the others."
    )


def shortest_text(word: Sequence[str], checked_up_to: int | None) -> str:
    """Says whether a string that a search found is the shortest of its kind."""
    if is_proved_shortest(word, checked_up_to):
        return "Proved shortest: every shorter string was checked."
    if checked_up_to is None or checked_up_to < 0:
        return "A shorter one may exist."
    return f"A shorter one may exist: every string was checked only up to length {checked_up_to}."


def too_little_tested(
    whether: str, detail: str, evidence: str | None, priority: int = URGENT
) -> Finding:
    """States that a question, such as "they differ", is still open."""
    headline = f"Too little was tested to tell whether {whether}."
    return Finding(headline, detail, evidence, adverse=True, priority=priority)


def nothing_found(passed: Finding, floor: Floor | None, whether: str) -> Finding:
    """Returns `passed` or, short of the required work, says what is missing to tell `whether`."""
    if floor is None or floor.reached:
        return passed
    detail = f"{passed.detail} {floor.shortfall()}"
    return too_little_tested(whether, detail, passed.evidence)
