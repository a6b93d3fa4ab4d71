"""Classic Markov chains in discrete time."""

from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.errors import ModelError
from markovx.chain.model import MarkovChain


def weather() -> MarkovChain:
    """Return sunny days that last ten days on average, and rain that lasts two.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.weather().stationary().round(3).tolist()
    [0.833, 0.167]
    """
    return MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["sunny", "rainy"])


def gamblers_ruin(goal: int = 10, win: float = 0.5) -> MarkovChain:
    """Return the fortune of a gambler who bets 1 at a time, until it is 0 or `goal`.

    Examples
    --------
    >>> import markovx as mx
    >>> round(mx.examples.gamblers_ruin(10, 0.4).hitting_probability(0, start=5), 4)
    0.8836
    """
    playing = np.arange(whole_number(goal, "goal", least=1) + 1) % goal > 0
    return _on_a_line(_probability(win, "win") * playing, (1 - win) * playing, 1.0 - playing)


def ehrenfest(balls: int = 10) -> MarkovChain:
    """Return the number of balls in one of two urns, where a random ball changes urn each step.

    Examples
    --------
    >>> import markovx as mx
    >>> round(mx.examples.ehrenfest(10).return_time(0))
    1024
    """
    share = np.arange(whole_number(balls, "balls", least=1) + 1) / balls
    return _on_a_line(1 - share, share, np.zeros_like(share))


def wright_fisher(size: int = 20, selection: float = 0.0, mutation: float = 0.0) -> MarkovChain:
    """Return the number of copies of an allele among `size` genes, generation by generation.

    The allele has fitness ``1 + selection``, and each gene then flips with chance `mutation`.

    Examples
    --------
    >>> import markovx as mx
    >>> round(mx.examples.wright_fisher(20).hitting_probability(20, start=1), 6)
    0.05
    """
    from scipy.stats import binom

    copies = np.arange(whole_number(size, "size", least=1) + 1)
    if not -1 < selection < np.inf:
        raise ModelError(f"selection is {selection!r}, but must be finite and above -1.")
    check_result_size(64 * len(copies) ** 2, "This chain")
    _probability(mutation, "mutation")
    weights = np.array([copies * (1 + selection), size - copies])
    shares = weights / weights.sum(axis=0)
    allele, other = ((1 - mutation) * shares + mutation * shares[::-1])[..., np.newaxis]
    # Each row counts its rarer kind, whose share would be lost in a subtraction from 1.
    counted = np.where(allele <= other, copies, size - copies)
    return MarkovChain(binom.pmf(counted, size, np.minimum(allele, other)))


def bike_sharing() -> MarkovChain:
    """Return where a shared bike is left after each trip, among four made-up stations.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.bike_sharing().is_ergodic
    True
    """
    trips = [
        [0.20, 0.45, 0.25, 0.10],
        [0.40, 0.30, 0.20, 0.10],
        [0.35, 0.25, 0.35, 0.05],
        [0.30, 0.40, 0.20, 0.10],
    ]
    return MarkovChain(trips, states=["railway", "market", "campus", "hilltop"])


def onegin() -> MarkovChain:
    """Return the vowels and consonants of *Eugene Onegin*, as Markov counted them in 1913.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.onegin().stationary().round(3).tolist()
    [0.432, 0.568]
    """
    return MarkovChain([[0.128, 0.872], [0.663, 0.337]], states=["vowel", "consonant"])


def _on_a_line(up: Any, down: Any, stay: Any) -> MarkovChain:
    from scipy.sparse import diags_array

    moves = diags_array([down[1:], stay, up[:-1]], offsets=[-1, 0, 1])
    return MarkovChain(moves.toarray() if len(stay) <= 500 else moves)


def _probability(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise ModelError(f"{name} is {value!r}, but must be from 0 to 1.")
    return value
