from markovx._kernels.graph_types import Arcs, Sites
from markovx._kernels.layout import Floats

LANES: int
TILE: int

def propagate(
    graph: Arcs,
    sites: Sites,
    colours: Sites,
    prior: Floats,
    messages: Floats,
    beliefs: Floats | None,
    scratch: Floats,
    n_labels: int,
    beta: float,
    damping: float,
    tolerance: float,
    in_logs: bool,
    is_square: bool,
) -> bool:
    """Send the messages from `sites` and return whether all were settled, or write their `beliefs`.

    Rows are padded to whole vectors, unless `in_logs`: with 0 in `prior`, and 1 in `messages`.
    Consecutive sites with equal `colours` must not be neighbours. `scratch` has rows that are four
    numbers longer: `TILE` of them, and one more for each arc of the busiest site.
    `is_square` promises that every site has four arcs.
    """
