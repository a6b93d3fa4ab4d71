"""The rivals on lattices. Each function returns the call to time, with its input made ready."""

import dimod
import maxflow
import numba
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from maxflow.fastmin import aexpansion_grid


def dwave_sweeps(couplings, beta, start):
    """Heat-bath sweeps of a periodic square lattice, at one temperature."""
    sites = np.arange(start.size).reshape(start.shape)
    onward = np.concatenate([np.roll(sites, -1, axis).ravel() for axis in range(2)])
    bonds = np.tile(sites.ravel(), 2), onward, -couplings.ravel()
    model = dimod.BQM.from_numpy_vectors(np.zeros(start.size), bonds, 0, "SPIN")

    def call(sweeps):
        found = SimulatedAnnealingSampler().sample(
            model,
            beta_schedule_type="custom",
            beta_schedule=[beta] * sweeps,
            initial_states=(start.reshape(1, -1), range(start.size)),
            proposal_acceptance_criteria="Gibbs",
            seed=1,
        )
        # Its own clock leaves out the conversion of the model and of the result.
        return found.record.energy[0] / start.size, found.info["timing"]["sampling_ns"] / 1e9

    return call


@numba.njit(fastmath=True)
def _potts_sweeps(priors, boost, x, sweeps):
    """`x` has a border of the label q, whose weight is never read."""
    rows, columns, q = priors.shape
    weights, state = np.ones(q + 1), np.uint64(0x9E3779B97F4A7C15)
    for _ in range(sweeps):
        for colour in range(2):
            for i in range(rows):
                for j in range((i + colour) % 2, columns, 2):
                    for k in range(q):
                        weights[k] = priors[i, j, k]
                    weights[q] = 1.0
                    weights[x[i, j + 1]] *= boost
                    weights[x[i + 2, j + 1]] *= boost
                    weights[x[i + 1, j]] *= boost
                    weights[x[i + 1, j + 2]] *= boost
                    total = 0.0
                    for k in range(q):
                        total += weights[k]
                        weights[k] = total
                    state ^= state << np.uint64(13)
                    state ^= state >> np.uint64(7)
                    state ^= state << np.uint64(17)
                    target, label = np.int64(state >> np.uint64(11)) * 2.0**-53 * total, 0
                    for k in range(q - 1):
                        label += weights[k] <= target
                    x[i + 1, j + 1] = label
    return x[1:-1, 1:-1]


def numba_potts(field, beta, sweeps):
    """Run a scalar heat-bath loop on an open lattice, with no exp or branch, and no record."""

    def call():
        start = np.pad(field.argmax(-1).astype(np.uint8), 1, constant_values=field.shape[-1])
        return _potts_sweeps(np.exp(beta * field), np.exp(beta), start, sweeps)

    return call


def numpy_beliefs(field, beta, damping, iterations):
    """Damped sum-product on an open lattice, with the labels first and a message costing O(q)."""
    everything, head, tail = slice(None), slice(None, -1), slice(1, None)
    moves = [(head, everything), (tail, everything), (everything, head), (everything, tail)]

    def call():
        prior, q = np.exp(beta * np.ascontiguousarray(field.transpose(2, 0, 1))), field.shape[-1]
        heard, excess = np.full((4, *prior.shape), 1 / q), np.expm1(beta)
        sent, share = np.empty_like(heard), (1 - damping) / (q + excess)
        for _ in range(iterations):
            np.divide(prior * heard.prod(axis=0), heard, out=sent)
            sent *= share * excess / sent.sum(axis=1, keepdims=True)
            sent += share
            for way, source in enumerate(moves):
                target = heard[way, :, *moves[way ^ 1]]
                target *= damping
                target += sent[way ^ 1, :, *source]
        beliefs = prior * heard.prod(axis=0)
        return (beliefs / beliefs.sum(axis=0)).transpose(1, 2, 0)

    return call


def pymaxflow_cut(field, coupling):
    """Find the Ising ground state of an open lattice, with one coupling or one for each bond."""

    def call():
        graph = maxflow.Graph[float](field.size, 2 * field.size)
        sites = graph.add_grid_nodes(field.shape)
        down = np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]])
        ways = zip(coupling, [down, down.T], strict=True) if np.ndim(coupling) else None
        for weights, onward in ways or [(coupling, down + down.T)]:
            graph.add_grid_edges(sites, weights, structure=onward, symmetric=True)
        graph.add_grid_tedges(sites, np.maximum(-field, 0), np.maximum(field, 0))
        graph.maxflow()
        return 2 * graph.get_grid_segments(sites).view(np.int8) - 1

    return call


def pymaxflow_expansion(field, coupling):
    """Alpha-expansion on an open lattice, until no label gains."""
    costs, penalties = field.max() - field, coupling * (1 - np.eye(field.shape[-1]))
    return lambda: aexpansion_grid(costs, penalties)
