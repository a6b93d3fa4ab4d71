"""Python's own `float`, `repr`, `split` and `csv` are the reference for these kernels."""

import random
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from markovx.io.words import Words


@pytest.fixture(scope="module")
def floats():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=60_000) * 10.0 ** rng.integers(-6, 17, 60_000)
    any_bits = rng.integers(0x7FF << 52, size=10_000).view(float)
    edges = np.concatenate([2.0 ** np.arange(-1074, 1023), 10.0 ** np.arange(-120, 120)])
    near = [np.nextafter(edges, to) for to in (0, np.inf)]
    short = [*map(spread[:3000].round, range(8)), rng.integers(2**53, size=5000) / 16]
    return np.concatenate([spread, any_bits, edges, *near, *short, [0, -0.0]])


def test_floats_are_spelled_as_repr_spells_them(floats):
    assert list(Words.spelling(floats)) == list(map(repr, floats.tolist()))


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:+.6E}", "{:.25g}"])
def test_numbers_are_rounded_as_float_rounds_them(floats, form):
    texts = list(map(form.format, floats.tolist()))
    assert Words.of(texts).numbers().tobytes() == np.array(list(map(float, texts))).tobytes()


def test_numbers_at_and_beside_a_tie(floats):
    with localcontext(prec=60):
        ties = [(Decimal(x) + Decimal(np.nextafter(x, 0))) / 2 for x in floats[:20_000]]
    texts = [f"{tie:.18e}" for tie in ties] + [str(2**53 + k) for k in range(9)] + [str(2**64)]
    assert_array_equal(Words.of(texts).numbers(), list(map(float, texts)))


def test_only_plain_decimals_are_numbers():
    others = ["", "-", ".", "e5", "1e", "1e+", "1e-x", "1.2.3", "1 ", "inf", "1e999", "1e-999"]
    assert np.isnan(Words.of(others).numbers()).all()
    plain = ["1.", ".5", "-0e999", "007", "0." + "0" * 2000 + "1e2001"]
    assert Words.of(plain).numbers().tolist() == [1, 0.5, 0, 7, 1]


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
def test_splitting_numbering_and_joining(size):
    text = "".join(random.Random(size).choices("abé  \t\n\xa0", k=size))
    words, counts = Words.between_spaces(text)
    lines = [line.split() for line in text.split("\n")]
    assert (list(words), counts.tolist()) == (text.split(), list(map(len, lines)))
    distinct, codes = words.distinct()
    assert list(distinct) == list(dict.fromkeys(text.split()))
    assert list(distinct[codes]) == text.split()
    for gap in ("", " "):
        assert list(words.in_lines(counts, gap.encode())) == list(map(gap.join, lines))
