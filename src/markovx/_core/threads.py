"""Run numbered chunks of work on several threads, with the outcome that one thread would give.

Chunks are handed out in order and their results are consumed in order. So every chunk before a
failed one has run, and neither results nor errors depend on the number of threads.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Condition, Lock
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from markovx._core.options import thread_count
from markovx._core.progress import progress

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")

# How many results a fold may hold, per thread, while it waits for an earlier and slower chunk.
_BACKLOG_PER_THREAD = 4

_inside_chunk: ContextVar[bool] = ContextVar("inside_chunk", default=False)


def run_chunks(work: Callable[[int], T], n_chunks: int, *, description: str) -> list[T]:
    """Return ``[work(0), ..., work(n_chunks - 1)]``, computed in parallel.

    A lone chunk is a plain call, so chunks that it starts get the threads and the progress bar.
    """
    if n_chunks == 1:
        return [work(0)]
    results: list[T] = []
    _run(work, n_chunks, results.append, description, backlog_per_thread=n_chunks)
    return results


def fold_chunks(
    work: Callable[[int], T], n_chunks: int, combine: Callable[[T, T], T], *, description: str
) -> T:
    """Return ``combine(combine(work(0), work(1)), work(2))`` and so on, holding few results.

    There must be at least one chunk. `combine` may update its first argument and return it.
    """
    if n_chunks < 1:
        raise ValueError(f"A fold needs at least one chunk, not {n_chunks}.")
    if n_chunks == 1:
        return work(0)
    total: list[T] = []

    def add(result: T) -> None:
        total.append(combine(total.pop(), result) if total else result)

    _run(work, n_chunks, add, description, backlog_per_thread=_BACKLOG_PER_THREAD)
    return total[0]


def _run(
    work: Callable[[int], T],
    n_chunks: int,
    consume: Callable[[T], None],
    description: str,
    backlog_per_thread: int,
) -> None:
    threads = 1 if _inside_chunk.get() else min(thread_count(), n_chunks)
    token = _inside_chunk.set(True)
    try:
        with progress(n_chunks, description, "chunk") as advance:

            def deliver(result: T) -> None:
                consume(result)
                advance(1)

            if threads > 1:
                _Job(work, n_chunks, deliver, threads * backlog_per_thread).run(threads)
            else:
                for chunk in range(n_chunks):
                    deliver(work(chunk))
    finally:
        _inside_chunk.reset(token)


class _Job(Generic[T]):
    """The state that the threads of one call share, all of it guarded by one condition."""

    def __init__(
        self, work: Callable[[int], T], n_chunks: int, deliver: Callable[[T], None], backlog: int
    ) -> None:
        self._work = work
        self._deliver = deliver
        self._backlog = backlog
        self._changed = Condition()
        self._end = n_chunks
        self._n_taken = 0
        self._n_delivered = 0
        self._ready: dict[int, T] = {}
        self._errors: dict[int, BaseException] = {}

    def run(self, threads: int) -> None:
        workers: list[Future[None]] = []
        try:
            # No thread can start once the interpreter is exiting; the caller then works alone.
            with suppress(RuntimeError):
                for _ in range(threads - 1):
                    workers.append(_pool.submit(self._pull, threads - 1))
            self._pull()
        finally:
            self._stop()
            # A worker that has not begun may be queued behind another caller's job.
            for worker in [worker for worker in workers if not worker.cancel()]:
                worker.result()
        if self._errors:
            raise self._errors[min(self._errors)]

    def _pull(self) -> None:
        while (chunk := self._take()) is not None:
            try:
                self._finish(chunk, self._work(chunk))
            except BaseException as error:
                self._fail(chunk, error)

    def _take(self) -> int | None:
        with self._changed:
            while self._n_taken < self._end:
                if self._n_taken - self._n_delivered < self._backlog:
                    self._n_taken += 1
                    return self._n_taken - 1
                self._changed.wait()
            return None

    def _finish(self, chunk: int, result: T) -> None:
        with self._changed:
            self._ready[chunk] = result
            try:
                while self._n_delivered in self._ready:
                    self._deliver(self._ready.pop(self._n_delivered))
                    self._n_delivered += 1
            except BaseException as error:
                self._fail(self._n_delivered, error)
            self._changed.notify_all()

    def _fail(self, chunk: int, error: BaseException) -> None:
        with self._changed:
            # Ctrl-C ranks before every chunk, so that an ordinary error never swallows it.
            self._errors[chunk if isinstance(error, Exception) else -1] = error
            self._stop()

    def _stop(self) -> None:
        with self._changed:
            self._end = 0
            self._changed.notify_all()


class _Pool:
    """The persistent workers, started on demand."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._size = 0
        self._executor: ThreadPoolExecutor | None = None

    def submit(self, task: Callable[[], None], size: int) -> Future[None]:
        """Queue `task`, in a copy of the caller's context, on at least `size` workers."""
        with self._lock:
            if self._executor is None or size > self._size:
                from concurrent.futures import ThreadPoolExecutor

                if self._executor is not None:
                    self._executor.shutdown(wait=False)
                self._executor = ThreadPoolExecutor(size, thread_name_prefix="markovx")
                self._size = size
            return self._executor.submit(copy_context().run, task)


class _BlasLimit:
    """BLAS's thread count is the whole process's: the first in lowers it, the last out restores."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_holders = 0
        self._limiter: Any = None

    def acquire(self) -> None:
        with self._lock:
            if self._n_holders == 0:
                self._limiter = _blas_controller("scipy.linalg" in sys.modules).limit(limits=1)
            self._n_holders += 1

    def release(self) -> None:
        with self._lock:
            self._n_holders -= 1
            if self._n_holders == 0:
                self._limiter.restore_original_limits()


@cache
def _blas_controller(scipy_is_loaded: bool) -> Any:
    """Find the loaded BLAS libraries. scipy brings its own, so its arrival starts a new search."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that chunks which call it stay within the thread budget."""
    limit = _blas_limit
    limit.acquire()
    try:
        yield
    finally:
        limit.release()


def _start_afresh() -> None:
    """Drop what a forked child must not inherit: dead workers, and locks that they held."""
    global _pool, _blas_limit
    _pool, _blas_limit = _Pool(), _BlasLimit()


_pool, _blas_limit = _Pool(), _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
