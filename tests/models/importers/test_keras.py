"""Against Keras 3 itself. No other test module imports it, as that takes seconds."""

import os
import warnings

import numpy as np
import pytest
import torch
from contracts import check_contracts
from keras_files import CELL, entry, functional, save_keras2, sequential
from onnx_graphs import export
from safetensors.torch import load_file
from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from torch import nn

import nerode
from nerode import InputError
from nerode.models.bounds import why_no_bounds
from nerode.models.tasks import with_task

os.environ["KERAS_BACKEND"] = "torch"
import keras
from keras import layers

pytestmark = pytest.mark.filterwarnings("ignore")

GRU_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
IDS = np.random.default_rng(0).integers(3, size=(4, 7))
WORDS = ["".join("abc"[index] for index in row) for row in IDS]
X = np.random.default_rng(0).normal(size=(4, 7, 2)).astype(np.float32)


def close(ours, theirs):
    theirs = theirs.detach() if isinstance(theirs, torch.Tensor) else theirs
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), atol=1e-5, rtol=1e-5)


def randomised(model):
    """Keras starts biases at zero, which would hide their order."""
    generator = np.random.default_rng(0)
    for it in model.weights:
        values = generator.normal(0, 0.7, it.shape)
        it.assign(abs(values) + 0.5 if "variance" in it.path else values)
    return model


def stack(*chain, shape=(None,)):
    return randomised(keras.Sequential([keras.Input(shape), *chain]))


def graph(*chain, shape=(None,)):
    tensor = given = keras.Input(shape)
    for layer in chain:
        tensor = layer(tensor)
    return randomised(keras.Model(given, tensor))


