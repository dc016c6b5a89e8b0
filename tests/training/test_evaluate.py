import math
from dataclasses import replace
from functools import partial
from itertools import product

import pytest
import small_networks
import torch
from training_data import quick, reviews
from user_models import Net, seeded

import nerode
from nerode import DFA, InputError
from nerode.automata.lexicon import Lexicon
from nerode.core import Scorer
from nerode.data import time_limit
from nerode.data.corpus import FileOptions
from nerode.models import DFAModel
from nerode.training import Evaluation, read_for, with_class_names
from nerode.training.model_data import reading

ENDS_IN_A = DFA.from_regex("[ab]*a", "ab")


class BlackBox(Scorer):
    def __init__(self, model):
        self.vocabulary, self.outputs, self._model = model.vocabulary, model.outputs, model

    def score(self, inputs):
        return self._model.score(inputs)


def table(path, *rows):
    path.write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))
    return path


def test_scores_by_length_and_class_are_those_counted_by_hand(tmp_path):
    rows = ("a", "TRUE"), ("b", "TRUE"), ("ab", "FALSE"), ("ba", "TRUE"), ("bb", "TRUE")

    result = nerode.evaluate(ENDS_IN_A, table(tmp_path / "a.tsv", *rows))

    assert (result.accuracy, result.loss, result.inputs) == (3 / 5, None, 5)
    lengths = [(row.length, row.count, row.accuracy) for row in result.by_length]
    assert lengths == [(1, 2, 1 / 2), (2, 3, 2 / 3)]
    classes = [(row.label, row.count, row.accuracy, row.precision) for row in result.by_class]
    assert classes == [("FALSE", 1, 1, 1 / 3), ("TRUE", 4, 1 / 2, 1)]
    result.save(tmp_path)
    assert Evaluation.load(tmp_path) == result


def test_a_language_is_tested_well_past_the_training_lengths():
    result = nerode.evaluate(quick(max_length=10).model, "tomita4", examples=20)

    assert result.trained_lengths == (0, 10) and result.by_length[-1].length == 40
    assert [row.length for row in result.by_length if row.trained] == list(range(11))
    beyond = [row.accuracy for row in result.by_length if not row.trained]
    assert result.accuracy_untrained == pytest.approx(sum(beyond) / len(beyond))


def test_a_model_that_fails_from_some_length_is_shown_to_fail_there():
    model = nerode.wrap(lambda word: word.endswith("a") and len(word) < 50, "a,b")

    result = nerode.evaluate(model, ENDS_IN_A, examples=10)

    assert all(row.accuracy == (1 if row.length < 50 else 0.5) for row in result.by_length)
    assert result.by_class[0].accuracy == 1 > result.by_class[1].accuracy


def test_the_loss_is_the_cross_entropy_of_the_models_logits(tmp_path):
    model, rows = small_networks.model(), [("ab", 1), ("bbab", 0), ("a", 0)]

    result = nerode.evaluate(model, table(tmp_path / "a.tsv", *rows))

    logits = model.logits([text for text, _ in rows])
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([1, 0, 0]))
    assert result.loss == pytest.approx(expected.item(), abs=1e-6)


def test_perplexity_is_that_of_each_symbol_given_its_prefix(tmp_path):
    model, lines = small_networks.model(), ["abba", "b", "aab"]
    (tmp_path / "text.txt").write_text("\n".join(lines))

    surprises = [
        -model.logits([line[:at]]).log_softmax(1)[0, "ab".index(line[at])].item()
        for line in lines
        for at in range(len(line))
    ]
    for scorer in (model, BlackBox(model)):
        result = nerode.evaluate(scorer, tmp_path / "text.txt")
        assert result.perplexity == pytest.approx(math.exp(sum(surprises) / 8), rel=1e-5)


