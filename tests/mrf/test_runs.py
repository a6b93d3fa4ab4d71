import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lattices import METHODS, as_edges, random_graph
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.reference import potts as reference

SHAPES = [(2,), (1031,), (3, 3), (5, 1, 9), (17, 33), (2, 1200), (130, 113), (4, 6, 8), (9, 7, 33)]
FIELDS = ["state", "energy", "magnetization", "betas", "snapshots", "frequencies"]


def models(shape, periodic, rng):
    bonds = len(shape), *shape
    return [
        mx.Ising(shape, 0.3, periodic),
        mx.Ising(shape, 0.3, periodic, coupling=-0.7, field=0.2),
        mx.Ising(shape, 0.3, periodic, coupling=rng.choice([-2, 2], bonds)),
        mx.Ising(shape, 0.3, periodic, coupling=rng.normal(size=bonds), field=rng.random(shape)),
        mx.Potts(shape, 2, 0.3, periodic, field=[0.3, 1]),
        mx.Potts(shape, 9, 0.3, periodic, field=rng.normal(size=(*shape, 9))),
    ]


def assert_same(ours, theirs):
    for name in FIELDS:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


def assert_describes_its_snapshots(run):
    model, states = run.model, run.snapshots.reshape(len(run.energy), -1)
    assert_allclose(run.energy, model.energy(run.snapshots) / model.n_sites, atol=1e-12)
    assert_array_equal(run.state, run.snapshots[-1])
    indicators = states[..., np.newaxis] == model.values
    q, commonest = len(model.values), indicators.mean(axis=1).max(axis=1)
    order = states.mean(axis=1) if isinstance(model, mx.Ising) else (q * commonest - 1) / (q - 1)
    assert_allclose(run.magnetization, order, atol=1e-12)
    assert_allclose(run.frequencies.reshape(-1, q), indicators.mean(axis=0))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("markovx.mrf.bit_sampler._PART_LINES", 2)
    monkeypatch.setattr("markovx.mrf.bit_sampler._PIECE_SPINS", 40)
    monkeypatch.setattr("markovx.mrf.lane_sampler._PART_SITES", 256)
    monkeypatch.setattr("markovx.mrf.sampling._HISTORY_BYTES", 1 << 13)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_series_describe_the_states(isa, shape, periodic):
    for model in models(shape, periodic, np.random.default_rng(0)):
        run = model.sample(3, start="random", snapshot_every=1, frequencies=True, rng=1)
        assert_describes_its_snapshots(run)


@given(st.lists(st.tuples(st.integers(1, 7), st.booleans()), min_size=1, max_size=3), st.data())
def test_any_small_lattice(axes, data):
    shape, periodic = zip(*axes, strict=True)
    model = data.draw(st.sampled_from(models(shape, periodic, np.random.default_rng(0))))
    method = data.draw(st.sampled_from(METHODS))
    run = model.sample(4, method=method, snapshot_every=1, frequencies=True, rng=0)
    assert_describes_its_snapshots(run)
    edges, field = as_edges(model)
    offset = sum(weight for *_, weight in edges) / 2 if isinstance(model, mx.Ising) else 0
    labels = np.searchsorted(model.values, run.state.ravel())
    assert model.energy(run.state) == pytest.approx(offset - reference.score(edges, field, labels))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", [2, 17, 256])
def test_a_graph_with_a_hub_and_a_loner(isa, method, labels):
    couplings = random_graph(np.random.default_rng(0), 70, 0.1).toarray()
    couplings[3, 4:] = couplings[4:, 3] = 0.3
    couplings[9] = couplings[:, 9] = 0
    model = mx.Potts.on_graph(couplings, labels, 0.5, field=np.linspace(0, 1, labels))
    run = model.sample(5, method=method, snapshot_every=1, frequencies=True, rng=0)
    assert_describes_its_snapshots(run)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("chains", [None, 3])
