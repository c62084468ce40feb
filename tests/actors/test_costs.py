"""Bytes, rounds and time, including the mistakes that users of other frameworks have reported."""

import asyncio
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors import Cost, run
from actors.testing import simulate
from netsim import PRESETS, Network

IDEAL = Network(latency="20ms", wire="ideal")


async def volley(me, peer, serves, hits):
    """`hits` messages in all, each sent on receipt of the one before."""
    for hit in range(hits):
        await (me.send(peer, hit) if hit % 2 != serves else me.recv(peer))


def both(program, **arguments):
    return {
        "a": partial(program, peer="b", serves=True, **arguments),
        "b": partial(program, peer="a", serves=False, **arguments),
    }


@pytest.mark.parametrize("preset", PRESETS)
async def test_a_chain_of_exchanges_has_a_round_each_on_every_network(preset):
    async def exchange(me, peer, serves):
        for _ in range(1000):
            await me.send(peer, 0)
            await me.recv(peer)

    assert (await simulate(both(exchange), preset)).cost.rounds == 1000


@pytest.mark.parametrize("seed", range(5))
async def test_lanes_side_by_side_count_their_rounds_once(seed):
    async def eight(me, **roles):
        await me.parallel({lane: partial(volley, **roles, hits=10) for lane in range(8)})

    network = Network(latency="1ms", jitter="5ms", wire="ideal")
    cost = (await simulate(both(eight), network, seed=seed)).cost
    assert (cost.rounds, cost.messages, cost.phases["other"].rounds) == (10, 80, 10)


async def test_depth_is_inherited_at_a_fork_and_is_the_maximum_at_a_join():
    async def program(me, **roles):
        await volley(me, **roles, hits=2)
        await me.parallel({n: partial(volley, **roles, hits=n) for n in (2, 6)})
        await volley(me, **roles, hits=1)

    cost = (await simulate(both(program), IDEAL)).cost
    assert cost.rounds == 9
    assert cost.seconds == pytest.approx(9 * 0.02)


async def test_one_word_is_eight_bytes_once():
    parties = {"a": lambda me: me.send("b", np.zeros(1)), "b": lambda me: me.recv("a")}
    cost = (await simulate(parties)).cost
    assert (cost.bytes, cost.messages, cost.rounds) == (8, 1, 1)
    assert 8 < cost.wire_bytes < 40
    assert [(link.sender, link.receiver, link.bytes) for link in cost.links] == [("a", "b", 8)]


async def test_a_hundred_ping_pongs_at_40_ms_take_4_seconds():
    outcome = await simulate(both(volley, hits=200), Network(rtt="40ms", wire="ideal"))
    assert outcome.cost.seconds == 4


async def test_phases_nest_repeat_and_add_up():
    async def program(me, **roles):
        await volley(me, **roles, hits=2)
        with me.phase("online"):
            for _ in range(2):
                with me.phase("edge"):
                    await me.parallel({n: partial(volley, **roles, hits=4) for n in "xy"})
            with me.phase("/offline"):
                await volley(me, **roles, hits=2)
            await volley(me, **roles, hits=2)

    cost = (await simulate(both(program), IDEAL)).cost
    figures = {path: (phase.messages, phase.rounds) for path, phase in cost.phases.items()}
    assert figures == {
        "other": (2, 2),
        "online": (18, 10),
        "online/edge": (16, 8),
        "offline": (2, 2),
    }
    assert sum(phase.bytes for path, phase in cost.phases.items() if "/" not in path) == cost.bytes
    assert cost.phases["online/edge"].seconds == pytest.approx(8 * 0.02)


async def test_a_message_is_booked_to_its_senders_phase():
    async def sender(me):
        with me.phase("giving"):
            await me.send("b", b"123")

    async def receiver(me):
        with me.phase("taking"):
            await me.recv("a")

    phases = (await simulate({"a": sender, "b": receiver}, IDEAL)).cost.phases
    assert (phases["giving"].bytes, phases["giving"].seconds) == (3, 0)
    assert (phases["taking"].bytes, phases["taking"].seconds) == (0, 0.02)


async def test_tasks_on_one_lane_keep_their_own_phases():
    async def send_later(me, phase, delay):
        with me.phase(phase):
            await asyncio.sleep(delay)
            await me.send("b", bytes(delay))

    parties = {
        "a": lambda me: asyncio.gather(send_later(me, "x", 1), send_later(me, "y", 2)),
        "b": lambda me: asyncio.wait_for(receive_twice(me), 10),
    }

    async def receive_twice(me):
        return [await me.recv("a"), await me.recv("a")]

    phases = (await simulate(parties)).cost.phases
    assert {path: phase.bytes for path, phase in phases.items()} == {"x": 1, "y": 2}


async def test_a_party_that_sees_only_its_own_journal_still_counts_the_chain():
    async def program(me, **roles):
        with me.phase("online"):
            await volley(me, **roles, hits=6)

    alone = Cost.of({"a": (await simulate(both(program))).trace["a"]})
    assert (alone.messages, alone.rounds, alone.phases["online"].rounds) == (3, 6, 6)


@given(st.lists(st.tuples(st.permutations("abc"), st.sampled_from(["x", "x/y", "z"])), max_size=30))
def test_a_phases_rounds_are_its_longest_chain(script):
    """The oracle is a longest path over the messages, in the order of the script."""

    async def program(me):
        for (sender, receiver, _), phase in script:
            if me.name == sender:
                with me.phase(phase):
                    await me.send(receiver, None)
            elif me.name == receiver:
                await me.recv(sender)

    cost = run(dict.fromkeys("abc", program), IDEAL, compute="none").cost
    for path, figures in {"": cost, **cost.phases}.items():
        reached = dict.fromkeys("abc", 0)
        for (sender, receiver, _), phase in script:
            reached[receiver] = max(reached[receiver], reached[sender] + phase.startswith(path))
        assert figures.rounds == max(reached.values())
    assert cost.seconds == pytest.approx(cost.rounds * 0.02)
