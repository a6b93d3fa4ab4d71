"""A whole default fit, starts included, beside hmmlearn with the restarts that it needs."""

import logging
import math
import time

import numpy as np
import pytest
from hmmlearn import hmm

import markovx as mx

RELIABILITY = 19 / 20


def race_to_optimum(row, x, n_states, family, optimum, peer, peer_x, n_seeds):
    fit = row.ours(lambda: mx.HMM.fit(x, n_states, family, rng=0), unit="fit")
    assert fit.log_likelihood == pytest.approx(optimum, abs=1e-3)

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    settings = {"n_iter": 1000, "tol": 1e-3, "implementation": "scaling"}
    began = time.perf_counter()
    models = [peer(n_states, random_state=seed, **settings).fit(peer_x) for seed in range(n_seeds)]
    seconds = (time.perf_counter() - began) / n_seeds
    share = np.mean([model.score(peer_x) > optimum - 0.01 for model in models])
    if share in (0, 1):  # if no run gets there, it needs more than were tried
        restarts = 1 if share else n_seeds
    else:
        restarts = math.ceil(math.log(1 - RELIABILITY) / math.log(1 - share))
    row.record_peer(f"hmmlearn in {restarts} run{'s' * (restarts > 1)}", restarts * seconds)
    row.expect_speedup(2)


@pytest.mark.parametrize(("n_states", "optimum"), [(2, -341.87870), (3, -328.52748)])
def test_earthquakes(row, data, n_states, optimum):
    """Default fit of 107 earthquake counts, {n_states} states."""
    x = np.loadtxt(data / "hmm" / "earthquakes.csv", delimiter=",", skiprows=1, dtype=int)[:, 1]
    race_to_optimum(row, x, n_states, mx.emissions.Poisson, optimum, hmm.PoissonHMM, x[:, None], 40)


def test_phage_genome(row, data):
    """Default fit of the phage genome, 2 states."""
    (x,) = mx.load(data / "hmm" / "lambda_phage.fa")
    codes = np.unique(x, return_inverse=True)[1][:, None]
    race_to_optimum(
        row, x, 2, mx.emissions.Categorical, -66678.07128, hmm.CategoricalHMM, codes, 10
    )
