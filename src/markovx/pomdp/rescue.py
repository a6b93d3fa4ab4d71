"""Fills in the steps of a finite horizon that the exact solver had no time for.

Going on back from the end, the first of them get point-based backups, and the MDP's backups bound
the value from above. If those take too long, the plans are frozen into a controller, which serves
all the steps that remain. Suppose that one more step of it changes no value by less than d. Then k
more change none by less than ``d (1 + discount + ... + discount**(k - 1))``, so its vectors need
only a shift. The upper bound is carried on likewise, by its greatest change.
"""

from __future__ import annotations

import numpy as np

from markovx._core.labelled import Floats
from markovx.pomdp.anytime import Limits, Outcome
from markovx.pomdp.backup import Plans, back_up, follow
from markovx.pomdp.bounds import value_at
from markovx.pomdp.tables import Tables

_N_WITNESSES = 8
_SHARE_OF_LIMITS = 0.1  # of the time and of the memory
_MOST_SECONDS = 1.0


def rescue(
    tables: Tables,
    limits: Limits,
    done: list[Plans],
    horizon: int,
    left: int,
    witnesses: Floats,
    lost: float,
) -> Outcome:
    """Add `left` steps to those `done`, which run from the last and are within `lost`."""
    stages = done[: horizon - left]  # Ctrl-C may come just after a further step
    alphas = stages[-1].alphas if stages else np.zeros((1, tables.n_states))
    beliefs, ceiling = np.vstack([tables.initial, witnesses[:_N_WITNESSES]]), alphas + lost
    seconds, started = min(_SHARE_OF_LIMITS * limits.seconds, _MOST_SECONDS), limits.elapsed()
    room = max(_SHARE_OF_LIMITS * limits.n_bytes, 1) / beliefs.nbytes
    for step in range(left):
        spent = max((limits.elapsed() - started) / max(seconds, 1e-9), step / room)
        # After two backups, a stage has as many plans as the one that its successors are in.
        if step < 2 or spent < 0.5:
            stages.append(back_up(tables, alphas, beliefs))
        elif spent < 1:
            stages.append(_repeated(tables, stages[-1]))
        else:
            stages += _controller(tables, stages[-1], left - step)
            ceiling = _carried(tables, ceiling, left - step)
            break
        alphas, ceiling = stages[-1].alphas, _in_plain_view(tables, ceiling)
    lower, upper = (value_at(tables.initial, x) for x in (stages[-1].alphas, ceiling))
    return Outcome(lower, upper, stages[::-1])


def _repeated(tables: Tables, plans: Plans) -> Plans:
    """Return the same plans a step earlier, where they lead to themselves."""
    alphas, actions, successors = plans
    assert successors is not None
    return plans._replace(alphas=follow(tables, alphas, actions, successors))


def _controller(tables: Tables, plans: Plans, n_steps: int) -> list[Plans]:
    """Return stages that repeat `plans`. All but the earliest are one, with the least shift."""
    change = float((_repeated(tables, plans).alphas - plans.alphas).min())
    shift = change * tables.worth_of_steps(n_steps)
    shared = plans._replace(alphas=plans.alphas + min(change, shift))
    return [shared] * (n_steps - 1) + [plans._replace(alphas=plans.alphas + shift)]


def _in_plain_view(tables: Tables, q: Floats) -> Floats:
    """Return the MDP's action values, of shape (A, N), a step before these."""
    ahead = (tables.moves @ q.max(axis=0)).reshape(tables.rewards.shape)
    earlier: Floats = tables.rewards + tables.discount * ahead
    return earlier


def _carried(tables: Tables, q: Floats, n_steps: int) -> Floats:
    """Bound the MDP's action values `n_steps` before these."""
    earlier = _in_plain_view(tables, q)
    change = float((earlier.max(axis=0) - q.max(axis=0)).max())
    return earlier + tables.discount * change * tables.worth_of_steps(n_steps - 1)
