"""Filtering and fixed-lag smoothing, one observation at a time and in constant memory.

With M[t] = transitions * emissions[t], step s = t - lag has probabilities in proportion to

    filter[s] * (M[s + 1] @ ... @ M[t] @ ones)

For a short lag, that product is a sweep back from t. For a long one, it is split at a pivot p:
the products M[s + 1] @ ... @ M[p] are kept for every s, and M[p + 1] @ ... @ M[t] grows by a factor
at each update. When s passes p, the pivot moves to t. An update then costs two matrix products on
average, whatever the lag, and no factor is ever divided out, so nothing drifts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import whole_number
from markovx._core.errors import DataError
from markovx._core.notebook import Shown
from markovx._core.observations import BadObservation
from markovx._kernels import state_build
from markovx._kernels.layout import Floats
from markovx.emissions.stepwise import step_reader

if TYPE_CHECKING:
    from markovx._kernels.stream import Window
    from markovx.hmm.model import HMM

MAX_HELD = 1 << 26  # lag * states
_MAX_PRODUCTS = 1 << 24  # lag * states**2


class Stream(Shown):
    """One sequence of a hidden Markov model, read as it arrives. `HMM.stream` makes one.

    The final weights play no part. A stream pickles and copies, and serves one thread at a time.

    Examples
    --------
    >>> import markovx as mx
    >>> stream = mx.examples.casino().stream(lag=1)
    >>> stream.update("6") is None
    True
    >>> stream.update("6").round(2).tolist(), stream.flush().round(2).tolist()
    ([0.11, 0.89], [[0.11, 0.89]])
    """

    def __init__(self, model: HMM, *, lag: int = 0) -> None:
        from markovx.hmm.model import HMM

        if type(self) is Stream and not isinstance(model, HMM):  # subclasses unfold other models
            raise TypeError(f"Stream takes an HMM, not {type(model).__name__}. Use model.stream().")
        self._model, self._lag = model, whole_number(lag, "lag")
        engine, lag = model._engine, self._lag
        self._n_states = n = engine.n_states
        if lag * n > MAX_HELD:
            raise ValueError(
                f"lag is {lag:,}, but with {n:,} states the limit is {MAX_HELD // n:,}. "
                "Use posteriors() on the whole sequence."
            )
        keeps_products = 2 * n < lag <= _MAX_PRODUCTS // n**2
        self._window: Window = state_build("stream", n).Window(
            engine.layouts, engine.log_initial, lag, keeps_products
        )
        self._read = step_reader(engine.emissions, engine.lookup_table, engine.stride)

    @property
    def model(self) -> HMM:
        """The model."""
        return self._model

    @property
    def lag(self) -> int:
        """How many later observations each step's answer waits for."""
        return self._lag

    @property
    def n_steps(self) -> int:
        """The number of observations so far, missing ones included."""
        return self._window.n_steps

    @property
    def log_likelihood(self) -> float:
        """The log probability of the observations so far."""
        return self._window.log_likelihood()

    def update(self, observation: Any) -> Floats | None:
        """Add step t, and return the (N,) state probabilities of step ``t - lag``.

        That is None while ``t < lag``. A missing observation is None, NaN or masked. A bad or
        impossible one raises a DataError, and leaves the stream as it was.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().stream().update("6").round(2).tolist()
        [0.25, 0.75]
        """
        window, shares = self._window, np.empty(self._n_states)
        try:
            logs = self._read(observation)
        except BadObservation as error:
            raise DataError(f"At step {window.n_steps} of the stream: {error.problem}") from None
        if not window.update(logs, shares):
            raise DataError(
                f"The stream is impossible at step {window.n_steps}: no path gives "
                f"{observation!r} any probability. Go on without it, or give None in its place."
            )
        return shares if window.n_steps > self._lag else None

    def flush(self) -> Floats:
        """Return the steps that `update` has not yet returned: (min(lag, n_steps), N).

        They use all the observations so far. The stream is unchanged, and may go on.

        Examples
        --------
        >>> import markovx as mx
        >>> stream = mx.examples.casino().stream(lag=5)
        >>> stream.update("6")
        >>> stream.flush().round(2).tolist()
        [[0.25, 0.75]]
        """
        shares = np.empty((min(self._lag, self.n_steps), self._n_states))
        self._window.latest(shares)
        return shares

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._model, "lag": self._lag, "window": self._window.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Stream.__init__(self, state["model"], lag=state["lag"])
        self._window.restore(state["window"])

    def _shown(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("lag", "n_steps", "log_likelihood")}

    def __repr__(self) -> str:
        n_states = self._model.n_states
        return f"<Stream: {n_states:,} states, lag {self._lag:,}, {self.n_steps:,} steps>"
