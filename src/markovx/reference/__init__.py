"""Pure-Python twins of the kernels: textbook loops on plain arrays."""

from markovx.reference import chain, counts, gaussian, hmm, mixture, ngram, sampling

__all__ = ["chain", "counts", "gaussian", "hmm", "mixture", "ngram", "sampling"]
