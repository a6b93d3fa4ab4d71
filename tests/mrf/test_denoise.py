import numpy as np
import pytest
from lattices import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

import markovx as mx
from markovx.mrf.noise import change_rate, standard_deviation
from markovx.mrf.variation import minimize_variation
from markovx.reference.potts import lattice_edges


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def corrupt(rng, clean, rate):
    count = clean.max() + 1
    return (clean + (rng.random(clean.shape) < rate) * rng.integers(1, count, clean.shape)) % count


def test_the_horse(data):
    horse = np.load(data / "mrf" / "horse_noisy.npz")
    restored = mx.denoise(horse["noisy"])
    assert restored.dtype == horse["noisy"].dtype
    assert (restored != horse["clean"]).mean() < 0.003


@pytest.mark.parametrize(
    ("shape", "count"), [((3000,), 2), ((90, 110), 2), ((90, 110), 5), ((20, 22, 24), 3)]
)
@pytest.mark.parametrize("rate", [0.03, 0.15])
def test_labels_keep_their_names(rng, shape, count, rate):
    clean, names = blobs(rng, shape, count, size=12), np.array([-7, 3, 40, 41, 900])
    noisy = corrupt(rng, clean, rate)
    assert change_rate(noisy) == pytest.approx(rate, rel=0.3)
    assert (mx.denoise(names[noisy]) != names[clean]).mean() < rate / 4


def test_thin_lines_survive_light_noise(rng):
    clean = np.zeros((100, 100), dtype=int)
    clean[::10] = 1
    assert (mx.denoise(corrupt(rng, clean, 0.01)) != clean).mean() < 0.003


@pytest.mark.parametrize(
    "image", [[[5]], [0.5, 2], np.ones((4, 4)), np.eye(9, dtype=bool).cumsum(0), np.arange(400.0)]
)
def test_a_clean_image_is_left_alone(image):
    assert_array_equal(mx.denoise(image), image)


@pytest.mark.parametrize("shape", [(30,), (6, 7), (3, 3, 4)])
def test_total_variation_against_its_dual(rng, shape):
    image, edges = rng.normal(size=shape), lattice_edges(shape, [False] * len(shape), 1)
    sites = np.eye(image.size)
    differences = np.transpose([sites[i] - sites[j] for i, j, _ in edges])
    flows = lsq_linear(differences, image.ravel(), (-0.3, 0.3), tol=1e-13).x
    expected = image.ravel() - differences @ flows
    assert_allclose(minimize_variation(image, 0.3)[0].ravel(), expected, atol=0.3 / 128)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1, 1e9)])
def test_shading_and_edges(rng, scale, offset):
    clean = 3 * blobs(rng, (70, 80), 2) + np.linspace(0, 4, 80)
    noisy = rng.normal(clean, 0.5) * scale + offset
    assert standard_deviation(noisy) == pytest.approx(0.5 * scale, rel=0.2)
    assert np.std((mx.denoise(noisy) - offset) / scale - clean) < 0.25


@pytest.mark.parametrize("palette", [[40, 120, 200], [[200, 40, 40], [40, 200, 40], [90, 90, 90]]])
def test_segmenting_greys_and_colours(rng, palette):
    clean = np.array(palette)[blobs(rng, (60, 70), 3)]
    segmented = mx.denoise(rng.normal(clean, 25).clip(0, 255).astype(np.uint8), labels=3)
    assert segmented.dtype == np.uint8
    assert (abs(segmented - clean) > 4).mean() < 0.02


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ([[0, np.nan]], {}, r"image\[0, 1\] is nan"),
        (np.float16([np.inf]), {}, r"image\[0\] is inf"),
        (np.zeros((0, 3)), {}, "at least one pixel"),
        (np.zeros((2, 2, 2, 2)), {}, "one to three axes"),
        ("horse.png", {}, "real numbers"),
        ([0, 1], {"labels": 1}, "labels is 1"),
        ([0, 1], {"noise": 0.5}, "below 0.5"),
        ([0, 1], {"noise": np.nan}, "noise is nan"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(ValueError, match=message):
        mx.denoise(image, **options)


def test_a_blank_background_does_not_hide_the_noise():
    clean = np.pad(np.full((40, 40), 100.0), 25)
    noisy = np.where(clean, np.random.default_rng(0).normal(clean, 15), 0)
    assert (mx.denoise(noisy) - clean).std() < (noisy - clean).std() / 2


def test_a_clean_drawing_with_soft_edges_is_left_alone():
    radii = np.hypot(*np.indices((80, 80)) - 39.7)
    rings = np.clip(1.5 - abs(radii % 9 - 4), 0, 1)
    assert abs(mx.denoise(rings) - rings).max() < 0.01


@pytest.mark.parametrize("image", [np.eye(20), np.random.default_rng(0).normal(size=(20, 20))])
def test_next_to_no_noise_changes_nothing(image):
    assert abs(mx.denoise(image, noise=1e-320) - image).max() < 1e-12
