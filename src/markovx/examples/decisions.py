"""Classic decision processes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, proportion, whole_number
from markovx._core.errors import ModelError
from markovx.mdp.model import MDP
from markovx.mdp.option import Option

_HEADINGS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
_WAREHOUSE = ("S...#....", ".##.#.##.", ".#.....#.", ".#.#X#.#.", "...X....G")
_ROOMS = (
    "S....#.....",
    ".....#.....",
    "...........",
    ".....#.....",
    ".....#.....",
    "#.####.....",
    ".....###.##",
    ".....#.....",
    ".....#.....",
    "...........",
    ".....#.....",
)
# Each room's rows, columns and hallways.
_HALLWAYS = {
    "north-west": (range(5), range(5), [(2, 5), (5, 1)]),
    "north-east": (range(6), range(6, 11), [(2, 5), (6, 8)]),
    "south-west": (range(6, 11), range(5), [(5, 1), (9, 5)]),
    "south-east": (range(7, 11), range(6, 11), [(6, 8), (9, 5)]),
}


def inventory(
    capacity: int = 20,
    *,
    demand: float = 4.0,
    order_cost: float = 10.0,
    unit_cost: float = 1.0,
    holding_cost: float = 0.5,
    shortage_cost: float = 6.0,
    discount: float = 0.95,
) -> MDP:
    """Return a shop that orders stock at least cost. States and actions count units.

    An order arrives at once. Demand is Poisson with the given mean, and what is not met is lost.
    The best policy fills up to S whenever the stock is at most s (Scarf, 1960).

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.inventory().solve().policy[:6].tolist()
    [14, 13, 12, 0, 0, 0]
    """
    from scipy.sparse import csr_array
    from scipy.stats import poisson

    n = whole_number(capacity, "capacity") + 1
    check_result_size(8 * n**3, "The model")
    if not 0 <= demand < np.inf:
        raise ModelError(f"demand is {demand!r}, but must be a finite mean of at least 0.")
    units = np.arange(n)
    left = poisson.pmf(units[:, np.newaxis] - units, demand)
    left[:, 0] = poisson.sf(units - 1, demand)
    held = left @ units
    upkeep = holding_cost * held + shortage_cost * (demand - units + held)
    stocked = np.minimum(units[:, np.newaxis] + units, n - 1)
    costs = order_cost * (units > 0) + unit_cost * units + upkeep[stocked]
    return MDP(
        [csr_array(left[levels]) for levels in stocked],
        costs,
        discount,
        allowed=units[:, np.newaxis] + units < n,
        minimize=True,
        initial={0: 1},
    )


def forest(
    n_ages: int = 3,
    *,
    fire: float = 0.1,
    old_growth: float = 4.0,
    timber: float = 2.0,
    discount: float = 0.9,
) -> MDP:
    """Return a stand of trees, by age, to "wait" on or "cut". Cutting or a fire resets the age.

    At the greatest age, waiting earns `old_growth` and cutting earns `timber`. Cutting a younger
    stand earns 1, and a bare one nothing.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.forest().solve().values.round(3).tolist()
    [26.244, 29.484, 33.484]
    """
    from scipy.sparse import csr_array

    n, fire = whole_number(n_ages, "n_ages", least=2), proportion(fire, "fire")
    ages = np.arange(n)
    cut = csr_array((np.ones(n), (ages, np.zeros_like(ages))), shape=(n, n))
    grow = csr_array((np.ones(n), (ages, np.minimum(ages + 1, n - 1))), shape=(n, n))
    rewards = np.column_stack([np.zeros(n), ages > 0])
    rewards[-1] = old_growth, timber
    return MDP(
        {"wait": fire * cut + (1 - fire) * grow, "cut": cut}, rewards, discount, initial={0: 1}
    )


def grid_world(
    layout: Sequence[str] = _WAREHOUSE,
    *,
    slip: float = 0.2,
    step_reward: float = -0.04,
    endings: Mapping[str, float] | None = None,
    discount: float = 0.99,
) -> MDP:
    """Return a robot on a slippery floor, whose states are (row, column).

    Parameters
    ----------
    layout : sequence of str
        The rows: ``#`` is a wall, ``.`` is floor, and ``S`` is floor to start on.
    slip : float
        The probability of going to one side or the other instead. A blocked move stays put.
    step_reward : float
        Earned at each step.
    endings : dict, optional
        The marks where the run ends, and the reward for arriving: ``{"G": 1, "X": -1}``.
    discount : float

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.grid_world(["S.G"]).solve().action((0, 0))
    'right'
    """
    slip = proportion(slip, "slip")
    veering = [1 - slip, slip / 2, 0, slip / 2]
    return _grid(layout, veering, step_reward, endings or {"G": 1, "X": -1}, discount)


def four_rooms(goal: tuple[int, int] = (6, 8), *, discount: float = 0.9) -> MDP:
    """Return four rooms joined by hallways, with a reward of 1 for reaching the goal.

    A move goes another way one time in three. After Sutton, Precup and Singh (1999).

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.four_rooms().n_states
    104
    """
    rows = [list(row) for row in _ROOMS]
    if goal not in [(r, c) for r in range(11) for c in range(11) if rows[r][c] != "#"]:
        raise ModelError(f"goal is {goal!r}, but must be a free (row, column), each from 0 to 10.")
    rows[goal[0]][goal[1]] = "G"
    return _grid(list(map("".join, rows)), [2 / 3, 1 / 9, 1 / 9, 1 / 9], 0, {"G": 1}, discount)


def hallway_options(rooms: MDP | None = None) -> list[Option]:
    """Return the eight options of `four_rooms` that cross a room to one of its hallways.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.hallway_options()[0].name
    'north-west to (2, 5)'
    """
    rooms = four_rooms() if rooms is None else rooms
    if not isinstance(rooms, MDP):
        raise TypeError(f"rooms is a {type(rooms).__name__}, but must be an MDP from four_rooms().")
    return [
        rooms.subgoal_option(
            hallway,
            within=[(r, c) for r in rows for c in columns] + hallways,
            name=f"{room} to {hallway}",
        )
        for room, (rows, columns, hallways) in _HALLWAYS.items()
        for hallway in hallways
    ]


def _grid(
    layout: Sequence[str],
    veering: Sequence[float],
    step_reward: float,
    endings: Mapping[str, float],
    discount: float,
) -> MDP:
    """`veering` has the probability of turning by 0, 1, 2 and 3 quarters."""
    from scipy.sparse import csr_array

    marks = np.pad(_read_layout(layout, endings), 1, constant_values="#")
    rows, columns = np.nonzero(marks != "#")
    here, own = np.arange(len(rows)), marks[rows, columns]
    cells = np.full(marks.shape, -1)
    cells[rows, columns] = here
    has_ended = np.isin(own, list(endings))
    prizes = np.select([own == mark for mark in endings], list(endings.values()), 0.0)
    ahead = np.array([cells[rows + down, columns + right] for down, right in _HEADINGS.values()])
    ahead = np.where((ahead < 0) | has_ended, here, ahead)
    places = np.tile(here, 4), ahead.ravel()
    moves = {
        name: csr_array((np.roll(veering, a).repeat(len(here)), places), shape=(len(here),) * 2)
        for a, name in enumerate(_HEADINGS)
    }
    rewards = np.column_stack([~has_ended * (step_reward + m @ prizes) for m in moves.values()])
    starts = own == "S" if "S" in own else ~has_ended | has_ended.all()
    states = zip((rows - 1).tolist(), (columns - 1).tolist(), strict=True)
    return MDP(moves, rewards, discount, states=list(states), initial=starts / starts.sum())


def _read_layout(layout: Sequence[str], endings: Mapping[str, float]) -> Any:
    lines = layout.split() if isinstance(layout, str) else list(layout)
    for r, line in enumerate(lines):
        if len(line) != len(lines[0]):
            raise ModelError(
                f"Row {r} of layout has {len(line)} cells, but row 0 has {len(lines[0])}. "
                "Fill it with walls."
            )
        if unknown := set(line) - {*"#.S", *endings}:
            raise ModelError(
                f"Row {r} of layout has {min(unknown)!r}. Add it to endings, or use . # S."
            )
    if not "".join(lines).strip("#"):
        raise ModelError("layout has no floor. Give at least one cell that is not a wall.")
    return np.array([list(line) for line in lines])
