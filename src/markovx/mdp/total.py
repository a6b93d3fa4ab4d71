"""Total rewards, at discount 1.

The process rests in an end component whose rewards are all 0. Policy iteration starts from a
policy that comes to rest, and strict improvements keep that so, unless some cycle earns without
limit (Bertsekas and Tsitsiklis, 1991).

The values of a policy bound the optimum from below. Any w that no backup raises, and that is not
negative at rest, bounds it from above. The least such w above v is ``v + e``, where e is the most
that can be collected of the residuals ``q - v``: a total reward problem again. Where that proves
too little, `precise.py` takes over.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx.chain.classes import Partition
from markovx.chain.graphs import Mask, as_graph
from markovx.chain.passage import system_on
from markovx.mdp.bellman import Bellman, Follower, Greedy, Policy, magnitude
from markovx.mdp.discounted import Found
from markovx.mdp.endless import CANCELLING, GAINING, OVERFLOWING, NoTotal
from markovx.mdp.linear import linear_program
from markovx.mdp.precise import TooLong, solve_precisely
from markovx.mdp.structure import EndComponents, Moves

_MOST_PROOF_ITERATIONS = 1_000
WIDEST_BOUND = 1e-3  # as a share of the greatest value, for an answer that misses the tolerance
# Steps within a plateau, as shares of the greatest value. The next is tried if one proves little.
_FLAT = 1e-12, 1e-13, 1e-11, 1e-9
_TIE = 16  # in rounding errors of a backup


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
            raise NoTotal(finite.argmin(), OVERFLOWING)
        return values


def solve_total(bellman: Bellman, method: str, tolerance: float, max_iter: int) -> Found:
    """Return the optimal total rewards, exact to rounding whatever the method."""
    moves, allowed = Moves(bellman.matrices), np.isfinite(bellman.rewards)
    rests = moves.end_components(bellman.rewards == 0)
    may_rest = np.asarray(rests.inner.any(axis=1))
    steps, policy = moves.towards(may_rest, allowed)
    if np.isinf(steps).any():
        raise NoTotal(steps.argmax(), "no policy ever reaches states where the rewards stop")
    resting = rests.inner.argmax(axis=1).astype(np.int32)
    policy[may_rest] = resting[may_rest]
    if not bellman.rewards[allowed].any():
        return Found(np.zeros(len(policy)), policy, 0.0, 1)
    if method == "linear" and (guess := linear_program(bellman, may_rest)) is not None:
        slack = 1e-7 * magnitude(guess)
        is_best = bellman.q_values(guess) >= guess[:, np.newaxis] - slack
        steps, best = moves.towards(may_rest & (guess <= slack), is_best)
        np.copyto(policy, best, where=np.isfinite(steps) & (steps > 0))
    n_sweeps = 0 if method in ("policy", "linear") else 2 * math.isqrt(bellman.n_states)
    values, ending, iterations = _iterate(Greedy(bellman, policy), n_sweeps, max_iter, GAINING)
    if ending.total(np.full(len(values), bellman.relative_noise)).max() > WIDEST_BOUND:
        # Ties have made the policy too slow for any proof. A slight toll on each step hurries it.
        toll = np.where(ending.transient, _TIE * bellman.noise(values), 0)[:, np.newaxis]
        tolled = Greedy(Bellman(bellman.matrices, bellman.rewards - toll, 1.0), policy.copy())
        with suppress(NoTotal):
            sooner = _iterate(tolled, n_sweeps, max_iter, GAINING)[1]
            theirs = sooner.values(bellman.rewards_of(tolled.policy), GAINING)
            if (values - theirs).max() <= tolerance / 4:
                policy, values, ending = tolled.policy, theirs, sooner
    refusal = None
    try:
        bound = _error_bound(bellman, moves, rests, policy, values, ending, tolerance)
    except NoTotal as error:
        bound, refusal = np.inf, error
    if bound <= tolerance or iterations == max_iter:
        return Found(values, policy, bound, iterations)
    is_near = bound <= WIDEST_BOUND * magnitude(values)
    with suppress(TooLong):
        start = np.where(may_rest, resting, policy)
        return Found(*solve_precisely(moves.rows, bellman.rewards, start, is_near), iterations)
    if is_near:
        return Found(values, policy, bound, iterations)
    # Only a cycle with a gain in it can cancel out.
    if refusal and (bellman.rewards[moves.end_components(allowed).inner] > 0).any():
        raise refusal
    reason = (
        "a policy can last so long that gains too small for float64 add up, and the model is too "
        "large for longer numbers"
    )
    if bound < np.inf:
        reason += f" (tolerance={1.1 * bound:.1e} accepts values that may be so far off)"
    raise NoTotal(None, reason)


def _error_bound(
    bellman: Bellman,
    moves: Moves,
    rests: EndComponents,
    policy: Policy,
    values: Floats,
    ending: Ending,
    tolerance: float,
) -> float:
    """Return how far the optimum can be from a policy's values."""
    may_rest = np.asarray(rests.inner.any(axis=1))
    residual = Follower(bellman, policy).follow(values).values - values
    below = ending.total(np.abs(residual) + bellman.noise(values)).max()
    floored = np.where(may_rest, np.maximum(values, 0), values)
    above = (_bound_past_ties(bellman, moves, floored, rests, policy) - values).max()
    if 2 * above > tolerance:
        ended = np.asarray(moves.stays().all(axis=1)) & may_rest
        with suppress(NoTotal):  # the first bound stands
            capped = _capped_bound(bellman, floored, ended, policy, tolerance / 3)
            above = min(above, (capped - values).max())
    if 2 * above > max(tolerance, _FLAT[0] * magnitude(values)):
        with suppress(NoTotal):
            above = min(above, (pooled_bound(bellman, moves, floored, policy) - values).max())
    # Twice, for the rounding in the two bounds themselves.
    return 2 * float(max(below, above))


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
        CANCELLING,
    )
    extra = rests.level(np.maximum(extra, 0))
    rise = np.where(rests.inner, 0.0, residuals.q_values(extra) - extra[:, np.newaxis])
    is_proof = rise.max() + residuals.noise(extra) <= margin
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


