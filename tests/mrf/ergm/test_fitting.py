from itertools import count

import networkx as nx
import numpy as np
import pytest
from graphs import (
    all_statistics,
    as_matrix,
    as_sets,
    attributes,
    definitions,
    exact_fit,
    random_ties,
)
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp

import markovx as mx
from markovx.reference import ergm

KITE = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)]


def test_florence_with_independent_ties(florence):
    assert_allclose(mx.ERGM.fit(florence, ["edges"]).model.coefficients, [np.log(0.2)], rtol=1e-12)
    fit = mx.ERGM.fit(florence, "edges + nodecov(wealth)")
    assert_allclose(fit.model.coefficients, [-2.594929, 0.010546], atol=5e-7)
    assert fit.exact
    assert fit.bic == pytest.approx(2 * np.log(120) - 2 * fit.log_likelihood)


def test_florence_by_pseudolikelihood(florence):
    fit = mx.ERGM.fit(florence, ["edges", "triangles"], method="pseudolikelihood")
    assert_allclose(fit.model.coefficients, [-1.7009355, 0.2208488], atol=5e-8)
    assert fit.aic is None


@pytest.mark.parametrize("seed", range(2))
def test_florence_by_likelihood(florence, seed):
    fit = mx.ERGM.fit(florence, ["edges", "triangles"], rng=seed)
    assert fit.converged
    assert_allclose(fit.model.coefficients, [-1.674, 0.155], atol=0.01)


@pytest.mark.parametrize(
    "terms", [["edges", "triangles"], ["edges", "gwesp(0.5)", "nodecov(x)"], ["kstar(2)"]]
)
def test_the_estimate_matches_enumeration(layout, terms):
    coefficients, errors, log_likelihood = exact_fit(5, terms, KITE)
    fit = mx.ERGM.fit(as_matrix(5, KITE), terms, attributes=attributes(5), rng=0)
    assert (abs(fit.model.coefficients - coefficients) < 0.02 * errors).all()
    assert_allclose(fit.standard_errors, errors, rtol=0.03)
    assert abs(fit.log_likelihood - log_likelihood) < 4 * fit.log_likelihood_error < 0.05


def test_the_errors_of_short_runs_are_as_stated():
    terms = ["edges", "triangles"]
    coefficients, errors, _ = exact_fit(5, terms, KITE)
    gaps = all_statistics(5, terms) - [5, 1]
    fits = [mx.ERGM.fit(as_matrix(5, KITE), terms, samples=100, rng=seed) for seed in range(30)]
    exact = [-logsumexp(gaps @ fit.model.coefficients) for fit in fits]
    misses = [(f.log_likelihood - exact[k]) / f.log_likelihood_error for k, f in enumerate(fits)]
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.4
    misses = [(fit.model.coefficients - coefficients) / errors for fit in fits]
    assert np.sqrt(np.mean(np.square(misses))) < 1.4 / np.sqrt(100)


def test_independent_ties_match_enumeration_exactly():
    terms = ["edges", "nodematch(g)", "absdiff(x)"]
    fit = mx.ERGM.fit(as_matrix(5, KITE), terms, attributes=attributes(5))
    found = fit.model.coefficients, fit.standard_errors, fit.log_likelihood
    for ours, exact in zip(found, exact_fit(5, terms, KITE), strict=True):
        assert_allclose(ours, exact, rtol=1e-9)


@pytest.mark.parametrize(
    "terms", [["edges", "gwesp(0.5)", "nodematch(g, a)"], ["edges", "kstar(2)", "absdiff(x)"]]
)
def test_classes_of_nodes_give_the_regression_on_all_dyads(monkeypatch, terms):
    monkeypatch.setattr("markovx.mrf.ergm.pseudolikelihood._BLOCK_ROWS", 7)
    ties, dyads = random_ties(24, 0.15, seed=1), random_ties(24, 1, seed=0)
    graph, matrix = as_sets(24, ties), as_matrix(24, ties)
    fit = mx.ERGM.fit(matrix, terms, attributes=attributes(24), method="pseudolikelihood")
    functions = [definitions(24)[term] for term in terms]
    changes = np.array(
        [[ergm.change(graph, f, i, j) for f in functions] for i, j in dyads.tolist()]
    )
    residuals = matrix[*dyads.T] - expit(changes @ fit.model.coefficients)
    assert_allclose(residuals @ changes, 0, atol=1e-8)


