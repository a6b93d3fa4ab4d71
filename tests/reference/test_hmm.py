"""Enumeration of every path, in plain probabilities, checks each recursion."""

import math
from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from markovx.reference import gaussian, hmm

assert_close = partial(assert_allclose, rtol=1e-11, atol=0, strict=True)


class Problem:
    """A small random problem with zeros everywhere, and the weight of each of its paths."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.n_states = n = int(rng.integers(1, 5))
        self.n_steps = int(rng.integers(1, 6))
        zeros = rng.choice([0, 0.3, 0.6])

        def weights(*shape):
            return rng.uniform(0.1, 1, shape) * (rng.random(shape) >= zeros)

        def distributions(*shape):
            rows = weights(*shape)
            rows[rows.sum(axis=-1) == 0, rng.integers(n)] = 1
            return rows / rows.sum(axis=-1, keepdims=True)

        self.initial = distributions(1, n)[0]
        transitions = distributions(self.n_steps - 1, n, n) if seed % 2 else distributions(n, n)
        self.moves = np.broadcast_to(transitions, (self.n_steps - 1, n, n))
        self.emissions = weights(self.n_steps, n)
        self.final = 2 * weights(n) if seed % 3 else None
        self.end = np.ones(n) if self.final is None else self.final
        with np.errstate(divide="ignore"):
            self.arguments = self.initial, transitions, np.log(self.emissions)

        self.weights = {
            path: self.initial[path[0]] * self.along(path) * self.end[path[-1]]
            for path in self.paths(self.n_steps)
        }
        self.total = sum(self.weights.values())

    def solve(self, function, *more):
        return function(*self.arguments, *more, final=self.final)

    def paths(self, length):
        return product(range(self.n_states), repeat=length)

    def along(self, path, start=0):
        moves = (self.moves[t, i, j] for t, (i, j) in enumerate(pairwise(path), start))
        emissions = (self.emissions[t, j] for t, j in enumerate(path, start))
        return math.prod(moves) * math.prod(emissions)

    def forward(self):
        table = np.zeros((self.n_steps, self.n_states))
        for t in range(self.n_steps):
            for path in self.paths(t + 1):
                table[t, path[-1]] += self.initial[path[0]] * self.along(path)
        return table

    def backward(self):
        table = np.zeros((self.n_steps, self.n_states))
        table[-1] = self.end
        for t in range(self.n_steps - 1):
            for path in self.paths(self.n_steps - t - 1):
                table[t] += self.moves[t, :, path[0]] * self.along(path, t + 1) * self.end[path[-1]]
        return table

    def posteriors(self):
        table = np.zeros((self.n_steps, self.n_states))
        for path, weight in self.weights.items():
            table[range(self.n_steps), path] += weight / self.total
        return table


PROBLEMS = [Problem(seed) for seed in range(200)]
POSSIBLE = [problem for problem in PROBLEMS if problem.total > 0]
IMPOSSIBLE = [problem for problem in PROBLEMS if problem.total == 0]


def test_the_problems_cover_both_outcomes():
    assert len(POSSIBLE) > 80
    assert len(IMPOSSIBLE) > 20
    assert any(problem.forward()[-1].any() for problem in IMPOSSIBLE)


def test_log_likelihood():
    for problem in PROBLEMS:
        assert_close(np.exp(problem.solve(hmm.log_likelihood)), problem.total)


def test_path_log_prob():
    for problem in PROBLEMS:
        for path, weight in list(problem.weights.items())[::7]:
            assert_close(np.exp(problem.solve(hmm.path_log_prob, path)), weight)


def test_viterbi():
    for problem in POSSIBLE:
        found, best = problem.solve(hmm.viterbi), max(problem.weights.values())
        assert_close(problem.weights[tuple(found.path)], best)
        assert_close(np.exp(found.log_prob), best)


@pytest.mark.parametrize("k", [1, 2, 7, 2000])
def test_best_paths(k):
    for problem in POSSIBLE:
        found = problem.solve(hmm.best_paths, k)
        best = sorted(filter(None, problem.weights.values()), reverse=True)[:k]
        assert len({tuple(path) for path, _ in found}) == len(best)
        assert_close([problem.weights[tuple(path)] for path, _ in found], best)
        assert_close(np.exp([log_prob for _, log_prob in found]), best)


def test_forward_backward_and_filter():
    for problem in POSSIBLE:
        forward = problem.forward()
        assert_close(np.exp(problem.solve(hmm.log_forward)), forward)
        assert_close(np.exp(problem.solve(hmm.log_backward)), problem.backward())
        assert_close(problem.solve(hmm.filter), forward / forward.sum(axis=1, keepdims=True))


def test_posteriors():
    for problem in POSSIBLE:
        assert_close(problem.solve(hmm.posteriors), problem.posteriors())


def test_pair_posteriors_and_expected_transitions():
    for problem in POSSIBLE:
        pairs = np.zeros(problem.moves.shape)
        for path, weight in problem.weights.items():
            for t, (i, j) in enumerate(pairwise(path)):
                pairs[t, i, j] += weight / problem.total
        assert_close(problem.solve(hmm.pair_posteriors), pairs)
        assert_close(problem.solve(hmm.expected_transitions), pairs.sum(axis=0))


def test_posterior_decode():
    for problem in POSSIBLE:
        posteriors, steps = problem.posteriors(), range(problem.n_steps)
        sums = {path: posteriors[steps, path].sum() for path, w in problem.weights.items() if w}
        found = problem.solve(hmm.posterior_decode)
        assert_close(sums[tuple(found.path)], max(sums.values()))
        assert_close(np.exp(found.log_prob), problem.weights[tuple(found.path)])


def test_posterior_decode_avoids_a_forbidden_move_between_the_likeliest_states():
    problem = [0.4, 0.3, 0.3], [[1, 0, 0], [0, 1, 0], [0, 1, 0]], np.zeros((2, 3))
    assert hmm.posteriors(*problem).argmax(axis=1).tolist() == [0, 1]
    assert hmm.posterior_decode(*problem).path == [1, 1]


@pytest.mark.parametrize(
    "function",
    [
        hmm.viterbi,
        partial(hmm.best_paths, k=2),
        hmm.log_forward,
        hmm.log_backward,
        hmm.posteriors,
        hmm.pair_posteriors,
        hmm.expected_transitions,
        hmm.posterior_decode,
    ],
)
def test_an_impossible_sequence_names_its_first_impossible_step(function):
    for problem in IMPOSSIBLE:
        step = min(problem.forward().any(axis=1).sum(), problem.n_steps - 1)
        with pytest.raises(ValueError, match=f"step {step}:"):
            problem.solve(function)


def test_filter_fails_on_impossible_observations_but_not_on_final_weights():
    assert hmm.filter([1, 0], np.eye(2), [[0, 0]], final=[0, 1]).tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="step 1:"):
        hmm.filter([1, 0], np.eye(2), [[0, 0], [-np.inf, 0], [0, 0]])


@pytest.mark.parametrize(
    "decode", [hmm.viterbi, hmm.posterior_decode, lambda *problem: hmm.best_paths(*problem, 3)[0]]
)
def test_ties_go_to_the_lowest_last_state_then_the_lowest_predecessor(decode):
    assert decode([0.5, 0.5], np.full((2, 2), 0.5), np.zeros((4, 2))).path == [0, 0, 0, 0]
    assert decode([0.5, 0.5], [[0, 1], [1, 0]], np.zeros((2, 2))).path == [1, 0]


def test_an_empty_sequence():
    problem = [0.5, 0.5], np.eye(2), []
    assert hmm.log_likelihood(*problem, final=[0, 0]) == hmm.path_log_prob(*problem, []) == 0
    assert hmm.viterbi(*problem) == hmm.posterior_decode(*problem) == ([], 0)
    assert hmm.best_paths(*problem, 2) == [([], 0)]
    for function in hmm.log_forward, hmm.log_backward, hmm.filter, hmm.posteriors:
        assert function(*problem).shape == (0, 2)
    assert hmm.pair_posteriors(*problem).shape == (0, 2, 2)
    assert hmm.expected_transitions(*problem).tolist() == [[0, 0], [0, 0]]


def test_a_state_far_below_the_smallest_float_can_still_win():
    log_emissions = gaussian.log_density([0] + [6] * 50 + [0] * 100, [0, 6], [1, 1])
    problem = [1, 0], [[0.9, 0.1], [0, 1]], log_emissions
    assert hmm.log_likelihood(*problem) == pytest.approx(-1054.5638, abs=5e-5)
    assert set(hmm.viterbi(*problem).path) == {0}


def test_arguments_that_do_not_fit_are_refused():
    problem = [1, 0], np.eye(2), np.zeros((2, 2))
    with pytest.raises(ValueError, match="2 steps need 1 transition matrices, not 3"):
        hmm.viterbi([1, 0], np.ones((3, 2, 2)), np.zeros((2, 2)))
    with pytest.raises(ValueError, match="at least 1"):
        hmm.best_paths(*problem, 0)
    for path in [0], [0, -1]:
        with pytest.raises(ValueError, match="2 states, from 0 to 1"):
            hmm.path_log_prob(*problem, path)
