"""The bits of a masked value x = m + λ, which the pair and the third each know a summand of."""

from typing import TYPE_CHECKING

import numpy as np

from protocols.arrays.circuits import all_carries, all_set, carry_out, from_planes, plane_ring
from protocols.arrays.operation import operation
from protocols.arrays.shared import FIRST, OUTSIDER, SECOND, THIRD, Form, Shared, concatenate
from protocols.kernels.bitslice import to_planes
from protocols.kernels.multiplex import pick_adjacent
from protocols.sharing.masking import mask_known

if TYPE_CHECKING:
    from protocols.sharing.trio import Trio


@operation
async def sign_bit(mpc: "Trio", x: Shared, digit_bits: int = 3) -> Shared:
    """The top bits of m and λ, XOR the carry out of their lower bits.

    That carry is λ > ~m. The third deals the answers to λ ≥ j for each digit of λ and every j,
    and the pair pick out those for their own digit, locally. A tree then joins the digits. Digits
    of three bits make it cheapest: about 4.5 bits for each bit of x. Wider ones save rounds.
    """
    x = await mpc.mask(x)
    like, known = _planes(mpc, x)
    tops = [] if known is None else [known[-1:] * (mpc.role != SECOND)]
    sign = like.replace(tops, shape=(1, like.shape[1]), form=Form.TRIO)
    if count := -(-(x.ring.bits - 1) // digit_bits):
        digits: np.ndarray = np.zeros((count * digit_bits, like.shape[1]), np.uint8)
        if known is not None:
            digits[: x.ring.bits - 1] = ~known[:-1] if mpc.in_pair else known[:-1]
        digits = digits.reshape(count, digit_bits, like.shape[1])
        shape = (2**digit_bits - 1, count, like.shape[1])
        table = await mpc.deal(lambda: _thresholds(digits), shape, like.ring)
        always = 0xFF * (mpc.role == FIRST)  # a share of λ ≥ 0
        at_least, greater = mpc.terms(
            lambda: pick_adjacent(table.parts[0], digits, always), (2, *shape[1:]), like.ring
        )
        sign ^= await carry_out(mpc, greater, (at_least ^ greater)[1:])
    return from_planes(sign, x.shape)


@operation
async def zero_bit(mpc: "Trio", x: Shared) -> Shared:
    """x is zero when λ and −m agree in every bit."""
    x = await mpc.mask(x)
    like, known = _planes(mpc, -x if mpc.role == THIRD else x)
    return from_planes(await all_set(mpc, ~await mask_known(mpc, known, like)), x.shape)


@operation
async def bit_planes(mpc: "Trio", x: Shared) -> Shared:
    """An adder on m and λ. The pair know m, so its AND with their shares of λ is local."""
    like, known = _planes(mpc, await mpc.mask(x))
    differ = await mask_known(mpc, known, like)
    both = mpc.terms(lambda: differ.parts[0] & differ.parts[1], like.shape, like.ring)
    carries = await all_carries(mpc, both[:-1], differ[:-1])
    return concatenate([differ[:1], differ[1:] ^ carries])


def _planes(mpc: "Trio", x: Shared) -> tuple[Shared, np.ndarray | None]:
    """A placeholder for the planes of masked x, and those of the summand known here."""
    like = mpc.placeholder((x.ring.bits, -(-x.size // 8)), plane_ring(x.size))
    return like, None if mpc.role == OUTSIDER else to_planes(x.parts[1], x.ring.bits)


def _thresholds(digits: np.ndarray) -> np.ndarray:
    """Planes of digit ≥ j, for j from 1 to the largest digit."""
    count, bits, size = digits.shape
    table = np.empty((2**bits - 1, count, size), np.uint8)
    for place in range(bits):
        filled, bit = 2**place - 1, digits[:, place]
        np.bitwise_and(table[:filled], bit, out=table[filled + 1 : 2 * filled + 1])
        table[:filled] |= bit
        table[filled] = bit
    return table
