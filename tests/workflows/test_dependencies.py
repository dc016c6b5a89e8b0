"""`explain` on models that answer at each position, or with several labels."""

import random
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot

import nerode
from nerode import InputError
from nerode.base import Subject, Vocabulary
from nerode.cli.predict.model import FilePredictor
from nerode.core import ModelInfo, Scorer
from nerode.report import render, report_of
from nerode.workflows import Explanation
from nerode.workflows.explanation import run, steps

QUICK = {"max_queries": 1000}


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    kept = ("evaluation", "dependencies", "attribution")
    monkeypatch.setattr(run, "all_steps", lambda: [s for s in steps.all_steps() if s.name in kept])
    monkeypatch.setattr(Subject, "scaled", lambda self, count, most: max(count // 10, 4))


class Rule(Scorer):
    """Gives `logits(text, position)` at each position."""

    def __init__(self, symbols, outputs, logits, **info):
        self.vocabulary, self.outputs, self._rule = Vocabulary.of(symbols), outputs, logits
        self.info = ModelInfo(targets_per="position", **info)

    def position_logits(self, inputs):
        texts = ["".join(self.vocabulary.decode(ids)) for ids in inputs]
        return [torch.tensor([self._rule(it, at) for at in range(len(it))]) for it in texts]

    def score(self, inputs):
        rows = zip(inputs, self.position_logits(inputs), strict=True)
        return torch.stack([it[-1] if len(ids) else torch.zeros(self.outputs) for ids, it in rows])


def test_a_closing_bracket_depends_on_the_one_that_opened(tmp_path):
    def closes(text, at):
        return [9.0 * (it == {"(": ")", "[": "]"}.get(text[0]) or it == "x") for it in "()[]x"]

    texts = [f"{pair[0]}{'x' * count}{pair[1]}" for pair in ("()", "[]") for count in (1, 2, 4)]
    found = nerode.explain(Rule("()[]x", 5, closes, task="language_model"), data=texts * 3, **QUICK)

    first, second = sorted(found.dependencies.strongest, key=lambda it: it.old)
    assert (first.old, first.new, first.output, first.rival) == ("(", "[", ")", "]")
    assert (first.changed, first.tried, first.distance, first.example) == (9, 9, 5, "(xxxx)")
    assert first.before == pytest.approx(0.5, abs=0.01) and first.after < 0.01
    assert second.output == "]"
    assert "up to 5 tokens earlier" in found.findings[0].headline
    found.save(tmp_path)
    assert Explanation.load(tmp_path).dependencies == found.dependencies
    assert "(xxxx)" in render(report_of(found))


def _tagged(tag):
    rows = [*product("abc", repeat=4)]
    return [{"tokens": it, "tags": [tag(it, at) for at in range(4)]} for it in rows]


def _looks_ahead(text, at):
    return 0 if text[at] != "a" else 2 if text[at + 2 : at + 3] in ("b", ("b",)) else 1


def test_a_tag_may_depend_on_a_later_token_and_tags_are_named_by_the_data():
    model = Rule("abc", 3, lambda *place: (9 * np.eye(3))[_looks_ahead(*place)].tolist())

    data = _tagged(lambda *place: ("other", "alone", "before b")[_looks_ahead(*place)])
    found = nerode.explain(model, data=data, **QUICK)

    assert found.analyses["evaluation"].accuracy == 1
    assert any("'other', 'alone', 'before b'" in note for note in found.assumptions)
    assert {(it.token, it.distance) for it in found.dependencies.strongest} == {("a", -2)}
    assert {it.output for it in found.dependencies.strongest if it.old == "b"} == {"before b"}


def test_tags_that_the_answers_do_not_follow_stay_unnamed_and_no_dependency_is_made_up():
    model, rng = (
        Rule("abc", 3, lambda s, at: [9.0 * (s[at] == it) for it in "abc"]),
        random.Random(0),
    )

    found = nerode.explain(model, data=_tagged(lambda *_: rng.choice("XYZ")), **QUICK)

    assert "evaluation" not in found.analyses
    assert found.dependencies.tried > 100 and not found.dependencies.changed


class _Keywords(nn.Module):
    """Label k is on if word k + 1 occurs."""

    def forward(self, ids):
        return (12.0 * one_hot(ids, 4)[..., 1:].amax(1) - 6).sigmoid()


WORDS = ["the", "rude", "threat", "insult"]
TEXTS = [" ".join(it) for it in product(WORDS, repeat=4)]
FLAGS = np.array([[word in text for word in WORDS[1:]] for text in TEXTS], np.float32)


@pytest.mark.parametrize("labeled", [True, False])
def test_sigmoids_are_labels_of_their_own_and_no_classes(labeled):
    flags = FLAGS.copy()
    flags[-1] = 1  # Two labels that the text does not have.

    model = nerode.wrap(_Keywords(), WORDS)
    found = nerode.explain(model, data=(TEXTS, flags) if labeled else TEXTS, **QUICK)

    words = found.analyses["attribution"].words
    assert found.description.startswith("A multi-label model with 3 labels")
    assert {(it.word, it.toward) for it in words[:3]} == set(zip(WORDS[1:], "012", strict=True))
    assert FilePredictor(model)._label(model.logits(["insult the rude"])[0].numpy()) == [0, 2]
    if labeled:
        scores = found.analyses["evaluation"]
        assert scores.accuracy == pytest.approx(1 - 2 / flags.size)
        assert [it.accuracy < 1 for it in scores.by_class] == [True, True, False]


def test_sigmoids_with_one_label_an_input_are_classes():
    data = [(f"the {word}", str(at)) for at, word in enumerate(WORDS[1:])] * 4

    assert nerode.evaluate(nerode.wrap(_Keywords(), WORDS), data).task == "classifier"
    with pytest.raises(InputError, match="a 0 or 1 for each output"):
        nerode.evaluate(nerode.wrap(_Keywords(), WORDS, task="multilabel"), data)


def test_a_tag_depends_on_the_token_that_decides_it_and_not_on_one_that_made_room_for_it():
    def tag(text, at):
        return 0 if text[at] != "a" else 2 if at and text[at - 1] == "b" else 1

    model = Rule("abcdef", 3, lambda *place: (9 * np.eye(3))[tag(*place)].tolist(), task="tagger")
    texts = [f"{it}a" for it in "abcdef"] * 20

    found = nerode.explain(model, data=texts, **QUICK)

    assert {it.by_new for it in found.dependencies.strongest} == {True, False}
    assert {it.cause for it in found.dependencies.strongest} == {"b"}
    assert "The tag of 'a' depends on 'b'" in found.findings[0].headline


def test_a_token_that_the_data_never_vary_is_not_replaced():
    def agrees(text, at):
        return [9.0 * (text[0] == "t" and it == text[1:2].upper()) for it in "tabAB"]

    model = Rule("tabAB", 5, agrees, task="language_model")

    found = nerode.explain(model, data=["tatA", "tbtB"] * 10, **QUICK)

    assert {it.old for it in found.dependencies.strongest} == {"a", "b"}
