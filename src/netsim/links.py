"""When a message arrives: a function of the send times and sizes so far, and of nothing else."""

import math
import random
from bisect import bisect_left
from collections import deque
from math import ceil
from typing import Any

from netsim.faults import Outage, held_up
from netsim.network import Network
from netsim.specs import LinkSpec
from netsim.units import NEVER, SECOND
from netsim.window import Window, with_headers


class SharedRate:
    """A host's uplink or downlink. Each request gets the earliest time that is still free, so
    one link's bytes fill the gaps that another leaves while it waits for acknowledgements."""

    __slots__ = ("_ends", "_starts", "ns_per_byte")

    def __init__(self, bit_s: float) -> None:
        self.ns_per_byte = 8 * SECOND / bit_s
        self._starts: list[int] = []  # of the busy spells, in order
        self._ends: list[int] = []

    def reserve(self, now: int, ready: int, size: int) -> tuple[int, int]:
        """When the first and last of `size` bytes pass, none before `ready`. `now` never falls."""
        starts, ends = self._starts, self._ends
        if past := bisect_left(ends, now):
            del starts[:past], ends[:past]
        first = last = bisect_left(ends, ready)
        start = head = ready
        tail = ready + ceil(size * self.ns_per_byte)
        while last < len(starts) and starts[last] < tail:
            # A spell in the way holds these bytes back for as long as it lasts, and joins theirs.
            tail += ends[last] - max(starts[last], ready)
            if starts[last] <= head:
                start, head = min(start, starts[last]), ends[last]
            last += 1
        starts[first:last], ends[first:last] = [start], [tail]
        return head, tail


class Link:
    """One direction between two hosts on the ideal wire: a first-in, first-out queue and a delay.

    A message streams through the sender's uplink, the link and the receiver's downlink at once,
    so the slowest of the three sets its pace. The downlink is shared with other senders, whose
    messages may be sent later and get there first; so it is entered in a step of its own.
    """

    def __init__(
        self,
        spec: LinkSpec,
        up: SharedRate | None,
        down: SharedRate | None,
        outages: list[Outage],
        seed: str,
    ) -> None:
        self.spec, self.shares_downlink = spec, down is not None
        self.left_at = 0
        """When the last byte so far left the sender."""
        self._up, self._down, self._outages = up, down, outages
        self._ns_per_byte = 8 * SECOND / spec.bandwidth_bit_s
        self._pace = max(self._ns_per_byte, up.ns_per_byte if up else 0)
        self._jitter = random.Random(seed) if spec.jitter_ns else None
        self._steady = not (spec.jitter_ns or outages)
        self._last_head = self._last_tail = 0

    def cross(self, now: int, size: int) -> tuple[int, int]:
        """When the first and the last byte of a message sent at `now` reach the far end."""
        head, delay = self._depart(now, size), self.spec.latency_ns
        if self._steady:
            return head + delay, self.left_at + delay
        if self._jitter:
            delay += self._jitter.randint(0, self.spec.jitter_ns)
        tail = self.left_at + delay
        held = held_up(self._outages, now, tail) - tail
        if self._outages:  # what piled up in an outage still leaves at the link's pace
            tail = max(tail + held, self._last_tail + int(size * self._pace))
        # A stream keeps its order: a late message holds later ones back.
        self._last_head = max(head + delay + held, self._last_head)
        self._last_tail = max(tail, self._last_tail)
        return self._last_head, self._last_tail

    def descend(self, head: int, tail: int, size: int) -> int:
        """When a message is through the shared downlink. Call it at `head`, in their order."""
        assert self._down is not None
        return max(tail, self._down.reserve(head, head, size)[1])

    def _depart(self, now: int, size: int) -> int:
        """Queue a message, and return when its first byte leaves."""
        return self._transmit(now, now, size)

    def _transmit(self, now: int, ready: int, size: int) -> int:
        head = ready if ready > self.left_at else self.left_at
        tail = 0
        if self._up:
            first, tail = self._up.reserve(now, ready, size)
            head = max(head, first)
        done = head + ceil(size * self._ns_per_byte)
        self.left_at = done if done > tail else tail
        return head


