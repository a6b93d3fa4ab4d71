import numpy as np
import pytest
import scipy.sparse as sp
from support import line_walk, random_links

import markovx as mx
from markovx.chain import eigenvalues, rim, spectrum


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Also send small sparse chains the way of large ones."""
    if request.param == "large":
        monkeypatch.setattr(spectrum, "_MAX_DENSE", 0)


def test_spectral_gaps(chain_of, size):
    exact = 1 - 2 * np.sqrt(0.1 * 0.9) * np.cos(np.pi / 200)
    assert chain_of(line_walk(200, 0.1, 0.9)).spectral_gap() == pytest.approx(exact, rel=1e-7)
    tangled = random_links(np.random.default_rng(0), 80, 3).toarray()
    second = np.sort(abs(np.linalg.eigvals(tangled)))[-2]
    assert chain_of(tangled).spectral_gap() == pytest.approx(1 - second)
    with pytest.raises(mx.ModelError, match="reversible"):
        chain_of(tangled).mixing_time_bound()


def test_the_gap_of_a_chain_that_drifts(size):
    absorbed = line_walk(200, 0.1, 0.9).tolil()
    absorbed[0, :2] = 1, 0
    inner = absorbed[1:, 1:].toarray()
    exact = 1 - np.linalg.eigvalsh(np.sqrt(inner * inner.T))[-1]
    assert mx.MarkovChain(absorbed).spectral_gap() == pytest.approx(exact, rel=1e-9)


def test_an_ill_conditioned_gap_is_right_or_refused():
    def leaping(n):
        down = line_walk(n, 0, 1)
        return mx.MarkovChain(0.999 * line_walk(n, 0.1, 0.9) + 0.001 * down @ down)

    # Far from the ends, the largest eigenvalue is the least value of the steps' moment function.
    z = np.linspace(2, 4, 10_001)
    limit = 1 - (0.999 * (0.1 * z + 0.9 / z) + 0.001 / z**2).min()
    assert leaping(300).spectral_gap() == pytest.approx(limit, abs=1e-4)
    with pytest.raises(mx.ModelError, match="sensitive to rounding"):
        leaping(600).spectral_gap()


@pytest.mark.parametrize("seed", range(12))
def test_a_sound_eigenvalue_is_the_largest_of_all(seed):
    rng = np.random.default_rng(seed)
    n, stay = rng.integers(80, 140), rng.choice([0, 0.5, 0.95])
    matrix = stay * np.eye(n) + (1 - stay) * rng.dirichlet([rng.choice([0.02, 1])] * n, n) - 1 / n
    largest = abs(np.linalg.eigvals(matrix)).max()
    assert abs(eigenvalues.dominant_if_sound(matrix)) == pytest.approx(largest, abs=1e-12)


def test_an_eigenvalue_that_rounding_moves_is_not_sound():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 100)))[0]
    defective = 0.3 * np.eye(100) + 0.5 * np.eye(100, k=1)
    assert eigenvalues.dominant_if_sound(turn @ defective @ turn.T) is None
    assert eigenvalues.dominant_if_sound(np.eye(100, k=1)) is None


def test_gaps_among_crowded_eigenvalues():
    exact = 1 - 0.6 * np.cos(np.pi / 20_000)
    assert mx.MarkovChain(line_walk(20_000, 0.1, 0.9)).spectral_gap() == pytest.approx(exact, 1e-12)
    line, second = line_walk(5_000, 0.1, 0.8), 0.1 + 2 * 0.08**0.5 * np.cos(np.pi / 5_000)
    assert mx.MarkovChain(line @ line).spectral_gap() == pytest.approx(1 - second**2, 1e-10)


@pytest.mark.parametrize("steps", [{0: 0.3, 1: 0.5, -1: 0.2}, {1: 0.7, -1: 0.3}, {1: 0.6, 4: 0.4}])
def test_the_gap_of_a_chain_that_circles(steps):
    n, turns = 1_601, np.arange(1, 1_601) / 1_601
    ring = sum(p * sp.csr_array(np.roll(np.eye(n), k, 1)) for k, p in steps.items())
    moduli = np.abs(sum(p * np.exp(2j * np.pi * k * turns) for k, p in steps.items()))
    assert abs(rim.second_on_the_rim(ring, np.full(n, n**-0.5))) == pytest.approx(
        moduli.max(), abs=1e-13
    )


def test_the_rim_is_searched_when_powers_fail():
    n, i = 3_001, np.arange(3_001)
    ring = sp.csr_array((np.repeat([0.7, 0.3], n), (np.tile(i, 2), np.append(i + 1, i - 1) % n)))
    exact = 1 - np.hypot(np.cos(np.pi / n), 0.4 * np.sin(np.pi / n))
    assert mx.MarkovChain(ring).spectral_gap() == pytest.approx(exact, rel=1e-7)


def test_counting_finds_a_negative_eigenvalue():
    ring = np.roll(np.eye(21), 1, 1) / 2
    found = eigenvalues.second_by_counting(sp.csr_array(ring + ring.T))
    assert found == pytest.approx(-np.cos(np.pi / 21), 1e-10)


def test_a_tiny_gap_may_belong_to_an_eigenvalue_that_is_not_the_nearest_to_one():
    n, move, flip = 100, 1e-5, 1e-7
    ring = (1 - move) * np.eye(n) + move * np.roll(np.eye(n), 1, 1)
    chain = mx.MarkovChain(np.kron(ring, [[1 - flip, flip], [flip, 1 - flip]]))
    exact = 1 - abs(1 - move + move * np.exp(2j * np.pi / n))
    assert chain.spectral_gap() == pytest.approx(exact, abs=1e-13)


@pytest.mark.parametrize(("move", "reset"), [(1e-5, 0.1), (1e-7, 0.1), (1e-7, 0.25)])
def test_a_slow_chain_s_gap_is_checked_at_its_own_scale(move, reset):
    streak = (1 - reset) * line_walk(100, 1, 0).toarray()
    streak[:, 0] += reset
    with pytest.raises(mx.ModelError, match="sensitive to rounding"):
        mx.MarkovChain((1 - move) * np.eye(100) + move * streak).spectral_gap()


def test_two_runs_do_not_round_to_the_same_wrong_gap():
    shift = np.tile(np.eye(81).repeat(3, axis=1), (3, 1)) / 3  # the gap below is 0.9
    with pytest.raises(mx.ModelError, match=r"gaps of 0\.89\d* and 0\.89"):
        mx.MarkovChain(0.9 * shift + 0.1 * np.eye(243)).spectral_gap()