def test_a_label_that_the_model_lacks_is_reported_and_never_relabeled(tmp_path):
    model = nerode.train(reviews(tmp_path / "a.tsv"), epochs=1).model
    rows = ("great zzz", "pos"), ("awful word1", "positive"), ("word2 word3", "positive")

    result = nerode.evaluate(model, table(tmp_path / "b.tsv", *rows))

    assert result.unknown_labels == {"positive": 2} and result.accuracy <= 1 / 3
    assert result.unknown_rate == 1 / 6
    with pytest.raises(InputError, match="the model's are 'neg', 'pos'"):
        nerode.evaluate(model, table(tmp_path / "c.tsv", ("so great", "A"), ("so awful", "B")))


def test_class_names_that_a_checkpoint_does_not_record_must_be_given(tmp_path):
    path = table(tmp_path / "a.tsv", ("a", "spam"), ("b", "ham"), ("ba", "spam"))

    with pytest.raises(InputError, match="--labels"):
        nerode.evaluate(ENDS_IN_A, path)

    assert nerode.evaluate(ENDS_IN_A, path, labels=["ham", "spam"]).accuracy == 1
    assert nerode.evaluate(ENDS_IN_A, path, labels=["spam", "ham"]).accuracy == 0


@pytest.mark.parametrize(("telling", "names"), [(-1, ("ham", "spam")), (0, None)])
def test_classes_are_named_after_labels_only_if_they_agree_beyond_chance(telling, names, tmp_path):
    texts = map("".join, product("ab", repeat=7))
    rows = ((text, "spam" if text[telling] == "a" else "ham") for text in texts)
    model = DFAModel(ENDS_IN_A)
    model.info = model.info.replace(task="classifier", labels=None)

    named = with_class_names(model, read_for(model, table(tmp_path / "a.tsv", *rows), None))

    assert named.info.labels == names


def test_many_lengths_are_grouped_without_crossing_the_edge_of_training(tmp_path):
    path = table(tmp_path / "a.tsv", *(("1" * n, n % 2) for n in range(1, 201)))

    rows = nerode.evaluate(quick().model, path).by_length

    assert len(rows) < 25 and sum(row.count for row in rows) == 200
    assert [(row.length, row.up_to) for row in rows if row.trained] == [(1, 6)]


def test_a_symbol_outside_the_alphabet_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match="line 3: 'c'"):
        nerode.evaluate(ENDS_IN_A, table(tmp_path / "a.tsv", ("a", 1), ("ac", 0)))


def test_a_model_with_many_classes_is_not_scored_on_a_language():
    with pytest.raises(InputError, match="does not accept or reject"):
        nerode.evaluate(small_networks.model(outputs=3), ENDS_IN_A)


def test_the_published_automaton_is_right_on_its_published_strings(shared_data):
    name = "04.04.SL.4.1.3"
    folder = shared_data / "mlregtest" / name

    result = nerode.evaluate(DFA.load(folder / f"{name}.att"), folder / f"{name}_TestLA.txt.gz")

    assert result.accuracy == 1 and [row.count for row in result.by_class] == [500, 500]


def test_naming_the_format_keeps_the_classes_that_training_chose(tmp_path):
    path = tmp_path / "trees.txt"
    path.write_text("(4 (3 good) (2 film))\n(1 (1 bad) (2 film))\n(2 (2 a) (2 film))\n")
    model = nerode.train(path, epochs=1, file_options=FileOptions(classes=2)).model

    result = nerode.evaluate(model, path, file_options=FileOptions(format="treebank"))

    assert [(row.label, row.count) for row in result.by_class] == [("0", 1), ("1", 1)]


def test_a_tagger_that_reads_both_ways_is_scored_on_whole_inputs():
    rnn = torch.nn.GRU(4, 3, batch_first=True, bidirectional=True)
    module = seeded(lambda: Net(lambda self, x: self.head(self.states(x).mul(9).sin()), rnn))
    ids = torch.randint(3, (20, 6), generator=torch.Generator().manual_seed(0))
    tags = module(ids).argmax(2).tolist()
    tagged = [(["abc"[at] for at in row], it) for row, it in zip(ids.tolist(), tags, strict=True)]

    assert nerode.evaluate(nerode.wrap(module, "abc", task="tagger"), tagged).accuracy == 1


