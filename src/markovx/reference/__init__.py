"""Pure-Python twins of the kernels: textbook loops on plain arrays."""

from markovx.reference import chain, counts, cuts, gaussian, hmm, mixture, ngram, potts, sampling

__all__ = ["chain", "counts", "cuts", "gaussian", "hmm", "mixture", "ngram", "potts", "sampling"]
