"""Total rewards, at discount 1.

The process rests in an end component whose rewards are all 0. Policy iteration starts from a
policy that comes to rest, and strict improvements keep that so, unless some cycle earns without
limit (Bertsekas and Tsitsiklis, 1991).

The values of a policy bound the optimum from below. Any w that no backup raises, and that is not
negative at rest, bounds it from above. The least such w above v is ``v + e``, where e is the most
that can be collected of the residuals ``q - v``: a total reward problem again.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx.chain.classes import Partition
from markovx.chain.graphs import Mask
from markovx.chain.passage import system_on
from markovx.mdp.bellman import Bellman, Follower, Greedy, Policy, magnitude
from markovx.mdp.discounted import Found
from markovx.mdp.linear import linear_program
from markovx.mdp.structure import EndComponents, Moves

_MOST_PROOF_ITERATIONS = 1_000
_TIE = 16  # in rounding errors of a backup


class NoTotal(Exception):
    """The total reward from a state is infinite, has no limit, or is lost in rounding."""

    def __init__(self, state: int | np.intp, reason: str, verdict: str = "has no value") -> None:
        self.state, self.reason, self.verdict = int(state), reason, verdict


class Ending:
    """A chain's transient states, ready to add up what is earned on them."""

    def __init__(self, matrix: Matrix) -> None:
        partition = Partition(matrix)
        self.transient: Mask = ~partition.closed[partition.labels]
        self._system = system_on(matrix, self.transient)

    def total(self, rewards: Floats) -> Floats:
        """Return what is earned before a closed class is reached."""
        values = np.zeros(len(rewards))
        values[self.transient] = self._system.solve(rewards[self.transient])
        return values

    def values(self, rewards: Floats, reason: str) -> Floats:
        """Return the total reward, which exists only if the closed classes earn nothing."""
        if (endless := ~self.transient & (rewards != 0)).any():
            raise NoTotal(endless.argmax(), reason)
        values = self.total(rewards)
        if not (finite := np.isfinite(values)).all():
            raise NoTotal(finite.argmin(), "the total is beyond the range of float64")
        return values


def solve_total(bellman: Bellman, method: str, tolerance: float, max_iter: int) -> Found:
    """Return the optimal total rewards, exact to rounding whatever the method."""
    moves, allowed = Moves(bellman.matrices), np.isfinite(bellman.rewards)
    rests = moves.end_components(bellman.rewards == 0)
    may_rest = np.asarray(rests.inner.any(axis=1))
    steps, policy = moves.towards(may_rest, allowed)
    if np.isinf(steps).any():
        raise NoTotal(steps.argmax(), "no policy ever reaches states where the rewards stop")
    policy[may_rest] = rests.inner.argmax(axis=1)[may_rest]
    if method == "linear" and (guess := linear_program(bellman, may_rest)) is not None:
        slack = 1e-7 * magnitude(guess)
        is_best = bellman.q_values(guess) >= guess[:, np.newaxis] - slack
        steps, best = moves.towards(may_rest & (guess <= slack), is_best)
        np.copyto(policy, best, where=np.isfinite(steps) & (steps > 0))
    n_sweeps = 0 if method in ("policy", "linear") else 2 * math.isqrt(bellman.n_states)
    values, ending, iterations = _iterate(
        Greedy(bellman, policy), n_sweeps, max_iter, "a policy can go on gaining for ever"
    )
    residual = Follower(bellman, policy).follow(values).values - values
    below = ending.total(np.abs(residual) + bellman.noise(values)).max()
    floored = np.where(may_rest, np.maximum(values, 0), values)
    try:
        above = (_bound_past_ties(bellman, moves, floored, rests, policy) - values).max()
    except NoTotal as error:
        if iterations == max_iter:  # further iterations may show that the cycle gains
            return Found(values, policy, np.inf, iterations)
        # Only a cycle with a gain in it can cancel out.
        if (bellman.rewards[moves.end_components(allowed).inner] > 0).any():
            raise
        reason = "beside the values, the costs of a cycle are too small for float64 to weigh"
        raise NoTotal(error.state, reason, "has a value that cannot be bounded") from None
    if 2 * above > tolerance:
        ended = np.asarray(moves.stays().all(axis=1)) & may_rest
        with suppress(NoTotal):  # the first bound stands
            capped = _capped_bound(bellman, floored, ended, policy, tolerance / 3)
            above = min(above, (capped - values).max())
    # Twice, for the rounding in the two bounds themselves.
    return Found(values, policy, 2 * float(max(below, above)), iterations)


