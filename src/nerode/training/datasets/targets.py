"""From a corpus and a list of labels to examples."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress, pairwise

import numpy as np
from numpy.typing import NDArray

from nerode.base import END_OF_LINE, Context, InputError, Ragged, Vocabulary, preview
from nerode.core import Per, TaskKind, TrainedTask
from nerode.data import (
    Corpus,
    LabeledTexts,
    ParallelTexts,
    RealSequences,
    TaggedSentences,
    check_input_kind,
    encode_all,
    flags_in,
    label_text,
)
from nerode.training.datasets.dataset import DataSplit, TrivialBaseline
from nerode.training.datasets.examples import NO_TARGET, UNKNOWN_LABEL, Examples
from nerode.training.datasets.series import baseline_for

LONGEST_LINE = 512

_TRUTHS = {
    **dict.fromkeys(("0", "-1", "false", "no", "reject", "rejected", "neg", "negative"), False),
    **dict.fromkeys(("1", "+1", "true", "yes", "accept", "accepted", "pos", "positive"), True),
}


def kinds_for(corpus: Corpus) -> tuple[TrainedTask, ...]:
    """Lists the tasks that a corpus has the targets for, the usual one first."""
    if isinstance(corpus, ParallelTexts):
        raise InputError(
            f"{corpus.path}: this is parallel text, {len(corpus):,} inputs each with a text to "
            "produce, which only an encoder-decoder can use. If the second column holds classes, "
            "pass --format labelled."
        )
    if isinstance(corpus, LabeledTexts):
        return "classifier", "acceptor", "regression", "language_model"
    if isinstance(corpus, TaggedSentences):
        return "tagger", "language_model"
    if not isinstance(corpus, RealSequences):
        return ("language_model",)
    if corpus.step_targets is not None:
        return "regression", "tagger"
    if corpus.value_targets is not None:
        return ("regression",)
    if corpus.labels is None:
        raise InputError(
            f"{corpus.path}: it holds inputs but no targets. Name their column with --label-column "
            "or a file of them with --targets, or save both in one .npz file, as x and y."
        )
    return "classifier", "regression"


def check_kind(corpus: Corpus, kind: TaskKind) -> None:
    """Refuses a task that the corpus has no targets for."""
    kinds = kinds_for(corpus)
    if kind != "language_model" and not corpus.has_targets:
        raise InputError(
            f"{corpus.path}: it has no labels, which the task {kind} needs. Give a labeled file or "
            "a language; for a model's answers alone, use `nerode predict`."
        )
    if kind not in kinds:
        raise InputError(
            f"{corpus.path}: it was read as {corpus.kind} data, which suits "
            f"{' or '.join(kinds)}, not {kind}. Check --task, --format and the file."
        )


def written_labels(corpus: Corpus) -> Sequence[str]:
    """Returns every label as text, in order: one an input, or one a token."""
    if isinstance(corpus, TaggedSentences):
        return list(chain.from_iterable(corpus.targets))
    if isinstance(corpus, LabeledTexts):
        return corpus.targets
    assert isinstance(corpus, RealSequences)
    if corpus.step_targets is None:
        return corpus.labels or ()
    values = np.concatenate(corpus.step_targets)
    if values.shape[1] != 1 or (values != values.round()).any():
        raise InputError(
            f"{corpus.path}: a tagger needs one whole number for each step. Use --task regression."
        )
    return values[:, 0].astype(np.int64).astype(str).tolist()


def truth(label: str) -> bool | None:
    """Says whether a label is a usual word for yes or for no."""
    return _TRUTHS.get(label.lower())


def ordered_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sorts the distinct labels: no before yes, and 2 before 10."""
    distinct = set(labels)
    if len(distinct) == 2 and set(map(truth, distinct)) == {False, True}:
        return tuple(sorted(distinct, key=lambda label: bool(truth(label))))
    return tuple(sorted(distinct, key=lambda label: (_whole_number(label), label)))


