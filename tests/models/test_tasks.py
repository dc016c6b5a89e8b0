"""A model's task is declared, evident or asked for."""

import json
import math
import random
from itertools import chain, permutations

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from typer.testing import CliRunner
from user_models import Net, gru, seeded

import nerode
from nerode import InputError, wrap
from nerode.base import Context
from nerode.cli.app import app
from nerode.models import with_task
from nerode.transduction.chapter import plan
from nerode.workflows.explanation.subject import subject_of
from nerode.workflows.settings import ExplainSettings


def language_model(size):
    return seeded(
        lambda: Net(lambda net, x: net.head(net.states(x)), None, nn.Linear(6, size), size)
    )


@torch.no_grad()
def surprises(module, ids):
    """Plain PyTorch's loss on each id, from the zero state."""
    states = torch.cat([torch.zeros(1, 6), module.states(torch.tensor([ids[:-1]]))[0]])
    return functional.cross_entropy(module.head(states), torch.tensor(ids), reduction="none")


@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize("options", [{}, {"task": "language_model"}])
def test_the_end_token_is_predicted_and_never_fed(bare, options, tmp_path):
    alphabet, rng = ["<pad>", "<eos>", "to", "be", "or"], random.Random(0)
    lines = [rng.choices(alphabet[2:], k=rng.randint(3, 9)) for _ in range(30)]
    (tmp_path / "test.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    module = language_model(5)
    each = [surprises(module, [*map(alphabet.index, line), 1]) for line in lines]
    model = wrap(module.state_dict() if bare else module, alphabet, **options)

    result = nerode.evaluate(model, tmp_path / "test.txt")

    assert result.perplexity == pytest.approx(math.exp(torch.cat(each).mean()), rel=1e-4)


@pytest.mark.parametrize("trained_on_stream", [True, False])
def test_lines_are_joined_by_the_end_token_if_the_model_expects_that(trained_on_stream, tmp_path):
    # Lines take turns to begin with "to" and "or", which only a carried state can know.
    alphabet, lines = ["<eos>", "to", "be", "or"], [[1, 2, 0], [3, 2, 2, 0]] * 20
    file, module = tmp_path / "test.txt", language_model(4)
    file.write_text("to be\nor be be\n" * 20)

    def losses(texts):
        return torch.cat([surprises.__wrapped__(module, ids) for ids in texts])

    optimizer = torch.optim.Adam(module.parameters(), 0.05)
    for _ in range(60):
        optimizer.zero_grad()
        losses([[*chain(*lines[:4])]] if trained_on_stream else lines[:2]).mean().backward()
        optimizer.step()
    expected = losses([[*chain(*lines)]] if trained_on_stream else lines).detach().mean().exp()
    wrap(module, alphabet).save(tmp_path / "saved")

    for model in (wrap(module, alphabet), nerode.load(tmp_path / "saved")):
        result = nerode.evaluate(model, file)

        assert result.perplexity == pytest.approx(float(expected), rel=1e-4)
        assert any("one stream" in it for it in result.notes) == trained_on_stream


def test_a_model_with_newlines_reads_a_file_as_one_stream(tmp_path):
    alphabet, module = ["a", "b", "\t", "\n"], language_model(4)
    text = "".join(random.Random(0).choices(alphabet, k=1300))
    (tmp_path / "test.txt").write_text(text)
    losses = surprises(module, [*map(alphabet.index, text)])

    result = nerode.evaluate(
        wrap(module.state_dict(), alphabet, readout="last"), tmp_path / "test.txt"
    )

    assert result.count == len(text)
    assert result.perplexity == pytest.approx(math.exp(losses.mean()), rel=1e-5)


def test_ablation_carries_the_state_over_newlines(tmp_path):
    alphabet, module = ["a", "b", " ", "\n"], language_model(4)
    text = "".join(random.Random(0).choices(alphabet, k=300)) + "\n"
    (tmp_path / "test.txt").write_text(text)
    model, losses = (
        wrap(module.state_dict(), alphabet, readout="last"),
        surprises(module, [*map(alphabet.index, text)]),
    )

    result = nerode.neurons.analyze(model, tmp_path / "test.txt", ablate="variance", steer=[])

    assert result.ablations["variance"].top[0] == pytest.approx(math.exp(losses.mean()), rel=1e-5)


def test_neurons_carry_the_state_over_newlines(tmp_path):
    alphabet, module = ["a", "b", " ", "\n"], language_model(4)
    text = "".join(random.Random(0).choices(alphabet, [6, 6, 3, 1], k=5000)) + "\n"
    (tmp_path / "test.txt").write_text(text)
    model = wrap(module.state_dict(), alphabet, readout="last")

    found = nerode.neurons.collect(model, tmp_path / "test.txt", store=tmp_path / "store")

    states = module.states(torch.tensor([[*map(alphabet.index, text)]]))[0].detach()
    np.testing.assert_allclose(found.values, states, atol=1e-4)


def test_one_real_output_gets_r_squared_and_no_labels(tmp_path):
    net = seeded(lambda: nn.ModuleDict({"rnn": nn.LSTM(2, 6), "fc": nn.Linear(6, 1)}))
    x = torch.randn(7, 80, 2, generator=torch.Generator().manual_seed(0))
    predicted = net.fc(net.rnn(x)[0][-1])[:, 0].detach().numpy()
    y = predicted + np.random.default_rng(0).normal(0, predicted.std() / 3, 80)
    np.savez(tmp_path / "test.npz", x=x.transpose(0, 1), y=y)
    model = wrap(net.state_dict())

    result = nerode.evaluate(model, tmp_path / "test.npz")

    assert result.r_squared == pytest.approx(1 - np.mean((y - predicted) ** 2) / y.var(), rel=1e-3)
    assert result.accuracy is None and not result.by_class
    assert not any("accepts" in note for note in model.assumptions)


def test_a_forecaster_that_ends_in_a_sigmoid_keeps_it(tmp_path):
    def run(net, x):
        return net.head(net.rnn(x)[0][:, 0]).sigmoid()

    module = seeded(lambda: Net(run, gru(4, 3, bidirectional=True), nn.Linear(6, 1), embed=None))
    x = torch.randn(50, 6, 4, generator=torch.Generator().manual_seed(0))
    np.savez(tmp_path / "test.npz", x=x, y=module(x)[:, 0].detach())
    declared = wrap(module, task="regression")

    for model in (wrap(module), declared):
        assert nerode.evaluate(model, tmp_path / "test.npz").r_squared == pytest.approx(1)
    notes = " ".join(declared.assumptions)
    assert not any(word in notes for word in ("logit", "verdict", "string", "accept"))


def test_the_command_line_takes_a_task_beside_what_to_score_on(tmp_path):
    module = seeded(lambda: Net(head=nn.Linear(6, 1)))
    torch.save(module.state_dict(), path := tmp_path / "net.pt")
    (tmp_path / "test.tsv").write_text("ab\t0\nbca\t1\ncc\t1\n")
    options = ["--alphabet", "abc", "--task", "regression", "--max-length", "5", "--json"]

    def run(*arguments):
        ran = CliRunner().invoke(app, [*map(str, arguments), *options], input="ab\n")
        assert ran.exit_code == 0, ran.output
        return json.loads(ran.stdout)

    assert run("evaluate", path, tmp_path / "test.tsv", "--out", tmp_path / "out")["r_squared"]
    assert run("predict", path, "-")["predictions"][0]["label"] is None
    assert not any("accepts" in note for note in run("inspect", path)["assumptions"])


def test_a_head_tied_to_the_embedding_shows_a_language_model():
    module = seeded(lambda: Net(rnn=gru(4, 4), head=nn.Linear(4, 3)))
    assert wrap(module, "abc").info.task is None
    module.head.weight = module.embed.weight
    assert wrap(module, "abc").info.task == "language_model"


GROUP = list(permutations(range(3)))


def products(word):
    state = (0, 1, 2)
    for symbol in word:
        state = tuple(GROUP["abcdef".index(symbol)][at] for at in state)
        yield GROUP.index(state)


def test_a_tagger_of_group_elements_is_no_language_model(tmp_path):
    model = wrap(lambda word: (10.0 * np.eye(6)[[0, *products(word)][-1]] - 5).tolist(), "abcdef")
    words = ["".join(random.Random(seed).choices("abcdef", k=6)) for seed in range(20)]
    pairs = (
        "".join(f"{a}\t{'abcdef'[b]}\n" for a, b in zip(it, products(it), strict=True))
        for it in words
    )
    (tmp_path / "test.tsv").write_text("\n".join(pairs))
    (tmp_path / "plain.txt").write_text("\n".join(words))

    result = nerode.evaluate(
        model, tmp_path / "test.tsv", file_options=nerode.data.FileOptions(format="tagged")
    )

    assert (result.task, result.accuracy) == ("tagger", 1)
    assert nerode.extract(model, max_queries=500).automaton.kind == "moore"
    with pytest.raises(InputError, match="seems to pick classes"):
        nerode.evaluate(model, tmp_path / "plain.txt")


def test_an_open_task_is_asked_for_only_where_it_matters():
    weights = language_model(3).state_dict()
    with pytest.raises(InputError, match=r"--task.*language_model, tagger or classifier"):
        nerode.extract(wrap(weights, "abc"), max_queries=300)

    assert wrap(weights, "abc").logits(["ab"]).shape == (1, 3)
    told = wrap(weights, "abc", task="tagger")
    assert nerode.extract(told, max_queries=300).automaton.kind == "moore"


@pytest.mark.parametrize(
    ("build", "task", "message"),
    [
        (lambda: Net(head=nn.Linear(6, 5)), "acceptor", "one or two outputs"),
        (Net, "language_model", "an output for each"),
        (Net, "transducer", "does not write strings"),
        (lambda: Net(rnn=gru(4, 3, bidirectional=True)), "language_model", "backwards"),
    ],
)
def test_a_task_that_the_model_cannot_have_is_refused(build, task, message):
    with pytest.raises(InputError, match=message):
        wrap(seeded(build).state_dict(), "abc", task=task)


def test_explain_scores_a_transducer_against_a_named_task():
    small = {"hidden": 4, "epochs": 1, "examples": 32, "max_length": 4}
    model = wrap(nerode.train("identity", alphabet="ab", **small).model, max_length=3)

    subject = subject_of(model, ExplainSettings(against="reversal"), 1, Context())[0]
    found = nerode.evaluate(model, examples=2, **plan(subject).options)

    assert "reversal" in found.data


def test_a_training_file_named_like_a_language_is_not_that_language(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parity").write_text("".join(f"{n:b}\t{'ab'[n % 2]}\n" for n in range(40)))
    model = nerode.train("./parity", hidden=2, epochs=1).model

    assert model.info.task == "acceptor"
    assert subject_of(model, ExplainSettings(), 1, Context())[0].against is None


def test_a_first_token_that_the_model_cannot_predict_is_not_scored():
    def after(word):
        return {"a": [0.1, 0.8, 0.1], "b": [0.8, 0.1, 0.1], "c": [0.2, 0.3, 0.5]}[word[-1]]

    result = nerode.evaluate(wrap(after, "abc", task="language_model"), ["abab", "", "ba"])

    assert result.count == 4 and result.perplexity == pytest.approx(1 / 0.8)


def test_ablation_expects_no_end_token_where_a_stream_is_cut(tmp_path):
    (file := tmp_path / "test.txt").write_text("ab\nbba\n" * 9)
    model = wrap(language_model(4), ["<eos>", "a", "b", "\n"], task="language_model")

    result = nerode.neurons.analyze(model, file, ablate="variance", steer=[])

    expected = nerode.evaluate(model, file).perplexity
    assert result.ablations["variance"].top[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("both_ways", [True, False])
def test_a_module_that_sees_the_next_symbol_is_no_language_model(both_ways):
    def run(net, x):
        states = net.states(x)
        return net.head(net.norm(states if both_ways else states + states.mean(1, keepdim=True)))

    def build():
        rnn = nn.LSTM(4, 3 if both_ways else 6, batch_first=True, bidirectional=both_ways)
        return Net(run, rnn, nn.Linear(6, 4), 4, norm=nn.LayerNorm(6))

    assert wrap(seeded(build), "<unk>,to,be,or").info.task is None
    with pytest.raises(InputError, match="sees the next symbol"):
        wrap(seeded(build), "<unk>,to,be,or", task="language_model")


def test_a_function_and_a_hooked_module_record_their_sigmoids():
    module = seeded(lambda: Net(lambda net, x: net.head(net.last(x)).sigmoid()))

    def function(word):
        return module(torch.tensor([["abc".index(it) for it in word]]))[0].detach()

    for model in (wrap(function, "abc"), nerode.neurons.hook(module, "rnn", "abc")):
        assert model.info.sigmoids
        torch.testing.assert_close(
            with_task(model, "regression").logits(["cab"])[0], function("cab")
        )