def upper_bound(bellman: Bellman, values: Floats, rests: EndComponents, policy: Policy) -> Floats:
    """Return a w, no less than `values`, that no backup raises. `policy` must come to rest."""
    values = rests.level(values)
    # Within a component w is constant and no reward is positive, so those backups hold exactly.
    excess = bellman.q_values(values) - values[:, np.newaxis] + bellman.noise(values)
    margin = bellman.noise(values) + np.finfo(np.float64).tiny
    residuals = Bellman(bellman.matrices, np.where(rests.inner, 0.0, excess + margin), 1.0)
    extra, _, _ = _iterate(
        Greedy(residuals, policy.copy()),
        math.isqrt(bellman.n_states),
        _MOST_PROOF_ITERATIONS,
        "a cycle of best actions has rewards that cancel out, to within rounding, "
        "so their sum has no limit",
    )
    extra = rests.level(np.maximum(extra, 0))
    rise = np.where(rests.inner, 0.0, residuals.q_values(extra) - extra[:, np.newaxis])
    is_proof = rise.max() + residuals.noise(extra) <= margin or not extra.any()
    return values + (extra if is_proof else np.inf)


def _bound_past_ties(
    bellman: Bellman, moves: Moves, values: Floats, rests: EndComponents, policy: Policy
) -> Floats:
    """Return an `upper_bound`, also where a cycle costs too little to show in the values."""
    try:
        return upper_bound(bellman, values, rests, policy)
    except NoTotal:
        shortfall = values[:, np.newaxis] - bellman.q_values(values)
        is_cheap = (bellman.rewards <= 0) & (shortfall <= _TIE * bellman.noise(values))
        return upper_bound(bellman, values, moves.end_components(is_cheap | rests.inner), policy)


def _capped_bound(
    bellman: Bellman, values: Floats, ended: Mask, policy: Policy, near: float
) -> Floats:
    """Bound values that are paid only on ending, as when the value is a chance of success.

    Where success is all but certain, ties let a policy dawdle for so long that residuals add up
    to anything. No value passes the best prize per ending, so states `near` it are held at that.
    """
    chances = np.column_stack([matrix @ ended.astype(np.float64) for matrix in bellman.matrices])
    pays = bellman.rewards > 0
    if not chances[pays].all():
        return np.full(len(values), np.inf)
    cap = (bellman.rewards[pays] / chances[pays]).max(initial=0)
    cap += bellman.noise(np.array([cap]))
    is_sure = ~ended & (values >= cap - near)
    held = bellman.ending_at(is_sure)
    rests = Moves(held.matrices).end_components(held.rewards == 0)
    bound = upper_bound(held, np.where(is_sure, cap, values), rests, policy)
    bound[bound > cap] = cap
    return bound


def _iterate(
    greedy: Greedy, n_sweeps: int, max_iter: int, reason: str
) -> tuple[Floats, Ending, int]:
    """Improve `greedy`'s policy in place, and return its values."""
    bellman, policy, iterations = greedy.bellman, greedy.policy, 0
    improved = policy.copy()
    with progress(None, "Solving", "iteration") as advance:
        while True:
            ending = Ending(bellman.matrix_of(policy))
            try:
                values = ending.values(bellman.rewards_of(policy), reason)
            except NoTotal:
                if not n_sweeps:
                    raise
                # Sweeps add up rounding errors, so only a plain improvement may prove a gain.
                policy[:], n_sweeps = improved, 0
                greedy.refresh()
                continue
            iterations += 1
            if iterations == max_iter:
                return values, ending, iterations
            # A tie that rounding passed off as a gain could close a loop, and lose the way out.
            held = greedy.follow(values)
            slack = 2 * (bellman.noise(values) + max(held.high, -held.low))
            before = policy.copy()
            rising = greedy.improve(values, slack).values
            if np.array_equal(policy, before):
                return values, ending, iterations
            improved[:] = policy
            for sweep in range(n_sweeps):
                if bellman.kernel.relax(rising, policy, 0, slack, sweep % 2 == 1) <= slack:
                    break
                advance(0)
            greedy.refresh()
            advance(1)
