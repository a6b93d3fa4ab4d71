import pickle

import numpy as np
import pytest
from bayes_cases import family_of, model_of, numbers_of, prior_of, separated
from geweke import LIMIT, geweke

import markovx as mx
from markovx._core.bayes import Counted
from markovx._core.dirichlet import dirichlet
from markovx._core.observations import read_observations
from markovx.emissions import Gaussian, Poisson
from markovx.hierarchy.dirichlet_process import GammaPrior
from markovx.hierarchy.hdp import sampler
from markovx.hierarchy.hdp.sampler import Hyperpriors, Process, Sampler, State
from markovx.hmm.bayesian import Counter

BRIEF = {"samples": 10, "burn_in": 10, "rng": 0}


def joint_test(stickiness, chains=60, steps=12, references=2000):
    hyperpriors = Hyperpriors(GammaPrior(3.0, 1.0), GammaPrior(3.0, 0.7), stickiness)
    one, three = prior_of("poisson", 1), prior_of("poisson", 3)

    def draw_prior(rng):
        diversity, concentration = (prior.draw(rng) for prior in hyperpriors[:2])
        weights = dirichlet([diversity / 3] * 3, rng)
        rho = rng.beta(*stickiness) if stickiness else 0.0
        moves = dirichlet(concentration * ((1 - rho) * weights + rho * np.eye(3)), rng)
        initial = dirichlet(concentration * weights, rng)
        values = {"initial": initial, "transitions": moves, "emissions": three.draw(rng)}
        steps = [rng.multinomial(1, initial, size=3).argmax(axis=1)]
        for _ in range(4):
            steps.append(rng.multinomial(1, moves[steps[-1]]).argmax(axis=1))
        counted = Counted({}, values, 0.0, 15, np.transpose(steps).ravel())
        return State(Process(diversity, concentration, rho, weights), np.arange(3), counted)

    def step(state, rng):
        emissions, path = state.counted.at["emissions"], state.counted.path
        x = emissions.sample(path, rng).reshape(3, 5, 2)
        counter = Counter(read_observations(x, (2,), None), None, one.form)
        counted = state.counted._replace(statistics=counter.along(one, emissions, path, rng))
        return Sampler(counter, one, hyperpriors).update(state._replace(counted=counted), rng)

    def summarize(state):
        values, path, process = state.counted.at, state.counted.path, state.process
        moves, rates = values["transitions"], values["emissions"].rates[:, 0]
        of_path = [len(set(path)), np.sum(path[1:] == path[:-1]), moves[path[:4], path[1:5]].min()]
        of_first = [process.weights[state.active[path[0]]], values["initial"][path[0]]]
        return [*process[:3], process.weights.max(), *of_path, *of_first, rates[path[0]], rates[-1]]

    return geweke(draw_prior, step, summarize, chains=chains, steps=steps, references=references)


# In the second case states are often inactive, and paths are often kept.
@pytest.mark.parametrize(("stickiness", "rare"), [((2.0, 3.0), sampler._RARE), (None, 1.0)])
def test_the_sampler_keeps_the_joint_distribution(stickiness, rare, monkeypatch):
    monkeypatch.setattr(sampler, "_RARE", rare)
    assert joint_test(stickiness) < LIMIT


def test_a_sampler_that_credits_too_few_tables_to_stickiness_fails(monkeypatch):
    right = sampler.sticky_tables
    monkeypatch.setattr(sampler, "sticky_tables", lambda n, rho, w, rng: right(n, rho, 2 * w, rng))
    assert joint_test((2.0, 3.0)) > LIMIT


