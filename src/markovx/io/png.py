"""PNG images as arrays, through Pillow."""

from __future__ import annotations

import struct
import warnings
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from markovx._core.errors import FormatError
from markovx.io.text import FilePath

_KEPT = ("dpi", "exif", "icc_profile")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
# An interlaced image's passes: the first column and row of each, and its steps across and down.
_PASSES = [
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
]


@dataclass(frozen=True, eq=False)
class Picture:
    """An image's greys, or its colours along a last axis, and what else its file held.

    A `palette` has a row for each colour, with the channels of `pixels`.
    """

    pixels: NDArray[Any]
    info: dict[str, Any]
    alpha: NDArray[Any] | None = None
    palette: NDArray[Any] | None = None


def read_png(path: FilePath) -> Picture:
    """Read a PNG file. A palette is looked up, and other transparency is kept apart."""
    image = _load(path)
    info = {key: image.info[key] for key in _KEPT if key in image.info}
    if image.mode in ("1", "I;16"):  # which have no alpha channel, only a transparent value
        info |= {key: value for key, value in image.info.items() if key == "transparency"}
        return Picture(np.asarray(image), info)
    if image.mode == "P":
        image.apply_transparency()
        mode = "RGBA" if image.has_transparency_data else "RGB"
        palette = np.array(image.getpalette(mode), dtype=np.uint8).reshape(-1, len(mode))
        indices = np.asarray(image)
        if indices.max() >= len(palette):
            raise FormatError(f"{path} is damaged (its palette lacks a colour); save it again")
        return Picture(palette[indices], info, palette=palette)
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    return Picture(np.asarray(image.convert(image.mode.removesuffix("A"))), info, alpha)


def _load(path: FilePath) -> Image.Image:
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        warnings.simplefilter("error", UserWarning)
        try:
            image = Image.open(file, formats=["PNG"])
            layouts = [str(tile[3]) for tile in image.tile]
            file.seek(0)
            _require_every_pixel(file.read())
            image.load()
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise FormatError(f"{path}: {error} Cut it into tiles.") from None
        except UnidentifiedImageError:
            raise FormatError(f"{path} is not a PNG image; convert it to one") from None
        except (OSError, SyntaxError, ValueError, UserWarning, struct.error, zlib.error) as error:
            raise FormatError(f"{path} is damaged ({error}); save it again") from None
    if image.mode == "P" and image.palette is None:
        raise FormatError(f"{path} is damaged (it has no palette); save it again")
    if getattr(image, "is_animated", False):
        raise FormatError(f"{path} is an animation; save each frame as a file of its own")
    if image.mode.startswith("RGB") and any(";16" in layout for layout in layouts):
        raise FormatError(
            f"{path} has 16-bit colour or alpha, of which Pillow reads only 8 bits; save it with "
            "8 bits, or each channel as a 16-bit grey image"
        )
    return image


def _require_every_pixel(content: bytes) -> None:
    """Count the image's bytes: Pillow takes for black whatever the compressed stream lacks."""
    chunks: dict[bytes, list[bytes]] = {b"IHDR": [], b"IDAT": []}
    at, kind = 8, b""
    while kind != b"IEND" and at + 8 <= len(content):
        size, kind = struct.unpack_from(">I4s", content, at)
        chunks.get(kind, []).append(content[at + 8 : at + 8 + size])
        at += size + 12
    width, height, depth, colour, interlaced = struct.unpack(">IIBB2x?", b"".join(chunks[b"IHDR"]))
    needed = 0
    for left, top, across, down in _PASSES if interlaced else [(0, 0, 1, 1)]:
        if bits := len(range(left, width, across)) * depth * _CHANNELS[colour]:
            needed += len(range(top, height, down)) * (1 + (bits + 7) // 8)
    found = len(zlib.decompressobj().decompress(b"".join(chunks[b"IDAT"]), needed + 1))
    if found < needed:
        raise ValueError(
            f"{width:,} x {height:,} pixels need {needed:,} bytes, and it has {found:,}"
        )


def write_png(picture: Picture, file: BinaryIO) -> None:
    """Write a picture to an open file."""
    pixels = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    image = Image.fromarray(pixels)
    if picture.palette is not None:
        # In a label image the indices are the classes, so they are kept while the colours allow.
        known, codes = _codes(picture.palette), _codes(pixels)
        if np.isin(codes, known).all():
            order, mode = np.argsort(known, kind="stable"), image.mode
            image = Image.fromarray(order[np.searchsorted(known[order], codes)].astype(np.uint8))
            image.putpalette(picture.palette.tobytes(), mode)
    image.save(file, "PNG", **picture.info)


def _codes(colours: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(colours @ 256 ** np.arange(colours.shape[-1], dtype=np.int64))
