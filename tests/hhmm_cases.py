"""Small hierarchies, and the same as the reference's plain trees."""

from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

import markovx as mx
from markovx.emissions import Categorical
from markovx.reference import hhmm as reference


def symbols(rng, n=1):
    return Categorical(rng.dirichlet([2] * 3, size=n))


def level(rng, children, *, exits=True, durations=None, zeros=False):
    n = children.n_states if isinstance(children, mx.emissions.Emissions) else len(children)
    initial, moves = rng.random(n) + 0.1, rng.random((n, n)) + 0.1
    ends = (0.2 + 0.6 * rng.random(n)) * exits
    if zeros:
        initial[-1], ends[0], ends[-1], moves[0, 0] = 0, 0, 1, 0
    names = "pqr"[:n]
    return mx.Level(
        initial, moves, ends, children, states=names, durations=durations, normalize=True
    )


def _plain(rng):
    return level(rng, [level(rng, symbols(rng, 2)), level(rng, symbols(rng, 2))], exits=False)


def _shared(rng):
    emitter = symbols(rng)
    word = level(rng, [emitter, symbols(rng)], zeros=True)
    return level(rng, [word, level(rng, [word, emitter])])


def _tables(rng):
    word = level(rng, symbols(rng, 2), durations=[[0.3, 0.7, 0], [0.5, 0, 0.5]], zeros=True)
    return level(rng, [word, symbols(rng)], durations=[[0.6, 0.4], [0.2, 0.8]])


def _tails(rng):
    word = level(rng, symbols(rng, 2), durations=mx.durations.Poisson([0.7, 1.5]), zeros=True)
    lasting = mx.durations.Geometric([0.6, 0.3])
    return level(rng, [word, symbols(rng)], durations=lasting, exits=False)


ROOTS = {"plain": _plain, "shared": _shared, "tables": _tables, "tails": _tails}


def build(name, censored=True, seed=0):
    return mx.HHMM(ROOTS[name](np.random.default_rng(seed)), censored=censored)


def wild(seed):
    """Return a hierarchy of any form: uneven, shared, with zeros, certain exits and durations."""
    rng, made = np.random.default_rng(seed), []

    def holed(*shape):
        kept = rng.random(shape) < 0.7
        return (
            rng.random(shape) * kept + np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:-1])]
        )

    def child(depth):
        if made and rng.random() < 0.25:
            return made[rng.integers(len(made))]
        is_leaf = depth == 0 or rng.random() < 0.4
        made.append(Categorical(holed(1, 3), normalize=True) if is_leaf else node(depth - 1, 1))
        return made[-1]

    def node(depth, can_end):
        n = rng.integers(1, 4 if depth == 0 else 3)
        families = [
            holed(n, 3),
            mx.durations.Geometric(rng.choice([0.3, 0.8, 1], n)),
            mx.durations.Poisson(rng.choice([0, 0.4, 2], n)),
            mx.durations.NegativeBinomial(rng.choice([0.5, 2], n), rng.choice([0.8, 1], n)),
        ]
        is_block = depth == 0 and rng.random() < 0.5
        return mx.Level(
            holed(n),
            (csr_array if rng.random() < 0.3 else np.array)(holed(n, n)),
            rng.choice([0, 0.2, 0.7, 1], n) * can_end,
            symbols(rng, n) if is_block else [child(depth) for _ in range(n)],
            states="pqr"[:n],
            durations=families[rng.integers(4)] if rng.random() < 0.35 else None,
            normalize=True,
        )

    while True:
        with suppress(mx.ModelError):  # a sub-model that cannot end
            return mx.HHMM(node(2, rng.integers(2)), censored=bool(rng.integers(2)))
        made.clear()


class Twin:
    """A model as the reference's tree. `nodes` has the node of each level, by its identity."""

    def __init__(self, model):
        self.model, self.nodes, self.columns, self._rows = model, {}, {}, []
        self.root = self._node(model.root)

    def _node(self, level):
        if id(level) not in self.nodes:
            given = level.children if isinstance(level.children, tuple) else [level.children]
            children = [part for child in given for part in self._children(child)]
            table = None if level.durations is None else level.durations.pmf(150)
            arrays = level.initial, csr_array(level.transitions).toarray(), level.exits
            self.nodes[id(level)] = reference.Node(*arrays, children, table)
        return self.nodes[id(level)]

    def _children(self, child):
        if isinstance(child, mx.Level):
            return [self._node(child)]
        if id(child) not in self.columns:
            self.columns[id(child)] = [len(self._rows) + i for i in range(child.n_states)]
            self._rows += list(child.probabilities)
        return self.columns[id(child)]

    def _problem(self, x):
        table = np.vstack([np.array(self._rows).T, np.ones(len(self._rows))])
        return self.root, table[[-1 if symbol is None else symbol for symbol in x]]

    def paths(self, x):
        return reference.nested_paths(*self._problem(x), censored=self.model.censored)

    def likelihood(self, x):
        return reference.likelihood(*self._problem(x), censored=self.model.censored)

    def describe(self, path):
        """Return a path's names, where each level exits, and where its states finish."""
        names = tuple(tuple("pqr"[i] for i in step) for step in path.states)
        exits = frozenset(event[:2] for event in path.events if event[3] == "exit")
        finishes = {e[:2] for e in path.events if e[3] == "finish" and e[2].durations is not None}
        return names, exits, frozenset(e for e in finishes if e[0] < len(names) - 1)

    def read(self, decoding):
        """Return the same description of a decoding."""
        names, finishes = tuple(decoding.path), set()
        for k in range(self.model.depth):
            for stop in decoding.segments(k).stop[:-1].tolist():
                owner = self.model.root
                for name in names[stop - 1][:k] if k < len(names[stop - 1]) else ():
                    owner = owner.child(name)
                if k < len(names[stop - 1]) and owner.durations is not None:
                    finishes.add((stop - 1, k))
        exits = frozenset(map(tuple, np.argwhere(decoding.exits).tolist()))
        return names, exits, frozenset(finishes)


def two_regimes(durations=None):
    moves = [[0, 0.8, 0.2], [0.2, 0, 0.8], [0.8, 0.2, 0]]
    regimes = [
        mx.Level(
            [0.6, 0.3, 0.1],
            moves,
            exits,
            mx.emissions.Gaussian(means, variances=0.1),
            durations=durations,
        )
        for means, exits in [([0, 4, 8], [0.05, 0.1, 0.2]), ([2, 6, 10], [0.2, 0.1, 0.05])]
    ]
    return mx.HHMM(mx.Level([0.5, 0.5], [[0, 1], [1, 0]], 0, regimes))
