"""Cuts a long range into pieces for threads. The pieces never depend on how many there are."""

from collections.abc import Callable
from itertools import pairwise, starmap

from markovx._core.threads import run_chunks


def even_cuts(total: int, most: int) -> list[int]:
    """Return the bounds of near-equal pieces of ``range(total)``, each within `most`.

    They number one, two or a multiple of four, so that no thread idles through an odd one out.
    """
    n_pieces = max(-(-total // most), 1)
    if n_pieces > 2:
        n_pieces += -n_pieces % 4
    return [total * piece // n_pieces for piece in range(n_pieces + 1)]


def in_pieces(work: Callable[[slice], object], total: int, most: int, description: str) -> None:
    """Call `work` on each of those pieces, in parallel."""
    spans = list(starmap(slice, pairwise(even_cuts(total, most))))
    run_chunks(lambda piece: work(spans[piece]), len(spans), description=description)