def test_inputs_are_encoded_as_the_model_itself_encodes_them():
    model = small_networks.model()
    rows = [(["a", "<pad>", "b"], 1), (["b"], 0)]
    expected = nerode.evaluate(model, [(["a", "b"], 1), (["b"], 0)]).loss

    model.vocabulary = replace(model.vocabulary, skipped="<pad>")
    assert nerode.evaluate(model, rows).loss == expected
    model.vocabulary = replace(model.vocabulary, length=2)
    with pytest.raises(InputError, match="input 2: An input has 1 symbols"):
        nerode.evaluate(model, rows)


def test_data_in_python_and_class_folders_settle_the_wiring_of_bare_weights(tmp_path):
    module = seeded(lambda: Net(rnn=torch.nn.RNN(4, 6, nonlinearity="relu", batch_first=True)))
    ids = torch.randint(3, (120, 6), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        module.head.weight *= 50
        module.head.bias -= module(ids).median(0).values
    texts = ["".join("abc"[at] for at in row) for row in ids.tolist()]
    labels = module(ids).argmax(1).tolist()
    for row, (text, label) in enumerate(zip(texts, labels, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        (tmp_path / str(label) / f"{row}.txt").write_text(text)

    for data in ((texts, labels), tmp_path):
        assert nerode.evaluate(nerode.wrap(module.state_dict(), "abc"), data).accuracy == 1


def test_an_automaton_cuts_text_as_its_lexicon_says():
    dfa = DFA(["<unk>", "good"], [[0, 1], [1, 1]], [1]).with_lexicon(Lexicon("text", "<unk>"))

    result = nerode.evaluate(dfa, [("Good!", 1), ("so dull", 0)])

    assert (result.accuracy, result.unknown_rate) == (1, 3 / 4)


def test_a_time_limit_leaves_a_random_part_of_data_that_are_slow_to_encode(monkeypatch):
    monkeypatch.setattr(reading, "_ENCODING_SECONDS", 0)
    rows = [("ab" * (row % 7) + "a", row < 1000) for row in range(2000)]

    result = nerode.evaluate(ENDS_IN_A, rows, seconds=1e-6)

    assert (result.status, result.scored) == ("time_limit", "random part")
    assert f"{2000 - result.inputs:,} of the 2,000" in result.unchecked[0]
    assert [row.count > 0 for row in result.by_class] == [True, True]
    assert all(
        rows[it.index][0] == it.text
        for it in nerode.evaluate(nerode.wrap(lambda word: True, "ab"), rows, seconds=1e-6).mistakes
    )


@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl", "a.txt"])
def test_reading_stops_at_the_time_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(time_limit, "LEAST_SECONDS", 0)
    line = {
        "a.tsv": "ab\t{}",
        "a.jsonl": '{{"text": "ab", "label": {}}}',
        "a.txt": "__label__{} ab",
    }
    (tmp_path / name).write_text("\n".join(line[name].format(row % 2) for row in range(3000)))

    for run in (partial(nerode.evaluate, ENDS_IN_A), nerode.train):
        with pytest.raises(InputError, match=f"{name}: time ran out"):
            run(tmp_path / name, seconds=1e-6)


def test_a_table_is_never_read_as_one_stream_of_text(tmp_path):
    model = nerode.wrap(lambda word: [0.0, 0.0, 0.0], ["a", "b", "\n"], task="language_model")
    (tmp_path / "a.ndjson").write_text('{"text": "ab", "label": 0}\n{"text": "b", "label": 1}\n')

    assert nerode.evaluate(model, tmp_path / "a.ndjson").inputs == 2


def test_drawing_stops_at_the_time_limit_and_scoring_is_announced():
    stages = []

    result = nerode.evaluate(
        ENDS_IN_A, ENDS_IN_A, max_length=2, examples=10**7, seconds=1e-6, progress=stages.append
    )

    assert "Drew 1,000 strings at each of 3" in result.notes[0]
    assert "of the 30,000,000 inputs" in result.unchecked[0]
    assert stages == ["Scoring"]
