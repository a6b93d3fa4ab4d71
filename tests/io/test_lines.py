import random
from unicodedata import normalize

import pytest

from markovx._core.errors import DataError, FormatError
from markovx.io.lines import line_batches
from markovx.io.values import Numbers, Symbols
from markovx.io.vocabulary import Vocabulary

DIE = Symbols(range(1, 7))


@pytest.mark.parametrize(
    ("expected", "separator", "steps"),
    [
        (DIE, "", {"1": 0, "6": 5, "?": None}),
        (DIE, " ", {"1": 0, "6": 5, "NA": None}),
        (Symbols(["sun", "rain"]), ", ", {"sun": 0, "RAIN": 1, "NaN": None}),
        (Symbols(["very hot", "cold"]), ",", {"very hot": 0, "cold": 1}),
        (Numbers(1), "\t", {"-1.25": [-1.25], "300": [300], "?": [None]}),
        (Numbers(3), " ", {"1 2.5 3": [1, 2.5, 3], "4,NA,6": [4, None, 6]}),
    ],
)
def test_lines_survive_any_cut(write, records, block_size, expected, separator, steps):
    rng = random.Random(0)
    lines = [rng.choices(list(steps), k=rng.choice([0, 1, 2, 30, 200])) for _ in range(60)]
    path = write("\n".join(map(separator.join, lines)))
    assert records(line_batches(path, expected)) == {
        number: [steps[word] for word in line] for number, line in enumerate(lines, 1) if line
    }


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_letter_and_its_accents_are_one_character(write, records, block_size, form):
    letters = random.Random(0).choices("eéệ한", k=500)
    path, found = write(normalize(form, "".join(letters))), Vocabulary()
    assert records(line_batches(path, Symbols("eéệ한"))) == {1: list(map("eéệ한".index, letters))}
    codes = records(line_batches(path, found))[1]
    assert [found.found()[code] for code in codes] == letters


@pytest.mark.parametrize("symbols", ["e\N{COMBINING ACUTE ACCENT}", "é\N{DEVANAGARI LETTER QA}"])
def test_symbols_that_composing_would_change_are_read_as_written(write, records, symbols):
    assert records(line_batches(write(symbols), Symbols(symbols))) == {1: [0, 1]}


def test_empty_places_survive_any_cut(write, records, block_size):
    words = ["1", *random.Random(0).choices(["1", "2", ""], k=2000), "2"]
    found = records(line_batches(write(",".join(words) + ",,"), DIE))
    assert found == {1: [int(word) - 1 if word else None for word in words]}


@pytest.mark.parametrize(
    ("symbols", "content", "expected"),
    [
        ("123", "12 \n3 1\n2;3", {1: [0, 1], 2: [2, 0], 3: [1, 2]}),
        ("123", "12\nNA\n", {1: [0, 1], 2: [None]}),
        ("123", "\ufeff12\n\ufeff3\n", {1: [0, 1], 2: [2]}),
        ("NA", "NA\nN NA A", {1: [0, 1], 2: [0, None, 1]}),
        ("ab ,", "a b,", {1: [0, 2, 1, 3]}),
        (["well", ",", "?"], "well , well ?", {1: [0, 1, 0, 2]}),
    ],
)
def test_symbols_come_before_separators_and_missing_marks(
    write, records, symbols, content, expected
):
    assert records(line_batches(write(content), Symbols(symbols))) == expected


@pytest.mark.parametrize(
    ("expected", "content", "error", "message"),
    [
        (DIE, " \n\n", FormatError, "line 1: the file holds no sequences"),
        (DIE, "123\n" * 50 + "\n172\n", DataError, "line 52: '7'"),
        (DIE, "1 2\n" + "1 " * 200 + "12\n", DataError, "line 2: '12'"),
        (Numbers(1), "1 2\n3 x\n", DataError, "line 2: 'x' is not a number"),
        (Numbers(1), "1 2\n1,5 2,5\n", FormatError, "line 2: the commas in"),
        (Numbers(2), "1 2\n" + "1 " * 201, FormatError, "line 2: .* 1 of its 2 numbers"),
    ],
)
def test_errors_name_the_file_and_line(write, block_size, expected, content, error, message):
    with pytest.raises(error, match="data, " + message):
        list(line_batches(write(content), expected))


def test_an_endless_word_is_refused(write):
    with pytest.raises(FormatError, match="line 1: found no separate values"):
        list(line_batches(write("1" * 2_000_000), Numbers(1)))


def test_words_that_come_late_do_not_mix_with_characters(write, records, monkeypatch):
    monkeypatch.setattr("markovx.io.text.BLOCK_SIZE", 64)
    assert records(line_batches(write("a\n" * 99 + "a bc\n"), Vocabulary()))[100] == [0, 1]
    with pytest.raises(FormatError, match="earlier lines were read as characters"):
        list(line_batches(write("home\n" * 99 + "home cart\n"), Vocabulary()))
