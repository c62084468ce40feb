"""A coalition's views over many runs, as a matrix: a row for each run, a column for each word."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from actors.audit.recording import Place, View

MAX_WORDS = 256
"""Of a longer array, the first half of these come from its start, and the rest are spread out."""


class Span(NamedTuple):
    """The columns of one array."""

    place: Place
    leaf: int
    start: int
    stop: int


class Table:
    """The columns are fixed by the first views. A word that a run lacks counts as zero."""

    def __init__(self, views: Sequence[View]) -> None:
        lengths: dict[tuple[Place, int], int] = {}
        dtypes = {}
        for view in views:
            for place, arrays in view.items():
                for leaf, array in enumerate(arrays):
                    if len(array) > lengths.get((place, leaf), 0):
                        lengths[place, leaf], dtypes[place, leaf] = len(array), array.dtype
        sizes = [min(length, MAX_WORDS) for length in lengths.values()]
        stops = np.cumsum(sizes, dtype=int).tolist()
        self.spans = [
            Span(*key, stop - size, stop)
            for key, size, stop in zip(lengths, sizes, stops, strict=True)
        ]
        self._spans = {(span.place, span.leaf): span for span in self.spans}
        self._span_of = np.repeat(np.arange(len(sizes)), sizes)
        self.widths = np.repeat([8 * dtype.itemsize for dtype in dtypes.values()], sizes).astype(
            int
        )
        self.is_float = np.repeat([dtype.kind == "f" for dtype in dtypes.values()], sizes) > 0
        self.is_shape = np.repeat([place.kind == "shape" for place, _ in lengths], sizes) > 0

    def rows(self, views: Sequence[View]) -> np.ndarray:
        """Each word's bits, as uint64."""
        rows = np.zeros((len(views), len(self.widths)), np.uint64)
        for row, view in zip(rows, views, strict=True):
            for place, arrays in view.items():
                for leaf, array in enumerate(arrays):
                    if span := self._spans.get((place, leaf)):
                        words = _sample(array)[: span.stop - span.start]
                        row[span.start : span.start + len(words)] = words.view(f"u{words.itemsize}")
        return rows

    def places(self, columns: Iterable[int]) -> list[Place]:
        """The values that these columns are in; messages first."""
        places = dict.fromkeys(self.spans[self._span_of[column]].place for column in columns)
        return sorted(places, key=lambda place: place.kind not in ("message", "shape"))


def _sample(array: np.ndarray) -> np.ndarray:
    if len(array) <= MAX_WORDS:
        return array
    half = MAX_WORDS // 2
    return np.concatenate([array[:half], array[np.linspace(half, len(array) - 1, half, dtype=int)]])
