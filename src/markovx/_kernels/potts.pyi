import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Arcs, Sites
from markovx._kernels.layout import Floats, Indices

LANES: int

class Sweeper:
    """Sweeps one model.

    `sites` gives the site at each place, or -1 where a colour's last block has room to spare, and
    `places` is its inverse. Part p is the blocks ``parts[p]:parts[p + 1]``, all of one colour.
    `field` is zeroed room for `table`, padded to whole blocks.
    """

    def __init__(
        self,
        graph: Arcs,
        table: Floats,
        sites: Sites,
        places: Sites,
        parts: Indices,
        field: Floats,
        metropolis: bool,
    ) -> None: ...
    def dwell_on(self, beta: float, room: NDArray[np.float32]) -> None:
        """Make sweeps at `beta` faster, if the model allows. `room` has the shape of `field`."""

    def run(
        self,
        state: NDArray[np.float32],
        betas: Floats,
        seed: int,
        sweep: int,
        first_part: int,
        stop_part: int,
        tallies: Floats,
        history: NDArray[np.float32] | None,
    ) -> None:
        """Update some parts at each beta, adding their score and label counts to `tallies`."""
