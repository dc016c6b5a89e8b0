"""The options with which a model is opened."""

from typing import Any, Literal

from nerode.base import FilePath, NameOrFile, Settings, SymbolsOrFile, option
from nerode.core import TaskKind

Readout = Literal["last", "mean", "max", "last-swapped", "last-position", "last-sigmoid"]

HUB_PREFIX = "hf:"
"""Starts the name of a model on the Hugging Face Hub."""

GRAPH_ONLY = "layer", "gate_activation", "keras_config", "keras_version", "graph_inputs"
"""The options of ONNX and Keras files."""

FILE_ONLY = "weights", *GRAPH_ONLY, "part"
"""The options that only `load` takes."""


class ModelOptions(Settings):
    """How to read a model, where it does not say."""

    alphabet: SymbolsOrFile = option(
        None, "The symbols in id order, as in 0,1, or a vocabulary file.", "SYMBOLS"
    )
    weights: FilePath | None = option(
        None, "For file.py:name: the checkpoint or folder of weights to load into it.", "FILE"
    )
    task: Literal[TaskKind, "transducer"] | None = option(
        None,
        "What the model does: acceptor, classifier, multilabel, tagger, regression, "
        "language_model or transducer.",
        "KIND",
    )
    readout: Readout | None = option(
        None,
        "For bare weights, what the head reads: last, mean or max. With two directions, also "
        "last-swapped (backward first) or last-position (out[:, -1]). For a language model, "
        "also last-sigmoid (a sigmoid before the softmax).",
        "KIND",
    )
    features: int | None = option(
        None, "For a module of real values: how many it reads at each step.", "N", ge=1, le=2**24
    )
    max_length: int | None = option(
        None, "The longest input to generate for the model.", "N", ge=0, le=10**9
    )
    target_alphabet: SymbolsOrFile = option(
        None, "The symbols that your own transducer writes, if not those that it reads.", "SYMBOLS"
    )
    tokenizer: NameOrFile = option(
        None, "How text is split: chars, words, text, tokenizer.json or file.py:name.", "NAME"
    )
    encoding: str | None = option(None, "The encoding of text files, if not UTF-8.", "NAME")
    pad: str | None = option(None, "The padding token, if not named like <pad>.", "SYMBOL")
    start: str | None = option(
        None, "The token before every input, if not named like <s>.", "SYMBOL"
    )
    end: str | None = option(None, "The token after every input, if not named like </s>.", "SYMBOL")
    unknown: str | None = option(
        None, "The token for unknown words, if not named like <unk>.", "SYMBOL"
    )
    nonlinearity: str | None = option(
        None, "For an Elman checkpoint or Keras weights: tanh or relu.", "NAME"
    )
    head_activation: str | None = option(
        None, "The activation inside a checkpoint's MLP head, such as relu.", "NAME"
    )
    returns: str | None = option(
        None, "What your code returns: logits, probabilities or log-probabilities.", "KIND"
    )
    device: Any = option(None, "cpu, cuda or cuda:N.", "DEVICE")
    layer: str | int | None = option(
        None,
        "For an ONNX or Keras file: one recurrent layer, as inspect lists them. Add :forward or "
        ":backward for one direction. Or all, for their stack without its head.",
        "NAME|N",
    )
    gate_activation: str | None = option(
        None, "For Keras weights: sigmoid, hard_sigmoid_keras2 or hard_sigmoid_keras3.", "NAME"
    )
    keras_config: FilePath | None = option(
        None, "For Keras weights: a file with the model's to_json().", "FILE"
    )
    keras_version: str | None = option(
        None,
        "For a Keras file that names none: the version that ran it.",
        "X.Y",
        pattern=r"^[23]\.\d",
    )
    graph_inputs: str | None = option(
        None, "For an ONNX graph that is run whole: its fixed inputs, as in sr=8000.", "NAME=N,..."
    )
    part: str | None = option(
        None, "For a transducer: encoder, or decoder:TEXT, bound to that input.", "PART"
    )


flag = ModelOptions.spelled
