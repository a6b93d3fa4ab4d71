from markovx._kernels.graph_types import Arcs, Sites
from markovx._kernels.layout import Floats

LANES: int
TILE: int
WINDOW: int

def propagate(
    graph: Arcs,
    floors: Floats | None,
    sites: Sites,
    colours: Sites,
    prior: Floats,
    messages: Floats,
    scratch: Floats,
    n_labels: int,
    beta: float,
    damping: float,
    tolerance: float,
    is_square: bool,
    n_passes: int,
    lag: int,
    first: int,
    stop: int,
    spread: int,
) -> bool:
    """Send the messages from `sites` `n_passes` times, and return whether the last were settled.

    The first pass covers the windows, of `WINDOW` sites, from `first` to `stop`. Each later one
    follows `lag` windows behind, and covers `spread` more at both ends, going round from the last
    to 0. `spread` is `lag` or ``-lag``, and never takes a pass below window 0.
    Without `floors`, rows are logs. With them, rows are padded to whole vectors, with 0 in `prior`.
    Consecutive sites with equal `colours` must not be neighbours. `scratch` has rows that are three
    numbers longer: `TILE` of them, and one more for each arc of the busiest site.
    `is_square` promises that every site has four arcs.
    """

def gather_beliefs(
    graph: Arcs, prior: Floats, messages: Floats, beliefs: Floats, first: int, in_logs: bool
) -> None:
    """Write the distributions of the sites from `first` on, without padding."""
