"""The second half of a query: the leaf that each row reaches in every tree.

Let b be 1 where a row goes right. A split is a wrong turn b times for the leaves to its left, and
1 − b times for those to its right. The leaf reached is the one with no wrong turn on its path.
(With outcomes written as ±1, it is the one whose sum equals the length of its path.)
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from protocols.arrays.shared import Form, Shared
from protocols.sharing.trio import Trio
from protocols.tree.kernels import running_sum
from protocols.tree.layout import Layout
from protocols.tree.maps import (
    CLIENT,
    HELPER,
    PROVIDER,
    Gather,
    Matrix,
    blind,
    from_blinded,
    hand_over,
)
from protocols.tree.sizes import Sizes


@dataclass(frozen=True)
class TraversalMatrix:
    """A row for each leaf: +1 where its path goes left and −1 where right. Two rounds."""

    matrix: Matrix

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, spans: Any) -> Self:
        shape, ring, signs = (sizes.leaves, sizes.splits), sizes.path_ring, None
        if spans is not None:
            steps = np.zeros((sizes.leaves + 1, sizes.splits), ring.dtype)
            steps[spans, np.arange(sizes.splits)] = np.array([[1], [-2], [1]]).astype(ring.dtype)
            running_sum(signs := steps[:-1])
        return cls(await Matrix.share(mpc, signs, shape, ring))

    async def sums(self, mpc: Trio, right: Shared) -> np.ndarray:
        return await blind(mpc, self.matrix.times(mpc, await blind(mpc, right)))


@dataclass(frozen=True)
class EulerTour:
    """The same sums in linear size and four rounds.

    A walk round the trees meets each split three times: going down, crossing from left to right,
    and coming up. It adds b, −2b and b there. One gather puts those steps in the order of the
    walk, and another takes their running sum at each leaf.
    """

    walk: Gather
    at_leaves: Gather
    leaves: int

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, spans: Any) -> Self:
        steps, ring = 3 * sizes.splits, sizes.path_ring
        order = last_before = None
        if spans is not None:
            order = np.argsort(spans, axis=None)
            last_before = np.cumsum(np.bincount(spans.ravel()))[: sizes.leaves] - 1
        return cls(
            await Gather.share(mpc, CLIENT, order, steps, steps, ring),
            await Gather.share(mpc, HELPER, last_before, sizes.leaves, steps, ring),
            sizes.leaves,
        )

    async def sums(self, mpc: Trio, right: Shared) -> np.ndarray:
        ring, rows = right.ring, right.shape[1]
        (own,) = right.held_as(Form.TRIO)
        b = await hand_over(mpc, HELPER, own, right.shape, ring)
        if mpc.role == CLIENT:
            b += own
        steps = None if mpc.role == HELPER else np.concatenate([b, -(b + b), b])
        if (term := await self.walk.apply(mpc, steps, rows)) is not None:
            running_sum(term)
        term = await self.at_leaves.apply(mpc, term, rows)
        return await hand_over(mpc, CLIENT, term, (self.leaves, rows), ring)


@dataclass(frozen=True)
class Paths:
    sizes: Sizes
    traversal: TraversalMatrix | EulerTour
    right_turns: Any
    """At the provider: the wrong turns of each leaf when every b is 0."""

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, layout: Layout | None) -> Self:
        kind = TraversalMatrix if sizes.has_traversal_matrix else EulerTour
        traversal = await kind.share(mpc, sizes, layout and layout.spans)
        return cls(sizes, traversal, layout and layout.right_turns.astype(sizes.path_ring.dtype))

    async def reached(self, mpc: Trio, right: Shared) -> np.ndarray:
        """A blinded bit for each leaf and row, from the bit of each split."""
        ring = self.sizes.path_ring
        numbers = await mpc.lift(from_blinded(mpc, await blind(mpc, right), right.ring), ring)
        wrong_turns = await self.traversal.sums(mpc, numbers)
        if mpc.role == PROVIDER:
            wrong_turns += self.right_turns[:, None]
        return await blind(mpc, await mpc.zero_bit(from_blinded(mpc, wrong_turns, ring)))
