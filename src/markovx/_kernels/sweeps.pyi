from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

def balance(
    starts: Indices,
    sources: Nodes,
    weights: Floats,
    totals: Floats,
    pair: Floats,
    inertia: float,
    backward: bool,
) -> None:
    """Move each state in turn toward its inflow over its total, in both columns of `pair`.

    The edges into state i are at ``starts[i]:starts[i + 1]``, and none is a loop.
    """
