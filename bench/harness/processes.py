"""Other processes, for work that needs its own allocator settings or a clean slate."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from unittest import mock

# glibc reads these at start-up. They spare a peer the page faults of allocating its arrays anew.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


def in_peer_process(function, *args):
    """Return ``function(*args)`` from a lasting process in which glibc keeps freed memory."""
    with mock.patch.dict(os.environ, KEEP_FREED_MEMORY):
        return _peer_process().submit(function, *args).result()


def in_fresh_process(function, *args):
    """Return ``function(*args)`` from a process that does nothing else."""
    with _process() as process:
        return process.submit(function, *args).result()


def _process():
    return ProcessPoolExecutor(1, get_context("spawn"))


_peer_process = cache(_process)
