"""How much memory a model file may claim. Saving obeys the same limits, so what is saved loads."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from markovx._core.errors import FormatError
from markovx.io.text import Block, FilePath, read_blocks

MAX_DEPTH = 64

_FREE_BYTES = 32 << 20
_MAX_EXPANSION = 100
_FREE_SIDE = 1 << 20


def most_bytes(packed: int) -> int:
    """Return how large a file of `packed` bytes may be once it is decompressed."""
    return max(_FREE_BYTES, _MAX_EXPANSION * packed)


def longest_side(n_entries: int) -> int:
    """Return how long a side of a sparse matrix may be, since each row costs memory."""
    return max(_FREE_SIDE, _MAX_EXPANSION * n_entries)


def check_expansion(unpacked: int, packed: int, path: FilePath) -> None:
    """Refuse a small file that decompresses to a huge one."""
    if unpacked > most_bytes(packed):
        raise FormatError(
            f"{path}: {packed:,} compressed bytes stand for over {most_bytes(packed):,}, which is "
            "the limit; keep a model like this uncompressed"
        )


def read_bounded(path: FilePath) -> Iterator[Block]:
    """Read a model's text, up to what its file may stand for. A pipe has no size to go by."""
    size, packed = 0, os.path.getsize(path) if os.path.isfile(path) else None
    for block in read_blocks(path):
        size += len(block.text)
        if packed is not None:
            check_expansion(size, packed, path)
        yield block


def check_loadable(content: bytes | memoryview, path: FilePath) -> None:
    """Refuse to write what `check_expansion` would refuse to read."""
    if len(content) > _FREE_BYTES and Path(path).suffix.lower() == ".gz":
        check_expansion(len(content), len(zlib.compress(content)), path)
