"""Searches for exact relations among whole words and their products, modulo a power of two.

A product without its share of zero is q(v) + ax + by, for a quadratic q of the receiver's view,
two words a and b of that view, and the secrets x and y. If the two secrets agree in their low
bits, as fixed-point numbers do, then no pair of bits tells them apart. The relation does.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from actors.audit.suspects import SPARE_RUNS, Evidence, Suspect

MOST_FACTORS = 16
_WINDOWS = 3  # of each kind
_TRIAL_RUNS = 16
_MODULUS = 2**64


def search_products(evidence: Evidence) -> Iterator[Suspect]:
    # n words and the products of two different ones are n(n + 1)/2 terms.
    size = min((math.isqrt(8 * (evidence.runs - SPARE_RUNS) + 1) - 1) // 2, MOST_FACTORS)
    table = evidence.table
    usable = evidence.integers & (table.widths >= 32)  # narrower ones are keys and packed bits
    windows = {
        tuple(window.tolist())
        for within in (table.offsets == 0, table.offsets < 2, True)
        for window in evidence.windows(usable & within, size, _WINDOWS)
    }
    suspects: list[Suspect] = []
    for columns in sorted(windows):
        pairs = [(i, j) for j in columns for i in columns if i < j]
        terms = [*((column,) for column in columns), *pairs]
        evidence.tests += 2 * len(terms)
        for own in (0, 1):
            suspects += constant_sums(evidence, "product", terms, own)
    yield from evidence.telling(suspects)


def constant_sums(
    evidence: Evidence, test: str, terms: Sequence[tuple[int, ...]], own: int
) -> Iterator[Suspect]:
    """Weighted sums of the terms that have one value in group `own`, and not in the other group.

    A term is the product of the words in its columns.
    """
    values = _evaluate(terms, evidence.groups[own][: len(terms) + SPARE_RUNS])
    others = _evaluate(terms, evidence.groups[1 - own][:_TRIAL_RUNS]) - values[0]
    for weights, low in _relations(values - values[0]):
        if (others @ weights & low).any():
            used = np.flatnonzero(weights & low).tolist()
            chosen, constant = [terms[i] for i in used], values[0] @ weights & low
            columns = sorted({column for term in chosen for column in term})
            products = " and their products" * any(len(term) > 1 for term in chosen)
            yield Suspect(
                test,
                f"a weighted sum of {len(columns)} words{products} is {constant:#x} "
                f"modulo 2**{low.bit_length()}",
                columns,
                partial(_holds, chosen, weights[used], low, constant),
            )


def _holds(
    terms: Sequence[tuple[int, ...]], weights: np.ndarray, low: int, constant: int, rows: np.ndarray
) -> np.ndarray:
    return _evaluate(terms, rows) @ weights & low == constant


def _evaluate(terms: Sequence[tuple[int, ...]], rows: np.ndarray) -> np.ndarray:
    first, last = (rows[:, [term[end] for term in terms]] for end in (0, -1))
    return np.multiply(first, last, out=first, where=[len(term) > 1 for term in terms])


def _relations(values: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Weights under which the columns add up to zero in every row, and in which low bits.

    Only odd numbers have inverses, so a column that elimination leaves even is a relation.
    """
    runs, count = values.shape
    # The end of each vector notes the weights of the columns that were added up to make it.
    vectors = np.hstack([values.T, np.eye(count, dtype=np.uint64)])
    for i, vector in enumerate(vectors):
        pivot = (vector[:runs] & 1).argmax()
        if (entry := int(vector[pivot])) & 1:
            factors = vectors[i + 1 :, pivot] * np.uint64(pow(entry, -1, _MODULUS))
            vectors[i + 1 :, : runs + i + 1] -= np.multiply.outer(factors, vector[: runs + i + 1])
        else:
            bits = int(np.bitwise_or.reduce(vector[:runs]))
            yield vector[runs:], ((bits & -bits) - 1) % _MODULUS
