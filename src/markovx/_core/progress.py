"""A progress bar that costs almost nothing unless the work turns out to be long."""

from collections.abc import Callable
from contextvars import ContextVar
from math import inf
from threading import Lock
from time import monotonic
from typing import Any

from markovx._core.options import progress_wanted

DELAY_SECONDS = 2.0

_outermost: ContextVar["progress | None"] = ContextVar("progress", default=None)


class progress:
    """Report on a block of work: ``with progress(total, description, unit) as advance``.

    Call ``advance(n)``, from any thread, after each `n` units. `total` is None if it is unknown.
    Where blocks nest, only the outermost has a bar. `status` gives a few words to show beside it.
    """

    def __init__(
        self,
        total: int | None,
        description: str,
        unit: str,
        *,
        status: Callable[[], str] | None = None,
    ) -> None:
        self._status = status
        self._total = total
        self._description = description
        self._unit = unit
        self._done = 0
        self._due = monotonic() + DELAY_SECONDS
        self._bar: Any = None
        self._lock = Lock()

    def __enter__(self) -> Callable[[int], None]:
        outer = _outermost.get()
        self._token = _outermost.set(outer or self)
        return self._advance if outer is None else outer._tick

    def __exit__(self, *_: object) -> None:
        _outermost.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def _tick(self, _: int) -> None:
        """Let inner work bring up the bar and move its clock, however long one outer unit lasts."""
        self._advance(0)

    def _advance(self, n: int) -> None:
        with self._lock:
            self._done += n
            if self._bar is not None:
                if self._status is not None:
                    self._bar.set_postfix_str(self._status(), refresh=False)
                self._bar.update(n)
            elif monotonic() >= self._due:
                self._due = inf
                if progress_wanted():
                    self._show()

    def _show(self) -> None:
        from tqdm import tqdm

        self._bar = tqdm(
            total=self._total,
            initial=self._done,
            desc=self._description,
            unit=self._unit,
            miniters=0,
            leave=False,
        )