def class_indices(labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Returns each label's place among the classes, or `UNKNOWN_LABEL`.

    Programs spell true and false in different cases, so these two match in any. So do 1 and 1.0.
    """
    exact = {name: at for at, name in enumerate(classes)}
    loose = {_meaning(name): at for name, at in exact.items()}
    found = {it: exact.get(it, loose.get(_meaning(it), UNKNOWN_LABEL)) for it in set(labels)}
    return [found[label] for label in labels]


def _meaning(label: str) -> str:
    return label.lower() if label.lower() in ("true", "false") else label_text(label)


def split_of(
    corpus: Corpus,
    kind: TaskKind,
    vocabulary: Vocabulary | None,
    labels: Sequence[str] | None,
    context: Context | None = None,
) -> DataSplit[Examples]:
    """Encodes a corpus for a model with this vocabulary and these outputs."""
    check_kind(corpus, "regression" if kind == "multilabel" else kind)
    check_input_kind(corpus, symbols=vocabulary is not None)
    name, notes = str(corpus.path), corpus.notes
    if vocabulary is None:
        inputs = Ragged.from_arrays(corpus.inputs)
    else:
        inputs = encode_all(corpus.inputs, vocabulary, corpus.place, context=context)
        notes += (named,) if (named := inputs.unknown.names()) else ()
    if kind == "language_model":
        assert vocabulary is not None and labels is not None
        if (inputs.lengths > LONGEST_LINE).any():
            notes += (f"Lines of over {LONGEST_LINE} tokens are read in pieces of that length.",)
        number = {label: at for at, label in enumerate(labels)}
        outputs = [number.get(it, UNKNOWN_LABEL) for it in vocabulary.symbols]
        return DataSplit(name, next_symbols(inputs, outputs, number.get(END_OF_LINE)), notes)

    steps = corpus.step_targets if isinstance(corpus, RealSequences) else None
    per: Per = "position" if kind == "tagger" or steps is not None else "sequence"
    if kind == "multilabel":
        flags = _flags(corpus) if steps is None else np.concatenate(steps)
        if not np.isin(flags, (0, 1)).all():
            raise InputError(f"{name}: a label applies or not, so give targets of 0 and 1.")
        baseline = TrivialBaseline("one answer for every label")
        return DataSplit(name, Examples.of(inputs, flags, per), notes, (), baseline)
    if labels is None:
        values = _numbers(corpus) if steps is None else np.concatenate(steps)
        return DataSplit(
            name, Examples.of(inputs, values, per), notes, (), baseline_for(corpus, values)
        )
    written = written_labels(corpus)
    targets = np.array(class_indices(written, labels), np.int32)
    if per == "position" and len(targets) != len(inputs.values):
        raise InputError(
            f"{corpus.path}: it holds the pad symbol, which the model skips, so its tags would "
            "shift. Remove the padding."
        )
    unknown = Counter(compress(written, targets == UNKNOWN_LABEL))
    if unknown.total() == len(written):
        raise InputError(
            f"{corpus.path}: its labels are {preview(sorted(unknown))}, and the model's are "
            f"{preview(labels)}. Check --label-column, or write the labels as in training."
        )
    return DataSplit(
        name,
        Examples.of(inputs, targets, per),
        notes,
        (*unknown.most_common(),),
        baseline_for(corpus, targets),
    )


def number_in(label: str) -> float | None:
    """Returns the finite number that a label spells, if it spells one."""
    try:
        value = float(label)
    except ValueError:
        return None
    return value if abs(value) <= float(np.finfo(np.float32).max) else None


def _flags(corpus: Corpus) -> NDArray[np.float32]:
    if isinstance(corpus, RealSequences) and corpus.value_targets is not None:
        return corpus.value_targets
    written = written_labels(corpus)
    rows = list(map(flags_in, written))
    for index, row in enumerate(rows):
        if row is None or len(row) != len(rows[0] or ()):
            raise InputError(
                f"{corpus.place(index)}: the label is {written[index]!r}. A multi-label model "
                "needs a 0 or 1 for each output, as in '1 0 1'. Else pass --task classifier."
            )
    return np.array(rows, np.float32)


def _whole_number(label: str) -> float:
    return int(label) if re.fullmatch(r"-?[0-9]{1,18}", label) else math.inf


def _numbers(corpus: Corpus) -> NDArray[np.float32]:
    if isinstance(corpus, RealSequences) and corpus.value_targets is not None:
        return corpus.value_targets
    written = written_labels(corpus)
    values = list(map(number_in, written))
    if None in values:
        index = values.index(None)
        raise InputError(
            f"{corpus.place(index)}: the target {written[index]!r} is not a finite number, which "
            "regression needs. Correct it, or use --task classifier."
        )
    return np.array(values, np.float32)[:, None]


def next_symbols(
    lines: Ragged, outputs: Sequence[int], stop: int | None, unfinished: Collection[int] = ()
) -> Examples:
    """Gives each prefix the symbol that follows it, or the end of the line. Long lines are cut.

    Args:
        lines: Ids of symbols.
        outputs: The output that stands for each symbol.
        stop: The output for the end of a line, if there is one.
        unfinished: The indices of lines whose text goes on, so that no end is due.
    """
    ends, last = [0], []
    for index, (start, end) in enumerate(pairwise(lines.offsets.tolist())):
        cuts = range(start + LONGEST_LINE, end, LONGEST_LINE)
        ends += [*cuts, end]
        last += [NO_TARGET] * len(cuts)
        last.append(NO_TARGET if stop is None or index in unfinished else stop)
    targets = np.insert(np.array(outputs, np.int32)[lines.values], ends[1:], last)
    return Examples(lines.values, np.array(ends), targets, "prefix")
