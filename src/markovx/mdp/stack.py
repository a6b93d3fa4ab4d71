"""A stochastic matrix for each action: an MDP's transitions, or a POMDP's emissions."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_sparse
from markovx._core.labelled import Floats, Matrix, labels_of
from markovx._core.names import Names
from markovx._core.recycling import empty_parameters
from markovx._core.stochastic import StochasticMatrix, read_only, state_names
from markovx._core.threads import run_chunks
from markovx.chain.graphs import Graph, Mask, as_graph

_LEAST_THREADED_ENTRIES = 1 << 17


class Stack:
    """Checked matrices, one for each action. If any is given sparse, all are kept sparse.

    The rows of actions that are not `allowed`, of shape (N, A), are ignored and kept as zeros.
    """

    def __init__(
        self,
        value: Any,
        actions: Names,
        rows: Names,
        columns: Names,
        what: str,
        *,
        allowed: Mask | None = None,
        normalize: bool = False,
    ) -> None:
        parts = by_action(value, actions, what)
        shape = len(actions), len(rows), len(columns)
        # Arrays are copied straight into their places.
        is_dense = all(isinstance(part, np.ndarray) and part.shape == shape[1:] for part in parts)
        block = empty_parameters(shape) if is_dense else None
        used = None if allowed is None or allowed.all() else allowed.T

        def check(a: int) -> Matrix:
            return StochasticMatrix(
                parts[a],
                rows,
                columns,
                f"{what} for action {actions.values[a]!r}",
                normalize=normalize,
                used=None if used is None else used[a],
                out=None if block is None else block[a],
                if_empty="" if allowed is None else " Or forbid the action there, with allowed=.",
            ).value

        if getattr(parts[0], "size", 0) >= _LEAST_THREADED_ENTRIES:
            matrices = run_chunks(check, len(parts), description="Checking")
        else:
            matrices = [check(a) for a in range(len(parts))]
        self._value: Floats | tuple[Graph, ...]
        if any(map(is_sparse, matrices)):
            graphs: list[Any] = [m if is_sparse(m) else read_only(as_graph(m)) for m in matrices]
            self._value = tuple(graphs)
        else:
            self._value = read_only(np.array(matrices) if block is None else block)

    @property
    def value(self) -> Floats | tuple[Graph, ...]:
        """A read-only array with the actions on its first axis, or a ``csr_array`` for each."""
        stored = self._value
        return stored.view() if isinstance(stored, np.ndarray) else tuple(map(copy, stored))

    @property
    def matrices(self) -> list[Matrix]:
        """The matrix of each action."""
        return list(self.value)


def names_of(
    transitions: Any, states: Iterable[Hashable] | None, actions: Iterable[Hashable] | None
) -> tuple[Names, Names]:
    """Return the states and the actions: as given, or else the labels, or else ``0..n-1``."""
    parts = _parts(transitions, "transitions")
    if actions is None and isinstance(transitions, Mapping):
        actions = list(transitions)
    first = parts[0]
    if all(isinstance(part, Mapping) for part in parts):
        # Each action may mention only some of the states.
        labels = [labels_of(part) for part in parts]
        first = {name: {} for axis in (0, 1) for pair in labels for name in pair[axis] or ()}
    elif not (is_frame(first) or hasattr(first, "shape")) and labels_of(first) == (None, None):
        _check_is_matrix(first, "transitions")
    return state_names(states, first), Names(actions, len(parts), "action")


def by_action(value: Any, actions: Names, what: str) -> Sequence[Any]:
    """Return each action's part of an array, a list or a dict, in the order of the actions."""
    parts = _parts(value, what)
    if isinstance(value, Mapping):
        for name in value:
            if actions.find(name) is None:
                raise ModelError(f"In {what}: {actions.describe_unknown(name)}")
    if len(parts) != len(actions):
        raise ModelError(
            f"{what} has {len(parts)} matrices, but needs one for each of the "
            f"{len(actions)} actions."
        )
    return [value[name] for name in actions] if isinstance(value, Mapping) else parts


def holds_objects(value: Any) -> bool:
    """Return whether `value` is an array of Python objects, such as sparse matrices."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "O"


def _parts(value: Any, what: str) -> list[Any]:
    shape = getattr(value, "shape", None)
    holds_matrices = holds_objects(value) and len(shape or ()) == 1
    if shape is not None and not holds_matrices:
        if len(shape) != 3:
            raise _not_a_stack(what, f"has shape {shape}")
        if what == "transitions" and shape[1] != shape[2]:
            swap = " Use transitions.swapaxes(0, 1)." if shape[0] == shape[2] else ""
            raise ModelError(f"transitions has shape {shape}, but must have (A, N, N).{swap}")
        parts = [value[a] for a in range(shape[0])]
    elif isinstance(value, str) or not np.iterable(value):
        raise _not_a_stack(what, f"is {reprlib.repr(value)}")
    else:
        parts = list(value.values() if isinstance(value, Mapping) else value)
    if not parts:
        raise ModelError(f"{what} is empty. A model needs at least one action.")
    return parts


def _check_is_matrix(part: Any, what: str) -> None:
    if not np.iterable(part) or not all(map(np.iterable, part)):
        raise _not_a_stack(what, f"starts with {reprlib.repr(part)}")


def _not_a_stack(what: str, found: str) -> ModelError:
    return ModelError(
        f"{what} {found}, but must hold a matrix for each action: an array with the actions on "
        "its first axis, or a list or a dict of matrices."
    )
