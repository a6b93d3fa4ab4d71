import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Scopes, Sites
from markovx._kernels.layout import Floats, Indices

LANES: int
PITCH: int
TILE: int

def fill(
    scopes: Scopes,
    logs: Floats,
    members: Indices,
    places: Sites,
    tables: NDArray[np.float32],
    messages: NDArray[np.float32],
) -> None:
    """Write the variables and the weights of the factors `members`, and uniform messages.

    `places` has the shape (n_vectors, 2, LANES), in whole tiles, and a spare lane needs a belief of
    its own. `tables` has the shape (n_vectors, side * side, LANES), with a side of at most PITCH.
    """

def rebase(
    scopes: Scopes,
    logs: Floats,
    members: Indices,
    places: Sites,
    tables: NDArray[np.float32],
    messages: NDArray[np.float32],
    beliefs: Floats,
    residuals: NDArray[np.float32],
) -> bool:
    """Write the factors' beliefs over `tables`, and the logs of how far off `messages` are.

    `beliefs` are as `collect` makes them. Return False at an underflow.
    """

def send(
    places: Sites,
    tables: NDArray[np.float32],
    messages: NDArray[np.float32],
    beliefs: NDArray[np.float32],
    damping: float,
    tolerance: float,
    maximize: bool,
    residuals: NDArray[np.float32] | None = None,
) -> bool | None:
    """Send every message, and return whether none would change by a relative `tolerance`.

    Return None at an underflow. With what `rebase` wrote, messages and beliefs are corrections,
    and None says that those have grown too large.

    `messages` has the shape (n_vectors, 2, side, LANES), and `beliefs` has PITCH columns.
    """

def collect(places: Sites, messages: NDArray[np.float32], beliefs: Floats, in_logs: bool) -> None:
    """Multiply `beliefs`, which has a column for each value, by the messages, or add them."""

def is_true_to(
    beliefs: NDArray[np.float32], exact: Floats, tolerance: float, in_logs: bool
) -> bool:
    """Return whether `beliefs` are within a relative `tolerance` of what `collect` made."""
