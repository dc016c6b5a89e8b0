import json
from itertools import combinations, product

import numpy as np
import pytest
import torch
from pdfa_examples import FIVE, LATENT, Cell, LanguageModel, largest_gap, random_pdfa
from typer.testing import CliRunner

import nerode
from nerode import InputError
from nerode.automata.pdfa import PDFA
from nerode.base.context import Context, LimitReached
from nerode.base.special_tokens import END_OF_LINE
from nerode.cli.app import app
from nerode.extraction import Extraction, Status
from nerode.extraction.answers import Answers
from nerode.extraction.kinds.pdfa import run as pdfa_run
from nerode.extraction.kinds.pdfa.estimate import cross_entropy, sum_rows
from nerode.extraction.kinds.pdfa.ngram import ContextRanking
from nerode.extraction.kinds.pdfa.sample import divided
from nerode.extraction.learners.weighted_lstar.refine import Refiner
from nerode.models.next_symbol import as_predictor
from nerode.report.page import render, report_of
from nerode.search import WhiteBox, distribution_oracle

SPECIAL = ["<pad>", "a", "<s>", "b", "</s>", "c"]


def exactly(pdfa):
    return nerode.wrap(Cell(pdfa), pdfa.alphabet)


def shares_of(module, ids, outputs):
    with torch.no_grad():
        return module(torch.tensor([ids]))[0, -1, outputs].softmax(0).numpy()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    lines = ("".join(word) + "\n" for word in FIVE.sample(12_000))
    (folder / "text.txt").write_text("".join(lines))
    nerode.train(folder / "text.txt", cell="lstm", epochs=10, out=folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def cramped():
    source = random_pdfa(30, 4, 0)
    return source, nerode.extract(exactly(source), max_states=12)


def test_an_lstm_trained_on_a_five_state_source_gives_it_back(trained):
    result = nerode.extract(nerode.load(trained))

    assert result.status is Status.SETTLED and result.automaton.size == 5
    assert largest_gap(result.automaton, FIVE) < 0.02


@pytest.mark.parametrize("source", [FIVE, LATENT, random_pdfa(12, 3, 1)])
def test_weighted_lstar_finds_an_exact_automaton(source):
    result = nerode.extract(exactly(source))

    assert result.learning.method == "weighted_lstar"
    assert result.automaton.size == result.learning.lstar_states == source.size
    assert largest_gap(result.automaton, source) < 1e-3
    assert result.fidelity.overall.automaton < 1e-5 and not result.departures


def test_a_function_is_learned_as_a_black_box():
    def shares(word):
        return LATENT.probabilities[LATENT.path(word)[-1]]

    result = nerode.extract(nerode.wrap(shares, "ab"), max_queries=10_000)

    assert not result.white_box and largest_gap(result.automaton, LATENT) < 1e-2


def test_at_the_state_limit_it_beats_as_many_contexts(cramped):
    _, result = cramped

    assert result.status is Status.STATE_LIMIT and "--max-states" in result.remedy
    assert result.learning.method == "splitting"
    assert result.automaton.size == result.baseline_contexts == 12
    assert result.fidelity.overall.high < result.fidelity.overall.baseline


def test_states_picks_a_small_automaton_by_merging_down():
    result = nerode.extract(exactly(FIVE), states=4)

    assert (result.automaton.size, result.learning.lstar_states) == (4, 5)
    assert result.status is Status.STATE_LIMIT and "--states" in result.remedy


def test_the_stated_fidelity_is_that_of_an_independent_sample(cramped):
    source, result = cramped
    words = source.sample(2000, seed=5)

    p, q = (
        np.concatenate([it.probabilities[it.path(word)] for word in words])
        for it in (source, result.automaton)
    )

    divergence, top = (p * np.log(p / q)).sum(1).mean(), (p.argmax(1) == q.argmax(1)).mean()
    assert result.fidelity.overall.automaton == pytest.approx(divergence, rel=0.06)
    assert result.top_symbol[0].automaton == pytest.approx(top, abs=0.03)


def test_departures_are_real_and_the_shortest(cramped):
    source, result = cramped

    def gaps(word):
        p, q = (it.probabilities[it.path(word)[-1]] for it in (source, result.automaton))
        return abs(p - q)

    longest = len(result.departures[-1].symbols)
    words = (word for length in range(longest) for word in product(source.alphabet, repeat=length))
    listed = {one.symbols for one in result.departures}
    assert {word for word in words if gaps(word).max() > 0.05} <= listed
    for one in result.departures:
        widest = (*source.alphabet, END_OF_LINE)[gaps(one.symbols).argmax()]
        assert abs(one.network[widest] - one.automaton[widest]) > 0.05


def test_a_result_survives_saving_and_has_a_report(cramped, tmp_path):
    _, result = cramped
    result.save(tmp_path)

    loaded = Extraction.load(tmp_path)

    assert loaded == result
    assert "where they cut the divergence most" in render(report_of(loaded))


def test_the_baseline_picks_the_contexts_that_brute_force_does():
    source = random_pdfa(4, 2, 3)
    words = source.sample(300)
    last = np.array([it for word in words for it in (-1, *source.ids(word))], np.int32)
    shares = np.concatenate([source.probabilities[source.path(word)] for word in words])
    histories = [(-1, *source.ids(word[:n])) for word in words for n in range(len(word) + 1)]
    candidates = {one[-n:] for one in histories for n in (1, 2, 3)}
    matches = {it: np.array([one[-len(it) :] == it for one in histories]) for it in candidates}

    def loss(groups):
        return cross_entropy(sum_rows(groups, shares, 3)).sum()

    def groups_of(pair):
        shorter, longer = sorted(pair, key=len)
        return np.where(matches[longer], 2, matches[shorter])

    chosen = ContextRanking(Answers.of_slots(last, shares.astype("f")), 2, 3, Context(600)).best(3)

    best = min(loss(groups_of(pair)) for pair in combinations(candidates, 2))
    assert chosen.size == 3 and loss(chosen.of(last)) <= best * 1.001


def test_the_baseline_is_there_although_the_refinement_takes_all_its_time(monkeypatch):
    def too_slow(*_):
        raise LimitReached(Status.TIME_LIMIT)

    monkeypatch.setattr(Refiner, "improvements", too_slow)
    monkeypatch.setattr(ContextRanking, "best", too_slow)

    result = nerode.extract(exactly(LATENT), max_queries=20_000)

    # Its states are the contexts a, aa, aaa and none, of which the third alone matters.
    assert result.automaton.size == 4 and result.baseline_contexts == 2
    assert result.fidelity.overall.baseline == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("options", "fed"), [([], []), (["--end", "</s>"], [4])])
