import json
import math
import shutil

import numpy as np
import pytest
import torch

from nerode import Edit, InputError, Recurrent, load, trace
from nerode.models import trainable_copy, with_trained
from nerode.neurons import analyze, collect, hugging_face, measure_for, read_sentences

transformers = pytest.importorskip("transformers")

PIECES = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "a", "b", "##a", "##b"]
T5 = {"vocab_size": 9, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2}
LONG = list("abbabaaabbbabababbaab")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A causal model and a bidirectional one, each with a window of eight positions."""
    sizes = {"vocab_size": len(PIECES), "max_position_embeddings": 8, "hidden_size": 8}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    tokenizer = transformers.BertTokenizer(vocab={piece: at for at, piece in enumerate(PIECES)})
    with torch.random.fork_rng():
        torch.manual_seed(0)
        built = {
            "gpt": transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)),
            "bert": transformers.BertModel(transformers.BertConfig(**sizes, intermediate_size=8)),
        }
    root = tmp_path_factory.mktemp("hugging_face")
    for name, module in built.items():
        module.eval().save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return {name: (root / name, module) for name, module in built.items()}


@torch.no_grad()
def first_layer(module, pieces):
    ids = torch.tensor([[PIECES.index(piece) for piece in pieces]])
    return module(ids, output_hidden_states=True).hidden_states[1][0].numpy()


def test_pieces_are_pooled_to_words_and_the_model_s_own_tokens_get_no_row(folders):
    folder, module = folders["bert"]
    states = first_layer(module, ["[CLS]", "a", "##b", "##a", "[UNK]", "b", "[SEP]"])

    last, mean = (
        collect(hugging_face(folder), ["Aba z b"], sites="layer0", pool=pool)
        for pool in ("last", "mean")
    )

    np.testing.assert_allclose(last.values, states[[3, 4, 5]], atol=1e-5)
    np.testing.assert_allclose(mean.values[0], states[1:4].mean(0), atol=1e-5)
    assert last.unknown_rate == pytest.approx(1 / 3)


@pytest.mark.parametrize(("name", "after"), [("gpt", []), ("bert", ["[SEP]"])])
def test_a_sentence_past_the_window_is_read_whole_with_context(folders, name, after):
    folder, module = folders[name]
    window = 7 - len(after)

    values = collect(hugging_face(folder), [LONG], sites="layer0").values

    assert len(values) == len(LONG)
    starts = range(len(LONG) - window + 1)
    seen = [first_layer(module, ["[CLS]", *LONG[at : at + window], *after])[1:] for at in starts]
    for word, row in enumerate(values):
        # Some window gives this very row, and has words before it unless the sentence has none.
        places = [(at, word - at) for at in starts if min(word, 2) <= word - at < window]
        assert any(np.allclose(seen[at][place], row, atol=1e-5) for at, place in places)


def test_perplexity_is_the_model_s_own_and_ablation_changes_it(folders):
    folder, module = folders["gpt"]
    model, ids = hugging_face(folder), torch.tensor([[1, 5, 6, 6, 5]])

    measure = measure_for(model, ["a b b a"], cut=[0])

    ended = torch.tensor([[1, 5, 6, 6, 5, 2]])
    whole = math.exp(module(ended, labels=ended).loss.item())
    assert measure_for(model, ["a b b a"])() == pytest.approx(whole, rel=1e-4)
    assert measure() == pytest.approx(math.exp(module(ids, labels=ids).loss.item()), rel=1e-4)
    assert measure([Edit.clamp("layer0.h", range(4))]) != pytest.approx(measure())
    assert len(model.position_logits([[5] * 20])[0]) == 20


@pytest.mark.parametrize(("name", "after"), [("gpt", []), ("bert", ["[SEP]"])])
def test_load_reads_a_folder_in_the_same_way(folders, name, after):
    folder, module = folders[name]
    loaded, hooked = load(folder), hugging_face(folder)

    states = first_layer(module, ["[CLS]", "a", "##b", "b", *after])
    for model in (loaded, hooked):
        found = collect(model, ["ab b"], sites="layer0").values
        np.testing.assert_allclose(found, states[[2, 3]], atol=1e-5)
    assert loaded.vocabulary == hooked.vocabulary and loaded.sites == hooked.sites
    assert loaded.info.task == hooked.info.task and loaded.info.max_length == hooked.window
    torch.testing.assert_close(loaded.logits(["ab b", ""]), hooked.logits(["ab b", ""]))


def test_an_edit_past_the_first_window_acts_at_its_own_position(folders):
    edit = Edit.clamp("layer0.h", [0], 9.0, positions=[2, 13])

    found = trace(hugging_face(folders["bert"][0]), [LONG, LONG[:3]], edits=[edit])

    assert (found["layer0.h"][..., 0] == 9).nonzero().tolist() == [[0, 2], [0, 13], [1, 2]]


def test_a_word_that_is_spelled_as_a_special_token_is_read_as_text(folders):
    folder, module = folders["bert"]

    values = collect(hugging_face(folder), ["a [PAD] b"], sites="layer0").values

    states = first_layer(module, ["[CLS]", "a", *["[UNK]"] * 3, "b", "[SEP]"])
    np.testing.assert_allclose(values, states[[1, 4, 5]], atol=1e-5)


def test_a_named_submodule_is_probed_ablated_and_compared_with_an_untrained_one(folders):
    model = hugging_face(folders["gpt"][0], "transformer.h.0.mlp.act")

    result = analyze(model, ["a b ab", "b a", "ba a b", "a a"], "re:a", ablate="probe")

    assert result.sites == {"transformer.h.0.mlp.act": 32} and result.probe.untrained is not None
    assert result.ablations["probe"].metric == "perplexity" and result.steering


def test_pickled_weights_and_remote_code_are_refused(folders, tmp_path):
    folder, module = folders["gpt"]
    pickled, coded = (shutil.copytree(folder, tmp_path / name) for name in ("pickled", "coded"))
    (pickled / "model.safetensors").unlink()
    torch.save(module.state_dict(), pickled / "pytorch_model.bin")
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (coded / "config.json").write_text(json.dumps(config))

    for unsafe in (pickled, coded):
        with pytest.raises(InputError, match="must be safetensors"):
            hugging_face(unsafe)
    assert not (tmp_path / "ran").exists()


def saved(folder, build):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = build().eval()
    module.save_pretrained(folder)
    transformers.BertTokenizer(vocab={it: at for at, it in enumerate(PIECES)}).save_pretrained(
        folder
    )
    return module


def xlnet():
    sizes = {"d_model": 8, "n_layer": 2, "n_head": 2, "d_inner": 8, "initializer_range": 0.5}
    return transformers.XLNetLMHeadModel(transformers.XLNetConfig(vocab_size=len(PIECES), **sizes))


def t5_encoder():
    return transformers.T5EncoderModel(transformers.T5Config(**T5))


@pytest.mark.parametrize("build", [xlnet, t5_encoder])
def test_other_encoders_give_their_own_states(tmp_path, build):
    module = saved(tmp_path, build)
    # As many sentences as tokens in each, so that a shape does not show which axis is time.
    sentences = [list(it) for it in ("aa", "ab", "ba", "bb")]

    found = collect(model := hugging_face(tmp_path), sentences, sites="layer0")

    expected = [first_layer(module, ["[CLS]", *it, "[SEP]"])[1:-1] for it in sentences]
    np.testing.assert_allclose(found.values, np.concatenate(expected), atol=1e-5)
    assert model.info.task == "regression"


def test_load_gives_the_encoder_of_an_encoder_decoder(tmp_path):
    module = saved(tmp_path, lambda: transformers.T5Model(transformers.T5Config(**T5)))

    found = trace(load(tmp_path), ["a b"])["layer0.h"][0]

    expected = first_layer(module.get_encoder(), ["[CLS]", "a", "b", "[SEP]"])
    np.testing.assert_allclose(found, expected[1:-1], atol=1e-5)


def test_a_classifier_keeps_its_labels_and_every_token_that_its_tokenizer_adds(tmp_path):
    from tokenizers.processors import TemplateProcessing

    config = xlnet().config
    config.id2label = {0: "no", 1: "yes"}
    module = saved(tmp_path, lambda: transformers.XLNetForSequenceClassification(config))
    cutter = transformers.AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer
    marks = [("[CLS]", 1), ("[SEP]", 2)]
    cutter.post_processor = TemplateProcessing("$A [SEP] [CLS]", special_tokens=marks)
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter, unk_token="[UNK]")
    fast.save_pretrained(tmp_path)

    model = load(tmp_path)

    expected = module(torch.tensor([[5, 6, 2, 1]])).logits.detach()
    torch.testing.assert_close(model.logits(["a b"]), expected)
    assert model.info.labels == ("no", "yes")
    states = first_layer(module, ["a", "b", "[SEP]", "[CLS]"])
    np.testing.assert_allclose(trace(model, ["a b"])["layer0.h"][0], states[:2], atol=1e-5)
    twin = trainable_copy(model, "A test")
    twin(torch.tensor([model.vocabulary.encode("a b")]), torch.tensor([2])).sum().backward()
    torch.optim.SGD(twin.parameters(), 0.1).step()
    assert with_trained(model, twin).logits(["a b"]).sum() < expected.sum()
    torch.testing.assert_close(model.logits(["a b"]), expected)


def test_a_recurrent_model_is_stepped_by_load_with_the_same_vocabulary(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "intermediate_size": 8}
    config = transformers.RwkvConfig(vocab_size=len(PIECES), **sizes)
    saved(tmp_path, lambda: transformers.RwkvForCausalLM(config))

    loaded, hooked = load(tmp_path), hugging_face(tmp_path)

    assert isinstance(loaded, Recurrent) and loaded.vocabulary == hooked.vocabulary
    torch.testing.assert_close(loaded.logits(["ab b"]), hooked.logits(["ab b"]))


def test_a_tokenizer_file_cuts_the_whole_sentence_for_any_model(tmp_path):
    import tokenizers

    pieces = {it: at for at, it in enumerate(["a", "b", "Ġ", "Ġb", "_pad"])}
    cutter = tokenizers.Tokenizer(tokenizers.models.BPE(pieces, [("Ġ", "b")]))
    cutter.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    cutter.save(str(tmp_path / "tokenizer.json"))
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter)
    config = transformers.GPT2Config(vocab_size=5, n_embd=4, n_layer=2, n_head=1)
    module = saved(tmp_path / "model", lambda: transformers.GPT2LMHeadModel(config))
    model = load(tmp_path / "model", tmp_path / "tokenizer.json")

    values = collect(model, [["a", "b"]], sites="layer0").values

    states = module(torch.tensor([[0, 3]]), output_hidden_states=True).hidden_states[1][0]
    np.testing.assert_allclose(values, states.detach(), atol=1e-5)
    fast.save_pretrained(tmp_path / "model")
    assert load(tmp_path / "model").alphabet == tuple(pieces)


def test_robertas_window_leaves_out_the_positions_below_its_padding_id(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 2, "max_position_embeddings": 12, "pad_token_id": 3}
    config = transformers.RobertaConfig(vocab_size=len(PIECES), **sizes)
    module = saved(tmp_path, lambda: transformers.RobertaModel(config))

    values = collect(hugging_face(tmp_path), [LONG], sites="layer0").values

    assert len(values) == len(LONG)
    expected = first_layer(module, ["[CLS]", *LONG[:6], "[SEP]"])
    np.testing.assert_allclose(values[:4], expected[1:5], atol=1e-5)


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_nothing_but_downloads_is_sent_to_a_hub(folders, tmp_path, monkeypatch, weights):
    hub = pytest.importorskip("huggingface_hub")
    files = {it.name: it.read_bytes() for it in folders["gpt"][0].iterdir()}
    files[weights] = files.pop("model.safetensors")
    http, requests = hub.utils.httpx, []

    def answer(transport, request):
        requests.append(request)
        name, headers = request.url.path.rpartition("/")[2], {"X-Repo-Commit": "0" * 40}
        if "/api/" in request.url.path and "/tree/" not in request.url.path:
            listed = [{"rfilename": it} for it in files]
            return http.Response(200, json={"id": "test/tiny", "sha": "0" * 40, "siblings": listed})
        if "/resolve/" not in request.url.path or name not in files:
            return http.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        return http.Response(
            200, headers=headers | {"ETag": name.encode().hex()}, content=files[name]
        )

    monkeypatch.setattr(http.HTTPTransport, "handle_request", answer)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    conversions = []
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *it, **_: conversions.append(it)
    )

    if weights.endswith(".bin"):
        with pytest.raises(InputError, match=r"has no model\.safetensors"):
            hugging_face("hf:test/tiny")
    else:
        assert hugging_face("hf:test/tiny").sites == {"layer0.h": 8, "layer1.h": 8}

    assert not conversions and {it.method for it in requests} == {"GET", "HEAD"}
    assert not any("agent" in it.url.path or "telemetry" in it.url.path for it in requests)
    described = [
        it.headers["user-agent"] for it in requests if "torch/" in it.headers["user-agent"]
    ]
    assert all("telemetry/off" in it for it in described)
    assert not hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_distilgpt2_gives_each_word_the_states_of_its_last_piece():
    name, text = "distilbert/distilgpt2", "No, Wittgenstein."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        module = transformers.AutoModel.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    encoded = tokenizer(text, return_tensors="pt")
    with torch.no_grad():
        # The last of these has been through the final norm, and the first is the embedding.
        expected = torch.cat(module(**encoded, output_hidden_states=True).hidden_states[1:-1], -1)[
            0
        ]

    found = collect(
        hugging_face(name), read_sentences([["No", ",", "Wittgenstein", "."]], texts=[text])
    )

    assert found.values.shape == (4, 6 * 768) and len(expected) > 4
    np.testing.assert_allclose(found.values[:, : 5 * 768], expected[[0, 1, -2, -1]], atol=1e-3)


@pytest.mark.parametrize("opener", [load, hugging_face])
def test_weights_that_are_not_finite_are_refused(folders, tmp_path, opener):
    shutil.copytree(folders["gpt"][0], tmp_path / "model")
    module = transformers.GPT2LMHeadModel.from_pretrained(folders["gpt"][0])
    module.transformer.wpe.weight.data[-1] = math.nan
    module.save_pretrained(tmp_path / "model")

    with pytest.raises(InputError, match="NaN or infinite values are in"):
        opener(tmp_path / "model")
