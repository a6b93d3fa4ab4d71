"""Pure-Python twins of the kernels: textbook loops on plain arrays."""

from markovx.reference import chain, gaussian, hmm, sampling

__all__ = ["chain", "gaussian", "hmm", "sampling"]
