"""Who gives, who gets, who holds what, and on which lane."""

import asyncio
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from actors import LaneConflict, PartyError
from actors.testing import simulate
from netsim import Network
from protocols import Ring
from protocols.sharing.schemes import SCHEMES, start

THREE, EVERYONE = "abc", "abcz"
VALUES = np.array([1.5, -2, 1000])

pytestmark = pytest.mark.parametrize("scheme", SCHEMES)


async def play(scheme, program, names=EVERYONE, **options):
    async def party(me):
        return await program(await start(scheme, me, THREE))

    return await simulate(dict.fromkeys(names, party), **options)


def given(mpc, owner, value=VALUES, **description):
    return mpc.input(owner, value if mpc.me.name == owner else None, np.shape(value), **description)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("owner", EVERYONE)
async def test_anyone_gives_and_anyone_gets(scheme, owner, masked):
    async def program(mpc):
        x = await given(mpc, owner, masked=masked) + await given(mpc, owner)
        square = await mpc.multiply(x, x)
        return [await mpc.reveal(square, to) for to in [*EVERYONE, None]]

    for name, results in (await play(scheme, program)).results.items():
        computes = name in (THREE if scheme == "replicated" else "ab")
        entitled = [*(to == name for to in EVERYONE), computes]
        assert [result is not None for result in results] == entitled
        assert all(np.array_equal(r, 4 * VALUES**2) for r in results if r is not None)


async def test_an_outsider_can_run_all_the_same_code(scheme):
    async def program(mpc):
        x = await given(mpc, "z")
        order = await mpc.input_permutation("z", [2, 0, 1] if mpc.me.name == "z" else None, 3)
        results = [
            await mpc.sigmoid(x),
            await mpc.permute(order, await mpc.sort(await mpc.shuffle(x))),
            await mpc.equal(x, -2),
            await mpc.reciprocal(x),
        ]
        return [await mpc.reveal(result, "z") for result in results]

    expected = [1 / (1 + np.exp(-VALUES)), [1000, -2, 1.5], [0, 1, 0], 1 / VALUES]
    assert_allclose((await play(scheme, program)).results["z"], expected, atol=2e-5)


async def test_a_client_with_a_function_of_its_own(scheme):
    async def program(mpc):
        x = await given(mpc, "z")
        if mpc.me.name == "z":
            return await mpc.output((), fraction=0)
        return await mpc.reveal(await mpc.argmax(x), "z")

    assert (await play(scheme, program)).results["z"] == 2


@pytest.mark.parametrize("owner", EVERYONE)
async def test_no_other_party_holds_an_input_and_outsiders_use_no_zero(scheme, owner):
    secret = np.arange(1, 9)

    async def program(mpc):
        x = await given(mpc, owner, secret, fraction=0, masked=True)
        return x.parts and list(mpc.components(x).values())

    outcome = await play(scheme, program)
    for name in set(THREE) - {owner}:
        one, other = outcome.results[name]
        assert not any(np.any(view == secret) for view in (one, other, one + other))
        assert owner != "z" or (one.all() and other.all())
    assert outcome.cost.phases["other"].bytes == 64 * (1 + (owner == "z"))


@pytest.mark.parametrize("owner", EVERYONE)
async def test_each_party_keeps_two_factors_of_a_permutation(scheme, owner):
    order = np.arange(20)

    async def program(mpc):
        held = order if mpc.me.name == owner else None
        return [(await mpc.input_permutation(owner, held, 20)).factors for _ in range(2)]

    results = (await play(scheme, program)).results
    factors = [{tuple(f) for each in results[name] for f in each.values()} for name in THREE]
    assert [len(held) for held in factors] == [4, 4, 4]
    assert len(set.union(*factors) - {tuple(order)}) == 6


async def test_signs_and_lifts_read_only_the_second_part_of_a_masked_array(scheme):
    def unsplit(x):
        return x.replace([x.ring.zeros(x.shape), x.parts[1]]) if x.parts else x

    async def program(mpc):
        x = unsplit(await given(mpc, "z", [-3, 0, 5], fraction=0, bits=9, masked=True))
        words = unsplit(await given(mpc, "z", [6, 0, 5], boolean=True, bits=3, masked=True))
        results = [await mpc.sign_bit(x), await mpc.zero_bit(x), await mpc.lift(words, Ring())]
        return [await mpc.reveal(result) for result in results]

    assert_array_equal(
        (await play(scheme, program)).results["a"], [[1, 0, 0], [0, 1, 0], [6, 0, 5]]
    )


async def test_the_third_party_receives_only_keys(scheme):
    async def program(mpc):
        x = await given(mpc, "z")
        await mpc.reveal(await mpc.sort(await mpc.softmax(x)), ["a", "z"])

    cost = (await play(scheme, program)).cost
    assert sum(link.bytes for link in cost.links if link.receiver == "c") == 32
    dealt = sum(link.bytes for link in cost.links if link.sender == "c") - 32
    if scheme == "additive":
        assert cost.phases["offline"].bytes == dealt


@pytest.mark.parametrize("seed", range(10))
async def test_lanes_stay_in_step_under_jitter(scheme, seed):
    async def program(mpc):
        x = await given(mpc, "a")

        async def power(lane, count):
            result = x
            for _ in range(count):
                result = await mpc.on(lane).multiply(await mpc.on(lane).relu(result), 0.5)
            return result

        jobs = {count: partial(power, count=count) for count in (1, 2, 3)}
        visits = [await mpc.me.parallel(jobs) for _ in range(2)]
        return await mpc.reveal(sum(result for visit in visits for result in visit.values()))

    network = Network(latency="1ms", jitter="20ms", wire="ideal")
    outcome = await play(scheme, program, THREE, network=network, seed=seed)
    assert_array_equal(outcome.results["a"], 1.75 * np.maximum(VALUES, 0))


async def test_masks_are_fresh_in_a_lane_that_is_entered_again(scheme):
    async def program(mpc):
        x = await mpc.settle(mpc.placeholder((4,), Ring()))
        visits = [
            await mpc.me.parallel(dict.fromkeys("xy", lambda lane: mpc.on(lane).mask(x)))
            for _ in "12"
        ]
        return [masked.parts[1] for visit in visits for masked in visit.values()]

    assert len(np.unique((await play(scheme, program, THREE)).results["a"])) == 16


async def test_two_operations_in_flight_on_one_lane_point_to_parallel(scheme):
    async def program(mpc):
        x = await given(mpc, "a")
        await asyncio.gather(mpc.multiply(x, x), mpc.relu(x))

    with pytest.raises(PartyError, match=r"me\.parallel") as caught:
        await play(scheme, program, THREE)
    assert isinstance(caught.value.__cause__, LaneConflict)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (lambda mpc: mpc.input("a", VALUES, 3), "the others pass None"),
        (lambda mpc: mpc.input("a", None, 3), "passes its value"),
        (lambda mpc: mpc.input("q", None, 3), "unknown party 'q'"),
        (lambda mpc: mpc.input("a", VALUES if mpc.me.name == "a" else None, 4), r"shape \(3,\)"),
    ],
)
async def test_mistakes_in_an_input_are_named(scheme, program, cause):
    with pytest.raises(PartyError, match=cause):
        await play(scheme, program, THREE)
