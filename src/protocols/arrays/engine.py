"""The interface of an engine: a few primitives, and the numerics that are built on them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np

from actors import BadInput, Party
from protocols.arrays import comparison, exponential, newton, products, sorting, transfer
from protocols.arrays.encoding import DEFAULT_FRACTION
from protocols.arrays.rings import Ring
from protocols.arrays.shared import Linear, Shape, Shared

__all__ = ["DEFAULT_FRACTION", "Engine"]

MAX_FRACTION = 24


class Engine(ABC):
    """Secret arrays for one party, on one lane. `docs/arrays.md` gives ranges and costs.

    The operations at the top are what protocols use. The primitives below them leave their
    results in whichever form is cheapest, so a chain of them pays for no form that it skips.

    Of a masked operand, `sign_bit`, `zero_bit` and `lift` read only `parts[1]`: m at the pair, and
    λ at the third. So they also take one whose λ was never split, with anything as `parts[0]`.
    """

    def __init__(self, me: Party, fraction: int) -> None:
        if not 1 <= fraction <= MAX_FRACTION:
            raise BadInput(f"{fraction} fractional bits are not between 1 and {MAX_FRACTION}")
        self.me, self.fraction = me, fraction

    input = transfer.input
    reveal = transfer.reveal
    output = transfer.output

    multiply = products.multiply
    matmul = products.matmul
    truncate = products.truncate
    to_boolean = products.to_boolean
    to_arithmetic = products.to_arithmetic

    less = comparison.less
    equal = comparison.equal
    select = comparison.select
    relu = comparison.relu
    max = comparison.largest
    argmax = comparison.argmax

    reciprocal = newton.reciprocal
    rsqrt = newton.rsqrt
    exp = exponential.exp
    softmax = exponential.softmax
    sigmoid = exponential.sigmoid

    shuffle = sorting.shuffle
    permute = sorting.permute
    sort = sorting.sort
    merge = sorting.merge

    @abstractmethod
    def on(self, lane: Party) -> Self:
        """This engine on a lane of `me.parallel`. Arrays pass freely between lanes."""

    def scope(self, operation: str) -> AbstractContextManager[Any]:
        """Surrounds each outermost operation."""
        return nullcontext()

    @abstractmethod
    def placeholder(self, shape: Shape, ring: Ring, fraction: int = 0) -> Shared:
        """An array of zeros; at a party outside the computation, a stand-in for any array."""

    @abstractmethod
    async def share(
        self, owner: str, words: np.ndarray | None, shape: Shape, ring: Ring, masked: bool = False
    ) -> Shared:
        """The owner's ring elements as a secret array; in masked form, if that is asked for."""

    @abstractmethod
    async def open(self, x: Shared, to: Sequence[str] | None = None) -> np.ndarray | None:
        """The ring elements of x at the parties named, by default the pair; elsewhere None."""

    @property
    @abstractmethod
    def audience(self) -> Sequence[str]:
        """To whom `reveal` goes by default."""

    @abstractmethod
    async def mask_all(self, *arrays: Shared) -> list[Shared]:
        """The arrays in masked form, in one round. Those in it already cost nothing."""

    async def mask(self, x: Shared) -> Shared:
        """x in the form that products need: mask a matrix once to multiply it many times."""
        return (await self.mask_all(x))[0]

    @abstractmethod
    async def settle(self, x: Shared) -> Shared:
        """x as two terms, which the pair may rearrange by what only they know."""

    @abstractmethod
    async def finish(self, *arrays: Shared) -> list[Shared]:
        """The arrays in the form in which this engine's operations leave their results."""

    @abstractmethod
    def product(self, bilinear: Linear, x: Shared, y: Shared) -> Shared:
        """Any bilinear function of two masked arrays, locally. Their fractional bits add up."""

    @abstractmethod
    async def shift_right(self, x: Shared, places: int, ring: Ring) -> Shared:
        """x / 2**places in `ring`, rounded up or down at random without bias.

        As an integer, |x| must be under 2**(bits - 2).
        """

    @abstractmethod
    async def sign_bit(self, x: Shared) -> Shared:
        """The boolean-shared bit x < 0."""

    @abstractmethod
    async def zero_bit(self, x: Shared) -> Shared:
        """The boolean-shared bit x == 0."""

    @abstractmethod
    async def bit_planes(self, x: Shared) -> Shared:
        """The bits of arithmetic x, boolean-shared and masked, as planes (see `circuits`)."""

    @abstractmethod
    async def lift(self, x: Shared, ring: Ring) -> Shared:
        """Boolean-shared unsigned words as integers of an arithmetic ring."""

    @abstractmethod
    async def inject(self, bit: Shared, x: Shared) -> Shared:
        """Arithmetic x where the boolean-shared bit is set, and else zero. They broadcast."""

    @abstractmethod
    def random_permutation(self, size: int) -> Any:
        """A uniform permutation that no party knows, at no cost in traffic."""

    @abstractmethod
    async def input_permutation(self, owner: str, order: Any, size: int) -> Any:
        """A permutation that only its owner knows, under which x becomes `x[order]`."""

    @abstractmethod
    async def rearrange(
        self, permutation: Any, arrays: Sequence[Shared], inverse: bool = False
    ) -> list[Shared]:
        """The arrays with their rows permuted, all in the same rounds."""
