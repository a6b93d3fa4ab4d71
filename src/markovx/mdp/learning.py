"""Learn Q-values from simulated steps (Sutton, Precup and Singh, 1999).

Q-learning moves ``Q(s, c)`` towards what choice c earned before it ended, plus the discounted best
Q-value there. Intra-option learning also uses that sample for every option that might have chosen
c in s, looking ahead to the option's own Q-value unless it would stop. For an option that chooses
at random, each of its choices has an estimate, and its Q-value is their mean under its policy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markovx._core.arguments import one_of, proportion, whole_number
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.sampling import Rows, new_seed
from markovx._kernels.experience import Learner
from markovx._kernels.sampling import RowSampler
from markovx.chain.graphs import Indices, Mask
from markovx.mdp.bellman import Bellman
from markovx.mdp.multistep import Course
from markovx.mdp.simulation import rows_of, stacked
from markovx.mdp.structure import Moves

LEARNERS = ("q", "intra-option")
_CHUNK_STEPS = 1 << 20


class Habits(NamedTuple):
    """How the learner behaves. A `rate` of 0 stands for one that falls with the visits."""

    method: str
    exploration: float
    rate: float
    episode_length: int


class Setting(NamedTuple):
    """What the kernel reads. The choices are the A actions and then the options."""

    moves: RowSampler  # row a * N + s
    policies: RowSampler  # row o * N + s
    starts: RowSampler
    rewards: Floats
    stops: Floats  # (options, N)
    available: Mask  # (N, choices)
    ends: Mask  # states that no action leaves
    user_starts: Indices | None  # for each state and choice, the options that may make it there
    users: Indices | None
    shares: Floats | None  # and with what probability
    discount: float
    exploration: float
    rate: float
    episode_length: int


def read_habits(method: str, exploration: float, rate: float | None, episode_length: int) -> Habits:
    """Check a user's arguments."""
    if rate == 0:
        raise ValueError("learning_rate is 0, but must be above 0 and at most 1.")
    return Habits(
        one_of(method, LEARNERS, "method"),
        proportion(exploration, "exploration"),
        0.0 if rate is None else proportion(rate, "learning_rate"),
        whole_number(episode_length, "episode_length", least=1),
    )


def learn(
    bellman: Bellman,
    courses: Sequence[Course],
    available: Mask,
    start: Floats,
    steps: int,
    habits: Habits,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return the Q-values and the visits, each of shape (N, choices)."""
    n, n_choices = available.shape
    moves, starts = Moves(bellman.matrices), Rows.of_vector(start).sampler
    policies, user_starts, users, shares = starts, None, None, None
    if courses:
        choices = stacked([course.choices for course in courses])
        policies = rows_of(choices).sampler
        if habits.method == "intra-option":
            entries = choices.tocoo()
            options, states = np.divmod(entries.row.astype(np.intp), n)
            pairs = states * n_choices + entries.col
            order = np.argsort(pairs, kind="stable")
            user_starts = np.searchsorted(pairs[order], np.arange(available.size + 1))
            users, shares = options[order] + bellman.n_actions, entries.data[order]
    setting = Setting(
        rows_of(moves.rows).sampler,
        policies,
        starts,
        bellman.rewards,
        np.reshape([course.stops for course in courses], (-1, n)),
        np.ascontiguousarray(available),
        np.asarray(moves.stays().all(axis=1)),
        user_starts,
        users,
        shares,
        bellman.discount,
        *habits[1:],
    )
    q, visits = np.zeros((2, n, n_choices))
    learner = Learner(
        setting, q, visits, np.zeros(0 if users is None else len(users)), new_seed(rng)
    )
    with progress(steps, "Learning", "step") as advance:
        for done in range(0, steps, _CHUNK_STEPS):
            learner.run(chunk := min(_CHUNK_STEPS, steps - done))
            advance(chunk)
    return np.where(available, q, -np.inf), visits
