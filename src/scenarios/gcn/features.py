"""The matrix of features, from Matrix Market, NumPy or a table."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.io
from scipy import sparse

from actors import BadInput
from scenarios.files import plain_suffix, read_bytes
from scenarios.tables import read_table

MAX_CELLS = 100_000_000
ID_NAMES = ["id", "node_id", "node_index", "vertex"]

_LARGEST = 1e300  # so that any two have a difference
_NOT_FINITE = "is missing or infinite; fill it in"


def read_features(source: Any, ids: pl.Series) -> np.ndarray:
    """Float64, with a row for each of `ids`."""
    origin = str(source) if isinstance(source, Path) else "features"
    if isinstance(source, Path) and plain_suffix(source) != ".csv":
        source = _read_matrix(source)
    if not (sparse.issparse(source) or isinstance(source, np.ndarray)) or np.ma.isMA(source):
        return _from_table(source, ids)
    if source.dtype.kind not in "biuf" or source.ndim not in (1, 2):
        raise BadInput(f"{origin} is not a matrix of real numbers")
    _check_shape(origin, (*source.shape, 1)[:2], len(ids))
    dense = source.astype(float).toarray() if sparse.issparse(source) else source
    matrix = np.asarray(dense, float).reshape(len(ids), -1)
    for row, column in np.argwhere(~(np.abs(matrix) < _LARGEST))[:1]:
        raise BadInput(f"{origin}: feature {column + 1} of node {ids[int(row)]!r} {_NOT_FINITE}")
    return matrix


def _read_matrix(path: Path) -> Any:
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


def _from_table(source: Any, ids: pl.Series) -> np.ndarray:
    """A first column that is named as the nodes' ids are is no feature: it gives the order."""
    table = read_table(source, {"node": ID_NAMES}, label="features")
    keyed = table.header is not None and table.find("node") == 0
    columns = range(keyed, table.width)
    matrix = table.matrix(columns)
    for row, column in np.argwhere(~(np.abs(matrix) < _LARGEST))[:1]:
        raise table.error(row, f"the feature {_NOT_FINITE}", columns[column])
    if len(matrix) == len(ids) + 1 and np.array_equal(matrix[0], np.arange(table.width)):
        matrix = matrix[1:]  # pandas' numbers for unnamed columns, which only the count can tell
    _check_shape(table.origin, matrix.shape, len(ids))
    if not keyed:
        return matrix
    keys = table.text(0)
    table.refuse(~keys.is_first_distinct(), "is listed twice", 0)
    table.refuse(~keys.is_in(ids.implode()), "is not among the nodes", 0)
    return matrix[ids.replace_strict(keys, range(len(keys))).to_numpy()]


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
