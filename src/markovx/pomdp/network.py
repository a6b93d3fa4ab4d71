"""The policy and value network that guides BetaZero, and a default one from scikit-learn."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from markovx._core.arguments import generator_of, whole_number
from markovx._core.errors import ModelError
from markovx._core.extras import needing
from markovx._core.labelled import Floats

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_VALUE_WEIGHT = 4.0  # the deviation that values are scaled to, beside probabilities
_LARGEST_INPUT = 8.0
_BATCH = 64


class Network(Protocol):
    """What BetaZero needs of a network, for B beliefs with F features and C choices."""

    def fit(self, features: Floats, policies: Floats, values: Floats) -> object:
        """Go on learning from arrays of shape (B, F), (B, C) and (B,)."""

    def predict(self, features: Floats) -> tuple[Any, Any]:
        """Return the choices' probabilities, of shape (B, C), and the values, of shape (B,)."""


def read_network(network: Network, *methods: str) -> Network:
    """Return a user's network, if it has these methods."""
    for method in methods:
        if not callable(getattr(network, method, None)):
            raise TypeError(
                f"network is {reprlib.repr(network)}, which has no method {method}. Give an "
                "mx.pomdp.MLP, or an object with the methods of mx.pomdp.Network."
            )
    return network


class MLP:
    """One perceptron with an output for each choice and one for the value. Needs scikit-learn.

    Parameters
    ----------
    hidden : sequence of int
        The size of each hidden layer.
    updates : int
        About how many batches of 64 examples each `fit` learns from.
    rng : seed or Generator, optional

    Examples
    --------
    >>> import markovx as mx, numpy as np
    >>> network = mx.pomdp.MLP(rng=0)
    >>> network.fit(np.eye(2), np.eye(2), np.array([3.0, 7.0]))
    >>> network.predict(np.eye(2))[1].round(1)
    array([3., 7.])
    """

    def __init__(
        self, *, hidden: Sequence[int] = (64, 64), updates: int = 1500, rng: Seed = None
    ) -> None:
        with needing("sklearn", "The default network"):
            from sklearn.neural_network import MLPRegressor
        self._updates = whole_number(updates, "updates", least=1)
        if not np.iterable(hidden):
            raise ValueError(f"hidden is {hidden!r}, but must list the layers' sizes, as (64, 64).")
        self._sizes: Floats = np.empty(0)  # of the features, once it has met them
        self._rng = generator_of(rng)
        self._regressor = MLPRegressor(
            hidden_layer_sizes=tuple(whole_number(n, "A size in hidden", least=1) for n in hidden),
            batch_size=_BATCH,
            shuffle=False,
            learning_rate_init=2e-3,
            random_state=int(self._rng.integers(1 << 32)),
        )

    def fit(self, features: Floats, policies: Floats, values: Floats) -> None:
        """Go on learning, at a rate that suits inputs and values of any size."""
        # A feature that is seldom set, such as one state's chance, is scaled by its size when set.
        counts = np.maximum(np.count_nonzero(features, axis=0), 1)
        sizes = np.abs(features).sum(axis=0) / counts
        self._sizes = np.maximum(sizes, np.abs(features).max(axis=0) / _LARGEST_INPUT)
        self._sizes[sizes == 0] = 1
        self._mean, self._unit = values.mean(), (values.std() or 1) / _VALUE_WEIGHT
        inputs = features / self._sizes
        targets = np.column_stack([policies, (values - self._mean) / self._unit])
        for _ in range(-(-self._updates // _BATCH)):
            rows = self._rng.integers(len(values), size=_BATCH * _BATCH)
            self._regressor.partial_fit(inputs[rows], targets[rows])

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Run the layers directly: scikit-learn's checks cost ten times as much as they do."""
        if features.shape[1] != len(self._sizes):
            raise ModelError(
                f"The network has learned from {len(self._sizes)} features, but this problem has "
                f"{features.shape[1]}. Get one for it from BetaZero.train."
            )
        *hidden, last = zip(self._regressor.coefs_, self._regressor.intercepts_, strict=True)
        signal = features / self._sizes
        for weights, bias in hidden:
            signal = np.maximum(signal @ weights + bias, 0)
        outputs = signal @ last[0] + last[1]
        shares = np.maximum(outputs[:, :-1], np.finfo(np.float32).eps)
        return shares / shares.sum(axis=1, keepdims=True), outputs[:, -1] * self._unit + self._mean
