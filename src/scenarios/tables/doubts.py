"""Lines that split like rows and may be something else: a header, units, totals or an index.

Where the rest of the table makes that likely, the file is refused. Where it is only possible,
the line is read as a row, and a note says so.
"""

import re

import numpy as np
import polars as pl

from scenarios.tables.layout import all_values, is_value, is_word
from scenarios.tables.values import to_floats

_SAMPLE_ROWS = 200
_RARE = 0.01
_TOTAL = re.compile(r"(grand |sub)?totals?( .*)?:?|sum:?", re.I)
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")

Columns = list[pl.Series]


class Doubt(Exception):
    """Its arguments are the row, from 0, and the problem."""


def question_rows(columns: Columns, has_header: bool) -> list[tuple[int, str]]:
    """Notes, each with its row. Raises `Doubt` where a note is not enough."""
    if not columns or len(columns[0]) < 2:
        return []
    notes = [] if has_header else [(0, _unknown_header(columns)), (0, _index(columns))]
    if len(columns) > 1:
        if has_header:
            _refuse_units(columns)
        notes.append((len(columns[0]) - 1, _totals(columns)))
    return [(row, note) for row, note in notes if note]


def _unknown_header(columns: Columns) -> str | None:
    """Above ids that are words, all that marks a header is that its words are not used again."""
    first = _row(columns, 0)
    if first == list(map(str, range(len(first)))):
        return "was read as a row; delete it if it is pandas' numbers for the columns"
    if not all(map(is_word, first)) or _recurs(columns, first):
        return None
    once = pl.concat(columns).str.strip_chars().is_unique().to_numpy()
    isolated = once.reshape(len(columns), -1).min(axis=0)
    if len(columns) > 1 and isolated[1:].mean() <= _RARE:
        raise Doubt(
            0,
            "this may be a row, or a header with unknown names, as none of its words is used "
            "again; put the columns' usual names in its place if it is a header, or else above it",
        )
    return "was read as a row, since it has no known column name"


def _index(columns: Columns) -> str | None:
    counts = columns[0].head(_SAMPLE_ROWS).to_list()
    if len(columns) > 2 and len(counts) > 2 and counts == list(map(str, range(len(counts)))):
        return "starts a column of 0, 1, 2…, which was read as data; delete it if it is an index"
    return None


def _refuse_units(columns: Columns) -> None:
    first = _row(columns, 0)
    if any(map(is_value, first)):
        return
    odd = [
        cell
        for cell, column in zip(first, columns, strict=True)
        if is_word(cell) and (_BRACKETED.fullmatch(cell) or all_values(_cells(column.slice(1))))
    ]
    if odd and not _recurs(columns, list(filter(is_word, first))):
        raise Doubt(
            0,
            f"{odd[0]!r:.60} is unlike the cells below it; delete the line if it is units or a "
            "second header, or else move it down",
        )


def _totals(columns: Columns) -> str | None:
    """A last row that is so labelled, and adds up a column or differs from it in kind."""
    last = _row(columns, -1)
    label = next(filter(None, last), "")
    above = [column.head(-1) for column in columns]
    if not _TOTAL.fullmatch(label) or _holds(above, [label]):
        return None
    for cell, column in zip(last, above, strict=True):
        cells = _cells(column)
        unlike = is_word(cell) if all_values(cells) else is_value(cell) > any(map(is_value, cells))
        if unlike or (len(column) > 1 and is_value(cell) and _adds_up(column, cell)):
            raise Doubt(len(column), "this looks like a row of totals; delete it, or move it up")
    return f"was read as a row; delete it if {label!r} stands for totals"


def _adds_up(column: pl.Series, total: str) -> bool:
    cells = pl.concat([pl.Series([total]), column]).str.replace(",", ".", literal=True)
    numbers = to_floats(cells).to_numpy()
    return bool(numbers[0]) and bool(np.isclose(numbers[0], np.nansum(numbers[1:])))


def _row(columns: Columns, row: int) -> list[str]:
    return [(column[row] or "").strip() for column in columns]


def _cells(column: pl.Series) -> list[str]:
    return column.head(_SAMPLE_ROWS).fill_null("").str.strip_chars().to_list()


def _recurs(columns: Columns, words: list[str]) -> bool:
    return _holds([column.slice(1) for column in columns], words)


def _holds(columns: Columns, words: list[str]) -> bool:
    return pl.concat(columns).str.strip_chars().is_in(words).any()
