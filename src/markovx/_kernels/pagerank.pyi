from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

class Ranking:
    """Improves `ranks` in place. Node i links to ``targets[starts[i]:starts[i + 1]]``.

    Give it the weights first. Then `start` and `sweep` return the 1-norm of the residuals left.
    """

    def __init__(
        self, starts: Indices, targets: Nodes, jumps: Floats, damping: float, ranks: Floats
    ) -> None: ...
    def link_by_copies(self, weights: Floats) -> bool:
        """Take unchecked weights, if they are whole and repeating each link saves room."""

    def link_by_chances(self, weights: Floats) -> None:
        """Take any checked weights."""

    def start(self) -> float:
        """Set the ranks to the jumps."""

    def sweep(self) -> float:
        """Settle each node's residual in turn."""
