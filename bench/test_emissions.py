"""The families of counts and of mixtures, beside hmmlearn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from markovx.emissions import GaussianMixture, Multinomial, Poisson

LENGTH, COUNT, PEER_COUNT = 200, 250, 20
FAMILIES = {
    "poisson": "Poisson counts",
    "poisson-8": "Poisson counts",
    "poisson-large": "Poisson counts",
    "multinomial": "Multinomial counts",
    "mixture": "Gaussian mixtures",
    "mixture-full": "Gaussian mixtures",
}

pytestmark = pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")


def random_emissions(family, n, rng):
    if family.startswith("poisson"):
        rates = rng.uniform(1, 30, (n, 8 if family == "poisson-8" else 1))
        return Poisson(1e4 + 10 * rates if family == "poisson-large" else rates)
    if family == "multinomial":
        return Multinomial(rng.dirichlet(np.full(10, 3), n), trials=20)
    weights, means = rng.dirichlet([5] * 3, n), rng.normal(0, 0.5, (n, 3, 13))
    variances = rng.uniform(0.5, 1.5, means.shape)
    if family == "mixture":
        return GaussianMixture(weights, means, variances=variances)
    return GaussianMixture(weights, means, covariances=variances[..., None] * np.eye(13) + 0.2)


def hmmlearn_twin(model):
    """Return the estimator, a function that sets its parameters, and its and our first one."""
    from hmmlearn import hmm

    emissions, n = model.emissions, model.n_states
    settings = {"implementation": "scaling", "init_params": "", "n_iter": 1}
    if isinstance(emissions, Poisson):
        twin, names = hmm.PoissonHMM(n, **settings), {"lambdas_": "rates"}
    elif isinstance(emissions, Multinomial):
        twin = hmm.MultinomialHMM(n, n_trials=emissions.trials, **settings)
        names = {"emissionprob_": "probabilities"}
    else:
        form, spreads = (
            ("full", "covariances") if emissions.variances is None else ("diag", "variances")
        )
        twin = hmm.GMMHMM(n, n_mix=3, covariance_type=form, **settings)
        names = {"means_": "means", "weights_": "weights", "covars_": spreads}
        twin._init = lambda *_: None  # its k-means would run even though nothing is initialised
        twin.n_features = emissions.shape[0]

    def reset():
        twin.startprob_, twin.transmat_ = model.initial, model.transitions
        for theirs, ours in names.items():
            setattr(twin, theirs, getattr(emissions, ours).copy())

    reset()
    twin._check()
    return twin, reset, next(iter(names.items()))


@pytest.mark.parametrize("task", ["viterbi", "log_likelihood", "posteriors", "em"])
@pytest.mark.parametrize("n_states", [4, 16])
@pytest.mark.parametrize(("family", "kind"), FAMILIES.items(), ids=FAMILIES)
def test_batch(row, family, kind, n_states, task):
    """{kind}: decoding and EM, 4 and 16 states."""
    rng = np.random.default_rng(n_states)
    initial, *rows = rng.dirichlet(np.ones(n_states), 1 + n_states)
    model = mx.HMM(initial, (np.eye(n_states) + rows) / 2, random_emissions(family, n_states, rng))
    x = model.sample(LENGTH, count=COUNT, rng=rng).observations
    twin, reset, (their_name, our_name) = hmmlearn_twin(model)
    few = x[:PEER_COUNT]
    flat = few.reshape(-1, x.shape[-1]), [LENGTH] * PEER_COUNT

    def their_em():
        reset()
        return getattr(twin.fit(*flat), their_name)

    ours, theirs = {
        "viterbi": (lambda x: model.viterbi(x).indices, lambda: twin.predict(*flat)),
        "log_likelihood": (lambda x: model.log_likelihood(x).sum(), lambda: twin.score(*flat)),
        "posteriors": (model.posteriors, lambda: twin.predict_proba(*flat)),
        "em": (lambda x: getattr(model.refit(x, max_iter=1).model.emissions, our_name), their_em),
    }[task]
    row.ours(lambda: ours(x), units=LENGTH * COUNT, unit="step")
    answer = row.peer("hmmlearn", theirs, units=LENGTH * PEER_COUNT)
    assert_allclose(np.ravel(ours(few)), np.ravel(answer), rtol=1e-8, atol=1e-8)
    row.expect_speedup(10)
