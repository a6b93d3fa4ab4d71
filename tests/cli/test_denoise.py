import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import markovx as mx

CLEAN, NOISY = mx.examples.noisy_shapes(96, rng=0)


def greys(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA"))[..., 0]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_every_kind_of_png(markovx, mode):
    Image.fromarray(NOISY).convert("L").convert(mode).save("noisy.png", dpi=(300, 300))
    assert markovx("denoise", "noisy.png", "-o", "clean.png").status == 0
    assert ((greys("clean.png") > 0) != CLEAN).mean() < 0.01
    with Image.open("clean.png") as image:
        assert image.mode == mode
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_segmenting(markovx):
    noisy = np.random.default_rng(0).normal(90 + 60 * CLEAN, 20).astype(np.uint8)
    Image.fromarray(noisy).save("noisy.png")
    assert markovx("denoise", "noisy.png", "--labels", 2, "-o", "noisy.png").status == 0
    assert (abs(greys("noisy.png") - (90 + 60 * CLEAN)) > 2).mean() < 0.01


@pytest.mark.parametrize(("size", "message"), [(0, "not a PNG"), (300, "damaged")])
def test_a_broken_file_leaves_no_output(markovx, size, message):
    Image.fromarray(NOISY).save("noisy.png")
    Path("noisy.png").write_bytes(Path("noisy.png").read_bytes()[:size])
    result = markovx("denoise", "noisy.png", "-o", "clean.png")
    assert result.status == 1
    assert message in result.err
    assert not Path("clean.png").exists()


@pytest.mark.parametrize("mode", ["1", "P", "I;16"])
def test_a_transparent_value_stays_transparent(markovx, mode):
    image = Image.fromarray(NOISY).convert("L").convert(mode)
    image.save("noisy.png", transparency=0)
    assert markovx("denoise", "noisy.png", "-o", "clean.png").status == 0
    with Image.open("clean.png") as clean:
        assert (clean.mode, clean.info["transparency"]) == (mode, 0)
        assert ((np.asarray(clean) > 0) != CLEAN).mean() < 0.01


def one_pixel(depth, kind, pixel, height=1, extra=(), interlaced=False):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBB2x?", 1, height, depth, kind, interlaced)
    chunks = header, *extra, b"IDAT" + zlib.compress(b"\0" + pixel), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (one_pixel(16, 2, bytes(range(6))), "16-bit colour"),
        (one_pixel(16, 4, bytes(range(4))), "16-bit colour or alpha"),
        (one_pixel(8, 3, b"\1"), "palette"),
        (one_pixel(8, 0, b"\1", height=2), "1 x 2 pixels need 4 bytes, and it has 2"),
        (one_pixel(8, 0, b"\1", height=80_000_000), "need 160,000,000 bytes"),
        (one_pixel(8, 0, b"\1", extra=[b"acTL" + bytes(8)]), "Invalid APNG"),
    ],
    ids=["colour", "alpha", "palette", "short", "huge", "animation"],
)
def test_what_would_be_misread_is_refused(markovx, data, message):
    Path("noisy.png").write_bytes(data)
    result = markovx("denoise", "noisy.png", "-o", "clean.png")
    assert result.status == 1
    assert message in result.err


def test_an_interlaced_image_needs_each_of_its_passes(markovx):
    for n_rows, status in [(9, 0), (8, 1)]:
        rows = b"\0".join([b"\1"] * n_rows)
        Path("noisy.png").write_bytes(one_pixel(8, 0, rows, height=9, interlaced=True))
        assert markovx("denoise", "noisy.png", "-o", "clean.png").status == status


def test_an_animation_is_refused(markovx):
    first, second = (Image.fromarray(frame).convert("L") for frame in (NOISY, CLEAN))
    first.save("noisy.png", save_all=True, append_images=[second])
    assert "animation" in markovx("denoise", "noisy.png", "-o", "clean.png").err
