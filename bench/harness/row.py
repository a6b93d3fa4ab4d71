"""One row of the table: markovx and its rivals on the same work, and the targets between them."""

from dataclasses import asdict, dataclass
from math import inf
from time import monotonic

import pytest

import markovx as mx
from harness import machine
from harness.processes import in_peer_process

SHARE_OF_LIMIT = 0.7  # asked for instead of a speed-up that the hardware cannot give
THREAD_SECONDS = 2  # a virtual machine may lose a core, or map pages slowly, for tenths of a second


@dataclass(frozen=True)
class Target:
    """A measured `value` of `what`, its goal in words, and whether it reaches that, if any."""

    value: float | None
    what: str
    goal: str
    met: bool | None


class Row:
    """The `row` fixture. Each timing returns its call's result, for the test to compare.

    A wrong answer fails the test. A missed target is reported in the table. The first line of the
    test's docstring is its title on the performance page, where rows of one title share a line::

        @pytest.mark.parametrize("kind", ["integers", "floats"])
        def test_sort(row, kind):
            '''Sorting {kind}.'''
            ours = row.ours(lambda: our_sort(x), units=len(x), unit="item")
            assert_array_equal(ours, row.peer("numpy", lambda: np.sort(x)))
            few = x[:100]
            assert_array_equal(our_sort(few), row.reference(lambda: sorted(few), units=100))
            row.limited_by(bytes=16)
            row.expect_speedup(2)

    Times are kept in seconds a unit, so a slow contestant may be given fewer `units` of the work.
    """

    def __init__(self, benchmark):
        self._benchmark = benchmark
        self._units, self._unit = 1, "call"
        self._ours = self._reference = self._limit = self._resource = None
        self._peers = {}
        self._targets = []

    def ours(self, call, *, units=1, unit="call"):
        """Time markovx's public call, which does `units` of work. This comes first."""
        rounds, calls = machine.schedule(call)
        result = self._benchmark.pedantic(call, rounds=rounds, iterations=calls)
        self._units, self._unit = units, unit
        self._ours = self._benchmark.stats["min"] / units
        return result

    def peer(self, name, call, *, units=None):
        """Time a peer in this process."""
        self.record_peer(name, machine.best_time(call), units=units)
        return call()

    def peer_apart(self, name, prepare, *args, units=None):
        """Time a peer in a process where glibc keeps freed memory.

        There ``prepare(*args)``, which must pickle, returns the call to time and a function that
        turns its result into the answer to send back.
        """
        seconds, answer = in_peer_process(_prepare_and_time, prepare, *args)
        self.record_peer(name, seconds, units=units)
        return answer

    def record_peer(self, name, seconds, *, units=None):
        """Enter a peer's time that was taken some other way."""
        self._peers[name] = seconds / (units or self._units)

    def reference(self, call, *, units):
        """Time the pure-Python reference, on a slice of the work."""
        self._reference = machine.best_time(call) / units
        return call()

    def speedup(self, over=None):
        """Return how many times as fast markovx is as the peer `over`, or as the fastest."""
        return (self._peers[over] if over else min(self._peers.values())) / self._ours

    def limited_by(self, *, flops=0, bytes=0, loads=0, within=machine.LARGE):
        """State the textbook work of one unit, of which the slowest kind is the hardware's limit.

        `bytes` are read from or written to main memory. Each of the `loads` waits for the one
        before, and falls at random `within` so many bytes.
        """
        seconds = {
            "dgemm": flops and flops / machine.dgemm_rate(),
            "bandwidth": bytes and bytes / machine.bandwidth(),
            "latency": loads and loads * machine.latency(within),
        }
        self._resource = max(seconds, key=seconds.get)
        self._limit = seconds[self._resource]

    def expect_speedup(self, factor, *, over=None):
        """Expect markovx to be `factor` times as fast as the peer `over`, or as the fastest.

        If that would pass the hardware's limit, the target is a share of the limit.
        """
        speedup, goal = self.speedup(over), f"{factor:g}x"
        met = speedup >= factor
        if not met and self._limit and self._limit > self._ours * speedup / factor:
            goal += f", or {SHARE_OF_LIMIT:.0%} of the limit"
            met = self._limit / self._ours >= SHARE_OF_LIMIT
        name = over or ("the fastest peer" if len(self._peers) > 1 else next(iter(self._peers)))
        self._add(speedup, f"x {name}", goal, met)

    def expect_two_threads(self, call, factor=1.7):
        """Expect two threads on two cores to speed up the call that `ours` timed on one."""
        if len(machine.CORES) < 2:
            pytest.skip("this machine has one core")
        one = self._ours * self._units
        two, deadline = inf, monotonic() + THREAD_SECONDS
        while monotonic() < deadline:
            one = min(one, machine.best_time(call))
            with machine.pinned(2), mx.options(threads=2):
                two, result = min(two, machine.best_time(call)), call()
        speedup = one / two
        self._add(speedup, "x on two threads", f"{factor:g}x", speedup >= factor)
        return result

    def expect_at_most(self, value, limit, what):
        """Expect a figure that the test measured, such as memory, to stay within `limit`."""
        self._add(value, f" {what}", f"at most {limit:,g}", value <= limit)

    def expect_at_least(self, value, least, what):
        """Expect a figure that the test measured, such as a return, to reach `least`."""
        self._add(value, f" {what}", f"at least {least:,.4g}", value >= least)

    def expect(self, found, met, goal=""):
        """State any other target, with what was `found` in words."""
        self._add(None, found, goal, met)

    def report(self, found):
        """Show a finding that has no target."""
        self._targets.append(Target(None, found, "", None))

    def _add(self, value, what, goal, met):
        self._targets.append(Target(value and float(value), what, goal, bool(met)))

    def figures(self):
        """Return all that was measured, as plain data."""
        return {
            "unit": self._unit,
            "ours": self._ours,
            "peers": self._peers,
            "reference": self._reference,
            "resource": self._resource,
            "share": self._limit and self._limit / self._ours,
            "targets": [asdict(target) for target in self._targets],
        }


def _prepare_and_time(prepare, *args):
    call, answer = prepare(*args)
    return machine.best_time(call), answer(call())
