"""Division by a power of two that never wraps."""

from typing import TYPE_CHECKING

import numpy as np

from protocols.arrays.operation import operation
from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import FIRST, SECOND, THIRD, Form, Shape, Shared
from protocols.sharing.openings import rerandomise

if TYPE_CHECKING:
    from protocols.sharing.trio import Trio


@operation
async def shift_right(mpc: "Trio", x: Shared, places: int, ring: Ring) -> Shared:
    """Each of the pair shifts its own term, and together they correct for the wrap.

    In a ring of k bits, u = x + 2**(k−2) − 1 has a clear top bit, so its two terms add up to
    u + 2**k exactly when either has its top bit set. Shifting them apart loses the carry from the
    low bits, which for uniform terms makes the rounding unbiased; the −1 keeps exact results exact.

    That takes one round and two bits, and `places` bits from the third. If `ring` is too narrow
    to hold the wrap, it takes nothing.
    """
    bits, flat = x.ring.bits, x.reshape(-1)
    terms = await mpc.settle(flat)
    if x.form != Form.TRIO:  # else settling has just made the terms uniform
        terms = rerandomise(mpc, terms)
    term = terms.parts[0] if mpc.in_pair else np.empty(0, x.ring.dtype)
    if mpc.role == FIRST:
        term += 2 ** (bits - 2) - 1
    term = x.ring.reduce(term)
    top = term >= 2 ** (bits - 1)
    term >>= places
    term = term.astype(ring.dtype, copy=False)
    if (wrap_bits := ring.bits - (bits - places)) > 0:
        for wraps in (await _either(mpc, top, flat.shape, Ring(wrap_bits))).parts:
            term -= np.left_shift(wraps, bits - places, dtype=ring.dtype)
    if mpc.role == FIRST:
        term -= (2 ** (bits - 2 - places) - 1) % 2**ring.bits
    return mpc.terms(lambda: term.reshape(x.shape), x.shape, ring)


async def _either(mpc: "Trio", mine: np.ndarray, shape: Shape, ring: Ring) -> Shared:
    """Terms of a OR b = a + b − ab, for bits a and b that each of the pair knows one of.

    They open e = a ^ r and f = b ^ s, for bits r and s that each draws with the third. Then
    ab = af + e(b − f) ± rs, with a minus where e ≠ f; and the third deals rs.
    """
    like = mpc.placeholder(shape, BIT)
    if mpc.in_pair:
        own = mine.view(np.uint8)
        sent = own ^ mpc.draw(THIRD, like) & 1
        await mpc.send(mpc.partner, [sent], [like])
    masks = [mpc.draw(role, like) for role in (FIRST, SECOND)] if mpc.role == THIRD else []
    dealt = await mpc.deal(lambda: masks[0] & masks[1] & 1, shape, ring)
    if not mpc.in_pair:
        return dealt
    (other,) = await mpc.receive(mpc.partner, [like])
    term = dealt.parts[0]
    term *= (2 * (sent ^ other) - 1).view(np.int8).astype(ring.dtype)
    # The first adds a − af, and the second b − e(b − f).
    term += own > other if mpc.role == FIRST else own ^ other & (own ^ sent)
    return dealt
