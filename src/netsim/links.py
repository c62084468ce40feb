"""When a message arrives. Every rate is a first-in, first-out queue, in closed form."""

import random
from math import ceil

from netsim.network import LinkSpec
from netsim.units import SECOND


class Queue:
    """Serves messages one after another at a fixed rate."""

    __slots__ = ("free_at", "ns_per_byte")

    def __init__(self, bit_s: float) -> None:
        self.ns_per_byte = 8 * SECOND / bit_s
        self.free_at = 0

    def serve(self, now: int, size: int) -> int:
        """Queue `size` bytes at `now`, and return when the first is served."""
        start = now if now > self.free_at else self.free_at
        self.free_at = start + ceil(size * self.ns_per_byte)
        return start


class Link:
    """One direction between two hosts.

    A message streams through the sender's uplink, the link and the receiver's downlink at once,
    so the slowest of the three sets its pace. The downlink is shared with other senders, whose
    messages may be sent later and get there first; so it is entered in a step of its own.
    """

    __slots__ = ("_down", "_jitter", "_last_head", "_last_tail", "_queue", "_up", "spec")

    def __init__(self, spec: LinkSpec, up: Queue | None, down: Queue | None, seed: str) -> None:
        self.spec = spec
        self._queue = Queue(spec.bandwidth_bit_s)
        self._up, self._down = up, down
        self._jitter = random.Random(seed) if spec.jitter_ns else None
        self._last_head = self._last_tail = 0

    @property
    def shares_downlink(self) -> bool:
        return self._down is not None

    def cross(self, now: int, size: int) -> tuple[int, int]:
        """When the first and the last byte of a message sent at `now` reach the far end."""
        queue, up = self._queue, self._up
        head = queue.serve(up.serve(now, size) if up else now, size)
        if up and up.free_at > queue.free_at:
            queue.free_at = up.free_at
        delay = self.spec.latency_ns
        if self._jitter is None:
            return head + delay, queue.free_at + delay
        delay += self._jitter.randint(0, self.spec.jitter_ns)
        # A stream keeps its order: jitter holds later messages back, and lets none overtake.
        self._last_head = max(head + delay, self._last_head)
        self._last_tail = max(queue.free_at + delay, self._last_tail)
        return self._last_head, self._last_tail

    def descend(self, head: int, tail: int, size: int) -> int:
        """When a message that crossed is through the shared downlink. Call it at `head`."""
        assert self._down is not None
        self._down.serve(head, size)
        return max(tail, self._down.free_at)
