import numpy as np
import pytest
from networks import log_weights, random_network
from scipy.special import logsumexp

import markovx as mx


def bayesian(n, seed=0, *, size=2, decimals=None):
    """Steep tables. Each variable has two earlier parents, and any place in its scope."""
    rng, factors = np.random.default_rng(seed), []
    for child in range(n):
        scope = np.append(rng.choice(child, min(child, 2), replace=False), child).astype(int)
        table = rng.dirichlet([0.3] * size, (size,) * (len(scope) - 1))
        table = table if decimals is None else table.round(decimals)
        order = rng.permutation(len(scope))
        factors.append(mx.Factor(scope[order], table.transpose(order)))
    return mx.MRF([size] * n, factors)


def test_a_wide_bayesian_network_sums_to_one():
    model = bayesian(3000)
    for method in "auto", "exact":
        found = model.log_partition(method=method)
        assert found.exact
        assert found.value == pytest.approx(0, abs=1e-10)


def test_only_the_ancestors_of_the_evidence_count():
    evidence = {5: 0, 9: 1, 11: 0}
    found = bayesian(3000).log_partition(evidence=evidence)
    assert found.exact
    assert found.value == pytest.approx(logsumexp(log_weights(bayesian(12), evidence)), abs=1e-10)


@pytest.mark.parametrize("seed", range(40))
def test_pruning_keeps_the_total_of_any_network(seed):
    other = random_network(seed, zeros=0.2 * (seed % 2), n_factors=seed % 5, most_values=3)
    sizes, rng = other.variables.sizes, np.random.default_rng(seed)
    factors = list(other.factors)
    for _ in range(4):
        scope = rng.permutation(len(sizes))[: rng.integers(1, 4)]
        table = rng.random(sizes[scope])
        sums = table.sum(axis=rng.integers(len(scope)), keepdims=True)
        factors.append(mx.Factor(scope, 7 * table / sums))
    model = mx.MRF(sizes, factors)
    assert model.log_partition().value == pytest.approx(logsumexp(log_weights(model)), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_rounded_tables_are_pruned_within_a_bound_and_only_if_need_be(seed):
    model = bayesian(10, seed, size=3, decimals=4)
    truth, found = logsumexp(log_weights(model)), model.log_partition()
    assert found.exact
    assert found.value == pytest.approx(truth, abs=1e-12)
    found = model.log_partition(memory=400)
    assert (found.exact, found.converged) == (False, True)
    assert abs(found.value - truth) <= found.error < 1e-3
    with pytest.raises(mx.ModelError, match="width"):
        model.log_partition(method="exact", memory=400)


def test_a_row_of_zeros_is_not_summed_away():
    model = mx.MRF([2, 2], [mx.Factor([0], [0.25, 0.75]), mx.Factor([0, 1], [[0.5, 0.5], [0, 0]])])
    assert model.log_partition().value == pytest.approx(np.log(0.25))
