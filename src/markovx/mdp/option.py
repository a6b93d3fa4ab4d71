"""An option as users write it: by name, and before it meets a model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from markovx._core.equality import fingerprint
from markovx._core.errors import ModelError
from markovx._core.kinds import is_instance, is_sparse
from markovx._core.labelled import Floats, read_vector
from markovx._core.names import Names, plain
from markovx._core.sparse import checked_sparse
from markovx._core.value import Value
from markovx.chain.graphs import Mask, as_graph
from markovx.mdp.multistep import Course
from markovx.mdp.policies import by_state, read_policy
from markovx.mdp.reading import read_set


class Option(Value):
    """A course of action that lasts several steps. `MDP.with_options` checks it against a model.

    Parameters
    ----------
    initiation : collection of states, or None
        Where it may start. None stands for wherever its policy has a choice.
    policy
        In any form that `MDP.evaluate` takes. It may choose actions, and options that come before
        this one. A dict may leave states out, and the option stops on arriving in those.
    termination : collection of states, or dict
        Where it stops, or its probability of stopping on arriving in each state.
    name : hashable, optional
        By default ``"option 0"``, ``"option 1"`` and so on.

    Examples
    --------
    >>> import markovx as mx
    >>> ladder = mx.MDP({"up": [[0, 1, 0], [0, 0, 1], [0, 0, 1]]}, [0, 1, 0], 0.5)
    >>> climb = mx.Option([0], "up", [2], name="climb")
    >>> ladder.with_options([climb]).transitions[1].toarray()[0].tolist()
    [0.0, 0.0, 0.25]
    """

    def __init__(
        self, initiation: Any, policy: Any, termination: Any, *, name: Hashable = None
    ) -> None:
        self._parts = _copied(initiation), _copied(by_state(policy)), _copied(termination)
        self._name = name

    @property
    def initiation(self) -> Any:
        """Where the option may start."""
        return _shown(self._parts[0])

    @property
    def policy(self) -> Any:
        """What it does."""
        return _shown(self._parts[1])

    @property
    def termination(self) -> Any:
        """Where it stops."""
        return _shown(self._parts[2])

    @property
    def name(self) -> Hashable:
        """Its name, or None for the default."""
        return self._name

    def _course(self, states: Names, choices: Names, allowed: Mask) -> Course:
        """Return the option by position, given which choices each state allows it."""
        initiation, policy, termination = self._parts
        weights = read_policy(policy, states, choices, allowed, partial=True)
        acts = np.asarray(weights.any(axis=1))
        starts = acts if initiation is None else read_set(initiation, states, "initiation")
        if not starts.any():
            raise ModelError("initiation is empty. Name a state where the option may start.")
        if (idle := starts & ~acts).any():
            raise ModelError(
                f"It may start in state {states.values[int(idle.argmax())]!r}, where its policy "
                "has no allowed action. Give one, or leave the state out of initiation."
            )
        return Course(starts, as_graph(weights), np.where(acts, _stops(termination, states), 1.0))

    def _parameters(self) -> dict[str, Any]:
        parts = dict(zip(("initiation", "policy", "termination"), self._parts, strict=True))
        return parts | {"name": self._name}

    def _fingerprint(self) -> Hashable:
        return _hashable(self._parameters())


def _stops(termination: Any, states: Names) -> Floats:
    if not isinstance(termination, Mapping):
        try:
            return read_set(termination, states, "termination").astype(np.float64)
        except ModelError as error:
            raise ModelError(f"{error} Give probabilities of stopping as a dict.") from None
    stops = read_vector(termination, states, "termination")
    if not (valid := (stops >= 0) & (stops <= 1)).all():
        s = int(valid.argmin())
        raise ModelError(
            f"termination at state {states.values[s]!r} is {stops[s]}, but must be from 0 to 1."
        )
    return stops


def _copied(value: Any) -> Any:
    """Return a copy in dicts, tuples and scalars."""
    if is_instance(value, "pandas", "DataFrame"):
        value = value.to_dict("index")
    if isinstance(value, Mapping) or is_instance(value, "pandas", "Series"):
        return {plain(key): _copied(item) for key, item in value.items()}
    if is_sparse(value):
        value = checked_sparse(value, "The option's policy").toarray()
    if isinstance(value, str | bytes) or not np.iterable(value):
        return plain(value)
    return tuple(map(_copied, value))


def _shown(value: Any) -> Any:
    return MappingProxyType(_copied(value)) if isinstance(value, dict) else value


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, tuple) else fingerprint(value)
