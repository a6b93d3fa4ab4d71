"""A model of a social network."""

from __future__ import annotations

from math import log

from markovx._core.arguments import check_result_size, whole_number
from markovx.mrf.ergm.model import ERGM


def friendships(pupils: int = 60) -> ERGM:
    """Return a school in which friends tend to share a grade, and to have friends in common.

    A pupil has a few friends, whatever the school's size.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.friendships().terms
    ('edges', 'nodematch(grade)', 'gwesp(0.25)')
    """
    pupils = whole_number(pupils, "pupils", least=2)
    check_result_size(100 * pupils, "The model")
    return ERGM(
        pupils,
        ["edges", "nodematch(grade)", "gwesp(0.25)"],
        [-log(pupils), 1.2, 0.8],
        attributes={"grade": [7 + pupil % 4 for pupil in range(pupils)]},
    )
