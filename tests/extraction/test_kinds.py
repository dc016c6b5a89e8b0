import signal
from dataclasses import replace

import numpy as np
import pytest
from moore_examples import (
    LIMITS,
    SUM_MOD_4,
    Function,
    last_opinion,
    recurrent_classifier,
    review_vocabulary,
)

import nerode
from nerode import InputError
from nerode.base.vocabulary import Numbering, Vocabulary
from nerode.extraction import Extraction, Status
from nerode.extraction.kinds.choice import choose_kind
from nerode.models import ModelOptions
from nerode.models.seq2seq.architecture import TokenRows, TransducerArchitecture
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import as_transducer
from nerode.models.tasks import declared
from nerode.report.page import render, report_of

KINDS = [{"kind": "moore"}, {"kind": "moore", "groups": 3}, {"logit": 1}]


def with_outputs(count, task=None, alphabet="ab"):
    return Function(lambda word: np.sin(len(word) + np.arange(count)), alphabet, task)


def with_end_token(outputs):
    """Sure of its answer. It has three symbols among five ids."""
    vocabulary = replace(Vocabulary.of("abc"), numbering=Numbering((2, 3, 4), 5, 1))
    model = Function(lambda word: 9 * np.eye(outputs)[len(word) % 3], vocabulary)
    return declared(model, ModelOptions())


@pytest.mark.parametrize(
    ("model", "options", "kind", "reason"),
    [
        (with_outputs(1), {}, "dfa", "pass --kind wfa"),
        (with_outputs(2, "classifier"), {}, "dfa", "two classes"),
        (with_outputs(2, "tagger"), {}, "moore", "tag each symbol"),
        (with_outputs(7), {}, "moore", "among 7 classes"),
        (with_outputs(1, "regression"), {}, "wfa", "real values"),
        (with_outputs(7), {"logit": 0}, "wfa", "--logit"),
        (with_outputs(3, "language_model"), {}, "pdfa", "next symbol"),
        (with_outputs(3), {}, "pdfa", "pass --kind moore"),
        (recurrent_classifier(SUM_MOD_4), {}, "moore", "pass --kind pdfa"),
        (with_outputs(3), {"groups": 2}, "moore", "--groups"),
        (with_end_token(3), {}, "moore", "pass --kind pdfa"),
        (with_end_token(5), {}, "pdfa", "next symbol"),
        (with_outputs(1, None, review_vocabulary(200)), {}, "moore", "200 words"),
        (with_outputs(1, None, review_vocabulary(200)), {"method": "tree"}, "dfa", "one logit"),
    ],
)
def test_the_kind_follows_the_model_and_says_why(model, options, kind, reason):
    chosen, why = choose_kind(model, None, options)

    assert chosen == kind
    assert reason in why


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "more"}, "Did you mean 'moore'"),
        ({"method": "tolerant"}, "--method tolerant applies only to --kind dfa"),
        ({"kind": "moore", "tolerance": 0.1}, "--tolerance applies only to --kind pdfa"),
        ({"kind": "moore", "logit": 0}, "--logit applies only"),
        ({"kind": "dfa", "groups": 2}, "--groups applies only"),
        ({"kind": "wfa", "against": SUM_MOD_4}, "--against applies only"),
        ({"kind": "dfa"}, "Use --kind moore"),
        ({"kind": "wfa"}, "Pass --logit with a number from 0 to 6"),
        ({"logit": "7"}, "no output '7'"),
        ({"groups": 0}, r"--groups .* is 0"),
        ({"groups": 10**6}, "at most 1,024"),
        ({"against": "tomita3"}, "is neither"),
        ({"against": "missing.json"}, "no such file"),
        ({"against": SUM_MOD_4}, "alphabets differ"),
        ({"against": SUM_MOD_4, "groups": 2}, "the words are grouped"),
    ],
)
def test_an_option_that_does_not_suit_the_kind_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        nerode.extract(with_outputs(7), **arguments)


def test_a_transducer_is_pointed_to_what_applies():
    tokens, vocabulary = TokenRows(symbols=2), with_outputs(1).vocabulary
    design = TransducerArchitecture(
        cell="gru", source=tokens, target=tokens, embedding_size=2, hidden=2
    )

    with pytest.raises(InputError, match="nerode evaluate"):
        nerode.extract(as_transducer(build_network(design), vocabulary, vocabulary))


@pytest.mark.parametrize("arguments", KINDS)
@pytest.mark.parametrize("queries", [1, 3000])
def test_any_query_limit_gives_a_result_that_is_stored_and_shown(tmp_path, arguments, queries):
    model = recurrent_classifier(SUM_MOD_4)

    result = nerode.extract(model, max_queries=queries, **arguments, **LIMITS)
    result.save(tmp_path)

    assert result.status is Status.QUERY_LIMIT
    assert "--max-queries" in result.remedy
    assert (result.fidelity is None) == any("untested" in it for it in result.warnings)
    assert Extraction.load(tmp_path).to_dict() == result.to_dict()
    assert queries > 1 or "was not measured" in render(report_of(result))


@pytest.mark.parametrize("arguments", [{}, {"kind": "wfa"}])
@pytest.mark.parametrize("calls", [5, 1000])
def test_ctrl_c_gives_the_best_so_far(arguments, calls):
    seen = []

    def interrupted(word):
        seen.append(word)
        if len(seen) == calls:
            signal.raise_signal(signal.SIGINT)
        return last_opinion(word)

    result = nerode.extract(Function(interrupted, review_vocabulary(70)), **arguments, **LIMITS)

    assert result.status is Status.INTERRUPTED
    assert len(result.automaton.ids("good, unheard of")) == 4


@pytest.mark.parametrize("arguments", KINDS[1:])
def test_a_seed_fixes_the_whole_result(arguments):
    def timeless():
        model = recurrent_classifier(SUM_MOD_4)
        result = nerode.extract(model, seed=3, max_queries=50_000, **arguments, **LIMITS)
        return replace(result, seconds=0, learning_seconds=0, history=()).to_dict()

    assert timeless() == timeless()
