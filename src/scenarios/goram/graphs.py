"""Edge lists and the vertex space, from files or from Python."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from actors import BadInput
from protocols.goram.pieces import Edges
from scenarios.tables import Table, read_table

_EDGE_COLUMNS = {
    "source": ["src", "from", "FromNodeId", "source_id", "from_id", "from_node", "sender", "node1"],
    "target": ["dst", "to", "ToNodeId", "target_id", "to_id", "to_node", "receiver", "node2",
               "destination", "dest", "tgt", "recipient"],
    "weight": ["rating", "amount", "value"],
    "time": ["timestamp"],
}  # fmt: skip
_VERTEX_COLUMNS = {"vertex": ["node", "id", "vertex_id", "node_id", "vertices", "nodes"]}


@dataclass(frozen=True)
class EdgeList:
    """One provider's edges, with ids as they are spelled."""

    table: Table
    columns: tuple[int, int]
    """Where the sources and the targets are in the table."""
    sources: pl.Series
    targets: pl.Series
    times: np.ndarray | None

    def ends(self) -> dict[str, pl.Series]:
        """The two columns of ids, by their names in messages."""
        places = (f"{self.table.origin}, {self.table.title(at)}" for at in self.columns)
        return dict(zip(places, (self.sources, self.targets), strict=True))


def read_edges(graph: Any, label: str) -> EdgeList:
    """A path, a networkx graph, or anything else that `read_table` takes."""
    table = read_table(
        _rows_of(graph) if _is_networkx(graph) else graph, _EDGE_COLUMNS, label=label
    )
    if isinstance(graph, dict) and not (table.header and table.find("source") is not None):
        raise BadInput(
            f"{label}: a dict needs the keys source and target; or pass a networkx graph"
        )
    if table.width == 1 and len(table):
        hint = "" if isinstance(graph, Path) else "; one provider's rows go as graph=[rows]"
        raise BadInput(f"{table.origin} has one column, but an edge has two ends{hint}")
    source, target = columns = _end_columns(table)
    timed = table.find("time") is not None and (table.header is not None or table.width == 4)
    times = table.times("time") if timed and len(table) else None
    return EdgeList(table, columns, table.text(source), table.text(target), times)


class VertexSpace:
    """The public ids, numbered in sorted order: the order of anyone's rows leaves no trace."""

    def __init__(self, places: Mapping[str, pl.Series]) -> None:
        self.places = {place: ids.unique() for place, ids in places.items()}
        self.ids = pl.concat(self.places.values()).unique().sort()

    @classmethod
    def read(cls, source: Any) -> "VertexSpace":
        table = read_table(source, _VERTEX_COLUMNS, label="vertices")
        return cls({table.origin: table.text(0 if table.width == 1 else "vertex")})

    def __len__(self) -> int:
        return len(self.ids)

    def numbers(self, ids: pl.Series) -> np.ndarray:
        """An id that is not in the space gets the number after the last."""
        found = ids.cast(self._enum, strict=False).to_physical()
        return found.cast(pl.Int32).fill_null(len(self)).to_numpy()

    def number_edges(self, edges: EdgeList) -> Edges:
        sources, targets = ends = self.numbers(edges.sources), self.numbers(edges.targets)
        for numbers, column in zip(ends, edges.columns, strict=True):
            edges.table.refuse(numbers == len(self), "is not among the --vertices", column)
        return Edges(sources, targets, edges.times)

    def spell(self, numbers: list[int]) -> list[str]:
        """The ids of ascending numbers: in numerical order if all ids are integers."""
        ids = self.ids.gather(numbers).to_list()
        return sorted(ids, key=Decimal) if self.is_numeric else ids

    def digest(self) -> str:
        text = self.ids.str.join("\0").item()
        return f"{len(self):,} ids with SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]}"

    @cached_property
    def is_numeric(self) -> bool:
        return self.ids.str.contains(r"^[+-]?[0-9]+$").all()

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.ids)


def _end_columns(table: Table) -> tuple[int, int]:
    """By name; or, under names that we do not know, the two columns that can be nothing else."""
    if table.header is None:
        return 0, 1
    source, target, *others = map(table.find, _EDGE_COLUMNS)
    rest = [i for i in range(table.width) if i not in others]
    if source is not None and target is not None:
        return source, target
    if len(rest) == 2 and source != rest[1] and target != rest[0]:
        return rest[0], rest[1]
    return table.position("source"), table.position("target")


def _is_networkx(graph: Any) -> bool:
    return hasattr(graph, "is_directed") and hasattr(graph, "edges")


def _rows_of(graph: Any) -> dict[str, list[Any]]:
    """An undirected edge goes both ways. Its attribute "time" is its time."""
    if len(set(map(str, graph))) < len(graph):
        raise BadInput("two nodes of a graph are spelled alike, as 7 and '7' are; relabel one")
    directed = graph if graph.is_directed() else graph.to_directed(as_view=True)
    edges = list(directed.edges(data="time"))
    columns = {name: [edge[i] for edge in edges] for i, name in enumerate(("source", "target"))}
    times = [time for _, _, time in edges]
    return columns | ({"time": times} if any(time is not None for time in times) else {})
