"""exp, and the functions made of it."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from protocols.arrays.circuits import bits_of_planes
from protocols.arrays.comparison import positive_part
from protocols.arrays.newton import WORKING_FRACTION, full_width, unit_reciprocal
from protocols.arrays.operation import operation
from protocols.arrays.products import finished, rescale, times
from protocols.arrays.shared import Shared

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine

_GUARD_BITS = 3  # so that the least result is a quarter of a unit
_EXPONENT_BITS = 6
_SERIES_FRACTION = 20  # a coefficient, r and r² multiply to 60 bits, with no truncation between
_SERIES = Chebyshev.interpolate(np.exp2, 5).convert(kind=Polynomial).coef
_SUM_FRACTION = 30  # rounding errors add up along a row of softmax


@operation
async def exp(mpc: "Engine", x: Shared) -> Shared:
    """eˣ, within two units or 2**-15 relative, for every x up to 15.

    With another scale, the result must be under 2**40 units.
    """
    return await finished(mpc, await _exp(mpc, full_width(x), mpc.fraction))


@operation
async def softmax(mpc: "Engine", x: Shared, axis: int = -1, *, bits: int | None = None) -> Shared:
    """Softmax of any values, in rows of up to 10⁵, within two units or 2**-14 relative.

    `bits` is as for `less`, for the differences within a row.
    """
    shifted = x - await mpc.max(full_width(x), axis, keepdims=True, bits=bits)
    weights = await mpc.mask(await _exp(mpc, shifted, _SUM_FRACTION, bits))
    share = await mpc.reciprocal(weights.sum(axis, keepdims=True), fraction=WORKING_FRACTION)
    return await finished(mpc, await times(mpc, weights, share, mpc.fraction))


@operation
async def sigmoid(mpc: "Engine", x: Shared) -> Shared:
    """1 / (1 + e⁻ˣ) of any value, within two units or 2**-15 relative.

    With w = exp(−|x|), it is 1/(1 + w) for x ≥ 0 and w/(1 + w) below.
    """
    x = await mpc.mask(full_width(x))
    negative = await mpc.mask(await mpc.sign_bit(x))
    falling = 2 * await mpc.inject(negative, x) - x
    w = await mpc.mask(await _exp(mpc, falling, WORKING_FRACTION))
    doubled = await unit_reciprocal(mpc, _half(1 + w))
    numerator = 1 + await mpc.inject(negative, w - 1)
    return await finished(mpc, await times(mpc, numerator, _half(doubled), mpc.fraction))


def _half(x: Shared) -> Shared:
    return x.replace(fraction=x.fraction + 1)


async def _exp(mpc: "Engine", x: Shared, fraction: int, bits: int | None = None) -> Shared:
    """In eighths of a unit, eˣ = 2**(n + r) for a whole n ≥ 0 and r in (−1, 1).

    A polynomial gives 2**r, which is then shifted left by each bit of n in turn.
    """
    offset = fraction + _GUARD_BITS
    floor = math.ceil((1 - offset) * math.log(2))
    clipped = floor + await positive_part(mpc, x.reshape(-1) - floor, bits and min(bits + 1, 64))
    clipped = await rescale(mpc, clipped, min(x.fraction, _SUM_FRACTION))
    power = clipped * round(2**24 / math.log(2))
    power = power.replace(fraction=power.fraction + 24) + offset
    n = await rescale(mpc, power, 0)
    result = await _exp2(mpc, await rescale(mpc, power - n, _SERIES_FRACTION))
    n_bits = bits_of_planes(await mpc.bit_planes(n.narrow(_EXPONENT_BITS + 1)), x.size)
    for i in range(_EXPONENT_BITS):
        result = result + await mpc.inject(n_bits[i], result) * (2 ** (2**i) - 1)
    result = result.replace(fraction=result.fraction + offset)
    return (await rescale(mpc, result, fraction)).reshape(x.shape)


async def _exp2(mpc: "Engine", r: Shared) -> Shared:
    """2**r on [−1, 1] within 1.3e-5 relative: degree 5, by Horner's rule in r²."""

    def line(degree: int) -> Shared:
        slope = round(_SERIES[degree + 1] * 2**_SERIES_FRACTION)
        return (r * slope).replace(fraction=2 * _SERIES_FRACTION) + _SERIES[degree]

    r = await mpc.mask(r)
    square = await mpc.mask(await times(mpc, r, r))
    inner = await rescale(mpc, line(2) + mpc.product(np.multiply, square, line(4)), r.fraction)
    return await rescale(mpc, line(0) + mpc.product(np.multiply, square, await mpc.mask(inner)), 18)
