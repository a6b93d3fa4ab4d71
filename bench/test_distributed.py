"""markovx.distributed on clusters of one-thread worker processes, over loopback."""

import pickle
import timeit
from contextlib import contextmanager
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose, assert_array_equal
from support import random_rows

import markovx as mx
from harness import machine
from markovx import distributed as mxd

LENGTH, FEATURES = 200, 13
MEMORY_LIMIT = 10**9


def gaussian_model(n):
    rng = np.random.default_rng(0)
    emissions = mx.emissions.Gaussian(
        rng.normal(size=(n, FEATURES)), variances=np.ones((n, FEATURES))
    )
    return mx.HMM(np.full(n, 1 / n), random_rows(rng, n, n), emissions)


def block(model, count, seed):
    return model.sample(LENGTH, count=count, rng=seed).observations


def spread(model, n_blocks, count):
    """Return an array that the workers simulate, and keep."""
    blocks = [dask.delayed(block)(model, count, seed) for seed in range(n_blocks)]
    shape = count, LENGTH, FEATURES
    x = da.concatenate([da.from_delayed(each, shape, float) for each in blocks]).persist()
    wait(x)
    return x


@contextmanager
def workers(n, memory_limit=None):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        machine.pinned(2),
        LocalCluster(n_workers=n, memory_limit=memory_limit, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def once(call):
    start = timeit.default_timer()
    result = call()
    return timeit.default_timer() - start, result


def test_two_workers(row):
    """The E step with 64 states, and eight passes of EM over 6.4 million steps."""
    if len(machine.CORES) < 2:
        pytest.skip("this machine has one core")
    model, n_blocks, count, seconds, fits = gaussian_model(64), 32, 1000, {}, {}
    sample = block(model, count, 0)
    found = row.ours(lambda: model.statistics(sample), units=count * LENGTH, unit="step")
    for n in 1, 2:
        with workers(n):
            x = spread(model, n_blocks, count)
            mxd.refit(model, x, max_iter=0)
            seconds[n], fits[n] = once(lambda x=x: mxd.refit(model, x, max_iter=7, tolerance=None))
    assert_array_equal(fits[1].history, fits[2].history)
    row.expect_at_least(seconds[1], 10, "s on one worker")
    row.expect_at_least(seconds[1] / seconds[2], 1.6, "times as fast on two")
    sizes = (len(pickle.dumps(value)) / 1000 for value in (model, replace(found, model=None)))
    row.expect_at_most(max(sizes), 100, "kB for a model or its statistics")


def test_cost_of_a_partition(row):
    """What Dask adds to a pass."""
    model, n_blocks = gaussian_model(64), 400
    with workers(2):
        x = spread(model, n_blocks, 1)
        found = row.ours(lambda: mxd.refit(model, x, max_iter=0), units=n_blocks, unit="partition")
        assert_allclose(found.log_likelihood, model.log_likelihood(x.compute()).sum(), rtol=1e-10)


@pytest.mark.parametrize("shuffle", [False, True])
def test_beyond_memory(row, tmp_path, shuffle):
    """Parquet to Parquet and a pass of EM, shuffled or not, on two workers of 1 GB."""
    model, count, names = gaussian_model(4), 1000, [f"x{i}" for i in range(FEATURES)]
    n_files = 6 * MEMORY_LIMIT // (count * LENGTH * (FEATURES + 2) * 8)
    steps = block(model, count, 0)
    frame = pd.DataFrame(steps.reshape(-1, FEATURES), columns=names)
    owners, frame["t"] = np.divmod(np.arange(len(frame)), LENGTH)
    (tmp_path / "in").mkdir()
    for i in range(n_files):
        part = frame.assign(id=owners + i * count)
        part.to_parquet(tmp_path / f"in/{i}.parquet", compression=None, use_dictionary=False)
    with workers(2, MEMORY_LIMIT) as client:
        before = client.run(lambda dask_worker: dask_worker.id)
        read = dd.read_parquet(tmp_path / "in")
        x = mxd.from_frame(read, names, by="id", order="t", shuffle=shuffle)
        decoded = mxd.viterbi(model, x)[["id", "t", "state"]]
        decoded.to_parquet(tmp_path / "out", write_index=False)
        fit = mxd.refit(model, x, max_iter=0)
        survived = client.run(lambda dask_worker: dask_worker.id) == before
    out = pd.read_parquet(tmp_path / "out")
    assert len(out) == n_files * len(frame)
    assert_array_equal(out.state, model.viterbi(steps).indices[out.id % count, out.t])
    assert_allclose(fit.log_likelihood, n_files * model.log_likelihood(steps).sum(), rtol=1e-10)
    size = n_files * part.memory_usage().sum()
    row.expect(f"{size / 1e9:.1f} GB went through, with no worker lost", survived, "6 GB")
