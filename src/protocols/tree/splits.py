"""The first half of a query: which way each row goes at every split."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from protocols.arrays.rings import BIT
from protocols.arrays.shared import Shared
from protocols.sharing.trio import Trio
from protocols.tree.kernels import running_sum
from protocols.tree.keys import query_keys
from protocols.tree.layout import Layout
from protocols.tree.maps import (
    CLIENT,
    HELPER,
    Gather,
    Matrix,
    blind,
    from_blinded,
    hand_over,
)
from protocols.tree.sizes import Sizes

_DIGIT_BITS = {32: 3, 64: 4}
"""By float width: the narrowest, and so cheapest, digits that join in four rounds."""


@dataclass(frozen=True)
class MappingMatrix:
    """Each split's key, by a matrix with a single 1 in each row. Two rounds."""

    matrix: Matrix

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, column: Any) -> Self:
        shape, ones = (sizes.splits, sizes.columns), None
        if column is not None:
            ones = np.equal.outer(column, np.arange(sizes.columns)).astype(np.uint64)
        return cls(await Matrix.share(mpc, ones, shape, sizes.key_ring))

    async def select(self, mpc: Trio, keys: np.ndarray) -> np.ndarray:
        known = await hand_over(mpc, CLIENT, keys, keys.shape, self.matrix.ring)
        return await blind(mpc, self.matrix.times(mpc, known))


@dataclass(frozen=True)
class MappingNetwork:
    """Each split's key, in linear size and three rounds.

    Splits are sorted by column, so their keys are a running sum that steps only where the column
    changes. One gather brings the columns in use to the front, where neighbours' differences are
    the steps. Another puts each step in its place, and zeros between them.
    """

    used_first: Gather
    spread: Gather
    splits: int

    @classmethod
    async def share(cls, mpc: Trio, sizes: Sizes, column: Any) -> Self:
        columns, splits, ring = sizes.columns, sizes.splits, sizes.key_ring
        order = places = None
        if column is not None:
            used, starts = np.unique(column, return_index=True)
            order = np.concatenate([used, np.setdiff1d(np.arange(columns), used)])
            places = columns + np.arange(splits)
            places[starts] = np.arange(len(used))
        return cls(
            await Gather.share(mpc, CLIENT, order, columns, columns, ring),
            await Gather.share(mpc, HELPER, places, splits, columns + splits, ring),
            splits,
        )

    async def select(self, mpc: Trio, keys: np.ndarray) -> np.ndarray:
        columns, rows = keys.shape
        steps = None
        if (term := await self.used_first.apply(mpc, keys, rows)) is not None:
            steps = np.zeros((self.spread.size, rows), np.uint64)
            steps[:columns] = term
            steps[1:columns] -= term[:-1]
        if (term := await self.spread.apply(mpc, steps, rows)) is not None:
            running_sum(term)
        return await hand_over(mpc, CLIENT, term, (self.splits, rows), self.spread.ring)


@dataclass(frozen=True)
class Splits:
    """Every split is both compared and looked up, so none shows that it is categorical."""

    sizes: Sizes
    starts: dict[int, int]
    """Each categorical feature's first slot. The helper has none."""
    mapping: MappingMatrix | MappingNetwork
    categories: Matrix | None
    """For each split, the slots of all categorical features that go right."""
    threshold: np.ndarray | None
    """At the provider, who takes it off its own term and so never sends it."""

    @classmethod
    async def share(
        cls, mpc: Trio, sizes: Sizes, layout: Layout | None, slots: Mapping[int, int]
    ) -> Self:
        kind = MappingMatrix if sizes.has_mapping_matrix else MappingNetwork
        mapping = await kind.share(mpc, sizes, layout and layout.column)
        starts = dict(zip(slots, accumulate(slots.values(), initial=0), strict=False))
        categories = None
        if sizes.slots:
            shape = sizes.splits, sizes.slots
            goes_right = np.zeros(shape, np.uint8) if layout else BIT.zeros(shape)
            for split, feature, sides in layout.categories_right if layout else ():
                goes_right[split, starts[feature] : starts[feature] + len(sides)] = sides
            categories = await Matrix.share(mpc, goes_right, shape, BIT)
        return cls(sizes, starts, mapping, categories, layout.threshold if layout else None)

    async def go_right(self, mpc: Trio, rows: np.ndarray | None, count: int) -> Shared:
        """A bit for each split and row. Only the client has the rows."""
        sizes, ring = self.sizes, self.sizes.key_ring
        absent = ring.zeros((sizes.columns, count))
        keys = absent if rows is None else query_keys(rows, sizes.float_bits)
        by_category = self.categories and await self._look_up(mpc, self.categories, rows, count)
        known = await self.mapping.select(mpc, keys)
        if self.threshold is not None:
            known -= (self.threshold + 1).view(np.uint64)[:, None]
        right = ~await mpc.sign_bit(from_blinded(mpc, known, ring), _DIGIT_BITS[sizes.float_bits])
        return right if by_category is None else right ^ by_category

    async def _look_up(
        self, mpc: Trio, categories: Matrix, rows: np.ndarray | None, count: int
    ) -> Shared:
        """The client marks the slot of each feature; a split's row of the matrix meets one mark."""
        marks = np.zeros((self.sizes.slots, count), np.uint8)
        if rows is not None:
            for feature, start in self.starts.items():
                marks[start + rows[:, feature].astype(np.intp), np.arange(count)] = 1
        return categories.times(mpc, await hand_over(mpc, CLIENT, marks, marks.shape, BIT))
