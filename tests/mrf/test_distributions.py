"""Every sampler against the exact distribution of whole configurations."""

import numpy as np
import pytest
import scipy.stats
from lattices import METHODS, all_states, exact_distribution, numbers_of, p_value, random_graph

import markovx as mx

SIGNIFICANCE = 1e-4
LOCAL = METHODS[:2]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def signs(*shape):
    return np.sign(normal(*shape))


# The first group runs a spin to a bit, and the second a site to a lane.
IN_BITS = {
    "torus": lambda: mx.Ising((3, 3), 0.2, True),
    "open": lambda: mx.Ising((2, 4), 0.35, False),
    "field": lambda: mx.Ising((3, 3), 0.2, True, field=0.6),
    "glass": lambda: mx.Ising((3, 3), 0.3, True, coupling=signs(2, 3, 3)),
    "open glass": lambda: mx.Ising((2, 4), 0.4, False, coupling=signs(2, 2, 4), field=-0.5),
    "cube": lambda: mx.Ising((2, 2, 2), 0.3, False, coupling=-1, field=0.4),
    "cylinder": lambda: mx.Ising((2, 2, 2), 0.15, (True, False, True)),
    "ring": lambda: mx.Ising(8, 0.5, True),
}
IN_LANES = {
    "site fields": lambda: mx.Ising((3, 3), 0.2, True, field=normal(3, 3)),
    "mixed": lambda: mx.Ising((2, 4), 0.4, False, coupling=normal(2, 2, 4), field=normal(2, 4)),
    "potts": lambda: mx.Potts((2, 3), 3, 0.4, True),
    "mixed potts": lambda: mx.Potts(
        (2, 2), 5, 0.7, False, coupling=normal(2, 2, 2), field=normal(2, 2, 5)
    ),
    "graph": lambda: mx.Ising.on_graph(random_graph(np.random.default_rng(1), 8, 0.8), 0.4),
}
EXTREMES = {
    "lone spin": lambda: mx.Ising(1, 1, True),
    "lone spin in a field": lambda: mx.Ising((1, 1), 1, False, field=0.3),
    "side of 1": lambda: mx.Ising((1, 5), 0.4, True),
    "side of 2": lambda: mx.Ising(2, 0.3, True),
    "sides of 2": lambda: mx.Potts((2, 2), 3, 0.3, True, coupling=[1, -2]),
    "infinitely hot": lambda: mx.Ising((2, 3), 0, True),
    "very hot": lambda: mx.Ising((2, 3), 1e-9, True),
    "very hot, with fields": lambda: mx.Ising((2, 3), 1e-7, False, field=normal(2, 3)),
    "no coupling": lambda: mx.Ising((2, 3), 1, True, coupling=0),
    "no coupling, 3 labels": lambda: mx.Potts(4, 3, 1, True, coupling=0, field=[0, 0.5, 1]),
    "tiny units": lambda: mx.Potts(4, 3, 1e45, False, coupling=1e-45),
    "huge units": lambda: mx.Potts(4, 3, 1e-45, False, coupling=1e45),
}


def draw(model, method, count, every=12):
    run = model.sample(count * every, burn_in=100, method=method, snapshot_every=every, rng=5)
    return numbers_of(model, run.snapshots)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", [*IN_BITS, *IN_LANES, *EXTREMES])
def test_whole_configurations(name, method):
    model = (IN_BITS | IN_LANES | EXTREMES)[name]()
    numbers = draw(model, method, 4000 if name in EXTREMES else 20_000)
    assert p_value(numbers, exact_distribution(model)) > SIGNIFICANCE


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("name", ["open glass", "mixed potts"])
def test_on_each_instruction_set(isa, name, method):
    model = (IN_BITS | IN_LANES)[name]()
    assert p_value(draw(model, method, 10_000), exact_distribution(model)) > SIGNIFICANCE