def saved(model, folder, name="m.keras"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (model.save_weights if "weights" in name else model.save)(folder / name)
    return folder / name


def sequences(kind, **options):
    return kind(3, return_sequences=True, **options)


def frozen_forward(both):
    both.forward_layer.trainable = False
    return both


MIDDLES = {
    "simple": lambda: [layers.SimpleRNN(3)],
    "relu, no bias": lambda: [layers.SimpleRNN(3, activation="relu", use_bias=False)],
    "reset after": lambda: [layers.GRU(3)],
    "reset before": lambda: [layers.GRU(3, reset_after=False)],
    "lstm": lambda: [layers.LSTM(3, dropout=0.5)],
    "hard": lambda: [layers.LSTM(3, activation="softsign", recurrent_activation="hard_sigmoid")],
    "mixed stack": lambda: [
        sequences(layers.GRU),
        layers.Dense(4),
        layers.BatchNormalization(),
        layers.RNN(layers.GRUCell(3, reset_after=False)),
    ],
    "both ways": lambda: [
        layers.Bidirectional(sequences(layers.GRU), merge_mode="ave"),
        layers.Bidirectional(layers.LSTM(3)),
    ],
    "mlp": lambda: [
        layers.Dense(5, "tanh"),
        layers.GRU(3),
        layers.Flatten(),
        layers.Dropout(0.5),
        layers.Dense(4, "gelu"),
        layers.Dense(4),
        layers.ReLU(),
    ],
    "leaky": lambda: [layers.Dense(4, "leaky_relu"), layers.GRU(3), layers.LeakyReLU()],
    "between": lambda: [
        sequences(layers.LSTM),
        layers.LeakyReLU(),
        layers.Dense(4),
        layers.LSTM(3),
    ],
    "cells": lambda: [layers.RNN([layers.LSTMCell(4), layers.GRUCell(3), layers.LSTMCell(2)])],
    "frozen half": lambda: [frozen_forward(layers.Bidirectional(layers.GRU(3)))],
    "nested": lambda: [keras.Sequential([layers.GRU(3), layers.Dense(4, "elu")])],
}


@pytest.mark.parametrize("name", MIDDLES)
def test_whole_models_match_keras_in_both_formats(tmp_path, name):
    build = graph if list(MIDDLES).index(name) % 2 else stack
    model = build(layers.Embedding(3, 4), *MIDDLES[name](), layers.Dense(3, "softmax"))
    expected = model(IDS)

    for file in ("m.keras", "m.h5"):
        close(nerode.load(saved(model, tmp_path, file), "abc").logits(WORDS).softmax(1), expected)


def test_weights_alone_match_and_each_assumption_can_be_overruled(tmp_path):
    def build(**options):
        middle = sequences(layers.LSTM, **options), layers.GRU(5, reset_after=False, **options)
        return stack(layers.Embedding(3, 4), *middle, layers.Dense(4, "tanh"), layers.Dense(2))

    plain, odd = build(), build(activation="relu", recurrent_activation="hard_sigmoid")
    path = saved(plain, tmp_path, "m.weights.h5")
    (tmp_path / "m.json").write_text(odd.to_json())
    told = {"nonlinearity": "relu", "gate_activation": "hard_sigmoid_keras3"}

    model = nerode.load(path, "abc", head_activation="tanh")
    close(model.logits(WORDS), plain(IDS))
    close(nerode.load(path, "abc", head_activation="tanh", **told).logits(WORDS), odd(IDS))
    configured = nerode.load(
        path, "abc", keras_config=tmp_path / "m.json", gate_activation=told["gate_activation"]
    )
    close(configured.logits(WORDS), odd(IDS))
    for words in ("order 'embedding', 'lstm', 'gru'", "tanh and sigmoid gates", "--keras-config"):
        assert words in " ".join(model.assumptions)
    with pytest.raises(InputError, match="differs between Keras 2 and 3"):
        nerode.load(path, "abc", keras_config=tmp_path / "m.json")


def test_weights_alone_of_a_nested_model_are_not_taken_for_one_layer(tmp_path):
    model = stack(
        layers.Embedding(3, 4), layers.GRU(4, return_sequences=True), *MIDDLES["nested"]()
    )

    with pytest.raises(InputError, match="the layer 'sequential' is not"):
        nerode.load(saved(model, tmp_path, "m.weights.h5"), "abc")


def test_a_stateful_layer_starts_each_input_from_zero_and_says_so(tmp_path):
    chain = keras.Input(batch_shape=X.shape), layers.LSTM(3, stateful=True), layers.Dense(2)
    model = randomised(keras.Sequential(chain))
    expected = model(X)

    for file in ("m.keras", "m.h5"):
        ours = nerode.load(saved(model, tmp_path, file))
        close(ours.logits(list(X)), expected)
        assert any("stateful" in note for note in ours.assumptions)
        assert any("length 7 only" in note for note in ours.assumptions)


@pytest.mark.parametrize("told", [{}, {"mean": [1, -2], "variance": [3, 0.5], "invert": True}])
def test_a_normalization_is_folded_in_whether_it_was_adapted_or_told(tmp_path, told):
    scaling = layers.Normalization(**told)
    model = keras.Sequential([keras.Input((None, 2)), scaling, layers.GRU(3), layers.Dense(2)])
    if not told:
        scaling.adapt(3 * X + 1)

    for file in ("m.keras", "m.h5"):
        close(nerode.load(saved(model, tmp_path, file)).logits(list(X)), model(X))


@pytest.mark.parametrize("build", [sequential, functional])
def test_keras_2s_layout_and_hard_sigmoid_match_keras_given_that_function(tmp_path, build):
    def old(x):
        return keras.ops.clip(0.2 * x + 0.5, 0, 1)

    rnn = layers.GRU(3, recurrent_activation=old, reset_after=False)
    model = stack(layers.Embedding(3, 4), rnn, layers.Dense(1, "sigmoid"))
    names = {"embedding_1": ["embeddings"], "gru_1": CELL, "dense_1": ["kernel", "bias"]}
    held = {
        name: dict(zip(keys, layer.get_weights(), strict=True))
        for (name, keys), layer in zip(names.items(), model.layers, strict=True)
    }
    config = build(
        entry("Embedding", "embedding_1"),
        entry("GRU", "gru_1", units=3, activation="tanh", recurrent_activation="hard_sigmoid"),
        entry("Dense", "dense_1", activation="sigmoid"),
    )

    for whole in (config, None):
        path = save_keras2(tmp_path / "m.h5", held, config=whole)
        close(nerode.load(path, "abc").logits(WORDS).sigmoid(), model(IDS))


@pytest.mark.parametrize("alphabet", ["abc", "PAD,a,b,c", ["", *"abc"], {"a": 1, "b": 2, "c": 3}])
def test_an_embedding_that_masks_zero_skips_it_wherever_it_is(tmp_path, alphabet):
    middle = [layers.Bidirectional(layers.GRU(3))]
    model = graph(layers.Embedding(4, 4, mask_zero=True), *middle, layers.Dense(2))
    padded = np.insert(IDS + 1, [0, 0, 3, 7], 0, axis=1)

    close(nerode.load(saved(model, tmp_path), alphabet).logits(WORDS), model(padded))


MASKED = {
    "one layer": lambda: [layers.GRU(3)],
    "stack": lambda: [sequences(layers.GRU), layers.LSTM(3)],
    "zeros, then a layer": lambda: [
        sequences(layers.GRU, zero_output_for_mask=True),
        layers.GRU(3),
    ],
    "time distributed": lambda: [layers.TimeDistributed(layers.Dense(3)), layers.LSTM(3)],
    "cells": lambda: [layers.RNN([layers.GRUCell(3), layers.LSTMCell(3)])],
    "both ways, then a layer": lambda: [layers.Bidirectional(sequences(layers.GRU)), layers.GRU(3)],
    "last step": lambda: [layers.Bidirectional(sequences(layers.GRU)), lambda x: x[:, -1, :]],
}
PADDED = np.insert(IDS + 1, [0, 0, 3, 7], 0, axis=1)
PADDED_WORDS = np.array(["<pad>", *"abc"])[PADDED].tolist()


@pytest.mark.parametrize("name", MASKED)
def test_padding_inside_an_input_gives_what_keras_does(tmp_path, name):
    model = graph(layers.Embedding(4, 4, mask_zero=True), *MASKED[name](), layers.Dense(2))
    ours = nerode.load(saved(model, tmp_path), "<pad>,a,b,c")
    ours.save(tmp_path / "saved")

    close(ours.logits(PADDED_WORDS), model(PADDED))
    close(ours.logits(WORDS), model(IDS + 1))
    close(nerode.load(tmp_path / "saved").logits(PADDED_WORDS), model(PADDED))
    assert ("<pad>" in ours.alphabet) == (name not in ("one layer", "cells"))
    if isinstance(ours, nerode.Recurrent):
        ids, state = (
            torch.tensor([ours.vocabulary.encode(it) for it in PADDED_WORDS]),
            ours.initial(4),
        )
        for column in ids.T:
            state = ours.step(state, ours.embed(column))
        close(ours.readout(state), model(PADDED))


def test_a_word_whose_vector_is_zero_is_not_masked(tmp_path):
    model = stack(layers.Embedding(4, 4, mask_zero=True), sequences(layers.GRU), layers.Dense(7))
    table = model.layers[0].embeddings
    table.assign(table.numpy() * [[1], [1], [0], [1]])  # As for a word that GloVe lacks.
    ours = nerode.load(saved(model, tmp_path), "<pad>,a,b,c")

    ids = [ours.vocabulary.encode(word) for word in PADDED_WORDS]
    close(torch.stack(ours.position_logits(ids)), model(PADDED))
    check_contracts(ours)


def test_a_mask_value_is_found_among_float64_values(tmp_path):
    model, x = stack(layers.Masking(-9.9), layers.GRU(3), shape=(None, 2)), X.astype(np.float64)
    x[:, 5:] = -9.9

    close(nerode.load(saved(model, tmp_path)).logits(list(x)), model(x))


def test_a_masked_symbol_keeps_its_position_after_a_start_token(tmp_path):
    model = stack(
        layers.Embedding(5, 4, mask_zero=True), sequences(layers.GRU), sequences(layers.GRU)
    )
    ours = nerode.load(saved(model, tmp_path), "<pad>,a,b,c,<s>")

    expected = model(np.insert(PADDED, 0, 4, axis=1))[:, 1:]
    close(nerode.core.trace(ours, PADDED_WORDS)["layer1.h"], expected)
    check_contracts(ours)


@pytest.mark.parametrize("name", MASKED)
def test_masked_values_give_what_keras_does(tmp_path, name):
    model, x = graph(layers.Masking(-1.5), *MASKED[name](), shape=(None, 2)), X.copy()
    x[0, :2] = x[1, 3] = x[2, 5:] = x[3] = x[0, 4, 0] = -1.5

    close(nerode.load(saved(model, tmp_path)).logits(list(x)), model(x))


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("build", [stack, graph])
def test_a_masking_layer_skips_the_same_steps_as_in_keras(tmp_path, build, zeros):
    chain = layers.Masking(-1.5), sequences(layers.LSTM, zero_output_for_mask=zeros)
    model, x = build(*chain, shape=(None, 2)), X.copy()
    x[0, :2] = x[1, 3] = x[2, 5:] = x[3] = x[0, 4, 0] = -1.5
    ours, inputs = nerode.load(saved(model, tmp_path)), list(torch.tensor(x))

    close(ours.network.positions(*ours.pad(inputs)), model(x))
    close(nerode.core.trace(ours, inputs)["layer0.h"], model(x))
    close(ours.logits(inputs), model(x)[:, -1])


@pytest.mark.parametrize("alphabet", ["<pad>,a,b,c", {"a": 1, "b": 2, "c": 3}])
def test_a_fixed_length_model_without_a_mask_reads_its_padding(tmp_path, alphabet):
    model = stack(layers.Embedding(4, 4), layers.GRU(3), layers.Dense(2), shape=PADDED.shape[1:])
    ours = nerode.load(path := saved(model, tmp_path), alphabet)

    close(ours.logits(PADDED_WORDS), model(PADDED))
    with pytest.raises(InputError, match=r"has 7 symbols, but the model takes 11.*--pad ''"):
        ours.logits(WORDS)
    unpadded = model.layers[2](model.layers[1](model.layers[0](IDS + 1)))
    close(nerode.load(path, alphabet, pad="").logits(WORDS), unpadded)


def test_a_mask_whose_reach_depends_on_an_unknown_version_is_refused(tmp_path):
    model = stack(layers.Masking(), *MASKED["stack"](), shape=(None, 2))

    with pytest.raises(InputError, match="only some versions of Keras pass a mask through"):
        nerode.load(saved(model, tmp_path, "m.weights.h5"))


def test_padding_is_refused_until_the_version_that_masks_it_is_known(tmp_path):
    model = stack(layers.Embedding(4, 4, mask_zero=True), *MASKED["stack"](), layers.Dense(2))
    path, config = saved(model, tmp_path, "m.weights.h5"), tmp_path / "config.json"
    config.write_text(model.to_json())
    unsure = nerode.load(path, "<pad>,a,b,c", keras_config=config)
    told = nerode.load(path, "<pad>,a,b,c", keras_config=config, keras_version=keras.__version__)

    close(unsure.logits(WORDS), model(IDS + 1))
    close(told.logits(PADDED_WORDS), model(PADDED))
    with pytest.raises(InputError, match=r"holds '<pad>'.*--keras-version"):
        unsure.logits(PADDED_WORDS)


@pytest.mark.parametrize(("tags", "task"), [(7, None), (2, "tagger")])
def test_padding_keeps_its_position_in_a_taggers_outputs(tmp_path, tags, task):
    model = stack(layers.Embedding(4, 4, mask_zero=True), sequences(layers.GRU), layers.Dense(tags))
    ours = nerode.load(saved(model, tmp_path), "<pad>,a,b,c", task=task)

    ids = [ours.vocabulary.encode(word) for word in PADDED_WORDS]
    close(torch.stack(ours.position_logits(ids)), model(PADDED))


def test_weights_alone_run_only_once_their_activation_is_known(tmp_path):
    model = stack(layers.Embedding(3, 4), layers.SimpleRNN(3, activation="relu"), layers.Dense(2))
    path = saved(model, tmp_path, "m.weights.h5")

    close(nerode.load(path, "abc", nonlinearity="relu").logits(WORDS), model(IDS))
    with pytest.raises(InputError, match=r"--nonlinearity tanh\|relu"):
        nerode.load(path, "abc").logits(WORDS)


def test_weights_alone_may_have_a_leaky_head(tmp_path):
    head = layers.Dense(4, "leaky_relu"), layers.Dense(2)
    model = stack(layers.Embedding(3, 4), layers.GRU(3), *head)
    path = saved(model, tmp_path, "m.weights.h5")

    close(nerode.load(path, "abc", head_activation="leaky_relu").logits(WORDS), model(IDS))


@pytest.mark.parametrize("final", ["softmax", "log_softmax"])
def test_a_regression_keeps_a_final_softmax(tmp_path, final):
    model = stack(layers.Embedding(3, 4), layers.GRU(3), layers.Dense(2, final))
    path = saved(model, tmp_path)
    declared = nerode.load(path, "abc", task="regression")
    declared.save(tmp_path / "saved")

    close(nerode.load(tmp_path / "saved").logits(WORDS), model(IDS))
    close(with_task(nerode.load(path, "abc"), "regression").logits(WORDS), model(IDS))
    check_contracts(declared)
    assert "softmax" in why_no_bounds(declared.network)


@pytest.mark.parametrize("alphabet", [None, "ab"])
def test_a_dense_layer_and_its_activation_may_come_first(tmp_path, alphabet):
    first = layers.Dense(5, "leaky_relu"), layers.Dense(4)
    model = stack(*first, layers.LSTM(3), layers.Dense(2), shape=(None, 2))
    ours = nerode.load(saved(model, tmp_path), alphabet)

    x = np.eye(2, dtype=np.float32)[IDS % 2] if alphabet else X
    close(ours.score(list(torch.tensor(x)) if alphabet is None else (IDS % 2).tolist()), model(x))
    check_contracts(ours, features=ours.info.features)


def test_a_masking_model_splits_text_as_its_tokenizer_file_does(tmp_path):
    ids = {"[PAD]": 0, "[UNK]": 1, "play": 2, "##ing": 3}
    Tokenizer(WordPiece(ids, unk_token="[UNK]")).save(file := str(tmp_path / "tokenizer.json"))
    model = stack(layers.Embedding(4, 4, mask_zero=True), layers.GRU(3), layers.Dense(2))

    close(nerode.load(saved(model, tmp_path), file).logits(["playing"]), model(np.array([[2, 3]])))


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_no_output_at_each_step_loses_its_position_to_padding(tmp_path, task):
    head = layers.Dense(2, "sigmoid")
    model = stack(layers.Embedding(4, 4, mask_zero=True), sequences(layers.GRU), head)
    path = saved(model, tmp_path)
    declared = nerode.load(path, "<pad>,a,b,c", task=task)
    later = with_task(nerode.load(path, "<pad>,a,b,c"), task)

    for ours, words, ids in (declared, PADDED_WORDS, PADDED), (later, WORDS, IDS + 1):
        found = torch.stack(ours.position_logits([ours.vocabulary.encode(it) for it in words]))
        close(found.sigmoid() if task == "multilabel" else found, model(ids))
    with pytest.raises(InputError, match="would shift the outputs"):
        later.logits(PADDED_WORDS)


def test_a_tagger_and_a_regression_are_told_from_a_classifier(tmp_path):
    head = layers.TimeDistributed(layers.Dense(7, "softmax"))
    tagger = stack(layers.Embedding(3, 4), sequences(layers.GRU), head)
    forecast = stack(layers.LSTM(3), layers.Dense(1, "sigmoid"), shape=(None, 2))
    forecast.compile(loss="mse")

    ours = nerode.load(saved(tagger, tmp_path), "abc")
    assert ours.info.task == "tagger"
    close(ours.network.positions(*ours.pad(IDS.tolist())).softmax(-1), tagger(IDS))
    for file in ("m.keras", "m.h5"):
        ours = nerode.load(saved(forecast, tmp_path, file))
        assert ours.info.task == "regression"
        close(ours.logits(list(X)), forecast(X))


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (lambda: layers.GlobalMaxPooling1D(name="odd"), "GlobalMaxPooling1D layer 'odd' is not"),
        (lambda: layers.Lambda(lambda x: x * 2, name="odd"), "Lambda layer 'odd' is code"),
        (lambda: layers.Dense(2, "mish", name="odd"), "'odd' has the activation 'mish'"),
        (lambda: layers.ReLU(6, name="odd"), "'odd' sets max_value to 6"),
        (lambda: layers.GRU(2, go_backwards=True, name="odd"), "'odd' reads its input backwards"),
        (lambda: layers.Bidirectional(layers.GRU(2), "mul", name="odd"), "merge_mode 'mul'"),
    ],
)
def test_a_layer_that_cannot_be_represented_is_named_and_those_below_it_open(
    tmp_path, after, message
):
    model = stack(layers.Embedding(3, 4), sequences(layers.GRU, name="plain"), after())
    path = saved(model, tmp_path)

    with pytest.raises(InputError, match=message):
        nerode.load(path, "abc")
    expected = model.layers[1](model.layers[0](IDS))[:, -1]
    close(nerode.load(path, "abc", layer="plain").logits(WORDS), expected)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (lambda x: x[:, 0], "something other than a layer's last step"),
        (lambda x: x[:, -1, ::-1], "something other than a layer's last step"),
        (lambda x: layers.Dropout(0.5)(x, training=True), "is called with training=True"),
        (lambda x: layers.GRU(2)(layers.Dense(2, "relu")(x)), "activation between a dense layer"),
    ],
)
def test_a_call_that_cannot_be_represented_is_named(tmp_path, after, message):
    model = graph(layers.Embedding(3, 4), sequences(layers.GRU), after)

    with pytest.raises(InputError, match=message):
        nerode.load(saved(model, tmp_path), "abc")


