"""Read and check what a POMDP adds to an MDP: observations, rewards that use them, and beliefs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from markovx._core.arrays import packed
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame
from markovx._core.labelled import (
    Floats,
    labels_of,
    read_matrix,
    read_numbers,
    read_vector,
    shape_of,
)
from markovx._core.names import Names
from markovx._core.stochastic import SUM_TOLERANCE
from markovx.chain.graphs import as_dense
from markovx.mdp.reading import count_axes
from markovx.mdp.stack import Stack, by_action
from markovx.pomdp.tables import Positions


def observation_names(
    emissions: Any, observations: Iterable[Hashable] | None, actions: Names
) -> Names:
    """Return the observations: as given, or else the emissions' labels, or else ``0..n-1``."""
    parts = by_action(emissions, actions, "emissions")
    labels = list(dict.fromkeys(name for part in parts for name in labels_of(part)[1] or ()))
    if labels:
        # Dicts may leave observations out, so the names have the last word on their number.
        listed = observations is not None and np.iterable(observations)
        if listed and not isinstance(observations, set | frozenset):
            observations = labels = list(observations or ())
        return Names(labels if observations is None else observations, len(labels), "observation")
    first = list(parts[0].values()) if isinstance(parts[0], Mapping) else parts[0]
    shape = shape_of(first, "emissions")
    if len(shape) != 2 or not shape[1]:
        raise ModelError(
            f"emissions for action {actions.values[0]!r} has shape {shape}, but must have a row "
            "for each state and a column for each observation."
        )
    return Names(observations, shape[1], "observation")


def average_observations(
    rewards: Any, emissions: Stack, actions: Names, states: Names, observations: Names
) -> Any:
    """Turn rewards of shape (A, N, N, O) into their expectation, (A, N, N). Others pass."""
    if count_axes(rewards) != 4:
        return rewards
    shape = len(states), len(states), len(observations)
    averages = []
    parts = by_action(list(rewards) if hasattr(rewards, "shape") else rewards, actions, "rewards")
    for name, part, chances in zip(actions, parts, map(as_dense, emissions.matrices), strict=True):
        table = read_numbers(part, f"rewards for action {name!r}")
        if table.shape != shape:
            raise ModelError(
                f"rewards for action {name!r} has shape {table.shape}, but must have {shape}: "
                "by state, next state and observation."
            )
        averages.append(np.einsum("sto,to->st", np.where(chances > 0, table, 0), chances))
    return averages


def read_beliefs(value: Any, states: Names) -> tuple[Floats, bool]:
    """Return beliefs as rows, and whether just one was given.

    One belief is a vector, a dict, a Series or a state's name. Several are a matrix or a list.
    """
    try:
        rows, is_one = _belief_rows(value, states)
    except ModelError as error:
        raise DataError(str(error)) from None
    if rows.size:
        is_valid = (rows.min(axis=1) >= 0) & (abs(rows.sum(axis=1) - 1) <= SUM_TOLERANCE)
        if not is_valid.all():
            i = int(is_valid.argmin())
            raise DataError(_describe_invalid(rows[i], "The belief" if is_one else f"Belief {i}"))
    return rows, is_one


def read_positions(value: Any, names: Names, count: int | None) -> Positions:
    """Return the position of one name, or of a name for each of `count` beliefs."""
    is_one = names.find(value) is not None or isinstance(value, str) or not np.iterable(value)
    if is_one or count is None:
        return np.full(1 if count is None else count, names.index(value), dtype=np.int32)
    if not isinstance(value, Collection) or isinstance(value, Set | Mapping):
        raise DataError(
            f"The {names.what}s are a {type(value).__name__}, but must be a list or an array, in "
            "the order of the beliefs."
        )
    if len(value) != count:
        raise DataError(
            f"There are {len(value)} {names.what}s for {count} beliefs. Give one for each belief, "
            "or one for all."
        )
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuU" and value.ndim == 1:
        distinct, places = np.unique(value, return_inverse=True)
        return np.array([names.index(name) for name in distinct.tolist()], dtype=np.int32)[places]
    return np.array([names.index(name) for name in value], dtype=np.int32)


def _belief_rows(value: Any, states: Names) -> tuple[Floats, bool]:
    n_axes = 0 if states.find(value) is not None else count_axes(value)
    if n_axes == 0:
        rows = np.zeros((1, len(states)))
        rows[0, states.index(value)] = 1
    elif n_axes == 1:
        rows = read_vector(value, states, "The belief")[np.newaxis]
    elif type(value) is np.ndarray and value.dtype == float and value.shape[1:] == (len(states),):
        rows = packed(value)
    elif is_frame(value):
        columns = {name: value[name].to_numpy() for name in value.columns}
        numbered = Names(None, len(value), "belief")
        rows = np.ascontiguousarray(as_dense(read_matrix(columns, states, numbered, "beliefs")).T)
    else:
        numbered = Names(None, value.shape[0] if hasattr(value, "shape") else len(value), "belief")
        rows = as_dense(read_matrix(value, numbered, states, "beliefs"))
    return rows, n_axes < 2


def _describe_invalid(belief: Floats, place: str) -> str:
    if not (belief >= 0).all():
        i = int((belief >= 0).argmin())
        return f"{place} has {belief[i]} at position {i}, but must hold probabilities."
    return f"{place} sums to {belief.sum():.10g}, not 1. Divide it by its sum."
