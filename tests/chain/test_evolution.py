from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import matrix_power
from numpy.testing import assert_allclose
from support import dense, line_walk, random_rows

import markovx as mx
from markovx.chain import evolution, mixing, paths, solvers


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Also send small sparse chains the way of large ones."""
    if request.param == "large":
        for module in (evolution, mixing):
            monkeypatch.setattr(module, "MAX_SQUARED", 0)
        monkeypatch.setattr(mixing, "_BLOCK_CELLS", 500)


def test_distributions_and_powers(chain_of, size):
    matrix = random_rows(np.random.default_rng(0), 7, 7, 0.5)
    chain, steps = chain_of(matrix), [5, 0, 300, 1, 5]
    assert_allclose(chain.distribution(steps, start=2), [matrix_power(matrix, k)[2] for k in steps])
    for k in steps:
        assert_allclose(dense(chain.transition_matrix(k)), matrix_power(matrix, k))
    assert sp.issparse(chain.transition_matrix(3)) == sp.issparse(chain.transitions)
    assert_allclose(chain.distribution(10**18), chain.stationary())
    assert chain_of(np.roll(np.eye(3), 1, 1)).distribution(10**18 + 1, start=0)[2] == 1


def test_mixing_times(chain_of, size):
    assert chain_of([[0.01, 0.99], [0.99, 0.01]]).mixing_time(epsilon=0.01) == 194
    chain = chain_of(line_walk(60, 0.3, 0.4))
    for start in (None, 30):
        time = chain.mixing_time(start=start)
        before, after = chain.distance_to_stationary([time - 1, time], start=start)
        assert before > 0.25 >= after
    assert chain.mixing_time() <= chain.mixing_time_bound()


def test_a_periodic_chain_never_mixes(chain_of):
    swap = chain_of([[0, 1], [1, 0]])
    assert (swap.stationary().tolist(), swap.period, swap.is_ergodic) == ([0.5, 0.5], 2, False)
    assert (swap.mixing_time(), swap.mixing_time_bound(), swap.spectral_gap()) == (
        np.inf,
        np.inf,
        0,
    )


def test_endless_stepping_is_refused(monkeypatch):
    for module in (evolution, mixing):
        monkeypatch.setattr(module, "MAX_STEP_WORK", 10**7)
    chain = mx.MarkovChain(line_walk(4_000, 0.5, 0.5))
    for start in (None, 0):
        with pytest.raises(mx.ModelError, match="would take too long"):
            chain.mixing_time(start=start)
    with pytest.raises(ValueError, match="would take days"):
        chain.distribution(10**15, start=0)


def test_many_closed_classes_are_solved_together(monkeypatch):
    pairs = sp.kron(sp.eye_array(20_000), [[0.5, 0.5], [0.2, 0.8]])
    steep = line_walk(150, 0.999, 0.001)  # its masses span more than float64 does
    alone, calls = solvers.stationary, []
    monkeypatch.setattr(solvers, "stationary", lambda weights: calls.append(1) or alone(weights))
    times = mx.MarkovChain(sp.block_diag([pairs, steep])).return_time()
    assert_allclose(times[:40_000], np.tile([3.5, 1.4], 20_000))
    assert times[-1] == pytest.approx(999 / 998)
    assert len(calls) == 1


def test_wright_fisher_keeps_rare_mutations():
    chain = mx.examples.wright_fisher(50, mutation=1e-18)
    assert_allclose(chain.stationary()[[0, -1]], 0.5, rtol=1e-12)


def test_tiny_gaps_and_long_mixing_times(chain_of):
    slow = chain_of([[1, 1e-17], [2e-17, 1]])
    assert slow.spectral_gap() / 3e-17 == pytest.approx(1)
    assert slow.mixing_time() == pytest.approx(np.log(8 / 3) / 3e-17)
    assert chain_of([[1e-20, 1], [1, 0]]).spectral_gap() / 1e-20 == pytest.approx(1)


def test_the_central_limit_theorem(chain_of):
    rng = np.random.default_rng(0)
    matrix, values = random_rows(rng, 6, 6, 0.3), rng.normal(size=6)
    chain = chain_of(matrix)
    mass, centered = chain.stationary(), values - chain.long_run_mean(values)
    covariances = [mass * centered @ matrix_power(matrix, k) @ centered for k in range(300)]
    assert chain.asymptotic_variance(values) == pytest.approx(2 * sum(covariances) - covariances[0])
    assert chain_of([[0, 1], [1, 0]]).asymptotic_variance([0, 1]) == 0


def test_reversal_and_return_times(chain_of):
    matrix = random_rows(np.random.default_rng(0), 5, 5)
    chain = chain_of(matrix)
    flows = chain.stationary()[:, None] * matrix
    assert_allclose(
        chain.reversed().initial[:, None] * dense(chain.reversed().transitions), flows.T
    )
    assert chain.return_time(3) == pytest.approx(1 + matrix[3] @ chain.hitting_time(3))
    with pytest.raises(mx.ModelError, match="State 0 has stationary probability 0"):
        chain_of([[0, 1], [0, 1]]).reversed()


def by_enumeration(initial, matrices, path):
    choices = [range(len(initial)) if state is None else [state] for state in path]
    total = sum(
        initial[p[0]] * np.prod([m[i, j] for m, i, j in zip(matrices, p, p[1:], strict=False)])
        for p in product(*choices)
    )
    return np.log(total) if total else -np.inf


@pytest.mark.parametrize("piece_steps", [2, 9, 1000])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_likelihoods_sum_over_gaps(form, piece_steps, monkeypatch):
    monkeypatch.setattr(paths, "PIECE_STEPS", piece_steps)
    rng = np.random.default_rng(0)
    initial, matrices = random_rows(rng, 1, 3)[0], [random_rows(rng, 3, 3, 0.2) for _ in range(6)]
    batch = [list(rng.choice([0, 1, 2, None, None], n)) for n in rng.integers(8, size=40)]
    for chain, steps in [
        (mx.MarkovChain(form(matrices[0]), initial=initial), matrices[:1] * 6),
        (mx.InhomogeneousChain(map(form, matrices), initial=initial), matrices),
    ]:
        expected = [by_enumeration(initial, steps, path) if path else 0 for path in batch]
        assert_allclose(chain.log_likelihood(batch), expected, atol=1e-12)


def test_an_inhomogeneous_chain(tmp_path):
    rng = np.random.default_rng(0)
    a, b, c = matrices = [random_rows(rng, 3, 3, 0.3) for _ in range(3)]
    chain = mx.InhomogeneousChain(matrices, states="xyz")
    assert_allclose(chain.distribution([3, 1], start="y"), [(a @ b @ c)[1], a[1]])
    assert_allclose(chain.transition_matrix(2, first=1), b @ c)
    ends = chain.sample(4, count=200_000, rng=0)[:, -1]
    assert_allclose([(ends == s).mean() for s in "xyz"], chain.distribution(3), atol=4e-3)
    mx.save(chain, tmp_path / "chain.npz")
    assert mx.load(tmp_path / "chain.npz") == chain
    with pytest.raises(mx.DataError, match="Time 4 is past the last, 3"):
        chain.sample(5)


def test_a_million_states():
    n = 1_000_000
    chain = mx.MarkovChain(line_walk(n, 0.3, 0.6))
    assert chain.is_ergodic
    assert_allclose(chain.stationary()[:1000], 0.5 ** np.arange(1, 1001), rtol=1e-12)
    assert chain.hitting_time(0, start=n // 2) == pytest.approx(n / 2 / 0.3)
    assert np.abs(np.diff(chain.sample(10_000, rng=0))).max() == 1
    with pytest.raises(ValueError, match=r"would take .* TiB"):
        chain.sample(10**7, count=10**7)
    with pytest.raises(ValueError, match="7,451 GiB"):
        chain.mixing_time()
    with pytest.raises(ValueError, match=r"would take .* TiB"):
        mx.MarkovChain(sp.eye_array(n)).stationary_distributions()
