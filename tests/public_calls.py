"""Every public call, with small good arguments.

A subject is an object or a module, with good arguments by name. Its calls are its constructor and
its public methods or functions. The key ``"fit.x"`` gives `x` to `fit` alone.
"""

import dataclasses
import inspect
from functools import cache, partial
from types import SimpleNamespace

import dask.array
import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd

import markovx as mx
from markovx import durations, emissions, examples

ROWS = np.array([[0.75, 0.25], [0.5, 0.5]])
STEPS = np.array([0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 1, 0])
VECTORS = np.column_stack([STEPS, 1 - np.roll(STEPS, 3)])
RING = np.roll(np.eye(6), 1, 0) + np.roll(np.eye(6), -1, 0)
COINS = emissions.Categorical(ROWS)

# Whatever takes these gets them, and is brief.
COMMON = {
    **dict.fromkeys(["burn_in", "restarts", "thin", "generations", "trials"], 1),
    **dict.fromkeys(["count", "k", "steps", "horizon", "max_iter", "n_states", "chains"], 2),
    **dict.fromkeys(["length", "longest", "samples", "simulations", "particles", "sweeps"], 8),
    "rng": 0,
    "time_limit": 5.0,
    "x": STEPS,
    "t": np.array([0.5, 1.0]),
}
SUBJECTS = {}


def subject(function):
    SUBJECTS[function.__name__] = cache(function)
    return function


def calls_of(name):
    """Return each call of a subject, by name: a function, and good arguments for it."""
    thing, given = SUBJECTS[name]()
    given = COMMON | given
    found = {key: getattr(thing, key, None) for key in dir(thing) if not key.startswith("_")}
    calls = {
        key: (function, _arguments(key, function, given))
        for key, function in found.items()
        if inspect.isroutine(function) and key != "replace" and given.get(key) is not NotImplemented
    }
    if not inspect.ismodule(thing) and given.get("new") is not NotImplemented:
        own = _arguments("new", type(thing), _parameters(thing)) | _only("new", given)
        calls["new"] = type(thing), own
    return calls