def pooled_bound(bellman: Bellman, moves: Moves, values: Floats, policy: Policy) -> Floats:
    """Return an `upper_bound` where values are flat, at any height.

    There, ties let a policy dawdle for so long that residuals add up to anything. Free hops across
    each plateau can only raise the optimum, and make it an end component, which has no residuals.
    """
    size, bound = magnitude(values), np.full(len(values), np.inf)
    for flat in _FLAT:
        hops, is_pooled = moves.hops(values, flat * size)
        rewards = np.column_stack([bellman.rewards, np.where(is_pooled, 0, -np.inf)])
        wider = Bellman([*map(as_graph, bellman.matrices), hops], rewards, 1.0)
        rests = Moves(wider.matrices).end_components(rewards == 0)
        bound = np.minimum(bound, upper_bound(wider, values, rests, policy))
        if 2 * (bound - values).max() <= WIDEST_BOUND * size:
            break
    return bound


def _iterate(
    greedy: Greedy, n_sweeps: int, max_iter: int, reason: str
) -> tuple[Floats, Ending, int]:
    """Improve `greedy`'s policy in place, and return its values."""
    bellman, policy, iterations = greedy.bellman, greedy.policy, 0
    improved, seen = policy.copy(), set()
    with progress(None, "Solving", "iteration") as advance:
        while True:
            ending = Ending(bellman.matrix_of(policy))
            # Rounding can lead round in a circle.
            is_circling = (key := (n_sweeps, hash(policy.tobytes()))) in seen
            seen.add(key)
            try:
                values = ending.values(bellman.rewards_of(policy), reason)
                has_strayed = is_circling and n_sweeps > 0
            except NoTotal:
                if not n_sweeps:
                    raise
                has_strayed = True
            if has_strayed:
                # Sweeps add up rounding errors, so only plain improvements have the last word.
                policy[:], n_sweeps = improved, 0
                greedy.refresh()
                continue
            iterations += 1
            if iterations == max_iter or is_circling:
                return values, ending, iterations
            # A tie that rounding passed off as a gain could close a loop, and lose the way out.
            held = greedy.follow(values)
            slack = 2 * (bellman.noise(values) + max(held.high, -held.low))
            before = policy.copy()
            rising = greedy.improve(values, slack).values
            if np.array_equal(policy, before):
                return values, ending, iterations
            improved[:], slack = policy, max(slack, 2 * bellman.noise(rising))
            for sweep in range(n_sweeps):
                if bellman.kernel.relax(rising, policy, 0, slack, sweep % 2 == 1) <= slack:
                    break
                advance(0)
            greedy.refresh()
            advance(1)
