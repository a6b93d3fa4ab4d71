"""Markov random fields: Ising and Potts models, their samplers, and image denoising."""
