"""What the report's timeline draws, thinned out so that its size does not grow with the run."""

from typing import Any

import numpy as np

from actors import Cost, CriticalPath
from actors.analysis.critical import PARTS
from actors.analysis.ledger import Ledger
from actors.chains import lineage
from actors.costs import previous_on_lane
from actors.trace import RECV, RECV_ANY, UNMARKED
from netsim.units import SECOND
from scenarios.reports.traffic import Matrix

MOST_ITEMS = 30_000
"""Of each kind in a report: messages, spells of compute, and stretches of the critical path."""


def timeline(cost: Cost, path: CriticalPath | None, matrix: Matrix, most: int) -> dict[str, Any]:
    """Lists of columns, with times in nanoseconds. Parties are rows, as in the matrix."""
    ledger, end = Ledger(cost.trace), max(round(cost.seconds * SECOND), 1)
    rows = np.array([matrix.position[name] for name in ledger.names])
    times, (sends, receipts) = ledger.column("time"), ledger.messages
    critical = np.zeros(len(sends), np.uint8)
    if path:
        critical[path.messages] = 1
    shown = _evenly(np.flatnonzero(critical), most // 2)
    shown = np.append(shown, _evenly(np.flatnonzero(critical == 0), most - len(shown)))
    shown = shown[np.argsort(times[sends[shown]], kind="stable")]
    sent = sends[shown]
    messages = {
        "from": rows[ledger.party[sent]],
        "to": rows[ledger.peer[sent]],
        "sent": times[sent],
        "arrived": path.arrivals[shown] if path else times[receipts[shown]],
        "bytes": ledger.column("bytes")[sent],
        "critical": critical[shown],
    }
    labels = {}
    for field in ("phase", "source"):
        numbers, names = ledger.renumber(field)
        used, messages[field] = np.unique(numbers[sent], return_inverse=True)
        labels[field] = [names[number][-160:] for number in used]
    return {
        "end": end,
        "rows": matrix.names,
        "total": len(sends),
        "labels": labels,
        "messages": {name: column.tolist() for name, column in messages.items()},
        "compute": _compute(cost, rows, end, most),
        "path": path and _stretches(path, end, most),
        "phases": path and _phases(path, end),
    }


def _evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).astype(int)]


def _compute(cost: Cost, rows: np.ndarray, end: int, most: int) -> list[list[list[float]]]:
    spells: list[list[np.ndarray]] = [[] for _ in range(rows.max() + 1)]
    for row, journal in zip(rows, cost.trace.values(), strict=True):
        events = journal.events
        before = np.append(events["time"], 0)[previous_on_lane(events)]
        waits = np.isin(events["kind"], (RECV, RECV_ANY))  # their compute precedes the wait
        starts = np.where(waits, before, events["time"] - events["cpu"])
        spells[row].append(np.stack([starts, starts + events["cpu"]])[:, events["cpu"] > 0])
    each = ((np.hstack(own), len(own)) for own in spells)
    return [_spans(both[0], both[1], end, most // len(spells), count) for both, count in each]


def _stretches(path: CriticalPath, end: int, most: int) -> list[list[list[float]]]:
    ends = np.cumsum(path.lengths)
    each = (path.part == part for part in range(len(PARTS)))
    return [_spans((ends - path.lengths)[own], ends[own], end, most // 3) for own in each]


def _spans(
    starts: np.ndarray, ends: np.ndarray, end: int, most: int, sharers: int = 1
) -> list[list[float]]:
    """Starts, ends and how full each span is. Too many become equal bins, each partly full."""
    if len(starts) <= most:
        return [starts.tolist(), ends.tolist(), [1 / sharers] * len(starts)]
    edges = np.linspace(0, end, min(most, end) + 1).astype(np.int64)
    covered = _time_since(starts, edges) - _time_since(ends, edges)
    full = np.diff(covered) / np.diff(edges) / sharers
    used = full > 0
    return [edges[:-1][used].tolist(), edges[1:][used].tolist(), full[used].round(4).tolist()]


def _time_since(moments: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each edge, the sum of its distances from the moments before it."""
    moments = np.sort(moments)
    passed = np.searchsorted(moments, edges)
    return passed * edges - np.append(0, np.cumsum(moments))[passed]


def _phases(path: CriticalPath, end: int, most: int = 1000) -> list[tuple[int, int, str]]:
    """The longest spells that the critical path spends in one phase, two levels deep."""
    names, numbers = np.unique([lineage(name)[:2][-1] for name in path.phases], return_inverse=True)
    phase, starts = numbers[path.phase], np.cumsum(path.lengths) - path.lengths
    unmarked = names[phase] == UNMARKED
    if path.lengths[unmarked].sum() < end / 100:  # moments between phases would only split them
        phase, starts = phase[~unmarked], starts[~unmarked]
    firsts = np.flatnonzero(np.diff(phase, prepend=-1))
    edges = np.append(starts[firsts], end)
    longest = np.argsort(-np.diff(edges))[:most]
    return [(int(edges[i]), int(edges[i + 1]), str(names[phase[firsts[i]]])) for i in longest]
