"""Partially observable decision processes, by the textbook.

`transitions` has shape (A, N, N), `emissions` (A, N, O) and `rewards` (N, A). Rewards are
maximised, and ties go to the first action or vector.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Model(NamedTuple):
    """The arrays of a POMDP."""

    transitions: Floats
    emissions: Floats
    rewards: Floats
    discount: float


def update(model: Model, belief: Floats, action: int, observation: int) -> tuple[Floats, float]:
    """Return the next belief and the observation's chance. An impossible one gives zeros."""
    joint = np.zeros(len(belief))
    for s, t in product(range(len(belief)), repeat=2):
        move = belief[s] * model.transitions[action, s, t]
        joint[t] += move * model.emissions[action, t, observation]
    chance = float(joint.sum())
    return joint / chance if chance else joint, chance


def value(model: Model, belief: Floats, horizon: int) -> float:
    """Return the optimal value of a belief, by trying every action after every history."""
    if horizon == 0:
        return 0.0
    n_actions, _, n_observations = model.emissions.shape
    totals = [float(belief @ model.rewards[:, a]) for a in range(n_actions)]
    for a, o in product(range(n_actions), range(n_observations)):
        after, chance = update(model, belief, a, o)
        if chance:
            totals[a] += model.discount * chance * value(model, after, horizon - 1)
    return max(totals)


def follow(model: Model, action: int, successors: Sequence[Floats]) -> Floats:
    """Return the worth of an action, when observation o leads to the values ``successors[o]``."""
    alpha = model.rewards[:, action].copy()
    for s, t, o in product(range(len(alpha)), range(len(alpha)), range(len(successors))):
        chance = model.transitions[action, s, t] * model.emissions[action, t, o]
        alpha[s] += model.discount * chance * successors[o][t]
    return alpha


def backup(model: Model, alphas: Floats, belief: Floats) -> tuple[Floats, int]:
    """Return the vector and the action of the best plan at a belief.

    An impossible observation is followed as the likeliest one is.
    """
    n_actions, _, n_observations = model.emissions.shape
    plans = []
    for a in range(n_actions):
        branches = [update(model, belief, a, o) for o in range(n_observations)]
        likeliest = max(branches, key=lambda branch: branch[1])[0]
        best = [max(alphas, key=(after if chance else likeliest).dot) for after, chance in branches]
        plans.append((follow(model, a, best), a))
    return max(plans, key=lambda plan: plan[0] @ belief)


def blind_bound(model: Model) -> Floats:
    """Return the worth of repeating each action for ever, of shape (A, N)."""
    identity = np.eye(len(model.rewards))
    pairs = zip(model.transitions, model.rewards.T, strict=True)
    return np.array([np.linalg.solve(identity - model.discount * t, r) for t, r in pairs])


def fast_informed_bound(model: Model, n_sweeps: int) -> Floats:
    """Return the fast informed bound's vectors, of shape (A, N), iterated from zero."""
    n_actions, n_states, n_observations = model.emissions.shape
    alphas = np.zeros((n_actions, n_states))
    for _ in range(n_sweeps):
        before, alphas = alphas, model.rewards.T.copy()
        for a, s, o in product(range(n_actions), range(n_states), range(n_observations)):
            arrivals = model.transitions[a, s] * model.emissions[a, :, o]
            alphas[a, s] += model.discount * max(before @ arrivals)
    return alphas


def margin(alpha: Floats, others: Floats) -> float:
    """Return the most by which `alpha` beats all the `others` at one belief."""
    from scipy.optimize import linprog

    # The unknowns are the belief, and then the margin.
    found = linprog(
        np.append(np.zeros(len(alpha)), -1),
        A_ub=np.column_stack([others - alpha, np.ones(len(others))]),
        b_ub=np.zeros(len(others)),
        A_eq=np.append(np.ones(len(alpha)), 0)[np.newaxis],
        b_eq=[1],
        bounds=[*[(0, None)] * len(alpha), (None, None)],
    )
    return -float(found.fun or 0)


def exact_backup(model: Model, alphas: Floats, precision: float = 1e-9) -> Floats:
    """Return the next horizon's vectors: every plan, less those that are nowhere the best."""
    n_actions, _, n_observations = model.emissions.shape
    choices = product(range(n_actions), product(alphas, repeat=n_observations))
    kept = np.array([follow(model, a, successors) for a, successors in choices])
    for k in reversed(range(len(kept))):
        others = np.delete(kept, k, axis=0)
        if len(others) and margin(kept[k], others) <= precision:
            kept = others
    return kept


