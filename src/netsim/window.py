"""How much a TCP sender may have in flight, as Linux decides it when no packet is lost."""

from netsim.specs import SEGMENT
from netsim.units import SECOND

HEADERS = 1514 - SEGMENT
"""Ethernet, IP and TCP with timestamps."""

FIRST_WINDOW = 10 * SEGMENT
MIN_TIMEOUT_NS = SECOND // 5

# From Linux's tcp_cubic.c.
_HYSTART_WINDOW = 16 * SEGMENT
_ACK_TRAIN_GAP_NS = 2_000_000
_LEAST_DELAY_NS, _MOST_DELAY_NS = 4_000_000, 16_000_000
_CUBIC = 0.4 * SEGMENT / SECOND**3


def with_headers(size: int) -> int:
    return size - HEADERS * (-size // SEGMENT)


class Window:
    """A flight is what leaves in one round trip, and the window is the most that it may hold.

    Each acknowledged byte adds one to the window, so full flights double it. One that was not
    held back raises it to no more than twice its own size. So n bytes that begin with window w
    leave it at max(w, min(w + n, 2n, limit)), whether as one message or as many in a row.
    """

    __slots__ = (
        "_first", "_held_back", "_limit", "_opened", "_pace", "_rtt", "_size", "_slowed_at",
        "_threshold", "room",
    )  # fmt: skip

    def __init__(self, rtt_ns: int, limit: int, ns_per_byte: float) -> None:
        self._rtt, self._limit = rtt_ns, limit
        self._pace = ns_per_byte * with_headers(SEGMENT) / SEGMENT
        self._first = self._size = min(FIRST_WINDOW, limit)
        self.room = self._size
        """Bytes that the current flight can still take."""
        self._opened = 0
        self._held_back = False
        self._threshold, self._slowed_at = limit, 0  # where slow start ends, and when it did

    def fill(self, left_at: int, size: int) -> None:
        """Add bytes, the first of which left at that time, to the flight."""
        flying = self._size - self.room
        if size > flying:  # a flight sent with pauses is timed by its greater part
            self._opened = left_at - int(flying * self._pace) if flying else left_at
        self.room -= size

    def reopen(self, acks_queue_until: int = 0) -> int:
        """Follow a full flight with the next, and return when that may leave.

        Cubic takes acknowledgements that queue behind the peer's data for congestion (HyStart).
        """
        acknowledged = self._opened + self._rtt
        if acknowledged < acks_queue_until and _HYSTART_WINDOW <= self._size < self._threshold:
            self._threshold, self._slowed_at = self._size, acknowledged
        self.room = self._size = self._grown(2 * self._size, acknowledged)
        self._held_back = True
        return acknowledged

    def leaves_a_queue(self, backlog_ns: int) -> bool:
        """Whether a flight that opens this long before its link is free keeps a queue that
        HyStart would notice. On links fast enough for trains of acknowledgements, one for every
        two segments, HyStart stops the window before it outgrows the link."""
        if 2 * SEGMENT * self._pace <= _ACK_TRAIN_GAP_NS:
            return False
        return backlog_ns > min(max(self._rtt // 8, _LEAST_DELAY_NS), _MOST_DELAY_NS)

    def resume(self, now: int, idle_since: int) -> None:
        """Take in what was acknowledged during a pause, and halve for each timeout that it held."""
        if now < self._opened + self._rtt:
            return
        size = self._size
        flown = size - self.room
        if self._held_back:
            size, self._held_back = self._grown(size + flown, now), False
        elif 2 * flown > size:
            size = self._grown(2 * flown, now)
        if timeouts := (now - idle_since) // (self._rtt + MIN_TIMEOUT_NS):
            size = max(size >> timeouts, self._first)
        self.room = self._size = size

    def _grown(self, wanted: int, now: int) -> int:
        """Past the threshold a window follows the cubic, by 5% to 50% in a round trip."""
        size = self._size
        if size < self._threshold:
            return min(wanted, self._threshold)
        cubic = self._threshold + int(_CUBIC * (now + self._rtt - self._slowed_at) ** 3)
        return min(wanted, max(cubic, size + size // 20), size + size // 2, self._limit)
