"""One node of a hierarchy: a chain whose states emit, or run a sub-model."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from markovx._core.display import as_text
from markovx._core.equality import fingerprint
from markovx._core.errors import ModelError
from markovx._core.labelled import Matrix, read_matrix, read_vector
from markovx._core.named_states import NamedStates
from markovx._core.names import Names
from markovx._core.notebook import labelled
from markovx._core.stochastic import (
    StochasticMatrix,
    probability_vector,
    read_only,
    state_names,
    sum_tolerance,
)
from markovx._kernels.layout import Floats
from markovx.durations.base import Durations
from markovx.durations.table import as_durations
from markovx.emissions.base import Emissions
from markovx.emissions.parameters import require
from markovx.hierarchy.hhmm import parts as naming

Child: TypeAlias = "Level | Emissions | str"


class Level(NamedStates):
    """A sub-model with N states, or the root of an `HHMM`.

    A state emits one observation, or runs its sub-model until that ends. Then this level ends,
    with the state's probability in `exits`, or else moves on by `transitions`. A `Level` or an
    emission object that is given in several places is shared: a fit keeps them the same.

    Parameters
    ----------
    initial : array_like of shape (N,), dict, or name
        The probability of entering at each state.
    transitions : matrix of shape (N, N)
        The moves, given that the level goes on: rows sum to 1. Rows that all sum to
        ``1 - exits`` are also accepted, and scaled. The row of a certain exit is ignored.
    exits : array_like of shape (N,), dict, number or None
        The probability that the level ends when each state finishes. A root need never end.
    children : list of length N, dict, or Emissions
        For each state a `Level`, emissions with one row, or the name of a part. If every state
        emits, one emission object with N rows will do.
    states : iterable of hashable, optional
        The names of the states. By default the labels of `transitions`, or else ``0..N-1``.
    durations : Durations, or array_like of shape (N, D), optional
        How many steps each state emits, or how many times in a row it runs its sub-model, before
        it finishes. By default, once.
    parts : dict, optional
        The levels and emissions that children, here or further down, refer to by name.
    normalize : bool, default False
        Accept any non-negative weights for `initial`, `transitions` and a table of durations.

    Examples
    --------
    >>> import markovx as mx
    >>> letters = mx.emissions.Categorical([[1, 0], [0, 1]], symbols="ab")
    >>> word = mx.Level([1, 0], [[0, 1], [0, 1]], [0, 0.5], letters, states="ab")
    >>> text = mx.Level([1], [[1]], 0, [word], states=["word"])
    >>> text.child("word").exits.tolist()
    [0.0, 0.5]
    """

    def __init__(
        self,
        initial: Any,
        transitions: Any,
        exits: Any,
        children: Any,
        *,
        states: Iterable[Hashable] | None = None,
        durations: Any = None,
        parts: Mapping[str, Level | Emissions] | None = None,
        normalize: bool = False,
    ) -> None:
        self._states = names = state_names(states, transitions)
        self._initial = probability_vector(initial, names, "initial", normalize=normalize)
        self._exits = _read_exits(exits, names)
        self._transitions = _read_transitions(transitions, self._exits, names, normalize)
        self._durations = (
            None if durations is None else as_durations(durations, names, normalize=normalize)
        )
        self._is_block = isinstance(children, Emissions | str)
        self._adopt([children] if self._is_block else _list_children(children, names))
        if parts is not None:
            self._adopt(naming.resolve(self, _read_parts(parts))._below)

    @property
    def initial(self) -> Floats:
        """The probability of entering at each state, of shape (N,)."""
        return self._initial

    @property
    def transitions(self) -> Matrix:
        """The probability of each move, given that the level goes on, of shape (N, N)."""
        return self._transitions.value

    @property
    def exits(self) -> Floats:
        """The probability of ending when each state finishes, of shape (N,)."""
        return self._exits

    @property
    def children(self) -> Any:
        """A tuple with each state's child, or the one emission object of all the states."""
        return self._below[0] if self._is_block else self._below

    @property
    def durations(self) -> Durations | None:
        """How many times each state emits or runs its sub-model, or None for once."""
        return self._durations

    def child(self, name: Hashable) -> Any:
        """Return the sub-model of the state with this name, or its emissions as one row."""
        i, first = self.index(name), self._below[0]
        if self._is_block and isinstance(first, Emissions):
            return first._for_states(self._states).take([i])
        return self._below[0 if self._is_block else i]

    def replace(self, **changes: Any) -> Self:
        """Return a changed copy, which shares with this level the children that it keeps."""
        return type(self)(**self._arguments() | changes)

    def _adopt(self, below: Iterable[Child]) -> None:
        """Check and keep the children: one for each state, or a block for them all."""
        self._below = tuple(below)
        for name, child in zip(self._states, self._below, strict=False):
            if not self._is_block:
                _check_child(child, name)
            elif isinstance(child, Emissions):
                child._for_states(self._states)
            elif not isinstance(child, str):
                raise ModelError("children names one Level. Give a list, with one for each state.")

    def _above(self, below: Iterable[Child]) -> Level:
        """Return this level with other children."""
        changed = copy(self)
        vars(changed).pop("_identity", None)
        changed._adopt(below)
        return changed

    def __copy__(self) -> Level:
        twin = Level.__new__(Level)
        vars(twin).update(vars(self))
        return twin

    def _arguments(self) -> dict[str, Any]:
        return {
            "initial": self._initial,
            "transitions": self.transitions,
            "exits": self._exits,
            "children": self.children,
            "states": None if self._states.is_default else self.states,
            "durations": self._durations,
        }

    def _parameters(self) -> dict[str, Any]:
        top, parts = naming.name_parts(self)
        return top._arguments() | {"parts": parts or None}

    def _shown(self) -> dict[str, Any]:
        shown = self._arguments()
        if not self._is_block:
            shown["children"] = dict(zip(self.states, self._below, strict=True))
        return labelled(shown, exits=("states",))

    def _fingerprint(self) -> Hashable:
        return self._identity

    @cached_property
    def _identity(self) -> Hashable:
        parameters = self._parameters()
        parts = parameters.pop("parts") or {}
        return fingerprint((*parameters.values(), *parts.items()))

    def __repr__(self) -> str:
        n_inner = sum(isinstance(child, Level) for child in self._below)
        timed = "" if self._durations is None else f", {type(self._durations).__name__} durations"
        return f"<Level: states {as_text(tuple(self.states))}, {n_inner} with sub-models{timed}>"


