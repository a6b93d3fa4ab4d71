from typing import Any

from markovx._kernels.layout import Floats

class Vectors:
    """A copy of alpha vectors, of shape (K, N), laid out for searching. Ties go to the first."""

    count: int

    def __init__(self, alphas: Floats) -> None: ...
    def best(self, beliefs: Floats, choices: Any, values: Floats) -> None:
        """Write the position (int32) and the value of the best vector at each belief."""

    def dominators(self, alphas: Floats, out: Any) -> None:
        """Write, for each of `alphas`, a vector that is nowhere below it (int32), or -1."""

    def choose_plans(self, tables: Any, beliefs: Floats, actions: Any, successors: Any) -> None:
        """Write each belief's best action, and the best vector after each observation (int32).

        An impossible observation gets the vector of the likeliest one.
        """

def follow(tables: Any, alphas: Floats, actions: Any, successors: Any, out: Floats) -> None:
    """Write the worth of taking each action and then earning its successors among `alphas`."""

def update(
    tables: Any,
    beliefs: Floats,
    actions: Any,
    observations: Any,
    out: Floats,
    probabilities: Floats,
) -> None:
    """Write each next belief into `out`, which starts at zero, and its observation's chance."""

def blind_sweep(tables: Any, alphas: Floats) -> float:
    """Raise the worth, of shape (A, N), of repeating each action. Return the largest rise."""

def informed_sweep(tables: Any, q: Floats) -> float:
    """Lower `q`, of shape (N, A), toward the fast informed bound. Return the largest fall."""
