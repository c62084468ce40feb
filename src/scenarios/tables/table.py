"""A table's cells, and typed views of its columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from netsim import BadInput
from scenarios.tables import values
from scenarios.tables.names import Names, fold

Column = str | int
"""A name, or a position from 0."""


@dataclass(repr=False, eq=False)
class Table:
    origin: str
    """The file, or the label of in-memory data."""
    header: list[str] | None
    _columns: list[pl.Series]
    _names: Names
    _lines: pl.Series | None = None
    """Each row's line in the file."""
    notes: list[str] = field(default_factory=list)
    """For the run's notes: how lines were read that might have been meant otherwise."""

    def __len__(self) -> int:
        return len(self._columns[0]) if self._columns else 0

    @property
    def width(self) -> int:
        return len(self._columns)

    def find(self, name: str) -> int | None:
        """A column's position: by the header, or with none by its place among the names."""
        if self.header is None:
            place = self._names.places.get(name, self.width)
            return place if place < self.width else None
        for spelling in self._names.spellings.get(name, [name]):
            alike = self._folded_header.get(fold(spelling), [])
            exact = [i for i in alike if self.header[i] == spelling.strip()]
            # A model may have both "x" and "X": one cannot stand in for the other.
            found = exact or [i for i in alike if self.header[i] not in self._names.places]
            if len(found) > 1:
                both = " and ".join(f"{i + 1} ({self.header[i]!r})" for i in found[:2])
                raise BadInput(f"{self.origin}: columns {both} could both be {name!r}; rename one")
            if found:
                return found[0]
        return None

    def position(self, column: Column) -> int:
        """As `find`, but the column must be there."""
        found = self.find(column) if isinstance(column, str) else column
        if found is not None and found < self.width:
            return found
        wanted = repr(column) if isinstance(column, str) else column + 1
        there = f"it has only {self.width}"
        if self.header:
            there = f"its columns are {', '.join(self.header[:12])}" + ", …" * (self.width > 12)
        raise BadInput(f"{self.origin} has no column {wanted}: {there}")

    def text(self, column: Column, *, optional: bool = False) -> pl.Series:
        """Strings as spelled, less the spaces round them. If `optional`, empty cells are null."""
        cells = self._cells(column)
        if cells.dtype.is_float():
            exact_up_to = 2**24 if cells.dtype == pl.Float32 else 2**53
            rounded = cells.fill_nan(None).abs() >= exact_up_to
            self.refuse(rounded, "has lost digits as a float; pass integers or text", column)
        text = values.to_text(cells)
        if not optional:
            self.refuse(text.is_null(), "is empty", column)
        return text

    def numbers(self, column: Column) -> np.ndarray:
        """Float64, with NaN for a missing value."""
        return self.matrix([column])[:, 0]

    def matrix(self, columns: Sequence[Column] | None = None) -> np.ndarray:
        """Rows by columns (all, unless given), as `numbers`."""
        columns = range(self.width) if columns is None else columns
        matrix = np.empty((len(self), len(columns)))
        cells = [self._cells(column) for column in columns]
        spelled = [i for i, each in enumerate(cells) if each.dtype == pl.String]
        for i, each in enumerate(cells):
            if each.dtype != pl.String:
                matrix[:, i] = each.cast(pl.Float64).to_numpy()
        if spelled and len(self):
            floats = self._floats([columns[i] for i in spelled])
            matrix[:, spelled] = floats.to_numpy().reshape(len(spelled), -1).T
        return matrix

    def times(self, column: Column) -> np.ndarray:
        """Exact times, as int64 rows of (whole units, the rest in 10^-18ths).

        Rows compare in that order. A date is seconds since 1970, in UTC unless it has a zone.
        """
        cells = values.to_text(self._cells(column))
        self.refuse(cells.is_null(), "is empty", column)
        dates = cells.str.contains(values.ISO_DATE)
        times = values.to_times(cells if dates.any() else cells.str.replace(",", ".", literal=True))
        unread = times["whole"].is_null() | times["fraction"].is_null()
        if unread.any() and dates[unread.arg_max() or 0] != dates[0]:
            self.refuse(unread, "is not the same kind of time as the first row's", column)
        self.refuse(unread, values.NOT_A_TIME, column)
        if not dates.any():
            self._check_marks(cells, [column])
        return times.to_numpy()

    def title(self, column: Column) -> str:
        """A column as messages name it."""
        at = self.position(column) if isinstance(column, str) else column
        return f"column {self.header[at]!r}" if self.header else f"column {at + 1}"

    def error(self, row: int, problem: str, column: Column | None = None) -> BadInput:
        """For the caller to raise. Names the file, the line of this row (from 0) and the column."""
        place = f"row {row + 1}" if self._lines is None else f"line {self._lines[int(row)]}"
        if column is not None:
            place += f", {self.title(column)}"
        return BadInput(f"{self.origin}, {place}: {problem}")

    def refuse(self, wrong: Any, problem: str, column: Column) -> None:
        """Raises for the first row at which `wrong` is true. `problem` follows the cell's text."""
        self._refuse(pl.Series(wrong, dtype=pl.Boolean), problem, [column])

    def _refuse(self, wrong: pl.Series, problem: str, columns: Sequence[Column]) -> None:
        """`wrong` runs through the columns, one after another."""
        if wrong.any():
            flags = wrong.fill_null(False).to_numpy().reshape(len(columns), -1).T
            row, at = divmod(int(flags.argmax()), len(columns))
            cell = values.to_text(self._cells(columns[at]).slice(row, 1))[0]
            raise self.error(
                row, f"{repr(cell[:60]) if cell else 'the cell'} {problem}", columns[at]
            )

    def _cells(self, column: Column) -> pl.Series:
        """With no header and no rows, as in an empty file, any column is there and empty."""
        if self.header is None and not len(self):
            return pl.Series(dtype=pl.String)
        return self._columns[self.position(column)]

    def _floats(self, columns: Sequence[Column]) -> pl.Series:
        cells = pl.concat([self._cells(column) for column in columns], rechunk=False)
        floats = values.to_floats(cells)
        if floats.has_nulls():
            floats = values.to_floats(cells.str.replace(",", ".", literal=True))
            self._refuse(floats.is_null(), "is not a number", columns)
        self._check_marks(cells, columns)
        return floats

    def _check_marks(self, cells: pl.Series, columns: Sequence[Column]) -> None:
        """Refuses numbers in which a point or a comma may mark thousands."""
        if not len(self._comma_numbers):
            return
        cells = cells.str.strip_chars()
        commas, points = (cells.str.contains(mark, literal=True) for mark in ",.")
        doubtful = cells.str.contains(values.MAYBE_THOUSANDS)
        fix = "use one decimal mark, and none for thousands"
        if self._comma_numbers.str.contains(values.MAYBE_THOUSANDS).all():
            self._refuse(commas, "may be decimal or thousands; write it with no comma", columns)
        elif commas.any() or doubtful.filter(points).all():
            self._refuse(points, f"has a point beside {self._comma_numbers[0]!r}; {fix}", columns)

    @cached_property
    def _comma_numbers(self) -> pl.Series:
        """Those of any column, since one program wrote them all."""
        spelled = [column for column in self._columns if column.dtype == pl.String]
        cells = pl.concat([pl.Series(dtype=pl.String), *spelled], rechunk=False)
        cells = cells.filter(cells.str.contains(",", literal=True)).str.strip_chars()
        return cells.filter(cells.str.contains(values.DECIMAL_COMMA))

    @cached_property
    def _folded_header(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.header or []):
            positions[fold(name)].append(position)
        return positions
