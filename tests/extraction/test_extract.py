"""Arguments, limits, interruptions and storage, whatever the method."""

import json
import mmap
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from moore_examples import Function
from set_weights import black_box, recurrent_model

import nerode
from nerode import DFA, InputError
from nerode.base import context
from nerode.data import FileOptions, resolve_language
from nerode.extraction import Extraction, Status
from nerode.extraction.answers import Answers
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.curve import size_curve
from nerode.extraction.fidelity.weighted import WeightedSample, certain, equal_weights
from nerode.models.importers.torch import check

TOMITA4 = resolve_language("tomita4").dfa
FLAWED = TOMITA4 - DFA.from_regex("1{14}", "01")


def extract(model, queries=100_000, **arguments):
    return nerode.extract(model, max_queries=queries, seconds=600, **arguments)


def after_calls(calls, act):
    """A black box for Tomita 4 that does something once, in the middle of the search."""
    asked = []

    def accepts(word):
        asked.append(word)
        if len(asked) == calls:
            act()
        return TOMITA4.accepts(word)

    return black_box(accepts, "01")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "refinment"}, "Did you mean 'refinement'"),
        ({"seconds": 0}, "--seconds .* is 0"),
        ({"seconds": float("nan")}, "--seconds .* is nan"),
        ({"seed": -1}, "--seed .* is -1"),
        ({"max_states": 0}, "--max-states .* is 0"),
        ({"states": 2.5}, "--states .* is 2.5"),
        ({"data": "0101"}, "list of words"),
        ({"data": ["01", "0x"]}, "input 2: 'x'"),
        ({"against": "tomita9"}, "tomita"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nerode.extract(recurrent_model(TOMITA4), **arguments)


def test_a_bare_module_is_pointed_to_wrap():
    with pytest.raises(InputError, match=r"nerode\.wrap"):
        nerode.extract(torch.nn.GRU(2, 2))


def test_a_result_is_stored_whole_and_never_over_another(tmp_path):
    result = extract(recurrent_model(FLAWED), against="tomita4", data=["1" * 14])

    result.save(tmp_path)

    assert result.errors
    assert Extraction.load(tmp_path) == result
    assert json.loads((tmp_path / "result.json").read_text()) == result.to_dict()
    assert DFA.load(tmp_path / "result.json") == TOMITA4
    with pytest.raises(InputError, match="already holds"):
        result.save(tmp_path)


def test_a_seed_and_a_query_limit_fix_the_whole_result():
    def timeless():
        result = extract(recurrent_model(FLAWED), against="tomita4", seed=3)
        return replace(result, seconds=0, learning_seconds=0, history=())

    assert timeless() == timeless()


def test_the_automaton_file_does_not_depend_on_the_hash_seed(tmp_path):
    script = (
        "import sys, nerode\n"
        "model = nerode.wrap(lambda word: word.count('x') % 3 == 1, alphabet={'x', 'y', 'z'})\n"
        "nerode.extract(model, max_queries=5000, seconds=600).automaton.save(sys.argv[1])"
    )
    for seed in "12":
        command = [sys.executable, "-c", script, tmp_path / f"{seed}.json"]
        subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, check=True)

    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "2.json").read_bytes()
    assert DFA.load(tmp_path / "1.json").size == 3


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("act", [lambda: signal.raise_signal(signal.SIGINT), raise_interrupt])
def test_ctrl_c_gives_the_best_so_far(act):
    result = extract(after_calls(30_000, act), queries=10**12)

    assert (result.status, result.search_stopped_by) == (Status.INTERRUPTED, Status.INTERRUPTED)
    assert result.automaton == TOMITA4
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("slow", ["network", "language"])
def test_slow_code_cannot_hold_the_search_past_its_time(monkeypatch, slow):
    clock = [0.0]

    def perf_counter():
        clock[0] += 1e-6
        return clock[0]

    def takes_a_millisecond(word):
        clock[0] += 1e-3
        return TOMITA4.accepts(word)

    monkeypatch.setattr(context.time, "perf_counter", perf_counter)
    model = black_box(takes_a_millisecond if slow == "network" else TOMITA4.accepts, "01")

    result = nerode.extract(model, against=takes_a_millisecond if slow == "language" else None)

    assert 9 < result.seconds < 11
    assert (result.automaton, result.search_stopped_by) == (TOMITA4, Status.TIME_LIMIT)


