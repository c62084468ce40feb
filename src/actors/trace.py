"""The one record of a run: what each party did, in order. It holds sizes and times, no values."""

import struct
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

SEND, RECV, RECV_ANY, FORK, JOIN, MARK = range(6)
"""Kinds of event. A FORK begins a lane's visit, and its parent's JOIN ends it. A MARK ends a
stretch of compute: at the edge of a phase, before a fork, and at the end of a lane."""

UNMARKED = "other"
"""The phase of whatever is in no other."""

EVENT = np.dtype(
    [
        ("kind", "u1"),
        ("lane", "<u4"),
        ("phase", "<u4"),  # of the event, and of the time since the one before it on its lane
        ("other", "<u4"),  # the peer of a message; the parent at a FORK; the child at a JOIN
        ("depth", "<u4"),  # the longest chain that ends in this message
        ("bytes", "<u4"),
        ("wire_bytes", "<u4"),
        ("time", "<i8"),  # nanoseconds on the party's clock
        ("cpu", "<i8"),  # nanoseconds of compute before the event, and before any wait for it
    ]
)
pack_event = struct.Struct("<BIIIIIIqq").pack


@dataclass(frozen=True)
class Journal:
    """One party's events. Their lanes, phases and peers are positions in these lists."""

    events: np.ndarray
    lanes: list[str]
    phases: list[str]
    peers: list[str]


Trace: TypeAlias = Mapping[str, Journal]


class Numbering(dict[str, int]):
    """Gives each name the next number, the first time that it is looked up."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


class Recorder:
    """A journal that is being written."""

    def __init__(self) -> None:
        self.events = bytearray()
        self.lanes, self.phases, self.peers = Numbering(), Numbering(), Numbering()

    def journal(self) -> Journal:
        events = np.frombuffer(self.events, EVENT).copy()
        return Journal(events, list(self.lanes), list(self.phases), list(self.peers))


def causal_order(trace: Trace) -> Iterator[tuple[str, tuple[int, ...], deque[Any] | None]]:
    """Every event as (party, (kind, lane, phase, other, depth), channel), causes first.

    A message's send and its receipt get the same channel, a queue: the caller appends to it
    at each send, and pops from its left at each receipt. It is None for other events, and for
    a message from a party that the trace does not cover.
    """
    channels: dict[tuple[str, str, str], deque[Any]] = defaultdict(deque)
    cursors = {name: _rows(journal.events) for name, journal in trace.items()}
    blocked: dict[int, tuple[str, tuple[int, ...]]] = {}
    runnable: list[tuple[str, tuple[int, ...] | None]] = [(name, None) for name in trace]
    while runnable:
        name, held = runnable.pop()
        lanes, peers, cursor = trace[name].lanes, trace[name].peers, cursors[name]
        row = held or next(cursor, None)
        while row:
            kind, channel = row[0], None
            if kind == SEND:
                channel = channels[name, peers[row[3]], lanes[row[1]]]
                if waiter := blocked.pop(id(channel), None):
                    runnable.append(waiter)
            elif kind <= RECV_ANY and peers[row[3]] in trace:
                channel = channels[peers[row[3]], name, lanes[row[1]]]
                if not channel:
                    blocked[id(channel)] = name, row
                    break
            yield name, row, channel
            row = next(cursor, None)


def _rows(events: np.ndarray, batch: int = 1 << 14) -> Iterator[Any]:
    links = events[["kind", "lane", "phase", "other", "depth"]]
    for start in range(0, len(links), batch):
        yield from links[start : start + batch].tolist()
