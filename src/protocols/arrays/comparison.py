"""Comparisons, and the choices that they make.

`bits` promises that the encoded difference of the values compared fits a signed integer of that
width. The cost is in proportion to it.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from actors import BadInput
from protocols.arrays.circuits import all_set, carry_out, from_planes, to_planes
from protocols.arrays.operation import operation
from protocols.arrays.products import arithmetic, as_shared, finished, rescale, times, times_bit
from protocols.arrays.rings import BIT, Ring
from protocols.arrays.shared import Shape, Shared, align, concatenate, stack

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine


@operation
async def less(
    mpc: "Engine", x: Any, y: Any, *, bits: int | None = None, boolean: bool = False
) -> Shared:
    """x < y, as the integer 0 or 1; or with `boolean` as a bit, which `select` takes more cheaply.

    Boolean-shared words compare as unsigned, and always give a bit.
    """
    x, y = align([x, y])
    return await _answer(mpc, await less_bit(mpc, x, y, bits), x.ring, boolean)


@operation
async def equal(
    mpc: "Engine", x: Any, y: Any, *, bits: int | None = None, boolean: bool = False
) -> Shared:
    """x == y, in the same terms as `less`."""
    x, y = align([x, y])
    difference = _minus(x, y).narrow(bits)
    if x.ring.boolean:
        bit = from_planes(await all_set(mpc, ~to_planes(difference)), difference.shape)
    else:
        bit = await mpc.zero_bit(difference)
    return await _answer(mpc, bit, x.ring, boolean)


@operation
async def select(mpc: "Engine", condition: Any, x: Any, y: Any) -> Shared:
    """x where the condition is 1, and y where it is 0. Any of the three may be public."""
    condition = as_shared(mpc, condition)
    if not (isinstance(x, Shared) or isinstance(y, Shared)):
        ring = Ring() if condition.ring.boolean else condition.ring
        whole = all(np.asarray(z).dtype.kind != "f" for z in (x, y))
        x = mpc.placeholder((), ring, 0 if whole else mpc.fraction).public(x)
    x, y = align([x, y])
    if condition.ring == BIT:
        change = await times_bit(mpc, condition, _minus(x, y))
    else:
        change = await times(mpc, await rescale(mpc, arithmetic(condition), 0), _minus(x, y))
    return await finished(mpc, y ^ change if y.ring.boolean else y + change)


@operation
async def relu(mpc: "Engine", x: Shared, *, bits: int | None = None) -> Shared:
    """max(x, 0)."""
    return await finished(mpc, await positive_part(mpc, arithmetic(x), bits))


@operation
async def largest(
    mpc: "Engine",
    x: Shared,
    axis: int | Shape | None = None,
    *,
    keepdims: bool = False,
    bits: int | None = None,
) -> Shared:
    """The maximum along some axes, or of all elements."""
    best = (await _tournament(mpc, _entrants(x, axis)[:, None], bits))[0]
    if keepdims:
        axes = tuple(range(x.ndim)) if axis is None else axis
        best = best.map(lambda part: np.expand_dims(part, axes))
    return await finished(mpc, best)


@operation
async def argmax(
    mpc: "Engine", x: Shared, axis: int | None = None, *, bits: int | None = None
) -> Shared:
    """The integer position of the maximum; of equal ones, the first."""
    values = _entrants(x, axis).replace(fraction=0)
    positions = values.public(np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1)))
    entrants = stack([values, positions.broadcast_to(values.shape)], axis=1)
    return await finished(mpc, (await _tournament(mpc, entrants, bits))[1])


async def less_bit(mpc: "Engine", x: Shared, y: Shared, bits: int | None = None) -> Shared:
    """The bit x < y, unfinished."""
    if not x.ring.boolean:
        return await mpc.sign_bit((x - y).narrow(bits))
    # x < y exactly when ~x + y carries out.
    shape = np.broadcast_shapes(x.shape, y.shape)
    left, right = (
        to_planes(z.broadcast_to(shape))
        for z in await mpc.mask_all(~x.narrow(bits), y.narrow(bits))
    )
    generate = mpc.product(np.bitwise_and, left, right)
    return from_planes(await carry_out(mpc, generate, (left ^ right)[1:]), shape)


async def positive_part(mpc: "Engine", x: Shared, bits: int | None = None) -> Shared:
    """`relu`, unfinished. One masking serves both the sign and the product."""
    x = await mpc.mask(x)
    return await mpc.inject(~await mpc.sign_bit(x.narrow(bits)), x)


def _minus(x: Shared, y: Shared) -> Shared:
    return x ^ y if x.ring.boolean else x - y


async def _answer(mpc: "Engine", bit: Shared, ring: Ring, boolean: bool) -> Shared:
    """Integers stay as two terms: most are summed or revealed, and a product masks them itself."""
    return await (finished(mpc, bit) if boolean or ring.boolean else mpc.lift(bit, ring))


def _entrants(x: Shared, axis: int | Shape | None) -> Shared:
    """x with the axes to reduce first, as one."""
    every = range(arithmetic(x).ndim)
    axes = normalize_axis_tuple(every if axis is None else axis, x.ndim)
    x = x.transpose([*axes, *(other for other in every if other not in axes)])
    x = x.reshape(math.prod(x.shape[: len(axes)]), *x.shape[len(axes) :])
    if not len(x):
        raise BadInput("an empty axis has no maximum")
    return x


async def _tournament(mpc: "Engine", entrants: Shared, bits: int | None) -> Shared:
    """The entrant with the greatest field 0, with its other fields. Axes: entrant, field, rest."""
    while (pairs := len(entrants) // 2) > 0:
        earlier, later = entrants[: 2 * pairs : 2], entrants[1::2]
        lead = await mpc.mask(earlier - later)
        beaten = await mpc.sign_bit(lead[:, :1].narrow(bits))
        entrants = concatenate([earlier - await mpc.inject(beaten, lead), entrants[2 * pairs :]])
    return entrants[0]
