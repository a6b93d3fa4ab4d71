"""The command as a process: its standard output, and the signals that end it."""

from __future__ import annotations

import gc
import os
import signal
import sys
from socket import socketpair
from threading import Event, Thread
from typing import NoReturn

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_PATIENCE = 1.0  # seconds


def main() -> NoReturn:
    """Run the command as a program."""
    try:
        _fill_closed_streams()
        _Signals().install()
        # Always buffered: under PYTHONUNBUFFERED, a write to a full disk may fall short silently.
        encoding = getattr(sys.stdout, "encoding", None)
        sys.stdout = open(  # noqa: SIM115
            1, "w", encoding=encoding, errors="backslashreplace", closefd=False
        )

        from markovx.cli.main import run

        status = run()
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    finally:
        # Whatever is still buffered could not be written, and Python would try again, noisily.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # collecting every module at exit would be a quarter of a short run
    sys.exit(status)


def _fill_closed_streams() -> None:
    """Keep the next file that is opened from taking the number of a closed standard stream."""
    while (number := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(number)


class _Signals:
    """Turns a signal into an exception, since unwinding removes a half-written file.

    Python runs a handler only between calls into compiled code. So a thread hears of each signal
    too, and ends the process if the handler is kept waiting, or if a second signal comes.
    """

    def __init__(self) -> None:
        self._heard, self._teller = socketpair()
        self._handled = Event()

    def install(self) -> None:
        self._teller.setblocking(False)
        signal.set_wakeup_fd(self._teller.fileno())
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._handle)
        Thread(target=self._insist, daemon=True).start()

    def _handle(self, number: int, _: object) -> None:
        if not self._handled.is_set():
            self._handled.set()
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def _insist(self) -> None:
        (number,) = self._heard.recv(1)
        if self._handled.wait(_PATIENCE):
            (number,) = self._heard.recv(1)
        if atomic := sys.modules.get("markovx.io.atomic"):
            atomic.discard_unfinished()
        os._exit(128 + number)