def test_the_memory_limit_ends_the_search_and_says_so():
    # Pages of its own, and twice the limit: the process may reuse or free what earlier tests held.
    hoard = np.frombuffer(mmap.mmap(-1, 200_000_000), np.uint8)
    model = after_calls(30_000, lambda: hoard.fill(1))

    result = extract(model, queries=10**12, max_memory_mb=100)

    assert result.search_stopped_by is Status.MEMORY_LIMIT
    assert result.automaton == TOMITA4


def test_a_budget_too_small_for_anything_claims_nothing():
    result = extract(recurrent_model(TOMITA4), queries=1)

    assert (result.status, result.fidelity.overall) == (Status.QUERY_LIMIT, None)
    assert "untested" in result.warnings[0]
    assert "max_queries" in result.remedy


def test_an_empty_string_that_the_model_cannot_score_is_neither_a_state_nor_an_error():
    def mean_pooled(word):
        return 1 / len(word) > 0 and "000" not in word

    result = extract(nerode.wrap(mean_pooled, alphabet="0,1"), 10_000, against="tomita4")

    assert (result.automaton, result.errors) == (TOMITA4, ())
    assert "cannot score the empty string" in result.warnings[0]


def test_a_stepped_models_empty_string_takes_no_state_either():
    model = recurrent_model(DFA.from_regex("[01]+", "01"))
    model.info = model.info.replace(judges_empty=False)

    result = extract(model, 10_000)

    assert result.automaton == DFA.from_regex("[01]*", "01")
    assert "empty string" in result.warnings[-1] and "fewer states" not in result.warnings[-1]


def test_a_tagger_that_may_look_ahead_is_not_checked_on_its_last_tag_alone():
    tagger = Function(lambda word: [0, 0.5 - len(word) % 2], "01", "tagger")

    with pytest.raises(nerode.InputError, match="last tag"):
        extract(tagger, 2000, kind="dfa", against="re:([01][01])*")


def test_progress_reports_the_search_as_it_goes():
    seen = []

    result = extract(black_box(FLAWED.accepts, "01"), against="tomita4", progress=seen.append)

    counts = [update.prefixes_tested for update in seen]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] <= result.prefixes_tested


def test_a_disagreement_that_was_seen_is_listed_wherever_the_limit_lands():
    word = "01" * 20
    model = recurrent_model(TOMITA4 - DFA.from_regex(word, "01"))

    results = [
        extract(model, queries, against="tomita4", data=[word]) for queries in range(100, 1300, 100)
    ]

    seen = [result for result in results if result.fidelity.on_data]
    assert seen
    for result in seen:
        assert result.errors
        assert result.departures or all(row.rate == 1 for row in result.fidelity.on_data)


def test_a_result_made_with_numpys_numbers_can_be_saved(tmp_path):
    counts = dict.fromkeys(("seed", "states", "max_states", "max_queries"), np.int64(50))

    result = nerode.extract(recurrent_model(TOMITA4), seconds=np.float32(60), **counts)
    result.save(tmp_path)

    assert Extraction.load(tmp_path).settings == result.settings


