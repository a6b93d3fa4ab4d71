"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import errno
import gzip
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from markovx.io.text import FilePath

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_unfinished: set[Path] = set()


@contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without an error.

    A name that ends in ``.gz`` is compressed. A file that is replaced keeps its permissions, and
    a symbolic link is written through. A pipe, a device or an open descriptor, such as
    ``/dev/stdout``, cannot be replaced, so is written to.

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
    is_special = path.exists() and (not path.is_file() or _leads_to_descriptor(path))
    with naming_full_disk(path), open(path, "ab") if is_special else _replacing(path) as file:
        if path.suffix.lower() == ".gz":
            # With no name or time in the header, the same content gives the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield file


@contextmanager
def naming_full_disk(path: FilePath) -> Iterator[None]:
    """Say where there was no room, which an error from a write does not."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename is None:
            error.filename = str(path)
        raise


def discard_unfinished() -> None:
    """Remove the files that are being written, for a process that must end without unwinding."""
    for temporary in list(_unfinished):
        with suppress(OSError):
            temporary.unlink()


def _leads_to_descriptor(path: Path) -> bool:
    """Tell whether a name, or a link on the way from it, is in the descriptors' file system."""
    with suppress(FileNotFoundError):
        if path.parent.stat().st_dev == os.stat("/dev/fd").st_dev:
            return True
    return path.is_symlink() and _leads_to_descriptor(path.parent / path.readlink())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    temporary = target.with_name(f".markovx-{os.urandom(8).hex()}.tmp")
    _unfinished.add(temporary)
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
        _unfinished.discard(temporary)
