"""Classic Markov random fields on graphs."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.arguments import check_result_size, generator_of, real_number, whole_number
from markovx.mrf.network.factor import Factor
from markovx.mrf.network.model import MRF

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


def voters(agreement: float = 3.0) -> MRF:
    """Return four friends in a ring, each pair `agreement` times as likely to vote alike as not.

    No directed graph has the same independences as this loop.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.voters().edges
    [('Ann', 'Bob'), ('Ann', 'Dee'), ('Bob', 'Cat'), ('Cat', 'Dee')]
    """
    names, alike = ["Ann", "Bob", "Cat", "Dee"], real_number(agreement, "agreement", least=0)
    friends = [(names[i], names[(i + 1) % 4]) for i in range(4)]
    return MRF(dict.fromkeys(names, ("no", "yes")), Factor.stack(friends, [[alike, 1], [1, alike]]))


def sudoku(box: int = 3) -> MRF:
    """Return an empty sudoku of ``box ** 2`` rows. Its clues are evidence on (row, column).

    Examples
    --------
    >>> import markovx as mx, math
    >>> round(math.exp(mx.examples.sudoku(2).log_partition().value))
    288
    """
    side = whole_number(box, "box", least=1) ** 2
    check_result_size(100 * side**3, "The model")
    cells = [(row, column) for row in range(side) for column in range(side)]
    rivals = [
        (a, b)
        for a, b in combinations(cells, 2)
        if a[0] == b[0] or a[1] == b[1] or (a[0] // box, a[1] // box) == (b[0] // box, b[1] // box)
    ]
    return MRF(dict.fromkeys(cells, range(1, side + 1)), Factor.stack(rivals, 1 - np.eye(side)))


def parity_code(n_bits: int = 1200, *, flips: float = 0.04, rng: Seed = None) -> MRF:
    """Return the decoding problem of a random Gallager code: 3 checks a bit, and 6 bits a check.

    The word of zeros was sent, and a share `flips` of it was flipped. The first `n_bits` factors
    are the channel's, and the rest are the checks. `n_bits` is rounded up to a multiple of 6.

    Examples
    --------
    >>> import markovx as mx
    >>> beliefs = mx.examples.parity_code(rng=0).marginals(method="bp")
    >>> int(beliefs.probabilities.argmax(axis=1).sum())
    0
    """
    n_bits = -(-whole_number(n_bits, "n_bits", least=1) // 6) * 6
    flips, rng = real_number(flips, "flips", least=0, most=1), generator_of(rng)
    received = rng.random(n_bits) < flips
    channel = np.where(received[:, np.newaxis] == [False, True], 1 - flips, flips)
    checks = np.concatenate([rng.permutation(n_bits) for _ in range(3)]).reshape(-1, 6)
    is_even = np.indices([2] * 6).sum(axis=0) % 2 == 0
    return MRF([2] * n_bits, [Factor.stack(range(n_bits), channel), Factor.stack(checks, is_even)])
