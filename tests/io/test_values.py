import numpy as np
import pytest

from markovx._core.errors import DataError
from markovx.io.values import Numbers, Symbols


@pytest.mark.parametrize(
    ("names", "words", "codes"),
    [
        ([2, 0, 1], ["1", "2", " 0 ", "1.0"], [2, 0, 1, 2]),
        (["2", "1"], ["1", "2"], [1, 0]),
        (["a", "A", "b"], ["A", "a", "B"], [1, 0, 2]),
        (["NA", "?", "x"], ["NA", "?", "NaN", ""], [0, 1, None, None]),
        ([False, True], ["TRUE", "0"], [1, 0]),
        (["café"], ["cafe\N{COMBINING ACUTE ACCENT}"], [0]),
        (range(300), ["299", "128", "?"], [299, 128, None]),
        (range(128), ["127"], [127]),
        (range(129), ["128"], [128]),
    ],
)
def test_words_become_positions(names, words, codes):
    assert Symbols(names).parse(words, str).tolist() == codes


@pytest.mark.parametrize(
    ("names", "word"),
    [([1, "1"], "1"), (["ab", "AB"], "Ab"), (["Na"], "NA"), ([0, 1], "-1"), ([2, 3], "2.5")],
)
def test_unknown_and_ambiguous_words_are_refused(names, word):
    with pytest.raises(DataError, match=f"1: '{word}' does not name one"):
        Symbols(names).parse(["?", word], str)


def test_characters_beyond_ascii():
    assert Symbols("↑↓").parse_characters("↓?↑", str).tolist() == [1, None, 0]


def test_numbers():
    found = Numbers(1, are_logs=True).parse([" 1e-3", "\N{MINUS SIGN}2", "-inf", "n/a", ""], str)
    np.testing.assert_array_equal(found, [0.001, -2, -np.inf, np.nan, np.nan])
    with pytest.raises(DataError, match="1: '3 kg' is not a number"):
        Numbers(1).parse(["NA", "3 kg"], str)
