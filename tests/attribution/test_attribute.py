import json
import math
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from known_dynamics import toy_machine
from small_networks import layer, model
from typer.testing import CliRunner

import nerode
from nerode.attribution import Attributions
from nerode.attribution.chapter import plan
from nerode.attribution.result import DeletionCheck
from nerode.attribution.shapley import groups_of
from nerode.base import InputError, Kind, Status, Subject, Vocabulary
from nerode.cli.app import app
from nerode.core import ModelInfo, Scorer
from nerode.data import TASKS
from nerode.report import report_of
from nerode.report.page import render

WORDS = "the", "a", "film", "plot", "was", "good", "bad", "not", "<b>"


class Reviews(Scorer):
    """A black box: "good" is 2 and "bad" is -2, unless "not" comes just before."""

    vocabulary, outputs = Vocabulary.of(WORDS), 1
    info = ModelInfo(task="classifier", labels=("neg", "pos"))

    def score(self, inputs):
        return torch.tensor([self.total([WORDS[at] for at in one]) for one in inputs])[:, None]

    def total(self, words):
        pairs = zip(["", *words], words, strict=False)
        signed = ({"good": 2, "bad": -2}.get(b, 0) * (-1 if a == "not" else 1) for a, b in pairs)
        return sum(signed) - 0.5


class Lagged(Scorer):
    """Reads feature 2, three steps before the last, and a little of everything."""

    vocabulary, outputs, info = None, 1, ModelInfo(features=4)

    def __init__(self, gradients=True, scale=1.0):
        self.gradients, self.scale = gradients, scale

    def score(self, inputs):
        values = [one if self.gradients else torch.tensor(one.numpy()) for one in inputs]
        found = [(2 * one[-4, 2]).tanh() + 0.002 * one.sum() for one in values]
        return self.scale * torch.stack(found)[:, None]


def reviews(count=40):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS, 8)) for _ in range(count)]


def series(count=12):
    return np.random.default_rng(0).standard_normal((count, 10, 4)).astype(np.float32)


def assert_complete(result):
    assert result.attributions
    for one in result.attributions:
        assert abs(np.sum(one.contributions) - (one.output - one.baseline)) < 1e-3


def headlines(result):
    return [finding.headline for finding in report_of(result).findings]


@pytest.mark.parametrize("gradients", [True, False])
def test_a_planted_feature_and_lag_are_found(gradients):
    result = nerode.attribute(Lagged(gradients), series(4))

    assert_complete(result)
    assert {it.method for it in result.attributions} == {"gradients" if gradients else "shapley"}
    assert np.shape(result.attributions[0].contributions) == (10, 4)
    assert "feature 2 at lag 3 contributes most" in " ".join(headlines(result))


class Series(Scorer):
    """Any function of one (steps, 4) input."""

    vocabulary, outputs, info = None, 1, ModelInfo(features=4)

    def __init__(self, function):
        self.function = function

    def score(self, inputs):
        return torch.stack([self.function(one) for one in inputs])[:, None]


def test_each_cue_selects_its_stimulus_and_an_even_mix_selects_none():
    trials = TASKS["decision"].draw(20, 8, np.random.default_rng(0))[0]

    cued = nerode.attribute(Series(lambda x: (x[:, :2] * x[:, 2:]).sum()), trials)
    mixed = nerode.attribute(Series(lambda x: x[:, :2].sum()), trials)

    assert_complete(cued)
    used = {name: np.flatnonzero(it).tolist() for name, it in cued.conditions.items()}
    assert used == {"feature 2 = 1": [0], "feature 3 = 1": [1]}
    assert headlines(cued)[0].startswith("The condition selects")
    assert not any(word in " ".join(headlines(mixed)) for word in ("selects", "hardly", "steps"))


def test_features_are_named_where_no_lag_stands_out():
    result = nerode.attribute(Series(lambda x: x[:, 2].sum()), series())

    assert "100% of the contributions come from feature 2" in " ".join(headlines(result))


def test_idle_features_and_an_early_decision_are_named():
    result = nerode.attribute(Series(lambda x: x[:2, :3].sum() + x[:, 3].sum() / 1000), series())

    assert "'feature 3' hardly matters" in " ".join(headlines(result))
    assert "The first 2 steps of 10 make" in " ".join(headlines(result))


def test_a_path_with_many_kinks_is_integrated_closely_in_few_steps():
    shifts = torch.linspace(0.02, 0.98, 40).view(10, 4)
    inputs = np.ones((1, 10, 4), np.float32)

    result = nerode.attribute(Series(lambda x: (x - shifts).relu().sum()), inputs, baseline="zero")

    assert_complete(result)
    assert result.attributions[0].evaluations < 200
    np.testing.assert_allclose(result.attributions[0].contributions, 1 - shifts, atol=0.03)


