"""Each kernel against its reference, and the reference against enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, plain_pomdp, random_pomdp, random_rows

import markovx as mx
from markovx._kernels import tokens
from markovx.pomdp.bounds import settled_bounds
from markovx.pomdp.sarsop import _grouped_states
from markovx.reference import pomdp as reference


def test_the_reference_backups_agree_with_the_tree_of_histories():
    rng = np.random.default_rng(0)
    model, alphas = plain_pomdp(random_pomdp(rng, 3, 2, 2, zeros=0)), np.zeros((1, 3))
    for horizon in (1, 2, 3):
        before, alphas = alphas, reference.exact_backup(model, alphas)
        for belief in random_rows(rng, 4, 3):
            expected = pytest.approx(reference.value(model, belief, horizon))
            assert max(alphas @ belief) == expected
            assert reference.backup(model, before, belief)[0] @ belief == expected


@pytest.mark.parametrize("n", SIZES)
def test_backup_and_update(isa, n):
    rng = np.random.default_rng(n)
    model = random_pomdp(rng, n, zeros=0 if n in (3, 8, 17) else 0.7, sparse=n % 2)
    alphas, beliefs = rng.normal(size=(4 * n + 1, n)), random_rows(rng, 3, n, 0.6)
    policy, plain = model.backup(alphas, beliefs), plain_pomdp(model)
    for belief, alpha, action in zip(beliefs, policy.alphas, policy.actions, strict=True):
        expected = reference.backup(plain, alphas, belief)
        assert_allclose(alpha, expected[0], atol=1e-12)
        assert action == expected[1]
        seen = max(range(3), key=lambda o, b=belief: reference.update(plain, b, 1, o)[1])
        assert_allclose(model.update(belief, 1, seen), reference.update(plain, belief, 1, seen)[0])


def test_ties_go_to_the_first_vector(isa):
    alphas = np.zeros((200, 2))
    alphas[[70, 75, 150]] = 1
    assert mx.AlphaPolicy(alphas, range(200)).action([0.5, 0.5]) == 70


def test_backups_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr("markovx.pomdp.backup._CHUNK_PRODUCTS", 1 << 16)
    rng = np.random.default_rng(0)
    model, alphas, beliefs = random_pomdp(rng, 9), rng.normal(size=(70, 9)), random_rows(rng, 99, 9)
    with mx.options(threads=1):
        alone = model.backup(alphas, beliefs)
    with mx.options(threads=3):
        assert model.backup(alphas, beliefs) == alone


@pytest.mark.parametrize("n_actions", [1, 3, 9])
def test_first_bounds(isa, n_actions):
    model = random_pomdp(np.random.default_rng(n_actions), 5, n_actions, discount=0.5)
    blind, informed = settled_bounds(model._tables, 1e-9)
    assert_allclose(blind, reference.blind_bound(plain_pomdp(model)), atol=1e-8)
    assert_allclose(informed, reference.fast_informed_bound(plain_pomdp(model), 32), atol=1e-8)


@pytest.mark.parametrize("n", [1, 2, 3, 5, 9])
def test_exact_steps(isa, n):
    rng = np.random.default_rng(n)
    model, alphas = random_pomdp(rng, n, 2, 2, zeros=0.3), np.zeros((1, n))
    for _ in range(3):
        alphas = reference.exact_backup(plain_pomdp(model), alphas)
    policy, beliefs = model.solve(horizon=3).policy, random_rows(rng, 200, n, 0.3)
    assert len(policy) == len(alphas)
    assert_allclose(policy.value(beliefs), (beliefs @ alphas.T).max(axis=1), atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_search(isa, seed):
    model = random_pomdp(np.random.default_rng(seed), 5, 2, 2, discount=0.5)
    lower, upper = reference.search(plain_pomdp(model), model.initial, 0.02)
    solution, exact = model.solve(tolerance=1e-6), model.solve(method="exact", tolerance=1e-8)
    assert lower - 1e-9 <= exact.upper <= upper + 1e-7
    assert solution.lower - 1e-12 <= exact.upper
    assert exact.lower - 1e-12 <= solution.upper <= solution.lower + 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_groups(seed):
    rng = np.random.default_rng(seed)
    model = random_pomdp(rng, 12, 2, 5, zeros=0.95) if seed else mx.examples.rock_sample(2, 2)
    states, starts = _grouped_states(model._tables)
    found = {frozenset(group.tolist()) for group in np.split(states, starts[1:-1])}
    assert found == reference.state_groups(plain_pomdp(model), model.initial)


def test_pomcp_estimates_what_the_reference_does():
    rng = np.random.default_rng(0)
    model = random_pomdp(rng, 4, 2, 2)
    settings = {"simulations": 4000, "depth": 3, "exploration": 50}
    expected = reference.pomcp(plain_pomdp(model), model.initial, rng=rng, **settings)
    found = mx.POMCP(model, rollout="random", rng=0, **settings).plan(model.initial).values
    assert_allclose(list(found.values()), expected, atol=0.12)


@given(st.lists(st.sampled_from([*"0179.eE+-:#* \nax", "123456789012345678"])).map("".join))
def test_tokens(text):
    words = {}
    kinds, values, lines = (np.empty(len(text), t) for t in (np.int32, float, np.int32))
    count = tokens.split(text.encode(), 1, words, kinds, values, lines)
    spelled = {kind: word.decode() for word, kind in words.items()} | {tokens.COLON: ":"}
    expected = reference.tokens(text)
    assert_array_equal(lines[:count], [line for line, _ in expected])
    for kind, value, (_, token) in zip(kinds, values, expected, strict=False):
        assert spelled.get(kind, value) == (token if isinstance(token, str) else float(token))
        assert (kind == tokens.WHOLE) == isinstance(token, int)
