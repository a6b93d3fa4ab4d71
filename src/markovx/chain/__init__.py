"""Discrete-time Markov chains, and the solvers that other families share with them."""