def test_a_long_input_of_wide_frames_is_removed_in_runs_of_steps():
    groups = groups_of(np.zeros((2000, 500))).reshape(2000, 500)

    assert (groups == groups[:, :1]).all() and len(np.unique(groups)) < 100
    assert len(np.unique(groups_of(np.zeros((24, 4))))) == 96


def test_a_large_output_still_adds_up():
    assert_complete(nerode.attribute(Lagged(scale=1e5), series()))


def test_the_baseline_is_the_stated_input():
    inputs, lagged = series() + 1, Lagged()
    means = np.broadcast_to(inputs.mean((0, 1)), inputs[0].shape)

    usual, zero = (nerode.attribute(lagged, inputs, baseline=it) for it in (None, "zero"))

    assert usual.attributions[0].baseline == pytest.approx(lagged.logits([means]).item(), abs=1e-5)
    assert zero.attributions[0].baseline == 0


def test_gradients_agree_with_a_fine_sum_on_a_bidirectional_network():
    network = model(layer("lstm", 4, bidirectional=True), pad=0, start=1, end=2)
    word = list(network.alphabet[:2]) * 3
    weights = ((torch.arange(500) + 0.5) / 500)[:, None].repeat(1, 6).requires_grad_()
    logits = network.score_faded([network.vocabulary.encode(word)] * 500, weights)
    (slopes,) = torch.autograd.grad(logits[:, 0].sum(), weights)

    result = nerode.attribute(network, [word, []], output=0)

    assert_complete(result)
    one = result.attributions[0]
    assert one.method == "gradients"
    assert one.output == pytest.approx(network.logits([word])[0, 0].item(), abs=1e-5)
    np.testing.assert_allclose(one.contributions, slopes.mean(0), atol=1e-4)


def test_planted_words_lead_in_a_recurrent_model_of_the_toy_language():
    result = nerode.attribute(toy_machine(), [["the", it, "the"] for it in toy_machine().alphabet])

    assert_complete(result)
    assert {it.word for it in result.words[:2]} == {"awful", "awesome"}


def test_a_jump_that_gradients_miss_is_left_to_shapley_sampling():
    class Jump(Lagged):
        def score(self, inputs):
            return super().score(inputs) + torch.stack([one[0, :1] > 0.5 for one in inputs])

    result = nerode.attribute(Jump(), [np.ones((5, 4), np.float32)], baseline="zero")

    assert result.attributions[0].method == "shapley"
    assert result.attributions[0].contributions[0][0] == pytest.approx(1.002, abs=1e-4)


def test_sampled_shapley_values_are_close_to_the_exact_ones():
    words, exact = ["not", "the", "good", "bad"], np.zeros(4)
    for order in permutations(range(4)):
        totals = [Reviews().total([words[at] for at in sorted(order[:n])]) for n in range(5)]
        exact[list(order)] += np.diff(totals) / math.factorial(4)

    (one,) = nerode.attribute(Reviews(), [words]).attributions

    np.testing.assert_allclose(one.contributions, exact, atol=0.35)


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    texts = reviews()
    rows = [f"{it}\t{'pos' if Reviews().total(it.split()) > 0 else 'neg'}" for it in texts]
    path = tmp_path_factory.mktemp("reviews") / "reviews.tsv"
    wrong = ["the film was good\tneg", "good plot good film good <b>\tneg"]
    path.write_text("\n".join(["text\tlabel", *rows, *wrong]))
    return path, nerode.attribute(Reviews(), path)


def test_planted_words_and_their_modifier_are_found_in_a_black_box(explained):
    _, result = explained

    assert_complete(result)
    assert {(it.word, it.toward) for it in result.words[:2]} == {("good", "pos"), ("bad", "neg")}
    assert result.deletion.faithful
    assert any(it.startswith("'not' changed the effect") for it in headlines(result))


def test_a_sum_of_words_has_no_modifier():
    result = nerode.attribute(Reviews(), [it.replace("not", "a") for it in reviews(8)])

    assert not any(it.modifiers for it in result.attributions)


def test_the_most_confident_mistakes_come_first_here_and_in_evaluate(explained):
    path, result = explained

    mistakes = nerode.evaluate(Reviews(), path).mistakes

    assert [it.index for it in mistakes] == list(result.mistakes) == [41, 40]
    assert (mistakes[1].text, mistakes[1].predicted) == ("the film was good", "pos")
    assert mistakes[1].confidence == pytest.approx(1 / (1 + math.exp(-1.5)))
    assert headlines(result)[0].startswith("Most confident mistake in 42 inputs: it predicts 'pos'")
    assert nerode.attribute(Reviews(), path, examples=1).attributions[0].index == 41


