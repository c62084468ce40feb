"""Fixed point in several words, so wide that one scale serves every model.

A scale that was fitted to a model would have to be told to the client, and would bound its scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protocols.arrays.shared import Shared, stack
from protocols.sharing.trio import Trio


@dataclass(frozen=True)
class Limbs:
    """A number under 2**`top` is Σ limb × 2**exponent. Limbs are signed, and the least is first."""

    count: int
    bits: int
    """Of each but the last. The rest of its word is room for sums, and for their differences."""

    @classmethod
    def for_sums(cls, scores: int, terms: int) -> Self:
        """Several scores are chances or logits. A lone one may be a value in any unit."""
        return cls(4 if scores == 1 else 2, 61 - terms.bit_length())

    @property
    def top(self) -> int:
        return 25 * self.count

    @property
    def exponents(self) -> list[int]:
        return [self.top - 60 - self.bits * below for below in reversed(range(self.count))]

    def split(self, values: np.ndarray) -> np.ndarray:
        """Words, along a new last axis."""
        limbs = np.empty((*values.shape, self.count), np.int64)
        for place, exponent in reversed(list(enumerate(self.exponents))):
            limbs[..., place] = whole = np.rint(np.ldexp(values, -exponent))
            values = values - np.ldexp(whole, exponent)
        return limbs.view(np.uint64)

    async def carry(self, mpc: Trio, sums: Shared) -> Shared:
        """The same numbers, in limbs that tell nothing of what was added up. A round for each.

        What is left in a limb is the number's own digit, or that less 2**bits at random.
        """
        limbs = list(sums)
        for place in range(self.count - 1):
            carried = await mpc.shift_right(limbs[place], self.bits, sums.ring)
            limbs[place] -= carried * 2**self.bits
            limbs[place + 1] += carried
        return stack(limbs)

    def join(self, words: np.ndarray) -> np.ndarray:
        """Floats, from limbs along the first axis. They are centred first, so that none cancel."""
        limbs = words.astype(np.int64)
        for place in range(self.count - 1):
            carried = (limbs[place] + 2 ** (self.bits - 1)) >> self.bits
            limbs[place] -= carried << self.bits
            limbs[place + 1] += carried
        return np.sum([np.ldexp(*pair) for pair in zip(limbs, self.exponents, strict=True)], axis=0)
