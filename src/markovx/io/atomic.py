"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import gzip
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from markovx.io.text import FilePath


@contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without an error.

    A name that ends in ``.gz`` is compressed. A file that is replaced keeps its permissions, and
    a symbolic link is written through. A pipe or a device cannot be replaced, so is written to.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with write_atomically(Path(folder, "states.txt")) as file:
    ...         _ = file.write(b"fair")
    ...     Path(folder, "states.txt").read_text()
    'fair'
    """
    path = Path(path)
    with open(path, "wb") if path.exists() and not path.is_file() else _replacing(path) as file:
        if path.suffix.lower() == ".gz":
            # With no name or time in the header, the same content gives the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield file


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    temporary = target.with_name(f".markovx-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()
