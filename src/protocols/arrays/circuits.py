"""Boolean circuits on bit planes.

Planes are a boolean-shared array in which row i holds bit i of every element, eight to a byte,
the least significant row first. Each level of a circuit is one round for all elements.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import Shape, Shared, concatenate
from protocols.kernels import bitslice

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine


def plane_ring(count: int) -> Ring:
    """Fewer than eight elements do not fill a byte, and do not pay for one."""
    return Ring(min(count, 8) or 1, boolean=True)


def to_planes(x: Shared) -> Shared:
    """The planes of boolean-shared words."""
    bits = x.ring.bits
    shape, ring = (bits, -(-x.size // 8)), plane_ring(x.size)
    return x.map(lambda part: bitslice.to_planes(part, bits), shape=shape, ring=ring)


def from_planes(planes: Shared, shape: Shape) -> Shared:
    """Words of as many bits as there are planes."""
    count, ring = math.prod(shape), Ring(len(planes), boolean=True)
    return planes.map(
        lambda part: bitslice.from_planes(part, count, ring.dtype).reshape(shape),
        shape=shape,
        ring=ring,
    )


def bits_of_planes(planes: Shared, count: int) -> Shared:
    """Each plane as a row of `count` separate bits."""
    return planes.map(
        lambda part: np.unpackbits(part, axis=-1, count=count, bitorder="little"),
        shape=(len(planes), count),
        ring=BIT,
    )


async def all_set(mpc: "Engine", planes: Shared) -> Shared:
    """The AND of the planes, as one plane, in ⌈log₂⌉ rounds."""
    while (half := len(planes) // 2) > 0:
        paired = await mpc.mask(planes[: 2 * half])
        both = mpc.product(np.bitwise_and, paired[:half], paired[half:])
        planes = concatenate([both, planes[2 * half :]])
    return planes


async def carry_out(mpc: "Engine", generate: Shared, propagate: Shared) -> Shared:
    """The carry out of a row of digits, as one plane. The lowest digit has no `propagate`.

    Neighbours merge as g = g_high ^ (p_high & g_low) and p = p_high & p_low. As g_high is in no
    AND, it is never masked: a merge costs three masked bits, not four.
    """
    while (pairs := len(generate) // 2) > 0:
        lows, p = await mpc.mask_all(generate[: 2 * pairs : 2], propagate[: 2 * pairs - 1])
        merged = generate[1::2] ^ mpc.product(np.bitwise_and, p[::2], lows)
        through = mpc.product(np.bitwise_and, p[2::2], p[1::2])
        if len(generate) % 2:
            merged = concatenate([merged, generate[-1:]])
            through = concatenate([through, propagate[-1:]])
        generate, propagate = merged, through
    return generate


async def all_carries(mpc: "Engine", generate: Shared, propagate: Shared) -> Shared:
    """The carry out of every position, masked."""
    generate, propagate = await mpc.mask_all(generate, propagate)
    for span, rows, sources in _prefix_levels(len(generate)):
        passes = propagate[rows]
        carried = mpc.product(np.bitwise_and, passes, generate[sources])
        # Rows in the first block now reach back to position 0, and need no propagate again.
        through = mpc.product(np.bitwise_and, passes[span:], propagate[sources[span:]])
        carried, through = await mpc.mask_all(carried, through)
        generate = _with_rows(generate, rows, generate[rows] ^ carried)
        propagate = _with_rows(propagate, rows[span:], through)
    return generate


async def running_and(mpc: "Engine", planes: Shared) -> Shared:
    """Row i becomes the AND of rows 0 to i, masked."""
    planes = await mpc.mask(planes)
    for _, rows, sources in _prefix_levels(len(planes)):
        both = await mpc.mask(mpc.product(np.bitwise_and, planes[rows], planes[sources]))
        planes = _with_rows(planes, rows, both)
    return planes


def _prefix_levels(count: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Sklansky's network: each upper half-block takes in the last row of the half below it."""
    for level in range(max(count - 1, 0).bit_length()):
        span = 1 << level
        rows = np.flatnonzero(np.arange(count) & span)
        yield span, rows, rows // span * span - 1


def _with_rows(x: Shared, rows: np.ndarray, values: Shared) -> Shared:
    def put(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        updated = old.copy()
        updated[rows] = new
        return updated

    return x.map(put, values, shape=x.shape)
