"""Searches for linear relations among many words, by elimination over GF(2).

A relation modulo any power of two holds among the low bits as well. So low bits find which words
are related, and a few signs then extend the relation to the whole words.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from actors.audit.suspects import Evidence, Suspect

SPARE_RUNS = 64
"""Runs beyond a window's columns: the chance of a relation by luck is about 2**-64."""

WINDOWS = 8  # of each kind
_MOST_SIGNS = 6


def search_relations(evidence: Evidence) -> Iterator[Suspect]:
    relations: dict[tuple[tuple[int, ...], int], np.ndarray] = {}
    for columns, bit in _windows(evidence):
        bits = [
            (rows[:, columns] >> np.uint64(bit) & 1).astype(np.uint8) for rows in evidence.groups
        ]
        evidence.tests += 2 * len(columns)
        for rows, group in zip(evidence.groups, bits, strict=True):
            for members in _null_space(group ^ group[0]):
                relations[tuple(columns[members].tolist()), bit] = rows
    suspects = [
        suspect
        for (columns, bit), rows in relations.items()
        for suspect in _questions(evidence, list(columns), bit, rows)
    ]
    yield from evidence.telling(suspects)


def _windows(evidence: Evidence) -> Iterator[tuple[np.ndarray, int]]:
    """Columns and a bit: the same element of neighbouring arrays, and runs of adjacent words."""
    table, rng, size = evidence.table, evidence.rng, evidence.runs - SPARE_RUNS
    usable = evidence.varies & ~table.is_shape
    starts, stops = (
        np.array([getattr(s, end) for s in table.spans], int) for end in ("start", "stop")
    )

    def elements(offset: int) -> np.ndarray:
        columns = (starts + offset)[starts + offset < stops]
        return columns[usable[columns]]

    def slide(columns: np.ndarray, count: int) -> Iterator[np.ndarray]:
        firsts = np.arange(0, max(len(columns) - size // 2, 1), size // 2)
        for first in rng.permutation(firsts)[:count]:
            yield columns[first : first + size]

    if size < 2 or not usable.any():
        return
    for columns in (elements(0), np.flatnonzero(usable)):
        yield from ((window, 0) for window in slide(columns, WINDOWS))
    # Boolean shares are related in every bit, and bit planes hold eight elements in each word.
    for offset, bit in rng.integers(0, (4, 8), (WINDOWS, 2)).tolist():
        yield from ((window, bit) for window in slide(elements(offset), 1))


def _null_space(bits: np.ndarray) -> Iterator[np.ndarray]:
    """A basis of the sets of two or more columns whose XOR is zero in every row."""
    count = bits.shape[1]
    pivots: dict[int, int] = {}
    for i, column in enumerate(np.packbits(bits.T, axis=1)):
        # The low bits of the vector note which columns were added up to make it.
        vector = int.from_bytes(column.tobytes()) << count | 1 << i
        while (pivot := pivots.get(length := vector.bit_length())) is not None:
            vector ^= pivot
        if length > count:
            pivots[length] = vector
        elif vector != 1 << i:
            yield np.flatnonzero([vector >> j & 1 for j in range(i + 1)])


def _questions(
    evidence: Evidence, columns: list[int], bit: int, rows: np.ndarray
) -> Iterator[Suspect]:
    """The relation itself, and any sum of its whole words that is constant in `rows`."""
    yield Suspect(
        "linear",
        f"bit {bit} of the XOR of {len(columns)} words is set",
        columns,
        lambda r: np.bitwise_xor.reduce(r[:, columns], axis=1) >> np.uint64(bit) & 1 == 1,
    )
    if bit or len(columns) > _MOST_SIGNS:
        return
    low = np.uint64(2 ** int(evidence.table.widths[columns].min()) - 1)

    def total(r: np.ndarray, signs: Sequence[int]) -> np.ndarray:
        words = r[:, columns]
        if not signs:
            return np.bitwise_xor.reduce(words, axis=1) & low
        return words @ np.array([1, *signs]).astype(np.uint64) & low

    for signs in [(), *product((1, -1), repeat=len(columns) - 1)]:
        if np.ptp(totals := total(rows, signs)) == 0:
            yield Suspect(
                "linear",
                f"the {'sum' if signs else 'XOR'} of {len(columns)} words is {totals[0]:#x}",
                columns,
                lambda r, signs=signs, constant=totals[0]: total(r, signs) == constant,  # type: ignore[misc]
            )
