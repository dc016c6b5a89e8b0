"""The networks of the study `neurons`: language models and translators, on sentence pairs."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import PositiveInt

from nerode.base import (
    MODEL_FOLDER,
    FilePath,
    InputError,
    Outcome,
    Settings,
    read_json,
    read_lines,
    split_prose,
    write_atomically,
)
from nerode.data import FileOptions, ParallelTexts, RowGroups, read_corpus
from nerode.studies import Job
from nerode.studies.papers.neurons.subwords import Subwords, learn_merges
from nerode.studies.papers.train_options import as_in_train

if TYPE_CHECKING:
    from nerode.core import Edit, Scorer
    from nerode.neurons import Measure
    from nerode.training import Training

Pair = tuple[str, str]

_LEXICON_FILE = "lexicon.json"
_PARTS = ("dev", "test", "train")
_PAIRS = FileOptions(format="parallel", separator="tab", quoting=False, header=False)
_JOINED = re.compile(r" (['-]) | (?=n't\b|'\w)")


class NetworkSettings(Settings):
    """A two-layer LSTM. The settings not listed are those of `nerode.train`.

    Attributes:
        pairs: English sentences, each with a translation.
        reads: Which side of them the network reads.
        held_out: How many English sentences go to development, and how many to the test.
        merges: How many pieces of words it reads, beside single characters.
        vocabulary_size: The most words that a translator writes, and the most pieces read.
    """

    pairs: FilePath
    reads: Literal["english", "translation"]
    held_out: PositiveInt = 1000
    hidden: int = as_in_train("hidden")
    embedding: int = as_in_train("embedding")
    merges: PositiveInt
    vocabulary_size: int | None = as_in_train("vocabulary_size", None)
    dropout: float = as_in_train("dropout", 0.0)
    learning_rate: float = as_in_train("learning_rate")
    batch_size: int = as_in_train("batch_size")
    epochs: int = as_in_train("epochs")
    seed: int = as_in_train("seed", 0)


def split_pairs(path: Path, held_out: int) -> dict[str, list[Pair]]:
    """Holds out English sentences of any length, by their hash, with all their translations."""
    pairs, keys = [], []
    for pair in _read_pairs(path):
        english, other = (text.replace("\N{ZERO WIDTH SPACE}", "") for text in pair)
        # "Stop!" and "Stop." are one sentence.
        words = " ".join(word for word in split_prose(english) if word[-1].isalnum())
        pairs.append((english, other))
        keys.append(hashlib.sha256(words.encode()).digest())
    groups = RowGroups(np.array(keys))
    if len(groups.sizes) <= 2 * held_out:
        raise InputError(
            f"{path}: its {len(groups.sizes):,} English sentences leave none to train on. Lower "
            f"held_out = {held_out}."
        )
    train, dev, test = groups.split(pairs, [held_out, held_out], None)
    return dict(zip(_PARTS, (dev, test, train), strict=True))


def _oriented(settings: NetworkSettings) -> dict[str, list[Pair]]:
    """Puts what the network reads first, and keeps every held-out input out of training."""
    parts = split_pairs(settings.pairs, settings.held_out)
    if settings.reads == "english":
        return parts
    parts = {name: [(other, english) for english, other in pairs] for name, pairs in parts.items()}
    held = {source for source, _ in parts["dev"] + parts["test"]}
    return parts | {"train": [pair for pair in parts["train"] if pair[0] not in held]}


def _read_pairs(path: Path) -> list[Pair]:
    corpus = read_corpus(path, _PAIRS)
    assert isinstance(corpus, ParallelTexts)
    return list(zip(map(str, corpus.inputs), map(str, corpus.targets), strict=True))


def _train(
    settings: NetworkSettings, job: Job, lines: dict[str, list[str]], suffix: str, **options: Any
) -> "Training":
    """Trains on the distinct lines. The held-out ones stay in the run's folder."""
    from nerode.training import train

    files = {name: job.folder / f"{name}{suffix}" for name in lines}
    for name, path in files.items():
        write_atomically(path, "".join(f"{line}\n" for line in dict.fromkeys(lines[name])))
    inputs = dict.fromkeys(line.partition("\t")[0] for line in lines["train"])
    words = Counter(chain.from_iterable(map(split_prose, inputs)))
    merges = learn_merges(words, settings.merges)
    write_atomically(job.folder / _LEXICON_FILE, json.dumps({"merges": merges, "words": words}))
    result = train(
        files["train"],
        dev=files["dev"],
        cell="lstm",
        layers=2,
        tokenizer=Subwords(merges),
        out=job.folder / MODEL_FOLDER,
        overwrite=True,
        device=job.device,
        **settings.model_dump(exclude={"pairs", "reads", "held_out", "merges"}),
        **options,
    )
    files["train"].unlink()
    return result