def _parameters(thing):
    if dataclasses.is_dataclass(thing):
        return {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    return thing._parameters() if hasattr(thing, "_parameters") else {}


def _only(call, given):
    return {key.split(".")[1]: good for key, good in given.items() if key.startswith(f"{call}.")}


def _arguments(call, function, given):
    """Return every named parameter's good value, or else its default."""
    return {
        name: given.get(name, parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    } | _only(call, given)


@subject
def functions():
    return mx, {
        **dict.fromkeys(["sent", "decoded", "true", "found"], STEPS),
        **dict.fromkeys(["load", "save"], NotImplemented),  # each format is a subject
        "options": NotImplemented,  # it checks only as its block starts
        "image": np.tile(STEPS, (6, 1)),
        "graph": RING,
        "personalization": np.ones(6),
        "max_memory": 1,
    }


@subject
def sequences():
    return mx.Sequences(STEPS, [5, 7], keys=["a", "b"]), {
        "new.values": STEPS,
        "new.lengths": np.array([5, 7]),
        "new.keys": ["a", "b"],
        "frame": pd.DataFrame({"seen": STEPS, "who": STEPS[::-1], "when": range(12)}),
        "from_frame.values": "seen",
        "by": "who",
        "order": "when",
        "key": "a",
        "values": STEPS,
    }


_HIDDEN = {
    "emissions": emissions.Categorical,
    "labels": STEPS,
    "path": STEPS,
    "name": 0,
    "weights": np.ones(1),
}


@subject
def hmm():
    model = mx.HMM(ROWS[0], ROWS, COINS, final=ROWS[1])
    return model, _HIDDEN | {
        "statistics": model.statistics(STEPS),
        "transitions": np.stack([ROWS] * 11),
        "compare.n_states": [1],
        "prior": {"transitions": ROWS, "emissions": {"concentrations": ROWS}},
    }


@subject
def hmm_on_batches():
    model = mx.HMM(ROWS[0], ROWS, emissions.Gaussian(ROWS, variances=ROWS))
    x, path = np.stack([VECTORS + ROWS[0], VECTORS * 2.0]), np.stack([STEPS, STEPS])
    return model, _HIDDEN | {
        "x": x,
        "emissions": emissions.Gaussian,
        "labels": path,
        "path": path,
        "weights": np.ones(2),
        "statistics": model.statistics(x),
        "compare": NotImplemented,
        "prior": mx.HMM.fit_variational(x, 2, emissions.Gaussian, restarts=1, rng=0).posterior,
    }


@subject
def stream():
    model = hmm()[0]
    return model.stream(lag=1), {"observation": 1, "new.model": model}


@subject
def decoding():
    return hmm()[0].viterbi(STEPS), {}


@subject
def hsmm():
    return mx.HSMM(ROWS[0], 1 - np.eye(2), ROWS, COINS), _HIDDEN


@subject
def level():
    return mx.Level(ROWS[0], ROWS, ROWS[0], COINS), {"name": 0}


@subject
def hhmm():
    model = mx.HHMM(mx.Level(ROWS[0], ROWS, 0, [level()[0]] * 2))
    return model, _HIDDEN | {
        "shape": (2, 2),
        "fit_gibbs.samples": 8,
        "fit_gibbs.burn_in": 1,
        "fit_variational.max_iter": 2,
        "name": model.states[0],
        "level": 0,
        "statistics": model.statistics(STEPS),
        "path": model.viterbi(STEPS).path,
        "labels": list(map(tuple, VECTORS.tolist())),
    }


@subject
def nested_decoding():
    return hhmm()[0].viterbi(STEPS), {"level": 0}


@subject
def hdp_hmm():
    return mx.HDPHMM, {"emissions": emissions.Categorical, "new": NotImplemented}


@subject
def infinite_hhmm():
    initial, transitions = [ROWS[:1], ROWS], [ROWS[np.newaxis], np.stack([ROWS, ROWS])]
    return mx.InfiniteHHMM(initial, transitions, [ROWS[0]], 0.9, COINS), {
        "level": 0,
        "name": (0, 0),
    }


def _add_emissions(name, model, observations=VECTORS, **more):
    given = {"observations": observations, "states": STEPS, "rng": np.random.default_rng(0)}
    # Ours leave these to the families that users write.
    given |= dict.fromkeys(["guess", "statistics", "update", "prior"], NotImplemented)
    SUBJECTS[name] = lambda: (model, given | more)


_add_emissions("categorical", COINS, STEPS)
_add_emissions("bernoulli", emissions.Bernoulli(ROWS))
_add_emissions("poisson", emissions.Poisson(ROWS))
_add_emissions("multinomial", emissions.Multinomial(ROWS, trials=3))
_add_emissions("gaussian", emissions.Gaussian(ROWS, variances=ROWS))
_add_emissions("full_gaussian", emissions.Gaussian(ROWS, covariances=np.stack([np.eye(2)] * 2)))
_add_emissions("mixture", emissions.GaussianMixture(ROWS, ROWS, variances=ROWS), STEPS)
_add_emissions(
    "independent",
    emissions.Independent([COINS, emissions.Poisson(ROWS[0])]),
    parts=[emissions.Poisson],
)
_add_emissions(
    "log_scores",
    emissions.LogScores(priors=ROWS[0]),
    VECTORS - 3.0,
    sample=NotImplemented,
    states=[1, 0],
)


def _add_prior(name, family, x=VECTORS):
    def make():
        fit = partial(mx.HMM.fit_variational, x, 2, family, restarts=1, max_iter=2, rng=0)
        prior = fit().posterior["emissions"]
        sums = mx.HMM(ROWS[0], ROWS, prior.mean()).statistics(x).emissions
        given = {"observations": x, "states": STEPS, "rng": np.random.default_rng(0)}
        return prior, given | {"statistics": sums, "at": prior.mean(), "prior": prior}

    SUBJECTS[name] = cache(make)


_add_prior("categorical_prior", emissions.Categorical, STEPS)
_add_prior("bernoulli_prior", emissions.Bernoulli)
_add_prior("poisson_prior", emissions.Poisson)
_add_prior("multinomial_prior", emissions.Multinomial, np.column_stack([STEPS, 1 - STEPS]))
_add_prior("normal_gamma", emissions.Gaussian.family(covariance="diagonal"))
_add_prior("normal_wishart", emissions.Gaussian.family(covariance="full"))
_add_prior("independent_prior", emissions.Independent.family([emissions.Poisson] * 2))


@subject
def dirichlet():
    prior = mx.priors.Dirichlet(ROWS)
    return prior, {"statistics": ROWS, "prior": prior, "rng": np.random.default_rng(0)}


def _add_durations(name, model):
    given = dict.fromkeys(["counts", "ended", "censored"], ROWS)
    given |= {"states": STEPS, "rng": np.random.default_rng(0)}
    SUBJECTS[name] = lambda: (model, given)


_add_durations("geometric_stays", durations.Geometric(ROWS[0]))
_add_durations("negative_binomial_stays", durations.NegativeBinomial([2, 3], ROWS[0]))
_add_durations("poisson_stays", durations.Poisson(ROWS[0]))
_add_durations("table_of_stays", durations.Table(ROWS))


_CHAIN = {"duration": 2.0, "start": 0, "targets": [1], "name": 0, "values": ROWS[0]}


@subject
def chain():
    return mx.MarkovChain(ROWS), _CHAIN | {"stop": 1, "state": 0, "until": [1]}


@subject
def inhomogeneous_chain():
    return mx.InhomogeneousChain(np.stack([ROWS] * 11)), _CHAIN


@subject
def ngram():
    return mx.NGram.fit(STEPS).model, {"name": 0, "symbol": 0, "prompt": STEPS[:3]}


@subject
def ctmc():
    return mx.CTMC(ROWS - np.eye(2)), _CHAIN | {
        "frame": pd.DataFrame({"time": np.arange(12.0), "state": STEPS}),
        "moves": [(0, 1), (1, 0)],
        "rates": {(0, 1): 1.0, (1, 0): 2.0},
        "rewards": ROWS[0],
        "on_moves": {(0, 1): 1.0},
        "transition_matrix.t": 1.0,
        "drift": 0.0,
        "volatility": 1.0,
        "grid": np.linspace(0, 1, 4),
    }


@subject
def birth_death():
    return mx.BirthDeath(1.0, 2.0), _CHAIN


@subject
def random_walk():
    return mx.RandomWalk(0.25, 0.5), _CHAIN


@subject
def rate():
    return mx.Rate(np.array([1.0, 2.0]), denominator=np.ones(2), table=np.array([0.0, 1.0])), {}


_DECISIONS = {"policy": np.array([0, 1]), "start": 0, "name": 0, "max_iter": 1000}


@subject
def mdp():
    model = mx.MDP(np.stack([ROWS, ROWS[::-1]]), ROWS, 0.5, allowed=ROWS > 0)
    return model, _DECISIONS | {
        "terminal": ROWS[0],
        "goals": [1],
        "subgoal_option.name": "go",
        "options": [option()[0]],
        "from_gymnasium": NotImplemented,
    }


@subject
def option():
    return mx.Option([0], {0: 1}, [1], name="go"), {}


@subject
def options_mdp():
    model = mdp()[0].with_options([option()[0]])
    return model, _DECISIONS | {"options": [option()[0].replace(name="again")]}


_BELIEFS = {"belief": ROWS[0], "beliefs": ROWS, "action": 0, "observation": 0, "step": 0, "name": 0}
_BELIEFS["positions_among"] = NotImplemented  # takes a private class


@subject
def pomdp():
    stack = np.stack([ROWS, ROWS[::-1]])
    return mx.POMDP(stack, stack, ROWS, 0.5), _BELIEFS | {
        "policy": alpha_policy()[0],
        "graph": policy_graph()[0],
        "alphas": ROWS,
    }


@subject
def alpha_policy():
    return mx.AlphaPolicy(ROWS, [0, 1], successors=1 - np.eye(2, dtype=int)), _BELIEFS | {}


@subject
def policy_graph():
    return mx.PolicyGraph([0, 1], np.array([[0, 1], [1, 0]])), _BELIEFS


def _add_planner(name, kind, **settings):
    def make():
        model = pomdp()[0]
        given = {"model": model, "rng": 0} | settings
        hidden = dict.fromkeys(["act", "suited_to"], NotImplemented)  # the simulation's own calls
        new = {f"new.{key}": good for key, good in given.items()}
        return kind(**given), _BELIEFS | given | new | hidden

    SUBJECTS[name] = cache(make)


_NETWORK = mx.pomdp.MLP(hidden=(2,), updates=1, rng=0)
_NETWORK.fit(ROWS, ROWS, ROWS[0])
_add_planner("and_or_search", mx.AndOrSearch, depth=2)
_add_planner("pomcp", mx.POMCP, simulations=8)
_add_planner("beta_zero", mx.BetaZero, network=_NETWORK)


@subject
def simulator():
    model = examples.light_dark()
    return model, {
        **dict.fromkeys(["belief", "states"], np.arange(4.0)),
        **dict.fromkeys(["start", "step", "features", "log_likelihood", "new"], NotImplemented),
        "action": "up",
        "observation": 1.0,
        "policy": mx.POMCP(model, simulations=2, depth=2, rng=0),
    }


def _lattice(state):
    return {
        "state": state,
        "start": state,
        "images": np.tile(state, (2, 2)),
        "periodic": False,
        "labels": 3,
        "beta": 0.3,
        "couplings": RING,
        "schedule": np.full(8, 0.3),
        "snapshot_every": 2,
    }


@subject
def ising():
    return mx.Ising((3, 4), 0.3, True), _lattice(STEPS.reshape(3, 4) * 2 - 1)


@subject
def potts():
    model = mx.Potts((3, 4), 3, 0.3, False, field=np.linspace(0, 1, 36).reshape(3, 4, 3))
    return model, _lattice(VECTORS.sum(axis=1).reshape(3, 4))


@subject
def run():
    return ising()[0].sample(8, snapshot_every=2, frequencies=True, rng=0), {}


@subject
def factor():
    return mx.Factor((0, 1), ROWS), {"scopes": np.array([[0, 1], [1, 2]]), "tables": ROWS}


@subject
def mrf():
    return mx.MRF([2, 2, 2], [factor()[0], mx.Factor((1, 2), ROWS)]), {
        "data": VECTORS,
        "scopes": [(0, 1)],
        "fit.variables": None,
        "variable": 0,
        "variables": [0, 1],
        "first": [0],
        "second": [2],
        "given": [1],
        "evidence": {2: 0},
        "configurations": np.eye(3, dtype=int),
    }


@subject
def network():
    return mx.Network(RING, attributes={"side": STEPS[:6]}), {
        "new.graph": RING,
        "new.attributes": {"side": STEPS[:6]},
    }


@subject
def ergm():
    model = mx.ERGM(6, ["edges", "triangles"], np.array([-1, 0.5]))
    return model, {"graph": RING, "terms": ["edges"], "start": RING, "fit.samples": None}


def _add_estimator(name, x, **settings):
    kind = getattr(mx.estimators, name)
    settings.update(n_components=2, n_iter=2, random_state=0)

    def make():
        model = kind(**settings).fit(x)
        inherited = [key for key in dir(model) if key.endswith(("_request", "_routing", "_params"))]
        given = {"X": x, "lengths": np.array([5, 7]), "n_samples": 4, "new": NotImplemented}
        return model, given | dict.fromkeys(inherited, NotImplemented)

    def unfitted():
        def fit(**arguments):
            return kind(**arguments).fit(x)

        fit.__signature__ = inspect.signature(kind)  # a constructor leaves its checks to `fit`
        return SimpleNamespace(fit=fit), settings | {"new": NotImplemented}

    SUBJECTS[name], SUBJECTS[f"new_{name}"] = cache(make), unfitted


_add_estimator("CategoricalHMM", STEPS[:, np.newaxis])
_add_estimator("GaussianHMM", VECTORS + ROWS[STEPS[::-1]])
_add_estimator("GMMHMM", VECTORS + ROWS[STEPS[::-1]])
_add_estimator("PoissonHMM", VECTORS)
_add_estimator("MultinomialHMM", np.column_stack([STEPS, 1 - STEPS]), n_trials=1)


@subject
def classic_models():
    return examples, {"flip": 0.1, "side": 8, "n_bits": 24, "pupils": 8, "box": 2, "n_rocks": 2}


@subject
def plots():
    solved = pomdp()[0].solve(time_limit=5.0)
    return mx.plot, {
        "runs": [ising()[0].sample(64, rng=0)],
        "alpha_vectors.policy": alpha_policy()[0],
        "between": [0, 1],
        "bounds.solution": solved,
        "by_state.path": STEPS,
        "by_state.time": np.arange(12.0),
        "chain": chain()[0],
        "starts": [0],
        "diagram.positions": {0: (0, 0), 1: (1, 0)},
        "durations.model": hsmm()[0],
        "goodness_of_fit.result": ergm()[0].goodness_of_fit(RING, count=4, rng=0),
        "fit": hmm()[0].refit(STEPS, max_iter=2),
        "jumps.path": ctmc()[0].sample(2.0, rng=0),
        "states": [0, 1],
        "state": VECTORS,
        "marginals.result": mrf()[0].marginals(),
        "variables": [0, 1],
        "nested_segments.path": nested_decoding()[0],
        "network.model": mrf()[0],
        "network.positions": {0: (0, 0), 1: (1, 0), 2: (1, 1)},
        "highlight": [0],
        "over_time.model": ctmc()[0],
        "policy_grid.solution": mdp()[0].solve(),
        "shape": (1, 2),
        "arrows": {0: (0, 1)},
        "model": hmm()[0],
    }


def _add_distributed(name, x):
    SUBJECTS[name] = lambda: (
        mx.distributed,
        {
            "x": x,
            "model": hmm()[0],
            "emissions": emissions.Categorical,
            "sample.model": ising()[0],
            "betas": [0.3],
            "frame": _FRAME,
            **{"values": "seen", "by": "who", "order": "when"},
        },
    )


_FRAME = dask.dataframe.from_pandas(sequences()[1]["frame"], npartitions=1)
_add_distributed("on_bags", dask.bag.from_sequence([STEPS, STEPS], npartitions=1))


def _add_format(ending, make):
    def saved():
        mx.save(value := make()[0], path := f"good{ending}")
        calls = SimpleNamespace(load=mx.load, save=mx.save)
        return calls, {"value": value, "path": path, "new": NotImplemented}

    SUBJECTS[f"{ending[1:]}_files"] = saved


_add_format(".json", hmm)
_add_format(".npz", hmm)
_add_format(".csv", chain)
_add_format(".pomdp", pomdp)
_add_format(".alpha", alpha_policy)
_add_format(".pg", policy_graph)
_add_format(".policy", alpha_policy)
_add_format(".uai", mrf)
_add_format(".evid", lambda: [{2: 0}])
