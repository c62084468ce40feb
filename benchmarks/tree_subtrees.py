"""Compression of the traversal matrix by subtrees, kept to be measured against the Euler tour.

The tree is cut into connected subtrees of at most s splits, each with a small matrix of its own.
One more matrix gives the sum along the path to each subtree's root. Their number and size are
padded to what any tree with as many splits could need, so about 4·N^1.5 entries are shared.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from protocols.arrays.shared import Shared
from protocols.kernels.matmul import matmul
from protocols.sharing.trio import Trio
from protocols.tree.maps import (
    CLIENT,
    HELPER,
    Gather,
    Matrix,
    blind,
    deal,
    from_terms,
    hand_over,
)
from protocols.tree.sizes import Sizes


def divide(spans: np.ndarray, size: int) -> list[list[int]]:
    """Subtrees as lists of splits, the root last. All but one hold at least half of `size`."""
    done, growing = [], {}
    for split in np.argsort(spans[2] - spans[0]).tolist():
        first, middle, end = spans[:, split].tolist()
        below = [growing.pop((first, middle), []), growing.pop((middle, end), [])]
        below.sort(key=len)
        while sum(map(len, below)) >= size:
            done.append(below.pop())
        growing[first, end] = [*(each for part in below for each in part), split]
    return done + list(growing.values())


def turns(spans: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """These leaves' rows of the traversal matrix."""
    first, middle, end = (edge <= leaves[:, None] for edge in spans)
    return first.astype(int) - 2 * middle + end


@dataclass
class Subtrees:
    """Leaves stay padded, and the tests for zero that the padding would add are not charged."""

    into_slots: Gather
    within: np.ndarray
    to_roots: Matrix
    place_of_leaf: np.ndarray
    """At the provider, for checking."""

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, spans: np.ndarray | None) -> Self:
        splits, ring, size = sizes.splits, sizes.path_ring, math.isqrt(sizes.splits) + 1
        count = 2 * splits // size + 1
        slots = splits + np.arange(count * size).reshape(count, size)  # rows of zeros, at first
        within = np.zeros((count, size + 1, size), ring.dtype)
        to_roots, place = np.zeros((count, splits), ring.dtype), np.zeros(sizes.leaves, int)
        for number, members in enumerate([] if spans is None else divide(spans, size)):
            first, middle, end = own = spans[:, members]
            leaves = np.concatenate([first[middle - first == 1], middle[end - middle == 1]])
            slots[number, : len(members)] = members
            within[number, : len(leaves), : len(members)] = turns(own, leaves)
            to_roots[number] = turns(spans, first[-1:])[0] * (
                spans[2] - spans[0] > end[-1] - first[-1]
            )
            place[leaves] = number * (size + 1) + np.arange(len(leaves))
        return cls(
            await Gather.share(mpc, CLIENT, slots.ravel(), slots.size, splits + slots.size, ring),
            await deal(mpc, within, within.shape, ring),
            await Matrix.share(mpc, to_roots, to_roots.shape, ring),
            place,
        )

    async def sums(self, mpc: Trio, right: Shared) -> np.ndarray:
        ring, rows, (count, _, size) = right.ring, right.shape[1], self.within.shape
        known = await blind(mpc, right)
        padded = np.concatenate([known, np.zeros((count * size, rows), ring.dtype)])
        term = await self.into_slots.apply(mpc, padded, rows)
        slots = await hand_over(mpc, HELPER, term, (count * size, rows), ring)
        local = np.stack(list(map(matmul, self.within, slots.reshape(count, size, rows))))
        local += self.to_roots.times(mpc, known).parts[0][:, None]
        return await blind(mpc, from_terms(mpc, local.reshape(-1, rows), ring))
