"""Node i links to ``targets[starts[i]:starts[i + 1]]``. Weights of None are all 1."""

from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

def total_weights(starts: Indices, weights: Floats, totals: Floats) -> None:
    """Write the total weight of each node's links."""

def push(
    starts: Indices,
    targets: Nodes,
    weights: Floats | None,
    totals: Floats,
    jumps: Floats,
    damping: float,
    ranks: Floats,
    residuals: Floats,
) -> float:
    """Settle each node's residual in turn, and return the 1-norm of the new residuals."""

def follow(
    starts: Indices, targets: Nodes, weights: Floats | None, shares: Floats, out: Floats
) -> None:
    """Add each node's share, times the link's weight, to each of its targets."""
