"""Crashes and partitions: when they happen, and what a partition does to a message."""

from collections.abc import Iterable
from typing import TypeAlias

from netsim.specs import FaultTable
from netsim.transport import SILENCE_LIMIT
from netsim.units import NEVER, SECOND

SILENCE_NS = round(SILENCE_LIMIT * SECOND)

Outage: TypeAlias = tuple[int, int]
"""When a link stops, and when it works again. That is NEVER if its ends give up before then."""


class Faults:
    """`crashes` has a time for each host that crashes; `outages` are by direction, in order."""

    def __init__(self, tables: Iterable[FaultTable]) -> None:
        self.crashes: dict[str, int] = {}
        self.outages: dict[tuple[str, str], list[Outage]] = {}
        for table in sorted(tables, key=FaultTable.span):
            start, end = table.span()
            if table.crash is not None:
                self.crashes.setdefault(table.crash, start)
            for direction in table.directions():
                _extend(self.outages.setdefault(direction, []), start, end)

    def __bool__(self) -> bool:
        return bool(self.crashes or self.outages)

    def hosts(self) -> set[str]:
        return {*self.crashes, *(sender for sender, _ in self.outages)}


def _extend(outages: list[Outage], start: int, end: int) -> None:
    """Outages that touch are one silence."""
    if outages and start <= outages[-1][1]:
        start, earlier_end = outages.pop()
        end = max(end, earlier_end)
    outages.append((start, end if end - start < SILENCE_NS else NEVER))


def held_up(outages: Iterable[Outage], sent: int, arrival: int) -> int:
    """When a message arrives if it stands still during outages; NEVER if one does not end."""
    for start, end in outages:
        if sent < end and arrival >= start:
            if end == NEVER:
                return NEVER
            arrival += end - max(start, sent)
    return arrival
