from typing import Any

from markovx._kernels.layout import Floats

def read_plain(steps: list[Any], width: int, out: Floats) -> bool:
    """Write a row of `width` floats for each step, and return whether all the steps were plain.

    A plain step is a float, an int or None, or a list or tuple of `width` of them. None is NaN.
    """
