"""Permutations as index arrays: `x[order]` is x permuted."""

from typing import Any

import numpy as np

from actors import BadInput, Stream
from protocols.kernels import kernel


def random_order(stream: Stream, size: int) -> np.ndarray:
    """Uniform, but for a statistical distance under size² / 2⁶⁴."""
    return _fisher_yates(stream.words(size))


def check_order(order: Any, size: int) -> np.ndarray:
    order = np.asarray(order)
    if order.dtype.kind not in "iu" or not np.array_equal(np.sort(order, None), np.arange(size)):
        raise BadInput(f"the order is not a permutation of the whole numbers below {size}")
    return order.astype(np.intp).reshape(size)


def invert(order: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(order), np.intp)
    inverse[order] = np.arange(len(order))
    return inverse


@kernel
def _fisher_yates(words: np.ndarray) -> np.ndarray:
    order = np.zeros(len(words), np.intp)
    for i in range(len(words)):
        j = words[i] % np.uint64(i + 1)
        order[i] = order[j]
        order[j] = i
    return order
