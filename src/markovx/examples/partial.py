"""Classic partially observable decision processes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.errors import ModelError
from markovx.pomdp.model import POMDP

# Smith and Simmons's layouts: the rocks' squares, and the distance at which the sensor's edge
# over a coin halves.
_ROCK_LAYOUTS = {
    (4, 4): ([(3, 1), (2, 1), (1, 3), (1, 0)], float(np.log(2))),
    (7, 8): ([(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)], 20.0),
}
_COMPASS = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


def tiger(*, accuracy: float = 0.85, discount: float = 0.95) -> POMDP:
    """Return the choice between two doors, one of which hides a tiger that can be listened for.

    After Kaelbling, Littman and Cassandra (1998).

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.tiger().actions
    ('listen', 'open-left', 'open-right')
    """
    anew = np.full((2, 2), 0.5)
    return POMDP(
        {"listen": np.eye(2), "open-left": anew, "open-right": anew},
        [[[accuracy, 1 - accuracy], [1 - accuracy, accuracy]], anew, anew],
        [[-1, -100, 10], [-1, 10, -100]],
        discount,
        states=["tiger-left", "tiger-right"],
        observations=["hear-left", "hear-right"],
    )


def rock_sample(
    size: int = 4, n_rocks: int = 4, *, rocks: Sequence[tuple[int, int]] | None = None
) -> POMDP:
    """Return a rover on a square grid, which checks rocks from afar and samples the good ones.

    After Smith and Simmons (2004). A good rock earns 10, a bad one costs 10, and leaving to the
    east earns 10. Leaving another way, or sampling bare ground, costs 100 and ends the episode.

    Parameters
    ----------
    size, n_rocks : int
        There are ``size**2 * 2**n_rocks + 1`` states.
    rocks : sequence of (x, y), optional
        Their squares. (4, 4) and (7, 8) have their published layouts, and others a fixed one.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.rock_sample(4, 4).n_states
    257
    """
    from scipy.sparse import csr_array

    size, n_rocks = whole_number(size, "size", least=1), whole_number(n_rocks, "n_rocks")
    check_result_size(200 * size**2 * 2 ** min(n_rocks, 64) * (n_rocks + 5), "The model")
    squares = np.random.default_rng(0).permutation(size**2)[:n_rocks].tolist()
    layout, half = _ROCK_LAYOUTS.get((size, n_rocks), ([divmod(i, size) for i in squares], 20.0))
    layout = layout if rocks is None else [(x, y) for x, y in rocks]
    if len(layout) != n_rocks or len(set(layout) & set(np.ndindex(size, size))) != n_rocks:
        raise ModelError(
            f"{n_rocks} rocks need as many distinct squares of the grid, not {layout}."
        )
    shape = size, size, 2**n_rocks
    x, y, good = np.indices(shape).reshape(3, -1)
    here = np.arange(end := len(x))

    def action(targets: Any, rewards: Any, looks_good: Any = 1.0) -> tuple[Any, Any, Any]:
        moves = csr_array((np.ones(end + 1), np.append(targets, end), np.arange(end + 2)))
        chance = np.append(np.broadcast_to(looks_good, end), 1)
        return moves, csr_array(np.column_stack([chance, 1 - chance])), np.append(rewards, 0)

    actions = {}
    for name, (dx, dy) in _COMPASS.items():
        is_inside = (np.minimum(x + dx, y + dy) >= 0) & (np.maximum(x + dx, y + dy) < size)
        targets = np.where(is_inside, here + (dx * size + dy) * shape[2], end)
        actions[name] = action(targets, np.where(is_inside, 0, 10 if name == "east" else -100))
    targets, rewards = np.full(end, end), np.full(end, -100)
    for i, (rock_x, rock_y) in enumerate(layout):
        bit = 1 << (n_rocks - 1 - i)
        edge = 0.5 ** (1 + np.hypot(x - rock_x, y - rock_y) / half)
        actions[f"check-{i}"] = action(here, np.zeros(end), 0.5 + np.where(good & bit, edge, -edge))
        is_on = (x == rock_x) & (y == rock_y)
        targets[is_on] = (here - (good & bit))[is_on]
        rewards[is_on] = np.where(good & bit, 10, -10)[is_on]
    actions["sample"] = action(targets, rewards)
    transitions, emissions, columns = zip(*actions.values(), strict=True)
    names = [f"x{i}-y{j}-{k:0{n_rocks}b}" for i, j, k in np.ndindex(shape)]
    return POMDP(
        transitions,
        emissions,
        np.column_stack(columns),
        0.95,
        initial=np.append((x == 0) & (y == size // 2), 0) / shape[2],
        states=[*names, "end"],
        actions=list(actions),
        observations=["good", "bad"],
    )


def corridor(length: int = 10, *, doors: Sequence[int] = (1, 2, 6), goal: int = 4) -> POMDP:
    """Return a lost robot that must stop at one cell of a corridor, and can only sense doors.

    A move succeeds 9 times in 10, and the sensor is right as often. Each move costs 1. Stopping
    ends the episode, and earns 20 at the goal but costs 20 elsewhere.

    Examples
    --------
    >>> import markovx as mx
    >>> robot = mx.examples.corridor()
    >>> belief = robot.update(robot.initial, "right", "door")
    >>> robot.states[robot.update(belief, "right", "door").argmax()]
    'cell-2'
    """
    cells = np.arange(whole_number(length, "length", least=1))
    check_result_size(100 * length**2, "The model")
    if not np.isin([*doors, goal], cells).all():
        raise ModelError(f"The doors {doors} and the goal {goal} must be from 0 to {length - 1}.")
    stay = np.eye(length + 1)
    left, right = (stay[[*np.clip(cells + step, 0, length - 1), length]] for step in (-1, 1))
    door = np.append(np.where(np.isin(cells, doors), 0.9, 0.1), 0)
    rewards = np.zeros((length + 1, 3))
    rewards[:length] = -1, -1, -20
    rewards[goal, 2] = 20
    return POMDP(
        [0.9 * left + 0.1 * stay, 0.9 * right + 0.1 * stay, stay[[length] * (length + 1)]],
        [np.column_stack([door, 1 - door])] * 3,
        rewards,
        0.95,
        initial=np.append(np.full(length, 1 / length), 0),
        states=[*(f"cell-{i}" for i in cells), "stopped"],
        actions=["left", "right", "stop"],
        observations=["door", "wall"],
    )


def treatment() -> POMDP:
    """Return the monthly care of a patient whose illness shows only through symptoms and a test.

    The numbers are invented. They are costs: of being ill, of the test, and of the treatment.

    Examples
    --------
    >>> import markovx as mx
    >>> policy = mx.examples.treatment().solve(tolerance=0.1).policy
    >>> policy.action("healthy"), policy.action({"healthy": 0.7, "early": 0.3})
    ('wait', 'test')
    """
    course = [[0.96, 0.04, 0], [0.02, 0.83, 0.15], [0, 0, 1]]
    cure = [[1, 0, 0], [0.85, 0.15, 0], [0.3, 0.2, 0.5]]
    symptoms = [[0.9, 0.1], [0.75, 0.25], [0.2, 0.8]]
    laboratory = [[0.97, 0.03], [0.08, 0.92], [0.01, 0.99]]
    return POMDP(
        {"wait": course, "test": course, "treat": cure},
        [symptoms, laboratory, symptoms],
        np.add.outer([0, 1, 8], [0, 0.5, 10]),
        0.95,
        initial=[0.9, 0.08, 0.02],
        states=["healthy", "early", "advanced"],
        observations=["negative", "positive"],
        minimize=True,
    )
