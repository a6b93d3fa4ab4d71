"""Python threads may share a fresh model, and each gets what it would get alone.

The calls last some milliseconds, since the thread sanitizer sees only kernels that overlap.
"""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import grid_walk, random_model, random_pomdp, random_rows

import markovx as mx
from markovx import examples

N_THREADS = 3


def rng():
    return np.random.default_rng(0)


def hidden_calls(model):
    x = model.sample(1000, count=10, rng=0).observations
    return [
        x,
        model.log_likelihood(x),
        model.viterbi(x).indices,
        model.posteriors(x),
        model.sample_paths(x[0], rng=0),
    ]


def hmm_calls(model):
    x = model.sample(20_000, rng=0).observations
    return [*hidden_calls(model), model.statistics(x).transitions, model.filter(x)]


def chain_calls(model):
    x = model.sample(300_000, rng=0)
    return [x, model.log_likelihood(x), model.stationary(), model.hitting_time([0])]


def ngram_calls(model):
    x = model.sample(50_000, rng=0)
    return [x, model.log_likelihood(x)]


def ctmc_calls(model):
    return [model.distribution(50.0), model.stationary(), model.sample(1e4, rng=0).times]


def mdp_calls(model):
    policy = model.solve(method="value").policy
    return [policy, model.evaluate(policy), model.learn(100_000, rng=0).q]


def pomdp_calls(model):
    beliefs = random_rows(rng(), 1000, len(model.states))
    policy = model.backup(beliefs[:100], beliefs)
    return [
        policy.value(beliefs),
        model.simulate(policy, 10, count=300, rng=0).returns,
        mx.POMCP(model, simulations=1000, rng=0).action(beliefs[0]),
    ]


def lattice_calls(model):
    methods = "gibbs", "swendsen-wang"
    states = [model.sample(20, method=method, rng=0).state for method in methods]
    return [*states, model.marginals(method="bp").probabilities]


def mrf_calls(model):
    return [model.marginals(method=method)[0, 0] for method in ("exact", "bp")]


def ergm_calls(model):
    return [model.sample_statistics(20, rng=0)]


def mixture_model():
    means = rng().normal(size=(8, 2, 3))
    emissions = mx.emissions.GaussianMixture(np.full((8, 2), 0.5), means, variances=1.0)
    return random_model(rng(), 8).replace(emissions=emissions)


CASES = {
    "hmm": (lambda: random_model(rng(), 17), hmm_calls),
    "sparse hmm": (lambda: random_model(rng(), 33, "sparse", "diagonal"), hmm_calls),
    "mixture hmm": (mixture_model, hmm_calls),
    "hsmm": (examples.activities, hidden_calls),
    "hhmm": (examples.words, hidden_calls),
    "chain": (lambda: mx.MarkovChain(random_rows(rng(), 200, 200)), chain_calls),
    "sparse chain": (lambda: mx.MarkovChain(grid_walk(40, 0.2, 0.25)), chain_calls),
    "ngram": (
        lambda: mx.NGram.fit(rng().integers(9, size=999), boundaries=False).model,
        ngram_calls,
    ),
    "ctmc": (lambda: examples.mm1k(capacity=2000).model, ctmc_calls),
    "mdp": (lambda: examples.forest(3000), mdp_calls),
    "pomdp": (lambda: random_pomdp(rng(), 20), pomdp_calls),
    "ising": (lambda: mx.Ising((64, 64), 0.2, True, field=0.1), lattice_calls),
    "potts": (lambda: mx.Potts((48, 48), 3, 0.3, False), lattice_calls),
    "mrf": (lambda: mx.Ising((12, 12), 0.2, False, field=0.1).to_mrf(), mrf_calls),
    "ergm": (examples.friendships, ergm_calls),
}


@pytest.mark.parametrize("case", CASES)
def test_threads_share_a_model(case):
    make, calls = CASES[case]
    expected, shared, together = calls(make()), make(), Barrier(N_THREADS)

    def work(_):
        together.wait()
        return calls(shared)

    with ThreadPoolExecutor(N_THREADS) as pool:
        for found in pool.map(work, range(N_THREADS)):
            for ours, alone in zip(found, expected, strict=True):
                assert_array_equal(ours, alone)
