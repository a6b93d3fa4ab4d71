from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hhmm_cases import ROOTS, Twin, build, two_regimes
from numpy.testing import assert_allclose

import markovx as mx
from markovx.emissions import Categorical, Gaussian

BATCH = [[0, 2, 1, 1], [2, 2, 0]]


def enumerated_counts(twin):
    """Return the expected number of each kind of event, in each node, and of each emission."""
    counts = defaultdict(lambda: np.zeros((9, 9)))
    for x in BATCH:
        paths = twin.paths(x)
        total = sum(path.probability for path in paths)
        for path in paths:
            for _, _, node, kind, i, *rest in path.events:
                counts[node, kind][i, rest[0] if rest else 0] += path.probability / total
            for symbol, states in zip(x, path.states, strict=True):
                node = twin.root
                for i in states:
                    node = node.children[i]
                counts["emit"][node, symbol] += path.probability / total
    return counts


def scaled(rows):
    return rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1e-300)


def compare(old, new, twin, counts):
    if not isinstance(old, mx.Level):
        assert_allclose(new.probabilities, scaled(counts["emit"][twin.columns[id(old)], :3]))
        return
    node, n = twin.nodes[id(old)], old.n_states
    moves, exits = counts[node, "move"][:n, :n], counts[node, "exit"][:n, 0]
    assert_allclose(new.initial, scaled(counts[node, "enter"][:n, 0]), atol=1e-12)
    assert_allclose(new.transitions, scaled(moves), atol=1e-12)
    assert_allclose(new.exits, exits / (exits + moves.sum(axis=1)), atol=1e-12)
    if old.durations is not None:
        visits = (counts[node, kind][:n, 1:] for kind in ("finish", "cut"))
        assert_allclose(new.durations.pmf(5), old.durations.update(*visits).pmf(5), atol=1e-10)
    pairs = [(old.children, new.children)]
    for pair in zip(*pairs[0], strict=True) if isinstance(old.children, tuple) else pairs:
        compare(*pair, twin, counts)


@pytest.mark.parametrize("name", ROOTS)
@pytest.mark.parametrize("censored", [True, False])
def test_an_iteration_matches_enumeration(name, censored):
    twin = Twin(build(name, censored))
    fitted = twin.model.refit(BATCH, max_iter=1, tolerance=None).model
    compare(twin.model.root, fitted.root, twin, enumerated_counts(twin))


@pytest.mark.parametrize("name", ROOTS)
def test_em_climbs_and_reports_its_model(name, small_chunks):
    x = build(name, seed=1).sample(200, rng=0).observations
    fit = build(name).refit(x, max_iter=8, tolerance=None)
    assert len(fit.history) == 9
    assert (np.diff(fit.history) > 0).all()
    assert_allclose(fit.model.log_likelihood(x), fit.log_likelihood, rtol=1e-12)


def test_shared_parts_stay_shared_and_count_once():
    fit = build("shared").refit(BATCH, max_iter=2, tolerance=None)
    word, above = fit.model.root.children
    assert above.children[0] is word
    assert above.children[1] is word.children[0]
    assert fit.n_parameters == 2 * (1 + 2 + 2) + 2 * 2


def test_fixed_parts_and_weights():
    model, once = build("tables"), {"max_iter": 1, "tolerance": None}
    root = model.refit(BATCH, fixed=["exits", "durations", "emissions"], **once).model.root
    assert_allclose(root.exits, model.root.exits)
    assert root.durations == model.root.durations
    assert root.child("q") == model.root.child("q")
    assert not np.allclose(root.transitions, model.root.transitions)
    weighted, repeated = model.refit(BATCH, weights=[2, 1], **once), [BATCH[0], *BATCH]
    assert_allclose(weighted.history, model.refit(repeated, **once).history)
    with pytest.raises(ValueError, match="fixed names"):
        model.refit(BATCH, fixed="exit")


def test_a_sub_model_that_the_data_never_leaves_can_still_end():
    inner = mx.Level([1], [[1]], 0.5, Categorical([[1, 0]]))
    model = mx.HHMM(mx.Level(0, [[0, 1], [1, 0]], 0, [inner, Categorical([[0, 1]])]))
    assert_allclose(model.refit([0] * 9).model.log_likelihood([0] * 9), 0, atol=1e-12)


@pytest.mark.parametrize("durations", [None, mx.durations.Poisson([2, 4, 6])])
def test_a_fit_from_a_shape_recovers_the_hierarchy(durations):
    truth = two_regimes(durations)
    x = truth.sample(6000, rng=0).observations
    fit = mx.HHMM.fit(x, (2, 3), Gaussian, durations=durations and type(durations), rng=0)
    assert fit.converged
    assert fit.log_likelihood > truth.log_likelihood(x)
    assert_allclose(fit.model.log_likelihood(x), fit.log_likelihood)
    assert_allclose(fit.model.emissions.means, truth.emissions.means, atol=0.05)
    for ours, theirs in zip(fit.model.root.children, truth.root.children, strict=True):
        assert_allclose(ours.exits, theirs.exits, atol=0.07)
        if durations:
            assert_allclose(ours.durations.rates, durations.rates, rtol=0.1)