def test_threads_change_nothing(small_parts, method, chains):
    for model in models((67, 90), True, np.random.default_rng(0))[2:]:
        runs = []
        for threads in (1, 2, 5):
            with mx.options(threads=threads):
                options = {"snapshot_every": 1, "frequencies": True, "method": method}
                runs.append(model.sample(4, chains=chains, rng=7, **options))
        assert_same(runs[0], runs[1])
        assert_same(runs[0], runs[2])
        if chains is None:
            assert_describes_its_snapshots(runs[2])
        else:
            assert not np.array_equal(runs[0].state[0], runs[0].state[1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("chains", [None, 2])
def test_an_extended_run_is_the_longer_run(small_parts, method, chains):
    options = {"burn_in": 3, "snapshot_every": 4, "frequencies": True, "chains": chains, "rng": 2}
    for model in models((9, 6), False, np.random.default_rng(0)):
        short = pickle.loads(pickle.dumps(model.sample(3, method=method, **options)))
        before = short.state.copy()
        assert_same(short.extend(7).extend(40), model.sample(50, method=method, **options))
        assert_array_equal(short.state, before)


@pytest.mark.parametrize("method", METHODS)
def test_a_start_is_used_and_left_alone(method):
    start = np.ones((2, 6, 6), dtype=np.uint8) * np.uint8([1, 2])[:, None, None]
    start.flags.writeable = False
    frozen = mx.Potts((6, 6), 3, 50, True, field=[0, 1, 2])
    assert (frozen.sample(2, start=start[1], method=method, rng=0).state == 2).all()
    assert_array_equal(frozen.sample(2, start=start, chains=2, rng=0).state, start)


@pytest.mark.parametrize("shape", [(37, 21), (5, 6, 7)])
@pytest.mark.parametrize(("labels", "coupling"), [(2, 2), (3, -1.5), (8, 1), (9, 1), (33, 0.7)])
def test_counting_neighbours_draws_what_adding_bonds_does(isa, shape, labels, coupling):
    field = np.random.default_rng(0).normal(0, 2, (*shape, labels))
    for each in (field, field.reshape(-1, labels)[0]):
        model = mx.Potts(shape, labels, 0.9, False, coupling=coupling, field=each)
        # A run dwells on its last beta, so the second has no weights ready for the others.
        runs = [model.sample(20, schedule=[0.9] * 19 + [last], rng=0) for last in (0.9, 0.1)]
        assert_array_equal(runs[0].energy[:-1], runs[1].energy[:-1])


def test_a_cold_lattice_has_no_domain_walls():
    for coupling in (1, -1):
        run = mx.Ising((64, 64), 5, True, coupling=coupling).sample(5, chains=32, rng=0)
        assert (run.energy == -2).all()
        assert set(run.state[:, 0, 0]) == {-1, 1}


@pytest.mark.parametrize("by_site", [False, True])
def test_mixed_signs_without_frustration_start_without_domain_walls(by_site):
    spins = np.random.default_rng(0).choice([-1, 1], (80, 80))
    coupling = [spins * np.roll(spins, -1, axis) for axis in range(2)] if by_site else (1, -1)
    run = mx.Ising((80, 80), 2.5, True, coupling=coupling).sample(5, chains=4, rng=0)
    assert (run.energy < -1.999).all()


@pytest.mark.parametrize("schedule", ["linear", "geometric", np.linspace(0.1, 3, 3000)])
def test_annealing_beats_a_quench(schedule):
    couplings = np.random.default_rng(0).choice([-1, 1], (2, 48, 48))
    glass = mx.Ising((48, 48), 3, True, coupling=couplings)
    annealed = glass.sample(3000, schedule=schedule, rng=0)
    assert annealed.betas[0] <= 0.1
    assert annealed.betas[-1] == 3
    assert annealed.energy[-1] < glass.sample(3000, start="random", rng=0).energy[-1]
    with pytest.raises(mx.DataError, match="extend"):
        annealed.summary()


def test_wolff_counts_clusters_at_equilibrium_and_not_at_the_start():
    run = mx.Ising((128, 128), 1, True).sample(5, method="wolff", start="random", rng=0)
    assert run._plan.n_clusters == 1


@pytest.mark.parametrize("shape", [(301, 255), (41, 42, 43), (1, 70_001)])
def test_a_large_lattice_finds_energies_without_listing_its_bonds(shape):
    coupling = np.random.default_rng(0).choice([-0.5, 0.5], (len(shape), *shape))
    model = mx.Ising(shape, 0.4, True, coupling=coupling, field=0.25)
    states = model.sample(2, chains=2, start="random", rng=0).state
    by_site = mx.Ising(shape, 0.4, True, coupling=coupling, field=np.full(shape, 0.25))
    assert_array_equal(model.energy(states), by_site.energy(states))
    assert "graph" not in vars(model._energy)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.memory
def test_67_million_spins_need_under_150_mb():
    code = """
import markovx as mx
run = mx.Ising((8192, 8192), 0.44, True).sample(2, rng=0)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) * 1024 < 150e6
