"""Models as numpy's ``.npz``: a zip archive of ``.npy`` arrays, and ``model.json`` to join them."""

from __future__ import annotations

import gzip
import io
import math
import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx.io.atomic import write_atomically
from markovx.io.describe import describe
from markovx.io.json_file import format_json, parse_json
from markovx.io.limits import check_expansion, check_loadable, most_bytes
from markovx.io.rebuild import rebuild
from markovx.io.text import BLOCK_SIZE, FilePath

_DOCUMENT = "model.json"
# What gzip, zipfile and numpy's header parser raise for damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


def read_npz(path: FilePath) -> Any:
    """Read a model from an archive, gzipped or not."""
    place, packed = str(path), os.path.getsize(path)
    try:
        with zipfile.ZipFile(_unpacked(path, packed)) as archive:
            members = archive.infolist()
            check_expansion(sum(member.file_size for member in members), packed, path)
            _check_members(members, path)
            arrays = {}
            for member in members:
                place = f"{path}, in {member.filename}"
                with archive.open(member) as file:
                    content = file.read(member.file_size)  # and no more, whatever it unpacks to
                if member.filename == _DOCUMENT:
                    document = parse_json(content, place)
                elif member.filename.endswith(".npy"):
                    arrays[member.filename.removesuffix(".npy")] = _read_array(content)
    except FormatError:
        raise
    except _DAMAGE as error:
        raise FormatError(
            f"{place}: the data is cut short or damaged ({error}); copy or save the file again"
        ) from None
    return rebuild(document, path, arrays)


def write_npz(value: Any, path: FilePath) -> None:
    """Write a model as an archive. The same model gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:

        def store(array: NDArray[Any], place: str) -> dict[str, str]:
            name = place.partition(".")[2]
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                npy.write_array(file, array, version=(1, 0), allow_pickle=False)
            return {"type": "array", "name": name}

        archive.writestr(zipfile.ZipInfo(_DOCUMENT), format_json(describe(value, store)))
    check_loadable(content.getbuffer(), path)
    with write_atomically(path) as file:
        file.write(content.getbuffer())


def _unpacked(path: FilePath, packed: int) -> io.BytesIO:
    if Path(path).suffix.lower() != ".gz":
        return io.BytesIO(Path(path).read_bytes())
    content = io.BytesIO()
    with gzip.open(path) as file:
        while content.tell() <= most_bytes(packed) and (chunk := file.read(BLOCK_SIZE)):
            content.write(chunk)
    check_expansion(content.tell(), packed, path)
    return content


def _check_members(members: list[zipfile.ZipInfo], path: FilePath) -> None:
    names = {member.filename for member in members}
    if _DOCUMENT not in names:
        raise FormatError(
            f"{path}: the archive has no {_DOCUMENT}, so mx.save did not write it; "
            "read plain arrays with numpy.load"
        )
    if len(names) < len(members):
        raise ValueError("two members have the same name")
    # zipfile can bound what it unpacks only for these methods.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("a member is neither stored nor deflated")


def _read_array(content: bytes) -> NDArray[Any]:
    """Read an ``.npy``, trusting its header only as far as its bytes bear it out."""
    file = io.BytesIO(content)
    if (version := npy.read_magic(file)) != (1, 0):
        raise ValueError(f"the array has version {version}, not (1, 0)")
    shape, is_fortran, dtype = npy.read_array_header_1_0(file)
    if dtype.kind not in "biuf":
        raise ValueError(f"the array holds {dtype}, not numbers")
    size = len(content) - file.tell()
    if math.prod(shape) * dtype.itemsize != size or max(shape, default=0) > most_bytes(size):
        raise ValueError(f"the array claims the shape {shape}, but has {size:,} bytes")
    values = np.frombuffer(content, dtype, offset=file.tell())
    return values.reshape(shape, order="F" if is_fortran else "C")
