import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import small_networks as small
import torch
from filelock import FileLock
from neuron_corpora import reader
from torch import nn

import nerode
from nerode import InputError
from nerode.base import Context
from nerode.models.weights import digest, untrained
from nerode.neurons import collect, hook
from nerode.neurons.recording import collection, store
from nerode.neurons.recording.store import VALUES_FILE, make_room

TEXTS = ["aa", "a", "aaa", "abba", "bab", "bb", "aab", "b"]


def test_the_same_weights_words_and_settings_reuse_a_read_only_map(tmp_path):
    first = collect(small.model(), TEXTS, store=tmp_path)
    again = collect(small.model(), TEXTS, store=tmp_path)

    assert (first.reused, again.reused) == (False, True)
    assert isinstance(again.values, np.memmap) and not again.values.flags.writeable
    record = json.loads((again.path.parent / "store.json").read_text())
    assert (record["format_version"], record["sites"]) == (1, {"layer0.h": 4})
    assert (again.path.parent / "words.jsonl").read_text().splitlines()[0] == '["a", "a"]'


def test_any_change_of_weights_words_or_settings_gets_another_store(tmp_path):
    changed = small.model()
    changed.network.embedding.weight[1, 0] += 1e-3  # That of b, which the first sentences lack.

    found = [
        collect(small.model(), TEXTS, store=tmp_path),
        collect(changed, TEXTS, store=tmp_path),
        collect(small.model(), [*TEXTS[:-1], "a"], store=tmp_path),
        collect(small.model(), [*TEXTS[:-2], "aa", "bb"], store=tmp_path),
        collect(small.model(), TEXTS, sites="all", store=tmp_path),
        collect(small.model(), TEXTS, pool="mean", store=tmp_path),
    ]

    assert not any(one.reused for one in found)


