"""Boolean-shared bits in arithmetic.

A masked bit is b ^ a, where the pair know b and the third knows a. As numbers that is
b + (1 − 2b)a, which is linear in a; so the third only has to deal a in the arithmetic ring.
"""

from typing import TYPE_CHECKING

import numpy as np

from protocols.arrays.operation import operation
from protocols.arrays.rings import Ring
from protocols.arrays.shared import FIRST, Form, Shared, broadcast

if TYPE_CHECKING:
    from protocols.sharing.trio import Trio


@operation
async def lift(mpc: "Trio", x: Shared, ring: Ring) -> Shared:
    """Bit by bit, with no round beyond masking x. Bit i is shifted, so it needs i bits fewer."""
    x = await mpc.mask(x)
    total = await _lift_bit(mpc, x, 0, ring)
    for place in range(1, min(x.ring.bits, ring.bits)):
        for term in (await _lift_bit(mpc, x, place, Ring(ring.bits - place))).parts:
            np.add(total.parts[0], term.astype(ring.dtype) << place, out=total.parts[0])
    return total


@operation
async def inject(mpc: "Trio", bit: Shared, x: Shared) -> Shared:
    """(b ^ a)x is ax or x − ax, by b; and ax = am + aλ, for which the third deals a and aλ."""
    bit, x = await mpc.mask_all(bit, x)
    shape = broadcast(bit.shape, x.shape)
    a = await mpc.deal(lambda: _known_bit(bit, 0), bit.shape, x.ring)
    a_mask = await mpc.deal(lambda: np.multiply(_known_bit(bit, 0), x.parts[1]), shape, x.ring)

    def term() -> np.ndarray:
        ax = a_mask.parts[0]
        np.add(ax, np.multiply(a.parts[0], x.parts[1]), out=ax)
        (own,), b = x.held_as(Form.PAIR), _known_bit(bit, 0)
        return np.add(_negate_where(b, ax), np.multiply(b, own), out=ax)

    return mpc.terms(term, shape, x.ring).replace(fraction=x.fraction)


async def _lift_bit(mpc: "Trio", x: Shared, place: int, ring: Ring) -> Shared:
    dealt = await mpc.deal(lambda: _known_bit(x, place), x.shape, ring)
    for term in dealt.parts:
        b = _known_bit(x, place)
        _negate_where(b, term)
        if mpc.role == FIRST:
            np.add(term, b, out=term)
    return dealt


def _negate_where(b: np.ndarray, term: np.ndarray) -> np.ndarray:
    """In place, and with no branch to mispredict."""
    return np.multiply(term, 1 - 2 * b.view(np.int8), out=term, dtype=term.dtype, casting="unsafe")


def _known_bit(x: Shared, place: int) -> np.ndarray:
    """b at the pair, and a at the third."""
    return np.asarray(x.parts[1] >> place & 1, np.uint8)
