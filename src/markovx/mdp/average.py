"""The best average reward, by multichain policy iteration (Puterman, section 9.2).

A policy's gain g and bias h solve ``g = P g`` and ``g + h = r + P h``, with h averaging 0 over each
closed class. An action is better if it raises ``P g``, or keeps that and raises ``r + P h``.
Evaluation is exact, so periods do no harm.

For any h, no policy gains more within an end component than the greatest ``r + P h - h`` there.
`total.upper_bound` carries that bound to the other states.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx.chain.classes import Partition
from markovx.chain.passage import system_on
from markovx.chain.solvers import AbsorbingSystem
from markovx.mdp.bellman import Bellman, Follower, Policy, magnitude
from markovx.mdp.discounted import settle, solve_discounted
from markovx.mdp.structure import Moves
from markovx.mdp.total import WIDEST_BOUND, Ending, pooled_bound, upper_bound

# The best policy at this discount is usually best on average too, and far quicker to find.
_PATIENT = 0.9999
_WARM_ITERATIONS = 20


class Average(NamedTuple):
    """A policy's gain and bias, a bound on the gain's error, and the iterations taken."""

    gain: Floats
    bias: Floats
    policy: Policy
    error_bound: float
    iterations: int


def solve_average(bellman: Bellman, tolerance: float, max_iter: int) -> Average:
    """Return a policy with the best gain in every state. `bellman` has discount 1."""
    allowed = np.isfinite(bellman.rewards)
    # A huge penalty on an action that is never taken must not set the scale.
    scale = magnitude(bellman.myopic()[0])
    patient = bellman.at_discount(_PATIENT)
    policy = solve_discounted(patient, "auto", 1e-4 * scale, _WARM_ITERATIONS).policy
    unpaid = Bellman(bellman.matrices, np.where(allowed, 0.0, -np.inf), 1.0)
    iterations, tried = 0, set()
    with progress(None, "Solving", "iteration") as advance:
        while True:
            rewards = bellman.rewards_of(policy)
            gain, bias = gain_and_bias(bellman.matrix_of(policy), rewards)
            scale = magnitude(rewards)
            iterations += 1
            tried.add(hash(policy.tobytes()))
            onward = unpaid.q_values(gain)
            is_best = onward >= _bar(onward, policy, gain, bellman.noise(np.append(gain, scale)))
            q = np.where(is_best, bellman.q_values(bias), -np.inf)
            is_best &= q >= _bar(q, policy, gain + bias, bellman.noise(np.append(bias, scale)))
            is_kept = is_best[np.arange(len(policy)), policy]
            better = np.where(is_kept, policy, q.argmax(axis=1)).astype(np.int32)
            # Only rounding could bring back an earlier policy.
            if hash(better.tobytes()) in tried or iterations == max_iter:
                bound = _error_bound(bellman, unpaid, policy, gain, bias, tolerance)
                if iterations < max_iter and bound > max(tolerance, WIDEST_BOUND * scale):
                    raise _too_rare(bound)
                return Average(gain, bias, policy, bound, iterations)
            policy = better
            advance(1)


def _too_rare(bound: float) -> ModelError:
    accept = f", or tolerance={1.1 * bound:.1e} to accept that" if bound < np.inf else ""
    return ModelError(
        "The best gain cannot be found: the way out of some states is too rare for float64 to "
        f"weigh, so a policy may fall far short. Use solve() with a discount below 1{accept}."
    )


def gain_and_bias(matrix: Matrix, rewards: Floats) -> tuple[Floats, Floats]:
    """Return the gain and the bias of a chain that earns `rewards`."""
    return _by_mixing(matrix, rewards) or _by_elimination(matrix, rewards)


def _by_mixing(matrix: Matrix, rewards: Floats) -> tuple[Floats, Floats] | None:
    def mix(amounts: Floats) -> tuple[float, Floats] | None:
        chain = Bellman([matrix], amounts[:, np.newaxis].copy(), 1.0)
        follower = Follower(chain, np.zeros(len(amounts), np.int32))
        backup, is_quick = settle(follower, follower.follow(np.zeros(len(amounts))), 0.0)
        return (backup.middle, backup.values) if is_quick else None

    if (first := mix(rewards)) is None or (second := mix(first[1])) is None:
        return None
    return np.full(len(rewards), first[0]), first[1] - second[0]


def _by_elimination(matrix: Matrix, rewards: Floats) -> tuple[Floats, Floats]:
    """Cut every path at one root in each closed class, which leaves one absorbing system."""
    partition, n = Partition(matrix), len(rewards)
    labels, recurrent = partition.labels, partition.closed[partition.labels]
    # A root that is seldom visited would make the bias a difference of huge sums.
    visits = AbsorbingSystem(matrix, 1e-15).solve_left(recurrent.astype(np.float64))
    is_root = np.zeros(n, dtype=bool)
    is_root[np.lexsort((-visits, labels))[partition.bounds[:-1][partition.closed]]] = True
    system, others = system_on(matrix, ~is_root), ~is_root
    visits = is_root.astype(np.float64)
    visits[others] = system.solve_left(np.asarray(visits @ matrix)[others])

    def long_run(amounts: Floats) -> Floats:
        means = np.bincount(labels, visits * amounts)[labels[recurrent]]
        limits = np.zeros(n)
        limits[recurrent] = means / np.bincount(labels, visits)[labels[recurrent]]
        reached = system.solve(np.asarray(matrix @ (limits * is_root))[others])
        limits[~recurrent] = reached[~recurrent[others]]
        return limits

    gain, bias = long_run(rewards), np.zeros(n)
    bias[others] = system.solve((rewards - gain)[others])
    return gain, bias - long_run(bias)


def _bar(q: Floats, policy: Policy, exact: Floats, noise: float) -> Floats:
    """Return what an action must reach to tie with the best, given the evaluation's residual."""
    residual = q[np.arange(len(policy)), policy] - exact
    slack = 4 * (noise + magnitude(np.where(np.isfinite(residual), residual, 0)))
    bar: Floats = q.max(axis=1, keepdims=True) - slack
    return bar


def _error_bound(
    bellman: Bellman, unpaid: Bellman, policy: Policy, gain: Floats, bias: Floats, tolerance: float
) -> float:
    earned = bellman.q_values(bias) - bias[:, np.newaxis]
    own = earned[np.arange(len(policy)), policy]
    noise = bellman.noise(bias) + bellman.noise(own)
    # Odoni's bounds hold for all states at once, so they suit a gain that is the same everywhere.
    bound = max(earned.max() - gain.min(), gain.max() - own.min())
    if bound > 16 * noise:
        moves = Moves(bellman.matrices)
        ends = moves.end_components(np.isfinite(bellman.rewards))
        above = (upper_bound(unpaid, gain, ends, policy) - gain).max()
        if 2 * above > tolerance:
            above = min(above, (pooled_bound(unpaid, moves, gain, policy) - gain).max())
        # Raising all states alike keeps the plateaus of the gain level.
        above += (earned - gain[:, np.newaxis])[ends.inner].max(initial=0)
        matrix = bellman.matrix_of(policy)
        ending = Ending(matrix)
        drift = ending.total(np.abs(matrix @ gain - gain) + bellman.noise(gain))
        below = magnitude((own - gain)[~ending.transient]) + drift.max()
        bound = min(bound, 2 * max(above, below))
    return float(bound + noise)
