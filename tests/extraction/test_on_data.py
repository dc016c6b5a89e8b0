"""With enough of the user's strings, they decide which automaton is best."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from set_weights import black_box, recurrent_model

import nerode
from nerode import DFA, InputError
from nerode.base import Context
from nerode.data import resolve_language
from nerode.extraction import driver
from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.kinds.evaluation_set import EvaluationSet
from nerode.extraction.kinds.groups import Groups
from nerode.extraction.kinds.resampling import Resampler
from nerode.extraction.learners.tolerant.learner import TolerantLearner
from nerode.extraction.view.page import report
from nerode.search.oracle import BlackBox, TwoWay, oracle_for


class Noisy(torch.nn.Module):
    """An untrained network, which follows no small automaton."""

    def __init__(self, classes=2, bidirectional=False):
        super().__init__()
        torch.manual_seed(0)
        self.embed = torch.nn.Embedding(3, 4)
        self.rnn = torch.nn.GRU(4, 6, batch_first=True, bidirectional=bidirectional)
        self.head = torch.nn.Linear(6 * (1 + bidirectional), classes, bias=False)

    def forward(self, ids):
        return self.head(torch.cat(tuple(self.rnn(self.embed(ids))[1]), -1))


def strings(number, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice([*"abc"], 30, p=[0.6, 0.3, 0.1])) for _ in range(number)]


def noisy(classes=2):
    module = Noisy(classes)
    with torch.no_grad():  # Makes the classes about equally common on the user's strings.
        ids = torch.tensor([["abc".index(it) for it in word] for word in strings(200, 9)])
        mean = module.rnn(module.embed(ids))[1][0].mean(0)
        module.head.bias = torch.nn.Parameter(-module.head.weight @ mean)
    return nerode.wrap(module, alphabet="a,b,c")


def test_the_automaton_grows_to_follow_the_network_on_strings_like_the_users():
    model, fresh = noisy(), strings(1000, 1)

    result = nerode.extract(model, data=strings(400, 0), max_queries=600_000)

    accepted = model.logits(fresh).argmax(1).bool().numpy()
    agreed = np.mean(accepted == [result.automaton.accepts(word) for word in fresh])
    held = result.fidelity.held_back
    assert agreed > 0.95 and held.low <= agreed <= held.high
    assert held.tested == 100 and result.fidelity.constant < 0.7 and held.baseline is not None
    size = result.automaton.size
    assert max(it.fidelity for it in result.curve if it.states <= size) == held.automaton
    first = report(result).findings[0]
    assert first.headline.startswith("On held-out data") and "constant answer" in first.detail


def test_states_picks_a_small_automaton():
    result = nerode.extract(noisy(), data=strings(400, 0), max_queries=200_000, states=6)

    assert result.automaton.size <= 6
    assert result.fidelity.held_back.automaton > result.fidelity.constant + 0.1


def test_a_moore_machine_follows_the_data_too():
    result = nerode.extract(noisy(4), data=strings(400, 0), max_queries=900_000, kind="moore")

    assert result.fidelity.overall.automaton > 0.85 > result.fidelity.constant
    curve = {it.states: it.fidelity for it in result.curve}
    assert curve[result.automaton.size] == pytest.approx(result.fidelity.overall.automaton)


def test_a_regular_network_keeps_its_automaton_and_errors_in_held_back_strings_are_found():
    tomita4, rng = resolve_language("tomita4").dfa, np.random.default_rng(0)
    data = ["".join(rng.choice([*"01"], 12)) for _ in range(300)]

    result = nerode.extract(recurrent_model(tomita4), data=data, max_queries=400_000)

    assert result.automaton == tomita4 and result.fidelity.held_back.automaton == 1


@pytest.mark.parametrize("kind", ["dfa", "moore"])
def test_a_constant_that_is_as_good_is_said_to_be(kind):
    model = recurrent_model(DFA.from_regex("[ab]*", "abc"))
    data = ["a" * n + "b" * m for n in range(16) for m in range(16)]

    result = nerode.extract(model, data=data, kind=kind, max_queries=50_000)

    assert "no better than a constant" in report(result).findings[0].headline


def test_a_smaller_automaton_that_is_better_on_held_back_strings_wins():
    held = Answers.of_slots(Answers.of([(0,), (0, 0), (0, 0, 0)]).symbols, np.ones(9, np.float32))
    always, never = (Draft(np.zeros((1, 1), np.int32), np.array([it])) for it in (1, 0))
    parity = Draft(np.array([[1], [0]], np.int32), np.array([0, 1]))

    chosen, rates = EvaluationSet(held).choose([never, always, parity], Groups.ungrouped(1), None)

    assert chosen is always and rates == {always: 1.0, parity: pytest.approx(2 / 3)}


def test_a_beaten_automaton_gives_way_to_the_nearest_in_size_that_is_not():
    held = Answers.of_slots(Answers.of([(0,), (0, 0), (0, 0, 0)]).symbols, np.ones(9, np.float32))

    def chain(size, last):
        table = np.minimum(np.arange(1, size + 1, dtype=np.int32), size - 1)[:, None]
        return Draft(table, np.array([1, 1, 1, last, *[1] * size][:size]))

    drafts, groups = [chain(1, 1), chain(12, 1), chain(8, 0)], Groups.ungrouped(1)

    assert EvaluationSet(held).choose(drafts, groups, None)[0] is drafts[1]
    assert EvaluationSet(held).choose(drafts, groups, 10)[0] is drafts[0]


def test_the_method_needs_data():
    with pytest.raises(InputError, match="at least 40 distinct"):
        nerode.extract(noisy(), method="data", data=["a"])


def test_spliced_strings_are_new_and_keep_the_length_and_the_pattern():
    rng = np.random.default_rng(0)
    words = [tuple(it for a in rng.integers(4, size=10) for it in (a, a + 4)) for _ in range(500)]

    drawn = Resampler(words, rng).draw(300).words()

    assert len(set(drawn) - set(words)) > 150
    assert {len(word) for word in drawn} == {20}
    assert np.mean([b == a + 4 for word in drawn for a, b in pairwise(word) if a < 4]) > 0.9


def test_both_halves_give_the_answers_of_the_whole_network():
    model = nerode.wrap(Noisy(bidirectional=True), alphabet="<s>,a,b", start="<s>")
    quick, plain = oracle_for(model, Context()), BlackBox(model, Context())
    ids = np.random.default_rng(0).integers(2, size=(20, 70), dtype=np.int32)
    words = [(), (1,), (0, 1, 1), (1, 0, 0)]

    assert isinstance(quick, TwoWay)
    np.testing.assert_allclose(quick.prefix_answers(ids), plain.prefix_answers(ids), atol=1e-5)
    np.testing.assert_allclose(quick.word_answers(words), plain.word_answers(words), atol=1e-5)
    after = (it.after_each(it.expand(it.expand(it.start)), words) for it in (quick, plain))
    np.testing.assert_allclose(*after, atol=1e-5)
    lengths = np.arange(20)
    free = (it.free_answers(ids, lengths) for it in (quick, plain))
    np.testing.assert_allclose(*free, atol=1e-5)


def test_two_threads_give_the_result_of_one():
    model, before, results = noisy(), torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(nerode.extract(model, data=strings(400, 0), max_queries=500_000))
    finally:
        torch.set_num_threads(before)

    one, two = results
    assert one.automaton.transitions == two.automaton.transitions
    assert (one.departures, one.prefixes_tested) == (two.departures, two.prefixes_tested)


def test_a_model_trained_on_a_file_is_followed_on_it_unless_the_file_has_changed(tmp_path):
    file = tmp_path / "strings.tsv"
    file.write_text("".join(f"{word}\t{int(word[-1] == 'a')}\n" for word in strings(300, 0)))
    model = nerode.train(file, tokenizer="chars", hidden=4, epochs=3).model

    result = nerode.extract(model, max_queries=60_000)
    file.write_text("abc\t1\n" * 100)
    changed = nerode.extract(model, max_queries=5_000)

    assert result.settings.method == "data" and result.fidelity.held_back.tested == 75
    assert "training file" in result.notes[0]
    assert changed.fidelity.held_back is None and "unchanged" in changed.notes[0]


def test_a_model_that_has_not_learned_its_language_is_followed_on_its_training_strings():
    model = nerode.train("tomita5", hidden=2, epochs=1, examples=200, max_length=12).model

    result = nerode.extract(model, max_queries=20_000)

    assert result.fidelity.held_back is not None and "as in its training" in result.notes[0]


@pytest.mark.parametrize("kind", ["dfa", "moore"])
def test_no_string_passes_the_models_longest(kind):
    lengths = set()

    def even(word):
        lengths.add(len(word))
        return word.count("a") % 2 == 0

    model = nerode.wrap(even, alphabet="a,b", max_length=24)
    lengths.clear()
    result = nerode.extract(model, kind=kind, max_queries=40_000)

    assert max(lengths) <= 24 and result.automaton.size == 2 and not result.warnings


def test_data_that_the_model_cannot_read_do_not_count_as_rejected():
    model = nerode.wrap(lambda word: word.count("a") % 2 == 0, alphabet="a,b", max_length=8)
    readable = ["aa", "ab", "bab", "abab"]

    result = nerode.extract(model, data=[*readable, "a" * 10, "b" * 12], max_queries=20_000)

    assert sum(row.agreed for row in result.fidelity.on_data) == len(readable)
    assert sum(row.tested for row in result.fidelity.on_data) == len(readable)


def test_a_dfa_cuts_text_as_its_model_does():
    model = nerode.wrap(lambda word: word.count("a") % 2 == 0, alphabet="a,b", tokenizer="words")

    dfa = nerode.extract(model, max_queries=5_000).automaton

    assert dfa.accepts("a b a") and not dfa.accepts("b a")


def test_departures_on_held_out_strings_are_listed_but_not_learned_from(monkeypatch):
    data, accepted, taught = [word[:20] for word in strings(60, 0)], set(), []

    def improve(learner, known):
        own = {"".join("abc"[it] for it in word) for word in learner.run.examples}
        accepted.update(set(data) - own)  # So the only departures are held out.
        taught.extend(known)
        yield from ()

    monkeypatch.setattr(TolerantLearner, "_improve", improve)
    monkeypatch.setattr(driver, "_FIRST_LOOK_BY", 1.0)
    model = black_box(lambda word: "".join(word) in accepted, "abc")

    result = nerode.extract(model, data=data, method="tolerant", max_queries=60_000)

    assert result.departures and not taught
    assert not any("too late" in it for it in result.warnings)
