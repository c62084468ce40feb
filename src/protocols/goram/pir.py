"""Fetching by private information retrieval: no message between servers, for a scan of memory.

The array is the XOR of three summands. The two holders of a summand each add up the items that
their share of the selection vector picks, and the two sums differ by the item wanted.
"""

import numpy as np

from protocols.arrays.shared import Form, Shared
from protocols.goram.fetch import Columns, Fetcher
from protocols.goram.items import WORD
from protocols.goram.selection import Selection
from protocols.kernels import kernel
from protocols.sharing.trio import Trio


class Pir(Fetcher):
    copies = 1

    def __init__(self, mpc: Trio, columns: Columns) -> None:
        super().__init__(mpc, columns)
        self._summands = {name: mpc.components(column) for name, column in columns.items()}

    async def fetch(self, selection: Selection, *names: str) -> list[Shared]:
        """Three terms. Alone each tells of the index; `mask` adds the share of zero."""
        return [self._scan(selection, self._summands[name]) for name in names]

    def _scan(self, selection: Selection, summands: dict[int, np.ndarray]) -> Shared:
        other, summand = next(iter(summands.items()))
        term = np.zeros((len(selection[other]), summand.shape[1]), np.uint64)
        for other, summand in summands.items():
            for total, vector in zip(term, selection[other], strict=True):
                _add_items(total, summand, np.flatnonzero(vector))
        return Shared([term], term.shape, WORD, 0, Form.TRIO, self.mpc.role)


@kernel
def _add_items(total: np.ndarray, items: np.ndarray, chosen: np.ndarray) -> None:
    for index in chosen:
        item = items[index]
        for word in range(len(total)):
            total[word] ^= item[word]
