"""Hidden Markov models from finance, communications and genetics."""

from collections.abc import Sequence

import numpy as np

from markovx._core.errors import ModelError
from markovx.emissions.bernoulli import Bernoulli
from markovx.emissions.categorical import Categorical
from markovx.emissions.gaussian import Gaussian
from markovx.hmm.model import HMM

_LONGEST_REGISTER = 12


def market_regimes() -> HMM:
    """Return a model of daily returns, in percent, that rise calmly or fall wildly.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.market_regimes().viterbi([-3.0, 4.1, -2.5]).path[0].item()
    'bear'
    """
    returns = Gaussian([0.06, -0.1], variances=[0.5, 4.0])
    return HMM([0.75, 0.25], [[0.99, 0.01], [0.03, 0.97]], returns, states=["bull", "bear"])


def convolutional_code(flip: float, *, generators: Sequence[int] = (0o7, 0o5)) -> HMM:
    """Return a convolutional encoder of random bits, as heard through a noisy channel.

    A state is the shift register, which starts empty. Its position among the states is its value
    in binary, so the message bit of each step is ``indices % 2``.

    Parameters
    ----------
    flip : float
        The probability that the channel inverts a bit.
    generators : sequence of int
        A mask for each bit sent in a step, which is the parity of the register under it. The
        lowest bit is the newest, and there may be 12.

    Examples
    --------
    >>> import markovx as mx
    >>> heard = [[1, 1], [1, 1], [0, 0], [1, 0], [1, 1]]  # the fourth bit is wrong
    >>> (mx.examples.convolutional_code(0.05).viterbi(heard).indices % 2).tolist()
    [1, 0, 1, 0, 0]
    """
    if not generators or not all(0 < mask < 1 << _LONGEST_REGISTER for mask in generators):
        raise ModelError(
            f"generators is {generators!r}, but must be masks of 1 to {_LONGEST_REGISTER} bits."
        )
    width = int(max(generators)).bit_length()
    registers = np.arange(1 << width)
    parities = np.bitwise_count(registers[:, np.newaxis] & np.array(generators)) % 2
    shifts = registers[:, np.newaxis] % (1 << width - 1) == registers >> 1
    return HMM(
        (registers < 2) / 2,
        shifts / 2,
        Bernoulli(np.where(parities, 1 - flip, flip)),
        states=[f"{register:0{width}b}" for register in registers],
    )


def gene_finder() -> HMM:
    """Return a model of one strand of DNA: a gene is ATG, codons, and then TAA, TAG or TGA.

    Each of a codon's three places has its own state. The frequencies are made up.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.gene_finder().viterbi("TT" + "ATG" + "GAC" * 20 + "TAA").path[4:7].tolist()
    ['start 3', 'codon 1', 'codon 2']
    """
    # Each state's probabilities of A, C, G and T, and of its successors.
    table = {
        "intergenic": ([0.3, 0.2, 0.2, 0.3], {"intergenic": 0.995, "start 1": 0.005}),
        "start 1": ([1, 0, 0, 0], {"start 2": 1}),
        "start 2": ([0, 0, 0, 1], {"start 3": 1}),
        "start 3": ([0, 0, 1, 0], {"codon 1": 1}),
        "codon 1": ([0.25, 0.22, 0.43, 0.1], {"codon 2": 1}),
        "codon 2": ([0.33, 0.22, 0.13, 0.32], {"codon 3": 1}),
        "codon 3": ([0.11, 0.36, 0.35, 0.18], {"codon 1": 0.995, "stop T": 0.005}),
        "stop T": ([0, 0, 0, 1], {"stop TA": 0.7, "stop TG": 0.3}),
        "stop TA": ([1, 0, 0, 0], {"stop TAA or TAG": 1}),
        "stop TG": ([0, 0, 1, 0], {"stop TGA": 1}),
        "stop TAA or TAG": ([0.85, 0, 0.15, 0], {"intergenic": 1}),
        "stop TGA": ([1, 0, 0, 0], {"intergenic": 1}),
    }
    bases = Categorical([row for row, _ in table.values()], symbols="ACGT")
    moves = {state: successors for state, (_, successors) in table.items()}
    return HMM({"intergenic": 1}, moves, bases, states=list(table))
