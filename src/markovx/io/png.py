"""PNG images as arrays, through Pillow."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from markovx._core.errors import FormatError
from markovx.io.text import FilePath

_KEPT = ("dpi", "exif", "icc_profile")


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
        try:
            image = Image.open(file, formats=["PNG"])
            layouts = [str(tile[3]) for tile in image.tile]
            image.load()
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise FormatError(f"{path}: {error} Cut it into tiles.") from None
        except UnidentifiedImageError:
            raise FormatError(f"{path} is not a PNG image; convert it to one") from None
        except (OSError, SyntaxError, ValueError) as error:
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
