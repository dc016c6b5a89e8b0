import pytest

from nerode.base import Vocabulary, without_markers


def right(text):
    return list(f"^{text}$".ljust(6, "_"))


def left(text):
    return list(f"^{text}$".rjust(6, "_"))


@pytest.mark.parametrize("cut", [right, left])
@pytest.mark.parametrize("skipped", [None, "_"])
@pytest.mark.parametrize("text", ["", "ab", "abba"])
def test_markers_are_found_where_the_tokenizer_also_pads(cut, skipped, text):
    symbols = tuple("^$ab" if skipped else "_^$ab")
    vocabulary = Vocabulary(symbols, "own", custom=cut, skipped=skipped)
    ids, markers = vocabulary.encode(text), without_markers(vocabulary)

    words = [ids[at] for at in markers.words_in(ids)]
    before, after = markers.around(len(words))

    assert vocabulary.decode(words) == tuple(text)
    assert markers.vocabulary.encode(text) == words
    assert [*before, *words, *after] == ids
