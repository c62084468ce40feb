"""Shuffling, sorting and merging. Traffic depends on shapes and widths alone."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from actors import BadInput
from protocols.arrays.comparison import less_bit
from protocols.arrays.operation import operation
from protocols.arrays.products import as_shared, times_bit
from protocols.arrays.rings import Ring
from protocols.arrays.shared import Shape, Shared, concatenate, stack
from protocols.kernels.permutations import invert

if TYPE_CHECKING:
    from protocols.arrays.engine import Engine


@operation
async def permute(mpc: "Engine", permutation: Any, *values: Any, inverse: bool = False) -> Any:
    """Reorder rows by a permutation from `input_permutation` or `random_permutation`.

    Returns the array, or a tuple if there are several. A permutation may be used many times.
    """
    arrays = [as_shared(mpc, x) for x in values]
    if not arrays or any(x.shape[:1] != (len(permutation),) for x in arrays):
        raise BadInput(f"each array must have the permutation's {len(permutation)} rows")
    return await _results(mpc, await mpc.rearrange(permutation, arrays, inverse))


async def shuffle(mpc: "Engine", x: Any, *others: Any) -> Any:
    """Put the rows of the arrays in one uniform order that no party knows."""
    return await mpc.permute(mpc.random_permutation(len(x)), x, *others)


@operation
async def sort(mpc: "Engine", keys: Shared, *payloads: Any, bits: int | None = None) -> Any:
    """Sort stably along the keys' last axis. Payloads, whose shapes begin with theirs, follow.

    Encoded keys must fit `bits`: signed if they are arithmetic, and unsigned if boolean.

    It is a radix sort on two bits at a time. Each pass computes every element's next position in
    secret, shuffles, and opens the shuffled positions, which are a uniform permutation whatever
    the keys. Only the elements' first positions are carried along; the arrays move once.
    """
    columns = [as_shared(mpc, x) for x in (keys, *payloads)]
    keys = columns[0]
    flat = [_flatten(x, keys.shape, (keys.size,)) for x in columns]
    if not keys.size:
        return await _results(mpc, columns)
    digits = flat[0].narrow(bits)
    if not digits.ring.boolean:
        digits = await mpc.to_boolean(digits) ^ np.uint64(1 << digits.ring.bits - 1)
    ring = Ring(keys.size.bit_length() + 2)
    carried = [mpc.placeholder((), ring).public(np.arange(keys.size)), digits]
    while len(carried) > 1:
        origins, digits = carried
        targets = await _next_positions(mpc, digits, keys.shape[-1], ring)
        rest = [_bit_field(digits, 2, digits.ring.bits - 2)] if digits.ring.bits > 2 else []
        order = mpc.random_permutation(keys.size)
        targets, *carried = await mpc.rearrange(order, [targets, origins, *rest])
        opened = await mpc.open(targets)
        sources = None if opened is None else invert(opened)
        carried = [await _take(mpc, x, sources) for x in carried]
    order = mpc.random_permutation(keys.size)
    sources = await mpc.open(*await mpc.rearrange(order, carried))  # type: ignore[arg-type]
    moved = await mpc.rearrange(order, [await _take(mpc, x, sources) for x in flat], inverse=True)
    return await _results(mpc, [y.reshape(x.shape) for x, y in zip(columns, moved, strict=True)])


@operation
async def merge(
    mpc: "Engine",
    first: Shared | Sequence[Shared],
    second: Shared | Sequence[Shared],
    *,
    bits: int | None = None,
) -> Any:
    """Merge two arrays that are sorted along their last axis, or two (keys, *payloads).

    `bits` is as for `less`. Equal keys come out in no particular order.

    It is Batcher's bitonic merge. With the first half reversed the keys fall and then rise, as
    they still would if padded with +∞ to a power of two; exchanges with padding are left out.
    """
    left, right = (
        [as_shared(mpc, x) for x in (side if isinstance(side, tuple | list) else [side])]
        for side in (first, second)
    )
    shapes = left[0].shape, right[0].shape
    if len(left) != len(right) or shapes[0][:-1] != shapes[1][:-1]:
        raise BadInput("arrays to merge may differ only in the length of the keys' last axis")
    rows, length = math.prod(shapes[0][:-1]), shapes[0][-1] + shapes[1][-1]
    columns = []
    for halves in zip(left, right, strict=True):
        x, y = (_flatten(z, s, (rows, s[-1])) for z, s in zip(halves, shapes, strict=True))
        columns.append(concatenate([x[:, ::-1], y], axis=1))
    for level in reversed(range(max(length - 1, 0).bit_length())):
        upper = np.flatnonzero(np.arange(length) & 1 << level)
        columns = await _exchange(mpc, columns, upper - (1 << level), upper, bits)
    return await _results(mpc, [x.reshape(*shapes[0][:-1], *x.shape[1:]) for x in columns])


async def _next_positions(mpc: "Engine", digits: Shared, length: int, ring: Ring) -> Shared:
    """Where each element goes in a stable sort of its row by the two lowest bits.

    Lay the flags for digit 0, 1, 2 and 3 of a row end to end: an element's position is the
    number of flags before its own.
    """
    pair = await mpc.mask(_bit_field(digits, 0, 2))
    low, high = _bit_field(pair, 0, 1), _bit_field(pair, 1, 1)
    bits = stack([low, high, await mpc.mask(mpc.product(np.bitwise_and, low, high))])
    low, high, both = (await mpc.mask(await mpc.lift(bits, ring))).reshape(3, -1, length)
    flags = stack([1 - low - high + both, low - both, high - both, both], axis=1)
    counts = flags.cumsum().reshape(flags.shape)
    own = mpc.product(lambda x, y: np.einsum("rdi,rdi->ri", x, y), flags, counts)
    return own.reshape(-1) - 1


async def _exchange(
    mpc: "Engine", columns: list[Shared], lower: np.ndarray, upper: np.ndarray, bits: int | None
) -> list[Shared]:
    """Swap the elements at `lower` and `upper` wherever their keys are out of order."""
    keys = columns[0]
    gaps = [x[:, upper].map(x.ring.subtract, x[:, lower]) for x in columns]
    gaps[0].verify("merge", np.subtract, keys[:, upper], keys[:, lower])
    if keys.ring.boolean:
        least, *gaps = await mpc.mask_all(keys[:, lower], *gaps)
        swap = await less_bit(mpc, least ^ gaps[0], least, bits)
    else:
        gaps = await mpc.mask_all(*gaps)
        swap = await mpc.sign_bit(gaps[0].narrow(bits))
    swap = await mpc.mask(swap)
    steps = [await times_bit(mpc, swap.reshape(swap.shape + (1,) * (x.ndim - 2)), x) for x in gaps]

    def apply(x: Shared, step: Shared) -> Shared:
        def linear(part: np.ndarray, change: np.ndarray) -> np.ndarray:
            result = part.copy()
            result[:, lower] = x.ring.add(part[:, lower], change)
            result[:, upper] = x.ring.subtract(part[:, upper], change)
            return result

        return x.map(linear, step, shape=x.shape)

    return [apply(x, step) for x, step in zip(columns, steps, strict=True)]


def _bit_field(x: Shared, start: int, count: int) -> Shared:
    """`count` bits of boolean-shared words, from bit `start` up."""
    ring = Ring(count, boolean=True)
    return x.map(lambda p: (x.ring.reduce(p) >> start).astype(ring.dtype), ring=ring, shape=x.shape)


def _flatten(x: Shared, key_shape: Shape, leading: Shape) -> Shared:
    if not key_shape or x.shape[: len(key_shape)] != key_shape:
        raise BadInput(f"an array of shape {x.shape} cannot be sorted by keys of {key_shape}")
    return x.reshape(*leading, *x.shape[len(key_shape) :])


async def _take(mpc: "Engine", x: Shared, sources: np.ndarray | None) -> Shared:
    """`x[sources]`, for a permutation that was opened to the pair alone."""
    return (await mpc.settle(x)).map(lambda part: part.take(sources, axis=0), shape=x.shape)


async def _results(mpc: "Engine", arrays: Sequence[Shared]) -> Any:
    done = await mpc.finish(*arrays)
    return done[0] if len(done) == 1 else tuple(done)
