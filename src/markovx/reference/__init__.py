"""Pure-Python twins of the kernels: textbook loops on plain arrays."""

from markovx.reference import gaussian, hmm, sampling

__all__ = ["gaussian", "hmm", "sampling"]
