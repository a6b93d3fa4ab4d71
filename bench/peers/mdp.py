"""QuantEcon's solvers, given the layout that suits them best."""

import numpy as np
from scipy.sparse import csr_matrix, issparse, vstack

# Each is the method and its number of policy sweeps. Policy iteration factors a matrix each time,
# and is never the fastest on these models.
SETTINGS = [("vi", 0), ("mpi", 5), ("mpi", 20), ("mpi", 80)]


def quantecon_arguments(transitions, rewards, discount):
    """Lay out a DiscreteDP: dense as (N, A, N), or sparse with a row for each state and action."""
    n, n_actions = rewards.shape
    if not issparse(transitions[0]):
        return rewards, np.ascontiguousarray(transitions.swapaxes(0, 1)), discount
    states, actions = np.divmod(np.arange(n * n_actions), n_actions)
    rows = csr_matrix(vstack(transitions, format="csr")[actions * n + states])
    return rewards.ravel(), rows, discount, states, actions


def quantecon_values(arguments, method, sweeps, tolerance):
    """Build the model, and return values within the tolerance: epsilon bounds twice their error."""
    from quantecon.markov import DiscreteDP

    return DiscreteDP(*arguments).solve(method, epsilon=2 * tolerance, max_iter=10**6, k=sweeps).v
