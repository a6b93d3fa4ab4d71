"""Pure-Python twins of the kernels: textbook loops on plain arrays."""
