from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

class Ranking:
    """Improves `ranks` in place. Node i links to ``targets[starts[i]:starts[i + 1]]``.

    Each call returns the 1-norm of the residuals that it leaves.
    """

    def __init__(
        self,
        starts: Indices,
        targets: Nodes,
        weights: Floats,
        jumps: Floats,
        damping: float,
        ranks: Floats,
    ) -> None: ...
    def start(self) -> float:
        """Set the ranks to the jumps."""

    def sweep(self) -> float:
        """Settle each node's residual in turn."""
