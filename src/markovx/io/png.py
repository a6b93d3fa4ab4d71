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
    """An image's greys, or its colours along a last axis, and what else its file held."""

    pixels: NDArray[Any]
    alpha: NDArray[Any] | None
    info: dict[str, Any]
    palette: list[int] | None


def read_png(path: FilePath) -> Picture:
    """Read a PNG file. A palette is looked up, and transparency becomes `alpha`."""
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            image: Image.Image = Image.open(file, formats=["PNG"])
            image.load()
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise FormatError(f"{path}: {error} Cut it into tiles.") from None
        except UnidentifiedImageError:
            raise FormatError(f"{path} is not a PNG image; convert it to one") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise FormatError(f"{path} is damaged ({error}); save it again") from None
    info = {key: image.info[key] for key in _KEPT if key in image.info}
    if image.mode == "I;16":
        return Picture(np.asarray(image), None, info, None)
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    palette = image.getpalette() if alpha is None else None
    if image.mode != "1" or alpha is not None:
        image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGBA")
    pixels = np.asarray(image)
    return Picture(pixels[..., :3] if pixels.ndim == 3 else pixels, alpha, info, palette)


def write_png(picture: Picture, file: BinaryIO) -> None:
    """Write a picture to an open file."""
    pixels = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    image = Image.fromarray(pixels)
    if picture.palette is not None:
        # In a label image the indices are the classes, so they are kept while the colours allow.
        known, codes = _codes(np.reshape(picture.palette, (-1, 3))), _codes(pixels)
        if np.isin(codes, known).all():
            order = np.argsort(known, kind="stable")
            image = Image.fromarray(order[np.searchsorted(known[order], codes)].astype(np.uint8))
            image.putpalette(picture.palette)
    image.save(file, "PNG", **picture.info)


def _codes(colours: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(colours @ [1 << 16, 1 << 8, 1])
