"""Bytes and rounds by the calls that sent them, like a profiler's tree."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from actors.chains import lineage, rounds_by
from actors.costs import Cost
from actors.trace import SEND

UNKNOWN = "(no function)"


@dataclass
class Traffic:
    """Of a function and all that it calls. `rounds` is the most of its messages on one chain."""

    bytes: int = 0
    messages: int = 0
    rounds: int = 0


class Sources(NamedTuple):
    paths: dict[str, Traffic]
    """By call path, such as "train/forward/matmul": parents first, then the most bytes."""
    operations: dict[str, Traffic]
    """By public function, wherever it is called from, with the most bytes first."""


def cost_by_source(cost: Cost) -> Sources:
    totals: dict[tuple[bool, str], Traffic] = defaultdict(Traffic)
    for journal in cost.trace.values():
        sends = journal.events[["source", "bytes"]][journal.events["kind"] == SEND]
        counts = np.bincount(sends["source"])
        sizes = np.zeros(len(counts), np.int64)
        np.add.at(sizes, sends["source"], sends["bytes"].astype(np.int64))
        for source in np.flatnonzero(counts):
            for key in _groups(journal.sources[source]):
                totals[key].bytes += int(sizes[source])
                totals[key].messages += int(counts[source])
    rounds = rounds_by(cost.trace, "source", _groups)
    paths: dict[str, Traffic] = {}
    operations: dict[str, Traffic] = {}
    for (is_path, name), traffic in sorted(totals.items(), key=lambda item: -item[1].bytes):
        traffic.rounds = rounds[is_path, name]
        (paths if is_path else operations)[name] = traffic
    rank = {path: position for position, path in enumerate(paths)}
    order = sorted(paths, key=lambda path: [rank[up] for up in lineage(path)])
    return Sources({path: paths[path] for path in order}, operations)


def _groups(source: str) -> list[tuple[bool, str]]:
    """The paths that lead to a source, and the public functions on it, each once."""
    source = source or UNKNOWN
    functions = dict.fromkeys(name for name in source.split("/") if not name.startswith("_"))
    return [(True, path) for path in lineage(source)] + [(False, name) for name in functions]
