"""What the transient solvers are asked, and what they answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from markovx._core.labelled import Floats
from markovx.chain.graphs import Graph

SLOWEST = 1e-300  # the least rate of a clock, whose inverse must stay well within float64


@dataclass(frozen=True)
class Question:
    """Asks where the mass is at each time, or, with a discount rate, where it has been."""

    moves: Graph  # the rates between different states, of which there is at least one
    exits: Floats
    start: Floats
    times: Floats  # positive, finite and increasing
    discount_rate: float | None
    tolerance: float  # the probability that may be left out
    readout: Floats | None = None  # if given, only each row's product with it is wanted

    def read(self, rows: Floats) -> Floats:
        """Return what is kept of some rows."""
        return rows if self.readout is None else rows @ self.readout[:, None]

    @property
    def width(self) -> int:
        """The length of a row that is kept."""
        return len(self.exits) if self.readout is None else 1


class Answer(NamedTuple):
    """A row for each time, and the error in the sum of any set of probabilities."""

    rows: Floats
    error: float
    method: str
