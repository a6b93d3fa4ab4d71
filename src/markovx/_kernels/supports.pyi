from typing import Any

from markovx._kernels.layout import Floats

def find_groups(tables: Any, initial: Floats, out: Any, budget: int) -> bool:
    """Write a label (int32) for each state's group, or -1 if it cannot be reached.

    Return False if that takes more than `budget` visits to states.
    """
