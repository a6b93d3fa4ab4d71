"""Runs chains of sweeps, and records them.

Time is cut into short batches, so that Ctrl-C and the progress bar answer. Within a batch the
chains run in threads; a lone chain gives the threads to the parts of its lattice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.progress import progress
from markovx._core.threads import run_chunks
from markovx._kernels.graphs import count_labels
from markovx._kernels.layout import Floats
from markovx.mrf.bit_sampler import BitSampler, fits_in_bits
from markovx.mrf.cluster_sampler import ClusterSampler
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.lane_sampler import LaneSampler
from markovx.mrf.sampler import Sampler, State

Method = Literal["gibbs", "metropolis", "wolff", "swendsen-wang"]
METHODS = get_args(Method)

_HISTORY_BYTES = 1 << 21


@dataclass(frozen=True)
class Plan:
    """All that decides a run's course from a given state, and what it keeps."""

    method: Method
    seeds: Sequence[int]  # one for each chain
    position: int = 0  # of the next sweep, in the random streams
    n_recorded: int = 0
    n_clusters: int = 0
    snapshot_every: int | None = None
    frequencies: bool = False


@dataclass(frozen=True)
class Record:
    """What a run leaves. Each array's first axis is the chain, and sites are one axis."""

    labels: Labels
    scores: Floats
    order: Floats
    snapshots: Labels | None
    counts: NDArray[np.int64] | None


def sampler_for(energy: Energy, plan: Plan, usual_beta: float) -> Sampler:
    """Return the fastest sampler that can do this."""
    if plan.method in ("wolff", "swendsen-wang"):
        return ClusterSampler(energy, plan.n_clusters)
    metropolis = plan.method == "metropolis"
    if fits_in_bits(energy):
        return BitSampler(energy, metropolis)
    return LaneSampler(energy, metropolis, usual_beta)


def check_record_size(energy: Energy, plan: Plan, n_chains: int, sweeps: int) -> None:
    """Refuse a run whose record no machine could hold."""
    per_site = 1 + 8 * energy.n_labels * plan.frequencies
    per_site += sweeps // plan.snapshot_every if plan.snapshot_every else 0
    check_result_size(n_chains * (16 * sweeps + per_site * energy.n_sites), "This run")


def simulate(
    energy: Energy,
    plan: Plan,
    starts: Iterable[Labels],
    burn_in: Floats,
    betas: Floats,
    order_of: Callable[[Floats], Floats],
) -> Record:
    """Sweep each chain at `burn_in`, and then at `betas`, recording `order_of` the label counts."""
    sampler = sampler_for(energy, plan, float(betas[-1]))
    states = [sampler.pack(labels) for labels in starts]
    n_chains, n_sites, every = len(states), energy.n_sites, plan.snapshot_every
    scores, order = np.empty((2, n_chains, len(betas)))
    snapshots = counts = None
    if every:
        n_kept = (plan.n_recorded % every + len(betas)) // every
        snapshots = np.empty((n_chains, n_kept, n_sites), dtype=np.uint8)
    if plan.frequencies:
        counts = np.zeros((n_chains, n_sites, energy.n_labels), dtype=np.int64)
    keeps_states = bool(every or plan.frequencies)

    def warm(chain: int, span: slice) -> None:
        position = plan.position + span.start
        sampler.sweep(states[chain], burn_in[span], plan.seeds[chain], position, None)

    def record(chain: int, span: slice) -> None:
        state, position = states[chain], plan.position + len(burn_in) + span.start
        history: Any = None
        if keeps_states:
            history = np.empty((span.stop - span.start, *state.shape), dtype=state.dtype)
        tallies = sampler.sweep(state, betas[span], plan.seeds[chain], position, history)
        scores[chain, span], order[chain, span] = tallies[:, 0], order_of(tallies[:, 1:])
        if snapshots is not None and every:
            n_before, phase = divmod(plan.n_recorded % every + span.start, every)
            kept = sampler.unpack(history[every - 1 - phase :: every])
            snapshots[chain, n_before : n_before + len(kept)] = kept
        if counts is not None:
            count_labels(sampler.unpack(history), counts[chain])

    batch = sampler.batch
    if keeps_states:
        batch = min(batch, max(_HISTORY_BYTES // states[0].nbytes, 1))
    with progress(len(burn_in) + len(betas), "Sampling", "sweep") as advance:
        _in_batches(warm, n_chains, len(burn_in), sampler.batch, advance)
        _in_batches(record, n_chains, len(betas), batch, advance)
    return Record(sampler.unpack(_stacked(states)), scores, order, snapshots, counts)


def _in_batches(
    work: Callable[[int, slice], None],
    n_chains: int,
    sweeps: int,
    batch: int,
    advance: Callable[[int], None],
) -> None:
    for first in range(0, sweeps, batch):
        span = slice(first, min(first + batch, sweeps))
        # Chains with little to do share a chunk.
        size = max(batch // (8 * (span.stop - first) + 256), 1)

        def run_group(group: int, span: slice = span, size: int = size) -> None:
            for chain in range(n_chains)[group * size : (group + 1) * size]:
                work(chain, span)

        run_chunks(run_group, -(-n_chains // size), description="Sampling")
        advance(span.stop - first)


def _stacked(states: list[State]) -> State:
    return states[0][np.newaxis] if len(states) == 1 else np.stack(states)
