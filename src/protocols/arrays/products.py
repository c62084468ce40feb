"""Products, and changes of scale, width and sharing."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from actors import BadInput
from protocols.arrays.circuits import from_planes
from protocols.arrays.encoding import encode, is_whole
from protocols.arrays.operation import operation
from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import Linear, Shared
from protocols.kernels.matmul import matmul as ring_matmul

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine


@operation
async def multiply(mpc: "Engine", x: Any, y: Any, *, fraction: int | None = None) -> Shared:
    """x × y, of which one may be public; for boolean shares, their AND.

    The result has the finer of the two scales, or `fraction`. Before it is truncated to that it
    has the fractional bits of both, so by default its magnitude must be under 2**26.
    """
    if not isinstance(x, Shared) or (isinstance(y, Shared) and y.ring == BIT):
        x, y = y, x
    if isinstance(x, Shared) and x.ring == BIT:
        if isinstance(y, Shared):
            return await finished(mpc, await times_bit(mpc, x, y))
        if np.asarray(y).dtype != bool:
            x = await mpc.lift(x, Ring())
    return await finished(mpc, await times(mpc, x, y, fraction))


@operation
async def matmul(mpc: "Engine", x: Any, y: Any, *, fraction: int | None = None) -> Shared:
    """x @ y, with the scale and range of `multiply`. Each sum is truncated once."""
    if any(isinstance(z, Shared) and z.ring.boolean for z in (x, y)):
        raise BadInput("matmul needs arithmetic shares; see mpc.to_arithmetic")
    return await finished(mpc, await times(mpc, x, y, fraction, ring_matmul))


@operation
async def truncate(
    mpc: "Engine", x: Shared, fraction: int | None = None, *, bits: int | None = None
) -> Shared:
    """x with `fraction` fractional bits (the engine's by default), in a ring of `bits`.

    The result is less than one unit off, exact if it can be, and unbiased. The ring may be wider
    than that of x. As an integer, |x| must be under a quarter of its ring.
    """
    fraction = mpc.fraction if fraction is None else fraction
    _check_room(fraction, Ring(bits or arithmetic(x).ring.bits), "the result")
    return await finished(mpc, await rescale(mpc, x, fraction, bits))


@operation
async def to_boolean(mpc: "Engine", x: Shared) -> Shared:
    """The two's complement word of each encoded element, shared by XOR."""
    return from_planes(await mpc.bit_planes(arithmetic(x)), x.shape)


@operation
async def to_arithmetic(mpc: "Engine", x: Shared, *, fraction: int = 0, bits: int = 64) -> Shared:
    """Boolean-shared bits or words as numbers modulo 2**bits, read with that `fraction`."""
    if not x.ring.boolean:
        raise BadInput("to_arithmetic needs boolean shares")
    return await finished(mpc, (await mpc.lift(x, Ring(bits))).replace(fraction=fraction))


async def finished(mpc: "Engine", x: Shared) -> Shared:
    return (await mpc.finish(x))[0]


def arithmetic(x: Shared) -> Shared:
    if not isinstance(x, Shared) or x.ring.boolean:
        raise BadInput("this operation needs a secret array of numbers; see mpc.to_arithmetic")
    return x


def as_shared(mpc: "Engine", value: Any) -> Shared:
    """A secret array as it is, and public numbers as one: fixed point if they are floats."""
    if isinstance(value, Shared):
        return value
    is_float = np.asarray(value).dtype.kind == "f"
    return mpc.placeholder((), Ring(), mpc.fraction * is_float).public(value)


async def rescale(mpc: "Engine", x: Shared, fraction: int, bits: int | None = None) -> Shared:
    """`truncate`, unfinished."""
    ring, places = Ring(bits) if bits else x.ring, x.fraction - fraction
    if places > 0 or ring.bits > x.ring.bits:
        if places > arithmetic(x).ring.bits - 2:
            raise BadInput(f"cannot drop {places} fractional bits of {x.ring} shares")
        shifted = await mpc.shift_right(x, max(places, 0), ring)
        x = shifted.replace(fraction=min(fraction, x.fraction))
    return x.narrow(ring.bits).refine(fraction)


async def times(
    mpc: "Engine", x: Any, y: Any, fraction: int | None = None, bilinear: Linear | None = None
) -> Shared:
    """`multiply`, or any other bilinear function, unfinished."""
    secrets = [z for z in (x, y) if isinstance(z, Shared)]
    if not secrets:
        raise BadInput("at least one operand must be a secret array")
    if secrets[0].ring != secrets[-1].ring:
        raise BadInput(f"cannot multiply {x!r} and {y!r}: they need one ring")
    bilinear = bilinear or secrets[0].ring.multiply
    if len(secrets) == 2:
        _check_room(x.fraction + y.fraction, x.ring, "a product")
        exact = mpc.product(bilinear, *await mpc.mask_all(x, y))
        natural = max(x.fraction, y.fraction)
    else:
        exact = await _times_public(mpc, x, y, bilinear)
        natural = secrets[0].fraction or (mpc.fraction if exact.fraction else 0)
    return await rescale(mpc, exact, natural if fraction is None else fraction)


async def times_bit(mpc: "Engine", bit: Shared, x: Shared) -> Shared:
    """x where the boolean-shared bit is set, and else zero; unfinished."""
    if not x.ring.boolean:
        return await mpc.inject(bit, x)
    bit, x = await mpc.mask_all(bit, x)
    # Spreading a bit over a word is linear over XOR.
    ones = bit.map(lambda part: np.negative(part & 1, dtype=x.ring.dtype), ring=x.ring)
    return mpc.product(np.bitwise_and, ones, x)


async def _times_public(mpc: "Engine", x: Any, y: Any, bilinear: Linear) -> Shared:
    """The product with a public factor, before it is truncated.

    A small factor is scaled up by 2**k, to keep its precision. So that this takes nothing from the
    range, the secret is split as high × 2**k + low, and only the product with low is scaled back.
    """
    secret, factor = (x, y) if isinstance(x, Shared) else (y, x)
    fraction = k = 0
    if not is_whole(factor):
        fraction, spare = mpc.fraction, secret.ring.bits - 2 - 2 * mpc.fraction
        _check_room(secret.fraction + fraction, secret.ring, "a product")
        k = max(min(-math.frexp(np.abs(factor).max())[1], spare), 0)
    words = encode(factor, Ring(64, secret.ring.boolean), fraction + k)

    def linear(part: np.ndarray) -> np.ndarray:
        public = words.astype(part.dtype)
        return bilinear(part, public) if secret is x else bilinear(public, part)

    def scaled(z: Shared) -> Shared:
        return z.map(linear, fraction=z.fraction + fraction + k).verify("product", linear, z)

    if not k:
        return scaled(secret)
    high = await rescale(mpc, secret, secret.fraction - k)
    return scaled(high) + await rescale(mpc, scaled(secret - high), secret.fraction + fraction)


def _check_room(fraction: int, ring: Ring, what: str) -> None:
    if fraction > max(ring.bits - 2, 0):
        raise BadInput(
            f"{what} would have {fraction} fractional bits, too many for {ring} shares; "
            "change the scale or widen the ring, with mpc.truncate(x, fraction, bits=64)"
        )
