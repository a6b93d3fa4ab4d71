"""The machine under the benchmarks: its cores, its clock, its memory and its limits. Linux only."""

import gc
import os
import re
import timeit
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

SECONDS = 0.25  # spent on timing each contestant
MIN_ROUNDS = 3
ROUND_SECONDS = 1e-3  # a quicker call is repeated within its round
LARGE = 2**28  # bytes, many times any cache

CORES = sorted(os.sched_getaffinity(0))
ONE_THREAD = {
    "MARKOVX_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


@contextmanager
def pinned(n_cores):
    """Hold every thread of this process, and each process that it starts, to so many cores."""
    before = os.sched_getaffinity(0)
    _pin(CORES[-n_cores:])
    try:
        yield
    finally:
        _pin(before)


def _pin(cores):
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


def schedule(call):
    """Warm `call` up, and return the number of rounds to time, and of calls in a round."""
    call()
    seconds = timeit.timeit(call, number=1)
    calls = max(1, int(ROUND_SECONDS / seconds))
    return max(MIN_ROUNDS, int(SECONDS / (calls * seconds))), calls


def best_time(call):
    """Return the seconds that a call takes, in the fastest round."""
    rounds, calls = schedule(call)
    return min(timeit.repeat(call, setup=gc.enable, repeat=rounds, number=calls)) / calls


@cache
def dgemm_rate():
    """Return the floating-point operations a second in a product of large matrices."""
    size = 768
    a, b, product = np.random.default_rng(0).random((3, size, size))
    return 2 * size**3 / best_time(lambda: np.matmul(a, b, out=product))


@cache
def bandwidth():
    """Return the bytes a second that a core moves, reading or copying, whichever is faster."""
    a, b = np.ones((2, LARGE // 8))
    return 2 * LARGE / min(best_time(lambda: a @ b), best_time(lambda: np.copyto(b, a)))


@cache
def latency(n_bytes):
    """Return the seconds that each load takes in a chase through a random cycle of cache lines."""
    from numba import njit

    @njit
    def chase(following, line, n_loads):
        for _ in range(n_loads):
            line = following[line, 0]
        return line

    order = np.random.default_rng(0).permutation(n_bytes // 64)
    following = np.zeros((len(order), 8), np.int64)
    following[order, 0] = np.roll(order, -1)
    return best_time(lambda: chase(following, 0, len(order))) / len(order)


def memory_growth(call):
    """Return the result of `call`, and the bytes from the resident size before it to the peak.

    The peak is that of the process's whole life, so run this in a fresh one.
    """
    before = _status_bytes("VmRSS")
    result = call()
    return result, _status_bytes("VmHWM") - before


def _status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def processor():
    """Return the CPU's name."""
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else os.uname().machine


def blas():
    """Return the names of the CPUs whose kernels the BLAS libraries run."""
    return "/".join(sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""}))
