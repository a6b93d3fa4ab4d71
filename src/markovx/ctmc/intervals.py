"""The log-likelihood of each interval between visits, and its derivatives by the log rates.

The kernel uniformizes each interval. Those in which it would take too many steps are scaled and
squared instead, together with their derivative (Van Loan, 1978).
"""

from __future__ import annotations

import numpy as np

from markovx._core.labelled import Floats
from markovx._kernels import widest_build
from markovx.chain.graphs import Indices

_SHORT_TERMS = 14  # of a series whose mean is at most 1/4, beyond one for each state
_BATCH_CELLS = 1 << 18
# Past this many jumps in an interval, rounding swamps the derivatives, so no fit may go there.
_MOST_TICKS = 1e12


def score_intervals(
    n_states: int, moves: Indices, rates: Floats, spans: Floats, ends: Floats
) -> tuple[Floats, Floats]:
    """Return arrays of shape (R,) and (M, R). The kernel's stub describes `ends`."""
    kernel, loads = widest_build("panel"), rates * spans
    out = np.empty((2 + len(loads), len(spans)))
    kernel.score(n_states, moves[0], moves[1], loads, ends, out)
    ticks, totals, slopes = out[0], out[1], out[2:]
    if not ticks.max() <= _MOST_TICKS:
        return np.where(ticks <= _MOST_TICKS, 0, -np.inf), slopes
    shifts, stiff = ticks.copy(), np.flatnonzero(ticks > kernel.MAX_LOAD)
    size = max(_BATCH_CELLS // n_states**2, 1)
    for first in range(0, len(stiff), size):
        part = stiff[first : first + size]
        shifts[part] = 0
        totals[part], slopes[:, part] = _by_squaring(
            n_states, moves, loads[:, part] / ticks[part], ticks[part], ends[:, part]
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(totals) - shifts + ends[2] * np.log(ticks / spans), slopes / totals


def _by_squaring(
    n: int, moves: Indices, chances: Floats, ticks: Floats, ends: Floats
) -> tuple[Floats, Floats]:
    """Return the kernel's likelihoods and derivatives, without their factor ``exp(q)``."""
    (sources, targets), each = moves, np.arange(len(ticks))
    firsts, lasts, is_exact = ends.astype(np.intp)
    step = np.zeros((len(ticks), n, n))
    step[:, sources, targets] = chances.T
    final = np.where(is_exact[:, np.newaxis], step[each, :, lasts], np.eye(n)[lasts])
    step[:, range(n), range(n)] = np.maximum(1 - step.sum(axis=2), 0)
    seed = final[:, :, np.newaxis] * np.eye(n)[firsts][:, np.newaxis]

    # `change` is the derivative of `power` in the direction `seed`. Its entry (j, i) is also the
    # derivative of the likelihood by the entry (i, j) of `step`.
    halvings = int(np.ceil(np.log2(ticks.max()))) + 2
    means = np.ldexp(ticks, -halvings)[:, np.newaxis, np.newaxis]
    power, change = np.eye(n) + 0 * step, 0 * step
    for k in range(_SHORT_TERMS + n, 0, -1):
        change = means / k * (step @ change + seed @ power)
        power = np.eye(n) + means / k * (step @ power)
    power, change = power * np.exp(-means), change * np.exp(-means)
    for _ in range(halvings):
        power, change = power @ power, power @ change + change @ power
        power /= power.sum(axis=2, keepdims=True)

    before = power[each, firsts]
    slopes = change[:, targets, sources] - change[:, sources, sources]
    slopes += before[:, sources] * (is_exact[:, np.newaxis] * (targets == lasts[:, np.newaxis]))
    return (before * final).sum(axis=1), slopes.T * chances