def overlapping(shape, rng, exits=0.0):
    """Return a random level whose states share most of their symbols."""
    n, below = shape[0], shape[1:]
    if below:
        moves, children = 1 - np.eye(n), [overlapping(below, rng, 0.2) for _ in range(n)]
    else:
        moves = rng.dirichlet(np.full(n, 0.7), n)
        children = Categorical(rng.dirichlet(np.full(20, 0.3), n))
    return mx.Level(np.ones(n), moves, np.full(n, exits), children, normalize=True)


@pytest.mark.parametrize("shape", [(4, 3), (2, 2, 3)])
def test_a_fit_finds_groups_that_overlapping_symbols_hide(shape):
    truth = mx.HHMM(overlapping(shape, np.random.default_rng(13)))
    x = truth.sample(4000, rng=0).observations
    fit = mx.HHMM.fit(x, shape, Categorical, rng=0, tolerance=1e-6)
    # Starts from flat models alone end over 100 nats short.
    assert fit.log_likelihood > truth.refit(x, tolerance=1e-6).log_likelihood - 20


@pytest.mark.parametrize("name", ["shared", "tables"])
def test_statistics_of_parts_add_up_to_an_iteration(name):
    model = build(name, censored=False)
    updated = model.update(sum(map(model.statistics, BATCH)), fixed="exits", smoothing=0.5)
    fit = model.refit(BATCH, fixed="exits", smoothing=0.5, max_iter=1, tolerance=None)
    assert_allclose(updated.log_likelihood(BATCH), fit.model.log_likelihood(BATCH), rtol=1e-12)
    with pytest.raises(mx.ModelError, match="own statistics"):
        updated.update(model.statistics(BATCH))
    with pytest.raises(mx.ModelError, match="as a table"):
        build("tails").statistics(BATCH)


UP, DOWN, REST = ("row", "stroke", "up"), ("row", "stroke", "down"), ("rest",)


@pytest.mark.parametrize(("censored", "exit"), [(True, 1 / 2), (False, 2 / 3)])
def test_labels_give_the_tree_and_its_counts(censored, exit):
    labels = [[REST, REST, UP, DOWN, DOWN, REST], [UP, UP, DOWN]]
    x = mx.Sequences(["rrhllr", "hll"])
    fit = mx.HHMM.fit_labeled(x, labels, Categorical, censored=censored, states=[UP, REST, DOWN])
    root = fit.model.root
    stroke = root.child("row").child("stroke")
    assert fit.model.states == (UP, DOWN, REST)
    assert_allclose(root.transitions, [[0, 1], [0.5, 0.5]])
    assert_allclose(stroke.transitions, [[1 / 3, 2 / 3], [0, 1]])
    assert_allclose(stroke.exits, [0, exit], atol=1e-12)
    assert_allclose(stroke.child("up").probabilities, [[2 / 3, 1 / 3, 0]])
    assert_allclose(fit.log_likelihood, fit.model.path_log_prob(x, labels).sum())


def test_labels_may_be_arrays_with_a_column_for_each_level():
    tuples = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "x")]
    rows, gapped = np.array(tuples), np.array([*tuples[:3], (None, None)])
    batch, objects = mx.Sequences(["pqrr", "pqrp"]), np.empty((2, 4), dtype=object)
    objects[0] = objects[1] = tuples
    for x, given, meant in [
        ("pqrr", rows, tuples),
        ("pqrr", gapped, [*tuples[:3], None]),
        (batch, [rows, rows], [tuples, tuples]),
        (batch, (rows, rows), [tuples, tuples]),
        (batch, np.array([rows, rows]), [tuples, tuples]),
        (batch, objects, [tuples, tuples]),
    ]:
        ours, theirs = (mx.HHMM.fit_labeled(x, own, Categorical).model for own in (given, meant))
        assert ours == theirs


def test_a_few_labels_name_the_states():
    truth = two_regimes()
    drawn = truth.sample(2000, rng=0)
    labels = [None if t % 10 else state for t, state in enumerate(drawn.states)]
    model = mx.HHMM.fit_labeled(drawn.observations, labels, Gaussian).model
    assert_allclose(model.emissions.means, truth.emissions.means, atol=0.1)
    assert_allclose(model.root.child(0).exits, truth.root.child(0).exits, atol=0.07)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aab", "'a' must be a tuple"),
        ([UP, UP, ("row",)], "either emits or has a sub-model"),
        ([UP, REST, ("row", None)], r"'row', None\) lacks a name"),
        (pd.DataFrame({"word": list("aab"), "letter": list("xyx")}), "frame of 2 columns"),
        ([UP, UP, DOWN], "Every label begins with 'row'"),
    ],
)
def test_labels_that_make_no_tree_are_refused(labels, message):
    with pytest.raises(mx.DataError, match=message):
        mx.HHMM.fit_labeled("xxy", labels, Categorical)


@pytest.mark.parametrize("shape", [3, (), (2, 0), (1, 2), (64, 64)])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(ValueError, match="shape"):
        mx.HHMM.fit([0.0, 1.0], shape, Gaussian)
