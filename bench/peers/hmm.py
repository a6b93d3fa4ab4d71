"""hmmlearn, dynamax and deeptime, each prepared for `Row.peer_apart`.

An answer is flat: a state or a row of posteriors for each step, the total log-likelihood, or for
one EM iteration the new transitions and the new emission probabilities or means.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Work:
    """A model and its data as plain arrays, with the sequences end to end in `x`."""

    initial: np.ndarray
    transitions: np.ndarray
    x: np.ndarray
    lengths: np.ndarray
    probabilities: np.ndarray | None = None
    means: np.ndarray | None = None
    variances: np.ndarray | None = None

    @property
    def is_categorical(self):
        return self.probabilities is not None

    @property
    def spans(self):
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.lengths).tolist()])]

    def head(self, steps):
        """Keep the first sequences that fit in so many steps, or else the start of the first."""
        fitting = self.lengths[np.cumsum(self.lengths) <= steps]
        lengths = fitting if len(fitting) else np.array([steps])
        return replace(self, x=self.x[: lengths.sum()], lengths=lengths)


def hmmlearn(work, task, implementation="scaling"):
    from hmmlearn import hmm

    settings = {"implementation": implementation, "init_params": "", "n_iter": 1}
    if work.is_categorical:
        symbols = work.probabilities.shape[1]
        model = hmm.CategoricalHMM(len(work.initial), n_features=symbols, **settings)
    else:
        model = hmm.GaussianHMM(len(work.initial), "diag", **settings)
    x = work.x.reshape(len(work.x), -1)

    def reset():
        model.startprob_, model.transmat_ = work.initial, work.transitions
        if work.is_categorical:
            model.emissionprob_ = work.probabilities
        else:
            model.means_, model.covars_ = work.means, work.variances

    def em():
        reset()
        model.fit(x, work.lengths)
        return model.transmat_, model.emissionprob_ if work.is_categorical else model.means_

    reset()
    calls = {
        "viterbi": lambda: model.predict(x, work.lengths),
        "log_likelihood": lambda: model.score(x, work.lengths),
        "posteriors": lambda: model.predict_proba(x, work.lengths),
        "em": em,
    }
    return calls[task], lambda answer: answer


def dynamax(work, task):
    """Prepare its inference functions under jit and vmap, on data padded to the longest length."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

    longest, n_states = work.lengths.max(), len(work.initial)
    is_real = np.arange(longest) < work.lengths[:, None]
    is_ragged = not is_real.all()
    padded = np.zeros(is_real.shape + work.x.shape[1:], work.x.dtype)
    padded[is_real] = work.x
    initial, transitions = jnp.asarray(work.initial), jnp.asarray(work.transitions)
    gaussian = None if work.is_categorical else _log_densities(work)

    def masked(by_step, length):
        return (
            jnp.where(jnp.arange(longest)[:, None] < length, by_step, 0) if is_ragged else by_step
        )

    def log_emissions(x, length):
        logs = jnp.asarray(np.log(work.probabilities.T))[x] if work.is_categorical else gaussian(x)
        return masked(logs, length)

    def viterbi(x, length):
        logs = log_emissions(x, length)
        if is_ragged:
            logs = logs.at[length - 1].add(-jnp.asarray(_best_onward(work))[longest - length])
        return hmm_posterior_mode(initial, transitions, logs)

    def log_likelihood(x, length):
        return hmm_filter(initial, transitions, log_emissions(x, length)).marginal_loglik

    def smooth(x, length):
        # Under jit, whichever of its results goes unused is never computed.
        return hmm_smoother.__wrapped__(initial, transitions, log_emissions(x, length))

    def expectations(x, length):
        found = smooth(x, length)
        moves, weights = found.trans_probs, found.smoothed_probs
        if is_ragged:  # a move into the padding has its prior probability
            moves -= transitions * (weights - masked(weights, length - 1))[:-1].sum(axis=0)[:, None]
        return moves, masked(weights, length)

    def over_batch(function):
        if len(padded) == 1:
            return lambda x, lengths: jax.tree.map(lambda y: y[None], function(x[0], lengths[0]))
        return jax.vmap(function)

    def em(x, lengths):
        moves, weights = over_batch(expectations)(x, lengths)
        weights, x = weights.reshape(-1, n_states), x.reshape(-1, *x.shape[2:])
        if work.is_categorical:
            counts = jax.ops.segment_sum(weights, x, work.probabilities.shape[1])
            return _normalized(moves.sum(axis=0)), _normalized(counts.T)
        return _normalized(moves.sum(axis=0)), *_moments(weights, x)

    function, answer = {
        "viterbi": (over_batch(viterbi), lambda paths: np.asarray(paths)[is_real]),
        "log_likelihood": (over_batch(log_likelihood), lambda totals: float(totals.sum())),
        "posteriors": (
            over_batch(lambda x, length: smooth(x, length).smoothed_probs),
            lambda posteriors: np.asarray(posteriors)[is_real],
        ),
        "em": (em, lambda model: (np.asarray(model[0]), np.asarray(model[1]))),
    }[task]
    compiled, arguments = jax.jit(function), (jnp.asarray(padded), jnp.asarray(work.lengths))
    return lambda: jax.block_until_ready(compiled(*arguments)), answer


