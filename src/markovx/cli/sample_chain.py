"""``markovx sample`` for Markov chains and n-gram models."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from markovx.chain.inhomogeneous import InhomogeneousChain
from markovx.chain.model import MarkovChain
from markovx.chain.ngram import NGram
from markovx.cli.simulation import BLOCK_VALUES, Block, Simulation
from markovx.ctmc.birth_death import RandomWalk
from markovx.io.values import Numbers, Symbols


def chain(
    model: MarkovChain | InhomogeneousChain, length: int, count: int, rng: np.random.Generator
) -> Simulation:
    """Return `count` paths, drawn a block at a time."""
    blocks = _blocks(model.replace(states=None), length, count, rng)
    return Simulation(length, Symbols(model.states), None, blocks)


def random_walk(model: RandomWalk, length: int, count: int, rng: np.random.Generator) -> Simulation:
    """Return `count` paths from 0, drawn a block at a time."""
    return Simulation(length, Numbers(1), None, _blocks(model, length, count, rng))


def _blocks(
    numbered: MarkovChain | InhomogeneousChain | RandomWalk,
    length: int,
    count: int,
    rng: np.random.Generator,
) -> Iterator[Block]:
    height = max(BLOCK_VALUES // length, 1)
    width = length if isinstance(numbered, InhomogeneousChain) else BLOCK_VALUES
    for first in range(0, count, height):
        paths = numbered.sample(min(length, width), count=min(height, count - first), rng=rng)
        yield Block(first, 0, paths)
        for start in range(width, length, width):
            steps = min(width, length - start)
            paths = numbered.sample(steps + 1, start=paths[0, -1], count=1, rng=rng)[:, 1:]
            yield Block(first, start, paths)


def ngram(model: NGram, length: int, count: int, rng: np.random.Generator) -> Simulation:
    """Return `count` texts, each up to its stop."""
    numbered = model.replace(symbols=range(len(model.symbols)), unknown=None)
    height = max(BLOCK_VALUES // length, 64)

    def blocks() -> Iterator[Block]:
        for first in range(0, count, height):
            texts = numbered.sample(length, count=min(height, count - first), rng=rng)
            padded = np.zeros((len(texts), texts.lengths.max()), dtype=texts.values.dtype)
            padded[np.arange(padded.shape[1]) < texts.lengths[:, np.newaxis]] = texts.values
            yield Block(first, 0, padded, lengths=texts.lengths)

    return Simulation(length, Symbols(model.symbols), None, blocks())
