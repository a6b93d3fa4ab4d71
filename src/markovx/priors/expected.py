"""Stand-ins for emissions in a variational E step, whose logs are expectations over parameters.

In an exponential family E[log p(x | theta)] is the log density of one member, `base`, less a
penalty for doubt about theta. So the family's own kernels do nearly all the work.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Raw, Shape
from markovx._kernels.layout import Floats, pad_rows
from markovx.emissions.base import BuiltIn, Emissions, Encoded
from markovx.emissions.categorical import Categorical
from markovx.emissions.family import Sums


class Expected(Emissions):
    """Reads and counts observations as `base` does, and scores them otherwise."""

    def __init__(self, base: Emissions) -> None:
        self.base = base

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.base.n_states

    @property
    def shape(self) -> Shape:
        """The shape of one observation."""
        return self.base.shape

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of a vector's entries, or None."""
        return self.base.features

    def log_emissions(self, observations: Any) -> Floats:
        """Return the (T, N) expected log emissions of one sequence."""
        return BuiltIn.log_emissions(self, observations)  # type: ignore[arg-type]

    def _encode(self, raw: Raw) -> Encoded:
        return self.base._encode(raw)

    def _encode_checked(self, raw: Raw) -> Encoded:
        return self.base._encode_checked(raw)

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        return self.base._present(encoded)

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        return self.base._statistics(encoded, posteriors)


class Rescored(Expected):
    """Scores observations by a user's function."""

    def __init__(self, base: Emissions, score: Callable[[Floats], Floats]) -> None:
        super().__init__(base)
        self.score = score

    def log_emissions(self, observations: Any) -> Floats:
        """Return the (T, N) expected log emissions of a block."""
        return self.score(observations)


class Tabulated(Expected):
    """Scores symbols by (N, K) `logs`."""

    base: Categorical

    def __init__(self, base: Categorical, logs: Floats) -> None:
        super().__init__(base)
        self.logs = logs

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        return self.base._dense_statistics(encoded, posteriors)  # `logs` lack the zeros of `base`

    def _lookup_table(self) -> Floats:
        return np.vstack([self.logs.T, np.zeros(self.n_states)])


class Shifted(Expected):
    """Adds `shifts` to the logs of `base`, for each step, feature or trial that is present.

    They have shape (N, D) for features, and otherwise (N, 1).
    """

    def __init__(
        self, base: Emissions, shifts: Floats, per: Literal["step", "feature", "trial"]
    ) -> None:
        super().__init__(base)
        self.shifts, self.per = shifts, per

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        table, x = self.base._tabulate(encoded, stride), np.atleast_2d(encoded.T).T
        shifts, gaps = pad_rows(self.shifts.T, stride, 0.0), np.isnan(x)
        if self.per == "trial":
            table += np.nansum(x, axis=1, keepdims=True) * shifts
        elif not gaps.any():
            table += shifts.sum(axis=0)
        else:
            table += (~gaps if self.per == "feature" else ~gaps.all(axis=1, keepdims=True)) @ shifts
        return table
