from markovx._kernels.graph_types import Arcs, Bytes
from markovx._kernels.layout import Floats

class Sweeper:
    """Wolff sweeps of `n_clusters` and, half the time, one more; Swendsen-Wang if that is 0."""

    def __init__(self, graph: Arcs, table: Floats, attracts: bool, n_clusters: int) -> None: ...
    def run(
        self,
        state: Bytes,
        betas: Floats,
        seed: int,
        sweep: int,
        tallies: Floats,
        history: Bytes | None,
    ) -> int:
        """Sweep at each beta, filling a zeroed row with the score and the label counts.

        Return the total size of the Wolff clusters.
        """
