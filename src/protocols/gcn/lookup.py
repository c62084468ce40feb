"""Rows of a secret table at secret positions, fetched through the third server.

For each look-up, each of the pair rotates its own term of the table by a fresh amount r that only
it knows. It splits the result in two: a mask that its partner draws too, and the rest, which goes
to the third server. Those two are told id + r mod N, which to them is uniform, and take that row
of their halves. So every server sees only uniform words and uniform positions.

A rotation that served two look-ups would show the difference of their ids, and one that served
both terms would let the third add them up. Neither rotations nor masks come from a stream that
the third holds.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from actors import Stream
from protocols.arrays.shared import FIRST, SECOND, THIRD, Shared, concatenate
from protocols.sharing.trio import Trio

_BATCH_WORDS = 2**21


async def share_ids(
    mpc: Trio, owner: str, ids: np.ndarray | None, shape: tuple[int, ...], modulus: int
) -> np.ndarray:
    """At each of the pair, its term of the owner's ids modulo `modulus`; elsewhere zeros."""
    me = mpc.me
    if ids is not None:
        key = me.random().key()
        rest = (ids - Stream(key).integers(modulus, shape)) % modulus
        await me.send(mpc.names[FIRST], key)
        await me.send(mpc.names[SECOND], _compact(rest, modulus))
    elif mpc.role == FIRST:
        return Stream(await me.recv(owner)).integers(modulus, shape)
    elif mpc.role == SECOND:
        return (await me.recv(owner)).astype(np.int64)
    return np.zeros(shape, np.int64)


async def look_up(mpc: Trio, table: Shared, ids: np.ndarray) -> Shared:
    """`table[ids]`, for ids from `share_ids`. Each costs two copies of the table, and one row."""
    table, flat = await mpc.settle(table), ids.reshape(-1)
    count = max(_BATCH_WORDS // table.size, 1)
    batches = [await _fetch(mpc, table, flat[i : i + count]) for i in range(0, len(flat), count)]
    return concatenate(batches).reshape(*ids.shape, table.shape[1])


def rotations(mpc: Trio, rows: int, count: int) -> np.ndarray:
    return mpc.me.random().integers(rows, count)


async def _fetch(mpc: Trio, table: Shared, ids: np.ndarray) -> Shared:
    """Three rounds. The third reshares its sum, so the rows end as two terms."""
    like = mpc.placeholder((len(ids), table.shape[1]), table.ring)
    if mpc.role == THIRD:
        await _assist(mpc, like)
        return table.replace(shape=like.shape)
    own = await _rotate(mpc, table, ids)
    (dealt,) = [mpc.draw(THIRD, like)] if mpc.role == FIRST else await mpc.receive(THIRD, [like])
    return table.replace([own + dealt], shape=like.shape)


async def _rotate(mpc: Trio, table: Shared, ids: np.ndarray) -> np.ndarray:
    """At one of the pair: give out its own term, and take the rows of its partner's masks."""
    me, partner, third = mpc.me, mpc.names[mpc.partner], mpc.names[THIRD]
    rows, copies = len(table), mpc.placeholder((len(ids), *table.shape), table.ring)
    masks = {role: mpc.draw(mpc.partner, copies) for role in (FIRST, SECOND)}
    shifts = rotations(mpc, rows, len(ids))
    await me.send(partner, _compact((ids + shifts) % rows, rows))
    rotated = sliding_window_view(np.tile(table.parts[0], (2, 1)), table.shape)[rows - shifts, 0]
    rotated -= masks[mpc.role]
    positions = (await me.recv(partner) + ids) % rows
    await me.send(third, [table.ring.reduce(rotated), _compact(positions, rows)])
    return masks[mpc.partner][np.arange(len(ids)), positions]


async def _assist(mpc: Trio, like: Shared) -> None:
    """At the third: each copy's positions come from the server that did not rotate it."""
    first, in_second = await mpc.me.recv(mpc.names[FIRST])
    second, in_first = await mpc.me.recv(mpc.names[SECOND])
    each = np.arange(len(like))
    total = first[each, in_first] + second[each, in_second]
    await mpc.send(SECOND, [total - mpc.draw(FIRST, like)], [like])


def _compact(ids: np.ndarray, modulus: int) -> np.ndarray:
    return ids.astype(np.min_scalar_type(modulus - 1))
