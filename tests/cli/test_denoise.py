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