class TcpLink(Link):
    """A link on the tcp wire: segments have headers, and leave in flights, a window at a time."""

    def __init__(self, *link: Any, rtt_ns: int) -> None:
        super().__init__(*link)
        self._window = Window(rtt_ns, self.spec.window_bytes, self._pace)
        self._crossing: deque[list[tuple[int, int]]] = deque()
        self._last_through = 0
        self._plain = self._steady and not (self._up or self._down)
        self.reverse: TcpLink | None = None
        self._queue_from, self._queue_until = NEVER, 0  # the latest standing queue

    def cross(self, now: int, size: int) -> tuple[int, int]:
        window, head = self._window, self.left_at
        if now > head:
            window.resume(now, head)
            head = now
        if size <= window.room and self._plain and now > self._queue_until:  # most messages
            window.fill(head, size)
            self.left_at = left_at = head + ceil(with_headers(size) * self._ns_per_byte)
            return head + (latency := self.spec.latency_ns), left_at + latency
        return super().cross(now, size)

    def descend(self, head: int, tail: int, size: int) -> int:
        assert self._down is not None
        flights = self._crossing.popleft()
        for left, framed in flights:
            _, through = self._down.reserve(head, head + left - flights[0][0], framed)
        # A short message may fit in before an earlier one's last flight, but is read after it.
        self._last_through = max(tail, through, self._last_through)
        return self._last_through

    def _depart(self, now: int, size: int) -> int:
        window, ready = self._window, max(now, self.left_at)
        flights, sent, back = [], 0, self.reverse
        acks_queue_until = back._queue_until if back and back._queue_from < now else 0
        if now > self._queue_until:
            self._queue_from = NEVER
        while sent < size:
            if not window.room:
                reopened = window.reopen(acks_queue_until)
                if window.leaves_a_queue(ready - reopened):
                    self._queue_from = min(self._queue_from, reopened)
                ready = max(reopened, ready)
            part = min(size - sent, window.room)
            framed = with_headers(sent + part) - with_headers(sent)
            left = self._transmit(now, ready, framed)
            window.fill(left, part)
            flights.append((left, framed))
            sent, ready = sent + part, self.left_at
        if self._queue_from < NEVER:
            self._queue_until = self.left_at
        if self.shares_downlink:
            self._crossing.append(flights)
        return flights[0][0]


class Links:
    """The links of one run. `seed` fixes the jitter, link by link."""

    def __init__(self, network: Network, seed: int) -> None:
        self._network, self._seed = network, seed
        self._tcp: dict[tuple[str, str], TcpLink] = {}
        self._ups = {name: _shared(host.up_bit_s) for name, host in network.hosts.items()}
        self._downs = {name: _shared(host.down_bit_s) for name, host in network.hosts.items()}

    def connect(self, sender: str, receiver: str) -> Link:
        """A new link. Make one for each direction that is used, and keep it."""
        network = self._network
        spec = network.link(sender, receiver)
        link = (
            spec,
            self._ups.get(sender),
            self._downs.get(receiver),
            network.faults.outages.get((sender, receiver), []),
            repr((self._seed, sender, receiver)),
        )
        if network.wire == "ideal":
            return Link(*link)
        rtt_ns = spec.latency_ns + network.link(receiver, sender).latency_ns
        forward = self._tcp[sender, receiver] = TcpLink(*link, rtt_ns=rtt_ns)
        if reverse := self._tcp.get((receiver, sender)):
            forward.reverse, reverse.reverse = reverse, forward
        return forward


def _shared(bit_s: float) -> SharedRate | None:
    return None if math.isinf(bit_s) else SharedRate(bit_s)
