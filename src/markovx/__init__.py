"""Fast, exact Markov models."""