def _outcome(result: "Training", job: Job, name: str) -> Outcome:
    common = result.outcome()
    metrics = {key: common.metrics[key] for key in ("stopped", "parameters")}
    for part in ("dev", "test"):
        metrics[f"{part}_{name}"] = held_out_measure(result.model, job.folder, part)()
    return Outcome(metrics, details=common.details, converged=result.status != "diverged")


def train_language_model(settings: NetworkSettings, job: Job) -> Outcome:
    """Trains on the sentences of one side."""
    lines = {name: [pair[0] for pair in pairs] for name, pairs in _oriented(settings).items()}
    plain = FileOptions(format="plain")
    result = _train(settings, job, lines, ".txt", kind="language_model", file_options=plain)
    return _outcome(result, job, "perplexity")


def train_translator(settings: NetworkSettings, job: Job) -> Outcome:
    """Trains a bidirectional encoder, and a decoder with attention."""
    lines = {name: list(map("\t".join, pairs)) for name, pairs in _oriented(settings).items()}
    shape = {"attention": True, "bidirectional": True, "target_tokenizer": "text"}
    return _outcome(_train(settings, job, lines, ".tsv", file_options=_PAIRS, **shape), job, "bleu")


def network(job: Job, source: int = 0) -> "Scorer":
    """Loads the network of one of a job's sources, with its tokenizer."""
    from nerode.models import wrap

    run = job.sources[source]
    merges = map(tuple, _lexicon(run.folder)["merges"])
    return wrap(run.model(job.device), tokenizer=Subwords(merges))


def word_counts(folder: Path) -> Counter[str]:
    """Says how often each word is in the distinct sentences that a run's network was trained on."""
    return Counter(_lexicon(folder)["words"])


def _lexicon(folder: Path) -> dict[str, Any]:
    return read_json(folder / _LEXICON_FILE)


def held_out(folder: Path, part: str) -> dict[str, list[str]]:
    """Reads a run's held-out sentences, each with its translations if it trained a translator."""
    if (plain := folder / f"{part}.txt").exists():
        return {line: [] for line in read_lines(plain)}
    sentences: dict[str, list[str]] = {}
    for source, target in _read_pairs(folder / f"{part}.tsv"):
        sentences.setdefault(source, []).append(target)
    return sentences


def held_out_measure(
    model: "Scorer", folder: Path, part: str, most: int | None = None
) -> "Measure":
    """Scores perplexity, or lower-case BLEU of detokenized output against every reference."""
    from nerode.core import Transducer
    from nerode.neurons import Measure, Transcripts, measure_for
    from nerode.training import text_scores

    sentences = dict(list(held_out(folder, part).items())[:most])
    if not isinstance(model, Transducer):
        return measure_for(model, list(sentences))
    write = Transcripts(model, [model.vocabulary.encode(source) for source in sentences])
    references = [list(map(_lowered, several)) for several in sentences.values()]

    def bleu(edits: Sequence["Edit"]) -> float:
        written = [detokenized(symbols, model.target.unknown) for symbols in write(edits)]
        return text_scores(written, references).bleu

    return Measure("bleu", model, bleu)


def detokenized(symbols: Sequence[str], unknown: str | None) -> str:
    """Rejoins apostrophes and hyphens, which would be easy matches, and makes one word of <unk>."""
    text = " ".join("UNKNOWN" if symbol == unknown else symbol for symbol in symbols)
    return _JOINED.sub(lambda match: match[1] or "", text)


def _lowered(text: str) -> str:
    return " ".join(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
