"""The plaintext engine: the same fixed-point arithmetic with nothing hidden, as a test oracle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from actors import BadInput, Party
from protocols.arrays.circuits import to_planes
from protocols.arrays.engine import DEFAULT_FRACTION, Engine
from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import FIRST, Form, Linear, Shape, Shared
from protocols.kernels.permutations import check_order, invert, random_order


class Overflow(OverflowError):
    """A value left its ring. On a secret engine the result would be wrong, and none could tell."""


class Clear(Shared):
    """An array whose one part is its value."""

    __slots__ = ()

    def public(self, value: Any) -> Shared:
        constant = super().public(value)
        return constant.replace(constant.parts[1:])

    def verify(self, operation: str, exact: Linear, *operands: Shared) -> Shared:
        """Repeat the operation in floating point: a wrap is off by a multiple of the modulus."""
        if not self.ring.boolean:
            estimate = exact(*(_integers(x).astype(float) for x in operands))
            if np.any(np.abs(estimate - _integers(self)) > 2.0 ** (self.ring.bits - 1)):
                raise Overflow(f"overflow in {operation}: a result is over {self.ring.bits} bits")
        return self


class Plaintext(Engine):
    """One party stands for all: it passes every owner's input, and gets every revealed value."""

    def on(self, lane: Party) -> "Plaintext":
        return Plaintext(lane, self.fraction)

    @contextmanager
    def scope(self, operation: str) -> Iterator[None]:
        try:
            yield
        except Overflow as error:
            error.args = (f"{operation}: {error}",)
            raise

    def placeholder(self, shape: Shape, ring: Ring, fraction: int = 0) -> Shared:
        return _clear(ring.zeros(shape), ring, fraction)

    async def share(
        self, owner: str, words: np.ndarray | None, shape: Shape, ring: Ring, masked: bool = False
    ) -> Shared:
        if words is None:
            raise BadInput(f"the plaintext engine needs every input, and lacks that of {owner!r}")
        return _clear(words, ring)

    async def open(self, x: Shared, to: Sequence[str] | None = None) -> np.ndarray:
        return x.ring.reduce(x.parts[0])

    @property
    def audience(self) -> Sequence[str]:
        return [self.me.name]

    async def mask_all(self, *arrays: Shared) -> list[Shared]:
        return list(arrays)

    finish = mask_all

    async def settle(self, x: Shared) -> Shared:
        return x

    def product(self, bilinear: Linear, x: Shared, y: Shared) -> Shared:
        return x.map(bilinear, y, fraction=x.fraction + y.fraction).verify(
            "a product", bilinear, x, y
        )

    async def shift_right(self, x: Shared, places: int, ring: Ring) -> Shared:
        """Rounds to the nearest, which is one of the two results that a secret engine can give."""
        values, limit = _integers(x), 2 ** (x.ring.bits - 2)
        if np.any((values <= -limit) | (values > limit)):
            raise Overflow(f"overflow in truncation: a value is over {x.ring.bits - 2} bits")
        rounded = values + (1 << places >> 1) >> places
        return _clear(rounded, Ring()).narrow(ring.bits)

    async def sign_bit(self, x: Shared) -> Shared:
        return _clear(_integers(x) < 0, BIT)

    async def zero_bit(self, x: Shared) -> Shared:
        return _clear(_integers(x) == 0, BIT)

    async def bit_planes(self, x: Shared) -> Shared:
        return to_planes(_clear(x.parts[0], Ring(x.ring.bits, boolean=True)))

    async def lift(self, x: Shared, ring: Ring) -> Shared:
        return _clear(await self.open(x), ring)

    async def inject(self, bit: Shared, x: Shared) -> Shared:
        return _clear(np.where(await self.open(bit), x.parts[0], 0), x.ring, x.fraction)

    def random_permutation(self, size: int) -> np.ndarray:
        return random_order(self.me.random(), size)

    async def input_permutation(self, owner: str, order: Any, size: int) -> np.ndarray:
        return check_order(order, size)

    async def rearrange(
        self, permutation: np.ndarray, arrays: Sequence[Shared], inverse: bool = False
    ) -> list[Shared]:
        order = invert(permutation) if inverse else permutation
        return [x[order] for x in arrays]


async def plaintext(me: Party, *, fraction: int = DEFAULT_FRACTION) -> Plaintext:
    """An engine that hides nothing and sends nothing, and raises `Overflow` where others wrap."""
    return Plaintext(me, fraction)


def _clear(values: Any, ring: Ring, fraction: int = 0) -> Clear:
    words = np.asarray(values).astype(ring.dtype, copy=False)
    return Clear([words], words.shape, ring, fraction, Form.MASKED, FIRST)


def _integers(x: Shared) -> np.ndarray:
    return x.ring.signed(x.parts[0])
