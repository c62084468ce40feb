"""What the query layer needs of an array of rows or blocks."""

from abc import ABC, abstractmethod
from typing import ClassVar

from protocols.arrays.shared import Shared
from protocols.goram.selection import Selection
from protocols.sharing.trio import Trio

Columns = dict[str, Shared]
"""An array of items, as masked (item, word) arrays that can be fetched apart."""


class Fetcher(ABC):
    """An array from which the servers read items without learning which."""

    copies: ClassVar[int]
    """The most memory that it takes, as a multiple of the array's."""

    def __init__(self, mpc: Trio, columns: Columns) -> None:
        self.mpc = mpc
        self.size = len(next(iter(columns.values())))

    async def prepare(self) -> None:  # noqa: B027
        """Work that comes before the first fetch."""

    @abstractmethod
    async def fetch(self, selection: Selection, *names: str) -> list[Shared]:
        """For each column named, the selected items as (vector, word). They are not yet masked."""