def test_units_of_a_covariate_do_not_matter(florence):
    wealth = {node: 1e9 * value for node, value in florence.nodes(data="wealth")}
    fit = mx.ERGM.fit(florence, ["edges", "nodecov(wealth)"], attributes={"wealth": wealth})
    assert_allclose(fit.model.coefficients * [1, 1e9], [-2.594929, 0.010546], atol=5e-7)


def test_a_sparse_network_gives_back_its_coefficients():
    model = mx.examples.friendships(400)
    fit = mx.ERGM.fit(model.sample(rng=1), model.terms, samples=200, rng=2)
    assert (abs(fit.model.coefficients - model.coefficients) < 3 * fit.standard_errors).all()


@pytest.mark.parametrize(
    ("graph", "terms", "message"),
    [
        (nx.empty_graph(6), ["edges"], "edges to -infinity"),
        (nx.complete_graph(6), ["edges", "triangles"], r"edges to \+infinity"),
        (nx.path_graph(8), ["edges", "triangles"], "triangles is 0, the least"),
        (nx.path_graph(8), ["edges", "isolates"], "isolates is 0, the least"),
        (nx.Graph([(0, 2), (2, 1), (3, 4)]), ["edges", "nodematch(g)"], r"nodematch\(g\) to -inf"),
        (nx.path_graph(8), ["edges", "kstar(1)"], r"edges and kstar\(1\) are collinear"),
    ],
)
def test_an_estimate_that_does_not_exist_is_an_error(graph, terms, message):
    given = {"g": dict(enumerate(attributes(len(graph))["g"]))}
    with pytest.raises(mx.DataError, match=message):
        mx.ERGM.fit(graph, terms, attributes=given, rng=0)


@pytest.mark.parametrize(
    ("graph", "terms"),
    [
        (nx.karate_club_graph(), ["edges", "triangles"]),
        (nx.watts_strogatz_graph(150, 4, 0.2, seed=0), ["edges", "triangles"]),
        (nx.cycle_graph(8), ["edges", "kstar(2)"]),  # no graph with as many ties has fewer stars
    ],
)
def test_a_degenerate_model_is_diagnosed(graph, terms):
    with pytest.warns(mx.ConvergenceWarning, match="degenerate"):
        fit = mx.ERGM.fit(mx.Network(graph, ignore_weights=True), terms, samples=400, rng=0)
    assert not fit.converged
    assert fit.diagnosis in str(fit)
    assert (fit.standard_errors, fit.aic) == (None, None)


def test_a_fit_that_runs_out_of_time_says_how_far_it_came(florence, monkeypatch):
    def fit(time_limit):
        clock = count().__next__  # a second for each look at it
        for module in ("chains", "likelihood"):
            monkeypatch.setattr(f"markovx.mrf.ergm.{module}.monotonic", clock)
        terms = ["edges", "triangles"]
        return mx.ERGM.fit(florence, terms, samples=100, time_limit=time_limit, rng=0), clock()

    whole, seconds = fit(None)
    assert whole.converged
    for limit, stage in [
        (0.5, "first step"),
        (1.5, "standard errors"),
        (seconds - 3, "at the max"),
    ]:
        with pytest.warns(mx.ConvergenceWarning, match=f"time limit.*{stage}"):
            found = fit(limit)[0]
        assert (found.converged, found.log_likelihood) == (False, None)
    assert_allclose(found.model.coefficients, whole.model.coefficients)
