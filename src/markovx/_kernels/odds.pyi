from markovx._kernels.graph_types import Scopes, Sites
from markovx._kernels.layout import Floats, Indices

TILE: int

def fill(
    scopes: Scopes, logs: Floats, members: Indices, places: Sites, tables: Floats, messages: Floats
) -> None:
    """Write the variables of the factors `members`, their odds ratios, and uniform messages.

    `places` has the shape (n_tiles, 2, TILE), and a spare lane needs a belief of its own.
    `tables` has the shape (n_tiles, 1, TILE). It and `messages` come as zeros.
    """

def send(
    places: Sites, tables: Floats, messages: Floats, beliefs: Floats, damping: float, maximize: bool
) -> float:
    """Send every message, and return the greatest relative change that one had before damping.

    `messages` has the shape of `places`. A belief that leaves the range of a double stays outside.
    """
