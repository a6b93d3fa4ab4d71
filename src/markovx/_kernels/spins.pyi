from collections.abc import Sequence

from markovx._kernels.graph_types import Bytes
from markovx._kernels.layout import Floats, Indices

class Sweeper:
    """Sweeps one lattice, laid out as `markovx.mrf.bit_sampler` says.

    `faces` and `signs` have a pair of halves for each direction (back, then onward, by axis), and
    `colours` a pair for each two colours. Without `signs`, every bond has the sign of `coupling`.
    A row of `parts` is a colour, and the first and the stop byte of a range of whole vectors.
    """

    def __init__(
        self,
        sides: Sequence[int],
        strides: Sequence[int],
        periodic: Sequence[bool],
        faces: Bytes,
        signs: Bytes | None,
        colours: Bytes,
        parts: Indices,
        coupling: float,
        field: float,
        metropolis: bool,
    ) -> None: ...
    def measure(self, state: Bytes) -> tuple[float, float]:
        """Return the satisfied bonds less the broken ones, and the sum of the spins."""

    def run(
        self,
        state: Bytes,
        betas: Floats,
        seed: int,
        sweep: int,
        first_part: int,
        stop_part: int,
        tallies: Floats,
        history: Bytes | None,
    ) -> None:
        """Update some parts at each beta, adding the changes in `measure` to a row of `tallies`."""
