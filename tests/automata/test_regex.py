import re

import pytest
from automata_examples import words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

from nerode import DFA, InputError

ATOMS = ["a", "b", "1", ".", "", "[ab]", "[^a]", r"\d", r"\D", "[a-z]", "^", "$", r"\A", r"\Z"]
REPEATS = ["*", "+", "?", "*?", "{2}", "{0}", "{,2}", "{1,2}", "{2,}"]

patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(REPEATS)),
    ),
    max_leaves=6,
)


def assert_matches_like_python(pattern, alphabet, length):
    dfa, compiled = DFA.from_regex(pattern, alphabet), re.compile(pattern)
    for word in map("".join, words_up_to(alphabet, length)):
        assert dfa.accepts(word) == bool(compiled.fullmatch(word)), word


@settings(max_examples=400)
@given(patterns)
def test_random_patterns_mean_what_they_do_in_python(pattern):
    assert_matches_like_python(pattern, "ab1", 4)


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\w+", r"\W", r"[^\W\d]", r"(?a)\w", r"(?a:\w)\w", r"\s", r"[\S\d]"),
        *("[]a]", "[^]a]", "a]", r"\x61\u00e9", r"a\ a", "(?x) a 1 # comment", "(?P<x>a)1"),
        *("(?i)É", "(?i:a)a", "(?i)a(?-i:a)", ".*", "(?s).", r"\Aa\Z\n?"),
    ],
)
def test_flags_escapes_and_unicode_mean_what_they_do_in_python(pattern):
    assert_matches_like_python(pattern, "aAé]1 \n", 3)


def test_the_result_is_minimal():
    assert DFA.from_regex("(a|b)*a(a|b){5}").size == 2**6


def test_without_an_alphabet_the_pattern_gives_it():
    assert DFA.from_regex("z(y|[a-c]x)*").alphabet == tuple("abcxyz")


@pytest.mark.parametrize(
    ("pattern", "alphabet", "message"),
    [
        (r"(a)\1", "ab", "backreference"),
        ("(?=a).", "ab", "lookahead"),
        ("(?=a)", None, "lookahead"),
        ("(a)?(?(1)a|b)", "ab", "conditional"),
        ("a*+a", "ab", "possessive"),
        ("(?>a)", "ab", "atomic"),
        (r"\ba", "ab", "word boundary"),
        ("a$\n", "a\n", "line breaks"),
        ("a(b", "ab", "position 1"),
        ("ac*", "ab", "'c' is not in the alphabet 'a', 'b'"),
        ("a|c", "ab", "'c' is not in the alphabet"),
        ("[^c]", "ab", "'c' is not in the alphabet"),
        ("[a0-9]", "ab", "range 0-9 is not in the alphabet"),
        ("a.", None, "needs an alphabet"),
        ("up", ["up", "down"], "reads characters"),
        ("(a|b)*a(a|b){40}", "ab", "limit of 20,000 states"),
        ("((a{999}){999}){999}", "ab", "limit of 20,000 states"),
        ("a{99999999999}", "ab", "too large"),
        pytest.param("(" * 2000 + ")" * 2000, "ab", "nested too deeply", id="nested"),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_cause(pattern, alphabet, message):
    with pytest.raises(InputError, match=message):
        DFA.from_regex(pattern, alphabet)
