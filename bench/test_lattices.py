"""Ising and Potts lattices, beside dwave-samplers, PyMaxflow, and loops in Numba and numpy."""

from random import Random
from time import perf_counter

import numpy as np
import pytest
from lattices import as_edges, blobs
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.reference import cuts, potts
from peers import lattices as peers

pytestmark = pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")


def time_reference_sweep(row, sweep, model):
    edges, field = as_edges(model)
    x, rng = [0] * model.n_sites, Random(0)
    row.reference(lambda: sweep(edges, field, model.beta, x, rng), units=model.n_sites)


def noisy_regions(side, labels, seed=0):
    """Return the log-likelihood of each label, for regions seen through Gaussian noise."""
    rng = np.random.default_rng(seed)
    image = blobs(rng, (side, side), labels, size=10) + rng.normal(0, 0.8, (side, side))
    return -((image[..., np.newaxis] - np.arange(labels)) ** 2) / (2 * 0.8**2)


@pytest.mark.parametrize(
    ("kind", "side", "target"),
    [("Ising", 256, 80), ("Ising", 1024, 80), ("Ising", 255, 80), ("±J spin glass", 256, 50)],
)
def test_sweeps(row, kind, side, target):
    """{kind} sweeps, with energy and magnetization."""
    shape, sweeps = (side, side), 2**28 // side**2
    couplings, beta = 1.0, 0.43
    if kind != "Ising":
        couplings, beta = np.random.default_rng(0).choice([-1.0, 1.0], (2, *shape)), 0.7

    def call():
        return mx.Ising(shape, beta, True, coupling=couplings).sample(sweeps, rng=0)

    run = row.ours(call, units=sweeps * side**2, unit="spin")
    peer = peers.dwave_sweeps(np.broadcast_to(couplings, (2, *shape)), beta, run.state)
    few = max(sweeps // 32, 16)
    energies, seconds = zip(*[peer(1 + few) for _ in range(2)], strict=True)
    setting_up = peer(1)[1]  # which is left out of its time, but not of ours
    row.record_peer("dwave-samplers", min(seconds) - setting_up, units=few * side**2)
    assert energies[0] == pytest.approx(run.energy[sweeps // 2 :].mean(), abs=0.03)
    time_reference_sweep(row, potts.gibbs_sweep, mx.Ising((24, 24), beta, True))
    row.expect_speedup(target)


@pytest.mark.parametrize("side", [256, 401])
def test_potts_sweeps(row, side):
    """Potts sweeps, 8 labels, a field at each site."""
    field, sweeps = np.random.default_rng(0).normal(size=(side, side, 8)), 300

    def model(field=field):
        return mx.Potts(field.shape[:2], 8, 1, False, field=field)

    run = row.ours(lambda: model().sample(sweeps, rng=0), units=sweeps * side**2, unit="site")
    state = row.peer("Numba", peers.numba_potts(field, 1.0, sweeps))
    assert model().energy(state) / side**2 == pytest.approx(run.energy[100:].mean(), abs=0.02)
    time_reference_sweep(row, potts.gibbs_sweep, model(field[:24, :24]))
    row.expect_speedup(2)


@pytest.mark.parametrize("method", ["wolff", "swendsen-wang"])
def test_cluster_sweeps(row, method):
    """Cluster sweeps at the critical point, 256²."""
    model = mx.examples.critical_ising(256)
    run = row.ours(lambda: model.sample(100, method=method, rng=0), units=6553600, unit="spin")
    assert run.energy[50:].mean() == pytest.approx(-np.sqrt(2), abs=0.03)
    time_reference_sweep(row, potts.swendsen_wang_sweep, mx.examples.critical_ising(24))


def test_belief_propagation(row):
    """Belief propagation, 256², 8 labels."""
    field, iterations = np.random.default_rng(0).normal(size=(256, 256, 8)), 100

    def call(field=field):
        model = mx.Potts(field.shape[:2], 8, 0.7, False, field=field)
        return model.marginals(method="bp", damping=0.5, tolerance=0, max_iter=iterations)

    ours = row.ours(call, units=iterations * 4 * 256 * 255, unit="message")
    assert ours.iterations == iterations
    theirs = row.peer("numpy", peers.numpy_beliefs(field, 0.7, 0.5, iterations))
    assert_allclose(ours.probabilities, theirs, atol=1e-6)
    small = as_edges(mx.Potts((8, 8), 8, 0.7, False, field=field[:8, :8]))
    row.reference(lambda: potts.beliefs(*small, 0.7, 2), units=2 * 4 * 8 * 7)
    row.expect_speedup(6)


def test_sampled_marginals(row):
    """Default marginals, 100², 8 labels: 10,000 sweeps."""
    model = mx.Potts((100, 100), 8, 0.7, False, field=noisy_regions(100, 8))
    found = row.ours(lambda: model.marginals(rng=0))
    assert (found.method, found.converged) == ("gibbs", True)


@pytest.mark.parametrize("noise", ["flips", "gaussian"])
def test_graph_cut(row, noise):
    """Binary graph cut, 512²."""
    rng = np.random.default_rng(0)
    spins = 2 * blobs(rng, (512, 512), 2, size=10) - 1
    if noise == "flips":
        field = np.log(9) / 2 * np.where(rng.random(spins.shape) < 0.1, -spins, spins)
    else:
        field = rng.normal(spins, 1.5) / 1.5**2

    def model(field=field):
        return mx.Ising(field.shape, 1, False, coupling=0.75, field=field)

    best = row.ours(lambda: model().map(), units=field.size, unit="site")
    theirs = row.peer("PyMaxflow", peers.pymaxflow_cut(field, 0.75))
    assert best.energy == pytest.approx(model().energy(theirs), rel=1e-11)
    small = as_edges(model(field[:12, :12]))
    row.reference(lambda: cuts.expand(*small, [0] * 144, 1), units=144)
    row.expect_speedup(2)


@pytest.mark.parametrize("seeds", ["scattered", "strokes"])
def test_seeded_cut(row, seeds):
    """Extra: binary graph cut from seeds, 512²."""
    rng, shape = np.random.default_rng(0), (512, 512)
    if seeds == "scattered":
        spins, is_seed = 2 * blobs(rng, shape, 2, size=10) - 1, rng.random(shape) < 0.002
    else:
        radii = np.hypot(*np.indices(shape) - 250)
        spins, is_seed = np.where(radii < 140, 1, -1), (radii < 30) | (radii > 240)
    image, field = rng.normal(spins, 0.5), 100.0 * spins * is_seed
    bonds = np.exp([-((np.roll(image, -1, axis) - image) ** 2) for axis in range(2)])

    def model():
        return mx.Ising(shape, 1, False, coupling=bonds, field=field)

    best = row.ours(lambda: model().map(), units=field.size, unit="site")
    theirs = row.peer("PyMaxflow", peers.pymaxflow_cut(field, bonds))
    assert best.energy == pytest.approx(model().energy(theirs), rel=1e-11)
    row.expect_speedup(2)


def test_alpha_expansion(row):
    """Alpha-expansion, 512², 8 labels."""
    field = noisy_regions(512, 8)

    def model(field=field):
        return mx.Potts(field.shape[:2], 8, 1, False, field=field)

    best = row.ours(lambda: model().map(), units=512**2, unit="site")
    start, theirs = perf_counter(), peers.pymaxflow_expansion(field, 1.0)()
    row.record_peer("PyMaxflow", perf_counter() - start)
    assert best.energy == pytest.approx(model().energy(theirs), rel=1e-4)
    small = as_edges(model(field[:8, :8]))
    row.reference(lambda: cuts.alpha_expansion(*small), units=64)
    row.expect_speedup(2)


@pytest.mark.parametrize(("side", "chains", "sweeps"), [(256, 64, 500), (8192, 1, 100)])
def test_two_threads(row, side, chains, sweeps):
    """Ising sweeps in threads: {chains} x {side:,}²."""
    model = mx.examples.critical_ising(side)

    def call():
        return model.sample(sweeps, chains=chains, rng=0)

    one = row.ours(call, units=sweeps * chains * side**2, unit="spin")
    assert_array_equal(one.energy, row.expect_two_threads(call).energy)