def test_a_users_class_is_never_taken_for_keras_own_and_a_subclass_opens_in_parts(tmp_path):
    class Dense(layers.Dense):
        def call(self, x):
            return -super().call(x)

    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.encoder = layers.GRU(3)

        def call(self, x):
            return 2 * self.encoder(x)

    own = Own()
    own(X)
    with pytest.raises(InputError, match=r"custom Dense layer .* is code"):
        nerode.load(saved(stack(layers.GRU(3), Dense(2), shape=(None, 2)), tmp_path))
    with pytest.raises(InputError, match="call method of its class 'Own'"):
        nerode.load(path := saved(randomised(own), tmp_path))
    close(nerode.load(path, layer="encoder").logits(list(X)), own.encoder(X))


class Acceptor(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(2, 16), nn.Linear(50, 2)
        self.rnn = nn.GRU(16, 50, batch_first=True)

    def forward(self, ids):
        return self.head(self.rnn(self.embed(ids))[0][:, -1])


def test_a_tomita_network_gives_one_automaton_from_torch_onnx_and_keras(shared_data, tmp_path):
    original = shared_data / "networks/tomita3_gru.safetensors"
    module, held = Acceptor(), load_file(original)
    module.load_state_dict(held)
    r, z, n = np.arange(150).reshape(3, -1)
    gates = {key: held[f"rnn.{key}_l0"].numpy()[[*z, *r, *n]] for key in GRU_WEIGHTS}
    rebuilt = stack(layers.Embedding(2, 16), layers.GRU(50), layers.Dense(2, "softmax"))
    rebuilt.set_weights(
        [
            held["embed.weight"].numpy(),
            gates["weight_ih"].T,
            gates["weight_hh"].T,
            np.stack([gates["bias_ih"], gates["bias_hh"]]),
            held["head.weight"].numpy().T,
            held["head.bias"].numpy(),
        ]
    )
    exported = export(module, tmp_path / "m.onnx", torch.zeros(2, 3, dtype=torch.long))

    found = [
        nerode.extract(nerode.load(path, "0,1"), max_queries=100_000).automaton
        for path in (original, exported, saved(rebuilt, tmp_path))
    ]

    assert found[0].size == 5
    assert found[0] == found[1] == found[2]