@pytest.mark.parametrize(
    ("kind", "n_states", "sticky"),
    [
        ("gaussian", 3, False),
        ("gaussian", 12, True),
        ("poisson", 5, False),
        ("categorical", 5, True),
        ("categorical", 12, False),
    ],
)
def test_the_states_are_found(kind, n_states, sticky):
    truth = separated(kind, n_states, sticky, np.random.default_rng(0))
    states, x = vars(truth.sample(300 * max(n_states, 7), rng=0)).values()
    fit = mx.HDPHMM.fit(x, type(truth.emissions), **BRIEF)
    assert fit.model.n_states == n_states < fit.truncation
    known = mx.HMM.fit_labeled(x, states, type(truth.emissions)).model.emissions
    assert numbers_of(fit.model.emissions) == pytest.approx(numbers_of(known), rel=0.1, abs=0.1)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))
    assert (fit.stickiness.mean() > 0.5) == sticky
    for sample, n_visited in zip(fit.samples, fit.n_states, strict=True):
        assert sample.n_states == n_visited
        assert np.mean(sample.viterbi(x).path == states) > 0.9


@pytest.mark.parametrize("seed", [0, 1])
def test_a_state_is_not_left_split_by_its_symbols(seed):
    truth = separated("categorical", 5, True, np.random.default_rng(0))
    x = truth.sample(2100, rng=0).observations
    assert mx.HDPHMM.fit(x, type(truth.emissions), samples=1, rng=seed).model.n_states == 5


def test_noise_is_one_state():
    x = np.random.default_rng(0).normal(size=2000)
    fit = mx.HDPHMM.fit(x, Gaussian, sticky=False, **BRIEF)
    assert (fit.model.n_states, fit.stickiness.max()) == (1, 0)


@pytest.mark.parametrize("kind", ["tied", "bernoulli", "independent"])
def test_other_families_in_a_batch_with_gaps(kind):
    x = model_of(kind).sample(200, count=4, rng=0).observations.astype(float)
    x[:, ::9] = x[:, ::4, -1] = np.nan
    fit = mx.HDPHMM.fit(mx.Sequences([*x, x[0, :0]]), family_of(kind), **BRIEF)
    assert fit.model.n_states == 2
    assert pickle.loads(pickle.dumps(fit)).samples == fit.samples


def test_the_truncation_grows_when_the_data_fill_it():
    rng = np.random.default_rng(0)
    x, prior = rng.poisson(np.repeat([1, 6, 15, 30], 50)), prior_of("poisson", 1)
    model = mx.HMM([0.5, 0.5], np.full((2, 2), 0.5), Poisson([[3.0, 3.0], [20.0, 20.0]]))
    counter = Counter(model._read(np.column_stack([x, x])), None, prior.form)
    chain = Sampler(counter, prior, Hyperpriors())
    state = chain.start(model._parameters(), rng)
    for _ in range(100):
        state = chain.sweep(state, rng)
    assert 2 < state.visited.sum() < len(state.process.weights)


@pytest.mark.parametrize("x", [[1.0], [2.0] * 50, [1.0, None, None]])
def test_next_to_no_data_is_one_state(x):
    assert mx.HDPHMM.fit(x, Gaussian, **BRIEF).model.n_states == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"alpha": 1}}, "any of the keys.*'diversity'"),
        ({"prior": {"diversity": 3}}, "diversity is 3, but must be a pair"),
        ({"prior": {"stickiness": (1, 0)}}, r"stickiness is \(1, 0\), but.*a beta"),
        ({"prior": {"stickiness": (1, 1)}, "sticky": False}, "Leave its prior out"),
        ({"samples": 0}, "samples is 0"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        mx.HDPHMM.fit([1, 2, 3], Poisson, **options)


@pytest.mark.parametrize(
    ("covariance", "slope", "noise"),
    [("diagonal", 0, 0), ("full", 0, 0), ("full", 1, 0), ("full", 1, 1e-3)],
)
def test_constant_and_collinear_columns_hide_no_state(covariance, slope, noise):
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([0, 4, 0, 4], 75))[:, np.newaxis]
    x = np.hstack([x, 7 + slope * x * [1, 2, -3] + noise * rng.normal(size=(300, 3))])
    fit = mx.HDPHMM.fit(x, Gaussian.family(covariance=covariance), **BRIEF)
    assert fit.model.emissions.means[:, 0] == pytest.approx([0, 4], abs=0.3)
    drawn = mx.HMM.fit_gibbs(x, 2, Gaussian.family(covariance=covariance), restarts=2, **BRIEF)
    assert drawn.model.emissions.means[:, 0] == pytest.approx([0, 4], abs=0.3)
