from typing import Any

from markovx._kernels.layout import Floats, Layouts

class Window:
    """The filters and emissions of the last ``lag + 1`` steps of a sequence.

    An update sweeps back over them, unless the window `keeps_products` of their matrices.
    """

    @property
    def n_steps(self) -> int: ...
    def __init__(
        self, layouts: Layouts, log_initial: Floats, lag: int, keeps_products: bool
    ) -> None: ...
    def update(self, log_emissions: Floats, out: Floats) -> bool:
        """Add a step, given as a padded row, or return False and change nothing if it cannot be.

        Write the (N,) state probabilities of the step `lag` before it, if there is one.
        """

    def latest(self, out: Floats) -> None:
        """Write the state probabilities of the last ``len(out)`` steps, which must be held."""

    def log_likelihood(self) -> float:
        """Return the log probability of all the steps so far."""

    def save(self) -> tuple[Any, ...]:
        """Return the state, in a form that does not depend on the instruction set."""

    def restore(self, saved: tuple[Any, ...]) -> None:
        """Take on a state that a window with the same arguments saved."""
