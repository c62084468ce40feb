"""A provider's own work: cutting its edges into blocks and rows, in the clear."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protocols.goram.layout import Grid, time_words


@dataclass(frozen=True)
class Edges:
    """Directed edges between numbered vertices. They may repeat."""

    sources: np.ndarray
    targets: np.ndarray
    times: np.ndarray | None = None
    """int64 rows of (whole units, the rest in 10^-18ths)."""

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def timed(self) -> bool:
        """Whether no edge lacks a time."""
        return self.times is not None or not len(self)


class Piece:
    """One provider's edges on a grid.

    A block holds each of its edges once. Repeats are only in the row's log, where they may take
    any place, so an edge that is repeated n times lengthens the blocks by n / b and not by n.
    """

    def __init__(self, edges: Edges, grid: Grid) -> None:
        self.edges, self.grid = edges, grid
        blocks, offsets = grid.locate_edges(edges.sources, edges.targets)
        keys = np.sort(blocks << 2 * grid.bits | offsets)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        self._blocks, self._offsets = np.divmod(keys, 1 << 2 * grid.bits)
        self._row_sizes = np.bincount(blocks // grid.blocks, minlength=grid.blocks)

    @property
    def length(self) -> int:
        """The least block length that holds every block, and b times which holds every log."""
        starts = np.flatnonzero(np.diff(self._blocks, prepend=-1, append=-1))
        fullest = np.diff(starts).max(initial=0)
        return int(max(fullest, -(-self._row_sizes.max() // self.grid.blocks)))

    def blocks(self, rows: range, length: int) -> np.ndarray:
        """The blocks of these rows, each sorted. Padding has the flag set, and so sorts last."""
        side, ring = self.grid.blocks, self.grid.edge_ring
        bounds = np.searchsorted(self._blocks, np.arange(rows.start * side, rows.stop * side + 1))
        padded = np.full((len(rows) * side, length), 1 << ring.bits - 1, ring.dtype)
        padded[np.arange(length) < np.diff(bounds)[:, None]] = self._offsets[bounds[0] : bounds[-1]]
        return padded

    def logs(self, rows: range, length: int, timed: bool) -> list[np.ndarray]:
        """For these rows: flagged source offsets and, if `timed`, their times. Padding is zero."""
        sizes, start = self._row_sizes[rows.start : rows.stop], self._row_sizes[: rows.start].sum()
        chosen = self._by_row[start : start + sizes.sum()]
        _, offsets = self.grid.locate_sources(self.edges.sources[chosen])
        fields = [(offsets | 1 << self.grid.bits).astype(self.grid.source_ring.dtype)]
        if timed:
            times = np.empty((0, 2)) if self.edges.times is None else self.edges.times
            fields += time_words(times[chosen])
        filled = np.arange(length) < sizes[:, None]
        logs = [np.zeros(filled.shape, field.dtype) for field in fields]
        for log, field in zip(logs, fields, strict=True):
            log[filled] = field
        return logs

    @cached_property
    def _by_row(self) -> np.ndarray:
        rows, _ = self.grid.locate_sources(self.edges.sources)
        # On 16 bits or fewer, numpy's stable sort is a radix sort.
        return np.argsort(rows.astype(np.min_scalar_type(self.grid.blocks)), kind="stable")
