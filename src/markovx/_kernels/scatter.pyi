from markovx._kernels.layout import Floats, Indices

def scatter_rows(
    rows: Floats, slots: Indices, holes: Indices, fill: float, reverse: bool, out: Floats
) -> None:
    """Put column k in ``out[:, slots[k]]``, and `fill` in the `holes`, which are all the rest."""