def test_predict_feeds_a_language_model_no_end_token_unless_told_to(tmp_path, options, fed):
    module = LanguageModel(6)
    torch.save(module.state_dict(), tmp_path / "lm.pt")
    arguments = [str(tmp_path / "lm.pt"), "-", "--alphabet", ",".join(SPECIAL), "--json"]

    ran = CliRunner().invoke(app, ["predict", *arguments, *options], input="ca\n\n")

    for answer, ids in zip(json.loads(ran.stdout)["predictions"], ([2, 5, 1], [2]), strict=True):
        expected = module(torch.tensor([ids + fed]))[0, -1].tolist()
        assert answer["logits"] == pytest.approx(expected, abs=1e-5)
    assert ("no end token is fed" in ran.stderr) == (not fed)


def test_fidelity_on_data_is_on_lines_that_were_not_fitted():
    words = [tuple(FIVE.ids(word)) for word in FIVE.sample(300)]
    fitted, held = divided(words, np.random.default_rng(0))

    result = nerode.extract(exactly(FIVE), data=FIVE.sample(300), tolerance=0.05)

    assert sorted(fitted + held) == sorted(words) and not set(fitted) & set(held)
    assert result.learning.prefixes_from_data == sum(len(word) + 1 for word in fitted)
    assert result.fidelity.overall.inputs == "held-out data"
    assert result.fidelity.overall.tested == sum(len(word) + 1 for word in held)


def test_words_that_chose_the_tolerance_are_not_called_held_out(monkeypatch):
    data = FIVE.sample(3000)
    held = divided([tuple(FIVE.ids(word)) for word in data], np.random.default_rng(0))[1]
    assert len(set(held)) > 60

    few = nerode.extract(exactly(FIVE), data=data[:300], max_queries=100_000).fidelity.overall
    monkeypatch.setattr(pdfa_run, "capped", lambda words, _: words[:1] if words is held else words)
    monkeypatch.setattr(pdfa_run, "divided", lambda words, _: (words, held))
    many = nerode.extract(exactly(FIVE), data=data, max_queries=400_000).fidelity.overall

    assert (few.inputs, many.inputs) == ("data that chose the tolerance", "held-out data")
    assert many.tested == sum(len(word) + 1 for word in held if word != held[0])


class Opaque(LanguageModel):
    def forward(self, ids):
        # Each position needs all the symbols before it, so there is no state of fixed size.
        medians = torch.stack([ids[:, : at + 1].median(1)[0] for at in range(ids.shape[1])], 1)
        return super().forward(ids) + medians[..., None] % 2 * torch.arange(6)


@pytest.mark.parametrize("way", ["module", "state dict", "black box", "unfed end"])
def test_a_users_outputs_are_matched_to_its_ids(way):
    module = (Opaque if way == "black box" else LanguageModel)(6)
    given = module.state_dict() if way == "state dict" else module
    model = nerode.wrap(given, SPECIAL, end="" if way == "unfed end" else None)
    before = model.logits(["ca"])

    oracle = distribution_oracle(as_predictor(model), Context())
    found = oracle.answers(oracle.cursors_after([(), (2, 0)]))

    assert isinstance(oracle, WhiteBox) == (way != "black box")
    assert oracle.source_answers([(), (2, 0)]) == pytest.approx(found, abs=1e-5)
    assert found[0] == pytest.approx(shares_of(module, [2], [1, 3, 5, 4]), abs=1e-5)
    assert found[1] == pytest.approx(shares_of(module, [2, 5, 1], [1, 3, 5, 4]), abs=1e-5)
    assert torch.equal(model.logits(["ca"]), before)