def deeptime(work, task):
    """Prepare its compiled kernels. Its Gaussians are scalar, so numpy supplies those densities."""
    from deeptime.markov.hmm._hmm_bindings import output_models, util

    initial, transitions, x, spans = work.initial, work.transitions, work.x, work.spans
    alpha, beta = np.empty((2, work.lengths.max(), len(initial)))
    if work.is_categorical:
        look_up = output_models.discrete.to_output_probability_trajectory
        densities = partial(look_up, x, work.probabilities)
    else:
        gaussian = _log_densities(work)

        def densities():
            return np.exp(gaussian(x))

    def viterbi(table):
        return util.viterbi(transitions, table, initial)

    def log_likelihood(table):
        return util.forward(transitions, table, initial, alpha)

    def posteriors(table):
        gamma = np.empty(table.shape)
        util.forward(transitions, table, initial, alpha)
        util.backward(transitions, table, beta)
        util.state_probabilities(alpha, beta, gamma, len(table))
        return gamma

    def over_batch(function):
        def each():
            table = densities()
            return [function(table[span]) for span in spans]

        return each if len(spans) > 1 else lambda: [function(densities())]

    def em():
        table = densities()
        gamma, counts = np.empty_like(table), np.empty_like(transitions)
        moves = np.zeros_like(transitions)
        for span in spans:
            steps = table[span]
            util.forward_backward(
                transitions, steps, initial, alpha, beta, gamma[span], counts, len(steps)
            )
            moves += counts
        if not work.is_categorical:
            return _normalized(moves), *_moments(gamma, x)
        emitted = np.zeros_like(work.probabilities)
        output_models.discrete.update_p_out(x, gamma, emitted)
        return _normalized(moves), _normalized(emitted)

    return {
        "viterbi": (over_batch(viterbi), np.concatenate),
        "log_likelihood": (over_batch(log_likelihood), sum),
        "posteriors": (over_batch(posteriors), np.concatenate),
        "em": (em, lambda model: model[:2]),
    }[task]


def _log_densities(work):
    """Return the function from observations to Gaussian log densities, as two matrix products."""
    squares, linear = (-0.5 / work.variances).T, (work.means / work.variances).T
    constants = -0.5 * (work.means**2 / work.variances + np.log(2 * np.pi * work.variances)).sum(1)
    return lambda x: (x * x) @ squares + x @ linear + constants


def _best_onward(work):
    """Return each state's best log probability of k more moves: what padding adds to its score."""
    logs, best = np.log(work.transitions), [np.zeros(len(work.initial))]
    for _ in range(work.lengths.max()):
        best.append((logs + best[-1]).max(axis=1))
    return np.array(best)


def _normalized(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def _moments(weights, x):
    totals = weights.sum(axis=0)[:, None]
    means = weights.T @ x / totals
    return means, weights.T @ (x * x) / totals - means**2