def sawtooth(corners: Floats, points: Sequence[tuple[Floats, float]], belief: Floats) -> float:
    """Return the upper bound at a belief, from bounds at the corners and at other beliefs."""
    bound = plane = float(corners @ belief)
    for point, height in points:
        share = min(belief[s] / point[s] for s in np.flatnonzero(point))
        bound = min(bound, plane + share * (height - corners @ point))
    return bound


def search(model: Model, start: Floats, tolerance: float) -> tuple[float, float]:
    """Return bounds on a belief's value, by heuristic search value iteration."""
    n_actions, _, n_observations = model.emissions.shape
    alphas = list(blind_bound(model))
    corners = np.full(len(start), model.rewards.max() / (1 - model.discount))
    points: list[tuple[Floats, float]] = []

    def gap(belief: Floats) -> float:
        return sawtooth(corners, points, belief) - float(max(np.dot(alphas, belief)))

    def branches(belief: Floats, action: int) -> list[tuple[Floats, float]]:
        found = [update(model, belief, action, o) for o in range(n_observations)]
        return [(after, chance) for after, chance in found if chance]

    def hope(belief: Floats, action: int) -> float:
        future = sum(p * sawtooth(corners, points, after) for after, p in branches(belief, action))
        return float(belief @ model.rewards[:, action] + model.discount * future)

    def explore(belief: Floats, allowed: float) -> None:
        if gap(belief) > allowed:
            allowed /= model.discount
            found = branches(belief, max(range(n_actions), key=lambda a: hope(belief, a)))
            explore(max(found, key=lambda x: x[1] * (gap(x[0]) - allowed))[0], allowed)
            alphas.append(backup(model, np.array(alphas), belief)[0])
            points.append((belief, max(hope(belief, a) for a in range(n_actions))))

    while gap(start) > tolerance:
        explore(start, tolerance)
    upper = sawtooth(corners, points, start)
    return upper - gap(start), upper


def state_groups(model: Model, start: Floats) -> set[frozenset[int]]:
    """Return the finest groups of reachable states such that a group's successors share one."""
    n_actions, n_states, n_observations = model.emissions.shape
    groups = {frozenset(np.flatnonzero(start).tolist())}
    while True:
        before = set(groups)
        for group, a, o in product(before, range(n_actions), range(n_observations)):
            after = update(model, np.isin(range(n_states), list(group)).astype(float), a, o)[0]
            if support := frozenset(np.flatnonzero(after).tolist()):
                touched = {other for other in groups if other & support}
                groups = groups - touched | {support.union(*touched)}
        if groups == before:
            return groups


def pomcp(
    model: Model,
    belief: Floats,
    simulations: int,
    depth: int,
    exploration: float,
    rng: np.random.Generator,
) -> Floats:
    """Return each action's mean return in a Monte Carlo tree search with random rollouts."""
    n_actions, n_states, n_observations = model.emissions.shape
    tree: dict[Any, Floats] = {(): np.zeros((2, n_actions))}  # means and visits, by history

    def simulate(state: int, history: Any, steps: int) -> float:
        """Return one simulation's reward. A history of None stands for the rollout."""
        if steps == 0:
            return 0.0
        if history is not None and history not in tree:
            tree[history], history = np.zeros((2, n_actions)), None
        action = int(rng.integers(n_actions)) if history is None else select(history)
        after = int(rng.choice(n_states, p=model.transitions[action, state]))
        seen = int(rng.choice(n_observations, p=model.emissions[action, after]))
        longer = None if history is None else (*history, action, seen)
        total = model.rewards[state, action] + model.discount * simulate(after, longer, steps - 1)
        if history is not None:
            means, visits = tree[history]
            visits[action] += 1
            means[action] += (total - means[action]) / visits[action]
        return float(total)

    def select(history: Any) -> int:
        means, visits = tree[history]
        if not visits.all():
            return int(visits.argmin())
        return int(np.argmax(means + exploration * np.sqrt(math.log(visits.sum()) / visits)))

    for _ in range(simulations):
        simulate(int(rng.choice(n_states, p=belief)), (), depth)
    return np.array(tree[()][0])


def tokens(text: str) -> list[tuple[int, str | int | float]]:
    """Return the line and the value of each token of a .pomdp file."""
    found: list[tuple[int, str | int | float]] = []
    for number, line in enumerate(text.split("\n"), 1):
        for word in line.partition("#")[0].replace(":", " : ").split():
            is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word)
            found.append(
                (number, int(word) if word.isdigit() else float(word) if is_number else word)
            )
    return found
