"""The matrix of features, from Matrix Market, NumPy or a table."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from actors import BadInput
from scenarios.files import plain_suffix, read_bytes
from scenarios.tables import Table, read_table

MAX_CELLS = 100_000_000
ID_NAMES = ["id", "node_id", "node_index", "vertex"]
LABEL_NAMES = ["label", "class", "y", "target"]

_LARGEST = 1e300  # so that any two have a difference
_NOT_FINITE = "is missing or infinite; fill it in"


def read_features(source: Any, ids: pl.Series, labels: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Float64, with a row for each of `ids`; and notes for the user."""
    origin = str(source) if isinstance(source, Path) else "features"
    if isinstance(source, Path) and plain_suffix(source) != ".csv":
        source = _read_matrix(source)
    if not (sparse.issparse(source) or isinstance(source, np.ndarray)) or np.ma.isMA(source):
        return _from_table(source, ids, labels)
    if source.dtype.kind not in "biuf" or source.ndim not in (1, 2):
        raise BadInput(f"{origin} is not a matrix of real numbers")
    _check_shape(origin, (*source.shape, 1)[:2], len(ids))
    dense = source.astype(float).toarray() if sparse.issparse(source) else source
    matrix = np.asarray(dense, float).reshape(len(ids), -1)
    for row, column in np.argwhere(~(np.abs(matrix) < _LARGEST))[:1]:
        raise BadInput(f"{origin}: feature {column + 1} of node {ids[int(row)]!r} {_NOT_FINITE}")
    return matrix, []


def _read_matrix(path: Path) -> Any:
    import scipy.io

    content = read_bytes(path)
    try:
        if plain_suffix(path) == ".npy":
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
        if max(rows * columns, entries) <= MAX_CELLS:
            return scipy.io.mmread(io.BytesIO(content))
    except (ValueError, OverflowError, MemoryError) as error:
        raise BadInput(f"{path}: {error}") from None
    raise _too_large(str(path), max(rows * columns, entries))


def _from_table(source: Any, ids: pl.Series, labels: pl.Series) -> tuple[np.ndarray, list[str]]:
    """A column of the nodes' ids is no feature: it gives the order. Nor is one of their labels.

    Features may be words, such as "node" and "class", so a name alone does not tell.
    """
    table, notes = read_table(source, {"node": ID_NAMES}, label="features"), []
    order, key = np.arange(len(table)), table.find("node") if table.header else None
    if key and set(table.text(key, optional=True)) != set(ids):
        key = None
    if key is not None:
        keys = table.text(key)
        table.refuse(~keys.is_first_distinct(), "is listed twice", key)
        table.refuse(~keys.is_in(ids.implode()), "is not among the nodes", key)
        order = np.argsort(keys.replace_strict(ids, range(len(ids))).to_numpy())
    columns = [column for column in range(table.width) if column != key]
    for column, name in enumerate(table.header or ()):
        if name.lower() in LABEL_NAMES and _repeats(table, column, order, labels):
            columns.remove(column)
            notes.append(f"{table.origin}: the column {name!r} holds the labels, and is left out.")
    matrix = table.matrix(columns)
    for row, column in np.argwhere(~(np.abs(matrix) < _LARGEST))[:1]:
        raise table.error(row, f"the feature {_NOT_FINITE}", columns[column])
    if len(matrix) == len(ids) + 1 and np.array_equal(matrix[0], np.arange(table.width)):
        return matrix[1:], []  # pandas' numbers for unnamed columns, which only the count can tell
    _check_shape(table.origin, matrix.shape, len(ids))
    return matrix[order], notes + table.notes


def _repeats(table: Table, column: int, order: np.ndarray, labels: pl.Series) -> bool:
    """Whether the column has each label that is known, as text or as a number."""
    if len(order) != len(labels):
        return False
    pair = table.text(column, optional=True).gather(order), labels
    cells, known = (each.filter(labels.is_not_null()).str.strip_suffix(".0") for each in pair)
    return cells.equals(known)


def _check_shape(origin: str, shape: tuple[int, ...], nodes: int) -> None:
    rows, columns = shape
    if rows != nodes:
        raise BadInput(f"{origin} has {rows:,} rows, and there are {nodes:,} nodes")
    if not columns:
        raise BadInput(f"{origin} has no column of features")
    if rows * columns > MAX_CELLS:
        raise _too_large(origin, rows * columns)


def _too_large(origin: str, cells: int) -> BadInput:
    return BadInput(
        f"{origin}: {cells:,} cells, zeros included, are over the limit of {MAX_CELLS:,}; "
        f"training would take about {cells / 1e7:,.0f} GB of memory"
    )
