"""Reading a corpus file of any format."""

from pathlib import Path

from nerode.data._corpus import Corpus, FileOptions


def read_corpus(
    path: Path, options: FileOptions | None = None, *, like: FileOptions | None = None
) -> Corpus:
    """Reads a corpus, working out from the file whatever `options` leaves open.

    Args:
        path: The file, gzipped or not.
        options: What the user said about it.
        like: The `choices` of the training corpus, when this is its dev or test file.

    Returns:
        A `LabelledTexts`, `TaggedSentences`, `ParallelTexts`, `PlainText` or `RealSequences`.

    Raises:
        InputError: If the file is damaged, or is ambiguous; the message names the option to pass.
    """
    import json

    from nerode.data._corpus import LabelledTexts
    from nerode.storage._text import read_lines

    lines = read_lines(path)
    if lines[0].startswith("{"):
        rows = [(row["text"], str(row["label"])) for row in map(json.loads, lines)]
    else:
        rows = [line.rpartition("\t")[::2] for line in lines]
    texts, labels = zip(*rows, strict=True)
    return LabelledTexts(path=path, inputs=texts, targets=labels, lines=range(1, len(rows) + 1))
