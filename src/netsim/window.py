"""How much a TCP sender may have in flight, as Linux decides it when no packet is lost."""

from netsim.specs import SEGMENT
from netsim.units import SECOND

HEADERS = 1514 - SEGMENT
"""Ethernet, IP and TCP with timestamps."""

FIRST_WINDOW = 10 * SEGMENT
MIN_TIMEOUT_NS = SECOND // 5


def with_headers(size: int) -> int:
    return size - HEADERS * (-size // SEGMENT)


class Window:
    """A flight is what leaves in one round trip, and the window is the most that it may hold.

    Each acknowledged byte adds one to the window, so full flights double it. One that was not
    held back raises it to no more than twice its own size. So n bytes that begin with window w
    leave it at max(w, min(w + n, 2n, limit)), whether as one message or as many in a row.
    """

    __slots__ = ("_first", "_held_back", "_limit", "_opened", "_pace", "_rtt", "_size", "room")

    def __init__(self, rtt_ns: int, limit: int, ns_per_byte: float) -> None:
        self._rtt, self._limit = rtt_ns, limit
        self._pace = ns_per_byte * with_headers(SEGMENT) / SEGMENT
        self._first = self._size = min(FIRST_WINDOW, limit)
        self.room = self._size
        """Bytes that the current flight can still take."""
        self._opened = 0
        self._held_back = False

    def fill(self, left_at: int, size: int) -> None:
        """Add bytes, the first of which left at that time, to the flight."""
        flying = self._size - self.room
        if size > flying:  # a flight sent with pauses is timed by its greater part
            self._opened = left_at - int(flying * self._pace) if flying else left_at
        self.room -= size

    def reopen(self) -> int:
        """Follow a full flight with the next, and return when that may leave."""
        self.room = self._size = min(2 * self._size, self._limit)
        self._held_back = True
        return self._opened + self._rtt

    def resume(self, now: int, idle_since: int) -> None:
        """Take in what was acknowledged during a pause, and halve for each timeout that it held."""
        if now < self._opened + self._rtt:
            return
        size = self._size
        flown = size - self.room
        if self._held_back:
            size, self._held_back = min(size + flown, self._limit), False
        elif 2 * flown > size:
            size = min(2 * flown, self._limit)
        if timeouts := (now - idle_since) // (self._rtt + MIN_TIMEOUT_NS):
            size = max(size >> timeouts, self._first)
        self.room = self._size = size