def test_the_options_of_a_check_on_a_file_are_stored_and_validated(tmp_path):
    (data := tmp_path / "words.txt").write_text("01\n11\n")
    reading = FileOptions(encoding="cp1252")
    options = {"against": TOMITA4, "fail_on_error": True, "max_queries": 1000}

    result = nerode.extract(recurrent_model(TOMITA4), data=data, file_options=reading, **options)
    result.save(out := tmp_path / "out")

    stored = Extraction.load(out).settings
    assert stored == result.settings
    assert (stored.data, stored.file_options, stored.fail_on_error) == (str(data), reading, True)
    fields = json.loads((out / "result.json").read_text())
    fields["settings"]["max_states"] = "many"
    (out / "result.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=r"result\.json.*max_states"):
        Extraction.load(out)


def test_a_model_that_refuses_long_words_is_told_what_the_search_needs():
    def short_only(word):
        if len(word) > 64:
            raise IndexError("no such position")
        return "ab" in word

    with pytest.raises(InputError, match=r"no such position.* up to \d+ symbols.*1,000"):
        extract(nerode.wrap(short_only, "ab"), 20_000)


@pytest.mark.parametrize(
    ("pattern", "low", "high"), [("(0|1)*01", 0.97, 1), ("0*(10*10*)*", 0.35, 0.65)]
)
def test_the_n_gram_baseline_learns_an_ending_and_not_parity(tmp_path, pattern, low, high):
    result = extract(recurrent_model(DFA.from_regex(pattern, "01")), 200_000)
    result.save(tmp_path)

    score = Extraction.load(tmp_path).fidelity.baseline
    assert score.automaton == 1 and low <= score.baseline <= high


@pytest.mark.parametrize("language", ["re:1+", "re:1*"])
def test_an_empty_string_that_the_model_cannot_score_is_no_mismatch(language):
    ones = nerode.wrap(lambda word: word.count("1") / len(word) == 1, alphabet="0,1")

    result = extract(ones, 10_000, against=language)

    assert (result.against.same_automaton, result.errors, result.fidelity.value) == (True, (), 1)


def test_strings_without_an_answer_do_not_lower_the_fidelity():
    model = Function(lambda word: np.nan if len(word) == 20 else TOMITA4.accepts(word) - 0.5, "01")

    result = extract(model, 20_000)

    assert (result.automaton, result.fidelity.value) == (TOMITA4, 1)
    assert "NaN" in " ".join(result.warnings)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_check_asks_the_module_itself_past_the_length_of_the_checked_copy(
    bidirectional, monkeypatch
):
    class GivesUp(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = torch.nn.Embedding(2, 2)
            self.rnn = torch.nn.GRU(2, 2, batch_first=True, bidirectional=bidirectional)
            self.head = torch.nn.Linear(2 + 2 * bidirectional, 1)
            self.head.bias.data[0] = 5

        def forward(self, ids):
            states = torch.cat(list(self.rnn(self.embed(ids))[1]), -1)
            return self.head(states) * (1 if ids.shape[1] <= 100 else -1)

    monkeypatch.setattr(check, "_MOST_WORK", 1)  # As for a large layer.
    model = nerode.wrap(GivesUp(), "01")

    result = extract(model, 300_000, against="re:[01]*")

    assert model.checked_length < 100 and len(result.errors[0].symbols) > 100


def test_a_size_is_chosen_among_all_automata_and_not_only_the_plotted_ones(monkeypatch):
    monkeypatch.setattr("nerode.extraction.fidelity.curve._MOST_POINTS", 2)
    bits = np.random.default_rng(0).integers(2, size=100, dtype=np.int32)

    def first_bits(size):
        return Draft(
            np.minimum(np.arange(size, dtype=np.int32) + 1, size - 1)[:, None], bits[:size]
        )

    words = replace(Answers.of([(0,) * 99]), values=bits.astype(np.float32))
    sample = WeightedSample.of(words, equal_weights(words, tags=True), certain(2))
    found = [first_bits(size) for size in range(1, 100)]

    for wanted in (10, 20, 30):
        chosen, curve = size_curve(first_bits(100), found, [sample], wanted, context.Context())
        assert chosen.size <= wanted and chosen in curve
        assert sample.error(chosen) <= min(map(sample.error, found[:wanted])) + 1e-6