def test_a_model_without_an_end_token_never_stops_and_says_so():
    result = nerode.extract(nerode.wrap(LanguageModel(3), "abc"), kind="pdfa", states=3)

    assert result.automaton.probabilities[:, -1].max() == 0
    assert any("never stops" in warning for warning in result.warnings)


def test_a_large_vocabulary_gets_each_words_own_probability():
    source = random_pdfa(2, 300, 0)

    result = nerode.extract(exactly(source), max_queries=60_000)

    assert result.automaton.size == 2
    assert result.fidelity.overall.automaton < 0.05 < result.fidelity.overall.baseline


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"max_queries": 1}, Status.QUERY_LIMIT),
        ({"max_queries": 3000}, Status.QUERY_LIMIT),
        ({"seconds": 1e-9}, Status.TIME_LIMIT),
    ],
)
def test_a_limit_returns_the_best_so_far_with_a_remedy(limit, status):
    model = exactly(FIVE)

    result = nerode.extract(model, **limit)

    assert result.status is status and next(iter(limit)) in result.remedy
    assert result.automaton.next_probabilities() == pytest.approx({"a": 0.4, "b": 0.5}, abs=0.01)
    assert result.automaton == nerode.extract(model, **limit).automaton
    assert "best so far" in render(report_of(result))


def test_a_model_whose_outputs_are_not_its_symbols_is_refused():
    model = nerode.wrap(lambda word: [len(word), 0, 1, 2, 3], "ab")

    with pytest.raises(InputError, match="an output for each of its 2 symbols"):
        nerode.extract(model, kind="pdfa")


def test_the_command_writes_an_automaton_that_predict_runs(trained, tmp_path):
    (tmp_path / "in.txt").write_text("aa\n")
    runner, out = CliRunner(), tmp_path / "out"

    extracted = runner.invoke(app, ["extract", str(trained), "--out", str(out), "--states", "5"])
    ran = runner.invoke(
        app, ["predict", str(out / "automaton.json"), str(tmp_path / "in.txt"), "--json"]
    )

    assert extracted.exit_code == 0 and "probabilistic DFA of 5 states" in extracted.stdout
    (answer,) = json.loads(ran.stdout)["predictions"]
    assert answer["label"] == "a"
    assert np.exp(answer["logits"]) == pytest.approx(FIVE.probabilities[2], abs=0.02)


def test_held_back_strings_lower_the_tolerance_where_finer_states_pay():
    close = PDFA("ab", [[0, 1], [0, 1]], [[0.45, 0.45, 0.1], [0.47, 0.43, 0.1]])
    limits = {"max_queries": 600_000}

    blind = nerode.extract(exactly(close), **limits)
    guided = nerode.extract(exactly(close), data=close.sample(400), **limits)

    assert (blind.automaton.size, blind.tolerance) == (1, 0.05)
    assert guided.automaton.size == 2 and guided.tolerance < 0.05


def test_the_probability_of_the_start_token_is_kept():
    class Leaky(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.rnn = torch.nn.Embedding(4, 2), torch.nn.GRU(2, 2, batch_first=True)
            self.head = torch.nn.Linear(2, 4)
            self.head.weight.data *= 1e-4
            self.head.bias.data = torch.tensor([0.3, 0.3, 0.2, 0.2]).log()

        def forward(self, ids):
            return self.head(self.rnn(self.embed(ids))[1][-1])

    model = nerode.wrap(Leaky(), alphabet="a,b,<s>,</s>", start="<s>", end="</s>")

    result = nerode.extract(model, kind="pdfa", max_queries=50_000)

    assert np.exp(result.automaton.log_probability("ab")) == pytest.approx(0.018, rel=0.01)
    assert any("<special>" in warning for warning in result.warnings)


def test_a_black_box_with_a_pad_output_need_not_score_the_empty_word():
    module = Opaque(6)
    module.head.bias.data[[0, 3]] = 5.0
    model = nerode.wrap(module, ["<pad>", "a", "b", "</s>", "c", "d"], task="language_model")

    result = nerode.extract(model, states=2, max_queries=20_000)

    assert not result.white_box
    assert any("cannot predict the first symbol" in warning for warning in result.warnings)
    assert "<special>" in result.automaton.alphabet


@pytest.mark.parametrize(
    ("alphabet", "ids", "outputs"),
    [
        ("abc", [0, 1], [0, 1, 2]),
        (SPECIAL, [2, 1, 3], [1, 3, 5, 4]),
        (["a", "b", "</s>"], [0, 1], [0, 1, 2]),
    ],
)
def test_departures_are_confirmed_on_the_users_own_module(alphabet, ids, outputs):
    module = LanguageModel(len(alphabet))
    model = nerode.wrap(module, alphabet, task="language_model" if alphabet == "abc" else None)
    for weights in model.network.parameters():  # Our copy no longer agrees with the module.
        weights.data.zero_()

    (shares,) = distribution_oracle(as_predictor(model), Context()).source_answers([(0, 1)])

    assert np.allclose(shares[: len(outputs)], shares_of(module, ids, outputs), atol=1e-5)
