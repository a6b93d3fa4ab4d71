"""A text file, gzipped or not, as blocks of bounded size that know their line numbers."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError

FilePath: TypeAlias = str | os.PathLike[str]

BLOCK_SIZE = 1 << 20


class _StandardInput(str):
    """A path that reads as itself in messages, and that no file's name can be mistaken for."""


STANDARD_INPUT = _StandardInput("standard input")

_GZIP_MAGIC = b"\x1f\x8b"
# In order of preference: other text is almost never valid UTF-8 by accident.
_CODECS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "cp1252": "cp1252"}


class Block(NamedTuple):
    """Some text, and the number of the line on which it starts."""

    line: int
    text: str

    def line_at(self, offset: int) -> int:
        """Give the number of the line that holds ``text[offset]``."""
        return self.line + self.text.count("\n", 0, offset)


def read_blocks(path: FilePath) -> Iterator[Block]:
    """Read whole lines, each ended by a line feed. Only a line longer than a block is cut."""
    line, rest = 1, ""
    try:
        for chunk in _read_text(path):
            text = rest + chunk
            if "\0" in chunk:
                raise _not_text(path, Block(line, text).line_at(text.index("\0")))
            end = text.rfind("\n") + 1 or (len(text) if len(text) >= BLOCK_SIZE else 0)
            text, rest = text[:end], text[end:]
            if text:
                yield Block(line, text)
                line += count_lines(text.encode())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(
            f"{path}, line {line} or later: the gzip data is cut short or damaged ({error}); "
            "copy or download the file again"
        ) from None
    except UnicodeDecodeError as error:
        raise _not_text(path, line + error.object.count(b"\n", 0, error.start)) from None


def read_joined(path: FilePath) -> Iterator[Block]:
    """Do as `read_blocks`, without the byte order marks of files that were joined end to end."""
    return (Block(line, text.replace("\ufeff", "")) for line, text in read_blocks(path))


def count_lines(content: bytes) -> int:
    """Count line feeds, several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def locate_line(path: FilePath, line: int, ends: NDArray[np.intp], position: int) -> str:
    """Name the line of a value, given how many there are up to the end of each from `line` on."""
    return f"{path}, line {line + ends.searchsorted(position, side='right')}"


def _read_text(path: FilePath) -> Iterator[str]:
    is_file = path is not STANDARD_INPUT
    with open(path if is_file else 0, "rb", closefd=is_file) as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
        chunk = stream.read(BLOCK_SIZE)
        characters = codecs.getincrementaldecoder(_encoding(chunk, path))()
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        while len(chunk) == BLOCK_SIZE:
            yield decoder.decode(chunk)
            chunk = stream.read(BLOCK_SIZE)
        yield decoder.decode(chunk, final=True).removesuffix("\n") + "\n"


def _encoding(start: bytes, path: FilePath) -> str:
    from charset_normalizer import from_bytes

    if len(start) == BLOCK_SIZE:
        # An even number of bytes, the last of them ASCII, cuts no character in two.
        start = start[: next((n for n in range(len(start) & ~1, 0, -2) if start[n - 1] < 128), 0)]
    # Data is not prose, so no amount of disorder rules an encoding out.
    matches = from_bytes(start, cp_isolation=list(_CODECS), threshold=float("inf"))
    if not matches:
        raise _not_text(path, 1)
    return _CODECS[min((match.encoding for match in matches), key=list(_CODECS).index)]


def _not_text(path: FilePath, line: int) -> FormatError:
    return FormatError(
        f"{path}, line {line}: found bytes that are not text; save the file as plain UTF-8 text"
    )