@pytest.mark.parametrize("method", METHODS)
def test_a_slightly_wrong_sampler_fails(method):
    model = IN_BITS["field"]()
    numbers = draw(model.replace(beta=1.03 * model.beta), method, 20_000)
    assert p_value(numbers, exact_distribution(model)) < SIGNIFICANCE


@pytest.mark.parametrize("method", LOCAL)
@pytest.mark.parametrize("offset", [1e5, 1e9])
def test_what_single_precision_cannot_see(isa, method, offset):
    model = IN_LANES["mixed potts"]()
    numbers = draw(model.replace(field=model.field + offset), method, 4000)
    assert p_value(numbers, exact_distribution(model)) > SIGNIFICANCE


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("beta", [30, 1e6, 1e50])
@pytest.mark.parametrize(
    "model",
    [
        mx.Ising((4, 4), 1, True),
        mx.Ising((2, 4), 1, False, coupling=-1),
        mx.Ising((3, 3), 1, True, coupling=normal(2, 3, 3), field=normal(3, 3)),
        mx.Potts((2, 3), 4, 1, True, field=normal(2, 3, 4)),
    ],
)
def test_very_cold_chains_are_in_a_ground_state(model, beta, method):
    cold = model.replace(beta=beta * 20)
    run = cold.sample(20, method=method, chains=4, rng=0)
    assert run.energy * model.n_sites == pytest.approx(model.energy(all_states(model)).min())


@pytest.mark.parametrize("method", LOCAL)
def test_very_cold_chains_visit_a_degenerate_ground_state_evenly(method):
    triangle = mx.Ising(3, 1e3, True, coupling=-1)
    assert p_value(draw(triangle, method, 3000), exact_distribution(triangle)) > SIGNIFICANCE


def test_two_label_potts_is_ising_at_twice_beta():
    potts = mx.Potts((3, 3), 2, 0.4, True)
    expected = exact_distribution(mx.Ising((3, 3), 0.2, True))
    assert p_value(draw(potts, "gibbs", 20_000), expected) > SIGNIFICANCE


@pytest.mark.parametrize("per_site", [False, True])
def test_every_spin_has_its_own_random_number(isa, per_site):
    """Free spins make a binomial sum. Shared numbers would widen it."""
    shape, up = (40, 50), 1 / (1 + np.exp(-0.6))
    model = mx.Ising(shape, 1, True, coupling=0, field=np.full(shape, 0.3) if per_site else 0.3)
    ups = np.rint((model.sample(10_000, rng=1).magnetization + 1) * 1000).astype(int)
    assert p_value(ups, scipy.stats.binom.pmf(np.arange(2001), 2000, up)) > SIGNIFICANCE


@pytest.mark.parametrize("labels", [2, 3])
def test_rare_flips_happen_at_their_rate(isa, labels):
    """A chance of 6e-6 needs 18 binary digits, and is below single precision's margin."""
    field = [0] + [-12] * (labels - 1)
    model = mx.Potts((200, 200), labels, 1, True, coupling=0, field=field)
    flips = model.sample(400, rng=2).energy.sum() * model.n_sites / 12
    expected = 400 * model.n_sites * (labels - 1) * np.exp(-12)
    assert abs(flips - expected) < 4 * np.sqrt(expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("temperature", [1.5, 2.269185314213022, 3.5])
def test_kaufmans_solution(data, method, temperature):
    table = np.loadtxt(data / "mrf" / "ising_exact.csv", delimiter=",", skiprows=1)
    side, sweeps = (32, 200_000) if method in LOCAL else (16, 15_000)
    [[*_, energy, heat]] = table[(table[:, 0] == side) & (table[:, 1] == temperature)]
    model = mx.Ising((side, side), 1 / temperature, True)
    summary = model.sample(sweeps, method=method, rng=3).summary()
    assert abs(summary.energy.value - energy) < 3.5 * summary.energy.error < 0.02
    assert abs(summary.specific_heat.value - heat) < 3.5 * summary.specific_heat.error < 0.2 * heat
