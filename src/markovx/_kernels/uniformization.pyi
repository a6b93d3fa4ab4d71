from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

def is_banded(starts: Indices, sources: Nodes) -> bool:
    """Return whether the moves line up along diagonals well enough to fill vectors."""

class Flow:
    """Carries mass along the moves of a generator. It holds scratch, so it serves one caller.

    The moves into state i are at ``starts[i]:starts[i + 1]``, and none is a loop.
    """

    dropped: float  # all the mass that was left behind at the ends of the window

    def __init__(self, starts: Indices, sources: Nodes, rates: Floats, exits: Floats) -> None: ...
    def advance(
        self,
        mass: Floats,
        spent: Floats | None,
        window: tuple[int, int],
        allowed: tuple[int, int],
        rate: float,
        weights: Floats,
        cutoff: float,
    ) -> tuple[int, int] | None:
        """Replace `mass` by the sum over k of ``weights[0, k] * mass @ (I + Q / rate)**k``.

        The same sum with ``weights[1]`` is added to `spent`. `mass` is 0 outside the range
        `window`, which follows the mass, sheds entries up to `cutoff` at its ends, and is
        returned. If it would leave the range `allowed`, in which no state exits faster than
        `rate`, the arrays stay as they were and the result is None.
        """
