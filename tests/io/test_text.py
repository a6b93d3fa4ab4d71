import gzip

import pytest

from markovx._core.errors import FormatError
from markovx.io.text import read_blocks

TEXT = "".join(f"café {n},{'é' * (n % 7)}\n" for n in range(60))


def read(path):
    return "".join(block.text for block in read_blocks(path)).rstrip("\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_form_gives_the_same_text(write, block_size, encoding, newline, pack):
    assert read(write(pack(TEXT.replace("\n", newline).encode(encoding)))) == TEXT.rstrip()


def test_utf8_that_is_not_prose_is_still_utf8(write):
    content = "x,y\n1.5,2\n3.25,\N{MINUS SIGN}4"
    assert read(write(content)) == content


def test_blocks_know_their_line_numbers(write, block_size):
    for block in read_blocks(write(TEXT)):
        assert block.text.isspace() or block.text.startswith(f"café {block.line - 1},")


def test_a_small_file_is_one_block_even_without_a_last_line_feed(write):
    assert list(read_blocks(write("a\nb"))) == [(1, "a\nb\n")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TEXT.encode())[:-20], r"data, line \d+ or later: the gzip data is cut"),
        (gzip.compress(b"a")[:-8] + bytes(8), "gzip data is cut short or damaged"),
        (b"a\nb\n\0c\n", "data, line 3: found bytes that are not text"),
        (b"\x81\x8d\xff", "data, line 1: found bytes that are not text"),
    ],
)
def test_damaged_files(write, block_size, content, message):
    with pytest.raises(FormatError, match=message):
        read(write(content))


def test_an_encoding_that_shows_late_is_refused_at_its_line(write):
    with pytest.raises(FormatError, match=r"line 600001: .* UTF-8"):
        read(write(b"a\n" * 600_000 + b"caf\xe9\n"))
