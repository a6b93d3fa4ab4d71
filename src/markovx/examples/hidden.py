"""Classic hidden Markov models."""

from markovx.emissions.categorical import Categorical
from markovx.hmm.model import HMM


def casino() -> HMM:
    """Return a casino that switches between a fair die and one that favours six.

    After Durbin, Eddy, Krogh and Mitchison, *Biological Sequence Analysis*, chapter 3.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.casino().states
    ('fair', 'loaded')
    """
    dice = Categorical([[1 / 6] * 6, [0.1] * 5 + [0.5]], symbols="123456")
    return HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], dice, states=["fair", "loaded"])


def gc_content() -> HMM:
    """Return a model of DNA with long stretches that are rich in A and T, or in G and C.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.gc_content().viterbi("GCGGCC").path[0].item()
    'GC-rich'
    """
    bases = Categorical([[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]], symbols="ACGT")
    return HMM([0.5, 0.5], [[0.999, 0.001], [0.001, 0.999]], bases, states=["AT-rich", "GC-rich"])
