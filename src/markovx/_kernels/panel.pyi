from markovx._kernels.layout import Floats, Indices

MAX_LOAD: int

def score(
    n_states: int, sources: Indices, targets: Indices, loads: Floats, ends: Floats, out: Floats
) -> None:
    """Find the likelihood of R intervals under M moves, and its derivatives by the log rates.

    `loads` (M, R) holds each rate times the interval's length. The three contiguous rows of `ends`
    are the first state, the last state, and 1 if that was entered just as the interval ended.

    Row 0 of `out` (2 + M, R) gets q, the largest total load on one state. Row 1 gets the likelihood
    times ``exp(q)``, and for an exact entry also times ``length / q``. The others get the
    derivatives, on that scale. Where q exceeds `MAX_LOAD`, only row 0 has a meaning.
    """
