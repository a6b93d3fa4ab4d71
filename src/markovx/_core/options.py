"""Settings that hold for a block of code: how many threads to use, and whether to show progress."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

from markovx._kernels import AVAILABLE_ISAS, ISA

_settings: ContextVar[tuple[int | None, bool | None]] = ContextVar("options", default=(None, None))


@contextmanager
def options(*, threads: int | None = None, progress: bool | None = None) -> Iterator[None]:
    """Set options for a block of code, in the current thread only.

    Blocks nest, and an option that is left out keeps the value that it has outside.

    Parameters
    ----------
    threads : int, optional
        The most threads to use. The default is ``MARKOVX_NUM_THREADS``, then ``OMP_NUM_THREADS``,
        then the number of usable cores. Results do not depend on it.
    progress : bool, optional
        Whether work that lasts over two seconds shows a progress bar. By default it does so in a
        terminal or a notebook.

    Examples
    --------
    >>> import markovx as mx
    >>> with mx.options(threads=1, progress=False):
    ...     mx.build_info()["threads"]
    1
    """
    if threads is not None:
        if isinstance(threads, bool) or not isinstance(threads, Integral):
            raise TypeError(f"threads must be a whole number, not {threads!r}.")
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}.")
    if progress is not None and not isinstance(progress, bool):
        raise TypeError(f"progress must be True or False, not {progress!r}.")
    outer_threads, outer_progress = _settings.get()
    token = _settings.set(
        (
            outer_threads if threads is None else int(threads),
            outer_progress if progress is None else progress,
        )
    )
    try:
        yield
    finally:
        _settings.reset(token)


def thread_count() -> int:
    """Return the number of threads that the current call may use."""
    threads, _ = _settings.get()
    if threads is not None:
        return threads
    if ours := os.environ.get("MARKOVX_NUM_THREADS", "").strip():
        if not _is_count(ours):
            raise ValueError(
                f"MARKOVX_NUM_THREADS is {ours!r}. Set it to a whole number from 1 up, or unset it."
            )
        return int(ours)
    # OpenMP lists a count for each level of nesting. A bad value is not ours to complain about.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if _is_count(outermost):
        return int(outermost)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _is_count(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def progress_wanted() -> bool:
    """Return whether long work should show a bar: as the option says, or if someone is watching."""
    _, progress = _settings.get()
    if progress is not None:
        return progress
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def build_info() -> dict[str, Any]:
    """Describe how markovx runs on this machine.

    Returns
    -------
    dict
        ``isa`` is the instruction set in use, ``available_isas`` lists those that this CPU can
        run, and ``threads`` is the number of threads that a call would use now.

    Examples
    --------
    >>> import markovx as mx
    >>> info = mx.build_info()
    >>> info["isa"] in info["available_isas"]
    True
    """
    return {"isa": ISA, "available_isas": list(AVAILABLE_ISAS), "threads": thread_count()}
