"""What ``markovx solve`` writes for a POMDP."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx.cli.shared import open_output, table_ending
from markovx.io.files import WRITERS, ending, save
from markovx.io.rows import RowWriter
from markovx.pomdp.model import POMDP


def solve_pomdp(model: POMDP, output: str, digits: int, **settings: Any) -> tuple[str, bool]:
    """Write the bounds, or the policy if `output` is a policy file. Say how it went."""
    is_policy_file = ending(output) in WRITERS.keys() - {".csv", ".pomdp"}
    if ending(output) == ".pg":
        settings.setdefault("method", "exact")
    solution = model.solve(**settings)
    policy = solution.policy
    if is_policy_file:
        save(policy, output)
    with open_output("-" if is_policy_file else output) as file:
        writer = RowWriter(file, table_ending(output), digits=digits)
        writer.header(["first_action", "lower", "upper"])
        action = writer.labels([policy.action(model.initial)]).at(np.zeros(1, dtype=np.intp))
        writer.write(action, np.array([solution.lower]), np.array([solution.upper]))
    return (
        f"states: {model.n_states:,}; actions: {model.n_actions:,}; observations: "
        f"{model.n_observations:,}; alpha vectors: {len(policy):,}; gap: {solution.gap:.1e}",
        solution.converged,
    )
