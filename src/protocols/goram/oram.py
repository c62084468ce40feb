"""Fetching from a square-root ORAM: a read opens one position of a secretly shuffled array.

The n items are shuffled with ⌈√n⌉ dummies. The stash is the items read since then. If the item
wanted is among them, the next dummy is read in its place; so each opened position is uniform
among those not yet opened, whatever is asked. A full stash calls for a new shuffle.
"""

import math

import numpy as np

from protocols.arrays.products import times_bit
from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import Shared, concatenate
from protocols.goram.fetch import Columns, Fetcher
from protocols.goram.items import WORD
from protocols.goram.pir import Pir
from protocols.goram.selection import Selection
from protocols.sharing.trio import Trio


class Oram(Fetcher):
    copies = 4

    def __init__(self, mpc: Trio, columns: Columns) -> None:
        super().__init__(mpc, columns)
        self.capacity = math.isqrt(self.size - 1) + 1
        self.stash: list[int] = []
        """The positions opened since the last shuffle. Items never change, so none is copied."""
        self._ring = Ring((self.size + self.capacity - 1).bit_length(), boolean=True)
        self._columns = {
            name: concatenate([column, mpc.placeholder((self.capacity, column.shape[1]), WORD)])
            for name, column in columns.items()
        }

    async def prepare(self) -> None:
        """Shuffle the items, and share the map from each index to its position."""
        mpc, count = self.mpc, self.size + self.capacity
        self.stash, self._shuffled = [], {}
        order = mpc.random_permutation(count)
        places = mpc.placeholder((), self._ring).public(np.arange(count))
        places = await mpc.permute(order, places, inverse=True)
        shuffled = await mpc.mask_all(*await mpc.rearrange(order, list(self._columns.values())))
        self._shuffled = dict(zip(self._columns, shuffled, strict=True))
        self._dummies = places[self.size :]
        index_map = places[: self.size, None].map(lambda part: part.astype(np.uint64), ring=WORD)
        self._map = Pir(mpc, {"places": index_map})

    async def fetch(self, selection: Selection, *names: str) -> list[Shared]:
        reads = [
            await self._read({other: share[i, None] for other, share in selection.items()}, names)
            for i in range(len(next(iter(selection.values()))))
        ]
        return [concatenate(column) for column in zip(*reads, strict=True)]

    async def divert(self, place: Shared) -> tuple[Shared, Shared]:
        """The position to open, and a bit for each item of the stash: whether it is at `place`."""
        if not self.stash:
            return place, self.mpc.placeholder((0,), BIT)
        place = await self.mpc.mask(place)
        hits = await self.mpc.equal(place, np.array(self.stash))
        detour = place ^ self._dummies[len(self.stash)]
        return place ^ await times_bit(self.mpc, hits.sum(keepdims=True), detour), hits

    async def _read(self, selection: Selection, names: tuple[str, ...]) -> list[Shared]:
        mpc = self.mpc
        if len(self.stash) == self.capacity:
            with mpc.me.phase("reshuffle"):
                await self.prepare()
        (place,) = await self._map.fetch(selection, "places")
        place, hits = await self.divert(place[0].narrow(self._ring.bits))
        self.stash.append(np.asarray(await mpc.open(place, mpc.names)).item())
        # The item just read is the one wanted, or else a dummy of zeros: it always counts.
        weights = concatenate([hits, [1]])
        weights = weights.map(lambda part: np.negative(part & 1, dtype=np.uint64), ring=WORD)
        return [mpc.product(_weigh, weights, self._shuffled[name][self.stash]) for name in names]


def _weigh(weights: np.ndarray, items: np.ndarray) -> np.ndarray:
    return np.bitwise_xor.reduce(weights[:, None] & items, axis=0, keepdims=True)
