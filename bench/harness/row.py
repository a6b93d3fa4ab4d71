"""One row of the table: markovx and its rivals on the same work, and the targets between them."""

from dataclasses import asdict, dataclass

import pytest

import markovx as mx
from harness import machine
from harness.processes import in_peer_process

SHARE_OF_LIMIT = 0.7  # asked for instead of a speed-up that the hardware cannot give


@dataclass(frozen=True)
class Target:
    """A measured figure and its goal, in words, and whether it reaches the goal."""

    text: str
    met: bool


class Row:
    """The `row` fixture. Each timing returns its call's result, for the test to compare.

    A wrong answer fails the test. A missed target is reported in the table::

        def test_sort(row):
            ours = row.ours(lambda: our_sort(x), units=len(x), unit="item")
            assert_array_equal(ours, row.peer("numpy", lambda: np.sort(x)))
            few = x[:100]
            assert_array_equal(our_sort(few), row.reference(lambda: sorted(few), units=100))
            row.expect_speedup(2)

    Times are kept in seconds a unit, so a slow contestant may be given fewer `units` of the work.
    """

    def __init__(self, benchmark):
        self._benchmark = benchmark
        self._units, self._unit = 1, "call"
        self._ours = self._reference = None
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

    def expect_speedup(self, factor, *, over=None, flops=None):
        """Expect markovx to be `factor` times as fast as the peer `over`, or as the fastest.

        `flops` is the textbook count of operations in a unit. If the speed-up would need more
        of them a second than the machine's dgemm does, the target is a share of that rate.
        """
        name = over or min(self._peers, key=self._peers.get)
        speedup = self.speedup(name)
        if flops and speedup < factor and flops / machine.dgemm_rate() > self._peers[name] / factor:
            rate, limit = flops / self._ours, machine.dgemm_rate()
            self.expect(
                f"{speedup:.2f}x {name}; {flops:,} flops a {self._unit} at {rate / 1e9:.1f} of "
                f"dgemm's {limit / 1e9:.1f} Gflop/s = {rate / limit:.0%} >= {SHARE_OF_LIMIT:.0%}",
                rate / limit >= SHARE_OF_LIMIT,
            )
        else:
            self.expect(f"{speedup:.2f}x {name} >= {factor:g}x", speedup >= factor)

    def expect_two_threads(self, call, factor=1.7):
        """Expect two threads on two cores to speed up the call that `ours` timed on one."""
        if len(machine.CORES) < 2:
            pytest.skip("this machine has one core")
        with machine.pinned(2), mx.options(threads=2):
            speedup = self._ours * self._units / machine.best_time(call)
            result = call()
        self.expect(f"{speedup:.2f}x on two threads >= {factor:g}x", speedup >= factor)
        return result

    def expect_at_most(self, value, limit, what):
        """Expect a figure that the test measured, such as memory, to stay within `limit`."""
        self.expect(f"{value:.2f} {what} <= {limit:g}", value <= limit)

    def expect(self, text, met):
        """State any other target."""
        self._targets.append(Target(text, bool(met)))

    def figures(self):
        """Return all that was measured, as plain data."""
        return {
            "unit": self._unit,
            "ours": self._ours,
            "peers": self._peers,
            "reference": self._reference,
            "targets": [asdict(target) for target in self._targets],
        }


def _prepare_and_time(prepare, *args):
    call, answer = prepare(*args)
    return machine.best_time(call), answer(call())
