"""Markov chains in continuous time."""