def test_every_edit_flips_the_prediction(explained):
    flipped = [it for it in explained[1].attributions if it.flip]

    assert len(flipped) > 35
    for one in flipped:
        new = {change.position: change.new for change in one.flip.changes}
        words = [new.get(at, word) for at, word in enumerate(one.tokens)]
        assert (Reviews().total([it for it in words if it]) > 0) != (one.output > 0)
    assert len(explained[1].attributions[40].flip.changes) == 1


def test_an_edit_that_the_users_own_model_ignores_is_not_reported():
    class Copy(Reviews):
        def score_source(self, inputs):
            return torch.ones(len(inputs), 1)

    assert nerode.attribute(Copy(), ["a good film"]).attributions[0].flip is None


def test_the_deletion_check_claims_no_more_than_it_saw(explained):
    failed = replace(explained[1], deletion=DeletionCheck(20, (0.1, 0.2), (0, 0), (1, 1), False))

    assert any("fail the deletion check" in it for it in headlines(failed))
    assert nerode.attribute(Reviews(), reviews(3)).deletion.faithful is None
    assert headlines(nerode.attribute(Reviews(), ["the film"])) == [
        "No part of any input moves the output."
    ]


def test_a_time_limit_says_what_was_not_done():
    result = nerode.attribute(Reviews(), reviews(), seconds=1e-6)

    assert result.status is Status.TIME_LIMIT
    assert result.unchecked
    assert headlines(result) == ["No input was explained."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "zero"}, "real-valued"),
        ({"method": "gradients"}, "no gradients"),
        ({"output": 3}, "no output 3"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        nerode.attribute(Reviews(), ["good"], **options)


def test_the_page_keeps_text_as_text(explained):
    page = render(report_of(explained[1]))

    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_the_reader_can_switch_between_series(tmp_path, open_report):
    nerode.report.write(nerode.attribute(Lagged(), series(2)), tmp_path / "report.html")
    page = open_report(tmp_path / "report.html").page
    before = page.inner_text("#examples")

    page.select_option("#examples select", index=1)

    assert page.locator("#examples svg:visible").count() == 4
    assert page.inner_text("#examples") != before


def test_the_command_writes_one_attribution_for_each_line(tmp_path):
    network = model()
    network.save(tmp_path / "model")
    (tmp_path / "in.txt").write_text("abba\nb\n")
    arguments = [tmp_path / "model", tmp_path / "in.txt", "--out", tmp_path / "out", "--json"]

    run = CliRunner().invoke(app, ["attribute", *map(str, arguments)], catch_exceptions=False)

    found = json.loads(run.stdout)["attributions"]
    assert [len(it["contributions"]) for it in found] == [4, 1]
    assert_complete(Attributions.load(tmp_path / "out"))


def test_a_word_that_is_read_in_lower_case_is_not_marked_unknown():
    def length(word):
        return float(len(word))

    counter = nerode.wrap(length, ["<unk>", "good", "film"], unknown="<unk>", returns="logits")

    (one,) = nerode.attribute(counter, ["Good film zzz"]).attributions

    assert one.tokens == ("Good", "film", "zzz") and one.unknown == (2,)


def test_masked_padding_is_no_lag():
    class Total(Scorer):
        vocabulary, outputs, info = None, 1, ModelInfo(features=4, mask_value=0.0)

        def score(self, inputs):
            return torch.stack([one.sum() for one in inputs])[:, None]

    padded = nerode.attribute(Total(), np.pad(series(), ((0, 0), (0, 30), (0, 0))))

    np.testing.assert_allclose(padded.importance, nerode.attribute(Total(), series()).importance)


def test_an_edit_leaves_the_tokenizers_start_and_end_tokens_alone():
    class Marked(Reviews):
        symbols = *WORDS, "<s>"
        vocabulary = Vocabulary(symbols, "own", custom=lambda text: ["<s>", *text.split()])

        def score(self, inputs):
            words = [self.vocabulary.decode(one) for one in inputs]
            return torch.tensor([[self.total(it) + 9.0 * it.count("<s>") - 8] for it in words])

    result = nerode.attribute(Marked(), ["the film", "a good film", "a bad film"])

    changes = [it for one in result.attributions if one.flip for it in one.flip.changes]
    assert changes and all(it.position and it.new != "<s>" for it in changes)


@pytest.mark.parametrize("judges_empty", [True, False])
def test_the_tokenizers_start_and_end_tokens_are_never_removed(judges_empty):
    class Marked(Reviews):
        symbols = *WORDS, "^", "$", "?"
        vocabulary = Vocabulary(symbols, "own", "?", lambda text: ["^", *text.split(), "$"])
        info = Reviews.info.replace(judges_empty=judges_empty)

        def score(self, inputs):
            words = [self.vocabulary.decode(one) for one in inputs]
            assert all(it[:1] + it[-1:] == ("^", "$") for it in words)
            return torch.tensor([[self.total(it)] for it in words])

    result = nerode.attribute(Marked(), ["a good film", "bad", "", "not bad"])

    assert result.attributions[0].contributions == [0, 0, 2, 0, 0] and result.deletion
    for one in result.attributions:
        assert sum(one.contributions) == pytest.approx(one.output - one.baseline)


@pytest.mark.parametrize(
    "options", [{"mask_value": 0.0}, {"mask_value": 0.0, "method": "shapley"}, {"baseline": "zero"}]
)
def test_padding_changes_neither_the_contributions_nor_the_deletion_check(options):
    options = dict(options)

    class Total(Scorer):
        vocabulary, outputs = None, 1
        info = ModelInfo(features=4, mask_value=options.pop("mask_value", None))

        def score(self, inputs):
            return torch.stack([one.sum() for one in inputs])[:, None]

    plain, padded = (
        nerode.attribute(Total(), np.pad(series(), ((0, 0), (0, more), (0, 0))), **options)
        for more in (0, 300)
    )

    np.testing.assert_allclose(padded.deletion.random, plain.deletion.random, atol=1e-4)
    np.testing.assert_allclose(padded.deletion.top, plain.deletion.top, atol=1e-4)
    assert not np.any(padded.attributions[0].contributions[10:])


def test_a_removed_token_becomes_the_declared_padding_however_rare_that_is():
    class Fixed(Reviews):
        vocabulary = replace(Vocabulary.of(WORDS), length=3, padding="<b>")

    result = nerode.attribute(nerode.wrap(Fixed()), ["good good good", "good bad <b>"])

    assert result.baselines == {"shapley": "every token replaced by '<b>'"}
    assert result.attributions[0].contributions == pytest.approx([2, 2, 2])


def test_a_language_models_outputs_go_by_their_symbols():
    class Echo(Scorer):
        vocabulary, outputs = Vocabulary.of(WORDS), len(WORDS)
        info = ModelInfo(task="language_model")

        def score(self, inputs):
            ids = (torch.tensor(one, dtype=torch.long) for one in inputs)
            return torch.stack([one.bincount(minlength=len(WORDS)) for one in ids]).float()

    (one,) = nerode.attribute(Echo(), ["good good film"], output="film").attributions

    assert (one.predicted, one.target) == ("good", "the score of 'film'")
    assert one.contributions == pytest.approx([0, 0, 1])


class UnnamedReviews(Reviews):
    info = ModelInfo(task="classifier")


def test_classes_take_the_names_of_the_files_labels_unless_the_file_is_scored(tmp_path):
    rows = [(" ".join(it), "good" in it) for it in permutations(WORDS[:6], 3)]
    rows[0] = rows[0][0], True
    lines = (f"{text}\t{'politics' if good else 'sports'}\n" for text, good in rows)
    (path := tmp_path / "a.tsv").write_text("text\tlabel\n" + "".join(lines))
    unnamed = UnnamedReviews()

    found = nerode.attribute(unnamed, data=path, examples=4)

    assert (found.scored, found.wrong) == (120, 1)
    assert any("taken to be 'sports', 'politics'" in it for it in found.assumptions)
    with pytest.raises(InputError, match="--labels"):
        nerode.evaluate(unnamed, path)


def test_the_inputs_that_explain_draws_follow_the_seed():
    def drawn(seed):
        subject = Subject(Lagged(), Kind.REAL_VALUED, None, 60, None, None, None, seed=seed)
        return plan(subject).options["data"].inputs[0]

    assert torch.equal(drawn(1), drawn(1))
    assert not torch.equal(drawn(1), drawn(2))


def test_an_output_goes_by_the_name_that_the_report_gives_it(tmp_path):
    class Two(Reviews):
        outputs, info = 2, ModelInfo(task="classifier")

        def score(self, inputs):
            return super().score(inputs) * torch.tensor([-1.0, 1.0])

    (path := tmp_path / "a.tsv").write_text("text\tlabel\ngood film\tpos\nbad film\tneg\n")

    one = nerode.attribute(Two(), path, output="pos").attributions[0]

    assert (one.predicted, one.target, one.output) == ("pos", "the score of 'pos'", 1.5)


def test_padding_is_not_deleted_where_the_unknown_token_is_the_baseline():
    def deletion(length):
        class Fixed(Reviews):
            vocabulary = replace(Vocabulary.of(WORDS), length=length, padding="<b>", unknown="the")

        texts = [it.replace("<b>", "a") + " <b>" * (length - 8) for it in reviews(6)]
        return nerode.attribute(nerode.wrap(Fixed()), texts).deletion

    assert deletion(20).random == pytest.approx(deletion(8).random)
