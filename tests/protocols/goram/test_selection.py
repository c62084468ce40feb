from itertools import combinations

import numpy as np
import pytest

from actors.testing import simulate
from protocols import replicated
from protocols.goram.parties import CLIENT, SERVERS
from protocols.goram.selection import receive_selection, send_selection


async def select(indices, size):
    async def party(me):
        mpc = await replicated(me, SERVERS)
        with me.phase("select"):
            if me.name == CLIENT:
                return await send_selection(mpc, np.array(indices), size)
            return await receive_selection(mpc, CLIENT, size)

    outcome = await simulate(dict.fromkeys([*SERVERS, CLIENT], party))
    return [outcome.results[name] for name in SERVERS], outcome.cost.phases["select"]


@pytest.mark.parametrize("size", [1, 2, 127, 128, 129, 256, 257, 5_000])
async def test_two_holders_shares_differ_at_the_index_alone(size):
    indices = [0, size - 1, *np.random.default_rng(size).integers(size, size=20)]
    shares, _ = await select(indices, size)
    for a, b in combinations(range(3), 2):
        assert np.array_equal(shares[a][b] ^ shares[b][a], np.arange(size) == np.c_[indices])


async def test_a_servers_two_shares_are_uniform_and_independent():
    shares, _ = await select([5] * 400, 300)
    for first, second in (held.values() for held in shares):
        for bits in (first, second, first ^ second):
            assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.125  # five standard deviations


async def test_keys_grow_with_the_logarithm_of_the_size():
    _, cost = await select([7], 128 << 10)
    assert (cost.rounds, cost.bytes) == (1, 6 * (32 + 17 * 10))
