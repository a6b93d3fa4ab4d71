import operator
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from markovx._core.options import options, thread_count
from markovx._core.threads import fold_chunks, run_chunks, single_threaded_blas

PATIENCE = 20


def run(work, n_chunks, threads):
    with options(threads=threads):
        return run_chunks(work, n_chunks, description="test")


def fold(work, n_chunks, combine, threads):
    with options(threads=threads):
        return fold_chunks(work, n_chunks, combine, description="test")


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("n_chunks", [1, 2, 200])
def test_results_keep_chunk_order(threads, n_chunks):
    assert run(str, 0, threads) == []
    assert run(lambda i: i, n_chunks, threads) == list(range(n_chunks))
    assert fold(lambda i: [i], n_chunks, operator.add, threads) == list(range(n_chunks))


@pytest.mark.parametrize("threads", [2, 6])
def test_every_thread_works_in_the_callers_context_and_inner_calls_are_serial(threads):
    everyone = threading.Barrier(threads, timeout=PATIENCE)

    def work(_):
        everyone.wait()
        inner = run_chunks(lambda _: threading.get_ident(), 50, description="inner")
        return thread_count(), set(inner) == {threading.get_ident()}

    assert run(work, threads, threads) == [(threads, True)] * threads


def test_the_lowest_error_wins_even_if_it_comes_last():
    later_failed, started = threading.Event(), []

    def work(i):
        started.append(i)
        if i == 0:
            assert later_failed.wait(PATIENCE)
        later_failed.set()
        raise LookupError(i)

    with pytest.raises(LookupError, match=r"^0$"):
        run(work, 100, 2)
    assert sorted(started) == [0, 1]


def test_an_interrupt_is_not_swallowed():
    both = threading.Barrier(2, timeout=PATIENCE)

    def work(i):
        both.wait()
        raise KeyboardInterrupt if i else ValueError

    with pytest.raises(KeyboardInterrupt):
        run(work, 100, 2)


def test_an_error_in_combine_is_raised():
    with pytest.raises(ZeroDivisionError):
        fold(lambda i: 50 - i, 100, operator.truediv, 3)


def test_a_fold_does_not_run_far_ahead_of_a_slow_chunk():
    far_ahead = threading.Event()

    def work(i):
        if i == 50:
            far_ahead.set()
        return i == 0 and far_ahead.wait(0.1)

    assert not fold(work, 100, operator.or_, 2)


def test_a_caller_does_not_wait_for_workers_that_are_busy_elsewhere():
    threads = 8
    busy, release = threading.Barrier(threads + 1, timeout=PATIENCE), threading.Event()

    def block(_):
        busy.wait()
        return release.wait(PATIENCE)

    with ThreadPoolExecutor(1) as other:
        blocked = other.submit(run, block, threads, threads)
        busy.wait()
        assert run(lambda i: i, 3, 2) == [0, 1, 2]
        release.set()
        assert all(blocked.result())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_chunks_run_after_fork_and_at_exit():
    code = """
import atexit, os, threading
from markovx._core.threads import run_chunks
def meet():
    both = threading.Barrier(2, timeout=20)
    run_chunks(lambda _: both.wait(), 2, description="")
meet()
if os.fork() == 0:
    meet()
    os._exit(0)
assert os.wait()[1] == 0
atexit.register(lambda: print(run_chunks(abs, 3, description="")))
"""
    environment = os.environ | {"MARKOVX_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"[0, 1, 2]\n"


def test_blas_is_restored_by_the_last_to_leave():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    if not counts():
        pytest.skip("this BLAS has no thread control")
    with threadpool_limits(2):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts() == {1}
        assert counts() == {2}