def _read_exits(value: Any, names: Names) -> Floats:
    if value is None or isinstance(value, Real):
        value = np.full(len(names), float(value or 0))
    exits = read_vector(value, names, "exits")
    require((exits >= 0) & (exits <= 1), exits, names, "exits", "be from 0 to 1")
    return read_only(exits)


def _read_transitions(value: Any, exits: Floats, names: Names, normalize: bool) -> StochasticMatrix:
    matrix, used = read_matrix(value, names, names, "transitions"), exits < 1
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.asarray(matrix.sum(axis=1))[used]
    is_joint, is_given = (np.abs(sums - to) <= sum_tolerance() for to in (1 - exits[used], 1))
    if not normalize and not is_joint.all() and (is_joint & ~is_given).any():
        i = np.flatnonzero(used)[is_joint.argmin()]
        raise ModelError(
            f"Row {names.values[i]!r} of transitions sums to {sums[is_joint.argmin()]:.10g}, and "
            f"its exit is {exits[i]:.10g}. Make every row sum to 1, or every row to 1 - exits."
        )
    scale = normalize or bool(is_joint.all())
    return StochasticMatrix(matrix, names, names, "transitions", normalize=scale, used=used)


def _list_children(children: Any, names: Names) -> list[Child]:
    if isinstance(children, Mapping):
        if set(children) != set(names):
            raise ModelError(
                f"children has the keys {reprlib.repr(list(children))}, but the states are "
                f"{reprlib.repr(list(names))}. Give a child for each, and name them with states=."
            )
        return [children[name] for name in names]
    if not isinstance(children, list | tuple) or len(children) != len(names):
        raise ModelError(
            f"children is {reprlib.repr(children)}, but must be a list with a child for each of "
            f"the {len(names)} states, or emissions with a row for each."
        )
    return list(children)


def _check_child(child: Any, name: Hashable) -> None:
    is_emission = isinstance(child, Emissions) and child.n_states == 1
    if not is_emission and not isinstance(child, Level | str):
        raise ModelError(
            f"The child of state {name!r} is {reprlib.repr(child)}, but must be a Level, the name "
            "of a part, or emissions with one row, such as Gaussian([0.0], variances=1.0)."
        )


def _read_parts(parts: Any) -> Mapping[str, Level | Emissions]:
    if not isinstance(parts, Mapping) or not all(
        isinstance(name, str) and isinstance(part, Level | Emissions)
        for name, part in parts.items()
    ):
        raise ModelError(
            f"parts is {reprlib.repr(parts)}, but must be a dict from strings to levels or "
            "emissions."
        )
    return parts