def test_a_run_that_is_cut_short_is_finished_from_where_it_stopped(tmp_path, monkeypatch):
    whole = collect(small.model(), TEXTS, store=tmp_path / "whole")
    monkeypatch.setattr(collection, "VALUES_PER_BLOCK", 16)

    def stop_half_way(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        collect(small.model(), TEXTS, store=tmp_path / "cut", progress=stop_half_way)
    with next((tmp_path / "cut").glob(f"*/{VALUES_FILE}")).open("ab") as file:
        file.write(b"half a row")
    shares = []
    finished = collect(small.model(), TEXTS, store=tmp_path / "cut", progress=shares.append)

    assert min(shares) >= 0.5 and not finished.reused
    np.testing.assert_allclose(finished.values, whole.values, atol=1e-6)


@pytest.mark.parametrize("damage", ["short", "zeros", "record", "gone"])
def test_a_damaged_store_is_made_again(tmp_path, damage):
    first = collect(small.model(), TEXTS, store=tmp_path)
    expected, path = np.array(first.values), first.path
    content = path.read_bytes()
    if damage == "record":
        path.with_name("store.json").write_text("{")
    else:
        path.unlink()
    if damage in ("short", "zeros"):
        path.write_bytes(
            content[:-4] if damage == "short" else content[:128].ljust(len(content), b"\0")
        )

    again = collect(small.model(), TEXTS, store=tmp_path)

    assert not again.reused
    np.testing.assert_array_equal(again.values, expected)


def test_an_activation_that_overflows_names_its_sentence_and_neuron(tmp_path):
    model = small.model(small.layer("rnn_relu", 1))
    for weight in model.network.parameters():
        weight.fill_(1e6)

    with pytest.raises(InputError, match=r"sentence 2 .*layer0.h\[0\] is (inf|nan)"):
        collect(model, ["a", "a" * 9], store=tmp_path)


def test_a_store_that_cannot_be_written_says_where_else(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(InputError, match="--store"):
        collect(small.model(), TEXTS, store=tmp_path / "file")


def test_the_cache_lets_go_of_the_stores_used_longest_ago_and_of_nothing_else(tmp_path):
    for age, name in enumerate(["notes", "a" * 32, "b" * 32, "c" * 32, "d" * 32]):
        (tmp_path / name).mkdir()
        (tmp_path / name / VALUES_FILE).write_bytes(bytes(100))
        os.utime(tmp_path / name, (age, age))

    (mine := tmp_path / ("b" * 32) / "mine.txt").touch()
    os.utime(mine.parent, (2, 2))
    (tmp_path / ("e" * 32)).symlink_to(tmp_path / "notes")

    make_room(tmp_path / ("a" * 32), 200)

    kept = sorted(file.parent.name[0] for file in tmp_path.glob(f"*/{VALUES_FILE}"))
    assert kept == ["a", "c", "d", "e", "n"] and mine.exists()


def test_only_the_cache_is_pruned_and_not_once_the_user_names_it(tmp_path, monkeypatch):
    monkeypatch.delenv("NERODE_STORE")
    monkeypatch.setattr(store, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(store, "CACHE_BYTES", 0)
    first = collect(small.model(), ["ab"])

    collect(small.model(), ["ba"], store=tmp_path / "activations")
    assert first.path.exists()
    collect(small.model(), ["bb"])
    assert not first.path.exists()
    np.testing.assert_array_equal(collect(small.model(), ["ab"]).values, first.values)


def test_a_change_that_shows_only_in_long_sentences_is_not_hidden_by_the_store(tmp_path):
    def hooked(limit):
        source = f"""
SETTINGS = {{"limit": {limit}}}
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.eye(2))
    def forward(self, ids):
        return self.embedding(ids * (torch.arange(ids.shape[1]) < SETTINGS["limit"])).sum(1)
"""
        exec(source, scope := {"nn": nn, "torch": torch, "__name__": "mine"})
        return hook(scope["Net"](), "embedding", "ab")

    texts = [*["ab"] * 7, "b" * 20, *["ab"] * 12]

    found = [collect(hooked(limit), texts, store=tmp_path) for limit in (10, 10, 30)]

    assert [one.reused for one in found] == [False, True, False]
    assert found[2].values[14:34, 1].all()


def custom_cell(squash):
    source = f"""
def squash(values):
    return torch.{squash}(values)
class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.mix, self.head = nn.Embedding(2, 3), nn.Linear(6, 3), nn.Linear(3, 2)
    def initial(self, batch):
        return torch.zeros(batch, 3)
    def step(self, h, x):
        return squash(self.mix(torch.cat([h, x], 1)))
"""
    exec(source, scope := {"nn": nn, "torch": torch, "__name__": "mine"})
    with torch.random.fork_rng():
        torch.manual_seed(5)
        return nerode.wrap(scope["Cell"](), "ab")


def test_the_digest_of_a_custom_cell_follows_its_code_and_the_functions_that_it_calls():
    assert digest(custom_cell("tanh")) == digest(custom_cell("tanh")) != digest(custom_cell("sin"))


@pytest.mark.parametrize("build", [small.model, lambda: custom_cell("tanh")])
def test_an_untrained_twin_has_new_seeded_weights_and_leaves_the_model_alone(build):
    model = build()
    before, generator = model.logits(TEXTS), torch.get_rng_state()

    one, same, other = (untrained(model, seed).logits(TEXTS) for seed in (1, 1, 2))

    assert torch.equal(one, same) and not torch.allclose(one, other)
    assert not torch.allclose(one, before) and torch.equal(model.logits(TEXTS), before)
    assert torch.equal(torch.get_rng_state(), generator)


class Loop(nn.Module):
    """Its traced step holds transposed and derived weights."""

    def __init__(self):
        super().__init__()
        self.embedding, self.mix = nn.Embedding(2, 3), nn.Linear(3, 3)
        self.decay, self.head = nn.Parameter(torch.randn(3)), nn.Linear(3, 2, bias=False)

    def forward(self, ids):
        h = torch.zeros(len(ids), 3)
        for x in self.embedding(ids).unbind(1):
            h = torch.tanh(self.mix(h) * self.decay.sigmoid() + x)
        return self.decide(h, x)

    def decide(self, h, x):
        return self.head(h)


class Skipping(Loop):
    """Its head also reads the input, so the traced step holds that too."""

    def decide(self, h, x):
        return self.head(h * x)


class Stepped(Loop):
    """Its first state is computed from a weight."""

    forward = nn.Module.forward

    def initial(self, batch):
        return self.decay.tanh().expand(batch, -1)

    def step(self, h, x):
        return torch.tanh(self.mix(h) * self.decay.sigmoid() + x)


@pytest.mark.parametrize("kind", [Loop, Skipping, Stepped])
def test_an_untrained_twin_keeps_nothing_that_was_computed_from_the_weights(kind):
    def states(seed):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            model = nerode.wrap(kind(), "ab")
        assert model.info.origin == "custom cell"
        return untrained(model, seed=1).record([[0, 1, 1]])[1]

    torch.testing.assert_close(states(2), states(3))


def test_an_untrained_twin_does_not_leave_long_inputs_to_the_trained_module():
    class Plain(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.head = nn.Embedding(2, 3), nn.Linear(3, 2)
            self.rnn = nn.GRU(3, 3, batch_first=True)

        def forward(self, ids):
            return self.head(self.rnn(self.table(ids))[0][:, -1])

    model = nerode.wrap(Plain(), "ab")
    twin, long = untrained(model, seed=1), [[0] * (model.checked_length + 1)]

    torch.testing.assert_close(twin.score(long), twin.position_logits(long)[0][-1:])
    torch.testing.assert_close(twin.score_source([[0, 1]]), twin.score([[0, 1]]))


def test_a_cache_that_cannot_be_written_falls_back_but_a_named_store_is_refused(
    tmp_path, monkeypatch
):
    (home := tmp_path / "home").write_text("")  # No folder can be made in a file, even by root.
    monkeypatch.delenv("NERODE_STORE", raising=False)
    monkeypatch.setattr(store, "user_cache_path", lambda name: home / name)
    model, texts = reader("01"), ["0110", "10"]

    found = collect(model, texts)

    assert np.array_equal(found.values, collect(model, texts, store=tmp_path / "a").values)
    with pytest.raises(InputError, match="--store"):
        collect(model, texts, store=home / "a")


def test_of_two_writers_one_records_and_the_other_reuses(tmp_path):
    model, texts = reader("01"), [format(number, "b") for number in range(1, 200)]

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: collect(model, texts, store=tmp_path), range(2))

    assert {one.reused, other.reused} == {False, True} and np.array_equal(one.values, other.values)


def test_a_run_with_a_time_limit_does_not_wait_for_another_writer(tmp_path):
    model, texts = reader("01"), ["0110", "10"]
    held = collect(model, texts, store=tmp_path)

    with FileLock(held.path.with_name(".nerode.lock")):
        found = collection.collect_within(model, texts, None, "last", tmp_path, Context(1e-9))

    assert found.path != held.path and np.array_equal(found.values, held.values)


def test_a_store_under_an_older_key_is_reused_only_if_every_symbol_agrees(tmp_path, monkeypatch):
    model, texts = reader("abc"), ["abab", "c", *["ab"] * 20]  # No spot check reads the c.
    with monkeypatch.context() as patch:
        patch.setattr(store, "_KEY_VERSION", 1)
        collect(model, texts, store=tmp_path).path.parent.rename(tmp_path / ("0" * 32))

    assert collect(model, texts, store=tmp_path).reused
    model.network.cells["layer0"].weight_ih[:, 2] += 1
    assert not collect(model, texts, store=tmp_path).reused
